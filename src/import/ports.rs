//! The report of `ibnetdiscover -p`: a line for each port.
//!
//! It has port GUIDs only, so each port of an adapter becomes a node with that GUID.

use std::collections::BTreeMap;

use super::gaps::{self, Failure};
use super::{MOST_PORTS, too_many_ports, topology};
use crate::files::{Fault, input};
use crate::model::{
    Description, Guid, Lid, Link, Node, NodeKind, PortId, PortNumber, Scan, Source, Speed, Width,
};

/// `SW 1 17 0x0002c90300a1b2c0`
#[derive(Clone, Copy)]
struct ListedPort {
    kind: NodeKind,
    lid: Lid,
    id: PortId,
}

impl ListedPort {
    fn parse<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let kind = match words.next()? {
            "SW" => NodeKind::Switch,
            "CA" => NodeKind::Adapter,
            "RT" => NodeKind::Router,
            _ => return None,
        };
        let lid = Lid(words.next()?.parse().ok()?);
        let port =
            words.next()?.parse().ok().map(PortNumber).filter(|&it| it <= PortNumber::MAX)?;
        let node = Guid(u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?);
        Some(Self { kind, lid, id: PortId { node, port } })
    }
}

pub fn is_port_line(line: &str) -> bool {
    ListedPort::parse(&mut line.split_whitespace()).is_some()
}

pub fn parse(text: &str) -> Result<Scan, Fault> {
    let (mut nodes, mut links, mut failures) = (BTreeMap::new(), Vec::new(), Vec::new());
    let mut size = 0;
    input::each_line(text, |line, text| {
        let (fields, names) = text.split_once('\'').unwrap_or((text, ""));
        let mut words = fields.split_whitespace();
        let Some(near) = ListedPort::parse(&mut words) else {
            failures.extend(Failure::parse(text));
            return Ok(());
        };
        let rate =
            (words.next().and_then(Width::from_name), words.next().and_then(Speed::from_name));
        let far = words.next().filter(|&word| word == "-").map(|_| ListedPort::parse(&mut words));
        let name = if far.is_some() { names.split_once("' - '") } else { names.rsplit_once('\'') };
        let (Some((name, _)), None | Some(Some(_))) = (name, far) else {
            return Err("the line is cut short, or is not one of ibnetdiscover -p".to_owned());
        };
        let node = nodes.entry(near.id.node).or_insert_with(|| Node {
            description: Description::new(name.as_bytes()),
            ..Node::new(near.id.node, near.kind, 0)
        });
        if node.port(near.id.port).is_some() || far.flatten().is_some_and(|far| far.id == near.id) {
            return Err(format!("port {} of {} is listed twice", near.id.port, node.label()));
        }
        node.port_count = node.port_count.max(near.id.port.0);
        let port = node.port_or_insert(near.id.port);
        (port.guid, port.lid, port.link) = (near.id.node, near.lid, Link::ABSENT);
        if let Some(far) = far.flatten() {
            (port.peer, port.link) =
                (Some(far.id), topology::link(rate, [Some(near.lid), Some(far.lid)]));
            links.push((line, near.id, far.id));
        }
        size += 1;
        if size > MOST_PORTS { Err(too_many_ports().cause) } else { Ok(()) }
    })?;
    if links.is_empty() {
        return Err(Fault::whole("the topology has no links; is the file truncated?"));
    }
    let nodes = nodes.into_values().collect();
    let mut scan = Scan { nodes, source: Source::Topology, ..Scan::default() };
    topology::check_both_ends(&scan, &links)?;
    gaps::add_failures(&mut scan, &failures, None);
    gaps::finish(&mut scan, |_| true);
    Ok(scan)
}
