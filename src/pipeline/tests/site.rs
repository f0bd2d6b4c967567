//! A small fabric on which things break and get mended, and the runs that its operators make.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use fastrand::Rng;
use jiff::SignedDuration;

use super::model::{Cable, Fault};
use crate::config::{ignore, thresholds};
use crate::import;
use crate::model::Counter::{self, *};
use crate::model::{CableId, CounterSet, Kind, NodeKind, Policy, PortId, Scan, Speed, Width};
use crate::pipeline::{Delivery, Files, Memories, Pipeline, Reporter, Run, Show, Unstated};
use crate::report::{hosts, html, prometheus};
use crate::state::{Case, State};
use crate::store::{Location, Store};
use crate::sweep::{Clearing, Options, PortCleared, Scope, Sweeper};
use crate::transport::simulated::testing::*;
use crate::view::fitness::{Fitness, Hosts, Witness};
use crate::view::{Alert, Verdict, View};

const RUNS: usize = 16;
const FAULTS: [Fault; 3] = [Fault::Errors, Fault::Missing, Fault::Slow];
const YEAR: i64 = 365 * 86_400;

/// How often each kind of thing was really checked.
#[derive(Debug, Default)]
pub struct Checks {
    open: usize,
    news: usize,
    silences: usize,
    unread: usize,
    unfit: usize,
    kills: usize,
}

impl Checks {
    pub fn add(&mut self, other: Self) {
        let Self { open, news, silences, unread, unfit, kills } = self;
        let more = [other.open, other.news, other.silences, other.unread, other.unfit, other.kills];
        [open, news, silences, unread, unfit, kills]
            .into_iter()
            .zip(more)
            .for_each(|(sum, more)| *sum += more);
    }

    pub fn has_all(&self) -> bool {
        [self.open, self.news, self.silences, self.unread, self.unfit, self.kills]
            .iter()
            .all(|&it| it >= 5)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Mail,
    Whole,
    /// With flags that hide every error.
    Lenient,
    Legacy,
    Switches,
    /// With the index of a host's cable, as is the next.
    Only(usize),
    Accept(usize),
    Clear,
}

/// What goes wrong with the requests of a run.
#[derive(Default)]
struct Trouble {
    silent: Option<NodeRef>,
    sets_until_kill: Option<usize>,
    /// The memory as it was when the run was killed.
    memory_at_kill: Option<Kept>,
    stop: Arc<AtomicBool>,
}

/// Where the memory is.
#[derive(Clone)]
enum Place {
    File(PathBuf),
    Store(Location),
}

enum Kept {
    File(PathBuf, Vec<u8>),
    Store(Location, Box<State>),
}

impl Place {
    fn state(&self) -> State {
        match self {
            Self::File(path) => import::load(path).unwrap().state,
            Self::Store(location) => Store::read(location).unwrap().1,
        }
    }

    fn keep(&self) -> Kept {
        match self.clone() {
            Self::File(path) => Kept::File(path.clone(), fs::read(path).unwrap()),
            Self::Store(location) => Kept::Store(location, self.state().into()),
        }
    }

    fn memories(&self) -> Memories<'_> {
        let (file, store) = match self {
            Self::File(path) => (Some(&**path), None),
            Self::Store(location) => (None, Some(location.clone())),
        };
        Memories {
            files: Files { since: file, save: file },
            store,
            is_store_aside: false,
            is_simulated: true,
        }
    }
}

impl Kept {
    fn restore(self) {
        match self {
            Self::File(path, bytes) => fs::write(path, bytes).unwrap(),
            Self::Store(location, state) => {
                Store::open(&location).unwrap().save(Some(&state), |_| Ok(())).unwrap()
            }
        }
    }
}

struct Site {
    tree: Tree,
    /// The hosts' cables come first, in their order.
    ends: Vec<[SimPort; 2]>,
    cables: Vec<Cable>,
    place: Place,
    random: Rng,
    now: i64,
    /// Goes down with each reset, and is what a port has waited since. So every reset shows.
    waited: u64,
    trouble: Arc<Mutex<Trouble>>,
    checks: Checks,
    log: Vec<String>,
}

struct Silent;

impl Reporter for Silent {
    fn verdict(&self, view: &View) -> Verdict {
        view.status
    }

    fn report(&self, _: &View) -> anyhow::Result<Delivery> {
        Ok(Delivery::Whole)
    }

    fn late_errors(&self, _: &View, _: PortId, _: &[(Counter, u64)]) -> io::Result<()> {
        Ok(())
    }

