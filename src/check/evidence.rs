//! Puts what a port counted into words.

use super::CheckedPort;
use super::cable::End;
use super::limits::LinkLimits;
use crate::model::units::grouped;
use crate::model::{Counter, CounterSet, Link, Read};

/// A counter as it is judged: `70,000`, `+12`, `65,535 (saturated)` or `+3 (after a reset)`.
pub fn value_text(port: CheckedPort, counter: Counter) -> Option<String> {
    let counters = &port.reading()?.counters;
    let total = grouped(counters.get(counter)?);
    if counters.is_impossible(counter) {
        return Some(format!("{total} (impossible)"));
    }
    let value = port.rise(counter).map_or(total, |rise| format!("+{}", grouped(rise)));
    let remark = match port.increase {
        _ if counters.is_saturated(counter) => " (saturated)",
        Some(increase) if increase.reset.contains(counter) => " (after a reset)",
        Some(increase) if increase.uncertain.contains(counter) => " (may include older errors)",
        _ => "",
    };
    Some(value + remark)
}

/// Those of `counters` that have something to show at one end.
pub(super) fn counter_line(end: &End, counters: CounterSet, limits: &LinkLimits) -> String {
    let Some(reading) = end.port.reading() else {
        let why = if end.port.read == Read::Failed { "could not be read" } else { "not read" };
        return format!("{}: {why}", end.label());
    };
    let reset = end.port.increase.map_or(CounterSet::EMPTY, |increase| increase.reset);
    let values: Vec<_> = (counters & reading.counters.present())
        .iter()
        .filter(|&counter| {
            end.count(counter) > 0
                || reset.contains(counter)
                || reading.counters.is_saturated(counter)
                || reading.counters.is_impossible(counter)
        })
        .filter_map(|counter| {
            let limit = limits.own_limit(counter).map(|limit| format!(" (limit {limit})"));
            let value = value_text(end.port, counter)?;
            Some(format!("{counter} {value}{}", limit.unwrap_or_default()))
        })
        .collect();
    let values = if values.is_empty() { "none".to_owned() } else { values.join(", ") };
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
