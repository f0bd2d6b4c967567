//! The cluster that `--demo` scans: two spines, three leaves of compute nodes, an older storage switch.

use super::device::Device;
use super::fabric::{Fabric, NodeRef, SimPort};
use super::meter::Flow;
use crate::model::Counter::*;
use crate::model::{DownReason, Speed, Width};

const NODES_PER_LEAF: u8 = 8;
/// A leaf's ports from here on go to the spines, two to each.
const FIRST_UPLINK: u8 = 33;
const AGGREGATION_PORT: u8 = 41;
/// For how long the traffic has been flowing when the clock starts.
const UPTIME_SECONDS: f64 = 9.0 * 86_400.0;
const WORDS_PER_PACKET: f64 = 900.0;

struct Cluster {
    fabric: Fabric,
    spines: [NodeRef; 2],
    leaves: [NodeRef; 3],
    storage: NodeRef,
    cables: u32,
}

/// The fabric, and the port from which it is scanned.
pub fn build() -> (Fabric, SimPort) {
    let mut fabric = Fabric::default();
    let spines = ["spine01", "spine02"].map(|name| fabric.add(Device::QUANTUM, name));
    let leaves = ["leaf01", "leaf02", "leaf03"].map(|name| fabric.add(Device::QUANTUM, name));
    let storage = fabric.add(Device::SWITCHX, "storage-switch");
    let mut cluster = Cluster { fabric, spines, leaves, storage, cables: 0 };
    let local = cluster.wire_up();
    cluster.add_harmless_noise();
    cluster.damage_cables();
    cluster.add_other_faults();
    cluster.add_physical_faults();
    (cluster.fabric, local)
}

impl Cluster {
    fn wire_up(&mut self) -> SimPort {
        for (index, leaf) in (0..).zip(self.leaves) {
            for port in 1..=NODES_PER_LEAF {
                let name = format!("node{:02} mlx5_0", index * NODES_PER_LEAF + port);
                self.attach(leaf.port(port), Device::CONNECTX_6, &name, 0.22);
            }
            for uplink in 0..4 {
                let above = self.spines[usize::from(uplink / 2)].port(1 + 2 * index + uplink % 2);
                // The last one is stuck in Init, and so carries nothing.
                let load = if (index, uplink) == (2, 3) { 0.0 } else { 0.36 };
                self.cable(leaf.port(FIRST_UPLINK + uplink), above, load);
            }
        }
        for (index, spine) in (0..).zip(self.spines) {
            self.cable(self.storage.port(11 + index), spine.port(20), 0.45);
            let name = "Mellanox Technologies Aggregation Node";
            let engine =
                self.attach(spine.port(AGGREGATION_PORT), Device::AGGREGATION_NODE, name, 0.02);
            self.fabric.node_mut(engine).system_guid = self.fabric.node(spine).system_guid;
        }
        self.attach(self.storage.port(1), Device::CONNECTX_3, "store01 mlx4_0", 0.55);
        self.attach(self.storage.port(2), Device::CONNECTX_3, "store02 mlx4_0", 0.3);
        self.attach(self.storage.port(3), Device::INFINIHOST, "tape01 mthca0", 0.0);
        let admin =
            self.attach(self.leaves[0].port(20), Device::CONNECTX_5, "admin01 mlx5_0", 0.004);
        self.fabric.node_mut(admin).manages = true;
        admin.port(1)
    }

    fn attach(&mut self, to: SimPort, device: Device, name: &str, load: f64) -> NodeRef {
        let node = self.fabric.add(device, name);
        self.cable(to, node.port(1), load);
        node
    }

    /// Lays a cable that carries about this share of what it can, in each direction.
    fn cable(&mut self, one: SimPort, other: SimPort, load: f64) {
        self.fabric.connect(one, other);
        self.cables += 1;
        let link = self.fabric.port(one).link;
        for (turn, from, to) in [(0, one, other), (5, other, one)] {
            // Varies the load and its period, so that no two neighbours look alike.
            let variety = f64::from((self.cables * 7 + turn) % 11) / 10.0;
            let bits = link.data_bits_per_second().unwrap_or(0.0) * load * (0.7 + 0.5 * variety);
            let words =
                Flow { per_second: bits / 32.0, swing: 0.4, period_seconds: 25.0 + 40.0 * variety };
            let packets = words.times(1.0 / WORDS_PER_PACKET);
            for (sent, received, flow) in [
                (TransmitData, ReceiveData, words),
                (TransmitPackets, ReceivePackets, packets),
                (UnicastTransmitPackets, UnicastReceivePackets, packets),
            ] {
                let so_far = (flow.per_second * UPTIME_SECONDS) as u64;
                self.fabric.meter(from).add(sent, so_far).flow(sent, flow);
                self.fabric.meter(to).add(received, so_far).flow(received, flow);
            }
            // Every busy port waits a little, and at HDR every receiver corrects errors.
            let waits = words.times(1e-6);
            let waited = (waits.per_second * UPTIME_SECONDS) as u64;
            self.fabric.meter(from).add(TransmitWait, waited).flow(TransmitWait, waits);
            if link.speed == Some(Speed::Hdr) {
                let corrected = 20.0 + 60.0 * variety;
                for counter in [FecCorrectedBlocks, FecCorrectedSymbols] {
                    let so_far = (corrected * UPTIME_SECONDS) as u64;
                    self.fabric
                        .meter(to)
                        .add(counter, so_far)
                        .flow(counter, Flow::steady(corrected));
                }
            }
        }
    }

