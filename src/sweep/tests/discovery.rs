//! Topologies, and what nodes and ports say of themselves.

use super::truth::assert_topology;
use super::*;

fn pair(device: Device) -> (Lab, NodeRef, NodeRef) {
    let mut fabric = Fabric::default();
    let (near, far) = (fabric.add(device, "near"), fabric.add(device, "far"));
    fabric.connect(near.port(1), far.port(1));
    fabric.node_mut(far).manages = true;
    (Lab::new(fabric, near.port(1)), near, far)
}

/// A host, and this many switches in a row.
fn chain(length: usize) -> Lab {
    let mut fabric = Fabric::default();
    let host = fabric.add(Device::CONNECTX_6, "host");
    fabric.node_mut(host).manages = true;
    (1..=length).fold(host.port(1), |before, index| {
        let switch =
            fabric.add(Device { port_count: 2, ..Device::QUANTUM }, format!("switch{index}"));
        fabric.connect(before, switch.port(1));
        switch.port(2)
    });
    Lab::new(fabric, host.port(1))
}

#[test]
fn a_healthy_tree_is_found_whole() {
    let Tree { lab, .. } = filled_tree();
    let scan = scan(&lab);
    assert_exact(&lab, &scan);
    assert_eq!((scan.nodes.len(), scan.links().count(), scan.ports().count()), (14, 15, 38));
    assert_eq!((scan.warnings.len(), scan.is_partial(), scan.simulated), (0, false, true));
    assert_eq!(scan.requests, lab.log().len() as u64);
}

#[test]
fn the_demo_is_read_whole_and_alike_each_time() {
    let run = || {
        let transport = Box::new(crate::transport::simulated::demo(Duration::ZERO));
        Sweeper::new(vec![transport], thorough(), Arc::default()).scan().unwrap()
    };
    let scan = run();
    assert_eq!((problems(&scan), scan.nodes.len()), (vec![], 36));
    assert!(scan == run());
}

