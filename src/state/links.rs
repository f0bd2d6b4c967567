//! The one comparison of links, and the fabric that is known once a scan has been taken in.
//!
//! A link counts as gone only where that is proven: by a port that is down or leads elsewhere, or
//! by a discovery that covered the whole subnet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Coverage, Guid, Link, Node, Port, PortId, PortScope, Scan, Source};

/// A link as it was before it was lost or slowed down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FormerLink {
    pub link: Link,
    /// When a scan first found it otherwise.
    pub since: Timestamp,
}

/// What became of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is proven to be gone.
    Gone,
    /// It was not found, but it may lie behind a gap in discovery.
    Unreached,
    /// It is there, and was proven not to be before.
    New,
    /// It is there, and nothing was known of it before, or it could not be reached.
    Reached,
    /// Its width or its speed is another.
    Rate { before: Link, now: Link },
}

/// One way in which a scan differs from other links.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkChange {
    pub kind: ChangeKind,
    pub ends: [PortId; 2],
}

impl LinkChange {
    /// The data rate that a link which is still there has lost, if it has lost any.
    pub fn lost_bits_per_second(&self) -> Option<f64> {
        let ChangeKind::Rate { before, now } = self.kind else { return None };
        Some(before.data_bits_per_second()? - now.data_bits_per_second()?).filter(|&it| it > 0.0)
    }

    /// Whether the link is gone or slower.
    pub fn is_loss(&self) -> bool {
        self.kind == ChangeKind::Gone || self.lost_bits_per_second().is_some()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// In the order of their ends.
    pub changes: Vec<LinkChange>,
    /// The nodes that were not found because the scanning host is cut off from them.
    pub cut_off: BTreeSet<Guid>,
}

/// Nodes that a whole discovery did not find, and that had links among each other.
struct Island<'a> {
    nodes: Vec<&'a Node>,
    /// Whether a port that the scan did find had led to it.
    had_a_way_in: bool,
}

/// How `now` differs from `before`, in the links that are `wanted`. `were_seen` is false if
/// `before` is a plan, whose nodes may never have been there.
pub fn compare(
    before: &Scan,
    now: &Scan,
    were_seen: bool,
    wanted: impl Fn([PortId; 2]) -> bool,
) -> Comparison {
    let is_complete = now.found_all_nodes();
    let cut_off = if is_complete { cut_off(before, now, were_seen) } else { BTreeSet::new() };
    let is_known = |scan: &Scan, end| scan.port(end).is_some_and(|(_, it)| it.has_known_peer());
    let is_absent = |end: PortId| is_complete && !cut_off.contains(&end.node);
    let mut changes = Vec::new();
    for ends in before.all_links().filter(|&ends| now.link(ends).is_none()) {
        let is_gone = ends.iter().any(|&end| is_known(now, end)) || ends.into_iter().all(is_absent);
        let kind = if is_gone { ChangeKind::Gone } else { ChangeKind::Unreached };
        changes.push(LinkChange { kind, ends });
    }
    // A node that is gone takes all its links with it, also those that are out of scope.
    let is_gone = |end: &PortId| is_absent(*end) && now.node(end.node).is_none();
    let gone = changes.iter().filter(|it| wanted(it.ends)).flat_map(|it| it.ends).filter(is_gone);
    let gone: FxHashSet<_> = gone.map(|end| end.node).collect();
    changes.retain(|it| wanted(it.ends) || it.ends.iter().any(|end| gone.contains(&end.node)));

    let was_whole = before.coverage == Coverage::Whole;
    for ends in now.all_links().filter(|_| !before.nodes.is_empty()) {
        let kind = match (before.link(ends), now.link(ends)) {
            (Some(before), Some(now)) if (before.width, before.speed) != (now.width, now.speed) => {
                // A port whose PortInfo was lost has no rate to compare.
                if now.width.is_none() {
                    continue;
                }
                ChangeKind::Rate { before, now }
            }
            (Some(_), _) => continue,
            _ if was_whole || ends.iter().any(|&end| is_known(before, end)) => ChangeKind::New,
            _ => ChangeKind::Reached,
        };
        changes.extend(wanted(ends).then_some(LinkChange { kind, ends }));
    }
    changes.sort_by_key(|change| change.ends);
    Comparison { changes, cut_off }
}

