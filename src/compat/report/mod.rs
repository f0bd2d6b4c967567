//! The output of rdma-core's `ibqueryerrors`, line for line.
//!
//! Programs parse it strictly, so nothing here may print a new shape of line or a new counter name.

mod human;
mod link;
mod node;
#[cfg(test)]
mod tests;
mod warnings;

use std::borrow::Cow;
use std::io::{self, Write};

pub use warnings::{clear_warning, warnings};

use super::ERRORS;
use crate::check::Limit;
use crate::model::text::printable;
use crate::model::{Counter, CounterSet, Node};
use crate::view::{Verdict, View};
use node::NodeReport;

/// The flags that shape the output.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--data`: traffic after the errors.
    pub data: bool,
    /// `--counters`: traffic of every port, and no errors.
    pub counters: bool,
    /// `-r`: a `Link info` line after each port.
    pub report_port: bool,
    /// `--details`.
    pub details: bool,
    /// `-e`: the cause of each `ibwarn` line, on a line of its own.
    pub explain: bool,
    /// What `-s` and `-c` named, in order, for the footer. The policy does the suppressing.
    pub suppressed: Vec<Counter>,
}

/// The counts of the footer.
#[derive(Default)]
struct Summary {
    nodes: usize,
    bad_nodes: usize,
    ports: usize,
    bad_ports: usize,
}

pub fn render(checked: &View, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let mut summary = Summary::default();
    for node in checked.scan.nodes_in_scope() {
        let report = NodeReport::new(checked, options, node);
        report.write(out)?;
        let (ports, bad_ports) = (report.ports_checked(), report.bad_ports().count());
        summary.nodes += usize::from(ports > 0);
        summary.bad_nodes += usize::from(bad_ports > 0);
        summary.ports += ports;
        summary.bad_ports += bad_ports;
    }
    write_footer(checked, options, &summary, out)
}

/// The verdict follows the lines that the report prints, and not ibsweep's own findings.
pub fn verdict(checked: &View, options: &Options) -> Verdict {
    let is_bad = |node| NodeReport::new(checked, options, node).bad_ports().next().is_some();
    match checked.verdict {
        Verdict::Incomplete => Verdict::Incomplete,
        _ if checked.scan.nodes_in_scope().any(is_bad) => Verdict::Findings,
        _ => Verdict::Clean,
    }
}

fn write_footer(
    checked: &View,
    options: &Options,
    &Summary { nodes, bad_nodes, ports, bad_ports }: &Summary,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "\n## Summary: {nodes} nodes checked, {bad_nodes} bad nodes found")?;
    writeln!(
        out,
        "##          {ports} ports checked, {bad_ports} ports have errors beyond threshold"
    )?;
    write!(out, "## Thresholds: ")?;
    for (counter, limit) in checked.policy.limits.iter().filter_map(|it| it.counter()) {
        let (Limit::Count(count) | Limit::Rate { count, .. }) = limit;
        write!(out, "[{counter} = {count}]")?;
    }
    writeln!(out)?;
    if let failures @ 1.. = warnings::count_failures(&checked.scan) {
        writeln!(out, "##          {failures} PMA query failures")?;
    }
    write!(out, "## Suppressed:")?;
    let echoed = ERRORS | CounterSet::TRAFFIC.filter(|counter| counter.spec().narrow.is_some());
    for counter in options.suppressed.iter().filter(|&&counter| echoed.contains(counter)) {
        write!(out, " {counter}")?;
    }
    writeln!(out)
}

/// The node-name map's name, else the description with a space for each byte that is not plain ASCII.
fn name(node: &Node) -> Cow<'_, str> {
    let plain = |&byte: &u8| if byte.is_ascii_graphic() { char::from(byte) } else { ' ' };
    match &node.alias {
        Some(alias) => printable(alias),
        None => node.description.bytes().iter().map(plain).collect(),
    }
}
