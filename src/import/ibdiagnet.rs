//! `ibdiagnet2.db_csv`: nodes, links, counters, labels and firmware. Its M_Keys are never read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::sections::{Row, Sections};
use super::{MOST_PORTS, gaps, ibdiagnet_time, too_many_ports};
use crate::files::Fault;
use crate::model::text::count;
use crate::model::*;

pub const FILE_NAME: &str = "ibdiagnet2.db_csv";

const NODE: &[&str] = &["nodeguid"];
const PORT: &[&str] = &["portnum", "portnumber"];

/// `ibdiagnet` folds the four fields that give a speed into one mask.
const SPEED_BITS: [(u32, Speed); 9] = [
    (0x1, Speed::Sdr),
    (0x2, Speed::Ddr),
    (0x4, Speed::Qdr),
    (0x1_0000, Speed::Fdr10),
    (0x100, Speed::Fdr),
    (0x200, Speed::Edr),
    (0x400, Speed::Hdr),
    (0x800, Speed::Ndr),
    (0x100_0000, Speed::Xdr),
];

#[derive(Default)]
struct Dump {
    started: Timestamp,
    nodes: BTreeMap<Guid, Node>,
    size: usize,
    /// The ports that have a row in PORTS.
    described: FxHashSet<PortId>,
}

pub fn parse(text: &str) -> Result<Scan, Fault> {
    let (sections, mut dump) = (Sections::parse(text)?, Dump::default());
    sections.each_row("RUN_INFO", |row| {
        dump.started = row.text(&["date"]).and_then(ibdiagnet_time).unwrap_or_default();
        Ok(())
    })?;
    sections.each_row("NODES", |row| dump.add_node(row))?;
    if dump.nodes.is_empty() || !sections.has("LINKS") {
        return Err(Fault::whole("the dump lacks its nodes or its links; is the file truncated?"));
    }
    sections.each_row("LINKS", |row| dump.add_link(row))?;
    sections.each_row("PORTS", |row| dump.describe_port(row))?;
    sections.each_row("PORT_HIERARCHY_INFO", |row| {
        let (node, port) = dump.place(row, NODE, PORT)?;
        if let Some(label) = row.text(&["label"]).filter(|it| *it != "N/A") {
            node.set_label(port, label);
        }
        Ok(())
    })?;
    let columns = counter_columns();
    sections.each_row("PM_INFO", |row| dump.add_counters(row, &columns))?;
    sections.each_row("NODES_INFO", |row| dump.add_firmware(row))?;
    sections.each_row("TEMP_SENSING", |row| {
        // A chip below freezing has a negative value, which is of no interest.
        let celsius = row.number::<u8>(&["currenttemperature"]).unwrap_or_default();
        if let Some(firmware) = &mut dump.node(row, NODE)?.firmware {
            Arc::make_mut(firmware).celsius = celsius.map(f32::from);
        }
        Ok(())
    })?;
    let is_cut = text.trim_start().starts_with("# INDEX_TABLE") && !sections.has("INDEX_TABLE");
    Ok(dump.finish(is_cut))
}

/// Each counter with the headings of its narrow and its 64-bit copy.
fn counter_columns() -> Vec<(Counter, [String; 2])> {
    let column = |counter: Counter| {
        let name = counter.name().to_lowercase().replace("malformedpkt", "malformedpacket");
        let wide = match (counter.group(), counter.spec().narrow) {
            (_, None) => name.clone(),
            (Group::Traffic, _) => format!("{name}extended"),
            _ => format!("{name}ext"),
        };
        (counter, [name, wide])
    };
    (CounterSet::ALL - CounterSet::FEC).iter().map(column).collect()
}

fn abilities(row: &Row, widths: &str, speeds: &str) -> Result<Abilities, String> {
    let widths = row.number::<u8>(&[widths])?.unwrap_or(0);
    let speeds = row.number::<u32>(&[speeds])?.unwrap_or(0);
    Ok(Abilities::new(
        Width::KNOWN.iter().copied().filter(|width| widths & width.code() != 0),
        SPEED_BITS.into_iter().filter(|(bit, _)| speeds & bit != 0).map(|(_, speed)| speed),
    ))
}

