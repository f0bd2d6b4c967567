//! The state as the store keeps it: in several parts, so that a scan in which little changed rewrites only
//! some.
//!
//! Small or rare data is JSON, made of the records of a saved scan, and so can gain fields. The data that
//! every port has is packed in binary, since a repeated scan would otherwise spend most of its time on that
//! JSON.

mod packed;
mod physical;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::memory::MemoryRecord;
use super::read::{self, LoadedPort};
use super::records::{FindingRecord, ManagerRecord, NodeRecord, OriginRecord, ProblemRecord};
use super::repairs::RepairRecord;
use super::values::{Name, Seconds, Time};
use super::{findings, unknown, write};
use crate::model::{
    Counter, CounterSet, Coverage, Manager, PortId, PortName, Routes, Scan, Source,
};
use crate::state::State;
use packed::Table;

/// Each part by its name.
pub type Part = (&'static str, Vec<u8>);

/// How much of a state is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Whole,
    /// Everything but the last scan's increases, which the next scan replaces anyway.
    ForScan,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
struct Head<P> {
    /// The counters in the order by which the packed parts number them.
    counters: Vec<Name<Counter>>,
    scan: ScanRecord,
    /// The remembered topology. Absent if it is the same as the last scan.
    fabric: Option<ScanRecord>,
    discovered: Option<Timestamp>,
    unread: Vec<PortId>,
    former_ports: Vec<NodeRecord<P>>,
    memory: MemoryRecord<P>,
}

/// The fields of a scan other than its nodes.
#[derive(Serialize, Deserialize)]
struct ScanRecord {
    started: Time<3>,
    seconds: Seconds,
    source: Source,
    discovered: Option<Time<3>>,
    partial: bool,
    origins: Vec<OriginRecord>,
    unscanned: Vec<PortName>,
    asked_for: CounterSet,
    asked_for_phy: bool,
    problems: Vec<ProblemRecord>,
    warnings: Vec<String>,
    simulated: bool,
    manager: Manager,
    managers: Option<Vec<ManagerRecord>>,
    routes: Option<Routes>,

    requests: u64,
}

impl ScanRecord {
    fn new(scan: &Scan) -> Self {
        Self {
            started: Time(scan.started),
            seconds: Seconds(scan.duration),
            source: scan.source,
            discovered: scan.discovered.map(Time),
            partial: scan.is_partial(),
            origins: scan.origins.iter().map(write::origin).collect(),
            unscanned: scan.unscanned.clone(),
            asked_for: scan.asked_for,
            asked_for_phy: scan.asked_for_phy,
            problems: scan.problems.iter().map(write::problem).collect(),
            warnings: scan.warnings.clone(),
            simulated: scan.simulated,
            manager: scan.manager,
            managers: ManagerRecord::all(scan),
            routes: scan.routes.clone(),
            requests: scan.requests,
        }
    }

    fn scan(self) -> Scan {
        Scan {
            started: self.started.0,
            duration: self.seconds.0,
            source: self.source,
            discovered: self.discovered.map(|time| time.0),
            coverage: if self.partial { Coverage::Partial } else { Coverage::Whole },
            origins: self.origins.into_iter().map(read::origin).collect(),
            unscanned: self.unscanned,
            asked_for: self.asked_for,
            asked_for_phy: self.asked_for_phy,
            problems: self.problems.into_iter().map(read::problem).collect(),
            warnings: self.warnings,
            simulated: self.simulated,
            manager: self.manager,
            managers: self.managers.map(ManagerRecord::managers),
            routes: self.routes,
            requests: self.requests,
            ..Scan::default()
        }
    }
}

/// Hands each part to `put` as soon as it is made.
pub fn encode(state: &State, mut put: impl FnMut(Part) -> Result<()>) -> Result<()> {
    let fabric = Some(&*state.fabric).filter(|_| !Arc::ptr_eq(&state.scan, &state.fabric));
    let head = Head {
        counters: Counter::ALL.iter().map(|&counter| counter.into()).collect(),
        scan: ScanRecord::new(&state.scan),
        fabric: fabric.map(ScanRecord::new),
        discovered: state.discovered,
        unread: state.unread.iter().copied().collect(),
        former_ports: write::all_link_ends(&state.former_ports),
        memory: MemoryRecord::new(state, &Default::default(), |_| true, write::all_link_ends),
    };
    put(("head", serde_json::to_vec(&head)?))?;
    let past = Vec::from_iter(state.past.iter().map(|case| findings::kept_record(state, case)));
    put(("past", serde_json::to_vec(&past)?))?;
    put(("scan", packed::of_nodes(&state.scan.nodes)?))?;
    put(("fabric", packed::of_nodes(fabric.map_or(&[], |it| &it.nodes))?))?;
    put(("baselines", packed::of_baselines(state)?))?;
    put(("increases", packed::of_increases(state)?))?;
    put(("periods", packed::of_periods(state)?))?;
    put(("error series", packed::of_series(&state.error_series)?))?;
    put(("phy series", packed::of_series(&state.phy_series)?))?;
    let repairs = Vec::from_iter(state.repairs.iter().map(RepairRecord::new));
    put(("repairs", serde_json::to_vec(&repairs)?))?;
    put(("physical", physical::encode(state)?))
}

/// `get` gives a part by its name.
pub fn decode(need: Need, get: impl Fn(&str) -> Result<Vec<u8>>) -> Result<State> {
    let head: Head<LoadedPort> = serde_json::from_slice(&get("head")?)?;
    let table = Table(head.counters.into_iter().map(|name| name.0).collect());
    let (mut scan, mut fabric) = (head.scan.scan(), head.fabric.map(ScanRecord::scan));
    let baselines = packed::baselines(&get("baselines")?, &table)?;
    scan.nodes = packed::nodes(&get("scan")?, &baselines)?;
    if let Some(fabric) = &mut fabric {
        fabric.nodes = packed::nodes(&get("fabric")?, &baselines)?;
    }
    let mut increases = match need {
        Need::Whole => packed::increases(&get("increases")?, &table)?,
        Need::ForScan => Default::default(),
    };
    let scans = [&mut scan].into_iter().chain(&mut fabric).collect();
    let bit_errors = physical::decode(&get("physical")?, scans, &mut increases)?;
    let (scan, former) =
        (Arc::new(scan), read::links(head.former_ports).map_err(anyhow::Error::msg)?);
    let mut state = State {
        fabric: fabric.map_or(Arc::clone(&scan), Arc::new),
        scan,
        increases: increases.into(),
        discovered: head.discovered,
        unread: BTreeSet::from_iter(head.unread),
        former_ports: Scan { nodes: former, ..Scan::default() }.into(),
        baselines: baselines.into(),
        bit_errors: bit_errors.into(),
        periods: packed::periods(&get("periods")?, &table)?.into(),
        error_series: packed::series(&get("error series")?)?.into(),
        phy_series: packed::series(&get("phy series")?)?.into(),
        ..State::default()
    };
    let repairs: Vec<RepairRecord> = serde_json::from_slice(&get("repairs")?).context("repairs")?;
    state.repairs = Vec::from_iter(repairs.into_iter().filter_map(RepairRecord::repair)).into();
    let past: Vec<FindingRecord> =
        serde_json::from_slice(&get("past")?).context("past findings")?;
    state.past =
        Vec::from_iter(past.into_iter().filter_map(|it| findings::case(it, &state))).into();
    (head.memory.add_to(&mut state, &Default::default(), read::links))
        .map_err(anyhow::Error::msg)?;
    // The notice about unknown fields is discarded: a later release that adds any also raises the store's
    // version.
    unknown::take_warning();
    Ok(state)
}
