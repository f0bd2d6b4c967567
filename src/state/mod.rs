//! What is remembered of a fabric: facts about all of it, and the cases that follow from them.
//!
//! [`State::observe`] takes in a scan. It records facts alone, so no flag of the run that made the
//! scan can lose one. The rules in `check` turn the facts into evidence, and [`step`] moves each
//! case on by that evidence. A run without a memory does the same on an empty state.

mod baseline;
mod book;
mod case;
mod clock;
mod identity;
mod links;
mod managers;
mod observe;
mod period;
mod record;
mod repairs;
mod series;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

pub use baseline::{Baseline, Notes};
pub use book::{Book, Gap, Mail, PolicySource};
pub use case::{Case, CaseKey, Evidence, Found, Level, step};
pub use clock::{Clock, HOUR, SHORTEST_WINDOW, in_milliseconds};
pub use links::{ChangeKind, Comparison, FormerLink, LinkChange, compare, matched_to, scan_of};
pub use managers::Managers;
pub use period::{Period, Tally};
pub use series::{AllSeries, Series};

use crate::model::{
    CableId, CounterSet, Counts, Guid, Increase, Increases, Node, Physical, Port, PortId,
    PortScope, Read, Reading, Repair, Scan, Selector,
};

/// How long increases are judged, and so how long a cable must be quiet for its errors to end.
pub const DAY: SignedDuration = SignedDuration::from_hours(24);

/// How long closed findings, and anything about hardware that is gone, are remembered.
pub const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);

/// All that is known of a fabric. Ports are known by node GUID and port number alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The last scan, as it was made.
    pub scan: Arc<Scan>,
    /// What the ports of that scan had counted since their baselines.
    pub increases: Arc<Increases>,
    /// How the links of that scan differed from the known ones. It is not saved.
    pub changes: Vec<LinkChange>,
    /// What that scan alone has added to the periods. It is not saved either.
    pub counted: Arc<Vec<(CableId, Period)>>,
    /// The nodes that were new in that scan.
    pub new_nodes: BTreeSet<Guid>,
    /// Whether that scan was the second of two that were made to measure rates.
    pub is_measurement: bool,

    /// Every node and link as it was last seen. Only the ports that the last scan read are in
    /// scope and have readings. After a whole scan without gaps, it is that very scan.
    pub fabric: Arc<Scan>,
    /// When the links were last discovered as a whole. `None` if a scan may not build on them.
    pub discovered: Option<Timestamp>,
    /// The ports that the last scan to try had a problem with, or did not reach.
    pub unread: BTreeSet<PortId>,
    /// The nodes that cannot be seen because the scanning host is cut off from them.
    pub cut_off: BTreeSet<Guid>,
    /// The links that are now missing or slower, as they were before.
    pub former_links: BTreeMap<CableId, FormerLink>,
    /// The ports that cases or increases name and the fabric lacks, as they were last seen.
    pub former_ports: Arc<Scan>,

    /// What the next reading of each port is compared with.
    pub baselines: Arc<FxHashMap<PortId, Baseline>>,
    /// The last counts of each port's physical layer, which not every scan reads.
    pub bit_errors: Arc<FxHashMap<PortId, Arc<Physical>>>,
    /// What each cable has counted lately, oldest first. A quiet cable has no entry.
    pub periods: Arc<BTreeMap<CableId, Vec<Period>>>,
    /// The daily samples of the last two weeks: of the ports that count errors, and of the physical layer.
    pub error_series: Arc<AllSeries>,
    pub phy_series: Arc<AllSeries>,
    /// Oldest first.
    pub repairs: Arc<Vec<Repair>>,
    pub managers: Managers,
    pub clock: Clock,

    /// The cases, by the limits of the last whole scan.
    pub book: Book,
    pub policy_source: PolicySource,
    /// The closed cases, oldest first.
    pub past: Arc<Vec<Case>>,
    /// The cases as the runs with `--alert changes` see them, once there has been such a run.
    pub mail: Option<Mail>,
    /// Whether runs read it from the place that they save it to.
    pub is_kept: bool,
}

/// The state after a first scan, before anything is judged.
impl From<Scan> for State {
    fn from(scan: Scan) -> Self {
        let mut state = Self::default();
        state.observe(scan.into(), CounterSet::EMPTY);
        state
    }
}

