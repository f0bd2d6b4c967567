//! A scan with its increases, link changes and findings: what every report is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::ignore::KnownProblems;
use super::limits::LimitsByClass;
use super::mending::Mending;
use super::names::Nodes;
use super::plan::BoundPlan;
use super::{CheckedPort, Finding, Incident, Policy, Severity, Verdict};
use crate::history::{History, LinkChange};
use crate::model::text::port_list;
use crate::model::{Guid, Increases, Node, Port, PortId, Problem, Scan, Selector};

/// A scan that has been judged.
#[derive(Clone, Debug)]
pub struct Checked {
    pub scan: Arc<Scan>,
    pub increases: Increases,
    /// How its links differ from the expected ones, and then from the earlier ones.
    pub link_changes: Vec<LinkChange>,
    /// The cabling plan that it was held against, if any.
    pub plan: Option<BoundPlan>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// Findings that the policy lists as known problems, worst first.
    pub ignored: Vec<Finding>,
    /// Findings of earlier runs that are in scope and still stand, and are not in `findings`.
    pub open: Vec<Finding>,
    /// Findings of earlier runs that this one closed.
    pub resolved: Vec<Finding>,
    /// `findings` and `open`, grouped by cause. Worst first.
    pub incidents: Vec<Incident>,
    /// The scan's problems, and then what the policy asks for and the scan cannot show.
    pub problems: Vec<Problem>,
    /// The scan's warnings, and then those of the check.
    pub warnings: Vec<String>,
    pub verdict: Verdict,
    /// What it was judged by.
    pub policy: Policy,
    /// The time since the baseline, for most ports. `None` if totals were judged.
    pub span: Option<Duration>,
    /// What is remembered after this scan, and saved with it. The pipeline fills it in.
    pub history: Arc<History>,
    /// Whether every finding that matters is new, so that saying so of each would be noise.
    pub(super) has_only_news: bool,
    /// The switches whose totals are younger than their neighbours', each with the number of
    /// link-downs that those neighbours usually show.
    pub(super) restarted: FxHashMap<Guid, u64>,
    /// For each end of a link that is missing, the other end.
    pub(super) lost_peers: FxHashMap<PortId, PortId>,
    pub(super) mending: Mending,
    pub(super) limits: LimitsByClass,
    pub(super) nodes: Nodes,
    pub(super) known_problems: KnownProblems,
}

impl Checked {
    /// A port of the scan, with its increase.
    pub fn view<'a>(&'a self, (node, port): (&'a Node, &'a Port)) -> CheckedPort<'a> {
        let increase = self.increases.get(&node.port_id(port)).map(Box::as_ref);
        let limits = self.limits.of(&self.scan, node, port);
        CheckedPort { node, observed: port, increase, limits, nodes: &self.nodes }
    }

    pub fn port(&self, id: PortId) -> Option<CheckedPort<'_>> {
        self.scan.port(id).map(|place| self.view(place))
    }

    /// Every port in scope.
    pub fn ports(&self) -> impl Iterator<Item = CheckedPort<'_>> + Clone {
        self.scan.ports().map(|place| self.view(place))
    }

    /// Every port in scope, and the far ends that were read with them.
    pub fn judged_ports(&self) -> impl Iterator<Item = CheckedPort<'_>> + Clone {
        self.scan.all_ports().filter(|(_, port)| port.is_judged()).map(|place| self.view(place))
    }

    /// The findings of this run, and then the open ones.
    pub fn standing(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().chain(&self.open)
    }

    /// The nodes of the scan, and those that are gone.
    pub fn known_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    /// A port as it is, or else as it was last seen.
    pub fn last_known(&self, id: PortId) -> Option<(&Node, &Port)> {
        self.nodes.place(id)
    }

    /// Where a port led whose link has just gone, or is still missing.
    pub(super) fn lost_peer(&self, id: PortId) -> Option<PortId> {
        self.lost_peers.get(&id).copied()
    }

    /// Whether a selector picks either end of a finding's cable.
    pub fn picks(&self, selector: &Selector, finding: &Finding) -> bool {
        let picks = |end: &PortId| Some(selector.matches_port(self.node(end.node)?, end.port));
        finding.ends.iter().any(|end| picks(end) == Some(true))
    }

    /// The hosts on the cables of these findings, each once and in order.
    pub fn hosts<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<String> {
        let ends = findings.into_iter().flat_map(|finding| &finding.ends);
        let hosts = ends.filter_map(|end| self.node(end.node)?.host_name());
        BTreeSet::from_iter(hosts).into_iter().collect()
    }

    /// The other ends of those cables, node by node, such as `leaf1 ports 1-16`.
    pub fn ports_by_node<'a>(&self, findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
        let mut ports = BTreeMap::<_, BTreeSet<_>>::new();
        let is_implied = |node: &Node| node.host_name().is_some() || node.is_aggregation_node();
        for end in findings.flat_map(|finding| &finding.ends) {
            if !self.node(end.node).is_some_and(is_implied) {
                ports.entry(self.node_name(end.node)).or_default().insert(end.port.0);
            }
        }
        let line = |(name, ports)| format!("{name} {}", port_list(&Vec::from_iter(ports)));
        ports.into_iter().map(line).collect()
    }

    /// A node of the scan, or one that is gone.
    pub fn node(&self, guid: Guid) -> Option<&Node> {
        self.nodes.get(guid)
    }

    /// The node's whole name, else its GUID, safe for a terminal. Metrics and the library give this.
    pub fn node_label(&self, guid: Guid) -> String {
        self.node(guid).map_or_else(|| guid.to_string(), Node::label)
    }

    /// The name that people read, which is short and unique, and safe for a terminal.
    pub fn node_name(&self, guid: Guid) -> String {
        self.node(guid).map_or_else(|| guid.to_string(), |node| self.nodes.name(node))
    }

    /// Such as `leaf1 port 27 (1/14/1)`, safe for a terminal.
    pub fn label(&self, id: PortId) -> String {
        match self.node(id.node) {
            Some(node) => self.nodes.port_name(node, id.port),
            None => format!("{} port {}", id.node, id.port),
        }
    }

    /// Where a finding is, such as `leaf1 port 3 <-> node7 mlx5_0 port 1`.
    pub fn place(&self, finding: &Finding) -> String {
        finding.place(|end| self.label(end))
    }

    pub fn is_switch(&self, id: PortId) -> bool {
        self.node(id.node).is_some_and(Node::is_switch)
    }

    /// A cable's ends in an order that holds from scan to scan: a switch's first, then the lower.
    pub fn switch_first(&self, mut ends: [PortId; 2]) -> [PortId; 2] {
        ends.sort_by_key(|&end| (!self.is_switch(end), end));
        ends
    }

    /// Either pair of plugs will undo a swap of two cables. Two on one switch are the easier to reach.
    pub(super) fn plugs_to_swap(&self, mut pairs: [[PortId; 2]; 2]) -> [PortId; 2] {
        pairs.sort_by_key(|[one, other]| (one.node != other.node, !self.is_switch(*one)));
        pairs[0].sort();
        pairs[0]
    }

    /// How many findings have this severity, known problems left out.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// The median over the ports, since those with a carried baseline have a longer span.
    pub(super) fn usual_span(&self) -> Option<Duration> {
        let mut spans: Vec<_> = self.ports().filter_map(|port| Some(port.increase?.span)).collect();
        let middle = spans.len().checked_sub(1)? / 2;
        Some(*spans.select_nth_unstable(middle).1)
    }
}
