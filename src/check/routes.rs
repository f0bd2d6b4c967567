//! Findings about forwarding tables, one for each cause.

use std::collections::{BTreeMap, BTreeSet};

use super::{Checked, Finding, Kind, Severity};
use crate::model::text::{count, first_few};
use crate::model::{Break, Guid, PortId, PortNumber, RouteFault, Routes, Topic, hostlist};

const ACTION: &str = "Have the subnet manager route the subnet anew, and restart it if that does not help. Then check with 'ibsweep --routes'.";

/// A destination that this many switches lack was left out by the manager, and is no fault of theirs.
const MANY_SWITCHES: usize = 3;

pub fn findings(routes: &Routes, checked: &Checked) -> Vec<Finding> {
    let mut lacking = BTreeMap::<PortId, Vec<&RouteFault>>::new();
    for fault in routes.faults.iter().filter(|it| it.kind == Break::NoEntry) {
        fault.destinations.iter().for_each(|&port| lacking.entry(port).or_default().push(fault));
    }
    lacking.retain(|_, faults| faults.len() >= MANY_SWITCHES);
    let mut by_switch = BTreeMap::<_, Vec<_>>::new();
    for fault in &routes.faults {
        let is_own = |port: &PortId| fault.kind != Break::NoEntry || !lacking.contains_key(port);
        let destinations = Vec::from_iter(fault.destinations.iter().copied().filter(is_own));
        if !destinations.is_empty() {
            let topic = if fault.kind == Break::Loop { Topic::Loop } else { Topic::DeadEnd };
            by_switch
                .entry((fault.switch, topic))
                .or_default()
                .push(RouteFault { destinations, ..fault.clone() });
        }
    }
    let of_switches = by_switch.into_iter().map(|((switch, topic), faults)| Finding {
        topic: Some(topic),
        summary: first_few(&Vec::from_iter(faults.iter().map(|fault| text(fault, checked)))),
        evidence: vec![cut_off(faults.iter(), checked)],
        cause: "The switch's forwarding table is wrong. The manager does not see that, since it goes by its own copy.".into(),
        weight: faults.iter().map(|it| it.destinations.len() * it.sources.len()).sum::<usize>() as f64,
        ..Finding::new(Severity::Critical, Kind::Routing, vec![PortId { node: switch, port: PortNumber::MANAGEMENT }])
    });
    let of_destinations = lacking.iter().map(|(&port, faults)| Finding {
        summary: format!(
            "{} have no route to {}",
            count(faults.len(), "switch"),
            checked.label(port)
        ),
        evidence: vec![cut_off(faults.iter().copied(), checked)],
        cause: "The subnet manager has left this port out of its routes.".into(),
        ..Finding::new(Severity::Critical, Kind::Routing, vec![port])
    });
    let complete = |it: Finding| Finding {
        action: ACTION.into(),
        ignored_because: checked.reason_to_ignore(&it),
        ..it
    };
    of_switches.chain(of_destinations).map(complete).collect()
}

/// Such as `has no route to node[01-02]`.
pub fn text(fault: &RouteFault, checked: &Checked) -> String {
    let to = match fault.destinations[..] {
        [one] => checked.label(one),
        _ => names(fault.destinations.iter().map(|it| it.node), checked),
    };
    match fault.kind {
        Break::NoEntry => format!("has no route to {to}"),
        Break::DeadPort => {
            format!("routes {to} out of port {}, which has no active link", fault.exit)
        }
        Break::WrongNode => format!("routes {to} to another node, by port {}", fault.exit),
        Break::Loop => format!("routes {to} into a loop, by port {}", fault.exit),
    }
}

/// The hosts of these nodes as a host list, and then the nodes that name no host.
fn names(nodes: impl Iterator<Item = Guid>, checked: &Checked) -> String {
    let (mut hosts, mut others) = (Vec::new(), Vec::new());
    for node in BTreeSet::from_iter(nodes).into_iter().filter_map(|guid| checked.node(guid)) {
        match node.host_name() {
            Some(host) => hosts.push(host),
            None => others.push(checked.node_name(node.guid)),
        }
    }
    let hosts = Some(hostlist::fold(&hosts)).filter(|list| !list.is_empty());
    first_few(&Vec::from_iter(hosts.into_iter().chain(others)))
}

fn cut_off<'a>(faults: impl Iterator<Item = &'a RouteFault>, checked: &Checked) -> String {
    let leaves = BTreeSet::from_iter(faults.flat_map(|fault| &fault.sources));
    let ports =
        leaves.into_iter().filter_map(|&leaf| checked.node(leaf)).flat_map(|leaf| &leaf.ports);
    let far = ports.filter_map(|port| checked.node(port.peer?.node));
    let hosts = far.filter(|node| !node.is_switch() && !node.is_aggregation_node());
    format!("cut off from there: {}", names(hosts.map(|node| node.guid), checked))
}
