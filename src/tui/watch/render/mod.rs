//! Draws the view, a file for each pane. It changes nothing but how far a pane is scrolled.

mod detail;
mod events;
mod header;
mod incidents;
mod links;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph};

use super::keys;
use super::state::{Mode, State};
use crate::check::Severity;
use crate::model::units::percent;
use crate::tui::widgets::{self, compact, theme};

/// Stands for a figure that is not known.
const UNKNOWN: &str = "-";

pub fn draw(frame: &mut Frame, state: &mut State) {
    let rows = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(1)];
    let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
    header::draw(frame, top, state);
    match state.mode {
        Mode::Links | Mode::Filter => overview(frame, body, state),
        Mode::Detail => {
            let lines = detail::lines(state, text_width(body), true);
            state.scroll = pane(frame, body, &detail::title(state), lines, state.scroll);
        }
        Mode::Events => {
            let lines = events::lines(state, usize::MAX);
            state.scroll = pane(frame, body, &events::title(state), lines, state.scroll);
        }
    }
    frame.render_widget(footer(state), bottom);
    if state.help {
        widgets::render_help(frame, keys::HELP);
    }
}

/// Lays out the main screen. The table of links gets the height that the incidents and the two panes leave. A
/// short window has no panes.
fn overview(frame: &mut Frame, area: Rect, state: &mut State) {
    let (detail_height, events_height) = match area.height {
        ..14 => (0, 0),
        14..20 => (8, 0),
        20..28 => (8, 4),
        28..40 => (11, 6),
        _ => (13, 9),
    };
    let incidents = incidents::lines(state);
    let top_height = (incidents.len() as u16).min(area.height / 4);
    let rows = [top_height.into(), Constraint::Fill(1), detail_height.into(), events_height.into()];
    let [top, list, detail, log] = Layout::vertical(rows).areas(area);
    frame.render_widget(Paragraph::new(incidents), top);
    links::draw(frame, list, state);
    pane(frame, detail, &detail::title(state), detail::lines(state, text_width(area), false), 0);
    pane(frame, log, &events::title(state), events::lines(state, log.height.into()), 0);
}

/// What is left of a pane's width after its border and padding.
fn text_width(area: Rect) -> usize {
    area.width.saturating_sub(4).into()
}

/// Draws a framed pane that is scrolled to line `first`, but no further than its text goes.
/// Returns the line that it starts at.
fn pane(frame: &mut Frame, area: Rect, title: &str, lines: Vec<Line>, first: usize) -> usize {
    let block = widgets::pane(title).padding(Padding::horizontal(1));
    let first = first.min(lines.len().saturating_sub(block.inner(area).height.into()));
    let shown: Vec<Line> = lines.into_iter().skip(first).take(area.height.into()).collect();
    frame.render_widget(Paragraph::new(shown).block(block), area);
    first
}

fn footer(state: &State) -> Line<'static> {
    let mut line = widgets::footer(keys::hints(state.mode));
    if state.mode == Mode::Filter {
        let typed = Span::raw(format!("Filter: {}", state.filter));
        line.spans.splice(..0, [typed, Span::styled(" ", theme::SELECTED), Span::raw("  ")]);
    }
    line
}

fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => theme::CRITICAL,
        Severity::Warning => theme::WARNING,
        Severity::Info => theme::ACCENT,
    }
}

fn rate(per_second: Option<f64>) -> String {
    per_second.map_or(UNKNOWN.into(), compact)
}

/// A rate in Gb/s, without the unit.
fn gigabits(bits_per_second: Option<f64>) -> String {
    rate(bits_per_second.map(|bits| bits / 1e9))
}

/// A percentage in at most five characters. It is capped, since timing errors can put a full link
/// just above 100%.
fn share(share: Option<f64>) -> String {
    match share {
        None => UNKNOWN.into(),
        Some(0.9995..) => "100%".into(),
        Some(share) => percent(share),
    }
}

/// A count in at most five characters, exact while it fits.
fn amount(count: u64) -> String {
    if count < 100_000 { count.to_string() } else { compact(count as f64) }
}
