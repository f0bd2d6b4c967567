//! Keeps one run with a wrong clock from ageing or stretching what is remembered.
//!
//! A clock that jumps ahead looks like a long time without scans. So nothing is forgotten for its
//! age until the clock has run on for a further day, and a later run can undo the jump. A clock
//! that jumps back to before that point is the wrong one. All times then move back with it, so
//! that ages stay as they are, and they move forward again when the clock does.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{DAY, State};

/// Rates are taken over an hour, so that they do not depend on how often a port is read.
pub const HOUR: Duration = Duration::from_hours(1);

/// A younger memory takes rates over its own age, but never over less than this.
pub const SHORTEST_WINDOW: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The time of the first scan.
    pub began: Timestamp,
    /// A time that the clock has been past for a day, or else that of the first scan.
    pub settled: Timestamp,
    /// The time that will be settled next.
    pub candidate: Timestamp,
    /// How far all times were moved back, while the clock is behind.
    #[serde(default, skip_serializing_if = "SignedDuration::is_zero")]
    pub setback: SignedDuration,
}

impl Clock {
    pub fn starting_at(time: Timestamp) -> Self {
        Self { began: time, settled: time, candidate: time, setback: SignedDuration::ZERO }
    }
}

pub fn in_milliseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

impl State {
    /// The least time over which a rate is taken.
    pub fn window(&self) -> Duration {
        let age = self.now().duration_since(self.clock.began);
        Duration::try_from(age).unwrap_or_default().clamp(SHORTEST_WINDOW, HOUR)
    }

    /// Makes every remembered time fit a scan that started at `now`.
    pub(super) fn set_clock(&mut self, now: Timestamp) {
        if self.is_empty() {
            self.clock = Clock::starting_at(now);
            return;
        }
        let (step, setback) = (now.duration_since(self.now()), self.clock.setback);
        let moved = |by: SignedDuration| move |time: Timestamp| time.checked_add(by).unwrap_or(now);
        if now < self.clock.settled {
            self.retime(moved(step));
            self.clock.setback = setback.saturating_sub(step);
        } else if step.is_negative() {
            self.retime(|time| time.min(now));
        } else if setback.is_positive() && step > setback / 2 {
            self.retime(|time| moved(setback)(time).min(now));
            self.clock.setback = SignedDuration::ZERO;
        }
        if step.is_negative() || setback.is_positive() {
            // This scan must still count as later than whatever was accepted before it.
            let before = moved(SignedDuration::from_millis(-1))(now);
            let cases = self.books_mut().flat_map(|book| book.cases.values_mut());
            cases.filter_map(|case| case.closed.as_mut()).for_each(|it| it.1 = it.1.min(before));
        }
        if now.duration_since(self.clock.candidate) >= DAY {
            (self.clock.settled, self.clock.candidate) = (self.clock.candidate, now);
        }
    }

    fn retime(&mut self, new: impl Fn(Timestamp) -> Timestamp) {
        let Clock { began, settled, candidate, .. } = &mut self.clock;
        let mut times = vec![began, settled, candidate];
        times.extend(self.former_links.values_mut().map(|former| &mut former.since));
        for period in Arc::make_mut(&mut self.periods).values_mut().flatten() {
            // No increase took longer than the time that is now known to have passed.
            let lost = period.end.duration_since(period.start)
                - new(period.end).duration_since(new(period.start));
            for tally in &mut period.ends {
                tally.span = tally.span.saturating_sub(lost.unsigned_abs());
            }
            times.extend([&mut period.start, &mut period.first_seen, &mut period.end]);
        }
        for baseline in Arc::make_mut(&mut self.baselines).values_mut() {
            times.push(&mut Arc::make_mut(&mut baseline.reading).at.wall);
        }
        times.extend(Arc::make_mut(&mut self.repairs).iter_mut().map(|repair| &mut repair.at));
        times.extend(self.managers.change.as_mut().map(|change| &mut change.at));
        times.extend(self.managers.standbys.iter_mut().filter_map(|it| it.missed_since.as_mut()));
        times.extend(self.mail.as_mut().map(|mail| &mut mail.last_run));
        times.into_iter().for_each(|time| *time = new(*time));
        Arc::make_mut(&mut self.past).iter_mut().for_each(|case| case.retime(&new));
        self.books_mut().flat_map(|book| book.cases.values_mut()).for_each(|it| it.retime(&new));
    }
}
