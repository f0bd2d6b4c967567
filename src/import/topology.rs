//! The text that `ibnetdiscover` prints, and `ibdiagnet`'s dialect of it, which adds port labels.
//!
//! Such files are often cut from a terminal log, so blanks between fields are optional and other
//! lines are passed over. Nothing is lost that way: every link must be listed from both its ends.

use std::mem::take;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use rustc_hash::FxHashSet;

use super::gaps::{self, Failure};
use super::{MOST_PORTS, ibdiagnet_time, too_many_ports};
use crate::files::{Fault, input, quoted};
use crate::model::{
    Description, Guid, Lid, Link, Node, NodeKind, Port, PortId, PortNumber, Scan, Source, Speed,
    Width,
};

const KEYWORDS: [(&str, NodeKind); 3] =
    [("Switch", NodeKind::Switch), ("Ca", NodeKind::Adapter), ("Rt", NodeKind::Router)];

/// Reads nodes and links. No port has counters, and every link with addresses counts as active.
pub fn parse(text: &str) -> Result<Scan, Fault> {
    let mut parser = Parser::default();
    input::each_line(text, |line, text| {
        parser.take(line, text.trim())?;
        if parser.size > MOST_PORTS { Err(too_many_ports().cause) } else { Ok(()) }
    })?;
    let (failures, with_lid) = (take(&mut parser.failures), take(&mut parser.with_lid));
    let mut scan = Scan { started: generated(text).unwrap_or_default(), ..parser.finish()? };
    let origin = header(text, "# Initiated from node").and_then(|rest| hex(rest).ok().map(Guid));
    gaps::add_failures(&mut scan, &failures, origin);
    gaps::finish(&mut scan, |id| with_lid.contains(&id.node));
    Ok(scan)
}

pub fn is_node_line(line: &str) -> bool {
    node_line(line).is_some()
}

/// The kind of node, its number of ports, and the rest from the first quote.
fn node_line(line: &str) -> Option<(NodeKind, &str, &str)> {
    KEYWORDS.into_iter().find_map(|(keyword, kind)| {
        let (count, rest) = leading_number(line.strip_prefix(keyword)?)?;
        rest.starts_with('"').then_some((kind, count, rest))
    })
}

/// What follows `start` in one of the first lines.
fn header<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    let mut lines = text.split(['\r', '\n']).take(100);
    lines.find_map(|line| Some(line.trim().strip_prefix(start)?.trim_start_matches([' ', ':'])))
}

/// `ibnetdiscover` gives the local time of the host that it ran on, which is taken to be ours.
fn generated(text: &str) -> Option<Timestamp> {
    let Some(date) = header(text, "# Topology file: generated on") else {
        return ibdiagnet_time(header(text, "# Running timestamp")?);
    };
    let date = date.split_whitespace().collect::<Vec<_>>().join(" ");
    TimeZone::system().to_timestamp(DateTime::strptime("%a %b %d %T %Y", date).ok()?).ok()
}

/// The `key=value` lines that precede a node's own.
#[derive(Default)]
struct Preamble {
    vendor_id: u32,
    device_id: u16,
    system_guid: Guid,
    switch_port_guid: Option<Guid>,
}

#[derive(Default)]
struct Parser {
    preamble: Preamble,
    /// Each with its line.
    nodes: Vec<(usize, Node)>,
    /// The line, and the two ends.
    links: Vec<(usize, PortId, PortId)>,
    /// Ports so far, counting a node with none as one.
    size: usize,
    failures: Vec<Failure>,
    /// The nodes that the file gives a LID for.
    with_lid: FxHashSet<Guid>,
}

impl Parser {
    fn take(&mut self, line: usize, text: &str) -> Result<(), String> {
        if let Some((number, rest)) = bracketed_number(text).filter(|_| text.contains('"')) {
            return self.link(line, number, rest);
        }
        if let Some((kind, count, rest)) = node_line(text) {
            return self.node(line, kind, count, rest);
        }
        self.failures.extend(Failure::parse(text));
        match text.split_once('=').map(|(key, value)| (key.trim_end(), value.trim_start())) {
            Some(("vendid", value)) => self.preamble.vendor_id = hex(value)?,
            Some(("devid", value)) => self.preamble.device_id = hex(value)?,
            Some(("sysimgguid", value)) => self.preamble.system_guid = Guid(hex(value)?),
            Some(("switchguid", value)) => self.preamble.switch_port_guid = port_guid(value)?,
            _ => {}
        }
        Ok(())
    }

