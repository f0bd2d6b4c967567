//! The two lines at the top: how the subnet is, and how its links are listed.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::severity_style;
use crate::model::Manager;
use crate::model::text::{count, printable};
use crate::model::units::{grouped, span};
use crate::tui::watch::link::Ranking;
use crate::tui::watch::state::{Order, State};
use crate::tui::widgets::theme;
use crate::view::{Verdict, View};

pub fn draw(frame: &mut Frame, area: Rect, state: &State) {
    let [first, second] = Layout::vertical([1, 1]).areas(area);
    spread(frame, first, verdict(state), timing(state));
    spread(frame, second, rankings(state), listing(state));
}

/// Draws one text at the left and one at the right. The left one is cut if both do not fit.
fn spread(frame: &mut Frame, area: Rect, left: Line, right: Line) {
    let columns = [Constraint::Fill(1), Constraint::Max(right.width() as u16)];
    let [left_area, right_area] = Layout::horizontal(columns).spacing(1).areas(area);
    frame.render_widget(left, left_area);
    frame.render_widget(right, right_area);
}

fn verdict(state: &State) -> Line<'static> {
    let board = state.board();
    let spans = match (&board.failure, &board.latest) {
        (Some(failure), _) => {
            let cause = printable(failure.lines().next().unwrap_or_default());
            vec![Span::styled("NO SCAN", theme::CRITICAL), Span::raw(format!(" {cause}"))]
        }
        (None, Some(checked)) => tally(checked),
        (None, None) => vec![Span::raw("Discovering the subnet...")],
    };
    spans.into()
}

fn tally(checked: &View) -> Vec<Span<'static>> {
    let style = match (checked.verdict, checked.worst_severity()) {
        (Verdict::Clean, _) if checked.headline() == Verdict::Clean.name() => theme::GOOD.bold(),
        (Verdict::Clean | Verdict::Findings, Some(worst)) => severity_style(worst),
        _ => theme::CRITICAL,
    };
    let mut spans = vec![Span::styled(checked.headline().to_uppercase(), style)];
    let mut add = |text: String, style| spans.push(Span::styled(format!("  {text}"), style));
    if checked.scan.manager == Manager::Missing {
        add("no manager".into(), theme::CRITICAL);
    }
    if !checked.problems.is_empty() {
        add(format!("{} unread", grouped(checked.problems.len() as u64)), theme::CRITICAL);
    }
    for (severity, text) in checked.counts_in_words() {
        add(text, severity_style(severity).not_bold());
    }
    if let Some(worst) = checked.open.first() {
        add(
            format!("{} open", grouped(checked.open.len() as u64)),
            severity_style(worst.severity).not_bold(),
        );
    }
    if checked.scan.simulated {
        add("simulated".into(), theme::MUTED);
    } else if let Some(origin) = checked.scan.origin_label() {
        add(format!("from {origin}"), theme::MUTED);
    }
    spans
}

fn timing(state: &State) -> Line<'static> {
    let board = state.board();
    let usual = board.latest.as_ref().map(|checked| checked.scan.duration).unwrap_or_default();
    let status = if state.is_paused() {
        Span::styled("PAUSED", theme::WARNING.reversed())
    } else if state.waited.as_secs() > 1 + (state.interval + usual).as_secs() {
        Span::styled(format!("waiting {} s", state.waited.as_secs()), theme::WARNING)
    } else {
        Span::styled(format!("every {}", span(state.interval).replace(".00", "")), theme::MUTED)
    };
    let time = board.latest.as_ref().map(|checked| state.clock(checked.scan.started) + " ");
    Line::from(vec![Span::raw(time.unwrap_or_default()), status])
}

fn rankings(state: &State) -> Line<'static> {
    let tab = |(key, ranking): (u8, Ranking)| {
        if ranking == state.ranking {
            Span::styled(format!("[{key} {}]", ranking.name()), theme::SELECTED.bold())
        } else {
            Span::styled(format!(" {key} {} ", ranking.name()), theme::MUTED)
        }
    };
    (1..).zip(Ranking::ALL).map(tab).collect()
}

fn listing(state: &State) -> Line<'static> {
    let mut parts = Vec::new();
    if state.order != Order::Rank {
        parts.push(format!("by {}", state.order.name()));
    }
    if state.reversed {
        parts.push("reversed".into());
    }
    let total = state.board().links.len();
    parts.push(match state.filter.trim() {
        "" => count(total, "link"),
        filter => format!(
            "/{filter:.16} {} of {}",
            grouped(state.row_count() as u64),
            grouped(total as u64)
        ),
    });
    parts.join(", ").into()
}
