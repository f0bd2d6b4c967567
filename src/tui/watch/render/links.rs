//! The table of links. Only the rows in sight are made.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table};
use unicode_width::UnicodeWidthChar;

use super::{UNKNOWN, amount, gigabits, rate, severity_style, share};
use crate::check::Severity;
use crate::tui::watch::link::{Condition, Link, Ranking, RowEnd};
use crate::tui::watch::state::State;
use crate::tui::widgets::theme;

/// The two names together get at least this width. Other columns are dropped to make room.
const MIN_NAMES_WIDTH: usize = 30;
/// Room beyond this goes to the other columns rather than to the names.
const MAX_NAMES_WIDTH: usize = 64;
/// The state and the ranked figure, with their gaps. They are shown even if the names must shrink.
const ESSENTIALS_WIDTH: usize = 15;
const MAX_TREND_WIDTH: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    State,
    Near,
    Far,
    Rate,
    Errors,
    Gigabits,
    Packets,
    Use,
    Wait,
    Trend,
    Finding,
}

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State) {
    let height = usize::from(area.height.saturating_sub(1));
    let last_page = state.row_count().saturating_sub(height);
    let cursor = state.cursor();
    state.first_row =
        state.first_row.min(last_page).min(cursor).max((cursor + 1).saturating_sub(height));

    let columns = columns(area.width.into(), state);
    let shown = (state.first_row..).map_while(|index| Some((index, state.row(index)?)));
    let rows = shown.take(height).map(|(index, link)| {
        let cells = columns
            .iter()
            .map(|&(column, width)| column.align(cell(column, width, link, state.ranking)));
        Row::new(cells).style(if index == cursor { theme::SELECTED } else { theme::PLAIN })
    });
    let titles = columns.iter().map(|&(column, _)| column.align(column.title().into()));
    let widths = columns.iter().map(|&(_, width)| Constraint::Length(width as u16));
    let table = Table::new(rows, widths).header(Row::new(titles).style(theme::HEADING));
    frame.render_widget(table, area);
}

impl Column {
    fn title(self) -> &'static str {
        match self {
            Self::State => "State",
            Self::Near => "Port",
            Self::Far => "Far end",
            Self::Rate => "Link",
            Self::Errors => "Errors",
            Self::Gigabits => "Gb/s",
            Self::Packets => "Pkt/s",
            Self::Use => "Use",
            Self::Wait => "Wait",
            Self::Trend => "Trend",
            Self::Finding => "Finding",
        }
    }

    fn align(self, text: Span<'static>) -> Line<'static> {
        match self {
            Self::Errors | Self::Gigabits | Self::Packets | Self::Use | Self::Wait => {
                text.into_right_aligned_line()
            }
            _ => text.into(),
        }
    }
}

/// The columns that fit, in order, with their widths.
fn columns(width: usize, state: &State) -> Vec<(Column, usize)> {
    use Column::*;
    let wanted = state.board().end_widths.map(|width| width.max(Far.title().len()));
    let [least, most] =
        [MIN_NAMES_WIDTH, MAX_NAMES_WIDTH].map(|limit| limit.min(wanted[0] + wanted[1]));
    let least = least.min(width.saturating_sub(ESSENTIALS_WIDTH));
    let mut room = width.saturating_sub(least + 1);
    let mut columns = Vec::new();
    let figures = [(Errors, 6), (Gigabits, 5), (Wait, 5)];
    let ranked = figures[state.ranking as usize];
    let others = figures.into_iter().filter(|&figure| figure != ranked);
    let needed = [(State, 6), ranked, (Trend, 8)].into_iter().chain(others);
    let mut add = |room: &mut usize, (column, width): (Column, usize)| {
        if let Some(left) = room.checked_sub(width + 1) {
            *room = left;
            columns.push((column, width));
        }
    };
    needed.chain([(Use, 5), (Packets, 5)]).for_each(|column| add(&mut room, column));
    let names = least + room.min(most - least);
    room -= names - least;
    [(Finding, 16), (Rate, 9)].into_iter().for_each(|column| add(&mut room, column));

    let near = wanted[0].min((names / 2).max(names.saturating_sub(wanted[1])));
    columns.extend([(Near, near), (Far, names - near)]);
    if let Some((_, trend)) = columns.iter_mut().find(|(column, _)| *column == Trend) {
        *trend = (*trend + room).min(MAX_TREND_WIDTH);
    }
    columns.sort_by_key(|&(column, _)| column as u8);
    columns
}

fn cell(column: Column, width: usize, link: &Link, ranking: Ranking) -> Span<'static> {
    let figures = link.figures;
    let end = |side: usize| link.ends.get(side).map(|end| end_label(end, width));
    match column {
        Column::State => condition(link.condition()),
        Column::Near => end(0).unwrap_or_default().into(),
        Column::Far => end(1).unwrap_or_default().into(),
        Column::Rate => link.rate_name().unwrap_or_default().into(),
        Column::Errors => match (link.new_errors, figures.errors) {
            (0, None) => UNKNOWN.into(),
            (total, Some(1..)) => Span::styled(amount(total), theme::HEADING),
            (total, _) => amount(total).into(),
        },
        Column::Gigabits => gigabits(figures.bits_per_second).into(),
        Column::Packets => rate(figures.packets_per_second).into(),
        Column::Use => share(figures.utilisation).into(),
        Column::Wait => share(figures.waiting).into(),
        Column::Trend => {
            let bars = link.trend(ranking).sparkline(width);
            let is_flat = bars.trim_matches([' ', '▁']).is_empty();
            Span::styled(bars, if is_flat { theme::MUTED } else { theme::ACCENT })
        }
        Column::Finding => {
            let kind = link.findings.first().map(|finding| finding.kind.name());
            let style = if link.found_earlier.is_some() { theme::MUTED } else { theme::PLAIN };
            Span::styled(kind.unwrap_or_default(), style)
        }
    }
}

/// Each condition has its own word, so that it can be told without colour.
fn condition(condition: Condition) -> Span<'static> {
    let word = |severity| match severity {
        Severity::Critical => "CRIT",
        Severity::Warning => "WARN",
        Severity::Info => "INFO",
    };
    match condition {
        Condition::Fine => Span::styled("ok", theme::GOOD),
        Condition::Earlier(severity) => {
            let text = format!("({})", word(severity).to_lowercase());
            Span::styled(text, severity_style(severity).not_bold())
        }
        Condition::Finding(severity) => Span::styled(word(severity), severity_style(severity)),
        Condition::Unread => Span::styled("UNREAD", theme::WARNING),
        Condition::Lost => Span::styled("LOST", theme::CRITICAL),
        Condition::Down => Span::styled("DOWN", theme::CRITICAL),
    }
}

/// `name:port`. A name that is too long loses its middle, since names often differ only at one end.
fn end_label(end: &RowEnd, width: usize) -> String {
    let room = width.saturating_sub(format!(":{}", end.id.port).len());
    if end.width() <= width {
        return format!("{}:{}", end.name, end.id.port);
    }
    let tail_room = room / 3;
    let head: String = within(end.name.chars(), room.saturating_sub(tail_room + 1)).collect();
    let tail: Vec<char> = within(end.name.chars().rev(), tail_room).collect();
    format!("{head}…{}:{}", String::from_iter(tail.iter().rev()), end.id.port)
}

fn within(characters: impl Iterator<Item = char>, room: usize) -> impl Iterator<Item = char> {
    characters.scan(room, |room, character| {
        *room = room.checked_sub(character.width().unwrap_or(0))?;
        Some(character)
    })
}
