//! `ibsweep doctor`.

use std::process::ExitCode;

use anyhow::Result;

use super::console;
use super::dialect::{Dialect, Native};
use super::flags::{InOrder, LOCAL_PORT, LocalSetting};
use super::settings::Local;
use crate::host::doctor;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if a scan can read counters, else 2.")]
pub struct Args {
    #[command(flatten)]
    local: InOrder<LocalSetting>,
    /// With -dd, log timeouts and retries on stderr
    #[arg(short = 'd', long, action = clap::ArgAction::Count, help_heading = LOCAL_PORT)]
    debug: u8,
}

pub fn run(args: Args) -> Result<ExitCode> {
    console::start_logging(args.debug);
    let Local { choice, options, trace } = Local::resolve(&args.local, &Native)?;
    let examination = doctor::examine(&choice, &options, trace.as_ref());
    console::print(|out| doctor::render(&examination, out))?;
    Ok(if examination.can_scan() { 0 } else { Native.status(None) }.into())
}
