//! Puts what a port counted into words.

use super::CheckedPort;
use super::cable::End;
use super::limits::LinkLimits;
use crate::model::units::grouped;
use crate::model::{Counter, CounterSet, Link, Read};

/// A counter as it is judged: `70,000`, `+12`, `65,535 (saturated)` or `+3 (after a reset)`.
pub fn value_text(port: CheckedPort, counter: Counter) -> Option<String> {
    let counters = &port.reading()?.counters;
    counters.get(counter).and_then(|_| text(port, counter, counters.is_saturated(counter)))
}

fn text(port: CheckedPort, counter: Counter, is_saturated: bool) -> Option<String> {
    let total = port.total(counter).map(grouped);
    if port.reading().is_some_and(|reading| reading.counters.is_impossible(counter)) {
        return Some(format!("{} (impossible)", total?));
    }
    let value = port.rise(counter).map(|rise| format!("+{}", grouped(rise))).or(total)?;
    let remark = match port.increase {
        _ if is_saturated => " (saturated)",
        Some(increase) if increase.reset.contains(counter) => " (after a reset)",
        Some(increase) if increase.uncertain.contains(counter) => " (may include older errors)",
        _ => "",
    };
    Some(value + remark)
}

/// Those of `counters` that have something to show at one end.
pub(super) fn counter_line(end: &End, counters: CounterSet, limits: &LinkLimits) -> String {
    let reset = end.port.increase.map_or(CounterSet::EMPTY, |increase| increase.reset);
    let is_impossible =
        |it| end.port.reading().is_some_and(|reading| reading.counters.is_impossible(it));
    let shown = counters.filter(|it| {
        end.count(it) > 0 || reset.contains(it) || end.is_saturated(it) || is_impossible(it)
    });
    let values = Vec::from_iter(shown.iter().filter_map(|counter| {
        let limit = limits.own_limit(counter).map(|limit| format!(" (limit {limit})"));
        let value = text(end.port, counter, end.is_saturated(counter))?;
        Some(format!("{counter} {value}{}", limit.unwrap_or_default()))
    }));
    let values = match values.is_empty() {
        false => values.join(", "),
        true if end.is_read || end.restarted() => "none".to_owned(),
        true if end.port.read == Read::Failed => "could not be read".to_owned(),
        true => "not read".to_owned(),
    };
    let remark = if end.restarted() { "; its traffic counters restarted" } else { "" };
    format!("{}: {values}{remark}", end.label())
}

/// Such as `active, 4x HDR` or `down, polling`.
pub fn link_text(link: &Link) -> String {
    let state = match link.state == Link::UNKNOWN.state {
        true if link.is_up() => "up".to_owned(),
        true => "state unknown".to_owned(),
        false => link.state.to_string(),
    };
    match link.rate_name() {
        Some(rate) => format!("{state}, {rate}"),
        None if link.is_up() || link.physical == Link::UNKNOWN.physical => state,
        None => format!("{state}, {}", link.physical),
    }
}
