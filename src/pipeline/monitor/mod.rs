//! The loop that `watch` and `serve` share. It reads the counters again and again, and never clears.
//!
//! The topology is kept between rounds, and confirmed or discovered anew as [`Schedule`] says.

mod events;
mod keeper;
mod schedule;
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
pub use keeper::Keeper;
use schedule::Schedule;

use super::{Pipeline, Show, history};
use crate::model::{Problem, ProblemKind, Scan, Source};
use crate::state::{DAY, State};
use crate::store::{Location, Store};
use crate::view::View;

use crate::sweep::Sweeper;

/// The longest that the stop flag waits to be noticed while there is no fabric.
const TICK: Duration = Duration::from_millis(50);

/// Opens the local port that suits the memory. It is called again after every failure.
pub type Open = Box<dyn FnMut(&State) -> Result<Sweeper> + Send>;

/// Gives new settings, or why they cannot be used, if any of their files has changed.
pub type Reload = Box<dyn FnMut() -> Option<Result<(Pipeline, Open)>> + Send>;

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
    /// The last scan that worked. Until one has, it is what the memory holds, if anything.
    pub last_known: Option<Arc<View>>,
    /// The store that the rounds go into.
    pub store: Option<Location>,
    /// Why the round could not be saved.
    pub unsaved: Option<String>,
    pub events: Vec<Event>,
    pub tally: Tally,
}

/// Scans one subnet, or one for each local port, until it is stopped.
pub struct Monitor {
    open: Open,
    sweeper: Option<Sweeper>,
    /// Its memory outlives a failure, so that no error in the gap is missed.
    pipeline: Pipeline,
    keeper: Keeper,
    reload: Reload,
    /// What has happened since the last round, apart from the fabric.
    notices: Vec<Event>,
    unsaved: Option<String>,
    interval: Duration,
    stop: Arc<AtomicBool>,
    schedule: Schedule,
    /// The last scan that worked.
    last: Option<Arc<View>>,
    /// The report on the memory, which stands in for that scan while none has worked.
    remembered: Option<Arc<View>>,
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
            keeper: Keeper::default(),
            reload: Box::new(|| None),
            notices: Vec::new(),
            unsaved: None,
            interval: periods.interval,
            stop,
            schedule: Schedule::new(periods),
            last: None,
            remembered: None,
            failure: None,
            tally: Tally::default(),
            spent: None,
        }
    }

    /// Carries on from a memory, if it exists yet, and keeps it up to date.
    pub fn keep_in(&mut self, mut keeper: Keeper) -> Result<()> {
        keeper.start(&mut self.pipeline, || !self.stop.load(Ordering::Relaxed))?;
        self.keeper = keeper;
        Ok(())
    }

    pub fn reload_with(&mut self, reload: Reload) {
        self.reload = reload;
    }

    /// What the store has recorded in the last day, oldest first.
    pub fn earlier_events(&self) -> Vec<Event> {
        let (store, now) =
            (self.keeper.store.as_ref().and_then(|it| it.store().ok()), Timestamp::now());
        let last_day = store.zip(self.pipeline.state()).and_then(|(store, state)| {
            let window = [now.checked_sub(DAY).ok()?, now];
            store.ask(|past| history::history(past, state, &Default::default(), window)).ok()
        });
        last_day.iter().flat_map(events::of_history).collect()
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
        self.take_new_settings();
        let begun = self.keeper.begin(&mut self.pipeline, || !self.stop.load(Ordering::Relaxed));
        let mut view = self.scan();
        // The fabric is still worth watching while the disk is full or away.
        let saved = begun.and_then(|()| match (&view, &mut self.keeper.store) {
            (Ok(view), _) => self.keeper.save(view),
            // The first round may fail for a mistake in the flags, which says nothing of the site.
            (Err(why), Some(store))
                if self.tally != Tally::default() && !self.stop.load(Ordering::Relaxed) =>
            {
                store.note_failure(&format!("{why:#}"));
                Ok(())
            }
            (Err(_), _) => Ok(()),
        });
        self.keeper.unlock();
        self.unsaved = saved.err().map(|error| format!("the scan is not saved: {error:#}"));
        if let Ok(view) = &mut view {
            view.warnings.extend(self.unsaved.clone());
        }
        view
    }

    fn take_new_settings(&mut self) {
        let (kind, text) = match (self.reload)() {
            None => return,
            Some(Err(error)) => {
                (EventKind::Warning, format!("the old settings stay in force: {error:#}"))
            }
            Some(Ok((pipeline, open))) => {
                self.pipeline.reconfigure(pipeline);
                (self.open, self.sweeper) = (open, None);
                (EventKind::Reloaded, "the new settings are in force".to_owned())
            }
        };
        self.notices.push(Event::new(Timestamp::now(), kind, &text));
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
        let is_elsewhere = self.pipeline.state().is_some_and(|state| !state.is_subnet_of(&scan));
        let is_first = self.last.is_none();
        if let Some(store) =
            self.keeper.store.take_if(|it| is_elsewhere && is_first && it.location.is_default)
        {
            let text = format!("{} is of another subnet, and is not used", store.location);
            self.notices.push(Event::new(scan.started, EventKind::Warning, &text));
            self.pipeline.resume(State { is_kept: true, ..State::default() });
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
        let events = self.notices.drain(..).chain(events).collect();
        let (failure, unsaved) = (self.failure.clone(), self.unsaved.clone());
        let store = self.keeper.store.as_ref().map(|store| store.location.clone());
        let last_known = self.last.clone().or_else(|| self.remembered(store.as_ref()));
        Round { checked, failure, last_known, store, unsaved, events, tally: self.tally }
    }

    /// Reports on the memory, and does so again only when another run has added a scan to it.
    fn remembered(&mut self, store: Option<&Location>) -> Option<Arc<View>> {
        let scanned = self.pipeline.state().filter(|state| !state.is_empty())?.now();
        if self.remembered.as_ref().is_none_or(|view| view.state.now() != scanned) {
            let mut pipeline = self.pipeline.clone();
            // A state that was loaded for a scan lacks the last increases, which a report shows.
            if let Some((_, state)) = store.and_then(|store| Store::read(store).ok()) {
                pipeline.resume(state);
            }
            self.remembered = pipeline.show(Show::default()).ok().map(Arc::new);
        }
        self.remembered.clone()
    }

    fn handle_scan(&mut self, checked: Arc<View>) -> (Arc<View>, Vec<Event>) {
        self.tally.scans += 1;

        let back = Event::new(checked.scan.started, EventKind::ScanBack, "the subnet answers");
        let mut events = Vec::from_iter(self.failure.take().map(|_| back));
        events.extend(events::since(self.last.as_deref(), &checked));
        (self.last, self.remembered) = (Some(Arc::clone(&checked)), None);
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
        if let Some(Err(error)) = self.last.as_ref().map(|last| self.keeper.finish(last)) {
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
