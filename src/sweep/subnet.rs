//! One local port, and the subnet behind it.

use super::agents::{Agent, AgentQueue};
use super::clear::{ClearJob, PortClear, PortCleared, ReportLate};
use super::discovery::Discovery;
use super::driver::{Driver, Halt};
use super::origin::Origin;
use super::paths::Paths;
use super::read::PortRead;
use super::scan_job::{ScanJob, Tag};
use super::{Options, Progress};
use crate::engine::NodeKey;
use crate::model::{CounterSet, Guid, Lid, Manager, Node, Port, Scan};

/// What was found on one subnet.
#[derive(Default)]
pub struct SubnetScan {
    /// The nodes that it discovered, with its problems and warnings.
    pub scan: Scan,
    pub reads: Vec<(Guid, PortRead)>,
    pub halt: Option<Halt>,
}

pub struct Subnet {
    /// What [`Port::subnet`] holds for the ports that are reached from here.
    pub number: u8,
    pub driver: Driver,
    /// `None` if the local port did not answer, or shares its subnet with an earlier one.
    pub origin: Option<Origin>,
    /// The GUID of the subnet manager's port. It is asked for only where there are several subnets.
    pub manager: Option<Guid>,
    paths: Option<Paths>,
}

impl Subnet {
    pub fn new(number: u8, driver: Driver) -> Self {
        Self { number, driver, origin: None, manager: None, paths: None }
    }

    /// Discovers the subnet, and meanwhile reads the nodes that are sure to be in scope.
    pub fn discover(
        &mut self,
        options: &Options,
        target: Option<Guid>,
        on_progress: &dyn Fn(Progress),
    ) -> SubnetScan {
        let Some(origin) = self.origin else { return SubnetScan::default() };
        self.paths = None;
        let discovery = Discovery::new(&origin, options, target);
        self.run(
            &origin,
            options,
            Some(discovery),
            AgentQueue::new(origin.port.lid),
            0,
            on_progress,
        )
    }

    /// Reads this subnet's ports in scope.
    pub fn read(
        &mut self,
        options: &Options,
        known: &Scan,
        on_progress: &dyn Fn(Progress),
    ) -> SubnetScan {
        let Some(origin) = self.origin else { return SubnetScan::default() };
        let mut queue = AgentQueue::new(origin.port.lid);
        // Adapters go first, so that their many identity checks pass while the switches are read.
        let nodes = || known.nodes.iter().enumerate();
        let (adapters, switches) =
            (nodes().filter(|it| !it.1.is_switch()), nodes().filter(|it| it.1.is_switch()));
        for (index, node) in adapters.chain(switches) {
            let agents = Agent::all_of(NodeKey(index), node, |port| {
                let is_ours = port.is_judged() && port.subnet == self.number;
                is_ours.then(|| PortRead::new(node, port, options))
            });
            agents.for_each(|agent| queue.add(agent));
        }
        self.run(&origin, options, None, queue, known.nodes.len(), on_progress)
    }

    /// Has the path records asked for again if they did not come, or if their source is now silent.
    pub fn forget_doubtful_paths(&mut self, options: &Options) {
        let Self { origin: Some(origin), driver, paths, .. } = self else { return };
        paths.take_if(|it| {
            it.warning.is_some() || !options.skip_sl && origin.manager_is_silent(driver)
        });
    }

    /// Clears those of the ports that are on this subnet. They come in the scan's order.
    pub fn clear(
        &mut self,
        ports: &[(&Node, &Port)],
        counters: CounterSet,
        report_late: ReportLate,
    ) -> Vec<PortCleared> {
        let mut queue = AgentQueue::new(self.origin.map_or(Lid(0), |origin| origin.port.lid));
        for (index, group) in ports.chunk_by(|a, b| a.0.guid == b.0.guid).enumerate() {
            let agents = Agent::all_of(NodeKey(index), group[0].0, |port| {
                let is_chosen = group.iter().any(|(_, chosen)| chosen.number == port.number);
                let clear = PortClear::new(
                    group[0].0.port_id(port),
                    port.reading()?,
                    counters,
                    report_late,
                );
                (is_chosen && port.subnet == self.number).then_some(clear)
            });
            agents.for_each(|agent| queue.add(agent));
        }
        let mut job = ClearJob { queue, paths: self.paths.get_or_insert_default() };
        let halt = self.driver.run(&mut job).err().unwrap_or(Halt::Interrupted);
        let unfinished = format!("clearing stopped because {halt}");
        job.queue.into_jobs().map(|(_, port)| port.finish(&unfinished)).collect()
    }

    fn run(
        &mut self,
        origin: &Origin,
        options: &Options,
        discovery: Option<Discovery>,
        queue: AgentQueue<PortRead>,
        known_nodes: usize,
        on_progress: &dyn Fn(Progress),
    ) -> SubnetScan {
        let mut path_request = None;
        if self.paths.is_none() {
            let now = self.driver.transport().now();
            path_request = Paths::request(origin, now, Tag::Paths).filter(|_| !options.skip_sl);
            self.paths = path_request.is_none().then(|| Paths::unasked(origin));
        }
        let (was_asked, paths) = (path_request.is_some(), &mut self.paths);
        let mut job =
            ScanJob { options, discovery, queue, paths, path_request, known_nodes, on_progress };
        let halt = self.driver.run(&mut job).err();

        let (mut nodes, problems) = job.discovery.map(Discovery::finish).unwrap_or_default();
        nodes
            .iter_mut()
            .flat_map(|node| &mut node.ports)
            .for_each(|port| port.subnet = self.number);
        let mut scan = Scan { nodes, problems, ..Scan::default() };
        let reads = job.queue.into_jobs().collect();
        if let Some(paths) = &mut self.paths {
            let is_new = was_asked && paths.manager == Manager::IgnoresPaths;
            if is_new && origin.manager_is_silent(&mut self.driver) {
                paths.manager = Manager::Missing;
            }
            scan.manager = paths.manager;
            scan.warnings.extend(paths.warning.clone());
        }
        SubnetScan { scan, reads, halt }
    }
}
