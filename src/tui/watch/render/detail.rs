//! The link under the cursor: both of its ends, and what is wrong with it.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{UNKNOWN, amount, gigabits, rate, severity_style, share};
use crate::check::CheckedPort;
use crate::model::text::printable;
use crate::model::units::grouped;
use crate::model::{Counter, Port, PortState, Read};
use crate::state::Case;
use crate::tui::watch::link::{Link, Ranking, RowEnd};
use crate::tui::watch::state::State;
use crate::tui::widgets::theme;

pub fn title(state: &State) -> String {
    let rate = state.row(state.cursor()).and_then(Link::rate_name);
    rate.map_or("Link".into(), |rate| format!("Link, {rate}"))
}

/// The lines of the detail pane. What matters most comes first, since a short pane cuts off the rest. `whole`
/// adds all that is known.
pub fn lines(state: &State, width: usize, whole: bool) -> Vec<Line<'static>> {
    let Some(link) = state.row(state.cursor()) else {
        let filtered = !state.board().links.is_empty();
        return filtered
            .then(|| Line::styled("No link matches the filter.", theme::MUTED))
            .into_iter()
            .collect();
    };
    let mut lines = Vec::new();
    for end in &link.ends {
        lines.push(end_line(end, state));
        lines.extend(new_errors(end, whole));
    }
    for finding in &link.findings {
        lines.extend(whole.then(Line::default));
        let earlier = link.found_earlier.map(|time| state.clock(time));
        lines.extend(finding_lines(finding, earlier, width, whole));
    }
    if link.findings.is_empty() {
        lines.push(Line::styled("No finding.", theme::MUTED));
    }
    if whole {
        lines.push(Line::default());
        lines.extend(Ranking::ALL.map(|ranking| trend_line(link, ranking, width)));
        lines.push(Line::default());
        lines.extend(side_by_side(link, width));
        link.ends.iter().for_each(|end| lines.extend(physical_lines(end, width)));
    }
    lines
}

fn end_line(end: &RowEnd, state: &State) -> Line<'static> {
    let name = Span::styled(format!("{} port {}  ", end.name, end.id.port), theme::HEADING);
    let status = match end.port() {
        None => Span::styled("not reached", theme::CRITICAL),
        Some(port) if port.read == Read::Failed => {
            Span::styled(format!("not read: {}", why_unread(end, state)), theme::WARNING)
        }
        Some(port) if port.link.state != PortState::Active => {
            Span::styled(format!("{}, {}", port.link.state, port.link.physical), theme::WARNING)
        }
        Some(port) if port.read == Read::None => Span::styled("out of scope", theme::MUTED),
        Some(port) if port.increase.is_none() => Span::styled("first reading", theme::MUTED),
        Some(port) => Span::raw(format!(
            "sends {} Gb/s, {} pkt/s, waits {}",
            gigabits(port.bits_per_second(Counter::TransmitData)),
            rate(port.per_second(Counter::TransmitPackets)),
            share(port.waiting_share()),
        )),
    };
    Line::from(vec![name, status])
}

fn why_unread(end: &RowEnd, state: &State) -> String {
    let mut problems = state.board().latest.iter().flat_map(|checked| &checked.problems);
    let problem = problems.find(|problem| {
        problem.node == Some(end.id.node) && problem.port.is_none_or(|port| port == end.id.port)
    });
    problem.map_or(UNKNOWN.into(), |problem| printable(&problem.message).into_owned())
}

/// The counters that rose, all on one line, or with `whole` on a line each.
fn new_errors(end: &RowEnd, whole: bool) -> Vec<Line<'static>> {
    let rise = |&(counter, rise): &(Counter, u64)| format!("  {counter} +{}", amount(rise));
    let per_line = if whole { 1 } else { Counter::COUNT };
    end.new_errors.chunks(per_line).map(|rises| rises.iter().map(rise).collect()).collect()
}

