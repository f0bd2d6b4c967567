//! The binary file that `ibnetdiscover --cache` writes: a header, all nodes, then all ports.
//!
//! Integers are little-endian and unpadded. Attributes are kept as they came off the wire.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::{MOST_PORTS, dated, gaps, too_many_ports};
use crate::files::{Error, Fault, input};
use crate::model::{Description, Guid, Lid, Node, Port, PortId, PortNumber, Scan, Source};
use crate::wire::{NodeInfo, PortInfo};

pub(super) const MAGIC: [u8; 4] = 0x8FE7_832B_u32.to_le_bytes();
const VERSION: u32 = 1;
const ATTRIBUTE: usize = 64;
/// A port's GUID and number.
const PORT_KEY: usize = 9;

/// Loads a topology with no counters.
pub fn load(path: &Path) -> Result<Scan, Error> {
    let scan = parse(&input::read_unpacked(path, input::CACHE)?);
    Ok(dated(scan.map_err(|fault| fault.in_file(path))?, Some(path)))
}

pub fn parse(bytes: &[u8]) -> Result<Scan, Fault> {
    let mut rest = Cursor(bytes.strip_prefix(&MAGIC).ok_or_else(|| no_magic(bytes))?);
    let version = u32::from_le_bytes(rest.take()?);
    if version != VERSION {
        return Err(Fault::whole(format!(
            "the cache is of version {version}, and only version {VERSION} is known"
        )));
    }
    let (node_count, port_count) = (rest.take()?, rest.take()?);
    let (origin, _greatest_hops) = (rest.guid()?, rest.take::<4>()?);

    let (mut scan, mut room) = (Scan { source: Source::Topology, ..Scan::default() }, MOST_PORTS);
    for _ in 0..u32::from_le_bytes(node_count) {
        let node = rest.node()?;
        room = room.checked_sub(node.ports.len().max(1)).ok_or_else(too_many_ports)?;
        scan.nodes.push(node);
    }
    let records = (0..u32::from_le_bytes(port_count)).map(|_| rest.port());
    let records = records.collect::<Result<Vec<_>, _>>()?;
    if !rest.0.is_empty() {
        return Err(corrupt("it goes on after its last record"));
    }
    scan.sort();
    if let Some([node, _]) = scan.nodes.array_windows().find(|[a, b]| a.guid == b.guid) {
        return Err(corrupt(format!("node {} is listed twice", node.guid)));
    }
    scan.node(origin).ok_or_else(|| corrupt(format!("its starting node {origin} is missing")))?;
    add_ports(&mut scan, &records)?;
    gaps::finish(&mut scan, |_| false);
    Ok(scan)
}

fn no_magic(bytes: &[u8]) -> Fault {
    if MAGIC.starts_with(bytes) {
        return truncated();
    }
    Fault::whole("not a cache file; make one with 'ibnetdiscover --cache FILE'")
}

fn truncated() -> Fault {
    Fault::whole("the cache is truncated; make it again with 'ibnetdiscover --cache FILE'")
}

fn corrupt(cause: impl std::fmt::Display) -> Fault {
    Fault::whole(format!("the cache is corrupt: {cause}"))
}

struct PortRecord {
    id: PortId,
    guid: Guid,
    info: PortInfo,
    /// By port GUID, not node GUID.
    peer: Option<(Guid, PortNumber)>,
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn guid(&mut self) -> Result<Guid, Fault> {
        self.take().map(u64::from_le_bytes).map(Guid)
    }

    fn port_key(&mut self) -> Result<(Guid, PortNumber), Fault> {
        Ok((self.guid()?, PortNumber(self.take::<1>()?[0])))
    }

    /// A switch comes with all its ports, so that one with no record is still read.
    fn node(&mut self) -> Result<Node, Fault> {
        let lid = Lid(u16::from_le_bytes(self.take()?));
        let ([_lmc, enhanced], _switch_info) = (self.take()?, self.take::<ATTRIBUTE>()?);
        let (guid, [kind, port_count]) = (self.guid()?, self.take()?);
        let info = NodeInfo::parse(&self.take::<ATTRIBUTE>()?).map_err(corrupt)?;
        let description = Description::new(&self.take::<ATTRIBUTE>()?);
        // Each port's own record names its node as well.
        for _ in 0..self.take::<1>()?[0] {
            self.take::<PORT_KEY>()?;
        }
        if (guid, kind, port_count) != (info.guid, info.kind.code(), info.port_count) {
            return Err(corrupt(format!("the record of node {guid} contradicts itself")));
        }
        let mut node = Node::new(guid, info.kind, port_count);
        node.description = description;
        (node.system_guid, node.vendor_id, node.device_id) =
            (info.system_guid, info.vendor_id, info.device_id);
        if node.is_switch() {
            let port = |number| Port { guid: info.port_guid, lid, ..Port::new(PortNumber(number)) };
            node.ports = (u8::from(enhanced == 0)..=port_count).map(port).collect();
        }
        Ok(node)
    }

    fn port(&mut self) -> Result<PortRecord, Fault> {
        let (guid, number) = self.port_key()?;
        let _external_number_lid_and_lmc = self.take::<4>()?;
        let info = PortInfo::parse(&self.take::<ATTRIBUTE>()?).map_err(corrupt)?;
        let id = PortId { node: self.guid()?, port: number };
        let ([has_peer], peer) = (self.take()?, self.port_key()?);
        Ok(PortRecord { id, guid, info, peer: (has_peer != 0).then_some(peer) })
    }
}

fn add_ports(scan: &mut Scan, records: &[PortRecord]) -> Result<(), Fault> {
    let (mut by_key, mut by_id) = (FxHashMap::default(), FxHashMap::default());
    for record @ PortRecord { id, .. } in records {
        let clash = by_key.insert((record.guid, id.port), *id).is_some();
        if by_id.insert(*id, record).is_some() || clash {
            return Err(corrupt(format!("port {} of {} is listed twice", id.port, id.node)));
        }
    }
    for record @ PortRecord { id, info, .. } in records {
        let stray = || corrupt(format!("there is no port {} of {}", id.port, id.node));
        let index = scan.node_index(id.node).ok_or_else(stray)?;
        let node = &mut scan.nodes[index];
        let mut capabilities = info.capabilities;
        let port = if node.is_switch() {
            let management = by_id.get(&PortId { port: PortNumber::MANAGEMENT, ..*id });
            capabilities = management.map_or(capabilities, |it| it.info.capabilities);
            match node.port_mut(id.port) {
                None if id.port == PortNumber::MANAGEMENT => continue,
                port => port.ok_or_else(stray)?,
            }
        } else if (1..=node.port_count).contains(&id.port.0) {
            let port = node.port_or_insert(id.port);
            (port.guid, port.lid) = (record.guid, info.lid);
            port
        } else {
            return Err(stray());
        };
        port.link = info.link(capabilities);
        port.peer = record.peer.and_then(|key| by_key.get(&key).copied());
    }
    Ok(())
}
