//! On a broken subnet, every port is either right or named as a problem.

use super::{
    BACK_TO_BACK, PORT_COUNTERS, SMALL_PORTS, assert_marks, has_problem, mark_every_port, places,
    ports, ports_read, scan, sets,
};
use crate::support::{Lab, Program, Setup, items, json_node, json_port, topology};
use std::collections::BTreeSet;

const GET_TABLE: u8 = 0x12;

fn marked_small() -> Lab {
    let lab = Lab::wide(&topology::small());
    mark_every_port(&lab);
    lab
}

#[test]
fn a_manager_that_drops_table_queries_is_not_called_dead() {
    let lab = Lab::narrow(&topology::small());
    let run = scan(&lab, &["-t", "250"]).wire("MUTE_SA_TABLES", 1).run().exits(0);
    assert!(run.stderr.contains("is running but gave no path records"), "{run}");
    assert_eq!(
        (&run.json()["manager_missing"], items(&run.json()["findings"])),
        (&false.into(), &[][..])
    );
    assert_eq!(run.requests.iter().filter(|request| request.method == GET_TABLE).count(), 1);
}

#[test]
fn dead_agents_are_named_and_hide_nothing_else() {
    let lab = marked_small();
    let dead = ["node00003 mlx5_0", "node00017 mlx5_0", "leaf001", "spine000"];
    let lids = dead.map(|node| lab.lid(node, 1));
    let run = scan(&lab, &["-k"]).wire("MUTE", lids.map(|lid| lid.to_string()).join(",")).run();
    let (run, all) = (run.exits(3), lab.lids().keys().cloned());

    let report = run.json();
    let (unread, read): (BTreeSet<_>, _) = all.partition(|(node, _)| dead.contains(&&**node));
    assert_eq!(ports_read(&report, "failed"), unread);
    assert_eq!(ports_read(&report, "ok"), read);
    assert_marks(&lab, &report);
    assert!(unread.iter().all(|(node, port)| has_problem(&report, node, *port)), "{run}");
    assert!(sets(&run).iter().all(|(lid, _)| !lids.contains(lid)));
    let to_the_leaf = run.requests.iter().filter(|request| request.lid == lids[2]).count();
    assert!(to_the_leaf < 20, "its ten ports were asked in turn, with {to_the_leaf} requests");
}

#[test]
fn mute_ports_do_not_hide_the_rest_of_their_switch() {
    let lab = marked_small();
    let lid = lab.lid("leaf001", 1);
    let mute = [1, 2, 3].map(|port| format!("{lid}:{port}")).join(",");
    let report = scan(&lab, &[]).wire("MUTE", mute).run().exits(3).json();
    let expected = places([("leaf001", 1), ("leaf001", 2), ("leaf001", 3)]);
    assert_eq!(ports_read(&report, "failed"), expected);
    assert_eq!(ports_read(&report, "ok").len(), SMALL_PORTS - 3);
    assert_marks(&lab, &report);
}

