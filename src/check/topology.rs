//! Words the link changes as findings: links that are missing, unexpected or slower, and adapters
//! that were replaced.

use rustc_hash::FxHashMap;

use super::evidence::link_text;
use super::rules::INSIDE_A_SWITCH;
use super::{Checked, Finding, Kind, Severity};
use crate::history::{Cabling, ChangeKind, FindingLog, LinkChange, Reference};
use crate::model::text::count;
use crate::model::{Link, Port, PortId};

/// Adds a finding for each change, or a line of evidence if its cable has one of that kind already.
///
/// `now` is the cabling of the checked scan.
pub fn add_findings(
    checked: &Checked,
    now: &Cabling,
    earlier: &FindingLog,
    findings: &mut Vec<Finding>,
) {
    let words = Wording { checked, now };
    // An adapter may be away for many runs before its successor appears.
    let predecessors: FxHashMap<_, _> = lost_links(&checked.link_changes, earlier)
        .filter_map(|ends| successor(checked, now, ends))
        .map(|[old, new]| (new, old))
        .collect();
    let mut changed = FxHashMap::default();
    for change in &checked.link_changes {
        let is_expected = change.before.reference == Reference::Expected;
        let replaced = change.ends.iter().find_map(|end| predecessors.get_key_value(end));
        let finding = match (change.kind, replaced) {
            (ChangeKind::Gone, _)
                if !is_expected && checked.mending.explains(change.ends, checked.scan.started) =>
            {
                None
            }
            (ChangeKind::Gone, _) => match successor(checked, now, change.ends) {
                Some([old, new]) => words.replaced(old, new),
                None => {
                    Some(Finding { is_only_expected: is_expected, ..words.missing(change.ends) })
                }
            },
            (ChangeKind::New, Some((&new, &old))) => words.replaced(old, new),
            (ChangeKind::New, None) => Some(words.unexpected(change)),
            _ => words.slowed(change),
        };
        if let Some(mut finding) = finding {
            finding.ignored_because = checked.reason_to_ignore(&finding);
            changed.entry(finding.key()).or_insert(finding).is_only_expected &= is_expected;
        }
    }
    for finding in findings.iter_mut() {
        if let Some(change) = changed.remove(&finding.key()) {
            finding.former_bits_per_second = change.former_bits_per_second;
            finding.evidence.push(change.summary);
        }
    }
    findings.extend(changed.into_values());
}

/// The links that are missing since an earlier run, and then those that this one finds gone.
fn lost_links(changes: &[LinkChange], earlier: &FindingLog) -> impl Iterator<Item = [PortId; 2]> {
    let gone = changes.iter().filter(|change| change.kind == ChangeKind::Gone);
    earlier.missing_links().chain(gone.map(|it| it.ends))
}

/// For each end of those links, the other end.
pub fn lost_peers(changes: &[LinkChange], earlier: &FindingLog) -> FxHashMap<PortId, PortId> {
    lost_links(changes, earlier).flat_map(|[a, b]| [(a, b), (b, a)]).collect()
}

/// For a missing link, its adapter's port and the port of another adapter that has taken both its
/// name and its place.
pub fn successor(checked: &Checked, now: &Cabling, [a, b]: [PortId; 2]) -> Option<[PortId; 2]> {
    [(a, b), (b, a)].into_iter().find_map(|(switch, old)| {
        let new = now.peer(switch).filter(|new| new.port == old.port)?;
        let (before, after) = (checked.node(old.node)?, now.node(new.node)?);
        let is_gone =
            !before.is_switch() && !old.node.is_stand_in() && now.node(old.node).is_none();
        // The node-name map goes by GUID, so it has no name yet for the new adapter.
        let is_namesake = before.description == after.description || before.name() == after.name();
        (is_gone && before.kind == after.kind && is_namesake).then_some([old, new])
    })
}

/// The finding for a link that `now` is proven to lack.
pub fn missing(checked: &Checked, now: &Cabling, ends: [PortId; 2]) -> Finding {
    Wording { checked, now }.missing(ends)
}

/// An end of the link that leads somewhere else in this cabling, and where to.
fn detour(cabling: &Cabling, ends: [PortId; 2]) -> Option<(PortId, PortId)> {
    ends.into_iter().find_map(|end| Some((end, cabling.peer(end)?)))
}

struct Wording<'a> {
    checked: &'a Checked,
    now: &'a Cabling,
}

