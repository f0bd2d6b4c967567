//! Cases and incidents as records, and cases back from them.

use jiff::Timestamp;

use super::records::{FindingRecord, IncidentRecord, LevelRecord, PeriodMark};
use super::values::{ByCounter, Name, Stream, Time};
use crate::model::{Basis, Closure, Counts, Finding, Kind, Severity, Status, Suspect};
use crate::state::{Case, Level, State};
use crate::view::{Incident, View};

pub fn records<'a>(
    state: &'a State,
    cases: impl Iterator<Item = &'a Case> + 'a,
) -> Stream<'a, FindingRecord> {
    Stream::new(cases.map(|case| record(state, case)))
}

/// The record of a case as it appears in a report.
pub fn record(state: &State, case: &Case) -> FindingRecord {
    let is_only_expected = case.basis == Basis::Expected
        && case.kind == Kind::LinkMissing
        && case.cable().is_none_or(|cable| !state.former_links.contains_key(&cable));
    let it = case.finding.clone();
    FindingRecord {
        severity: Some(it.severity.into()),
        kind: Some(it.kind.into()),
        ends: it.ends,
        summary: Some(it.summary),
        evidence: Some(it.evidence),
        cause: Some(it.cause),
        action: Some(it.action),
        suspect: it.suspect.map(|it| it.name().to_owned()),
        suspect_at: it.suspect.and_then(Suspect::at),
        topic: it.topic.map(Name::from),
        counters: it.counters,
        comment: it.ignored_because,
        status: Some(case.status().into()),
        first_seen: Some(Time(case.first_seen)),
        last_seen: Some(Time(case.last_seen)),
        episode: (case.earlier_episodes > 0).then(|| case.earlier_episodes.saturating_add(1)),
        lifetime: Some(it.is_lifetime),
        never_seen: is_only_expected.then_some(true),
        former_gbps: it.former_bits_per_second.map(|rate| rate / 1e9),
        closed: case.closed.map(|(why, _)| why.into()),
        closed_at: case.closed.map(|(_, at)| Time(at)),
        totals: (!case.totals.is_empty()).then(|| counts(&case.totals)),
        errors_per_hour: Some(case.errors_per_hour).filter(|&rate| rate > 0),
        peak: (case.peak != case.level() || !case.totals.is_empty()).then(|| level(case.peak)),
        basis: Some(it.basis.into()),
        ..FindingRecord::default()
    }
}

/// The record of a case as the memory keeps it.
pub fn kept_record(state: &State, case: &Case) -> FindingRecord {
    let mark = |(seen, so_far): &(Timestamp, Counts)| PeriodMark {
        first_seen: Time(*seen),
        counts: counts(so_far),
    };
    FindingRecord {
        status: None,
        told: case.told.map(level),
        last_period: case.last_period.as_ref().map(mark),
        weight: Some(case.weight).filter(|&weight| weight != 0.0).map(|it| it.to_string()),
        ..record(state, case)
    }
}

pub fn counts(counts: &Counts) -> ByCounter<u64> {
    ByCounter(counts.iter().collect())
}

fn level(level: Level) -> LevelRecord {
    LevelRecord { severity: level.severity.into(), errors_per_hour: level.errors_per_hour }
}

pub fn incident(view: &View, incident: &Incident) -> IncidentRecord {
    let (findings, open) = incident.indices(view);
    IncidentRecord {
        severity: incident.severity.to_string(),
        kind: incident.kind(view).to_owned(),
        summary: incident.summary(view),
        action: incident.advice(view).action,
        findings,
        open,
        hosts: view.hosts(incident.members(view)),
    }
}

/// `None` if its kind or severity is from a later release. A record without dates is of the state's
/// last scan.
pub fn case(it: FindingRecord, state: &State) -> Option<Case> {
    let ends = it.ends.into_iter().take(2).collect();
    let bare = Finding::new(it.severity?.0?, it.kind?.0?, ends);
    let has_increase = bare.ends.first().is_some_and(|end| state.increases.contains_key(end));
    let at = it.suspect_at;
    let suspects = [Some(Suspect::Cable), at.map(Suspect::Module), at.map(Suspect::Port)];
    let mut finding = Finding {
        summary: it.summary.unwrap_or_default(),
        evidence: it.evidence.unwrap_or_default(),
        cause: it.cause.unwrap_or_default(),
        action: it.action.unwrap_or_default(),
        counters: it.counters,
        ignored_because: it.comment,
        suspect: suspects
            .into_iter()
            .flatten()
            .find(|one| Some(one.name()) == it.suspect.as_deref()),
        topic: it.topic.and_then(|name| name.0),
        is_lifetime: it.lifetime.unwrap_or(!it.counters.is_empty() && !has_increase),
        former_bits_per_second: it.former_gbps.map(|gbps| gbps * 1e9),
        weight: it.weight.and_then(|text| text.parse().ok()).unwrap_or_default(),
        ..bare
    };
    let stated = it.basis.and_then(|name| name.0);
    finding.basis =
        stated.unwrap_or_else(|| super::released::basis(&finding, it.never_seen == Some(true)));
    let time = |time: Option<Time<3>>| time.map_or(state.now(), |time| time.0);
    let level = |it: LevelRecord| {
        Some(Level { severity: it.severity.0?, errors_per_hour: it.errors_per_hour })
    };
    let now =
        Level { severity: finding.severity, errors_per_hour: it.errors_per_hour.unwrap_or(0) };
    let told = match it.status {
        _ if it.unreported == Some(true) => None,
        Some(Name(Some(Status::Ongoing))) => Some(now),
        Some(Name(Some(Status::Worse))) => Some(Level { severity: Severity::Info, ..now }),
        _ => it.told.and_then(level),
    };
    Some(Case {
        finding,
        first_seen: time(it.first_seen),
        last_seen: time(it.last_seen),
        peak: it.peak.and_then(level).unwrap_or(now),
        errors_per_hour: now.errors_per_hour,
        totals: it.totals.into_iter().flat_map(|it| it.0).collect(),
        last_period: it.last_period.map(|it| (it.first_seen.0, it.counts.0.into_iter().collect())),
        closed: it.closed.map(|why| (why.0.unwrap_or(Closure::Resolved), time(it.closed_at))),
        told,
        earlier_episodes: it.episode.unwrap_or(1).saturating_sub(1),
    })
}
