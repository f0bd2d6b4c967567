//! What happened between two rounds, as lines for a log.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use jiff::Timestamp;

use crate::check::CheckedPort;
use crate::model::text::printable;
use crate::model::{Counter, Kind, Link, Manager, PortId, Read, Scan, Status, units};
use crate::state::{ChangeKind, LinkChange};
use crate::view::View;
use crate::view::history::History;

/// How many events of one kind a round lists. A clear of the whole subnet resets every port.
const FOLD_AFTER: usize = 16;

/// In the order in which a round lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    ScanFailed,
    ScanBack,
    ManagerLost,
    ManagerBack,
    /// One of many cables, which is new or worse.
    Incident,
    /// A single one, which is new or worse.
    Finding,
    LinkDown,
    /// Neither end can be seen to be down, but discovery no longer gets there.
    LinkLost,
    LinkUp,
    /// It went down and came back between two rounds.
    LinkBounced,
    RateChanged,
    CounterReset,
    ReadFailed,
    ReadBack,
    Resolved,
    Reloaded,
    Warning,
    /// From the store's record.
    Earlier,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::ScanFailed => "no scan",
            Self::ScanBack => "scanning",
            Self::ManagerLost => "manager lost",
            Self::ManagerBack => "manager back",
            Self::Incident => "incident",
            Self::Finding => "finding",
            Self::Reloaded => "reloaded",
            Self::Earlier => "earlier",
            Self::Resolved => "resolved",
            Self::LinkDown => "link down",
            Self::LinkLost => "unreachable",
            Self::LinkUp => "link up",
            Self::LinkBounced => "link bounced",
            Self::RateChanged => "rate changed",
            Self::CounterReset => "counter reset",
            Self::ReadFailed => "not read",
            Self::ReadBack => "read again",
            Self::Warning => "warning",
        }
    }

    pub fn is_good(self) -> bool {
        matches!(
            self,
            Self::ScanBack
                | Self::ManagerBack
                | Self::LinkUp
                | Self::ReadBack
                | Self::Resolved
                | Self::Reloaded
        )
    }
}

/// Something that changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// When the round that noticed it started.
    pub at: Timestamp,
    pub kind: EventKind,
    /// One line, safe for a terminal.
    pub text: String,
}

impl Event {
    pub fn new(at: Timestamp, kind: EventKind, text: &str) -> Self {
        Self { at, kind, text: printable(&text.replace('\n', ". ")).into_owned() }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.text)
    }
}

/// What is new in `now`, which was checked against the round `before`, if there was one.
pub fn since(before: Option<&View>, now: &View) -> Vec<Event> {
    let mut found = BTreeMap::<EventKind, Vec<String>>::new();
    let mut add = |(kind, text)| found.entry(kind).or_default().push(text);
    let is_new = |warning: &&String| before.is_none_or(|it| !it.warnings.contains(warning));
    now.warnings.iter().filter(is_new).for_each(|it| add((EventKind::Warning, it.clone())));
    let before = &before.unwrap_or(now).scan;
    match (before.manager == Manager::Missing, now.scan.manager == Manager::Missing) {
        (false, true) => add((EventKind::ManagerLost, "the subnet manager does not answer".into())),
        (true, false) => add((EventKind::ManagerBack, "the subnet manager answers".into())),
        _ => {}
    }
    let groups = now.incidents.iter().filter(|it| it.is_group() && !it.is_lifetime(now));
    for incident in groups.filter(|it| it.status(now) != Status::Ongoing) {
        add((EventKind::Incident, incident.headline(now, incident.summary(now))));
    }
    let singles = now.incidents.iter().filter(|it| !it.is_group()).flat_map(|it| it.members(now));
    for case in singles.filter(|it| !it.is_harmless() && it.status() != Status::Ongoing) {
        let (status, place) = (case.status(), now.place(case));
        add((
            EventKind::Finding,
            format!("{status} {} {} on {place}: {}", case.severity, case.kind, case.summary),
        ));
    }
    for finding in
        now.resolved.iter().filter(|it| !matches!(it.kind, Kind::LinkMissing | Kind::SubnetManager))
    {
        add((EventKind::Resolved, format!("{} on {}", finding.kind, now.place(finding))));
    }
    let changes = now.state.changes.iter();
    changes.clone().map(|change| link_change(now, change)).for_each(&mut add);
    let changed: HashSet<_> = changes.flat_map(|change| change.ends).collect();
    let steady =
        now.scan.links().map(|place| now.view(place)).filter(|it| !changed.contains(&it.id()));
    steady.filter_map(|port| bounce(now, port)).for_each(&mut add);
    now.judged_ports().filter_map(|port| reading(before, now, port)).for_each(&mut add);

    let mut events = Vec::new();
    for (kind, mut texts) in found {
        if texts.len() > FOLD_AFTER + 1 {
            let more = texts.drain(FOLD_AFTER..).len();
            texts.push(format!("and {} more", units::grouped(more as u64)));
        }
        events.extend(texts.iter().map(|text| Event::new(now.scan.started, kind, text)));
    }
    events
}

