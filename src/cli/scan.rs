//! `ibsweep scan`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::clearing::ClearFlags;
use super::dialect::Dialect;
use super::flags::{
    AlertFlag, FabricFlags, HISTORY, LOCAL_PORT, PolicyFlags, ReportFlags, ScopeFlags,
    parse_seconds, parse_seconds_or_zero,
};
use super::output::Output;
use super::progress::ScanBar;
use super::settings::{self, Fabric};
use super::{console, signals};
use crate::files::paths;
use crate::model::Selector;
use crate::model::text::count;
use crate::model::units::span;
use crate::pipeline::{Files, Run};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    pub policy: PolicyFlags,
    /// Read twice, this far apart; judge the increase
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = HISTORY)]
    #[arg(conflicts_with = "since")]
    interval: Option<Duration>,
    /// Judge the increase since this saved scan
    ///
    /// Links that vanished, appeared, moved or slowed down are reported too. If --save names the
    /// same file, it need not exist yet, and runs that overlap take turns.
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    since: Option<PathBuf>,
    /// Also save the scan, as JSON (gzip if *.gz)
    ///
    /// Without --since, the run goes on from the memory in that file.
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    save: Option<PathBuf>,
    /// Most seconds between whole discoveries
    ///
    /// Until then, --since and --interval only confirm the links that they know, and probe those in
    /// doubt. With 0, every scan discovers.
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = parse_seconds_or_zero)]
    #[arg(help_heading = HISTORY)]
    rediscover: Duration,
    #[command(flatten)]
    alert: AlertFlag,
    /// Close the open findings of these cables
    ///
    /// For cables that are mended, or gone on purpose. It needs --save, and takes that file for
    /// --since if there is no other. Repeatable.
    #[arg(long, value_name = "NODE[:PORT]", help_heading = HISTORY)]
    #[arg(requires = "save", conflicts_with = "interval")]
    accept: Vec<Selector>,
    #[command(flatten)]
    pub report: ReportFlags,
    #[command(flatten)]
    clear: ClearFlags,
    #[command(flatten)]
    pub fabric: FabricFlags,
    /// Stop then, and report what was read
    ///
    /// The scan is then incomplete, and nothing is cleared.
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = LOCAL_PORT)]
    deadline: Option<Duration>,
}

pub fn run(args: &Args, dialect: &dyn Dialect) -> Result<ExitCode> {
    args.check_files()?;
    console::start_logging(args.report.debug);
    let files = Files { since: args.since.as_deref(), save: args.save.as_deref() };
    let has_memory = files.since.or(files.save).is_some();
    let mut pipeline =
        settings::pipeline(&args.policy, args.scope.node_name_map.as_deref(), dialect)?;
    pipeline.alert = settings::alert(&args.alert, has_memory, dialect)?;
    // Whoever only saves a scan wants it as the fabric is now.
    let confirms = files.since.is_some() || args.interval.is_some() || !args.accept.is_empty();
    pipeline.rediscovery = if confirms { args.rediscover } else { Duration::ZERO };
    pipeline.accept.clone_from(&args.accept);
    (pipeline.require_span(confirms))
        .map_err(|error| anyhow!("{error}\nAdd --interval SECONDS or --since FILE."))?;
    if args.deadline.zip(args.interval).is_some_and(|(deadline, interval)| deadline <= interval) {
        bail!("--deadline must be longer than --interval, or there is no second reading");
    }
    let mut fabric = Fabric::resolve(&args.fabric, dialect.scope(&args.scope), dialect)?;
    if args.report.debug > 0 {
        console::say(format_args!("{}, names {}", fabric.describe(), pipeline.names.len()));
    }

    let mut output = Output::new(&args.report, dialect);
    (output.clearing, output.moves_baseline) =
        (args.clear.for_real(), files.keep_memory() && files.since.is_some());

    let (stop, deadline) = (signals::stop_flag(), args.deadline.map(|it| Instant::now() + it));
    let mut untold = files.save;
    let keep_waiting = || {
        if let Some(path) = untold.take() {
            console::say(format_args!("waiting for another run to finish with {}", path.display()));
        }
        !stop.load(Ordering::Relaxed) && deadline.is_none_or(|end| Instant::now() < end)
    };
    let mut run = Run::start(pipeline, files, args.fabric.demo, &output, keep_waiting)?;
    fabric.options.deadline = deadline.map(|end| end.saturating_duration_since(Instant::now()));
    let mut sweeper = fabric.open(false, run.state(), stop)?;

    let progress = ScanBar::follow(&mut sweeper, !dialect.is_quiet());
    let on_pause = |length| progress.show_pause(length);
    let mut checked = run.scan(&mut sweeper, fabric.cache.as_ref(), args.interval, on_pause)?;
    drop(progress);
    let verdict = run.commit(&mut checked, &mut sweeper, output.clearing)?;
    args.clear.tell_plan(&checked.scan);
    if output.is_verbose() {
        let (requests, took) = (checked.scan.requests as usize, span(checked.scan.duration));
        console::say(format_args!("sent {} in {took}", count(requests, "request")));
    }
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget(checked);
    Ok(dialect.status(Some(verdict)).into())
}

impl Args {
    fn check_files(&self) -> Result<()> {
        let mut others = vec![self.scope.file()];
        others.extend(self.policy.files());
        others.extend(self.fabric.files());
        let save = ("--save", self.save.as_deref());
        paths::check_target(save, &others)?;
        others.extend([save, ("--since", self.since.as_deref())]);
        paths::check_target(self.report.file(), &others)?;
        others.push(self.report.file());
        paths::check_target(self.fabric.local.trace(), &others)
    }
}
