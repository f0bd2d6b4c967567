//! What a sweep may take from an earlier scan, and what the counters then put in doubt.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::Options;
use super::agents::Agent;
use super::read::PortRead;
use crate::engine::NodeKey;
use crate::model::Counter::{LinkDowned, LinkRecoveries, ReceivePackets};
use crate::model::{CounterSet, Node, Port, PortId, ProblemKind, Read, Reading, Scan};

static NO_SCAN: LazyLock<Scan> = LazyLock::new(Scan::default);

/// The ports whose PortInfo a sweep asks for, beside those in doubt.
pub enum Asks {
    All,
    Only(FxHashSet<PortId>),
}

pub struct Hints<'a> {
    pub scan: &'a Scan,
    asks: Asks,
    /// Ports whose far end is probed, whatever they say of their link.
    to_probe: FxHashSet<PortId>,
    /// If `scan` was read a moment ago, so that its results stand, the ports that restarted before that.
    restarted: Option<FxHashSet<PortId>>,
}

impl<'a> Hints<'a> {
    pub fn none() -> Self {
        Self::of(&NO_SCAN, Asks::All)
    }

    pub fn of(scan: &'a Scan, asks: Asks) -> Self {
        // A host names its adapters some time after their links have come up.
        let is_unnamed = |node: &&Node| node.is_unnamed_adapter() || node.kept_name.is_some();
        let unnamed = scan.nodes.iter().filter(|_| matches!(asks, Asks::All)).filter(is_unnamed);
        let to_probe =
            unnamed.flat_map(|node| node.ports.iter().map(|port| node.port_id(port))).collect();
        Self { scan, asks, to_probe, restarted: None }
    }

    /// For going over `now` again, which was made from these hints, to probe the links that its
    /// counters do not prove. `None` if there is no need.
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
            // It has just been probed or found down. Unless it was asked too, its rate is the old one.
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
            let is_proven = readings.is_some_and(|(_, new)| counts_falls(new))
                && !misaddressed[1].contains(&id);
            has_news |= has_changed;
            if has_changed || !is_proven {
                to_probe.extend(port.peer.into_iter().flat_map(|far| [id, far]));
            }
            if readings.is_some_and(|(old, new)| has_fallen(CounterSet::TRAFFIC, old, new)) {
                restarted.insert(id);
            }
        }
        // Without PortInfo, a cable that has left one port could not be found in another.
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

    /// The agents of a node, for those of the `wanted` ports that are still to be read. An earlier
    /// reading spares the questions for an agent's capabilities and a port's tick.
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

    /// Gives the ports that were not read again their results, and their problems.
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

    /// What was read of a port a moment ago, if that still stands.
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
    counts_falls(new) && !suggests_change(port, old, new)
}

fn suggests_change(port: &Port, old: &Reading, new: &Reading) -> bool {
    let moved = |counter| old.counters.copies(counter) != new.counters.copies(counter);
    // Packets on a port that was down mean that its link has come up.
    let came_up = !port.link.is_up() && moved(ReceivePackets);
    came_up
        || moved(LinkDowned)
        || moved(LinkRecoveries)
        || has_fallen(CounterSet::ERRORS | CounterSet::TRAFFIC, old, new)
}

fn has_fallen(counters: CounterSet, old: &Reading, new: &Reading) -> bool {
    let copies =
        |counter| old.counters.copies(counter).into_iter().zip(new.counters.copies(counter));
    counters.iter().flat_map(copies).any(|(old, new)| new.is_some() && new < old)
}

/// Whether one more link-down would show. Some devices count only in the narrow copy.
fn counts_falls(reading: &Reading) -> bool {
    reading.counters.get(LinkDowned).is_some() && !reading.counters.is_saturated(LinkDowned)
}
