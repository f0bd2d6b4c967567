//! The choices in which ibsweep's own behaviour and that of the program it stands in for differ.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::flags::{PolicyFlags, ScopeFlags};
use super::output::Output;
use super::{console, settings};
use crate::check::Policy;
use crate::config::{ibdiag, names, thresholds};
use crate::model::text::count;
use crate::model::{Guid, PortId, Scan};
use crate::sweep::{Details, Scope};
use crate::view::{Verdict, View};

/// The provided methods are ibsweep's own behaviour. [`crate::compat`] overrides them.
pub trait Dialect: Sync {
    /// The exit status for a verdict, or for a run that has none because there was no scan.
    fn status(&self, verdict: Option<Verdict>) -> u8 {
        verdict.map_or(2, Verdict::status)
    }

    /// Tells of something that does not stop the run.
    fn warn(&self, message: &str) {
        console::say(format_args!("warning: {message}"));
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
        let (suppressed, expected) = (settings::suppressed(flags)?, settings::expected(flags)?);
        Ok(Policy { suppressed, expected, ..settings::policy(flags, from_file)? })
    }

    fn scope(&self, flags: &ScopeFlags) -> Scope {
        settings::scope(flags)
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

    fn render(&self, output: &Output, checked: &View, out: &mut dyn Write) -> io::Result<()> {
        output.render(checked, out)
    }

    fn tell_problems(&self, output: &Output, checked: &View) {
        output.tell_problems(checked);
    }

    /// Tells of the ports that could not be cleared, each with the cause.
    fn tell_uncleared(&self, _: &Output, scan: &Scan, failed: &[(PortId, &str)]) {
        let lines = failed.iter().map(|(id, why)| format!("{}: {why}", scan.port_label(*id)));
        console::say_list(format!("could not clear {}:", count(failed.len(), "port")), lines, true);
    }
}

/// ibsweep as itself.
pub struct Native;

impl Dialect for Native {}
