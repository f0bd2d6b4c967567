//! Long random weeks of runs from cron, held against a ledger of what the fabric really counted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fs, io};

use fastrand::Rng;

use super::{Delivery, Files, Pipeline, Reporter, Run};
use crate::check::{Checked, Kind, Policy, Verdict};
use crate::history::Reported;
use crate::model::Counter::{self, *};
use crate::model::{CounterSet, NodeKind, PortId, Scan};
use crate::report::table;
use crate::sweep::{Clearing, Options, PortCleared, Scope, Sweeper};
use crate::transport::simulated::testing::*;

const ERRORS: [Counter; 2] = [SymbolErrors, ReceiveErrors];
/// Two weeks, with a run every two hours.
const RUNS: usize = 168;

/// The truth about one error counter of one port.
#[derive(Clone, Copy, Default)]
struct Account {
    /// Errors on the device that no run has read yet.
    unread: u64,
    /// Errors that a run has read, and that no report has shown yet.
    owed: u64,
    /// Whether something has happened that may make the next report repeat older errors.
    is_in_doubt: bool,
}

/// A port's counters as the last run left them, and whether a reboot or another tool has reset them since.
#[derive(Default)]
struct Left {
    values: BTreeMap<Counter, u64>,
    was_reset: bool,
}

/// What goes wrong during one run.
#[derive(Default)]
struct Trouble {
    silent: Option<NodeRef>,
    loses_set_replies: bool,
    sets_until_kill: Option<usize>,
    /// The saved scan as it was when the run was killed.
    file_at_kill: Option<Vec<u8>>,
    stop: Arc<AtomicBool>,
}

#[derive(Default)]
struct Ledger {
    accounts: BTreeMap<(PortId, Counter), Account>,
    left: BTreeMap<PortId, Left>,
    /// Links that a run has seen since they were plugged, and those of them that are gone unreported.
    seen_links: BTreeSet<[PortId; 2]>,
    lost_links: BTreeSet<[PortId; 2]>,
    /// How many counts were checked to be exact, and how many to be no less than what was owed.
    checks: [usize; 2],
}

struct Site {
    tree: Tree,
    ports: BTreeMap<PortId, SimPort>,
    file: PathBuf,
    reported: Mutex<Reported>,
    random: Mutex<Rng>,
    ledger: Mutex<Ledger>,
    trouble: Arc<Mutex<Trouble>>,
}

fn sorted([a, b]: [PortId; 2]) -> [PortId; 2] {
    [a.min(b), a.max(b)]
}

