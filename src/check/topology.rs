//! Findings on links that are missing, unexpected or slower, and on adapters that were replaced.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::evidence::link_text;
use super::rules::INSIDE_A_SWITCH;
use super::{Checked, Finding, Kind, Severity};
use crate::model::text::count;
use crate::model::{Basis, CableId, Link, Node, Port, PortId, Scan};
use crate::state::{CaseKey, ChangeKind, Found, LinkChange, RETENTION, State};

/// How the fabric differs from the expected links, and from its own former ones.
pub fn findings(state: &State, checked: &Checked) -> Vec<Found> {
    let words =
        Wording { state, checked, now: &state.fabric, is_complete: state.fabric.found_all_nodes() };
    let expected = checked.expected.iter().flat_map(|it| &it.comparison.changes);
    let expected = expected.map(|&change| (change, Basis::Expected));
    let former = state.former_links.iter().map(|(cable, former)| {
        let kind = match state.fabric.link(cable.pair()) {
            Some(now) => ChangeKind::Rate { before: former.link, now },
            None => ChangeKind::Gone,
        };
        (LinkChange { kind, ends: cable.pair() }, Basis::FormerLink)
    });
    let new = state.changes.iter().filter(|change| change.kind == ChangeKind::New);
    let changes = Vec::from_iter(expected.chain(former).chain(new.map(|&it| (it, Basis::Event))));
    // An adapter may be away for many runs before its successor appears.
    let gone = changes.iter().filter(|(change, _)| change.kind == ChangeKind::Gone);
    let predecessors: FxHashMap<_, _> =
        gone.filter_map(|(it, _)| words.successor(it.ends)).map(|[old, new]| (new, old)).collect();

    let mut found = BTreeMap::new();
    for (change, basis) in changes {
        let LinkChange { kind, ends } = change;
        let replaced = ends.iter().find_map(|end| predecessors.get_key_value(end));
        let finding = match (kind, replaced) {
            (ChangeKind::Gone, _) if ends[0] == ends[1] => Some(words.down(ends[0])),
            (ChangeKind::Gone, _) if words.successor(ends).is_some() => None,
            (ChangeKind::Gone, _) if basis == Basis::FormerLink && words.is_given_up(ends) => None,
            (ChangeKind::Gone, _) => Some(words.missing(ends)),
            (ChangeKind::New | ChangeKind::Reached, Some((&new, &old))) => words.replaced(old, new),
            (ChangeKind::New, None) => Some(words.unexpected(ends, basis)),
            _ => words.slowed(&change, basis),
        };
        let Some(mut finding) = finding else { continue };
        (finding.ignored_because, finding.basis) = (checked.reason_to_ignore(&finding), basis);
        let since = state.former_links.get(&CableId::new(ends)).map(|former| former.since);
        let is_seen = state.scan.covers(&ends, |guid| checked.node(guid));
        // A link that should not be there needs no second finding for having appeared.
        let key = CaseKey::of(&Finding { severity: Severity::Info, ..finding.clone() });
        found.entry(key).or_insert(Found {
            first_seen: since.unwrap_or(state.now()),
            last_seen: is_seen.then_some(state.now()),
            ..Found::at(state.now(), finding)
        });
    }
    found.into_values().collect()
}

/// Whether a link is missing because a node has been gone for as long as anything is remembered.
/// A dead link between two nodes that are still there never expires.
pub fn has_expired(state: &State, cable: CableId) -> bool {
    let is_old = |since| state.clock.settled.duration_since(since) >= RETENTION;
    state.former_links.get(&cable).is_some_and(|former| is_old(former.since))
        && cable.ends().iter().any(|end| state.fabric.node(end.node).is_none())
}

/// An end of the link that leads somewhere else in this scan, and where to.
fn detour(scan: &Scan, ends: [PortId; 2]) -> Option<(PortId, PortId)> {
    ends.into_iter().find_map(|end| Some((end, scan.peer_of(end)?)))
}

struct Wording<'a> {
    state: &'a State,
    checked: &'a Checked,
    now: &'a Scan,
    /// Whether the last scan has found every node.
    is_complete: bool,
}

