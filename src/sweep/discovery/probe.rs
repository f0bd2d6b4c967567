//! What the answer to a probe means: a new node, a new link to a known one, or a duplicate GUID.

use super::map::{Map, PortRef};
use super::queue::{Step, Task};
use super::{Discovery, NodeProgress};
use crate::model::{Guid, Link, NodeKind};
use crate::sweep::driver::{Response, attribute};
use crate::wire::NodeInfo;

/// More nodes than a subnet has LIDs for. The limit ends discovery if a faulty device keeps inventing GUIDs.
const MOST_NODES: usize = 65_536;

impl Discovery<'_> {
    /// Returns the node that answered, if it is a new one.
    pub(super) fn take_probe(
        &mut self,
        exit: PortRef,
        response: &Response,
        is_slow: bool,
    ) -> Option<usize> {
        let known_nodes = self.map.nodes.len();
        let result = match attribute(response).and_then(|data| Ok(NodeInfo::parse(data)?)) {
            Ok(info) => {
                self.queue.last_probe_was_slow = is_slow;
                self.meet(exit, &info)
            }
            Err(cause) if self.map.is_unexplored(exit) => {
                Err(format!("the link is up, but the neighbour does not answer: {cause}"))
            }
            // The link has meanwhile gone down, or has been found from its far end.
            Err(_) => Ok(()),
        };
        if let Err(message) = result {
            self.report(exit, message);
            self.give_up_waiting(exit);
        }
        let is_new = self.map.nodes.len() > known_nodes;
        if is_new && is_slow && self.map.is_switch(known_nodes) {
            self.queue.slow_switches.insert(known_nodes);
        }
        is_new.then_some(known_nodes)
    }

    /// Lets a switch's counters be read although one of its neighbours is still unknown.
    pub(super) fn give_up_waiting(&mut self, exit: PortRef) {
        self.dead_ends.insert(exit);
        self.hand_over_if_explored(exit.node);
    }

    fn meet(&mut self, exit: PortRef, info: &NodeInfo) -> Result<(), String> {
        let (guid, port, count) = (info.guid, info.local_port, info.port_count);
        if !(1..=count).contains(&port.0) {
            return Err(format!(
                "the neighbour {guid} says that it is on its port {port} of {count}"
            ));
        }
        let known = self.map.index(guid).map(|node| PortRef { node, port });
        match self.map.peer(exit) {
            None => {}
            // Both ends probed at the same moment.
            peer if peer == known => return Ok(()),
            Some(_) => return Err(duplicate(self.map.id(exit).node)),
        }
        let entry = match known {
            Some(entry) => self.meet_again(exit, entry, info)?,
            None if self.map.nodes.len() >= MOST_NODES => {
                return Err(format!("the neighbour was left out: the limit is {MOST_NODES} nodes"));
            }
            None => {
                let entry = PortRef { node: self.map.add(Map::node_of(info)), port };
                tracing::debug!(%guid, kind = %info.kind, behind = ?self.map.id(exit), "found a node");
                self.progress.push(NodeProgress::default());
                self.begin_description(entry, info);
                entry
            }
        };
        let was_cut_off = known.is_some() && self.map.route(entry).is_none();
        self.map.link(exit, entry);
        if was_cut_off || [exit.node, entry.node].iter().any(|&node| self.focus == Some(node)) {
            self.unpark();
        }
        self.hand_over_if_explored(exit.node);
        self.hand_over_if_explored(entry.node);
        Ok(())
    }

    /// Checks that a node which answers with a known GUID is that known node, and not another with the same
    /// GUID.
    fn meet_again(
        &mut self,
        exit: PortRef,
        entry: PortRef,
        info: &NodeInfo,
    ) -> Result<PortRef, String> {
        let node = &self.map.nodes[entry.node];
        let is_alike = (node.kind, node.port_count, node.device_id, node.system_guid)
            == (info.kind, info.port_count, info.device_id, info.system_guid);
        let said_down = node
            .port(entry.port)
            .is_some_and(|port| port.link != Link::UNKNOWN && !port.link.is_up());
        let is_new_port = info.kind != NodeKind::Switch && node.port(entry.port).is_none();
        let is_taken = self.map.peer(entry).is_some_and(|peer| peer != exit);
        // A port that said it was down may have come up since. That is believed once; the second time, it is
        // taken for a duplicate GUID.
        if !is_alike || is_taken || said_down && !self.came_up.insert(entry) {
            let guid = info.guid;
            self.report(entry, format!("duplicate GUID: another node also answers as {guid}"));
            return Err(duplicate(guid));
        }
        if is_new_port {
            self.begin_description(entry, info);
        } else if said_down {
            self.schedule(Task { at: entry, step: Step::PortInfo, chained: false }, true);
        }
        Ok(entry)
    }
}

fn duplicate(guid: Guid) -> String {
    format!("duplicate GUID: two nodes answer as {guid}, so the neighbour here was not scanned")
}
