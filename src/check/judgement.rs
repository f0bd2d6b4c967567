//! All that the rules find in a state, as evidence for or against each case.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

use super::cable::Cable;
use super::rules::{self, Context};
use super::{
    Checked, CheckedPort, asymmetry, chassis, counted, firmware, managers, renamed, routes,
    settings, suspect, topology, trend,
};
use crate::model::{
    Basis, CableId, Closure, Finding, Kind, Manager, Policy, PortId, Read, Source, Topic,
};
use crate::state::{
    Book, Case, CaseKey, ChangeKind, DAY, Evidence, Found, LinkChange, RETENTION, State, step,
};

/// The findings of a whole state under one policy.
pub struct Judgement {
    pub checked: Checked,
    found: BTreeMap<CaseKey, Found>,
    /// The known counters of findings that have other counters too. Those others make the case.
    pub partly_known: Vec<Found>,
}

impl Judgement {
    /// If it `measures`, the rates of the last increases are taken over their own span.
    pub fn new(state: &State, policy: Arc<Policy>, measures: bool) -> Self {
        let checked = Checked::new(state, policy, measures);
        let (fabric, now, context) = (&*state.fabric, state.now(), Context::new(&checked));
        let mut all: Vec<_> = (state.periods.par_iter())
            .flat_map_iter(|(&cable, _)| counted::findings(state, cable, &context))
            .collect();
        let mut of_readings: Vec<_> = (fabric.nodes.par_iter())
            .flat_map_iter(|node| node.ports_in_scope().map(move |port| (node, port)))
            .filter(|(node, port)| fabric.is_first_end(node, port))
            .flat_map_iter(|it| {
                rules::diagnose(Cable::of_readings(&checked, checked.view(it)), &context)
            })
            .collect();
        of_readings.extend(managers::findings(state, &checked));
        of_readings.extend(settings::findings(&state.scan, &checked));
        of_readings.extend(state.scan.routes.iter().flat_map(|it| routes::findings(it, &checked)));
        of_readings.extend(firmware::findings(&checked));
        of_readings.extend(chassis::findings(&checked));
        of_readings.extend(renamed::findings(&checked));
        all.extend(of_readings.into_iter().map(|finding| Found::at(now, finding)));
        share_advice(&mut all);
        all.extend(topology::findings(state, &checked));
        suspect::advise(state, &checked, &mut all);
        trend::tell_growth(state, &checked, &mut all);
        all.extend(trend::findings(state, &checked).into_iter().map(|it| Found::at(now, it)));
        all.iter_mut().for_each(|found| checked.add_plan_to(&mut found.finding));
        let asymmetries = asymmetry::findings(&checked, all.iter().map(|found| &found.finding));
        all.extend(asymmetries.into_iter().map(|finding| Found::at(now, finding)));
        drop(context);

        let mut judgement = Self { checked, found: BTreeMap::new(), partly_known: Vec::new() };
        all.into_iter().for_each(|found| judgement.add(found));
        judgement
    }

    pub fn measures(&self) -> bool {
        self.checked.measures
    }

    /// Of two findings for one case, the worse speaks for it, and else the first.
    fn add(&mut self, mut other: Found) {
        let kept = match self.found.entry(CaseKey::of(&other.finding)) {
            Entry::Vacant(entry) => {
                entry.insert(other);
                return;
            }
            Entry::Occupied(entry) => entry.into_mut(),
        };
        let rank = |it: &Found| (it.finding.ignored_because.is_none(), it.finding.severity);
        if rank(&other) > rank(kept) {
            std::mem::swap(kept, &mut other);
        }
        if rank(kept).0 != rank(&other).0 {
            self.partly_known.push(other);
        } else if other.finding.former_bits_per_second.is_some() {
            kept.finding.former_bits_per_second = other.finding.former_bits_per_second;
            kept.finding.evidence.push(other.finding.summary);
        }
    }

