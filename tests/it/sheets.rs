//! The cabling plans that NVIDIA's tools and spreadsheets write.

use std::fs;

use crate::support::{Run, assert_says, fixture, ibsweep};

/// Four hosts with two adapters each on a managed leaf, and one cable to a director's chip.
fn topology() -> String {
    let mut leaf = "devid=0xd2f0\nSwitch 41 \"S-0000000000001000\" # \"MF0;tor1:MQM8700/U1\" base port 0 lid 1 lmc 0\n".to_owned();
    let mut rest = String::new();
    for port in 1..=8 {
        let (name, id) = (
            format!("gpu{} mlx5_{}", (port + 1) / 2, 1 - port % 2),
            format!("\"H-000000000000300{port}\""),
        );
        leaf += &format!("[{port}] {id}[1](300{port}) # \"{name}\" lid 1{port} 4xHDR\n");
        rest += &format!(
            "\nCa 1 {id} # \"{name}\"\n[1](300{port}) \"S-0000000000001000\"[{port}] # lid 1{port} lmc 0 \"t\" lid 1 4xHDR\n"
        );
    }
    leaf + "[21] \"S-0000000000002000\"[7] # \"c\" lid 2 4xHDR\n\n\
        Switch 41 \"S-0000000000002000\" # \"MF0;core1:MCS8500/L3/U2\" base port 0 lid 2 lmc 0\n\
        [7] \"S-0000000000001000\"[21] # \"t\" lid 1 4xHDR\n"
        + &rest
}

fn held(plan: impl AsRef<[u8]>) -> Run {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("site"), topology()).unwrap();
    fs::write(dir.path().join("plan"), plan).unwrap();
    ibsweep(&["show", "site", "--expect", "plan"]).dir(dir.path()).run()
}

#[test]
fn each_of_nvidias_layouts_opens_as_it_is() {
    for plan in [
        "#StartDevice,StartPort,EndDevice,EndPort,LinkType\nGPU1,GPU1 mlx5_1,TOR1,Port 2, Data\nTOR1,Port 21,CORE1,Blade 3_Port 2/7,Data\n",
        ",rack #,U height,#Fields:StartDevice,StartPort,StartDeviceLocation,EndDevice,EndPort,U height,Speed,,\n\
         ,r,U4,CORE1,Blade 03_Port 2/7,F01,TOR1,Port 21,U9,200000,cable,\n,r,U4,gpu1,gpu1 mlx5_1,F01,TOR1,Port 2,U9,200000,,\n",
        "Rack,U,Name,HCA/Port,Rack,Name,Name,Port\nA,1,gpu1,2,B,40,tor1,1/2\nB,40,tor1,21,C,3,core1/L03/U2,7\n",
        "Protocol,Z-Node,Z-Port,A-Node,A-Port\nib,tor1,2,gpu1,ibp9s0f0\nethernet,sw,1,gpu1,eth0\nIB,tor1,3,gpu2,mlx5_0\n",
        "\u{feff}System,Port,Peer Node,Peer Port\ntor1,2,gpu1,mlx5_1\ntor1,9,,\ngpu2,mlx5_0/1,tor1,3\n",
    ] {
        let run = held(plan).exits(0);
        assert!(run.stdout.contains("2 as planned, 0 wrong, 0 missing"), "{run}");
        assert_eq!(
            run.stderr.contains("not which of its adapters"),
            plan.contains("ibp9"),
            "{run}"
        );
        let moved = plan
            .replace("Port 2,", "Port 4,")
            .replace("1/2\n", "1/4\n")
            .replace("tor1,2,", "tor1,4,");
        assert!(held(moved).exits(1).stdout.contains("1 as planned, 1 wrong"), "{plan}");
    }
}

#[test]
fn a_workbook_is_read_like_csv() {
    let show =
        |plan| ibsweep(&["show", &fixture("files/tiny.ibnet"), "--expect", &fixture(plan)]).run();
    let run = show("files/plan.xlsx");
    assert!(run.stdout.contains("3 as planned, 0 wrong, 0 missing"), "{run}");
    assert_says(
        &show("files/plan-with-date.xlsx").exits(2),
        "in the sheet 'Links', row 4: the port '46070' looks like a date",
    );
}

#[test]
fn a_plan_that_mostly_does_not_fit_moves_no_cable() {
    let rows = (1..=8).map(|port| format!("Server {port},1,tor1,{port}\n"));
    let run = held("from,from_port,to,to_port\n".to_owned() + &String::from_iter(rows)).exits(3);
    assert_says(&run, "8 of its 8 rows do not fit the fabric, so it was misread");
    assert!(run.stdout.contains("no findings") && run.stdout.contains("8 not checked"), "{run}");
}

#[test]
fn what_a_spreadsheet_has_damaged_is_refused_where_it_is_used() {
    let plan = |row: &[u8]| {
        held([b"from,from_port,to,to_port,note\ntor1,1,gpu1,mlx5_0,gepr\xfcft\n", row].concat())
    };
    plan(b"#gpu1,mlx5_1,tor1,9\n########\n#SPARES,,,\n").exits(0);
    assert_says(
        &plan(b"tor1\xa0,2,gpu1,mlx5_1").exits(2),
        "row 3: 'tor1\u{fffd}' has bytes that are not UTF-8",
    );
    for value in ["########", "#YOK", "#Н/Д", "#BEZUG!", "#HIÁNYZIK", "Err:502"] {
        assert_says(&plan(format!("{value},2,gpu1,mlx5_1").as_bytes()).exits(2), "row 3: ");
    }
    let lacking = "the headings 'from', 'from_port', 'to', 'Buchse', and none of them is the port at the second end";
    assert_says(&held("from,from_port,to,Buchse\na,1,b,2\n").exits(2), lacking);
}
