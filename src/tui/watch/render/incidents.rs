//! The incidents that the table of links cannot show: those on many cables, and those still open from earlier
//! rounds.

use ratatui::text::{Line, Span};

use super::severity_style;
use crate::model::text::printable;
use crate::tui::watch::state::State;
use crate::tui::widgets::theme;
use crate::view::Incident;

const MOST_LINES: usize = 4;

pub fn lines(state: &State) -> Vec<Line<'static>> {
    let Some(checked) = &state.board().latest else { return Vec::new() };
    let is_notable = |it: &&Incident| it.is_group() || it.is_open(checked);
    let notable = checked.incidents.iter().filter(is_notable).filter(|it| !it.is_lifetime(checked));
    let line = |incident: &Incident| {
        let status = if incident.is_open(checked) { "open" } else { incident.severity.name() };
        let text = incident.headline(checked, incident.title(checked));
        Line::from(vec![
            Span::styled(format!("{status} "), severity_style(incident.severity)),
            Span::raw(printable(&text).into_owned()),
        ])
    };
    let mut lines = Vec::from_iter(notable.clone().take(MOST_LINES).map(line));
    if let more @ 1.. = notable.count() - lines.len() {
        lines[MOST_LINES - 1] =
            Line::styled(format!("and {} more incidents", more + 1), theme::MUTED);
    }
    lines
}
