//! How a library user says what counts as wrong.

use super::{Error, ErrorKind};
use crate::check::{Policy, Severity};
use crate::config::thresholds;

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