#[test]
fn two_hosts_back_to_back() {
    let (lab, ..) = pair(Device::CONNECTX_3);
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn an_adapter_cabled_to_itself() {
    let mut fabric = Fabric::default();
    let host = fabric.add(Device::CONNECTX_3, "host");
    fabric.connect(host.port(1), host.port(2));
    fabric.node_mut(host).manages = true;
    let lab = Lab::new(fabric, host.port(2));
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn the_local_node_can_be_a_switch() {
    let Tree { lab, spines, .. } = filled_tree();
    let lab = lab.seen_from(spines[1].port(0));
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn parallel_links_and_a_switch_cabled_to_itself() {
    let mut fabric = Fabric::default();
    let (one, other) = (fabric.add(Device::QUANTUM, "one"), fabric.add(Device::QUANTUM, "other"));
    (1..=16).for_each(|port| fabric.connect(one.port(port), other.port(20 - port)));
    fabric.connect(one.port(30), one.port(31));
    fabric.connect(other.port(1), other.port(41));
    fabric.node_mut(one).manages = true;
    let lab = Lab::new(fabric, one.port(0));
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn a_two_port_adapter_or_router_with_one_port_up_or_both() {
    for kind in [NodeKind::Adapter, NodeKind::Router, NodeKind::Other(9)] {
        let tree = Tree::small();
        let (lab, node) = (&tree.lab, tree.attach(Device { kind, ..Device::CONNECTX_3 }).node);
        lab.with(|fabric| fabric.fill_counters(2));
        assert_exact(lab, &scan(lab));

        lab.with(|fabric| fabric.connect(tree.leaves[0].port(6), node.port(2)));
        lab.with(|fabric| fabric.fill_counters(3));
        assert_exact(lab, &scan(lab));
        let from_itself = lab.seen_from(node.port(2));
        assert_exact(&from_itself, &scan(&from_itself));

        lab.with(|fabric| fabric.unplug(node.port(1)));
        assert_exact(lab, &scan(lab));
    }
}

#[test]
fn ports_with_several_lids() {
    let mut fabric = Fabric::default();
    fabric.lmc = 3;
    let switch = fabric.add(Device::SWITCHX, "switch");
    for port in 1..=4 {
        let host = fabric.add(Device::CONNECTX_3, "host");
        fabric.connect(switch.port(port), host.port(1));
    }
    fabric.node_mut(switch).manages = true;
    fabric.fill_counters(1);
    let lab = Lab::new(fabric, switch.port(0));
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn every_speed_and_width_is_recorded_at_both_ends() {
    let (lab, near, far) = pair(Device { speed: Speed::Xdr, port_count: 2, ..Device::QUANTUM });
    let lab = lab.seen_from(near.port(0));
    for (&speed, &width) in Speed::KNOWN.iter().zip(Width::KNOWN.iter().cycle()) {
        lab.with(|fabric| fabric.retrain(near.port(1), width, speed));
        let scan = scan(&lab);
        assert_exact(&lab, &scan);
        let link = port(&lab, &scan, far.port(1)).link;
        assert_eq!((link.speed, link.supported.best_speed()), (Some(speed), Some(Speed::Xdr)));
    }
}

#[test]
fn fdr10_is_asked_only_of_known_devices_at_qdr_and_only_if_wanted() {
    let asks =
        |seen: &Seen| matches!(seen.smp_attribute(), Some(SmpAttribute::MellanoxPortInfo(_)));
    for (device_id, speed, mellanox_port_info, questions, found) in [
        (0x1003, Speed::Fdr10, true, 2, Speed::Fdr10),
        (0x1003, Speed::Fdr10, false, 0, Speed::Qdr),
        (0x1003, Speed::Fdr, true, 0, Speed::Fdr),
        (0x7322, Speed::Qdr, true, 0, Speed::Qdr),
    ] {
        let (lab, _, far) = pair(Device { device_id, speed, ..Device::CONNECTX_3 });
        let scan = scan_with(&lab, Options { mellanox_port_info, ..Options::default() });
        assert_eq!(
            (lab.count(asks), port(&lab, &scan, far.port(1)).link.speed),
            (questions, Some(found))
        );
    }
    let (lab, ..) = pair(Device { speed: Speed::Qdr, ..Device::CONNECTX_3 });
    lab.lose(asks);
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn down_ports_of_a_large_switch_are_read_and_show_no_stale_speed() {
    for port_count in [80, 254] {
        let tree = Tree::small();
        let switch = tree.attach(Device { port_count, ..Device::QUANTUM }).node;
        tree.lab.with(|fabric| fabric.fill_counters(1));
        let scan = scan(&tree.lab);
        assert_exact(&tree.lab, &scan);
        assert_eq!(port(&tree.lab, &scan, switch.port(port_count)).link, Link::DOWN);
    }
}

#[test]
fn descriptions_are_kept_byte_for_byte() {
    let Tree { lab, hosts, .. } = Tree::small();
    let odd: [&[u8]; 7] =
        [b"", b"twin", b"twin", &[b'x'; 64], b"\xff\xfe\xc3", b"a\"b\n'c'", b"\x1b[2J"];
    for (&host, description) in hosts.iter().zip(odd) {
        lab.with(|fabric| fabric.node_mut(host).description = description.to_vec());
    }
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn the_name_map_names_nodes() {
    let Tree { lab, leaves, .. } = Tree::small();
    let guid = id(&lab, leaves[1].port(0)).node;
    let scan =
        scan_with(&lab, Options { names: [(guid, "rack 7".into())].into(), ..Options::default() });
    let node = scan.node(guid).unwrap();
    assert_eq!((&*node.name(), &*node.description.text()), ("rack 7", "leaf1"));
}

#[test]
fn ports_without_an_address_are_found_and_are_no_duplicates() {
    let Tree { lab, hosts, .. } = filled_tree();
    lab.with(|fabric| {
        hosts[1..5].iter().for_each(|host| fabric.leave_in_init(host.port(1)));
        hosts[3..5].iter().for_each(|host| fabric.port_mut(host.port(1)).lid = Lid(0xFFFF));
    });
    let scan = scan(&lab);
    assert_topology(&lab, &scan);
    assert_right_or_reported(&lab, &scan);
    assert_eq!(problem_ports(&scan), [1, 2, 3, 4].map(|host| format!("host{host} mlx5_0 port 1")));
    assert!(problems(&scan).iter().all(|line| line.contains("has no LID")));
    assert_eq!(lab.count(|seen| seen.target.is_none()), 0);
}

#[test]
fn a_silent_neighbour_is_named_by_the_port_that_faces_it() {
    let Tree { lab, hosts, .. } = filled_tree();
    lab.lose(move |seen| seen.goes_to(hosts[4]));
    let scan = scan(&lab);
    assert_eq!((problem_ports(&scan), scan.nodes.len()), (vec!["leaf1 port 2".into()], 13));
    assert_mentions(&problems(&scan), "the neighbour does not answer");
    assert!(scan.ports().all(|(_, port)| port.reading().is_some()));
}

#[test]
fn twins_with_one_guid_are_reported() {
    let Tree { hosts, leaves, spines, .. } = Tree::small();
    for (one, other) in [
        (hosts[1], hosts[7]),
        (hosts[0], hosts[7]),
        (leaves[1], leaves[2]),
        (spines[0], spines[1]),
        (leaves[1], hosts[7]),
    ] {
        let tree = filled_tree();
        tree.lab.with(|fabric| fabric.copy_guids(one, other));
        assert_mentions(&problems(&scan(&tree.lab)), "duplicate GUID");
    }
}

#[test]
fn twins_that_are_cabled_by_different_ports_are_reported() {
    for twin_port in 1..=6 {
        let Tree { lab, leaves, .. } = filled_tree();
        lab.with(|fabric| {
            let twin = fabric.add(fabric.node(leaves[1]).device, "twin");
            fabric.copy_guids(leaves[1], twin);
            fabric.connect(leaves[0].port(6), twin.port(twin_port));
        });
        assert_mentions(&problems(&scan(&lab)), "duplicate GUID");
    }
}

#[test]
fn twin_adapters_that_look_like_one_with_two_ports_keep_their_own_counters() {
    let tree = filled_tree();
    let first = tree.attach(Device::CONNECTX_3).node;
    let twin = tree.lab.with(|fabric| {
        let twin = fabric.add(Device::CONNECTX_3, "extra");
        fabric.copy_guids(first, twin);
        fabric.connect(tree.leaves[0].port(6), twin.port(2));
        twin
    });
    add(&tree.lab, twin.port(2), SymbolErrors, 7);
    let scan = scan(&tree.lab);
    assert_eq!(port(&tree.lab, &scan, twin.port(2)).total(SymbolErrors), Some(7));
    assert_eq!(port(&tree.lab, &scan, first.port(1)).total(SymbolErrors), Some(0));
}

#[test]
fn a_route_reaches_63_hops_and_what_lies_beyond_is_reported() {
    let lab = chain(63);
    assert_exact(&lab, &scan(&lab));
    let scan = scan(&chain(64));
    assert_eq!(problem_ports(&scan), ["switch63 port 2"]);
}
