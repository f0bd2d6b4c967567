//! Traffic counters as sizes and rates.

use crate::check::CheckedPort;
use crate::model::units::{data_size, gbps, grouped, percent};
use crate::model::{Counter, Unit};

/// A traffic counter's total: data in binary units, packets as a number.
pub fn total(port: CheckedPort, counter: Counter) -> Option<String> {
    let counters = &port.reading()?.counters;
    let value = counters.get(counter)?;
    let text = if counter.spec().unit == Unit::Words { data_size(value) } else { grouped(value) };
    Some(if counters.is_saturated(counter) { text + " (saturated)" } else { text })
}

/// Such as `12.50 Gb/s (6.3%)`, where the share is of the link's rate. `None` for packets.
pub fn rate(port: CheckedPort, counter: Counter) -> Option<String> {
    if counter.spec().unit != Unit::Words {
        return None;
    }
    let share = port.utilisation(counter).map(|share| format!(" ({})", percent(share)));
    Some(gbps(port.bits_per_second(counter)?) + &share.unwrap_or_default())
}

/// Both directions of a port in one line.
pub fn both_ways(port: CheckedPort) -> Option<String> {
    let way = |counter| {
        let now = rate(port, counter).map(|rate| format!(", now {rate}"));
        Some(total(port, counter)? + &now.unwrap_or_default())
    };
    Some(format!("sent {}; received {}", way(Counter::TransmitData)?, way(Counter::ReceiveData)?))
}
