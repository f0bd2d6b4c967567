//! Nothing is cleared unseen.

use std::fs;

use super::{COUNTER, faulty_lab};
use crate::support::{
    BINARY, Lab, Request, Run, Running, assert_says, closed_pipe, fifo, full_disk, ibsweep,
    topology, words,
};

fn errors(lab: &Lab) -> u64 {
    lab.perfquery(&[], "leaf001", 3)[COUNTER]
}

/// Runs `-k`, and does something between its report and its first Set.
fn clear_after(lab: &Lab, flags: &str, meanwhile: impl FnOnce(&mut Running)) -> Run {
    let fifo = fifo(lab.dir());
    let mut scan = lab.ibsweep(&words(&format!("-k --save fifo {flags}"))).spawn();
    scan.wait_for("the report", |scan| !scan.stdout().is_empty());
    meanwhile(&mut scan);
    fs::read(&fifo).unwrap();
    fs::remove_file(fifo).unwrap();
    scan.wait()
}

#[track_caller]
fn assert_read_but_not_cleared(lab: &Lab, run: &Run) {
    assert!(run.requests.iter().any(Request::is_performance), "{run}");
    assert!(!run.requests.iter().any(Request::is_set), "{run}");
    assert_eq!(errors(lab), 500);
}

#[test]
fn nothing_is_cleared_unless_the_report_and_the_scan_were_written() {
    let lab = faulty_lab();
    for (program, cause) in [
        (lab.ibsweep(&["-kK"]).stdout(full_disk()), "Nothing was cleared"),
        (lab.ibsweep(&["-kK"]).stdout(closed_pipe()), "nothing was cleared"),
        (lab.ibsweep(&words("-kK --output /dev/full")), "Nothing was cleared"),
        (lab.ibsweep(&words("-kK --save /dev/full")), "Nothing was cleared"),
    ] {
        let run = program.run().exits(2);
        assert_says(&run, cause);
        assert_read_but_not_cleared(&lab, &run);
    }
    let run = lab.ibsweep_as_legacy(&["-k"]).stdout(full_disk()).run().exits(255);
    assert_read_but_not_cleared(&lab, &run);

    let run = lab.ibsweep(&words("-k --output report")).run().exits(1);
    assert_eq!(run.stderr, "ibsweep: cleared the error counters of 80 ports\n");
    assert!(fs::read_to_string(lab.dir().join("report")).unwrap().contains("leaf001"));
    assert_eq!(errors(&lab), 0);
}

#[test]
fn a_dry_run_names_the_ports_and_sends_no_set() {
    let lab = faulty_lab();
    let run = lab.ibsweep(&words("-k --dry-run --only leaf001:3")).run().exits(1);
    for text in ["would clear the error counters of 2 ports", "leaf001 port 3", "node00010"] {
        assert_says(&run, text);
    }
    assert_read_but_not_cleared(&lab, &run);
}

#[test]
fn an_interrupted_scan_is_reported_and_clears_nothing() {
    let lab = faulty_lab();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // The tests may themselves run under `nohup`, and the scan would inherit that.
        let flags = words("-k --interval 3600 --format json");
        let command = [&["--default-signal=HUP", BINARY], &flags[..]].concat();
        let mut scan = lab.program("env", &command).logged().spawn();
        scan.wait_for("a read", |scan| scan.requests().iter().any(Request::is_performance));
        scan.signal(signal);
        let run = scan.wait().exits(3);
        assert_eq!(run.json()["verdict"], "incomplete");
        assert_says(&run, "nothing was cleared");
        assert_read_but_not_cleared(&lab, &run);
    }
}

#[test]
fn a_hangup_does_not_stop_a_run_under_nohup() {
    let lab = faulty_lab();
    let fifo = fifo(lab.dir());
    let mut scan = lab.program("nohup", &[BINARY, "-k", "--save", "fifo"]).spawn();
    scan.wait_for("the report", |scan| !scan.stdout().is_empty());
    scan.signal(libc::SIGHUP);
    fs::read(fifo).unwrap();
    scan.wait().exits(1);
    assert_eq!(errors(&lab), 0);
}

