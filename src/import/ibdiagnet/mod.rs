//! What `ibdiagnet` writes: `ibdiagnet2.db_csv`, and the files beside it. Its keys are never read.

mod chassis;
mod modules;
mod rates;
mod sections;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use self::sections::{Row, Sections};
use super::{MOST_PORTS, gaps, ibdiagnet_time, reading_of, too_many_ports};
use crate::files::Fault;
use crate::model::text::first_few;
use crate::model::units::utc;
use crate::model::*;

pub const FILE_NAME: &str = "ibdiagnet2.db_csv";

/// The most by which the timestamps of one run's files may differ.
const SAME_RUN: Duration = Duration::from_mins(1);
/// The bit of PortInfo's CapabilityMask that says that a subnet manager runs there.
const IS_MANAGER: u32 = 0x2;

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
    /// The node of each adapter's port GUID.
    owners: FxHashMap<Guid, Guid>,
    managers: Option<Vec<SubnetManager>>,
    /// What the dump holds and could not be judged. `problems` make the scan incomplete, and `warnings` are
    /// notices.
    problems: Vec<String>,
    warnings: Vec<String>,
}

/// The texts of the files beside a dump, which are empty where there is no such file.
#[derive(Default)]
pub struct Beside<'a> {
    pub net_dump_ext: &'a str,
    pub cables: &'a str,
    /// Whether the user named their folder, and so asked for them too.
    pub is_asked_for: bool,
}

pub fn parse(text: &str, beside: &Beside) -> Result<Scan, Fault> {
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
    sections.each_optional_row("PORT_HIERARCHY_INFO", |row| {
        let (node, port) = dump.place(row, NODE, PORT)?;
        if let Some(label) = row.text(&["label"]).filter(|it| *it != "N/A") {
            node.set_label(port, label);
        }
        Ok(())
    });
    let columns = counter_columns();
    sections.each_row("PM_INFO", |row| dump.add_counters(row, &columns))?;
    sections.each_optional_row("NODES_INFO", |row| dump.add_firmware(row));
    sections.each_optional_row("SM_INFO", |row| dump.add_manager(row));
    chassis::read(&sections, &mut dump);
    rates::read(&sections, beside, &mut dump);
    modules::read(&sections, beside, &mut dump);
    let errors =
        Vec::from_iter(sections.filled().filter(|it| it.starts_with("ERRORS_")).map(String::from));
    if !errors.is_empty() {
        let tables = first_few(&errors);
        dump.warnings.push(format!("the dump is judged by ibsweep's rules, and ibdiagnet's own verdicts in {tables} are not read"));
    }
    let is_cut = text.trim_start().starts_with("# INDEX_TABLE") && !sections.has("INDEX_TABLE");
    dump.problems.extend(sections.into_unread());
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

    /// What is known of the physical layer of a port, which a file names by either of its GUIDs.
    fn physical(&mut self, guid: Guid, number: PortNumber) -> Result<&mut Physical, String> {
        let node = self.nodes.get_mut(self.owners.get(&guid).unwrap_or(&guid));
        let port = node.and_then(|node| node.port_mut(number));
        let port = port.ok_or_else(|| format!("the dump lacks port {number} of {guid}"))?;
        Ok(Arc::make_mut(port.physical.get_or_insert_default()))
    }

    /// Whether a file beside the dump is from the same run, since `ibdiagnet` leaves the files of earlier
    /// runs in its folder. A file from another run is reported only if it `has_values` that would have been
    /// judged.
    fn is_same_run(&mut self, ending: &str, text: &str, has_values: bool, beside: &Beside) -> bool {
        let mut stamps =
            text.lines().take(20).filter_map(|it| it.strip_prefix("# Running timestamp"));
        let time = stamps.find_map(|it| ibdiagnet_time(it.trim_start_matches([' ', ':'])));
        let is_other = |time: &Timestamp| {
            self.started != Timestamp::default()
                && time.duration_since(self.started).unsigned_abs() > SAME_RUN
        };
        let Some(time) = time.filter(is_other) else { return true };
        let list = if beside.is_asked_for { &mut self.problems } else { &mut self.warnings };
        list.extend(has_values.then(|| {
            format!(
                "the .{ending} file beside the dump is from another run, of {}, so it was not read",
                utc(time)
            )
        }));
        false
    }

    fn add_manager(&mut self, row: &Row) -> Result<(), String> {
        let (node, number) = self.place(row, NODE, PORT)?;
        let port = if node.is_switch() { node.ports.first() } else { node.port(number) };
        let manager = SubnetManager {
            port: PortId {
                node: node.guid,
                port: if node.is_switch() { PortNumber::MANAGEMENT } else { number },
            },
            guid: port.map_or(node.guid, |port| port.guid),
            lid: port.map_or(Lid(0), |port| port.lid),
            subnet: 0,
            state: ManagerState::from_code(row.required(&["smstate"])?),
            priority: row.number(&["priority"])?,
        };
        self.managers.get_or_insert_default().push(manager);
        Ok(())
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
        let addressed = match is_switch {
            true => node.ports.first_mut().filter(|_| number == PortNumber::MANAGEMENT),
            false => node.port_mut(number),
        };
        if let (Some(port), Some(sm_lid)) = (addressed, row.number(&["msmlid"])?) {
            let settings = &mut port.settings;
            settings.sm_lid = Lid(sm_lid);
            settings.lmc = row.number::<u8>(&["lmc"])?.unwrap_or(0).min(7);
            settings.prefix = Guid(row.number(&["gidprfx"])?.unwrap_or(0));
            settings.is_manager =
                row.number::<u32>(&["capmsk"])?.map(|mask| mask & IS_MANAGER != 0);
        }
        let Some(port) = node.port_mut(number) else { return Ok(()) };
        if !is_switch {
            port.guid = row.number(&["portguid"])?.map_or(port.guid, Guid);
            port.lid = lid.unwrap_or(port.lid);
        }
        let (mtu, lanes) = (row.number(&["nmtu"])?, row.number(&["opvls"])?);
        port.settings.set_link_codes(mtu.unwrap_or(0), lanes.unwrap_or(0));
        let (guid, link) = (port.guid, &mut port.link);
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
        self.owners.extend((!is_switch).then_some((guid, id.node)));
        Ok(())
    }

    fn add_counters(
        &mut self,
        row: &Row,
        columns: &[(Counter, [String; 2])],
    ) -> Result<(), String> {
        let mut counters = Counters::default();
        for (counter, [narrow, wide]) in columns {
            counters.set_copies(*counter, [row.number(&[narrow])?, row.number(&[wide])?]);
        }
        let (present, reading) = (counters.present(), reading_of(counters, self.started));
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
        let mut scan = Scan {
            started: self.started,
            source: Source::Ibdiagnet,
            nodes,
            managers: self.managers,
            warnings: self.warnings,
            ..Scan::default()
        };
        let problem = |message| Problem::of_scan(ProblemKind::Details, message);
        scan.problems.extend(self.problems.into_iter().map(problem));
        let has_physical = scan.all_ports().any(|(_, port)| port.physical.is_some());
        scan.asked_for_phy = has_physical;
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
        let failed = scan
            .ports()
            .filter(|(_, port)| has_counters && port.peer.is_some() && lacks_errors(port));
        let failed = Vec::from_iter(failed.map(|(node, port)| node.port_id(port)));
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
        gaps::finish(&mut scan, |id| self.described.contains(&id));
        scan
    }
}
