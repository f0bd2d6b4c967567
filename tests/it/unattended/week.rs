//! A week in the life of a cluster.

use super::{Site, assert_has};
use crate::support::{ibsweep, items, wait_until, words};

#[test]
fn each_change_is_one_mail_and_nothing_that_is_open_is_forgotten() {
    let site = Site::new();
    let daily = || site.mail("show last.json --alert open --max-age 2h");
    let health =
        |host| site.mail(&format!("check --sysfs sys --host {host} --scan last.json --max-age 2h"));
    let drained =
        || site.ibsweep("show last.json --format hosts --max-age 2h").stdout.trim().to_owned();
    // The saved scan keeps the last readings of ports that have gone.
    let carried_readings = || {
        let text = std::fs::read(site.0.dir().join("last.json")).unwrap();
        items(&serde_json::from_slice::<serde_json::Value>(&text).unwrap()["carried"]).len()
    };

    // Monday. Old totals are told once, and drain nobody.
    site.0.inject("leaf0", 1, "SymbolErrorCounter", 70_000);
    assert_has(&site.cron(), &["70,000 symbol errors in total"]);
    assert_eq!(health("node01"), "");
    assert_eq!([site.cron(), daily(), drained()], ["", "", ""]);

    // Tuesday. A cable takes errors, which only the switch sees.
    site.pass_hours(24);
    assert_has(&daily(), &["the scan is 24.0 h old"]);
    assert_has(&health("node02"), &["InfiniBand cannot be checked"]);
    assert_eq!(site.cron(), "");
    site.0.inject("leaf1", 2, "SymbolErrorCounter", 5000);
    assert_has(&site.cron(), &["CRITICAL  leaf1 port 2 <-> node02 mlx5_1 port 1"]);
    site.0.inject("leaf1", 2, "SymbolErrorCounter", 5000);
    assert_eq!([site.cron(), site.cron(), health("node01")], ["", "", ""]);
    assert_has(&daily(), &["leaf1 port 2", "open since"]);
    assert_has(&health("node02"), &["InfiniBand: link-errors"]);

    // Wednesday. It has been quiet for a day, and a leaf dies.
    site.pass_hours(24);
    assert_has(&site.cron(), &["resolved  leaf1 port 2 <-> node02 mlx5_1 port 1: link-errors"]);
    assert_eq!(health("node02"), "");
    site.change(&["Unlink \"leaf1\""]);
    let mail = site.cron();
    assert_has(&mail, &["CRITICAL  switch leaf1 is gone (10 links, 6 hosts)", "node[01-06]"]);
    assert!(mail.lines().count() < 15, "{mail}");
    assert_eq!(carried_readings(), 10 + 6);
    assert_eq!(site.cron(), "");
    assert_has(&health("node05"), &["InfiniBand: link-missing", "switch leaf1 is gone"]);
    assert_eq!(drained(), "node[01-06]");
    site.ibsweep("--since last.json --save last.json --only leaf0:1").exits(0);
    assert_has(&daily(), &["switch leaf1 is gone"]);
    assert_eq!(site.cron(), "");
    let report = site.ibsweep("--since last.json --format json").exits(1).json();
    let [incident] = items(&report["incidents"]) else { panic!("{report}") };
    assert_eq!((items(&incident["open"]).len(), items(&report["open"]).len()), (10, 10));
    assert!(
        site.ibsweep("--since last.json")
            .stdout
            .contains("\nSTILL OPEN: 1 critical (1 open from before).")
    );

    // Thursday. All its links but one come back.
    site.pass_hours(24);
    assert_eq!(drained(), "", "a stale scan drains nobody");
    site.ibsweep("--since last.json --save last.json --only leaf0:1").exits(0);
    assert_has(&daily(), &["the scan is 24.0 h old"]);
    site.change(&["ReLink \"leaf1\"", "Unlink \"leaf1\"[4]"]);
    assert_has(&site.cron(), &["resolved  9 of kind link-missing", "its host is up with 1 other"]);
    assert_eq!([site.cron(), health("node05")], ["", ""]);
    assert_eq!(drained(), "node04");

    // Friday. A rack reboots, which is no reason for mail.
    site.pass_hours(24);
    for (leaf, port) in
        ["leaf0", "leaf1"].into_iter().flat_map(|it| (1..=3).map(move |port| (it, port)))
    {
        site.0.inject(leaf, port, "LinkDownedCounter", 1);
    }
    let run = site.ibsweep("--since last.json --alert open").exits(1);
    assert_has(&run.stdout, &["hosts restarted together (6 links, 3 hosts)", "node[01-03]"]);
    assert_eq!(site.cron(), "");

    // Saturday. The dead adapter is given up, and a slip of the finger closes nothing.
    site.pass_hours(24);
    assert_has(&site.ibsweep("--save last.json --accept node40").exits(2).stderr, &["no node"]);
    site.ibsweep("--since last.json --alert open").exits(1);
    assert_has(&site.ibsweep("--save last.json --accept node04").exits(0).stdout, &["accepted"]);
    assert_eq!([site.cron(), daily(), drained(), health("node04")], ["", "", "", ""]);

    // Sunday. The cable's history is still there, and after 90 days it is not.
    site.pass_hours(24);
    let link = || site.ibsweep("link leaf1:2 --scan last.json").exits(0).stdout;
    assert_has(&link(), &["history", "critical link-errors: 10,000", "warning link-missing"]);
    for hours in [90 * 24, 24] {
        site.pass_hours(hours);
        assert_eq!(site.cron(), "");
    }
    assert!(!link().contains("history"));
    assert_eq!(carried_readings(), 0);
}