#[test]
fn an_interrupt_after_the_report_still_prevents_clearing() {
    let lab = faulty_lab();
    let run = clear_after(&lab, "", |scan| scan.signal(libc::SIGINT)).exits(3);
    assert_says(&run, "nothing was cleared");
    assert_read_but_not_cleared(&lab, &run);
}

#[test]
fn a_scan_that_meets_its_deadline_clears_nothing() {
    let lab = faulty_lab();
    let program = lab.ibsweep(&words("-k --deadline 2 -t 60000"));
    let run = program.wire("MUTE_GETS", lab.lid("leaf002", 1)).run().exits(3);
    assert_says(&run, "nothing was cleared");
    assert!(!run.requests.iter().any(Request::is_set), "{run}");
    assert_eq!(errors(&lab), 500);
}

#[test]
fn errors_that_arrive_after_the_report_are_told() {
    let lab = faulty_lab();
    let run = clear_after(&lab, "", |_| {
        lab.inject("leaf001", 3, COUNTER, 507);
        lab.inject("leaf001", 3, "PortXmitWait", 9000);
    })
    .exits(1);
    assert_says(&run, "leaf001 port 3: SymbolErrorCounter +7\n");
    assert!(!run.stderr.contains("PortXmitWait"), "{run}");
    assert_eq!(errors(&lab), 0);
}

#[test]
fn late_errors_that_matter_turn_a_clean_run_into_status_1() {
    let lab = Lab::narrow(&topology::small());
    for (flags, counter, status) in [
        ("", COUNTER, 1),
        ("", "VL15Dropped", 0),
        ("--threshold PortXmitWait=6", "PortXmitWait", 1),
    ] {
        let run = clear_after(&lab, flags, |_| lab.inject("leaf001", 3, counter, 7)).exits(status);
        assert!(run.stdout.contains("CLEAN"), "{run}");
        assert_says(&run, &format!("leaf001 port 3: {counter} +7\n"));
    }
}

#[test]
fn a_report_on_increases_holds_the_totals_that_are_cleared() {
    let run = |flags| ibsweep(&words(flags)).arg("--demo").arg("--interval=1").run().stdout;
    // Reboots long ago left 42 discards at this port, and it has counted nothing since.
    for flags in ["-k", "-k --counters", "-k --ports"] {
        let report = run(flags);
        assert!(
            report.contains("leaf01 port 5: LinkDownedCounter 3, PortXmitDiscards 42"),
            "{report}"
        );
        assert!(report.contains("link-errors: "), "{report}");
    }
    for flags in ["", "-K", "-k --dry-run"] {
        assert!(!run(flags).contains("before clearing"), "{flags}");
    }
    for (flags, total) in [
        ("-k --only leaf01:5 --format csv", ",0,0,3,0,0,0,42,"),
        ("-k --only leaf01:5 --format html", "[6,42,0,0]"),
    ] {
        assert!(run(flags).contains(total), "{flags}");
    }
}

#[test]
fn a_port_that_cannot_be_cleared_is_named_and_gives_status_3() {
    let lab = faulty_lab();
    let run = clear_after(&lab, "", |_| {
        lab.console(r#"Unlink "leaf002"[1]"#);
    })
    .exits(3);
    assert_says(&run, "could not clear 1 port:\n  node00016 mlx5_0 port 1: ");
    assert_eq!(errors(&lab), 0);
}

#[test]
fn a_format_without_error_totals_lists_them_on_stderr_before_they_are_cleared() {
    for format in ["hosts", "plan", "prometheus --metrics lean", "legacy --counters"] {
        let lab = faulty_lab();
        let run = lab.ibsweep(&words(&format!("-k --format {format}"))).run();
        assert_says(&run, &format!("leaf001 port 3: {COUNTER} 500"));
        assert_eq!(errors(&lab), 0);
    }
}
