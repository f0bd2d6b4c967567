//! What a run needs from the program that shows its results.

use std::io;

use anyhow::Result;

use crate::model::{Counter, PortId, Scan};
use crate::sweep::PortCleared;
use crate::view::{Verdict, View};

/// What became of a report that met no error.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Delivery {
    Whole,
    /// The reader closed the pipe, as `head` does.
    ReaderLeft,
}

/// Whoever a run reports to.
pub trait Reporter: Sync {
    /// The verdict that goes with the report, which may be another than that of the findings.
    fn verdict(&self, checked: &View) -> Verdict;
    /// Returns only once the report is safely written.
    fn report(&self, checked: &View) -> Result<Delivery>;
    /// Reports what a port has counted since the scan. It is cleared only if this succeeds.
    fn late_errors(&self, checked: &View, id: PortId, rises: &[(Counter, u64)]) -> io::Result<()>;
    fn cleared(&self, scan: &Scan, results: &[PortCleared]);
    /// Tells of something that the user should know, but that does not stop the run.
    fn warn(&self, message: &str);
    /// Tells of something that is as it should be.
    fn remark(&self, message: &str);
}
