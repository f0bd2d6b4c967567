//! Which port leads where: in one scan, as it was last seen, or as it should be.
//!
//! A link counts as absent only where that is proven: by a port that is down or leads elsewhere,
//! or by a discovery that covered the whole subnet.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{ChangeKind, LinkChange};
use crate::model::{Guid, Link, Node, Port, PortId, PortScope, Scan};

/// Why a scan is compared with a cabling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reference {
    /// It is how the links were last seen.
    #[default]
    Baseline,
    /// It is how they should be.
    Expected,
    /// It holds the links that a saved scan found missing or slower, as they were before.
    Recorded,
}

/// Nodes and links, without counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cabling {
    pub reference: Reference,
    /// True if it holds every link of the subnet, so that a link that it lacks was not there.
    pub is_whole: bool,
    /// Few nodes change from one scan to the next, so successive cablings share the others.
    nodes: FxHashMap<Guid, Arc<Node>>,
    /// The ends of the links that the last scan neither found nor proved to be gone.
    unreached: FxHashSet<PortId>,
    /// For each port that has lost its link, the port and the node's name at the far end.
    former_peers: FxHashMap<PortId, (PortId, String)>,
}

impl Cabling {
    pub fn new(reference: Reference, nodes: &[Node], is_whole: bool) -> Self {
        let nodes = nodes.iter().map(|node| (node.guid, node.without_counters().into())).collect();
        Self { reference, is_whole, nodes, ..Self::default() }
    }

    /// The cabling of a scan. It shares with `earlier` the nodes that are the same in both.
    pub fn of_scan(scan: &Scan, earlier: &Self) -> Self {
        let nodes = scan.nodes.iter().map(Node::without_counters).map(|node| {
            let same = earlier.nodes.get(&node.guid).filter(|old| ***old == node);
            (node.guid, same.map_or_else(|| node.into(), Arc::clone))
        });
        Self { is_whole: scan.found_all_nodes(), nodes: nodes.collect(), ..Self::default() }
    }

    /// The links that `changes` found missing or slower, as they were before.
    pub fn recorded(changes: &[LinkChange]) -> Self {
        let mut recorded = Self::new(Reference::Recorded, &[], false);
        for change in changes.iter().filter(|change| change.is_loss()) {
            recorded.add_ports(change.ends.iter().filter_map(|&end| change.before.place(end)));
        }
        recorded
    }

