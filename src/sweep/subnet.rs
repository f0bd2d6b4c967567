//! One local port, and the subnet behind it.

use super::agents::{Agent, AgentQueue};
use super::clear::{ClearJob, PortClear, PortCleared, ReportLate};
use super::discovery::Discovery;
use super::driver::{Driver, Halt};
use super::hints::Hints;
use super::origin::Origin;
use super::paths::Paths;
use super::physical::PhysicalScan;
use super::read::PortRead;
use super::scan_job::{LocalCheck, ScanJob};
use super::{Options, Progress};
use crate::engine::NodeKey;
use crate::model::{CounterSet, Guid, Node, Port, ProblemKind, Scan};
use crate::transport::PortError;

/// What was found on one subnet.
#[derive(Default)]
pub struct SubnetScan {
    /// The nodes that it discovered, with its problems and notices.
    pub scan: Scan,
    pub reads: Option<AgentQueue<PortRead>>,
    pub halt: Option<Halt>,
    /// A fault of the local port, and the kinds of problem that it accounts for.
    pub local_fault: Option<(PortError, &'static [ProblemKind])>,
}

pub struct Subnet {
    /// What [`Port::subnet`] holds for the ports that are reached from here.
    pub number: u8,
    pub driver: Driver,
    /// `None` if the local port did not answer.
    pub origin: Option<Origin>,
    /// Whether it is passed over, because an earlier local port leads to the same subnet.
    pub is_shared: bool,
    /// Whether it is known to be a subnet of its own, which shares no port with the others.
    pub is_distinct: bool,
    paths: Paths,
}

impl Subnet {
    pub fn new(number: u8, driver: Driver) -> Self {
        Self {
            number,
            driver,
            origin: None,
            is_shared: false,
            is_distinct: false,
            paths: Paths::default(),
        }
    }

    /// Discovers the subnet, and meanwhile reads the nodes that are sure to be in scope.
    pub fn discover(
        &mut self,
        options: &Options,
        hints: &Hints,
        target: Option<Guid>,
        on_progress: &dyn Fn(Progress),
    ) -> SubnetScan {
        let Some(origin) = self.origin.clone().filter(|_| !self.is_shared) else {
            return SubnetScan::default();
        };
        let (discovery, queue) =
            (Discovery::new(&origin, options, hints, target), AgentQueue::new(&origin, options));
        self.run(&origin, (options, hints), Some(discovery), queue, &Scan::default(), on_progress)
    }

    /// Reads this subnet's ports in scope.
    pub fn read(
        &mut self,
        options: &Options,
        hints: &Hints,
        known: &Scan,
        on_progress: &dyn Fn(Progress),
    ) -> SubnetScan {
        let Some(origin) = self.origin.clone().filter(|_| !self.is_shared) else {
            return SubnetScan::default();
        };
        let mut queue = AgentQueue::new(&origin, options);
        // Adapters go first, so that their many GUID checks, which are SMPs, overlap with reading the
        // switches.
        let nodes = || known.nodes.iter().enumerate();
        let (adapters, switches) =
            (nodes().filter(|it| !it.1.is_switch()), nodes().filter(|it| it.1.is_switch()));
        for (index, node) in adapters.chain(switches) {
            let is_ours = |port: &Port| port.is_judged() && port.subnet == self.number;
            let agents = hints.agents((NodeKey(index), node), is_ours, options);
            agents.for_each(|agent| queue.add(agent));
        }
        self.run(&origin, (options, hints), None, queue, known, on_progress)
    }

    /// Adds the physical layer of this subnet's ports that the first of the `scans` has read.
    pub fn read_physical(
        &mut self,
        options: &Options,
        scans: [&Scan; 2],
        found: &mut PhysicalScan,
    ) -> Result<(), Halt> {
        found.read(&mut self.driver, &self.paths, options, (scans, self.number))
    }