/// If more of a subnet is lost behind switches than is left, it is the scanning host that is cut
/// off, and nothing is known of the other side. The same holds for nodes that no link led to.
fn cut_off(before: &Scan, now: &Scan, were_seen: bool) -> BTreeSet<Guid> {
    let mut islands = islands(before, now);
    islands.retain(|it| {
        it.nodes.iter().any(|node| node.is_switch()) && (were_seen || it.had_a_way_in)
    });
    let linked = |node: &Node| {
        Vec::from_iter(node.ports.iter().filter(|it| it.peer.is_some()).map(|it| it.subnet))
    };
    // For each subnet, by how many linked ports the lost side is the larger.
    let mut lead = FxHashMap::<u8, isize>::default();
    let lost = islands.iter().flat_map(|island| &island.nodes).flat_map(|node| linked(node));
    lost.for_each(|subnet| *lead.entry(subnet).or_default() += 1);
    let left = now.nodes.iter().filter(|_| !islands.is_empty()).flat_map(linked);
    left.for_each(|subnet| *lead.entry(subnet).or_default() -= 1);
    islands.retain(|it| !it.had_a_way_in || linked(it.nodes[0]).iter().any(|it| lead[it] > 0));
    islands.iter().flat_map(|island| &island.nodes).map(|node| node.guid).collect()
}

fn islands<'a>(before: &'a Scan, now: &Scan) -> Vec<Island<'a>> {
    let is_linked = |node: &&Node| node.ports.iter().any(|port| port.peer.is_some());
    let absent = before.nodes.iter().filter(|node| now.node(node.guid).is_none()).filter(is_linked);
    let mut absent = BTreeMap::from_iter(absent.map(|node| (node.guid, node)));
    let mut islands = Vec::new();
    while let Some((_, first)) = absent.pop_first() {
        let (mut island, mut next) = (Island { nodes: vec![first], had_a_way_in: false }, 0);
        while let Some(&node) = island.nodes.get(next) {
            for far in node.ports.iter().filter_map(|port| port.peer) {
                island.had_a_way_in |= now.port(far).is_some();
                island.nodes.extend(absent.remove(&far.node));
            }
            next += 1;
        }
        islands.push(island);
    }
    islands
}

/// The fabric that is known once `scan`, which differs from `before` by `comparison`, is taken in.
pub(super) fn merge(before: &Scan, scan: &Arc<Scan>, comparison: &Comparison) -> Arc<Scan> {
    let Comparison { changes, cut_off } = comparison;
    let is_complete = scan.found_all_nodes();
    let has_gaps = changes.iter().any(|change| change.kind == ChangeKind::Unreached);
    if is_complete && !scan.is_partial() && !has_gaps && scan.source != Source::Cache {
        return Arc::clone(scan);
    }
    let was_whole = before.coverage == Coverage::Whole && !before.nodes.is_empty();
    let trusts_links = scan.source != Source::Cache || before.nodes.is_empty();
    let mut nodes = BTreeMap::from_iter(before.nodes.iter().map(|it| (it.guid, out_of_scope(it))));
    for change in changes.iter().filter(|change| change.kind == ChangeKind::Gone) {
        change.ends.into_iter().for_each(|end| unlink(&mut nodes, end));
    }
    for node in &scan.nodes {
        let is_taken = |port: &&Port| {
            let is_unknown = !was_whole && before.port(node.port_id(port)).is_none();
            port.is_judged() || scan.shows_cable_of(port) || is_unknown
        };
        let mut taken = node.ports.iter().filter(is_taken).peekable();
        if taken.peek().is_none() || !trusts_links && !nodes.contains_key(&node.guid) {
            continue;
        }
        let old = nodes.remove(&node.guid).unwrap_or_else(|| node.with_ports(Vec::new()));
        let mut merged = Node { firmware: node.firmware.clone(), ..node.with_ports(old.ports) };
        // A scan that stopped early may not have asked for it.
        if node.description.bytes().is_empty() {
            merged.description = old.description;
        }
        for port in taken {
            let known = merged.port_or_insert(port.number);
            let keeps_peer = !trusts_links || !port.has_known_peer();
            let keeps_link = !trusts_links || port.link == Link::UNKNOWN;
            *known = Port {
                peer: if keeps_peer { known.peer } else { port.peer },
                link: if keeps_link { known.link } else { port.link },
                lid: if port.link == Link::UNKNOWN { known.lid } else { port.lid },
                ..port.clone()
            };
        }
        nodes.insert(node.guid, merged);
    }
    nodes.retain(|guid, node| {
        let may_be_there = !is_complete || cut_off.contains(guid);
        scan.node(*guid).is_some() || may_be_there || node.ports.iter().any(|it| it.peer.is_some())
    });
    let coverage = if was_whole || is_complete { Coverage::Whole } else { Coverage::Partial };
    Scan { nodes: nodes.into_values().collect(), coverage, ..scan.without_nodes() }.into()
}

