//! Which ports a partial scan reads, and which problems it keeps.

use super::*;

fn only(selectors: &[&str]) -> Scope {
    Scope { only: selectors.iter().map(|text| text.parse().unwrap()).collect(), ..Scope::default() }
}

fn route(text: &str) -> Scope {
    Scope { route: Some(text.parse().unwrap()), ..Scope::default() }
}

fn within(scope: Scope) -> Options {
    Options { scope, ..Options::default() }
}

fn ports_of(lab: &Lab, nodes: &[NodeRef]) -> Vec<SimPort> {
    lab.with(|fabric| nodes.iter().flat_map(|&node| fabric.readable_ports(node)).collect())
}

/// Just these ports are in scope and read, the first time and the second, and their far ends have names.
#[track_caller]
fn assert_reads(lab: &Lab, scope: Scope, expected: &[SimPort]) {
    let mut expected = expected.to_vec();
    expected.sort();
    let mut sweeper = sweeper(lab, within(scope));
    lab.forget_log();
    let first = sweeper.scan().unwrap();
    for scan in [&sweeper.reread(&first).unwrap(), &first] {
        assert_eq!((problems(scan), scan.is_partial()), (vec![], true));
        let in_scope = Vec::from_iter(scan.ports().map(|(node, port)| node.port_id(port)));
        assert_eq!(in_scope, Vec::from_iter(expected.iter().map(|&end| id(lab, end))));
        let fabric = lab.with(|fabric| fabric.clone());
        for &end in &expected {
            truth::assert_counters(&fabric, end, port(lab, scan, end));
            let far_name =
                scan.peer(port(lab, scan, end)).map(|(node, _)| node.description.bytes());
            assert_eq!(
                far_name,
                fabric.port(end).peer.map(|far| &*fabric.node(far.node).description)
            );
        }
    }
    assert_eq!(lab.count(|seen| seen.reads().is_some_and(|end| !expected.contains(&end))), 0);
}

#[test]
fn by_kind() {
    let tree = filled_tree();
    let (lab, router) =
        (&tree.lab, tree.attach(Device { kind: NodeKind::Router, ..Device::CONNECTX_3 }));
    let of = |kinds: &[NodeKind]| Scope { kinds: kinds.to_vec(), ..Scope::default() };
    let switches = ports_of(lab, &[&tree.spines[..], &tree.leaves].concat());
    assert_reads(lab, of(&[NodeKind::Switch]), &switches);
    assert_reads(lab, of(&[NodeKind::Adapter]), &ports_of(lab, &tree.hosts));
    assert_reads(
        lab,
        of(&[NodeKind::Router, NodeKind::Switch]),
        &[&switches[..], &[router]].concat(),
    );
}

#[test]
fn any_node_by_its_port_guid() {
    let Tree { lab, .. } = filled_tree();
    for node in lab.with(|fabric| fabric.node_refs()) {
        let port_guid = Some(lab.with(|fabric| fabric.port_guid(node.port(1))));
        assert_reads(&lab, Scope { port_guid, ..Scope::default() }, &ports_of(&lab, &[node]));
    }
}

#[test]
fn by_directed_route() {
    let Tree { lab, hosts, leaves, spines } = filled_tree();
    for (text, node) in
        [("0", hosts[0]), ("0,1", leaves[0]), ("0,1,5", spines[1]), ("0,1,5,3,2", hosts[7])]
    {
        assert_reads(&lab, route(text), &ports_of(&lab, &[node]));
    }
}

#[test]
fn by_name_glob_guid_or_cable() {
    let Tree { lab, hosts, leaves, spines } = filled_tree();
    let guid = id(&lab, spines[0].port(0)).node.to_string();
    assert_reads(&lab, only(&["host4"]), &[hosts[4].port(1)]);
    assert_reads(&lab, only(&["leaf*"]), &ports_of(&lab, &leaves));
    assert_reads(&lab, only(&[&guid, "host2"]), &ports_of(&lab, &[spines[0], hosts[2]]));
    assert_reads(&lab, only(&["leaf1:2"]), &[leaves[1].port(2), hosts[4].port(1)]);
    assert_reads(&lab, only(&["leaf1:6"]), &[leaves[1].port(6)]);
}

#[test]
fn by_a_name_from_the_map() {
    let Tree { lab, hosts, .. } = Tree::small();
    let names = [(id(&lab, hosts[3].port(1)).node, "gpu7".into())].into();
    let scan = scan_with(&lab, Options { names, ..within(only(&["gpu7"])) });
    assert_eq!(Vec::from_iter(scan.ports().map(|(node, _)| node.label())), ["gpu7"]);
}

#[test]
fn an_unknown_target_is_an_error_before_any_counter_is_read() {
    for (scope, hint) in [
        (only(&["leaf0", "laef1"]), "the nearest name is 'leaf1'"),
        (only(&["leaf1:7"]), "no port 7"),
        (Scope { port_guid: Some(Guid(5)), ..Scope::default() }, "0x0000000000000005"),
        (route("0,1,6"), "0,1,6"),
        (route("0,2"), "0,2"),
    ] {
        let Tree { lab, .. } = Tree::small();
        let error = sweeper(&lab, within(scope)).scan().unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
        assert_eq!(lab.count(is_performance), 0);
    }
}

