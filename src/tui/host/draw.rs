//! Draws the ports above the counters of the selected one.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Cell, Paragraph, Row, Table, TableState};

use super::state::View;
use crate::host::lines::{ABSENT, counter_row, decimal};
use crate::host::sample::PortSample;
use crate::model::text::count;
use crate::tui::widgets::{Binding, compact, footer, pane, render_help, theme};

const FOOTER: &[Binding] = &[
    ("↑↓", "select"),
    ("tab", "pane"),
    ("s", "group"),
    ("z", "zeros"),
    ("p", "pause"),
    ("?", "help"),
    ("q", "quit"),
];

const HELP: &[Binding] = &[
    ("↑ ↓ j k", "move; also PgUp, PgDn, Home, End"),
    ("tab", "switch between ports and counters"),
    ("s", "show the next group of counters"),
    ("z", "show or hide counters that are zero"),
    ("p", "pause the display; sampling goes on"),
    ("q", "quit"),
    ("", ""),
    ("!", "an error counter rose in this sample"),
    ("*", "an error counter rose earlier"),
];

/// A pane's frame and its heading row.
const PANE_LINES: usize = 3;

pub fn render(frame: &mut Frame, view: &View) {
    let most = usize::from(frame.area().height / 2);
    let height = (view.ports().len().max(1) + PANE_LINES).min(most) as u16;
    let layout = Layout::vertical([Length(1), Length(height), Fill(1), Length(1)]);
    let [top, ports, counters, bottom] = frame.area().layout(&layout);
    frame.render_widget(heading(view), top);
    match view.port() {
        Some(port) => {
            render_ports(frame, ports, view);
            render_counters(frame, counters, view, port);
        }
        None => {
            let started = view.shown().sample.is_some();
            let text = if started { "No port is there now." } else { "Taking the first sample..." };
            frame.render_widget(Paragraph::new(text).block(pane("Ports")), ports);
        }
    }
    frame.render_widget(footer(FOOTER), bottom);
    if view.help {
        render_help(frame, HELP);
    }
}

fn heading(view: &View) -> Line<'static> {
    let mut line = Line::from(Span::styled("ibsweep host", theme::HEADING));
    if let Some(sample) = &view.shown().sample {
        let (ports, time) = (count(sample.ports.len(), "port"), sample.time.strftime("%H:%M:%S"));
        line.push_span(format!(
            "  {}  {ports}  {time} UTC  over {:.2} s",
            sample.host, sample.seconds
        ));
    }
    if view.is_paused() {
        line.push_span(Span::styled("  PAUSED", theme::WARNING));
    }
    line
}

/// Errors get a mark as well as a colour, since some terminals show no colour.
fn alarm(now: bool, earlier: bool) -> (&'static str, Style) {
    match (now, earlier) {
        (true, _) => ("!", theme::CRITICAL),
        (false, true) => ("*", theme::WARNING),
        (false, false) => (" ", theme::PLAIN),
    }
}

fn right(text: impl Into<String>) -> Cell<'static> {
    Line::from(text.into()).right_aligned().into()
}

/// What is left of a pane for sparklines, beside these columns and the gaps between them.
fn spare_width(area: Rect, widths: &[u16]) -> u16 {
    widths.iter().fold(area.width.saturating_sub(1), |left, width| left.saturating_sub(width + 1))
}

fn widest(texts: impl Iterator<Item = usize>, least: u16, most: u16) -> u16 {
    texts.max().unwrap_or(0).clamp(least.into(), most.into()) as u16
}

