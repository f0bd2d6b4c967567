//! What the user wants judged: limits, suppressed counters, known problems and the expected topology.

use std::sync::Arc;

use super::{IgnoreRule, Limit, Severity, Threshold};
use crate::history::{Cabling, Reference};
use crate::model::{Counter, CounterSet, Plan, Scan, Selector};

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
