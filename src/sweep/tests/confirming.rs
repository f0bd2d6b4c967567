//! Scans that take their topology from an earlier one, compared with what the fabric really is.

use fastrand::Rng;

use super::*;

fn take_down(fabric: &mut Fabric, end: SimPort) {
    for end in [end].into_iter().chain(fabric.port(end).peer) {
        fabric.meter(end).add(LinkDowned, 1);
    }
    fabric.unplug(end);
}

/// One of the things that happen to a subnet between two scans. The local cable is left alone.
///
/// A quick round learns of a change only from counters. With `watched`, each change therefore moves
/// a counter of a node in that scan.
fn change(fabric: &mut Fabric, local: SimPort, random: &mut Rng, watched: Option<&Scan>) {
    let moves_counters = watched.is_some();
    let ports = fabric
        .node_refs()
        .flat_map(|node| (1..=fabric.node(node).device.port_count).map(move |it| node.port(it)));
    let ports = ports.filter(|&end| end != local && fabric.port(end).peer != Some(local));
    let (mut linked, mut free): (Vec<_>, Vec<_>) =
        ports.partition(|&end| fabric.port(end).peer.is_some());
    linked.retain(|&end| watched.is_none_or(|scan| scan.port(fabric.id(end)).is_some()));
    free.retain(|end| fabric.node(end.node).is_switch());
    let (Some(a), Some(b), spare) =
        (random.choice(linked.clone()), random.choice(linked), random.choice(free))
    else {
        return;
    };
    let [far_a, far_b] = [a, b].map(|end| fabric.port(end).peer.unwrap());
    let is_switch = |fabric: &Fabric, end: SimPort| fabric.node(end.node).is_switch();
    let is_host = !is_switch(fabric, a) && a.node != local.node;
    match (random.u8(..9), spare) {
        (0, _) => take_down(fabric, a),
        (1, Some(spare)) => {
            take_down(fabric, a);
            fabric.connect(a, spare);
        }
        (2, _)
            if ![a, far_a].contains(&b) && is_switch(fabric, far_a) && is_switch(fabric, far_b) =>
        {
            [a, b].into_iter().for_each(|end| take_down(fabric, end));
            fabric.connect(a, far_b);
            fabric.connect(b, far_a);
        }
        (3, Some(spare)) if !moves_counters => {
            let host = fabric.add(Device::CONNECTX_6, "new");
            fabric.connect(host.port(1), spare);
        }
        (4, _) if is_host => {
            take_down(fabric, a);
            let host = fabric.add(Device::CONNECTX_5, fabric.node(a.node).description.clone());
            fabric.connect(host.port(1), far_a);
        }
        (5, _) if is_host && fabric.node(a.node).device.port_count == 1 => {
            take_down(fabric, a);
            (*fabric.meter(a), fabric.node_mut(a.node).description) =
                (Default::default(), b"renamed".to_vec());
            fabric.connect(a, far_a);
        }
        (6, _) if a.node != local.node && !fabric.node(a.node).manages => {
            let end = fabric.lid_port(a);
            fabric.port_mut(end).lid = Lid(0x4000 + 8 * random.u16(..0x800));
        }
        (7, _) => *fabric.meter(a) = Default::default(),
        (8, _) if !moves_counters => fabric.retrain(a, Width::X1, Speed::Sdr),
        _ => {}
    }
}

/// All that a scan says of its nodes, but for when they were read.
fn outline(scan: &Scan) -> Vec<String> {
    let ports = scan.all_ports().map(|(node, port)| {
        let counters = port.reading().map(|reading| (reading.capabilities, &reading.counters));
        // A port whose PortInfo was not read again has only the settings that are kept between scans.
        let port = Port { settings: port.settings.lasting(), ..port.without_counters() };
        format!("{} {port:?} {counters:?}", node.label())
    });
    ports.collect()
}

#[test]
fn after_any_changes_the_result_is_that_of_a_whole_discovery() {
    for_each_seed(300, |seed| {
        let (lab, mut random) = (Lab::random(seed), Rng::with_seed(!seed));
        let (mut sweeper, is_quick) = (sweeper(&lab, Options::default()), random.u8(..3) == 0);
        // Half of the subnets count their link-downs from 0, and the others may be saturated.
        if is_quick || random.bool() {
            lab.with(|fabric| {
                for end in fabric.all_readable_ports() {
                    *fabric.meter(end) = Default::default();
                    fabric.meter(end).add(TransmitData, 1000);
                }
            });
        }
        let mut known = sweeper.scan().unwrap();
        for _ in 0..3 {
            for _ in 0..random.u8(..4) {
                lab.with(|fabric| {
                    change(fabric, lab.local(), &mut random, is_quick.then_some(&known))
                });
            }
            let topology =
                if is_quick { Topology::Trust(&known) } else { Topology::Confirm(&known) };
            let (confirmed, whole) = (sweeper.scan_on(topology).unwrap(), sweeper.scan().unwrap());
            assert_eq!(problems(&confirmed), problems(&whole));
            let [confirmed_ports, whole_ports] = [&confirmed, &whole].map(outline);
            for (confirmed_port, whole_port) in confirmed_ports.iter().zip(&whole_ports) {
                assert_eq!(confirmed_port, whole_port);
            }
            assert_eq!(confirmed_ports.len(), whole_ports.len());
            known = confirmed;
            for end in lab.with(|fabric| fabric.all_readable_ports()) {
                add(&lab, end, TransmitData, 1);
            }
        }
        assert_gentle(&lab, 8);
    });
}

#[test]
fn a_quick_round_reads_the_rate_of_a_cable_that_has_left_the_local_switch() {
    let Tree { lab, spines, leaves, .. } = Tree::small();
    let (lab, moved) = (lab.seen_from(spines[0].port(0)), leaves[0].port(4));
    lab.with(|fabric| fabric.retrain(moved, Width::X1, Speed::Sdr));
    let mut sweeper = sweeper(&lab, Options::default());
    let known = sweeper.scan().unwrap();
    lab.with(|fabric| {
        take_down(fabric, moved);
        fabric.connect(moved, leaves[1].port(6));
    });
    let quick = sweeper.scan_on(Topology::Trust(&known)).unwrap();
    assert_eq!(outline(&quick), outline(&sweeper.scan().unwrap()));
}

#[test]
fn a_link_is_asked_about_once_and_a_quiet_round_asks_about_none() {
    let lab = Tree::new(4, 8, 8).lab;
    let mut sweeper = sweeper(&lab, Options::default());
    let known = sweeper.scan().unwrap();
    let (nodes, links, ports) = (known.nodes.len(), known.links().count(), known.ports().count());
    let down = known.ports().filter(|(_, port)| port.link.state == PortState::Down).count();
    for (topology, asked) in
        [(Topology::Confirm(&known), links + down + 12), (Topology::Trust(&known), 0)]
    {
        lab.forget_log();
        let scan = sweeper.scan_on(topology).unwrap();
        assert_exact(&lab, &scan);
        assert_eq!(scan.discovered, Some(known.started));
        let smps = lab.count(|seen| seen.smp_attribute().is_some());
        assert!(
            (nodes + asked..nodes + asked + 12).contains(&smps),
            "{smps} for {nodes} and {asked}"
        );
        assert!(scan.requests as usize <= smps + 2 * ports + 2);
    }
}
