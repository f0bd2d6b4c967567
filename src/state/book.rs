//! The cases of a fabric, and what is forgotten once no case needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Case, CaseKey, DAY, RETENTION, State, links};
use crate::model::{
    Basis, CableId, Closure, Guid, Kind, Node, Policy, Port, PortId, PortNumber, Severity,
};

const MOST_PAST_OF_A_CABLE: usize = 20;
const MOST_PAST: usize = 20_000;

/// The cases that follow from the facts under one policy. A closed case stays until it is told of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Book {
    pub policy: Arc<Policy>,
    pub cases: BTreeMap<CaseKey, Case>,
}

/// Which run has given the site's book its policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PolicySource {
    /// None: the state is from a file that does not say how it was judged.
    #[default]
    Unknown,
    /// The last run, since there has been no whole scan yet.
    PartialScan,
    WholeScan,
}

/// What the runs with `--alert changes` have told. Every run moves its cases on by the policy of
/// the last such run, so another run's flags can neither hide news from them nor invent any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mail {
    pub book: Book,
    /// What they have told could not be read.
    pub gaps: BTreeSet<Gap>,
    pub last_run: Timestamp,
}

/// Something that could not be read, in terms that stay the same from scan to scan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Node(Guid, Option<PortNumber>),
    /// With the message of a problem of the whole scan.
    Scan(String),
}

impl Mail {
    /// The first run with `--alert changes` tells of all that is open.
    pub fn starting_with(site: &Book) -> Self {
        let open = site.cases.iter().filter(|(_, case)| case.closed.is_none());
        let cases = open.map(|(key, case)| (*key, Case { told: None, ..case.clone() })).collect();
        Self { book: Book { cases, policy: Arc::clone(&site.policy) }, ..Self::default() }
    }
}

impl Book {
    /// Notes that these cases have been told of, and returns those that are thereby finished.
    pub fn acknowledge(&mut self, was_told: impl Fn(&Case) -> bool, now: Timestamp) -> Vec<Case> {
        let told = self.cases.values_mut().filter(|case| case.closed.is_none() && was_told(case));
        told.for_each(Case::acknowledge);
        // A fault that has ended with its link is news if it returns.
        let missing = self.cases.values().filter(|case| case.kind == Kind::LinkMissing);
        let missing: FxHashSet<_> = missing.map(|case| case.cable()).collect();
        for case in self.cases.values_mut().filter(|it| missing.contains(&it.cable())) {
            case.told.take_if(|_| matches!(case.closed, Some((Closure::Superseded, _))));
        }
        let is_finished = |case: &Case| match case.closed {
            None => false,
            // The limits may change back, and the case then goes on where it was.
            Some((Closure::Superseded, at)) if !case.is_harmless() && !case.is_on_totals() => {
                now.duration_since(at) >= DAY
            }
            Some((_, at)) => was_told(case) || now.duration_since(at) >= RETENTION,
        };
        self.cases.extract_if(.., |_, case| is_finished(case)).map(|(_, case)| case).collect()
    }
}

impl State {
    /// The site's book takes the report of each run as told, so its news is that of the last scan.
    pub(super) fn turn_page(&mut self) {
        let mut closed = self.book.acknowledge(|_| true, self.now());
        closed.retain(|case| case.peak.severity > Severity::Info);
        let is_old = |case: &Case| {
            case.closed.is_none_or(|(_, at)| self.clock.settled.duration_since(at) >= RETENTION)
        };
        if closed.is_empty() && !self.past.first().is_some_and(is_old) {
            return;
        }
        let mut counts = FxHashMap::<_, usize>::default();
        let newest_first = closed.iter().rev().chain(self.past.iter().rev());
        let kept = newest_first.filter(|case| !is_old(case)).filter(|case| {
            let count = counts.entry(case.cable()).or_default();
            *count += 1;
            *count <= MOST_PAST_OF_A_CABLE
        });
        let mut past = Vec::from_iter(kept.take(MOST_PAST).cloned());
        for case in &mut past {
            let finding = &mut case.finding;
            (finding.evidence, finding.cause, finding.action, case.last_period) =
                Default::default();
        }
        past.reverse();
        self.past = past.into();
    }

