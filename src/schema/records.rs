//! The fields of the document, in the order in which they are written. `docs/json.md` explains each.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::hosts::HostRecord;
use super::memory::MemoryRecord;
use super::physical::{ModuleRecord, PhyRecord, StatusRecord};
use super::released::RecentLinkDowns;
use super::values::{ByCounter, Name, Seconds, Stream, Time};
use crate::check::PlanCount;
use crate::model::{
    Abilities, Basis, Chassis, Closure, Counter, CounterSet, Group, Guid, Kind, Lid, ManagerState,
    NodeKind, PhysicalState, PortId, PortName, PortNumber, PortState, ProblemKind, Routes, Scan,
    Settings, Severity, Source, Speed, Status, SubnetManager, Topic, Width,
};

/// The whole document. `P` is the type of a port: [`PortRecord`] for writing, and for reading the smaller
/// type that each record is converted to at once.
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de> + 'a"))]
pub struct Document<'a, P> {
    pub format: String,
    pub version: u64,
    pub copy_of_store: Option<bool>,
    pub started: Time<3>,
    #[serde(default)]
    pub seconds: Seconds,
    #[serde(default)]
    pub verdict: String,
    pub news: Option<bool>,
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub simulated: bool,
    #[serde(default)]
    pub manager_missing: bool,
    pub manager_asked: Option<bool>,
    #[serde(default)]
    pub requests: u64,
    pub source: Option<Name<Source>>,
    pub discovered: Option<Time<3>>,
    pub all_links_known: Option<bool>,
    #[serde(default)]
    pub origins: Vec<OriginRecord>,
    #[serde(default)]
    pub unscanned: Vec<PortName>,
    pub hosts: Option<Stream<'a, HostRecord>>,
    pub managers: Option<Vec<ManagerRecord>>,
    pub routes: Option<Routes>,
    pub nodes: Stream<'a, NodeRecord<P>>,
    pub findings: Option<Stream<'a, FindingRecord>>,
    pub ignored: Option<Stream<'a, FindingRecord>>,
    pub open: Option<Stream<'a, FindingRecord>>,
    pub resolved: Option<Stream<'a, FindingRecord>>,
    pub incidents: Option<Stream<'a, IncidentRecord>>,
    pub plan: Option<PlanCount>,
    pub problems: Vec<ProblemRecord>,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub asked_for: Option<CounterSet>,
    pub asked_for_phy: Option<bool>,
    pub far_ends: Option<Stream<'a, NodeRecord<P>>>,
    pub carried: Option<Stream<'a, P>>,
    pub carried_links: Option<Vec<NodeRecord<P>>>,
    pub changed_links: Option<Vec<NodeRecord<P>>>,
    pub carried_findings: Option<Stream<'a, FindingRecord>>,
    pub unread: Option<Vec<PortId>>,
    pub past_findings: Option<Stream<'a, FindingRecord>>,
    pub former_ports: Option<Vec<NodeRecord<P>>>,
    pub memory: Option<MemoryRecord<P>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OriginRecord {
    pub host: String,
    pub device: String,
    pub port: u8,
    pub lid: u16,
    pub sm_lid: u16,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct ManagerRecord {
    guid: Guid,
    lid: Lid,
    state: Name<ManagerState>,
    priority: Option<u8>,
    at: PortId,
    subnet: Option<u8>,
}

impl ManagerRecord {
    pub fn all(scan: &Scan) -> Option<Vec<Self>> {
        let record = |&SubnetManager { port: at, guid, lid, subnet, state, priority }| Self {
            guid,
            lid,
            state: state.into(),
            priority,
            at,
            subnet: Some(subnet).filter(|&it| it != 0),
        };
        Some(scan.managers.as_ref()?.iter().map(record).collect())
    }

    pub fn managers(records: Vec<Self>) -> Vec<SubnetManager> {
        let manager = |Self { guid, lid, state, priority, at: port, subnet }| {
            Some(SubnetManager {
                port,
                guid,
                lid,
                subnet: subnet.unwrap_or(0),
                state: state.0?,
                priority,
            })
        };
        records.into_iter().filter_map(manager).collect()
    }
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct NodeRecord<P> {
    pub guid: Guid,
    #[serde(rename = "type")]
    pub kind: Name<NodeKind>,
    pub name: String,
    pub description: String,
    pub description_hex: Option<Hex>,
    pub kept_name: Option<String>,
    pub system_guid: Option<Guid>,
    #[serde(default)]
    pub vendor_id: u32,
    #[serde(default)]
    pub device_id: u16,
    pub port_count: Option<PortNumber>,
    pub firmware: Option<String>,
    pub psid: Option<String>,
    pub uptime_seconds: Option<u32>,
    pub firmware_read_at: Option<Time<3>>,
    pub celsius: Option<f32>,
    pub celsius_limit: Option<f32>,
    pub chassis: Option<Box<Chassis>>,
    pub nanometres: Option<u8>,
    pub ports: Vec<P>,
}

#[derive(Serialize, Deserialize)]
pub struct Hex(#[serde(with = "hex")] pub Vec<u8>);

/// A port, or a carried reading: a baseline that is not from this scan. The latter has only `port`, the
/// node's `guid` and the fields of a reading.
///
/// A field is left out where it is `None`, and is `null` where its inner value is.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub struct PortRecord {
    pub port: PortNumber,
    pub label: Option<String>,
    pub guid: Guid,
    pub lid: Option<u16>,
    pub subnet: Option<u8>,
    pub state: Option<Name<PortState>>,
    pub physical_state: Option<Name<PhysicalState>>,
    pub width: Option<Name<Width>>,
    pub speed: Option<Name<Speed>>,
    pub supported: Option<AbilitiesRecord>,
    pub enabled: Option<AbilitiesRecord>,
    pub settings: Option<Settings>,
    pub peer: Option<Option<PortId>>,
    pub judged: Option<bool>,
    pub read: Option<String>,
    pub read_at: Option<Time<6>>,
    pub capabilities: Option<Masks>,
    pub counters: Option<ByCounter<u64>>,
    pub copies: Option<ByCounter<Copies>>,
    pub tick: Option<u8>,
    pub cleared: Option<CounterSet>,
    pub maybe_cleared: Option<CounterSet>,
    /// This and `recent_falls` are read from the files of earlier releases, and are never written.
    pub unreported: Option<ByCounter<u64>>,
    pub once_counted: Option<CounterSet>,
    pub late: Option<ByCounter<u64>>,
    pub earlier: Option<ByCounter<Copies>>,
    pub recent_falls: Option<RecentLinkDowns>,
    pub deltas: Option<ByCounter<u64>>,
    pub span_seconds: Option<Seconds>,
    pub reset: Option<CounterSet>,
    pub uncertain: Option<CounterSet>,
    pub tx_gbps: Option<Option<f64>>,
    pub tx_share: Option<Option<f64>>,
    pub rx_gbps: Option<Option<f64>>,
    pub rx_share: Option<Option<f64>>,
    pub saturated: Option<CounterSet>,
    pub exceeded: Option<CounterSet>,
    pub phy: Option<Box<PhyRecord>>,
    pub module: Option<Box<ModuleRecord>>,
    pub link_status: Option<Box<StatusRecord>>,
    pub earlier_phy: Option<Box<PhyRecord>>,
    pub earlier_module: Option<Box<ModuleRecord>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Masks {
    pub mask: u16,
    pub mask2: u32,
}

#[derive(Serialize, Deserialize)]
pub struct AbilitiesRecord {
    widths: Vec<Name<Width>>,
    speeds: Vec<Name<Speed>>,
}

impl AbilitiesRecord {
    pub fn new(abilities: Abilities) -> Self {
        let (widths, speeds) = (abilities.widths(), abilities.speeds());
        Self { widths: widths.map(Name::from).collect(), speeds: speeds.map(Name::from).collect() }
    }

    pub fn abilities(&self) -> Abilities {
        let (widths, speeds) = (self.widths.iter(), self.speeds.iter());
        Abilities::new(widths.filter_map(|it| it.0), speeds.filter_map(|it| it.0))
    }
}

/// The two copies of one counter.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Copies {
    pub narrow: Option<u64>,
    pub wide: Option<u64>,
}

/// The copies that a bare value stands for on a device with these 64-bit counters. Only copies
/// that differ from these are written out.
pub fn implied_copies(counter: Counter, value: u64, offered_wide: CounterSet) -> [Option<u64>; 2] {
    let spec = counter.spec();
    let fits = spec.narrow.is_some_and(|field| value <= field.maximum());
    let wide = spec.wide.is_some() && (offered_wide.contains(counter) || !fits);
    let narrow = fits && !(wide && spec.group == Group::Traffic);
    [narrow.then_some(value), wide.then_some(value)]
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FindingRecord {
    pub severity: Option<Name<Severity>>,
    pub kind: Option<Name<Kind>>,
    pub ends: Vec<PortId>,
    pub summary: Option<String>,
    pub evidence: Option<Vec<String>>,
    pub cause: Option<String>,
    pub action: Option<String>,
    pub suspect: Option<String>,
    pub suspect_at: Option<PortId>,
    pub topic: Option<Name<Topic>>,
    pub counters: CounterSet,
    pub comment: Option<String>,
    pub status: Option<Name<Status>>,
    pub first_seen: Option<Time<3>>,
    pub last_seen: Option<Time<3>>,
    pub episode: Option<u32>,
    pub lifetime: Option<bool>,
    pub never_seen: Option<bool>,
    pub former_gbps: Option<f64>,
    pub closed: Option<Name<Closure>>,
    pub closed_at: Option<Time<3>>,
    pub totals: Option<ByCounter<u64>>,
    pub errors_per_hour: Option<u64>,
    pub peak: Option<LevelRecord>,
    pub basis: Option<Name<Basis>>,
    pub told: Option<LevelRecord>,
    pub last_period: Option<PeriodMark>,
    /// As text, since the document's numbers have only six decimal places.
    pub weight: Option<String>,
    /// This is read from the files of earlier releases, and is never written.
    pub unreported: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct LevelRecord {
    pub severity: Name<Severity>,
    pub errors_per_hour: u64,
}

#[derive(Serialize, Deserialize)]
pub struct PeriodMark {
    pub first_seen: Time<3>,
    pub counts: ByCounter<u64>,
}

/// The record of an incident. Incidents are recomputed from the findings, so the record is read only to
/// detect unknown fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IncidentRecord {
    pub severity: String,
    pub kind: String,
    pub summary: String,
    pub action: String,
    pub findings: Vec<usize>,
    pub open: Vec<usize>,
    pub hosts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ProblemRecord {
    pub guid: Option<Guid>,
    pub port: Option<PortNumber>,
    pub kind: Option<Name<ProblemKind>>,
    pub message: String,
}
