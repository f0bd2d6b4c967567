//! A policy's limits, laid out so that each port's can be looked up quickly.

use rustc_hash::FxHashMap;

use super::{Limit, Limited, LinkClass, Policy};
use crate::model::{Counter, CounterSet, Gauge, Speed};

/// The limits of each class of link.
#[derive(Clone, Debug)]
pub(super) struct LimitsByClass {
    general: LinkLimits,
    /// Empty unless some limit is for a class of link.
    classes: FxHashMap<LinkClass, LinkLimits>,
}

impl LimitsByClass {
    pub fn new(policy: &Policy) -> Self {
        let has_classes = policy.limits.iter().any(|threshold| threshold.links.conditions() > 0);
        let classes = LinkClass::all().filter(|_| has_classes);
        Self {
            general: LinkLimits::new(policy, &LinkClass::default()),
            classes: classes.map(|class| (class, LinkLimits::new(policy, &class))).collect(),
        }
    }

    pub fn of(&self, class: impl FnOnce() -> LinkClass) -> &LinkLimits {
        let known = |it: LinkClass| LinkClass {
            speed: it.speed.filter(|it| Speed::KNOWN.contains(it)),
            ..it
        };
        let class = (!self.classes.is_empty()).then(|| known(class()));
        class.and_then(|class| self.classes.get(&class)).unwrap_or(&self.general)
    }
}

/// The limits of one class of link.
#[derive(Clone, Debug)]
pub(super) struct LinkLimits {
    table: [Option<Limit>; Counter::COUNT],
    gauges: Vec<(Gauge, f64)>,
    /// The counters that have a limit and are not suppressed.
    pub limited: CounterSet,
    /// Those of them for which the user set it.
    pub own: CounterSet,
    pub suppressed: CounterSet,
}

impl LinkLimits {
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
