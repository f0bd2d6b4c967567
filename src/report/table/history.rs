//! What happened, in order, under one line that answers the question.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::Style;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Options;
use super::findings::severity_badge;
use super::page::{BOLD, FAINT, Page};
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{Event, EventKind, Kind};
use crate::view::Verdict;
use crate::view::history::History;

/// Of the events of one kind that begin together, as when a switch dies, only so many are listed.
const MOST_ALIKE: usize = 8;

pub fn render(
    history: &History,
    zone: &TimeZone,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut page = Page::new(out, options);
    page.line(BOLD, &answer(history, zone))?;
    history.problems.iter().try_for_each(|problem| page.row("unknown", problem))?;
    for alike in history
        .events
        .chunk_by(|a, b| (a.start, a.kind, a.severity) == (b.start, b.kind, b.severity))
    {
        let (listed, rest) =
            alike.split_at(if options.all { alike.len() } else { alike.len().min(MOST_ALIKE) });
        for event in listed {
            page.gap();
            let (time, place) = (local(event.start, zone), history.place(event));

            page.entry(
                severity_badge(event.severity),
                Style::new(),
                &format!("{time}{}  {place}", length(event)),
            )?;
            let known = if event.is_known_problem { " (a known problem)" } else { "" };
            page.row("", &format!("{}: {}{known}", event.kind, event.summary))?;
        }
        if !rest.is_empty() {
            page.entry(
                (FAINT, ""),
                FAINT,
                &format!("and {} more like it; --all lists them", rest.len()),
            )?;
        }
    }
    Ok(())
}

fn local(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// An event's duration, such as `, for 10 min`. Increases get `, within 10 min`, since they happened at some
/// unknown time between two scans.
pub fn length(event: &Event) -> String {
    match event.end.map(|end| end.duration_since(event.start).unsigned_abs()) {
        None => ", still open".to_owned(),
        Some(Duration::ZERO) => String::new(),
        Some(time) if event.counters.is_empty() => format!(", for {}", span(time)),
        Some(time) => format!(", within {}", span(time)),
    }
}

fn answer(history: &History, zone: &TimeZone) -> String {
    let [from, to] = history.window;
    let when = format!(
        "from {} to {} {}",
        local(from, zone),
        local(to, zone),
        to.to_zoned_datetime(zone.clone()).strftime("%Z")
    );
    match history.verdict() {
        Verdict::Findings => {
            let gaps =
                if history.is_covered() { String::new() } else { format!(" {}", unseen(history)) };
            format!("TROUBLE {when}: {}.{gaps}", troubles(history))
        }
        Verdict::Incomplete => {
            format!("UNKNOWN {when}: no trouble is recorded. {}", unseen(history))
        }
        Verdict::Clean => {
            let apart = span(history.longest_gap.max(Duration::from_secs(1)));
            format!(
                "QUIET {when}: no link went down, lost packets, or was missing or slow. Scans cover all that time, at most {apart} apart."
            )
        }
    }
}

/// Such as `1 link went down, 2 links lost packets`.
pub fn troubles(history: &History) -> String {
    let what = |event: &Event| match event.kind {
        EventKind::Finding(Kind::LinkMissing | Kind::LinkNotActive) => {
            ["was missing", "were missing"]
        }
        EventKind::Finding(Kind::LinkDegraded) => ["was slow", "were slow"],
        EventKind::Finding(Kind::LinkDowned) => ["went down"; 2],
        EventKind::Finding(Kind::LinkErrors | Kind::UpstreamErrors) => ["took errors"; 2],
        _ => ["lost packets"; 2],
    };
    let troubles = history.events.iter().filter(|event| event.is_trouble());
    let troubles =
        Vec::from_iter(BTreeSet::from_iter(troubles.map(|event| (what(event), event.cable()))));
    let phrase = |alike: &[([&str; 2], _)]| {
        format!("{} {}", count(alike.len(), "link"), alike[0].0[usize::from(alike.len() > 1)])
    };
    Vec::from_iter(troubles.chunk_by(|a, b| a.0 == b.0).map(phrase)).join(", ")
}

/// A sentence on what the scans do not cover.
pub fn unseen(history: &History) -> String {
    let [from, to] = history.window;
    let (mut time, mut counted_until) = (Duration::ZERO, from);
    for gap in history.events.iter().filter(|event| event.kind == EventKind::NoScan) {
        let (start, end) = (gap.start.max(counted_until), gap.end.unwrap_or(to).min(to));
        time += end.duration_since(start).try_into().unwrap_or_default();
        counted_until = counted_until.max(end);
    }
    let unread = history.events.iter().filter(|event| event.kind == EventKind::Unread);
    match BTreeSet::from_iter(unread.map(|event| event.ends.first())).len() {
        _ if !time.is_zero() => format!("No scan covers {} of that time.", span(time)),
        0 if history.problems.is_empty() => "Scans do not cover all that time.".to_owned(),
        0 => "Some of the hosts are not known.".to_owned(),
        ports => format!("{} could not be read in that time.", count(ports, "port")),
    }
}
