//! What happened, as JSON and as CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::csv::{inert, io_error, writer};
use crate::check::Nodes;
use crate::model::{Closure, PortId};
use crate::schema::{self, Layout};
use crate::view::history::History;

#[derive(Serialize)]
struct Document<'a> {
    from: Timestamp,
    to: Timestamp,
    covered: bool,
    events: Vec<EventRecord<'a>>,
    problems: &'a [String],
}

#[derive(Serialize)]
struct EventRecord<'a> {
    start: Timestamp,
    end: Option<Timestamp>,
    severity: &'static str,
    kind: &'static str,
    ends: Vec<PortId>,
    place: String,
    summary: &'a str,
    counters: BTreeMap<&'static str, u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    known_problem: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed: Option<Closure>,
}

pub(super) const END_COLUMNS: [&str; 6] =
    ["guid", "name", "port", "peer_guid", "peer_name", "peer_port"];

pub(super) fn end_cells(nodes: &Nodes, ends: &[PortId]) -> impl Iterator<Item = String> {
    let cells = |end: &PortId| {
        let name = nodes.get(end.node).map(|node| inert(&node.name())).unwrap_or_default();
        [end.node.to_string(), name, end.port.to_string()]
    };
    [0, 1].map(|index| ends.get(index).map(cells).unwrap_or_default()).into_iter().flatten()
}

pub fn json(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let events = history.events.iter().map(|it| EventRecord {
        start: it.start,
        end: it.end,
        severity: it.severity.name(),
        kind: it.kind.name(),
        ends: it.ends.clone(),
        place: history.place(it),
        summary: &it.summary,
        counters: it.counters.iter().map(|(counter, count)| (counter.name(), count)).collect(),
        known_problem: it.is_known_problem,
        closed: it.closed,
    });
    let ([from, to], problems) = (history.window, &*history.problems);
    let document =
        Document { from, to, covered: history.is_covered(), events: events.collect(), problems };
    schema::write_json(&document, Layout::Lines, out)
}

pub fn csv(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = writer(out);
    let header = ["start", "end", "severity", "kind"].into_iter().chain(END_COLUMNS);
    writer.write_record(header.chain(["summary", "counters"])).map_err(io_error)?;
    for it in &history.events {
        let end = it.end.map(|time| time.to_string()).unwrap_or_default();
        let first = [it.start.to_string(), end, it.severity.to_string(), it.kind.to_string()];
        let counters =
            Vec::from_iter(it.counters.iter().map(|(counter, count)| format!("{counter}={count}")));
        let row = first.into_iter().chain(end_cells(&history.nodes, &it.ends));
        writer
            .write_record(row.chain([inert(&it.summary), counters.join(" ")]))
            .map_err(io_error)?;
    }
    writer.flush()
}
