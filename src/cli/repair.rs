//! `ibsweep repair`: records work on a cable.

use std::process::ExitCode;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::flags::StateFlags;
use super::{console, signals};
use crate::model::text::printable;
use crate::model::{Repair, Selector, Work};
use crate::pipeline::Stored;
use crate::store::Store;

const LONGEST_NOTE: usize = 500;

const EXAMPLES: &str = "\
Examples:
  ibsweep repair leaf02:33 --did reseat
  ibsweep repair leaf02:33 --did swap --with leaf02:34 --note 'ticket 4711'

Record the work as soon as it is done. It sends nothing on the fabric.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Either end of the cable; for a module or a device, its own end
    #[arg(value_name = "NODE:PORT")]
    cable: Selector,
    /// What was done
    #[arg(long, value_name = "WHAT")]
    did: Work,
    /// The other cable of a swap
    #[arg(long, value_name = "NODE:PORT", required_if_eq_any = [("did", "swap"), ("did", "swap-module")])]
    with: Option<Selector>,
    /// A remark, such as a ticket's number
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    state: StateFlags,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (location, note) = (args.state.required("")?, args.note.clone().unwrap_or_default());
    ensure!(
        args.with.is_none() || args.did.is_swap(),
        "--with is only for --did swap and swap-module"
    );
    ensure!(note.chars().count() <= LONGEST_NOTE, "--note takes at most {LONGEST_NOTE} characters");
    // Read the store first, so that a missing one is an error. Opening it for writing would create it.
    let is_simulated = Store::read(&location)?.1.scan.simulated;
    let stop = signals::stop_flag();
    let describe = |[ends, with]: [Vec<_>; 2]| Repair {
        with,
        note,
        ..Repair::new(Timestamp::now(), args.did, ends)
    };
    let done = Stored::new(location, is_simulated).repair(
        [Some(&args.cable), args.with.as_ref()],
        describe,
        || !stop.load(Ordering::Relaxed),
    )?;
    console::print(|out| done.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?;
    Ok(ExitCode::SUCCESS)
}