    fn cleared(&self, _: &Scan, _: &[PortCleared]) {}
    fn warn(&self, _: &str) {}
    fn remark(&self, _: &str) {}
}

fn fault_of(case: &Case) -> Fault {
    match case.kind {
        Kind::LinkErrors => Fault::Errors,
        Kind::LinkMissing => Fault::Missing,
        Kind::LinkDegraded => Fault::Slow,
        _ => panic!("nothing has caused {case:?}"),
    }
}

fn text(render: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    render(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log.join("\n"));
        }
    }
}

impl Site {
    fn new(seed: u64, place: Place) -> Self {
        let tree = Tree::new(3, 2, 2);
        // Every switch keeps a link that never fails, so that nothing is cut off.
        let near = [(0, 1), (0, 2), (1, 1), (1, 2), (0, 3), (1, 4)]
            .map(|(leaf, port)| tree.leaves[leaf].port(port));
        let ends =
            Vec::from(near.map(|near| [near, tree.lab.with(|it| it.port(near).peer.unwrap())]));
        let trouble = Arc::<Mutex<Trouble>>::default();
        let (shared, memory) = (Arc::clone(&trouble), place.clone());
        tree.lab.intercept(move |_, seen| {
            let mut trouble = shared.lock().unwrap();
            if seen.clears().is_none() {
                return trouble
                    .silent
                    .filter(|&it| seen.goes_to(it) && seen.reads().is_some())
                    .map(|_| Fate::Lost);
            }
            if trouble.sets_until_kill == Some(0) {
                trouble.memory_at_kill = Some(memory.keep());
                trouble.stop.store(true, Ordering::Relaxed);
            }
            trouble.sets_until_kill = trouble.sets_until_kill.and_then(|left| left.checked_sub(1));
            None
        });
        let (cables, random) = (vec![Cable::default(); ends.len()], Rng::with_seed(seed));
        let (checks, log) = Default::default();
        Self { tree, ends, cables, place, random, now: 0, waited: 1 << 30, trouble, checks, log }
    }

    fn id(&self, index: usize) -> CableId {
        CableId::new(self.tree.lab.with(|fabric| self.ends[index].map(|end| fabric.id(end))))
    }

    fn set(&self, end: SimPort, counters: CounterSet, value: impl Fn(u64) -> u64) {
        self.tree.lab.with(|fabric| {
            let meter = fabric.meter(end);
            for index in counters.iter().map(|counter| counter as usize) {
                (meter.narrow[index], meter.wide[index]) =
                    (value(meter.narrow[index]), value(meter.wide[index]));
            }
        });
    }

    /// What a reboot, or another tool's clear, does to a port.
    fn reset(&mut self, index: usize, end: usize, counters: CounterSet) {
        self.waited -= 1000;
        self.set(self.ends[index][end], counters, |_| 0);
        self.set(self.ends[index][end], CounterSet::of(&[TransmitWait]), |_| self.waited);
        self.cables[index].unread_errors[end] = 0;
    }

    fn let_something_happen(&mut self) {
        let (index, end) = (self.random.usize(1..self.ends.len()), self.random.usize(..2));
        let ([near, far], is_host, lab) = (self.ends[index], index < 4, self.tree.lab.clone());
        let cable = &mut self.cables[index];
        let what = match self.random.u8(..9) {
            _ if cable.is_down => {
                lab.with(|fabric| fabric.connect(near, far));
                (cable.is_down, cable.is_slow) = (false, false);
                "is plugged in"
            }
            0..=2 => {
                let count = self.random.u64(1_000_000_000..2_000_000_000);
                cable.unread_errors[end] += count;
                lab.with(|fabric| {
                    _ = fabric.meter(self.ends[index][end]).add(ReceiveErrors, count)
                });
                self.set(self.ends[index][end], CounterSet::of(&[TransmitWait]), |it| {
                    it.max(self.waited)
                });
                "takes errors"
            }
            3 | 4 => {
                lab.with(|fabric| fabric.unplug(near));
                cable.is_down = true;
                "is pulled"
            }
            5 => {
                cable.is_slow ^= true;
                lab.with(|it| {
                    it.retrain(near, if cable.is_slow { Width::X1 } else { Width::X4 }, Speed::Hdr)
                });
                "changes its width"
            }
            6 if is_host => {
                self.reset(index, 1, CounterSet::ALL);
                "has its host rebooted"
            }
            7 if is_host => {
                let silent = &mut self.trouble.lock().unwrap().silent;
                *silent = silent.is_none().then_some(far.node);
                "has its host fall silent, or a silent one answers"
            }
            _ => {
                self.reset(index, end, CounterSet::ERRORS);
                "is cleared by another tool"
            }
        };
        self.log.push(format!("cable {index} {what} (end {end})"));
    }