#[test]
fn a_dead_node_matters_only_if_it_could_be_in_scope() {
    let Tree { lab, hosts, .. } = Tree::small();
    lab.lose(move |seen| seen.goes_to(hosts[4]));
    let problems_within = |scope| problem_ports(&scan_with(&lab, within(scope)));
    assert_eq!(problems_within(only(&["leaf2:1"])), [""; 0]);
    for scope in [
        only(&["leaf1:2"]),
        only(&["host*"]),
        Scope { kinds: vec![NodeKind::Adapter], ..Scope::default() },
    ] {
        assert_eq!(problems_within(scope), ["leaf1 port 2"]);
    }
}

#[test]
fn a_saved_scan_is_limited_to_a_scope_in_the_same_way() {
    let Tree { lab, leaves, .. } = filled_tree();
    lab.lose(move |seen| seen.reads() == Some(leaves[2].port(1)));
    let whole = scan(&lab);
    for (selector, ports, problem_count) in [("leaf1:2", 2, 0), ("leaf2", 7, 1)] {
        let mut scan = whole.clone();
        only(&[selector]).apply(&mut scan).unwrap();
        assert_eq!(
            (scan.ports().count(), scan.problems.len(), scan.is_partial()),
            (ports, problem_count, true)
        );
    }
    assert_eq!(route("0,1").apply(&mut whole.clone()), Err(Error::RouteWithoutFabric));
}

#[test]
fn a_named_port_without_a_link_is_pointed_out() {
    let Tree { lab, .. } = Tree::small();
    let warnings = |selector| scan_with(&lab, within(only(&[selector]))).warnings;
    assert_eq!(warnings("leaf1:6"), ["leaf1 port 6 has no link"]);
    assert_eq!(warnings("leaf*:6"), ["'leaf*:6' names 3 ports with no link"]);
    assert_eq!([warnings("leaf1:2"), warnings("leaf1")].concat(), [""; 0]);
}

#[test]
fn a_target_behind_a_gap_is_not_taken_for_gone() {
    let Tree { lab, hosts, .. } = Tree::small();
    let scope = only(&["host4"]);
    lab.lose(move |seen| seen.goes_to(hosts[4]));
    let error = sweeper(&lab, within(scope)).scan().unwrap_err().to_string();
    assert!(error.contains("behind a gap"), "{error}");
}

#[test]
fn the_far_ends_of_a_named_node_are_read_and_not_cleared() {
    let Tree { lab, hosts, leaves, .. } = filled_tree();
    let mut sweeper = sweeper(&lab, within(Scope { far_ends: true, ..only(&["host4"]) }));
    let first = sweeper.scan().unwrap();
    for scan in [&sweeper.reread(&first).unwrap(), &first] {
        let read = scan.all_ports().filter(|(_, port)| port.reading().is_some());
        let read = Vec::from_iter(read.map(|(node, port)| (node.port_id(port), port.scope)));
        let [far, near] = [leaves[1].port(2), hosts[4].port(1)].map(|end| id(&lab, end));
        assert_eq!(read, [(far, PortScope::FarEnd), (near, PortScope::In)]);
    }
    clear(&mut sweeper, &first, ERRORS);
    assert!(lab.log().iter().filter_map(Seen::clears).eq([hosts[4].port(1); 2]));
}

#[test]
fn a_target_that_its_type_rules_out_is_an_error() {
    let Tree { lab, .. } = Tree::small();
    for scope in [only(&["leaf1:2"]), only(&["leaf1", "host4"]), route("0,1")] {
        let scope = Scope { kinds: vec![NodeKind::Adapter], ..scope };
        let error = sweeper(&lab, within(scope)).scan().unwrap_err().to_string();
        assert!(error.contains("is of type switch"), "{error}");
    }
}

/// The cables that a scan of these hosts reads, each as the names of its two nodes.
fn cables_of_job(lab: &Lab, hosts: &str) -> (Vec<String>, Scan) {
    let scope = Scope { hosts: vec![hosts.parse().unwrap()], ..Scope::default() };
    let scan = scan_with(lab, Options { scope, ..Options::default() });
    let mut cables = Vec::from_iter(scan.links().map(|(node, port)| {
        let (far_node, far) = scan.peer(port).unwrap();
        assert!(port.reading().is_some() && far.reading().is_some());
        let mut names = [node, far_node].map(|it| it.label().replace(" mlx5_0", ""));
        names.sort();
        names.join("-")
    }));
    cables.sort();
    (cables, scan)
}

#[test]
fn a_job_has_its_hosts_cables_and_every_shortest_path_between_them() {
    let Tree { lab, leaves, hosts, .. } = filled_tree();
    assert_eq!(cables_of_job(&lab, "host[0-1]").0, ["host0-leaf0", "host1-leaf0"]);
    let across = "host0-leaf0 host8-leaf2 leaf0-spine0 leaf0-spine1 leaf2-spine0 leaf2-spine1";
    assert_eq!(cables_of_job(&lab, "host[0,8]").0.join(" "), across);

    // Two adapters of one host need no path.
    lab.with(|fabric| fabric.node_mut(hosts[4]).description = b"host0 mlx5_1".to_vec());
    assert_eq!(cables_of_job(&lab, "host0").0, ["host0 mlx5_1-leaf1", "host0-leaf0"]);

    lab.with(|fabric| fabric.unplug(leaves[2].port(5)));
    let (cables, scan) = cables_of_job(&lab, "host[8-9],host1");
    assert_eq!(cables.join(" "), "host1-leaf0 host8-leaf2 leaf0-spine0 leaf2-spine0");
    assert_one_cause(&scan, "no node was found for 1 host of 'host[8-9],host1': host9");
}
