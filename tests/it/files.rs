//! Files as the binary meets them: from the real `ibnetdiscover`, from `/etc`, and from itself.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{
    BINARY, Lab, Program, fixture, ibsweep, items, json_node, json_port, legacy_link, topology,
};

/// These fields of every port, after the GUID, type and name of its node.
fn ports(report: &Value, fields: &[&str]) -> Vec<String> {
    let of_node = |node: &Value| -> Vec<String> {
        let line = |port: &Value| {
            let values: Vec<_> = fields.iter().map(|field| &port[field]).collect();
            json!([node["guid"], node["type"], node["name"], values]).to_string()
        };
        items(&node["ports"]).iter().map(line).collect()
    };
    items(&report["nodes"]).iter().flat_map(of_node).collect()
}

const LINK: [&str; 7] = ["port", "guid", "lid", "state", "width", "speed", "peer"];

fn lab_with_a_down_port() -> Lab {
    let lab = Lab::wide(&topology::small());
    lab.console("Unlink \"leaf002\"[4]");
    lab
}

#[test]
fn a_cache_gives_what_discovery_does_and_counters_are_read_live() {
    let lab = lab_with_a_down_port();
    lab.program("ibnetdiscover", &["--cache", "cache"]).run().exits(0);
    lab.inject("leaf001", 3, "SymbolErrorCounter", 70_000);
    let live = lab.ibsweep(&["--format=json"]).run().exits(1).json();
    let cached = lab.ibsweep(&["--format=json", "--load-cache=cache"]).run().exits(1).json();
    let fields = [&LINK[..], &["physical_state", "supported", "enabled", "read"]].concat();
    assert_eq!(ports(&cached, &fields), ports(&live, &fields));
    assert_eq!(json_port(&cached, "leaf001", 3)["counters"]["SymbolErrorCounter"], 70_000);
    assert!(cached["requests"].as_u64() < live["requests"].as_u64());

    let cache = fs::read(lab.dir().join("cache")).unwrap();
    lab.write("cache", &cache[..cache.len() - 1]);
    let run = lab.ibsweep(&["--load-cache=cache", "-k"]).run().exits(2);
    assert!(
        run.stderr.contains("cache: the cache is truncated") && run.requests.is_empty(),
        "{run}"
    );
}

#[test]
fn the_text_of_ibnetdiscover_gives_what_discovery_does() {
    let lab = lab_with_a_down_port();
    let live = lab.ibsweep(&["--format=json"]).run().exits(0).json();
    for flags in [&[][..], &["-g", "-f"]] {
        lab.write("text", lab.program("ibnetdiscover", flags).run().exits(0).stdout);
        let shown = lab.ibsweep(&["show", "text", "--format=json"]).run().exits(0).json();
        assert_eq!(ports(&shown, &LINK), ports(&live, &LINK));
        assert_eq!(json_port(&shown, "leaf001", 3)["read"], "none");
        lab.ibsweep(&["--expect=text"]).run().exits(0);
    }
}

fn write_as_windows_does(path: &Path, text: &str) {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
}

#[test]
fn the_default_files_are_read_under_both_names() {
    let lab = Lab::narrow(&topology::small());
    lab.inject("leaf001", 3, "SymbolErrorCounter", 9);
    lab.inject("leaf001", 3, "PortRcvErrors", 5);
    let etc = lab.dir().join("etc");
    let native = || lab.ibsweep(&["--format=json"]).env("IBSWEEP_SYSCONFDIR", &etc).run();
    let legacy = || lab.ibsweep_as_legacy(&[]).env("IBSWEEP_SYSCONFDIR", &etc).run();
    let guid = json_node(&native().json(), "leaf001")["guid"].as_str().unwrap().to_owned();

    let limits = "# ours\n\nSymbolErrorCounter=9\nPortRcvErrors=0x4";
    write_as_windows_does(&etc.join("infiniband-diags/error_thresholds"), limits);
    write_as_windows_does(&etc.join("rdma/ib-node-name-map"), &format!("{guid} \"étage 2\"\n"));
    let report = native().exits(1).json();
    assert_eq!(json_port(&report, "étage 2", 3)["exceeded"], json!(["PortRcvErrors"]));
    let run = legacy().exits(1);
    assert!(run.stdout.contains("\"étage 2\"\n") && run.stderr.is_empty(), "{run}");
    assert!(run.stdout.contains("port 3: [PortRcvErrors == 5]\n"), "{run}");

    write_as_windows_does(&etc.join("infiniband-diags/ibdiag.conf"), "CA=absent0\n");
    for run in [native().exits(2), legacy().exits(255)] {
        assert!(run.stderr.contains("absent0"), "{run}");
    }
}

