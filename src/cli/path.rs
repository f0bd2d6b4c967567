//! `ibsweep path`: the links between two nodes.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;

use super::dialect::Native;
use super::flags::{FabricFlags, HISTORY, PolicyFlags, READING, StateFlags};
use super::live::Live;
use super::{console, settings};
use crate::model::Selector;
use crate::report::{self, table};
use crate::sweep::Scope;

const EXAMPLES: &str = "\
Examples:
  ibsweep path gpu07 gpu12
  ibsweep path gpu07/mlx5_2/P1 lid=214

Between two hosts it shows each rail.
Exit status: 0 clean, 1 findings or a broken route, 2 no answer, 3 incomplete.";

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("route", |flag| flag.hide(true).conflicts_with("one")))]
#[command(mut_arg("load_cache", |flag| flag.hide(true).conflicts_with("one")))]
pub struct Args {
    /// A host, an adapter or a switch
    #[arg(value_name = "A")]
    one: Selector,
    /// Another
    #[arg(value_name = "B")]
    other: Selector,
    /// table or json
    #[arg(
        long,
        default_value = "table",
        hide_default_value = true,
        hide_possible_values = true,
        ignore_case = true
    )]
    format: Format,
    /// Take the topology and the findings from this saved scan
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    since: Option<PathBuf>,
    #[command(flatten)]
    state: StateFlags,
    /// Names for nodes, by GUID
    #[arg(long, value_name = "FILE", help_heading = READING)]
    node_name_map: Option<PathBuf>,
    #[command(flatten)]
    fabric: FabricFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let named =
        [("--since", args.since.as_deref()), ("--node-name-map", args.node_name_map.as_deref())];
    args.fabric.check_trace(named.into_iter().chain(args.policy.files()))?;
    let mut pipeline = settings::pipeline(&args.policy, args.node_name_map.as_deref(), &Native)?;
    let mut store = args.state.location(args.fabric.demo).filter(|_| args.since.is_none());
    let live = Live { flags: &args.fabric, since: args.since.as_deref(), scope: Scope::default() };
    let (checked, traced) = live.check(&mut pipeline, &mut store, |pipeline, sweeper, _| {
        pipeline.trace(sweeper, [&args.one, &args.other])
    })?;
    let path = pipeline.path(checked, traced)?;
    console::print(|out| match args.format {
        Format::Table => table::path::render(&path, &console::table_options(), out),
        Format::Json => report::path::json(&path, out),
    })?;
    Ok(path.verdict().status().into())
}
