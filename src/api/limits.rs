//! How a library user says what counts as wrong.

use std::path::Path;

use super::{Error, ErrorKind, Scan};
use crate::check::{Expected, Policy, Severity};
use crate::config::{ignore, thresholds};
use crate::import::{self, Expectation};

/// What counts as wrong. The default suits a production fabric, as with the `ibsweep` command.
#[derive(Clone, Debug, Default)]
pub struct Limits(pub(super) Policy);

impl Limits {
    /// Adds a limit, written as for `--threshold`: `SymbolErrorCounter=10` or `SymbolErrorCounter=120/h`.
    ///
    /// # Errors
    ///
    /// If the counter is unknown, or the value is neither a count nor a rate.
    pub fn threshold(mut self, assignment: &str) -> Result<Self, Error> {
        self.0.limits.push(thresholds::parse_assignment(assignment).map_err(invalid)?);
        Ok(self)
    }

    /// Keeps a counter from raising any finding.
    ///
    /// # Errors
    ///
    /// If the counter is unknown.
    pub fn suppress(mut self, counter: &str) -> Result<Self, Error> {
        self.0.suppressed.insert(thresholds::parse_counter(counter).map_err(invalid)?);
        Ok(self)
    }

    /// Adds known problems, written as in the file of `--ignore`: `leaf001:3 # ticket 4711`.
    ///
    /// # Errors
    ///
    /// If a line is wrong.
    pub fn ignore(mut self, rules: &str) -> Result<Self, Error> {
        self.0.ignore.extend(ignore::parse(rules).map_err(|fault| invalid(fault.cause))?);
        Ok(self)
    }

    /// Makes every link that differs from those of this scan a finding.
    ///
    /// If that scan has no links, every report is incomplete. If it has gaps, every report has a notice in
    /// [`Report::warnings`](crate::Report::warnings).
    #[must_use]
    pub fn expect(mut self, topology: &Scan) -> Self {
        self.0.expected = Some(Expected::of_scan(&topology.0.state.fabric));
        self
    }

    /// As [`Limits::expect`], for any file that `--expect` takes, a cabling plan included.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or understood, or has no links.
    pub fn expect_file(mut self, path: impl AsRef<Path>) -> Result<Self, Error> {
        self.0.expected =
            Some(match import::load_expectation(path.as_ref()).map_err(Error::filing)? {
                Expectation::Scan(saved) => Expected::of_scan(&saved.state.fabric),
                Expectation::Plan(plan) => Expected::Plan(plan.into()),
            });
        Ok(self)
    }

    /// Sets the least severity that keeps a report from being clean. The default is `Warning`.
    #[must_use]
    pub fn fail_on(mut self, severity: Severity) -> Self {
        self.0.fail_on = severity;
        self
    }
}

fn invalid(cause: String) -> Error {
    Error::new(ErrorKind::Invalid, cause)
}