fn render_ports(frame: &mut Frame, area: Rect, view: &View) {
    let name = widest(view.ports().iter().map(|port| port.label().len() + 1), 5, 24);
    let mut widths = [name, 6, 7, 0, 7, 0, 7, 7, 7];
    let spark = spare_width(area, &widths) / 2;
    (widths[3], widths[5]) = (spark, spark);
    let row = |port: &PortSample| {
        let (past, rates) = (view.past(port), port.rates);
        let (mark, style) = alarm(port.new_errors().next().is_some(), !past.errors.is_empty());
        let brief = |rate: Option<f64>| right(rate.map_or(ABSENT.into(), compact));
        let dropping = rates.rx_drops_per_sec > Some(0.0);
        Row::new([
            Cell::new(format!("{mark}{}", port.label())).style(style),
            link(port),
            right(decimal(rates.tx_gbps, 2)),
            Cell::new(past.tx.sparkline(spark.into())).style(theme::ACCENT),
            right(decimal(rates.rx_gbps, 2)),
            Cell::new(past.rx.sparkline(spark.into())).style(theme::GOOD),
            brief(rates.tx_pps),
            brief(rates.rx_pps),
            brief(rates.rx_drops_per_sec).style(alarm(dropping, false).1),
        ])
    };
    let figures = ["TX Gb/s", "", "RX Gb/s", "", "TX pk/s", "RX pk/s", "DROPS/s"].map(right);
    let header = [" PORT", "LINK"].map(Cell::new).into_iter().chain(figures);
    let table = Table::new(view.ports().iter().map(row), widths)
        .header(Row::new(header).style(theme::HEADING))
        .block(pane("Ports"));
    // Only the name is highlighted, since a sparkline in reverse video looks upside down.
    let style = if view.in_counters { theme::HEADING.underlined() } else { theme::SELECTED };
    let mut state = TableState::new().with_selected_cell((view.port_cursor(), 0));
    frame.render_stateful_widget(table.cell_highlight_style(style), area, &mut state);
}

/// The link's rate while it is active, else its state.
fn link(port: &PortSample) -> Cell<'static> {
    match (port.link.state.as_deref(), port.link.gbps) {
        (Some("active") | None, Some(gbps)) => Cell::new(format!("{gbps}G")),
        (Some("active"), None) => Cell::new("active"),
        (Some(state), _) => Cell::new(state.to_owned()).style(theme::WARNING),
        (None, None) => Cell::new(ABSENT),
    }
}

fn render_counters(frame: &mut Frame, area: Rect, view: &View, port: &PortSample) {
    let (counters, past) = (view.counters(), view.past(port));
    let interface = port.link.interface.as_ref().map(|name| format!(" ({name})"));
    let groups: Vec<_> = view.choice.groups.0.iter().map(|group| group.keyword()).collect();
    let title = format!(
        "{}{}: {}, {} of {}",
        port.label(),
        interface.unwrap_or_default(),
        groups.join("+"),
        counters.len(),
        count(port.counters.len(), "counter")
    );
    let texts: Vec<_> = counters.iter().map(|(name, counter)| counter_row(name, counter)).collect();
    let width = |column: usize, least| widest(texts.iter().map(|row| row[column].len()), least, 40);
    let mut widths = [width(0, 16) + 1, width(1, 9), width(2, 9), 6, 0];
    widths[4] = spare_width(area, &widths);
    let rows = counters.iter().zip(&texts).map(|((name, counter), [_, value, delta, _])| {
        let rose = past.errors.contains(*name);
        let (mark, style) = alarm(rose && counter.moved(), rose);
        let rate = counter.credible().rate.map_or(ABSENT.into(), compact);
        let spark = past.counters[*name].sparkline(widths[4].into());
        let cells = [Cell::new(format!("{mark}{name}")), right(value), right(delta), right(rate)];
        let spark = Cell::new(spark).style(if rose { style } else { theme::ACCENT });
        Row::new(cells.into_iter().chain([spark])).style(style)
    });
    let header = [Cell::new(" COUNTER"), right("VALUE"), right("DELTA"), right("PER s")];
    let table = Table::new(rows, widths)
        .header(Row::new(header).style(theme::HEADING))
        .block(pane(&title))
        .cell_highlight_style(theme::SELECTED);
    let mut state =
        TableState::new().with_selected_cell(view.in_counters.then_some((view.counter_cursor, 0)));
    frame.render_stateful_widget(table, area, &mut state);
}
