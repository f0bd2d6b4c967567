//! A cable as the rules see it: one or two ends, and what each counted.

use std::time::Duration;

use super::limits::LinkLimits;
use super::{Checked, CheckedPort};
use crate::model::{Counter, CounterSet, Node, PortId, PortNumber};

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
}

impl<'a> End<'a> {
    /// An end whose counters serve only as evidence for findings at other ends.
    pub fn unwatched(port: CheckedPort<'a>) -> Self {
        Self { node: port.node, port, watched: CounterSet::EMPTY, open: CounterSet::EMPTY }
    }

    fn new(port: CheckedPort<'a>) -> Self {
        let (end, limits) = (Self::unwatched(port), port.limits);
        let watched = CounterSet::ALL - limits.suppressed;
        let candidates = (port.exceeded() | (NOTEWORTHY - limits.own)) & watched;
        Self { watched, open: candidates.filter(|counter| end.count(counter) > 0), ..end }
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
        let Some(reading) = self.port.reading() else { return 0 };
        if !reading.counters.is_impossible(counter) {
            return self.port.judged(counter).unwrap_or(0);
        }
        // A narrow copy at its maximum is only the same nonsense cut short.
        let maximum = counter.spec().narrow.map(|field| field.maximum());
        let narrow = reading.counters.narrow(counter).filter(|&value| Some(value) != maximum);
        narrow.map_or(0, |total| self.port.rise(counter).unwrap_or(total))
    }

    /// The count of a counter that is open, else 0.
    pub fn open_count(&self, counter: Counter) -> u64 {
        if self.open.contains(counter) { self.count(counter) } else { 0 }
    }

    /// How much of `whole`'s count is proven to be of the kind that `detail` counts.
    pub fn share(&self, whole: Counter, detail: Counter) -> u64 {
        let (count, total) = (self.count(whole), self.port.total(whole).unwrap_or(0));
        let proven = self.port.rise(detail).unwrap_or_else(|| {
            // With no baseline for the detail, all that came before may be of its kind. That is
            // more than `total` tells of if the whole was cleared and its details were not.
            let siblings = CounterSet::DETAILS.filter(|it| it.parent() == Some(whole)).iter();
            let ever = siblings.filter_map(|it| self.port.total(it)).sum::<u64>().max(total);
            self.count(detail).saturating_sub(ever.saturating_sub(count))
        });
        proven.min(count)
    }

    /// Whether its counts are increases rather than lifetime totals.
    pub fn is_fresh(&self) -> bool {
        self.port.increase.is_some()
    }

    pub fn span(&self, counter: Counter) -> Option<Duration> {
        self.port.span(counter)
    }

    pub fn is_saturated(&self, counter: Counter) -> bool {
        self.port.reading().is_some_and(|reading| {
            reading.counters.is_saturated(counter) && !reading.counters.is_impossible(counter)
        })
    }

    pub fn restarted(&self) -> bool {
        self.port.increase.is_some_and(|increase| increase.restarted())
    }
}

/// A port, and the far end of its cable if it has one.
#[derive(Clone, Copy)]
pub struct Cable<'a> {
    near: End<'a>,
    far: Option<End<'a>>,
}

impl<'a> Cable<'a> {
    pub fn new(checked: &'a Checked, port: CheckedPort<'a>) -> Self {
        let near = End::new(port);
        // A loopback plug makes a port its own peer.
        let far = port.peer.filter(|&far| far != near.id()).and_then(|far| checked.port(far));
        let far = far.map(|far| match far.is_judged() && far.peer == Some(near.id()) {
            true => End::new(far),
            false => End::unwatched(far),
        });
        Self { near, far }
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
        Self { near: change(self.near), far: self.far.map(change) }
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
