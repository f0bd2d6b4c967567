//! The tables of ports: errors with their limits, and traffic.

use std::io;

use comfy_table::{Attribute, Cell, CellAlignment, Color, ColumnConstraint, Table, Width};

use super::page::Page;
use super::{Report, address_and_link, traffic};
use crate::check::{CheckedPort, value_text};
use crate::model::units::percent;
use crate::model::{Counter, CounterSet, Read};

/// A table is laid out in memory, so a long one is written as several.
const PORTS_PER_TABLE: usize = 1000;
/// Room for the largest number. A mark beside it goes on the next line.
const WIDEST_VALUE: u16 = 28;
/// The most that the columns beside the names usually take.
const BESIDE_NAMES: u16 = WIDEST_VALUE + 9;

/// Each port that is above a limit or could not be read, with the far end of its cable.
pub fn render_errors(report: &Report, page: &mut Page) -> io::Result<()> {
    // Without counters no port stands out, and what there is to show is the links.
    let lists_links = !report.checked.scan.has_counters();
    let is_listed = |port: CheckedPort| {
        report.options.all
            || lists_links && port.link.is_up()
            || port.read == Read::Failed
            || !notable(report, port).is_empty()
    };
    render(report, &["Port and counters", "Value", "Limit"], is_listed, add_errors, page)
}

/// The traffic of every port that has counters.
pub fn render_traffic(report: &Report, page: &mut Page) -> io::Result<()> {
    let header = ["Port", "Way", "Data", "Packets", "Rate (of link)"];
    let header = &header[..if report.checked.span.is_some() { 5 } else { 4 }];
    render(report, header, |port| port.in_scope() && port.read != Read::None, add_traffic, page)
}

fn render(
    report: &Report,
    header: &[&str],
    is_listed: impl Fn(CheckedPort) -> bool,
    add_rows: fn(&Report, CheckedPort, &mut Table),
    page: &mut Page,
) -> io::Result<()> {
    let mut ports: Vec<_> = report.checked.judged_ports().filter(|&port| is_listed(port)).collect();
    ports.sort_by_cached_key(|port| port.node.name());
    for ports in ports.chunks(PORTS_PER_TABLE) {
        let mut table = Table::new();
        table.set_header(header);
        ports.iter().for_each(|&port| add_rows(report, port, &mut table));
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
            if report.options.width.is_some() {
                column.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(WIDEST_VALUE)));
            }
        }
        page.gap();
        page.table(table)?;
    }
    Ok(())
}

/// The counters for which a port is listed: those above a limit, those that are stuck, and FEC
/// counters that have counted.
fn notable(report: &Report, port: CheckedPort) -> CounterSet {
    let Some(reading) = port.reading() else { return CounterSet::EMPTY };
    let (policy, counters) = (&report.checked.policy, &reading.counters);
    let corrections = CounterSet::FEC.filter(|counter| port.judged(counter) > Some(0));
    let stuck = CounterSet::ERRORS.filter(|counter| {
        port.increase.is_some()
            && (counters.is_saturated(counter) || counters.is_impossible(counter))
            && port.limit(counter).is_some()
    });
    port.exceeded() | ((corrections | stuck) - policy.suppressed)
}

fn add_errors(report: &Report, port: CheckedPort, table: &mut Table) {
    let Report { checked, options } = report;
    let near = checked.label(port.id());
    let far = port.peer.map_or("(no link)".into(), |peer| format!("<-> {}", checked.label(peer)));
    // Between the two ends is the best place to wrap.
    let room = options.width.map_or(usize::MAX, |width| width.saturating_sub(BESIDE_NAMES).into());
    let place = [&*near, &far].join(if near.len() + far.len() < room { " " } else { "\n" });
    let state = if port.read == Read::Failed { "could not be read" } else { "" };
    table.add_row([Cell::new(place).add_attribute(Attribute::Bold), Cell::new(state)]);
    if options.report_port || port.read == Read::None {
        table.add_row([format!("  {}", address_and_link(&port))]);
    }

    // The detail counters are shown too, since they say why the others increased.
    let others = if options.all { CounterSet::JUDGED } else { CounterSet::DETAILS };
    let others = (others - checked.policy.suppressed).filter(|it| port.judged(it) > Some(0));
    for counter in (notable(report, port) | others).iter() {
        let value = Cell::new(error_text(port, counter));
        let value = if port.exceeded().contains(counter) { value.fg(Color::Red) } else { value };
        let limit = port.limit(counter).map(|limit| limit.to_string());
        table.add_row([format!("  {counter}").into(), value, limit.unwrap_or_default().into()]);
    }
    if options.data {
        let row = |counter| {
            let rate = traffic::rate(port, counter).map(|rate| format!("\n{rate}"));
            Some([
                format!("  {counter}"),
                traffic::total(port, counter)? + &rate.unwrap_or_default(),
            ])
        };
        table.add_rows(CounterSet::TRAFFIC.iter().filter_map(row));
    }
}

fn error_text(port: CheckedPort, counter: Counter) -> String {
    let value = value_text(port, counter).unwrap_or_default();
    match port.waiting_share().filter(|_| counter == Counter::TransmitWait) {
        Some(share) => format!("{value} ({})", percent(share)),
        None => value,
    }
}

fn add_traffic(report: &Report, port: CheckedPort, table: &mut Table) {
    use Counter::{ReceiveData, ReceivePackets, TransmitData, TransmitPackets};
    for (way, data, packets) in
        [("out", TransmitData, TransmitPackets), ("in", ReceiveData, ReceivePackets)]
    {
        let totals =
            [data, packets].map(|it| traffic::total(port, it).unwrap_or("not read".into()));
        let place = [report.checked.label(port.id()), way.into()];
        table.add_row(place.into_iter().chain(totals).chain(traffic::rate(port, data)));
    }
    if report.options.report_port {
        table.add_row([format!("  {}", address_and_link(&port))]);
    }
}
