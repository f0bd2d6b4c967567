//! The rows from which the page draws its timeline and its charts. Times are seconds since 1970.

use jiff::Timestamp;
use serde::Serialize;

use super::data::{Builder, Exact, PortRef, Text};
use crate::model::{Event, EventKind, Measure, PortId, Sample, Severity};
use crate::report::table::{cables, history};
use crate::view::chart::{Chart, SCALES};
use crate::view::retrospect::Retrospect;

const WEEK_SECONDS: i64 = 7 * 86_400;
/// The length at which the timeline is cut, which bounds the page after a noisy week.
const MOST_EVENTS: usize = 5000;

/// The start and the end; the severity or `known`, kind, summary, length and place; the ends; and whether a
/// link went down, lost packets, or was missing or slow.
#[derive(Serialize)]
struct EventRow(i64, Option<i64>, [Text; 5], Vec<PortRef>, bool);

/// How many steps before the chart's last one it is, its errors, and its link-downs.
#[derive(Serialize)]
struct BarRow(i64, Exact, u64);

/// The port, the measure's name and unit, whether it is a rate, and each day's time and value.
#[derive(Serialize)]
struct SeriesRow(PortRef, Text, &'static str, bool, Vec<(i64, f32)>);

#[derive(Serialize)]
pub struct PastData {
    /// The timeline's week.
    window: [i64; 2],
    /// Newest first.
    events: Vec<EventRow>,
    left_out: usize,
    /// Where the charts end, and the name, the length and the step of each scale.
    now: i64,
    scales: [(&'static str, i64, i64); SCALES.len()],
    /// The times in the charts' month that no scan covers.
    gaps: Vec<[i64; 2]>,
    charts: Vec<(Vec<PortRef>, [Vec<BarRow>; SCALES.len()])>,
    series: Vec<SeriesRow>,
    repairs: Vec<(Vec<PortRef>, i64, Text)>,
}

fn week(record: &Retrospect) -> [i64; 2] {
    let to = record.month.window[1].as_second();
    [to - WEEK_SECONDS, to]
}

/// The week's events, oldest first, and how many are left out. If there are too many, times without scans and
/// link trouble are dropped last.
fn timeline(record: &Retrospect) -> (Vec<&Event>, usize) {
    let [from, _] = week(record);
    let is_recent = |it: &&Event| it.end.is_none_or(|end| end.as_second() >= from);
    let mut events = Vec::from_iter(record.month.events.iter().filter(is_recent).enumerate());
    let left_out = events.len().saturating_sub(MOST_EVENTS);
    events.sort_by_key(|&(place, it)| (it.kind == EventKind::NoScan, it.is_trouble(), place));
    events.drain(..left_out);
    events.sort_by_key(|&(place, _)| place);
    (events.into_iter().map(|(_, event)| event).collect(), left_out)
}

/// The ports that the timeline and the list of the worst cables link to.
pub fn named_ports(record: &Retrospect) -> impl Iterator<Item = PortId> {
    let of_events = timeline(record).0.into_iter().flat_map(|event| &event.ends);
    of_events.chain(cables::short_list(&record.cables).into_iter().flat_map(|it| &it.ends)).copied()
}

pub fn data(record: &Retrospect, builder: &mut Builder) -> PastData {
    let ((events, left_out), window) = (timeline(record), week(record));
    let now = record.charts.end.as_second();
    let gaps = record.month.events.iter().filter(|event| event.kind == EventKind::NoScan);
    let charts = record.charts.by_cable.iter();
    let view = builder.checked;
    let repairs = view.state.repairs.iter().filter(|it| it.at >= record.month.window[0]);
    let repairs = repairs.filter(|it| it.cables().any(|cable| view.tells_of(cable.ends())));
    PastData {
        events: events.iter().rev().map(|it| event(it, window[0], record, builder)).collect(),
        scales: SCALES.map(|scale| (scale.name, scale.length, scale.step)),
        gaps: gaps
            .map(|it| [it.start.as_second(), it.end.map_or(now, Timestamp::as_second)])
            .collect(),
        charts: charts.map(|(cable, it)| (builder.ends(cable.ends()), bars(it, now))).collect(),
        series: record.samples.iter().flat_map(|(&port, it)| series(port, it, builder)).collect(),
        repairs: Vec::from_iter(repairs.map(|it| {
            let text = builder.text(&it.text(|end| view.label(end)));
            (builder.ends(&Vec::from_iter(it.ports())), it.at.as_second(), text)
        })),
        window,
        left_out,
        now,
    }
}

fn event(event: &Event, from: i64, record: &Retrospect, builder: &mut Builder) -> EventRow {
    let mut event = event.clone();
    // The time before the record began has no real start, so it starts where the timeline does.
    if event.kind == EventKind::NoScan {
        event.start = event.start.max(Timestamp::from_second(from).unwrap_or_default());
    }
    let status = match event.severity {
        _ if event.is_known_problem => "known",
        Severity::Info if event.is_gap() => "unread",
        severity => severity.name(),
    };
    let (length, place) = (history::length(&event), record.month.place(&event));
    let texts =
        [status, event.kind.name(), &event.summary, length.trim_start_matches(", "), &place];
    let (start, end) = (event.start.as_second(), event.end.map(Timestamp::as_second));
    let texts = texts.map(|text| builder.text(text));
    EventRow(start, end, texts, builder.ends(&event.ends), event.is_trouble())
}

fn bars(chart: &Chart, now: i64) -> [Vec<BarRow>; SCALES.len()] {
    std::array::from_fn(|scale| {
        let last = now.div_euclid(SCALES[scale].step);
        let bars = chart[scale].iter();
        bars.map(|(step, bar)| BarRow(last - step, Exact(bar.errors), bar.link_downs())).collect()
    })
}

fn series(port: PortId, samples: &[Sample], builder: &mut Builder) -> Vec<SeriesRow> {
    let row = |measure| {
        let Measure::Gauge(gauge) = measure else { return None };
        let point = |it: &Sample| {
            Some((it.time().as_second(), gauge.number(it.get(measure)?).parse().ok()?))
        };
        let points =
            Some(Vec::from_iter(samples.iter().filter_map(point))).filter(|it| !it.is_empty())?;
        let (name, unit) = (builder.text(gauge.name()), gauge.spec().unit);
        Some(SeriesRow(builder.end(port), name, unit, measure.is_rate(), points))
    };
    Measure::ALL.into_iter().filter_map(row).collect()
}
