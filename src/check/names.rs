//! Names nodes and ports for people: as short as can be, and so that no two can be confused.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::text::printable;
use crate::model::{Guid, Kind, Node, Port, PortId, PortNumber, Scan, managed_host_name};

/// The nodes of a fabric, and those that are gone.
#[derive(Clone, Debug)]
pub struct Nodes {
    fabric: Arc<Scan>,
    /// Where the others are looked up: the last scan, the former ports, and the expected links.
    others: Vec<Arc<Scan>>,
    /// Names that several nodes have, as those left at their factory description do.
    shared: OnceLock<FxHashSet<String>>,
    /// The adapters of each host that are not gone.
    hosts: OnceLock<FxHashMap<String, Vec<Guid>>>,
}

impl Nodes {
    pub fn new(fabric: Arc<Scan>, others: Vec<Arc<Scan>>) -> Self {
        Self { fabric, others, shared: OnceLock::new(), hosts: OnceLock::new() }
    }

    pub fn get(&self, guid: Guid) -> Option<&Node> {
        self.fabric.node(guid).or_else(|| self.others.iter().find_map(|it| it.node(guid)))
    }

    pub fn place(&self, id: PortId) -> Option<(&Node, &Port)> {
        self.fabric.port(id).or_else(|| self.others.iter().find_map(|it| it.port(id)))
    }

    pub fn is_gone(&self, guid: Guid) -> bool {
        self.fabric.node(guid).is_none()
    }

    /// Each node once.
    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        let others = self.others.iter().filter(|it| !Arc::ptr_eq(it, &self.fabric));
        let is_first = |node: &&Node| self.get(node.guid).is_some_and(|it| std::ptr::eq(it, *node));
        self.fabric.nodes.iter().chain(others.flat_map(|it| &it.nodes).filter(is_first))
    }

    /// The adapters that are left of the same host as this one, which may itself be gone.
    pub fn adapters_beside(&self, adapter: Guid) -> &[Guid] {
        let hosts = self.hosts.get_or_init(|| {
            let mut hosts = FxHashMap::<_, Vec<_>>::default();
            let present = self.fabric.nodes.iter();
            for (host, guid) in present.filter_map(|it| Some((it.host_name()?, it.guid))) {
                hosts.entry(host).or_default().push(guid);
            }
            hosts
        });
        let host = self.get(adapter).and_then(Node::host_name);
        host.and_then(|host| hosts.get(&host)).map_or(&[], Vec::as_slice)
    }

    /// A managed switch's host name, else the whole name, and the GUID too if that is not unique.
    pub fn name(&self, node: &Node) -> String {
        let shared = self.shared.get_or_init(|| {
            let mut seen = FxHashSet::default();
            self.iter()
                .filter(|node| !node.guid.is_stand_in())
                .flat_map(names_of)
                .filter_map(|name| seen.replace(name))
                .collect()
        });
        let unique = names_of(node).find(|name| !shared.contains(name));
        unique.unwrap_or_else(|| format!("{} ({})", node.label(), node.guid))
    }

    /// Where a finding of this kind is.
    pub fn place_name(&self, kind: Kind, ends: &[PortId]) -> String {
        let node = ends.first().filter(|_| kind.is_of_node()).and_then(|end| self.get(end.node));
        node.map_or_else(|| self.cable_name(ends), |node| self.name(node))
    }

    /// Such as `leaf1 port 3 <-> node7 mlx5_0 port 1`, or `the subnet` if there are no ends.
    pub fn cable_name(&self, ends: &[PortId]) -> String {
        let names = ends.iter().map(|&end| self.end_name(end));
        names.reduce(|near, far| format!("{near} <-> {far}")).unwrap_or_else(|| "the subnet".into())
    }

    /// As [`Nodes::port_name`], and by its GUID if the node is not known.
    pub fn end_name(&self, id: PortId) -> String {
        match self.get(id.node) {
            Some(node) => self.port_name(node, id.port),
            None => format!("{} port {}", id.node, id.port),
        }
    }

    /// Such as `leaf1 port 27 (1/14/1)`, with the label on the front panel.
    pub fn port_name(&self, node: &Node, port: PortNumber) -> String {
        let label = node.panel_label(port).filter(|it| node.is_switch() && *it != port.to_string());
        let label = label.map(|label| format!(" ({label})")).unwrap_or_default();
        format!("{} port {port}{label}", self.name(node))
    }
}

/// The shorter first, each safe for a terminal.
fn names_of(node: &Node) -> impl Iterator<Item = String> {
    let host = managed_host_name(&node.name()).map(|host| printable(host).into_owned());
    host.into_iter().chain([node.label()])
}
