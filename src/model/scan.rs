//! A scan: what was observed, where it came from, and how much it covers.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::printable;
use super::units::span;
use super::{
    CounterSet, Coverage, Guid, Link, Node, Port, PortId, PortName, PortNumber, Problem,
    ProblemKind, Routes, ScanOrigin, SubnetManager,
};

/// Where a scan's nodes and links come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// They were discovered by this scan.
    #[default]
    Discovery,
    /// They were taken from an earlier scan and confirmed, and what was in doubt was discovered.
    Confirmed,
    /// They were taken from an earlier scan, and only the counters were read.
    Reread,
    /// They were taken from a topology file, and only the counters were read.
    Cache,
    /// The scan is a topology file, which has no counters.
    Topology,
    /// The scan is a dump of `ibdiagnet`.
    Ibdiagnet,
    /// The scan is what `iblinkinfo` or `ibqueryerrors` printed, which leaves much out.
    Listing,
}

impl Source {
    /// Whether another program made the scan, which then says nothing of the subnet manager.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Topology | Self::Ibdiagnet | Self::Listing)
    }
}

/// How the subnet manager answered, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Manager {
    #[default]
    Answers,
    /// The user said not to ask it.
    NotAsked,
    /// It ignored the query for path records but answered ClassPortInfo, as a busy one may.
    IgnoresPaths,
    /// It answered neither, or none has set up the local port.
    Missing,
}

/// What one sweep found, or what a file says. It is never changed once it has been handed on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scan {
    pub started: Timestamp,
    /// Whether `started` is only when its file was last changed, since the file gives no date.
    pub is_undated: bool,
    pub duration: Duration,
    pub source: Source,
    /// When the last whole discovery started, if a later scan may build on these links.
    pub discovered: Option<Timestamp>,
    pub coverage: Coverage,
    /// Empty for a topology file.
    pub origins: Vec<ScanOrigin>,
    /// Active ports of the same host that lead to other subnets.
    pub unscanned: Vec<PortName>,
    /// The optional counters that were asked for. If a port lacks one of these, its device does not offer it.
    pub asked_for: CounterSet,
    /// Whether the physical layer was asked for. If so, a node that lacks it does not offer it.
    pub asked_for_phy: bool,
    /// Ascending by GUID, and no GUID twice. [`Scan::sort`] restores the order.
    pub nodes: Vec<Node>,
    pub problems: Vec<Problem>,
    /// Notices: what the operator should know although nothing was missed, such as a silent subnet
    /// administrator.
    pub warnings: Vec<String>,
    /// Whether it comes from the built-in fabric.
    pub simulated: bool,
    pub manager: Manager,
    /// `None` if they were not asked for SMInfo.
    pub managers: Option<Vec<SubnetManager>>,
    /// `None` if no forwarding table was read.
    pub routes: Option<Routes>,

    /// Datagrams sent, retries included.
    pub requests: u64,
}

impl Scan {
    /// Puts everything in its stable order.
    pub fn sort(&mut self) {
        self.nodes.sort_by_key(|node| node.guid);
        self.problems.sort();
    }

    /// A copy of the scan with everything but its nodes.
    pub fn without_nodes(&self) -> Self {
        Self {
            coverage: self.coverage.clone(),
            origins: self.origins.clone(),
            unscanned: self.unscanned.clone(),
            nodes: Vec::new(),
            problems: self.problems.clone(),
            warnings: self.warnings.clone(),
            managers: self.managers.clone(),
            routes: self.routes.clone(),
            ..*self
        }
    }

    #[inline]
    pub fn node_index(&self, guid: Guid) -> Option<usize> {
        self.nodes.binary_search_by_key(&guid, |node| node.guid).ok()
    }

    pub fn node(&self, guid: Guid) -> Option<&Node> {
        self.node_index(guid).map(|index| &self.nodes[index])
    }

    pub fn port(&self, id: PortId) -> Option<(&Node, &Port)> {
        let node = self.node(id.node)?;
        Some((node, node.port(id.port)?))
    }

    pub fn port_mut(&mut self, id: PortId) -> Option<&mut Port> {
        let index = self.node_index(id.node)?;
        self.nodes[index].port_mut(id.port)
    }

