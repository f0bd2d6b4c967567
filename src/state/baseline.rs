//! A port's last reading, and the rule that turns the next one into an increase.
//!
//! Where it is in doubt whether a counter started again from zero, it is taken to have done so,
//! since an error that is reported twice does less harm than one that is never reported.

use std::sync::Arc;

use crate::model::{Counter, CounterSet, Counters, Counts, Increase, PortId, Reading, Scan};

/// The counters that count faults. PortXmitWait and traffic measure load, and would give absurd
/// rates if a lifetime's count were taken for one interval's.
const FAULTS: CounterSet = CounterSet::JUDGED.without(CounterSet::of(&[Counter::TransmitWait]));

/// What the next reading of a port is compared with.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    pub reading: Arc<Reading>,
    /// Most ports have none, and a large subnet has many ports.
    notes: Option<Box<Notes>>,
}

/// What is known of a port's counters beyond its last reading.
#[derive(Clone, Debug, PartialEq)]
pub struct Notes {
    /// The last known values of the copies that the reading lacks, such as optional counters.
    pub earlier: Option<Box<Counters>>,
    /// Counters that ibsweep cleared after the reading.
    pub cleared: CounterSet,
    /// Counters that ibsweep set out to clear, without learning whether it did.
    pub maybe_cleared: CounterSet,
    /// The counters of faults that are 0 in the reading, and were more in an earlier one.
    pub once_counted: CounterSet,
    /// What the port counted between the reading and the clear.
    pub late: Counts,
}

impl Notes {
    pub const NONE: Self = Self {
        earlier: None,
        cleared: CounterSet::EMPTY,
        maybe_cleared: CounterSet::EMPTY,
        once_counted: CounterSet::EMPTY,
        late: Counts::NONE,
    };

    /// `None` if they say nothing.
    pub fn boxed(self) -> Option<Box<Self>> {
        (self != Self::NONE).then(|| self.into())
    }

    /// The counters that ibsweep cleared, or may have.
    fn touched(&self) -> CounterSet {
        self.cleared | self.maybe_cleared
    }
}

impl Baseline {
    pub fn new(reading: Arc<Reading>) -> Self {
        Self { reading, notes: None }
    }

    pub fn with_notes(reading: Arc<Reading>, notes: Notes) -> Self {
        Self { reading, notes: notes.boxed() }
    }

    pub fn notes(&self) -> &Notes {
        static NONE: Notes = Notes::NONE;
        self.notes.as_deref().unwrap_or(&NONE)
    }

    /// Notes which counters were cleared after the reading, and which may have been.
    pub(super) fn note_clearing(&mut self, [cleared, maybe_cleared]: [CounterSet; 2]) {
        self.notes = Notes { cleared, maybe_cleared, ..self.notes().clone() }.boxed();
    }

    pub(super) fn note_late(&mut self, totals: &Counts) {
        let late = totals.without(&self.reading.counters.iter().collect());
        self.notes = Notes { late, ..self.notes().clone() }.boxed();
    }

    /// What the port would give now if it had counted nothing. `None` if that is not known.
    pub fn expected(&self) -> Option<Arc<Reading>> {
        let mut reading = Arc::clone(&self.reading);
        for counter in self.notes().touched().iter() {
            let counters = &mut Arc::make_mut(&mut reading).counters;
            counters.set_copies(counter, counters.copies(counter).map(|copy| copy.and(Some(0))));
        }
        let has_gone_down = self.reading.counters.get(Counter::LinkDowned) > Some(0);
        (!has_gone_down || !self.notes().maybe_cleared.contains(Counter::LinkDowned))
            .then_some(reading)
    }

    /// Whether its reading is the very one that `scan` has for this port.
    pub fn is_in(&self, scan: &Scan, id: PortId) -> bool {
        let reading = scan.port(id).and_then(|(_, port)| port.reading());
        reading.is_some_and(|reading| Arc::ptr_eq(reading, &self.reading))
    }

    /// The baseline that follows this one, once a run has read `reading`.
    pub(super) fn followed_by(&self, reading: &Arc<Reading>, increase: &Increase) -> Self {
        let (mut next, now) = (Notes::NONE, &reading.counters);
        let counted = (FAULTS & self.reading.counters.in_use())
            .filter(|it| self.reading.counters.get(it) > Some(0))
            | self.notes().once_counted;
        next.once_counted = counted.filter(|it| now.get(it) <= Some(0));
        if increase.restarted() || self.has_copies_of(now) {
            return Self::with_notes(Arc::clone(reading), next);
        }
        let known = self.notes().earlier.as_ref().map_or(CounterSet::EMPTY, |it| it.present());
        let known = (known | self.reading.counters.present()) & CounterSet::JUDGED;
        for counter in (known - self.notes().touched()).iter() {
            let (before, now) = (self.copies(counter), now.copies(counter));
            let lacking = [0, 1].map(|copy| before[copy].filter(|_| now[copy].is_none()));
            if lacking != [None, None] {
                next.earlier.get_or_insert_default().set_copies(counter, lacking);
            }
        }
        Self::with_notes(Arc::clone(reading), next)
    }

