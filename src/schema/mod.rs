//! The JSON document of `--save` and `--format json`.
//!
//! One set of records, in `records`, both writes and reads it. Its field names are a public contract
//! (`docs/json.md`), so the records are kept apart from the model. Fields may be added; whatever an
//! older release would misread needs a new version.

pub mod compact;
mod findings;
mod hosts;
mod layout;
mod memory;
mod physical;
mod policy;
mod read;
mod records;
mod released;
mod repairs;
#[cfg(test)]
mod tests;
mod unknown;
mod values;
mod write;

pub use findings::record as finding;
pub use records::FindingRecord;

pub use hosts::read_beginning;
pub use layout::Layout;
pub use read::{parse, stream};
pub use write::{render, save, write_json};

use crate::model::Scan;
use crate::state::State;

const FORMAT: &str = "ibsweep";
const VERSION: u64 = 1;

/// What a file holds. Another program's file is the state after that one scan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SavedScan {
    pub state: State,
    /// A notice about anything in the file that this release does not know.
    pub passed_over: Option<String>,
}

impl From<State> for SavedScan {
    fn from(state: State) -> Self {
        Self { state, passed_over: None }
    }
}

impl From<Scan> for SavedScan {
    fn from(scan: Scan) -> Self {
        State::from(scan).into()
    }
}
