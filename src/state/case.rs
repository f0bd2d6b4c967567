//! The life of a finding: when it began, what it has added up to, and what was told of it.

use std::ops::Deref;

use jiff::Timestamp;

use super::DAY;
use crate::model::{CableId, Closure, Counter, Counts, Finding, Kind, Severity, Status, Topic};

/// A case is worse once its errors come this many times as fast as when it was last told of. A
/// steady rate that is read every ten seconds seems to grow thirtyfold in its first five minutes.
const WORSE_BY: u64 = 50;

/// What makes the findings of two runs the same finding: the cable, from either end, and the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CaseKey {
    pub cable: Option<CableId>,
    pub kind: Kind,
    counter: Option<Counter>,
    topic: Option<Topic>,
    /// Old totals, and errors within the allowed rate, keep no case on the same cable open.
    is_on_totals: bool,
    is_harmless: bool,
}

/// How bad a case is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Level {
    pub severity: Severity,
    /// The highest rate of its errors in any period.
    pub errors_per_hour: u64,
}

/// A finding, with the facts that its case needs.
#[derive(Clone, Debug)]
pub struct Found {
    pub finding: Finding,
    pub first_seen: Timestamp,
    /// `None` if it rests on what earlier scans saw.
    pub last_seen: Option<Timestamp>,
    pub errors_per_hour: u64,
    /// When each period that shows it was first seen, and its counters' increases in that period.
    pub periods: Vec<(Timestamp, Counts)>,
}

/// What the facts say of one case.
pub enum Evidence {
    Present(Box<Found>),
    /// With the reason for which an open case is closed.
    Absent(Closure),
    /// Its port was out of scope, silent, or not asked for what the case rests on.
    NotExamined,
}

/// A finding over time. It dereferences to the finding as it was last made.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub finding: Finding,
    /// When the first and the latest scan that showed it started.
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub peak: Level,
    /// How bad it is now.
    pub errors_per_hour: u64,
    /// All that its counters have counted since it began.
    pub totals: Counts,
    /// The latest period that is in `totals`, as it was then. That period may still grow.
    pub last_period: Option<(Timestamp, Counts)>,
    /// Why and when it stopped being open.
    pub closed: Option<(Closure, Timestamp)>,
    /// How bad it was when it was last told of.
    pub told: Option<Level>,
    /// How many faults of its hardware its cable had that ended before it began.
    pub earlier_episodes: u32,
}

/// The whole life of a finding. With the same evidence, a second step changes nothing.
pub fn step(case: Option<Case>, evidence: Evidence, now: Timestamp) -> Option<Case> {
    match (case, evidence) {
        (None, Evidence::Present(found)) => Some(Case::open(*found, now)),
        (None, _) => None,
        (Some(case), Evidence::NotExamined) => Some(case),
        (Some(case), Evidence::Absent(why)) => {
            Some(Case { closed: case.closed.or(Some((why, now))), ..case })
        }
        (Some(case), Evidence::Present(found)) => Some(match case.closed {
            // An accepted or repaired fault comes back only if a later scan still shows it.
            Some((why, at)) if why.is_by_hand() && found.last_seen <= Some(at) => case,
            Some((why, _)) if why.is_by_hand() => Case::open(*found, now),
            Some((Closure::Superseded, at)) if now.duration_since(at) >= DAY => {
                Case::open(*found, now)
            }
            // A case is kept until its end has been told, so for the reader this one never ended.
            _ => case.continued(*found),
        }),
    }
}

impl CaseKey {
    /// A text that tells it from the other cases of its cable. The store keeps it.
    pub fn subject(&self) -> String {
        let counter = self.counter.map(|it| format!(" {it}")).unwrap_or_default();
        let topic = self.topic.map(|it| format!(" {it}")).unwrap_or_default();
        format!("{}{counter}{topic}{}", self.kind, if self.is_harmless { " info" } else { "" })
    }

