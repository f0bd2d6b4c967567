//! What the live views share: styles, sparklines, panes, the line of keys and the help box.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Constraint;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

/// Only the terminal's own named colours, so that light and dark backgrounds both work.
pub mod theme {
    use ratatui::style::Style;

    pub const PLAIN: Style = Style::new();
    pub const HEADING: Style = Style::new().bold();
    pub const MUTED: Style = Style::new().dim();
    pub const SELECTED: Style = Style::new().reversed();
    pub const ACCENT: Style = Style::new().cyan();
    pub const GOOD: Style = Style::new().green();
    pub const WARNING: Style = Style::new().yellow().bold();
    pub const CRITICAL: Style = Style::new().red().bold();
}

/// The latest values of one figure, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Trend(VecDeque<f32>);

impl Trend {
    const LENGTH: usize = 64;
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

    /// `None` is a round without a value, and shows as a gap.
    pub fn push(&mut self, value: Option<f64>) {
        if self.0.len() == Self::LENGTH {
            self.0.pop_front();
        }
        self.0.push_back(value.map_or(f32::NAN, |value| value as f32));
    }

    /// Exactly `width` characters, newest at the right, scaled to the largest value shown.
    /// Only zero gets the lowest bar.
    pub fn sparkline(&self, width: usize) -> String {
        let shown = self.0.iter().skip(self.0.len().saturating_sub(width));
        let peak = shown.clone().fold(f32::MIN_POSITIVE, |peak, &value| peak.max(value));
        let bars = shown.map(|value| match (value / peak * 7.0).ceil() {
            level if level.is_nan() => ' ',
            level => Self::BARS[(level as usize).min(7)],
        });
        format!("{:>width$}", bars.collect::<String>())
    }
}

/// A key and what it does.
pub type Binding<'a> = (&'a str, &'a str);

/// A framed pane.
pub fn pane<'a>(title: &str) -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme::MUTED)
        .title(Span::styled(format!(" {title} "), theme::HEADING.not_dim()))
}

/// The bottom line of a view.
pub fn footer<'a>(bindings: &[Binding<'a>]) -> Line<'a> {
    let spans = bindings.iter().flat_map(|&(key, action)| {
        [Span::styled(key, theme::ACCENT.bold()), Span::raw(format!(" {action}  "))]
    });
    spans.collect()
}

/// Draws the list of keys over the middle of the view.
pub fn render_help(frame: &mut Frame, bindings: &[Binding]) {
    let key_width = bindings.iter().map(|(key, _)| key.chars().count()).max().unwrap_or(0);
    let line = |&(key, action): &Binding| {
        let key = Span::styled(format!("{key:key_width$}  "), theme::ACCENT.bold());
        Line::from(vec![key, Span::raw(action.to_owned())])
    };
    let lines: Vec<Line> = bindings.iter().map(line).collect();
    let width = lines.iter().map(Line::width).max().unwrap_or(0) as u16 + 4;
    let height = lines.len() as u16 + 2;
    let area = frame.area().centered(Constraint::Length(width), Constraint::Length(height));
    frame.render_widget(Clear, area);
    let block = pane("Keys").padding(Padding::horizontal(1));
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// Where a key moves the cursor in a list of `length` rows, or `None` if it is not such a key.
pub fn moved(cursor: usize, length: usize, key: KeyCode) -> Option<usize> {
    const PAGE: usize = 10;
    let wanted = match key {
        KeyCode::Up | KeyCode::Char('k') => cursor.saturating_sub(1),
        KeyCode::Down | KeyCode::Char('j') => cursor.saturating_add(1),
        KeyCode::PageUp => cursor.saturating_sub(PAGE),
        KeyCode::PageDown => cursor.saturating_add(PAGE),
        KeyCode::Home | KeyCode::Char('g') => 0,
        KeyCode::End | KeyCode::Char('G') => length,
        _ => return None,
    };
    Some(wanted.min(length.saturating_sub(1)))
}

/// A rate in at most six characters: `0`, `0.25`, `950`, `12.3k`, `4.56M`.
pub fn compact(value: f64) -> String {
    let mut scaled = value;
    for prefix in ["", "k", "M", "G", "T", "P", "E"] {
        match scaled {
            0.0 => return "0".into(),
            ..9.995 => return format!("{scaled:.2}{prefix}"),
            ..99.95 => return format!("{scaled:.1}{prefix}"),
            ..999.5 => return format!("{scaled:.0}{prefix}"),
            _ => scaled /= 1000.0,
        }
    }
    format!("{value:.0e}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparkline_tells_nothing_from_zero_from_little() {
        let mut trend = Trend::default();
        for value in [Some(0.0), Some(1.0), None, Some(500.0), Some(1000.0)] {
            trend.push(value);
        }
        assert_eq!(trend.sparkline(7), "  ▁▂ ▅█");
        assert_eq!(trend.sparkline(2), "▅█");
        assert_eq!(trend.sparkline(0), "");
    }

    #[test]
    fn old_values_leave_the_history() {
        let mut trend = Trend::default();
        trend.push(Some(9.0));
        (0..Trend::LENGTH).for_each(|_| trend.push(Some(0.0)));
        assert_eq!(trend.sparkline(100).trim_start(), "▁".repeat(Trend::LENGTH));
    }

    #[test]
    fn the_cursor_stays_in_the_list() {
        assert_eq!(moved(0, 0, KeyCode::Down), Some(0));
        assert_eq!(moved(1, 5, KeyCode::PageDown), Some(4));
        assert_eq!(moved(1, 5, KeyCode::PageUp), Some(0));
        assert_eq!(moved(1, 5, KeyCode::Enter), None);
    }

    #[test]
    fn compact_rates_round_into_the_next_prefix() {
        let rates = [0.0, 0.25, 950.0, 999.7, 12_345.0, 4.56e6, 1e30].map(compact);
        assert_eq!(rates, ["0", "0.25", "950", "1.00k", "12.3k", "4.56M", "1e30"]);
    }
}
