//! What a cable has counted, added up over periods of about an hour.
//!
//! The rules judge periods and not single increases. So the same faults give the same findings
//! whether the fabric is read every few seconds or once an hour.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::clock::HOUR;
use crate::model::{CableId, Counter, CounterSet, Counts, DownReason, PortId, Speed, Width};

/// A reboot takes some minutes. Link-downs that may be this close together stay in one period.
const SAME_OUTAGE: SignedDuration = SignedDuration::from_mins(10);

/// The errors that a link makes as it goes down or comes up are counted within this time.
const LAST_BURST: SignedDuration = SignedDuration::from_mins(2);

/// What one end of a cable counted in a period.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// The time in which it counted this.
    pub span: Duration,
    pub counts: Counts,
    /// Counters that were counted from zero after a reset, and those that may include older errors.
    pub reset: CounterSet,
    pub uncertain: CounterSet,
    /// Counters that reached their maximum, so that their counts are lower bounds.
    pub saturated: CounterSet,
    /// The errors that its physical layer could neither correct nor send again.
    pub lost_symbols: u64,
    /// How often its node was found to have restarted.
    pub restarts: u32,
}

/// What both ends of a cable counted in some time, and what happened to the link meanwhile.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Period {
    /// From the reading before its first increase to the scan that found its last.
    pub start: Timestamp,
    pub end: Timestamp,
    /// The scan that found its first increase.
    pub first_seen: Timestamp,
    /// In the order of the ends of the [`CableId`].
    pub ends: [Tally; 2],
    /// The link's rate, if it is known.
    pub width: Option<Width>,
    pub speed: Option<Speed>,
    /// How often a scan found the link gone, and whether one found it new or back.
    pub losses: u32,
    pub has_come: bool,
    /// Whether a repair explains its link-downs.
    pub is_repair: bool,
    /// Whether the link was other than active at some reading.
    pub was_inactive: bool,
    /// With `--phy`, why the link last went down, and whether both nodes had been up all along.
    pub down_reason: Option<DownReason>,
    pub both_stayed_up: bool,
}

/// How much a period has of link-downs, and of what explains them.
#[derive(PartialEq, PartialOrd)]
enum LinkActivity {
    None,
    LinkDowns,
    /// A node restarted, or the cable was seen to be pulled or plugged in.
    Explained,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty() && self.lost_symbols == 0 && self.restarts == 0
    }

    fn add(&mut self, later: Self, elapsed: Duration) {
        self.span = self.span.saturating_add(elapsed).max(later.span);
        self.counts.extend(later.counts.iter());
        self.reset = self.reset | later.reset;
        self.uncertain = self.uncertain | later.uncertain;
        self.saturated = self.saturated | later.saturated;
        self.lost_symbols = self.lost_symbols.saturating_add(later.lost_symbols);
        self.restarts = self.restarts.saturating_add(later.restarts);
    }
}

impl Period {
    pub fn tallies(&self, cable: CableId) -> impl Iterator<Item = (PortId, &Tally)> + Clone {
        cable.pair().into_iter().take(cable.ends().len()).zip(&self.ends)
    }

    /// The counts of both ends together.
    pub fn counts(&self) -> Counts {
        self.ends.iter().flat_map(|tally| tally.counts.iter()).collect()
    }

    /// Of the end that restarted more often.
    pub fn restarts(&self) -> u64 {
        self.ends[0].restarts.max(self.ends[1].restarts).into()
    }

    pub fn is_recabled(&self) -> bool {
        self.losses > 0 || self.has_come
    }

    fn link_activity(&self) -> LinkActivity {
        if self.is_recabled() || self.is_repair || self.restarts() > 0 {
            LinkActivity::Explained
        } else if self.ends.iter().any(|tally| tally.counts.get(Counter::LinkDowned) > 0) {
            LinkActivity::LinkDowns
        } else {
            LinkActivity::None
        }
    }

    /// Whether all that happened is that traffic counters started again, as after a clear.
    pub(super) fn is_only_reset(&self) -> bool {
        let has_counted = |tally: &Tally| !tally.counts.is_empty() || tally.lost_symbols > 0;
        !self.is_recabled() && !self.ends.iter().any(has_counted)
    }

    /// Whether a restart that `later` has found may explain this period's link-downs.
    pub(super) fn awaits_restart(&self, later: &Self) -> bool {
        self.link_activity() > LinkActivity::None
            && later.start.duration_since(self.end) < SAME_OUTAGE
    }

    /// Whether `later`, which is what one more scan has found, belongs to this period.
    pub(super) fn takes(&self, later: &Self, is_measurement: bool) -> bool {
        let (before, now) = (self.link_activity(), later.link_activity());
        let length = later.end.duration_since(self.start).unsigned_abs();
        // A reboot or a repair excuses what came with it, and neither what was counted before it nor well after.
        if now > before && later.start >= self.end || self.is_repair != later.is_repair {
            return false;
        }
        let pause = later.end.duration_since(self.end);
        if before > LinkActivity::None && now == LinkActivity::None && pause > LAST_BURST {
            return false;
        }
        let is_same_outage = before > LinkActivity::None
            && now > LinkActivity::None
            && later.start.duration_since(self.end) <= SAME_OUTAGE;
        if is_same_outage {
            length <= 2 * HOUR + SAME_OUTAGE.unsigned_abs()
        } else {
            length <= HOUR && !is_measurement
        }
    }

    pub(super) fn add(&mut self, later: Self) {
        let elapsed = later.end.duration_since(self.end).unsigned_abs();
        self.ends.iter_mut().zip(later.ends).for_each(|(tally, later)| tally.add(later, elapsed));
        self.end = later.end;
        (self.width, self.speed) = (later.width.or(self.width), later.speed.or(self.speed));
        self.losses = self.losses.saturating_add(later.losses);
        self.has_come |= later.has_come;
        self.was_inactive |= later.was_inactive;
        self.down_reason = later.down_reason.or(self.down_reason);
        self.both_stayed_up |= later.both_stayed_up;
    }
}
