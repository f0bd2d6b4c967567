//! A judged scan, and views of its findings and ports.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::{Error, Scan};
use crate::check::{self, Checked, Severity, Verdict};
use crate::history::Cabling;
use crate::model::text::printable;
use crate::model::{Counter, Gauge, PortId};
use crate::schema::{self, Layout, SavedScan};

/// A judged scan. All its texts are safe to print on a terminal. They are not escaped for HTML.
#[derive(Clone, Debug)]
pub struct Report(Checked);

impl Report {
    pub(super) fn new(checked: Checked) -> Self {
        Self(checked)
    }

    /// Clean, findings or incomplete. A report without findings can still be incomplete.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// The verdict and what it rests on, in one line.
    pub fn summary(&self) -> String {
        self.0.summary()
    }

    /// What is wrong or worth knowing, worst first.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = Finding<'_>> {
        self.0.findings.iter().map(|finding| Finding { report: self, finding })
    }

    /// What could not be discovered or read, a line each.
    pub fn problems(&self) -> impl ExactSizeIterator<Item = String> {
        self.0.problems.iter().map(|problem| self.0.scan.problem_line(problem))
    }

    /// Every port in scope, healthy or not.
    pub fn ports(&self) -> impl Iterator<Item = Port<'_>> {
        self.0.ports().map(|port| Port { report: self, id: port.id() })
    }

    /// Writes the document of `ibsweep --format json`.
    ///
    /// # Errors
    ///
    /// Those of the writer.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        schema::render(&self.0, Layout::Lines, &mut out)
    }

    /// Saves the scan atomically, with gzip if the name ends in `.gz`.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An older file of that name is then left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        schema::save(&self.0, path.as_ref()).map_err(Error::filing)
    }

    /// Gives the scan back, as the baseline for the next one.
    pub fn into_scan(self) -> Scan {
        let Checked { scan, increases, link_changes, history: carried, .. } = self.0;
        let (scan, changed_links) =
            (Arc::unwrap_or_clone(scan), Cabling::recorded(&link_changes).into());
        Scan(SavedScan { scan, increases, changed_links, carried, passed_over: None })
    }
}

/// One thing that is wrong with one cable, or worth knowing about it. It prints as one line.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    report: &'a Report,
    finding: &'a check::Finding,
}

impl<'a> Finding<'a> {
    /// How soon someone should act.
    pub fn severity(&self) -> Severity {
        self.finding.severity
    }

    /// Such as `link-errors`, as in the JSON. Later releases may add kinds.
    pub fn kind(&self) -> &'static str {
        self.finding.kind.name()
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

/// One port of a node. It prints as `leaf001 port 3`.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    report: &'a Report,
    id: PortId,
}

impl Port<'_> {
    /// The GUID of its node.
    pub fn node_guid(&self) -> u64 {
        self.id.node.0
    }

    /// The name of its node, or the GUID if that is blank.
    pub fn node_name(&self) -> String {
        self.report.0.node_label(self.id.node)
    }

    /// Its number on the node.
    pub fn number(&self) -> u8 {
        self.id.port.0
    }

    /// The far end of its cable.
    pub fn peer(&self) -> Option<Self> {
        Some(Self { id: self.scanned()?.peer?, ..*self })
    }

    /// A counter's total, by the name that `perfquery` prints, in the device's own unit.
    ///
    /// `None` if the port was not read, or has no counter of that name.
    pub fn counter(&self, name: &str) -> Option<u64> {
        self.scanned()?.total(Counter::from_name(name)?)
    }

    /// A counter's rise since the earlier scan. `None` if either scan lacks it.
    pub fn increase(&self, name: &str) -> Option<u64> {
        self.scanned()?.rise(Counter::from_name(name)?)
    }

    /// A value of the physical layer, or one for each lane. Empty if it was not read.
    pub fn gauge(&self, gauge: Gauge) -> Vec<f64> {
        self.scanned().map(|port| port.gauge(gauge)).unwrap_or_default()
    }

    fn scanned(&self) -> Option<check::CheckedPort<'_>> {
        self.report.0.port(self.id)
    }
}

impl fmt::Display for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.report.0.label(self.id))
    }
}

impl fmt::Debug for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Port({self})")
    }
}
