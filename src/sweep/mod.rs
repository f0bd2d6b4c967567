//! Scans and clears subnets: requests in, a [`Scan`] out.
//!
//! Every port in scope ends up read, or named in a problem.

mod agents;
mod builder;
mod clear;
mod directed;
mod discovery;
mod driver;
mod error;
mod hints;
mod keys;
mod managers;
mod options;
mod origin;
mod paths;
mod physical;
mod read;
mod routes;
mod scan_job;
mod scope;
mod subnet;
mod survey;
#[cfg(test)]
mod tests;
mod topology;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rayon::prelude::*;
use tracing::debug;

pub use clear::{Clearing, PortCleared, ReportLate};
pub use error::Error;
pub use keys::PortKeys;
pub use options::{Details, MAX_SMP_WINDOW, Options};
pub use scope::Scope;
pub use topology::Topology;

use crate::model::{Counter, Guid, Port, ProblemKind, Scan, Source};
use crate::transport::{PortError, Transport};
use builder::ScanBuilder;
use driver::{Driver, Halt};
use origin::{LocateError, Origin};
use physical::PhysicalScan;
use subnet::Subnet;

/// During a pause at least this long, the local ports are closed, so that their drivers can be restarted.
const SHORTEST_CLOSED_PAUSE: Duration = Duration::from_millis(500);

/// How far a scan has come. The totals grow while nodes are being discovered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The nodes found so far.
    pub nodes: usize,
    /// Their ports that are to be read.
    pub ports: usize,
    /// Those of them that are done.
    pub ports_read: usize,
}

/// Scans from one or more local ports, as often as it is asked to.
pub struct Sweeper {
    subnets: Vec<Subnet>,
    /// The choice of what to read may be changed between scans. Changes to timeouts, windows and keys are
    /// ignored.
    pub options: Options,
    on_progress: Box<dyn Fn(Progress) + Send + Sync>,
    /// The physical layer as it was last read, and when.
    physical: Option<(Instant, PhysicalScan)>,
    /// When the forwarding tables were last read.
    routes_read: Option<Instant>,
}

impl Sweeper {
    /// Setting `stop` ends whatever is going on, and lets nothing more be sent.
    pub fn new(
        transports: Vec<Box<dyn Transport>>,
        options: Options,
        stop: Arc<AtomicBool>,
    ) -> Self {
        let subnets = (0..=u8::MAX).zip(transports).map(|(number, transport)| {
            Subnet::new(number, Driver::new(transport, &options, Arc::clone(&stop)))
        });
        Self {
            subnets: subnets.collect(),
            options,
            on_progress: Box::new(drop),
            physical: None,
            routes_read: None,
        }
    }

    pub fn on_progress(&mut self, report: impl Fn(Progress) + Send + Sync + 'static) {
        self.on_progress = Box::new(report);
    }

    /// Finds the nodes and links of every subnet as `topology` says, and reads the ports in scope.
    pub fn scan_on(&mut self, topology: Topology) -> Result<Scan, Error> {
        let started = self.now()?;
        let mut located = ScanBuilder::default();
        self.locate(&mut located)?;
        self.pass_over_shared_subnets();
        let routed = self.follow_route(&mut located)?;
        let mut builder = self.find_and_read(topology, &located, routed)?;
        self.add_managers(&mut builder, topology);
        if survey::have_managers_changed(&builder, topology) {
            // Only a full discovery shows which ports run a manager, and which master each port names.
            builder = self.find_and_read(Topology::Discover, &located, routed)?;
            self.add_managers(&mut builder, Topology::Discover);
        }
        self.add_routes(&mut builder, started.0);
        if self.options.phy && builder.halt.is_none() {
            let known =
                if let Topology::Confirm(known) = topology { known } else { &Scan::default() };
            self.add_physical(&mut builder, known, started.0);
        }
        self.finish(builder, started)
    }

    /// The time on the transports' clock. It differs from this host's time only on a simulated subnet.
    pub fn time(&self) -> Result<Timestamp, Error> {
        Ok(self.now()?.1)
    }

