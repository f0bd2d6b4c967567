//! Which cables were worst in some time, which are getting worse, and what was done to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::events::Rise;
use super::history::{LONGEST_PAUSE, Window};
use crate::check::Nodes;
use crate::model::{
    CableId, Counter, CounterSet, Event, EventKind, Kind, PortId, Repair, Severity, Topic,
};
use crate::state::{DAY, State};

/// Errors count as more or as fewer than before if they differ by this factor.
const CHANGE: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trend {
    Worse,
    Steady,
    Better,
    /// It has counted nothing for a day, or since it was repaired.
    Quiet,
}

#[derive(Clone, Debug)]
pub struct CableSummary {
    /// The end that counted more errors comes first.
    pub ends: Vec<PortId>,
    pub errors: u64,
    pub link_downs: u64,
    /// How often a finding that blames its hardware was open.
    pub episodes: usize,
    /// That of its worst finding.
    pub severity: Severity,
    pub trend: Trend,
    pub last_counted: Option<Timestamp>,
    pub repairs: Vec<Repair>,
}

/// The answer to "which cables are bad?".
#[derive(Clone, Debug)]
pub struct Cables {
    pub window: Window,
    /// Whether whole scans cover all that time.
    pub is_covered: bool,
    /// Worst first.
    pub cables: Vec<CableSummary>,
    /// How many cables and modules were replaced.
    pub replaced: usize,
    pub nodes: Arc<Nodes>,
}

/// Adds up the record's increases, cable by cable.
#[derive(Default)]
pub struct Sums(BTreeMap<CableId, Sum>);

#[derive(Default)]
struct Sum {
    /// Each by end.
    errors: [u64; 2],
    link_downs: [u64; 2],
    /// Errors and link-downs, by the time at which they were read.
    by_time: BTreeMap<Timestamp, u64>,
}

impl Sums {
    pub fn add(&mut self, rise: Rise) {
        let is_link_down = rise.counter == Counter::LinkDowned;
        if is_link_down || CounterSet::LINE_ERRORS.contains(rise.counter) {
            let Sum { errors, link_downs, by_time } = self.0.entry(rise.cable).or_default();
            let end = usize::from(rise.port != rise.cable.pair()[0]);
            let of_kind = if is_link_down { link_downs } else { errors };
            for sum in [&mut of_kind[end], by_time.entry(rise.end).or_default()] {
                *sum = sum.saturating_add(rise.count);
            }
        }
    }

    /// `events` are those of the window, and `watched` is the part of it that has scans.
    pub fn summaries(
        mut self,
        state: &State,
        events: &[Event],
        [window, watched]: [Window; 2],
    ) -> Vec<CableSummary> {
        let mut repairs = BTreeMap::<_, Vec<_>>::new();
        for repair in within(state, window) {
            repair
                .cables()
                .for_each(|cable| repairs.entry(cable).or_default().push(repair.clone()));
        }
        let mut findings = BTreeMap::<_, Vec<_>>::new();
        let is_fault = |event: &&Event| {
            use Kind::*;
            let EventKind::Finding(kind) = event.kind else { return false };
            event.severity > Severity::Info && matches!(kind, LinkErrors | LinkFlapping | LinkBer)
        };
        for (cable, event) in
            events.iter().filter(is_fault).filter_map(|it| Some((it.cable()?, it)))
        {
            findings.entry(cable).or_default().push(event);
        }
        let open = state
            .book
            .cases
            .values()
            .filter(|it| it.closed.is_none() && window[1] >= it.first_seen);
        let rising = BTreeSet::from_iter(
            open.filter(|it| it.topic == Some(Topic::Trend)).filter_map(|it| it.cable()),
        );
        for &cable in repairs.keys().chain(findings.keys()).chain(&rising) {
            self.0.entry(cable).or_default();
        }
        let summary = |(cable, sum): (CableId, Sum)| {
            let (repairs, findings) = (
                repairs.remove(&cable).unwrap_or_default(),
                findings.remove(&cable).unwrap_or_default(),
            );
            let mut ends = cable.ends().to_vec();
            if sum.errors[1] > sum.errors[0] {
                ends.reverse();
            }
            let open = || findings.iter().filter(|it| it.end.is_none());
            // The standard counters need not show a high bit error rate.
            let has_bit_errors = open().any(|it| it.kind == EventKind::Finding(Kind::LinkBer));
            let mended = repairs.last().map(|it| it.at).filter(|_| open().next().is_none());
            CableSummary {
                ends,
                errors: sum.errors[0].saturating_add(sum.errors[1]),
                // Both ends count the same link-downs.
                link_downs: sum.link_downs[0].max(sum.link_downs[1]),
                episodes: episodes(&findings),
                severity: findings.iter().map(|it| it.severity).max().unwrap_or(Severity::Info),
                trend: match sum.trend(watched, mended) {
                    _ if rising.contains(&cable) => Trend::Worse,
                    Trend::Quiet if has_bit_errors => Trend::Steady,
                    trend => trend,
                },
                last_counted: sum.by_time.keys().last().copied(),
                repairs,
            }
        };
        let mut all = Vec::from_iter(self.0.into_iter().map(summary));
        all.sort_by_key(|it| std::cmp::Reverse((it.severity, it.errors, it.link_downs)));
        all
    }
}

