//! The outcome of a check, which the exit status follows.

use std::fmt;

use super::{Alert, Checked};
use crate::model::{Closure, Finding, Read, Status};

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

pub(super) fn verdict(checked: &Checked) -> Verdict {
    let mut ports = checked.scan.all_ports().filter(|(_, port)| port.is_judged());
    if !checked.problems.is_empty() || ports.any(|(_, port)| port.read == Read::Failed) {
        return Verdict::Incomplete;
    }
    let fails = |finding: &Finding| finding.severity >= checked.policy.fail_on;
    let has_ended = |it: &&Finding| matches!(it.closed, Some((Closure::Resolved, _)));
    let mut unaccepted = checked.standing().filter(|finding| finding.closed.is_none());
    let alerts = match checked.policy.alert {
        Alert::Found => checked.findings.iter().any(fails),
        Alert::Open => unaccepted.any(fails),
        Alert::Changes => {
            let changed = unaccepted.filter(|it| it.status != Status::Ongoing);
            changed.chain(checked.resolved.iter().filter(has_ended)).any(fails)
        }
    };
    if alerts { Verdict::Findings } else { Verdict::Clean }
}
