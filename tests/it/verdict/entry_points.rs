//! The same fault gives the same findings, whichever way a run is made.

use std::env;

use ibsweep::{Limits, Scan, Scanner, Settings};
use serde_json::Value;

use super::{DROPS, HOST, SYMBOLS, findings_named_by, live, offline, saved, small_lab};
use crate::monitor::http::Server;
use crate::support::{Lab, words};

/// Holds the target, or nothing, in the process that uses the library.
const LIBRARY_TARGET: &str = "IBSWEEP_TEST_LIBRARY_TARGET";

/// Leaves the test time to catch `watch` and `serve` between two rounds.
const INTERVAL: &str = "--interval 2";

#[test]
fn every_entry_point_gives_the_same_findings() {
    // Only a process that starts under the lab's preload sees the subnet, so this test runs
    // itself there to play the library's user.
    if let Ok(target) = env::var(LIBRARY_TARGET) {
        return use_the_library(&target);
    }
    let errors = |lab: &Lab| lab.inject("leaf001", 3, SYMBOLS, 60_000);
    let unplug = |lab: &Lab| drop(lab.console(r#"Unlink "leaf001"[3]"#));
    let reboot = |lab: &Lab| lab.inject("leaf001", 3, "LinkDownedCounter", 1);
    let flap = |lab: &Lab| {
        lab.inject("leaf001", 3, "LinkDownedCounter", 3);
        lab.inject(HOST, 1, "LinkDownedCounter", 3);
    };
    std::thread::scope(|cases| {
        for (target, fault, expected) in [
            ("", errors as fn(&Lab), "critical link-errors leaf001:3 node00010:1"),
            ("", unplug, "warning link-missing leaf001:3 node00010:1"),
            ("", reboot, "info link-downed leaf001:3 node00010:1"),
            ("", flap, "critical link-flapping node00010:1 leaf001:3"),
            ("node00010", errors, "critical link-errors leaf001:3 node00010:1"),
        ] {
            cases.spawn(move || assert_found_everywhere(target, fault, expected));
        }
    });
}

/// Gives each entry point a baseline, stages the fault, and has each of them look again.
fn assert_found_everywhere(target: &str, fault: fn(&Lab), expected: &str) {
    let lab = small_lab();
    let only = if target.is_empty() { String::new() } else { format!("--only {target}") };
    // `watch` and `serve` ask an unplugged host before they know that it is gone. Switches count
    // those packets as dropped, so the entry points would not see the same counters.
    let program = |line: &str| live(&lab, &format!("{line} {only} -s {DROPS}"));
    let from_files = |line| offline(&lab, &format!("{line} -s {DROPS} --format json")).run().json();
    let library = || {
        let test =
            words("--exact verdict::entry_points::every_entry_point_gives_the_same_findings");
        lab.program(env::current_exe().unwrap(), &test).env(LIBRARY_TARGET, target).run().exits(0);
        saved(&lab, "library.json")
    };
    // Errors from before the baseline must show nowhere.
    lab.inject("leaf002", 1, SYMBOLS, 500);
    let whole = live(&lab, "--save old --format json").run().exits(1).json();
    program("--save baseline").run();
    library();
    let mut watch = program(&format!("watch {INTERVAL} --count 2 --format json")).spawn();
    watch.wait_for("the first round", |watch| watch.stdout().ends_with('\n'));
    watch.signal(libc::SIGSTOP);
    let mut server = Server::start(program(&format!("serve {INTERVAL}")));
    server.process.signal(libc::SIGSTOP);

    fault(&lab);
    let scan = program("--since baseline --save judged --format json").run().json();
    live(&lab, "--save new").run().exits(1);
    watch.signal(libc::SIGCONT);
    server.process.signal(libc::SIGCONT);
    server.wait_for_scans(2);
    let serve = serde_json::from_slice(&server.get("/scan.json").body).unwrap();
    let watch: Value = serde_json::from_str(watch.wait().stdout.lines().nth(1).unwrap()).unwrap();

    for (entry_point, report) in [
        ("scan", scan),
        ("show", from_files("show judged".into())),
        ("show --since", from_files(format!("show new --since old {only}"))),
        ("diff", from_files(format!("diff old new {only}"))),
        ("watch", watch),
        ("serve", serve),
        ("the library", library()),
    ] {
        assert_eq!(findings_named_by(&report, &whole), [expected], "{entry_point} {only}");
        let verdict = if expected.starts_with("info") { "clean" } else { "findings" };
        assert_eq!(report["verdict"], verdict, "{entry_point} {only}: {expected}");
    }
}

/// Scans, judges the change since the last call if there was one, and saves the report.
fn use_the_library(target: &str) {
    let limits = DROPS.split(',').try_fold(Limits::default(), Limits::suppress).unwrap();
    let settings = Settings::default();
    let settings = if target.is_empty() { settings } else { settings.only(target).unwrap() };
    let scan = Scanner::open(settings).unwrap().scan().unwrap();
    let report = match Scan::load("library.json") {
        Ok(earlier) => scan.check_since(&earlier, &limits),
        Err(_) => scan.check(&limits).unwrap(),
    };
    report.save("library.json").unwrap();
}
