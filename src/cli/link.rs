//! `ibsweep link`: everything about one cable.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use super::dialect::Native;
use super::flags::{FabricFlags, HISTORY, PolicyFlags, READING, StateFlags};
use super::live::Live;
use super::{console, output, settings};
use crate::import;

use crate::model::{CounterSet, Problem, ProblemKind, Scan, Selector};
use crate::pipeline::{Pipeline, Show, history};
use crate::report::table;
use crate::store::Location;
use crate::sweep::Scope;
use crate::view::View;

const EXAMPLES: &str = "\
Examples:
  ibsweep link leaf02:33
  ibsweep link leaf1:14/1 --scan last.json.gz

It only prints commands. ibsweep itself never disables a port.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("route", |flag| flag.hide(true).conflicts_with("cable")))]
pub struct Args {
    /// Either end of the cable; an adapter with one cable needs no port
    #[arg(value_name = "NODE:PORT")]
    cable: Selector,
    /// Read this saved scan instead of the fabric
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    scan: Option<PathBuf>,
    /// Take the baseline and the history from this one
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
    let has_file = args.scan.is_some() || args.since.is_some();
    let mut store = args.state.location(args.fabric.demo).filter(|_| !has_file);
    let checked = args.check(&mut store)?;
    let ends = checked
        .cable_of(&checked.state.bind(&args.cable), checked.standing().chain(&checked.ignored))?;
    let timeline = store.map(|location| history::of_ports(&location, &ends)).transpose()?;
    let options = table::Options { all: true, ..console::table_options() };
    console::print(|out| table::link::render(&checked, &ends, timeline.as_ref(), &options, out))?;
    output::tell_problems(&checked, &Native, true);
    Ok(checked.verdict.status().into())
}

impl Args {
    /// `store` becomes `None` if it is of another subnet.
    fn check(&self, store: &mut Option<Location>) -> Result<View> {
        let named = [
            ("--scan", &self.scan),
            ("--since", &self.since),
            ("--node-name-map", &self.node_name_map),
        ];
        let inputs = named.into_iter().map(|(flag, path)| (flag, path.as_deref()));
        self.fabric.check_trace(inputs.chain(self.policy.files()))?;
        let mut pipeline =
            settings::pipeline(&self.policy, self.node_name_map.as_deref(), &Native)?;
        let scope = Scope { only: vec![self.cable.clone()], ..Scope::default() };
        let Some(saved) = self.scan.as_deref().map(import::load).transpose()? else {
            let live = Live { flags: &self.fabric, since: self.since.as_deref(), scope };
            let read = |pipeline: &Pipeline, sweeper: &mut _, cache: Option<&Scan>| {
                Ok((pipeline.scan(sweeper, cache)?, ()))
            };
            return Ok(live.check(&mut pipeline, store, read)?.0);
        };
        let without_span = pipeline.require_span(false);
        let show = Show { scope, problems: self.unread_in(&saved.state.scan), ..Show::default() };
        let (memory, later) = match &self.since {
            Some(path) => (import::load(path)?, Some(saved)),
            None => (saved, None),
        };
        pipeline.resume(memory);
        pipeline.inherit_policy();
        let checked = match later {
            Some(later) => pipeline.compare(later, show)?,
            None => pipeline.show(show)?,
        };
        checked.require_targets()?;
        if checked.span.is_none() {
            without_span.map_err(|error| anyhow!("{error}\nAdd --since FILE."))?;
        }
        Ok(checked)
    }

    /// A problem for each flag that asks for more than a saved scan has read.
    fn unread_in(&self, scan: &Scan) -> Vec<Problem> {
        let lacks = |counters| !scan.asked_for.intersects(counters);
        let flags = [
            ("--phy", self.fabric.phy && !scan.asked_for_phy),
            ("--routes", self.fabric.routes && scan.routes.is_none()),
            ("--fec", self.fabric.fec && lacks(CounterSet::FEC)),
            ("--details", self.fabric.details && lacks(CounterSet::DETAILS)),
        ];
        let problem = |(flag, _)| {
            Problem::of_scan(
                ProblemKind::Details,
                format!("the saved scan was made without {flag}"),
            )
        };
        flags.into_iter().filter(|(_, is_lacking)| *is_lacking).map(problem).collect()
    }
}
