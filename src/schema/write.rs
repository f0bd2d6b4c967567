//! From a checked scan to the document.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::findings::{incident, records, unshown};
use super::layout::{Layout, LineFormatter};
use super::physical::{ModuleRecord, PhyRecord, StatusRecord};
use super::records::*;
use super::unknown::UnknownFields;
use super::values::{ByCounter, Name, Seconds, Stream, Time};
use super::{FORMAT, VERSION};
use crate::check::{Checked, CheckedPort};
use crate::files;
use crate::history::{Baseline, Cabling, Notes};
use crate::model::Counter::{self, ReceiveData, TransmitData};
use crate::model::{
    Abilities, Capabilities, CounterSet, Counters, Manager, Node, Port, PortId, PortName,
    PortNumber, PortScope, Problem, Reading, ScanOrigin,
};

const BUFFER_BYTES: usize = 64 * 1024;

/// Saves a scan atomically, with gzip if the name ends in `.gz`.
pub fn save(checked: &Checked, path: &Path) -> Result<(), files::Error> {
    files::write_atomically(path, |out| {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            return render(checked, Layout::Lines, out);
        }
        let mut packed = GzEncoder::new(out, Compression::fast());
        render(checked, Layout::Lines, &mut packed)?;
        packed.finish().map(drop)
    })
}

/// Streams the document. Its order is that of the scan, so equal scans give equal bytes.
pub fn render(checked: &Checked, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let mut json = serde_json::Serializer::with_formatter(&mut out, LineFormatter::new(layout));
    document(checked).serialize(&mut json)?;
    out.write_all(b"\n").and_then(|()| out.flush())
}

fn document(checked: &Checked) -> Document<'_, PortRecord> {
    let Checked { scan, history, .. } = checked;
    let changed = Cabling::recorded(&checked.link_changes);
    // The scan itself shows the rest of what the history knows.
    let is_carried = |id: PortId, known: &Port| {
        let shown = scan.port(id).filter(|(_, port)| scan.shows_cable_of(port));
        shown.is_none_or(|(_, port)| (port.peer, port.link) != (known.peer, known.link))
    };
    let is_whole = !scan.is_partial() && scan.found_all_nodes();
    Document {
        format: FORMAT.to_owned(),
        version: VERSION,
        started: Time(scan.started),
        seconds: Seconds(scan.duration),
        verdict: checked.verdict.to_string(),
        partial: scan.is_partial(),
        simulated: scan.simulated,
        manager_missing: scan.manager == Manager::Missing,
        manager_asked: (scan.manager == Manager::NotAsked).then_some(false),
        requests: scan.requests,
        source: Some(scan.source.into()),
        discovered: history.discovered.map(Time),
        all_links_known: (history.cabling.is_whole && !is_whole).then_some(true),
        origins: scan.origins.iter().map(origin).collect(),
        unscanned: scan.unscanned.clone(),
        nodes: Stream::new(scan.nodes_in_scope().map(|it| {
            node(
                it,
                it.ports_in_scope().map(|port| checked_port(checked, checked.view((it, port)))),
            )
        })),
        findings: Some(records(checked.findings.iter())),
        ignored: Some(records(checked.ignored.iter())),
        open: Some(records(checked.open.iter())),
        resolved: Some(records(checked.resolved.iter())),
        incidents: Some(Stream::new(checked.incidents.iter().map(|it| incident(checked, it)))),
        plan: checked.plan_count(),
        problems: checked.problems.iter().map(problem).collect(),
        warnings: checked.warnings.clone(),
        asked_for: Some(scan.asked_for),
        asked_for_phy: scan.asked_for_phy.then_some(true),
        far_ends: Some(far_ends(checked, &changed)),
        carried: Some(carried(checked)),
        carried_links: link_ends(&history.cabling, is_carried),
        changed_links: link_ends(&changed, |_, _| true),
        carried_findings: unshown(checked, &history.findings.open),
        unread: (!history.unread.is_empty())
            .then(|| history.unread.iter().copied().map(EndRecord::from).collect()),
        past_findings: unshown(checked, &history.findings.past),
        former_ports: link_ends(&history.findings.ends, |id, _| {
            scan.port(id).is_none_or(|(_, port)| !port.in_scope())
        }),
        _unknown: UnknownFields,
    }
}

/// Ports out of scope that the rest refers to: as the far end of a cable, in a problem or in a change.
fn far_ends<'a>(checked: &'a Checked, changed: &Cabling) -> Stream<'a, NodeRecord<PortRecord>> {
    let changed = changed.nodes().flat_map(|it| it.ports.iter().map(|port| it.port_id(port)));
    let in_problems =
        checked.problems.iter().filter_map(|it| Some(PortId { node: it.node?, port: it.port? }));
    let named: FxHashSet<_> = changed.chain(in_problems).collect();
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
fn carried(checked: &Checked) -> Stream<'_, PortRecord> {
    let mut carried = Vec::from_iter(&checked.history.baselines);
    let is_judged = |id| checked.scan.port(id).is_some_and(|(_, port)| port.is_judged());
    carried.retain(|&(&id, baseline)| !(baseline.is_in(&checked.scan, id) && is_judged(id)));
    carried.sort_by_key(|(id, _)| *id);
    Stream::new(carried.into_iter().map(|(id, baseline)| {
        let mut record = PortRecord { port: id.port, guid: id.node, ..PortRecord::default() };
        add_reading(&mut record, &baseline.reading, Some(baseline.notes()));
        record.earlier_phy = earlier_phy(checked, *id);
        record
    }))
}

