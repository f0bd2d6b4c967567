//! `ibsweep history`: what happened?

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::console;
use super::flags::time::WindowFlags;
use super::flags::{ListFlags, ListFormat, StateFlags, hosts};
use crate::model::Selector;
use crate::pipeline::history::{self, Subject};
use crate::report::{self, table};
use crate::slurm;
use crate::state::DAY;
use crate::store::Store;

const EXAMPLES: &str = "\
Examples:
  ibsweep history --hosts 'gpu[02-09]' --from 02:00 --to 02:30
  ibsweep history --job 4711

It sends nothing on the fabric. The default is the whole subnet, and the last day.
Exit status: 0 quiet, 1 trouble, 2 no answer, 3 scans do not cover the time.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The cables of these nodes, or one cable; repeatable
    #[arg(long, value_name = "NODE[:PORT]")]
    only: Vec<Selector>,
    /// These hosts' cables and the links between them
    #[arg(long, value_name = "LIST", value_parser = hosts)]
    hosts: Vec<Selector>,
    /// The hosts and the time of a Slurm job
    #[arg(long, value_name = "ID", conflicts_with_all = ["only", "hosts"])]
    job: Option<String>,
    #[command(flatten)]
    window: WindowFlags,
    #[command(flatten)]
    list: ListFlags,
    #[command(flatten)]
    state: StateFlags,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (location, zone, now) = (args.state.required("")?, TimeZone::system(), Timestamp::now());
    let mut subject = Subject { only: args.only.clone(), hosts: args.hosts.clone() };
    let mut flags = args.window.clone();
    if let Some(id) = &args.job {
        let job = slurm::job(id)?;
        subject.hosts = job.host_lists.iter().map(|list| list.parse()).collect::<Result<_, _>>()?;
        flags.default_to(job.start, job.end);
    }
    let window = flags.window(DAY, now, &zone)?;
    let history = {
        let (store, state) = Store::read(&location)?;
        store.ask(|past| {
            history::history(past, &state, &subject, history::window(past, &state, window)?)
        })?
    };
    let options = table::Options { all: args.list.all, ..console::table_options() };
    console::print(|out| match args.list.format {
        ListFormat::Table => table::history::render(&history, &zone, &options, out),
        ListFormat::Json => report::history::json(&history, out),
        ListFormat::Csv => report::history::csv(&history, out),
    })?;
    Ok(history.verdict().status().into())
}