impl Site {
    fn new(seed: u64, file: PathBuf) -> Self {
        let tree = Tree::new(2, 2, 2);
        tree.attach(Device::CONNECTX_3);
        let ports = tree
            .lab
            .with(|it| it.all_readable_ports().into_iter().map(|end| (it.id(end), end)).collect());
        let trouble = Arc::<Mutex<Trouble>>::default();
        let (shared, path) = (Arc::clone(&trouble), file.clone());
        tree.lab.intercept(move |_, seen| {
            let mut trouble = shared.lock().unwrap();
            if seen.clears().is_none() {
                return trouble
                    .silent
                    .filter(|&it| seen.goes_to(it) && seen.reads().is_some())
                    .map(|_| Fate::Lost);
            }
            if trouble.sets_until_kill == Some(0) {
                trouble.file_at_kill = Some(fs::read(&path).unwrap());
                trouble.stop.store(true, Ordering::Relaxed);
            }
            trouble.sets_until_kill = trouble.sets_until_kill.and_then(|left| left.checked_sub(1));
            trouble.loses_set_replies.then_some(Fate::ReplyLost)
        });
        let (reported, random) = (Reported::ALL.into(), Rng::with_seed(seed).into());
        Self { tree, ports, file, reported, random, ledger: Mutex::default(), trouble }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    fn below(&self, bound: usize) -> usize {
        self.random.lock().unwrap().usize(..bound)
    }

    fn any_port(&self) -> (PortId, SimPort) {
        self.ports.iter().map(|(&id, &end)| (id, end)).nth(self.below(self.ports.len())).unwrap()
    }

    fn value(&self, id: PortId, counter: Counter) -> u64 {
        let (narrow, wide) = self.tree.lab.with(|fabric| fabric.copies(self.ports[&id], counter));
        if CounterSet::TRAFFIC.contains(counter) { wide } else { narrow }
    }

    fn add_errors(&self) {
        let ((id, end), counter, count) =
            (self.any_port(), ERRORS[self.below(2)], 1 + self.below(900) as u64);
        self.tree.lab.with(|fabric| _ = fabric.meter(end).add(counter, count));
        self.ledger().accounts.entry((id, counter)).or_default().unread += count;
    }

    /// What a reboot, or another tool's clear, does to a port.
    fn reset(&self, id: PortId, counters: CounterSet) {
        self.tree.lab.with(|fabric| {
            let meter = fabric.meter(self.ports[&id]);
            counters
                .iter()
                .for_each(|it| (meter.narrow[it as usize], meter.wide[it as usize]) = (0, 0));
        });
        let mut ledger = self.ledger();
        ledger.left.entry(id).or_default().was_reset = true;
        for counter in ERRORS {
            let account = ledger.accounts.entry((id, counter)).or_default();
            (account.unread, account.is_in_doubt) = (0, true);
        }
    }

    /// The time between two runs.
    fn let_things_happen(&self, unplugged: &mut Option<[SimPort; 2]>) {
        let Tree { lab, hosts, leaves, .. } = &self.tree;
        for _ in 0..self.below(3) {
            let host = hosts[1 + self.below(hosts.len() - 1)].port(1);
            let link =
                |ends: [SimPort; 2]| sorted(lab.with(|fabric| ends.map(|end| fabric.id(end))));
            match (self.below(3), unplugged.take()) {
                (_, Some(ends)) => {
                    lab.with(|fabric| fabric.connect(ends[0], ends[1]));
                    self.ledger().lost_links.remove(&link(ends));
                }
                (0, _) => self.reset(lab.with(|fabric| fabric.id(host)), CounterSet::ALL),
                (1, _) => self.reset(self.any_port().0, CounterSet::ERRORS),
                _ => {
                    let near = [host, leaves[self.below(2)].port(3)][self.below(2)];
                    let ends =
                        *unplugged.insert([near, lab.with(|it| it.port(near).peer.unwrap())]);
                    lab.with(|fabric| fabric.unplug(near));
                    let mut ledger = self.ledger();
                    let known = ledger.seen_links.take(&link(ends));
                    ledger.lost_links.extend(known);
                }
            }
        }
        (0..self.below(8)).for_each(|_| self.add_errors());
        for &end in self.ports.values() {
            let load = 1 + self.below(1000) as u64;
            // A PortXmitWait that falls gives a clear away, so half of the ports never wait.
            let wait = load * u64::from(end.port % 2 == 0);
            lab.with(|it| _ = it.meter(end).add(TransmitData, load).add(TransmitWait, wait));
        }
    }

    fn run(&self) {
        let lab = &self.tree.lab;
        let mut scope = Scope::default();
        let mut reported = Reported::ALL;
        match self.below(10) {
            0 => scope.kinds.push([NodeKind::Switch, NodeKind::Adapter][self.below(2)]),
            1 => scope.only.push(["host0", "leaf1", "leaf0:3"][self.below(3)].parse().unwrap()),
            // As `--format legacy --counters` does.
            2 => reported = Reported { counters: CounterSet::TRAFFIC, cables: false },
            _ => {}
        }
        let errors = reported.cables && self.below(3) == 0;
        let (clearing, stop) = (Clearing { errors, traffic: self.below(8) == 0 }, Arc::default());
        *self.reported.lock().unwrap() = reported;
        *self.trouble.lock().unwrap() = Trouble {
            silent: (self.below(8) == 0).then(|| self.any_port().1.node),
            loses_set_replies: self.below(6) == 0,
            sets_until_kill: (self.below(3) == 0).then(|| self.below(30)),
            file_at_kill: None,
            stop: Arc::clone(&stop),
        };
        let deadline =
            (self.below(12) == 0).then(|| Duration::from_micros(self.below(6000) as u64));
        assert!(
            Sweeper::new(vec![lab.transport()], Options::default(), Arc::default())
                .pause(Duration::from_secs(5))
        );
        lab.forget_log();

        let mut sweeper = Sweeper::new(
            vec![lab.transport()],
            Options { scope, deadline, ..Options::default() },
            stop,
        );
        let pipeline = Pipeline::new(Policy::default(), Default::default(), reported);
        let files = Files { since: Some(&self.file), save: Some(&self.file) };
        let mut run = Run::start(pipeline, files, true, self, || false).unwrap();
        let mut checked = run.scan(&mut sweeper, None, None, drop).unwrap();
        let verdict = run.commit(&mut checked, &mut sweeper, clearing).unwrap();
        let file_at_kill = self.trouble.lock().unwrap().file_at_kill.take();
        if let Some(file) = &file_at_kill {
            fs::write(&self.file, file).unwrap();
        }

        let mut ledger = self.ledger();
        for port in checked.ports().filter(|port| clearing.any() && port.reading().is_some()) {
            let was_set = lab.count(|seen| seen.clears() == Some(self.ports[&port.id()])) > 0;
            let left = &mut ledger.left.get_mut(&port.id()).unwrap().values;
            left.retain(|&it, _| !(was_set && clearing.counters(&sweeper.options).contains(it)));
            for counter in ERRORS {
                let account = ledger.accounts.get_mut(&(port.id(), counter)).unwrap();
                account.is_in_doubt |= verdict == Verdict::Incomplete
                    || file_at_kill.is_some()
                    || lab.count(|it| it.clears().is_some()) == 0;
                assert!(
                    account.unread <= self.value(port.id(), counter),
                    "cleared unseen: {}",
                    checked.label(port.id())
                );
            }
        }
    }
}

impl Reporter for Site {
    fn report(&self, checked: &Checked) -> anyhow::Result<Delivery> {
        let (mut text, reported) = (Vec::new(), *self.reported.lock().unwrap());
        table::render(
            checked,
            &table::Options { names_every_cable: true, ..Default::default() },
            &mut text,
        )?;
        let (text, mut guard) = (String::from_utf8(text)?, self.ledger());
        let ledger = &mut *guard;
        for port in checked.judged_ports().filter(|port| port.reading().is_some()) {
            let (id, name) = (port.id(), checked.label(port.id()));
            // A clear that was cut short leaves the 64-bit copy ahead of the narrow one.
            let now = BTreeMap::from(
                [SymbolErrors, ReceiveErrors, TransmitWait, TransmitData]
                    .map(|it| (it, self.value(id, it).max(port.total(it).unwrap_or(0)))),
            );
            let left = ledger
                .left
                .insert(id, Left { values: now.clone(), was_reset: false })
                .unwrap_or_default();
            let shows_reset =
                left.values.iter().any(|(it, &old)| now[it] < old && port.total(*it).is_some());
            for counter in ERRORS {
                let account = ledger.accounts.entry((id, counter)).or_default();
                // Nobody can tell a reset that leaves no counter lower, or this one just as it was.
                let old = left.values.get(&counter).copied().unwrap_or(0);
                let is_hidden = left.was_reset && (!shows_reset || now[&counter] == old);
                account.owed += std::mem::take(&mut account.unread).saturating_sub(if is_hidden {
                    old
                } else {
                    0
                });
                if reported.counters.contains(counter) {
                    let Account { owed, is_in_doubt, .. } = std::mem::take(account);
                    let shown = port.judged(counter).unwrap();
                    assert!(
                        shown == owed || is_in_doubt && shown > owed,
                        "{name}: {counter} {shown}, not {owed}"
                    );
                    assert!(owed == 0 || text.contains(&name), "{name} is not in {text}");
                    ledger.checks[usize::from(is_in_doubt)] += usize::from(owed > 0);
                }
            }
        }
        if reported.cables {
            let links =
                checked.scan.links().map(|(node, port)| [node.port_id(port), port.peer.unwrap()]);
            ledger.seen_links.extend(links.filter(|_| checked.scan.has_counters()).map(sorted));
            for finding in checked.findings.iter().filter(|it| it.kind == Kind::LinkMissing) {
                ledger.lost_links.remove(&sorted(finding.ends[..].try_into()?));
            }
            if !checked.scan.is_partial() && checked.scan.found_all_nodes() {
                assert_eq!(ledger.lost_links, BTreeSet::new(), "{text}");
            }
        }
        drop(guard);
        // These arrive between the scan and its clearing.
        (0..self.below(3)).for_each(|_| self.add_errors());
        Ok(Delivery::Whole)
    }

