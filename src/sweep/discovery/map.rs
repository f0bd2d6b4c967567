//! The nodes and links found so far, and a directed route to each.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::model::{Guid, Node, Port, PortId, PortNumber};
use crate::wire::{NodeInfo, Route};

/// A port, identified by the index of its node in the order of discovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortRef {
    pub node: usize,
    pub port: PortNumber,
}

/// How to reach a node that forwards packets: a switch, or the local node.
#[derive(Clone, Copy)]
struct NodeRoute {
    route: Route,
    /// The port by which the route leaves the previous node.
    last_exit: Option<PortRef>,
}

pub struct Map {
    pub nodes: Vec<Node>,
    /// How many links have gone down during discovery. A request that was sent under a lower number may have
    /// been routed over one of them.
    pub generation: u32,
    origin: PortRef,
    indices: FxHashMap<Guid, usize>,
    routes: Vec<Option<NodeRoute>>,
}

impl Map {
    const LOCAL: NodeRoute = NodeRoute { route: Route::LOCAL, last_exit: None };

    pub fn new(local: &NodeInfo) -> Self {
        let origin = PortRef { node: 0, port: local.local_port };
        let (nodes, indices, routes) = Default::default();
        let mut map = Self { nodes, generation: 0, origin, indices, routes };
        map.add(Self::node_of(local));
        map.routes[0] = Some(Self::LOCAL);
        map
    }

    pub fn origin(&self) -> PortRef {
        self.origin
    }

    pub fn index(&self, guid: Guid) -> Option<usize> {
        self.indices.get(&guid).copied()
    }

    /// Makes a node from its NodeInfo. A switch gets all its external ports at once.
    pub fn node_of(info: &NodeInfo) -> Node {
        let mut node = Node::new(info.guid, info.kind, info.port_count);
        (node.system_guid, node.vendor_id) = (info.system_guid, info.vendor_id);
        node.device_id = info.device_id;
        if node.is_switch() {
            let port = |number| Port { guid: info.port_guid, ..Port::new(PortNumber(number)) };
            node.ports = (1..=info.port_count).map(port).collect();
        }
        node
    }

    pub fn add(&mut self, node: Node) -> usize {
        self.indices.insert(node.guid, self.nodes.len());
        self.nodes.push(node);
        self.routes.push(None);
        self.nodes.len() - 1
    }

    pub fn id(&self, end: PortRef) -> PortId {
        PortId { node: self.nodes[end.node].guid, port: end.port }
    }

    pub fn is_switch(&self, node: usize) -> bool {
        self.nodes[node].is_switch()
    }

    pub fn port(&self, end: PortRef) -> Option<&Port> {
        self.nodes[end.node].port(end.port)
    }

    /// The GUID of a port. All those of a switch share one.
    pub fn port_guid(&self, end: PortRef) -> Guid {
        let node = &self.nodes[end.node];
        let port = if node.is_switch() { node.ports.first() } else { node.port(end.port) };
        port.map_or(node.guid, |port| port.guid)
    }

    pub fn port_mut(&mut self, end: PortRef) -> &mut Port {
        self.nodes[end.node].port_or_insert(end.port)
    }

    pub fn peer(&self, end: PortRef) -> Option<PortRef> {
        let peer = self.port(end)?.peer?;
        Some(PortRef { node: self.index(peer.node)?, port: peer.port })
    }

    /// Whether a packet can leave by this port, and nothing is known of where it would arrive.
    pub fn is_unexplored(&self, end: PortRef) -> bool {
        let is_exit = self.is_switch(end.node) || end == self.origin;
        let is_loose = self.port(end).is_some_and(|port| port.link.is_up() && port.peer.is_none());
        is_exit && is_loose && end.port != PortNumber::MANAGEMENT
    }

    /// The route by which to ask about a port. An adapter is reached through that very port.
    pub fn route(&self, end: PortRef) -> Option<Route> {
        if self.is_switch(end.node) || end == self.origin {
            return Some(self.routes[end.node]?.route);
        }
        self.route_beyond(self.peer(end)?)
    }

    pub fn route_beyond(&self, exit: PortRef) -> Option<Route> {
        self.routes[exit.node]?.route.then(exit.port)
    }

    /// The port by which the route to `end` leaves the node before it.
    pub fn last_exit(&self, end: PortRef) -> Option<PortRef> {
        if self.is_switch(end.node) || end == self.origin {
            return self.routes[end.node]?.last_exit;
        }
        self.peer(end)
    }

    /// Records a cable that a probe crossed from `exit` to `entry`.
    pub fn link(&mut self, exit: PortRef, entry: PortRef) {
        self.port_mut(exit).peer = Some(self.id(entry));
        self.port_mut(entry).peer = Some(self.id(exit));
        if self.is_switch(entry.node) && self.routes[entry.node].is_none() {
            self.spread(exit.node);
        }
    }

    /// Forgets the cable at a port, finds other routes, and returns the cable's far end.
    pub fn unlink(&mut self, end: PortRef) -> Option<PortRef> {
        let far = self.peer(end)?;
        self.port_mut(end).peer = None;
        self.port_mut(far).peer = None;
        self.generation += 1;
        self.routes.fill(None);
        self.routes[0] = Some(Self::LOCAL);
        self.spread(0);
        Some(far)
    }

    /// Gives a route to every switch that lacks one and can be reached from `start`, breadth first.
    fn spread(&mut self, start: usize) {
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for port in &self.nodes[node].ports {
                let exit = PortRef { node, port: port.number };
                if (self.is_switch(node) || exit == self.origin)
                    && let Some(far) = self.peer(exit)
                    && self.is_switch(far.node)
                    && self.routes[far.node].is_none()
                    && let Some(route) = self.route_beyond(exit)
                {
                    self.routes[far.node] = Some(NodeRoute { route, last_exit: Some(exit) });
                    queue.push_back(far.node);
                }
            }
        }
    }
}
