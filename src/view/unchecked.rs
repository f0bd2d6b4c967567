//! Names what was asked for and cannot be told, so that it never passes for checked.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::View;
use crate::check::{Checked, CheckedPort, Limited};
use crate::model::text::{count, first_few};
use crate::model::{
    Counter, CounterSet, Coverage, Guid, Node, PortId, Problem, ProblemKind, Selector, Source,
};
use crate::state::ChangeKind;

/// Adds a problem for what another scan could have shown, and a warning for the rest.
pub fn add(view: &mut View) {
    let (mut problems, mut warnings) = (problems(view), warnings(view));
    problems.extend(unreached(view).map(|message| Problem::of_scan(ProblemKind::Details, message)));
    if let Coverage::Selected(selection) = &view.scan.coverage {
        let mut unknown = Vec::new();
        for (target, why) in &selection.unmatched {
            match explain(view, target) {
                Absence::Gone => warnings.push(format!("'{target}' is not on the fabric")),
                Absence::Unchecked(message) => {
                    problems.push(Problem::of_scan(ProblemKind::Details, message))
                }
                Absence::Unknown => {
                    problems.push(Problem::of_scan(ProblemKind::Details, why.replace('\n', ". ")));
                    unknown.push(why.clone());
                }
            }
        }
        view.unknown_targets = unknown;
    }
    problems.retain(|problem| !view.problems.contains(problem));
    warnings.retain(|warning| !view.warnings.contains(warning));
    view.problems.extend(problems);
    view.warnings.extend(warnings);
}

/// Why a target matches nothing in the scan.
enum Absence {
    /// A finding tells what became of it.
    Gone,
    Unchecked(String),
    Unknown,
}

fn explain(view: &View, target: &Selector) -> Absence {
    let picks =
        |id: PortId| view.node(id.node).is_some_and(|node| target.matches_port(node, id.port));
    let mut cases = view.standing().chain(&view.ignored).chain(&view.resolved);
    let mut expected = view.expected.iter().flat_map(|it| it.links.all_ports());
    if view.state.unread.iter().copied().chain(unreached_expected(view)).any(picks) {
        Absence::Unchecked(format!("'{target}' was not reached"))
    } else if cases.any(|case| view.picks(target, case)) {
        Absence::Gone
    } else if expected
        .any(|(node, port)| port.peer.is_some() && target.matches_port(node, port.number))
    {
        Absence::Unchecked(format!(
            "no node is called '{target}' on the fabric, and no link of it is missing"
        ))
    } else {
        Absence::Unknown
    }
}

/// The ends of the expected links in scope of which it is not known whether they are there.
fn unreached_expected(view: &View) -> impl Iterator<Item = PortId> {
    let changes = view.expected.iter().flat_map(|it| &it.comparison.changes);
    let unreached =
        changes.filter(|it| it.kind == ChangeKind::Unreached && view.tells_of(&it.ends));
    unreached.flat_map(|change| change.ends)
}

/// What the memory or `--expect` knows of and the scan did not get to, unless its own problems say so.
fn unreached(view: &View) -> Option<String> {
    let ports = view.unread_ports();
    let is_partial_file = view.state.scan.coverage == Coverage::Partial && !view.state.is_whole();
    let ports = ports.chain(unreached_expected(view).filter(|_| !is_partial_file));
    let places: FxHashSet<_> = view.problems.iter().map(|it| (it.node, it.port)).collect();
    let is_named = |id: &PortId| {
        [None, Some(id.port)].iter().any(|&port| places.contains(&(Some(id.node), port)))
    };
    let ports = BTreeSet::from_iter(ports.filter(|id| !is_named(id)));
    let has_gap = |it: &Problem| matches!(it.kind, ProblemKind::Discovery | ProblemKind::Stopped);
    if ports.iter().any(|id| view.is_cut_off(id.node)) {
        let nodes = view.known_nodes().filter(|node| view.is_cut_off(node.guid));
        let (switches, others): (Vec<&Node>, _) = nodes.partition(|node| node.is_switch());
        let (switches, others) =
            (count(switches.len(), "switch"), count(others.len(), "other node"));
        Some(format!(
            "the scanning host is cut off from {switches} and {others}, so nothing is known of them; if they were removed, name them with --accept"
        ))
    } else if ports.is_empty() || view.problems.iter().any(has_gap) {
        None
    } else {
        let names = Vec::from_iter(ports.iter().map(|&id| view.label(id)));
        Some(format!("the last run that tried could not read {}", first_few(&names)))
    }
}

impl View {
    /// Whether a node cannot be seen because the scanning host is cut off from it.
    pub fn is_cut_off(&self, node: Guid) -> bool {
        let of_expected = self.expected.iter().map(|it| &it.comparison.cut_off);
        of_expected.chain([&self.state.cut_off]).any(|nodes| nodes.contains(&node))
    }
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
    if checked.policy.expected_topology().is_some_and(|it| it.all_links().next().is_none()) {
        let message = "the expected topology has no links to compare with";
        problems.push(Problem::of_scan(ProblemKind::Details, message));
    }
    problems
}

fn warnings(checked: &View) -> Vec<String> {
    let mut warnings = Vec::from_iter(checked.idle_rules());
    let has_only_totals = checked.span.is_none() && checked.scan.has_counters();
    if let Some(counter) = checked.policy.needs_span().filter(|_| has_only_totals) {
        warnings.push(format!(
            "the limit of {counter} is a rate, and there are only totals, so its number is taken as a limit on the total"
        ));
    }
    if let Some(rows @ 1..) = checked.plan.as_ref().map(|plan| plan.by_host) {
        warnings.push(format!(
            "the plan names network interfaces, which the fabric does not show, so in {} the host was checked but not which of its adapters has the cable",
            count(rows, "row")
        ));
    }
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
    if checked.policy.expected_topology().is_some_and(|it| it.is_partial()) {
        let gap = "the expected topology is from a partial or incomplete scan";
        warnings.push(format!("{gap}, so a missing link may go unnoticed"));
    }
    let unreached = unreached_expected(checked).count() / 2;
    // A scan with problems says already that it is incomplete.
    if unreached > 0 && checked.scan.problems.is_empty() && !checked.state.is_whole() {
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
