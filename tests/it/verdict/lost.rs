//! An error that a run has read is reported, by that run or by the next.

use std::fs;

use serde_json::{Value, json};

use super::{CRON, HOST, SYMBOLS, cron, live, new_symbol_errors, saved, small_lab};
use crate::support::{assert_says, fifo, items, json_port};

const KILLED: i32 = 128 + libc::SIGKILL;

#[track_caller]
fn is_maybe_cleared(scan: &Value, node: &str, port: u8) -> bool {
    items(&json_port(scan, node, port)["maybe_cleared"]).contains(&json!(SYMBOLS))
}

#[test]
fn a_run_that_moves_its_baseline_names_every_cable() {
    let lab = small_lab();
    cron(&lab, "").run().exits(0);
    (1..=6).for_each(|port| lab.inject("leaf001", port, SYMBOLS, 5000));
    (1..=6).for_each(|port| lab.inject("leaf002", port, "LinkDownedCounter", 1));
    let run = live(&lab, CRON).run().exits(1);
    let names = (1..=6).map(|port| format!("leaf001 port {port}"));
    for name in names.chain(["leaf002 ports 1-6".into(), "node[00016-00021]".into()]) {
        assert!(run.stdout.contains(&name), "{name}: {run}");
    }
    let run = live(&lab, CRON).run().exits(1);
    assert!(run.stdout.contains("STILL OPEN: 6 critical (6 open from before)"), "{run}");
}

#[test]
fn errors_that_the_legacy_list_of_traffic_leaves_out_wait_for_the_next_run() {
    let lab = small_lab();
    cron(&lab, "").run().exits(0);
    for total in [3000, 5000] {
        lab.inject("leaf001", 3, SYMBOLS, total);
        let run = live(&lab, &format!("--format legacy --counters {CRON}")).run().exits(0);
        assert!(!run.stdout.contains(SYMBOLS), "{run}");
    }
    let report = cron(&lab, "--alert changes").run().exits(1).json();
    assert_eq!(report["findings"][0]["totals"][SYMBOLS], 5000);
    cron(&lab, "--alert changes").run().exits(0);
}

#[test]
fn after_a_kill_in_mid_clear_the_next_run_counts_from_zero() {
    let lab = small_lab();
    let ports = [1, 2, 3, 4, 5, 6, 7, 8];
    ports.into_iter().for_each(|port| lab.inject("leaf001", port, SYMBOLS, 5000));
    cron(&lab, "--only leaf001 -k").wire("KILL_AT_SET", 5).run().exits(KILLED);
    let scan = saved(&lab, "s.json");
    assert_eq!(ports.map(|port| is_maybe_cleared(&scan, "leaf001", port)), [true; 8]);

    let left = ports.map(|port| lab.perfquery(&[], "leaf001", port)[SYMBOLS]);
    assert!(left.contains(&0) && left.contains(&5000), "{left:?}");
    let totals = left.map(|left| left + 5000);
    for (port, total) in ports.into_iter().zip(totals) {
        lab.inject("leaf001", port, SYMBOLS, total);
    }
    // No run can tell which ports the clear reached, so the others tell of their errors twice.
    let report = cron(&lab, "").run().exits(1).json();
    assert_eq!(ports.map(|port| new_symbol_errors(&report, "leaf001", port)), totals);
    let report = cron(&lab, "").run().exits(1).json();
    assert_eq!(ports.map(|port| new_symbol_errors(&report, "leaf001", port)), [0; 8]);
}

#[test]
fn after_a_clear_whose_replies_are_lost_the_next_run_counts_from_zero() {
    let lab = small_lab();
    lab.inject(HOST, 1, SYMBOLS, 5000);
    cron(&lab, "--only node00010 -k").wire("LOSE_SET_REPLIES", 1).run().exits(3);
    assert_eq!(lab.perfquery(&[], HOST, 1)[SYMBOLS], 0);
    assert!(is_maybe_cleared(&saved(&lab, "s.json"), HOST, 1));

    lab.inject(HOST, 1, SYMBOLS, 5000);
    assert_eq!(new_symbol_errors(&cron(&lab, "").run().exits(1).json(), HOST, 1), 5000);
}

#[test]
fn late_errors_are_told_before_their_set() {
    let lab = small_lab();
    // Saving to a FIFO holds the run up between its report and its first Set.
    let fifo = fifo(lab.dir());
    let mut scan = live(&lab, "--only node00010 -k --save fifo").wire("KILL_AT_SET", 1).spawn();
    scan.wait_for("the report", |scan| !scan.stdout().is_empty());
    lab.inject(HOST, 1, SYMBOLS, 7);
    fs::read(fifo).unwrap();
    assert_says(&scan.wait().exits(KILLED), &format!("{HOST} port 1: {SYMBOLS} +7\n"));
}

#[test]
fn after_a_restart_all_counters_count_from_zero() {
    let lab = small_lab();
    let stage = |errors, traffic| {
        lab.inject(HOST, 1, SYMBOLS, errors);
        for counter in ["PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts"] {
            lab.inject(HOST, 1, &format!("PortCountersExtended.{counter}"), traffic);
        }
    };
    stage(5000, 1_000_000_000);
    cron(&lab, "").run().exits(1);
    stage(5200, 0);
    lab.inject("leaf001", 3, "LinkDownedCounter", 1);
    assert_eq!(new_symbol_errors(&cron(&lab, "").run().exits(1).json(), HOST, 1), 5200);
}

#[test]
fn a_stopped_scan_leaves_the_saved_one_alone() {
    let lab = small_lab();
    live(&lab, "--save s.json").run().exits(0);
    let whole = saved(&lab, "s.json");
    for flags in ["--save s.json", CRON] {
        // Slow nodes make sure that the deadline comes before the first counter.
        let run = live(&lab, flags).arg("--deadline=0.001").wire("SERVICE_US", 20_000).run();
        assert!(saved(&lab, "s.json") == whole, "{run}");
        assert_says(&run.exits(3), "s.json is left as it was");
    }
}

#[test]
fn a_total_that_the_report_leaves_out_is_written_before_it_is_cleared() {
    let lab = small_lab();
    lab.write("known", "leaf001:3");
    for flags in [
        "legacy --interval 0.01",
        "legacy --ignore known",
        "hosts -s SymbolErrorCounter",
        "plan -s SymbolErrorCounter",
    ] {
        lab.inject("leaf001", 3, SYMBOLS, 7101);
        let run = live(&lab, &format!("-k --format {flags}")).run().exits(0);
        assert!(run.stderr.contains("leaf001 port 3: SymbolErrorCounter 7,101"), "{run}");
    }
}
