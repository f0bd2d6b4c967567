//! Judges what each cable has counted in the last day, period by period.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::cable::{Cable, End};
use super::rules::{self, Context, LinkDowns};
use super::{CheckedPort, LinkClass};
use crate::model::{
    Basis, CableId, CounterSet, Finding, Increase, Link, Node, Port, PortId, PortScope, Read,
};
use crate::state::{CaseKey, Found, HOUR, Period, SHORTEST_WINDOW, State, Tally};

/// What a port has counted lately, on whichever cable.
#[derive(Clone, Debug, Default)]
pub struct Recent {
    /// In the period that the last scan has added to, if it has.
    pub hour: Option<Tally>,
    pub day: Tally,
}

/// One period of a cable, and what came before it.
pub struct Counted<'a> {
    pub period: &'a Period,
    pub link_downs: LinkDowns,
    /// Whether the link is missing now.
    pub is_lost: bool,
}

impl Recent {
    pub fn of_ports(state: &State) -> FxHashMap<PortId, Self> {
        let mut ports = FxHashMap::<_, Self>::default();
        for &cable in state.periods.keys() {
            for period in state.recent_periods(cable) {
                for (end, tally) in period.tallies(cable).filter(|(_, tally)| !tally.is_empty()) {
                    let Self { hour, day } = ports.entry(end).or_default();
                    day.counts.extend(tally.counts.iter());
                    day.span = day.span.max(tally.span);
                    *hour = (period.end >= state.now()).then(|| tally.clone()).or(hour.take());
                }
            }
        }
        ports
    }
}

/// For each cause, the finding of the cable's worst period, with all the periods that show it.
pub fn findings(state: &State, cable: CableId, context: &Context) -> Vec<Found> {
    let places: Option<Vec<_>> = cable.ends().iter().map(|&end| state.port(end)).collect();
    let Some(places) = places else { return Vec::new() };
    let (mut found, mut link_downs) = (BTreeMap::<_, Found>::new(), LinkDowns::default());
    for period in state.recent_periods(cable) {
        let is_measured = context.checked.measures && period.end >= state.now();
        let window = if is_measured { Duration::ZERO } else { state.window() };
        link_downs.add(period, window);
        let is_lost = cable.ends().len() == 2 && state.fabric.link(cable.pair()).is_none();
        let counted = Counted { period, link_downs, is_lost };
        for finding in diagnose(state, cable, &places, &counted, window, context) {
            link_downs.note(&finding, period);
            let key = (CaseKey::of(&finding), finding.ignored_because.is_some());
            let new = found_in(period, Finding { basis: Basis::Increases, ..finding });
            let merged = match found.remove(&key) {
                Some(earlier) => merged(earlier, new),
                None => new,
            };
            found.insert(key, merged);
        }
    }
    found.into_values().collect()
}

fn found_in(period: &Period, finding: Finding) -> Found {
    let counts = period.counts().only(finding.counters);
    let span = period.ends[0].span.max(period.ends[1].span).max(SHORTEST_WINDOW);
    let errors = counts.only(CounterSet::ALL - CounterSet::DETAILS).sum();
    Found {
        finding,
        first_seen: period.first_seen,
        last_seen: Some(period.end),
        errors_per_hour: (errors as f64 * HOUR.div_duration_f64(span)).ceil() as u64,
        periods: vec![(period.first_seen, counts)],
    }
}

fn merged(mut earlier: Found, later: Found) -> Found {
    let rank = |it: &Finding| (it.severity, it.weight);
    let counters = earlier.finding.counters | later.finding.counters;
    let is_worse = rank(&later.finding) >= rank(&earlier.finding);
    let key = CaseKey::of(&later.finding);
    let mut finding = if is_worse { later.finding } else { earlier.finding };
    // Accepting the finding must take in the counters of all its periods.
    let own = std::mem::replace(&mut finding.counters, counters);
    if CaseKey::of(&finding) != key {
        finding.counters = own;
    }
    earlier.periods.extend(later.periods);
    let errors_per_hour = earlier.errors_per_hour.max(later.errors_per_hour);
    Found { finding, errors_per_hour, last_seen: later.last_seen, ..earlier }
}

fn diagnose(
    state: &State,
    cable: CableId,
    places: &[(&Node, &Port)],
    counted: &Counted,
    window: Duration,
    context: &Context,
) -> Vec<Finding> {
    let (checked, period) = (context.checked, counted.period);
    let stand_ins = places.iter().zip(&period.ends).map(|(&(node, port), tally)| {
        let id = node.port_id(port);
        let link = if counted.is_lost { Link::DOWN } else { port.link };
        let port = Port {
            link: Link { width: period.width, speed: period.speed, ..link },
            peer: cable.ends().iter().copied().find(|&end| end != id),
            scope: PortScope::In,
            read: if state.unread.contains(&id) { Read::Failed } else { Read::None },
            ..port.clone()
        };
        let recent = checked.recent.get(&id).map(|it| Recent { hour: None, day: it.day.clone() });
        (node, port, increase_of(tally), recent)
    });
    let stand_ins = Vec::from_iter(stand_ins);
    let place = |index: usize| stand_ins.get(index).map(|(node, port, ..)| (*node, port));
    let mut ends =
        stand_ins.iter().zip(&period.ends).enumerate().map(|(index, (stand_in, tally))| {
            let (node, port, increase, recent) = stand_in;
            let port = CheckedPort {
                node,
                observed: port,
                increase: Some(increase),
                recent: recent.as_ref(),
                window,
                limits: checked.limits.of(|| LinkClass::of((node, port), place(1 - index))),
                nodes: &checked.nodes,
            };
            End::of_period(port, tally, is_read_since(state, port.id(), period.end))
        });
    let Some(near) = ends.next() else { return Vec::new() };
    rules::diagnose(Cable::of_period(near, ends.next(), counted), context)
}

fn is_read_since(state: &State, id: PortId, time: Timestamp) -> bool {
    state.read_at(id) >= Some(time)
}

pub fn increase_of(tally: &Tally) -> Increase {
    let mut increase = Increase::zero(tally.span, CounterSet::JUDGED);
    (increase.reset, increase.uncertain) = (tally.reset, tally.uncertain);
    tally.counts.iter().for_each(|(counter, count)| increase.set(counter, count));
    increase
}