impl Wording<'_> {
    fn port(&self, id: PortId) -> Option<&Port> {
        self.now.port(id).map(|(_, port)| port)
    }

    fn is_gone(&self, end: PortId) -> bool {
        let is_cut_off =
            self.checked.expected.iter().any(|it| it.comparison.cut_off.contains(&end.node));
        // The state keeps a node until it is proven to be gone.
        let is_proven = self.is_complete || self.state.former_ports.node(end.node).is_some();
        self.now.node(end.node).is_none() && is_proven && !is_cut_off
    }

    /// Whether a link that is gone is no longer wanted: it has expired, or the expected links have
    /// no place for it. One that took a node with it may have been in use all the same.
    fn is_given_up(&self, ends: [PortId; 2]) -> bool {
        let is_as_expected = |&end: &PortId| {
            let expected = self.checked.expected.as_ref().map(|it| &it.links);
            let far = expected.filter(|it| it.link(ends).is_none()).and_then(|it| it.peer_of(end));
            far.is_some() && far == self.now.peer_of(end)
        };
        let unexpected =
            CaseKey::of(&Finding::new(Severity::Warning, Kind::LinkUnexpected, ends.into()));
        let was_a_fault =
            self.state.book.cases.get(&unexpected).is_some_and(|it| it.ignored_because.is_none());
        let has_both_nodes = ends.iter().all(|end| self.now.node(end.node).is_some());
        let is_unwanted = ends.iter().any(is_as_expected) || was_a_fault && has_both_nodes;
        is_unwanted || has_expired(self.state, CableId::new(ends))
    }

    /// For a missing link, its adapter's port and the port of another adapter that has taken both
    /// its name and its place.
    fn successor(&self, [a, b]: [PortId; 2]) -> Option<[PortId; 2]> {
        [(a, b), (b, a)].into_iter().find_map(|(switch, old)| {
            let new = self.now.peer_of(switch).filter(|new| new.port == old.port)?;
            let (before, after) = (self.checked.node(old.node)?, self.now.node(new.node)?);
            let is_linked = |node: &Node| node.ports.iter().any(|it| it.peer.is_some());
            let is_gone = !before.is_switch()
                && !old.node.is_stand_in()
                && !self.now.node(old.node).is_some_and(is_linked);
            // The node-name map goes by GUID, so it has no name yet for the new adapter.
            let is_namesake =
                before.own_name() == after.own_name() || before.name() == after.name();
            (is_gone && before.kind == after.kind && is_namesake).then_some([old, new])
        })
    }

    /// A port that has counted a link-down, where no scan has seen the link.
    fn down(&self, port: PortId) -> Finding {
        let state = self
            .port(port)
            .map(|it| format!("{}: {}", self.checked.label(port), link_text(&it.link)));
        Finding {
            summary: "went down and is down now".into(),
            evidence: Vec::from_iter(state),
            cause: "The far end is off, or the cable is out or dead.".into(),
            action: "Check the far end's power, then both plugs.".into(),
            ..Finding::new(Severity::Warning, Kind::LinkMissing, vec![port])
        }
    }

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
        let state = |end| match self.port(end) {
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
        let is_seen =
            |end: PortId| self.port(end).is_some() && !self.state.cut_off.contains(&end.node);
        // What is still there comes first, since that is where to go and look.
        ends.sort_by_key(|&end| (!is_seen(end), !self.checked.is_switch(end)));
        let [near, far] = ends;
        let is_gone = |end: PortId| self.is_gone(end);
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
        let ends = [self.now.peer_of(new)?, new];
        Some(self.finding((Severity::Info, Kind::AdapterReplaced), ends, summary, advice))
    }

    fn unexpected(&self, mut ends: [PortId; 2], basis: Basis) -> Finding {
        let expected = self.checked.expected.as_ref().filter(|_| basis == Basis::Expected);
        let (expected, is_expected) = (expected.map(|it| &*it.links), expected.is_some());
        let is_new = |end: PortId| match expected {
            Some(links) => links.node(end.node).is_none(),
            None => self.state.new_nodes.contains(&end.node),
        };
        let is_unplanned = |end| expected.is_some_and(|links| links.port(end).is_none());
        ends.sort_by_key(|&end| (is_new(end) || is_unplanned(end), !self.checked.is_switch(end)));
        let far = ends[1];
        let former = |end| {
            let gone = self.state.changes.iter().filter(|it| it.kind == ChangeKind::Gone);
            let [a, b] = gone.map(|it| it.ends).find(|ends| ends.contains(&end))?;
            Some((end, if a == end { b } else { a }))
        };
        let elsewhere = match expected {
            Some(links) => detour(links, ends),
            None => ends.into_iter().filter(|&end| !is_new(end)).find_map(former),
        };
        let summary = if let Some((end, before)) = elsewhere {
            let verb = if is_expected { "should lead" } else { "led" };
            format!("moved: {} {verb} to {}", self.checked.label(end), self.checked.label(before))
        } else if is_expected && self.checked.plan.is_some() {
            "the cable is not in the plan".to_owned()
        } else if is_new(far) {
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

    fn slowed(&self, change: &LinkChange, basis: Basis) -> Option<Finding> {
        let ChangeKind::Rate { before, now } = change.kind else { return None };
        let (ends, lost) = (change.ends, change.lost_bits_per_second()?);
        let former_bits_per_second = before.data_bits_per_second();
        let (before, now) = (before.rate_name()?, now.rate_name()?);
        let summary = if basis == Basis::Expected {
            format!("runs at {now}; {before} is expected")
        } else {
            format!("slowed down from {before} to {now}")
        };
        let is_too_slow = |end: &PortId| {
            let offered = self.port(*end).map(|it| it.link.supported).unwrap_or_default();
            let best = Link::active(offered.best_width(), offered.best_speed());
            best.data_bits_per_second().is_some_and(|it| Some(it) < former_bits_per_second)
        };
        let advice = match basis == Basis::Expected && ends.iter().any(is_too_slow) {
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
