//! The only way through a run, for the command line, `watch`, `serve` and the library alike.
//!
//! [`Pipeline`] derives from the policy what must be read, scans, checks, and carries the history on.
//! [`Run`] adds the files and the clearing of a single run, and [`monitor`] the loop of rounds.

mod commit;
pub mod left_out;
pub mod monitor;
mod reporter;
mod run;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use reporter::{Delivery, Reporter};
pub use run::{Files, Run};

use crate::check::{Alert, Checked, Earlier, Expected, Policy, check, planned_nodes};
use crate::history::{History, Reported};
use crate::model::{Counter, Guid, Kind, PortId, Scan};
use crate::schema::SavedScan;
use crate::sweep::{self, Scope, Sweeper, Topology};

/// A limit is a rate, and there are only totals to judge.
#[derive(Debug, thiserror::Error)]
#[error("the limit of {0} is a rate, which needs a time span")]
pub struct NoSpan(Counter);

/// How scans are read and judged, and what is remembered of the earlier ones.
pub struct Pipeline {
    pub policy: Policy,
    pub names: HashMap<Guid, String>,
    /// The longest that the topology of the history is confirmed rather than discovered.
    pub rediscovery: Duration,
    /// Whether a target that has died is no error, since the run must go on for the others.
    outlives_targets: bool,
    reported: Reported,
    /// `None` if scans are judged on their own.
    history: Option<Arc<History>>,
    /// The warning about the file that the history came from, which the next check gives.
    passed_over: Option<String>,
}

impl Pipeline {
    /// `names` is the node-name map, which applies to every scan and topology that is used.
    pub fn new(mut policy: Policy, names: HashMap<Guid, String>, reported: Reported) -> Self {
        if let Some(Expected::Topology(cabling)) = &mut policy.expected {
            Arc::make_mut(cabling).rename(&names);
        }
        let (rediscovery, outlives_targets) = (Duration::from_hours(1), false);
        Self {
            policy,
            names,
            rediscovery,
            outlives_targets,
            reported,
            history: None,
            passed_over: None,
        }
    }

    /// Has the next scan judged by what changed since `earlier`. An empty one only starts a history.
    pub fn resume(&mut self, earlier: &SavedScan) {
        self.history = Some(History::resume(&earlier.scan, &earlier.carried, &self.names).into());
        self.passed_over.clone_from(&earlier.passed_over);
    }

    /// Has the next scan judged by what changed since this one.
    pub fn advance(&mut self, checked: &Checked) {
        self.history = Some(Arc::clone(&checked.history));
        self.passed_over = None;
    }

    pub fn require_span(&self, has_span: bool) -> Result<(), NoSpan> {
        self.policy.needs_span().filter(|_| !has_span).map_or(Ok(()), |it| Err(NoSpan(it)))
    }

    /// Reads all that the policy needs, on the topology of `cache`, else on that of the history if
    /// it is recent and fits the scope, else on one that is discovered.
    pub fn scan(&self, sweeper: &mut Sweeper, cache: Option<&Scan>) -> Result<Scan, sweep::Error> {
        sweeper.options.scope.far_ends = self.reported.cables;
        let now = sweeper.time()?;
        let history =
            self.history.as_ref().filter(|it| self.may_confirm(it, &sweeper.options.scope, now));
        match (cache, history) {
            (Some(cache), _) => self.scan_on(sweeper, Topology::Given(cache)),
            (None, Some(history)) => self.scan_on(sweeper, Topology::Confirm(&history.as_scan())),
            (None, None) => self.scan_on(sweeper, Topology::Discover),
        }
    }

    fn may_confirm(&self, history: &History, scope: &Scope, now: Timestamp) -> bool {
        let age =
            history.discovered.and_then(|then| Duration::try_from(now.duration_since(then)).ok());
        // A cable that the history lacks may be anywhere, and may be one of those that were named.
        let mut missing = history.findings.open.iter().filter(|it| it.kind == Kind::LinkMissing);
        let is_named = |end: &PortId| {
            let node = history.findings.ends.node(end.node);
            node.is_none_or(|node| scope.only.iter().any(|it| it.matches_node(node)))
        };
        let has_all_cables = history.cabling.is_whole
            && self.policy.expected.is_none()
            && !missing.any(|finding| finding.ends.iter().any(is_named));
        age.is_some_and(|age| age < self.rediscovery)
            && (!scope.is_narrowed() || scope.names_cables() && has_all_cables)
    }

