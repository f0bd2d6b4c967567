//! A scan held against a policy: its ports with their increases, limits and names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use rustc_hash::FxHashMap;

use super::counted::Recent;
use super::ignore::KnownProblems;
use super::limits::LimitsByClass;
use super::names::Nodes;
use super::plan::{self, BoundPlan};
use super::{CheckedPort, Expected, Finding, LinkClass, Policy, restarts};
use crate::model::text::{first_few, port_list};
use crate::model::{Guid, Increases, Kind, Node, Port, PortId, PortNumber, Scan, Selector};
use crate::state::{self, Case, Comparison, State};

/// What the rules look at, and what reports take their ports from.
#[derive(Clone, Debug)]
pub struct Checked {
    pub scan: Arc<Scan>,
    pub increases: Arc<Increases>,
    pub policy: Arc<Policy>,
    /// The links of `--expect`, if any.
    pub expected: Option<Arc<ExpectedLinks>>,
    /// The cabling plan that they come from, if any.
    pub plan: Option<Arc<BoundPlan>>,
    /// The switches whose totals are younger than their neighbours', each with the number of
    /// link-downs that those neighbours usually show.
    pub restarted: Arc<FxHashMap<Guid, u64>>,
    pub nodes: Arc<Nodes>,
    /// The least time over which a rate is taken.
    pub(super) window: Duration,
    /// Whether the last increases are a measurement, whose rates are taken over its own span.
    pub(super) measures: bool,
    pub(super) recent: Arc<FxHashMap<PortId, Recent>>,
    /// For each end of a link that is missing, the other end.
    lost_peers: Arc<FxHashMap<PortId, PortId>>,
    pub(super) limits: Arc<LimitsByClass>,
    pub(super) known_problems: Arc<KnownProblems>,
}

/// The links that a fabric should have, and how it differs from them.
#[derive(Debug)]
pub struct ExpectedLinks {
    pub links: Arc<Scan>,
    pub comparison: Comparison,
}

impl Checked {
    /// The whole fabric of a state.
    pub fn new(state: &State, policy: Arc<Policy>, measures: bool) -> Self {
        let fabric = &state.fabric;
        let (plan, links) = match &policy.expected {
            None => (None, None),
            Some(Expected::Topology(links)) => (None, Some(state::matched_to(links, fabric))),
            Some(Expected::Plan(plan)) => {
                let (plan, links) = plan::bind(plan, fabric, state.former_ports.nodes.iter());
                (Some(plan.into()), Some(Arc::new(links)))
            }
        };
        let expected = links.map(|links| {
            let comparison = state::compare(&links, fabric, false, |_| true);
            Arc::new(ExpectedLinks { links, comparison })
        });
        let changes = expected.iter().flat_map(|it| &it.comparison.changes);
        let gone = changes.filter(|it| it.kind == state::ChangeKind::Gone).map(|it| it.ends);
        let mut lost_peers: FxHashMap<_, _> = gone.flat_map(|[a, b]| [(a, b), (b, a)]).collect();
        lost_peers.extend(state.lost_peers());
        let others = [&state.scan, &state.former_ports].into_iter();
        let others = others.chain(expected.as_ref().map(|it| &it.links)).cloned().collect();
        Self {
            scan: Arc::clone(fabric),
            increases: Arc::clone(&state.increases),
            restarted: restarts::switches(fabric).into(),
            nodes: Nodes::new(Arc::clone(fabric), others).into(),
            window: state.window(),
            measures,
            recent: Recent::of_ports(state).into(),
            lost_peers: lost_peers.into(),
            limits: LimitsByClass::new(&policy).into(),
            known_problems: KnownProblems::new(&policy.ignore, fabric.started).into(),
            expected,
            plan,
            policy,
        }
    }

    /// The same limits and names, for the ports of another scan of that fabric.
    pub fn with_ports(&self, scan: Arc<Scan>, increases: Arc<Increases>) -> Self {
        Self { scan, increases, ..self.clone() }
    }