impl Sum {
    /// Compares the later half of the time with the earlier.
    fn trend(&self, [from, to]: Window, repaired: Option<Timestamp>) -> Trend {
        let (Some(&first), Some(&last)) = (self.by_time.keys().next(), self.by_time.keys().last())
        else {
            return Trend::Quiet;
        };
        // The scan after a repair reads the link-downs of the repair itself.
        let is_mended = repaired.is_some_and(|time| last.duration_since(time) <= LONGEST_PAUSE);
        if to.duration_since(last) >= DAY || is_mended {
            return Trend::Quiet;
        }
        // A fault of the last two days is compared with the quiet time before it.
        let from = if to.duration_since(first) > 2 * DAY { first } else { from };
        let middle = from + to.duration_since(from) / 2;
        let sum =
            |range| self.by_time.range(range).fold(0_u64, |sum, it| sum.saturating_add(*it.1));
        let (earlier, later) = (sum(Timestamp::MIN..middle), sum(middle..Timestamp::MAX));
        match () {
            () if later / CHANGE >= earlier.max(1) => Trend::Worse,
            () if earlier / CHANGE >= later => Trend::Better,
            () => Trend::Steady,
        }
    }
}

/// Findings that were open at the same time are one episode.
fn episodes(findings: &[&Event]) -> usize {
    let mut spans =
        Vec::from_iter(findings.iter().map(|it| (it.start, it.end.unwrap_or(Timestamp::MAX))));
    spans.sort();
    let mut open_until = Timestamp::MIN;
    let is_new = |(start, end): &(Timestamp, Timestamp)| {
        let is_new = *start >= open_until;
        open_until = open_until.max(*end);
        is_new
    };
    spans.into_iter().filter(is_new).count()
}

fn within(state: &State, [from, to]: Window) -> impl Iterator<Item = &Repair> {
    state
        .repairs
        .iter()
        .filter(move |it| (from.as_second()..=to.as_second()).contains(&it.at.as_second()))
}

/// A module that two ports share is noticed at both, with the same serial numbers.
pub fn replaced(state: &State, window: Window) -> usize {
    let replacements = within(state, window).filter(|it| it.did.is_replacement());
    let key = |(index, it): (usize, &Repair)| {
        if it.is_noticed { Ok((it.at, it.note.clone())) } else { Err(index) }
    };
    BTreeSet::from_iter(replacements.enumerate().map(key)).len()
}

impl std::fmt::Display for Trend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
