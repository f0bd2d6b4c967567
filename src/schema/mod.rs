//! The JSON document of `--save` and `--format json`.
//!
//! One set of records, in `records`, both writes and reads it. Its field names are a public contract
//! (`docs/json.md`), so the records are kept apart from the model. Fields may be added; whatever an
//! older release would misread needs a new version.

mod layout;
mod read;
mod records;
#[cfg(test)]
mod tests;
mod unknown;
mod values;
mod write;

use std::sync::Arc;

pub use layout::Layout;
pub use read::parse;
pub use write::{render, save};

use crate::history::{Cabling, History};
use crate::model::{Increases, Scan};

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
    /// A warning about what the file holds and this release does not know.
    pub passed_over: Option<String>,
}

impl From<Scan> for SavedScan {
    fn from(scan: Scan) -> Self {
        Self { scan, ..Self::default() }
    }
}