    /// Waits on the transports' clocks. Returns `false` if it was told to stop, or the deadline passed.
    pub fn pause(&mut self, length: Duration) -> bool {
        let end = |subnet: &Subnet| subnet.driver.transport.now().checked_add(length);
        let ends: Vec<_> = self.subnets.iter().map(end).collect();
        if length >= SHORTEST_CLOSED_PAUSE {
            self.subnets.iter_mut().for_each(|subnet| subnet.driver.transport.close());
        }
        self.subnets.iter_mut().zip(ends).all(|(subnet, end)| {
            // A failure of the local port does not end the run here. The next scan reports it.
            matches!(subnet.driver.wait_until(end), Ok(()) | Err(Halt::Port(_)))
        })
    }

    /// Clears [`Clearing::ports`], and returns what came of each, in the order of the ports.
    pub fn clear(
        &mut self,
        scan: &Scan,
        what: Clearing,
        report_late: ReportLate,
    ) -> Vec<PortCleared> {
        let (ports, counters) = (Vec::from_iter(what.ports(scan)), what.counters(&self.options));
        let results =
            self.each(|subnet, options, _| subnet.clear(options, &ports, counters, report_late));
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        results.sort_by_key(|result| result.id);
        results
    }

    fn now(&self) -> Result<(Instant, Timestamp), Error> {
        let transport = &self.subnets.first().ok_or(Error::NoLocalPort)?.driver.transport;
        Ok((transport.now(), transport.wall_time()))
    }

    /// Asks each local port about itself. It is an error only if none of them answers.
    fn locate(&mut self, builder: &mut ScanBuilder) -> Result<(), Error> {
        let results = self.each(|subnet, options, _| {
            subnet.origin = None;
            Origin::locate(&mut subnet.driver, &options.port_keys)
                .map(|origin| subnet.origin = Some(origin))
        });
        let (total, mut errors) = (results.len(), Vec::new());
        for (index, result) in results.into_iter().enumerate() {
            match result {
                Ok(()) => {}
                Err(LocateError::Halted(halt)) => builder.halt = Some(halt),
                Err(LocateError::Failed(error)) => {
                    let cause = error.to_string().replace('\n', ". ");
                    let message = format!(
                        "subnet or plane {} of {total} was not scanned: {cause}",
                        index + 1
                    );
                    builder.report(ProblemKind::Address, message);
                    errors.push(error);
                }
            }
        }
        if errors.len() == total { errors.into_iter().next().map_or(Ok(()), Err) } else { Ok(()) }
    }

    fn pass_over_shared_subnets(&mut self) {
        if self.subnets.len() == 1 {
            return;
        }
        // A subnet is identified by its manager's GUID. The planes of a multi-plane adapter have the same
        // manager but share no switch, so the plane number is part of the identity.
        let identities = self.each(|Subnet { origin, driver, .. }, _, _| {
            let Origin { endpoint, .. } = origin.as_ref()?;
            let plane = endpoint.is_plane.then_some(endpoint.name.number);
            Some((origin.as_ref()?.manager_guid(driver)?, plane))
        });
        for (index, (subnet, identity)) in self.subnets.iter_mut().zip(&identities).enumerate() {
            subnet.is_shared = identity.is_some() && identities[..index].contains(identity);
            subnet.is_distinct = matches!(identity, Some((_, None)));
        }
    }

    fn follow_route(&mut self, builder: &mut ScanBuilder) -> Result<Option<Guid>, Error> {
        let Some(route) = self.options.scope.route_to_follow() else { return Ok(None) };
        let mut located =
            self.subnets.iter_mut().filter_map(|it| Some((it.origin.as_ref()?, &mut it.driver)));
        let Some((origin, driver)) = located.next() else { return Ok(None) };
        match origin.follow(driver, route, &self.options.port_keys) {
            Ok(node) => Ok(Some(node)),
            Err(LocateError::Failed(error)) => Err(error),
            Err(LocateError::Halted(halt)) => {
                builder.halt = Some(halt);
                Ok(None)
            }
        }
    }

    fn name_and_select(
        &self,
        builder: &mut ScanBuilder,
        routed: Option<Guid>,
    ) -> Result<(), Error> {
        builder.scan.rename(&self.options.names);
        for node in &mut builder.scan.nodes {
            node.kept_name = self.options.kept_names.get(&node.guid).cloned();
        }
        self.options.scope.apply_with(&mut builder.scan, routed, builder.halt.is_some())
    }