    fn any_job(&mut self) -> Job {
        let host = self.random.usize(1..4);
        match self.random.u8(..14) {
            0 => Job::Lenient,
            1 => Job::Legacy,
            2 => Job::Switches,
            // A target that nobody knows any more is an error.
            3 | 4
                if !self.cables[host].is_in_doubt
                    && self.cables[host].must_have(Fault::Missing, self.now).is_some() =>
            {
                Job::Only(host)
            }
            5 => Job::Accept(host),
            6 => Job::Clear,
            7 | 8 => Job::Whole,
            _ => Job::Mail,
        }
    }

    /// Runs a job on the memory, at this time on the host's clock.
    fn run(&mut self, job: Job, clock: i64) -> View {
        let (mut policy, mut scope) = (Policy::default(), Scope::default());
        match job {
            Job::Lenient => match self.random.u8(..3) {
                0 => policy.suppressed.insert(ReceiveErrors),
                1 => policy
                    .limits
                    .push(thresholds::parse_assignment("PortRcvErrors=999999999999").unwrap()),
                _ => policy.ignore = ignore::parse("leaf*").unwrap(),
            },
            Job::Switches => scope.kinds.push(NodeKind::Switch),
            Job::Only(host) => scope.only.push(format!("host{host}").parse().unwrap()),
            _ => {}
        }
        let mut pipeline = Pipeline::new(policy, Default::default());
        pipeline.lists_only_ports = job == Job::Legacy;
        pipeline.alert = if job == Job::Mail { Alert::Changes } else { Alert::Open };
        if let Job::Accept(host) = job {
            pipeline.accept.push(format!("leaf{}:{}", host / 2, host % 2 + 1).parse().unwrap());
        }
        let (lab, stop) = (&self.tree.lab, Arc::default());
        let mut trouble = self.trouble.lock().unwrap();
        (trouble.sets_until_kill, trouble.stop) =
            (self.random.bool().then(|| self.random.usize(..30)), Arc::clone(&stop));
        drop(trouble);
        lab.forget_log();
        lab.set_clock(
            SignedDuration::from_secs(clock) - SignedDuration::try_from(lab.elapsed()).unwrap(),
        );
        let options = Options { scope, timeout: Duration::from_millis(5), ..Options::default() };
        let mut sweeper = Sweeper::new(vec![lab.transport()], options, stop);
        let is_store_aside = job == Job::Legacy && matches!(self.place, Place::Store(_));
        let memories = Memories { is_store_aside, ..self.place.memories() };
        let mut run = Run::start(pipeline, memories, &Silent, || false).unwrap();
        let mut view = run.scan(&mut sweeper, None, None, drop).unwrap();
        let clearing = Clearing { errors: job == Job::Clear, traffic: false };
        run.commit(&mut view, &mut sweeper, clearing).unwrap();
        view
    }

    /// Tells the model what a job has looked at, and returns the cables in its scope.
    fn note(&mut self, job: Job, time: [i64; 2]) -> Vec<usize> {
        let silent = self.trouble.lock().unwrap().silent;
        let scope = match job {
            Job::Only(host) => vec![host],
            _ => Vec::from_iter(0..self.cables.len()),
        };
        for &index in &scope {
            let (cable, is_host) = (&mut self.cables[index], index < 4);
            cable.see_link(time[0]);
            for end in 0..2 {
                let is_adapter = is_host && end == 1;
                if cable.is_down && (is_adapter || job == Job::Only(index))
                    || is_adapter && job == Job::Switches
                {
                    continue;
                }
                match Some(self.ends[index][end].node) == silent {
                    true => cable.is_unread[end] = true,
                    false => cable.read(end, time),
                }
            }
            // While the site's limits allow errors, no finding adds them up.
            if job == Job::Lenient {
                cable.errors = 0;
            }
            if job == Job::Accept(index) {
                cable.accept(self.now);
            }
        }
        scope
    }

    fn open_on(&self, view: &View, index: usize) -> BTreeSet<Fault> {
        let cases = view.standing().filter(|case| !case.is_harmless() && !case.is_on_totals());
        let (id, mut faults) = (self.id(index), BTreeSet::new());
        faults.extend(
            cases.filter(|case| case.ends.iter().all(|end| id.ends().contains(end))).map(fault_of),
        );
        faults
    }