#[test]
fn a_dead_host_that_is_asked_for_is_named_with_its_missing_links() {
    let site = Site::new();
    assert_eq!(site.cron(), "");
    site.change(&["Unlink \"leaf0\"[4]", "Unlink \"leaf1\"[4]"]);
    let is_down = |flags| assert_has(&site.ibsweep(flags).exits(3).stdout, &["node04 is down"]);
    is_down("--hosts node04 --since last.json");
    assert_has(&site.cron(), &["node04 is down"]);
    is_down("--hosts node04 --since last.json");
    is_down("show last.json --hosts node04");
    let run = site.ibsweep("--only node04 --since last.json").exits(1);
    assert_has(&run.stderr, &["'node04' is not on the fabric"]);
    let flags = "watch --save last.json --only node04 --only node01 --interval 0.1 --count 3";
    assert_eq!(site.ibsweep(flags).stdout.matches("node04 is down").count(), 3);
    assert_has(&site.ibsweep("--hosts node40 --since last.json").exits(2).stderr, &["no host"]);
}

#[test]
fn watch_forgets_nothing_in_a_restart_and_takes_in_what_was_accepted_meanwhile() {
    let site = Site::new();
    let watch = || site.ibsweep("watch --save last.json --count 1");
    watch().exits(0);
    site.change(&["Unlink \"leaf0\"[9]"]);
    assert_has(&watch().exits(1).stderr, &["link down: leaf0 port 9"]);
    assert_has(&watch().stdout, &["open since"]);

    let flags = ["watch", "--save", "last.json", "--interval", "0.2"];
    let mut running = site.0.ibsweep(&flags).spawn();
    running.wait_for("a round", |it| it.stdout().contains("STILL OPEN"));
    site.ibsweep("--save last.json --accept leaf0:9").exits(0);
    wait_until("a clean round", || running.stdout().contains("\nCLEAN"));
    running.signal(libc::SIGTERM);
    running.wait().exits(1);
    site.ibsweep("show last.json --alert open").exits(0);
}

#[test]
fn flags_that_would_check_nothing_are_refused() {
    for (flags, cause) in [
        ("--demo --alert changes", "add --since FILE"),
        ("--demo --alert open", "add --since FILE"),
        ("--demo --accept leaf01", "--save"),
        ("show x --alert changes", "add --since FILE"),
        ("check --max-age 2h", "--scan"),
        ("show x --max-age 2", "with its unit"),
    ] {
        let run = ibsweep(&words(flags)).run().exits(2);
        assert_has(&run.stderr, &[cause]);
    }
}
