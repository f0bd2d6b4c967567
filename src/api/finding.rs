//! Views of a report's findings and incidents.

use std::fmt;

use super::{Port, Report};
use crate::check::Severity;
use crate::model::text::printable;
use crate::model::{Kind, Status};
use crate::state::Case;
use crate::view;

/// One thing that is wrong with one cable, or worth knowing about it. It prints as one line.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub(super) report: &'a Report,
    pub(super) finding: &'a Case,
}

impl<'a> Finding<'a> {
    /// How soon someone should act.
    pub fn severity(&self) -> Severity {
        self.finding.severity
    }

    /// It prints as in the JSON, such as `link-errors`. Later releases may add kinds.
    pub fn kind(&self) -> Kind {
        self.finding.kind
    }

    /// How it compares with the findings of the earlier scan.
    pub fn status(&self) -> Status {
        self.finding.status()
    }

    /// The values behind it, a line for each end.
    pub fn evidence(&self) -> Vec<String> {
        self.finding.evidence.iter().map(|line| printable(line).into_owned()).collect()
    }

    /// The port that shows it best, then the far end of its cable if there is one.
    ///
    /// A finding about the whole subnet has none.
    pub fn ends(&self) -> impl ExactSizeIterator<Item = Port<'a>> + use<'a> {
        let report = self.report;
        self.finding.ends.iter().map(move |&id| Port { report, id })
    }

    /// What was seen.
    pub fn summary(&self) -> String {
        printable(&self.finding.summary).into_owned()
    }

    /// The likely cause.
    pub fn cause(&self) -> String {
        printable(&self.finding.cause).into_owned()
    }

    /// The next step.
    pub fn action(&self) -> String {
        printable(&self.finding.action).into_owned()
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = self.finding.place(|end| self.report.0.label(end));
        write!(f, "{}: {ends}: {}", self.severity(), self.summary())
    }
}

impl fmt::Debug for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Finding({self})")
    }
}

/// Findings that have one cause, such as a switch that is gone. It prints as one line.
#[derive(Clone, Copy)]
pub struct Incident<'a> {
    pub(super) report: &'a Report,
    pub(super) incident: &'a view::Incident,
}

impl<'a> Incident<'a> {
    /// The severity of its worst finding.
    pub fn severity(&self) -> Severity {
        self.incident.severity
    }

    /// Its findings, worst first.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = Finding<'a>> + use<'a> {
        let report = self.report;
        self.incident.members(&report.0).map(move |finding| Finding { report, finding })
    }

    /// The hosts on its cables.
    pub fn hosts(&self) -> Vec<String> {
        self.report.0.hosts(self.incident.members(&self.report.0))
    }

    /// What happened, and where.
    pub fn summary(&self) -> String {
        printable(&self.incident.summary(&self.report.0)).into_owned()
    }

    /// The next step.
    pub fn action(&self) -> String {
        printable(&self.incident.advice(&self.report.0).action).into_owned()
    }
}

impl fmt::Display for Incident<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity(), self.summary())
    }
}

impl fmt::Debug for Incident<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Incident({self})")
    }
}
