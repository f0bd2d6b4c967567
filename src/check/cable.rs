//! A cable as the rules see it: one or two ends, and what each counted.

use std::time::Duration;

use super::counted::Counted;
use super::limits::LinkLimits;
use super::{Checked, CheckedPort};
use crate::model::{Counter, CounterSet, Node, PortId, PortNumber};
use crate::state::Tally;

/// Have no limit by default, but rules may still have something to say about them.
const NOTEWORTHY: CounterSet =
    CounterSet::of(&[Counter::TransmitWait, Counter::FecUncorrectableBlocks]);

/// One end of a cable.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub node: &'a Node,
    pub port: CheckedPort<'a>,
    /// Counters that may raise a finding: in scope, and neither suppressed nor ignored.
    pub watched: CounterSet,
    /// The watched counters that stand out and that no finding has accounted for yet.
    pub open: CounterSet,
    /// What it counted in the period that is being judged. `None` if its last reading is.
    pub tally: Option<&'a Tally>,
    /// Whether it has been read since what is being judged happened.
    pub is_read: bool,
}

impl<'a> End<'a> {
    /// An end whose counters serve only as evidence for findings at other ends.
    pub fn unwatched(port: CheckedPort<'a>) -> Self {
        let (none, is_read) = (CounterSet::EMPTY, port.reading().is_some());
        Self { node: port.node, port, watched: none, open: none, tally: None, is_read }
    }

    /// An end as its last reading shows it. Its increases are judged with their periods, except for
    /// those that rise on every busy port.
    fn of_reading(port: CheckedPort<'a>) -> Self {
        let end = Self::unwatched(port).watching();
        let is_total = |counter| port.rise(counter).is_none();
        Self { open: end.open.filter(|it| is_total(it) || CounterSet::ROUTINE.contains(it)), ..end }
    }

    pub fn of_period(port: CheckedPort<'a>, tally: &'a Tally, is_read: bool) -> Self {
        let end = Self { tally: Some(tally), is_read, ..Self::unwatched(port) }.watching();
        Self { open: end.open - (CounterSet::ROUTINE - port.limits.own), ..end }
    }

    fn watching(self) -> Self {
        let (port, limits) = (self.port, self.port.limits);
        let watched = CounterSet::ALL - limits.suppressed;
        let candidates = (port.exceeded() | (NOTEWORTHY - limits.own)) & watched;
        Self { watched, open: candidates.filter(|counter| self.count(counter) > 0), ..self }
    }

    pub fn id(&self) -> PortId {
        self.port.id()
    }

    /// Such as `leaf001 port 3`.
    pub fn label(&self) -> String {
        self.port.nodes.port_name(self.node, self.port.number)
    }

    /// The increase, else the total, whatever the limits. 0 if it is absent or cannot be believed.
    pub fn count(&self, counter: Counter) -> u64 {
        match self.port.reading().map(|reading| &reading.counters) {
            Some(counters) if !counters.is_believable(counter) => 0,
            Some(counters) if counters.is_impossible(counter) => {
                self.port.rise(counter).or(counters.narrow(counter)).unwrap_or(0)
            }
            _ => self.port.judged(counter).unwrap_or(0),
        }
    }

    /// The count of a counter that is open, else 0.
    pub fn open_count(&self, counter: Counter) -> u64 {
        if self.open.contains(counter) { self.count(counter) } else { 0 }
    }

    /// How much of `whole`'s count is proven to be of the kind that `detail` counts.
    pub fn share(&self, whole: Counter, detail: Counter) -> u64 {
        let count = self.count(whole);
        let of_totals = || Some(self.port.reading()?.counters.proven_share(whole, detail, count));
        self.port.rise(detail).or_else(of_totals).unwrap_or(0).min(count)
    }

    /// The count of the whole last day.
    pub fn count_today(&self, counter: Counter) -> u64 {
        self.port.recent.map_or(0, |it| it.day.counts.get(counter)).max(self.count(counter))
    }

    /// Whether its counts are increases rather than lifetime totals.
    pub fn is_fresh(&self) -> bool {
        self.port.increase.is_some()
    }

    pub fn span(&self, counter: Counter) -> Option<Duration> {
        self.port.span(counter)
    }

    pub fn is_saturated(&self, counter: Counter) -> bool {
        self.tally.is_some_and(|tally| tally.saturated.contains(counter))
            || self.port.reading().is_some_and(|reading| {
                reading.counters.is_saturated(counter) && !reading.counters.is_impossible(counter)
            })
    }

    pub fn restarted(&self) -> bool {
        self.tally.is_some_and(|tally| tally.restarts > 0)
            || self.port.increase.is_some_and(|increase| increase.restarted())
    }
}

/// A port, and the far end of its cable if it has one.
#[derive(Clone, Copy)]
pub struct Cable<'a> {
    near: End<'a>,
    far: Option<End<'a>>,
    /// The period that is being judged. `None` if the last readings are.
    pub counted: Option<&'a Counted<'a>>,
}

impl<'a> Cable<'a> {
    pub fn of_period(near: End<'a>, far: Option<End<'a>>, counted: &'a Counted<'a>) -> Self {
        Self { near, far, counted: Some(counted) }
    }

    pub fn of_readings(checked: &'a Checked, port: CheckedPort<'a>) -> Self {
        let near = End::of_reading(port);
        // A loopback plug makes a port its own peer.
        let far = port.peer.filter(|&far| far != near.id()).and_then(|far| checked.port(far));
        let far = far.map(|far| match far.is_judged() && far.peer == Some(near.id()) {
            true => End::of_reading(far),
            false => End::unwatched(far),
        });
        Self { near, far, counted: None }
    }

    /// The same cable, with only these counters able to raise a finding.
    pub fn only(self, counters: CounterSet) -> Self {
        self.map(|end| End { watched: end.watched & counters, open: end.open & counters, ..end })
    }

    /// The same cable, after a finding has accounted for these counters.
    pub fn settled(self, counters: CounterSet) -> Self {
        self.map(|end| End { open: end.open - counters, ..end })
    }

    fn map(self, change: impl Fn(End<'a>) -> End<'a>) -> Self {
        Self { near: change(self.near), far: self.far.map(change), ..self }
    }

    /// They are the same at both ends.
    pub(super) fn limits(&self) -> &'a LinkLimits {
        self.near.port.limits
    }

    pub fn ends(&self) -> impl Iterator<Item = End<'a>> + Clone + use<'a> {
        std::iter::once(self.near).chain(self.far)
    }

    /// The ends at which one of these counters is open.
    pub fn showing(&self, counters: CounterSet) -> impl Iterator<Item = End<'a>> + use<'a> {
        self.ends().filter(move |end| !(end.open & counters).is_empty())
    }

    /// The counters that are open at either end.
    pub fn open(&self) -> CounterSet {
        self.ends().fold(CounterSet::EMPTY, |open, end| open | end.open)
    }

    pub fn opposite(&self, end: &End) -> Option<End<'a>> {
        if end.id() == self.near.id() { self.far } else { Some(self.near) }
    }

    /// Whether it lies inside a switch, where there is nothing to reseat or swap.
    pub fn is_internal(&self) -> bool {
        self.near.port.number == PortNumber::MANAGEMENT
            || self.far.is_some_and(|far| far.node.is_joined_inside(self.near.node))
    }
}
