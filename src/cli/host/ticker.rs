//! When to take the next sample.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::cli::signals;

/// Waits for the end of each interval and yields the time since the start, until told to stop.
pub struct Ticker {
    start: Instant,
    due: Instant,
    interval: Duration,
    left: Option<u64>,
    stop: Arc<AtomicBool>,
}

impl Ticker {
    /// The longest that a signal waits to be noticed.
    const NAP: Duration = Duration::from_millis(50);

    /// Without a `count` it runs until Ctrl-C or SIGTERM.
    pub fn start(interval: Duration, count: Option<u64>) -> Self {
        let (start, stop) = (Instant::now(), signals::stop_flag());
        Self { start, due: start, interval, left: count, stop }
    }
}

impl Iterator for Ticker {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        if let Some(left) = &mut self.left {
            *left = left.checked_sub(1)?;
        }
        // Samples stay evenly spaced, but none is less than half an interval after the last.
        self.due = (self.due + self.interval).max(Instant::now() + self.interval / 2);
        while !self.stop.load(Ordering::Relaxed) {
            match self.due.checked_duration_since(Instant::now()) {
                Some(wait) => thread::sleep(wait.min(Self::NAP)),
                None => return Some(self.start.elapsed()),
            }
        }
        None
    }
}
