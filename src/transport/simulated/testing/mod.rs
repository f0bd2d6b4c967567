//! Fabrics for tests: build a [`Fabric`], put it in a [`Lab`], and hand out its transport.

mod lab;
mod noise;
mod shapes;

pub use super::device::Device;
pub use super::fabric::{Fabric, NodeRef, SimPort};
pub use super::meter::Flow;
pub use lab::{Fate, Lab, Seen};
pub use noise::Noise;
pub use shapes::Tree;

use crate::model::{Counter, Guid, Lid, Link, PortId, PortNumber};

/// Runs a test with the seeds below `usual`, and returns how many seeds it has run.
///
/// `IBSWEEP_SEEDS=0..5000` makes a long run of these tests, and `IBSWEEP_SEEDS=7..8` replays one seed.
pub fn for_each_seed(usual: u64, test: impl Fn(u64) + std::panic::RefUnwindSafe) -> u64 {
    let chosen = std::env::var("IBSWEEP_SEEDS").unwrap_or(format!("0..{usual}"));
    let (first, end) = chosen.split_once("..").expect("a range such as 0..5000");
    let [first, end]: [u64; 2] = [first, end].map(|text| text.parse().unwrap());
    assert!(first < end, "the range {chosen} holds no seed");
    for seed in first..end {
        assert!(std::panic::catch_unwind(|| test(seed)).is_ok(), "seed {seed}");
    }
    end - first
}

impl Fabric {
    pub fn node_refs(&self) -> impl Iterator<Item = NodeRef> + use<> {
        (0..self.nodes.len()).map(NodeRef)
    }

    /// The ports of a node that a scan must read.
    pub fn readable_ports(&self, node: NodeRef) -> Vec<SimPort> {
        let (is_switch, device) = (self.node(node).is_switch(), self.node(node).device);
        let all = (u8::from(!device.enhanced_port0)..=device.port_count).map(|it| node.port(it));
        all.filter(|&end| is_switch || self.port(end).peer.is_some()).collect()
    }

    pub fn all_readable_ports(&self) -> Vec<SimPort> {
        self.node_refs().flat_map(|node| self.readable_ports(node)).collect()
    }

    /// Gives each port an M_Key, which may depend on its GUID.
    pub fn protect(&mut self, key_of: impl Fn(Guid) -> u64) {
        for end in self.all_readable_ports() {
            let end = self.lid_port(end);
            self.port_mut(end).m_key = Some(key_of(self.port_guid(end)));
        }
    }

    /// What a scan calls this port.
    pub fn id(&self, end: SimPort) -> PortId {
        PortId { node: self.node(end.node).guid, port: PortNumber(end.port) }
    }

    pub fn lid(&self, end: SimPort) -> Lid {
        self.port(self.lid_port(end)).lid
    }

    /// The narrow and the wide copy of a counter.
    pub fn copies(&self, end: SimPort, counter: Counter) -> (u64, u64) {
        let meter = &self.port(end).meter;
        (meter.narrow[counter as usize], meter.wide[counter as usize])
    }

    /// Pulls a cable. Its ports keep their LIDs, and go on showing their width and speed.
    pub fn unplug(&mut self, end: SimPort) {
        for end in self.both_ends(end) {
            let port = self.port_mut(end);
            port.peer = None;
            (port.link.state, port.link.physical) = (Link::DOWN.state, Link::DOWN.physical);
        }
    }

    /// Gives a node the node, port and system GUIDs of another.
    pub fn copy_guids(&mut self, from: NodeRef, to: NodeRef) {
        let guids = (self.node(from).guid, self.node(from).system_guid);
        let twin = self.node_mut(to);
        (twin.guid, twin.system_guid) = guids;
    }

    pub fn power_off(&mut self, node: NodeRef) {
        (1..=self.node(node).device.port_count).for_each(|port| self.unplug(node.port(port)));
    }

    /// Makes it a subnet on which no manager has ever run.
    pub fn unmanage(&mut self) {
        for node in self.node_refs() {
            self.node_mut(node).manages = false;
            for end in (0..=self.node(node).device.port_count).map(|port| node.port(port)) {
                if self.port(end).link.is_up() {
                    self.leave_in_init(end);
                }
            }
        }
    }

    /// Gives every counter of every port a value of its own, so that any mix-up shows.
    pub fn fill_counters(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        for end in self.all_readable_ports() {
            for &counter in Counter::ALL {
                let room = counter.spec().narrow.map_or(u64::from(u32::MAX), |it| it.maximum());
                self.meter(end).add(counter, random.u64(1..room));
            }
        }
    }
}
