//! The forms in which users name nodes and ports, and in which reports name them.

use std::collections::BTreeSet;

use tempfile::TempDir;

use crate::support::{Program, Run, assert_says, ibsweep, items, json_port};

/// A managed QM9700. Its hosts are on ports 26 to 31, and the link at port 27 has one lane.
fn site() -> TempDir {
    let hosts = ["gpu08 mlx5_0", "gpu09 mlx5_0", "gpu10 mlx5_0", "io_1 mlx5_0", "HCA-1", "HCA-1"];
    let leaf = "\"MF0;leaf1:MQM9700/U1\"";
    let mut switch = format!(
        "vendid=0x2c9\ndevid=0xd2f2\nSwitch 65 \"S-0000000000000100\" # {leaf} base port 0 lid 1 lmc 0\n"
    );
    let mut adapters = String::new();
    for (port, host) in (26..).zip(hosts) {
        let (guid, rate) = (format!("{port:016x}"), "4xNDR");
        switch += &format!("[{port}] \"H-{guid}\"[1]({guid}) # \"{host}\" lid {port} {rate}\n");
        adapters += &format!(
            "\nvendid=0x2c9\ndevid=0x1021\nCa 1 \"H-{guid}\" # \"{host}\"\n\
             [1]({guid}) \"S-0000000000000100\"[{port}] # lid {port} lmc 0 {leaf} lid 1 {rate}\n"
        );
    }
    let (dir, text) = (tempfile::tempdir().unwrap(), switch + &adapters);
    let slowed = text.replace("lid 27 4xNDR", "lid 27 1xNDR").replace(
        &format!("lid 27 lmc 0 {leaf} lid 1 4x"),
        &format!("lid 27 lmc 0 {leaf} lid 1 1x"),
    );
    std::fs::write(dir.path().join("planned"), text).unwrap();
    std::fs::write(dir.path().join("built"), slowed).unwrap();
    dir
}

fn show(site: &TempDir, args: &[&str]) -> Run {
    ibsweep(&[&["show", "built"], args].concat()).dir(site.path()).run()
}

/// The names of the adapters in a JSON report.
fn adapters(run: &Run) -> BTreeSet<String> {
    let report = run.json();
    let nodes = items(&report["nodes"]).iter().filter(|node| node["type"] == "ca");
    nodes.map(|node| node["name"].as_str().unwrap().replace(" mlx5_0", "")).collect()
}

#[test]
fn reports_give_short_names_labels_and_the_guid_of_a_shared_name() {
    let site = site();
    let run = show(&site, &["--expect", "planned"]).exits(1);
    assert!(run.stdout.contains("gpu09 mlx5_0 port 1 <-> leaf1 port 27 (1/14/1)"), "{run}");
    let run = show(&site, &["--ports", "--all"]).exits(0);
    assert!(run.stdout.contains("HCA-1 (0x000000000000001e) port 1"), "{run}");
    // Programs go on getting the whole name.
    let report = show(&site, &["--format", "json"]).exits(0).json();
    assert_eq!(json_port(&report, "MF0;leaf1:MQM9700/U1", 27)["label"], "1/14/1");
    assert!(show(&site, &["--format", "csv"]).stdout.contains(",'1/14/1,"));
}

#[test]
fn every_form_picks_the_same_cable_for_only_and_for_ignore() {
    let site = site();
    for name in ["leaf1:27", "leaf1:1/14/1", "leaf1:14/1", "lid=1:27", "lid=27", "gpu[09]:1"] {
        assert_eq!(
            adapters(&show(&site, &["--only", name, "--format", "json"]).exits(0)),
            ["gpu09".into()].into()
        );
        std::fs::write(site.path().join("known"), name).unwrap();
        let run = show(&site, &["--expect", "planned", "--ignore", "known"]).exits(0);
        assert!(!run.stderr.contains("--ignore"), "{run}");
    }
    let run = show(&site, &["--only", "leaf1:33/1"]).exits(2);
    assert!(run.stderr.contains("no port that is known by the label 33/1"), "{run}");
}

#[test]
fn a_host_list_picks_what_clustershell_expands_it_to() {
    let site = site();
    for list in
        ["gpu[08-10]", "gpu[08,10],io_[1]", "gpu0[8-9]", "gpu09,io_1", "gpu[07-10],r[1-2]n[3-4]"]
    {
        let expanded = Program::new("nodeset", &["--expand", list]).run().exits(0).stdout;
        let (present, absent): (BTreeSet<_>, BTreeSet<_>) =
            (expanded.split_whitespace().map(str::to_owned))
                .partition(|host| ["gpu08", "gpu09", "gpu10", "io_1"].contains(&&**host));
        let status = if absent.is_empty() { 0 } else { 3 };
        let run = show(&site, &["--only", list, "--format", "json"]).exits(status);
        assert_eq!(adapters(&run), present, "{list}");
        assert!(absent.iter().all(|host| run.stderr.contains(host)), "{run}");
    }
}

#[test]
fn a_known_problem_that_has_expired_or_matches_nothing_gets_a_warning() {
    let site = site();
    let ignoring = |rule| {
        std::fs::write(site.path().join("known"), rule).unwrap();
        show(&site, &["--expect", "planned", "--ignore", "known"])
    };
    let run = ignoring("leaf1:27 until 2999-01-01").exits(0);
    assert!(!run.stderr.contains("--ignore"), "{run}");
    for (rule, warning) in [
        ("leaf1:27 until 2001-01-01", "1 rule past the until date: 'leaf1:27'"),
        ("leaf2:27", "1 rule matching no port: 'leaf2:27'"),
        ("leaf1:33/1", "1 rule matching no port: 'leaf1:33/1'"),
        ("leaf1:27 <-> gpu9", "1 rule matching no port: 'gpu9'"),
    ] {
        assert_says(&ignoring(rule).exits(1), &format!("--ignore has {warning}"));
    }
}
