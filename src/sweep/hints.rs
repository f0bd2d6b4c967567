//! Hints: what a sweep may reuse from an earlier scan, and which links it must probe again because their
//! counters suggest a change.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::Options;
use super::agents::Agent;
use super::read::PortRead;
use crate::engine::NodeKey;
use crate::model::Counter::{LinkDowned, LinkRecoveries, ReceivePackets};
use crate::model::{CounterSet, Node, Port, PortId, ProblemKind, Read, Reading, Scan};

static NO_SCAN: LazyLock<Scan> = LazyLock::new(Scan::default);

/// The ports whose PortInfo a sweep reads, in addition to those that it must probe.
pub enum Asks {
    All,
    Only(FxHashSet<PortId>),
}

pub struct Hints<'a> {
    pub scan: &'a Scan,
    asks: Asks,
    /// Ports whose far end is probed even if their PortInfo is unchanged.
    to_probe: FxHashSet<PortId>,
    /// `Some` on the second pass of a sweep, when `scan` is the first pass and its readings can be reused. It
    /// then holds the ports whose traffic counters had decreased by the first pass: their device has probably
    /// restarted, so they are read again.
    restarted: Option<FxHashSet<PortId>>,
}

impl<'a> Hints<'a> {
    pub fn none() -> Self {
        Self::of(&NO_SCAN, Asks::All)
    }

    pub fn of(scan: &'a Scan, asks: Asks) -> Self {
        // A host sets its adapters' descriptions some time after their links come up, so adapters that have
        // only a factory name or a kept name are probed again.
        let is_unnamed = |node: &&Node| node.is_unnamed_adapter() || node.kept_name.is_some();
        let unnamed = scan.nodes.iter().filter(|_| matches!(asks, Asks::All)).filter(is_unnamed);
        let to_probe =
            unnamed.flat_map(|node| node.ports.iter().map(|port| node.port_id(port))).collect();
        Self { scan, asks, to_probe, restarted: None }
    }