    /// Two hosts have rebooted. That reset their own counters, so only their switch ports show it.
    fn add_harmless_noise(&mut self) {
        for (end, reboots) in [(self.leaves[0].port(5), 3), (self.leaves[2].port(2), 1)] {
            let discards = 14 * reboots;
            let meter = self.fabric.meter(end);
            meter.add(LinkDowned, reboots);
            meter.add(TransmitDiscards, discards).add(InactiveDiscards, discards);
        }
    }

    fn damage_cables(&mut self) {
        // The cable from leaf02 garbles what spine01 receives, in bursts.
        let bursts = Flow { per_second: 1.0, swing: 0.9, period_seconds: 40.0 };
        for (counter, so_far, per_second) in [
            (SymbolErrors, 184_302, 46.0),
            (ReceiveErrors, 9_127, 2.3),
            (LocalPhysicalErrors, 9_127, 2.3),
            (LinkRecoveries, 17, 0.01),
            (FecCorrectedBlocks, 810_000_000, 52_000.0),
            (FecCorrectedSymbols, 2_300_000_000, 150_000.0),
            (FecUncorrectableBlocks, 11_460, 2.9),
        ] {
            let meter = self.fabric.meter(self.spines[0].port(3));
            meter.add(counter, so_far).flow(counter, bursts.times(per_second));
        }
        // The spine has begun to forward some of those packets when it sees the error, and can only mark them
        // bad.
        let downstream = self.fabric.meter(self.leaves[2].port(FIRST_UPLINK));
        downstream.add(RemotePhysicalErrors, 3_988).flow(RemotePhysicalErrors, bursts);

        // The link of node12 keeps going down, and both of its ends count that.
        for end in self.fabric.both_ends(self.leaves[1].port(4)) {
            self.fabric.meter(end).add(LinkDowned, 41).flow(LinkDowned, Flow::steady(0.125));
        }

        // The link of node23 has lost two lanes.
        self.fabric.retrain(self.leaves[2].port(7), Width::X2, Speed::Hdr);
    }

    fn add_physical_faults(&mut self) {
        // A dirty fibre from spine02, which error correction still hides from every counter.
        let optics = &mut self.fabric.port_mut(self.leaves[0].port(FIRST_UPLINK + 2)).optics;
        (optics.rx_dbm[2], optics.raw_rates[2], optics.worst_codeword) = (-8.3, 6e-5, 13);

        let optics = &mut self.fabric.port_mut(self.spines[0].port(3)).optics;
        (optics.raw_rates, optics.symbol_rate, optics.worst_codeword) = ([2e-4; 4], 2.3e-10, 15);
        self.fabric.port_mut(self.leaves[1].port(4)).optics.down_reason = Some(DownReason(3));

        // node07 missed an update.
        if let Some(adapter) = self.fabric.port(self.leaves[0].port(7)).peer {
            self.fabric.node_mut(adapter.node).firmware = Some("20.39.3004");
        }
    }

    fn add_other_faults(&mut self) {
        self.fabric.leave_in_init(self.leaves[2].port(FIRST_UPLINK + 3));

        // node03 cannot keep up: its switch port waits a third of the time, and drops what waited too long.
        let stalls = Flow { per_second: 1.0, swing: 0.8, period_seconds: 60.0 };
        let meter = self.fabric.meter(self.leaves[0].port(3));
        meter.add(TransmitWait, 7_400_000_000_000).flow(TransmitWait, stalls.times(1.05e9));
        for counter in [TransmitDiscards, HeadOfQueueDiscards] {
            meter.add(counter, 2_316).flow(counter, stalls.times(0.8));
        }

        // node15 sends with the key of a partition that it is not in.
        let meter = self.fabric.meter(self.leaves[1].port(7));
        meter.add(ReceiveConstraintErrors, 96).flow(ReceiveConstraintErrors, Flow::steady(0.5));

        // A 16-bit counter on the old switch filled up long ago.
        let meter = self.fabric.meter(self.storage.port(2));
        meter.add(RelayErrors, 65_535).add(DlidMappingErrors, 65_535);

        // The firmware of node20 has counted a 64-bit counter down past zero.
        if let Some(adapter) = self.fabric.port(self.leaves[2].port(4)).peer {
            self.fabric.meter(adapter).wide[ReceiveErrors as usize] = u64::MAX - 39;
        }
    }
}