    /// Adds the physical layer to the scan. The subnets are read one after the other, because the planes of
    /// an adapter are one node, which should get one request at a time.
    fn add_physical(&mut self, builder: &mut ScanBuilder, known: &Scan, now: Instant) {
        let is_recent = |(time, _): &(Instant, _)| now - *time < self.options.phy_period;
        let (time, found) = self.physical.take().filter(is_recent).unwrap_or_else(|| {
            let mut found = PhysicalScan::default();
            let read = |it: &mut Subnet| {
                it.read_physical(&self.options, [&builder.scan, known], &mut found)
            };
            builder.halt = self.subnets.iter_mut().try_for_each(read).err();
            (now, found)
        });
        found.add_to(&mut builder.scan);
        let is_reused = builder.halt.is_none() && !self.options.phy_period.is_zero();
        self.physical = is_reused.then_some((time, found));
    }

    fn finish(
        &mut self,
        builder: ScanBuilder,
        started: (Instant, Timestamp),
    ) -> Result<Scan, Error> {
        let mut scan = builder.finish();
        (scan.started, scan.duration) = (started.1, self.now()?.0 - started.0);
        if scan.source == Source::Discovery {
            scan.discovered = Some(scan.started);
        }
        scan.discovered = scan.discovered.filter(|_| scan.has_only_dead_ends());
        self.add_origins(&mut scan);
        scan.asked_for = self.options.asked_for();
        if self.options.fec && scan.has_counters() && !scan.ports().any(|(_, port)| has_fec(port)) {
            scan.warn("no port in scope gave FEC counters".to_owned());
        }
        for Subnet { driver, .. } in &mut self.subnets {
            scan.simulated |= driver.transport.is_simulated();
            scan.requests += std::mem::take(&mut driver.requests);
        }
        debug!(nodes = scan.nodes.len(), problems = scan.problems.len(), scan.requests, ?scan.duration, "scan ended");
        Ok(scan)
    }

    /// Records the local ports that the scan was made from, and this host's other active ports that it did
    /// not find, which must be on other subnets.
    fn add_origins(&self, scan: &mut Scan) {
        let origins = self.subnets.iter().filter_map(|subnet| subnet.origin.as_ref());
        scan.origins = origins.clone().map(Origin::record).collect();
        for other in origins.take(1).flat_map(|origin| &origin.endpoint.others) {
            if !scan.found_all_nodes() || scan.all_ports().any(|(_, port)| port.guid == other.guid)
            {
                continue;
            }
            if other.needs_smi_device {
                scan.warn(PortError::NoSmi { port: other.name.clone() }.line());
            }
            scan.unscanned.push(other.name.clone());
        }
    }

    /// Does some work on every subnet at once. Each has a thread of its own, as it mostly waits.
    fn each<R: Send>(
        &mut self,
        work: impl Fn(&mut Subnet, &Options, &dyn Fn(Progress)) -> R + Sync,
    ) -> Vec<R> {
        let Self { subnets, options, on_progress, .. } = self;
        let parts = Mutex::new(vec![Progress::default(); subnets.len()]);
        let run = |subnet: &mut Subnet| {
            let index = usize::from(subnet.number);
            work(subnet, options, &|progress| {
                let mut parts = parts.lock().unwrap_or_else(PoisonError::into_inner);
                parts[index] = progress;
                let sum = |field: fn(&Progress) -> usize| parts.iter().map(field).sum();
                let (nodes, ports) = (sum(|it| it.nodes), sum(|it| it.ports));
                on_progress(Progress { nodes, ports, ports_read: sum(|it| it.ports_read) });
            })
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(subnets.len());
        match (subnets.len() > 1).then(|| pool.build()) {
            Some(Ok(pool)) => {
                pool.install(|| subnets.par_iter_mut().with_max_len(1).map(run).collect())
            }
            _ => subnets.iter_mut().map(run).collect(),
        }
    }
}

fn has_fec(port: &Port) -> bool {
    port.total(Counter::FecUncorrectableBlocks).is_some()
}
