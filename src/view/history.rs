//! What happened in some time, and whether the scans cover that time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashSet;

use super::Verdict;
use super::events::Rise;
use crate::check::Nodes;
use crate::graph::links_between;
use crate::model::Counter::{self, *};
use crate::model::text::count;
use crate::model::units::grouped;
use crate::model::{
    CableId, CounterSet, Counts, Event, EventKind, Group, Kind, Link, Node, PortId, Scan, Selector,
    Severity,
};
use crate::state::State;

/// Counters run on between scans, so a scan every hour still covers the time. A longer pause does not.
pub const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(70);

/// Increases with a shorter pause between them are one event.
const SAME_EVENT: SignedDuration = SignedDuration::from_mins(10);

/// What shows that a link went down or lost packets.
const LOSSES: CounterSet = CounterSet::of(&[
    LinkDowned,
    LinkRecoveries,
    ReceiveErrors,
    RemotePhysicalErrors,
    TransmitDiscards,
    IntegrityErrors,
    ExcessiveOverruns,
]);

/// From and to.
pub type Window = [Timestamp; 2];

/// A cable of the record, with the times at which scans first found it and last missed it.
#[derive(Clone, Copy, Debug)]
pub struct RecordedCable {
    pub id: CableId,
    /// `None` if it has been there from the start.
    pub appeared: Option<Timestamp>,
    pub gone: Option<Timestamp>,
}

/// The cables and the nodes that the record tells of. The nodes have no ports.
pub struct Cabling {
    pub cables: Vec<RecordedCable>,
    pub nodes: Vec<Node>,
}

/// The whole scans of one hour.
#[derive(Clone, Copy, Debug)]
pub struct Scans {
    pub first: Timestamp,
    pub last: Timestamp,

    pub longest_gap: Duration,
}

/// The answer to "what happened?".
#[derive(Clone, Debug)]
pub struct History {
    pub window: Window,
    /// In order of their start. The times without scans are among them.
    pub events: Vec<Event>,
    /// The longest time between two scans, outside those.
    pub longest_gap: Duration,
    /// What was asked for and is not known.
    pub problems: Vec<String>,
    pub nodes: Arc<Nodes>,
}

impl Cabling {
    pub fn names(&self, state: &State) -> Nodes {
        let recorded = Scan { nodes: self.nodes.clone(), ..Scan::default() };
        Nodes::new(
            Arc::clone(&state.fabric),
            vec![Arc::clone(&state.former_ports), recorded.into()],
        )
    }

    /// The cables between switches on the shortest paths between these hosts, as they were cabled
    /// at either end of a window. The `missing` cables count as being there.
    pub fn paths(
        &self,
        (state, nodes): (&State, &Nodes),
        is_host: impl Fn(&Node) -> bool,
        window: Window,
        missing: &FxHashSet<CableId>,
    ) -> FxHashSet<CableId> {
        let mut cables = self.cables.clone();
        // Of two cables in one port, the one that came later counts.
        cables.sort_by_key(|it| (it.gone.is_none(), it.appeared));
        let recorded = FxHashSet::from_iter(cables.iter().map(|it| it.id));
        let unchanged =
            state.fabric.all_links().map(CableId::new).filter(|it| !recorded.contains(it));
        let paths_at = |time: Timestamp, unchanged: &mut dyn Iterator<Item = CableId>| {
            let has_come = |it: &&RecordedCable| it.appeared <= Some(time);
            let (there, gone): (Vec<&RecordedCable>, Vec<_>) = cables
                .iter()
                .filter(has_come)
                .partition(|it| it.gone.is_none_or(|gone| gone >= time));
            let mut then = Vec::from_iter(gone.into_iter().filter(|it| missing.contains(&it.id)));
            let start = then.len();
            then.extend(there);
            then[start..].sort_by_key(|it| it.appeared);
            let scan = cabled(nodes, unchanged.chain(then.iter().map(|it| it.id)));
            let adapters =
                Vec::from_iter(scan.nodes.iter().filter(|it| !it.is_switch() && is_host(it)));
            let ends = links_between(&scan, &adapters).into_iter();
            Vec::from_iter(ends.filter_map(|end| Some(CableId::new([end, scan.peer_of(end)?]))))
        };
        let unchanged = Vec::from_iter(unchanged);
        window.into_iter().flat_map(|time| paths_at(time, &mut unchanged.iter().copied())).collect()
    }
}

