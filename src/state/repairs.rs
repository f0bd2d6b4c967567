//! What a repair does to the memory: it closes its cable's findings, and explains its link-downs.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Case, ChangeKind, DAY, HOUR, LinkChange, Period, RETENTION, State, Tally};
use crate::model::Counter::{LinkDowned, SymbolErrors};
use crate::model::{CableId, Closure, CounterSet, Kind, Module, PortId, Repair, Scan, Work};

/// Each of two plugs may be pulled a few times.
const LINK_DOWNS_IN_A_REPAIR: u64 = 6;
/// A repair explains link-downs from this long before it was recorded, and until this long after.
const BEFORE: SignedDuration = SignedDuration::from_hours(1);
const AFTER: SignedDuration = SignedDuration::from_mins(15);
/// The errors that a link makes as a plug is pulled: symbol errors, and all others.
const ERRORS_PER_LINK_DOWN: [u64; 2] = [1000, 10];
/// A fault is taken to have gone on until its repair, at up to this many times its known rate.
const RATE_FACTOR: f64 = 4.0;
/// As long as the record.
const KEPT: SignedDuration = SignedDuration::from_hours(400 * 24);
const MOST_REPAIRS: usize = 20_000;

impl State {
    /// The repairs at these ports that still say something about a fault, oldest first.
    pub fn repairs_at(&self, ends: &[PortId]) -> impl Iterator<Item = &Repair> + Clone {
        let repairs = self.repairs.iter().filter(move |repair| repair.touches(ends));
        repairs.filter(|repair| self.now().duration_since(repair.at) < RETENTION)
    }

    /// Takes in a repair. Its cables' errors so far are forgotten, so that only a relapse reopens them.
    pub fn add_repair(&mut self, mut repair: Repair) {
        let is_mended = |case: &&Case| {
            let is_of_link = matches!(case.kind, Kind::LinkDowned | Kind::Discards);
            case.closed.is_none()
                && case.is_on_errors()
                && (is_of_link || case.blames_hardware() || case.kind == Kind::LinkErrors)
                && repair.touches(&case.ends)
        };
        let cases = self.books().flat_map(|book| book.cases.values());
        let mended = Vec::from_iter(cases.filter(is_mended).cloned());
        repair.errors_per_hour = mended.iter().map(|it| it.errors_per_hour).max().unwrap_or(0);
        repair.had_faults = [&repair.ends, &repair.with].map(|ends| self.had_fault(ends));
        let ports = self.ports_of_same_modules(&repair);
        repair.link_downs_left = ports.iter().map(|&it| (it, LINK_DOWNS_IN_A_REPAIR)).collect();

        let periods = Arc::make_mut(&mut self.periods).iter_mut();
        for (_, periods) in periods.filter(|it| it.0.ends().iter().any(|end| ports.contains(end))) {
            let mut left = LINK_DOWNS_IN_A_REPAIR;
            for period in periods.iter_mut().rev() {
                let downs =
                    period.ends.iter().map(|it| it.counts.get(LinkDowned)).fold(0, u64::max);
                if repair.at.duration_since(period.end) > BEFORE || downs > left {
                    break;
                }
                left -= downs;
                period.is_repair |= downs > 0;
                repair.has_old_bit_errors |= downs > 0;
            }
        }
        self.close(&Vec::from_iter(&mended), (Closure::Repaired, repair.at));
        for series in [&mut self.error_series, &mut self.phy_series] {
            if repair.ports().any(|port| series.contains_key(&port)) {
                Arc::make_mut(series).retain(|port, _| !repair.touches(&[*port]));
            }
        }
        self.keep_repair(repair);
    }

    fn keep_repair(&mut self, repair: Repair) {
        let (repairs, settled) = (Arc::make_mut(&mut self.repairs), self.clock.settled);
        repairs.retain(|it| !it.is_noticed || !is_same_work(it, &repair));
        repairs.retain(|it| settled.duration_since(it.at) < KEPT);
        repairs.drain(..repairs.len().saturating_sub(MOST_REPAIRS));
        repairs.push(repair);
    }

