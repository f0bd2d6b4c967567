//! The loop that `watch` and `serve` share. It reads the counters again and again, and never clears.
//!
//! The topology is kept between rounds, and confirmed or discovered anew as [`Schedule`] says.

mod events;
mod schedule;
mod store;
#[cfg(test)]
pub mod tests;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use anyhow::{Result, bail};
use jiff::Timestamp;

pub use events::{Event, EventKind};
use schedule::Schedule;
pub use store::Store;

use super::Pipeline;
use crate::model::{Problem, ProblemKind, Scan, Source};
use crate::state::State;
use crate::view::View;

use crate::sweep::Sweeper;

/// The longest that the stop flag waits to be noticed while there is no fabric.
const TICK: Duration = Duration::from_millis(50);

/// Opens the local port that suits the memory. It is called again after every failure.
pub type Open = Box<dyn FnMut(&State) -> Result<Sweeper> + Send>;

/// How often to look.
#[derive(Clone, Copy, Debug)]
pub struct Periods {
    /// From the start of one round to the start of the next.
    pub interval: Duration,
    /// The longest that a topology is trusted.
    pub rediscovery: Duration,
}

/// What has been done since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub scans: u64,
    pub failures: u64,
    pub discoveries: u64,
}

/// One look at the subnet.
#[derive(Clone)]
pub struct Round {
    /// Judged by the increase since the last round that worked; the first, by its totals.
    /// After a failure it is empty and incomplete.
    pub checked: Arc<View>,
    /// Why there was no scan.
    pub failure: Option<String>,
    pub events: Vec<Event>,
    pub tally: Tally,
}

/// Scans one subnet, or one for each local port, until it is stopped.
pub struct Monitor {
    open: Open,
    sweeper: Option<Sweeper>,
    /// Its memory outlives a failure, so that no error in the gap is missed.
    pipeline: Pipeline,
    store: Option<Store>,
    interval: Duration,
    stop: Arc<AtomicBool>,
    schedule: Schedule,
    /// The last scan that worked.
    last: Option<Arc<View>>,
    failure: Option<String>,
    tally: Tally,
    /// How much of the interval the last round used up.
    spent: Option<Duration>,
}

impl Monitor {
    pub fn new(
        open: Open,
        mut pipeline: Pipeline,
        periods: Periods,
        stop: Arc<AtomicBool>,
    ) -> Self {
        pipeline.resume(State { is_kept: true, ..State::default() });
        Self {
            open,
            sweeper: None,
            pipeline,
            store: None,
            interval: periods.interval,
            stop,
            schedule: Schedule::new(periods),
            last: None,
            failure: None,
            tally: Tally::default(),
            spent: None,
        }
    }

