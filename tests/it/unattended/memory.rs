//! No flag, and no forgotten flag, makes the memory lose a fault.

use std::fs;

use super::{Site, assert_has};
use crate::support::{Lab, ibsweep, topology, words};

const MEMORY: &str = "--since last.json --save last.json";

#[test]
fn saving_keeps_the_memory_and_refuses_to_mix_fabrics() {
    let site = Site::new();
    site.cron();
    site.change(&["Unlink \"leaf0\"[9]"]);
    site.cron();
    assert_has(&site.ibsweep("--save last.json").exits(1).stdout, &["link-missing", "STILL OPEN"]);

    let path = site.0.dir().join("last.json");
    assert_has(&site.ibsweep("--demo --save last.json").exits(2).stderr, &["not from --demo"]);
    site.ibsweep("--save older.json").exits(0);
    site.ibsweep(MEMORY).exits(1);
    let before = fs::read(&path).unwrap();
    assert_has(
        &site.ibsweep("--since older.json --save last.json").exits(2).stderr,
        &["open findings"],
    );

    let other =
        Lab::narrow(&format!("caguid=0x770000\nswitchguid=0x880000\n{}", topology::small()));
    other.write("last.json", &before);
    let run = other.ibsweep(&words(MEMORY)).run().exits(2);
    assert_has(&run.stderr, &["another subnet"]);
    assert_eq!(
        [fs::read(&path).unwrap(), fs::read(other.dir().join("last.json")).unwrap()],
        [&before[..]; 2]
    );

    site.0.write("damaged.json", &before[..1000]);
    assert_has(
        &site.ibsweep("--save damaged.json").exits(2).stderr,
        &["truncated", "left as it is"],
    );
}

#[test]
fn only_the_mail_uses_up_news() {
    let site = Site::new();
    site.cron();
    site.0.inject("leaf0", 2, "SymbolErrorCounter", 5000);
    site.cron();
    site.0.inject("leaf1", 3, "SymbolErrorCounter", 54_321);
    site.0.write("known", "leaf1:3\n");
    for flags in [
        "-s SymbolErrorCounter",
        "--ignore known",
        "--format plan",
        "--accept leaf0:2",
        "--format legacy",
    ] {
        let run = site.ibsweep(&format!("{MEMORY} {flags}"));
        assert!(run.status < 2, "{run}");
    }
    site.ibsweep("watch --save last.json --count 1").exits(1);
    let mail = site.cron();
    assert_has(&mail, &["leaf1 port 3", "54,321 symbol errors", "new"]);
    assert_eq!(site.cron(), "");
    let report = site.ibsweep(&format!("{MEMORY} --alert changes --format json")).exits(0).json();
    assert_eq!((&report["verdict"], &report["news"]), (&"findings".into(), &false.into()));
}

#[test]
fn every_reader_goes_by_the_limits_and_known_problems_of_the_last_whole_scan() {
    let site = Site::new();
    site.0.write("known", "leaf1:3\n");
    let flags = format!("{MEMORY} --ignore known --threshold PortRcvErrors=9000");
    site.ibsweep(&flags).exits(0);
    site.0.inject("leaf1", 3, "SymbolErrorCounter", 5000);
    site.0.inject("leaf1", 4, "PortRcvErrors", 5000);
    site.ibsweep(&flags).exits(0);
    site.ibsweep(&format!("{MEMORY} --only leaf1")).exits(1);
    assert_eq!(site.ibsweep("show last.json --format hosts").exits(0).stdout, "\n");
    site.ibsweep("link leaf1:4 --scan last.json").exits(0);
    site.ibsweep("check --sysfs sys --host node04 --scan last.json").exits(0);
    site.ibsweep("--save last.json --accept leaf0:1").exits(0);
    let run = site.ibsweep("show last.json --format hosts --threshold PortRcvErrors=10").exits(1);
    assert_eq!(run.stdout, "node04\n");
}

#[test]
fn a_scanner_that_is_cut_off_condemns_nobody() {
    let site = Site::on(Lab::wide(&topology::small()));
    site.cron();
    (9..=10).for_each(|port| _ = site.0.console(&format!("Unlink \"leaf000\"[{port}]")));
    assert_has(&site.cron(), &["the scanning host is cut off", "INCOMPLETE"]);
    assert_eq!(site.cron(), "");
    assert_eq!(site.ibsweep("show last.json --format hosts").exits(3).stdout, "\n");
    site.ibsweep("check --sysfs sys --host node00020 --scan last.json").exits(3);
}

#[test]
fn the_demo_goes_on_where_its_memory_has_left_it() {
    let dir = tempfile::tempdir().unwrap();
    let watch = || {
        let flags = words("watch --demo --save s.json --interval 0.3 --count 2 --format json");
        ibsweep(&flags).dir(dir.path()).run().exits(1).stdout
    };
    watch();
    let restarted = watch();
    assert!(
        !restarted.contains("counters-reset") && !restarted.contains("after a reset"),
        "{restarted}"
    );
}

#[test]
fn the_far_end_has_a_row_and_a_manager_that_was_not_asked_has_no_metric() {
    let site = Site::new();
    let rows = site.ibsweep("--only node04 --format csv").exits(0).stdout;
    assert_eq!(rows.lines().count(), 1 + 4, "{rows}");
    let metric =
        |flags| site.ibsweep(flags).exits(0).stdout.contains("\nibsweep_subnet_manager_up 1");
    assert_eq!(["--format prometheus", "--format prometheus --skip-sl"].map(metric), [true, false]);
}