    fn late_errors(&self, _: &Checked, id: PortId, rises: &[(Counter, u64)]) -> io::Result<()> {
        let is_alive = self.trouble.lock().unwrap().file_at_kill.is_none();
        for &(counter, rise) in rises.iter().filter(|it| is_alive && ERRORS.contains(&it.0)) {
            let mut ledger = self.ledger();
            let account = ledger.accounts.get_mut(&(id, counter)).unwrap();
            account.unread = account.unread.saturating_sub(rise);
        }
        Ok(())
    }

    fn verdict(&self, checked: &Checked) -> Verdict {
        checked.verdict
    }

    fn cleared(&self, _: &Scan, _: &[PortCleared]) {}
    fn warn(&self, _: &str) {}
    fn remark(&self, _: &str) {}
}

fn play_weeks(seed: u64) {
    let directory = tempfile::tempdir().unwrap();
    let (site, mut unplugged) = (Site::new(seed, directory.path().join("scan.json")), None);
    for _ in 0..RUNS {
        site.let_things_happen(&mut unplugged);
        site.run();
    }
    let [exact, doubtful] = site.ledger().checks;
    assert!(exact > 100 && doubtful > 20, "seed {seed} tried too little: {exact}, {doubtful}");
}

#[test]
fn no_error_that_a_run_has_read_goes_unreported() {
    for_each_seed(4, play_weeks);
}

#[test]
fn a_restart_that_only_a_stopped_run_saw_at_a_far_end_is_remembered() {
    play_weeks(25_759);
}
