//! Where a packet ends up: by directed route over any link that is up, by LID over active ones.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fabric::{Fabric, NodeRef, SimPort, Subnet};
use crate::model::{Lid, PortState};
use crate::transport::Address;
use crate::wire::{LIDS_IN_A_BLOCK, NO_ROUTE, Query, Route};

impl Fabric {
    /// The port at which a request arrives. `None` if it is lost on the way.
    pub fn destination(
        &mut self,
        local: SimPort,
        query: &Query,
        address: Address,
    ) -> Option<SimPort> {
        match query {
            Query::Directed(route, _) if address.lid == Lid::PERMISSIVE => {
                self.follow(local, route)
            }
            Query::Directed(..) => None,
            _ => self.subnet(local).by_lid.get(&address.lid).copied(),
        }
    }

    /// Whether the first hop of a route is one that the local node can take.
    pub(super) fn can_leave(&self, local: SimPort, route: &Route) -> bool {
        let node = self.node(local.node);
        route.ports().first().is_none_or(|&exit| {
            if node.is_switch() { exit <= node.device.port_count } else { exit == local.port }
        })
    }

    pub(super) fn subnet(&mut self, local: SimPort) -> &Subnet {
        if !self.subnets.contains_key(&local) {
            self.subnets.insert(local, self.find_subnet(local));
        }
        &self.subnets[&local]
    }

    fn follow(&self, local: SimPort, route: &Route) -> Option<SimPort> {
        route.ports().iter().enumerate().try_fold(local, |here, (hop, &exit)| {
            let node = self.node(here.node);
            let port = node.ports.get(usize::from(exit))?;
            port.peer.filter(|_| port.link.is_up() && (hop == 0 || node.is_switch()))
        })
    }

    /// The ports with an address that can be reached over links in a state that `passable` accepts.
    pub fn walk(&self, local: SimPort, passable: impl Fn(PortState) -> bool) -> Vec<SimPort> {
        let mut found = vec![self.lid_port(local)];
        let mut seen: FxHashSet<SimPort> = found.iter().copied().collect();
        let mut next = 0;
        while let Some(&here) = found.get(next) {
            let node = self.node(here.node);
            let exits = match node.is_switch() {
                true => &node.ports[..],
                false if next == 0 => std::slice::from_ref(self.port(here)),
                false => &[],
            };
            let peers = exits.iter().filter(|port| passable(port.link.state));
            let peers = peers.filter_map(|port| port.peer).map(|peer| self.lid_port(peer));
            found.extend(peers.filter(|&peer| seen.insert(peer)));
            next += 1;
        }
        found
    }

    /// One block of a switch's forwarding table. Where several ports lead equally near, the LID picks one.
    pub(super) fn forwarding_table(&self, switch: NodeRef, block: u16) -> [u8; 64] {
        // For each port with an address, its distance and the ports by which the switch gets there soonest.
        let mut reached = FxHashMap::from_iter([(switch.port(0), (0, vec![0]))]);
        let mut queue = VecDeque::from([switch.port(0)]);
        while let Some(here) = queue.pop_front() {
            let (hops, exits) = reached[&here].clone();
            let ports =
                self.node(here.node).ports.iter().zip(0..=u8::MAX).filter(|_| here.port == 0);
            for (port, number) in ports.filter(|(port, _)| port.link.state == PortState::Active) {
                let Some(far) = port.peer.map(|far| self.lid_port(far)) else { continue };
                let known = reached.entry(far).or_insert_with(|| {
                    queue.push_back(far);
                    (hops + 1, Vec::new())
                });
                let more = if hops == 0 { &[number][..] } else { &exits };
                known.1.extend(more.iter().filter(|_| known.0 == hops + 1));
                known.1.sort_unstable();
                known.1.dedup();
            }
        }
        let routes = reached.iter().flat_map(|(&end, (_, exits))| {
            let lids =
                (0..1 << self.port(end).lmc).map(move |offset| self.port(end).lid.0 + offset);
            lids.map(|lid| (Lid(lid), exits[usize::from(lid) % exits.len()]))
        });
        let mut table = [NO_ROUTE; _];
        for (Lid(lid), exit) in routes.chain(self.node(switch).wrong_routes.iter().copied()) {
            if lid / LIDS_IN_A_BLOCK == block {
                table[usize::from(lid % LIDS_IN_A_BLOCK)] = exit;
            }
        }
        table
    }

    fn find_subnet(&self, local: SimPort) -> Subnet {
        let mut subnet = Subnet::default();
        for end in self.walk(local, |state| state == PortState::Active) {
            let (node, port) = (self.node(end.node), self.port(end));
            if port.link.state != PortState::Active || !port.lid.is_unicast() {
                continue;
            }
            subnet.members.push(end);
            subnet.manager = subnet.manager.or(node.manages.then_some(end));
            let own = (0..1 << port.lmc).map(|offset| Lid(port.lid.0 + offset));
            for lid in own.chain(node.redirect.map(|redirect| redirect.lid)) {
                subnet.by_lid.entry(lid).or_insert(end);
            }
        }
        subnet
    }
}
