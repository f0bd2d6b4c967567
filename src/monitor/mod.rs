//! The loop that `watch` and `serve` share. It reads the counters again and again, and never clears.
//!
//! The topology is kept between rounds, and discovered anew as [`Schedule`] says.

mod events;
mod schedule;
#[cfg(test)]
pub mod story;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use anyhow::{Result, bail};
use jiff::Timestamp;

pub use events::{Event, EventKind};
use schedule::Schedule;

use crate::check::{Checked, Policy, check};
use crate::model::{Problem, ProblemKind, Scan};
use crate::report::prometheus::FormerPeers;
use crate::sweep::Sweeper;

/// The longest that the stop flag waits to be noticed while there is no fabric.
const TICK: Duration = Duration::from_millis(50);

/// Opens the local port. It is called again after every failure.
pub type Open = Box<dyn FnMut() -> Result<Sweeper> + Send>;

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
    pub checked: Arc<Checked>,
    /// Why there was no scan.
    pub failure: Option<String>,
    pub events: Vec<Event>,
    pub former_peers: Arc<FormerPeers>,
    pub tally: Tally,
}

/// Scans one subnet, or one for each local port, until it is stopped.
pub struct Monitor {
    open: Open,
    sweeper: Option<Sweeper>,
    policy: Policy,
    interval: Duration,
    stop: Arc<AtomicBool>,
    schedule: Schedule,
    /// The last scan that worked. It outlives a failure, so that no error in the gap is missed.
    last: Option<Arc<Checked>>,
    failure: Option<String>,
    former_peers: Arc<FormerPeers>,
    tally: Tally,
    /// How much of the interval the last round used up.
    spent: Option<Duration>,
}

impl Monitor {
    pub fn new(open: Open, policy: Policy, periods: Periods, stop: Arc<AtomicBool>) -> Self {
        Self {
            open,
            sweeper: None,
            policy,
            interval: periods.interval,
            stop,
            schedule: Schedule::new(periods),
            last: None,
            failure: None,
            former_peers: Arc::default(),
            tally: Tally::default(),
            spent: None,
        }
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

    /// Reads the counters, and discovers too if that is due.
    fn scan(&mut self) -> Result<Scan> {
        let (sweeper, known) = match &mut self.sweeper {
            Some(sweeper) => (sweeper, self.last.as_ref().map(|last| &last.scan)),
            closed => (closed.insert((self.open)()?), None),
        };
        let mut reread = None;
        if let Some(known) = known.filter(|_| !self.schedule.is_due()) {
            let scan = whole(sweeper.reread(known)?)?;
            self.schedule.handle_reread(known, &scan);
            if !scan.manager_missing {
                self.schedule.handle_manager(sweeper.managers_answer());
            }
            reread = Some(scan);
        }
        if let Some(scan) = reread.filter(|_| !self.schedule.is_due()) {
            return Ok(scan);
        }
        let scan = whole(sweeper.scan()?)?;
        self.tally.discoveries += 1;
        self.schedule.handle_discovery(known, &scan);
        Ok(scan)
    }

    fn conclude(&mut self, scan: Result<Scan>) -> Round {
        let (checked, events) = match scan {
            Ok(scan) => self.handle_scan(scan),
            Err(error) => self.handle_failure(format!("{error:#}")),
        };
        let (failure, former_peers) = (self.failure.clone(), Arc::clone(&self.former_peers));
        Round { checked, failure, events, former_peers, tally: self.tally }
    }

    fn handle_scan(&mut self, scan: Scan) -> (Arc<Checked>, Vec<Event>) {
        self.tally.scans += 1;
        let last = self.last.take();
        let before = last.as_ref().map(|last| &last.scan);
        let checked = Arc::new(check(scan, before, &self.policy));
        let mut events = Vec::new();
        if self.failure.take().is_some() {
            events.push(Event::new(
                checked.scan.started,
                EventKind::ScanBack,
                "the subnet answers",
            ));
        }
        if let Some(before) = before {
            events.extend(events::between(before, &checked.scan));
            self.former_peers = Arc::new(former_peers(&self.former_peers, before, &checked.scan));
        }
        self.last = Some(Arc::clone(&checked));
        (checked, events)
    }

    fn handle_failure(&mut self, message: String) -> (Arc<Checked>, Vec<Event>) {
        self.tally.failures += 1;
        self.sweeper = None;
        let started = Timestamp::now();
        let is_news = self.failure.replace(message.clone()).as_ref() != Some(&message);
        let event = is_news.then(|| Event::new(started, EventKind::ScanFailed, &message));
        let problem = Problem::of_scan(ProblemKind::Stopped, message);
        let scan = Scan { started, problems: vec![problem], ..Scan::default() };
        (Arc::new(check(scan, None, &Policy::default())), event.into_iter().collect())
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
        let scan = (!self.is_stopped()).then(|| self.scan()).filter(|_| !self.is_stopped())?;
        let round = self.conclude(scan);
        // A simulated fabric's clock may run ahead of the real one.
        self.spent = Some(start.elapsed().max(round.checked.scan.duration));
        Some(round)
    }
}

/// A scan that ended early means that the local port failed, so it counts as no scan.
fn whole(scan: Scan) -> Result<Scan> {
    match scan.problems.iter().find(|problem| problem.kind == ProblemKind::Stopped) {
        Some(problem) => bail!("{}", problem.message),
        None => Ok(scan),
    }
}

fn former_peers(earlier: &FormerPeers, before: &Scan, now: &Scan) -> FormerPeers {
    let unlinked = now.ports().filter(|(_, port)| port.peer.is_none());
    let remembered = unlinked.filter_map(|(node, port)| {
        let id = node.port_id(port);
        let peer = before.port(id).and_then(|(_, port)| port.peer);
        let named = peer.map(|peer| (peer, before.node_label(peer.node)));
        Some((id, named.or_else(|| earlier.get(&id).cloned())?))
    });
    remembered.collect()
}

/// Sets the flag however its holder ends, a panic included.
struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
