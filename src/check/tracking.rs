//! Holds a run's findings against those of earlier runs: what is new, worse, still open or resolved.

use std::collections::hash_map::Entry;
use std::mem::take;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::recheck::Recheck;
use super::{Alert, Checked, Earlier, topology, worst_first};
use crate::history::{Cabling, FindingLog, RETENTION, Reported, is_wanted};
use crate::model::{Closure, Finding, FindingKey, Kind, Severity, Status};

/// Where an earlier finding goes that this run did not raise again.
enum Outcome {
    Open,
    /// Its state is still there, and is a known problem.
    Known,
    /// It stands, but this run's report is not about it.
    Carried,
    Closed(Closure),
    Forgotten,
}

struct Tracker<'a> {
    checked: &'a Checked,
    earlier: &'a Earlier<'a>,
    /// The cabling of the checked scan.
    now: &'a Cabling,
    reported: Reported,
    time: Timestamp,
    /// What the run that made the scan accepted, if the scan is only being looked at again.
    accepted: FxHashSet<FindingKey>,
}

/// Dates the findings of `checked`, fills in the open and the resolved ones, and returns what is
/// to be remembered. `now` is the cabling of its scan.
pub fn track(
    checked: &mut Checked,
    earlier: &Earlier,
    now: &Cabling,
    reported: Reported,
) -> FindingLog {
    let (mut findings, mut ignored) = (take(&mut checked.findings), take(&mut checked.ignored));
    let time = checked.scan.started;
    let past = earlier.findings.past.iter();
    let accepted = past.filter(|it| it.closed == Some((Closure::Accepted, time))).map(Finding::key);
    let tracker = Tracker { checked, earlier, now, reported, time, accepted: accepted.collect() };
    let (mut open, mut carried, mut closed) = (Vec::new(), Vec::new(), Vec::new());
    for old in tracker.match_up(findings.iter_mut().chain(&mut ignored)) {
        match tracker.outcome(old) {
            (Outcome::Open, finding) => open.push(finding),
            (Outcome::Known, finding) => ignored.push(finding),
            (Outcome::Carried, finding) => carried.push(finding),
            (Outcome::Closed(why), it) => closed.push(Finding { closed: Some((why, time)), ..it }),
            (Outcome::Forgotten, _) => {}
        }
    }
    mark_superseded(&mut closed, findings.iter().chain(&open), time);
    for list in [&mut open, &mut ignored, &mut carried, &mut closed] {
        list.sort_by(worst_first);
    }
    let present = findings.iter().chain(&ignored).filter(|it| it.is_remembered()).cloned();
    let (accepted, present): (Vec<_>, Vec<_>) = present.partition(|it| it.closed.is_some());
    let resolved = tracker.to_tell(if earlier.is_own() { &earlier.findings.past } else { &closed });
    let past = match earlier.is_own() {
        true => earlier.findings.past.clone(),
        false => earlier.findings.past_with([closed, accepted].concat(), time),
    };
    let standing = [present, open.clone(), carried].concat();
    let named = standing.iter().chain(&resolved).filter(|it| it.severity > Severity::Info);
    let mut ends = Cabling::default();
    ends.add_ports(named.flat_map(|it| &it.ends).filter_map(|&end| checked.last_known(end)));

    let is_new = |it: &Finding| it.status == Status::New || it.severity == Severity::Info;
    checked.has_only_news = findings.iter().chain(&open).all(is_new);
    (checked.findings, checked.ignored) = (findings, ignored);
    (checked.open, checked.resolved) = (open, resolved);
    FindingLog { open: standing, past, ends: ends.into() }
}

