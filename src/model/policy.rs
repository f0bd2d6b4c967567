//! What the user wants judged: limits, suppressed counters, known problems and the expected topology.

use std::sync::Arc;

use jiff::civil::Date;

use super::{
    Counter, CounterSet, Coverage, Limit, Node, Plan, Scan, Selector, Severity, Threshold,
};

/// The links that a fabric should have.
#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    /// By GUID.
    Topology(Arc<Scan>),
    /// By name.
    Plan(Arc<Plan>),
}

impl Expected {
    pub fn of_scan(scan: &Scan) -> Self {
        let nodes = scan.nodes.iter().map(Node::without_counters).collect();
        let coverage = if scan.found_all_nodes() { Coverage::Whole } else { Coverage::Partial };
        Self::Topology(Scan { nodes, coverage, ..Scan::default() }.into())
    }
}

/// One known problem.
#[derive(Clone, Debug, PartialEq)]
pub struct IgnoreRule {
    /// Either end of the cable.
    pub port: Selector,
    /// The other end, if the rule holds only while the cable leads there.
    pub peer: Option<Selector>,
    /// `None` for everything about the cable, its state and its absence included.
    pub counters: Option<CounterSet>,
    /// The last day, in UTC, on which it holds.
    pub until: Option<Date>,
    /// Why, or whose ticket it is.
    pub comment: String,
}

/// How a scan is judged. The default suits a production fabric.
#[derive(Clone, Debug, PartialEq)]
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
    /// The counters whose limit is 0 unless the user sets another.
    pub zero_by_default: CounterSet,
}

impl Default for Policy {
    fn default() -> Self {
        let (limits, suppressed, ignore, expected, fail_on) = Default::default();
        let zero_by_default = CounterSet::ERROR_EVENTS;
        Self { limits, suppressed, ignore, expected, fail_on, zero_by_default }
    }
}

impl Policy {
    /// The least severity that is shown in full, and that stays open.
    pub fn least_notable(&self) -> Severity {
        self.fail_on.min(Severity::Warning)
    }

    /// The expected links, unless they come from a plan.
    pub fn expected_topology(&self) -> Option<&Arc<Scan>> {
        match &self.expected {
            Some(Expected::Topology(scan)) => Some(scan),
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
        CounterSet::JUDGED - (CounterSet::ROUTINE - self.limited())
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