impl Dump {
    fn node(&mut self, row: &Row, column: &[&str]) -> Result<&mut Node, String> {
        let node = self.nodes.get_mut(&Guid(row.required(column)?));
        node.ok_or_else(|| "a row names a node that the table NODES lacks".to_owned())
    }

    fn place(
        &mut self,
        row: &Row,
        node: &[&str],
        port: &[&str],
    ) -> Result<(&mut Node, PortNumber), String> {
        let (node, port) = (self.node(row, node)?, row.required(port)?);
        match port <= node.port_count && (port > 0 || node.is_switch()) {
            true => Ok((node, PortNumber(port))),
            false => Err(format!("{} has no port {port}", node.label())),
        }
    }

    fn add_node(&mut self, row: &Row) -> Result<(), String> {
        let (guid, kind) =
            (Guid(row.required(NODE)?), NodeKind::from_code(row.required(&["nodetype"])?));
        let mut node =
            Node::new(guid, kind, row.required::<u8>(&["numports"])?.min(PortNumber::MAX.0));
        node.description = Description::new(row.text(&["nodedesc"]).unwrap_or_default().as_bytes());
        node.system_guid = Guid(row.number(&["systemimageguid"])?.unwrap_or(0));
        node.vendor_id = row.number(&["vendorid"])?.unwrap_or(0);
        node.device_id = row.number(&["deviceid"])?.unwrap_or(0);
        if node.is_switch() {
            let guid = row.number(&["portguid"])?.map_or(guid, Guid);
            let port = |number| Port { guid, link: Link::ABSENT, ..Port::new(PortNumber(number)) };
            node.ports = (1..=node.port_count).map(port).collect();
        }
        self.size += usize::from(node.port_count.max(1));
        match self.nodes.insert(guid, node) {
            Some(_) => Err(format!("node {guid} is listed twice")),
            None if self.size > MOST_PORTS => Err(too_many_ports().cause),
            None => Ok(()),
        }
    }

    fn add_link(&mut self, row: &Row) -> Result<(), String> {
        let mut end = |node, port| {
            self.place(row, &[node], &[port]).map(|(node, port)| PortId { node: node.guid, port })
        };
        let (a, b) = (end("nodeguid1", "portnum1")?, end("nodeguid2", "portnum2")?);
        for (near, far) in [(a, b), (b, a)] {
            let node = self.nodes.get_mut(&near.node).expect("it has just been found");
            let earlier = node.port(near.port).and_then(|port| port.peer);
            if earlier.is_some_and(|it| it != far) || near.port == PortNumber::MANAGEMENT {
                return Err(format!(
                    "port {} of {} cannot have this link",
                    near.port,
                    node.label()
                ));
            }
            let port = node.port_or_insert(near.port);
            (port.peer, port.link) = (Some(far), Link::UP);
            port.guid = if port.guid == Guid(0) { near.node } else { port.guid };
        }
        Ok(())
    }

    fn describe_port(&mut self, row: &Row) -> Result<(), String> {
        let (node, number) = self.place(row, NODE, PORT)?;
        let (id, lid) = (PortId { node: node.guid, port: number }, row.number(&["lid"])?.map(Lid));
        if number == PortNumber::MANAGEMENT {
            node.ports.iter_mut().for_each(|port| port.lid = lid.unwrap_or(port.lid));
        }
        let is_switch = node.is_switch();
        let Some(port) = node.port_mut(number) else { return Ok(()) };
        if !is_switch {
            port.guid = row.number(&["portguid"])?.map_or(port.guid, Guid);
            port.lid = lid.unwrap_or(port.lid);
        }
        let link = &mut port.link;
        link.state = row.number(&["portstate"])?.map_or(link.state, PortState::from_code);
        link.physical =
            row.number(&["portphystate"])?.map_or(link.physical, PhysicalState::from_code);
        link.supported = abilities(row, "linkwidthsup", "linkspeedsup")?;
        link.enabled = abilities(row, "linkwidthen", "linkspeeden")?;
        if link.is_up() {
            // An extended speed comes together with the bit of an older one.
            let active = abilities(row, "linkwidthactv", "linkspeedactv")?;
            (link.width, link.speed) = (active.best_width(), active.best_speed());
        }
        self.described.extend(lid.map(|_| id));
        Ok(())
    }