    /// Every fault that was seen is open, no other is, and the errors add up.
    fn check_report(&mut self, view: &View, scope: &[usize], job: Job) {
        for index in 0..self.cables.len() {
            let (cable, open) = (&self.cables[index], self.open_on(view, index));
            for fault in FAULTS.into_iter().filter(|_| job != Job::Accept(index)) {
                let must = if scope.contains(&index) {
                    cable.must_have(fault, self.now)
                } else {
                    Some(false)
                };
                assert!(
                    must.is_none_or(|must| must == open.contains(&fault)),
                    "cable {index}, {fault:?}: {cable:?}"
                );
                self.checks.open += usize::from(must == Some(true));
            }
            let ends = self.id(index).pair();
            let own = view.standing().filter(|case| case.ends.iter().all(|it| ends.contains(it)));
            let told: u64 = own.map(|case| case.totals.get(ReceiveErrors)).sum();
            assert!(
                !scope.contains(&index) || told >= cable.errors,
                "cable {index}: {told} errors: {cable:?}"
            );
        }
        let ends = if job == Job::Switches { 1 } else { 2 };
        let is_unread =
            scope.iter().any(|&index| self.cables[index].is_unread[..ends].contains(&true));
        let has_open = view.standing().any(|case| !case.is_harmless());
        let verdict = [(is_unread, Verdict::Incomplete), (has_open, Verdict::Findings)]
            .into_iter()
            .find(|it| it.0);
        assert_eq!(view.verdict, verdict.map_or(Verdict::Clean, |it| it.1), "{:?}", view.problems);
        assert!(job == Job::Mail || view.status == view.verdict);
        self.checks.unread += usize::from(is_unread);
    }

    fn check_mail(&mut self, view: &View) {
        let news = Vec::from_iter(self.cables.iter().map(|cable| cable.must_be_news(self.now)));
        let [has_gap, has_read] =
            [0, 1].map(|it| self.cables.iter().any(|cable| cable.unread_news()[it]));
        if has_gap {
            assert_eq!(view.status, Verdict::Incomplete);
        } else if has_read && !self.cables[0].has_lapsed(self.now) || news.contains(&Some(true)) {
            assert_eq!(view.status, Verdict::Findings, "{news:?}");
            self.checks.news += 1;
        } else if !news.contains(&None) {
            assert_eq!(view.status, Verdict::Clean, "{:?} {:?}", view.findings, view.resolved);
            self.checks.silences += 1;
        }
        for index in 0..self.cables.len() {
            let open = self.open_on(view, index);
            self.cables[index].tell(open, self.now);
        }
    }

    /// `show`, `link`, `check`, the host list, the metrics and the page all say the same.
    fn check_agreement(&mut self, state: &State) {
        let show = |only: Option<String>| {
            let mut pipeline = Pipeline::new(Policy::default(), Default::default());
            pipeline.unstated =
                Unstated { limits: Some(0), suppressed: true, ignore: true, expected: true };
            pipeline.resume(state.clone());
            pipeline.inherit_policy();
            let scope = Scope {
                only: Vec::from_iter(only.map(|it| it.parse().unwrap())),
                ..Scope::default()
            };
            pipeline.show(Show { scope, ..Show::default() }).unwrap()
        };
        let (whole, index) = (show(None), self.random.usize(1..4));
        let open = self.open_on(&whole, index);
        if *state.book.policy == Policy::default() {
            let cable = &self.cables[index];
            let fits = |fault: &Fault| {
                cable.must_have(*fault, self.now).is_none_or(|it| it == open.contains(fault))
            };
            // A slow link that was just accepted is found again only by the next scan.
            assert!(
                FAULTS.iter().filter(|&&it| it != Fault::Slow || open.contains(&it)).all(fits),
                "{open:?}: {cable:?}"
            );
        }
        let link = show(Some(format!("leaf{}:{}", index / 2, index % 2 + 1)));
        assert_eq!(self.open_on(&link, index), open);
        let name = format!("host{index}");
        let listed = text(|out| hosts::render(&whole, out));
        let listed = listed.trim().trim_start_matches("host").trim_matches(['[', ']']).to_owned();
        let is_listed = listed.split(',').any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (first..=last).contains(&index.to_string().as_str())
        });
        let (all, age) = (Hosts::of_site(state), (Duration::MAX, state.now()));
        let own = all.by_name().remove(&name).unwrap_or_default();
        let fitness = all.judge((&name, &own), &Witness::default(), age);
        // What a switch port counted while it had no cable is not held against any host.
        let is_on_cable = |case: &Case| case.cable() == Some(self.id(index)) && !case.is_harmless();
        let is_unfit = whole.standing().any(|case| is_on_cable(case) && !case.is_on_totals());
        assert_eq!([is_listed, matches!(fitness, Fitness::Unfit(_))], [is_unfit; 2], "{fitness:?}");
        assert!(
            !self.cables[index].is_unread.contains(&true) || !matches!(fitness, Fitness::Fit(_))
        );
        self.checks.unfit += usize::from(is_listed);
        let incidents = whole.incidents.iter().filter(|it| !it.worst(&whole).is_harmless());
        let metrics = text(|out| prometheus::render(&whole, prometheus::MetricSet::Lean, out));
        assert_eq!(metrics.matches("\nibsweep_incident{").count(), incidents.count());
        if self.random.u8(..8) == 0 {
            assert!(text(|out| html::render(&whole, out)).contains(&whole.overview()));
        }
    }
}

