//! A judged scan.

use std::io::{self, Write};
use std::path::Path;

use super::{Error, Finding, Incident, Port, Scan};
use crate::view::{Verdict, View};

use crate::model::text::printable;
use crate::model::{Manager, PortId};
use crate::schema::{self, Layout};

/// A judged scan. All its texts are safe to print on a terminal. They are not escaped for HTML.
#[derive(Clone, Debug)]
pub struct Report(pub(super) View);

impl Report {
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

    /// The findings of earlier scans that still stand, and that this one did not raise again.
    pub fn open_findings(&self) -> impl ExactSizeIterator<Item = Finding<'_>> {
        self.0.open.iter().map(|finding| Finding { report: self, finding })
    }

    /// The findings that are [known problems](crate::Limits::ignore).
    pub fn ignored_findings(&self) -> impl ExactSizeIterator<Item = Finding<'_>> {
        self.0.ignored.iter().map(|finding| Finding { report: self, finding })
    }

    /// The findings and the open ones, grouped by cause, worst first.
    pub fn incidents(&self) -> impl ExactSizeIterator<Item = Incident<'_>> {
        self.0.incidents.iter().map(|incident| Incident { report: self, incident })
    }

    /// Notices about the scan itself. They are not findings, and do not affect the verdict.
    pub fn warnings(&self) -> impl ExactSizeIterator<Item = String> {
        self.0.warnings.iter().map(|warning| printable(warning).into_owned())
    }

    /// Whether the subnet manager was found not to answer.
    pub fn is_manager_missing(&self) -> bool {
        self.0.scan.manager == Manager::Missing
    }

    /// One port of the scan.
    pub fn port(&self, id: PortId) -> Option<Port<'_>> {
        self.0.port(id).map(|_| Port { report: self, id })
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
    /// If writing to `out` fails.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        schema::render(&self.0, Layout::Lines, &mut out)
    }

    /// Saves the scan atomically, with gzip if the name ends in `.gz`.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An older file of that name is then left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        schema::save(&self.0, path.as_ref(), false).map_err(Error::filing)
    }

    /// Gives the scan back, as the baseline for the next one.
    pub fn into_scan(self) -> Scan {
        Scan(self.0.state.into())
    }
}