impl State {
    /// When the last scan started, to the millisecond that a saved scan keeps.
    pub fn now(&self) -> Timestamp {
        clock::in_milliseconds(self.scan.started)
    }

    pub fn is_empty(&self) -> bool {
        self.fabric.nodes.is_empty() && self.baselines.is_empty()
    }

    /// Whether every link of the subnet is known.
    pub fn is_whole(&self) -> bool {
        !self.is_empty() && !self.fabric.is_partial()
    }

    /// A node as it is, or else as it was last seen.
    pub fn node(&self, guid: Guid) -> Option<&Node> {
        self.fabric.node(guid).or_else(|| self.former_ports.node(guid))
    }

    /// A port as it is, or else as it was last seen.
    pub fn port(&self, id: PortId) -> Option<(&Node, &Port)> {
        self.fabric.port(id).or_else(|| self.former_ports.port(id))
    }

    /// The links that are gone, each with what is remembered of it.
    pub fn lost_links(&self) -> impl Iterator<Item = (CableId, &FormerLink)> {
        let links = self.former_links.iter().map(|(&cable, former)| (cable, former));
        links.filter(|(cable, _)| self.fabric.link(cable.pair()).is_none())
    }

    /// For each end of a link that is gone, the other end. Of several, the latest counts.
    pub fn lost_peers(&self) -> FxHashMap<PortId, PortId> {
        let mut lost = Vec::from_iter(self.lost_links().filter(|it| it.0.ends().len() == 2));
        lost.sort_by_key(|(_, former)| former.since);
        lost.iter().map(|it| it.0.pair()).flat_map(|[a, b]| [(a, b), (b, a)]).collect()
    }

    pub fn read_at(&self, id: PortId) -> Option<Timestamp> {
        Some(self.baselines.get(&id)?.reading.at.wall)
    }

    /// The periods of a cable that still count. One ends a day after its last increase, but only
    /// once the ports that counted it have been read again or are gone.
    pub fn recent_periods(&self, cable: CableId) -> impl Iterator<Item = &Period> + Clone {
        let periods = self.periods.get(&cable).into_iter().flatten();
        periods.filter(move |period| {
            let counting = period.tallies(cable).filter(|(_, tally)| !tally.is_empty());
            self.watched_until(counting.map(|(end, _)| end)).duration_since(period.end) < DAY
        })
    }

    /// The time up to which it is known what all these ports have counted.
    pub fn watched_until(&self, ports: impl Iterator<Item = PortId>) -> Timestamp {
        let present = ports.filter(|&id| self.fabric.port(id).is_some());
        present.filter_map(|id| self.read_at(id)).fold(self.now(), Timestamp::min)
    }

    /// The links and the counters as the next scan would find them if nothing had happened.
    pub fn as_expected(&self) -> Scan {
        let mut scan = self.with_readings(|baseline| baseline.expected());
        for node in &mut scan.nodes {
            // Older values of the physical layer may be from before a link-down.
            let is_fresh = node.firmware.as_ref().is_some_and(|it| it.read_at >= self.now());
            for port in &mut node.ports {
                let is_dead_end = |far: &mut PortId| {
                    let is_unread = |id| self.unread.contains(&id) && self.scan.port(id).is_none();
                    is_unread(*far) || is_unread(PortId { node: node.guid, port: port.number })
                };
                port.peer.take_if(is_dead_end);
                port.physical.take_if(|_| !is_fresh);
                port.scope = PortScope::In;
            }
        }
        let managers = self.scan.managers.clone().or_else(|| self.managers.as_listed(&scan));
        Scan { nodes: scan.nodes, discovered: self.discovered, managers, ..Scan::default() }
    }

    /// Every port with its last reading and increase, whichever scan that is from.
    pub fn whole(&self) -> (Arc<Scan>, Arc<Increases>) {
        if !self.scan.is_partial() {
            return (Arc::clone(&self.scan), Arc::clone(&self.increases));
        }
        let mut scan = self.with_readings(|baseline| Some(Arc::clone(&baseline.reading)));
        if self.is_whole() {
            // These concern what the last run was asked for, and not the fabric.
            scan.problems.retain(|problem| problem.node.is_some());
            scan.warnings.clear();
        }
        let mut increases = Increases::clone(&self.increases);
        for node in &mut scan.nodes {
            for port in &mut node.ports {
                let id = PortId { node: node.guid, port: port.number };
                if let Some(reading) = port.reading().filter(|_| !port.is_judged()) {
                    let zero = Increase::zero(Duration::ZERO, reading.counters.present());
                    increases.insert(id, zero.into());
                }
                if self.unread.contains(&id) {
                    port.read = Read::Failed;
                }
                if port.read != Read::None {
                    port.scope = PortScope::In;
                }
            }
        }
        (scan.into(), increases.into())
    }

