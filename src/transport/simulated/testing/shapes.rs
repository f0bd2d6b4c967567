//! Ready-made topologies.

use fastrand::Rng;

use super::{Device, Fabric, Lab, NodeRef, SimPort};
use crate::model::NodeKind;

/// A two-level fat tree, scanned from its first host, where the subnet manager runs.
pub struct Tree {
    pub lab: Lab,
    /// `spine0` and so on. Port `n + 1` leads to leaf `n`.
    pub spines: Vec<NodeRef>,
    /// `leaf0` and so on. The hosts come first, from port 1, then a port for each spine, then one that is down.
    pub leaves: Vec<NodeRef>,
    /// `host0 mlx5_0` and so on, leaf by leaf.
    pub hosts: Vec<NodeRef>,
}

impl Tree {
    /// Two spines, and three leaves with hosts on ports 1 to 3 and the spines on 4 and 5.
    pub fn small() -> Self {
        Self::new(2, 3, 3)
    }

    pub fn new(spine_count: u8, leaf_count: u8, hosts_per_leaf: u8) -> Self {
        let mut fabric = Fabric::default();
        let mut switches = |name: &str, count: u8, port_count: u8| -> Vec<NodeRef> {
            let device = Device { port_count, ..Device::QUANTUM };
            (0..count).map(|index| fabric.add(device, format!("{name}{index}"))).collect()
        };
        let spines = switches("spine", spine_count, leaf_count);
        let leaves = switches("leaf", leaf_count, hosts_per_leaf + spine_count + 1);
        let mut hosts = Vec::new();
        for (spine_port, leaf) in (1..).zip(&leaves) {
            for port in 1..=hosts_per_leaf {
                let host = fabric.add(Device::CONNECTX_6, format!("host{} mlx5_0", hosts.len()));
                fabric.connect(leaf.port(port), host.port(1));
                hosts.push(host);
            }
            for (port, spine) in (hosts_per_leaf + 1..).zip(&spines) {
                fabric.connect(leaf.port(port), spine.port(spine_port));
            }
        }
        fabric.node_mut(hosts[0]).manages = true;
        Self { lab: Lab::new(fabric, hosts[0].port(1)), spines, leaves, hosts }
    }

    /// Cables one more adapter to the free port of the last leaf.
    pub fn attach(&self, device: Device) -> SimPort {
        self.lab.with(|fabric| {
            let (node, leaf) = (fabric.add(device, "extra"), self.leaves[self.leaves.len() - 1]);
            fabric.connect(leaf.port(fabric.node(leaf).device.port_count), node.port(1));
            node.port(1)
        })
    }
}

impl Lab {
    /// One connected subnet of mixed devices, with loops, parallel links and any kind of local node.
    pub fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut fabric = Fabric { lmc: random.u8(0..3), ..Fabric::default() };
        let (mut free, mut attached) = (Vec::<SimPort>::new(), Vec::new());
        let take = |random: &mut Rng, free: &mut Vec<SimPort>| {
            (!free.is_empty()).then(|| free.swap_remove(random.usize(..free.len())))
        };
        for index in 0..random.u8(1..8) {
            let model = if random.bool() { Device::QUANTUM } else { Device::SWITCHX };
            let (port_count, enhanced_port0) = (random.u8(3..13), random.bool());
            let device = Device { port_count, enhanced_port0, ..model };
            let switch = fabric.add(device, format!("switch{index}"));
            let mut own = (1..=port_count).map(|port| switch.port(port)).collect();
            if let Some(above) = take(&mut random, &mut free) {
                fabric.connect(above, take(&mut random, &mut own).expect("it has three ports"));
            }
            free.append(&mut own);
            attached.push(switch.port(0));
        }
        for index in 0..free.len() * 2 / 5 {
            let Some(near) = take(&mut random, &mut free) else { break };
            if random.u8(..3) == 0
                && let Some(far) = take(&mut random, &mut free)
            {
                fabric.connect(near, far);
                continue;
            }
            let router = Device { kind: NodeKind::Router, ..Device::CONNECTX_3 };
            let models = [
                Device::INFINIHOST,
                Device::CONNECTX_3,
                Device::CONNECTX_5,
                Device::CONNECTX_6,
                router,
            ];
            let device = models[random.usize(..models.len())];
            let node = fabric.add(device, format!("host{index}"));
            let port = random.u8(1..=device.port_count);
            fabric.connect(near, node.port(port));
            attached.push(node.port(port));
            if device.port_count == 2
                && random.bool()
                && let Some(second) = take(&mut random, &mut free)
            {
                fabric.connect(second, node.port(3 - port));
            }
        }
        fabric.node_mut(attached[random.usize(..attached.len())].node).manages = true;
        fabric.fill_counters(seed);
        Self::new(fabric, attached[random.usize(..attached.len())])
    }
}
