//! `-k`, `-K` and `--dry-run`, and what they say on stderr.

use clap::{ArgGroup, Args};

use super::console;
use super::flags::CLEARING;
use crate::model::text::{count, port_list};
use crate::model::units::grouped;
use crate::model::{Counter, PortId};
use crate::sweep::Clearing;
use crate::view::View;

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = CLEARING)]
#[command(group = ArgGroup::new("clearing").multiple(true))]
pub struct ClearFlags {
    /// Clear error counters after the report
    ///
    /// Only ports in scope that were read are cleared, and only once the report is written.
    /// Errors that arrived in between are listed on stderr.
    #[arg(short = 'k', long, group = "clearing")]
    clear_errors: bool,
    /// Clear traffic counters after the report
    #[arg(short = 'K', long, group = "clearing")]
    clear_counts: bool,
    /// Only list what -k or -K would clear
    #[arg(long, requires = "clearing")]
    dry_run: bool,
}

impl ClearFlags {
    /// What will be cleared, which is nothing in a dry run.
    pub fn for_real(&self) -> Clearing {
        if self.dry_run { Clearing::default() } else { self.asked() }
    }

    fn asked(&self) -> Clearing {
        Clearing { errors: self.clear_errors, traffic: self.clear_counts }
    }

    /// In a dry run, lists the ports that a real one would clear.
    pub fn tell_plan(&self, checked: &View) {
        if self.dry_run {
            tell_plan(checked, self.asked());
        }
    }
}

pub fn counters_text(what: Clearing) -> &'static str {
    match (what.errors, what.traffic) {
        (true, true) => "error and traffic counters",
        (true, false) => "error counters",
        (false, _) => "traffic counters",
    }
}

fn tell_plan(checked: &View, what: Clearing) {
    let ports: Vec<_> = what.ports(&checked.scan).collect();
    let heading =
        format!("would clear the {} of {}", counters_text(what), count(ports.len(), "port"));
    let lines = ports.chunk_by(|(one, _), (other, _)| one.guid == other.guid).map(|of_node| {
        let numbers: Vec<_> = of_node.iter().map(|(_, port)| port.number.0).collect();
        format!("{} {}", checked.node_name(of_node[0].0.guid), port_list(&numbers))
    });
    console::say_list(heading, lines, true);
}

/// An indented line for each of a port's counts, such as `leaf001 port 3: SymbolErrorCounter +12`.
pub fn error_lines(
    checked: &View,
    id: PortId,
    counts: impl Iterator<Item = (Counter, u64)>,
    sign: &str,
) -> String {
    counts
        .map(|(counter, count)| {
            format!("  {}: {counter} {sign}{}\n", checked.label(id), grouped(count))
        })
        .collect()
}
