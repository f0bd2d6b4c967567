//! Nothing is cleared unseen, and `-k` and `-K` keep to their own counters.

use super::{OFFERED, SMALL_PORTS, SYMBOL_ERRORS, has_problem, places, ports_read, scan, sets};
use crate::support::{Lab, Running, closed_pipe, full_disk, json_port, topology};
use std::io::{self, PipeReader, Read};

const TRAFFIC: u64 = 1_000_000_000;
const BOTH_COPIES: [&[&str]; 2] = [&[], &["-x"]];
const FAULTY_PORTS: [(&str, u8); 2] = [("leaf001", 3), ("node00020 mlx5_0", 1)];

/// A subnet on whose `FAULTY_PORTS` ports every error counter and both copies of a data counter are set.
fn faulty_lab(start: fn(&str) -> Lab) -> Lab {
    let lab = start(&topology::small());
    for (node, port) in FAULTY_PORTS {
        for counter in OFFERED {
            lab.inject(node, port, counter, 9);
        }
        lab.inject(node, port, "PortCounters.PortXmitData", TRAFFIC);
        lab.inject(node, port, "PortCountersExtended.PortXmitData", TRAFFIC);
    }
    lab
}

/// Asserts what `perfquery` and `perfquery -x` show on the `FAULTY_PORTS` ports.
#[track_caller]
fn assert_left(lab: &Lab, errors: u64, traffic: bool) {
    for (node, port) in FAULTY_PORTS {
        let copies = BOTH_COPIES.map(|flags| lab.perfquery(flags, node, port));
        for &counter in OFFERED {
            assert_eq!(copies[0][counter], errors, "{node}: {counter}");
            assert!(copies[1].get(counter).is_none_or(|&wide| wide == errors), "{node}: {counter}");
        }
        assert_eq!(copies.map(|copy| copy["PortXmitData"] >= TRAFFIC), [traffic; 2], "{node}");
    }
}

#[test]
fn clearing_errors_reports_them_first_and_keeps_the_traffic() {
    for lab in [Lab::narrow, Lab::wide].map(faulty_lab) {
        let run = scan(&lab, &["-k"]).run().exits(1);
        assert_eq!(json_port(&run.json(), "leaf001", 3)["counters"][SYMBOL_ERRORS], 9);
        assert!(run.stderr.contains("80 ports"), "{run}");
        assert_left(&lab, 0, true);
        scan(&lab, &[]).run().exits(0);
    }
}

#[test]
fn clearing_traffic_keeps_the_errors() {
    for lab in [Lab::narrow, Lab::wide].map(faulty_lab) {
        scan(&lab, &["-K"]).run().exits(1);
        assert_left(&lab, 9, false);
    }
}

#[test]
fn a_dry_run_sends_no_set() {
    let lab = faulty_lab(Lab::wide);
    let run = scan(&lab, &["-k", "-K", "--dry-run"]).run().exits(1);
    assert!(sets(&run).is_empty() && run.stderr.contains("80 ports"), "{run}");
    assert_left(&lab, 9, true);
}

#[test]
fn detail_counters_are_cleared_only_with_details() {
    let lab = Lab::narrow(&topology::small());
    lab.inject("leaf001", 3, "PortXmitDiscardDetails.PortInactiveDiscards", 7);
    for (flags, left) in [(&["-k"][..], 7), (&["-k", "--details"], 0)] {
        lab.inject("leaf001", 3, "PortXmitDiscards", 7);
        scan(&lab, &[flags, &["--fail-on", "info"]].concat()).run().exits(1);
        assert_eq!(lab.perfquery(&["-D"], "leaf001", 3)["PortInactiveDiscards"], left);
    }
}

#[test]
fn a_port_that_cannot_be_read_is_named_and_left_alone() {
    let lab = Lab::wide(&topology::small());
    for port in [3, 4] {
        lab.inject("leaf001", port, SYMBOL_ERRORS, 9);
    }
    let lid = lab.lid("leaf001", 3);
    let run = scan(&lab, &["-k"]).wire("MUTE_GETS", format!("{lid}:3")).run().exits(3);

    let report = run.json();
    assert_eq!(report["verdict"], "incomplete");
    assert_eq!(ports_read(&report, "failed"), places([("leaf001", 3)]));
    assert_eq!(ports_read(&report, "ok").len(), SMALL_PORTS - 1);
    assert!(has_problem(&report, "leaf001", 3) && !has_problem(&report, "leaf001", 4), "{run}");
    assert!(run.stderr.contains("leaf001 port 3"), "{run}");
    for flags in BOTH_COPIES {
        let left = [3, 4].map(|port| lab.perfquery(flags, "leaf001", port)[SYMBOL_ERRORS]);
        assert_eq!(left, [9, 0]);
    }
}

#[test]
fn nothing_is_cleared_if_the_report_cannot_be_written() {
    let lab = faulty_lab(Lab::wide);
    for format in ["table", "json"] {
        let clear = || lab.ibsweep(&["-k", "-K", "--format", format]);
        for run in [
            clear().stdout(full_disk()).run(),
            clear().stdout(closed_pipe()).run(),
            clear().arg("--output=missing/report").run(),
            clear().arg("--save=missing/scan.json").run(),
        ] {
            assert!(sets(&run).is_empty(), "{run}");
            run.exits(2);
        }
    }
    assert_left(&lab, 9, true);
}

/// A `-k` run that has scanned and cannot finish its report until the pipe is drained.
fn held_at_the_report() -> (Lab, Running, PipeReader) {
    let lab = Lab::narrow(&topology::fat_tree(1, 8, 2, 24, 0));
    lab.inject("leaf001", 3, SYMBOL_ERRORS, 9);
    let (mut reader, writer) = io::pipe().unwrap();
    let running = scan(&lab, &["-k"]).stdout(writer).spawn();
    reader.read_exact(&mut [0]).unwrap();
    (lab, running, reader)
}

#[test]
fn errors_that_arrive_after_the_scan_are_reported_before_they_are_cleared() {
    let (lab, running, mut report) = held_at_the_report();
    lab.inject("leaf001", 3, SYMBOL_ERRORS, 9 + 444);
    io::copy(&mut report, &mut io::sink()).unwrap();
    let run = running.wait().exits(1);
    let told =
        |line: &str| ["leaf001 port 3", SYMBOL_ERRORS, "444"].iter().all(|it| line.contains(it));
    assert!(run.stderr.lines().any(told), "{run}");
    assert_eq!(lab.perfquery(&[], "leaf001", 3)[SYMBOL_ERRORS], 0);
}

#[test]
fn nothing_is_cleared_after_an_interrupt_during_the_report() {
    let (lab, mut running, mut report) = held_at_the_report();
    running.signal(libc::SIGINT);
    io::copy(&mut report, &mut io::sink()).unwrap();
    let run = running.wait().exits(3);
    assert!(sets(&run).is_empty(), "{run}");
    assert_eq!(lab.perfquery(&[], "leaf001", 3)[SYMBOL_ERRORS], 9);
}