/// The baseline of a port's bit errors, unless that is what this scan has read.
fn earlier_phy(checked: &Checked, id: PortId) -> Option<Box<PhyRecord>> {
    let earlier = checked.history.bit_errors.get(&id)?;
    let own = checked.scan.port(id).and_then(|(_, port)| port.physical.as_ref());
    let is_own = own.is_some_and(|own| Arc::ptr_eq(own, earlier));
    Some(PhyRecord::new(earlier.phy.as_ref().filter(|_| !is_own)?, None).into())
}

/// The nodes of a cabling, with those of their ports that are `wanted`. `None` if there are none.
fn link_ends(
    cabling: &Cabling,
    wanted: impl Fn(PortId, &Port) -> bool,
) -> Option<Vec<NodeRecord<PortRecord>>> {
    let records = cabling.nodes().filter_map(|it| {
        let mut ports = it.ports.iter().filter(|port| wanted(it.port_id(port), port)).peekable();
        ports.peek()?;
        Some(node(it, ports.map(port)))
    });
    let mut records: Vec<_> = records.collect();
    records.sort_by_key(|record| record.guid);
    Some(records).filter(|records| !records.is_empty())
}

fn node(node: &Node, ports: impl Iterator<Item = PortRecord>) -> NodeRecord<PortRecord> {
    let (bytes, firmware) = (node.description.bytes(), node.firmware.as_deref());
    NodeRecord {
        guid: node.guid,
        kind: node.kind.into(),
        name: node.name().into_owned(),
        description: node.description.text().into_owned(),
        description_hex: str::from_utf8(bytes).is_err().then(|| Hex(bytes.to_vec())),
        system_guid: Some(node.system_guid),
        vendor_id: node.vendor_id,
        device_id: node.device_id,
        port_count: Some(PortNumber(node.port_count)),
        firmware: firmware.map(|it| it.version.clone()),
        psid: firmware.map(|it| it.psid.clone()),
        uptime_seconds: firmware.and_then(|it| it.uptime?.as_secs().try_into().ok()),
        firmware_read_at: firmware.map(|it| Time(it.read_at)),
        celsius: firmware.and_then(|it| it.celsius),
        nanometres: firmware.and_then(|it| it.nanometres),
        ports: ports
            .map(|port| PortRecord { label: node.panel_label(port.port), ..port })
            .collect(),
        _unknown: UnknownFields,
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
        peer: Some(port.peer.map(EndRecord::from)),
        judged: (port.scope == PortScope::FarEnd).then_some(true),
        read: Some(port.read.name().to_owned()),
        counters: Some(ByCounter(Vec::new())),
        saturated: Some(CounterSet::EMPTY),
        exceeded: Some(CounterSet::EMPTY),
        ..PortRecord::default()
    }
}

fn checked_port(checked: &Checked, it: CheckedPort) -> PortRecord {
    let mut record = port(&it);
    if let Some(reading) = it.reading() {
        let baseline = checked.history.baselines.get(&it.id());
        let baseline = baseline.filter(|baseline| baseline.is_in(&checked.scan, it.id()));
        add_reading(&mut record, reading, baseline.map(Baseline::notes));
        (record.saturated, record.exceeded) =
            (Some(reading.counters.saturated()), Some(it.exceeded()));
    }
    record.phy = it.phy().map(|phy| PhyRecord::new(phy, it.bit_error_rise()).into());
    record.module = it.module().map(|module| ModuleRecord::new(module).into());
    record.link_status =
        it.physical.as_ref().and_then(|it| Some(StatusRecord::new(it.status.as_ref()?).into()));
    record.earlier_phy = earlier_phy(checked, it.id());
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
    if let Some(Notes { earlier, cleared, maybe_cleared, unreported, once_counted, recent_falls }) =
        notes
    {
        (record.cleared, record.maybe_cleared) =
            (unless_empty(*cleared), unless_empty(*maybe_cleared));
        record.recent_falls = Some(*recent_falls).filter(|it| it.count > 0);
        record.once_counted = unless_empty(*once_counted);
        record.unreported = (!unreported.is_empty()).then(|| ByCounter(unreported.clone()));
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

fn origin(origin: &ScanOrigin) -> OriginRecord {
    let ScanOrigin { host, port: PortName { device, number: port }, lid, sm_lid } = origin.clone();
    OriginRecord { host, device, port, lid: lid.0, sm_lid: sm_lid.0, _unknown: UnknownFields }
}

fn problem(problem: &Problem) -> ProblemRecord {
    let Problem { node: guid, port, kind, message } = problem.clone();
    ProblemRecord { guid, port, kind: Some(kind.into()), message, _unknown: UnknownFields }
}
