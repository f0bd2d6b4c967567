//! Takes a scan into the state: its links and its readings.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::in_milliseconds;
use super::links::{self, ChangeKind, Comparison, FormerLink, LinkChange};
use super::{Baseline, RETENTION, State};
use crate::model::Counter::LinkDowned;
use crate::model::{CableId, CounterSet, Increases, Link, Node, Port, PortId, Read, Scan, Source};

impl State {
    /// `limited` are the counters that have a limit. Those that rise on every busy port, such as
    /// PortXmitWait, are remembered only if they are among them.
    pub fn observe(&mut self, mut scan: Arc<Scan>, limited: CounterSet) {
        self.keep_names(&mut scan);
        self.set_clock(in_milliseconds(scan.started));
        let last_scan = std::mem::replace(&mut self.scan, scan);
        self.turn_page();
        self.observe_links(&last_scan);
        self.observe_managers(&last_scan);
        self.observe_counters(&last_scan);
        self.notice_repairs(&last_scan);
        self.record_increases(limited);
    }

    /// Whether a scan may be of the subnet that is remembered. A host may be on several subnets, or
    /// be moved to another, so its own port proves nothing.
    pub fn is_subnet_of(&self, scan: &Scan) -> bool {
        let own = scan.local_port().filter(|(node, _)| !node.is_switch()).map(|(_, it)| it.guid);
        let guids =
            |(node, port): (&Node, &Port)| [Some(port.guid), node.is_switch().then_some(node.guid)];
        let known = self.fabric.all_ports().chain(self.former_ports.all_ports());
        let known: FxHashSet<_> = known.flat_map(guids).flatten().filter(|it| it.0 != 0).collect();
        let has_switch = |scan: &Scan| scan.nodes.iter().any(Node::is_switch);
        let is_telling = |guid| Some(guid) != own || !has_switch(scan) || !has_switch(&self.fabric);
        known.is_empty()
            || scan.nodes.is_empty()
            || scan
                .all_ports()
                .flat_map(guids)
                .flatten()
                .any(|it| known.contains(&it) && is_telling(it))
    }

    /// Refuses to mix the readings of `--demo` with real ones. `place` is where the state is kept.
    pub fn require_same_fabric(
        &self,
        place: impl Display,
        is_simulated: bool,
    ) -> anyhow::Result<()> {
        let [was, is] = [self.scan.simulated, is_simulated]
            .map(|it| if it { "--demo" } else { "a real fabric" });
        anyhow::ensure!(
            was == is || self.baselines.is_empty(),
            "{place} was saved from {was}, not from {is}"
        );
        Ok(())
    }

    fn observe_links(&mut self, last_scan: &Scan) {
        let (scan, before) = (Arc::clone(&self.scan), links::matched_to(&self.fabric, &self.scan));
        let covers =
            |ends: &[PortId]| scan.covers(ends, |guid| before.node(guid).or(scan.node(guid)));
        // The links of a scan that took them from a file say nothing of the fabric.
        let comparison = match scan.source {
            Source::Cache => Comparison::default(),
            _ => links::compare(&before, &scan, true, |ends| covers(&ends)),
        };
        self.fabric = links::merge(&before, &scan, &comparison);
        let Comparison { mut changes, cut_off } = comparison;
        let vanished = changes.iter().filter(|it| it.is_loss()).flat_map(|it| it.ends);
        let vanished = vanished.filter_map(|end| before.port(end));
        self.former_ports = links::scan_of(self.former_ports.all_ports().chain(vanished)).into();
        let new = changes.iter().filter(|it| it.kind == ChangeKind::New).flat_map(|it| it.ends);
        self.new_nodes = new.map(|end| end.node).filter(|&it| before.node(it).is_none()).collect();
        if scan.found_all_nodes() && scan.source != Source::Cache {
            self.cut_off = cut_off;
        }
        self.cut_off.retain(|&guid| scan.node(guid).is_none());
        if !scan.is_partial() || scan.source == Source::Cache && before.nodes.is_empty() {
            self.discovered = scan.discovered;
        }

        self.note_former_links(&changes, &before);
        let unreached = changes.iter().filter(|change| change.kind == ChangeKind::Unreached);
        let unread = self.unread_after(unreached.flat_map(|change| change.ends));
        // A link is listed when it can no longer be reached, and when it can again.
        let was_unreached = |ends: &[PortId]| ends.iter().any(|end| self.unread.contains(end));
        changes.retain(|it| it.kind != ChangeKind::Unreached || !was_unreached(&it.ends));
        let unreached =
            self.unread.iter().filter(|&&id| last_scan.port(id).is_none() && !unread.contains(&id));
        let reached = BTreeSet::from_iter(
            unreached.filter_map(|&id| Some(CableId::new([id, scan.peer_of(id)?]))),
        );
        changes.extend(
            reached.iter().map(|it| LinkChange { kind: ChangeKind::Reached, ends: it.pair() }),
        );
        self.changes = changes;
        self.unread = unread;
    }