    /// The port that holds the LID and GUID for this one: the port itself or, on a switch, its first port.
    pub fn addressed(&self, id: PortId) -> Option<&Port> {
        let node = self.node(id.node)?;
        if node.is_switch() { node.ports.first() } else { node.port(id.port) }
    }

    /// Every port that has an address of its own, in scope or not.
    pub fn addressed_ports(&self) -> impl Iterator<Item = (PortId, &Port)> + Clone {
        self.nodes.iter().flat_map(|node| {
            let ports = node.ports.iter().take(if node.is_switch() { 1 } else { usize::MAX });
            ports.map(|port| {
                let number = if node.is_switch() { PortNumber::MANAGEMENT } else { port.number };
                (PortId { node: node.guid, port: number }, port)
            })
        })
    }

    /// The masters of every subnet that has more than one.
    pub fn rival_masters(&self) -> Vec<&SubnetManager> {
        let masters = || self.managers.iter().flatten().filter(|it| it.is_master());
        let has_rival = |one: &&SubnetManager| {
            masters().any(|it| it.subnet == one.subnet && it.port != one.port)
        };
        masters().filter(has_rival).collect()
    }

    /// The far end of a port's cable, in scope or not.
    pub fn peer(&self, port: &Port) -> Option<(&Node, &Port)> {
        self.port(port.peer?)
    }

    /// Where a port leads.
    pub fn peer_of(&self, id: PortId) -> Option<PortId> {
        self.port(id)?.1.peer
    }

    /// The link between these ends, if it is there.
    pub fn link(&self, [a, b]: [PortId; 2]) -> Option<Link> {
        let leads = |(near, far)| self.port(near).filter(|(_, port)| port.peer == Some(far));
        [(a, b), (b, a)].into_iter().find_map(leads).map(|(_, port)| port.link)
    }

    /// Every link once, in scope or not, as its two ends.
    pub fn all_links(&self) -> impl Iterator<Item = [PortId; 2]> {
        let links =
            self.all_ports().filter_map(|(node, port)| Some([node.port_id(port), port.peer?]));
        links.filter(|&[near, far]| near <= far || self.peer_of(far) != Some(near))
    }

