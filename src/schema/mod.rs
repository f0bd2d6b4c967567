//! The JSON document of `--save` and `--format json`.
//!
//! One set of records, in `records`, both writes and reads it. Its field names are a public contract
//! (`docs/json.md`), so the records are kept apart from the model. Fields may be added; whatever an
//! older release would misread needs a new version.

mod findings;
mod layout;
mod physical;
mod read;
mod records;
#[cfg(test)]
mod tests;
mod unknown;
mod values;
mod write;

use std::path::Path;
use std::sync::Arc;

pub use layout::Layout;
pub use read::{parse, stream};
pub use write::{render, save};

use crate::history::{Cabling, History};
use crate::model::{Finding, Increases, Scan};

const FORMAT: &str = "ibsweep";
const VERSION: u64 = 1;

/// A scan, with what was saved beside it. A scan that is new, or is a topology, has nothing beside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SavedScan {
    pub scan: Scan,
    /// The increases that it was judged by.
    pub increases: Increases,
    /// The links that it found missing or slower, as they were before.
    pub changed_links: Arc<Cabling>,
    /// What the history knew beyond the scan itself.
    pub carried: Arc<History>,
    /// Its findings that its report had no place for, which the history therefore lacks.
    pub unreported: Vec<Finding>,
    /// A warning about what the file holds and this release does not know.
    pub passed_over: Option<String>,
}

impl SavedScan {
    /// Whether there are readings for a later scan to be compared with.
    pub fn has_baselines(&self) -> bool {
        self.scan.has_counters() || !self.carried.baselines.is_empty()
    }

    /// Refuses to mix the readings of `--demo` with real ones. `path` is where it was loaded from.
    pub fn require_same_fabric(&self, path: &Path, is_simulated: bool) -> anyhow::Result<()> {
        let [was, is] = [self.scan.simulated, is_simulated]
            .map(|it| if it { "--demo" } else { "a real fabric" });
        let path = path.display();
        anyhow::ensure!(
            was == is || !self.has_baselines(),
            "{path} was saved from {was}, not from {is}"
        );
        Ok(())
    }
}

impl From<Scan> for SavedScan {
    fn from(scan: Scan) -> Self {
        Self { scan, ..Self::default() }
    }
}
