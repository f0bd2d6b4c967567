//! From a view, and the state behind it, to the document.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::findings::{counts, incident, kept_record, records};
use super::layout::{Layout, LineFormatter};
use super::memory::{MemoryRecord, Worded};
use super::physical::{ModuleRecord, PhyRecord, StatusRecord};
use super::records::*;
use super::values::{ByCounter, Name, Seconds, Stream, Time};
use super::{FORMAT, VERSION, hosts};
use crate::check::CheckedPort;
use crate::files;
use crate::model::Counter::{self, ReceiveData, TransmitData};
use crate::model::{
    Abilities, Capabilities, CounterSet, Counters, Manager, ManagerState, Module, Node, Port,
    PortId, PortName, PortNumber, PortScope, Problem, Reading, Scan, ScanOrigin, Settings,
};
use crate::state::{self, Baseline, Notes};
use crate::view::View;
use crate::view::fitness::Hosts;
use crate::view::{Alert, Verdict};

const BUFFER_BYTES: usize = 64 * 1024;

/// Saves a scan atomically, with gzip if the name ends in `.gz`. `is_copy` marks the file as only a copy,
/// whose memory is kept in a store.
pub fn save(view: &View, path: &Path, is_copy: bool) -> Result<(), files::Error> {
    let document = Document { copy_of_store: is_copy.then_some(true), ..document(view) };
    files::write_atomically(path, |out| {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            return write_json(&document, Layout::Lines, out);
        }
        let mut packed = GzEncoder::new(out, Compression::fast());
        write_json(&document, Layout::Lines, &mut packed)?;
        packed.finish().map(drop)
    })
}

/// Streams the document. Its order is that of the scan, so equal scans give equal bytes.
pub fn render(view: &View, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    write_json(&document(view), layout, out)
}

/// Writes any of our JSON, with nothing in it that could steer a terminal.
pub fn write_json(
    document: &impl Serialize,
    layout: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let mut json = serde_json::Serializer::with_formatter(&mut out, LineFormatter::new(layout));
    document.serialize(&mut json)?;
    out.write_all(b"\n").and_then(|()| out.flush())
}

