//! Keeps an adapter's name from changing with its description, which any host can set.

use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::State;
use crate::model::{Guid, Node, NodeKind, Scan, host_in, managed_host_name, short_host_name};

impl State {
    /// The adapters that keep a name against their descriptions.
    pub fn kept_names(&self) -> impl Iterator<Item = (Guid, String)> {
        let nodes = self.former_ports.nodes.iter().chain(&self.fabric.nodes);
        nodes.filter_map(|node| Some((node.guid, node.kept_name.clone()?)))
    }

    /// An adapter that is still in its place keeps the host that it has had. A newcomer gets no
    /// name that a switch or a known adapter has.
    pub(super) fn keep_names(&self, scan: &mut Arc<Scan>) {
        let switches = LazyCell::new(|| {
            let names = scan.nodes.iter().filter(|it| it.is_switch()).map(|it| it.name());
            let names =
                names.map(|name| managed_host_name(&name).unwrap_or(name.trim()).to_owned());
            FxHashSet::from_iter(names)
        });
        let owners = LazyCell::new(|| {
            let known = self.fabric.nodes.iter().filter(|it| scan.node(it.guid).is_some());
            FxHashMap::from_iter(known.map(|node| (node.own_name(), node.guid)))
        });
        let is_taken = |node: &Node, name: &str, host: &str| {
            // Some sites give all the adapters of a host its bare name.
            let has_owner = || owners.get(name).is_some_and(|&owner| owner != node.guid);
            switches.contains(host) || name.trim() != host && has_owner()
        };
        let kept_name = |node: &Node| {
            let (known, name) = (self.node(node.guid), node.description.text());
            if let Some(known) = known.filter(|it| it.description == node.description) {
                return known.kept_name.clone();
            }
            let former = known.filter(|known| is_in_place(known, node)).map(Node::own_name);
            match (former.as_deref().and_then(host_in), host_in(&name)) {
                (Some(old), Some(new)) if short_host_name(old) == short_host_name(new) => None,
                (Some(_), _) => former.map(String::from),
                (None, Some(new)) => is_taken(node, &name, new).then(String::new),
                (None, None) => None,
            }
        };
        let adapters = scan.nodes.iter().enumerate().filter(|it| it.1.kind == NodeKind::Adapter);
        let names = adapters.map(|(index, node)| (index, kept_name(node)));
        let changes = Vec::from_iter(names.filter(|(at, name)| *name != scan.nodes[*at].kept_name));
        drop((switches, owners));
        for (index, name) in changes {
            Arc::make_mut(scan).nodes[index].kept_name = name;
        }
    }

    /// Lets an adapter have the name that its description gives.
    pub(super) fn accept_name(&mut self, adapter: Guid) {
        self.change_nodes(|node| node.guid == adapter, |node| node.kept_name = None);
    }
}

/// A card that was moved to another host has left its switch port.
fn is_in_place(known: &Node, node: &Node) -> bool {
    let is_known = |far| known.ports.iter().any(|port| port.peer == Some(far));
    let mut peers = node.ports.iter().filter_map(|port| port.peer).peekable();
    peers.peek().is_none() || peers.any(is_known)
}