pub fn of_history(history: &History) -> impl Iterator<Item = Event> {
    history.events.iter().filter(|it| it.start >= history.window[0] && !it.is_gap()).map(|it| {
        let text = format!("{} on {}: {}", it.kind, history.place(it), it.summary);
        Event::new(it.start, EventKind::Earlier, &text)
    })
}

fn cable(now: &View, ends: [PortId; 2]) -> String {
    now.switch_first(ends).map(|end| now.label(end)).join(" to ")
}

fn link_change(now: &View, &LinkChange { kind, ends, .. }: &LinkChange) -> (EventKind, String) {
    let rate = |link: Link| link.rate_name().unwrap_or_else(|| "an unknown rate".into());
    let seen = ends.into_iter().filter_map(|end| now.port(end)).find(|it| it.has_known_peer());
    let name = cable(now, ends);
    match (kind, seen) {
        (ChangeKind::Rate { before, now }, _) => {
            (EventKind::RateChanged, format!("{name}, from {} to {}", rate(before), rate(now)))
        }
        (ChangeKind::New | ChangeKind::Reached, Some(port)) => {
            (EventKind::LinkUp, format!("{name}, at {}", rate(port.link)))
        }
        (ChangeKind::Gone, Some(_)) => (EventKind::LinkDown, name),
        _ => (EventKind::LinkLost, name),
    }
}

/// A link that is as it was, but has counted a link-down.
fn bounce(now: &View, port: CheckedPort) -> Option<(EventKind, String)> {
    let ends = [port.id(), port.peer?];
    let link_downs =
        ends.into_iter().filter_map(|end| now.port(end)?.rise(Counter::LinkDowned)).max();
    let times = match link_downs? {
        0 => return None,
        1 => "once".to_owned(),
        link_downs => units::grouped(link_downs) + " times",
    };
    Some((EventKind::LinkBounced, format!("{}, {times}", cable(now, ends))))
}

/// What is new about the reading of one port.
fn reading(before: &Scan, now: &View, port: CheckedPort) -> Option<(EventKind, String)> {
    let id = port.id();
    if let Some(increase) = port.increase.filter(|increase| !increase.reset.is_empty()) {
        let what =
            if increase.restarted() { "traffic too".into() } else { increase.reset.names(", ") };
        return Some((EventKind::CounterReset, format!("{} ({what})", now.label(id))));
    }
    let had_failed = before.port(id).is_some_and(|(_, old)| old.read == Read::Failed);
    match (had_failed, &port.read) {
        (false, Read::Failed) => Some((EventKind::ReadFailed, now.label(id))),
        (true, Read::Ok(_)) => Some((EventKind::ReadBack, now.label(id))),
        _ => None,
    }
}
