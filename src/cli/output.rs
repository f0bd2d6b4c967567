//! Sends a checked scan to its reader: the report to stdout or a file, the problems to stderr.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

use super::dialect::Dialect;
use super::flags::{Format, ReportFlags};
use super::{clearing, console};
use crate::check::CheckedPort;
use crate::files;
use crate::model::text::count;
use crate::model::{Counter, PortId, ProblemKind, Scan};
use crate::pipeline::{Delivery, Reporter, retrospect};
use crate::report::{csv, hosts, html, plan, prometheus, table};
use crate::schema::{self, Layout};
use crate::store::Location;
use crate::sweep::{Clearing, PortCleared};
use crate::view::{Verdict, View};

const BUFFER_BYTES: usize = 256 * 1024;

/// How one run reports.
pub struct Output<'a> {
    pub flags: &'a ReportFlags,
    pub dialect: &'a dyn Dialect,
    /// What is about to be cleared, so that this report will be the only record of it.
    pub clearing: Clearing,
    /// Whether the run replaces its baseline, so that no later report will repeat this one's errors.
    pub moves_baseline: bool,
    /// The store that the report is based on. The HTML page shows its record too.
    pub store: Option<Location>,

    has_told_late: AtomicBool,
}

impl Reporter for Output<'_> {
    fn verdict(&self, checked: &View) -> Verdict {
        self.dialect.verdict(checked)
    }

    /// Writes the report and flushes it. The problems follow, even if that failed.
    fn report(&self, checked: &View) -> Result<Delivery> {
        let written = match &self.flags.output {
            Some(path) => files::write_atomically(path, |out| self.render(checked, out))
                .map_err(anyhow::Error::from),
            None => self.write_to_stdout(checked).context("cannot write the report"),
        };
        // The other formats have no place to say that the fabric is simulated. Say it on stderr, but only on
        // a terminal, since their parsers may read stderr too.
        let is_labelled =
            matches!(self.flags.format, Some(Format::Table | Format::Json | Format::Html))
                || self.flags.format.is_none() && !self.dialect.is_quiet();
        if checked.scan.simulated && !is_labelled && io::stderr().is_terminal() {
            console::say("this is a simulated fabric");
        }
        match self.dialect.problem_text(checked) {
            Some(text) => console::say_bare(text),
            None => self.tell_problems(checked),
        }
        match written {
            Err(error) if console::is_broken_pipe(&error) => Ok(Delivery::ReaderLeft),
            written => written.map(|()| Delivery::Whole),
        }
    }

    fn late_errors(&self, checked: &View, id: PortId, rises: &[(Counter, u64)]) -> io::Result<()> {
        let errors = checked.policy.errors() - checked.policy.suppressed;
        let rises = rises.iter().copied().filter(|&(counter, _)| errors.contains(counter));
        let lines = clearing::error_lines(checked, id, rises, "+");
        if !lines.is_empty() && !self.has_told_late.swap(true, Ordering::Relaxed) {
            console::say("these errors arrived after the scan, just before clearing:");
        }
        io::stderr().write_all(lines.as_bytes())
    }

    fn cleared(&self, scan: &Scan, results: &[PortCleared]) {
        let failed =
            Vec::from_iter(results.iter().filter_map(|it| Some((it.id, it.failure.as_deref()?))));
        let ports = count(results.len() - failed.len(), "port");
        self.remark(&format!("cleared the {} of {ports}", clearing::counters_text(self.clearing)));
        if !failed.is_empty() {
            self.dialect.tell_uncleared(self.clearing, scan, &failed);
        }
    }

    fn warn(&self, message: &str) {
        self.dialect.warn(message);
    }

    fn remark(&self, message: &str) {
        if !self.dialect.is_quiet() {
            console::say(message);
        }
    }
}

impl<'a> Output<'a> {
    pub fn new(flags: &'a ReportFlags, dialect: &'a dyn Dialect) -> Self {
        let (clearing, moves_baseline, store, has_told_late) = Default::default();
        Self { flags, dialect, clearing, moves_baseline, store, has_told_late }
    }

    /// Whether `-v` or `-d` asks for more on stderr.
    pub fn is_verbose(&self) -> bool {
        self.flags.debug > 0 || (self.flags.verbose > 0 && !self.dialect.is_quiet())
    }

