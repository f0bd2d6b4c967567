//! The part of a state that no report shows, as the document's `memory`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::findings::{self, counts};
use super::policy::PolicyRecord;
use super::records::{FindingRecord, NodeRecord};
use super::repairs::{RepairRecord, SeriesRecord};
use super::values::{ByCounter, Name, Seconds, Time};
use crate::model::{
    CableId, CounterSet, DownReason, Finding, Guid, Link, Node, PortId, PortNumber, Scan, Speed,
    Width,
};
use crate::state::{
    Book, Case, CaseKey, Clock, FormerLink, Gap, Mail, Managers, Period, PolicySource, State, Tally,
};

/// The findings whose texts the document already has. A case with the same texts is written without them.
pub type Worded<'a> = BTreeMap<CaseKey, &'a Finding>;

/// The document's `memory`. `P` is the type of a port, as in `Document`.
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
pub struct MemoryRecord<P> {
    #[serde(default)]
    kept: bool,
    #[serde(default)]
    measurement: bool,
    clock: Clock,
    #[serde(default)]
    managers: Managers,

    #[serde(default)]
    policy_source: PolicySource,
    policy: PolicyRecord<P>,
    #[serde(default)]
    cases: Vec<FindingRecord>,
    mail: Option<MailRecord<P>>,
    #[serde(default)]
    periods: Vec<PeriodRecord>,
    #[serde(default)]
    error_series: Vec<SeriesRecord>,
    #[serde(default)]
    phy_series: Vec<SeriesRecord>,
    #[serde(default)]
    repairs: Vec<RepairRecord>,
    #[serde(default)]
    former_links: Vec<FormerLinkRecord>,
    #[serde(default)]
    new_nodes: Vec<Guid>,
    #[serde(default)]
    cut_off: Vec<Guid>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
struct MailRecord<P> {
    last_run: Time<3>,
    /// Absent if it is the site's.
    policy: Option<PolicyRecord<P>>,
    cases: Vec<FindingRecord>,
    gaps: Vec<GapRecord>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct GapRecord {
    guid: Option<Guid>,
    port: Option<PortNumber>,
    message: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct FormerLinkRecord {
    ends: Vec<PortId>,
    since: Time<3>,
    width: Name<Width>,
    speed: Name<Speed>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct PeriodRecord {
    start: Time<3>,
    first_seen: Time<3>,
    end: Time<3>,
    width: Name<Width>,
    speed: Name<Speed>,
    losses: Option<u32>,
    came: Option<bool>,
    repair: Option<bool>,
    inactive: Option<bool>,
    down_reason_code: Option<u8>,
    both_stayed_up: Option<bool>,
    ends: Vec<TallyRecord>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct TallyRecord {
    guid: Guid,
    port: PortNumber,
    seconds: Seconds,
    counts: Option<ByCounter<u64>>,
    reset: Option<CounterSet>,
    uncertain: Option<CounterSet>,
    saturated: Option<CounterSet>,
    lost_symbols: Option<u64>,
    restarts: Option<u32>,
}

fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

impl PeriodRecord {
    pub fn new(cable: CableId, period: &Period) -> Self {
        let tally = |(end, it): (PortId, &Tally)| TallyRecord {
            guid: end.node,
            port: end.port,
            seconds: Seconds(it.span),
            counts: (!it.counts.is_empty()).then(|| counts(&it.counts)),
            reset: unless_default(it.reset),
            uncertain: unless_default(it.uncertain),
            saturated: unless_default(it.saturated),
            lost_symbols: unless_default(it.lost_symbols),
            restarts: unless_default(it.restarts),
        };
        Self {
            start: Time(period.start),
            first_seen: Time(period.first_seen),
            end: Time(period.end),
            width: Name(period.width),
            speed: Name(period.speed),
            losses: unless_default(period.losses),
            came: unless_default(period.has_come),
            repair: unless_default(period.is_repair),
            inactive: unless_default(period.was_inactive),
            down_reason_code: period.down_reason.map(|reason| reason.0),
            both_stayed_up: unless_default(period.both_stayed_up),
            ends: period.tallies(cable).map(tally).collect(),
        }
    }

    pub fn period(self) -> Option<(CableId, Period)> {
        let id = |it: &TallyRecord| PortId { node: it.guid, port: it.port };
        let cable = CableId::new([id(self.ends.first()?), id(self.ends.last()?)]);
        let mut ends = <[Tally; 2]>::default();
        for it in self.ends {
            let index = usize::from(id(&it) != cable.pair()[0]);
            ends[index] = Tally {
                span: it.seconds.0,
                counts: it.counts.into_iter().flat_map(|it| it.0).collect(),
                reset: it.reset.unwrap_or_default(),
                uncertain: it.uncertain.unwrap_or_default(),
                saturated: it.saturated.unwrap_or_default(),
                lost_symbols: it.lost_symbols.unwrap_or(0),
                restarts: it.restarts.unwrap_or(0),
            };
        }
        let period = Period {
            start: self.start.0,
            first_seen: self.first_seen.0,
            end: self.end.0,
            ends,
            width: self.width.0,
            speed: self.speed.0,
            losses: self.losses.unwrap_or(0),
            has_come: self.came == Some(true),
            is_repair: self.repair == Some(true),
            was_inactive: self.inactive == Some(true),
            down_reason: self.down_reason_code.map(DownReason),
            both_stayed_up: self.both_stayed_up == Some(true),
        };
        Some((cable, period))
    }
}

fn words(it: &Finding) -> (&String, &Vec<String>, &String, &String) {
    (&it.summary, &it.evidence, &it.cause, &it.action)
}

impl<P> MemoryRecord<P> {
    /// Makes the record for the cables that are `wanted`. It lacks what the store keeps in separate parts,
    /// which [`Self::completed`] adds.
    pub fn new(
        state: &State,
        worded: &Worded,
        wanted: impl Fn(&[PortId]) -> bool,
        nodes: impl Fn(&Scan) -> Vec<NodeRecord<P>>,
    ) -> Self {
        let cases = |book: &Book| {
            let cases = book.cases.iter().filter(|(_, case)| wanted(&case.ends));
            Vec::from_iter(cases.map(|(key, case)| {
                let mut it = findings::kept_record(state, case);
                if worded.get(key).is_some_and(|listed| words(listed) == words(case)) {
                    (it.summary, it.evidence, it.cause, it.action) = Default::default();
                }
                it
            }))
        };
        let gap = |gap: &Gap| match gap.clone() {
            Gap::Node(guid, port) => GapRecord { guid: Some(guid), port, message: None },
            Gap::Scan(message) => GapRecord { guid: None, port: None, message: Some(message) },
        };
        let mail = state.mail.as_ref().map(|Mail { book, gaps, last_run }| MailRecord {
            last_run: Time(*last_run),
            policy: (book.policy != state.book.policy)
                .then(|| PolicyRecord::new(&book.policy, &nodes)),
            cases: cases(book),
            gaps: gaps.iter().map(gap).collect(),
        });
        let former_links = state.former_links.iter().filter(|(cable, _)| wanted(cable.ends()));
        let former_links =
            former_links.map(|(cable, FormerLink { link, since })| FormerLinkRecord {
                ends: cable.ends().to_vec(),
                since: Time(*since),
                width: Name(link.width),
                speed: Name(link.speed),
            });
        Self {
            kept: state.is_kept,
            measurement: state.is_measurement,
            clock: state.clock,
            managers: state.managers.clone(),
            policy_source: state.policy_source,
            policy: PolicyRecord::new(&state.book.policy, &nodes),
            cases: cases(&state.book),
            mail,
            periods: Vec::new(),
            error_series: Vec::new(),
            phy_series: Vec::new(),
            repairs: Vec::new(),
            former_links: former_links.collect(),
            new_nodes: state.new_nodes.iter().copied().collect(),
            cut_off: state.cut_off.iter().copied().collect(),
        }
    }

    /// Adds what the store keeps in parts of their own.
    pub fn completed(self, state: &State, wanted: impl Fn(&[PortId]) -> bool) -> Self {
        let periods = state.periods.iter().filter(|(cable, _)| wanted(cable.ends()));
        let periods = periods
            .flat_map(|(&cable, all)| all.iter().map(move |it| PeriodRecord::new(cable, it)));
        let [error_series, phy_series] = [&state.error_series, &state.phy_series].map(|all| {
            let all = BTreeMap::from_iter(all.iter().filter(|(id, _)| wanted(&[**id])));
            all.into_iter().map(SeriesRecord::new).collect()
        });
        let repairs =
            state.repairs.iter().filter(|it| wanted(&it.ends)).map(RepairRecord::new).collect();
        Self { periods: periods.collect(), error_series, phy_series, repairs, ..self }
    }

    pub fn add_to(
        self,
        state: &mut State,
        worded: &Worded,
        nodes: impl Fn(Vec<NodeRecord<P>>) -> Result<Vec<Node>, String>,
    ) -> Result<(), String> {
        let cases = |records: Vec<FindingRecord>| {
            BTreeMap::from_iter(records.into_iter().filter_map(|record| {
                let is_worded = record.summary.is_some();
                let mut case: Case = findings::case(record, state)?;
                if let Some(listed) = worded.get(&case.key()).filter(|_| !is_worded) {
                    let (Finding { summary, evidence, cause, action, .. }, it) =
                        (Finding::clone(listed), &mut case.finding);
                    (it.summary, it.evidence, it.cause, it.action) =
                        (summary, evidence, cause, action);
                }
                Some((case.key(), case))
            }))
        };
        let book = Book { policy: self.policy.policy(&nodes)?.into(), cases: cases(self.cases) };
        let mail = self.mail.map(|it| {
            let own = it.policy.map(|policy| policy.policy(&nodes)).transpose()?;
            let gap = |it: GapRecord| {
                it.guid.map(|guid| Gap::Node(guid, it.port)).or(it.message.map(Gap::Scan))
            };
            Ok::<_, String>(Mail {
                book: Book {
                    policy: own.map_or(Arc::clone(&book.policy), Arc::new),
                    cases: cases(it.cases),
                },
                gaps: it.gaps.into_iter().filter_map(gap).collect(),
                last_run: it.last_run.0,
            })
        });
        (state.mail, state.book) = (mail.transpose()?, book);
        let periods = Arc::make_mut(&mut state.periods);
        for (cable, period) in self.periods.into_iter().filter_map(PeriodRecord::period) {
            periods.entry(cable).or_default().push(period);
        }
        Arc::make_mut(&mut state.error_series)
            .extend(self.error_series.into_iter().map(SeriesRecord::series));
        Arc::make_mut(&mut state.phy_series)
            .extend(self.phy_series.into_iter().map(SeriesRecord::series));
        Arc::make_mut(&mut state.repairs)
            .extend(self.repairs.into_iter().filter_map(RepairRecord::repair));
        let former_links = self.former_links.into_iter().filter_map(|it| {
            let cable = CableId::of(&it.ends)?;
            Some((
                cable,
                FormerLink { link: Link::active(it.width.0, it.speed.0), since: it.since.0 },
            ))
        });
        state.former_links = former_links.collect();
        (state.is_kept, state.is_measurement) = (self.kept, self.measurement);
        (state.clock, state.policy_source) = (self.clock, self.policy_source);
        state.managers = self.managers;
        state.new_nodes = self.new_nodes.into_iter().collect();
        state.cut_off = self.cut_off.into_iter().collect();
        Ok(())
    }
}
