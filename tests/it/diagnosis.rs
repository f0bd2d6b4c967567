//! The diagnosis from end to end, on ibsim and on the built-in fabric.

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{Lab, ibsweep, items, topology};

/// Each finding as `severity kind node:port ...`, worst first.
fn headings(report: &Value) -> Vec<String> {
    let names: HashMap<_, _> =
        items(&report["nodes"]).iter().map(|node| (&node["guid"], node["name"].as_str())).collect();
    let name = |end: &Value| {
        format!("{}:{}", names.get(&end["guid"]).map_or("gone", |name| name.unwrap()), end["port"])
    };
    let heading = |finding: &Value| {
        let words = ["severity", "kind"].map(|key| finding[key].as_str().unwrap().to_owned());
        words.into_iter().chain(items(&finding["ends"]).iter().map(name)).collect::<Vec<_>>()
    };
    items(&report["findings"]).iter().map(|finding| heading(finding).join(" ")).collect()
}

fn serious(report: &Value) -> Vec<String> {
    headings(report).into_iter().filter(|heading| !heading.starts_with("info")).collect()
}

/// What reboots of a quarter of `medium`'s hosts leave on their switch ports, and waiting on its uplinks.
fn add_noise(lab: &Lab, most_link_downs: u64) {
    for leaf in 0..64 {
        let name = format!("leaf{leaf:03}");
        for port in (1..=32).step_by(4) {
            let reboots = 1 + (leaf + u64::from(port)) % most_link_downs;
            lab.inject(&name, port, "LinkDownedCounter", reboots);
            lab.inject(&name, port, "PortXmitDiscards", 90 * reboots);
            lab.inject(&name, port, "PortRcvSwitchRelayErrors", 7 * reboots);
            lab.inject(&name, port, "SymbolErrorCounter", reboots % 3);
            lab.inject(&name, port + 32, "PortXmitWait", 900_000_000_000);
        }
    }
}

#[test]
fn one_bad_cable_comes_first_among_noise_that_alone_is_clean() {
    let lab = Lab::wide(&topology::medium());
    let scan =
        |args: &[&str]| lab.ibsweep(&[&["--format=json", "-t", "10000"], args].concat()).run();
    add_noise(&lab, 40);
    let noise = scan(&["--save", "noise.json"]).exits(0).json();
    assert_eq!(
        headings(&noise).iter().filter(|it| it.starts_with("info link-downed")).count(),
        512
    );

    // Only seconds have passed, which is time for one reboot.
    add_noise(&lab, 3);
    lab.inject("spine007", 42, "SymbolErrorCounter", 48_000);
    lab.inject("spine007", 42, "PortRcvErrors", 700);
    lab.inject("leaf003", 40, "PortRcvRemotePhysicalErrors", 90);
    let bad_cable = ["critical link-errors spine007:42 leaf041:40"];
    let change = scan(&["--since", "noise.json", "--save", "bad.json"]).exits(1).json();
    assert_eq!(serious(&change), bad_cable);
    assert_eq!(headings(&change)[0], bad_cable[0]);
    assert!(change["findings"][0]["summary"].as_str().unwrap().contains("bit error rate"));
    assert!(headings(&change).iter().any(|it| it.starts_with("info congestion")));
    let upstream = items(&change["findings"]).iter().find(|it| it["kind"] == "upstream-errors");
    assert!(upstream.unwrap()["action"].as_str().unwrap().contains("spine007 port 42"));

    let totals = lab.ibsweep(&["-t", "10000"]).run().exits(1);
    let first_line = totals.stdout.lines().next();
    assert_eq!(first_line, Some("CRITICAL  spine007 port 42 <-> leaf041 port 40"));
    assert!(totals.stdout.lines().count() <= 24, "{totals}");
}

