//! Asks the store what happened.

use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use rustc_hash::FxHashSet;

use crate::model::text::{count, first_few};
use crate::model::{CableId, EventKind, Kind, Node, PortId, PortNumber, Selector};
use crate::state::{DAY, State};
use crate::store::past::{Detail, Past};
use crate::store::{Location, Store};
use crate::view::cables::{self, Cables, Sums};
use crate::view::history::{self, Episodes, History, LONGEST_PAUSE, Window};

/// Which cables a question is about. With nothing set, it is about all.
#[derive(Clone, Default)]
pub struct Subject {
    pub only: Vec<Selector>,
    /// These hosts' cables, and the links between them.
    pub hosts: Vec<Selector>,
}

/// The window of a question. One that reaches the present ends with the last scan, if that is recent.
pub fn window(past: &Past, state: &State, [from, to]: Window) -> Result<Window> {
    let now = Timestamp::now();
    let last = past.scans([now; 2])?.last().map(|scans| scans.last.max(state.now()));
    let last = last.filter(|&last| last >= from && now.duration_since(last) <= LONGEST_PAUSE);
    let to = if now.duration_since(to).as_secs() < 1 {
        last.unwrap_or(now.max(from)).min(to)
    } else {
        to
    };
    // The record has whole seconds.
    Ok([Timestamp::from_second(from.as_second())?, Timestamp::from_second(to.as_second())?])
}

/// The last month of these ports, whichever cables they had.
pub fn of_ports(location: &Location, ports: &[PortId]) -> Result<History> {
    let (store, state) = Store::read(location)?;
    let only = ports.iter().filter(|it| !it.node.is_stand_in()).map(|&it| Selector::of_port(it));
    let subject = Subject { only: only.collect(), hosts: Vec::new() };
    let now = Timestamp::now().max(state.now());
    store.ask(|past| history(past, &state, &subject, [now.checked_sub(30 * DAY)?, now]))
}

pub fn cables(past: &Past, state: &State, window: Window) -> Result<Cables> {
    let (scans, mut sums) = (past.scans(window)?, Sums::default());
    past.rises(window, Detail::Sums, |_| true, |rise| sums.add(rise))?;
    let [from, to] = window;
    let watched = match scans.first().zip(scans.last()) {
        Some((first, last)) => [first.first.clamp(from, to), last.last.clamp(from, to)],
        None => window,
    };
    Ok(Cables {
        window,
        is_covered: history::gaps(&scans, self::window(past, state, window)?).0.is_empty(),
        cables: sums.summaries(state, &past.events(window)?, [window, watched]),
        replaced: cables::replaced(state, window),
        nodes: past.cabling()?.names(state).into(),
    })
}

pub fn history(past: &Past, state: &State, subject: &Subject, window: Window) -> Result<History> {
    let (cabling, mut events) = (past.cabling()?, past.events(window)?);
    let nodes = Arc::new(cabling.names(state));
    let known = Vec::from_iter(nodes.iter());
    let subject =
        Subject { only: subject.only.iter().map(|it| state.bind(it)).collect(), ..subject.clone() };
    let mut problems = Vec::new();
    for selector in subject.only.iter().chain(&subject.hosts) {
        let has_port = |node: &Node| {
            (0..=node.port_count).any(|it| selector.allows_port(node, PortNumber(it)))
        };
        if !known.iter().any(|node| selector.matches_node(node) && has_port(node)) {
            bail!("the store knows of nothing that matches '{selector}'");
        }
        let absent = selector.hosts_not_among(known.iter().copied());
        if !absent.is_empty() {
            let (hosts, names) = (count(absent.len(), "host"), first_few(&absent));
            problems.push(format!("the store knows no node for {hosts} of '{selector}': {names}"));
        }
    }
    let is_host = |node: &Node| subject.hosts.iter().any(|host| host.matches_node(node));
    let missing = events.iter().filter(|it| it.kind == EventKind::Finding(Kind::LinkMissing));
    let missing = FxHashSet::from_iter(missing.filter_map(|event| event.cable()));
    let paths = match subject.hosts.is_empty() {
        true => FxHashSet::default(),
        false => cabling.paths((state, &nodes), is_host, window, &missing),
    };
    let is_wanted = |cable: CableId| {
        let mut ends = cable.ends().iter().filter_map(|end| nodes.get(end.node));
        subject.only.is_empty() && subject.hosts.is_empty()
            || paths.contains(&cable)
            || ends.any(|node| !node.is_switch() && is_host(node))
            || subject.only.iter().any(|selector| history::picks(&nodes, selector, cable))
    };
    events.retain(|event| event.cable().is_none_or(is_wanted));
    let told = events.into_iter().flat_map(|event| history::as_told(event, window));
    let (mut events, mut episodes) = (Vec::from_iter(told), Episodes::default());
    past.rises(window, Detail::Runs, is_wanted, |rise| episodes.add(rise))?;
    let (gaps, longest_gap) = history::gaps(&past.scans(window)?, window);
    events.extend(episodes.events().chain(gaps));
    events.sort_by(|a, b| {
        (a.start, a.end.is_none(), a.end, a.kind, &a.ends).cmp(&(
            b.start,
            b.end.is_none(),
            b.end,
            b.kind,
            &b.ends,
        ))
    });
    Ok(History { window, events, longest_gap, problems, nodes })
}
