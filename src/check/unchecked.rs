//! Names what the policy asks for and the scan cannot show, so that it never passes for checked.

use super::{Checked, CheckedPort, Limited};
use crate::history::{ChangeKind, FindingLog, Reference};
use crate::model::text::count;
use crate::model::{Counter, CounterSet, Coverage, Problem, ProblemKind, Selector, Source};

/// Adds a problem for what another scan could have shown, and a warning for the rest.
pub fn add(checked: &mut Checked) {
    let (problems, warnings) = (problems(checked), warnings(checked));
    let new = |problem: &Problem| !checked.scan.problems.contains(problem);
    checked.problems.extend(problems.into_iter().filter(new));
    checked.warnings.extend(warnings.into_iter().filter(|it| !checked.scan.warnings.contains(it)));
}

/// A target that is not on the fabric is let through so that its links can be called missing. If
/// none is, the node has another name now, and nothing of it was read.
pub fn add_unexplained_targets(checked: &mut Checked, log: &FindingLog) {
    let Coverage::Selected(selection) = &checked.scan.coverage else { return };
    let is_unexplained = |target: &&Selector| {
        let lists = [&checked.findings, &checked.ignored, &checked.resolved, &log.open];
        !checked.scan.nodes.iter().any(|node| target.matches_node(node))
            && !lists.into_iter().flatten().any(|finding| checked.picks(target, finding))
    };
    let targets =
        selection.only.iter().filter(|_| selection.found_all_nodes).filter(is_unexplained);
    let problems = Vec::from_iter(targets.map(|target| {
        let message =
            format!("no node is called '{target}' on the fabric, and no link of it is missing");
        Problem::of_scan(ProblemKind::Details, message)
    }));
    checked.problems.extend(problems);
}

fn problems(checked: &Checked) -> Vec<Problem> {
    let mut problems = Vec::new();
    for counter in unasked(checked).iter() {
        // A detail counter rises only together with the counter that it breaks down.
        let may_count =
            |port: &CheckedPort| counter.parent().is_none_or(|it| port.judged(it) > Some(0));
        let mut lacking = checked.judged_ports().filter(|port| port.reading().is_some());
        if lacking.any(|port| port.total(counter).is_none() && may_count(&port)) {
            let message = format!(
                "the limit of {counter} was not checked, since the scan did not read that counter; scan with the same limit"
            );
            problems.push(Problem::of_scan(ProblemKind::Details, message));
        }
    }
    if let Some(threshold) = checked.policy.needs_phy().filter(|_| !checked.scan.asked_for_phy) {
        let message = format!(
            "the limit {threshold} was not checked, since the scan did not read the physical layer; scan with --phy"
        );
        problems.push(Problem::of_scan(ProblemKind::Details, message));
    }
    let faults = checked.plan.iter().flat_map(|plan| &plan.faults);
    problems
        .extend(faults.map(|it| Problem::of_scan(ProblemKind::Details, format!("the plan, {it}"))));
    if checked.policy.expected.is_some() && checked.scan.source == Source::Cache {
        let message =
            "the links were not compared with the fabric, since the scan took them from a file";
        problems.push(Problem::of_scan(ProblemKind::Details, message));
    }
    if checked.policy.expected_topology().is_some_and(|it| it.links().next().is_none()) {
        let message = "the expected topology has no links to compare with";
        problems.push(Problem::of_scan(ProblemKind::Details, message));
    }
    problems
}

fn warnings(checked: &Checked) -> Vec<String> {
    let mut warnings = Vec::from_iter(checked.idle_rules());
    let is_absent = |counter: Counter| checked.judged_ports().all(|it| it.total(counter).is_none());
    let absent = (checked.policy.limited() - unasked(checked)).filter(is_absent);
    if !absent.is_empty() && checked.scan.has_counters() {
        let names = absent.names(", ");
        warnings.push(format!("no port in scope offers {names}, so that limit checks nothing"));
    }
    for threshold in checked.policy.limits.iter().filter(|_| checked.scan.asked_for_phy) {
        if let Limited::Gauge(gauge, _) = threshold.bound
            && checked.judged_ports().all(|port| port.gauge(gauge).is_empty())
        {
            warnings.push(format!("no port in scope offers {gauge}, so that limit checks nothing"));
        } else if threshold.links.medium.is_some()
            && checked.judged_ports().all(|port| port.module().is_none())
        {
            warnings
                .push(format!("no port in scope tells its medium, so {threshold} checks nothing"));
        }
    }
    if checked.policy.expected_topology().is_some_and(|it| !it.is_whole) {
        let gap = "the expected topology is from a partial or incomplete scan";
        warnings.push(format!("{gap}, so a missing link may go unnoticed"));
    }
    let unreached = |reference| {
        let changes = checked.link_changes.iter().filter(|it| it.before.reference == reference);
        changes.filter(|change| change.kind == ChangeKind::Unreached).count()
    };
    let unreached = unreached(Reference::Expected).max(unreached(Reference::Baseline));
    // A scan with problems says already that it is incomplete.
    if unreached > 0 && checked.scan.problems.is_empty() {
        let links = count(unreached, "link");
        warnings
            .push(format!("this scan shows too little to tell what became of {links} in scope"));
    }
    warnings
}

/// The counters that have a limit and that the scan did not ask every port for.
fn unasked(checked: &Checked) -> CounterSet {
    (checked.policy.limited() & CounterSet::OPTIONAL) - checked.scan.asked_for
}
