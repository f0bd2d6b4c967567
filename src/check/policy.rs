//! What the user wants judged: limits, suppressed counters, known problems and the expected topology.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{IgnoreRule, Limited, LinkClass, Severity, Threshold};
use crate::history::{Cabling, Reference};
use crate::model::units::{grouped, span};
use crate::model::{Counter, CounterSet, Gauge, Node, Plan, Port, Scan, Selector};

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

/// The links that a fabric should have.
#[derive(Clone, Debug)]
pub enum Expected {
    /// By GUID.
    Topology(Arc<Cabling>),
    /// By name.
    Plan(Arc<Plan>),
}

impl Expected {
    pub fn of_scan(scan: &Scan) -> Self {
        Self::Topology(
            Cabling::new(Reference::Expected, &scan.nodes, scan.found_all_nodes()).into(),
        )
    }
}

/// How a scan is judged. The default suits a production fabric.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The user's limits. Of two that hold for one value on one link, the last wins.
    pub limits: Vec<Threshold>,
    /// Counters that raise no finding, whatever their value.
    pub suppressed: CounterSet,
    /// Known problems, which are counted but do not affect the verdict.
    pub ignore: Vec<IgnoreRule>,
    pub expected: Option<Expected>,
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

    /// The expected links, unless they come from a plan.
    pub fn expected_topology(&self) -> Option<&Arc<Cabling>> {
        match &self.expected {
            Some(Expected::Topology(cabling)) => Some(cabling),
            Some(Expected::Plan(_)) | None => None,
        }
    }

    fn counter_limits(&self) -> impl Iterator<Item = (Counter, Limit)> {
        self.limits
            .iter()
            .filter_map(Threshold::counter)
            .filter(|it| !self.suppressed.contains(it.0))
    }

    /// The counters that the user set a limit for, on any link, and did not suppress.
    pub fn limited(&self) -> CounterSet {
        self.counter_limits().map(|(counter, _)| counter).collect()
    }

    /// A limit that can be checked only if the physical layer is read.
    pub fn needs_phy(&self) -> Option<&Threshold> {
        self.limits.iter().find(|threshold| threshold.needs_phy())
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
        CounterSet::JUDGED - (ROUTINE - self.limited())
    }

    /// A counter whose limit is a rate, which cannot be judged without a time span.
    pub fn needs_span(&self) -> Option<Counter> {
        let holding = |(index, threshold): &(usize, &Threshold)| {
            let mut later = self.limits[index + 1..].iter();
            !later.any(|it| it.name() == threshold.name() && it.links.includes(&threshold.links))
        };
        let limits = self.limits.iter().enumerate().filter(holding).filter_map(|it| it.1.counter());
        let mut rates = limits.filter(|(_, limit)| matches!(limit, Limit::Rate { .. }));
        rates.find(|it| !self.suppressed.contains(it.0)).map(|(counter, _)| counter)
    }
}

/// The limits of each class of link in a scan.
#[derive(Clone, Debug)]
pub(super) struct LimitsByClass {
    general: Limits,
    /// Empty unless some limit is for a class of link.
    classes: FxHashMap<LinkClass, Limits>,
}

impl LimitsByClass {
    pub fn new(policy: &Policy, scan: &Scan) -> Self {
        let mut classes = FxHashMap::default();
        if policy.limits.iter().any(|threshold| threshold.links.conditions() > 0) {
            for class in scan.all_ports().map(|(node, port)| LinkClass::of(scan, node, port)) {
                classes.entry(class).or_insert_with(|| Limits::new(policy, &class));
            }
        }
        Self { general: Limits::new(policy, &LinkClass::default()), classes }
    }

    pub fn of(&self, scan: &Scan, node: &Node, port: &Port) -> &Limits {
        let class = (!self.classes.is_empty()).then(|| LinkClass::of(scan, node, port));
        class.and_then(|class| self.classes.get(&class)).unwrap_or(&self.general)
    }
}

/// A [`Policy`]'s limits for one class of link, laid out for looking up on every port.
#[derive(Clone, Debug)]
pub(super) struct Limits {
    table: [Option<Limit>; Counter::COUNT],
    gauges: Vec<(Gauge, f64)>,
    /// The counters that have a limit and are not suppressed.
    pub limited: CounterSet,
    /// Those of them for which the user set it.
    pub own: CounterSet,
    pub suppressed: CounterSet,
}

impl Limits {
    fn new(policy: &Policy, class: &LinkClass) -> Self {
        let Policy { suppressed, zero_by_default, .. } = *policy;
        let default =
            |index| zero_by_default.contains(Counter::ALL[index]).then_some(Limit::Count(0));
        let (mut table, mut own, mut gauges) =
            (std::array::from_fn(default), CounterSet::EMPTY, Vec::new());
        for threshold in policy.limits.iter().filter(|it| it.links.includes(class)) {
            match threshold.bound {
                Limited::Counter(counter, limit) => {
                    table[counter as usize] = Some(limit);
                    own.insert(counter);
                }
                Limited::Gauge(gauge, limit) => gauges.push((gauge, limit)),
            }
        }
        let own = own - suppressed;
        Self { table, gauges, limited: own | (zero_by_default - suppressed), own, suppressed }
    }

    /// The limit that the user set.
    pub fn of_gauge(&self, gauge: Gauge) -> Option<f64> {
        self.gauges.iter().rev().find(|(limited, _)| *limited == gauge).map(|(_, limit)| *limit)
    }

    pub fn get(&self, counter: Counter) -> Option<Limit> {
        self.table[counter as usize].filter(|_| self.limited.contains(counter))
    }

    /// The limit that the user set.
    pub fn own_limit(&self, counter: Counter) -> Option<Limit> {
        self.get(counter).filter(|_| self.own.contains(counter))
    }
}