fn cabled(nodes: &Nodes, cables: impl Iterator<Item = CableId>) -> Scan {
    let mut all = BTreeMap::new();
    for (near, far) in cables.map(CableId::pair).flat_map(|[a, b]| [(a, b), (b, a)]) {
        let Some(node) = nodes.get(near.node).filter(|_| near != far) else { continue };
        let port = all
            .entry(near.node)
            .or_insert_with(|| node.with_ports(Vec::new()))
            .port_or_insert(near.port);
        (port.peer, port.link) = (Some(far), Link::active(None, None));
    }
    Scan { nodes: all.into_values().collect(), ..Scan::default() }
}

/// Whether a selector picks either end of a cable.
pub fn picks(nodes: &Nodes, selector: &Selector, cable: CableId) -> bool {
    cable
        .ends()
        .iter()
        .any(|end| nodes.get(end.node).is_some_and(|it| selector.matches_port(it, end.port)))
}

/// The kind of finding that rests on a counter.
pub fn kind_of(counter: Counter) -> Kind {
    match counter.parent().unwrap_or(counter) {
        LinkDowned => Kind::LinkDowned,
        RemotePhysicalErrors => Kind::UpstreamErrors,
        TransmitWait => Kind::Congestion,
        TransmitDiscards | Vl15Dropped | Qp1Dropped => Kind::Discards,
        it if CounterSet::LINE_ERRORS.contains(it) || it.group() == Group::Fec => Kind::LinkErrors,
        _ => Kind::Configuration,
    }
}

/// Joins each cable's increases into events.
#[derive(Default)]
pub struct Episodes(BTreeMap<(CableId, Kind), Vec<Episode>>);

struct Episode {
    window: Window,
    severity: Severity,
    counts: [Counts; 2],
}

impl Episodes {
    /// They may come in any order within an hour.
    pub fn add(&mut self, rise: Rise) {
        let episodes = self.0.entry((rise.cable, kind_of(rise.counter))).or_default();
        let mut joined = Episode {
            window: [rise.start, rise.end],
            severity: rise.severity,
            counts: Default::default(),
        };
        joined.counts[usize::from(rise.port != rise.cable.pair()[0])]
            .extend([(rise.counter, rise.count)]);
        let is_near = |it: &mut Episode| {
            rise.start.duration_since(it.window[1]).max(it.window[0].duration_since(rise.end))
                <= SAME_EVENT
        };
        for near in episodes.extract_if(.., is_near) {
            joined.window =
                [joined.window[0].min(near.window[0]), joined.window[1].max(near.window[1])];
            joined.severity = joined.severity.max(near.severity);
            joined
                .counts
                .iter_mut()
                .zip(&near.counts)
                .for_each(|(all, more)| all.extend(more.iter()));
        }
        episodes.push(joined);
    }

    pub fn events(self) -> impl Iterator<Item = Event> {
        let all = self.0.into_iter();
        all.flat_map(|((cable, kind), episodes)| {
            episodes.into_iter().map(move |it| it.event(cable, kind))
        })
    }
}

impl Episode {
    fn event(self, cable: CableId, kind: Kind) -> Event {
        let mut ends: Vec<PortId> = cable.ends().into();
        if self.counts[1].sum() > self.counts[0].sum() {
            ends.reverse();
        }
        let [near, far] = &self.counts;
        let counters: Counts = match kind {
            // Both ends count the same link-downs.
            Kind::LinkDowned => [(LinkDowned, near.sum().max(far.sum()))].into_iter().collect(),
            _ => near.iter().chain(far.iter()).collect(),
        };
        let each = Vec::from_iter(
            counters.iter().map(|(counter, count)| format!("{counter} +{}", grouped(count))),
        );
        let summary = match kind {
            Kind::LinkDowned => format!("went down {}", count(counters.sum() as usize, "time")),
            _ => each.join(", "),
        };
        let event = Event::at(self.window[0], EventKind::Finding(kind), ends, summary);
        Event { end: Some(self.window[1]), severity: self.severity, counters, ..event }
    }
}