    fn note_former_links(&mut self, changes: &[LinkChange], before: &Scan) {
        let since = self.now();
        for change in changes.iter().filter(|change| change.is_loss()) {
            let Some(link) = before.link(change.ends) else { continue };
            let former = self.former_links.entry(CableId::new(change.ends));
            let former =
                former.or_insert(FormerLink { link: Link::active(link.width, link.speed), since });
            if change.kind == ChangeKind::Gone {
                former.since = since;
            }
        }
        // Whoever puts a cable back into its port takes away the link that was there meanwhile,
        // and that is no new fault.
        let back = changes.iter().filter(|change| change.kind == ChangeKind::New);
        let back = back
            .filter_map(|it| Some((it.ends, self.former_links.get(&CableId::new(it.ends))?.since)));
        let missed: FxHashMap<_, _> =
            back.flat_map(|(ends, since)| ends.map(|end| (end, since))).collect();
        self.former_links.retain(|cable, former| {
            match (cable.ends(), self.fabric.link(cable.pair())) {
                (&[end], _) => self.fabric.port(end).is_some_and(|(_, port)| !port.link.is_up()),
                (_, Some(now)) => now.data_bits_per_second() < former.link.data_bits_per_second(),
                (ends, None) => {
                    !ends.iter().any(|end| missed.get(end).is_some_and(|&it| it < former.since))
                }
            }
        });
    }

    fn unread_after(&self, unreached: impl Iterator<Item = PortId>) -> BTreeSet<PortId> {
        let scan = &self.scan;
        let places: FxHashSet<_> = scan.problems.iter().map(|it| (it.node, it.port)).collect();
        let failed = scan.all_ports().filter(|(node, port)| {
            let has_problem = |number| places.contains(&(Some(node.guid), number));
            port.is_judged()
                && (port.read == Read::Failed
                    || has_problem(None)
                    || has_problem(Some(port.number)))
        });
        let is_left_out = |id: &PortId| {
            self.fabric.peer_of(*id).is_some()
                && scan.port(*id).is_none_or(|(_, it)| !it.is_judged())
        };
        let others = self.unread.iter().copied().chain(unreached).filter(is_left_out);
        failed.map(|(node, port)| node.port_id(port)).chain(others).collect()
    }

    fn observe_counters(&mut self, last_scan: &Scan) {
        let (scan, earlier) = (&*self.scan, std::mem::take(&mut self.increases));
        let went_down = |id: PortId| {
            let before = self.baselines.get(&id)?.reading.counters.get(LinkDowned);
            Some(scan.port(id)?.1.total(LinkDowned) > before)
        };
        let read = || {
            let ports = scan.all_ports().filter(|(_, port)| port.is_judged());
            ports.filter_map(|(node, port)| Some((node.port_id(port), port, port.reading()?)))
        };
        // A round that repeats the last physical values repeats their rise too.
        let repeated = read().filter(|(id, port, _)| {
            let before = last_scan.port(*id).and_then(|(_, port)| port.physical.as_ref());
            before.zip(port.physical.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
        });
        let mut repeated: FxHashMap<_, _> = repeated
            .map(|(id, ..)| (id, earlier.get(&id).and_then(|it| it.bit_errors.clone())))
            .collect();
        drop(earlier);
        let increases = read().filter_map(|(id, port, reading)| {
            let far_end_went_down = port.peer.and_then(went_down) == Some(true);
            let mut increase = self.baselines.get(&id)?.increase(reading, far_end_went_down);
            increase.bit_errors = repeated.remove(&id).unwrap_or_else(|| {
                Some(
                    port.phy()?
                        .errors
                        .since(&self.bit_errors.get(&id)?.phy.as_ref()?.errors)
                        .into(),
                )
            });
            Some((id, Box::new(increase)))
        });
        let increases: Increases = increases.collect();

        let baselines = Arc::make_mut(&mut self.baselines);
        for (id, _, reading) in read() {
            let next = match baselines.get(&id).zip(increases.get(&id)) {
                Some((baseline, increase)) => baseline.followed_by(reading, increase),
                None => Baseline::new(Arc::clone(reading)),
            };
            baselines.insert(id, next);
        }
        baselines.retain(|id, baseline| {
            self.clock.settled.duration_since(baseline.reading.at.wall) < RETENTION
                || self.fabric.node(id.node).is_some()
        });
        self.increases = increases.into();
    }
}
