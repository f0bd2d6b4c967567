//! `ibsweep show` and `ibsweep diff`: reports on saved scans.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;

use super::dialect::Dialect;
use super::flags::{
    AlertFlag, Format, HISTORY, PolicyFlags, REPORT, ReportFlags, ScopeFlags, parse_age,
};
use super::output::Output;
use super::settings;
use crate::files::paths;
use crate::import;
use crate::pipeline::{Delivery, Reporter, Show};
use crate::view::Alert;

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
    /// A file from --save, ibnetdiscover or ibdiagnet
    scan: PathBuf,
    /// Judge the increase since this earlier scan, as diff does
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    since: Option<PathBuf>,
    /// Give status 3 if the scan is older, as 90s, 2h or 1d
    #[arg(long, value_name = "AGE", value_parser = parse_age, help_heading = HISTORY)]
    max_age: Option<Duration>,
    #[command(flatten)]
    pub view: View,
}

#[derive(Args)]
#[command(after_help = DIFF_EXAMPLES)]
pub struct DiffArgs {
    /// The earlier scan: from --save, ibnetdiscover or ibdiagnet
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
    alert: AlertFlag,
    #[command(flatten)]
    pub report: ReportFlags,
    /// With --format legacy, add the saved detail counters
    #[arg(long, help_heading = REPORT)]
    pub details: bool,
}

pub fn show(args: &ShowArgs, dialect: &dyn Dialect) -> Result<ExitCode> {
    report(args.since.as_deref(), &args.scan, args.max_age, &args.view, dialect)
}

pub fn diff(args: &DiffArgs, dialect: &dyn Dialect) -> Result<ExitCode> {
    report(Some(&args.old), &args.new, None, &args.view, dialect)
}

fn report(
    old: Option<&Path>,
    new: &Path,
    max_age: Option<Duration>,
    view: &View,
    dialect: &dyn Dialect,
) -> Result<ExitCode> {
    let mut inputs = vec![("the scan", Some(new)), ("the earlier scan", old)];
    inputs.extend(view.policy.files());
    inputs.push(view.scope.file());
    paths::check_target(view.report.file(), &inputs)?;
    let mut pipeline =
        settings::pipeline(&view.policy, view.scope.node_name_map.as_deref(), dialect)?;
    let needs_none = view.alert.alert == Some(Alert::Open);
    pipeline.alert = settings::alert(&view.alert, old.is_some() || needs_none, dialect)?;
    let (earlier, saved) = rayon::join(|| old.map(import::load).transpose(), || import::load(new));
    let (earlier, saved, scope) = (earlier?, saved?, dialect.scope(&view.scope));
    // A rate that the memory brings along is no mistake of this command.
    let without_span = pipeline.require_span(false);
    let mut checked = match earlier {
        Some(earlier) => {
            let (old, new) = (&earlier.state.scan, &saved.state.scan);
            if old.has_counters() && new.has_counters() && old.started > new.started {
                dialect
                    .warn("the scan given as the earlier one is the later; are the two swapped?");
            }
            pipeline.resume(earlier);
            pipeline.compare(saved, Show { scope, max_age, ..Show::default() })?
        }
        None => {
            pipeline.resume(saved);
            pipeline.inherit_policy();
            // These formats stand for the scan that was saved.
            let lists_last_scan =
                pipeline.lists_only_ports || view.report.format == Some(Format::Json);
            pipeline.show(Show { scope, lists_last_scan, max_age, problems: Vec::new() })?
        }
    };
    checked.require_targets()?;
    let output = Output::new(&view.report, dialect);
    (if checked.span.is_some() { Ok(()) } else { without_span }).map_err(|error| {
        anyhow!("{error}\nCompare two saved scans, with 'ibsweep diff OLD NEW'.")
    })?;
    checked.status = dialect.verdict(&checked);
    let (Delivery::Whole | Delivery::ReaderLeft) = output.report(&checked)?;
    let status = dialect.status(Some(checked.status));
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget(checked);
    Ok(status.into())
}