    /// Carries on from a saved scan, if it exists yet, and keeps it up to date.
    pub fn with_store(mut self, mut store: Store) -> Result<Self> {
        store.begin(&mut self.pipeline, || !self.stop.load(Ordering::Relaxed))?;
        self.store = Some(store);
        Ok(self)
    }

    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.stop)
    }

    /// Hands each round to `publish` on a new thread while `foreground` runs on this one.
    /// When either ends, the stop flag is set for the other.
    pub fn run_beside<T>(
        mut self,
        publish: impl FnMut(Round) -> ControlFlow<()> + Send,
        foreground: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let [in_front, behind] = [self.stop_flag(), self.stop_flag()].map(StopOnDrop);
        thread::scope(|scope| {
            let rounds =
                thread::Builder::new().name("rounds".into()).spawn_scoped(scope, || {
                    let _behind = behind;
                    let _ended = self.try_for_each(publish);
                })?;
            let result = {
                let _in_front = in_front;
                foreground()
            };
            rounds.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
            Ok(result)
        })
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn pause(&mut self, length: Duration) {
        if self.sweeper.as_mut().is_some_and(|sweeper| sweeper.pause(length)) {
            return;
        }
        let start = Instant::now();
        while let Some(left) = length.checked_sub(start.elapsed()).filter(|_| !self.is_stopped()) {
            thread::sleep(left.min(TICK));
        }
    }

    fn scan_and_save(&mut self) -> Result<View> {
        let keep_waiting = || !self.stop.load(Ordering::Relaxed);
        let lock = self.store.as_mut().map(|store| store.begin(&mut self.pipeline, keep_waiting));
        let mut checked = self.scan()?;
        // The fabric is still worth watching while the disk is full or away.
        if let Some((store, lock)) = self.store.as_mut().zip(lock)
            && let Err(error) = lock.and_then(|_lock| Ok(store.handle_round(&checked)?))
        {
            checked.warnings.push(format!("the scan is not saved: {error:#}"));
        }
        Ok(checked)
    }

    /// Reads the counters, and looks at the links too if that is due.
    fn scan(&mut self) -> Result<View> {
        let (sweeper, known) = match &mut self.sweeper {
            Some(sweeper) => (sweeper, self.last.as_ref().map(|last| &*last.scan)),
            closed => (
                closed.insert((self.open)(self.pipeline.state().unwrap_or(&State::default()))?),
                None,
            ),
        };
        let topology = self.schedule.next(known);
        let scan = self.pipeline.scan_on(sweeper, topology)?;
        // A scan that ended early means that the local port failed, so it counts as no scan.
        if let Some(problem) = scan.problems.iter().find(|it| it.kind == ProblemKind::Stopped) {
            bail!("{}", problem.message);
        }
        let checked = self.pipeline.check(scan, false)?;
        self.pipeline.resume(checked.state.clone());
        // A target that goes away later is a problem of its rounds, since the others must go on.
        if self.last.is_none() {
            checked.require_targets()?;
        }
        self.tally.discoveries += u64::from(checked.scan.source == Source::Discovery);
        self.schedule.handle_round(known, &checked);
        Ok(checked)
    }

    fn conclude(&mut self, checked: Result<View>) -> Round {
        let (checked, events) = match checked {
            Ok(checked) => self.handle_scan(checked.into()),
            Err(error) => self.handle_failure(format!("{error:#}")),
        };
        Round { checked, failure: self.failure.clone(), events, tally: self.tally }
    }

    fn handle_scan(&mut self, checked: Arc<View>) -> (Arc<View>, Vec<Event>) {
        self.tally.scans += 1;

        let back = Event::new(checked.scan.started, EventKind::ScanBack, "the subnet answers");
        let mut events = Vec::from_iter(self.failure.take().map(|_| back));
        events.extend(events::since(self.last.as_deref(), &checked));
        self.last = Some(Arc::clone(&checked));
        (checked, events)
    }

    fn handle_failure(&mut self, message: String) -> (Arc<View>, Vec<Event>) {
        self.tally.failures += 1;
        self.sweeper = None;
        let started = Timestamp::now();
        let is_news = self.failure.replace(message.clone()).as_ref() != Some(&message);
        let event = is_news.then(|| Event::new(started, EventKind::ScanFailed, &message));
        let problem = Problem::of_scan(ProblemKind::Stopped, message.replace('\n', ". "));
        let scan = Scan { started, problems: vec![problem], ..Scan::default() };
        (Pipeline::default().check_alone(scan).into(), event.into_iter().collect())
    }
}

impl Iterator for Monitor {
    type Item = Round;

    /// Waits until a round is due, and runs it. One that the stop flag cut short is dropped.
    fn next(&mut self) -> Option<Round> {
        if let Some(spent) = self.spent {
            // A round that overruns still leaves the fabric some rest.
            let rest = self.interval.saturating_sub(spent).max(self.interval / 4);
            self.pause(rest);
            self.schedule.handle_time(spent + rest);
        }
        let start = Instant::now();
        let scan =
            (!self.is_stopped()).then(|| self.scan_and_save()).filter(|_| !self.is_stopped())?;
        let round = self.conclude(scan);
        // A simulated fabric's clock may run ahead of the real one.
        self.spent = Some(start.elapsed().max(round.checked.scan.duration));
        Some(round)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Some((store, last)) = self.store.as_ref().zip(self.last.as_ref())
            && let Err(error) = store.finish(last)
        {
            tracing::warn!("the last round is not saved: {error}");
        }
    }
}

/// Sets the flag however its holder ends, a panic included.
struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