    fn with_readings(&self, of: impl Fn(&Baseline) -> Option<Arc<Reading>>) -> Scan {
        let mut scan = Scan::clone(&self.fabric);
        for node in &mut scan.nodes {
            for port in &mut node.ports {
                let baseline = self.baselines.get(&PortId { node: node.guid, port: port.number });
                port.read = baseline.and_then(&of).map_or(Read::None, Read::Ok);
            }
        }
        scan
    }

    /// The fabric as it would be if no link had been lost.
    pub fn with_lost_links(&self) -> Scan {
        let ends = self.lost_links().flat_map(|(cable, former)| {
            let [a, b] = cable.pair();
            [(a, b), (b, a)].into_iter().filter_map(|(near, far)| {
                let (node, port) = self.port(near)?;
                Some((node, Port { peer: Some(far), link: former.link, ..port.without_counters() }))
            })
        });
        let ends = Vec::from_iter(ends);
        scan_of(self.fabric.all_ports().chain(ends.iter().map(|(node, port)| (*node, port))))
    }

    /// Lets a selector that names a serial number find the ports where it was last read.
    pub fn bind(&self, selector: &Selector) -> Selector {
        let modules =
            self.bit_errors.iter().filter_map(|(&id, it)| Some((id, it.module.as_ref()?)));
        selector.bound_to(modules)
    }

    /// Gives nodes their names from a node-name map.
    pub fn rename(&mut self, names: &HashMap<Guid, String>) {
        let is_due =
            |node: &Node| names.get(&node.guid).is_some_and(|it| node.alias.as_ref() != Some(it));
        self.change_nodes(is_due, |node| node.rename(names));
    }

    fn change_nodes(&mut self, is_due: impl Fn(&Node) -> bool, change: impl Fn(&mut Node)) {
        let is_shared = Arc::ptr_eq(&self.scan, &self.fabric);
        let separate = (!is_shared).then_some(&mut self.fabric);
        for scan in [&mut self.scan, &mut self.former_ports].into_iter().chain(separate) {
            if scan.nodes.iter().any(&is_due) {
                Arc::make_mut(scan).nodes.iter_mut().filter(|it| is_due(it)).for_each(&change);
            }
        }
        if is_shared {
            self.fabric = Arc::clone(&self.scan);
        }
    }

    /// Notes which counters of a port were cleared after its last reading, and which may have been.
    pub fn note_clearing(&mut self, id: PortId, counters: [CounterSet; 2]) {
        if let Some(baseline) = Arc::make_mut(&mut self.baselines).get_mut(&id) {
            baseline.note_clearing(counters);
        }
    }

    /// Notes the totals that a port had just before it was cleared, so that the errors which came
    /// after its last reading count at the next one.
    pub fn note_late(&mut self, id: PortId, totals: &Counts) {
        if let Some(baseline) = Arc::make_mut(&mut self.baselines).get_mut(&id) {
            baseline.note_late(totals);
        }
    }

    /// The book of the site, and that of the mail if there is one.
    pub fn books(&self) -> impl Iterator<Item = &Book> {
        [&self.book].into_iter().chain(self.mail.as_ref().map(|mail| &mail.book))
    }

    pub fn books_mut(&mut self) -> impl Iterator<Item = &mut Book> {
        [&mut self.book].into_iter().chain(self.mail.as_mut().map(|mail| &mut mail.book))
    }

    /// Every closed case that was a warning or worse, the newest first.
    pub fn closed_cases(&self) -> impl Iterator<Item = &Case> {
        let recent = self.book.cases.values().filter(|it| it.closed.is_some() && !it.is_harmless());
        let mut closed = Vec::from_iter(self.past.iter().chain(recent));
        closed.sort_by_key(|case| case.closed.map(|(_, at)| at));
        closed.into_iter().rev()
    }
}