    /// The cases of a book, each moved on by what the state now says of it.
    pub fn review(&self, state: &State, book: &Book) -> Book {
        let policy = Arc::clone(&self.checked.policy);
        let rules = |it: &'_ Policy| (it.limits.clone(), it.suppressed, it.ignore.clone());
        let has_other_limits =
            !Arc::ptr_eq(&policy, &book.policy) && rules(&policy) != rules(&book.policy);
        let episodes = LazyCell::new(|| episodes(state));
        let new = self.found.keys().filter(|key| !book.cases.contains_key(key));
        let cases = book.cases.keys().chain(new).filter_map(|key| {
            let case = book.cases.get(key);
            let evidence = self.evidence(state, case, self.found.get(key), has_other_limits);
            let is_found = matches!(evidence, Evidence::Present(_));
            let mut case = step(case.cloned(), evidence, state.now())?;
            if !is_found {
                case.finding.ignored_because = self.checked.reason_to_ignore(&case);
            } else if case.told.is_none() && case.blames_hardware() {
                let earlier = episodes.get(&key.cable).filter(|it| it.1 <= case.first_seen);
                case.earlier_episodes = earlier.map_or(case.earlier_episodes, |it| it.0);
            }
            Some((*key, case))
        });
        Book { cases: cases.collect(), policy }
    }

    fn evidence(
        &self,
        state: &State,
        case: Option<&Case>,
        found: Option<&Found>,
        has_other_limits: bool,
    ) -> Evidence {
        let unexamined = case.filter(|it| it.closed.is_none() && !self.examines(state, it));
        // What was found rests on other facts than the case, and is no worse and no newer.
        let adds_nothing = |case: &Case, found: &Found| {
            found.finding.severity < case.severity || found.last_seen <= Some(case.last_seen)
        };
        match (found, unexamined) {
            (Some(found), Some(case)) if adds_nothing(case, found) => Evidence::NotExamined,
            (Some(found), _) => Evidence::Present(found.clone().into()),
            (None, Some(case))
                if state.clock.settled.duration_since(case.last_seen) >= RETENTION =>
            {
                Evidence::Absent(Closure::Expired)
            }
            (None, Some(_)) => Evidence::NotExamined,
            (None, None) => Evidence::Absent(
                case.map_or(Closure::Resolved, |it| closure(state, it, has_other_limits)),
            ),
        }
    }

    /// Whether the rules would have found this case again if its cause had gone on.
    fn examines(&self, state: &State, case: &Case) -> bool {
        let link = case.cable().and_then(|cable| state.fabric.link(cable.pair()));
        let is_gone = case.ends.len() == 2 && link.is_none();
        let is_older = |time: Timestamp| time.duration_since(case.last_seen) >= DAY;
        match case.basis {
            Basis::Increases | Basis::FormerLink | Basis::Identity => true,
            Basis::Event => case.last_seen < state.now(),
            Basis::Sample if case.last_seen >= state.now() => true,
            Basis::Sample if case.kind == Kind::LinkBer => {
                (is_gone || self.has_read(state, case)) && is_older(state.now())
            }
            Basis::Sample => is_older(state.watched_until(case.ends.iter().copied().take(1))),
            Basis::Expected => {
                let is_over = match case.kind {
                    Kind::LinkMissing => !is_gone,
                    Kind::LinkDegraded => link
                        .is_none_or(|it| it.data_bits_per_second() >= case.former_bits_per_second),
                    Kind::AdapterReplaced => true,
                    _ => is_gone,
                };
                is_over || self.has_compared(state, case)
            }
            // A module stays in its port while the link is down, and brings its fault back with it.
            Basis::Reading if is_gone && case.kind == Kind::Module => {
                case.ends.iter().any(|&end| state.fabric.peer_of(end).is_some())
            }
            Basis::Reading => is_gone || self.has_read(state, case),
        }
    }

    fn has_compared(&self, state: &State, case: &Case) -> bool {
        let is_unreached = |changes: &[LinkChange]| {
            let ends = case.cable().map(CableId::pair);
            let place = changes.binary_search_by_key(&ends, |change| Some(change.ends));
            place.is_ok_and(|index| changes[index].kind == ChangeKind::Unreached)
        };
        // A row of the plan that could not be checked may still ask for the link.
        self.checked.plan.as_ref().is_none_or(|plan| plan.faults.is_empty())
            && state.scan.source != Source::Cache
            && self
                .checked
                .expected
                .as_ref()
                .is_some_and(|it| !is_unreached(&it.comparison.changes))
    }