fn finding_lines(
    finding: &Case,
    earlier: Option<String>,
    width: usize,
    whole: bool,
) -> Vec<Line<'static>> {
    let when = earlier.map(|time| format!(" at {time}")).unwrap_or_default();
    let heading = format!("{} {}{when}:", finding.severity, finding.kind);
    let mut lines = wrapped(&heading, severity_style(finding.severity), &finding.summary, width);
    if whole {
        let evidence = finding.evidence.iter();
        lines.extend(evidence.flat_map(|line| wrapped("Seen:", theme::HEADING, line, width)));
        lines.extend(wrapped("Cause:", theme::HEADING, &finding.cause, width));
    }
    lines.extend(wrapped("Do:", theme::HEADING, &finding.action, width));
    lines
}

fn wrapped(heading: &str, style: Style, text: &str, width: usize) -> Vec<Line<'static>> {
    let text = format!("{heading} {}", printable(text));
    let options = textwrap::Options::new(width.max(8)).subsequent_indent("  ");
    let line = |(index, line): (usize, std::borrow::Cow<str>)| match line.strip_prefix(heading) {
        Some(rest) if index == 0 => {
            Line::from(vec![Span::styled(heading.to_owned(), style), Span::raw(rest.to_owned())])
        }
        _ => Line::raw(line.into_owned()),
    };
    textwrap::wrap(&text, options).into_iter().enumerate().map(line).collect()
}

fn trend_line(link: &Link, ranking: Ranking, width: usize) -> Line<'static> {
    let latest = match ranking {
        Ranking::Errors => link.figures.errors.map_or(UNKNOWN.into(), amount),
        Ranking::Throughput => gigabits(link.figures.bits_per_second) + " Gb/s",
        Ranking::Congestion => share(link.figures.waiting),
    };
    let label = format!("{:<11}{latest:>11} ", ranking.name());
    let bars = link.trend(ranking).sparkline(width.saturating_sub(label.len()));
    Line::from(vec![Span::raw(label), Span::styled(bars.trim_start().to_owned(), theme::ACCENT)])
}

/// A column for each end: its addresses, and the total of each counter that is not zero.
fn side_by_side(link: &Link, width: usize) -> Vec<Line<'static>> {
    const NAME_WIDTH: usize = 29;
    let column = (width.saturating_sub(NAME_WIDTH) / 2).clamp(2, 40) - 1;
    let row = |name: &str, value: &dyn Fn(&RowEnd) -> Option<String>| {
        let values = link.ends.iter().map(|end| value(end).unwrap_or(UNKNOWN.into()));
        let cells: String = values.map(|value| format!(" {value:>column$}")).collect();
        Line::raw(format!("{name:NAME_WIDTH$}{cells}"))
    };
    let of_port = |name: &str, value: &dyn Fn(CheckedPort) -> Option<String>| {
        row(name, &|end| value(end.port()?))
    };
    let mut lines = vec![
        row("", &|end| Some(format!("{:.column$}", end.name))).style(theme::HEADING),
        row("Node GUID", &|end| Some(end.id.node.to_string())),
        row("Port", &|end| Some(end.id.port.to_string())),
        of_port("LID", &|port| Some(port.lid.to_string())),
        of_port("State", &|port| Some(format!("{}, {}", port.link.state, port.link.physical))),
        of_port("Utilisation, sending", &|port| {
            Some(share(port.utilisation(Counter::TransmitData)))
        }),
    ];
    let ports = link.ends.iter().filter_map(RowEnd::port);
    for &counter in Counter::ALL {
        let counted = ports.clone().any(|port| port.total(counter).is_some_and(|total| total > 0));
        if counted || counter <= Counter::ReceiveErrors {
            lines.push(of_port(counter.name(), &|port| total(&port, counter)));
        }
    }
    lines
}

fn physical_lines(end: &RowEnd, width: usize) -> Vec<Line<'static>> {
    let rows = end.port().map(|port| port.physical_rows()).unwrap_or_default();
    let heading = format!("Physical layer of {} port {}", end.name, end.id.port);
    let heading = [Line::default(), Line::styled(heading, theme::HEADING)];
    let lines = rows
        .iter()
        .flat_map(|(name, value)| wrapped(&format!("{name}:"), Style::new(), value, width));
    heading.into_iter().filter(|_| !rows.is_empty()).chain(lines).collect()
}

fn total(port: &Port, counter: Counter) -> Option<String> {
    let counters = &port.reading()?.counters;
    let bound = if counters.is_saturated(counter) { ">=" } else { "" };
    Some(format!("{bound}{}", grouped(counters.get(counter)?)))
}
