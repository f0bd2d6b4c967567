//! Adds the increases of the last scan to the periods of their cables.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::clock::in_milliseconds;
use super::links::{ChangeKind, FormerLink};
use super::{DAY, Period, RETENTION, State, Tally};
use crate::model::Counter::{self, LinkDowned};
use crate::model::{CableId, CounterSet, Counts, Increase, Link, Node, Port, PortState, Reading};

impl State {
    pub fn record_increases(&mut self, limited: CounterSet) {
        let (now, mut lost_peers) = (self.now(), self.lost_peers());
        let gone = self.changes.iter().filter(|change| change.kind == ChangeKind::Gone);
        lost_peers.extend(gone.map(|change| change.ends).flat_map(|[a, b]| [(a, b), (b, a)]));
        let recorded = CounterSet::JUDGED - (CounterSet::ROUTINE - limited);
        let mut found = BTreeMap::<CableId, Period>::new();
        let empty = || Period { start: now, end: now, first_seen: now, ..Period::default() };
        for (node, port) in self.fabric.all_ports().filter(|(_, port)| port.is_judged()) {
            let id = node.port_id(port);
            let Some((reading, increase)) = port.reading().zip(self.increases.get(&id)) else {
                continue;
            };
            let tally = self.tally(node, port, reading, increase, recorded);
            if tally.is_empty() {
                continue;
            }
            let far = port.peer.or_else(|| lost_peers.get(&id).copied());
            let cable = CableId::new([id, far.unwrap_or(id)]);
            let period = found.entry(cable).or_insert_with(empty);
            let start =
                in_milliseconds(reading.at.wall.checked_sub(tally.span).unwrap_or(now)).min(now);
            period.start = if period.ends.iter().all(Tally::is_empty) {
                start
            } else {
                period.start.max(start)
            };
            period.was_inactive |= port.link.state != PortState::Active;
            if far.is_none()
                && port.link.state == PortState::Down
                && tally.counts.get(LinkDowned) > 0
            {
                self.former_links
                    .entry(cable)
                    .or_insert(FormerLink { link: Link::active(None, None), since: now });
                period.losses = 1;
            }
            period.ends[usize::from(cable.pair()[0] != id)] = tally;
        }
        for change in &self.changes {
            let cable = CableId::new(change.ends);
            match change.kind {
                ChangeKind::Gone => found.entry(cable).or_insert_with(empty).losses = 1,
                ChangeKind::New => found.entry(cable).or_insert_with(empty).has_come = true,
                _ => {}
            }
        }
        self.counted = Vec::from_iter(found.clone()).into();
        self.apply_repairs(&mut found);
        if self.is_kept {
            let tallies = found.iter().flat_map(|(&cable, period)| period.tallies(cable));
            self.sample_errors(tallies);
            self.sample_physical();
        }
        for (cable, mut period) in found {
            let last = self.periods.get(&cable).and_then(|periods| periods.last());
            if period.is_only_reset() && !last.is_some_and(|last| last.awaits_restart(&period)) {
                continue;
            }
            self.describe_link(cable, &mut period);
            let periods = Arc::make_mut(&mut self.periods).entry(cable).or_default();
            match periods.last_mut().filter(|last| last.takes(&period, self.is_measurement)) {
                Some(last) => last.add(period),
                None => periods.push(period),
            }
        }
        self.forget_old_periods();

        let read =
            self.scan.all_ports().filter(|(_, port)| port.is_judged() && port.phy().is_some());
        let bit_errors = Arc::make_mut(&mut self.bit_errors);
        bit_errors.extend(
            read.filter_map(|(node, port)| Some((node.port_id(port), port.physical.clone()?))),
        );
        bit_errors.retain(|id, _| self.baselines.contains_key(id));
    }

    fn tally(
        &self,
        node: &Node,
        port: &Port,
        reading: &Reading,
        increase: &Increase,
        recorded: CounterSet,
    ) -> Tally {
        let count = |counter: Counter| match counter.parent() {
            Some(whole) if increase.get(counter).is_none() => {
                reading.counters.proven_share(whole, counter, increase.get(whole).unwrap_or(0))
            }
            _ => increase
                .get(counter)
                .filter(|_| reading.counters.is_believable(counter))
                .unwrap_or(0),
        };
        let of = |counters: CounterSet| {
            (counters & reading.counters.present()).iter().map(|it| (it, count(it)))
        };
        let mut counts: Counts = of(recorded).collect();
        // Beside errors, waiting and corrected blocks are evidence.
        counts.extend(of(CounterSet::JUDGED - recorded).take(if counts.is_empty() {
            0
        } else {
            usize::MAX
        }));
        let is_repeated = (self.bit_errors.get(&node.port_id(port)).zip(port.physical.as_ref()))
            .is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        let bit_errors = increase.bit_errors.as_ref().filter(|_| !is_repeated);
        let is_young = self.uptime(node).is_some_and(|uptime| uptime <= increase.span);
        let counted: CounterSet = counts.iter().map(|it| it.0).collect();
        Tally {
            // Nobody scans so rarely, so a clock was wrong and the time is not known.
            span: Some(increase.span)
                .filter(|&it| it < RETENTION.unsigned_abs())
                .unwrap_or_default(),
            reset: increase.reset & counted,
            uncertain: increase.uncertain & counted,
            saturated: counted.filter(|it| {
                reading.counters.is_saturated(it) && !reading.counters.is_impossible(it)
            }),
            counts,
            lost_symbols: bit_errors.and_then(|it| it.symbol).unwrap_or(0),
            restarts: u32::from(port.peer.is_some() && (increase.restarted() || is_young)),
        }
    }

    /// How long a node has been up, if this very scan has read that.
    fn uptime(&self, node: &Node) -> Option<Duration> {
        node.firmware.as_ref().filter(|it| it.read_at >= self.now())?.uptime
    }

    fn describe_link(&self, cable: CableId, period: &mut Period) {
        let former = self.former_links.get(&cable).map(|former| former.link);
        let own = self.fabric.port(cable.pair()[0]).map(|(_, port)| port.link);
        let link = self.fabric.link(cable.pair()).or(former).or(own).unwrap_or(Link::UNKNOWN);
        (period.width, period.speed) = (link.width, link.speed);
        let places = cable.ends().iter().filter_map(|&end| self.scan.port(end));
        let places = Vec::from_iter(places.filter(|(node, _)| self.uptime(node).is_some()));
        if period.counts().get(LinkDowned) > 0 {
            let reasons = places.iter().filter_map(|(_, port)| port.phy()?.down_reason);
            period.down_reason = reasons.max_by_key(|it| (it.is_intended(), it.is_fault()));
            period.both_stayed_up = places.len() == 2 && period.restarts() == 0;
        }
    }

    fn forget_old_periods(&mut self) {
        let is_old = |cable: &CableId, period: &Period| {
            let watched = self.watched_until(cable.ends().iter().copied());
            let age = self.clock.settled.duration_since(period.end);
            age >= DAY && watched.duration_since(period.end) >= DAY || age >= RETENTION
        };
        let old = self.periods.iter().map(|(cable, periods)| {
            (*cable, periods.iter().take_while(|period| is_old(cable, period)).count())
        });
        for (cable, count) in Vec::from_iter(old.filter(|(_, count)| *count > 0)) {
            let periods = Arc::make_mut(&mut self.periods);
            if periods
                .get_mut(&cable)
                .is_some_and(|it| it.drain(..count).count() > 0 && it.is_empty())
            {
                periods.remove(&cable);
            }
        }
    }
}
