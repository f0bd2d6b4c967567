//! Nodes and the cables between them, as a subnet manager would have left them.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::device::Device;
use super::meter::Meter;
use crate::model::{DownReason, Guid, Lid, Link, ManagerState, NodeKind, PortState, Speed, Width};
use crate::wire::Redirect;

const FIRST_GUID: u64 = 0x0002_C903_0010_0000;
/// The distance between node GUIDs, which leaves room for the GUIDs of each node's ports.
const GUID_STEP: u64 = 0x100;

/// A node's place in its [`Fabric`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeRef(pub(super) usize);

impl NodeRef {
    pub fn port(self, port: u8) -> SimPort {
        SimPort { node: self, port }
    }
}

/// A port's place in its [`Fabric`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SimPort {
    pub node: NodeRef,
    pub port: u8,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub device: Device,
    pub guid: Guid,
    pub system_guid: Guid,
    pub description: Vec<u8>,
    /// How long each of its two agents takes over a request. They serve one at a time.
    pub service_time: Duration,
    /// Where its performance agent wants to be asked.
    pub redirect: Option<Redirect>,
    /// Whether the subnet manager and administrator run here.
    pub manages: bool,
    /// The state that this manager reports. With `None`, the nearest manager is master and the others are
    /// standby.
    pub manager_state: Option<ManagerState>,
    /// `None` if a switch does not say.
    pub routes_adaptively: Option<bool>,
    /// The entries of a switch's forwarding table that are not those of a shortest path.
    pub wrong_routes: Vec<(Lid, u8)>,

    /// The version, if it has NVIDIA's registers.
    pub firmware: Option<&'static str>,
    /// Its VS_Key. If it has one, it ignores vendor requests that carry another.
    pub vendor_key: Option<u64>,
    /// By number. Only a switch uses port 0.
    pub(super) ports: Vec<Port>,
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.device.kind == NodeKind::Switch
    }
}

#[derive(Clone, Debug)]
pub struct Port {
    /// Unused on the external ports of a switch, like the two fields after it.
    pub lid: Lid,
    pub lmc: u8,
    /// The only service level on which its performance agent can be reached.
    pub service_level: u8,
    /// Its M_Key. If it has one, it ignores SMPs that carry another. A switch uses the key of port 0.
    pub m_key: Option<u64>,
    /// Its subnet prefix and its master's LID, if they are not the subnet's.
    pub prefix: Option<u64>,
    pub follows: Option<Lid>,
    /// The code of its MTU.
    pub mtu: u8,
    pub link: Link,

    pub peer: Option<SimPort>,
    pub meter: Meter,
    pub optics: Optics,
}

/// The receiver of a port, and its module.
#[derive(Clone, Debug)]
pub struct Optics {
    /// By lane.
    pub raw_rates: [f64; 4],
    /// The rate of the errors that remain after correction.
    pub symbol_rate: f64,
    /// The most symbols that were ever corrected in one codeword.
    pub worst_codeword: usize,
    pub rx_dbm: [f32; 4],
    pub down_reason: Option<DownReason>,
}

impl Default for Optics {
    fn default() -> Self {
        let (raw_rates, rx_dbm) = ([2e-9, 5e-9, 1e-9, 3e-9], [0.8, 1.1, 0.6, 0.9]);
        Self { raw_rates, symbol_rate: 0.0, worst_codeword: 4, rx_dbm, down_reason: None }
    }
}

/// What one local port can reach by LID.
#[derive(Clone, Debug, Default)]
pub struct Subnet {
    /// The ports that have an address, nearest first.
    pub members: Vec<SimPort>,
    pub manager: Option<SimPort>,
    /// Of two ports with one LID, the nearer gets the packets.
    pub by_lid: FxHashMap<Lid, SimPort>,
}

#[derive(Clone, Debug, Default)]
pub struct Fabric {
    /// The LMC that adapters and routers get when they are cabled.
    pub lmc: u8,
    /// How often the counters are updated from their flows. Zero updates them on every read.
    pub counter_refresh: Duration,
    pub(super) nodes: Vec<Node>,
    pub(super) last_lid: u16,
    /// What can be reached from each local port. Forgotten at any change that could affect it.
    pub(super) subnets: FxHashMap<SimPort, Subnet>,
}