    fn had_fault(&self, ends: &[PortId]) -> bool {
        let is_recent = |case: &&Case| self.now().duration_since(case.last_seen) < 7 * DAY;
        let last_repair = self.repairs_at(ends).last().map(|repair| repair.at);
        let mut cases = self.book.cases.values().chain(self.past.iter()).filter(is_recent);
        cases.any(|case| {
            case.blames_hardware()
                && case.ends.iter().any(|end| ends.contains(end))
                && Some(case.last_seen) > last_repair
        })
    }

    /// The ends of a repair's cables, and those of the cables that share a module with them.
    fn ports_of_same_modules(&self, repair: &Repair) -> FxHashSet<PortId> {
        let twins = repair.ports().filter_map(|id| Some((self.fabric.node(id.node)?, id.port)));
        let twins = twins.flat_map(|(node, port)| {
            node.ports_in_cage_of(port).flat_map(|twin| [Some(node.port_id(twin)), twin.peer])
        });
        twins.flatten().chain(repair.ports()).collect()
    }

    /// Records the repairs that the last scan's serial numbers show.
    pub(super) fn notice_repairs(&mut self, last_scan: &Scan) {
        let scan = Arc::clone(&self.scan);
        let before = |id: PortId| numbered(self.bit_errors.get(&id)?.module.as_ref());
        let change = |id: PortId| {
            let (_, port) = scan.port(id).filter(|(_, port)| port.phy().is_some())?;
            let (old, new) = (before(id)?, numbered(port.module())?);
            (old.serial_number != new.serial_number).then_some([old, new])
        };
        let ports = scan.all_ports().filter(|(_, port)| port.physical.is_some());
        let changed = ports.filter_map(|(node, port)| Some((node.port_id(port), port.peer?)));
        let changed = Vec::from_iter(changed.filter(|&(near, _)| change(near).is_some()));
        // A serial number has moved if the port that had it has another now.
        let places: FxHashMap<_, _> = (changed.iter().rev())
            .filter_map(|&(near, far)| Some((&before(near)?.serial_number, [near, far])))
            .collect();
        let at = self.now().checked_sub(SignedDuration::from_millis(1)).unwrap_or(self.now());
        let mut noticed = Vec::<Repair>::new();
        for &(near, far) in &changed {
            let Some([old, new]) = change(near) else { continue };
            let is_cable = !new.is_separable || change(far).is_some();
            let with = places.get(&new.serial_number);
            let did = match (with, is_cable) {
                (Some(ends), _) if ends.contains(&near) => Work::Reseat,
                (Some(_), true) => Work::Swap,
                (Some(_), false) => Work::SwapModule,
                (None, true) => Work::ReplaceCable,
                (None, false) => Work::ReplaceModule,
            };
            let repair = Repair {
                with: with.filter(|_| did.is_swap()).map_or(Vec::new(), Vec::from),
                note: format!("serial number {} is now {}", old.serial_number, new.serial_number),
                is_noticed: true,
                ..Repair::new(at, did, vec![near, far])
            };
            let by_hand = self.repairs.iter().filter(|it| !it.is_noticed);
            if !by_hand.chain(&noticed).any(|it| is_same_work(it, &repair)) {
                noticed.push(repair);
            }
        }
        for repair in noticed {
            let (near, cable) = (repair.ends[0], CableId::of(&repair.ends));
            let was_just_read = last_scan.port(near).is_some_and(|(_, port)| port.phy().is_some());
            let is_back = |it: &LinkChange| {
                it.kind == ChangeKind::New && Some(CableId::new(it.ends)) == cable
            };
            // If the work may be days old, an open finding may be a relapse, and stays open.
            match was_just_read || self.changes.iter().any(is_back) {
                true => self.add_repair(Repair { has_old_bit_errors: true, ..repair }),
                false => self.keep_repair(repair),
            }
        }
    }

    /// Takes out of what the last scan has `found` whatever came before a repair or with it.
    pub(super) fn apply_repairs(&mut self, found: &mut BTreeMap<CableId, Period>) {
        let is_pending = |it: &Repair| !it.link_downs_left.is_empty() || it.has_old_bit_errors;
        if !self.repairs.iter().any(is_pending) {
            return;
        }
        let mut repairs = Arc::unwrap_or_clone(std::mem::take(&mut self.repairs));
        for repair in repairs.iter_mut().filter(|it| is_pending(it)) {
            found.iter_mut().for_each(|(&cable, period)| explain(repair, cable, period));
            let is_over =
                |port| self.read_at(port).is_none_or(|it| it.duration_since(repair.at) > AFTER);
            repair.link_downs_left =
                Vec::from_iter(repair.link_downs_left.iter().copied().filter(|it| !is_over(it.0)));
            if repair.has_old_bit_errors {
                self.drop_old_bit_errors(repair, found);
            }
        }
        self.repairs = repairs.into();
    }