fn document(checked: &View) -> Document<'_, PortRecord> {
    let (scan, state) = (&checked.scan, &checked.state);
    let wanted = |ends: &[PortId]| !checked.is_excerpt || checked.tells_of(ends);
    let changed = changed_links(checked, wanted);
    // A remembered link is written separately only if the scan's own ports do not show it.
    let is_carried = |id: PortId, known: &Port| {
        let shown = scan.port(id).filter(|(_, port)| port.in_scope() || scan.shows_cable_of(port));
        !checked.is_excerpt
            && shown.is_none_or(|(_, port)| (port.peer, port.link) != (known.peer, known.link))
    };
    let is_whole = !scan.is_partial() && scan.found_all_nodes();
    let lists = [&checked.findings, &checked.ignored, &checked.open, &checked.resolved];
    let mut worded: Worded =
        lists.into_iter().flatten().rev().map(|it| (it.key(), &it.finding)).collect();
    let unlisted = state.book.cases.iter().filter(|(key, case)| {
        case.closed.is_none() && !worded.contains_key(key) && wanted(&case.ends)
    });
    let unlisted = Vec::from_iter(unlisted.map(|(_, case)| case));
    worded.extend(unlisted.iter().map(|case| (case.key(), &case.finding)));
    let unread = Vec::from_iter(state.unread.iter().copied().filter(|&id| wanted(&[id])));
    let past = Vec::from_iter(state.past.iter().filter(|case| wanted(&case.ends)));
    let is_named = |id: PortId| {
        wanted(&[id, state.former_ports.peer_of(id).unwrap_or(id)]) && changed.port(id).is_none()
    };
    Document {
        format: FORMAT.to_owned(),
        version: VERSION,
        copy_of_store: None,
        started: Time(scan.started),
        seconds: Seconds(scan.duration),
        verdict: checked.verdict.to_string(),
        news: (checked.alert == Alert::Changes).then_some(checked.status != Verdict::Clean),
        partial: scan.is_partial(),
        simulated: scan.simulated,
        manager_missing: scan.manager == Manager::Missing,
        manager_asked: (scan.manager == Manager::NotAsked).then_some(false),
        requests: scan.requests,
        source: Some(scan.source.into()),
        discovered: state.discovered.map(Time),
        all_links_known: (state.is_whole() && !is_whole && !checked.is_excerpt).then_some(true),
        origins: scan.origins.iter().map(origin).collect(),
        unscanned: scan.unscanned.clone(),
        hosts: (!checked.is_excerpt).then(|| Stream::new(hosts::records(Hosts::of_site(state)))),
        managers: ManagerRecord::all(scan),
        routes: scan.routes.clone(),
        nodes: Stream::new(scan.nodes_in_scope().map(|it| {
            node(
                it,
                it.ports_in_scope().map(|port| checked_port(checked, checked.view((it, port)))),
            )
        })),
        findings: Some(records(state, checked.findings.iter())),
        ignored: Some(records(state, checked.ignored.iter())),
        open: Some(records(state, checked.open.iter())),
        resolved: Some(records(state, checked.resolved.iter())),
        incidents: Some(Stream::new(checked.incidents.iter().map(|it| incident(checked, it)))),
        plan: checked.plan_count(),
        problems: checked.problems.iter().map(problem).collect(),
        warnings: checked.warnings.clone(),
        asked_for: Some(scan.asked_for),
        asked_for_phy: scan.asked_for_phy.then_some(true),
        far_ends: Some(far_ends(checked, &changed)),
        carried: Some(carried(checked)),
        carried_links: link_ends(&state.fabric, is_carried),
        changed_links: link_ends(&changed, |_, _| true),
        carried_findings: (!unlisted.is_empty()).then(|| records(state, unlisted.into_iter())),
        unread: (!unread.is_empty()).then_some(unread),
        past_findings: (!past.is_empty())
            .then(|| Stream::new(past.into_iter().map(|it| kept_record(state, it)))),
        former_ports: link_ends(&state.former_ports, |id, _| is_named(id)),
        memory: Some(
            MemoryRecord::new(state, &worded, wanted, all_link_ends).completed(state, wanted),
        ),
    }
}

/// The ends of the links that are missing or slower, as they were before.
fn changed_links(checked: &View, wanted: impl Fn(&[PortId]) -> bool) -> Scan {
    let links = checked.state.former_links.keys().filter(|cable| wanted(cable.ends()));
    let ends = links.flat_map(|cable| cable.pair());
    state::scan_of(ends.filter_map(|end| checked.state.former_ports.port(end)))
}

/// Ports out of scope that the rest refers to: as the far end of a cable, in a problem or a change,
/// or as a subnet manager that is at fault.
fn far_ends<'a>(checked: &'a View, changed: &Scan) -> Stream<'a, NodeRecord<PortRecord>> {
    let changed = changed.all_ports().map(|(node, port)| node.port_id(port));
    let in_problems =
        checked.problems.iter().filter_map(|it| Some(PortId { node: it.node?, port: it.port? }));
    let rivals = checked.scan.rival_masters();
    let managers = checked.scan.managers.iter().flatten();
    let managers = managers.filter(|it| it.state == ManagerState::Silent || rivals.contains(it));
    let managers = managers
        .filter_map(|it| Some(PortId { port: checked.scan.addressed(it.port)?.number, ..it.port }));
    let named: FxHashSet<_> = changed.chain(in_problems).chain(managers).collect();
    let records = checked.scan.nodes.iter().filter_map(move |it| {
        let others = it.ports.iter().filter(|port| !port.in_scope());
        let mut needed = others
            .filter(|port| {
                checked.scan.peer(port).is_some_and(|(_, far)| far.in_scope())
                    || named.contains(&it.port_id(port))
            })
            .peekable();
        needed.peek()?;
        Some(node(it, needed.map(|port| checked_port(checked, checked.view((it, port))))))
    });
    Stream::new(records)
}