    /// Whether the last scan has read all that a case rests on.
    fn has_read(&self, state: &State, case: &Case) -> bool {
        let judged = |end: &PortId| self.checked.port(*end).filter(|port| port.is_judged());
        let has_values = |port: CheckedPort| match case.kind {
            _ if case.topic == Some(Topic::Firmware) => port.physical.is_some(),
            Kind::LinkErrors if case.topic == Some(Topic::Trend) => true,
            Kind::LinkBer => port.phy().is_some(),
            // The light is judged only on a link that is up.
            Kind::Module => port.physical.is_some() && (port.link.is_up() || case.ends.len() == 1),
            Kind::FirmwareMix => port.node.firmware.is_some(),
            _ => port.reading().is_some_and(|it| it.counters.present().intersects(case.counters)),
        };
        let mut ports = case.ends.iter().filter_map(judged);
        match case.kind {
            Kind::SubnetManager if case.topic.is_some() => {
                state.scan.managers.is_some() && !state.scan.is_partial()
                    || state.scan.managers.iter().flatten().any(|it| case.ends == [it.port])
            }
            Kind::Routing => state.scan.routes.as_ref().is_some_and(|routes| routes.complete),
            Kind::Configuration if case.topic.is_some() => settings::is_read(&state.scan, case),
            Kind::PortDisabled => ports.any(|port| port.in_scope()),
            Kind::SubnetManager => {
                !state.scan.source.is_foreign()
                    && state.scan.manager != Manager::NotAsked
                    && !state.scan.was_stopped()
            }
            Kind::Asymmetry => state.fabric.found_all_nodes() && ports.any(|port| port.in_scope()),
            Kind::LinkDegraded | Kind::LinkNotActive if case.topic.is_none() => {
                ports.any(|port| port.in_scope())
            }
            // A missing fan shows only beside the other switches of its model.
            Kind::Chassis if case.topic == Some(Topic::MissingFan) && state.scan.is_partial() => {
                false
            }
            Kind::Chassis => {
                let node = case.ends.first().and_then(|end| state.scan.node(end.node));
                let firmware = node.and_then(|node| node.firmware.as_ref());
                firmware.is_some_and(|firmware| chassis::is_read(firmware, case.topic))
            }
            _ => {
                !ports.any(|port| port.read == Read::Failed)
                    && case.ends.first().and_then(judged).is_some_and(has_values)
            }
        }
    }
}

/// For each cable, how many faults of its hardware have ended, and when the last one did.
fn episodes(state: &State) -> BTreeMap<Option<CableId>, (u32, Timestamp)> {
    let ended = state.closed_cases().filter(|case| case.blames_hardware() && !case.is_on_totals());
    let mut episodes = BTreeMap::new();
    for (case, (why, at)) in ended.filter_map(|case| Some((case, case.closed?))) {
        if why != Closure::Superseded {
            episodes.entry(case.cable()).or_insert((case.earlier_episodes.saturating_add(1), at));
        }
    }
    episodes
}

/// Why a case ends that the rules no longer find.
fn closure(state: &State, case: &Case, has_other_limits: bool) -> Closure {
    let has_limit = !case.counters.is_empty()
        || matches!(case.kind, Kind::LinkBer | Kind::Module | Kind::Chassis);
    let is_lost = |it: CableId| {
        state.former_links.contains_key(&it) && state.fabric.link(it.pair()).is_none()
    };
    match case.cable() {
        Some(cable) if case.kind == Kind::LinkMissing => {
            match topology::has_expired(state, cable) {
                true => Closure::Expired,
                false => Closure::Resolved,
            }
        }
        // A cable that is dead has no more errors, but that is no good news.
        Some(cable) if is_lost(cable) && case.kind != Kind::LinkUnexpected => Closure::Superseded,
        _ if case.is_on_totals() || case.basis == Basis::Event => Closure::Superseded,
        _ if has_limit && has_other_limits => Closure::Superseded,
        _ => Closure::Resolved,
    }
}

fn share_advice(all: &mut [Found]) {
    let mut by_cable = BTreeMap::<_, Vec<_>>::new();
    for Found { finding, .. } in all.iter_mut().filter(|found| found.finding.ends.len() == 2) {
        by_cable
            .entry((finding.cable(), finding.ignored_because.is_some()))
            .or_default()
            .push(finding);
    }
    by_cable.values_mut().for_each(|findings| rules::share_advice(findings));
}

/// One scan cannot date a total, so within a kind what is known to be new comes first.
pub fn worst_first(a: &Finding, b: &Finding) -> Ordering {
    (b.severity, a.kind, a.is_lifetime)
        .cmp(&(a.severity, b.kind, b.is_lifetime))
        .then(b.weight.total_cmp(&a.weight))
        .then_with(|| (&a.ends, &a.summary).cmp(&(&b.ends, &b.summary)))
}
