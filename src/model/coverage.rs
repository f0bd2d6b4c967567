//! How much of a subnet a scan was asked to cover.

use std::collections::BTreeSet;

use super::{Guid, Node, NodeKind, PortId, PortNumber, Selector};

/// Which ports a scan was asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Coverage {
    #[default]
    Whole,
    /// A partial scan whose scope this process chose, so that it knows what was asked for.
    Selected(Selection),
    /// A partial scan from a file, which holds only the ports in scope and their peers.
    Partial,
}

/// What a partial scan was asked for, in terms that can also be matched against nodes which it did not find.
///
/// The scope is what any of the targets picks, on nodes of the given `kinds`.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub kinds: Vec<NodeKind>,
    /// The GUID of a target, or of one of its ports.
    pub guid: Option<Guid>,
    pub only: Vec<Selector>,
    pub hosts: Vec<Selector>,
    /// The switches on the paths between `hosts`. A link that one of them has lost may have been on a path.
    pub path_switches: BTreeSet<Guid>,
    /// The ports on those paths, as far as the scan or the memory knows them.
    pub path_ports: BTreeSet<PortId>,
    /// The targets that match nothing in the scan, each with the error to give if nothing else
    /// knows them either.
    pub unmatched: Vec<(Selector, String)>,
    /// Whether every node was discovered before the scope was applied.
    pub found_all_nodes: bool,
}

impl Selection {
    /// Whether a cable with these ends has one in scope, or would have if it were there.
    pub fn includes(&self, [a, b]: [(&Node, PortNumber); 2], is_there: bool) -> bool {
        [(a, b), (b, a)].into_iter().any(|((node, port), far)| {
            let has_guid = |guid| guid == node.guid || node.ports.iter().any(|it| it.guid == guid);
            let picks = |it: &Selector| {
                it.matches_port(node, port) || it.port.is_some() && it.matches_port(far.0, far.1)
            };
            let is_on_path = match node.is_switch() {
                true if self.path_ports.contains(&PortId { node: node.guid, port }) => true,
                true => !is_there && far.0.is_switch() && self.path_switches.contains(&node.guid),
                false => self.hosts.iter().any(|host| host.matches_node(node)),
            };
            let is_untargeted = self.only.is_empty() && self.hosts.is_empty();
            (self.kinds.is_empty() || self.kinds.contains(&node.kind))
                && (self.guid.map_or(is_untargeted, has_guid)
                    || self.only.iter().any(picks)
                    || is_on_path)
        })
    }
}
