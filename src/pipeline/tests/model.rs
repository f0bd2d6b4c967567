//! What the manual says a memory must know and a mail must tell. It uses nothing of the product.

use std::collections::BTreeSet;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Errors,
    Missing,
    Slow,
}

/// One cable, as it is and as the runs have seen it. End 0 is at a leaf.
#[derive(Clone, Debug, Default)]
pub struct Cable {
    pub is_down: bool,
    pub is_slow: bool,
    /// Errors on each end's device that no run has read yet.
    pub unread_errors: [u64; 2],

    pub seen_down_at: Option<i64>,
    pub is_seen_slow: bool,
    /// Whether the last run that tried could not read an end.
    pub is_unread: [bool; 2],
    /// For each end, the earliest and the latest time at which its last errors may have been read.
    errors_at: [Option<[i64; 2]>; 2],
    read_at: [i64; 2],
    /// The errors that runs have read since the cable was last free of them.
    pub errors: u64,
    /// Whether it was forgotten for its age, so that nothing more can be said of it.
    pub is_in_doubt: bool,

    /// What the last mail has left standing, and whether anything has happened since.
    told: BTreeSet<Fault>,
    /// Those that had ended when the cable was accepted. If one returns, the mail never saw it end.
    told_and_ended: BTreeSet<Fault>,
    told_unread: [bool; 2],
    told_at: i64,
    has_changed: bool,
    may_have_expired: bool,
    /// The faults that a run has seen since then.
    pub seen: BTreeSet<Fault>,
}

impl Cable {
    /// A run has looked at the link, no earlier than `now`.
    pub fn see_link(&mut self, now: i64) {
        if self.must_have(Fault::Errors, now) != Some(true) {
            self.errors = 0;
        }
        self.may_have_expired |= self.must_have(Fault::Missing, now).is_none();
        let before = (self.seen_down_at.is_some(), self.is_seen_slow);
        self.seen_down_at = self.is_down.then(|| self.seen_down_at.unwrap_or(now));
        self.is_seen_slow = self.is_slow && !self.is_down;
        self.has_changed |= before != (self.is_down, self.is_seen_slow);
        self.seen.extend(self.is_down.then_some(Fault::Missing));
        self.is_in_doubt &= self.is_down;
        if self.is_down {
            self.is_unread = [false; 2];
        }
    }

    /// A run has read an end, at some time within these two.
    pub fn read(&mut self, end: usize, time: [i64; 2]) {
        if self.must_have(Fault::Errors, time[1]) != Some(true) {
            self.errors = 0;
        }
        // An adapter that was gone for three months is forgotten, so its totals count again.
        if time[0] - self.read_at[end] > 89 * DAY {
            self.may_repeat_errors(end, time[0]);
            self.unread_errors[end] = 0;
        }
        (self.read_at[end], self.is_unread[end]) = (time[0], false);
        if self.unread_errors[end] > 0 {
            self.errors += std::mem::take(&mut self.unread_errors[end]);
            (self.errors_at[end], self.has_changed) = (Some(time), true);
            self.seen.insert(Fault::Errors);
        }
    }

    /// The next run may repeat errors that were told already, as after a clear that was cut short.
    pub fn may_repeat_errors(&mut self, end: usize, now: i64) {
        let earliest = self.errors_at[end].map_or(i64::MIN / 2, |it| it[0]);
        (self.errors_at[end], self.has_changed) = (Some([earliest, now + 10_000 * DAY]), true);
    }

    /// The next run has a right clock again, and no error can have been read later than it.
    pub fn no_later_than(&mut self, now: i64, was_wrong: i64) {
        for time in self.errors_at.iter_mut().flatten().filter(|it| it[1] == was_wrong) {
            time[1] = now;
        }
    }

    pub fn accept(&mut self, now: i64) {
        // A fault that has ended by itself is not accepted, so the mail still reports its end.
        let earlier = self.told.iter().chain(&self.told_and_ended).chain(&self.seen).copied();
        let ended = Vec::from_iter(earlier.filter(|&it| self.must_have(it, now) != Some(true)));
        self.has_changed |= !ended.is_empty();
        // A link that is still slow is found again, as a new fault.
        self.has_changed |= self.is_seen_slow;
        self.is_in_doubt |= self.is_down;
        self.errors_at = self.errors_at.map(|it| {
            it.filter(|it| self.is_down || it[1] > self.read_at[0] + DAY)
                .map(|it| [i64::MIN / 2, it[1]])
        });
        (self.seen_down_at, self.errors) = (None, 0);
        self.told_and_ended.append(&mut self.told);
        self.told_and_ended.retain(|fault| ended.contains(fault));
        self.seen.clear();
    }

    /// Whether a fault must be open or must not. `None` if it may be either, as near the end of its day.
    pub fn must_have(&self, fault: Fault, now: i64) -> Option<bool> {
        match fault {
            Fault::Slow => Some(self.is_seen_slow),
            Fault::Missing if self.is_in_doubt => None,
            Fault::Missing => match self.seen_down_at {
                Some(since) if now - since > 89 * DAY => None,
                since => Some(since.is_some()),
            },
            Fault::Errors => {
                let times = || self.errors_at.iter().flatten();
                let watched = self.read_at[0].min(self.read_at[1]);
                if times().any(|it| now - it[0] < DAY - 60) {
                    Some(true)
                } else {
                    times().all(|it| watched - it[1] > DAY + 2 * HOUR).then_some(false)
                }
            }
        }
    }

    /// Whether the mail must tell of it, or must not. `None` if it may be either.
    pub fn must_be_news(&self, now: i64) -> Option<bool> {
        if self.may_have_expired || self.has_lapsed(now) {
            return None;
        }
        let faults =
            [Fault::Errors, Fault::Missing, Fault::Slow].map(|it| (it, self.must_have(it, now)));
        // The end of a fault is not reported if it ended because the link died.
        let has_ended = |fault| {
            self.told.contains(&fault)
                && (fault == Fault::Missing
                    || !self.seen.contains(&Fault::Missing) && !self.is_down)
        };
        let is_news = faults.iter().any(|&(fault, must)| match must {
            Some(true) => !self.told.contains(&fault) && !self.told_and_ended.contains(&fault),
            Some(false) => {
                has_ended(fault) || fault == Fault::Missing && self.seen.contains(&fault)
            }
            None => false,
        });
        let is_same = faults.iter().all(|&(fault, must)| must == Some(self.told.contains(&fault)));
        if is_news { Some(true) } else { (is_same && !self.has_changed).then_some(false) }
    }

    /// A mail that has not run for three months starts anew.
    pub fn has_lapsed(&self, now: i64) -> bool {
        now - self.told_at > 89 * DAY
    }

    /// Whether it has an end that could not be read and is not told yet, and one that is read again.
    pub fn unread_news(&self) -> [bool; 2] {
        let ends = || self.is_unread.iter().zip(self.told_unread);
        [ends().any(|(&now, told)| now && !told), ends().any(|(&now, told)| told && !now)]
    }

    /// A mail has shown these faults as open.
    pub fn tell(&mut self, open: BTreeSet<Fault>, now: i64) {
        self.told_at = now;
        (self.told, self.told_unread, self.has_changed) = (open, self.is_unread, false);
        (self.seen, self.told_and_ended) = Default::default();
        self.may_have_expired = false;
    }
}
