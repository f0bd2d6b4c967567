//! `ibsweep host`: this machine's own rates, or the merge of many machines' samples.

mod ticker;

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::flags::values::{parse_seconds, within};
use super::{console, signals};
use crate::host::groups::{Choice, Groups};
use crate::host::merge::{Measure, Merger};
use crate::host::roce::{self, Meter};
use crate::host::sample::Sampler;
use crate::host::{lines, sysfs::Sysfs};
use crate::model::text::{count, printable};
use crate::tui;
use crate::view::Verdict;
use ticker::Ticker;

/// Beyond this many, skipped lines are only counted.
const SKIPS_SHOWN: usize = 100;

const EXAMPLES: &str = "\
Examples:
  ibsweep host                         live view of every local port
  ibsweep host -s --stats errors ib0   one sample of one port's error counters
  ibsweep host --roce -t 2 ens3f0      RoCE MiB/s every 2 seconds
  pdsh -a ibsweep host -s --format json | ibsweep host --merge

Exit status: 0 done, 2 nothing to report, 3 an interface or a line was skipped.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Devices, ports (mlx5_0:1) or interfaces; with --merge, files
    #[arg(value_name = "NAME")]
    names: Vec<PathBuf>,
    /// Seconds between samples, fractions too
    #[arg(short = 't', long, value_name = "SECONDS", default_value = "1", value_parser = parse_seconds)]
    interval: Duration,
    /// Print one sample and stop
    #[arg(short, long, conflicts_with = "count")]
    single: bool,
    /// Print this many samples and stop
    #[arg(long, value_name = "N", value_parser = within::<u64, 1, { u32::MAX as u64 }>)]
    count: Option<u64>,
    /// Print lines in this format, even on a terminal
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Counters to list: all, traffic, errors, congestion, counters, devstats
    ///
    /// Keywords may be in any letter case, separated by any of , + . | and :. As in PSM2,
    /// 'counters' is every device and port counter, and 'devstats' the driver's statistics.
    #[arg(long, value_name = "LIST")]
    stats: Option<Groups>,
    /// Also list counters that are zero everywhere
    #[arg(long)]
    zeros: bool,
    /// Print RoCE MiB/s from the network driver's RDMA byte counters
    #[arg(long, conflicts_with_all = ["format", "stats", "zeros", "merge"])]
    roce: bool,
    /// With --roce, print RX and TX on lines of their own
    #[arg(short, long)]
    multiline: bool,
    /// Summarise the JSON lines of many hosts, from files or stdin
    #[arg(long, conflicts_with_all = ["interval", "single", "count", "sysfs"])]
    merge: bool,
    /// With --merge, compare rates instead of totals
    #[arg(long)]
    rates: bool,
    /// Read this directory in place of /sys
    #[arg(long, value_name = "DIR", default_value = "/sys")]
    sysfs: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

impl Args {
    fn names(&self) -> Vec<String> {
        self.names.iter().map(|name| printable(&name.to_string_lossy()).into_owned()).collect()
    }

    fn rounds(&self) -> Option<u64> {
        if self.single { Some(1) } else { self.count }
    }

    fn ticker(&self) -> Ticker {
        Ticker::start(self.interval, self.rounds())
    }

    /// `None` if the user asked for no list of counters.
    fn choice(&self) -> Option<Choice> {
        let groups = self.stats.clone().or_else(|| self.zeros.then(Groups::default))?;
        Some(Choice { groups, zeros: self.zeros })
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.roce || !args.multiline, "-m goes with --roce");
    ensure!(args.merge || !args.rates, "--rates goes with --merge");
    match args {
        Args { merge: true, .. } => merge(&args),
        Args { roce: true, .. } => measure_roce(&args),
        _ => sample(&args).map(|()| ExitCode::SUCCESS),
    }
}

