//! `ibsweep cables`: which cables are worst?

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::console;
use super::flags::time::WindowFlags;
use super::flags::{ListFlags, ListFormat, StateFlags};
use crate::pipeline::history;
use crate::report::{self, table};
use crate::state::DAY;
use crate::store::Store;

const EXAMPLES: &str = "\
Examples:
  ibsweep cables
  ibsweep cables --from 365d --format csv

It sends nothing on the fabric. The default is the last 30 days.
Exit status: 0 listed, 2 no answer.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    window: WindowFlags,
    #[command(flatten)]
    list: ListFlags,
    #[command(flatten)]
    state: StateFlags,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let location = args.state.required("")?;
    let window = args.window.window(30 * DAY, Timestamp::now(), &TimeZone::system())?;
    let cables = {
        let (store, state) = Store::read(&location)?;
        store.ask(|past| history::cables(past, &state, window))?
    };
    let options = table::Options { all: args.list.all, ..console::table_options() };
    console::print(|out| match args.list.format {
        ListFormat::Table => table::cables::render(&cables, &options, out),
        ListFormat::Json => report::cables::json(&cables, out),
        ListFormat::Csv => report::cables::csv(&cables, out),
    })?;
    Ok(ExitCode::SUCCESS)
}
