//! The lines of one node, and what it adds to the footer.

use std::io::{self, Write};

use super::human::Human;
use super::{ERRORS, Options, link, name};
use crate::check::{CheckedPort, Limit};
use crate::model::{Capabilities, Counter, CounterSet, Group, Node, Port, Read, Reading};
use crate::view::View;

/// The original has no room for the last two fields of PortRcvErrorDetails.
const RECEIVE_DETAILS: CounterSet = CounterSet::of(&[
    Counter::LocalPhysicalErrors,
    Counter::MalformedPackets,
    Counter::BufferOverruns,
    Counter::DlidMappingErrors,
]);

pub struct NodeReport<'a> {
    checked: &'a View,
    options: &'a Options,
    node: &'a Node,
    /// The ports that were read, each with the counters that are above their limits.
    ports: Vec<(CheckedPort<'a>, CounterSet)>,
}

/// The errors of a port that are above their limits and are no known problem.
fn exceeded(checked: &View, port: CheckedPort, reading: &Reading) -> CounterSet {
    let exceeded = (ERRORS & reading.counters.present()).filter(|counter| {
        // This report cannot mark a counter as saturated, so a saturated total is taken to exceed any limit.
        let is_unbounded = port.increase.is_none() && reading.counters.is_saturated(counter);
        let value = if is_unbounded { u64::MAX } else { port.judged(counter).unwrap_or(0) };
        port.is_above_limit(counter, value)
    });
    if exceeded.is_empty() { exceeded } else { exceeded - checked.ignored_counters(port) }
}

impl<'a> NodeReport<'a> {
    pub fn new(checked: &'a View, options: &'a Options, node: &'a Node) -> Self {
        let ports = node.ports_in_scope().map(|port| checked.view((node, port)));
        let ports = ports.filter_map(|it| Some((it, exceeded(checked, it, it.reading()?))));
        Self { checked, options, node, ports: ports.collect() }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.options.counters { self.write_traffic(out) } else { self.write_errors(out) }
    }

    /// The ports that get a line of errors, each with those errors.
    pub fn bad_ports(&self) -> impl Iterator<Item = &(CheckedPort<'a>, CounterSet)> {
        self.ports.iter().filter(|(_, exceeded)| !self.options.counters && !exceeded.is_empty())
    }

    /// How many ports were tried, whether they answered or not.
    ///
    /// If the sum for port ALL is within the limits, the original reads none of the node's ports, and counts
    /// NumPorts instead, which leaves out port 0 and includes uncabled ports. This does the same.
    pub fn ports_checked(&self) -> usize {
        let tried = self.node.ports_in_scope().filter(|port| port.read != Read::None).count();
        let count = usize::from(self.node.port_count);
        // A saved scan of a few cables lacks the other ports of their switches.
        let whole = tried == self.node.ports.len() && (tried >= count || !self.node.is_switch());
        let is_summed = whole && self.has_sum() && !self.options.counters;
        if is_summed && count != tried && self.exceeded_in_sum().is_empty() { count } else { tried }
    }

    fn read_ports(&self) -> impl Iterator<Item = CheckedPort<'a>> {
        self.ports.iter().map(|&(port, _)| port)
    }

    fn capabilities(&self) -> Capabilities {
        let reading = self.node.ports_in_scope().find_map(Port::reading);
        reading.map(|reading| reading.capabilities).unwrap_or_default()
    }

    fn has_sum(&self) -> bool {
        self.capabilities().has(Capabilities::ALL_PORT_SELECT)
    }

    /// What the device would answer for port ALL. Without 64-bit counters the sum saturates at the
    /// maximum of its field.
    fn sum(&self, counter: Counter) -> u64 {
        let values = self.read_ports().filter_map(|port| port.judged(counter));
        let has_wide = |port: CheckedPort| port.reading().and_then(|it| it.counters.wide(counter));
        let field =
            counter.spec().narrow.filter(|_| self.read_ports().find_map(has_wide).is_none());
        values.fold(0, u64::saturating_add).min(field.map_or(u64::MAX, |field| field.maximum()))
    }

    fn exceeded_in_sum(&self) -> CounterSet {
        let policy = &self.checked.policy;
        let by_ports = self.ports.iter().fold(CounterSet::EMPTY, |all, port| all | port.1);
        let is_sum_above_limit = |counter| {
            let limit = self.read_ports().next().and_then(|port| port.limit(counter));
            matches!(limit, Some(Limit::Count(limit)) if self.sum(counter) > limit)
        };
        (ERRORS - policy.suppressed).filter(|it| by_ports.contains(it) || is_sum_above_limit(it))
    }

    fn write_errors(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some((first, _)) = self.bad_ports().next() else { return Ok(()) };
        if self.node.is_switch() {
            writeln!(out, "Errors for {:#x} \"{}\"", first.guid.0, name(self.node))?;
            if self.has_sum() {
                write!(out, "   GUID {:#x} port ALL:", first.guid.0)?;
                self.write_values(self.exceeded_in_sum(), |counter| self.sum(counter), out)?;
            }
        } else {
            writeln!(out, "Errors for \"{}\"", name(self.node))?;
        }
        for (port, exceeded) in self.bad_ports() {
            write!(out, "   GUID {:#x} port {}:", port.guid.0, port.number)?;
            let value = |counter| port.judged(counter).unwrap_or(0);
            self.write_values(*exceeded, value, out)?;
            self.write_link(port, out)?;
        }
        Ok(())
    }

    /// The rest of a line of errors.
    fn write_values(
        &self,
        exceeded: CounterSet,
        value: impl Fn(Counter) -> u64,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let is_wide = self.capabilities().has_wide_errors();
        let risen = |counters: CounterSet| counters.filter(|counter| value(counter) > 0).iter();
        for counter in exceeded.iter() {
            write_value(counter, value(counter), is_wide, out)?;
            let details = match counter {
                Counter::ReceiveErrors if self.options.details => RECEIVE_DETAILS,
                Counter::TransmitDiscards if self.options.details => {
                    Group::DiscardDetail.counters()
                }
                _ => CounterSet::EMPTY,
            };
            risen(details).try_for_each(|detail| write_value(detail, value(detail), false, out))?;
        }
        if self.options.data {
            risen(CounterSet::TRAFFIC).try_for_each(|it| write_value(it, value(it), true, out))?;
        }
        writeln!(out)
    }

    fn write_traffic(&self, out: &mut dyn Write) -> io::Result<()> {
        let guid = self.node.guid.0;
        for (index, port) in self.read_ports().enumerate() {
            if index == 0 {
                writeln!(out, "Data Counters for {guid:#x} \"{}\"", name(self.node))?;
            }
            write!(out, "   GUID {guid:#x} port {}:", port.number)?;
            for counter in CounterSet::TRAFFIC.iter() {
                if let Some(value) = port.judged(counter) {
                    write_value(counter, value, true, out)?;
                }
            }
            writeln!(out)?;
            self.write_link(&port, out)?;
        }
        Ok(())
    }

    fn write_link(&self, port: &Port, out: &mut dyn Write) -> io::Result<()> {
        if self.options.report_port { link::write(&self.checked.scan, port, out) } else { Ok(()) }
    }
}

fn write_value(counter: Counter, value: u64, human: bool, out: &mut dyn Write) -> io::Result<()> {
    if human {
        write!(out, " [{counter} == {value} ({})]", Human(value, counter.spec().unit))
    } else {
        write!(out, " [{counter} == {value}]")
    }
}