/// The baselines that are not the scan's own readings, in the order of their ports.
fn carried(checked: &View) -> Stream<'_, PortRecord> {
    let mut carried =
        Vec::from_iter(checked.state.baselines.iter().filter(|_| !checked.is_excerpt));
    let is_judged = |id| checked.scan.port(id).is_some_and(|(_, port)| port.is_judged());
    carried.retain(|&(&id, baseline)| !(baseline.is_in(&checked.scan, id) && is_judged(id)));
    carried.sort_by_key(|(id, _)| *id);
    Stream::new(carried.into_iter().map(|(id, baseline)| {
        let mut record = PortRecord { port: id.port, guid: id.node, ..PortRecord::default() };
        add_reading(&mut record, &baseline.reading, Some(baseline.notes()));
        add_earlier_physical(&mut record, checked, *id);
        record
    }))
}

/// Adds the baseline of a port's bit errors and the module that it had, unless this scan has read them.
fn add_earlier_physical(record: &mut PortRecord, checked: &View, id: PortId) {
    let own = checked.scan.port(id).and_then(|(_, port)| port.physical.as_ref());
    let is_own = |earlier: &&Arc<_>| own.is_some_and(|own| Arc::ptr_eq(own, earlier));
    let Some(earlier) = checked.state.bit_errors.get(&id).filter(|it| !is_own(it)) else { return };
    record.earlier_phy = earlier.phy.as_ref().map(|phy| PhyRecord::new(phy, None).into());
    record.earlier_module = earlier
        .module
        .as_ref()
        .map(|it| ModuleRecord::new(&Module { sensors: Default::default(), ..it.clone() }).into());
}

pub(super) fn all_link_ends(scan: &Scan) -> Vec<NodeRecord<PortRecord>> {
    link_ends(scan, |_, _| true).unwrap_or_default()
}

/// The nodes of a scan, with those of their ports that are `wanted`. `None` if there are none.
fn link_ends(
    scan: &Scan,
    wanted: impl Fn(PortId, &Port) -> bool,
) -> Option<Vec<NodeRecord<PortRecord>>> {
    let records = scan.nodes.iter().filter_map(|it| {
        let mut ports = it.ports.iter().filter(|port| wanted(it.port_id(port), port)).peekable();
        ports.peek()?;
        Some(node(&it.with_ports(Vec::new()), ports.map(|it| port(&it.without_counters()))))
    });
    Some(Vec::from_iter(records)).filter(|records| !records.is_empty())
}

fn node(node: &Node, ports: impl Iterator<Item = PortRecord>) -> NodeRecord<PortRecord> {
    let (bytes, firmware) = (node.description.bytes(), node.firmware.as_deref());
    NodeRecord {
        guid: node.guid,
        kind: node.kind.into(),
        name: node.name().into_owned(),
        description: node.description.text().into_owned(),
        description_hex: str::from_utf8(bytes).is_err().then(|| Hex(bytes.to_vec())),
        kept_name: node.kept_name.clone(),
        system_guid: Some(node.system_guid),
        vendor_id: node.vendor_id,
        device_id: node.device_id,
        port_count: Some(PortNumber(node.port_count)),
        firmware: firmware.map(|it| it.version.clone()),
        psid: firmware.map(|it| it.psid.clone()),
        uptime_seconds: firmware.and_then(|it| it.uptime?.as_secs().try_into().ok()),
        firmware_read_at: firmware.map(|it| Time(it.read_at)),
        celsius: firmware.and_then(|it| it.celsius),
        celsius_limit: firmware.and_then(|it| it.celsius_limit),
        chassis: firmware.and_then(|it| it.chassis.clone()).map(Box::new),
        nanometres: firmware.and_then(|it| it.nanometres),
        ports: ports
            .map(|port| PortRecord { label: node.panel_label(port.port), ..port })
            .collect(),
    }
}

