//! `ibsweep watch`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;

use super::console;
use super::flags::values::within;
use super::flags::{REPORT, parse_seconds};
use super::rounds::{ROUNDS, Reread, RoundFlags, log_events};
use crate::pipeline::monitor::{Monitor, Round};
use crate::report::table;
use crate::schema::{self, Layout};
use crate::tui;

#[derive(clap::Args, Debug)]
#[command(after_help = "Press ? in the view for its keys. Nothing is ever cleared.")]
#[command(mut_arg("load_cache", |flag| flag.hide(true)))]
pub struct Args {
    /// Seconds from one round to the next
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = parse_seconds)]
    #[arg(help_heading = ROUNDS)]
    interval: Duration,
    /// Stop after this many rounds
    ///
    /// The exit status is that of the worst round.
    #[arg(long, value_name = "N", value_parser = within::<u64, 1, { u32::MAX as u64 }>)]
    #[arg(help_heading = ROUNDS)]
    count: Option<u64>,
    #[command(flatten)]
    pub rounds: RoundFlags,
    /// table or json: print each round, with no live view
    ///
    /// With json, each round is one line. The default is the live view on a terminal, else table.
    #[arg(long, hide_possible_values = true, ignore_case = true, help_heading = REPORT)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn run(args: Args, reread: Reread) -> Result<ExitCode> {
    let monitor = args.rounds.monitor(args.interval, reread, Default::default())?;
    let mut countdown = Countdown { left: args.count, status: None, failure: None };
    let interactive = console::is_capable(&io::stdout()) && io::stdin().is_terminal();
    if interactive && args.format.is_none() {
        tui::watch::run(monitor, console::wants_colour(), |round| countdown.handle_round(round))
            .context("cannot use the terminal")?;
        // If the user quit the view, the exit status is 0 whatever the fabric's condition.
        if countdown.left != Some(0) && countdown.failure.is_none() {
            return Ok(ExitCode::SUCCESS);
        }
    } else {
        match print(monitor, args.format.unwrap_or(Format::Table), &mut countdown) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            printed => printed.context("cannot write the report")?,
        }
    }
    let never =
        || anyhow!(countdown.failure.unwrap_or("stopped before the first scan ended".into()));
    countdown.status.map(ExitCode::from).ok_or_else(never)
}

struct Countdown {
    left: Option<u64>,
    /// The worst exit status of the rounds so far.
    status: Option<u8>,
    /// Why the first round could not scan, which ends the command. Later failures do not end it.
    failure: Option<String>,
}

impl Countdown {
    /// Breaks once no more rounds are wanted.
    fn handle_round(&mut self, round: &Round) -> ControlFlow<()> {
        if round.tally.scans == 0 {
            self.failure.clone_from(&round.failure);
            return ControlFlow::Break(());
        }
        self.status = self.status.max(Some(round.checked.verdict.status()));
        self.left = self.left.map(|left| left - 1);
        if self.left == Some(0) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn print(monitor: Monitor, format: Format, countdown: &mut Countdown) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for round in monitor {
        let flow = countdown.handle_round(&round);
        if countdown.failure.is_some() {
            break;
        }
        log_events(&round);
        match format {
            Format::Json => schema::render(&round.checked, Layout::OneLine, &mut out)?,
            Format::Table => print_table(&round, &mut out)?,
        }
        out.flush()?;
        if flow.is_break() {
            break;
        }
    }
    Ok(())
}

fn print_table(round: &Round, out: &mut dyn Write) -> io::Result<()> {
    let (checked, number) = (&round.checked, round.tally.scans + round.tally.failures);
    if !checked.problems.is_empty() && round.failure.is_none() {
        console::say_list(
            format!("round {number} is incomplete:"),
            checked.problem_lines().into_iter(),
            true,
        );
    }
    let (colour, width) = (console::wants_colour(), console::width());
    writeln!(out, "Round {number} at {:.0}", checked.scan.started)?;
    let options = table::Options { colour, width, names_every_cable: true, ..Default::default() };
    table::render(checked, &options, out)?;
    writeln!(out)
}
