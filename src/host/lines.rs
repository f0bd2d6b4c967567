//! A sample as plain lines, for a pipe or a log.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use super::groups::Choice;
use super::sample::{Movement, PortSample, Sample};
use crate::model::units::grouped;

/// Stands for a figure that the device does not have.
pub const ABSENT: &str = "-";

/// Writes one timestamped line for each port. With a `choice`, the chosen counters follow each line.
pub fn render(sample: &Sample, choice: Option<&Choice>, out: &mut dyn Write) -> io::Result<()> {
    let time = sample.time.strftime("%Y-%m-%dT%H:%M:%SZ");
    let width = sample.ports.iter().map(|port| port.label().len()).max().unwrap_or(0);
    if sample.ports.is_empty() {
        writeln!(out, "{time}  no port was there for the whole interval")?;
    }
    for port in &sample.ports {
        writeln!(out, "{time}  {:width$}  {}{}", port.label(), rates(port), remarks(port))?;
        let Some(choice) = choice else { continue };
        let shown = port.counters.iter().filter(|(name, _)| sample.shows(name, choice));
        let rows: Vec<_> = shown.map(|(name, counter)| counter_row(name, counter)).collect();
        if rows.is_empty() {
            let hidden = port.counters.keys().any(|name| choice.holds(name));
            let why = if hidden { "all zero (--zeros lists them)" } else { "no such counters" };
            writeln!(out, "  {why}")?;
            continue;
        }
        for line in columns(["COUNTER", "VALUE", "DELTA", "PER SECOND"], &[1, 2, 3], rows).lines() {
            writeln!(out, "  {line}")?;
        }
    }
    Ok(())
}

fn rates(PortSample { rates, .. }: &PortSample) -> String {
    format!(
        "TX {:>7} Gb/s {:>9} pkt/s  RX {:>7} Gb/s {:>9} pkt/s  {:>5} drops/s",
        decimal(rates.tx_gbps, 2),
        decimal(rates.tx_pps, 0),
        decimal(rates.rx_gbps, 2),
        decimal(rates.rx_pps, 0),
        decimal(rates.rx_drops_per_sec, 1),
    )
}

/// A state other than active, the error counters that rose, and the rate of an active link.
fn remarks(port: &PortSample) -> String {
    let state = port.link.state.as_ref().filter(|&state| state != "active");
    let rate = port.link.gbps.map(|gbps| format!("  link {gbps} Gb/s"));
    let errors = port.new_errors().map(|(name, rise)| format!("  {name} +{rise}"));
    let rate = rate.filter(|_| state.is_none());
    state.map(|state| format!("  ({state})")).into_iter().chain(errors).chain(rate).collect()
}

pub fn decimal(value: Option<f64>, places: usize) -> String {
    value.map_or_else(|| ABSENT.into(), |value| format!("{value:.places$}"))
}

/// A rate with its digits grouped, and with decimals only where they matter.
pub fn per_second(rate: f64) -> String {
    match rate {
        0.0 => "0".into(),
        ..0.01 => format!("{rate:.1e}"),
        ..1000.0 => format!("{rate:.2}"),
        _ => grouped(rate.round() as u64),
    }
}

/// Name, value, delta and rate. A value that has stopped at its maximum is a lower bound.
pub fn counter_row(name: &str, counter: &Movement) -> [String; 4] {
    let bound = if counter.saturated { ">=" } else { "" };
    let counter = counter.credible();
    [
        name.to_owned(),
        format!("{bound}{}", grouped(counter.value)),
        counter.delta.map_or(ABSENT.into(), grouped),
        counter.rate.map_or(ABSENT.into(), per_second),
    ]
}

/// A table without rules, in which the columns listed as `numbers` are aligned to the right.
pub(super) fn columns<const N: usize>(
    header: [&str; N],
    numbers: &[usize],
    rows: Vec<[String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numbers.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