impl Wording<'_> {
    fn name(&self, id: PortId) -> String {
        self.checked.node_name(id.node)
    }

    fn is_internal(&self, ends: [PortId; 2]) -> bool {
        let [a, b] = ends.map(|end| self.checked.node(end.node));
        a.zip(b).is_some_and(|(a, b)| a.is_joined_inside(b))
    }

    /// A finding that shows what each end is like now.
    fn finding(
        &self,
        (severity, kind): (Severity, Kind),
        ends: [PortId; 2],
        summary: String,
        [cause, action]: [&str; 2],
    ) -> Finding {
        let state = |end| match self.now.port(end) {
            Some(Port { peer: Some(peer), .. }) if !ends.contains(peer) => {
                format!("leads to {}", self.checked.label(*peer))
            }
            Some(port) => link_text(&port.link),
            None if self.now.node(end.node).is_some() => "no link".to_owned(),
            None => "not found".to_owned(),
        };
        let [cause, action] =
            if self.is_internal(ends) { INSIDE_A_SWITCH } else { [cause, action] };
        Finding {
            summary,
            evidence: ends.map(|end| format!("{}: {}", self.checked.label(end), state(end))).into(),
            cause: cause.into(),
            action: action.into(),
            weight: ends.iter().filter(|&&end| self.checked.is_switch(end)).count() as f64,
            ..Finding::new(severity, kind, ends.into())
        }
    }

    fn missing(&self, mut ends: [PortId; 2]) -> Finding {
        // What is still there comes first, since that is where to go and look.
        ends.sort_by_key(|&end| (self.now.port(end).is_none(), !self.checked.is_switch(end)));
        let [near, far] = ends;
        let is_gone = |end: PortId| self.now.lacks_node(end.node);
        let lost_switch =
            self.checked.is_switch(far) && (self.checked.is_switch(near) || is_gone(far));
        let severity = if lost_switch { Severity::Critical } else { Severity::Warning };
        let (summary, advice) = if let Some((end, now)) = detour(self.now, ends) {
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
        } else if far.node.is_stand_in() {
            let absent =
                ends.iter().filter(|end| end.node.is_stand_in()).map(|&end| self.name(end));
            (
                format!("nothing on the fabric is named {}", Vec::from_iter(absent).join(" or ")),
                [
                    "It is off or not cabled yet, or the plan has another name for it.",
                    "Check its power, its name and both plugs.",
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
        } else if let (true, others @ 1..) =
            (is_gone(far), self.checked.nodes.adapters_beside(far.node).len())
        {
            let others = count(others, "other adapter");
            (
                format!("{} is gone, though its host is up with {others}", self.name(far)),
                [
                    "The cable is out or dead, or this adapter has failed.",
                    "Reseat both plugs, then swap the cable. If the host no longer lists the adapter, check its PCI slot.",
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

    fn replaced(&self, old: PortId, new: PortId) -> Option<Finding> {
        let summary = format!("the adapter was replaced: it was {}, and is {}", old.node, new.node);
        let advice = [
            "Another adapter has the same name and the same place.",
            "Update whatever lists the old GUID, such as the node-name map or the expected topology.",
        ];
        let ends = [self.now.peer(new)?, new];
        Some(self.finding((Severity::Info, Kind::AdapterReplaced), ends, summary, advice))
    }

    fn unexpected(&self, change: &LinkChange) -> Finding {
        let (old, mut ends) = (&*change.before, change.ends);
        let is_expected = old.reference == Reference::Expected;
        ends.sort_by_key(|&end| (old.port(end).is_none(), !self.checked.is_switch(end)));
        let far = ends[1];
        let summary = if let Some((end, before)) = detour(old, ends) {
            let verb = if is_expected { "should lead" } else { "led" };
            format!("moved: {} {verb} to {}", self.checked.label(end), self.checked.label(before))
        } else if is_expected && self.checked.plan.is_some() {
            "the cable is not in the plan".to_owned()
        } else if old.lacks_node(far.node) {
            format!("{} has appeared", self.name(far))
        } else {
            "the link has appeared".to_owned()
        };
        let (severity, advice) = if is_expected {
            (
                Severity::Warning,
                [
                    "A cable is in the wrong port, or the expected topology is out of date.",
                    "Move the cable, or bring the file for --expect up to date.",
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
        let former_bits_per_second = before.data_bits_per_second();
        let (before, now) = (before.rate_name()?, now.rate_name()?);
        let summary = if change.before.reference == Reference::Expected {
            format!("runs at {now}; {before} is expected")
        } else {
            format!("slowed down from {before} to {now}")
        };
        let is_too_slow = |end: &PortId| {
            let offered = self.now.port(*end).map(|it| it.link.supported).unwrap_or_default();
            let best = Link::active(offered.best_width(), offered.best_speed());
            best.data_bits_per_second().is_some_and(|it| Some(it) < former_bits_per_second)
        };
        let advice = match change.before.reference == Reference::Expected
            && ends.iter().any(is_too_slow)
        {
            true => [
                "One end does not offer the expected rate.",
                "Check the expected rate, which is that of one port and not of a twin-port module. Then check the models of the devices and of the cable.",
            ],
            false => [
                "The link trained at a lower rate, or its cable or settings were changed.",
                "Reseat both plugs and reset the port. If it stays slow, swap the cable.",
            ],
        };
        let finding = self.finding((Severity::Warning, Kind::LinkDegraded), ends, summary, advice);
        Some(Finding { weight: lost, former_bits_per_second, ..finding })
    }
}
