//! The worst cables, as JSON and as CSV.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::csv::{inert, io_error, writer};
use super::history::{END_COLUMNS, end_cells};
use crate::model::{PortId, Repair, Work};
use crate::schema::{self, Layout};
use crate::view::cables::{Cables, Trend};

#[derive(Serialize)]
struct Document<'a> {
    from: Timestamp,
    to: Timestamp,
    covered: bool,
    replaced: usize,
    cables: Vec<CableRecord<'a>>,
}

#[derive(Serialize)]
struct CableRecord<'a> {
    ends: Vec<PortId>,
    place: String,
    errors: u64,
    falls: u64,
    episodes: usize,
    severity: &'static str,
    trend: Trend,
    last_counted: Option<Timestamp>,
    repairs: Vec<RepairRecord<'a>>,
}

#[derive(Serialize)]
struct RepairRecord<'a> {
    at: Timestamp,
    did: Work,
    ends: Vec<PortId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    with: Vec<PortId>,
    note: &'a str,
    noticed: bool,
}

fn repair(it: &Repair) -> RepairRecord<'_> {
    let (ends, with) = (it.ends.clone(), it.with.clone());
    RepairRecord { at: it.at, did: it.did, ends, with, note: &it.note, noticed: it.is_noticed }
}

pub fn json(all: &Cables, out: &mut dyn Write) -> io::Result<()> {
    let cables = all.cables.iter().map(|it| CableRecord {
        ends: it.ends.clone(),
        place: all.nodes.cable_name(&it.ends),
        errors: it.errors,
        falls: it.link_downs,
        episodes: it.episodes,
        severity: it.severity.name(),
        trend: it.trend,
        last_counted: it.last_counted,
        repairs: it.repairs.iter().map(repair).collect(),
    });
    let ([from, to], covered, replaced) = (all.window, all.is_covered, all.replaced);
    let document = Document { from, to, covered, replaced, cables: cables.collect() };
    schema::write_json(&document, Layout::Lines, out)
}

pub fn csv(all: &Cables, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = writer(out);
    let header = ["errors", "falls", "episodes", "severity", "trend", "last_counted", "repairs"];
    writer.write_record(END_COLUMNS.into_iter().chain(header)).map_err(io_error)?;
    for it in &all.cables {
        let repairs =
            it.repairs.iter().map(|it| format!("{} on {}", it.did, it.at.strftime("%Y-%m-%d")));
        let cells = [
            it.errors.to_string(),
            it.link_downs.to_string(),
            it.episodes.to_string(),
            it.severity.to_string(),
            it.trend.to_string(),
            it.last_counted.map(|time| time.to_string()).unwrap_or_default(),
            inert(&Vec::from_iter(repairs).join("; ")),
        ];
        writer.write_record(end_cells(&all.nodes, &it.ends).chain(cells)).map_err(io_error)?;
    }
    writer.flush()
}