    /// `Switch 36 "S-GUID" # "description" enhanced port 0 lid 6 lmc 0`, from the first quote.
    fn node(&mut self, line: usize, kind: NodeKind, count: &str, rest: &str) -> Result<(), String> {
        let (guid, rest) = node_id(rest)?;
        let Comment { description, after, .. } = Comment::of(rest);
        let preamble = take(&mut self.preamble);
        let mut node = Node::new(guid, kind, port_number(count)?.0);
        node.description = Description::new(description.as_bytes());
        (node.system_guid, node.vendor_id, node.device_id) =
            (preamble.system_guid, preamble.vendor_id, preamble.device_id);
        if node.is_switch() {
            self.with_lid.extend(lid(after).map(|_| guid));
            let (guid, lid) =
                (preamble.switch_port_guid.unwrap_or(guid), lid(after).unwrap_or(Lid(0)));
            let port = |number| {
                let link = if number == 0 { Link::active(None, None) } else { Link::ABSENT };
                Port { guid, lid, link, ..Port::new(PortNumber(number)) }
            };
            let first = if after.contains("enhanced") { 0 } else { 1 };
            node.ports = (first..=node.port_count).map(port).collect();
        }
        self.size += node.ports.len().max(1);
        self.nodes.push((line, node));
        Ok(())
    }

    /// `[1](PORT GUID) "S-GUID"[2] # lid 5 lmc 0 "far description" lid 2 4xHDR`, after `[1]`.
    fn link(&mut self, line: usize, number: &str, rest: &str) -> Result<(), String> {
        let (_, node) = self.nodes.last_mut().ok_or("a link comes before any Switch or Ca line")?;
        let number = port_number(number)?;
        if !(1..=node.port_count).contains(&number.0) {
            return Err(format!("{} has no port {number}", node.label()));
        }
        let (near, rest) = rest.split_at(rest.find('"').unwrap_or(0));
        let (far_node, rest) = node_id(rest)?;
        let (far_port, rest) = bracketed_number(rest).ok_or("no [PORT] follows the far node")?;
        let (id, far) = (
            PortId { node: node.guid, port: number },
            PortId { node: far_node, port: port_number(far_port)? },
        );
        if node.port(number).is_some_and(|port| port.peer.is_some()) || far == id {
            return Err(format!("port {number} of {} is listed twice", node.label()));
        }
        let Comment { before, after, .. } = Comment::of(rest);
        let has_own_address = !node.is_switch();
        self.size += usize::from(has_own_address && !node.ports.is_empty());
        // A switch's port has no GUID of its own, and an adapter's comes after its label.
        let mut brackets = near.split('(').skip(1).filter_map(|it| it.split(')').next());
        if let Some(label) = brackets.next().filter(|_| !has_own_address || brackets.count() > 0) {
            node.set_label(number, label);
        }
        let port = node.port_or_insert(number);
        if has_own_address {
            (port.guid, port.lid) =
                (port_guid(near)?.unwrap_or(id.node), lid(before).unwrap_or(Lid(0)));
            self.with_lid.extend(lid(before).map(|_| id.node));
        }
        (port.peer, port.link) = (Some(far), link(rate(after), [lid(before), lid(after)]));
        self.links.push((line, id, far));
        Ok(())
    }

    fn finish(mut self) -> Result<Scan, Fault> {
        if self.nodes.is_empty() {
            return Err(Fault::whole(
                "neither a saved scan nor the output of ibnetdiscover or ibdiagnet: it has no Switch or Ca line",
            ));
        }
        if self.links.is_empty() {
            return Err(Fault::whole("the topology has no links; is the file truncated?"));
        }
        self.nodes.sort_by_key(|(_, node)| node.guid);
        if let Some([(first, node), (line, _)]) =
            self.nodes.array_windows().find(|[(_, a), (_, b)]| a.guid == b.guid)
        {
            let cause = format!("node {} is listed twice, here and on line {first}", node.guid);
            return Err(Fault::at(*line, cause));
        }
        let nodes = self.nodes.into_iter().map(|(_, node)| node).collect();
        let scan = Scan { nodes, source: Source::Topology, ..Scan::default() };
        check_both_ends(&scan, &self.links).map(|()| scan)
    }
}