fn out_of_scope(node: &Node) -> Node {
    let ports = node.ports.iter().map(|it| Port { scope: PortScope::Out, ..it.without_counters() });
    node.with_ports(ports.collect())
}

/// An adapter's port goes with its link, since a scan lists only those that have one.
fn unlink(nodes: &mut BTreeMap<Guid, Node>, end: PortId) {
    let Some(node) = nodes.get_mut(&end.node) else { return };
    if !node.is_switch() {
        node.ports.retain(|port| port.number != end.port);
    } else if let Some(port) = node.port_mut(end.port) {
        (port.peer, port.link) = (None, Link::DOWN);
    }
}

/// A scan of only these ports, without their counters. Of two that are the same port, the last counts.
pub fn scan_of<'a>(places: impl Iterator<Item = (&'a Node, &'a Port)>) -> Scan {
    let mut nodes = BTreeMap::new();
    for (node, port) in places {
        let kept = nodes.entry(node.guid).or_insert_with(|| node.with_ports(Vec::new()));
        *kept.port_or_insert(port.number) =
            Port { scope: PortScope::In, ..port.without_counters() };
    }
    Scan { nodes: nodes.into_values().collect(), ..Scan::default() }
}

/// `before`, with the adapters known by the GUIDs that they have in `scan`. The report of
/// `ibnetdiscover -p` has no node GUIDs, so there a port's GUID stands in for its node's.
pub fn matched_to(before: &Arc<Scan>, scan: &Scan) -> Arc<Scan> {
    let absent =
        before.all_ports().filter(|(node, _)| !node.is_switch() && scan.node(node.guid).is_none());
    let absent: FxHashMap<_, _> =
        absent.map(|(node, port)| ((port.guid, port.number), node.guid)).collect();
    let namesakes = scan.all_ports().filter(|_| !absent.is_empty()).filter_map(|(node, port)| {
        let old = *absent.get(&(port.guid, port.number))?;
        [node.guid, old]
            .contains(&port.guid)
            .then_some((PortId { node: old, port: port.number }, node))
    });
    let namesakes: FxHashMap<_, _> = namesakes.collect();
    if namesakes.is_empty() {
        return Arc::clone(before);
    }
    let ports = Vec::from_iter(before.all_ports().map(|(node, port)| {
        let moved = |id: PortId| namesakes.get(&id).map_or(id, |it| PortId { node: it.guid, ..id });
        let node = namesakes.get(&node.port_id(port)).copied().unwrap_or(node);
        (node, Port { peer: port.peer.map(moved), ..port.without_counters() })
    }));
    let nodes = scan_of(ports.iter().map(|(node, port)| (*node, port))).nodes;
    Scan { nodes, ..before.without_nodes() }.into()
}
