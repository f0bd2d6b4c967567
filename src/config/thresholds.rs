//! Threshold files, and `NAME=VALUE` on the command line.

use std::time::Duration;

use super::{number, spelling};
use crate::check::Limit;
use crate::files::input::{self, SystemFile};
use crate::files::{Fault, quoted};
use crate::model::{Counter, CounterSet};

pub const FILE: SystemFile = SystemFile("infiniband-diags/error_thresholds", input::THRESHOLDS);

/// A counter and its limit.
pub type Assignment = (Counter, Limit);

/// The limits in file order, repeats included.
pub fn parse(text: &str) -> Result<Vec<Assignment>, Fault> {
    let (mut limits, mut first_seen) = (Vec::new(), [None; Counter::COUNT]);
    input::each_line(text, |line, text| {
        let (counter, limit) = parse_assignment(input::without_comment(text))?;
        let (first_line, first) = *first_seen[counter as usize].get_or_insert((line, limit));
        if first != limit {
            return Err(format!(
                "{counter} is given two limits: {limit} here and {first} on line {first_line}"
            ));
        }
        limits.push((counter, limit));
        Ok(())
    })?;
    Ok(limits)
}

/// Reads `SymbolErrorCounter=10` or `SymbolErrorCounter=120/h`.
pub fn parse_assignment(text: &str) -> Result<Assignment, String> {
    let (name, value) = text.split_once('=').ok_or_else(|| no_equals_sign(text))?;
    let (counter, value) = (parse_counter(name.trim())?, input::unquoted(value.trim()));
    let (count, unit) =
        value.split_once('/').map_or((value, None), |(count, unit)| (count, Some(unit.trim())));
    let count = match count.trim() {
        "" => return Err(no_value(counter.name())),
        count => number::strict(count)
            .map_err(|why| format!("the limit {} of {counter} {why}", quoted(count)))?,
    };
    let Some(unit) = unit else { return Ok((counter, Limit::Count(count))) };
    let seconds = match unit.to_ascii_lowercase().as_str() {
        "s" | "sec" | "second" => 1,
        "min" | "minute" => 60,
        "h" | "hour" => 3600,
        "d" | "day" => 86_400,
        _ => return Err(format!("unknown time unit {}; use /s, /min, /h or /d", quoted(unit))),
    };
    Ok((counter, Limit::Rate { count, per: Duration::from_secs(seconds) }))
}

/// Finds a counter that can be judged, or names the nearest.
pub fn parse_counter(name: &str) -> Result<Counter, String> {
    match Counter::from_name(name) {
        Some(counter) if CounterSet::JUDGED.contains(counter) => Ok(counter),
        Some(counter) => Err(format!("{counter} counts traffic, not errors, and is never judged")),
        None if name.is_empty() => Err("no counter is named".to_owned()),
        None => {
            let nearest = spelling::nearest(name, CounterSet::JUDGED);
            let hint = nearest.map(|counter| format!("; did you mean {counter}?"));
            Err(format!("unknown counter {}{}", quoted(name), hint.unwrap_or_default()))
        }
    }
}

pub fn no_equals_sign(text: &str) -> String {
    format!("no '=' in {}; write NAME=VALUE, such as SymbolErrorCounter=10", quoted(text.trim()))
}

pub fn no_value(name: &str) -> String {
    format!("{name} has no value after '='")
}