    /// Reads all that the policy needs.
    pub fn scan_on(&self, sweeper: &mut Sweeper, topology: Topology) -> Result<Scan, sweep::Error> {
        let options = &mut sweeper.options;
        options.limited = self.policy.limited();
        options.phy |= self.policy.needs_phy().is_some();
        options.ticks |= self.history.is_some();
        options.names.clone_from(&self.names);
        self.extend(&mut options.scope, &SavedScan::default());
        sweeper.scan_on(topology)
    }

    /// Gives a saved scan the names and the scope that [`Pipeline::scan`] gives a new one.
    pub fn narrow(
        &self,
        mut saved: SavedScan,
        mut scope: Scope,
    ) -> Result<SavedScan, sweep::Error> {
        saved.scan.rename(&self.names);
        Arc::make_mut(&mut saved.changed_links).rename(&self.names);
        let findings = Arc::make_mut(&mut Arc::make_mut(&mut saved.carried).findings);
        Arc::make_mut(&mut findings.ends).rename(&self.names);
        self.extend(&mut scope, &saved);
        scope.apply(&mut saved.scan).map(|()| saved)
    }

    /// Judges a scan by what changed since the history. Without one, it is judged as it was saved.
    pub fn check(&self, saved: SavedScan) -> Checked {
        let SavedScan { scan, increases, changed_links, carried, passed_over, .. } = saved;
        let scan = Arc::new(scan);
        let history = self.history.as_ref().map(|history| history.matched_to(&scan));
        let (increases, earlier) = match &history {
            None => {
                let findings = &carried.findings;
                (
                    increases,
                    Earlier { cabling: &changed_links, findings, carried: Some(&carried.cabling) },
                )
            }
            Some(history) => {
                let History { cabling, findings, .. } = &**history;
                (history.increases(&scan), Earlier { cabling, findings, carried: None })
            }
        };
        let (mut checked, findings) = check(scan, increases, &earlier, &self.policy, self.reported);
        checked.warnings.extend(self.passed_over.iter().cloned().chain(passed_over));
        checked.warnings.dedup();
        let (Checked { scan, increases, link_changes, .. }, findings) = (&checked, findings.into());
        checked.history = Arc::new(match &history {
            None => History {
                findings,
                discovered: carried.discovered_by(scan),
                ..Arc::unwrap_or_clone(carried)
            },
            Some(history) => {
                let mut next =
                    history.advance(scan, increases, link_changes, findings, self.reported);
                let own = carried.baselines.iter().filter(|(id, it)| it.is_in(scan, **id));
                for (&id, baseline) in own {
                    let noted = baseline.notes();
                    next.note_clearing(scan, id, [noted.cleared, noted.maybe_cleared]);
                }
                next
            }
        });
        checked
    }

    /// Whether findings will rest on a comparison of links.
    fn compares_links(&self) -> bool {
        self.reported.cables && (self.policy.expected.is_some() || self.history.is_some())
    }

    /// Widens a scope to whole cables, those that are gone included, if the report can tell of them.
    fn extend(&self, scope: &mut Scope, saved: &SavedScan) {
        scope.far_ends = self.reported.cables;
        let earlier = self.history.iter().map(|history| &history.cabling);
        // In a single run, an open finding stands for a node that is gone only where it affects the status.
        let counts_open = self.outlives_targets
            || self.policy.alert != Alert::Found
            || !self.policy.accept.is_empty();
        let findings = &self.history.as_ref().unwrap_or(&saved.carried).findings;
        let cablings = (self.policy.expected_topology().into_iter().chain(earlier))
            .chain(counts_open.then_some(&findings.ends))
            .filter(|_| self.reported.cables);
        let planned = match &self.policy.expected {
            Some(Expected::Plan(plan)) if scope.is_narrowed() => planned_nodes(plan),
            _ => Vec::new(),
        };
        let known = cablings.flat_map(|it| it.nodes());
        scope.known_far_ends = scope.far_ends_among(known.clone());
        scope.may_be_gone = scope.targets_among(known.chain(&planned));
        scope.outlives_targets = counts_open;
        scope.in_open_findings = scope.targets_among(findings.ends.nodes());
    }
}
