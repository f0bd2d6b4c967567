//! Shortest paths: how far away each switch is, and which cables traffic between hosts may cross.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{CableId, Guid, Node, PortId, PortState, Scan};

/// The switches of a scan, by their place in its list of nodes, and the active links between them.
struct Graph<'a> {
    scan: &'a Scan,
    /// For each node, the switches that it leads to, each with the port that leads there.
    links: Vec<Vec<(usize, PortId)>>,
}

/// One end of each switch link on any shortest path between two hosts, since adaptive routing may
/// use any of them. An adapter that names no host counts as a host of its own.
pub fn links_between(scan: &Scan, adapters: &[&Node]) -> FxHashSet<PortId> {
    let graph = Graph::new(scan);
    let mut hosts_at = FxHashMap::<usize, FxHashSet<String>>::default();
    for adapter in adapters {
        let host = adapter.host_name().unwrap_or_else(|| adapter.guid.to_string());
        for (leaf, _) in graph.links_of(adapter) {
            hosts_at.entry(leaf).or_default().insert(host.clone());
        }
    }
    let mut found = FxHashSet::default();
    for (&start, own) in &hosts_at {
        // A host does not reach itself through the fabric.
        let is_goal =
            |leaf| hosts_at.get(&leaf).is_some_and(|hosts| hosts.len() > 1 || hosts != own);
        graph.add_shortest_paths(start, is_goal, &mut found);
    }
    found
}

/// The cables between switches on every shortest path between each of these pairs of ports.
pub fn shortest_links(scan: &Scan, pairs: &[[PortId; 2]]) -> BTreeSet<CableId> {
    let (graph, mut found) = (Graph::new(scan), FxHashSet::default());
    let switch = |end: PortId| {
        let is_switch = scan.node(end.node)?.is_switch();
        scan.node_index(if is_switch { end.node } else { scan.peer_of(end)?.node })
    };
    for (start, goal) in pairs.iter().filter_map(|&[from, to]| switch(from).zip(switch(to))) {
        graph.add_shortest_paths(start, |index| index == goal, &mut found);
    }
    found.into_iter().filter_map(|end| Some(CableId::new([end, scan.peer_of(end)?]))).collect()
}

/// How many links lie between a node and each switch that it can reach.
pub fn hops_from(scan: &Scan, node: &Node) -> FxHashMap<Guid, usize> {
    let Some(start) = scan.node_index(node.guid) else { return FxHashMap::default() };
    let (hops, reached) = Graph::new(scan).search(start);
    reached.into_iter().map(|index| (scan.nodes[index].guid, hops[index])).collect()
}

impl<'a> Graph<'a> {
    fn new(scan: &'a Scan) -> Self {
        let mut graph = Self { scan, links: Vec::new() };
        graph.links = scan.nodes.iter().map(|node| graph.links_of(node).collect()).collect();
        graph
    }

    fn links_of(&self, node: &Node) -> impl Iterator<Item = (usize, PortId)> {
        let switch =
            |guid: Guid| self.scan.node_index(guid).filter(|&it| self.scan.nodes[it].is_switch());
        // A file may not say what state a link is in.
        let may_carry = |state| matches!(state, PortState::Active | PortState::Other(_));
        let active = node.ports.iter().filter(move |port| may_carry(port.link.state));
        active.filter_map(move |port| Some((switch(port.peer?.node)?, node.port_id(port))))
    }

    /// The distance of every node, and those that can be reached, nearest first.
    fn search(&self, start: usize) -> (Vec<usize>, Vec<usize>) {
        let (mut hops, mut order) = (vec![usize::MAX; self.links.len()], vec![start]);
        hops[start] = 0;
        let mut next = 0;
        while let Some(&near) = order.get(next) {
            for &(far, _) in &self.links[near] {
                if hops[far] == usize::MAX {
                    hops[far] = hops[near] + 1;
                    order.push(far);
                }
            }
            next += 1;
        }
        (hops, order)
    }

    fn add_shortest_paths(
        &self,
        start: usize,
        is_goal: impl Fn(usize) -> bool,
        found: &mut FxHashSet<PortId>,
    ) {
        let (hops, order) = self.search(start);
        // From the farthest switch back, so that it is known of each link whether it leads to a goal.
        let mut leads_on = vec![false; self.links.len()];
        for &near in order.iter().rev() {
            leads_on[near] = is_goal(near);
            for &(far, port) in &self.links[near] {
                if hops[far] == hops[near] + 1 && leads_on[far] {
                    leads_on[near] = true;
                    found.insert(port);
                }
            }
        }
    }
}
