//! How much a port's counters rose since its baseline.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::values::Values;
use super::{BitErrors, Counter, CounterSet, PortId, RecentFalls};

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
    pub recent_falls: RecentFalls,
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
            recent_falls: RecentFalls::NONE,
            values: Values::default(),
            known: none,
        }
    }

    pub fn set(&mut self, counter: Counter, value: u64) {
        self.values.set(counter, value);
        self.known.insert(counter);
    }

    /// `None` if one of the two readings lacks the counter.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.known.contains(counter).then(|| self.values.get(counter))
    }

    /// Whether the traffic counters fell too, which points at a restart rather than at a clear of errors.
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
