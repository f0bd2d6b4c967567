//! `ibsweep link`: everything about one cable.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};

use super::dialect::Native;
use super::flags::{FabricFlags, HISTORY, PolicyFlags, READING};
use super::settings::{self, Fabric};
use super::{console, output, signals};
use crate::files::paths;
use crate::import;
use crate::model::text::first_few;
use crate::model::{CounterSet, PortId, Problem, ProblemKind, Scan, Selector};
use crate::pipeline::Show;
use crate::report::table;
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
    /// Take all from this saved scan; needs no fabric
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    scan: Option<PathBuf>,
    /// Take the baseline and the history from this one
    #[arg(long, value_name = "FILE", help_heading = HISTORY)]
    since: Option<PathBuf>,
    /// Names for nodes, by GUID
    #[arg(long, value_name = "FILE", help_heading = READING)]
    node_name_map: Option<PathBuf>,
    #[command(flatten)]
    fabric: FabricFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let checked = args.check()?;
    let ends = ends(&checked, &args.cable)?;
    let (colour, width) = (console::wants_colour(), console::width());
    let options = table::Options { all: true, colour, width, ..Default::default() };
    let mut out = io::BufWriter::new(io::stdout().lock());
    table::link::render(&checked, &ends, &options, &mut out).and_then(|()| out.flush())?;
    output::tell_problems(&checked, &Native, true);
    Ok(checked.verdict.status().into())
}

impl Args {
    fn check(&self) -> Result<View> {
        let named = [
            ("--scan", &self.scan),
            ("--since", &self.since),
            ("--node-name-map", &self.node_name_map),
        ];
        let inputs = named.into_iter().map(|(flag, path)| (flag, path.as_deref()));
        let inputs = inputs.chain(self.policy.files()).chain(self.fabric.files());
        paths::check_target(self.fabric.local.trace(), &Vec::from_iter(inputs))?;
        let mut pipeline =
            settings::pipeline(&self.policy, self.node_name_map.as_deref(), &Native)?;
        let scope = Scope { only: vec![self.cable.clone()], ..Scope::default() };
        let without_span = pipeline.require_span(false);
        let saved = self.scan.as_deref().map(import::load).transpose()?;
        if let Some(path) = &self.since {
            let earlier = import::load(path)?;
            if saved.is_none() {
                earlier.require_same_fabric(path, self.fabric.demo)?;
            }
            pipeline.resume(earlier);
            pipeline.inherit_policy();
        }
        let checked = match saved {
            Some(saved) => {
                let show =
                    Show { scope, problems: self.unread_in(&saved.state.scan), ..Show::default() };
                if self.since.is_some() {
                    pipeline.compare(saved, show)?
                } else {
                    pipeline.resume(saved);
                    pipeline.inherit_policy();
                    pipeline.show(show)?
                }
            }
            None => {
                let fabric = Fabric::resolve(&self.fabric, scope, &Native)?;
                let mut sweeper = fabric.open(false, pipeline.state(), signals::stop_flag())?;
                let scan = pipeline.scan(&mut sweeper, fabric.cache.as_ref())?;
                pipeline.check(scan, false)?
            }
        };
        checked.require_targets()?;
        (if checked.span.is_some() { Ok(()) } else { without_span })
            .map_err(|error| anyhow!("{error}\nAdd --since FILE."))?;
        Ok(checked)
    }

    /// A problem for each flag that asks for more than a saved scan has read.
    fn unread_in(&self, scan: &Scan) -> Vec<Problem> {
        let lacks = |counters| !scan.asked_for.intersects(counters);
        let flags = [
            ("--phy", self.fabric.phy && !scan.asked_for_phy),
            ("--fec", self.fabric.fec && lacks(CounterSet::FEC)),
            ("--details", self.fabric.details && lacks(CounterSet::DETAILS)),
        ];
        let problem = |(flag, _)| {
            Problem::of_scan(ProblemKind::Details, format!("that scan was made without {flag}"))
        };
        flags.into_iter().filter(|(_, is_lacking)| *is_lacking).map(problem).collect()
    }
}

/// The one port that the selector picks, and where it leads or led.
fn ends(checked: &View, selector: &Selector) -> Result<Vec<PortId>> {
    // A cable that is gone, or that a narrowed run left out, is known from its findings.
    let found = checked.standing().chain(&checked.ignored);
    let ports = checked.scan.all_ports().map(|(node, port)| node.port_id(port));
    let ports = ports.chain(found.clone().flat_map(|finding| finding.ends.iter().copied()));
    let is_picked =
        |id: &PortId| checked.node(id.node).is_some_and(|it| selector.matches_port(it, id.port));
    let picked = Vec::from_iter(std::collections::BTreeSet::from_iter(ports.filter(is_picked)));
    let [near] = picked[..] else {
        let names = Vec::from_iter(picked.iter().map(|&id| checked.label(id)));
        match names.len() {
            0 => bail!("no port matches '{selector}'"),
            _ => bail!(
                "'{selector}' names more than one port: {}\nName one, as NODE:PORT.",
                first_few(&names)
            ),
        }
    };
    let former = found.filter(|finding| finding.ends.contains(&near)).flat_map(|it| &it.ends);
    let far = checked.port(near).and_then(|port| port.peer);
    Ok([near].into_iter().chain(far.or(former.copied().find(|&end| end != near))).collect())
}