impl Tracker<'_> {
    /// Gives each present finding its status, and returns the earlier ones that none of them replaces.
    fn match_up<'f>(&self, present: impl Iterator<Item = &'f mut Finding>) -> Vec<Finding> {
        let mut unmatched = FxHashMap::<FindingKey, Finding>::default();
        let mut by_severity = Vec::from_iter(&self.earlier.findings.open);
        by_severity.sort_by_key(|finding| finding.severity);
        unmatched.extend(by_severity.into_iter().map(|it| (it.key(), it.clone())));
        for finding in present {
            (finding.first_seen, finding.last_seen) = (self.time, self.time);
            finding.is_unreported = match finding.counters.is_empty() {
                true => !self.reported.cables,
                false => !self.reported.counters.intersects(finding.counters),
            };
            if finding.severity > Severity::Info && self.accepts_present(finding) {
                finding.closed = Some((Closure::Accepted, self.time));
            }
            let Entry::Occupied(mut entry) = unmatched.entry(finding.key()) else { continue };
            let old = entry.get_mut();
            if !finding.is_remembered() || is_old_total(old) && !finding.is_lifetime {
                continue;
            }
            inherit(finding, old, self.is_own(old));
            if finding.severity >= old.severity || !old.is_on_errors() {
                entry.remove();
            } else if finding.severity > Severity::Info && !self.earlier.is_own() {
                // Milder errors do not replace worse ones, but they show that the cable is not quiet.
                old.last_seen = self.time;
            }
        }
        unmatched.into_values().collect()
    }

    fn outcome(&self, mut finding: Finding) -> (Outcome, Finding) {
        let (checked, is_saved) = (self.checked, self.earlier.is_own());
        let is_own = self.is_own(&finding);
        // Whoever asks what is open in a file wants all of it, even if its last run was narrowed.
        let wants_all = is_saved && checked.policy.alert == Alert::Open;
        let in_scope =
            self.is_wanted(&finding).unwrap_or(is_own || wants_all) && self.reported.cables;
        let recheck = if in_scope {
            checked.recheck(&finding, self.earlier, self.now)
        } else {
            Recheck::Stands
        };
        // A saved scan is only looked at, and the errors that it raised have just been judged afresh.
        if is_saved && (matches!(recheck, Recheck::Ended) || is_own && is_rejudged(&finding)) {
            return (Outcome::Carried, finding);
        }
        let reason_to_ignore = checked.reason_to_ignore(&finding);
        if !is_saved {
            let was_hidden = finding.ignored_because.is_some() && reason_to_ignore.is_none();
            finding.status = if was_hidden { Status::New } else { Status::Ongoing };
        }
        if let Recheck::Confirmed = recheck {
            finding = confirmed(checked, finding, self.now);
        }
        // A run that does not show it must not use up the news that its rule has ended.
        if in_scope {
            finding.ignored_because = reason_to_ignore;
        }
        let closure = match recheck {
            _ if is_saved => None,
            Recheck::Ended if is_old_total(&finding) => Some(Closure::Superseded),
            Recheck::Ended => Some(Closure::Resolved),
            _ if self.is_accepted(&finding) => Some(Closure::Accepted),
            _ => has_expired(checked, &finding).then_some(Closure::Expired),
        };
        let is_hidden = !in_scope || finding.ignored_because.is_some() || is_old_total(&finding);
        let is_harmless = finding.severity < checked.policy.least_notable();
        let is_known = finding.ignored_because.is_some() && matches!(recheck, Recheck::Confirmed);
        let outcome = match closure {
            _ if is_harmless && (in_scope || closure.is_some()) => Outcome::Forgotten,
            Some(why) => Outcome::Closed(why),
            None if is_known => Outcome::Known,
            None if is_hidden => Outcome::Carried,
            None => Outcome::Open,
        };
        (outcome, finding)
    }

    /// Those of these closed findings that the report tells of.
    fn to_tell(&self, closed: &[Finding]) -> Vec<Finding> {
        let is_told = |finding: &&Finding| match finding.closed.filter(|it| it.1 == self.time) {
            None | Some((Closure::Superseded, _)) => false,
            Some((Closure::Accepted, _)) if !self.earlier.is_own() => true,
            Some(_) => {
                self.is_wanted(finding) != Some(false)
                    && self.checked.reason_to_ignore(finding).is_none()
            }
        };
        closed.iter().filter(is_told).cloned().collect()
    }

    /// Whether an earlier finding is of the very scan that is being checked.
    fn is_own(&self, finding: &Finding) -> bool {
        self.earlier.is_own() && finding.last_seen == self.time
    }

    fn is_wanted(&self, finding: &Finding) -> Option<bool> {
        is_wanted(&self.checked.scan, &finding.ends, |guid| self.checked.node(guid))
    }

    fn is_accepted(&self, finding: &Finding) -> bool {
        self.checked.policy.accept.iter().any(|selector| self.checked.picks(selector, finding))
    }

    /// Whoever accepts a whole node cannot know of what has only now gone wrong on its cables.
    fn accepts_present(&self, finding: &Finding) -> bool {
        let open = &self.earlier.findings.open;
        let is_same = |it: &Finding| it.key() == finding.key() && it.severity > Severity::Info;
        if self.earlier.is_own() {
            return self.accepted.contains(&finding.key());
        }
        self.checked.policy.accept.iter().any(|selector| {
            self.checked.picks(selector, finding)
                && (selector.port.is_some() || open.iter().any(is_same))
        })
    }
}