    pub fn of(finding: &Finding) -> Self {
        // A cable can have several findings of these kinds, each for another counter.
        let has_many_causes = matches!(finding.kind, Kind::Discards | Kind::Configuration);
        Self {
            cable: finding.cable(),
            kind: finding.kind,
            counter: finding.counters.iter().next().filter(|_| has_many_causes),
            // One finding tells of all that is wrong with a cable's modules.
            topic: finding.topic.filter(|_| finding.kind != Kind::Module),
            is_on_totals: finding.is_on_totals(),
            is_harmless: finding.severity == Severity::Info,
        }
    }
}

impl Found {
    /// A finding that rests on no periods, and that the scan of `now` has shown.
    pub fn at(now: Timestamp, finding: Finding) -> Self {
        Self {
            finding,
            first_seen: now,
            last_seen: Some(now),
            errors_per_hour: 0,
            periods: Vec::new(),
        }
    }
}

impl Deref for Case {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.finding
    }
}

impl AsRef<Finding> for Case {
    fn as_ref(&self) -> &Finding {
        &self.finding
    }
}

impl Case {
    pub fn open(found: Found, now: Timestamp) -> Self {
        let case = Self {
            finding: Finding::new(Severity::Info, found.finding.kind, Vec::new()),
            first_seen: found.first_seen,
            last_seen: found.last_seen.unwrap_or(now),
            peak: Level { severity: Severity::Info, errors_per_hour: 0 },
            errors_per_hour: 0,
            totals: Counts::default(),
            last_period: None,
            closed: None,
            told: None,
            earlier_episodes: 0,
        };
        case.continued(found)
    }

    fn continued(self, found: Found) -> Self {
        let Found { finding, last_seen, errors_per_hour, mut periods, .. } = found;
        let (mut totals, mut last_period) = (self.totals, self.last_period);
        periods.retain(|(start, _)| last_period.as_ref().is_none_or(|last| *start >= last.0));
        for (start, counts) in periods {
            let counted = last_period.filter(|last| last.0 == start).unwrap_or_default().1;
            totals.extend(counts.without(&counted).iter());
            last_period = Some((start, counts));
        }
        let peak = Level {
            severity: self.peak.severity.max(finding.severity),
            errors_per_hour: self.peak.errors_per_hour.max(errors_per_hour),
        };
        let last_seen = last_seen.unwrap_or(self.last_seen);
        Self {
            finding,
            last_seen,
            peak,
            errors_per_hour,
            totals,
            last_period,
            closed: None,
            ..self
        }
    }

    pub fn key(&self) -> CaseKey {
        CaseKey::of(self)
    }

    pub fn is_harmless(&self) -> bool {
        self.severity == Severity::Info
    }

    /// Such as `a relapse, episode 3`, if its cable has had such a fault before.
    pub fn relapse_text(&self) -> Option<String> {
        let episode = self.earlier_episodes.saturating_add(1);
        (episode > 1).then(|| format!("a relapse, episode {episode}"))
    }

    pub fn level(&self) -> Level {
        Level { severity: self.severity, errors_per_hour: self.errors_per_hour }
    }

    pub fn status(&self) -> Status {
        let Some(told) = self.told else { return Status::New };
        let is_faster =
            told.errors_per_hour > 0 && self.errors_per_hour / WORSE_BY >= told.errors_per_hour;
        if self.severity > told.severity || is_faster { Status::Worse } else { Status::Ongoing }
    }

    /// Notes that it has been told of. A known problem has not, so it is new when its rule ends.
    pub(super) fn acknowledge(&mut self) {
        let mut level = self.level();
        // A slow rise must add up to being worse, so the told rate only goes down meanwhile.
        if let Some(told) = self.told.filter(|it| it.errors_per_hour > 0)
            && self.status() == Status::Ongoing
        {
            level.errors_per_hour = level.errors_per_hour.min(told.errors_per_hour);
        }
        self.told = self.ignored_because.is_none().then_some(level);
    }

    pub(super) fn retime(&mut self, new: impl Fn(Timestamp) -> Timestamp) {
        let times = [&mut self.first_seen, &mut self.last_seen].into_iter();
        let times = times.chain(self.closed.as_mut().map(|it| &mut it.1));
        times.chain(self.last_period.as_mut().map(|it| &mut it.0)).for_each(|it| *it = new(*it));
    }
}
