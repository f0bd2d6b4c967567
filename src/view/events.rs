//! What the last scan of a state adds to the record.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::model::Counter::{self, LinkDowned, TransmitWait};
use crate::model::text::count;
use crate::model::{
    Basis, CableId, CounterSet, Event, EventKind, Guid, Kind, Link, Node, PortId, Repair, Scan,
    Severity,
};
use crate::state::{Case, ChangeKind, State};

/// Another tool may clear the whole subnet every minute, so more resets than this are one event.
const MOST_RESETS: usize = 256;

/// What one counter of one port rose by between two readings.
#[derive(Clone, Copy, Debug)]
pub struct Rise {
    pub cable: CableId,
    pub port: PortId,
    pub counter: Counter,
    pub count: u64,
    pub start: Timestamp,
    pub end: Timestamp,
    /// That of the open finding on this counter.
    pub severity: Severity,
}

/// The increases of error counters, and of PortXmitWait where it is high enough to be reported.
pub fn rises(state: &State) -> Vec<Rise> {
    let open =
        state.book.cases.values().filter(|case| case.closed.is_none() && case.is_on_errors());
    let mut by_cable = BTreeMap::<_, Vec<&Case>>::new();
    open.clone().for_each(|case| by_cable.entry(case.cable()).or_default().push(case));
    let rise = |cable, port, (counter, count), span| {
        let cases = by_cable.get(&Some(cable)).into_iter().flatten();
        let cases = cases.filter(|it| it.counters.contains(counter) && !it.is_lifetime);
        let severity = cases.map(|case| case.severity).max().unwrap_or(Severity::Info);
        let end = state.read_at(port).unwrap_or(state.now());
        let start = end.checked_sub::<std::time::Duration>(span).unwrap_or(end);
        Rise { cable, port, counter, count, start, end, severity }
    };
    let mut rises = Vec::new();
    for (cable, period) in state.counted.iter() {
        for (port, tally) in period.tallies(*cable) {
            let errors = tally.counts.iter().filter(|it| !CounterSet::ROUTINE.contains(it.0));
            rises.extend(errors.map(|counted| rise(*cable, port, counted, tally.span)));
        }
    }
    let congested = open.filter(|it| it.kind == Kind::Congestion && it.last_seen >= state.now());
    rises.extend(congested.filter_map(|case| {
        let increase = state.increases.get(case.ends.first()?)?;
        let ticks = increase.get(TransmitWait).filter(|&ticks| ticks > 0)?;
        Some(rise(case.cable()?, case.ends[0], (TransmitWait, ticks), increase.span))
    }));
    rises
}

/// Whether a case is an event of its own. The others are told by the increases that they rest on.
fn is_recorded(case: &Case) -> bool {
    let is_in_rises = case.is_harmless() && case.is_on_errors() && case.kind != Kind::LinkBer;
    !is_in_rises && !case.is_on_totals() && case.kind != Kind::CountersReset
}

/// What goes on or has just ended, each with a text that tells it from all else on its cable.
pub fn standing(state: &State) -> impl Iterator<Item = (String, Event)> {
    let cases = state.book.cases.iter().filter(|(_, case)| is_recorded(case));
    let cases = cases.filter(|(_, case)| case.basis != Basis::Event);
    let cases = cases.map(|(key, case)| (key.subject(), of_case(case)));
    // A scan that was stopped has not tried most of the ports that it did not read.
    let unread = state.unread.iter().filter(|_| !state.scan.was_stopped()).map(|&id| {
        let ends = [id].into_iter().chain(state.fabric.peer_of(id)).collect();
        let summary = if state.cut_off.contains(&id.node) {
            "was cut off from the scanning host"
        } else {
            "could not be read"
        };
        let event = Event::at(state.now(), EventKind::Unread, ends, summary.into());
        (format!("unread {}:{}", id.node, id.port), Event { end: None, ..event })
    });
    cases.chain(unread)
}

pub fn of_case(case: &Case) -> Event {
    Event {
        start: case.first_seen,
        end: case.closed.map(|(_, at)| at),
        severity: case.peak.severity,
        kind: EventKind::Finding(case.kind),
        ends: case.ends.clone(),
        summary: case.summary.clone(),
        counters: if case.is_on_errors() { case.totals.clone() } else { Default::default() },
        is_known_problem: case.ignored_because.is_some(),
        closed: case.closed.map(|(why, _)| why),
    }
}

