//! Words the link changes as findings: links that are missing, unexpected or slower.

use rustc_hash::FxHashMap;

use super::evidence::link_text;
use super::{Checked, Finding, Kind, Severity};
use crate::history::{Cabling, ChangeKind, LinkChange, Reference};
use crate::model::{CounterSet, Node, Port, PortId};

/// Adds a finding for each change, or a line of evidence if its cable has one of that kind already.
///
/// `now` is the cabling of the checked scan.
pub fn add_findings(checked: &Checked, now: &Cabling, findings: &mut Vec<Finding>) {
    let mut changed = FxHashMap::default();
    for change in &checked.link_changes {
        let is_expected = change.before.reference == Reference::Expected;
        let comparison = Comparison { checked, old: &change.before, new: now, is_expected };
        if let Some(finding) = comparison.describe(change) {
            changed.entry(key(&finding)).or_insert(finding);
        }
    }
    for finding in findings.iter_mut() {
        finding.evidence.extend(changed.remove(&key(finding)).map(|change| change.summary));
    }
    findings.extend(changed.into_values());
}

/// The same for both directions of a cable.
fn key(finding: &Finding) -> (Kind, [Option<PortId>; 2]) {
    let ends = finding.ends.iter().copied();
    (finding.kind, [ends.clone().min(), ends.max()])
}

/// An end of the link that leads somewhere else in this cabling, and where to.
fn detour(cabling: &Cabling, ends: [PortId; 2]) -> Option<(PortId, PortId)> {
    ends.into_iter().find_map(|end| Some((end, cabling.peer(end)?)))
}

struct Comparison<'a> {
    checked: &'a Checked,
    old: &'a Cabling,
    new: &'a Cabling,
    /// Whether `old` is how it should be, rather than how it was.
    is_expected: bool,
}

