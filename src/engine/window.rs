//! The window of one kind of traffic, and the requests that wait for room in it.

use std::collections::VecDeque;
use std::time::Instant;

use super::request::Pending;

pub struct Window<T> {
    /// The most tries in flight.
    limit: usize,
    /// The most prompt tries in flight. It halves on loss and grows back by one per window of replies.
    size: usize,
    replies_since_growth: usize,
    last_shrunk: Option<Instant>,
    prompt: VecDeque<Pending<T>>,
    patient: VecDeque<Pending<T>>,
    prompt_in_flight: usize,
    patient_in_flight: usize,
}

impl<T> Window<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            size: limit,
            replies_since_growth: 0,
            last_shrunk: None,
            prompt: VecDeque::new(),
            patient: VecDeque::new(),
            prompt_in_flight: 0,
            patient_in_flight: 0,
        }
    }

    pub fn push(&mut self, pending: Pending<T>) {
        match (pending.patient, pending.tries) {
            (true, _) => self.patient.push_back(pending),
            (false, 0) => self.prompt.push_back(pending),
            // A retry goes first, because its timeout is already running.
            (false, _) => self.prompt.push_front(pending),
        }
    }

    /// Takes the next request that there is room for, and counts it as in flight.
    pub fn pop(&mut self) -> Option<Pending<T>> {
        if self.prompt_in_flight + self.patient_in_flight >= self.limit {
            return None;
        }
        // Patient tries get half of the window while there are prompt ones to send or wait for, and all of it
        // otherwise.
        let others_have_work = self.prompt_in_flight > 0 || !self.prompt.is_empty();
        if (self.patient_in_flight < self.limit / 2 || !others_have_work)
            && let Some(pending) = self.patient.pop_front()
        {
            self.patient_in_flight += 1;
            return Some(pending);
        }
        if self.prompt_in_flight >= self.size {
            return None;
        }
        let pending = self.prompt.pop_front()?;
        self.prompt_in_flight += 1;
        Some(pending)
    }

    pub fn release(&mut self, pending: &Pending<T>) {
        *if pending.patient { &mut self.patient_in_flight } else { &mut self.prompt_in_flight } -=
            1;
    }

    /// Whether there would still be room after everything queued has been sent.
    pub fn has_room(&self) -> bool {
        let prompt = self.prompt_in_flight + self.prompt.len();
        prompt < self.size && prompt + self.patient_in_flight < self.limit
    }

    pub fn is_empty(&self) -> bool {
        self.prompt.is_empty() && self.patient.is_empty()
    }

    /// Halves the window after the loss of a try that was sent at `sent`. If the window has shrunk since
    /// then, it stays as it is, so that one burst of losses halves it only once.
    pub fn shrink(&mut self, now: Instant, sent: Instant) {
        if self.last_shrunk.is_none_or(|shrunk| shrunk <= sent) {
            self.size = (self.size / 2).max(self.limit.min(2));
            tracing::debug!(size = self.size, "a loss shrinks the window");
            self.replies_since_growth = 0;
            self.last_shrunk = Some(now);
        }
    }

    pub fn grow(&mut self) {
        self.replies_since_growth += 1;
        if self.replies_since_growth >= self.size {
            self.size = (self.size + 1).min(self.limit);
            self.replies_since_growth = 0;
        }
    }
}