/// Each link is given with its line, and from the end that the line is about.
pub(super) fn check_both_ends(scan: &Scan, links: &[(usize, PortId, PortId)]) -> Result<(), Fault> {
    for &(line, near, far) in links {
        if scan.port(far).and_then(|(_, port)| port.peer) != Some(near) {
            let (near, far) = (scan.port_label(near), scan.port_label(far));
            let cause = format!(
                "{near} leads to {far}, but that end does not list the link; the file is truncated, or was edited at one end only"
            );
            return Err(Fault::at(line, cause));
        }
    }
    Ok(())
}

/// What follows `#`: a description, which may itself hold quotes, and the words on either side.
struct Comment<'a> {
    before: &'a str,
    description: &'a str,
    after: &'a str,
}

impl<'a> Comment<'a> {
    fn of(text: &'a str) -> Self {
        let text = text.split_once('#').map_or("", |(_, comment)| comment);
        let (before, rest) = text.split_once('"').unwrap_or((text, text));
        let (description, after) = rest.rsplit_once('"').unwrap_or(("", rest));
        Self { before, description, after }
    }
}

/// Splits off the digits at the start, and the blanks round them.
fn leading_number(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    (rest.len() < text.len()).then(|| (&text[..text.len() - rest.len()], rest.trim_start()))
}

fn bracketed_number(text: &str) -> Option<(&str, &str)> {
    let (digits, rest) = leading_number(text.trim_start().strip_prefix('[')?)?;
    Some((digits, rest.strip_prefix(']')?))
}

fn port_number(digits: &str) -> Result<PortNumber, String> {
    let number = digits.parse().ok().map(PortNumber).filter(|&it| it <= PortNumber::MAX);
    number.ok_or_else(|| format!("{} is more than the 254 ports a node can have", quoted(digits)))
}

/// Splits off `"S-0002c90300a1b2c0"`.
fn node_id(text: &str) -> Result<(Guid, &str), String> {
    let parsed = || {
        let (id, rest) = text.strip_prefix('"')?.split_once('"')?;
        let digits = id.strip_prefix(['S', 'H', 'R'])?.strip_prefix('-')?;
        Some((Guid(u64::from_str_radix(digits, 16).ok()?), rest))
    };
    parsed()
        .ok_or_else(|| format!("{} does not name a node as \"S-GUID\" or \"H-GUID\"", quoted(text)))
}

/// The GUID in the last parentheses, if there is one before any comment.
fn port_guid(text: &str) -> Result<Option<Guid>, String> {
    input::without_comment(text)
        .rsplit_once('(')
        .map(|(_, inside)| hex(inside).map(Guid))
        .transpose()
}

fn hex<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let word = text.split(|it: char| !it.is_ascii_alphanumeric()).next().unwrap_or_default();
    let value = u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok();
    let value = value.and_then(|value| value.try_into().ok());
    value.ok_or_else(|| format!("{} is not a hex number that fits its field", quoted(text)))
}

fn lid(words: &str) -> Option<Lid> {
    let number = words.split_whitespace().skip_while(|&word| word != "lid").nth(1);
    number?.parse().ok().map(Lid)
}

/// Finds `4xHDR`. A width or speed that we do not know stays unknown.
fn rate(words: &str) -> (Option<Width>, Option<Speed>) {
    let mut words = words.split_whitespace();
    let halves = words.find_map(|word| Some(word.split_at(word.find(['x', 'X'])? + 1)));
    let (width, speed) = halves.unwrap_or_default();
    (Width::from_name(width), Speed::from_name(speed))
}

/// A link with an end that has no address cannot be active.
pub(super) fn link((width, speed): (Option<Width>, Option<Speed>), lids: [Option<Lid>; 2]) -> Link {
    match lids.into_iter().flatten().all(Lid::is_unicast) {
        true => Link::active(width, speed),
        false => Link { width, speed, ..Link::UP },
    }
}
