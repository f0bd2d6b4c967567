//! What was read from one port.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::values::Values;
use super::{Counter, CounterSet, Unit};

/// The two capability masks of a performance agent's ClassPortInfo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub mask: u16,
    pub mask2: u32,
}

impl Capabilities {
    pub const ALL_PORT_SELECT: u16 = 0x0100;
    /// PortCountersExtended with all eight traffic counters.
    pub const EXTENDED: u16 = 0x0200;
    /// PortCountersExtended with the first four only.
    pub const EXTENDED_NO_IETF: u16 = 0x0400;
    pub const XMIT_WAIT: u16 = 0x1000;
    pub const RS_FEC: u16 = 0x4000;
    pub const QP1_DROPPED: u16 = 0x8000;
    /// In CapabilityMask2: PortCountersExtended holds the error counters too.
    pub const WIDE_ERRORS: u32 = 0x2;
    /// In `mask2` too: the agent can be protected by a PM_Key.
    pub const PM_KEY: u32 = 0x1;

    /// Whether every one of these CapabilityMask bits is set.
    pub fn has(self, bits: u16) -> bool {
        self.mask & bits == bits
    }

    pub fn has_extended(self) -> bool {
        self.mask & (Self::EXTENDED | Self::EXTENDED_NO_IETF) != 0
    }

    pub fn has_wide_errors(self) -> bool {
        self.has_extended() && self.mask2 & Self::WIDE_ERRORS != 0
    }

    /// The counters of PortCounters that mean something on this device.
    pub fn narrow(self) -> CounterSet {
        (CounterSet::ERRORS | CounterSet::TRAFFIC)
            .filter(|counter| counter.spec().narrow.is_some() && self.has(counter.spec().needs))
    }

    /// The counters of PortCountersExtended that mean something on this device.
    pub fn wide(self) -> CounterSet {
        let offered = match (self.has_extended(), self.has_wide_errors()) {
            (_, true) => CounterSet::TRAFFIC | CounterSet::ERRORS,
            (true, false) => CounterSet::TRAFFIC,
            (false, false) => CounterSet::EMPTY,
        };
        offered.filter(|counter| self.has(counter.spec().needs))
    }
}

/// A port's counters, with the narrow and the 64-bit copy of each kept apart.
///
/// Real adapters count in one copy and not the other, and other tools clear only one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    narrow: Values<u32>,
    wide: Values<u64>,
    has_narrow: CounterSet,
    has_wide: CounterSet,
}

impl Counters {
    /// Sets the narrow copy, which stops at its field's maximum. Does nothing if there is no such copy.
    pub fn set_narrow(&mut self, counter: Counter, value: u64) {
        if let Some(field) = counter.spec().narrow {
            self.narrow.set(counter, value.min(field.maximum()) as u32);
            self.has_narrow.insert(counter);
        }
    }

    /// Sets the 64-bit copy. Does nothing if there is no such copy.
    pub fn set_wide(&mut self, counter: Counter, value: u64) {
        if counter.spec().wide.is_some() {
            self.wide.set(counter, value);
            self.has_wide.insert(counter);
        }
    }

    /// Sets those of the narrow and the 64-bit copy that are given.
    pub fn set_copies(&mut self, counter: Counter, [narrow, wide]: [Option<u64>; 2]) {
        if let Some(value) = narrow {
            self.set_narrow(counter, value);
        }
        if let Some(value) = wide {
            self.set_wide(counter, value);
        }
    }

    /// The counters that have a narrow copy, and those that have a 64-bit one.
    #[inline]
    pub fn held(&self) -> [CounterSet; 2] {
        [self.has_narrow - (self.has_wide & CounterSet::TRAFFIC), self.has_wide]
    }

    /// The counters that may be above 0. On most ports these are few, so a search of them alone is quick.
    pub fn in_use(&self) -> CounterSet {
        self.present() & (self.narrow.in_use() | self.wide.in_use())
    }

    /// The narrow copy and the 64-bit one.
    #[inline]
    pub fn copies(&self, counter: Counter) -> [Option<u64>; 2] {
        [self.narrow(counter), self.wide(counter)]
    }

    /// The narrow copy. A narrow traffic counter saturates within a second, so it is `None` if there is a
    /// 64-bit copy.
    #[inline]
    pub fn narrow(&self, counter: Counter) -> Option<u64> {
        self.held()[0].contains(counter).then(|| self.narrow.get(counter).into())
    }

    #[inline]
    pub fn wide(&self, counter: Counter) -> Option<u64> {
        self.has_wide.contains(counter).then(|| self.wide.get(counter))
    }