/// What has happened between the last two scans, and is over.
pub fn passed(state: &State) -> Vec<Event> {
    let event = |kind, ends, summary| Event::at(state.now(), kind, ends, summary);
    let cases =
        state.book.cases.values().filter(|it| it.basis == Basis::Event && it.closed.is_none());
    // The return of a missing link ends that link's event, and needs no other.
    let missing = state.book.cases.values().filter(|case| case.kind == Kind::LinkMissing);
    let missing = BTreeSet::from_iter(missing.map(|case| case.cable()));
    let cases =
        cases.filter(|case| case.first_seen >= state.now() && !missing.contains(&case.cable()));
    let mut events =
        Vec::from_iter(cases.map(|it| Event { end: Some(it.first_seen), ..of_case(it) }));
    let noticed = state
        .repairs
        .iter()
        .rev()
        .take_while(|it| state.now().duration_since(it.at).as_millis() == 1);
    events.extend(noticed.filter(|it| it.is_noticed).flat_map(|it| of_repair(state, it)));
    for change in &state.changes {
        if let ChangeKind::Rate { before, now } = change.kind {
            let rate = |link: Link| link.rate_name().unwrap_or_else(|| "an unknown rate".into());
            let summary = format!("went from {} to {}", rate(before), rate(now));
            events.push(event(EventKind::RateChanged, change.ends.into(), summary));
        }
    }
    let restarts =
        state.counted.iter().filter(|(_, it)| it.has_come || it.counts().get(LinkDowned) > 0);
    let restarts = restarts.flat_map(|(cable, period)| period.tallies(*cable));
    let mut restarts = Vec::from_iter(restarts.filter(|(_, it)| it.restarts > 0).map(|it| it.0));
    restarts.sort();
    let ends = |id: PortId| Vec::from_iter([id].into_iter().chain(state.fabric.peer_of(id)));
    let restart = |&id| event(EventKind::Restart, ends(id), "its node restarted".into());
    events.extend(restarts.iter().map(restart));

    let resets = state.increases.iter().map(|(&id, it)| (id, it.reset & CounterSet::ERROR_EVENTS));
    let resets =
        resets.filter(|(id, reset)| !reset.is_empty() && restarts.binary_search(id).is_err());
    let (resets, kind) = (BTreeMap::from_iter(resets), EventKind::Finding(Kind::CountersReset));
    let summary = "another tool or a restart reset the counters";
    if resets.len() > MOST_RESETS {
        events.push(event(
            kind,
            Vec::new(),
            format!("{summary} of {}", count(resets.len(), "port")),
        ));
    } else {
        events.extend(resets.into_keys().map(|id| event(kind, ends(id), summary.into())));
    }
    events
}

/// One event for each cable of a repair.
pub fn of_repair(state: &State, repair: &Repair) -> Vec<Event> {
    let name = |node: Guid| state.node(node).map_or(node.to_string(), Node::label);
    let text = repair.text(|end| format!("{} port {}", name(end.node), end.port));
    let cables = [&repair.ends, &repair.with].into_iter().filter(|ends| !ends.is_empty());
    cables.map(|ends| Event::at(repair.at, EventKind::Repair, ends.clone(), text.clone())).collect()
}

/// One event for a clear, and one for each port that had errors.
pub fn of_clearing(scan: &Scan, cleared: impl Iterator<Item = (PortId, CounterSet)>) -> Vec<Event> {
    let event = |ends, summary| Event::at(scan.started, EventKind::Cleared, ends, summary);
    let cleared = Vec::from_iter(cleared.filter(|(_, counters)| !counters.is_empty()));
    let of_port = |&(id, counters): &(PortId, CounterSet)| {
        let (_, port) = scan.port(id)?;
        let had_errors =
            (counters & CounterSet::ERROR_EVENTS).filter(|it| port.total(it) > Some(0));
        let ends = [id].into_iter().chain(port.peer).collect();
        (!had_errors.is_empty())
            .then(|| event(ends, format!("ibsweep cleared {}", had_errors.names(", "))))
    };
    let of_all = format!("ibsweep cleared counters of {}", count(cleared.len(), "port"));
    let of_all = (!cleared.is_empty()).then(|| event(Vec::new(), of_all));
    of_all.into_iter().chain(cleared.iter().filter_map(of_port)).collect()
}