    /// Makes the next run start by asking the subnet administrator. `is_discovery` says that the run is a
    /// full discovery, for which the path table is fetched again.
    pub fn begin(&mut self, options: &Options, is_discovery: bool) {
        if let Some(origin) = self.origin.as_ref().filter(|_| !self.is_shared) {
            self.paths.begin(origin, options, is_discovery, self.driver.transport.now());
        }
    }

    /// Prepares for a run that may find a few new LIDs. The path table is fetched again only if some known
    /// service level is not 0; otherwise the new LIDs are assumed to use 0 too.
    pub fn expect_new_lids(&mut self, options: &Options) {
        if self.paths.has_levels() {
            self.begin(options, true);
        }
    }

    /// Clears those of the ports that are on this subnet. They come in the scan's order.
    pub fn clear<'a>(
        &mut self,
        options: &Options,
        ports: &'a [(&Node, &Port)],
        counters: CounterSet,
        report_late: ReportLate<'a>,
    ) -> Vec<PortCleared> {
        let clear_of = |node: &Node, port: &'a Port| {
            let reading = port.reading().filter(|_| port.subnet == self.number)?;
            Some(PortClear::new(node.port_id(port), reading, counters, report_late))
        };
        let Some(origin) = &self.origin else {
            let clears = ports.iter().filter_map(|(node, port)| clear_of(node, port));
            return clears.map(|clear| clear.finish("the local port does not answer")).collect();
        };
        let mut queue = AgentQueue::new(origin, options);
        for (index, group) in ports.chunk_by(|a, b| a.0.guid == b.0.guid).enumerate() {
            let agents = Agent::all_of(
                NodeKey(index),
                group[0].0,
                |port| port.reading().map(AsRef::as_ref),
                |port| {
                    let is_chosen = group.iter().any(|(_, chosen)| chosen.number == port.number);
                    clear_of(group[0].0, port).filter(|_| is_chosen)
                },
            );
            agents.for_each(|agent| queue.add(agent));
        }
        let mut job = ClearJob { queue, paths: &self.paths };
        let halt = self.driver.run(&mut job).err().unwrap_or(Halt::Interrupted);
        let unfinished = format!("clearing stopped because {halt}");
        job.queue.into_jobs().map(|(_, port)| port.finish(&unfinished)).collect()
    }

    fn run(
        &mut self,
        origin: &Origin,
        (options, hints): (&Options, &Hints),
        discovery: Option<Discovery<'_>>,
        queue: AgentQueue<PortRead>,
        known: &Scan,
        on_progress: &dyn Fn(Progress),
    ) -> SubnetScan {
        // Discovery numbers the local node 0.
        let local = if discovery.is_some() { Some(0) } else { known.node_index(origin.node.guid) };
        let (paths, local_check) = (&mut self.paths, LocalCheck::new(local.map(NodeKey)));
        let mut job = ScanJob {
            options,
            hints,
            discovery,
            queue,
            origin,
            paths,
            local_check,
            known_nodes: known.nodes.len(),
            on_progress,
        };
        let halt = self.driver.run(&mut job).err();

        let (mut nodes, problems) = job.discovery.map(Discovery::finish).unwrap_or_default();
        nodes
            .iter_mut()
            .flat_map(|node| &mut node.ports)
            .for_each(|port| port.subnet = self.number);
        let reads = Some(job.queue);
        let (manager, warnings) = (self.paths.manager, Vec::from_iter(self.paths.warning.clone()));
        let scan = Scan { nodes, problems, manager, warnings, ..Scan::default() };
        let (port, p_key) = (origin.endpoint.name.clone(), origin.endpoint.p_key);
        let local_fault = match origin.obstacle() {
            Some(obstacle) => Some((obstacle, &[ProblemKind::Address][..])),
            None if p_key.reaches_all() => None,
            None => Some((
                PortError::Partition { port, p_key },
                &[ProblemKind::Capabilities, ProblemKind::Counters][..],
            )),
        };
        SubnetScan { scan, reads, halt, local_fault }
    }
}