/// A port without its counters.
fn port(port: &Port) -> PortRecord {
    let link = &port.link;
    PortRecord {
        port: port.number,
        guid: port.guid,
        lid: Some(port.lid.0),
        subnet: Some(port.subnet).filter(|&subnet| subnet != 0),
        state: Some(link.state.into()),
        physical_state: Some(link.physical.into()),
        width: Some(Name(link.width)),
        speed: Some(Name(link.speed)),
        supported: (link.supported != Abilities::default())
            .then(|| AbilitiesRecord::new(link.supported)),
        enabled: (link.enabled != link.supported).then(|| AbilitiesRecord::new(link.enabled)),
        settings: Some(port.settings).filter(|it| *it != Settings::default()),
        peer: Some(port.peer),
        judged: (port.scope == PortScope::FarEnd).then_some(true),
        read: Some(port.read.name().to_owned()),
        counters: Some(ByCounter(Vec::new())),
        saturated: Some(CounterSet::EMPTY),
        exceeded: Some(CounterSet::EMPTY),
        ..PortRecord::default()
    }
}

fn checked_port(checked: &View, it: CheckedPort) -> PortRecord {
    let mut record = port(&it);
    if let Some(reading) = it.reading() {
        let baseline = checked.state.baselines.get(&it.id());
        let baseline = baseline.filter(|baseline| baseline.is_in(&checked.scan, it.id()));
        add_reading(&mut record, reading, baseline.map(Baseline::notes));
        (record.saturated, record.exceeded) =
            (Some(reading.counters.saturated()), Some(it.exceeded()));
    }
    record.phy = it.phy().map(|phy| PhyRecord::new(phy, it.bit_error_rise()).into());
    record.module = it.module().map(|module| ModuleRecord::new(module).into());
    record.link_status =
        it.physical.as_ref().and_then(|it| Some(StatusRecord::new(it.status.as_ref()?).into()));
    add_earlier_physical(&mut record, checked, it.id());
    if let Some(increase) = it.increase {
        record.deltas = Some(ByCounter(increase.iter().collect()));
        record.span_seconds = Some(Seconds(increase.span));
        (record.reset, record.uncertain) = (Some(increase.reset), unless_empty(increase.uncertain));
        [(record.tx_gbps, record.tx_share), (record.rx_gbps, record.rx_share)] =
            [TransmitData, ReceiveData].map(|data| {
                (Some(it.bits_per_second(data).map(|rate| rate / 1e9)), Some(it.utilisation(data)))
            });
    }
    record
}

fn add_reading(record: &mut PortRecord, reading: &Reading, notes: Option<&Notes>) {
    let (counters, offered_wide) = (&reading.counters, reading.capabilities.wide());
    let Capabilities { mask, mask2 } = reading.capabilities;
    let mut values = Vec::with_capacity(Counter::COUNT);
    values.extend(counters.iter());
    let unusual = values
        .iter()
        .filter(|&&(it, value)| counters.copies(it) != implied_copies(it, value, offered_wide));
    record.copies = copies(counters, unusual.map(|&(counter, _)| counter).collect());
    record.counters = Some(ByCounter(values));
    (record.read_at, record.tick) = (Some(Time(reading.at.wall)), reading.tick);
    record.capabilities = Some(Masks { mask, mask2 });
    if let Some(Notes { earlier, cleared, maybe_cleared, once_counted, late }) = notes {
        (record.cleared, record.maybe_cleared) =
            (unless_empty(*cleared), unless_empty(*maybe_cleared));

        record.once_counted = unless_empty(*once_counted);
        record.late = (!late.is_empty()).then(|| counts(late));

        record.earlier = earlier.as_ref().and_then(|earlier| copies(earlier, earlier.present()));
    }
}

fn copies(counters: &Counters, wanted: CounterSet) -> Option<ByCounter<Copies>> {
    let copies = |it| (it, Copies { narrow: counters.narrow(it), wide: counters.wide(it) });
    Some(ByCounter(unless_empty(wanted)?.iter().map(copies).collect()))
}

fn unless_empty(counters: CounterSet) -> Option<CounterSet> {
    Some(counters).filter(|counters| !counters.is_empty())
}

pub(super) fn origin(origin: &ScanOrigin) -> OriginRecord {
    let ScanOrigin { host, port: PortName { device, number: port }, lid, sm_lid } = origin.clone();
    OriginRecord { host, device, port, lid: lid.0, sm_lid: sm_lid.0 }
}

pub(super) fn problem(problem: &Problem) -> ProblemRecord {
    let Problem { node: guid, port, kind, message } = problem.clone();
    ProblemRecord { guid, port, kind: Some(kind.into()), message }
}
