//! Each deliberate difference of `docs/migrating.md` that the lab can show, with the original's
//! behaviour beside ours.

use super::*;
use crate::support::Store;

#[test]
fn details_have_their_own_names() {
    let lab = faulty_lab(false);
    let line = "port 2: [PortRcvErrors == 5] [PortBufferOverrunErrors == 5]\n";
    assert!(!original(&lab, "--details").stdout.contains(line));
    let run = ours(&lab, "--details");
    assert!(run.stdout.contains(line) && !run.stdout.contains("Looping"), "{run}");
}

/// The original is left out: it hangs or crashes on these in ibsim.
#[test]
fn a_guid_or_a_route_picks_the_lines_of_one_node() {
    let lab = faulty_lab(true);
    let whole = original(&lab, "-r");
    let (nodes, _) = blocks(&whole.stdout);
    for (flags, name, ports, bad_ports) in [
        ("-G 0x200001", "\"managed\"\n", 7, 2),
        ("-S 0x0000000000200001", "\"managed\"\n", 7, 2),
        ("-D 0,1,11", "\"managed\"\n", 7, 2),
        ("--port-guid 0x100007", "\"two up\"\n", 2, 1),
        ("--Direct 0,1,5", "\"two up\"\n", 2, 1),
        ("-D 0,1,11 -G 0x300001", "\"router\"\n", 1, 1),
    ] {
        let expected = format!(
            "{}\n## Summary: 1 nodes checked, 1 bad nodes found\n\
             ##          {ports} ports checked, {bad_ports} ports have errors beyond threshold\n\
             ## Thresholds: \n## Suppressed:\n",
            nodes.iter().find(|node| node.contains(name)).unwrap()
        );
        let run = ours(&lab, &format!("-r {flags}")).exits(1);
        assert_eq!((run.stdout, run.stderr), (expected, String::new()), "{flags}");
    }
    assert!(ours(&lab, "-D 0").exits(0).stdout.starts_with("\n## Summary: 1 nodes checked, 0"));
    assert!(ours(&lab, "--ca -G 0x200001").exits(0).stdout.contains(" 0 nodes checked"));
}

#[test]
fn a_run_that_cannot_start_fails_and_leaves_stdout_empty() {
    let lab = healthy_lab(false);
    for (flags, status) in [
        ("-G 0xdead", 255),
        ("-D 0,1,4", 255),
        ("-C nope", 255),
        ("-t 0", 255),
        ("--threshold-file missing", 255),
        ("--load-cache missing", 255),
        ("-D zz", 2),
        ("--nope", 2),
    ] {
        let run = ours(&lab, flags).exits(status);
        assert!(run.stdout.is_empty() && !run.stderr.is_empty(), "{run}");
    }
}

#[test]
fn a_silent_agent_has_the_same_warnings_and_the_same_footer() {
    let lab = healthy_lab(false);
    let (flags, lid) = (["--skip-sl", "-t", "400"], lab.lid("ddr", 1));
    let theirs = lab.program("ibqueryerrors", &flags).wire("MUTE", lid).run().exits(0);
    let ours = lab.ibsweep_as_legacy(&flags).wire("MUTE", lid).run().exits(1);
    let mut expected = warnings(&theirs);
    expected.retain(|line| !line.contains("_do_madrpc: recv failed"));
    assert_eq!((warnings(&ours), expected.len()), (expected, 4));
    assert!(theirs.stdout.contains("##          2 PMA query failures\n"), "{theirs}");
    assert_eq!(ours.stdout, theirs.stdout);
}

#[test]
fn a_port_that_was_not_read_is_not_cleared() {
    let lab = faulty_lab(false);
    let port = format!("{}:3", lab.lid("edge", 3));
    let run = lab.ibsweep_as_legacy(&["-k"]).wire("MUTE_GETS", port).run().exits(1);
    let warning = "print_errors: IB_GSI_PORT_COUNTERS query failed on edge, Lid 2 port 3\n";
    assert!(run.stderr.contains(warning) && run.stdout.contains(" 1 PMA query failures"), "{run}");
    let after = original(&lab, "").exits(1);
    assert!(after.stdout.contains("port 3: [SymbolErrorCounter == 65535]\n\n"), "{after}");
    assert!(after.stdout.contains(" 1 ports have errors"), "{after}");
}

#[test]
fn a_dead_subnet_manager_or_a_busy_agent_costs_no_report() {
    let mut lab = faulty_lab(false);
    let theirs = original(&lab, "");
    assert_same_report(&theirs, &lab.ibsweep_as_legacy(&[]).wire("BUSY_PCT", 10).run().exits(1));
    lab.kill_subnet_manager();
    let run = ours(&lab, "").exits(1);
    assert_same_report(&theirs, &run);
    assert!(matches!(&warnings(&run)[..], [line] if clients::exporter_knows(line)), "{run}");
}

#[test]
fn a_sum_alone_makes_no_bad_node() {
    let lab = healthy_lab(false);
    lab.write("limits", "SymbolErrorCounter=10\n");
    lab.inject("edge", 1, "SymbolErrorCounter", 6);
    lab.inject("edge", 2, "SymbolErrorCounter", 6);
    assert!(original(&lab, "--threshold-file limits").exits(0).stdout.contains("1 bad nodes"));
    let run = ours(&lab, "--threshold-file limits").exits(0);
    assert!(run.stdout.starts_with("\n## Summary: 10 nodes checked, 0 bad nodes"), "{run}");

    lab.inject("edge", 3, "LinkDownedCounter", 1);
    let run = assert_same(&lab, "--threshold-file limits").exits(1);
    assert!(run.stdout.contains("ALL: [SymbolErrorCounter == 12] [LinkDowned"), "{run}");
}

#[test]
fn a_saturated_counter_is_above_a_limit_that_it_cannot_reach() {
    let lab = healthy_lab(false);
    lab.write("limits", "LinkDownedCounter=1000\n");
    lab.inject("ddr", 1, "LinkDownedCounter", 255);
    original(&lab, "--threshold-file limits").exits(0);
    let run = ours(&lab, "--threshold-file limits").exits(1);
    assert!(run.stdout.contains("port 1: [LinkDownedCounter == 255]\n"), "{run}");
}

#[test]
fn the_narrow_copy_counts_on_a_wide_device_and_qp1_drops_do_not() {
    let lab = healthy_lab(true);
    lab.inject("ddr", 1, "QP1Dropped", 3);
    assert_same(&lab, "").exits(0);
    lab.inject_only(Store::Narrow, "ddr", 1, "SymbolErrorCounter", 9);
    original(&lab, "").exits(0);
    let run = ours(&lab, "").exits(1);
    assert!(run.stdout.contains("port 1: [SymbolErrorCounter == 9 (9.000)]\n"), "{run}");
}
