//! Findings and incidents as records, and the remembered findings back from them.

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::records::{EndRecord, FindingRecord, IncidentRecord};
use super::unknown::UnknownFields;
use super::values::{Stream, Time};
use crate::check::{Checked, Incident};
use crate::model::{Closure, Finding, Increases};

pub fn records<'a>(findings: impl Iterator<Item = &'a Finding> + 'a) -> Stream<'a, FindingRecord> {
    Stream::new(findings.cloned().map(|it| FindingRecord {
        severity: Some(it.severity.into()),
        kind: Some(it.kind.into()),
        ends: it.ends.into_iter().map(EndRecord::from).collect(),
        summary: it.summary,
        evidence: it.evidence,
        cause: it.cause,
        action: it.action,
        counters: it.counters,
        comment: it.ignored_because,
        status: Some(it.status.into()),
        first_seen: Some(Time(it.first_seen)),
        last_seen: Some(Time(it.last_seen)),
        lifetime: Some(it.is_lifetime),
        never_seen: it.is_only_expected.then_some(true),
        former_gbps: it.former_bits_per_second.map(|rate| rate / 1e9),
        closed: it.closed.map(|(why, _)| why.into()),
        closed_at: it.closed.map(|(_, at)| Time(at)),
        unreported: it.is_unreported.then_some(true),
        _unknown: UnknownFields,
    }))
}

/// Those of the `remembered` findings that none of the document's other lists has. `None` if there are none.
pub fn unshown<'a>(
    checked: &Checked,
    remembered: &'a [Finding],
) -> Option<Stream<'a, FindingRecord>> {
    let identity = |it: &Finding| (it.key(), it.severity, it.last_seen, it.closed.map(|it| it.1));
    let shown = checked.standing().chain(&checked.ignored).chain(&checked.resolved);
    let shown: FxHashSet<_> = shown.filter(|it| !it.is_unreported).map(identity).collect();
    let mut rest = remembered.iter().filter(move |it| !shown.contains(&identity(it))).peekable();
    rest.peek()?;
    Some(records(rest))
}

pub fn incident(checked: &Checked, incident: &Incident) -> IncidentRecord {
    let (findings, open) = incident.indices(checked);
    IncidentRecord {
        severity: incident.severity.to_string(),
        kind: incident.kind(checked).to_owned(),
        summary: incident.summary(checked),
        action: incident.advice(checked).action,
        findings,
        open,
        hosts: checked.hosts(incident.members(checked)),
        _unknown: UnknownFields,
    }
}

/// `None` if its kind or severity is from a later release. A record without dates is of the scan
/// that began at `started` and has these `increases`.
pub fn finding(it: FindingRecord, started: Timestamp, increases: &Increases) -> Option<Finding> {
    let ends = it.ends.into_iter().take(2).map(Into::into).collect();
    let bare = Finding::new(it.severity?.0?, it.kind?.0?, ends);
    let has_increase = bare.ends.first().is_some_and(|end| increases.contains_key(end));
    let time = |time: Option<Time<3>>| time.map_or(started, |time| time.0);
    Some(Finding {
        summary: it.summary,
        evidence: it.evidence,
        cause: it.cause,
        action: it.action,
        counters: it.counters,
        ignored_because: it.comment,
        is_lifetime: it.lifetime.unwrap_or(!it.counters.is_empty() && !has_increase),
        is_only_expected: it.never_seen == Some(true),
        former_bits_per_second: it.former_gbps.map(|gbps| gbps * 1e9),
        status: it.status.and_then(|name| name.0).unwrap_or_default(),
        first_seen: time(it.first_seen),
        last_seen: time(it.last_seen),
        closed: it.closed.map(|why| (why.0.unwrap_or(Closure::Resolved), time(it.closed_at))),
        is_unreported: it.unreported == Some(true),
        ..bare
    })
}