    /// Whether the cable with these `ends` is in scope, or would be if it were present. `node` looks up the
    /// cable's nodes. A file that holds only a part of a subnet covers the cables of the ports that it has.
    pub fn covers<'a>(&self, ends: &[PortId], node: impl Fn(Guid) -> Option<&'a Node>) -> bool {
        let is_near = |&end: &PortId| {
            let far = |port| self.peer(port).is_some_and(|(_, far)| far.in_scope());
            self.port(end).is_some_and(|(_, port)| port.in_scope() || far(port))
        };
        let place = |end: Option<&PortId>| end.and_then(|end| Some((node(end.node)?, end.port)));
        match &self.coverage {
            Coverage::Whole => true,
            _ if ends.is_empty() || ends.iter().any(is_near) => true,
            Coverage::Selected(selection) => {
                let is_there = matches!(*ends, [a, b] if self.link([a, b]).is_some());
                let places = place(ends.first()).zip(place(ends.last()));
                places.is_some_and(|(a, b)| selection.includes([a, b], is_there))
            }
            Coverage::Partial => false,
        }
    }

    pub fn nodes_in_scope(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|node| node.in_scope())
    }

    /// Every port, in scope or not.
    pub fn all_ports(&self) -> impl Iterator<Item = (&Node, &Port)> + Clone {
        self.nodes.iter().flat_map(|node| node.ports.iter().map(move |port| (node, port)))
    }

    /// Every port in scope.
    pub fn ports(&self) -> impl Iterator<Item = (&Node, &Port)> + Clone {
        self.all_ports().filter(|(_, port)| port.in_scope())
    }

    /// Every cable with an end in scope, once, by its first such end.
    pub fn links(&self) -> impl Iterator<Item = (&Node, &Port)> + Clone {
        self.ports().filter(|(node, port)| port.peer.is_some() && self.is_first_end(node, port))
    }

    /// Whether this in-scope port stands for its cable: it has no peer in scope, or it sorts first.
    pub fn is_first_end(&self, node: &Node, port: &Port) -> bool {
        self.peer(port).is_none_or(|(far_node, far)| {
            let points_back = far.peer == Some(node.port_id(port));
            !far.in_scope() || !points_back || node.port_id(port) <= far_node.port_id(far)
        })
    }

    /// True if the scan was asked about this port's cable, and found where it leads or that it has none.
    pub fn shows_cable_of(&self, port: &Port) -> bool {
        port.has_known_peer()
            && (port.in_scope() || self.peer(port).is_some_and(|(_, far)| far.in_scope()))
    }

    /// Such as `leaf001 port 3`, safe for a terminal.
    pub fn port_label(&self, id: PortId) -> String {
        format!("{} port {}", self.node_label(id.node), id.port)
    }

    pub fn node_label(&self, guid: Guid) -> String {
        self.node(guid).map_or_else(|| guid.to_string(), Node::label)
    }

    /// A problem as one line that names its place, safe for a terminal.
    pub fn problem_line(&self, problem: &Problem) -> String {
        let message = printable(&problem.message);
        match (problem.node, problem.port) {
            (Some(node), Some(port)) => {
                format!("{} ({node}): {message}", self.port_label(PortId { node, port }))
            }
            (Some(node), None) => format!("{} ({node}): {message}", self.node_label(node)),
            (None, _) => message.into_owned(),
        }
    }

    /// Such as `mgmt1 mlx5_4 port 1`, safe for a terminal. `None` if the scan does not say.
    pub fn origin_label(&self) -> Option<String> {
        let ports: Vec<_> = self.origins.iter().map(|origin| origin.port.to_string()).collect();
        Some(format!("{} {}", printable(&self.origins.first()?.host), ports.join(", ")))
    }

    /// The port that it was made from, or the first of several.
    pub fn local_port(&self) -> Option<(&Node, &Port)> {
        let origin = self.origins.first()?;
        self.all_ports().find(|(_, port)| port.lid == origin.lid)
    }

    /// Whether only some ports were asked for.
    pub fn is_partial(&self) -> bool {
        self.coverage != Coverage::Whole
    }

    /// True if discovery covered the whole subnet, so that a missing node or link is really gone.
    pub fn found_all_nodes(&self) -> bool {
        let hides_nodes = |problem: &Problem| match problem.kind {
            ProblemKind::Stopped | ProblemKind::Discovery => true,
            // A whole subnet was left out.
            ProblemKind::Address => problem.node.is_none(),
            _ => false,
        };
        let searched_all = match &self.coverage {
            Coverage::Whole => true,
            Coverage::Selected(selection) => selection.found_all_nodes,
            Coverage::Partial => false,
        };
        searched_all && !self.problems.iter().any(hides_nodes)
    }

    /// Whether the only gaps in its discovery are links whose far ends did not answer, which the
    /// next scan will try again.
    pub fn has_only_dead_ends(&self) -> bool {
        self.problems.iter().all(|it| match (it.kind, it.node.zip(it.port)) {
            (ProblemKind::Discovery, Some((node, port))) => {
                self.port(PortId { node, port }).is_some_and(|(_, it)| it.is_dead_end())
            }
            (kind, _) => !matches!(kind, ProblemKind::Discovery | ProblemKind::Stopped),
        })
    }

    /// Gives nodes their names from a node-name map.
    pub fn rename(&mut self, names: &HashMap<Guid, String>) {
        self.nodes.iter_mut().for_each(|node| node.rename(names));
    }

    /// Adds a notice, unless it is there already.
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn has_counters(&self) -> bool {
        self.ports().any(|(_, port)| port.reading().is_some())
    }

    /// Why the scan is too old to be relied on, if it is. A scan that is dated as far in the future is
    /// refused too.
    pub fn staleness(taken: Timestamp, max_age: Duration, now: Timestamp) -> Option<String> {
        let age = now.duration_since(taken);
        let (length, limit) = (span(age.unsigned_abs()), span(max_age));
        (age.unsigned_abs() > max_age).then(|| match age.is_negative() {
            false => format!("the scan is {length} old, and at most {limit} is allowed"),
            true => format!("the scan is dated {length} ahead of this host's clock"),
        })
    }

    pub fn was_stopped(&self) -> bool {
        self.problems.iter().any(|problem| problem.kind == ProblemKind::Stopped)
    }
}
