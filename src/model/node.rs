//! A node of a subnet: a switch, an adapter or a router.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use super::link::coded;
use super::text::{is_plain_word, printable};
use super::{Firmware, Guid, Port, PortId, PortNumber};

coded! {
    /// NodeInfo.NodeType.
    NodeKind { Adapter = 1 "ca", Switch = 2 "switch", Router = 3 "router" }
}

const AGGREGATION_NODE: &[u8] = b"Mellanox Technologies Aggregation Node";

/// NVIDIA's adapters have lower device IDs than this, and its switch chips higher ones.
const LOWEST_SWITCH_DEVICE: u16 = 0xBD00;

/// The host that an adapter's name tells of.
///
/// A factory name tells of no host. Nor does a word that a shell or a host list would misread,
/// or `ALL`, which Slurm takes for every node.
pub fn host_in(name: &str) -> Option<&str> {
    let is_safe = |word: &&str| is_plain_word(word) && !word.eq_ignore_ascii_case("all");
    name.split_whitespace().next().filter(is_safe).filter(|_| !is_factory_name(name))
}

/// A host's name without its domain and in lower case, by which two spellings are compared.
pub fn short_host_name(name: &str) -> String {
    name.split('.').next().unwrap_or_default().to_lowercase()
}

/// Whether a name is one that any node has before someone gives it its own.
fn is_factory_name(name: &str) -> bool {
    let host = name.split_whitespace().next().map(short_host_name);
    name.contains("Mellanox Technologies") || host.as_deref() == Some("localhost")
}

/// A NodeDescription: any bytes that the node's owner chose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description(Box<[u8]>);

impl Description {
    /// Keeps what precedes the first NUL.
    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes.split(|&byte| byte == 0).next().unwrap_or_default().into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

/// A switch, an adapter or a router.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeKind,
    pub description: Description,
    /// Its name in the node-name map.
    pub alias: Option<String>,
    /// The name that ibsweep goes on using for an adapter whose description has changed. Any host can set its
    /// own description, and so could pose as another. It is empty if the adapter has never had a name of its
    /// own.
    pub kept_name: Option<String>,
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    /// NodeInfo.NumPorts, which leaves out port 0 and counts ports that were not reached.
    pub port_count: u8,
    /// Ascending. A switch has every external port, and port 0 if that is an enhanced one.
    /// Other nodes have the ports that have a link.
    pub ports: Vec<Port>,
    pub firmware: Option<Arc<Firmware>>,
    /// The labels that a file gave its ports, where they are not those of its model.
    pub labels: Option<Arc<BTreeMap<PortNumber, String>>>,
}

impl Node {
    pub fn new(guid: Guid, kind: NodeKind, port_count: u8) -> Self {
        let (description, alias, kept_name, ports) = Default::default();
        Self {
            guid,
            kind,
            description,
            alias,
            kept_name,
            system_guid: Guid(0),
            vendor_id: 0,
            device_id: 0,
            port_count,
            ports,
            firmware: None,
            labels: None,
        }
    }

