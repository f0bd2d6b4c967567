//! The choices in which ibsweep's own behaviour and that of the program it stands in for differ.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::console;
use super::flags::{PolicyFlags, ScopeFlags, policy};
use crate::check::Nodes;
use crate::check::Policy;
use crate::config::{ibdiag, names, thresholds};
use crate::model::text::count;
use crate::model::{Guid, PortId, Scan};
use crate::sweep::{Clearing, Details, Scope};
use crate::view::{Verdict, View};

/// The provided methods are ibsweep's own behaviour. [`crate::compat`] overrides them.
pub trait Dialect: Sync {
    /// The exit status for a verdict, or for a run that has none because there was no scan.
    fn status(&self, verdict: Option<Verdict>) -> u8 {
        verdict.map_or(2, Verdict::status)
    }

    /// Tells of something that does not stop the run.
    fn warn(&self, message: &str) {
        console::warn(message);
    }

    /// Whether a run that goes well must leave stderr empty.
    fn is_quiet(&self) -> bool {
        false
    }

    fn config(&self, path: Option<&Path>) -> Result<ibdiag::Config> {
        Ok(ibdiag::FILE.load(path, ibdiag::parse)?)
    }

    fn names(&self, path: Option<&Path>) -> Result<HashMap<Guid, String>> {
        Ok(names::FILE.load(path, names::parse)?)
    }

    fn policy(&self, flags: &PolicyFlags) -> Result<Policy> {
        let from_file =
            thresholds::FILE.load(flags.threshold_file.as_deref(), thresholds::parse)?;
        let (suppressed, expected) = (policy::suppressed(flags)?, policy::expected(flags)?);
        Ok(Policy { suppressed, expected, ..policy::policy(flags, from_file)? })
    }

    fn scope(&self, flags: &ScopeFlags) -> Scope {
        flags.scope()
    }

    /// When detail counters are read without `--details`.
    fn usual_details(&self) -> Details {
        Details::WhenDeciding
    }

    /// Whether its report lists ports and their counters, and has no line for a link.
    fn lists_only_ports(&self) -> bool {
        false
    }

    fn verdict(&self, checked: &View) -> Verdict {
        checked.status
    }

    /// Writes its own report, and says whether that lacks error totals. `None` if the report is to
    /// be in one of ibsweep's formats.
    fn render(&self, _: &View, _: &mut dyn Write) -> Option<io::Result<bool>> {
        None
    }

    /// Its own words for the warnings and the problems, if it has any.
    fn problem_text(&self, _: &View) -> Option<String> {
        None
    }

    /// Tells of the ports that could not be cleared, each with the cause.
    fn tell_uncleared(&self, _: Clearing, scan: &Scan, failed: &[(PortId, &str)]) {
        let nodes = Nodes::new(scan.clone().into(), Vec::new());
        let lines = failed.iter().map(|(id, why)| format!("{}: {why}", nodes.end_name(*id)));
        console::say_list(format!("could not clear {}:", count(failed.len(), "port")), lines, true);
    }
}

/// ibsweep as itself.
pub struct Native;

impl Dialect for Native {}
