//! What the user wants judged: limits, suppressed counters, known problems and the expected topology.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{IgnoreRule, Severity};
use crate::history::Cabling;
use crate::model::units::{grouped, span};
use crate::model::{Counter, CounterSet, Selector};

/// The most that a counter may show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Of the increase where there is a baseline, else of the total.
    Count(u64),
    /// Of the increase in a given time.
    Rate {
        /// How many are allowed.
        count: u64,
        /// In how long.
        per: Duration,
    },
}

impl Limit {
    /// Whether `value`, counted over `span`, is above the limit.
    ///
    /// A total has no rate, so it is held against the rate's bare count.
    pub fn is_exceeded_by(self, value: u64, span: Option<Duration>) -> bool {
        match (self, span) {
            (Self::Rate { count, per }, Some(span)) => {
                let seen = u128::from(value).saturating_mul(per.as_micros());
                seen > u128::from(count).saturating_mul(span.as_micros())
            }
            (Self::Count(count) | Self::Rate { count, .. }, _) => value > count,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Count(count) => f.write_str(&grouped(count)),
            Self::Rate { count, per } => {
                let unit = match per.as_millis() {
                    1000 => "s",
                    60_000 => "min",
                    3_600_000 => "h",
                    86_400_000 => "d",
                    _ => &span(per),
                };
                write!(f, "{}/{unit}", grouped(count))
            }
        }
    }
}

/// Which findings at or above [`Policy::fail_on`] make the verdict `Findings`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alert {
    /// Those that this run found.
    #[default]
    Found,
    /// Those that are new, worse or resolved.
    Changes,
    /// Those that this run found, and the open ones.
    Open,
}

/// How a scan is judged. The default suits a production fabric.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The user's limits. Of two for one counter, the last wins.
    pub limits: Vec<(Counter, Limit)>,
    /// Counters that raise no finding, whatever their value.
    pub suppressed: CounterSet,
    /// Known problems, which are counted but do not affect the verdict.
    pub ignore: Vec<IgnoreRule>,
    /// The links that the fabric should have.
    pub expected: Option<Arc<Cabling>>,
    /// The least severity that makes the verdict `Findings`.
    pub fail_on: Severity,
    pub alert: Alert,
    /// The cables whose open findings are closed.
    pub accept: Vec<Selector>,
    /// The counters whose limit is 0 unless the user sets another.
    pub zero_by_default: CounterSet,
}

impl Default for Policy {
    fn default() -> Self {
        let (limits, suppressed, ignore, expected, fail_on, alert, accept) = Default::default();
        let zero_by_default = CounterSet::ERROR_EVENTS;
        Self { limits, suppressed, ignore, expected, fail_on, alert, accept, zero_by_default }
    }
}

impl Policy {
    /// The least severity that is shown in full, and that stays open.
    pub fn least_notable(&self) -> Severity {
        self.fail_on.min(Severity::Warning)
    }

    /// The limit in force: the user's, else the default, if there is one.
    pub fn limit(&self, counter: Counter) -> Option<Limit> {
        self.own_limit(counter)
            .or(self.zero_by_default.contains(counter).then_some(Limit::Count(0)))
    }

    /// The limit that the user set, if any.
    pub fn own_limit(&self, counter: Counter) -> Option<Limit> {
        self.limits.iter().rev().find(|(limited, _)| *limited == counter).map(|(_, limit)| *limit)
    }

    /// The counters that the user set a limit for and did not suppress.
    pub fn limited(&self) -> CounterSet {
        self.limits.iter().map(|(counter, _)| *counter).collect::<CounterSet>() - self.suppressed
    }

    /// The counters whose sum is a port's number of errors. Detail counters would count twice.
    pub fn summed_errors(&self) -> CounterSet {
        let uncorrectable = CounterSet::of(&[Counter::FecUncorrectableBlocks]);
        (CounterSet::ERROR_EVENTS | uncorrectable) - self.suppressed
    }

    /// The counters that count errors. Those that rise on any busy link do so only if given a limit.
    pub fn errors(&self) -> CounterSet {
        const ROUTINE: CounterSet = CounterSet::of(&[
            Counter::TransmitWait,
            Counter::FecCorrectedBlocks,
            Counter::FecCorrectedSymbols,
        ]);
        CounterSet::JUDGED - ROUTINE.filter(|counter| self.own_limit(counter).is_none())
    }

    /// A counter whose limit is a rate, which cannot be judged without a time span.
    pub fn needs_span(&self) -> Option<Counter> {
        self.limited()
            .iter()
            .find(|&counter| matches!(self.own_limit(counter), Some(Limit::Rate { .. })))
    }
}

/// A [`Policy`]'s limits, laid out for looking up on every port.
#[derive(Clone, Debug)]
pub(super) struct Limits {
    table: [Option<Limit>; Counter::COUNT],
    /// The counters that have a limit and are not suppressed.
    pub limited: CounterSet,
    /// Those of them for which the user set it.
    pub own: CounterSet,
    pub suppressed: CounterSet,
}

impl Limits {
    pub fn new(policy: &Policy) -> Self {
        let (own, suppressed) = (policy.limited(), policy.suppressed);
        let table = std::array::from_fn(|index| policy.limit(Counter::ALL[index]));
        Self { table, limited: own | (policy.zero_by_default - suppressed), own, suppressed }
    }

    pub fn get(&self, counter: Counter) -> Option<Limit> {
        self.table[counter as usize].filter(|_| self.limited.contains(counter))
    }

    /// The limit that the user set.
    pub fn own_limit(&self, counter: Counter) -> Option<Limit> {
        self.get(counter).filter(|_| self.own.contains(counter))
    }
}