pub fn play(seed: u64) -> Checks {
    let directory = tempfile::tempdir().unwrap();
    let place = match seed % 2 {
        0 => Place::File(directory.path().join("scan.json")),
        _ => Place::Store(Location { directory: directory.path().into(), is_default: false }),
    };
    let mut site = Site::new(seed, place);
    // No memory knows how fast this link once was, so only its own readings show the fault.
    let (slow, lab) = (site.random.usize(1..6), site.tree.lab.clone());
    lab.with(|it| it.retrain(site.ends[slow][0], Width::X1, Speed::Hdr));
    site.cables[slow].is_slow = true;
    let first = site.run(Job::Mail, 0);
    site.note(Job::Mail, [0; 2]);
    site.check_mail(&first);
    let (mut before, mut wrong_clock) = (first.state, None);
    for _ in 0..RUNS {
        (0..site.random.u8(..3)).for_each(|_| site.let_something_happen());
        let last = site.now;
        site.now += [10, 300, 300, 3600, 30_000, 200_000, 4_000_000][site.random.usize(..7)];
        let job = site.any_job();
        let may_jump = wrong_clock.is_none() && matches!(job, Job::Whole | Job::Lenient);
        let jump = [YEAR, -56 * YEAR].get(site.random.usize(..5)).copied().filter(|_| may_jump);
        site.log.push(format!("at {}: {job:?}, with the clock off by {jump:?}", site.now));
        let view = site.run(job, site.now + jump.unwrap_or(0));
        if let Some(wrong) = wrong_clock.take() {
            site.cables.iter_mut().for_each(|cable| cable.no_later_than(site.now, wrong));
        }
        wrong_clock = jump.map(|_| site.now + YEAR);
        let scope = site.note(job, wrong_clock.map_or([site.now; 2], |wrong| [last, wrong]));
        if jump.is_none() && !matches!(job, Job::Lenient | Job::Legacy) {
            site.check_report(&view, &scope, job);
        }
        if job == Job::Mail {
            site.check_mail(&view);
        }
        let memory_at_kill = site.trouble.lock().unwrap().memory_at_kill.take();
        if let Some(memory) = memory_at_kill {
            memory.restore();
            site.checks.kills += 1;
            for (cable, ends) in site.cables.iter_mut().zip(&site.ends) {
                let has_errors = |end: &usize| {
                    site.tree.lab.with(|it| it.copies(ends[*end], ReceiveErrors)) != (0, 0)
                };
                (0..2).filter(has_errors).for_each(|end| cable.may_repeat_errors(end, site.now));
            }
        }

        let (state, mut own) = (site.place.state(), view.state.clone());
        let is_stored = matches!(site.place, Place::Store(_));
        if is_stored && job == Job::Mail {
            view.told().acknowledge(&mut own);
        }
        if !is_stored || job != Job::Legacy {
            let facts = |it: &State| {
                (it.periods.clone(), it.former_links.clone(), it.unread.clone(), it.clock)
            };
            assert_eq!(facts(&state), facts(&own));
            assert_eq!((&state.book, &state.mail, &state.past), (&own.book, &own.mail, &own.past));
        }
        for index in (0..site.cables.len()).filter(|index| {
            !scope.contains(index)
                && site.cables[*index].must_have(Fault::Missing, site.now).is_some()
        }) {
            let id = site.id(index);
            let link = |it: &State| (it.fabric.link(id.pair()), it.former_links.contains_key(&id));
            assert_eq!(link(&state), link(&before), "cable {index} is out of scope");
        }
        if jump.is_none() {
            site.check_agreement(&state);
        }
        before = state;
    }
    std::mem::take(&mut site.checks)
}