    /// Takes these cases as they are.
    pub fn accept(&mut self, accepted: &[&Case]) {
        self.close(accepted, (Closure::Accepted, self.now()));
        accepted.iter().for_each(|case| self.accept_managers(case));
        for case in accepted.iter().filter(|case| case.kind == Kind::Renamed) {
            case.ends.iter().take(1).for_each(|end| self.accept_name(end.node));
        }
    }

    /// Closes these cases, and forgets the increases that would open them again.
    pub(super) fn close(&mut self, cases: &[&Case], closure: (Closure, Timestamp)) {
        let keys = FxHashSet::from_iter(cases.iter().map(|it| it.key()));
        for case in self.books_mut().flat_map(|book| book.cases.values_mut()) {
            if case.closed.is_none() && keys.contains(&case.key()) {
                case.closed = Some(closure);
            }
        }
        for case in cases.iter().filter(|case| case.is_on_errors()) {
            let periods = case.cable().and_then(|it| Arc::make_mut(&mut self.periods).get_mut(&it));
            for tally in periods.into_iter().flatten().flat_map(|period| &mut period.ends) {
                tally.counts = tally.counts.without(&tally.counts.only(case.counters));
                if case.kind == Kind::LinkBer {
                    tally.lost_symbols = 0;
                }
            }
        }
    }

    /// Forgets nodes that cannot be reached, such as a part of the subnet that was taken away.
    pub fn forget_unreached(&mut self, is_meant: impl Fn(&Node) -> bool) -> usize {
        let unreached = self.cut_off.iter().filter_map(|&guid| self.fabric.node(guid));
        let meant: FxHashSet<_> = unreached.filter(|it| is_meant(it)).map(|it| it.guid).collect();
        if meant.is_empty() {
            return 0;
        }
        let places = self.fabric.all_ports().filter(|(node, _)| meant.contains(&node.guid));
        self.former_ports = links::scan_of(self.former_ports.all_ports().chain(places)).into();
        let fabric = Arc::make_mut(&mut self.fabric);
        fabric.nodes.retain(|node| !meant.contains(&node.guid));
        for port in fabric.nodes.iter_mut().flat_map(|node| &mut node.ports) {
            port.peer.take_if(|far| meant.contains(&far.node));
        }
        self.cut_off.retain(|guid| !meant.contains(guid));
        self.unread.retain(|id| !meant.contains(&id.node));
        meant.len()
    }

    /// Drops the facts that no case needs any more. `named` knows the ports that only `--expect` has.
    pub fn forget_unneeded<'a>(&mut self, named: impl Fn(PortId) -> Option<(&'a Node, &'a Port)>) {
        let (now, settled) = (self.now(), self.clock.settled);
        self.mail.take_if(|mail| settled.duration_since(mail.last_run) >= RETENTION);
        // Harmless cases can be many. The site keeps those that its next report would show.
        let least = self.book.policy.least_notable();
        self.book.cases.retain(|_, case| {
            let is_shown = case.basis != Basis::Increases || case.last_seen >= now;
            case.severity >= least || case.closed.is_none() && is_shown
        });
        if let Some(Mail { book, .. }) = &mut self.mail {
            book.cases.retain(|_, case| case.severity >= book.policy.least_notable());
        }

        let cases = || self.books().flat_map(|book| book.cases.values());
        let open = cases().filter(|case| case.closed.is_none());
        let on_links = open.filter(|it| matches!(it.kind, Kind::LinkMissing | Kind::LinkDegraded));
        let on_links: FxHashSet<CableId> = on_links.filter_map(|case| case.cable()).collect();
        let ends = cases().flat_map(|case| case.ends.iter().copied());
        let ends =
            ends.chain(self.managers.change.iter().flat_map(|change| change.from.iter().copied()));
        let ends = ends.chain(self.periods.keys().flat_map(|cable| cable.pair()));
        let ends = ends.filter(|&id| self.fabric.port(id).is_none());
        let ends = BTreeSet::from_iter(ends.chain(on_links.iter().flat_map(|cable| cable.pair())));
        let places = ends.into_iter().filter_map(|id| self.former_ports.port(id).or(named(id)));
        self.former_ports = links::scan_of(places).into();
        self.former_links.retain(|cable, _| on_links.contains(cable));
    }
}