    /// The node-name map's name, else its own. Untrusted: each format must escape it.
    pub fn name(&self) -> Cow<'_, str> {
        self.alias.as_deref().map_or_else(|| self.own_name(), Cow::Borrowed)
    }

    /// Its name without the node-name map: the kept name if it has one, and otherwise its description.
    pub fn own_name(&self) -> Cow<'_, str> {
        self.kept_name.as_deref().map_or_else(|| self.description.text(), Cow::Borrowed)
    }

    /// The name made safe for a terminal, or the GUID if the name is blank.
    pub fn label(&self) -> String {
        match self.name().trim_matches(' ') {
            "" => self.guid.to_string(),
            name => printable(name).into_owned(),
        }
    }

    /// Takes its name from a node-name map, if that has one for it.
    pub fn rename(&mut self, names: &HashMap<Guid, String>) {
        self.alias = names.get(&self.guid).cloned().or(self.alias.take());
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeKind::Switch
    }

    /// Whether this is a SHARP aggregation node: an "adapter" inside a switch chip, with no cable.
    pub fn is_aggregation_node(&self) -> bool {
        // Any host can take the description, but not the device ID of a switch chip. Where a file
        // gives no device ID, the place decides: the node is on the last port of a switch.
        let is_on_last_port = |port: &Port| {
            port.peer.is_none_or(|far| [37, 41, 65, 81, 129, 145, 146].contains(&far.port.0))
        };
        let is_described = || self.description.bytes().trim_ascii() == AGGREGATION_NODE;
        self.kind == NodeKind::Adapter
            && match self.device_id {
                0xCF09 => true,
                0 => is_described() && self.ports.iter().all(is_on_last_port),
                device => device >= LOWEST_SWITCH_DEVICE && is_described(),
            }
    }

    /// The host of an adapter, which by convention is the first word of its name.
    pub fn host_name(&self) -> Option<String> {
        let is_adapter = self.kind == NodeKind::Adapter && !self.is_aggregation_node();
        host_in(&self.name()).filter(|_| is_adapter).map(str::to_owned)
    }

    /// The host that its description names, if the adapter is still known by another, kept name.
    pub fn claimed_host(&self) -> Option<String> {
        self.kept_name.as_ref().and_then(|_| Some(host_in(&self.description.text())?.to_owned()))
    }

    /// Its host's name, or a switch's, with `#` for each number, such as `gpu#` for `gpu07`. Nodes of one
    /// family are assumed to be alike.
    pub fn family(&self) -> String {
        let name = self.name();
        let own = if self.is_switch() {
            &name
        } else {
            name.split_whitespace().next().unwrap_or_default()
        };
        let mut family =
            Vec::from_iter(own.chars().map(|it| if it.is_ascii_digit() { '#' } else { it }));
        family.dedup_by(|a, b| (*a, *b) == ('#', '#'));
        String::from_iter(family)
    }

    /// Whether it belongs to a host that has yet to give it a name.
    pub fn is_unnamed_adapter(&self) -> bool {
        !self.is_switch() && !self.is_aggregation_node() && is_factory_name(&self.name())
    }

    /// Whether a link between these two lies inside a switch, and so is no cable.
    pub fn is_joined_inside(&self, other: &Self) -> bool {
        // Any host can give its adapter the system GUID of a switch, so adapters are left out.
        let are_chips =
            ![self.kind, other.kind].contains(&NodeKind::Adapter) && self.guid != other.guid;
        self.is_aggregation_node()
            || other.is_aggregation_node()
            || are_chips && self.chassis() == other.chassis()
    }

    pub fn port(&self, number: PortNumber) -> Option<&Port> {
        self.ports
            .binary_search_by_key(&number, |port| port.number)
            .ok()
            .map(|index| &self.ports[index])
    }

    pub fn port_mut(&mut self, number: PortNumber) -> Option<&mut Port> {
        self.ports
            .binary_search_by_key(&number, |port| port.number)
            .ok()
            .map(|index| &mut self.ports[index])
    }

    /// The port with this number, added in its place if it is new.
    pub fn port_or_insert(&mut self, number: PortNumber) -> &mut Port {
        let index =
            self.ports.binary_search_by_key(&number, |port| port.number).unwrap_or_else(|index| {
                // Most nodes have one port, and a vector would make room for four.
                self.ports.reserve_exact(1);
                self.ports.insert(index, Port::new(number));
                index
            });
        &mut self.ports[index]
    }

    /// A copy that has these ports instead of its own, and nothing that was read of its firmware.
    pub fn with_ports(&self, ports: Vec<Port>) -> Self {
        let (description, alias) = (self.description.clone(), self.alias.clone());
        let (kept_name, labels) = (self.kept_name.clone(), self.labels.clone());
        Self { description, alias, kept_name, ports, firmware: None, labels, ..*self }
    }

    pub fn without_counters(&self) -> Self {
        self.with_ports(self.ports.iter().map(Port::without_counters).collect())
    }

    pub fn port_id(&self, port: &Port) -> PortId {
        PortId { node: self.guid, port: port.number }
    }

    pub fn ports_in_scope(&self) -> impl Iterator<Item = &Port> + Clone {
        self.ports.iter().filter(|port| port.in_scope())
    }

    pub fn has_judged_port(&self) -> bool {
        self.ports.iter().any(Port::is_judged)
    }

    pub fn in_scope(&self) -> bool {
        self.ports.is_empty() || self.ports.iter().any(Port::in_scope)
    }
}