#[test]
fn a_memory_and_an_expected_topology_both_tell_of_a_lost_link_until_it_is_mended() {
    let lab = Lab::narrow(&topology::small());
    let scan =
        |args: &[&str]| lab.ibsweep(&[&["--format=json", "-t", "10000"], args].concat()).run();
    let cron = ["--since", "last.json", "--save", "last.json"];
    let expect = ["--expect", "plan.txt"];
    lab.write("plan.txt", lab.program("ibnetdiscover", &["-t", "10000"]).run().exits(0).stdout);
    scan(&[&cron[..], &expect].concat()).exits(0);

    lab.console("Unlink \"leaf002\"[3]");
    let lost = ["warning link-missing leaf002:3 gone:1"];
    assert_eq!(serious(&scan(&cron).exits(1).json()), lost);
    assert_eq!(scan(&cron).exits(1).json()["verdict"], "findings");
    assert_eq!(serious(&scan(&expect).exits(1).json()), lost);
}

#[test]
fn detail_counters_are_fetched_to_tell_harmless_discards_from_stalls() {
    let lab = Lab::narrow(&topology::small());
    for (port, detail) in [(1, "PortInactiveDiscards"), (2, "PortSwHOQLifetimeLimitDiscards")] {
        lab.inject("leaf001", port, "PortXmitDiscards", 50);
        lab.inject("leaf001", port, &format!("PortXmitDiscardDetails.{detail}"), 50);
    }
    let report = lab.ibsweep(&["--format=json", "-t", "10000"]).run().exits(1).json();
    let expected = [
        "warning discards leaf001:2 node00009 mlx5_0:1",
        "info discards leaf001:1 node00008 mlx5_0:1",
    ];
    assert_eq!(headings(&report), expected);
    assert!(report["findings"][0]["summary"].as_str().unwrap().contains("congestion"));
}

#[test]
fn the_demo_shows_each_main_kind_of_finding() {
    let run = ibsweep(&["--demo", "--interval", "60", "--format=json"]).run().exits(1);
    let mut found = headings(&run.json());
    found.extend(headings(&ibsweep(&["--demo", "--format=json"]).run().exits(1).json()));
    assert_eq!(found[0], "critical link-errors spine01:3 leaf02:33");
    for kind in [
        "link-flapping",
        "link-degraded",
        "link-not-active",
        "link-downed",
        "upstream-errors",
        "discards",
        "congestion",
        "configuration",
        "saturated",
        "impossible-value",
    ] {
        assert!(found.iter().any(|heading| heading.contains(kind)), "no {kind} in {found:#?}");
    }
}

#[test]
fn the_report_on_a_job_leads_with_congestion_and_tells_of_a_lost_path() {
    let lab = Lab::wide(&topology::small());
    lab.ibsweep(&["--save", "before.json"]).run().exits(0);
    let job = |hosts| lab.ibsweep(&["--since", "before.json", "--hosts", hosts]).run();
    let run = job("node[00000,00010]").exits(0);
    assert!(run.stdout.starts_with("waiting   no congestion was found on the "), "{run}");

    lab.inject("leaf001", 3, "PortXmitWait", 900_000_000_000);
    lab.inject("leaf002", 1, "SymbolErrorCounter", 5000);
    let run = job("node[00000,00010]").exits(0);
    assert!(
        run.stdout.starts_with("waiting   leaf001 port 3 <-> node00010 mlx5_0 port 1: "),
        "{run}"
    );

    lab.console("Unlink \"leaf001\"[9]");
    let run = job("node[00000,00010]").exits(1);
    assert!(run.stdout.contains("link-missing") && run.stdout.contains("leaf001 port 9"), "{run}");
    job("node[00000-00001]").exits(0);

    let run =
        ibsweep(&["show", "before.json", "--hosts", "node[00000,00099]"]).dir(lab.dir()).run();
    assert!(run.exits(3).stderr.contains("node00099"));
    assert!(job("leaf001").exits(2).stderr.contains("no host matches 'leaf001'"));
}
