//! `ibsweep show` and `ibsweep diff`: reports on saved scans.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;

use super::dialect::Dialect;
use super::flags::{HISTORY, PolicyFlags, REPORT, ReportFlags, ScopeFlags};
use super::output::Output;
use super::settings;
use crate::files::paths;
use crate::import;
use crate::pipeline::{Delivery, Reporter};

const SHOW_EXAMPLES: &str = "\
Examples:
  ibsweep show s.json --only 'leaf0?' --ports
  ibsweep show s.json --format html --output report.html";

const DIFF_EXAMPLES: &str = "\
Example:
  ibsweep diff before.json after.json --threshold SymbolErrorCounter=120/h";

#[derive(Args)]
#[command(after_help = SHOW_EXAMPLES)]
pub struct ShowArgs {
    /// A file from --save or ibnetdiscover, gzipped or not
    scan: PathBuf,
    /// Judge the increase since this earlier scan, as diff does
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    since: Option<PathBuf>,
    #[command(flatten)]
    pub view: View,
}

#[derive(Args)]
#[command(after_help = DIFF_EXAMPLES)]
pub struct DiffArgs {
    /// The earlier scan: a file from --save or ibnetdiscover
    old: PathBuf,
    /// The later scan
    new: PathBuf,
    #[command(flatten)]
    pub view: View,
}

#[derive(Args)]
pub struct View {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub report: ReportFlags,
    /// With --format legacy, add the saved detail counters
    #[arg(long, help_heading = REPORT)]
    pub details: bool,
}

pub fn show(args: &ShowArgs, dialect: &dyn Dialect) -> Result<ExitCode> {
    report(args.since.as_deref(), &args.scan, &args.view, dialect)
}

pub fn diff(args: &DiffArgs, dialect: &dyn Dialect) -> Result<ExitCode> {
    report(Some(&args.old), &args.new, &args.view, dialect)
}

fn report(old: Option<&Path>, new: &Path, view: &View, dialect: &dyn Dialect) -> Result<ExitCode> {
    let mut inputs = vec![("the scan", Some(new)), ("the earlier scan", old)];
    inputs.extend(view.policy.files());
    inputs.push(view.scope.file());
    paths::check_target(view.report.file(), &inputs)?;
    let mut pipeline = settings::pipeline(&view.policy, &view.scope, dialect)?;

    let (earlier, saved) = rayon::join(|| old.map(import::load).transpose(), || import::load(new));
    let (earlier, saved) = (earlier?, saved?);
    if let Some(earlier) = &earlier {
        let (old, new) = (&earlier.scan, &saved.scan);
        if old.has_counters() && new.has_counters() && old.started > new.started {
            dialect.warn("the scan given as the earlier one is the later; are the two swapped?");
        }
        earlier.passed_over.iter().for_each(|warning| dialect.warn(warning));
        pipeline.resume(earlier);
    }
    let mut checked = pipeline.check(pipeline.narrow(saved, dialect.scope(&view.scope))?);
    (pipeline.require_span(checked.span.is_some())).map_err(|error| {
        anyhow!("{error}\nCompare two saved scans, with 'ibsweep diff OLD NEW'.")
    })?;
    checked.verdict = dialect.verdict(&checked);
    let (Delivery::Whole | Delivery::ReaderLeft) =
        Output::new(&view.report, dialect).report(&checked)?;
    let status = dialect.status(Some(checked.verdict));
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget((checked, earlier, pipeline));
    Ok(status.into())
}
