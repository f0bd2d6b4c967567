//! What is remembered from one scan to the next: each port's last reading, where it led, and
//! the findings.
//!
//! [`History::advance`] is the one rule by which that changes. Whatever a run did not both see and
//! report is kept for a later run.

mod baseline;
mod cabling;
mod changes;
mod findings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

pub use baseline::{Baseline, Notes};
pub use cabling::{Cabling, Reference};
pub use changes::{ChangeKind, LinkChange, compare_links, is_wanted};
pub use findings::{FindingLog, RETENTION};

use crate::model::{
    BitErrors, Counter, CounterSet, Guid, Increases, Physical, Port, PortId, Read, Scan, Source,
};

/// What a run's report can tell of. The rest stays new until a run that does tell of it.
#[derive(Clone, Copy, Debug)]
pub struct Reported {
    pub counters: CounterSet,
    /// Whether it tells of whole cables: their far ends, and links that came, went or slowed down.
    pub cables: bool,
}

impl Reported {
    pub const ALL: Self = Self { counters: CounterSet::ALL, cables: true };
}

/// What earlier scans have shown. Ports are known by node GUID and port number alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub cabling: Arc<Cabling>,
    /// When the cabling was last discovered as a whole. `None` if a scan may not build on it.
    pub discovered: Option<Timestamp>,
    pub baselines: FxHashMap<PortId, Baseline>,
    /// The last counts of each port's physical layer, which not every scan reads.
    pub bit_errors: FxHashMap<PortId, Arc<Physical>>,
    /// What those had risen by when they were read, for the rounds that do not read them again.
    pub bit_error_rises: FxHashMap<PortId, Option<Box<BitErrors>>>,
    pub findings: Arc<FindingLog>,
    /// The ports that the last scan to try had a problem with, or did not reach.
    pub unread: BTreeSet<PortId>,
}

impl History {
    /// The history that a saved scan stands for: the scan itself, overlaid with what it carries.
    pub fn resume(scan: &Scan, carried: &Self, names: &HashMap<Guid, String>) -> Self {
        let mut cabling = Cabling::default().advance(scan, &[], true);
        cabling.overlay(&carried.cabling);
        cabling.note_dead_ends(scan);
        cabling.rename(names);
        let read = scan.all_ports().filter_map(|(node, port)| {
            Some((node.port_id(port), Baseline::new(Arc::clone(port.reading()?))))
        });
        let baselines = read.chain(carried.baselines.clone()).collect();
        let mut findings = Arc::clone(&carried.findings);
        if !names.is_empty() {
            Arc::make_mut(&mut Arc::make_mut(&mut findings).ends).rename(names);
        }
        cabling.note_lost_links(findings.missing_links(), &findings.ends);
        let bit_errors = bit_errors_of(scan).chain(carried.bit_errors.clone()).collect();
        let discovered = carried.discovered_by(scan);
        let (cabling, bit_error_rises) = (cabling.into(), FxHashMap::default());
        let unread = carried.unread_after(scan, &carried.cabling);
        Self { cabling, discovered, baselines, bit_errors, bit_error_rises, findings, unread }
    }

    /// The ports that are unread once it has taken in `scan`. `cabling` has the links that are
    /// still thought to be there.
    pub fn unread_after(&self, scan: &Scan, cabling: &Cabling) -> BTreeSet<PortId> {
        let places: FxHashSet<_> = scan.problems.iter().map(|it| (it.node, it.port)).collect();
        let failed = scan.all_ports().filter(|(node, port)| {
            let has_problem = |number| places.contains(&(Some(node.guid), number));
            port.is_judged()
                && (port.read == Read::Failed
                    || has_problem(None)
                    || has_problem(Some(port.number)))
        });
        let failed = failed.map(|(node, port)| node.port_id(port));
        let is_left_out = |id: &PortId| scan.port(*id).is_none_or(|(_, port)| !port.is_judged());
        match scan.is_partial() {
            true => failed.chain(self.unread.iter().copied().filter(is_left_out)).collect(),
            false => failed.chain(cabling.links().flatten().filter(is_left_out)).collect(),
        }
    }

    /// When the cabling was last discovered, once it has taken in `scan`.
    pub fn discovered_by(&self, scan: &Scan) -> Option<Timestamp> {
        let is_narrowed = scan.is_partial() && scan.source != Source::Cache;
        if is_narrowed { self.discovered } else { scan.discovered }
    }

