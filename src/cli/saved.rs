//! `ibsweep show` and `ibsweep diff`: reports on saved scans.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use jiff::Timestamp;

use super::dialect::Dialect;
use super::flags::{AlertFlag, HISTORY, PolicyFlags, REPORT, ReportFlags, ScopeFlags, parse_age};
use super::output::Output;
use super::settings;
use crate::check::Alert;
use crate::files::paths;
use crate::import;
use crate::model::text::count;
use crate::model::{PortId, Problem, ProblemKind, Scan};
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
    let mut pipeline = settings::pipeline(&view.policy, &view.scope, dialect)?;
    let needs_none = view.alert.alert == Some(Alert::Open);
    pipeline.policy.alert = settings::alert(&view.alert, old.is_some() || needs_none, dialect)?;

    let (earlier, saved) = rayon::join(|| old.map(import::load).transpose(), || import::load(new));
    let (earlier, saved) = (earlier?, saved?);
    if let Some(earlier) = &earlier {
        let (old, new) = (&earlier.scan, &saved.scan);
        if old.has_counters() && new.has_counters() && old.started > new.started {
            dialect.warn("the scan given as the earlier one is the later; are the two swapped?");
        }
        pipeline.resume(earlier);
    }
    let scope = dialect.scope(&view.scope);
    let taken = if scope.has_targets() { saved.scan.started } else { saved.oldest_reading() };
    let stale = max_age.and_then(|it| Scan::staleness(taken, it, Timestamp::now()));
    let part = if taken < saved.scan.started { "but for its last, narrowed run, " } else { "" };
    let mut output = Output::new(&view.report, dialect);
    output.is_stale = stale.is_some();
    // Whoever asks what is open, or how old it is, asks about the whole file and not its last run.
    let wants_all = (needs_none || max_age.is_some()) && !scope.is_narrowed();
    let is_left_out = |id: &&PortId| saved.scan.port(**id).is_none_or(|it| !it.1.is_judged());
    let unread = saved.carried.unread.iter().filter(is_left_out).count();
    let gaps = [
        stale.map(|why| format!("{part}{why}")),
        (wants_all && unread > 0).then(|| {
            let ports = count(unread, "port");
            format!("an earlier run could not read {ports} that the last, narrowed one left out")
        }),
    ];
    let mut saved = pipeline.narrow(saved, scope)?;
    let gaps = gaps.into_iter().flatten().map(|gap| Problem::of_scan(ProblemKind::Details, gap));
    saved.scan.problems.extend(gaps);
    let mut checked = pipeline.check(saved);
    (pipeline.require_span(checked.span.is_some())).map_err(|error| {
        anyhow!("{error}\nCompare two saved scans, with 'ibsweep diff OLD NEW'.")
    })?;
    checked.verdict = dialect.verdict(&checked);
    let (Delivery::Whole | Delivery::ReaderLeft) = output.report(&checked)?;
    let status = dialect.status(Some(checked.verdict));
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget((checked, earlier, pipeline));
    Ok(status.into())
}
