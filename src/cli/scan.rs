//! `ibsweep scan`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::clearing::ClearFlags;
use super::dialect::Dialect;
use super::flags::{
    AlertFlag, FabricFlags, HISTORY, LOCAL_PORT, PolicyFlags, ReportFlags, ScopeFlags, StateFlags,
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
use crate::pipeline::{Files, Memories, Run};
use crate::store::Location;
use crate::sweep;
use crate::transport::PortError;
use crate::view::Alert;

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
    pub state: StateFlags,
    #[command(flatten)]
    alert: AlertFlag,
    /// Close the open findings of these cables
    ///
    /// For cables that are mended, or gone on purpose. It needs a store, or --save. Repeatable.
    #[arg(long, value_name = "NODE[:PORT]", help_heading = HISTORY)]
    #[arg(conflicts_with = "interval")]
    accept: Vec<Selector>,
    #[command(flatten)]
    pub report: ReportFlags,
    #[command(flatten)]
    clear: ClearFlags,
    #[command(flatten)]
    pub fabric: FabricFlags,
    /// Stop after this long, and report what was read
    ///
    /// The scan is then incomplete, and nothing is cleared.
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = LOCAL_PORT)]
    deadline: Option<Duration>,
}

pub fn run(args: &Args, dialect: &dyn Dialect) -> Result<ExitCode> {
    args.check_files()?;
    console::start_logging(args.report.debug);
    let files = Files { since: args.since.as_deref(), save: args.save.as_deref() };
    let store = args.state.location(args.fabric.demo);
    // If the report is based on a file, or is that of ibqueryerrors, the store is needed only to record a
    // clear.
    let is_store_aside =
        dialect.lists_only_ports() || files.since.is_some() && args.state.state.is_none();
    let store = store.filter(|_| !is_store_aside || args.clear.for_real().any());
    let is_stored = store.is_some() && !is_store_aside;
    let has_memory = is_stored || files.since.or(files.save).is_some();
    if !args.accept.is_empty() && !is_stored && files.save.is_none() {
        bail!("--accept needs a memory to note it in; add --state DIR or --save FILE");
    }
    let mut pipeline =
        settings::pipeline(&args.policy, args.scope.node_name_map.as_deref(), dialect)?;
    pipeline.alert = settings::alert(&args.alert, has_memory, dialect)?;
    // A run that only saves a scan always does a full discovery, so that the file shows the fabric as it is.
    let confirms =
        is_stored || files.since.is_some() || args.interval.is_some() || !args.accept.is_empty();
    pipeline.rediscovery = if confirms { args.rediscover } else { Duration::ZERO };
    pipeline.accept.clone_from(&args.accept);
    (pipeline.require_span(confirms)).map_err(|error| {
        anyhow!("{error}\nAdd --state DIR, --interval SECONDS or --since FILE.")
    })?;
    if args.deadline.zip(args.interval).is_some_and(|(deadline, interval)| deadline <= interval) {
        bail!("--deadline must be longer than --interval, or there is no second reading");
    }
    let mut fabric = Fabric::resolve(&args.fabric, dialect.scope(&args.scope), dialect)?;
    if args.report.debug > 0 {
        console::say(format_args!("{}, names {}", fabric.describe(), pipeline.names.len()));
    }

    let mut output = Output::new(&args.report, dialect);
    output.store = store.clone().filter(|_| is_stored);
    (output.clearing, output.moves_baseline) = (
        args.clear.for_real(),
        files.keep_memory() && files.since.is_some() || pipeline.alert == Alert::Changes,
    );

    let (stop, deadline) = (signals::stop_flag(), args.deadline.map(|it| Instant::now() + it));
    let mut untold = store.as_ref().map(Location::path).or(files.save.map(PathBuf::from));
    let keep_waiting = || {
        if let Some(path) = untold.take() {
            console::say(format_args!("waiting for another run to finish with {}", path.display()));
        }
        !stop.load(Ordering::Relaxed) && deadline.is_none_or(|end| Instant::now() < end)
    };
    let memories = Memories { files, store, is_store_aside, is_simulated: args.fabric.demo };
    let mut run = Run::start(pipeline, memories, &output, keep_waiting)?;
    fabric.options.deadline = deadline.map(|end| end.saturating_duration_since(Instant::now()));
    let speaks_for_site = !fabric.options.scope.is_limited() && fabric.is_port_of(run.state());
    let scanned = fabric.open(false, run.state(), Arc::clone(&stop)).and_then(|mut sweeper| {
        let progress = ScanBar::follow(&mut sweeper, !dialect.is_quiet());
        let on_pause = |length| progress.show_pause(length);
        Ok((run.scan(&mut sweeper, fabric.cache.as_ref(), args.interval, on_pause)?, sweeper))
    });
    if let Some(why) = scanned.as_ref().err().filter(|why| speaks_for_site && is_of_local_port(why))
    {
        run.note_failure(why);
    }
    let (mut checked, mut sweeper) = scanned?;
    let verdict = run.commit(&mut checked, &mut sweeper, output.clearing)?;
    args.clear.tell_plan(&checked);
    if output.is_verbose() {
        let (requests, took) = (checked.scan.requests as usize, span(checked.scan.duration));
        console::say(format_args!("sent {} in {took}", count(requests, "request")));
    }
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget(checked);
    Ok(dialect.status(Some(verdict)).into())
}

fn is_of_local_port(error: &anyhow::Error) -> bool {
    error.is::<PortError>() || matches!(error.downcast_ref(), Some(sweep::Error::LocalPort(_)))
}

impl Args {
    fn check_files(&self) -> Result<()> {
        let store = self.state.location(self.fabric.demo).map(|it| it.path());
        let mut others = vec![self.scope.file(), ("the store", store.as_deref())];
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
