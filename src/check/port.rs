//! A port as it is judged: what was read, how much that rose, and the rates that follow.

use std::ops::Deref;
use std::time::Duration;

use super::Limit;
use super::counted::Recent;
use super::limits::LinkLimits;
use super::names::Nodes;
use crate::model::{Counter, CounterSet, Increase, Node, Port, PortId, Speed};
use crate::state::DAY;

/// A port of a checked scan. It dereferences to the port as it was observed.
#[derive(Clone, Copy)]
pub struct CheckedPort<'a> {
    pub node: &'a Node,
    pub observed: &'a Port,
    /// The rise since the baseline, if there is one for this port.
    pub increase: Option<&'a Increase>,
    /// What it has counted in the last hour and the last day, if anything.
    pub(super) recent: Option<&'a Recent>,
    /// The least time over which a rate is taken. It is zero in a measurement.
    pub(super) window: Duration,
    pub(super) limits: &'a LinkLimits,
    pub(super) nodes: &'a Nodes,
}

impl Deref for CheckedPort<'_> {
    type Target = Port;

    fn deref(&self) -> &Port {
        self.observed
    }
}

impl CheckedPort<'_> {
    pub fn id(&self) -> PortId {
        self.node.port_id(self)
    }

    pub fn rise(&self, counter: Counter) -> Option<u64> {
        self.increase?.get(counter)
    }

    /// What limits and rules look at: the increase where there is one, else the total.
    pub fn judged(&self, counter: Counter) -> Option<u64> {
        self.rise(counter).or_else(|| self.total(counter))
    }

    /// The time over which the judged value was counted. `None` for a total, or if no time passed.
    pub fn span(&self, counter: Counter) -> Option<Duration> {
        self.rise(counter).and(Some(self.increase?.span)).filter(|span| !span.is_zero())
    }

    /// The counters that are above their limits.
    pub fn exceeded(&self) -> CounterSet {
        self.limits.limited.filter(|counter| {
            self.judged(counter).is_some_and(|value| self.is_above_limit(counter, value))
        })
    }

    /// The limit in force on its link: the user's, else the default, if there is one.
    pub fn limit(&self, counter: Counter) -> Option<Limit> {
        self.limits.get(counter)
    }

    /// The time over which rules take the rate of a counter. A few errors in a short span are not
    /// stretched into a high rate, since the next span may have none.
    pub(super) fn rate_span(&self, counter: Counter) -> Option<Duration> {
        self.rise(counter)
            .and(Some(self.increase?.span.max(self.window)))
            .filter(|it| !it.is_zero())
    }

    /// Whether this would be too much if it were the judged value of `counter`.
    pub fn is_above_limit(&self, counter: Counter, value: u64) -> bool {
        let Some(limit) = self.limits.get(counter).filter(|_| value > 0) else { return false };
        let Some((rise, increase)) = self.rise(counter).zip(self.increase) else {
            return limit.is_exceeded_by(value, None);
        };
        let (tally, least_span) = match limit {
            Limit::Rate { .. } if self.window.is_zero() => {
                return limit.is_exceeded_by(value, self.span(counter));
            }
            Limit::Rate { per, .. } if per < DAY.unsigned_abs() => {
                (self.recent.and_then(|it| it.hour.as_ref()), per.max(self.window))
            }
            _ => (self.recent.map(|it| &it.day), DAY.unsigned_abs()),
        };
        let earlier = tally.map_or(0, |it| it.counts.get(counter)).saturating_sub(rise);
        let span = tally.map_or(increase.span, |it| it.span).max(least_span);
        limit.is_exceeded_by(value.saturating_add(earlier), Some(span))
    }

    /// The rate of any counter. `None` without a baseline, or if the counter is stuck at its maximum.
    pub fn per_second(&self, counter: Counter) -> Option<f64> {
        let rate = self.rise(counter)? as f64 / self.span(counter)?.as_secs_f64();
        (!self.reading().is_some_and(|it| it.counters.is_saturated(counter))).then_some(rate)
    }

    /// The rate of a data counter, which counts words of 32 bits.
    pub fn bits_per_second(&self, data: Counter) -> Option<f64> {
        Some(self.per_second(data)? * 32.0)
    }

    /// The rate of a data counter as a share of the link's data rate.
    pub fn utilisation(&self, data: Counter) -> Option<f64> {
        Some(self.bits_per_second(data)? / self.link.data_bits_per_second()?)
    }

    /// The share of time in which the port had data to send and could not.
    ///
    /// A tick is `Tick + 1` byte times of a lane, except that devices which report 7 (Quantum and
    /// later) count 8 bytes for the whole port (ibdiagnet manual, "Congestion Assessment").
    pub fn waiting_share(&self) -> Option<f64> {
        let lanes = f64::from(self.link.width?.lanes()?);
        let usual = if self.link.speed? >= Speed::Hdr { 7 } else { 31 };
        let bytes_per_tick = match self.reading().and_then(|it| it.tick).unwrap_or(usual) {
            7 => 8.0,
            tick => (f64::from(tick) + 1.0) * lanes,
        };
        let waited_bits = self.per_second(Counter::TransmitWait)? * bytes_per_tick * 8.0;
        Some((waited_bits / self.link.data_bits_per_second()?).min(1.0))
    }
}
