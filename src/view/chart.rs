//! A cable's errors and link-downs over time, as bars at a few scales.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::events::Rise;
use crate::model::{CableId, Counter, CounterSet};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// How far back a chart looks, and how much time each of its bars adds up. Both are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub name: &'static str,
    pub length: i64,
    pub step: i64,
}

/// The shortest comes first.
pub const SCALES: [Scale; 5] = [
    Scale { name: "10 min", length: 10 * MINUTE, step: 10 },
    Scale { name: "Hour", length: HOUR, step: MINUTE },
    Scale { name: "Day", length: DAY, step: 15 * MINUTE },
    Scale { name: "Week", length: 7 * DAY, step: 2 * HOUR },
    Scale { name: "Month", length: 30 * DAY, step: 8 * HOUR },
];

/// What the scans of one step found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bar {
    pub errors: u64,
    /// By end.
    link_downs: [u64; 2],
}

/// For each of the [`SCALES`], the bars that are not empty, by their start in steps since 1970.
pub type Chart = [BTreeMap<i64, Bar>; SCALES.len()];

/// Adds up the record's increases, with the same errors as [`super::cables`] counts.
pub struct Charts {
    pub end: Timestamp,
    pub by_cable: BTreeMap<CableId, Chart>,
}

impl Scale {
    /// Whether its bars are shorter than the hours that the record adds up.
    pub fn needs_rounds(&self) -> bool {
        self.step < HOUR
    }
}

impl Bar {
    /// Both ends count the same link-downs.
    pub fn link_downs(&self) -> u64 {
        self.link_downs[0].max(self.link_downs[1])
    }
}

impl Charts {
    pub fn until(end: Timestamp) -> Self {
        Self { end, by_cable: BTreeMap::new() }
    }

    /// Adds an increase at the time at which it was read, to the scales that it is `meant_for`.
    pub fn add(&mut self, rise: Rise, meant_for: impl Fn(&Scale) -> bool) {
        let is_link_down = rise.counter == Counter::LinkDowned;
        if !is_link_down && !CounterSet::LINE_ERRORS.contains(rise.counter) {
            return;
        }
        let (time, end) = (rise.end.as_second(), self.end.as_second());
        let chart = self.by_cable.entry(rise.cable).or_default();
        for (scale, bars) in SCALES.iter().zip(chart) {
            if meant_for(scale) && time >= end - scale.length {
                let bar = bars.entry(time.min(end).div_euclid(scale.step)).or_default();
                let side = usize::from(rise.port != rise.cable.pair()[0]);
                let sum = if is_link_down { &mut bar.link_downs[side] } else { &mut bar.errors };
                *sum = sum.saturating_add(rise.count);
            }
        }
    }
}
