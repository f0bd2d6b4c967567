//! `ibsweep doctor`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::dialect::{Dialect, Native};
use super::flags::{InOrder, LocalSetting};
use super::settings::Local;
use crate::host::doctor;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if a scan can start, else 2.")]
pub struct Args {
    #[command(flatten)]
    local: InOrder<LocalSetting>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Local { choice, options } = Local::resolve(&args.local, &Native)?;
    let examination = doctor::examine(&choice, &options);
    let mut out = io::stdout().lock();
    match doctor::render(&examination, &mut out).and_then(|()| out.flush()) {
        // The status is the answer, even if nobody reads the rest.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        written => written.context("cannot write the report")?,
    }
    Ok(if examination.can_scan() { 0 } else { Native.status(None) }.into())
}
