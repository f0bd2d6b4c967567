//! `ibsweep show` and `ibsweep diff`: reports on saved scans.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;

use super::dialect::Dialect;
use super::flags::{
    AlertFlag, Format, HISTORY, PolicyFlags, REPORT, ReportFlags, ScopeFlags, StateFlags, parse_age,
};
use super::output::Output;
use super::settings;
use crate::files::paths;
use crate::pipeline::{Delivery, Reporter, Show, require_replaceable};
use crate::store::{Location, Store};
use crate::view::Alert;
use crate::{import, schema};

const SHOW_EXAMPLES: &str = "\
Examples:
  ibsweep show
  ibsweep show s.json --only 'leaf0?' --ports
  ibsweep show s.json --format html --output report.html";

const DIFF_EXAMPLES: &str = "\
Example:
  ibsweep diff before.json after.json --threshold SymbolErrorCounter=120/h";

#[derive(Args)]
#[command(after_help = SHOW_EXAMPLES)]
pub struct ShowArgs {
    /// A file from --save, ibnetdiscover or ibdiagnet [default: the store]
    #[arg(id = "file", value_name = "SCAN")]
    scan: Option<PathBuf>,
    #[command(flatten)]
    state: StateFlags,
    /// Also save it as a scan, such as for the nodes' check
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    save: Option<PathBuf>,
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
    let source = match &args.scan {
        Some(path) => Source::File(path),
        None => Source::Store(args.state.required(", or name a saved scan")?),
    };
    report((args.since.as_deref(), source), args.max_age, args.save.as_deref(), &args.view, dialect)
}

pub fn diff(args: &DiffArgs, dialect: &dyn Dialect) -> Result<ExitCode> {
    report((Some(&args.old), Source::File(&args.new)), None, None, &args.view, dialect)
}

/// Where the state comes from.
enum Source<'a> {
    File(&'a Path),
    Store(Location),
}

fn report(
    (old, source): (Option<&Path>, Source),
    max_age: Option<Duration>,
    save: Option<&Path>,
    view: &View,
    dialect: &dyn Dialect,
) -> Result<ExitCode> {
    let new = match &source {
        Source::File(path) => path.to_path_buf(),
        Source::Store(location) => location.path(),
    };
    let mut inputs = vec![("the scan", Some(&*new)), ("the earlier scan", old)];
    inputs.extend(view.policy.files());
    inputs.push(view.scope.file());
    paths::check_target(("--save", save), &inputs)?;
    inputs.push(("--save", save));
    paths::check_target(view.report.file(), &inputs)?;
    let mut pipeline =
        settings::pipeline(&view.policy, view.scope.node_name_map.as_deref(), dialect)?;
    let needs_none = view.alert.alert == Some(Alert::Open);
    pipeline.alert = settings::alert(&view.alert, old.is_some() || needs_none, dialect)?;
    let load = || match &source {
        Source::File(path) => Ok::<_, anyhow::Error>((None, import::load(path)?)),
        Source::Store(location) => {
            Store::read(location).map(|(store, state)| (Some(store), state.into()))
        }
    };
    let (earlier, loaded) = rayon::join(|| old.map(import::load).transpose(), load);
    let (earlier, (store, saved), scope) = (earlier?, loaded?, dialect.scope(&view.scope));
    // Close the store now, or a slow reader of the report would keep SQLite from reusing its write-ahead log.
    drop(store);
    save.map(|path| require_replaceable(path, &saved.state)).transpose()?;
    // Check this before the memory's own limits are inherited, since a rate among those is not a mistake in
    // this command's flags.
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
            // The JSON and the `ibqueryerrors` format reproduce the scan that was saved, so they list only
            // its ports.
            let lists_last_scan =
                pipeline.lists_only_ports || view.report.format == Some(Format::Json);
            pipeline.show(Show { scope, lists_last_scan, max_age, problems: Vec::new() })?
        }
    };
    checked.require_targets()?;
    let mut output = Output::new(&view.report, dialect);
    if let Source::Store(location) = source {
        output.store = Some(location);
    }
    (if checked.span.is_some() { Ok(()) } else { without_span }).map_err(|error| {
        anyhow!("{error}\nCompare two saved scans, with 'ibsweep diff OLD NEW'.")
    })?;
    checked.status = dialect.verdict(&checked);
    save.map(|path| schema::save(&checked, path, true)).transpose()?;
    let (Delivery::Whole | Delivery::ReaderLeft) = output.report(&checked)?;
    let status = dialect.status(Some(checked.status));
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget(checked);
    Ok(status.into())
}
