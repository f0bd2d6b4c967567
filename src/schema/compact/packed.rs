//! The data that every port has, packed as consecutive `postcard` records.
//!
//! Such a record has no field names, so its fields must never change. A later release adds a part.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{
    Abilities, CableId, Capabilities, Counter, CounterSet, Counters, Counts, Description,
    DownReason, Guid, Increase, Increases, Lid, Link, Node, NodeKind, PhysicalState, Port, PortId,
    PortNumber, PortScope, PortState, Read, Reading, Sample, Settings, Speed, Width,
};
use crate::state::{AllSeries, Baseline, Notes, Period, Series, State, Tally};

type Baselines = FxHashMap<PortId, Baseline>;

/// The counters by the numbers that they had when a part was written.
pub struct Table(pub Vec<Option<Counter>>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct End(u64, u8);

/// A bit for each counter that has a value, and those values.
#[derive(Serialize, Deserialize)]
struct Values(u64, Vec<u64>);

#[derive(Serialize, Deserialize)]
struct NodeRecord {
    guid: u64,
    kind: u8,
    description: Vec<u8>,
    alias: Option<String>,
    kept_name: Option<String>,
    system_guid: u64,
    vendor_id: u32,
    device_id: u16,
    port_count: u8,
    labels: Vec<(u8, String)>,
    ports: Vec<PortRecord>,
}

#[derive(Serialize, Deserialize)]
struct PortRecord {
    number: u8,
    /// The port GUID XOR the node GUID. They differ in few bits, so the result packs into few bytes.
    guid: u64,
    lid: u16,
    states: [u8; 2],
    rate: Rate,
    abilities: [(u8, u16); 2],
    settings: Option<SettingsRecord>,
    peer: Option<End>,

    subnet: u8,
    scope: u8,
    /// Whether the port was read. The reading itself is stored as its baseline. `None` if no read was tried.
    was_read: Option<bool>,
}

/// The fields of [`Settings`], in their order.
type SettingsRecord = (u16, u8, u8, u16, u64, Option<bool>, Option<u16>);

/// The codes of a width and a speed.
#[derive(Serialize, Deserialize)]
struct Rate(Option<u8>, Option<u8>);

#[derive(Serialize, Deserialize)]
struct BaselineRecord {
    port: End,
    microsecond: i64,
    masks: (u16, u32),
    tick: Option<u8>,
    copies: [Values; 2],
    notes: Option<NotesRecord>,
}

#[derive(Serialize, Deserialize)]
struct NotesRecord {
    earlier: Option<[Values; 2]>,
    /// Those that were cleared, that may have been, and that have once counted.
    sets: [u64; 3],
    late: Values,
}

#[derive(Serialize, Deserialize)]
struct IncreaseRecord {
    port: End,
    microseconds: u64,
    /// Those that are known, that were reset, and that are uncertain.
    sets: [u64; 3],
    rises: Values,
}

#[derive(Serialize, Deserialize)]
struct PeriodRecord {
    /// The start, when it was first seen, and the end.
    milliseconds: [i64; 3],
    tallies: [TallyRecord; 2],
    rate: Rate,
    losses: u32,
    /// Whether the link has come, was inactive, had both its nodes stay up, and was repaired.
    flags: [bool; 4],
    down_reason: Option<u8>,
}

#[derive(Serialize, Deserialize)]
struct TallyRecord {
    microseconds: u64,
    counts: Values,
    /// Those that were reset, that are uncertain, and that are saturated.
    sets: [u64; 3],
    lost_symbols: u64,
    restarts: u32,
}

const SCOPES: [PortScope; 3] = [PortScope::Out, PortScope::FarEnd, PortScope::In];

impl From<PortId> for End {
    fn from(id: PortId) -> Self {
        Self(id.node.0, id.port.0)
    }
}

impl From<End> for PortId {
    fn from(End(node, port): End) -> Self {
        Self { node: Guid(node), port: PortNumber(port) }
    }
}

impl Rate {
    fn new(width: Option<Width>, speed: Option<Speed>) -> Self {
        Self(width.map(Width::code), speed.map(Speed::code))
    }

    fn get(&self) -> (Option<Width>, Option<Speed>) {
        (self.0.map(Width::from_code), self.1.map(Speed::from_code))
    }
}

impl FromIterator<(Counter, u64)> for Values {
    fn from_iter<I: IntoIterator<Item = (Counter, u64)>>(values: I) -> Self {
        let mut all = Self(0, Vec::with_capacity(Counter::COUNT));
        for (counter, value) in values {
            all.0 |= 1 << counter as u64;
            all.1.push(value);
        }
        all
    }
}

impl Table {
    fn members(&self, bits: u64) -> impl Iterator<Item = Option<Counter>> {
        let numbered = self.0.iter().take(u64::BITS as usize).enumerate();
        numbered.filter(move |(number, _)| bits >> number & 1 == 1).map(|(_, &counter)| counter)
    }

    fn set(&self, bits: u64) -> CounterSet {
        if bits == 0 { CounterSet::EMPTY } else { self.members(bits).flatten().collect() }
    }

    fn values(&self, Values(bits, values): Values) -> impl Iterator<Item = (Counter, u64)> {
        self.members(bits).zip(values).filter_map(|(counter, value)| Some((counter?, value)))
    }

    fn counters(&self, [narrow, wide]: [Values; 2]) -> Counters {
        let mut counters = Counters::default();
        self.values(narrow).for_each(|(counter, value)| counters.set_narrow(counter, value));
        self.values(wide).for_each(|(counter, value)| counters.set_wide(counter, value));
        counters
    }
}

fn bits(set: CounterSet) -> u64 {
    set.iter().fold(0, |bits, counter| bits | 1 << counter as u64)
}

fn copies(counters: &Counters) -> [Values; 2] {
    let [narrow, wide] = counters.held();
    [
        narrow.iter().filter_map(|it| Some((it, counters.narrow(it)?))).collect(),
        wide.iter().filter_map(|it| Some((it, counters.wide(it)?))).collect(),
    ]
}

fn microseconds(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}

fn pack<T: Serialize>(mut records: impl Iterator<Item = T>) -> Result<Vec<u8>> {
    Ok(records.try_fold(Vec::new(), |bytes, record| postcard::to_extend(&record, bytes))?)
}

fn unpack<R: DeserializeOwned, T, C: FromIterator<T>>(
    mut bytes: &[u8],
    mut value: impl FnMut(R) -> Result<T>,
) -> Result<C> {
    let next = || {
        let rest = Some(std::mem::take(&mut bytes)).filter(|rest| !rest.is_empty())?;
        Some(postcard::take_from_bytes(rest).map_err(Into::into).and_then(|(record, rest)| {
            bytes = rest;
            value(record)
        }))
    };
    std::iter::from_fn(next).collect()
}

pub fn of_nodes(nodes: &[Node]) -> Result<Vec<u8>> {
    let port = |node: &Node, port: &Port| PortRecord {
        number: port.number.0,
        guid: port.guid.0 ^ node.guid.0,
        lid: port.lid.0,
        states: [port.link.state.code(), port.link.physical.code()],
        rate: Rate::new(port.link.width, port.link.speed),
        abilities: [port.link.supported, port.link.enabled].map(Abilities::bits),
        settings: Some(port.settings).filter(|it| *it != Settings::default()).map(|it| {
            (it.mtu, it.virtual_lanes, it.lmc, it.sm_lid.0, it.prefix.0, it.is_manager, it.routes)
        }),
        peer: port.peer.map(End::from),
        subnet: port.subnet,
        scope: SCOPES.iter().take_while(|&&scope| scope != port.scope).count() as u8,
        was_read: (port.read != Read::None).then_some(port.read != Read::Failed),
    };
    pack(
        nodes.iter().map(|node| NodeRecord {
            guid: node.guid.0,
            kind: node.kind.code(),
            description: node.description.bytes().to_vec(),
            alias: node.alias.clone(),
            kept_name: node.kept_name.clone(),
            system_guid: node.system_guid.0,
            vendor_id: node.vendor_id,
            device_id: node.device_id,
            port_count: node.port_count,
            labels: node
                .labels
                .iter()
                .flat_map(|it| &**it)
                .map(|(port, it)| (port.0, it.clone()))
                .collect(),
            ports: node.ports.iter().map(|it| port(node, it)).collect(),
        }),
    )
}

pub fn nodes(bytes: &[u8], baselines: &Baselines) -> Result<Vec<Node>> {
    let port = |node: u64, it: &PortRecord| {
        let ((width, speed), [state, physical]) = (it.rate.get(), it.states);
        let [supported, enabled] = it.abilities.map(Abilities::from_bits);
        let (state, physical) = (PortState::from_code(state), PhysicalState::from_code(physical));
        let reading = || Some(Arc::clone(&baselines.get(&End(node, it.number).into())?.reading));
        let (mtu, virtual_lanes, lmc, sm_lid, prefix, is_manager, routes) =
            it.settings.unwrap_or_default();
        let (sm_lid, prefix) = (Lid(sm_lid), Guid(prefix));
        Port {
            settings: Settings { mtu, virtual_lanes, lmc, sm_lid, prefix, is_manager, routes },
            guid: Guid(it.guid ^ node),
            lid: Lid(it.lid),
            link: Link { state, physical, width, speed, supported, enabled },
            peer: it.peer.map(PortId::from),
            subnet: it.subnet,
            scope: SCOPES.get(usize::from(it.scope)).copied().unwrap_or(PortScope::Out),
            read: match it.was_read {
                Some(true) => reading().map_or(Read::None, Read::Ok),
                Some(false) => Read::Failed,
                None => Read::None,
            },
            ..Port::new(PortNumber(it.number))
        }
    };
    let nodes: Vec<Node> = unpack(bytes, |it: NodeRecord| {
        let mut node = Node {
            description: Description::new(&it.description),
            alias: it.alias,
            kept_name: it.kept_name,
            system_guid: Guid(it.system_guid),
            vendor_id: it.vendor_id,
            device_id: it.device_id,
            ports: it.ports.iter().map(|record| port(it.guid, record)).collect(),
            ..Node::new(Guid(it.guid), NodeKind::from_code(it.kind), it.port_count)
        };
        it.labels.iter().for_each(|(port, label)| node.set_label(PortNumber(*port), label));
        Ok(node)
    })?;
    ensure!(nodes.is_sorted_by_key(|node| node.guid), "the nodes are out of order");
    Ok(nodes)
}

pub fn of_baselines(state: &State) -> Result<Vec<u8>> {
    let notes = |it: &Notes| NotesRecord {
        earlier: it.earlier.as_deref().map(copies),
        sets: [it.cleared, it.maybe_cleared, it.once_counted].map(bits),
        late: it.late.iter().collect(),
    };
    pack(state.baselines.iter().map(|(&id, baseline)| {
        let Reading { at, capabilities, counters, tick } = &*baseline.reading;
        BaselineRecord {
            port: id.into(),
            microsecond: at.wall.as_microsecond(),
            masks: (capabilities.mask, capabilities.mask2),
            tick: *tick,
            copies: copies(counters),
            notes: Some(baseline.notes()).filter(|it| **it != Notes::NONE).map(notes),
        }
    }))
}

pub fn baselines(bytes: &[u8], table: &Table) -> Result<Baselines> {
    let notes = |it: NotesRecord| {
        let [cleared, maybe_cleared, once_counted] = it.sets.map(|bits| table.set(bits));
        let earlier = it.earlier.map(|copies| table.counters(copies).into());
        let late = table.values(it.late).collect();
        Notes { earlier, cleared, maybe_cleared, once_counted, late }
    };
    unpack(bytes, |it: BaselineRecord| {
        let reading = Reading {
            at: Timestamp::from_microsecond(it.microsecond)?.into(),
            capabilities: Capabilities { mask: it.masks.0, mask2: it.masks.1 },
            counters: table.counters(it.copies),
            tick: it.tick,
        };
        let notes = it.notes.map_or(Notes::NONE, notes);
        Ok((it.port.into(), Baseline::with_notes(reading.into(), notes)))
    })
}

pub fn of_increases(state: &State) -> Result<Vec<u8>> {
    pack(state.increases.iter().map(|(&id, increase)| IncreaseRecord {
        port: id.into(),
        microseconds: microseconds(increase.span),
        sets: [increase.known(), increase.reset, increase.uncertain].map(bits),
        rises: increase.risen(CounterSet::ALL).collect(),
    }))
}

pub fn increases(bytes: &[u8], table: &Table) -> Result<Increases> {
    unpack(bytes, |it: IncreaseRecord| {
        let [known, reset, uncertain] = it.sets.map(|bits| table.set(bits));
        let mut increase = Increase::zero(Duration::from_micros(it.microseconds), known);
        (increase.reset, increase.uncertain) = (reset, uncertain);
        table.values(it.rises).for_each(|(counter, rise)| increase.set(counter, rise));
        Ok((it.port.into(), increase.into()))
    })
}

pub fn of_periods(state: &State) -> Result<Vec<u8>> {
    let tally = |it: &Tally| TallyRecord {
        microseconds: microseconds(it.span),
        counts: it.counts.iter().collect(),
        sets: [it.reset, it.uncertain, it.saturated].map(bits),
        lost_symbols: it.lost_symbols,
        restarts: it.restarts,
    };
    let period = |it: &Period| PeriodRecord {
        milliseconds: [it.start, it.first_seen, it.end].map(Timestamp::as_millisecond),
        tallies: it.ends.each_ref().map(tally),
        rate: Rate::new(it.width, it.speed),
        losses: it.losses,
        flags: [it.has_come, it.was_inactive, it.both_stayed_up, it.is_repair],
        down_reason: it.down_reason.map(|reason| reason.0),
    };
    let cables = state.periods.iter();
    pack(
        cables.map(|(cable, all)| {
            (cable.pair().map(End::from), Vec::from_iter(all.iter().map(period)))
        }),
    )
}

pub fn periods(bytes: &[u8], table: &Table) -> Result<BTreeMap<CableId, Vec<Period>>> {
    let tally = |it: TallyRecord| {
        let [reset, uncertain, saturated] = it.sets.map(|bits| table.set(bits));
        let (span, counts) = (Duration::from_micros(it.microseconds), table.values(it.counts));
        let TallyRecord { lost_symbols, restarts, .. } = it;
        Tally {
            span,
            counts: Counts::from_iter(counts),
            reset,
            uncertain,
            saturated,
            lost_symbols,
            restarts,
        }
    };
    let period = |it: PeriodRecord| {
        let [start, first_seen, end] =
            it.milliseconds.map(|it| Timestamp::from_millisecond(it).ok());
        let ((width, speed), [has_come, was_inactive, both_stayed_up, is_repair]) =
            (it.rate.get(), it.flags);
        Some(Period {
            start: start?,
            first_seen: first_seen?,
            end: end?,
            ends: it.tallies.map(tally),
            width,
            speed,
            losses: it.losses,
            has_come,
            is_repair,
            was_inactive,
            down_reason: it.down_reason.map(DownReason),
            both_stayed_up,
        })
    };
    unpack(bytes, |(ends, all): ([End; 2], Vec<PeriodRecord>)| {
        let all =
            all.into_iter().map(period).collect::<Option<_>>().context("a time is out of range")?;
        Ok((CableId::new(ends.map(PortId::from)), all))
    })
}

/// A port, the millisecond and the counts that its next sample starts from, and its samples.
type SeriesRecord = (End, i64, [u64; 4], Vec<(i32, [i16; 7])>);

pub fn of_series(all: &AllSeries) -> Result<Vec<u8>> {
    // Sorting keeps the bytes the same when the data is the same, so that the store need not write the part
    // again.
    let all = BTreeMap::from_iter(all);
    pack(all.into_iter().map(|(&id, it)| -> SeriesRecord {
        let samples = it.samples.iter().map(|sample| (sample.day, sample.levels)).collect();
        (id.into(), it.since.as_millisecond(), it.counts, samples)
    }))
}

pub fn series(bytes: &[u8]) -> Result<AllSeries> {
    unpack(bytes, |(port, since, counts, samples): SeriesRecord| {
        let samples = samples.into_iter().map(|(day, levels)| Sample { day, levels }).collect();
        Ok((port.into(), Series { samples, since: Timestamp::from_millisecond(since)?, counts }))
    })
}
