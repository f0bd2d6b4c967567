//! The error totals that are about to be cleared.
//!
//! The findings are no substitute for them, since they show increases, and leave out what is within a limit.

use std::io;

use super::Report;
use super::page::{BOLD, Page};
use crate::model::units::grouped;
use crate::model::{Counter, CounterSet, Port};

pub fn render(report: &Report, page: &mut Page) -> io::Result<()> {
    let errors = report.checked.policy.errors();
    let mut ports: Vec<_> = (report.checked.scan.ports())
        .filter_map(|(node, port)| Some((node, port, totals(port, errors)?)))
        .collect();
    if ports.is_empty() {
        return Ok(());
    }
    ports.sort_by_cached_key(|(node, ..)| node.name());
    page.gap();
    page.line(BOLD, "Error totals before clearing:")?;
    ports.iter().try_for_each(|(node, port, totals)| {
        let name = report.checked.label(node.port_id(port));
        page.row("", &format!("{name}: {totals}"))
    })
}

/// `None` if the port has counted none of them.
fn totals(port: &Port, errors: CounterSet) -> Option<String> {
    let counters = &port.reading()?.counters;
    let text = |(counter, total): (Counter, u64)| {
        let mark = if counters.is_saturated(counter) { " (saturated)" } else { "" };
        format!("{counter} {}{mark}", grouped(total))
    };
    let counted = counters.iter().filter(|&(counter, total)| total > 0 && errors.contains(counter));
    let texts: Vec<_> = counted.map(text).collect();
    (!texts.is_empty()).then(|| texts.join(", "))
}
