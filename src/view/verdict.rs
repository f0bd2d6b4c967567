//! The outcome of a check, which the exit status follows.

use std::collections::BTreeSet;
use std::fmt;

use super::{Alert, View};
use crate::model::{Closure, PortId, ProblemKind, Read, Status};
use crate::state::{Case, Gap};

/// The outcome of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Everything in scope was read, and nothing is wrong.
    Clean,
    /// Everything was read, and a finding is at or above the severity to fail on.
    Findings,
    /// Something could not be discovered or read.
    Incomplete,
}

impl Verdict {
    /// As reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Findings => "findings",
            Self::Incomplete => "incomplete",
        }
    }

    /// The exit status that stands for it.
    pub fn status(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Findings => 1,
            Self::Incomplete => 3,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

pub(super) fn add(view: &mut View) {
    let has_failed = view.judged_ports().any(|port| port.read == Read::Failed);
    let is_incomplete = has_failed || !view.problems.is_empty();
    let fail_on = view.policy.fail_on;
    let verdict = |is_incomplete, has_findings| match (is_incomplete, has_findings) {
        (true, _) => Verdict::Incomplete,
        (false, true) => Verdict::Findings,
        (false, false) => Verdict::Clean,
    };
    let has_findings = view.standing().any(|case| case.severity >= fail_on);
    view.verdict = verdict(is_incomplete, has_findings);
    view.status = view.verdict;
    if view.alert != Alert::Changes {
        return;
    }
    let (gaps, none) = (view.gaps(), BTreeSet::new());
    let told = view.state.mail.as_ref().map_or(&none, |mail| &mail.gaps);
    let is_read = |gap: &&Gap| match **gap {
        Gap::Node(node, Some(port)) => view.tells_of_port(PortId { node, port }),
        Gap::Node(node, None) => {
            !view.scan.is_partial() || view.scan.node(node).is_some_and(|it| it.in_scope())
        }
        Gap::Scan(_) => true,
    };
    let read_again = Vec::from_iter(told.difference(&gaps).filter(is_read).cloned());
    let is_news = |case: &Case| case.severity >= fail_on && case.status() != Status::Ongoing;
    let has_ended = |case: &Case| {
        let is_notable =
            case.told.map_or(case.peak.severity, |it| it.severity.max(case.severity)) >= fail_on;
        is_notable && matches!(case.closed, Some((Closure::Resolved | Closure::Superseded, _)))
    };
    let has_news = view.standing().any(is_news)
        || view.resolved.iter().any(has_ended)
        || !read_again.is_empty();
    view.status = verdict(!gaps.is_subset(told), has_news);
    view.read_again = read_again;
}

impl View {
    /// All in scope that could not be read.
    pub(super) fn gaps(&self) -> BTreeSet<Gap> {
        let problems = self.problems.iter().map(|problem| match (problem.node, problem.kind) {
            (Some(node), _) => Gap::Node(node, problem.port),
            // Its message may tell how far the scan got, which differs each time.
            (None, ProblemKind::Stopped) => Gap::Scan("the scan stopped early".to_owned()),
            (None, _) => Gap::Scan(problem.message.clone()),
        });
        problems.chain(self.unread_ports().map(|id| Gap::Node(id.node, Some(id.port)))).collect()
    }

    /// The ports in scope that the last scan to try could not read.
    pub(super) fn unread_ports(&self) -> impl Iterator<Item = PortId> {
        self.state.unread.iter().copied().filter(|&id| self.tells_of_port(id))
    }

    fn tells_of_port(&self, id: PortId) -> bool {
        match self.port(id) {
            Some(port) if !self.has_all_cases => port.is_judged(),
            _ => self.tells_of(&[id, self.state.fabric.peer_of(id).unwrap_or(id)]),
        }
    }
}
