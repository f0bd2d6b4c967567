//! The log of events, newest first.

use ratatui::text::{Line, Span};

use crate::model::units::grouped;
use crate::pipeline::monitor::Event;
use crate::tui::watch::state::State;
use crate::tui::widgets::theme;

pub fn title(state: &State) -> String {
    match state.board().events.len() {
        0 => "Events".into(),
        number => format!("Events ({})", grouped(number as u64)),
    }
}

pub fn lines(state: &State, limit: usize) -> Vec<Line<'static>> {
    let events = &state.board().events;
    if events.is_empty() {
        return vec![Line::styled("None yet.", theme::MUTED)];
    }
    let line = |event: &Event| {
        let style = if event.kind.is_good() { theme::GOOD } else { theme::WARNING };
        Line::from(vec![
            Span::styled(state.clock(event.at), theme::MUTED),
            Span::styled(format!(" {} ", event.kind.name()), style),
            Span::raw(event.text.clone()),
        ])
    };
    events.iter().take(limit).map(line).collect()
}