    fn write_to_stdout(&self, checked: &View) -> io::Result<()> {
        // Write to a duplicate of the descriptor, because `Stdout` searches every write for line breaks, and
        // ignores EBADF.
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, &stdout);
        self.render(checked, &mut out)?;
        out.flush()?;
        if self.clearing.any() && stdout.metadata()?.is_file() {
            // A network file system may report a full disk only on sync, and we must know before clearing.
            stdout.sync_data()?;
        }
        Ok(())
    }

    fn render(&self, checked: &View, out: &mut dyn Write) -> io::Result<()> {
        if let Some(lacks_totals) = self.dialect.render(checked, out).transpose()? {
            return if lacks_totals { self.list_errors_to_clear(checked) } else { Ok(()) };
        }
        let lacks_totals = match self.flags.format {
            Some(Format::Plan | Format::Hosts) => true,
            // The lean metrics leave out the ports that have no link.
            Some(Format::Prometheus) => self.flags.metrics == prometheus::MetricSet::Lean,
            _ => false,
        };
        if lacks_totals {
            self.list_errors_to_clear(checked)?;
        }
        match self.flags.format {
            Some(Format::Json) => schema::render(checked, Layout::Lines, out),
            Some(Format::Csv) => csv::render(checked, out),
            Some(Format::Prometheus) => prometheus::render(checked, self.flags.metrics, out),
            Some(Format::Html) => {
                // A scan of another subnet has not used the store, so the store's record is not shown.
                let store = self.store.as_ref().filter(|_| checked.state.is_kept);
                let past = store.map(|store| retrospect::of(checked, store));
                html::render_with(checked, past.as_ref(), None, out)
            }
            Some(Format::Plan) => plan::render(checked, out),
            // A stale scan gives an empty list, because whatever reads the list will drain the hosts on it.
            Some(Format::Hosts)
                if checked.problems.iter().any(|it| it.kind == ProblemKind::Stale) =>
            {
                writeln!(out)
            }
            Some(Format::Hosts) => {
                hosts::unnamed(checked).iter().for_each(|warning| self.warn(warning));
                hosts::render(checked, out)
            }
            _ => table::render(checked, &self.table_options(), out),
        }
    }

    /// Writes to stderr the totals that `-k` is about to clear, for a report that lacks them.
    fn list_errors_to_clear(&self, checked: &View) -> io::Result<()> {
        let errors = checked.policy.errors();
        let totals = |port: CheckedPort| {
            let totals = errors.iter().filter_map(|it| Some((it, port.total(it)?)));
            clearing::error_lines(checked, port.id(), totals.filter(|it| it.1 > 0), "")
        };
        let lines: String = checked.ports().filter(|_| self.clearing.errors).map(totals).collect();
        if lines.is_empty() {
            return Ok(());
        }
        write!(io::stderr(), "ibsweep: these errors are about to be cleared:\n{lines}")
    }

    fn table_options(&self) -> table::Options {
        let &ReportFlags { all, ports, data, counters, report_port, .. } = self.flags;
        let to_stdout = self.flags.output.is_none();
        table::Options {
            all: all || self.clearing.any(),
            ports,
            data,
            counters,
            report_port,
            names_every_cable: self.moves_baseline,
            clears_errors: self.clearing.errors,
            colour: to_stdout && console::wants_colour(),
            width: console::width().filter(|_| to_stdout),
        }
    }

    fn tell_problems(&self, checked: &View) {
        // A log gets every problem. On a terminal, a long list would push the report off the screen.
        let whole = self.flags.errors || self.is_verbose() || !io::stderr().is_terminal();
        tell_problems(checked, self.dialect, whole);
    }
}

/// Writes the notices and the problems to stderr. Unless `whole`, a long list is cut short.
pub fn tell_problems(checked: &View, dialect: &dyn Dialect, whole: bool) {
    checked.warnings.iter().for_each(|warning| dialect.warn(warning));
    if !checked.read_again.is_empty() {
        console::say_list("read again:", checked.read_again_lines().into_iter(), whole);
    }
    if !checked.problems.is_empty() {
        let lines = checked.problem_lines();
        let heading = format!("incomplete, with {}:", count(lines.len(), "gap"));
        console::say_list(heading, lines.into_iter(), whole);
    }
}
