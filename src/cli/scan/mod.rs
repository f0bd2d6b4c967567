//! `ibsweep scan`: read, check, report, and only then save and clear.

mod clear;
mod history;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::flags::{
    FabricFlags, HISTORY, LOCAL_PORT, PolicyFlags, ReportFlags, ScopeFlags, parse_seconds,
};
use super::output::{Delivery, Output};
use super::personality::Personality;
use super::progress::Progress;
use super::settings::{self, Fabric};
use super::{console, paths, signals};
use crate::check::{Checked, Policy, Verdict, check};
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{Problem, ProblemKind, Scan};
use crate::sweep::Sweeper;
use clear::ClearFlags;
use history::History;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    policy: PolicyFlags,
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
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    save: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportFlags,
    #[command(flatten)]
    clear: ClearFlags,
    #[command(flatten)]
    fabric: FabricFlags,
    /// Stop then, and report what was read
    ///
    /// The scan is then incomplete, and nothing is cleared.
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = LOCAL_PORT)]
    deadline: Option<Duration>,
}

pub fn run(args: &Args, personality: Personality) -> Result<ExitCode> {
    args.check_files()?;
    let (mut policy, suppressed) = settings::policy_and_suppressed(&args.policy, personality)?;
    args.check_times(&policy)?;
    let mut fabric = Fabric::resolve(&args.fabric, &args.scope, personality)?;
    let output = Output {
        flags: &args.report,
        personality,
        suppressed,
        details: args.fabric.details,
        clearing: args.clear.for_real(),
    };
    if args.report.debug > 0 {
        console::say(fabric.describe());
    }

    let deadline = args.deadline.map(|length| Instant::now() + length);
    let mut history = History::open(args, &policy, deadline, personality)?;
    let (scope, names) = (&mut fabric.options.scope, &fabric.options.names);
    settings::extend_scope(scope, names, &mut policy, history.baseline.as_mut());
    fabric.options.ticks = args.since.is_some() || args.interval.is_some() || args.save.is_some();
    fabric.options.deadline = deadline.map(|end| end.saturating_duration_since(Instant::now()));
    let mut sweeper = fabric.open(false, signals::stop_flag())?;

    let progress = Progress::follow(&mut sweeper, !personality.is_legacy());
    let mut scan = fabric.scan(&mut sweeper)?;
    if let Some(interval) = args.interval.filter(|_| !scan.was_stopped()) {
        progress.show_pause(interval);
        history.baseline = read_again(&mut scan, interval, &fabric, &mut sweeper);
    }
    drop(progress);

    let mut checked = check(scan, history.baseline.as_ref(), &policy);
    let status = conclude(args, &mut checked, &output, &history, &mut sweeper)?;
    // The process is about to end, and freeing a large scan piece by piece takes a while.
    std::mem::forget((checked, history.baseline.take()));
    Ok(status.into())
}

/// Replaces `scan` with a later one and returns the first. Failing that, marks it as incomplete.
fn read_again(
    scan: &mut Scan,
    interval: Duration,
    fabric: &Fabric,
    sweeper: &mut Sweeper,
) -> Option<Scan> {
    // A whole sweep, since a link may have gone down or a LID may have moved meanwhile.
    let why = match sweeper.pause(interval).then(|| fabric.scan(sweeper)) {
        Some(Ok(second)) => return Some(std::mem::replace(scan, second)),
        Some(Err(error)) => error.to_string(),
        None => "stopped while waiting".to_owned(),
    };
    let message = format!("no second reading, so these are totals: {why}");
    scan.problems.insert(0, Problem::of_scan(ProblemKind::Stopped, message));
    None
}

/// Reports, saves and clears, in the order that loses nothing. Returns the exit status.
fn conclude(
    args: &Args,
    checked: &mut Checked,
    output: &Output<'_>,
    history: &History<'_>,
    sweeper: &mut Sweeper,
) -> Result<u8> {
    let clears = output.clearing.any();
    let uncleared = |error| if clears { anyhow!("{error:#}\nNothing was cleared.") } else { error };

    if output.write(checked).map_err(uncleared)? == Delivery::ReaderLeft {
        if clears {
            bail!("nothing was cleared, since the report was not read to its end");
        }
        if history.replaces_baseline {
            bail!("the saved scan is unchanged, since the report was not read to its end");
        }
    }
    if output.is_verbose() {
        let (requests, took) = (checked.scan.requests as usize, span(checked.scan.duration));
        console::say(format_args!("sent {} in {took}", count(requests, "request")));
    }
    history.save(checked).map_err(uncleared)?;

    let outcome = args.clear.carry_out(checked, sweeper, output.personality);
    let mut complete = outcome.complete;
    // The scan was saved before the first Set, in case the process dies. Now it gains what was cleared.
    if outcome.cleared_any
        && let Err(error) = history.record_clearing(checked)
    {
        console::say(format_args!("the saved scan does not record the clearing: {error:#}"));
        complete = false;
    }
    let status = if complete { output.status(checked) } else { output.personality.incomplete() };
    if status == Verdict::Clean.status() && outcome.fails_late {
        console::say("the status is 1 because of these late errors");
        return Ok(Verdict::Findings.status());
    }
    Ok(status)
}

impl Args {
    fn check_files(&self) -> Result<()> {
        let mut others = vec![self.scope.file()];
        others.extend(self.policy.files());
        others.extend(self.fabric.files());
        let save = ("--save", self.save.as_deref());
        paths::check_target(save, &others)?;
        others.extend([save, ("--since", self.since.as_deref())]);
        paths::check_target(self.report.file(), &others)
    }

    fn check_times(&self, policy: &Policy) -> Result<()> {
        if let (Some(counter), None, None) = (policy.needs_span(), &self.since, self.interval) {
            bail!(
                "the limit of {counter} is a rate, which needs a time span\n\
                 Add --interval SECONDS or --since FILE."
            );
        }
        if self.deadline.zip(self.interval).is_some_and(|(deadline, interval)| deadline <= interval)
        {
            bail!("--deadline must be longer than --interval, or there is no second reading");
        }
        Ok(())
    }
}
