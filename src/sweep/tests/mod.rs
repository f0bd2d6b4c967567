//! Whole scans of simulated fabrics, compared with what those fabrics really contain.

mod clearing;
mod confirming;
mod counters;
mod discovery;
mod keys;
mod local_port;
mod manager;
mod pacing;
mod physical;
mod random;
mod scope;
mod settings;
mod sick;
mod subnets;
mod truth;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;
use crate::model::Counter::*;
use crate::model::*;
use crate::pipeline::Pipeline;
use crate::transport::simulated::testing::*;
use crate::wire::{CounterAttribute, Query, SmpAttribute, Status};
use truth::{assert_exact, assert_gentle, assert_right_or_reported};

const ERRORS: Clearing = Clearing { errors: true, traffic: false };
const EVERYTHING: Clearing = Clearing { errors: true, traffic: true };

impl Sweeper {
    pub fn scan(&mut self) -> Result<Scan, Error> {
        self.scan_on(Topology::Discover)
    }

    fn reread(&mut self, known: &Scan) -> Result<Scan, Error> {
        self.scan_on(Topology::reusing(known))
    }
}

fn sweeper(lab: &Lab, options: Options) -> Sweeper {
    Sweeper::new(vec![lab.transport()], options, Arc::default())
}

/// A sweeper whose user presses Ctrl-C at the first try that `picks` accepts.
fn interrupted_at(lab: &Lab, picks: impl Fn(&Seen) -> bool + Send + 'static) -> Sweeper {
    let stop = Arc::new(AtomicBool::new(false));
    let sweeper = Sweeper::new(vec![lab.transport()], Options::default(), Arc::clone(&stop));
    lab.before(picks, move |_| stop.store(true, Ordering::Relaxed));
    sweeper
}

/// What came of a clearing, summed up.
#[derive(Debug, Default, PartialEq)]
struct Cleared {
    ports: usize,
    failed: Vec<(PortId, String)>,
    late: Vec<(PortId, Counter, u64)>,
}

fn clear(sweeper: &mut Sweeper, scan: &Scan, what: Clearing) -> Cleared {
    clear_each(sweeper, scan, what).0
}

fn clear_each(
    sweeper: &mut Sweeper,
    scan: &Scan,
    what: Clearing,
) -> (Cleared, HashMap<PortId, PortCleared>) {
    let late = Mutex::new(Vec::new());
    let results = sweeper.clear(scan, what, &|id, rises| {
        late.lock().unwrap().extend(rises.iter().map(|&(counter, rise)| (id, counter, rise)));
        Ok(())
    });
    let failed = Vec::from_iter(results.iter().filter_map(|it| Some((it.id, it.failure.clone()?))));
    let mut late = late.into_inner().unwrap();
    late.sort();
    let cleared = Cleared { ports: results.len() - failed.len(), failed, late };
    (cleared, results.into_iter().map(|result| (result.id, result)).collect())
}

fn scan(lab: &Lab) -> Scan {
    scan_with(lab, Options::default())
}

/// Also checks the promises that hold for every scan.
#[track_caller]
fn scan_with(lab: &Lab, options: Options) -> Scan {
    let window = options.smp_window;
    let (is_phy, scan) = (options.phy, sweeper(lab, options).scan().unwrap());
    assert!(is_phy || lab.count(|seen| matches!(seen.query, Query::Vendor(_))) == 0);
    assert_gentle(lab, window);
    assert_eq!(lab.count(|seen| matches!(seen.query, Query::Clear(..))), 0);
    scan
}

fn thorough() -> Options {
    Options { details: Details::WithErrors, fec: true, ticks: true, ..Options::default() }
}

/// The small tree, with a different value in every counter.
fn filled_tree() -> Tree {
    let tree = Tree::small();
    tree.lab.with(|fabric| fabric.fill_counters(1));
    tree
}

fn id(lab: &Lab, end: SimPort) -> PortId {
    lab.with(|fabric| fabric.id(end))
}

#[track_caller]
fn port<'a>(lab: &Lab, scan: &'a Scan, end: SimPort) -> &'a Port {
    scan.port(id(lab, end)).expect("the port is in the scan").1
}

fn add(lab: &Lab, end: SimPort, counter: Counter, events: u64) {
    lab.with(|fabric| {
        fabric.meter(end).add(counter, events);
    });
}

fn problems(scan: &Scan) -> Vec<String> {
    scan.problems.iter().map(|problem| scan.problem_line(problem)).collect()
}

/// The ports that problems name, such as `leaf0 port 1`.
fn problem_ports(scan: &Scan) -> Vec<String> {
    let place = |line: String| line.split(" (0x").next().unwrap_or_default().to_owned();
    let mut places: Vec<_> = problems(scan).into_iter().map(place).collect();
    places.dedup();
    places
}

#[track_caller]
fn assert_mentions(lines: &[String], text: &str) {
    assert!(lines.iter().any(|line| line.contains(text)), "no {text:?} in {lines:#?}");
}

/// The lines that a user reads about what could not be done.
fn causes(scan: &Scan) -> Vec<String> {
    Pipeline::default().check_alone(scan.clone()).problem_lines()
}

#[track_caller]
fn assert_one_cause(scan: &Scan, text: &str) {
    let causes = causes(scan);
    assert!(matches!(&causes[..], [only] if only.contains(text)), "{causes:#?}");
}

fn asks_the_manager(seen: &Seen) -> bool {
    matches!(seen.query, Query::SaClassPortInfo | Query::PathTable { .. })
}

fn is_performance(seen: &Seen) -> bool {
    seen.query.class() == crate::wire::Class::Performance
}

fn is_probe(seen: &Seen) -> bool {
    matches!(seen.query, Query::Directed(_, SmpAttribute::NodeInfo))
}

/// Accepts the try of this number, counted from now.
fn nth_try(number: usize) -> impl Fn(&Seen) -> bool + Send {
    let count = std::cell::Cell::new(0);
    move |_| count.replace(count.get() + 1) == number
}
