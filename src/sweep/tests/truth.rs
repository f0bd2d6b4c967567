//! Compares a scan with the fabric that it was taken from.

use super::*;

/// The value that a scan must report. `None` if the device does not offer the counter.
fn true_value(fabric: &Fabric, end: SimPort, counter: Counter) -> Option<u64> {
    let capabilities = fabric.node(end.node).device.capabilities;
    let holds = |attribute: CounterAttribute| {
        fabric.offers(end, attribute) && attribute.counters(capabilities).contains(counter)
    };
    let (narrow, wide) = fabric.copies(end, counter);
    let is_narrow = |&attribute: &CounterAttribute| attribute != CounterAttribute::Extended;
    let narrow = (CounterAttribute::ALL.into_iter().filter(is_narrow).any(holds))
        .then(|| narrow.min(counter.spec().narrow.unwrap().maximum()));
    let wide = holds(CounterAttribute::Extended).then_some(wide);
    if counter.group() == Group::Traffic { wide.or(narrow) } else { wide.max(narrow) }
}

/// Optional counters may be absent, but never wrong.
#[track_caller]
pub fn assert_counters(fabric: &Fabric, end: SimPort, port: &Port) {
    assert!(port.reading().is_some(), "{end:?} was not read");
    for &counter in Counter::ALL {
        let found = port.total(counter);
        if found.is_some() || matches!(counter.group(), Group::Error | Group::Traffic) {
            assert_eq!(found, true_value(fabric, end, counter), "{counter} of {end:?}");
        }
    }
}

#[track_caller]
fn assert_link(fabric: &Fabric, end: SimPort, port: &Port) {
    let (real, found) = (fabric.port(end), port.link);
    assert_eq!(port.peer, real.peer.map(|peer| fabric.id(peer)), "{end:?}");
    assert_eq!((port.guid, port.lid), (fabric.port_guid(end), fabric.lid(end)), "{end:?}");
    assert_eq!((found.state, found.physical), (real.link.state, real.link.physical), "{end:?}");
    let rate = if found.is_up() { (real.link.width, real.link.speed) } else { (None, None) };
    assert_eq!((found.width, found.speed), rate, "{end:?}");
}

/// The scan has every node, port and link of the fabric, and no others.
#[track_caller]
pub fn assert_topology(lab: &Lab, scan: &Scan) {
    let fabric = lab.with(|fabric| fabric.clone());
    assert_eq!(scan.nodes.len(), fabric.node_refs().count(), "{:#?}", problems(scan));
    for node in fabric.node_refs() {
        let (real, ends) = (fabric.node(node), fabric.readable_ports(node));
        let found = scan.node(real.guid).unwrap();
        assert_eq!((found.kind, found.port_count), (real.device.kind, real.device.port_count));
        assert_eq!(found.description.bytes(), real.description);
        let numbers = Vec::from_iter(found.ports.iter().map(|port| node.port(port.number.0)));
        assert_eq!(numbers, ends);
        ends.into_iter().zip(&found.ports).for_each(|(end, port)| assert_link(&fabric, end, port));
    }
}

/// The scan has no problem, the whole topology, and every counter.
#[track_caller]
pub fn assert_exact(lab: &Lab, scan: &Scan) {
    assert_eq!(problems(scan), [""; 0]);
    assert_topology(lab, scan);
    let fabric = lab.with(|fabric| fabric.clone());
    for end in fabric.all_readable_ports() {
        assert_counters(&fabric, end, port(lab, scan, end));
    }
}

/// Every port that can be reached has its true counters or is named in a problem, or the scan admits to a gap.
#[track_caller]
pub fn assert_right_or_reported(lab: &Lab, scan: &Scan) {
    let fabric = lab.with(|fabric| fabric.clone());
    let reachable = fabric.walk(lab.local(), |state| state != PortState::Down);
    let has_gap =
        scan.problems.iter().any(|it| it.kind == ProblemKind::Discovery) || scan.was_stopped();
    for end in fabric.all_readable_ports() {
        let id = fabric.id(end);
        let is_named = |problem: &Problem| {
            (problem.node, problem.port) == (Some(id.node), Some(id.port))
                && match problem.kind {
                    ProblemKind::Details => false,
                    // A port whose PortInfo was lost has no LID, and that is its only problem.
                    ProblemKind::Discovery => {
                        scan.port(id).is_some_and(|it| it.1.read == Read::Failed && it.1.lid.0 == 0)
                    }
                    _ => true,
                }
        };
        match scan.port(id) {
            Some(_) if scan.problems.iter().any(is_named) => {}
            Some((_, port)) => assert_counters(&fabric, end, port),
            None => {
                let is_missed = reachable.contains(&fabric.lid_port(end));
                assert!(has_gap || !is_missed, "{end:?} is missing: {:#?}", problems(scan));
            }
        }
    }
    for (node, port) in scan.ports() {
        let back = port.peer.map(|_| scan.peer(port).and_then(|(_, far)| far.peer));
        assert!(back.is_none_or(|back| back == Some(node.port_id(port))), "{port:?}");
    }
}

/// The limit for one node is promised for the default window and smaller ones.
#[track_caller]
pub fn assert_gentle(lab: &Lab, smp_window: usize) {
    let peaks = lab.peaks();
    assert!(peaks.smps <= smp_window && peaks.all <= 128, "{peaks:?}");
    assert!(peaks.at_one_node <= 4 || smp_window > 8, "{peaks:?}");
    let names_all_ports =
        |seen: &Seen| seen.reads().or(seen.clears()).is_some_and(|end| end.port == 255);
    assert_eq!(lab.count(names_all_ports), 0);
}