impl Comparison<'_> {
    fn describe(&self, change: &LinkChange) -> Option<Finding> {
        let (finding, cabling) = match change.kind {
            ChangeKind::Gone => (self.missing(change.ends), self.old),
            ChangeKind::New => (self.unexpected(change.ends), self.new),
            _ => (self.slowed(change)?, self.old),
        };
        let places = change.ends.map(|end| Some((cabling.node(end.node)?, end.port)));
        let known = self.checked.known_problems.of_cable(places);
        let ignored_because = known.filter(|it| it.counters.is_none()).map(|it| it.comment);
        Some(Finding { ignored_because, ..finding })
    }

    fn name(&self, id: PortId) -> String {
        self.checked.node_name(id.node)
    }

    fn is_internal(&self, ends: [PortId; 2]) -> bool {
        ends.iter().any(|end| self.checked.node(end.node).is_some_and(Node::is_aggregation_node))
    }

    /// A finding that shows what each end is like now.
    fn finding(
        &self,
        (severity, kind): (Severity, Kind),
        ends: [PortId; 2],
        summary: String,
        [cause, action]: [&str; 2],
    ) -> Finding {
        let state = |end| match self.new.port(end) {
            Some(Port { peer: Some(peer), .. }) if !ends.contains(peer) => {
                format!("leads to {}", self.checked.label(*peer))
            }
            Some(port) => link_text(&port.link),
            None if self.new.node(end.node).is_some() => "no link".to_owned(),
            None => "not found".to_owned(),
        };
        let [cause, action] = if self.is_internal(ends) {
            ["This link lies inside the switch.", "Check that switch, and its SHARP settings."]
        } else {
            [cause, action]
        };
        Finding {
            severity,
            kind,
            ends: ends.into(),
            summary,
            evidence: ends.map(|end| format!("{}: {}", self.checked.label(end), state(end))).into(),
            cause: cause.into(),
            action: action.into(),
            counters: CounterSet::EMPTY,
            ignored_because: None,
            fresh: true,
            weight: ends.iter().filter(|&&end| self.checked.is_switch(end)).count() as f64,
        }
    }

    fn missing(&self, mut ends: [PortId; 2]) -> Finding {
        // What is still there comes first, since that is where to go and look.
        ends.sort_by_key(|&end| (self.new.port(end).is_none(), !self.checked.is_switch(end)));
        let [near, far] = ends;
        let is_gone = |end: PortId| self.new.lacks_node(end.node);
        let lost_switch =
            self.checked.is_switch(far) && (self.checked.is_switch(near) || is_gone(far));
        let severity = if lost_switch { Severity::Critical } else { Severity::Warning };
        let (summary, advice) = if let Some((end, now)) = detour(self.new, ends) {
            (
                format!(
                    "moved: {} now leads to {}",
                    self.checked.label(end),
                    self.checked.label(now)
                ),
                [
                    "The cable was moved, or the device at one end was replaced.",
                    "If that was not meant, put the cable back.",
                ],
            )
        } else if is_gone(near) && is_gone(far) {
            (
                format!("cannot be reached, because switch {} is gone", self.name(near)),
                ["The way to this link is cut.", "Bring the switch back first."],
            )
        } else if is_gone(far) && self.checked.is_switch(far) {
            (
                format!("switch {} is gone", self.name(far)),
                [
                    "The switch is off or hung, or every link to it is down.",
                    "Check the switch's power and console.",
                ],
            )
        } else if is_gone(far) {
            (
                format!("{} is gone", self.name(far)),
                [
                    "The host is off or rebooting, or its cable is out or dead.",
                    "Check that the host is up, then both plugs.",
                ],
            )
        } else {
            (
                "the link is gone".to_owned(),
                [
                    "The cable is out or dead, a port is disabled, or the far end is off.",
                    "Check that both ports are enabled, reseat both plugs, then swap the cable.",
                ],
            )
        };
        let mut finding = self.finding((severity, Kind::LinkMissing), ends, summary, advice);
        // A lost switch ranks above lost cables, and what is merely behind it below them.
        finding.weight += match (is_gone(near), is_gone(far) && self.checked.is_switch(far)) {
            (true, _) => -3.0,
            (false, true) => 3.0,
            (false, false) => 0.0,
        };
        finding
    }

    fn unexpected(&self, mut ends: [PortId; 2]) -> Finding {
        ends.sort_by_key(|&end| (self.old.port(end).is_none(), !self.checked.is_switch(end)));
        let far = ends[1];
        let summary = if let Some((end, before)) = detour(self.old, ends) {
            let verb = if self.is_expected { "should lead" } else { "led" };
            format!("moved: {} {verb} to {}", self.checked.label(end), self.checked.label(before))
        } else if self.old.lacks_node(far.node) {
            format!("{} has appeared", self.name(far))
        } else {
            "the link has appeared".to_owned()
        };
        let (severity, advice) = if self.is_expected {
            (
                Severity::Warning,
                [
                    "A cable is in the wrong port, or the expected topology is out of date.",
                    "Move the cable, or save the topology again.",
                ],
            )
        } else {
            let cause = "A cable was plugged in, or a node came up.";
            (Severity::Info, [cause, "Nothing, if that was expected."])
        };
        self.finding((severity, Kind::LinkUnexpected), ends, summary, advice)
    }

    fn slowed(&self, change: &LinkChange) -> Option<Finding> {
        let ChangeKind::Rate { before, now } = change.kind else { return None };
        let (ends, lost) = (change.ends, change.lost_bits_per_second()?);
        let (before, now) = (before.rate_name()?, now.rate_name()?);
        let summary = if self.is_expected {
            format!("runs at {now}; {before} is expected")
        } else {
            format!("slowed down from {before} to {now}")
        };
        let advice = [
            "The link trained at a lower rate, or its cable or settings were changed.",
            "Reseat both plugs and reset the port. If it stays slow, swap the cable.",
        ];
        let finding = self.finding((Severity::Warning, Kind::LinkDegraded), ends, summary, advice);
        Some(Finding { weight: lost, ..finding })
    }
}
