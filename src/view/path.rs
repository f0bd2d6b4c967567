//! The links between two nodes, and what is known against them.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::{Verdict, View};
use crate::graph::shortest_links;
use crate::model::text::first_few;
use crate::model::{
    CableId, Kind, Node, Outcome, Port, PortId, PortNumber, Routing, Scan, Selector, Trace,
};
use crate::state::Case;

/// No host has more ports than this.
const MOST_PORTS: usize = 64;

/// What the forwarding tables say of the routes between two nodes.
#[derive(Clone, Debug, Default)]
pub struct Traced {
    pub routing: Routing,
    /// For each rail, the route there and the route back.
    pub rails: Vec<[Trace; 2]>,
    /// The cables of the other shortest paths, unless it is known that packets cannot take them.
    pub others: BTreeSet<CableId>,
}

/// The answer to "what lies between these two?".
pub struct Path {
    pub traced: Traced,
    /// Of the whole fabric.
    pub view: View,
    /// What could not be read or followed.
    pub problems: Vec<String>,
}

/// The ports that a selector names as one end of a path: those of one host, or one switch.
fn ends<'a>(scan: &'a Scan, selector: &Selector) -> Result<Vec<(&'a Node, PortId)>> {
    let nodes = Vec::from_iter(scan.nodes.iter().filter(|node| selector.matches_node(node)));
    let owners = BTreeSet::from_iter(nodes.iter().map(|node| node.host_name().ok_or(node.guid)));
    let names = || first_few(&Vec::from_iter(nodes.iter().map(|node| node.label())));
    ensure!(owners.len() <= 1, "'{selector}' names more than one host or switch: {}", names());
    let of_node = |node: &'a Node| {
        let is_picked =
            |port: &&Port| selector.allows_port(node, port.number) && port.peer.is_some();
        let ports = Vec::from_iter(node.ports.iter().filter(is_picked));
        // An address names one port, although it picks the whole node for a scan.
        let addressed = ports.iter().find(|port| selector.is_address_of(port));
        let numbers = match addressed {
            _ if node.is_switch() => vec![PortNumber::MANAGEMENT],
            Some(port) => vec![port.number],
            None => ports.iter().map(|port| port.number).collect(),
        };
        numbers.into_iter().map(move |port| (node, PortId { node: node.guid, port }))
    };
    let mut ends = Vec::from_iter(nodes.iter().copied().flat_map(of_node));
    ends.sort_by_cached_key(|(node, id)| (node.name().len(), node.name().into_owned(), *id));
    match ends.len() {
        0 => bail!("no port with a link matches '{selector}'"),
        1..=MOST_PORTS => Ok(ends),
        _ => bail!("'{selector}' names more than {MOST_PORTS} ports"),
    }
}

/// The two ends of each rail. Between hosts, a rail joins the adapters that have one name.
pub fn rails(scan: &Scan, [a, b]: [&Selector; 2]) -> Result<Vec<[PortId; 2]>> {
    let (near, far) = (ends(scan, a)?, ends(scan, b)?);
    let device = |(node, id): &(&Node, PortId)| {
        (node.name().split_once(' ').map(|it| it.1.to_owned()), id.port)
    };
    let subnet = |id| scan.addressed(id).map(|port| port.subnet);
    let all = near.iter().flat_map(|one| far.iter().map(move |other| [one, other]));
    let all = Vec::from_iter(
        all.filter(|[one, other]| one.1 != other.1 && subnet(one.1) == subnet(other.1)),
    );
    let is_rail = |[one, other]: &&[&(&Node, PortId); 2]| device(one) == device(other);
    let mut rails = Vec::from_iter(all.iter().filter(is_rail).map(|pair| pair.map(|it| it.1)));
    if near.len().min(far.len()) == 1 && rails.is_empty() {
        rails.extend(all.iter().map(|pair| pair.map(|it| it.1)));
    }
    // Hosts of different kinds may number their adapters differently, and the rest then pair up in order.
    let [near, far] = [0, 1].map(|side| {
        let ends = [&near, &far][side].iter().map(|it| it.1);
        Vec::from_iter(ends.filter(|id| !rails.iter().any(|rail| rail[side] == *id)))
    });
    let rest = near.into_iter().zip(far).map(<[PortId; 2]>::from);
    rails.extend(rest.filter(|pair| all.iter().any(|it| it.map(|end| end.1) == *pair)));
    ensure!(!rails.is_empty(), "'{a}' and '{b}' are the same port, or share no subnet");
    Ok(rails)
}

impl Traced {
    /// `traces` has each route there followed by its route back.
    pub fn new(scan: &Scan, traces: Vec<Trace>, routing: Routing) -> Self {
        let rails = traces.as_chunks().0.to_vec();
        let mut traced = Self { routing, rails, others: BTreeSet::new() };
        if routing != Routing::Static {
            let ends = Vec::from_iter(traced.rails.iter().map(|[there, _]| there.ends));
            traced.others = &shortest_links(scan, &ends) - &traced.cables();
        }
        traced
    }

    pub fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.rails.iter().flatten()
    }

    /// Those of the tables' routes.
    pub fn cables(&self) -> BTreeSet<CableId> {
        self.traces().flat_map(|trace| &trace.links).map(|&ends| CableId::new(ends)).collect()
    }
}

impl Path {
    /// The findings on the tables' routes: on their cables, at their nodes, and of the whole subnet.
    pub fn findings(&self) -> impl Iterator<Item = &Case> + Clone {
        let cables = self.traced.cables();
        let ports = BTreeSet::from_iter(cables.iter().flat_map(|cable| cable.pair()));
        let ports = &ports | &self.traced.traces().flat_map(|trace| trace.ends).collect();
        self.view.standing().filter(move |case| {
            let is_at_node = |end: &PortId| ports.iter().any(|port| port.node == end.node);
            let is_of_node = case.kind.is_of_node() && case.ends.iter().any(is_at_node);
            // A leaf's lost uplink is on no path, and yet leaves the others less room.
            let is_lost_uplink = matches!(case.kind, Kind::LinkMissing | Kind::Asymmetry)
                && case.ends.iter().all(|&end| self.view.is_switch(end) && is_at_node(&end));
            case.kind == Kind::SubnetManager
                || is_of_node
                || is_lost_uplink
                || case.ends.iter().any(|end| ports.contains(end))
        })
    }

    /// Those on the other shortest paths.
    pub fn other_findings(&self) -> impl Iterator<Item = &Case> + Clone {
        self.view.standing().filter(|case| {
            let at_port =
                || CableId::of(&[*case.ends.first()?, self.view.scan.peer_of(case.ends[0])?]);
            at_port().is_some_and(|cable| self.traced.others.contains(&cable))
                && !case.kind.is_of_node()
        })
    }

    pub fn verdict(&self) -> Verdict {
        let mut findings = self.findings().chain(self.other_findings());
        let is_broken = self.traced.traces().any(|it| matches!(it.outcome, Outcome::Breaks(_)));
        match self.problems.is_empty() {
            false => Verdict::Incomplete,
            true if is_broken || findings.any(|it| it.severity >= self.view.policy.fail_on) => {
                Verdict::Findings
            }
            true => Verdict::Clean,
        }
    }
}
