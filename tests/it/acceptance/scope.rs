//! Only what was asked for is read, reported and cleared.

use super::{ODD, PORT_COUNTERS, Place, assert_marks, mark_every_port, places, ports, scan, sets};
use crate::support::{Lab, json_node, json_port, topology};
use std::collections::BTreeSet;

fn all_ports_of(lab: &Lab, wanted: impl Fn(&str) -> bool) -> BTreeSet<Place> {
    lab.lids().keys().filter(|(node, _)| wanted(node)).cloned().collect()
}

#[track_caller]
fn assert_scope(lab: &Lab, flags: &[&str], expected: &BTreeSet<Place>) {
    let run = scan(lab, flags).arg("-k").run().exits(1);
    let report = run.json();
    assert_eq!(&ports(&report).map(|(place, _)| place).collect::<BTreeSet<_>>(), expected);
    assert_marks(lab, &report);

    let addresses = expected.iter().map(|(node, port)| (lab.lid(node, *port), *port)).collect();
    let reads =
        run.requests.iter().filter(|it| it.is_performance() && it.attribute == PORT_COUNTERS);
    // The far ends of the cables are read too, and never cleared.
    let far_ends = report["far_ends"].as_array().unwrap().iter();
    let far_ends = (far_ends.flat_map(|node| node["ports"].as_array().unwrap()))
        .filter(|_| flags.contains(&"--only"))
        .map(|port| (port["lid"].as_u64().unwrap() as u16, port["port"].as_u64().unwrap() as u8));
    let read = reads.map(|read| (read.lid, read.port)).collect::<BTreeSet<_>>();
    assert_eq!(read, &addresses | &far_ends.collect());
    assert_eq!(sets(&run), addresses);
}

/// `assert_scope` clears the marks in its scope, so the scopes tried on one subnet must not overlap.
fn marked(topology: &str) -> Lab {
    let lab = Lab::wide(topology);
    mark_every_port(&lab);
    lab
}

#[test]
fn only_takes_a_cable_a_name_a_glob_or_a_guid() {
    let lab = marked(&topology::small());
    let report = scan(&lab, &[]).run().json();
    let guid = json_node(&report, "leaf003")["guid"].as_str().unwrap();

    let cable = places([("leaf001", 3), ("node00010 mlx5_0", 1)]);
    assert_scope(&lab, &["--only", "leaf001:3"], &cable);
    assert_scope(&lab, &["--only", "spine*"], &all_ports_of(&lab, |it| it.starts_with("spine")));
    let two = all_ports_of(&lab, |node| node == "leaf002" || node == "leaf003");
    assert_scope(&lab, &["--only", "leaf002", "--only", guid], &two);
}

#[test]
fn only_knows_the_names_of_the_map() {
    let lab = marked(&topology::small());
    let report = scan(&lab, &[]).run().json();
    let guid = json_node(&report, "spine001")["guid"].as_str().unwrap();
    lab.write("names", format!("{guid} \"row 7\"\n"));
    let report = scan(&lab, &["--node-name-map", "names", "--only", "row 7"]).run().exits(1).json();
    assert_eq!(json_node(&report, "row 7")["description"], "spine001");
    assert_eq!(ports(&report).count(), 4);
}

#[test]
fn a_port_guid_or_a_route_picks_one_node() {
    let lab = marked(&topology::small());
    let report = scan(&lab, &[]).run().json();
    for node in ["leaf002", "node00020 mlx5_0"] {
        let guid = json_port(&report, node, 1)["guid"].as_str().unwrap();
        assert_scope(&lab, &["-G", guid], &all_ports_of(&lab, |name| name == node));
    }
    for (route, node) in
        [("0", "node00000 mlx5_0"), ("0,1,9", "spine000"), ("0,1,10,2,3", "node00010 mlx5_0")]
    {
        assert_scope(&lab, &["-D", route], &all_ports_of(&lab, |name| name == node));
    }
}

#[test]
fn node_types() {
    let lab = marked(ODD);
    let adapters =
        places([("local", 1), ("local", 2), ("dual", 1), ("dual", 2), ("second port only", 2)]);
    assert_scope(&lab, &["--ca"], &adapters);
    assert_scope(&lab, &["--router"], &places([("gateway", 1)]));
    assert_scope(&lab, &["--switch"], &all_ports_of(&lab, |it| it == "left" || it == "right"));
}

#[test]
fn an_unknown_target_is_no_scan() {
    let lab = marked(&topology::small());
    for flags in
        [["--only", "leaf009"], ["--only", "leaf001:77"], ["-G", "0xdead"], ["-D", "0,1,77"]]
    {
        let run = scan(&lab, &flags).arg("-k").run().exits(2);
        assert!(run.stdout.is_empty() && sets(&run).is_empty(), "{run}");
    }
}

#[test]
fn a_fault_out_of_scope_does_not_count() {
    let lab = Lab::wide(&topology::small());
    lab.inject("leaf002", 1, "PortRcvErrors", 5000);
    scan(&lab, &["--only", "leaf001"]).wire("MUTE", lab.lid("leaf003", 1)).run().exits(0);
}
