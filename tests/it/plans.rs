//! Cabling plans and other programs' files, through the command line.

use std::fs;

use tempfile::TempDir;

use crate::support::{Lab, Run, fixture, ibsweep, items, topology, words};

fn sample(name: &str) -> String {
    fixture(&format!("files/{name}"))
}

fn run(dir: &TempDir, args: &[&str]) -> Run {
    ibsweep(args).dir(dir.path()).run()
}

#[test]
fn the_plan_of_a_subnet_reads_back_whatever_its_nodes_are_called() {
    let dir = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(sample("tiny.ibnet")).unwrap();
    for [leaf, spine] in [
        ["=1+1", "@a;-b,\"c"],
        ["Twin", "twin"],
        ["'x", "#y"],
        ["#x", "#y"],
        ["", "\u{1b}[2J"],
        ["0x200001", "1/2"],
    ] {
        let named = text
            .replace("\"leaf\"", &format!("\"{leaf}\""))
            .replace("\"spine\"", &format!("\"{spine}\""));
        fs::write(dir.path().join("built"), named).unwrap();
        let plan = run(&dir, &["show", "built", "--format", "plan"]).exits(0).stdout;
        let mut cells = plan.split([',', ';', '\n']).map(|cell| cell.trim_start_matches('"'));
        assert!(!cells.any(|cell| cell.starts_with(['=', '@', '+', '-'])), "{plan}");
        fs::write(dir.path().join("plan.csv"), plan).unwrap();
        let report = run(&dir, &["show", "built", "--expect", "plan.csv"]).exits(0);
        assert!(
            report.stdout.contains("Cables: 5 as planned, 0 wrong, 0 missing, 0 not in the plan."),
            "{report}"
        );
    }
}

#[test]
fn a_plan_is_counted_and_its_labels_reach_findings_and_link() {
    let dir = tempfile::tempdir().unwrap();
    let plan = "from,from_port,to,to_port,cable,from_rack,to_rack\n\
        leaf,2,login,1,C009,A1,A2\nleaf,1,store,2,C010\nleaf,3,spare,1\nleaf,4,spine,1,C003,A1,B1\n";
    fs::write(dir.path().join("plan.csv"), plan).unwrap();
    let built = sample("tiny.ibnet");
    let report =
        run(&dir, &["show", &built, "--expect", "plan.csv", "--format", "json"]).exits(1).json();
    let count = serde_json::json!({"as_planned": 1, "wrong": 2, "missing": 1, "not_in_plan": 2, "not_checked": 0});
    assert_eq!(report["plan"], count);
    let actions =
        Vec::from_iter(items(&report["incidents"]).iter().map(|it| it["action"].as_str().unwrap()));
    assert!(
        actions.contains(&"Swap cables C009 and C010 at leaf port 1 and leaf port 2."),
        "{actions:?}"
    );
    let link = run(&dir, &["link", "spine:1", "--scan", &built, "--expect", "plan.csv"]).exits(0);
    assert!(link.stdout.contains("cable C003, from rack B1 to rack A1"), "{link}");
    let hosts = run(&dir, &["show", &built, "--expect", "plan.csv", "--format", "hosts"]).exits(1);
    assert_eq!(hosts.stdout, "login,spare,store\n");
}

#[test]
fn no_description_makes_the_host_list_stand_for_other_hosts() {
    let dir = tempfile::tempdir().unwrap();
    let dump = fs::read_to_string(sample("tiny.db_csv")).unwrap();
    for name in ["ALL", "all", "gpu[1-9]", "gpu1,gpu2", "-a"] {
        fs::write(dir.path().join("dump"), dump.replace("gpu7", name)).unwrap();
        let hosts = run(&dir, &["show", "dump", "--format", "hosts", "--fail-on", "critical"]);
        assert!(hosts.stdout == "\n" && hosts.stderr.contains("give no host"), "{hosts}");
    }
}

#[test]
fn a_row_that_does_not_fit_the_subnet_is_named_and_is_not_taken_for_checked() {
    let (dir, dump) = (tempfile::tempdir().unwrap(), sample("tiny.db_csv"));
    for (rows, cause) in [
        ("0xa00,9,gpu7,1", "row 2: there is no '0xa00' port 9"),
        ("0xa00,1,gpu7,2", "row 2: there is no 'gpu7' port 2"),
        ("0xa00,1,gpu7,1\ngpu7,1,0xa00,1/1/2", "row 3: 'gpu7' port 1 is used twice"),
        ("0xa00,5/1,gpu7,1", "row 2: the label of '0xa00' port 5/1 is not known"),
        (
            "0xa00,1/1/1,gpu7,1\n0xa00,1,gpu8,1",
            "row 3: '0xa00' port 1 is used twice, here and in row 2",
        ),
    ] {
        fs::write(dir.path().join("plan.csv"), format!("from,from_port,to,to_port\n{rows}\n"))
            .unwrap();
        let report = run(&dir, &["show", &dump, "--expect", "plan.csv"]).exits(3);
        assert!(
            report.stderr.contains(cause) && report.stdout.contains("1 not checked"),
            "{report}"
        );
    }
    fs::write(dir.path().join("plan.csv"), vec![b','; (32 << 20) + 1]).unwrap();
    let report = run(&dir, &["show", &dump, "--expect", "plan.csv"]).exits(2);
    assert!(report.stderr.contains("the limit for a cabling plan is 32 MiB"), "{report}");
}

