//! From the document to a state.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::de::{IoRead, StrRead};

use super::findings;
use super::records::{
    AbilitiesRecord, Copies, Document, ManagerRecord, Masks, NodeRecord, OriginRecord, PortRecord,
    ProblemRecord, implied_copies,
};
use super::released::{self, EarlierCounts};
use super::unknown::{self, pass_over, take_warning};
use super::values::{ByCounter, Stream};
use super::{FORMAT, SavedScan, VERSION};
use crate::files::Fault;
use crate::model::{
    Capabilities, CounterSet, Counters, Coverage, Description, Firmware, Increase, Increases, Lid,
    Link, Manager, Node, NodeKind, Physical, PhysicalState, Port, PortId, PortName, PortScope,
    PortState, Problem, ProblemKind, Read, Reading, Scan, ScanOrigin,
};
use crate::state::{self, Baseline, Case, Notes, State};

/// Stands for a missing `read_at` until the scan's start is known.
const UNSTATED: Timestamp = Timestamp::MIN;

/// Reads a document without holding its text. `None` if anything is wrong, which [`parse`] can explain.
pub fn stream(text: impl io::Read) -> Option<SavedScan> {
    let (document, passed_over) =
        (unknown::read::<_, Document<LoadedPort>>(IoRead::new(text)), take_warning());
    let document =
        document.ok().filter(|it| check_signature(Some(&it.format), Some(it.version)).is_ok())?;
    Some(SavedScan { passed_over, ..saved_scan(document).ok()? })
}