    /// Adds those of these ports that it lacks.
    pub fn add_ports<'a>(&mut self, ports: impl Iterator<Item = (&'a Node, &'a Port)>) {
        for (node, port) in ports {
            if self.port(node.port_id(port)).is_none() {
                self.insert(node, port);
            }
        }
    }

    pub fn rename(&mut self, names: &HashMap<Guid, String>) {
        for node in self.nodes.values_mut().filter(|node| names.contains_key(&node.guid)) {
            Arc::make_mut(node).rename(names);
        }
    }

    /// The same, with the adapters known by the GUIDs that they have in `scan`. The report of
    /// `ibnetdiscover -p` has no node GUIDs, so there a port's GUID stands in for its node's.
    pub fn matched_to(self: &Arc<Self>, scan: &Scan) -> Arc<Self> {
        let absent =
            self.nodes().filter(|node| !node.is_switch() && scan.node(node.guid).is_none());
        let absent: FxHashMap<_, _> = absent
            .flat_map(|node| {
                node.ports.iter().map(move |port| ((port.guid, port.number), (node, port)))
            })
            .collect();
        let mut matched = Arc::clone(self);
        for (node, port) in scan.all_ports().filter(|_| !absent.is_empty()) {
            let Some(&(old_node, old)) = absent.get(&(port.guid, port.number)) else { continue };
            if [node.guid, old_node.guid].contains(&port.guid) {
                let cabling = Arc::make_mut(&mut matched);
                cabling.insert(node, old);
                if let Some(far) =
                    old.peer.and_then(|far| cabling.node_mut(far.node)?.port_mut(far.port))
                {
                    far.peer = Some(node.port_id(port));
                }
                if let Entry::Occupied(mut entry) = cabling.nodes.entry(old_node.guid) {
                    Arc::make_mut(entry.get_mut()).ports.retain(|it| it.number != old.number);
                    if entry.get().ports.is_empty() {
                        entry.remove();
                    }
                }
            }
        }
        matched
    }

    /// In no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.values().map(Arc::as_ref)
    }

    pub fn node(&self, guid: Guid) -> Option<&Node> {
        self.nodes.get(&guid).map(Arc::as_ref)
    }

    pub fn port(&self, id: PortId) -> Option<&Port> {
        self.node(id.node)?.port(id.port)
    }

    pub fn place(&self, id: PortId) -> Option<(&Node, &Port)> {
        self.node(id.node).zip(self.port(id))
    }

    pub fn ports(&self) -> impl Iterator<Item = (&Node, &Port)> {
        self.nodes().flat_map(|node| node.ports.iter().map(move |port| (node, port)))
    }

    /// Every link once, as its two ends.
    pub fn links(&self) -> impl Iterator<Item = [PortId; 2]> {
        let links = self.ports().filter_map(|(node, port)| Some([node.port_id(port), port.peer?]));
        links.filter(|&[near, far]| near <= far || self.peer(far) != Some(near))
    }

    pub fn peer(&self, id: PortId) -> Option<PortId> {
        self.port(id)?.peer
    }

    /// Where a port leads or last led, with the name of the node there.
    pub fn last_peer(&self, id: PortId) -> Option<(PortId, String)> {
        let named =
            |far: PortId| (far, self.node(far.node).map_or(far.node.to_string(), Node::label));
        self.peer(id).map(named).or_else(|| self.former_peers.get(&id).cloned())
    }

    /// The link between these ends, if it is there.
    pub fn link(&self, [a, b]: [PortId; 2]) -> Option<Link> {
        let leads = |(near, far)| self.port(near).filter(|port| port.peer == Some(far));
        [(a, b), (b, a)].into_iter().find_map(leads).map(|port| port.link)
    }

    /// True if this link is proven not to be there.
    pub fn lacks(&self, ends: [PortId; 2]) -> bool {
        let is_known = |&end: &PortId| self.port(end).is_some_and(Port::has_known_peer);
        self.link(ends).is_none() && (self.is_whole || ends.iter().any(is_known))
    }

    /// True if this node is proven not to be there.
    pub fn lacks_node(&self, guid: Guid) -> bool {
        self.is_whole && self.node(guid).is_none()
    }

    pub fn is_unreached(&self, ends: [PortId; 2]) -> bool {
        self.unreached.contains(&ends[0])
    }

    /// The cabling after `scan`. Unless the `changes` were `reported`, their ports stay as they
    /// were, so that a later run finds them again.
    pub(super) fn advance(&self, scan: &Scan, changes: &[LinkChange], reported: bool) -> Self {
        let changes = changes.iter().filter(|change| change.is_since_baseline());
        let held: FxHashSet<_> = (changes.clone())
            .filter(|change| !reported && (change.is_loss() || change.kind == ChangeKind::New))
            .flat_map(|change| change.ends)
            .collect();
        let mut next = self.clone();
        next.is_whole |= !scan.is_partial() && scan.found_all_nodes();
        for LinkChange { kind, ends, .. } in changes {
            match kind {
                ChangeKind::Gone if reported => next.unlink(ends[0], ends[1]),
                ChangeKind::Unreached => next.unreached.extend(ends),
                ChangeKind::Reached => ends.iter().for_each(|end| _ = next.unreached.remove(end)),
                _ => {}
            }
        }
        for (node, port) in scan.all_ports().filter(|(_, port)| scan.shows_cable_of(port)) {
            if !held.contains(&node.port_id(port)) {
                next.insert(node, port);
            } else if self.port(node.port_id(port)).is_none() {
                next.insert(node, &Port { peer: None, link: Link::DOWN, ..port.clone() });
            }
        }
        let is_linked = |node: &Node| node.ports.iter().any(|port| port.peer.is_some());
        next.nodes.retain(|&guid, node| is_linked(node) || scan.node(guid).is_some());
        next.former_peers.retain(|id, _| next.nodes.contains_key(&id.node));
        next
    }

    /// Marks the links whose far ends did not answer `scan`.
    pub(super) fn note_dead_ends(&mut self, scan: &Scan) {
        for (node, port) in scan.all_ports().filter(|(_, port)| !port.has_known_peer()) {
            let id = node.port_id(port);
            self.unreached.extend(self.peer(id).into_iter().flat_map(|far| [id, far]));
        }
    }

    /// Notes where the ports of these missing links led. `ends` knows the names of their nodes.
    pub(super) fn note_lost_links(
        &mut self,
        links: impl Iterator<Item = [PortId; 2]>,
        ends: &Self,
    ) {
        for (near, far) in links.flat_map(|[a, b]| [(a, b), (b, a)]) {
            if let Some(node) = ends.node(far.node).filter(|_| self.node(near.node).is_some()) {
                self.former_peers.entry(near).or_insert_with(|| (far, node.label()));
            }
        }
    }

    /// Puts the ports of `carried` in the place of these.
    pub(super) fn overlay(&mut self, carried: &Self) {
        self.is_whole |= carried.is_whole;
        for node in carried.nodes() {
            for port in &node.ports {
                let id = node.port_id(port);
                if let Some(displaced) = self.peer(id).filter(|&far| Some(far) != port.peer) {
                    self.unlink(id, displaced);
                }
                self.insert(node, port);
            }
        }
    }

    fn node_mut(&mut self, guid: Guid) -> Option<&mut Node> {
        self.nodes.get_mut(&guid).map(Arc::make_mut)
    }

    fn insert(&mut self, node: &Node, port: &Port) {
        let kept =
            self.nodes.entry(node.guid).or_insert_with(|| node.with_ports(Vec::new()).into());
        if (&kept.description, &kept.alias) != (&node.description, &node.alias) {
            *kept = node.with_ports(kept.ports.clone()).into();
        }
        let port = Port { scope: PortScope::In, ..port.without_counters() };
        if kept.port(port.number) != Some(&port) {
            let number = port.number;
            *Arc::make_mut(kept).port_or_insert(number) = port;
        }
    }

    /// Removes a link. An adapter's port goes with it, since a scan lists only those with a link.
    fn unlink(&mut self, a: PortId, b: PortId) {
        for (near, far) in [(a, b), (b, a)] {
            let Some(former) = self.last_peer(near).filter(|it| it.0 == far) else { continue };
            self.former_peers.insert(near, former);
            self.unreached.remove(&near);
            let Some(node) = self.node_mut(near.node) else { continue };
            if let Some(port) = node.port_mut(near.port) {
                (port.peer, port.link) = (None, Link::DOWN);
            }
            if !node.is_switch() {
                node.ports.retain(|port| port.number != near.port);
            }
        }
    }
}