    fn add_counters(
        &mut self,
        row: &Row,
        columns: &[(Counter, [String; 2])],
    ) -> Result<(), String> {
        let mut reading = Reading::new(self.started, Capabilities::default());
        let mut has_wide = CounterSet::EMPTY;
        for (counter, [narrow, wide]) in columns {
            let copies = [row.number(&[narrow])?, row.number(&[wide])?];
            reading.counters.set_copies(*counter, copies);
            if copies[1].is_some() {
                has_wide.insert(*counter);
            }
        }
        // The dump lacks the masks, but the counters that it has show what they were.
        let (present, masks) = (reading.counters.present(), &mut reading.capabilities);
        masks.mask = present.iter().fold(0, |mask, counter| mask | counter.spec().needs);
        if has_wide.intersects(CounterSet::ERRORS) {
            masks.mask2 = Capabilities::WIDE_ERRORS;
        }
        if !has_wide.is_empty() && !masks.has_extended() {
            masks.mask |= Capabilities::EXTENDED_NO_IETF;
        }
        let (node, number) = self.place(row, NODE, PORT)?;
        let name = node.label();
        let Some(port) = node.port_mut(number).filter(|_| !present.is_empty()) else {
            return Ok(());
        };
        if port.reading().is_some_and(|earlier| **earlier != reading) {
            return Err(format!("port {number} of {name} is listed twice, with other counters"));
        }
        port.read = Read::Ok(reading.into());
        Ok(())
    }

    fn add_firmware(&mut self, row: &Row) -> Result<(), String> {
        let version = |prefix: &str| {
            let parts = ["major", "minor", "subminor"]
                .map(|part| row.number::<u32>(&[&format!("{prefix}{part}")]));
            let [Ok(Some(major @ 1..)), Ok(Some(minor)), Ok(Some(last))] = parts else {
                return None;
            };
            Some(format!("{major}.{minor}.{last:04}"))
        };
        let Some(version) = version("fwinfo_extended_").or_else(|| version("fwinfo_")) else {
            return Ok(());
        };
        let uptime = row.number::<u32>(&["hwinfo_uptime"])?.filter(|&seconds| seconds > 0);
        let firmware = Firmware {
            version,
            psid: row
                .text(&["fwinfo_psid"])
                .filter(|it| !["N/A", "UNKNOWN"].contains(it))
                .unwrap_or_default()
                .to_owned(),
            uptime: uptime.map(|seconds| Duration::from_secs(seconds.into())),
            read_at: self.started,
            ..Firmware::default()
        };
        self.node(row, NODE)?.firmware = Some(firmware.into());
        Ok(())
    }

    fn finish(self, is_cut: bool) -> Scan {
        let nodes = self.nodes.into_values().collect();
        let mut scan =
            Scan { started: self.started, source: Source::Ibdiagnet, nodes, ..Scan::default() };
        if is_cut {
            let message = "the dump is truncated: it lacks the index that it announces";
            scan.problems.push(Problem::of_scan(ProblemKind::Stopped, message));
        }
        let has_detail = |counter| scan.ports().any(|(_, port)| port.total(counter).is_some());
        scan.asked_for = CounterSet::DETAILS.filter(has_detail);
        // `ibdiagnet` can be told to skip all counters. If it read some, it tried every port that it found up.
        let has_counters = scan.has_counters();
        let lacks_errors = |port: &Port| {
            port.reading()
                .is_none_or(|it| !it.counters.present().intersects(CounterSet::ERROR_EVENTS))
        };
        // It always writes PORTS too, so a file without that is an excerpt, and its gaps are meant.
        let (failed, left_out): (Vec<_>, Vec<_>) = (scan.ports())
            .filter(|(_, port)| has_counters && port.peer.is_some() && lacks_errors(port))
            .map(|(node, port)| node.port_id(port))
            .partition(|_| !self.described.is_empty());
        for id in failed {
            if let Some(port) = scan.port_mut(id) {
                port.read = Read::Failed;
            }
            scan.problems.push(Problem::at_port(
                id,
                ProblemKind::Counters,
                "the dump has no error counters for it",
            ));
        }
        if let Some(&first) = left_out.first() {
            let (ports, first) = (count(left_out.len(), "linked port"), scan.port_label(first));
            scan.warn(format!("this excerpt of a dump says nothing of {ports}, such as {first}"));
        }
        gaps::finish(&mut scan, |id| self.described.contains(&id));
        scan
    }
}
