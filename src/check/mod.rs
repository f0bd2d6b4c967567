//! Judges a scan: increases, link changes, findings and the verdict. Nothing here touches the outside.
//!
//! `rules` diagnoses each cable, `topology` words the link changes, and `unchecked` names what was
//! asked for and cannot be told from the scan.

mod cable;
mod checked;
mod evidence;
mod finding;
mod ignore;
mod late;
mod names;
mod policy;
mod port;
mod problems;
mod rules;
mod summary;
#[cfg(test)]
pub mod tests;
mod topology;
mod unchecked;

use std::cmp::Ordering;
use std::sync::Arc;

use rayon::prelude::*;

pub use checked::Checked;
pub use evidence::{link_text, value_text};
pub use finding::{Finding, Kind, Severity, Verdict};
pub use ignore::IgnoreRule;
pub use policy::{Limit, Policy};
pub use port::CheckedPort;

use crate::history::{Cabling, Reference, compare_links};
use crate::model::{CounterSet, Increases, Read, Scan};
use cable::Cable;
use ignore::KnownProblems;
use names::Nodes;
use policy::Limits;

/// Judges `scan` by these increases, or by its totals where it has none, and compares its links
/// with the expected ones and with `earlier`.
pub fn check(
    scan: Arc<Scan>,
    increases: Increases,
    earlier: &Arc<Cabling>,
    policy: &Policy,
) -> Checked {
    let references: Vec<_> = (policy.expected.iter().chain([earlier]))
        .filter(|cabling| cabling.nodes().next().is_some())
        .cloned()
        .collect();
    let nodes = if references.is_empty() { &[][..] } else { &scan.nodes };
    let now = Cabling::new(Reference::Baseline, nodes, scan.found_all_nodes());
    let mut checked = Checked {
        link_changes: references.iter().flat_map(|it| compare_links(it, &scan, &now)).collect(),
        findings: Vec::new(),
        ignored: Vec::new(),
        problems: scan.problems.clone(),
        warnings: scan.warnings.clone(),
        verdict: Verdict::Clean,
        policy: policy.clone(),
        span: None,
        history: Arc::default(),
        limits: Limits::new(policy),
        nodes: Nodes::new(Arc::clone(&scan), references),
        known_problems: KnownProblems::new(&policy.ignore, scan.started),
        increases,
        scan,
    };
    checked.span = checked.usual_span();
    unchecked::add(&mut checked);

    let (scan, context) = (&checked.scan, rules::Context::new(&checked));
    let mut findings: Vec<_> = (scan.nodes.par_iter())
        .flat_map_iter(|node| node.ports_in_scope().map(move |port| (node, port)))
        .filter(|(node, port)| scan.is_first_end(node, port))
        .flat_map_iter(|place| diagnose(checked.view(place), &context))
        .collect();
    findings.extend(rules::missing_manager(scan));
    topology::add_findings(&checked, &now, &mut findings);
    findings.par_sort_unstable_by(worst_first);
    checked.ignored =
        findings.extract_if(.., |finding| finding.ignored_because.is_some()).collect();
    checked.findings = findings;
    checked.verdict = verdict(&checked);
    checked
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
    (b.severity, a.kind, b.fresh)
        .cmp(&(a.severity, b.kind, a.fresh))
        .then(b.weight.total_cmp(&a.weight))
        .then_with(|| (&a.ends, &a.summary).cmp(&(&b.ends, &b.summary)))
}

fn verdict(checked: &Checked) -> Verdict {
    let mut ports = checked.scan.all_ports().filter(|(_, port)| port.is_judged());
    if !checked.problems.is_empty() || ports.any(|(_, port)| port.read == Read::Failed) {
        Verdict::Incomplete
    } else if checked.findings.iter().any(|finding| finding.severity >= checked.policy.fail_on) {
        Verdict::Findings
    } else {
        Verdict::Clean
    }
}
