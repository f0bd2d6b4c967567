//! How much a port's counters rose since its baseline.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::values::Values;
use super::{BitErrors, Counter, CounterSet, PortId};

/// The increase of every port that has a baseline.
pub type Increases = FxHashMap<PortId, Box<Increase>>;

/// How much a port's counters rose between two readings.
#[derive(Clone, Debug, PartialEq)]
pub struct Increase {
    /// The time between the two readings of this port.
    pub span: Duration,
    /// Counters that count from zero, because someone cleared them or the device restarted.
    pub reset: CounterSet,
    /// Counters whose rise may include errors from before the baseline.
    pub uncertain: CounterSet,
    /// What the physical layer has counted since it was last read, if it was read both times.
    pub bit_errors: Option<Box<BitErrors>>,

    values: Values<u64>,
    known: CounterSet,
}

impl Increase {
    pub fn new(span: Duration) -> Self {
        let none = CounterSet::EMPTY;
        Self {
            span,
            reset: none,
            uncertain: none,
            bit_errors: None,

            values: Values::default(),
            known: none,
        }
    }

    /// No rise in any of these counters.
    pub fn zero(span: Duration, counters: CounterSet) -> Self {
        Self { known: counters, ..Self::new(span) }
    }

    pub fn set(&mut self, counter: Counter, value: u64) {
        self.values.set(counter, value);
        self.known.insert(counter);
    }

    /// Records that these counters were compared. Those that are not [`set`](Self::set) have not risen.
    pub fn add_known(&mut self, counters: CounterSet) {
        self.known = self.known | counters;
    }

    /// The counters that both readings have.
    pub fn known(&self) -> CounterSet {
        self.known
    }

    /// `None` if one of the two readings lacks the counter.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.known.contains(counter).then(|| self.values.get(counter))
    }

    /// Whether the traffic counters decreased too, which suggests a restart rather than a clear of the error
    /// counters.
    pub fn restarted(&self) -> bool {
        self.reset.intersects(CounterSet::TRAFFIC)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        self.known.iter().map(|counter| (counter, self.values.get(counter)))
    }

    /// Those of `counters` that rose, each with its rise.
    pub fn risen(&self, counters: CounterSet) -> impl Iterator<Item = (Counter, u64)> {
        self.iter().filter(move |&(counter, rise)| rise > 0 && counters.contains(counter))
    }
}

/// A count for each of a few counters, in table order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts(Vec<(Counter, u64)>);

impl Counts {
    pub const NONE: Self = Self(Vec::new());

    pub fn get(&self, counter: Counter) -> u64 {
        self.iter().find(|it| it.0 == counter).map_or(0, |it| it.1)
    }

    /// The counts above zero.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The counts of these counters alone.
    pub fn only(&self, counters: CounterSet) -> Self {
        self.iter().filter(|it| counters.contains(it.0)).collect()
    }

    /// What is left of each count once that of `other` is taken away.
    pub fn without(&self, other: &Self) -> Self {
        self.iter().map(|(it, count)| (it, count.saturating_sub(other.get(it)))).collect()
    }

    pub fn sum(&self) -> u64 {
        self.iter().fold(0, |sum, (_, count)| sum.saturating_add(count))
    }
}

/// Adds to the counts that are there.
impl Extend<(Counter, u64)> for Counts {
    fn extend<I: IntoIterator<Item = (Counter, u64)>>(&mut self, counts: I) {
        for (counter, count) in counts.into_iter().filter(|it| it.1 > 0) {
            match self.0.binary_search_by_key(&counter, |it| it.0) {
                Ok(index) => self.0[index].1 = self.0[index].1.saturating_add(count),
                Err(index) => self.0.insert(index, (counter, count)),
            }
        }
    }
}

impl FromIterator<(Counter, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (Counter, u64)>>(counts: I) -> Self {
        let mut all = Self::default();
        all.extend(counts);
        all
    }
}