    fn drop_old_bit_errors(&mut self, repair: &mut Repair, found: &mut BTreeMap<CableId, Period>) {
        let is_read = |id: &PortId| {
            let read_at =
                self.scan.node(id.node).and_then(|it| Some(it.firmware.as_ref()?.read_at));
            read_at > Some(repair.at)
        };
        let read = Vec::from_iter(repair.ports().filter(is_read));
        repair.has_old_bit_errors = read.is_empty() && self.now().duration_since(repair.at) < DAY;
        for id in read {
            let increase = Arc::make_mut(&mut self.increases).get_mut(&id);
            increase
                .into_iter()
                .flat_map(|it| &mut it.bit_errors)
                .for_each(|it| **it = it.since(it));
        }
        for cable in repair.cables() {
            found
                .get_mut(&cable)
                .into_iter()
                .flat_map(|it| &mut it.ends)
                .for_each(|it| it.lost_symbols = 0);
        }
    }
}

fn numbered(module: Option<&Module>) -> Option<&Module> {
    module.filter(|module| !module.serial_number.is_empty())
}

/// Whether one may be what someone recorded, and the other what a serial number has shown of it.
fn is_same_work(one: &Repair, other: &Repair) -> bool {
    let changes_parts = |it: &Repair| it.did.is_swap() || it.did.is_replacement();
    let time = one.at.duration_since(other.at).abs();
    let is_near = if one.is_noticed == other.is_noticed { time.is_zero() } else { time < DAY };
    one.touches(&other.ends)
        && is_near
        && (time.is_zero() || changes_parts(one) && changes_parts(other))
}

/// Marks a period's link-downs as those of a repair, and drops the errors from before it.
fn explain(repair: &mut Repair, cable: CableId, period: &mut Period) {
    let (at, is_own) = (repair.at, repair.touches(cable.ends()));
    let rate = if is_own { RATE_FACTOR * repair.errors_per_hour as f64 } else { 0.0 };
    let mut are_explained = Vec::new();
    for (port, tally) in cable.ends().iter().zip(&mut period.ends) {
        let left = repair.link_downs_left.iter_mut().find(|it| it.0 == *port);
        let start = period.end.checked_sub(tally.span).unwrap_or(Timestamp::MIN);
        let downs = tally.counts.get(LinkDowned);
        let is_over = start > at && period.end.duration_since(at) > AFTER;
        let Some((_, left)) = left.filter(|it| !is_over || it.1 == LINK_DOWNS_IN_A_REPAIR) else {
            continue;
        };
        // No reading tells the errors before a repair from those after it, so their rate decides.
        let hours = at.duration_since(start).as_secs_f64().max(0.0) / HOUR.as_secs_f64();
        let before = (rate * hours) as u64;
        if downs > 0 {
            are_explained.push(downs <= left.saturating_add(before));
        }
        drop_errors(tally, before, if downs <= *left { downs } else { 0 });
        *left = left.saturating_sub(downs);
    }
    if !are_explained.is_empty() && !are_explained.contains(&false) {
        period.is_repair = true;
        repair.has_old_bit_errors |= is_own;
    }
}

/// Drops a tally's line errors if they are no more than those `before` a repair and of its link-downs.
fn drop_errors(tally: &mut Tally, before: u64, link_downs: u64) {
    let errors = tally.counts.only(CounterSet::LINE_ERRORS);
    let symbols = errors.get(SymbolErrors);
    let counts = [symbols, errors.sum() - symbols].into_iter().zip(ERRORS_PER_LINK_DOWN);
    let excess = counts.map(|(count, each)| count.saturating_sub(each * link_downs));
    if excess.fold(0, u64::saturating_add) <= before {
        tally.counts = tally.counts.without(&errors);
    }
}
