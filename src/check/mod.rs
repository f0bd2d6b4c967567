//! Judges a scan: increases, link changes, findings and the verdict. Nothing here touches the outside.
//!
//! `rules` diagnoses each cable, `topology` words the link changes, and `unchecked` names what was
//! asked for and cannot be told from the scan. `tracking` then compares the findings with those of
//! earlier runs, and `incident` groups them by cause.

mod asymmetry;
mod cable;
mod checked;
mod evidence;
mod firmware;
mod gauges;
mod ignore;
mod incident;
mod late;
mod limits;
mod mending;
mod names;
mod plan;
mod policy;
mod port;
mod problems;
mod recheck;
mod restarts;
mod rules;
mod summary;
#[cfg(test)]
pub mod tests;
mod threshold;
mod topology;
mod tracking;
mod unchecked;
mod verdict;

use std::cmp::Ordering;
use std::sync::Arc;

use rayon::prelude::*;

pub use checked::Checked;
pub use evidence::{link_text, value_text};
pub use gauges::TEXTS as PHYSICAL_TEXTS;
pub use ignore::IgnoreRule;
pub use incident::Incident;
pub use plan::{Lookup, PlanCount, planned_nodes};
pub use policy::{Alert, Expected, Policy};
pub use port::CheckedPort;
pub use threshold::{Limit, Limited, LinkClass, Threshold};
pub use verdict::Verdict;

use crate::history::{Cabling, FindingLog, Reported, compare_links};
use crate::model::{CounterSet, Increases, Scan};
pub use crate::model::{Finding, Kind, Severity};
use cable::Cable;
use ignore::KnownProblems;
use limits::LimitsByClass;
use mending::Mending;
use names::Nodes;

/// What a scan is compared with.
pub struct Earlier<'a> {
    pub cabling: &'a Arc<Cabling>,
    pub findings: &'a FindingLog,
    /// If these were saved with the scan itself, which is now only being looked at again, the
    /// links that its file carries beside it.
    pub carried: Option<&'a Arc<Cabling>>,
}

impl Earlier<'_> {
    fn is_own(&self) -> bool {
        self.carried.is_some()
    }
}

/// Judges `scan` by these increases, or by its totals where it has none, and compares it with the
/// expected links and with `earlier`. Also returns the findings that are to be remembered.
pub fn check(
    scan: Arc<Scan>,
    increases: Increases,
    earlier: &Earlier,
    policy: &Policy,
    reported: Reported,
) -> (Checked, FindingLog) {
    let (plan, expected) = match &policy.expected {
        None => (None, None),
        Some(Expected::Topology(cabling)) => (None, Some(cabling.matched_to(&scan))),
        Some(Expected::Plan(plan)) => {
            let known = earlier.cabling.nodes().chain(earlier.findings.ends.nodes());
            let (plan, cabling) = plan::bind(plan, &scan, known);
            (Some(plan), Some(cabling.into()))
        }
    };
    let mut references: Vec<_> = (expected.iter().chain([earlier.cabling]))
        .filter(|cabling| cabling.nodes().next().is_some())
        .cloned()
        .collect();
    let needs_links = !references.is_empty() || !earlier.findings.open.is_empty();
    let now =
        if needs_links { Cabling::of_scan(&scan, earlier.cabling) } else { Cabling::default() };
    let link_changes: Vec<_> =
        references.iter().flat_map(|it| compare_links(it, &scan, &now)).collect();
    references.push(Arc::clone(&earlier.findings.ends));
    let mending = Mending::new(earlier.findings, &now, scan.started);
    let mut checked = Checked {
        lost_peers: topology::lost_peers(&link_changes, earlier.findings),
        link_changes,
        mending,
        plan,
        restarted: restarts::switches(&scan),
        findings: Vec::new(),
        ignored: Vec::new(),
        open: Vec::new(),
        resolved: Vec::new(),
        incidents: Vec::new(),
        has_only_news: true,
        problems: scan.problems.clone(),
        warnings: scan.warnings.clone(),
        verdict: Verdict::Clean,
        policy: policy.clone(),
        span: None,
        history: Arc::default(),
        limits: LimitsByClass::new(policy, &scan),
        nodes: Nodes::new(
            Arc::clone(&scan),
            references,
            earlier.carried.cloned().unwrap_or_default(),
        ),
        known_problems: KnownProblems::new(&policy.ignore, scan.started),
        increases,
        scan,
    };
    checked.span = checked.usual_span();
    unchecked::add(&mut checked);

    let (scan, context) = (&checked.scan, rules::Context::new(&checked, earlier.findings));
    let mut findings: Vec<_> = (scan.nodes.par_iter())
        .flat_map_iter(|node| node.ports_in_scope().map(move |port| (node, port)))
        .filter(|(node, port)| scan.is_first_end(node, port))
        .flat_map_iter(|place| diagnose(checked.view(place), &context))
        .collect();
    findings.extend(rules::missing_manager(scan));
    findings.extend(firmware::findings(&checked));
    topology::add_findings(&checked, &now, earlier.findings, &mut findings);
    findings.iter_mut().for_each(|finding| checked.add_plan_to(finding));
    findings.extend(asymmetry::findings(&checked, findings.iter().chain(&earlier.findings.open)));
    findings.par_sort_unstable_by(worst_first);
    checked.ignored =
        findings.extract_if(.., |finding| finding.ignored_because.is_some()).collect();
    checked.findings = findings;
    let log = tracking::track(&mut checked, earlier, &now, reported);
    unchecked::add_unexplained_targets(&mut checked, &log);
    checked.incidents = incident::group(&checked);
    checked.verdict = verdict::verdict(&checked);
    (checked, log)
}

/// The findings of one cable, known problems included.
fn diagnose(port: CheckedPort, context: &rules::Context) -> Vec<Finding> {
    let cable = Cable::new(context.checked, port);
    let mut findings = rules::diagnose(cable, context);
    // Matching names is slow, so it waits until there is something to ignore.
    let Some(known) = findings.first().and_then(|_| context.checked.known_problem(port)) else {
        return findings;
    };
    // A known counter must not hide, or add weight to, another one in the same finding.
    if let Some(counters) = known.counters {
        findings = rules::diagnose(cable.only(counters), context);
        findings.retain(|finding| !finding.counters.is_empty());
    }
    findings.iter_mut().for_each(|it| it.ignored_because = Some(known.comment.clone()));
    if let Some(counters) = known.counters {
        findings.extend(rules::diagnose(cable.only(CounterSet::ALL - counters), context));
    }
    findings
}

/// One scan cannot date a total, so within a kind what is known to be new comes first.
fn worst_first(a: &Finding, b: &Finding) -> Ordering {
    (b.severity, a.kind, a.is_lifetime)
        .cmp(&(a.severity, b.kind, b.is_lifetime))
        .then(b.weight.total_cmp(&a.weight))
        .then_with(|| (&a.ends, &a.summary).cmp(&(&b.ends, &b.summary)))
}