/// Errors of unknown age are told once. Only their increase can be open.
fn is_old_total(finding: &Finding) -> bool {
    finding.is_lifetime && finding.is_on_errors()
}

/// Whether the scan that raised it holds all that is needed to raise it again.
fn is_rejudged(finding: &Finding) -> bool {
    finding.is_on_errors() || finding.severity == Severity::Info
}

fn inherit(finding: &mut Finding, old: &Finding, is_own: bool) {
    finding.first_seen = old.first_seen;
    finding.is_only_expected = old.is_only_expected;
    if finding.former_bits_per_second < old.former_bits_per_second {
        finding.former_bits_per_second = old.former_bits_per_second;
    }
    finding.status = if is_own {
        old.status
    } else if old.ignored_because.is_some() && finding.ignored_because.is_none() {
        Status::New
    } else if finding.severity > old.severity {
        Status::Worse
    } else {
        Status::Ongoing
    };
}

/// A missing link is worded anew, since what is round it may have come back.
fn confirmed(checked: &Checked, old: Finding, now: &Cabling) -> Finding {
    let fresh = match old.ends[..] {
        [a, b] if old.kind == Kind::LinkMissing => topology::missing(checked, now, [a, b]),
        _ => old.clone(),
    };
    let status = if fresh.severity > old.severity { Status::Worse } else { old.status };
    let Finding { first_seen, is_only_expected, .. } = old;
    Finding { status, first_seen, is_only_expected, last_seen: checked.scan.started, ..fresh }
}

/// A dead link between two nodes that are still there never expires.
fn has_expired(checked: &Checked, finding: &Finding) -> bool {
    let lacks_node = finding.ends.iter().any(|end| checked.scan.node(end.node).is_none());
    let is_gone = finding.kind == Kind::LinkMissing && lacks_node && checked.scan.found_all_nodes();
    let last_sign = if is_gone { finding.first_seen } else { finding.last_seen };
    checked.scan.started.duration_since(last_sign) >= RETENTION
}

/// A cable that is dead has no more errors, but that is no good news.
fn mark_superseded<'a>(
    closed: &mut [Finding],
    standing: impl Iterator<Item = &'a Finding>,
    time: Timestamp,
) {
    let missing = standing.filter(|finding| finding.kind == Kind::LinkMissing);
    let dead: FxHashSet<_> = missing.map(Finding::cable).collect();
    for finding in closed.iter_mut().filter(|finding| dead.contains(&finding.cable())) {
        finding.closed = Some((Closure::Superseded, time));
    }
}