    /// A port of the scan, with its increase.
    pub fn view<'a>(&'a self, (node, port): (&'a Node, &'a Port)) -> CheckedPort<'a> {
        let id = node.port_id(port);
        CheckedPort {
            node,
            observed: port,
            increase: self.increases.get(&id).map(Box::as_ref),
            recent: self.recent.get(&id),
            window: if self.measures { Duration::ZERO } else { self.window },
            limits: self.limits.of(|| LinkClass::of((node, port), self.scan.peer(port))),
            nodes: &self.nodes,
        }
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

    /// Whether a cable is in the scope of the scan, or would be if it were there.
    pub fn covers(&self, ends: &[PortId]) -> bool {
        self.scan.covers(ends, |guid| self.node(guid))
    }

    /// Whether a selector picks either end of a finding's cable. A finding about the subnet's
    /// managers or routes, or on a new name, is also picked by the name of its kind.
    pub fn picks(&self, selector: &Selector, finding: &Finding) -> bool {
        let picks = |end: &PortId| Some(selector.matches_port(self.node(end.node)?, end.port));
        let names_kind = (finding.ends.is_empty()
            || matches!(finding.kind, Kind::Renamed | Kind::SubnetManager | Kind::Routing))
            && selector.text() == finding.kind.name();
        names_kind || finding.ends.iter().any(|end| picks(end) == Some(true))
    }

    /// The one port that a selector picks, and where it leads or led. A cable that is gone, or that a
    /// run with a scope left out, is known from its `cases`.
    pub fn cable_of<'a>(
        &self,
        selector: &Selector,
        cases: impl Iterator<Item = &'a Case> + Clone,
    ) -> anyhow::Result<Vec<PortId>> {
        let is_picked =
            |id: &PortId| self.node(id.node).is_some_and(|it| selector.matches_port(it, id.port));
        let present = self.scan.all_ports().map(|(node, port)| node.port_id(port));
        let mut picked = BTreeSet::from_iter(present.filter(is_picked));
        let cables = cases.filter(|case| !case.kind.is_of_node()).map(|case| &case.ends);
        // An adapter that has taken the name and the port of another is the one that is meant.
        let is_replaced = |id: &PortId, picked: &BTreeSet<PortId>| {
            picked.iter().any(|it| {
                it.port == id.port && self.node_label(it.node) == self.node_label(id.node)
            })
        };
        let gone = Vec::from_iter(
            cables
                .clone()
                .flatten()
                .copied()
                .filter(|id| is_picked(id) && !is_replaced(id, &picked)),
        );
        picked.extend(gone);
        // Both ends of a cable may have its serial number.
        picked = picked
            .iter()
            .copied()
            .filter(|&id| {
                self.scan.peer_of(id).is_none_or(|far| far >= id || !picked.contains(&far))
            })
            .collect();
        let names = Vec::from_iter(picked.iter().map(|&id| self.label(id)));
        let near = match picked.first() {
            None => bail!("no port matches '{selector}'"),
            Some(&near) if picked.len() == 1 => near,
            _ => bail!(
                "'{selector}' names more than one port: {}\nName one, as NODE:PORT.",
                first_few(&names)
            ),
        };
        let former = cables.filter(|ends| ends.contains(&near)).flatten();
        let far = self.scan.peer_of(near);
        Ok([near].into_iter().chain(far.or(former.copied().find(|&end| end != near))).collect())
    }

    /// Whether a cable can be plugged into this port. Nothing can be done to a link inside a switch.
    pub fn has_cage(&self, id: PortId) -> bool {
        let far =
            self.last_known(id).and_then(|(node, port)| Some((node, self.node(port.peer?.node)?)));
        id.port != PortNumber::MANAGEMENT
            && !far.is_some_and(|(node, far)| node.is_joined_inside(far))
    }

    /// The hosts on the cables of these findings, each once and in order.
    pub fn hosts<'a>(
        &self,
        findings: impl IntoIterator<Item = &'a (impl AsRef<Finding> + 'a)>,
    ) -> Vec<String> {
        let ends = findings.into_iter().flat_map(|finding| &finding.as_ref().ends);
        let hosts = ends.filter_map(|end| self.node(end.node)?.host_name());
        BTreeSet::from_iter(hosts).into_iter().collect()
    }

    /// The other ends of those cables, node by node, such as `leaf1 ports 1-16`.
    pub fn ports_by_node<'a>(
        &self,
        findings: impl Iterator<Item = &'a (impl AsRef<Finding> + 'a)>,
    ) -> Vec<String> {
        let mut ports = BTreeMap::<_, BTreeSet<_>>::new();
        let is_implied = |node: &Node| node.host_name().is_some() || node.is_aggregation_node();
        for end in findings.flat_map(|finding| &finding.as_ref().ends) {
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
        self.nodes.end_name(id)
    }

    /// Where a finding is, such as `leaf1 port 3 <-> node7 mlx5_0 port 1`.
    pub fn place(&self, finding: &Finding) -> String {
        self.nodes.place_name(finding.kind, &finding.ends)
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
    pub fn plugs_to_swap(&self, mut pairs: [[PortId; 2]; 2]) -> [PortId; 2] {
        pairs.sort_by_key(|[one, other]| (one.node != other.node, !self.is_switch(*one)));
        pairs[0].sort();
        pairs[0]
    }

    /// The time since the baseline, for most ports. `None` if totals were judged. It is the median,
    /// since a port that earlier scans left out has a longer one.
    pub fn usual_span(&self) -> Option<Duration> {
        let mut spans: Vec<_> = self.ports().filter_map(|port| Some(port.increase?.span)).collect();
        // A port that the last scan left out has a span of zero, which says nothing.
        if spans.iter().any(|span| !span.is_zero()) {
            spans.retain(|span| !span.is_zero());
        }
        let middle = spans.len().checked_sub(1)? / 2;
        Some(*spans.select_nth_unstable(middle).1)
    }
}
