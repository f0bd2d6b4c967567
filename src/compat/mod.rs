//! All that is particular to rdma-core's `ibqueryerrors`: its arguments, files, report and status.
//!
//! In this module, "the original" is that program. `docs/migrating.md` lists where ibsweep differs from it on
//! purpose.

mod arguments;
pub mod files;
mod number;
pub mod report;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};

pub use arguments::{parse_arguments, program_name};

use crate::check::{Policy, Threshold};
use crate::cli::command::Command;
use crate::cli::console;
use crate::cli::dialect::Dialect;
use crate::cli::flags::{self, Format, PolicyFlags, ScopeFlags};
use crate::config::{ibdiag, names, thresholds};
use crate::files::input::SystemFile;
use crate::files::{Error, Fault};
use crate::model::{Counter, CounterSet, Guid, PortId, Scan};
use crate::sweep::{Clearing, Details, Scope};
use crate::view::{Verdict, View};

/// The errors that the original prints and takes limits for. Each has the limit 0 by default.
pub const ERRORS: CounterSet = CounterSet::ERRORS.without(CounterSet::of(&[Counter::Qp1Dropped]));
/// Its exit status when there was no scan.
const NO_SCAN: u8 = 255;
/// How many notices about one file are shown before the rest are only counted.
const MOST_WARNINGS: usize = 20;

/// ibsweep under the name `ibqueryerrors`, or with `--format legacy`.
pub struct Ibqueryerrors {
    options: report::Options,
    /// False if `--format` asks for one of ibsweep's own reports.
    is_legacy_format: bool,
}

impl Ibqueryerrors {
    /// `None` if this command is to run as ibsweep itself.
    pub fn wanted_by(command: &Command, has_legacy_name: bool) -> Option<Self> {
        let (flags, policy, details) = command.report()?;
        let is_legacy_format =
            flags.format.map_or(has_legacy_name, |format| format == Format::Legacy);
        let exact = |name| Counter::from_name(name).filter(|counter| counter.name() == name);
        let options = report::Options {
            data: flags.data,
            counters: flags.counters && is_legacy_format,
            report_port: flags.report_port,
            details,
            explain: flags.errors || flags.debug > 0,
            suppressed: policy.suppressed_names().filter_map(exact).collect(),
        };
        (has_legacy_name || is_legacy_format).then_some(Self { options, is_legacy_format })
    }

    fn load<T>(
        &self,
        file: &SystemFile,
        asked: Option<&Path>,
        parse: fn(&str, &mut Vec<Fault>) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let mut remarks = Vec::new();
        let loaded = file.load(asked, |text| parse(text, &mut remarks))?;
        if let hidden @ 1.. = remarks.len().saturating_sub(MOST_WARNINGS) {
            remarks.splice(MOST_WARNINGS.., [Fault::whole(format!("and {hidden} more warnings"))]);
        }
        remarks.into_iter().for_each(|it| self.warn(&it.in_file(&file.path(asked)).to_string()));
        Ok(loaded)
    }
}

impl Dialect for Ibqueryerrors {
    fn status(&self, verdict: Option<Verdict>) -> u8 {
        verdict.map_or(NO_SCAN, |verdict| u8::from(verdict != Verdict::Clean))
    }

    fn warn(&self, message: &str) {
        console::say_bare(format_args!("WARNING {message}"));
    }

    fn is_quiet(&self) -> bool {
        true
    }

    fn config(&self, path: Option<&Path>) -> Result<ibdiag::Config> {
        match self.load(&ibdiag::FILE, path, files::ibdiag) {
            Err(error) if error.is_not_found() => self.warn(&error.to_string()),
            loaded => return Ok(loaded?),
        }
        Ok(ibdiag::Config::default())
    }

    /// The original warns of a map that it cannot open or parse, and goes on without it.
    fn names(&self, path: Option<&Path>) -> Result<HashMap<Guid, String>> {
        Ok(self.load(&names::FILE, path, files::names).unwrap_or_else(|error| {
            let step = if matches!(error, Error::Read { .. }) { "open" } else { "parse" };
            self.warn(&format!("failed to {step} node name map: {error}"));
            HashMap::new()
        }))
    }

    fn policy(&self, flags: &PolicyFlags) -> Result<Policy> {
        ensure!(
            flags.expect.is_none(),
            "--expect cannot be used as ibqueryerrors, whose report has no line for a missing link"
        );
        let from_file =
            self.load(&thresholds::FILE, flags.threshold_file.as_deref(), files::thresholds)?;
        let mut policy = flags::policy::policy(flags, from_file)?;
        // A limit that cannot be checked must not end in status 0.
        let is_reportable = |it: &&Threshold| {
            it.links.conditions() == 0 && it.counter().is_some_and(|it| ERRORS.contains(it.0))
        };
        if let Some(threshold) = policy.limits.iter().find(|it| !is_reportable(it)) {
            bail!("--threshold: the report of ibqueryerrors has no place for {}", threshold.name());
        }
        for name in flags.suppressed_names() {
            match flags::policy::suppressible(name) {
                Ok(counter) if counter.name() == name => {}
                Ok(counter) => self.warn(&format!("-s: '{name}' is ignored; write {counter}")),
                Err(why) => self.warn(&format!("-s: {why}")),
            }
        }
        policy.suppressed = CounterSet::of(&self.options.suppressed) & CounterSet::JUDGED;
        Ok(Policy { zero_by_default: ERRORS, ..policy })
    }

    /// With `--ca -G SWITCH` the original checks no node, and its footer says so.
    fn scope(&self, flags: &ScopeFlags) -> Scope {
        Scope { may_be_empty: true, ..flags.scope() }
    }

    fn usual_details(&self) -> Details {
        Details::Never
    }

    fn lists_only_ports(&self) -> bool {
        true
    }

    fn verdict(&self, checked: &View) -> Verdict {
        report::verdict(checked, &self.options)
    }

    fn render(&self, checked: &View, out: &mut dyn Write) -> Option<io::Result<bool>> {
        // Like the original's, this report leaves out totals that are within a limit or suppressed. That does
        // not count as lacking totals.
        let lacks_totals =
            self.options.counters || checked.span.is_some() || !checked.policy.ignore.is_empty();
        self.is_legacy_format
            .then(|| report::render(checked, &self.options, out).map(|()| lacks_totals))
    }

    fn problem_text(&self, checked: &View) -> Option<String> {
        self.is_legacy_format.then(|| report::warnings(checked, &self.options).join("\n"))
    }

    fn tell_uncleared(&self, what: Clearing, scan: &Scan, failed: &[(PortId, &str)]) {
        for &(id, _) in failed {
            console::say_bare(report::clear_warning(scan, id, what.errors));
        }
    }
}