impl Fabric {
    /// Adds a node with no cables.
    pub fn add(&mut self, device: Device, description: impl AsRef<[u8]>) -> NodeRef {
        let node = NodeRef(self.nodes.len());
        let guid = Guid(FIRST_GUID + GUID_STEP * node.0 as u64);
        let abilities = device.abilities();
        // Real ports show a width and a speed even while they are down.
        let link = Link {
            width: Some(Width::X4),
            speed: Some(device.speed),
            supported: abilities,
            enabled: abilities,
            ..Link::DOWN
        };
        let (meter, optics) = Default::default();
        let port = Port {
            lid: Lid(0),
            lmc: 0,
            service_level: 0,
            m_key: None,
            prefix: None,
            follows: None,
            mtu: 5,
            link,
            peer: None,
            meter,
            optics,
        };
        self.nodes.push(Node {
            device,
            guid,
            system_guid: guid,
            description: description.as_ref().to_vec(),
            service_time: Duration::from_micros(100),
            redirect: None,
            manages: false,
            manager_state: None,
            routes_adaptively: Some(false),
            wrong_routes: Vec::new(),
            firmware: (device.speed >= Speed::Hdr).then_some(match device.kind {
                NodeKind::Switch => "27.2012.4036",
                _ => "20.43.1014",
            }),
            vendor_key: None,
            ports: vec![port; usize::from(device.port_count) + 1],
        });
        if device.kind == NodeKind::Switch {
            self.bring_up(node.port(0), Width::X4, device.speed);
        }
        node
    }

    /// Cables two ports. The link becomes active, as fast as both can go.
    pub fn connect(&mut self, one: SimPort, other: SimPort) {
        let speed = self.node(one.node).device.speed.min(self.node(other.node).device.speed);
        for (near, far) in [(one, other), (other, one)] {
            self.port_mut(near).peer = Some(far);
            self.bring_up(near, Width::X4, speed);
        }
    }

    /// Changes the width and speed at both ends of a cable.
    pub fn retrain(&mut self, end: SimPort, width: Width, speed: Speed) {
        self.both_ends(end).for_each(|end| self.bring_up(end, width, speed));
    }

    /// Puts both ends of a cable back to where the subnet manager has yet to activate them.
    pub fn leave_in_init(&mut self, end: SimPort) {
        for end in self.both_ends(end) {
            let port = self.port_mut(end);
            (port.link.state, port.lid) = (PortState::Init, Lid(0));
        }
    }

    pub fn node(&self, node: NodeRef) -> &Node {
        &self.nodes[node.0]
    }

    pub fn node_mut(&mut self, node: NodeRef) -> &mut Node {
        self.subnets.clear();
        &mut self.nodes[node.0]
    }

    pub fn port(&self, end: SimPort) -> &Port {
        &self.node(end.node).ports[usize::from(end.port)]
    }

    pub fn port_mut(&mut self, end: SimPort) -> &mut Port {
        &mut self.node_mut(end.node).ports[usize::from(end.port)]
    }

    pub fn meter(&mut self, end: SimPort) -> &mut Meter {
        &mut self.nodes[end.node.0].ports[usize::from(end.port)].meter
    }

    /// The port whose LID and GUID stand for this one: on a switch, port 0.
    pub fn lid_port(&self, end: SimPort) -> SimPort {
        if self.node(end.node).is_switch() { end.node.port(0) } else { end }
    }

    pub fn port_guid(&self, end: SimPort) -> Guid {
        Guid(self.node(end.node).guid.0.wrapping_add(self.lid_port(end).port.into()))
    }

    pub(super) fn both_ends(&self, end: SimPort) -> impl Iterator<Item = SimPort> + use<> {
        std::iter::once(end).chain(self.port(end).peer)
    }

    fn bring_up(&mut self, end: SimPort, width: Width, speed: Speed) {
        let link = &mut self.port_mut(end).link;
        let Link { supported, enabled, .. } = *link;
        *link = Link { supported, enabled, ..Link::active(Some(width), Some(speed)) };
        if self.lid_port(end) == end && self.port(end).lid == Lid(0) {
            let lmc = if end.port == 0 { 0 } else { self.lmc };
            let lid = (self.last_lid + 1).next_multiple_of(1 << lmc);
            self.last_lid = lid + (1 << lmc) - 1;
            let port = self.port_mut(end);
            (port.lid, port.lmc) = (Lid(lid), lmc);
        }
    }
}