    /// Returns the hints for a second pass over `now`, the scan that was made from these hints. That pass
    /// probes the links whose counters do not prove that they stayed up. `None` if no second pass is needed.
    pub fn after<'b>(&self, now: &'b Scan) -> Option<Hints<'b>> {
        let has_asked = !matches!(&self.asks, Asks::Only(ports) if ports.is_empty());
        let misaddressed = [self.scan, now].map(|scan| {
            let problems = scan.problems.iter().filter(|it| it.kind == ProblemKind::Address);
            FxHashSet::from_iter(
                problems.filter_map(|it| Some(PortId { node: it.node?, port: it.port? })),
            )
        });
        let (mut to_probe, mut restarted, mut has_news) =
            (FxHashSet::default(), FxHashSet::default(), false);
        for (node, port) in now.all_ports().filter(|(_, port)| port.is_judged()) {
            let id = node.port_id(port);
            let Some(before) = self.port(id) else { continue };
            // A port with another peer has just been probed or found down, so it needs no second pass. But if
            // its PortInfo was not read, its rate is still that of the old link.
            let has_moved = before.peer != port.peer;
            if has_moved && self.asks(id) {
                continue;
            }
            let readings = before.reading().zip(port.reading());
            let has_changed = has_moved
                || misaddressed[0].contains(&id) != misaddressed[1].contains(&id)
                || readings.map_or(before.read.name() != port.read.name(), |(old, new)| {
                    suggests_change(port, old, new)
                });
            let is_proven = readings.is_some_and(|(_, new)| counts_link_downs(new))
                && !misaddressed[1].contains(&id);
            has_news |= has_changed;
            if has_changed || !is_proven {
                to_probe.extend(port.peer.into_iter().flat_map(|far| [id, far]));
            }
            if readings.is_some_and(|(old, new)| has_decreased(CounterSet::TRAFFIC, old, new)) {
                restarted.insert(id);
            }
        }
        // If the first pass read no PortInfo, the second reads it on every port. Otherwise a cable that was
        // moved could not be found in its new port.
        let (is_due, asks) = match has_asked {
            true => (!to_probe.is_empty(), Asks::Only(FxHashSet::default())),
            false => (has_news, Asks::All),
        };
        is_due.then_some(Hints { scan: now, asks, to_probe, restarted: Some(restarted) })
    }

    pub fn port(&self, id: PortId) -> Option<&'a Port> {
        self.scan.port(id).map(|(_, port)| port)
    }

    pub fn must_probe(&self, id: PortId) -> bool {
        self.to_probe.contains(&id)
    }

    pub fn asks(&self, id: PortId) -> bool {
        self.must_probe(id) || !matches!(&self.asks, Asks::Only(ports) if !ports.contains(&id))
    }

    pub fn asks_switch(&self, node: &Node) -> bool {
        node.is_switch() && node.ports.iter().any(|port| self.asks(node.port_id(port)))
    }

    /// The agents of a node, for those of the `wanted` ports that are still to be read. An earlier reading
    /// saves the requests for the agent's ClassPortInfo and the port's PortSamplesControl.
    pub fn agents(
        &self,
        (key, node): (NodeKey, &Node),
        wanted: impl Fn(&Port) -> bool,
        options: &Options,
    ) -> impl Iterator<Item = Agent<PortRead>> {
        let earlier = move |port: &Port| {
            let id = node.port_id(port);
            let is_new = self.restarted.as_ref().is_some_and(|restarted| restarted.contains(&id));
            self.port(id)
                .filter(|it| !is_new && (it.lid, it.link) == (port.lid, port.link))?
                .reading()
                .map(AsRef::as_ref)
        };
        let job = move |port: &Port| {
            let is_due = wanted(port) && self.result(node.port_id(port), port).is_none();
            is_due.then(|| {
                PortRead::new(node, port, earlier(port).and_then(|it: &Reading| it.tick), options)
            })
        };
        Agent::all_of(key, node, earlier, job)
    }

    /// On a second pass, copies the first pass's readings and problems to the ports that were not read again.
    pub fn add_results(&self, scan: &mut Scan) {
        if self.restarted.is_none() {
            return;
        }
        let mut kept = FxHashSet::default();
        for node in &mut scan.nodes {
            for port in node.ports.iter_mut().filter(|port| port.read == Read::None) {
                let id = PortId { node: node.guid, port: port.number };
                if let Some(read) = self.result(id, port) {
                    port.read = read.clone();
                    kept.insert((Some(id.node), Some(id.port)));
                }
            }
        }
        let problems = self.scan.problems.iter().filter(|it| it.kind != ProblemKind::Discovery);
        scan.problems.extend(problems.filter(|it| kept.contains(&(it.node, it.port))).cloned());
        self.scan.warnings.iter().for_each(|warning| scan.warn(warning.clone()));
    }

    /// The first pass's result for a port, if the port has neither changed nor restarted.
    fn result(&self, id: PortId, now: &Port) -> Option<&'a Read> {
        let is_restarted = self.restarted.as_ref()?.contains(&id);
        let before = self
            .port(id)
            .filter(|it| (it.guid, it.lid, it.link) == (now.guid, now.lid, now.link))?;
        Some(&before.read).filter(|read| !is_restarted && **read != Read::None)
    }
}

/// Whether two readings of a port prove that its link has been up all the time between them.
pub fn has_stayed_up(port: &Port, old: &Reading, new: &Reading) -> bool {
    counts_link_downs(new) && !suggests_change(port, old, new)
}

fn suggests_change(port: &Port, old: &Reading, new: &Reading) -> bool {
    let moved = |counter| old.counters.copies(counter) != new.counters.copies(counter);
    // Packets on a port that was down mean that its link has come up.
    let came_up = !port.link.is_up() && moved(ReceivePackets);
    came_up
        || moved(LinkDowned)
        || moved(LinkRecoveries)
        || has_decreased(CounterSet::ERRORS | CounterSet::TRAFFIC, old, new)
}

fn has_decreased(counters: CounterSet, old: &Reading, new: &Reading) -> bool {
    let copies =
        |counter| old.counters.copies(counter).into_iter().zip(new.counters.copies(counter));
    let is_lower = |(old, new): (Option<u64>, Option<u64>)| new.is_some() && new < old;
    (counters & old.counters.in_use()).iter().any(|counter| copies(counter).any(is_lower))
}

/// Whether LinkDownedCounter would show one more link-down, which it cannot if it is absent or saturated.
/// Some devices count only in the narrow copy.
fn counts_link_downs(reading: &Reading) -> bool {
    reading.counters.get(LinkDowned).is_some() && !reading.counters.is_saturated(LinkDowned)
}