    /// How much `new` has risen. `far_end_went_down` says that the peer has counted a link-down since.
    pub fn increase(&self, new: &Reading, far_end_went_down: bool) -> Increase {
        let (mut increase, now) = (Increase::new(new.at.since(self.reading.at)), &new.counters);
        let mut differing = CounterSet::EMPTY;
        let to_compare = match self.has_copies_of(now) {
            true => now.in_use() | self.reading.counters.in_use(),
            false => now.present(),
        };
        increase.add_known(now.present() - to_compare);
        for counter in to_compare.iter() {
            match self.copies(counter) {
                [None, None] => {}
                old if old == now.copies(counter) => increase.set(counter, 0),
                _ => differing.insert(counter),
            }
        }
        // A reading that is compared with itself is from before its own clear.
        if new.at == self.reading.at && differing.is_empty() {
            return increase;
        }
        let marked = self.notes().touched();
        let [reset, in_doubt] = self.find_resets(new, differing - marked, far_end_went_down);
        let unsettled = differing | ((marked | reset[0] | reset[1]) & now.present());
        for counter in unsettled.iter().filter(|&it| self.copies(it) != [None, None]) {
            // The two copies are read one after the other. If they agree now, the one that was
            // behind has only caught up with errors that the other has shown already.
            let [narrow, wide] = now.copies(counter);
            let agreed = self.copies(counter).into_iter().flatten().max();
            let agreed = agreed.filter(|&most| narrow == wide && Some(most) <= wide).unwrap_or(0);
            let mut largest = 0;
            for (copy, before, now) in self.pairs(counter, now) {
                let start =
                    if self.notes().cleared.contains(counter) { 0 } else { before.max(agreed) };
                let is_reset = start > 0 && reset[copy].contains(counter);
                // If it has decreased, the clear that was in doubt did happen.
                let is_uncertain = (1..=now).contains(&start) && in_doubt[copy].contains(counter);
                if is_reset {
                    increase.reset.insert(counter);
                } else if is_uncertain {
                    increase.uncertain.insert(counter);
                }
                let is_from_zero = is_reset || is_uncertain || start > now;
                largest = largest.max(if is_from_zero { now } else { now - start });
            }
            increase.set(counter, largest.saturating_add(self.notes().late.get(counter)));
        }
        increase
    }

    /// The counters that someone else has reset, and those that may have been reset, each for the
    /// narrow and for the 64-bit copies. The signs are looked for in the counters that are `differing`.
    fn find_resets(
        &self,
        new: &Reading,
        differing: CounterSet,
        far_end_went_down: bool,
    ) -> [[CounterSet; 2]; 2] {
        let (mut decreased, mut changed) = ([CounterSet::EMPTY; 2], [CounterSet::EMPTY; 2]);
        for counter in differing.iter() {
            for (copy, before, now) in self.pairs(counter, &new.counters).filter(|it| it.1 != it.2)
            {
                changed[copy].insert(counter);
                if now < before {
                    decreased[copy].insert(counter);
                }
            }
        }
        // If only traffic decreased and nothing else happened, another tool cleared the traffic alone.
        let restarted = (decreased[0] | decreased[1]).intersects(CounterSet::TRAFFIC)
            && new.capabilities == self.reading.capabilities
            && (far_end_went_down
                || (changed[0] | changed[1]).intersects(CounterSet::ERROR_EVENTS));
        // Other tools clear all the errors of an attribute at once, so one that decreased casts doubt on
        // the others: they may have passed their old values since.
        // So does traffic that decreased after a clear that was cut short, since a restart looks the same.
        let may_have_restarted = (self.notes().maybe_cleared & CounterSet::TRAFFIC)
            .iter()
            .any(|counter| self.pairs(counter, &new.counters).any(|(_, before, now)| now < before));
        let in_doubt = [0, 1].map(|copy| {
            let has_sign = may_have_restarted || decreased[copy].intersects(CounterSet::ERRORS);
            let others = changed[copy].filter(|_| has_sign);
            (self.notes().maybe_cleared & FAULTS) | (others & CounterSet::ERROR_EVENTS)
        });
        [if restarted { [CounterSet::ALL; 2] } else { decreased }, in_doubt]
    }

    /// Whether it has the same copies of the same counters as a reading, as it nearly always does.
    fn has_copies_of(&self, now: &Counters) -> bool {
        self.notes().earlier.is_none() && self.reading.counters.held() == now.held()
    }

    #[inline]
    fn copies(&self, counter: Counter) -> [Option<u64>; 2] {
        let [narrow, wide] = self.reading.counters.copies(counter);
        let Some(earlier) = &self.notes().earlier else { return [narrow, wide] };
        [narrow.or(earlier.narrow(counter)), wide.or(earlier.wide(counter))]
    }

    /// The index, the old value and the new value of each copy that can be compared. They rise
    /// apart, since one may be stuck or cleared while the other runs on.
    fn pairs(&self, counter: Counter, now: &Counters) -> impl Iterator<Item = (usize, u64, u64)> {
        let ([old_narrow, old_wide], [narrow, wide]) = (self.copies(counter), now.copies(counter));
        let pairs = match (old_narrow.zip(narrow), old_wide.zip(wide)) {
            _ if now.is_impossible(counter) => [old_narrow.zip(narrow), None],
            // The device changed which copies it offers.
            (None, None) => [old_narrow.max(old_wide).zip(narrow.max(wide)), None],
            (narrow, wide) => [narrow, wide],
        };
        (0..).zip(pairs).filter_map(|(copy, pair)| pair.map(|(before, now)| (copy, before, now)))
    }
}