#[test]
fn a_silent_neighbour_is_named_by_the_port_facing_it() {
    let lab = marked_small();
    lab.console(r#"Error "node00010 mlx5_0"[1] 100"#);
    let report = scan(&lab, &[]).run().exits(3).json();
    assert!(has_problem(&report, "leaf001", 3), "{}", report["problems"]);
    assert_eq!(items(&report["problems"]).len(), 1);
    assert_eq!(ports_read(&report, "ok").len(), SMALL_PORTS - 1);
    assert_marks(&lab, &report);
}

#[test]
fn discovery_goes_round_a_silent_switch() {
    let lab = marked_small();
    // NodeInfo alone, so that the switch still forwards counter requests.
    lab.console(r#"Error "spine000" 100 17"#);
    let report = scan(&lab, &[]).run().exits(3).json();
    assert!(has_problem(&report, "leaf000", 9), "{}", report["problems"]);
    for leaf in ["leaf001", "leaf002", "leaf003"] {
        assert_eq!(json_port(&report, leaf, 1)["read"], "ok");
    }
    assert_marks(&lab, &report);
}

#[test]
fn a_switch_that_is_silent_on_one_cable_is_reached_by_another() {
    let lab = marked_small();
    lab.console(r#"Error "spine000"[1] 100 17"#);
    assert!(!lab.program("smpquery", &["-D", "nodeinfo", "0,1,9"]).run().stdout.contains("Guid"));
    let report = scan(&lab, &[]).run().exits(1).json();
    assert_eq!(
        json_port(&report, "leaf000", 9)["peer"]["guid"],
        json_node(&report, "spine000")["guid"]
    );
    assert_eq!(ports_read(&report, "ok").len(), SMALL_PORTS);
    assert_marks(&lab, &report);
}

#[test]
fn loss_and_busy_agents_change_no_counter() {
    let lab = Lab::wide(&topology::fat_tree(1, 8, 4, 16, 0));
    mark_every_port(&lab);
    for (fault, percent) in [("LOSS_PCT", 1), ("BUSY_PCT", 20)] {
        let run = scan(&lab, &[]).wire(fault, percent).run().exits(1);
        assert_eq!(run.requests.iter().any(|request| request.lost), fault == "LOSS_PCT");
        assert_eq!(ports_read(&run.json(), "ok").len(), 320, "{fault}");
        assert_marks(&lab, &run.json());
    }
}

#[test]
fn an_agent_that_is_always_busy_is_a_problem() {
    let lab = Lab::wide(BACK_TO_BACK);
    let report = scan(&lab, &[]).wire("BUSY_PCT", 100).run().exits(3).json();
    assert_eq!(ports_read(&report, "failed"), places([("here", 1), ("there", 1)]));
}

#[test]
fn a_slow_agent_gets_its_full_timeout() {
    let lab = Lab::wide(BACK_TO_BACK);
    mark_every_port(&lab);
    let report = scan(&lab, &[]).wire("SERVICE_US", 400_000).run().exits(1).json();
    assert_eq!(ports_read(&report, "ok").len(), 2);
    assert_marks(&lab, &report);
}

#[test]
fn after_the_subnet_manager_dies_everything_is_still_read() {
    let mut lab = marked_small();
    lab.kill_subnet_manager();
    let run = scan(&lab, &[]).run().exits(1);
    assert_eq!(ports_read(&run.json(), "ok").len(), SMALL_PORTS);
    assert_marks(&lab, &run.json());
    assert!(run.stderr.contains("SL 0"), "{run}");
}

#[test]
fn without_a_subnet_manager_the_topology_is_reported_and_the_reason_given() {
    let lab = Lab::start(&topology::small(), Setup { unmanaged: true, ..Setup::default() });
    let run = scan(&lab, &["-k"]).run().exits(3);
    let report = run.json();
    assert_eq!(ports(&report).filter(|(_, port)| port["peer"].is_object()).count(), SMALL_PORTS);
    assert_eq!(ports_read(&report, "failed").len(), SMALL_PORTS);
    assert!(run.stderr.contains("subnet manager") && !run.stderr.contains("duplicate"), "{run}");
    assert!(run.requests.iter().all(|request| request.is_smp()));
}

#[test]
fn two_ports_with_one_lid_never_get_each_others_counters() {
    let lab = Lab::narrow(&topology::small());
    mark_every_port(&lab);
    let taken = lab.lid("node00009 mlx5_0", 1);
    lab.console(&format!(r#"Baselid "node00020 mlx5_0"[1] {taken}"#));
    let report = scan(&lab, &[]).run().exits(3).json();
    assert!(has_problem(&report, "node00020 mlx5_0", 1), "{}", report["problems"]);
    assert_marks(&lab, &report);
}

/// A `-k` run that would wait for minutes on one dead adapter.
fn stuck_scan(lab: &Lab) -> Program {
    scan(lab, &["-k", "-t", "60000"]).wire("MUTE", lab.lid("node00003 mlx5_0", 1))
}

#[test]
fn a_signal_ends_the_scan_with_what_was_read_and_clears_nothing() {
    let lab = marked_small();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut running = stuck_scan(&lab).spawn();
        running.wait_for("the other ports to be asked", |running| {
            let reads = running.requests().into_iter();
            let reads = reads.filter(|it| it.is_performance() && it.attribute == PORT_COUNTERS);
            reads.map(|read| (read.lid, read.port)).collect::<BTreeSet<_>>().len()
                >= SMALL_PORTS - 1
        });
        running.signal(signal);
        let run = running.wait().exits(3);

        let report = run.json();
        assert_eq!(report["verdict"], "incomplete");
        assert_eq!(json_node(&report, "node00003 mlx5_0")["ports"][0]["read"], "failed");
        assert!(!ports_read(&report, "ok").is_empty() && sets(&run).is_empty(), "{run}");
        assert_marks(&lab, &report);
    }
}

#[test]
fn the_deadline_ends_the_scan_and_clears_nothing() {
    let lab = marked_small();
    let run = stuck_scan(&lab).arg("--deadline=2").run().exits(3);
    assert!(run.stderr.contains("deadline") && sets(&run).is_empty(), "{run}");
    assert_eq!(run.json()["verdict"], "incomplete");
    assert_marks(&lab, &run.json());
}
