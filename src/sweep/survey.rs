//! What is asked of a subnet as a whole once its links are known: its managers and its routes.

use std::time::Instant;

use itertools::Itertools;

use super::builder::ScanBuilder;
use super::directed::Directed;
use super::driver::Halt;
use super::subnet::Subnet;
use super::{Error, Options, Sweeper, Topology, managers, routes};
use crate::model::{
    Outcome, PortId, ProblemKind, Routes, Routing, Scan, Source, SubnetManager, Trace,
};

impl Subnet {
    fn directed<'a>(&'a mut self, scan: &'a Scan, options: &'a Options) -> Option<Directed<'a>> {
        let origin = self.origin.as_ref().filter(|_| !self.is_shared)?;
        Some(Directed::new(scan, origin, &mut self.driver, &options.port_keys))
    }
}

/// Whether a scan that took its links from an earlier one has found other managers than that.
pub(super) fn have_managers_changed(builder: &ScanBuilder, topology: Topology) -> bool {
    let (Topology::Confirm(known) | Topology::Trust(known)) = topology else { return false };
    let roles = |scan: &Scan| {
        Some(Vec::from_iter(scan.managers.as_ref()?.iter().map(|it| (it.port, it.is_master()))))
    };
    let is_other =
        roles(&builder.scan).zip(roles(known)).is_some_and(|(now, before)| now != before);
    is_other && builder.halt.is_none() && builder.scan.source != Source::Discovery
}

impl Sweeper {
    pub(super) fn add_managers(&mut self, builder: &mut ScanBuilder, topology: Topology) {
        let known = match topology {
            // The links of a topology file are not checked, so a directed route along them could end at any
            // node.
            Topology::Given(_) => return,
            Topology::JustFound(known) => return builder.scan.managers.clone_from(&known.managers),
            Topology::Confirm(known) | Topology::Trust(known) => {
                known.managers.as_deref().unwrap_or_default()
            }
            Topology::Discover => &[],
        };
        if !self.options.managers || self.options.skip_sl || builder.halt.is_some() {
            return;
        }
        let scan = &builder.scan;
        let found = self.each(|subnet, options, _| {
            let (number, followed) =
                (subnet.number, subnet.origin.as_ref().map(|it| it.port.sm_lid));
            let Some((mut directed, followed)) = subnet.directed(scan, options).zip(followed)
            else {
                return Ok(Vec::new());
            };
            managers::read(&mut directed, number, (known, followed))
        });
        match found.into_iter().collect::<Result<Vec<Vec<SubnetManager>>, Halt>>() {
            Ok(found) => builder.scan.managers = Some(found.concat()),
            Err(halt) => builder.halt = Some(halt),
        }
    }

    pub(super) fn add_routes(&mut self, builder: &mut ScanBuilder, now: Instant) {
        let is_recent = self.routes_read.is_some_and(|then| now - then < self.options.phy_period);
        if !self.options.routes || is_recent || builder.halt.is_some() {
            return;
        }
        let scan = &builder.scan;
        let found = self.each(|subnet, options, _| {
            let number = subnet.number;
            subnet
                .directed(scan, options)
                .map(|mut directed| routes::check_all(&mut directed, number))
        });
        let found = match found.into_iter().flatten().collect::<Result<Vec<_>, Halt>>() {
            Ok(found) => found,
            Err(halt) => return builder.halt = Some(halt),
        };
        let complete = scan.found_all_nodes() && found.iter().all(|it| it.problems.is_empty());
        if !scan.found_all_nodes() {
            builder.report(
                ProblemKind::Details,
                "not every route was checked, since not every node was found".into(),
            );
        }
        let routing = found.iter().map(|it| it.routing).max().unwrap_or_default();
        let mut routes = Routes { routing, complete, faults: Vec::new() };
        for found in found {
            routes.faults.extend(found.faults);
            builder.scan.problems.extend(found.problems);
            for (id, load) in found.loads {
                builder
                    .scan
                    .port_mut(id)
                    .into_iter()
                    .for_each(|port| port.settings.routes = Some(load));
            }
        }
        (builder.scan.routes, self.routes_read) = (Some(routes), complete.then_some(now));
    }

    /// Follows the forwarding tables between each pair of ports, on the links of `scan`.
    pub fn trace(
        &mut self,
        scan: &Scan,
        pairs: &[[PortId; 2]],
    ) -> Result<(Vec<Trace>, Routing), Error> {
        if self.subnets.iter().all(|subnet| subnet.origin.is_none()) {
            self.locate(&mut ScanBuilder::default())?;
        }
        let found = self.each(|subnet, options, _| {
            let mut directed = subnet.directed(scan, options)?;
            let own =
                Vec::from_iter(pairs.iter().copied().filter(|pair| directed.reaches(pair[0])));
            (!own.is_empty()).then(|| routes::trace(&mut directed, &own))
        });
        let (found, halts): (Vec<_>, Vec<_>) = found.into_iter().flatten().partition_result();
        let why = halts.first().map_or("no local port reaches it".to_owned(), |halt| {
            format!("the search stopped because {halt}")
        });
        let trace = |&ends: &[PortId; 2]| {
            let trace =
                found.iter().flat_map(|(traces, _)| traces).find(|trace| trace.ends == ends);
            trace.cloned().unwrap_or_else(|| Trace {
                ends,
                links: Vec::new(),
                outcome: Outcome::Unknown(why.clone()),
            })
        };
        Ok((
            pairs.iter().map(trace).collect(),
            found.iter().map(|it| it.1).max().unwrap_or_default(),
        ))
    }
}