    /// The counter's value: the larger of its copies. `None` if the device does not offer it.
    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.narrow(counter).max(self.wide(counter))
    }

    /// Whether the value stands at the maximum of the field it came from, and so is a lower bound.
    pub fn is_saturated(&self, counter: Counter) -> bool {
        let (narrow, wide) = (self.narrow(counter), self.wide(counter));
        if narrow > wide {
            narrow == counter.spec().narrow.map(|field| field.maximum())
        } else {
            wide == Some(u64::MAX)
        }
    }

    /// Whether the value is beyond what any port could count in its life, and so is a device's fault.
    pub fn is_impossible(&self, counter: Counter) -> bool {
        // 2^63 error events take 290 years at one a nanosecond. Words and ticks come faster, but
        // do not get within 2^32 of the top.
        let is_event = counter.spec().unit == Unit::Events;
        self.wide(counter) >= Some(if is_event { 1 << 63 } else { u64::MAX - u64::from(u32::MAX) })
    }

    /// Whether at least one copy holds a real count. If the 64-bit value is impossible, a narrow copy at its
    /// maximum is only the same wrong value, limited to its field.
    pub fn is_believable(&self, counter: Counter) -> bool {
        let maximum = counter.spec().narrow.map(|field| field.maximum());
        !self.is_impossible(counter) || self.narrow(counter).is_some_and(|it| Some(it) != maximum)
    }

    /// How many of the last `count` events of `whole` are certain to have the cause that `detail` counts,
    /// when `detail` has no baseline. Every earlier event might have had that cause, so their number is
    /// subtracted: if `whole` is 100, `count` is 30 and `detail` is 90, the result is 20. If `whole` was
    /// cleared and its details were not, the sum of the details gives the number of all events.
    pub fn proven_share(&self, whole: Counter, detail: Counter, count: u64) -> u64 {
        let siblings = CounterSet::DETAILS.filter(|it| it.parent() == Some(whole)).iter();
        let ever =
            siblings.filter_map(|it| self.get(it)).sum::<u64>().max(self.get(whole).unwrap_or(0));
        self.get(detail).unwrap_or(0).saturating_sub(ever.saturating_sub(count)).min(count)
    }

    pub fn present(&self) -> CounterSet {
        self.has_narrow | self.has_wide
    }

    pub fn saturated(&self) -> CounterSet {
        self.in_use().filter(|counter| self.is_saturated(counter))
    }

    /// Every counter that is present, with its value, in table order.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        self.present().iter().filter_map(|counter| Some((counter, self.get(counter)?)))
    }
}

/// When a port was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadTime {
    pub wall: Timestamp,
    /// On the monotonic clock, which nobody can set. A reading from a file has none.
    pub monotonic: Option<Instant>,
}

impl ReadTime {
    /// The time since `earlier`. Within one process the monotonic clock is used, so a step of the wall clock
    /// affects only readings from different processes.
    pub fn since(self, earlier: Self) -> Duration {
        match self.monotonic.zip(earlier.monotonic) {
            Some((now, before)) => now.saturating_duration_since(before),
            None => self.wall.duration_since(earlier.wall).try_into().unwrap_or_default(),
        }
    }
}

impl From<Timestamp> for ReadTime {
    fn from(wall: Timestamp) -> Self {
        Self { wall, monotonic: None }
    }
}

/// One successful read of one port.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub at: ReadTime,
    pub capabilities: Capabilities,
    pub counters: Counters,
    /// PortSamplesControl.Tick, which gives PortXmitWait its unit, if it was asked for.
    pub tick: Option<u8>,
}

impl Reading {
    pub fn new(at: impl Into<ReadTime>, capabilities: Capabilities) -> Self {
        Self { at: at.into(), capabilities, counters: Counters::default(), tick: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Counter::{SymbolErrors, TransmitData};

    fn reading(counter: Counter, narrow: u64, wide: u64) -> Reading {
        let mut reading = Reading::new(Timestamp::UNIX_EPOCH, Capabilities::default());
        reading.counters.set_narrow(counter, narrow);
        reading.counters.set_wide(counter, wide);
        reading
    }

    #[test]
    fn an_error_counter_is_the_larger_copy_and_saturates_by_that_copy() {
        for (narrow, wide, value, saturated) in [
            (9, 0, 9, false),
            (65535, 0, 65535, true),
            (65535, 65535, 65535, false),
            (65535, 70000, 70000, false),
            (0, u64::MAX, u64::MAX, true),
        ] {
            let counters = reading(SymbolErrors, narrow, wide).counters;
            assert_eq!(
                (counters.get(SymbolErrors), counters.is_saturated(SymbolErrors)),
                (Some(value), saturated)
            );
        }
    }

    #[test]
    fn a_traffic_counter_is_its_wide_copy_even_when_smaller() {
        let counters = reading(TransmitData, u32::MAX.into(), 5).counters;
        assert_eq!(
            (counters.get(TransmitData), counters.is_saturated(TransmitData)),
            (Some(5), false)
        );
    }
}