#[test]
fn a_cable_may_be_listed_by_its_number_from_one_end_and_by_its_label_from_the_other() {
    let dir = tempfile::tempdir().unwrap();
    let plan = "from,from_port,to,to_port\n0xa00,1,gpu7,1\ngpu7,1,0xa00,1/1/1\n";
    fs::write(dir.path().join("plan.csv"), plan).unwrap();
    let report = run(&dir, &["show", &sample("tiny.db_csv"), "--expect", "plan.csv"]).exits(1);
    assert!(report.stdout.contains("Cables: 1 as planned, 0 wrong, 0 missing"), "{report}");
}

#[test]
fn the_report_of_ports_is_the_same_subnet_although_it_lacks_node_guids() {
    let (dir, files) = (tempfile::tempdir().unwrap(), ["tiny.ports", "tiny.ibnet"].map(sample));
    for [old, new] in [[&files[0], &files[1]], [&files[1], &files[0]]] {
        for args in [&["diff", old, new][..], &["show", new, "--expect", old]] {
            let report = run(&dir, &[args, &["--fail-on", "info"]].concat()).exits(0);
            assert!(report.stdout.contains("no findings"), "{report}");
        }
    }
}

#[test]
fn every_flag_of_show_works_on_every_kind_of_file_and_no_key_gets_out() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("dump")).unwrap();
    fs::copy(sample("tiny.db_csv"), dir.path().join("dump/ibdiagnet2.db_csv")).unwrap();
    let formats = ["table", "json", "csv", "prometheus", "html", "hosts", "plan"]
        .map(|it| format!("--format {it}"));
    let others = [
        "--ports --all",
        "--counters",
        "--data --report-port --all",
        "--switch",
        "--only *",
        "--hosts *",
        "--alert open",
        "--max-age 36500d",
        "-s PortXmitWait",
        "--format legacy --details --data --report-port",
    ];
    let files = ["tiny.ibnet", "tiny.cache", "tiny.ports"].map(sample);
    for file in files.iter().map(String::as_str).chain(["dump"]) {
        for flags in formats.iter().map(String::as_str).chain(others) {
            let args = Vec::from_iter(["show", file].into_iter().chain(flags.split(' ')));
            let report = run(&dir, &args);
            let text = report.to_string().to_lowercase();
            assert!(matches!(report.status, 0 | 1) && !report.stdout.is_empty(), "{report}");
            assert!(
                !text.contains("5ec2e7") && !text.contains(&0x5ec2_e75e_c2e7_5ec2_u64.to_string()),
                "{report}"
            );
        }
    }
    let report = run(&dir, &["show", "dump"]).exits(1);
    assert!(
        report.stdout.contains("70,000 receive errors") && report.stdout.contains("port 1 (1/1/1)"),
        "{report}"
    );
    fs::write(dir.path().join("saved"), run(&dir, &["show", "dump", "--format", "json"]).stdout)
        .unwrap();
    assert_eq!(run(&dir, &["show", "saved"]).exits(1).stdout, report.stdout);
}

#[test]
fn every_move_of_a_ring_of_cables_is_given_and_a_planned_node_gets_no_made_up_facts() {
    let dir = tempfile::tempdir().unwrap();
    let plan = "from,from_port,to,to_port,cable\n\
        leaf,2,login,1,C1\nleaf,4,store,2,C2\nleaf,1,spine,1,C3\nleaf,3,spare,1,C4\n";
    fs::write(dir.path().join("plan.csv"), plan).unwrap();
    let built = sample("tiny.ibnet");
    let report = run(&dir, &["show", &built, "--expect", "plan.csv"]).exits(1);
    for cable in ["C1", "C2", "C3"] {
        assert!(report.stdout.contains(&format!("Move cable {cable} from")), "{report}");
    }
    let link = run(&dir, &["link", "spare", "--scan", &built, "--expect", "plan.csv"]).exits(1);
    assert!(
        link.stdout.contains("only from the plan") && !link.stdout.contains("0xffff"),
        "{link}"
    );
}

#[test]
fn a_plan_does_not_deny_the_ports_that_ibqueryerrors_left_out() {
    let lab = Lab::wide(&topology::rails());
    lab.ibsweep(&words("--format plan --output plan.csv")).run().exits(0);
    lab.inject("leaf0", 2, "PortRcvErrors", 50_000);
    lab.write("pasted", &lab.program("ibqueryerrors", &["-r"]).run().stdout);
    let run = lab.ibsweep(&words("show pasted --expect plan.csv")).run().exits(3);
    assert!(run.stdout.contains("leaf0 port 2") && run.stdout.contains("link-errors"), "{run}");
    assert!(!run.stdout.contains("link-missing") && !run.stderr.contains("row"), "{run}");
}

#[test]
fn an_ndt_file_that_uses_a_port_twice_is_checked_as_far_as_it_can_be() {
    let lab = Lab::wide(&topology::rails());
    let rows =
        "leaf0,Port 7,spine0,Port 2\nleaf0,Port 8,spine0,Port 2\nleaf0,Port 9,spine1,Port 1\n";
    lab.write("plan.ndt", format!("#StartDevice,StartPort,EndDevice,EndPort\n{rows}"));
    let run = lab.ibsweep(&words("--expect plan.ndt")).run().exits(3);
    assert!(run.stdout.contains("2 as planned") && run.stderr.contains("row 3"), "{run}");
}