#[test]
fn a_line_that_the_original_ignores_is_an_error_or_a_warning_by_name() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("limits"), "LinkDownedCounter=1\n\nSymbolErrors=5\n").unwrap();
    let (flags, place) = (["--demo", "--threshold-file=limits"], "limits, line 3: ");
    let native = ibsweep(&flags).dir(&dir).run().exits(2);
    assert!(native.stderr.contains(place) && native.stdout.is_empty(), "{native}");
    let legacy = Program::new(legacy_link(dir.path()), &flags).dir(&dir).run().exits(1);
    assert!(legacy.stderr.contains(&format!("{place}line ignored")), "{legacy}");
    assert!(legacy.stdout.contains("## Thresholds: [LinkDownedCounter = 1]\n"), "{legacy}");
}

#[test]
fn a_saved_scan_shows_as_the_same_document() {
    for flags in [&[][..], &["--interval=10", "--details", "--fec"], &["--switch"]] {
        let dir = tempdir().unwrap();
        let args = [&["--demo", "--format=json", "--save=scan.gz"], flags].concat();
        let live = ibsweep(&args).dir(&dir).run().exits(1);
        let shown = ibsweep(&["show", "scan.gz", "--format=json"]).dir(&dir).run().exits(1);
        let difference = live.stdout.lines().zip(shown.stdout.lines()).find(|(a, b)| a != b);
        assert_eq!((difference, shown.stdout.len()), (None, live.stdout.len()), "{flags:?}");
    }
}

#[test]
fn the_version_1_file_shows_in_every_format() {
    let path = fixture("files/scan-v1.json");
    for format in ["table", "json", "csv", "prometheus", "html"] {
        let run = ibsweep(&["show", &path, "--format", format]).run().exits(3);
        assert!(run.stdout.contains("leaf"), "{run}");
        assert!(!run.stdout.contains(['\u{1b}', '\u{9b}']), "{run}");
    }
}

/// A limit on the size of files kills a process in mid-write, or fails the write like a full disk.
#[test]
fn a_save_that_is_killed_or_fails_leaves_the_old_file_whole() {
    for (prelude, status) in [("", 128 + libc::SIGXFSZ), ("trap '' XFSZ;", 2)] {
        let dir = tempdir().unwrap();
        let save = || ibsweep(&["--demo", "--since=scan", "--save=scan"]).dir(&dir).run();
        save().exits(1);
        let old = fs::read(dir.path().join("scan")).unwrap();
        let script = format!(
            "{prelude} ulimit -c 0; ulimit -f 8; exec \"$0\" --demo --save=scan >/dev/null"
        );
        Program::new("sh", &["-c", &script, BINARY]).dir(&dir).run().exits(status);
        assert!(fs::read(dir.path().join("scan")).unwrap() == old);
        let next = save();
        assert!(next.status < 2 && !next.stderr.contains("waiting"), "{next}");
    }
}

#[test]
fn a_scan_can_be_saved_to_a_pipe_and_shown_from_one() {
    let script = "\"$0\" --demo --output=/dev/null --save=/dev/stdout | \"$0\" show /dev/stdin --format=json";
    let piped = Program::new("sh", &["-c", script, BINARY]).run().exits(1);
    let direct = ibsweep(&["--demo", "--format=json", "--save=/dev/null"]).run();
    assert!(piped.stdout == direct.stdout, "{piped}");
}

