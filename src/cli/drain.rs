//! `ibsweep drain`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::console;
use super::flags::values::within;
use super::flags::{StateFlags, parse_age};
use crate::model::text::{count, first_few};
use crate::model::{Scan, hostlist};
use crate::slurm::drain::{Plan, Step, usual_limit};
use crate::store::Store;
use crate::view::Verdict;
use crate::view::fitness::Hosts;
use crate::{import, slurm};

const EXAMPLES: &str = "\
Example:
  ibsweep drain --dry-run

It sends nothing on the fabric, and leaves alone every node that someone else has drained.
Exit status: 0 done, 2 no memory or no Slurm, 3 it held back.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Go by this saved scan instead of the store
    #[arg(long, value_name = "FILE")]
    scan: Option<PathBuf>,
    #[command(flatten)]
    state: StateFlags,
    /// Only print what would be done
    #[arg(long)]
    dry_run: bool,
    /// The most nodes that ibsweep may have drained at once
    ///
    /// The default is a tenth of Slurm's nodes, and at least 2.
    #[arg(long, value_name = "N", value_parser = within::<usize, 0, { u32::MAX as u64 }>)]
    max_drain: Option<usize>,
    /// The oldest reading to go by, as 90s, 2h or 1d
    #[arg(long, value_name = "AGE", value_parser = parse_age, default_value = "2h")]
    max_age: Duration,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let hosts = match &args.scan {
        Some(path) => import::load_hosts(path)?,
        None => Hosts::of_site(&Store::read(&args.state.required(", or give --scan FILE")?)?.1),
    };
    let (nodes, now) = (slurm::nodes()?, Timestamp::now());
    if let Some(why) = Scan::staleness(hosts.scanned, args.max_age, now) {
        console::say(format_args!("no node is drained or resumed, since {why}"));
        return Ok(Verdict::Incomplete.status().into());
    }
    let limit = args.max_drain.unwrap_or_else(|| usual_limit(&nodes));
    let plan = Plan::new(&nodes, &hosts, limit, (args.max_age, now));
    let mut is_done = plan.held_back.is_empty() && plan.unknown.is_empty();
    for (node, step) in &plan.steps {
        let outcome = if args.dry_run { Ok(()) } else { step.carry_out(node) };
        let (verbs, reason) = match step {
            Step::Drain(reason) => (["drain", "drained"], format!(" ({reason})")),
            Step::Resume => (["resume", "resumed"], String::new()),
        };
        let verb = if args.dry_run { format!("would {}", verbs[0]) } else { verbs[1].to_owned() };
        match outcome {
            // The other nodes matter more than a reader who has left.
            Ok(()) => _ = writeln!(io::stdout(), "{verb} {}{reason}", node.name),
            Err(error) => {
                console::say(format_args!("cannot {} {}: {error:#}", verbs[0], node.name));
                is_done = false;
            }
        }
    }
    if plan.found == 0 {
        console::say("no node of Slurm has an adapter in the scan, so none was checked");
        is_done = false;
    }
    tell_omissions(&plan, limit);
    Ok(if is_done { Verdict::Clean } else { Verdict::Incomplete }.status().into())
}

fn tell_omissions(plan: &Plan, limit: usize) {
    if !plan.held_back.is_empty() {
        let names = Vec::from_iter(plan.held_back.iter().map(|(node, _)| node.name.clone()));
        console::say(format_args!(
            "not drained: {}\nThat would make {} drained by ibsweep, and --max-drain allows {limit}. So many faults usually have one cause; see 'ibsweep show'.",
            hostlist::fold(&names),
            count(plan.still_drained + names.len(), "node"),
        ));
    }
    if !plan.unknown.is_empty() {
        let lines = plan.unknown.iter().map(|(node, why)| format!("{}: {why}", node.name));
        console::say_list("these nodes cannot be judged, and stay as they are:", lines, true);
    }
    if !plan.strangers.is_empty() {
        console::say(format_args!("unfit, but not a Slurm node: {}", first_few(&plan.strangers)));
    }
}