/// Reads a document of this version.
pub fn parse(text: &str) -> Result<SavedScan, Fault> {
    let (document, passed_over) =
        (unknown::read::<_, Document<LoadedPort>>(StrRead::new(text)), take_warning());
    match document {
        Ok(document) => {
            check_signature(Some(&document.format), Some(document.version))?;
            let damaged = |cause| Fault::whole(format!("the saved scan is damaged: {cause}"));
            Ok(SavedScan { passed_over, ..saved_scan(document).map_err(damaged)? })
        }
        // A number that is cut short, such as `10.`, counts as bad syntax.
        Err(error) if error.is_eof() || error.is_syntax() && text.ends_with(['.', 'e', '-']) => {
            Err(Fault::whole("the saved scan is truncated: it ends too early"))
        }
        Err(error) => {
            // Check the signature first, so that another program's file or a later release's is not called
            // damaged.
            if let Ok(it) = Signature::deserialize(&mut serde_json::Deserializer::from_str(text)) {
                check_signature(it.format.as_str(), it.version.as_u64())?;
            }
            Err(explain(&error))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Signature {
    format: serde_json::Value,
    version: serde_json::Value,
}

fn check_signature(format: Option<&str>, version: Option<u64>) -> Result<(), Fault> {
    Err(Fault::whole(match (format, version) {
        (Some(FORMAT), Some(VERSION)) => return Ok(()),
        (Some(FORMAT), Some(newer @ VERSION..)) => format!(
            "the scan was saved in version {newer} of the format, and this release reads only version {VERSION}; use a newer ibsweep"
        ),
        (Some(FORMAT), _) => "the saved scan has no valid \"version\"".to_owned(),
        _ => format!("not a saved scan: this JSON lacks \"format\": \"{FORMAT}\""),
    }))
}

fn explain(error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
    // The reason may quote a string of any length.
    let reason: String = reason.chars().take(200).collect();
    let what = if error.is_data() { "the saved scan is damaged" } else { "not valid JSON" };
    Fault::at(error.line(), format!("{what}: {reason} (column {})", error.column()))
}

fn saved_scan(document: Document<LoadedPort>) -> Result<SavedScan, String> {
    let (mut baselines, mut bit_errors) = (FxHashMap::default(), FxHashMap::default());
    let (mut increases, mut earlier) = (Increases::default(), Vec::new());
    for LoadedPort { port, notes, earlier_phy, earlier_counts, .. } in
        document.carried.into_iter().flat_map(Stream::items)
    {
        let id = PortId { node: port.guid, port: port.number };
        bit_errors.extend(earlier_phy.map(|it| (id, it)));
        earlier.extend(earlier_counts.map(|it| (id, *it)));
        let reading =
            port.reading().filter(|it| it.at.wall != UNSTATED).ok_or("missing field `read_at`")?;
        let baseline =
            Baseline::with_notes(Arc::clone(reading), notes.map_or(Notes::NONE, |it| *it));
        baselines.insert(id, baseline).map_or(Ok(()), |_| Err(listed_twice(id)))?;
    }
    let mut take_port = |id, loaded: LoadedPort, is_far_end| {
        let LoadedPort { mut port, increase, notes, earlier_phy, earlier_counts, .. } = loaded;
        bit_errors.extend(earlier_phy.map(|it| (id, it)));
        earlier.extend(earlier_counts.map(|it| (id, *it)));
        if is_far_end && port.scope == PortScope::In {
            port.scope = PortScope::Out;
        }
        if let Some(physical) = port.physical.as_ref().filter(|it| it.phy.is_some()) {
            bit_errors.entry(id).or_insert_with(|| Arc::clone(physical));
        }
        if let Read::Ok(reading) = &mut port.read {
            if reading.at.wall == UNSTATED {
                Arc::make_mut(reading).at = document.started.0.into();
            }
            let baseline =
                || Baseline::with_notes(Arc::clone(reading), notes.map_or(Notes::NONE, |it| *it));
            baselines.entry(id).or_insert_with(baseline);
            increases.extend(increase.map(|increase| (id, increase.into())));
        }
        port
    };
    let far_ends = document.far_ends.into_iter().flat_map(Stream::items).map(|it| (it, true));
    let records = document.nodes.items().map(|it| (it, false)).chain(far_ends);
    let nodes =
        records.map(|(it, is_far)| Ok((node(it, |id, port| take_port(id, port, is_far))?, is_far)));
    let mut scan = Scan {
        started: document.started.0,
        is_undated: false,
        discovered: document.discovered.map(|time| time.0),
        duration: document.seconds.0,
        source: document.source.and_then(|name| name.0).unwrap_or_default(),
        coverage: if document.partial { Coverage::Partial } else { Coverage::Whole },
        origins: document.origins.into_iter().map(origin).collect(),
        unscanned: document.unscanned,
        asked_for: CounterSet::EMPTY,
        asked_for_phy: document.asked_for_phy == Some(true),
        nodes: merged(nodes.collect::<Result<_, String>>()?)?,
        problems: document.problems.into_iter().map(problem).collect(),
        warnings: document.warnings,
        simulated: document.simulated,
        manager: match (document.manager_missing, document.manager_asked) {
            (true, _) => Manager::Missing,
            (false, Some(false)) => Manager::NotAsked,
            (false, _) => Manager::Answers,
        },
        managers: document.managers.map(ManagerRecord::managers),
        routes: document.routes,
        requests: document.requests,
    };
    scan.sort();
    scan.asked_for_phy |=
        scan.nodes.iter().flat_map(|it| &it.ports).any(|it| it.physical.is_some());
    for firmware in scan.nodes.iter_mut().filter_map(|node| node.firmware.as_mut()) {
        if firmware.read_at == UNSTATED {
            Arc::make_mut(firmware).read_at = scan.started;
        }
    }
    // A file that does not say was made with --fec if it has such counters.
    let has_fec = |counter| scan.ports().any(|(_, port)| port.total(counter).is_some());
    scan.asked_for = document.asked_for.unwrap_or_else(|| CounterSet::FEC.filter(has_fec));
    // A port that failed must make the scan incomplete, even if its problem was edited out.
    if scan.problems.is_empty() {
        let failed = scan.ports().filter(|(_, port)| port.read == Read::Failed);
        let problem = |id| Problem::at_port(id, ProblemKind::Counters, "could not be read");
        scan.problems = failed.map(|(node, port)| problem(node.port_id(port))).collect();
    }
    let scan = Arc::new(scan);
    let changed =
        Scan { nodes: links(document.changed_links.unwrap_or_default())?, ..Scan::default() };
    let former =
        Scan { nodes: links(document.former_ports.unwrap_or_default())?, ..Scan::default() };
    let carried = links(document.carried_links.unwrap_or_default())?;
    let failed = scan.all_ports().filter(|(_, port)| port.read == Read::Failed);
    let unread = document.unread.into_iter().flatten();
    let mut state = State {
        unread: unread.chain(failed.map(|(node, port)| node.port_id(port))).collect(),
        fabric: fabric(&scan, carried, document.all_links_known == Some(true)),
        former_ports: state::scan_of(former.all_ports().chain(changed.all_ports())).into(),
        discovered: scan.discovered,
        increases: increases.into(),
        baselines: baselines.into(),
        bit_errors: bit_errors.into(),
        scan,
        ..State::default()
    };

    let lists = [
        document.findings,
        document.ignored,
        document.open,
        document.carried_findings,
        document.resolved,
    ];
    let (mut listed, mut unreported) = (Vec::new(), Vec::new());
    for record in lists.into_iter().flatten().flat_map(Stream::items) {
        let is_unreported = record.unreported == Some(true);
        let Some(case) = findings::case(record, &state) else { continue };
        unreported.extend(is_unreported.then(|| case.key()));
        listed.push(case);
    }
    let past = document.past_findings.into_iter().flat_map(Stream::items);
    let past: Vec<Case> = past.filter_map(|it| findings::case(it, &state)).collect();
    state.past = past.into();
    match document.memory {
        Some(memory) => {
            let worded = listed.iter().rev().map(|case| (case.key(), &case.finding)).collect();
            memory.add_to(&mut state, &worded, links)?;
        }
        None => released::complete(&mut state, listed, &unreported, &changed, earlier),
    }
    Ok(state.into())
}

/// The nodes of a list whose ports have no counters.
pub(super) fn links(records: Vec<NodeRecord<LoadedPort>>) -> Result<Vec<Node>, String> {
    let nodes = records.into_iter().map(|it| Ok((node(it, |_, it| it.port)?, false)));
    merged(nodes.collect::<Result<_, String>>()?)
}

/// Rebuilds the remembered topology: the last scan's links, with the `carried` links replacing or adding to
/// them.
fn fabric(scan: &Arc<Scan>, carried: Vec<Node>, all_links_known: bool) -> Arc<Scan> {
    let is_whole = !scan.is_partial() && scan.found_all_nodes();
    if is_whole && carried.is_empty() {
        return Arc::clone(scan);
    }
    let shown = scan.nodes.iter().filter_map(|node| {
        let mut shown = node.clone();
        shown.ports.retain(|port| port.is_judged() || scan.shows_cable_of(port));
        (node.ports.is_empty() || !shown.ports.is_empty()).then_some((node.guid, shown))
    });
    let mut nodes = BTreeMap::from_iter(shown);
    for node in carried {
        let known = nodes.entry(node.guid).or_insert_with(|| node.with_ports(Vec::new()));
        if known.description.bytes().is_empty() {
            known.description = node.description;
        }
        for port in node.ports {
            let own = known.port(port.number).filter(|it| it.is_judged()).cloned();
            let kept = known.port_or_insert(port.number);
            *kept = match own {
                Some(own) => {
                    Port { scope: own.scope, read: own.read, physical: own.physical, ..port }
                }
                None => Port { scope: PortScope::Out, ..port },
            };
        }
    }
    let coverage = if is_whole || all_links_known { Coverage::Whole } else { Coverage::Partial };
    Scan { nodes: nodes.into_values().collect(), coverage, ..scan.without_nodes() }.into()
}

/// Sorts nodes and ports. A node that is marked as a far end may add its ports to another entry.
fn merged(mut entries: Vec<(Node, bool)>) -> Result<Vec<Node>, String> {
    entries.sort_by_key(|(node, is_far_end)| (node.guid, *is_far_end));
    let mut nodes = Vec::<Node>::with_capacity(entries.len());
    for (mut node, is_far_end) in entries {
        match nodes.last_mut().filter(|last| last.guid == node.guid) {
            Some(last) if is_far_end => last.ports.append(&mut node.ports),
            Some(_) => return Err(format!("node {} is listed twice", node.guid)),
            None => nodes.push(node),
        }
    }
    for node in &mut nodes {
        node.ports.sort_by_key(|port| port.number);
        if let Some([port, _]) = node.ports.array_windows().find(|[a, b]| a.number == b.number) {
            return Err(listed_twice(node.port_id(port)));
        }
    }
    Ok(nodes)
}

fn listed_twice(id: PortId) -> String {
    format!("port {} of {} is listed twice", id.port, id.node)
}

fn node(
    record: NodeRecord<LoadedPort>,
    mut take_port: impl FnMut(PortId, LoadedPort) -> Port,
) -> Result<Node, String> {
    let (mut ports, mut labels) = (Vec::with_capacity(record.ports.len()), Vec::new());
    for mut loaded in record.ports {
        labels.extend(loaded.label.take().map(|label| (loaded.port.number, label)));
        let id = PortId { node: record.guid, port: loaded.port.number };
        if let Some(field) = loaded.missing {
            return Err(format!("missing field `{field}` in port {} of {}", id.port, id.node));
        }
        ports.push(take_port(id, loaded));
    }
    let highest = ports.iter().map(|port: &Port| port.number).max().unwrap_or_default();
    let bytes = record.description_hex.as_ref().map_or(record.description.as_bytes(), |hex| &hex.0);
    let mut node = Node {
        labels: None,
        guid: record.guid,
        kind: record.kind.0.unwrap_or(NodeKind::Other(0)),
        description: Description::new(bytes),
        alias: (record.name != *record.kept_name.as_ref().unwrap_or(&record.description))
            .then_some(record.name),
        kept_name: record.kept_name,
        system_guid: record.system_guid.unwrap_or_default(),
        vendor_id: record.vendor_id,
        device_id: record.device_id,
        port_count: record.port_count.unwrap_or(highest).0,
        ports,
        firmware: record.firmware.map(|version| {
            Arc::new(Firmware {
                version,
                psid: record.psid.unwrap_or_default(),
                uptime: record.uptime_seconds.map(|it| Duration::from_secs(it.into())),
                read_at: record.firmware_read_at.map_or(UNSTATED, |time| time.0),
                celsius: record.celsius,
                celsius_limit: record.celsius_limit,
                chassis: record.chassis.map(|it| *it),
                nanometres: record.nanometres,
            })
        }),
    };
    labels.iter().for_each(|(port, label)| node.set_label(*port, label));
    Ok(node)
}

pub(super) fn origin(
    OriginRecord { host, device, port: number, lid, sm_lid, .. }: OriginRecord,
) -> ScanOrigin {
    ScanOrigin { host, port: PortName { device, number }, lid: Lid(lid), sm_lid: Lid(sm_lid) }
}

pub(super) fn problem(record: ProblemRecord) -> Problem {
    let kind = record.kind.and_then(|name| name.0).unwrap_or(ProblemKind::Counters);
    Problem { node: record.guid, port: record.port, kind, message: record.message }
}

/// What a [`PortRecord`] turns into as soon as it is read.
#[derive(Deserialize)]
#[serde(try_from = "PortRecord")]
pub(super) struct LoadedPort {
    port: Port,
    label: Option<Box<str>>,
    /// It is boxed only later. Readings outlive increases, so boxes that were allocated alternately with the
    /// readings would leave holes in the heap that are too small to be reused.
    increase: Option<Increase>,
    notes: Option<Box<Notes>>,
    earlier_phy: Option<Arc<Physical>>,
    earlier_counts: Option<Box<EarlierCounts>>,
    /// The name of a field that the record lacks, if a port needs that field. A carried reading does not need
    /// it.
    #[serde(skip)]
    missing: Option<&'static str>,
}

impl TryFrom<PortRecord> for LoadedPort {
    type Error = String;

    fn try_from(mut record: PortRecord) -> Result<Self, String> {
        let read = match record.read.as_deref().unwrap_or("ok") {
            "ok" => Read::Ok(reading(&record)?.into()),
            "none" => Read::None,
            "failed" => Read::Failed,
            other => {
                pass_over("result of a read", other);
                Read::Failed
            }
        };
        let physical = Physical {
            phy: record.phy.as_ref().map(|it| it.phy()),
            module: record.module.take().and_then(|it| it.module()),
            status: record.link_status.take().map(|it| it.status()),
        };
        let module = record.earlier_module.take().and_then(|it| it.module());
        let earlier_phy = record
            .earlier_phy
            .as_ref()
            .map(|it| Physical { phy: Some(it.phy()), module, status: None }.into());
        let port = Port {
            number: record.port,
            guid: record.guid,
            lid: Lid(record.lid.unwrap_or(0)),
            link: link(&record),
            settings: record.settings.unwrap_or_default(),
            peer: record.peer.flatten(),
            subnet: record.subnet.unwrap_or(0),
            scope: if record.judged == Some(true) { PortScope::FarEnd } else { PortScope::In },
            read,
            physical: (physical != Physical::default()).then(|| physical.into()),
        };
        let earlier_counts =
            (record.unreported.is_some() || record.recent_falls.is_some()).then(|| {
                let unreported = record.unreported.take().into_iter().flat_map(|it| it.0).collect();
                EarlierCounts { unreported, recent_falls: record.recent_falls }.into()
            });
        let increase = record.deltas.map(|deltas| {
            let mut increase = Increase::new(record.span_seconds.unwrap_or_default().0);

            increase.reset = record.reset.unwrap_or_default();
            increase.uncertain = record.uncertain.unwrap_or_default();
            increase.bit_errors = record.phy.and_then(|phy| phy.rise()).map(Box::new);
            deltas.0.into_iter().for_each(|(counter, rise)| increase.set(counter, rise));
            increase
        });
        let notes = Notes {
            earlier: record.earlier.as_ref().map(|earlier| counters(earlier).into()),
            cleared: record.cleared.unwrap_or_default(),
            maybe_cleared: record.maybe_cleared.unwrap_or_default(),
            once_counted: record.once_counted.unwrap_or_default(),
            late: record.late.take().into_iter().flat_map(|it| it.0).collect(),
        }
        .boxed();
        let missing = [("read", record.read.is_none()), ("state", record.state.is_none())];
        let missing =
            missing.into_iter().find_map(|(field, is_missing)| is_missing.then_some(field));
        let label = record.label.map(String::into_boxed_str);
        Ok(Self { port, label, increase, notes, earlier_phy, earlier_counts, missing })
    }
}

fn link(record: &PortRecord) -> Link {
    let state = record.state.and_then(|name| name.0).unwrap_or(Link::UNKNOWN.state);
    let likely = match state {
        PortState::Down => Link::DOWN.physical,
        PortState::Other(_) => Link::UNKNOWN.physical,
        _ => PhysicalState::LinkUp,
    };
    let supported = record.supported.as_ref().map(AbilitiesRecord::abilities).unwrap_or_default();
    Link {
        state,
        physical: record.physical_state.and_then(|name| name.0).unwrap_or(likely),
        width: record.width.and_then(|name| name.0),
        speed: record.speed.and_then(|name| name.0),
        supported,
        enabled: record.enabled.as_ref().map_or(supported, AbilitiesRecord::abilities),
    }
}

fn reading(record: &PortRecord) -> Result<Reading, String> {
    let stated = record.capabilities.map(|Masks { mask, mask2 }| Capabilities { mask, mask2 });
    let unsaturated = CounterSet::ALL - record.saturated.unwrap_or_default();
    let offered_wide = stated.map_or(unsaturated, Capabilities::wide);
    let copies = record.copies.as_ref().map(counters).unwrap_or_default();
    let at = record.read_at.map_or(UNSTATED, |time| time.0);
    let mut reading = Reading { tick: record.tick, ..Reading::new(at, stated.unwrap_or_default()) };
    for &(counter, value) in &record.counters.as_ref().ok_or("missing field `counters`")?.0 {
        let (copies, why) = match copies.copies(counter) {
            [None, None] => {
                (implied_copies(counter, value, offered_wide), "is more than it can hold")
            }
            stated => (stated, "is not the larger of its copies"),
        };
        reading.counters.set_copies(counter, copies);
        if reading.counters.get(counter) != Some(value) {
            return Err(format!("the value {value} of {counter} {why}"));
        }
    }
    Ok(reading)
}

fn counters(copies: &ByCounter<Copies>) -> Counters {
    let mut counters = Counters::default();
    copies.0.iter().for_each(|&(counter, it)| counters.set_copies(counter, [it.narrow, it.wide]));
    counters
}