#[test]
fn the_real_programs_output_gives_the_bad_cable_and_is_never_clean() {
    let topology = crate::support::topology::small();
    let lab = crate::support::Lab::narrow(&topology);
    let show = |program, args: &[&str]| {
        lab.write("pasted", lab.program(program, args).run().stdout);
        let pasted = std::fs::File::open(lab.dir().join("pasted")).unwrap();
        lab.ibsweep(&["show", "-", "--format", "json"]).stdin(pasted).run().exits(3).json()
    };
    let count = |report: &serde_json::Value, key: &str| report[key].as_array().unwrap().len();
    assert_eq!(count(&show("ibqueryerrors", &["-s", "PortXmitWait"]), "findings"), 0);
    for form in [&[][..], &["-l"], &["-p"]] {
        let report = show("iblinkinfo", form);
        let nodes = report["nodes"].as_array().unwrap();
        let switches = nodes.iter().filter(|node| node["type"] == "switch").count();
        assert_eq!((nodes.len(), switches, count(&report, "findings")), (38, 6, 0), "{form:?}");
        let far = &crate::support::json_port(&report, "leaf001", 3)["peer"]["guid"];
        assert_eq!(far, &crate::support::json_node(&report, "node00010 mlx5_0")["guid"]);
    }
    lab.inject("leaf001", 3, "SymbolErrorCounter", 54_321);
    lab.inject("node00020 mlx5_0", 1, "PortRcvErrors", 70);
    for (flags, ends) in [(&["-r", "--data"][..], 2), (&[], 1)] {
        let report = show("ibqueryerrors", flags);
        let (worst, next) = (&report["findings"][0], &report["findings"][1]);
        assert_eq!(
            (&worst["summary"], count(worst, "ends")),
            (&"54,321 symbol errors in total".into(), ends)
        );
        assert_eq!(next["summary"], "70 receive errors in total");
    }
}

#[test]
fn a_file_of_keys_is_never_repeated_whatever_it_is_given_as() {
    let dir = tempfile::tempdir().unwrap();
    let flags = [
        "--ignore",
        "--threshold-file",
        "--node-name-map",
        "--expect",
        "--since",
        "--site",
        "--config",
        "--load-cache",
    ];
    for text in ["0x0002c90300000001 0x5ec2e75ec2e75ec2\n", "guid 0x0\nsm_key 0x5ec2e75ec2e75ec2\n"]
    {
        std::fs::write(dir.path().join("keys"), text).unwrap();
        for flag in flags {
            let run = crate::support::ibsweep(&["--demo", flag, "keys"]).dir(dir.path()).run();
            assert!(!format!("{}{}", run.stdout, run.stderr).contains("5ec2e7"), "{run}");
            assert!(run.status == 2 || flag == "--config", "{run}");
        }
    }
}

#[test]
fn a_lost_port_info_is_one_problem_and_twins_are_told_apart() {
    let small = crate::support::topology::small();
    let lab = crate::support::Lab::narrow(&small);
    lab.console("Error \"node00004 mlx5_0\"[1] 100 21");
    let report = lab.ibsweep(&["--format", "json", "-t", "100"]).run().exits(3).json();
    let [problem] = crate::support::items(&report["problems"]) else {
        panic!("{}", report["problems"])
    };
    assert_eq!(problem["kind"], "discovery");

    let lab = crate::support::Lab::narrow(&small);
    let text = lab.program("ibnetdiscover", &[]).run().exits(0).stdout;
    let lab = crate::support::Lab::narrow(&text.replace("node00004 ", "node00005 "));
    let run = lab.ibsweep(&["-k", "--dry-run", "--ca"]).run();
    assert_eq!(run.stderr.matches("node00005 mlx5_0 (0x").count(), 2, "{run}");
}