/// An event of the table `events` as a window shows it. A finding on errors stays open for a day
/// after them, so only its opening and its closing are told. Harmless lasting states are left out.
pub fn as_told(event: Event, [from, to]: Window) -> Vec<Event> {
    let is_within = |time: &Timestamp| (from..=to).contains(time);
    if event.counters.is_empty() {
        let is_lasting = !is_within(&event.start) && !event.end.as_ref().is_some_and(is_within);
        let is_harmless =
            event.severity == Severity::Info && matches!(event.kind, EventKind::Finding(_));
        return Vec::from_iter((!is_lasting || !is_harmless).then_some(event));
    }
    let at = |time, summary| Event {
        is_known_problem: event.is_known_problem,
        ..Event::at(time, event.kind, event.ends.clone(), summary)
    };
    let opened = Some(event.start).filter(is_within).map(|time| Event {
        severity: event.severity,
        ..at(time, format!("a finding opened: {}", event.summary))
    });
    let closed = event.end.filter(is_within).map(|time| {
        let why = event.closed.map(|why| format!(" as {why}")).unwrap_or_default();
        Event { closed: event.closed, ..at(time, format!("the finding closed{why}")) }
    });
    opened.into_iter().chain(closed).collect()
}

/// The parts of a window that no scans cover, and the longest time between the scans of the rest.
pub fn gaps(scans: &[Scans], [from, to]: Window) -> (Vec<Event>, Duration) {
    let gap = |start: Timestamp, end: Timestamp, why: &str| {
        let event = Event::at(start.max(from), EventKind::NoScan, Vec::new(), why.into());
        (start < to && end > from).then_some(Event { end: Some(end.min(to)), ..event })
    };
    let Some((first, last)) = scans.first().zip(scans.last()) else {
        let event =
            Event::at(from, EventKind::NoScan, Vec::new(), "no whole scan is recorded".into());
        return (vec![Event { end: Some(to), ..event }], Duration::ZERO);
    };
    let mut gaps = Vec::from_iter(gap(Timestamp::MIN, first.first, "the record begins later"));
    let mut longest = scans.iter().map(|it| it.longest_gap).max().unwrap_or_default();
    for [earlier, later] in scans.array_windows() {
        match later.first.duration_since(earlier.last) {
            pause if pause > LONGEST_PAUSE => {
                gaps.extend(gap(earlier.last, later.first, "no scan ran"))
            }
            pause => longest = longest.max(pause.unsigned_abs()),
        }
    }
    gaps.extend(gap(last.last, Timestamp::MAX, "no scan has run since"));
    (gaps, longest)
}

impl Event {
    /// Whether a link went down, lost packets, or was missing or slow.
    pub fn is_trouble(&self) -> bool {
        use Kind::*;
        let EventKind::Finding(kind) = self.kind else { return false };
        let is_notable = self.severity > Severity::Info && !self.is_known_problem;
        match self.counters.is_empty() {
            true => is_notable && matches!(kind, LinkMissing | LinkDegraded | LinkNotActive),
            false => !self.counters.only(LOSSES).is_empty() || is_notable && kind != Congestion,
        }
    }

    pub fn is_gap(&self) -> bool {
        matches!(self.kind, EventKind::NoScan | EventKind::Unread)
    }
}

impl History {
    pub fn is_covered(&self) -> bool {
        self.problems.is_empty() && !self.events.iter().any(Event::is_gap)
    }

    pub fn verdict(&self) -> Verdict {
        match (self.events.iter().any(Event::is_trouble), self.is_covered()) {
            (true, _) => Verdict::Findings,
            (false, false) => Verdict::Incomplete,
            (false, true) => Verdict::Clean,
        }
    }

    pub fn place(&self, event: &Event) -> String {
        match event.kind {
            EventKind::Finding(kind) => self.nodes.place_name(kind, &event.ends),
            _ => self.nodes.cable_name(&event.ends),
        }
    }
}
