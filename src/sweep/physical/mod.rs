//! Reads the physical layer from NVIDIA's devices, after the counters have confirmed each LID.
//!
//! Nodes are read side by side, and each gets one request at a time.

mod node;

use std::sync::Arc;

use super::Options;
use super::driver::{Driver, Halt, Job, Response};
use super::paths::Paths;
use crate::engine::{Engine, Finished, NodeKey, Request, RetryPolicy};
use crate::model::text::count;
use crate::model::{Firmware, Guid, Node, Physical, PortId, Problem, ReadTime, Scan};
use crate::transport::Address;
use crate::wire::Query;
use node::NodeRead;

/// The vendor IDs of Mellanox, Voltaire and Bull. Other vendors use management class 0x0A for other things.
pub const VENDORS: [u32; 3] = [0x02C9, 0x08F1, 0x119F];
/// How long to wait for a reply, as a multiple of the timeout. A module is read over a slow bus.
const TIMEOUTS: u32 = 2;

/// What was read. It can be added to later scans too, until it is read again.
#[derive(Clone, Debug, Default)]
pub struct PhysicalScan {
    nodes: Vec<(Guid, Arc<Firmware>)>,
    /// Each port's values, with the peer that the port had. They are reused only while the peer is the same.
    ports: Vec<(PortId, Option<PortId>, Arc<Physical>)>,
    problems: Vec<Problem>,
    /// How many nodes do not offer the physical layer.
    lacking: usize,
}

impl PhysicalScan {
    /// Reads the nodes of one subnet. `known` is the last scan, whose unchanged values are not read again.
    pub fn read(
        &mut self,
        driver: &mut Driver,
        paths: &Paths,
        options: &Options,
        ([scan, known], subnet): ([&Scan; 2], u8),
    ) -> Result<(), Halt> {
        let nodes = scan.nodes.iter().filter(|node| !node.is_aggregation_node());
        let reads = nodes.filter_map(|node| NodeRead::new([scan, known], node, subnet));
        let (reads, others): (Vec<_>, Vec<_>) =
            reads.partition(|it| VENDORS.contains(&it.node.vendor_id));
        let mut job = PhysicalJob { reads, started: 0, paths, options };
        let halted = driver.run(&mut job);
        self.lacking += others.len();
        job.reads.into_iter().for_each(|read| read.file(self));
        halted
    }

    pub fn add_to(&self, scan: &mut Scan) {
        scan.asked_for_phy = true;
        for (guid, firmware) in &self.nodes {
            if let Some(index) = scan.node_index(*guid) {
                scan.nodes[index].firmware = Some(Arc::clone(firmware));
            }
        }
        for (id, peer, physical) in &self.ports {
            if let Some(port) = scan.port_mut(*id).filter(|port| port.peer == *peer) {
                port.physical = Some(Arc::clone(physical));
            }
        }
        let is_there = |problem: &&Problem| {
            problem.node.and_then(|it| scan.node(it)).is_some_and(Node::has_judged_port)
        };
        let problems = Vec::from_iter(self.problems.iter().filter(is_there).cloned());
        scan.problems.extend(problems);
        if self.lacking > 0 {
            let devices = count(self.lacking, "device");
            scan.warn(format!(
                "the physical layer of {devices} was not read, since only NVIDIA's devices have the registers"
            ));
        }
    }
}

struct PhysicalJob<'a> {
    reads: Vec<NodeRead<'a>>,
    started: usize,
    paths: &'a Paths,
    options: &'a Options,
}

impl PhysicalJob<'_> {
    fn ask(&self, engine: &mut Engine<usize>, index: usize) {
        let Some((query, port)) = self.reads[index].query() else { return };
        engine.submit(Request {
            query: Query::Vendor(query),
            address: Address::general_agent(port.lid, self.paths.service_level(port.lid)),
            node: Some(NodeKey(index)),
            // Send it only once: a quick retry would put a second request on a node that is merely slow.
            retry: RetryPolicy::Wait(self.options.timeout * TIMEOUTS),
            key: self.options.port_keys.vendor_key(port.guid, self.reads[index].node.guid),
            tag: index,
        });
    }
}

impl Job for PhysicalJob<'_> {
    type Tag = usize;

    fn feed(&mut self, engine: &mut Engine<usize>) {
        (self.started..self.reads.len()).for_each(|index| self.ask(engine, index));
        self.started = self.reads.len();
    }

    fn handle(
        &mut self,
        engine: &mut Engine<usize>,
        time: ReadTime,
        finished: Finished<usize>,
        response: Response,
    ) {
        self.reads[finished.tag].handle(time, &response);
        self.ask(engine, finished.tag);
    }
}
