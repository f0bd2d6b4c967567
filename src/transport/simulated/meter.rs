//! The counters of one port, and what makes them rise.

use std::f64::consts::TAU;
use std::time::Duration;

use crate::model::{Counter, CounterSet};

/// Events whose rate follows a sine wave around its mean.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub per_second: f64,
    /// How far the rate strays, as a share of the mean. At most 1.
    pub swing: f64,
    pub period_seconds: f64,
}

impl Flow {
    pub fn steady(per_second: f64) -> Self {
        Self { per_second, swing: 0.0, period_seconds: 1.0 }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { per_second: self.per_second * factor, ..self }
    }

    /// How many events there have been since the start of the clock.
    fn total(self, time: Duration) -> u64 {
        let (seconds, pace) = (time.as_secs_f64(), TAU / self.period_seconds);
        (self.per_second * (seconds + self.swing * (1.0 - (pace * seconds).cos()) / pace)) as u64
    }
}

/// The counters of one port. Each copy is kept in 64 bits, and is limited to its field's width only in a
/// reply.
#[derive(Clone, Debug)]
pub struct Meter {
    pub narrow: [u64; Counter::COUNT],
    pub wide: [u64; Counter::COUNT],
    flows: Vec<(Counter, Flow)>,
    updated: Duration,
}

impl Default for Meter {
    fn default() -> Self {
        Self { narrow: [0; _], wide: [0; _], flows: Vec::new(), updated: Duration::ZERO }
    }
}

impl Meter {
    /// Counts events in both copies.
    pub fn add(&mut self, counter: Counter, events: u64) -> &mut Self {
        for copy in [&mut self.narrow, &mut self.wide] {
            copy[counter as usize] = copy[counter as usize].saturating_add(events);
        }
        self
    }

    pub fn flow(&mut self, counter: Counter, flow: Flow) -> &mut Self {
        self.flows.push((counter, flow));
        self
    }

    /// Counts what has flowed up to this time.
    pub(super) fn update(&mut self, now: Duration) {
        if now <= self.updated {
            return;
        }
        for index in 0..self.flows.len() {
            let (counter, flow) = self.flows[index];
            self.add(counter, flow.total(now).saturating_sub(flow.total(self.updated)));
        }
        self.updated = now;
    }

    pub(super) fn clear(&mut self, counters: CounterSet, wide: bool) {
        let copy = if wide { &mut self.wide } else { &mut self.narrow };
        counters.iter().for_each(|counter| copy[counter as usize] = 0);
    }
}
