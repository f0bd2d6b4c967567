//! Threshold files, and `NAME=VALUE` on the command line.

use std::collections::HashMap;
use std::time::Duration;

use super::{number, spelling};
use crate::check::{Limit, Limited, LinkClass, Threshold};
use crate::files::input::{self, SystemFile};
use crate::files::{Fault, quoted};
use crate::model::{Counter, CounterSet, Gauge, GaugeSource, Medium, Speed};

pub const FILE: SystemFile = SystemFile("infiniband-diags/error_thresholds", input::THRESHOLDS);

/// Reads the limits. The more specific ones are put last, because the last limit that applies to a link wins.
pub fn parse(text: &str) -> Result<Vec<Threshold>, Fault> {
    input::refuse_keys(text)?;
    let (mut limits, mut first_seen) = (Vec::new(), HashMap::new());
    input::each_line(text, |line, text| {
        let threshold = parse_assignment(input::without_comment(text))?;
        let (name, limit) = (threshold.name(), threshold.bound);
        let &mut (first_line, first) =
            first_seen.entry((name, threshold.links)).or_insert((line, limit));
        if first != limit {
            return Err(format!(
                "{name} is given two limits: {limit} here and {first} on line {first_line}"
            ));
        }
        limits.extend((first_line == line).then_some(threshold));
        Ok(())
    })?;
    limits.sort_by_key(|threshold| threshold.links.conditions());
    Ok(limits)
}

/// Reads `SymbolErrorCounter=10`, `SymbolErrorCounter=120/h` or `SymbolBER[switch,NDR]=1e-14`.
pub fn parse_assignment(text: &str) -> Result<Threshold, String> {
    let (name, value) = text.split_once('=').ok_or_else(|| no_equals_sign(text))?;
    let (name, value) = (name.trim(), input::unquoted(value.trim()));
    let (name, links) = match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
        Some((name, class)) => (name.trim(), parse_class(class)?),
        None => (name, LinkClass::default()),
    };
    let bound = match Gauge::from_name(name) {
        Some(gauge @ Gauge::ChipTemperature) if links.conditions() > 0 => {
            return Err(format!("{gauge} is a value of a node, so it takes no class of link"));
        }
        Some(gauge) => Limited::Gauge(gauge, parse_level(gauge, value)?),
        None => {
            parse_counter(name).and_then(|it| Ok(Limited::Counter(it, parse_limit(it, value)?)))?
        }
    };
    Ok(Threshold { links, bound })
}

fn parse_class(text: &str) -> Result<LinkClass, String> {
    let mut class = LinkClass::default();
    for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
        let is_repeated = match &*word.to_ascii_lowercase() {
            side @ ("host" | "switch") => class.joins_switches.replace(side == "switch").is_some(),
            "optical" => class.medium.replace(Medium::Optical).is_some(),
            "copper" => class.medium.replace(Medium::Copper).is_some(),
            _ => class.speed.replace(Speed::from_name(word).ok_or_else(|| {
                format!("{} is not a class of link; use host, switch, optical, copper or a speed such as NDR", quoted(word))
            })?).is_some(),
        };
        if is_repeated {
            return Err(format!("no link is all of {}; give each its own line", quoted(text)));
        }
    }
    Ok(class)
}

fn parse_level(gauge: Gauge, text: &str) -> Result<f64, String> {
    let (range, example) = match gauge.spec().source {
        _ if gauge.spec().bound.is_none() => {
            return Err(format!("{gauge} is shown, and never judged"));
        }
        GaugeSource::Rate(_) => (0.0..1.0, "1e-14"),
        _ => (-1000.0..1000.0, "75"),
    };
    let level = text.parse().ok().filter(|level| range.contains(level));
    level.ok_or_else(|| {
        format!("the limit {} of {gauge} is not a number such as {example}", quoted(text))
    })
}

fn parse_limit(counter: Counter, value: &str) -> Result<Limit, String> {
    let (count, unit) =
        value.split_once('/').map_or((value, None), |(count, unit)| (count, Some(unit.trim())));
    let count = match count.trim() {
        "" => return Err(no_value(counter.name())),
        count => number::strict(count)
            .map_err(|why| format!("the limit {} of {counter} {why}", quoted(count)))?,
    };
    let Some(unit) = unit else { return Ok(Limit::Count(count)) };
    let seconds = match unit.to_ascii_lowercase().as_str() {
        "s" | "sec" | "second" => 1,
        "min" | "minute" => 60,
        "h" | "hour" => 3600,
        "d" | "day" => 86_400,
        _ => return Err(format!("unknown time unit {}; use /s, /min, /h or /d", quoted(unit))),
    };
    Ok(Limit::Rate { count, per: Duration::from_secs(seconds) })
}

/// Finds a counter that can be judged, or names the nearest.
pub fn parse_counter(name: &str) -> Result<Counter, String> {
    match Counter::from_name(name) {
        Some(counter) if CounterSet::JUDGED.contains(counter) => Ok(counter),
        Some(counter) => Err(format!("{counter} counts traffic, not errors, and is never judged")),
        None if name.is_empty() => Err("no counter is named".to_owned()),
        None if Gauge::from_name(name).is_some() => Err(format!(
            "{name} is a value of the physical layer, not a counter; give it a limit instead"
        )),
        None => {
            let counter = spelling::nearest(name, CounterSet::JUDGED).map(Counter::name);
            let gauges =
                Gauge::ALL.iter().filter(|it| it.spec().bound.is_some()).map(|it| it.name());
            let nearest = spelling::nearest_name(name, gauges.chain(counter));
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
