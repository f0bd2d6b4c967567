//! The worst cables, under one line that sums them up.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table};

use super::Options;
use super::page::{BOLD, FAINT, Page};
use crate::model::text::count;
use crate::model::units::{grouped, utc};
use crate::view::cables::{CableSummary, Cables, Trend};

/// Without `--all`, the list ends here, except for the cables that are getting worse or were repaired.
const MOST_LISTED: usize = 20;

pub fn render(all: &Cables, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page::new(out, options);
    page.line(BOLD, &answer(all))?;
    let listed = if options.all { all.cables.iter().collect() } else { short_list(all) };
    if listed.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table.set_header(["Cable", "Errors", "Link-downs", "Episodes", "Trend", "Repairs"]);
    for it in &listed {
        let repairs = it.repairs.iter().map(|it| format!("{} {}", it.at.strftime("%m-%d"), it.did));
        table.add_row([
            all.nodes.cable_name(&it.ends),
            grouped(it.errors),
            grouped(it.link_downs),
            it.episodes.to_string(),
            it.trend.to_string(),
            Vec::from_iter(repairs).join("\n"),
        ]);
    }
    table
        .column_iter_mut()
        .skip(1)
        .take(3)
        .for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    page.gap();
    page.table(table)?;
    match all.cables.len() - listed.len() {
        0 => Ok(()),
        more => page.line(FAINT, &format!("and {}; --all lists them", count(more, "more cable"))),
    }
}

/// The cables that are listed without `--all`.
pub fn short_list(all: &Cables) -> Vec<&CableSummary> {
    let listed = all.cables.iter().enumerate().filter(|(rank, it)| {
        *rank < MOST_LISTED || it.trend == Trend::Worse || !it.repairs.is_empty()
    });
    listed.map(|(_, it)| it).collect()
}

pub fn answer(all: &Cables) -> String {
    let [from, to] = all.window.map(utc);
    let counting =
        all.cables.iter().filter(|it| it.last_counted.is_some() || it.episodes > 0).count();
    let worse = all.cables.iter().filter(|it| it.trend == Trend::Worse).count();
    let gaps = if all.is_covered { "" } else { " Scans do not cover all that time." };
    format!(
        "From {from} to {to}, {} had errors or link-downs. Getting worse: {}. Replaced: {}.{gaps}",
        count(counting, "cable"),
        grouped(worse as u64),
        grouped(all.replaced as u64),
    )
}