fn sample(args: &Args) -> Result<()> {
    let mut sampler = Sampler::start(Sysfs::new(&args.sysfs), args.names())?;
    if let Some(lifespan) = sampler.lifespan().filter(|&lifespan| lifespan > args.interval) {
        console::say(format_args!(
            "warning: the kernel renews hw_counters only every {} ms, so their rates will jump",
            lifespan.as_millis()
        ));
    }
    let choice = args.choice();
    if args.format.is_none() && args.rounds().is_none() && console::is_capable(&io::stdout()) {
        let rounds = args.ticker();
        let samples = rounds.map(move |_| sampler.sample());
        let (stop, colour) = (signals::stop_flag(), console::wants_colour());
        return tui::host::run(samples, choice.unwrap_or_default(), stop, colour)
            .context("cannot use the terminal");
    }
    for _ in args.ticker() {
        let sample = sampler.sample();
        print(|out| match (args.format, &choice) {
            (Some(Format::Json), Some(choice)) => json_line(&sample.selected(choice), out),
            (Some(Format::Json), None) => json_line(&sample, out),
            _ => lines::render(&sample, choice.as_ref(), out),
        })?;
    }
    Ok(())
}

fn measure_roce(args: &Args) -> Result<ExitCode> {
    let (mut meters, mut complete) = (Vec::new(), true);
    let mut report = |interface: &str, error| {
        console::say(format_args!("{interface}: {error}"));
        complete = false;
    };
    for interface in roce::interfaces(&Sysfs::new(&args.sysfs), &args.names())? {
        meters.extend(Meter::start(&interface).map_err(|error| report(&interface, error)));
    }
    ensure!(!meters.is_empty(), "no interface to measure");
    for elapsed in args.ticker() {
        print(|out| {
            if !args.single {
                writeln!(out, "--- {}s ---", elapsed.as_secs())?;
            }
            for meter in &mut meters {
                match meter.measure() {
                    Ok(Some(rates)) => rates.render(&meter.interface, args.multiline, out)?,
                    Ok(None) => {}
                    Err(error) => report(&meter.interface, error),
                }
            }
            Ok(())
        })?;
    }
    Ok(status(complete))
}

fn merge(args: &Args) -> Result<ExitCode> {
    let stdin = [PathBuf::from("-")];
    if args.names.is_empty() && io::stdin().is_terminal() {
        bail!("--merge needs files, or the output of 'ibsweep host -s --format json' on stdin");
    }
    let mut merger = Merger::new(if args.rates { Measure::Rates } else { Measure::Totals });
    let mut skipped = 0;
    for path in if args.names.is_empty() { &stdin } else { &args.names[..] } {
        let from_stdin = *path == stdin[0];
        let name = if from_stdin { "stdin".into() } else { path.to_string_lossy() };
        let skip = |line, reason| {
            skipped += 1;
            if skipped <= SKIPS_SHOWN {
                console::say(format_args!("{name}, line {line}: {reason}"));
            }
        };
        let read = if from_stdin {
            merger.read(io::stdin().lock(), skip)
        } else {
            File::open(path).and_then(|file| merger.read(BufReader::new(file), skip))
        };
        read.with_context(|| format!("cannot read {name}"))?;
    }
    if skipped > 0 {
        console::say(format_args!("skipped {}", count(skipped, "line")));
    }
    let summary = merger.summary(&args.choice().unwrap_or_default());
    let summary =
        summary.context("no port to merge; collect with 'ibsweep host -s --format json'")?;
    print(|out| match args.format {
        Some(Format::Json) => json_line(&summary, out),
        _ => summary.render(out),
    })?;
    Ok(status(skipped == 0))
}

fn status(complete: bool) -> ExitCode {
    if complete { ExitCode::SUCCESS } else { Verdict::Incomplete.status().into() }
}

fn json_line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// Writes in one piece, so that a launcher does not mix this host's line with another's.
fn print(render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let (mut text, mut out) = (Vec::new(), io::stdout().lock());
    let written = render(&mut text).and_then(|()| out.write_all(&text)).and_then(|()| out.flush());
    written.context("cannot write to stdout")
}