    /// The links and the counters as the next scan would find them if nothing had happened.
    pub fn as_scan(&self) -> Scan {
        let mut nodes = Vec::from_iter(self.cabling.nodes().cloned());
        for node in &mut nodes {
            for port in &mut node.ports {
                let id = PortId { node: node.guid, port: port.number };
                port.read = self
                    .baselines
                    .get(&id)
                    .and_then(Baseline::expected)
                    .map_or(Read::None, Read::Ok);
                port.peer.take_if(|far| self.cabling.is_unreached([id, *far]));
            }
        }
        let mut scan = Scan { nodes, discovered: self.discovered, ..Scan::default() };
        scan.sort();
        scan
    }

    /// The same, with the adapters known by the GUIDs that they have in `scan`.
    pub fn matched_to(self: &Arc<Self>, scan: &Scan) -> Arc<Self> {
        match self.cabling.matched_to(scan) {
            same if Arc::ptr_eq(&same, &self.cabling) => Arc::clone(self),
            cabling => Self { cabling, ..Self::clone(self) }.into(),
        }
    }

    /// The increase of every port of `scan` that has a baseline here.
    pub fn increases(&self, scan: &Scan) -> Increases {
        let went_down = |id: PortId| {
            let before = self.baselines.get(&id)?.reading.counters.get(Counter::LinkDowned);
            Some(scan.port(id)?.1.total(Counter::LinkDowned) > before)
        };
        let ports = scan.all_ports().filter_map(|(node, port)| {
            let (id, far_end_fell) = (node.port_id(port), port.peer.and_then(went_down));
            let baseline = self.baselines.get(&id)?;
            let mut increase = baseline.increase(port.reading()?, far_end_fell == Some(true));
            increase.bit_errors = self.bit_error_rise(id, port);
            Some((id, Box::new(increase)))
        });
        ports.collect()
    }

    fn bit_error_rise(&self, id: PortId, port: &Port) -> Option<Box<BitErrors>> {
        let (earlier, now) = (self.bit_errors.get(&id)?, port.physical.as_ref()?);
        match self.bit_error_rises.get(&id).filter(|_| Arc::ptr_eq(earlier, now)) {
            Some(last) => last.clone(),
            None => Some(now.phy.as_ref()?.errors.since(&earlier.phy.as_ref()?.errors).into()),
        }
    }

    /// The history after a run that found these increases, link changes and findings in `scan`.
    pub fn advance(
        &self,
        scan: &Scan,
        increases: &Increases,
        changes: &[LinkChange],
        findings: Arc<FindingLog>,
        reported: Reported,
    ) -> Self {
        let mut baselines = self.baselines.clone();
        for (node, port) in scan.all_ports().filter(|(_, port)| port.is_judged()) {
            let (id, Some(reading)) = (node.port_id(port), port.reading()) else { continue };
            let earlier = self.baselines.get(&id).zip(increases.get(&id).map(Box::as_ref));
            baselines.insert(id, Baseline::after(reading, earlier, reported.counters));
        }
        let cabling = Arc::new(self.cabling.advance(scan, changes, reported.cables));
        baselines.retain(|id, baseline| {
            let age = scan.started.duration_since(baseline.reading.at.wall);
            age < RETENTION || cabling.node(id.node).is_some() || scan.node(id.node).is_some()
        });
        let mut bit_errors = self.bit_errors.clone();
        bit_errors.extend(bit_errors_of(scan).filter(|_| reported.cables));
        bit_errors.retain(|id, _| baselines.contains_key(id));
        let rise = |(id, _)| (id, increases.get(&id).and_then(|it| it.bit_errors.clone()));
        let bit_error_rises = bit_errors_of(scan).map(rise).collect();
        // Links that changed unreported stay as they were, although their baselines move on.
        let discovered = self.discovered_by(scan).filter(|_| reported.cables);
        let unread = self.unread_after(scan, &cabling);
        Self { cabling, discovered, baselines, bit_errors, bit_error_rises, findings, unread }
    }

    /// Notes which counters of a port were cleared after `scan` read it, and which may have been.
    pub fn note_clearing(&mut self, scan: &Scan, id: PortId, counters: [CounterSet; 2]) {
        let Some(reading) = scan.port(id).and_then(|(_, port)| port.reading()) else { return };
        let unnoted = || Baseline::new(Arc::clone(reading));
        self.baselines.entry(id).or_insert_with(unnoted).note_clearing(counters);
    }
}

fn bit_errors_of(scan: &Scan) -> impl Iterator<Item = (PortId, Arc<Physical>)> {
    let ports = scan.all_ports().filter(|(_, port)| port.is_judged() && port.phy().is_some());
    ports.filter_map(|(node, port)| Some((node.port_id(port), port.physical.clone()?)))
}
