//! A number for each counter, kept small for the many ports that have counted no errors.

use super::{Counter, CounterSet};

/// The number of counters that rise on a healthy port: PortXmitWait and the traffic counters, which are
/// adjacent in the table. The others are allocated only when one of them is not zero.
const BUSY: usize = 10;

const BUSY_COUNTERS: CounterSet =
    CounterSet::of(Counter::ALL.split_at(Counter::TransmitWait as usize).1.split_at(BUSY).0);

#[derive(Clone, Debug, Default)]
pub struct Values<T> {
    busy: [T; BUSY],
    others: Option<Box<[T; Counter::COUNT]>>,
}

impl<T: Copy + Default + PartialEq> Values<T> {
    /// The counters whose values may be other than 0.
    pub fn in_use(&self) -> CounterSet {
        if self.others.is_some() { CounterSet::ALL } else { BUSY_COUNTERS }
    }

    /// 0 unless it was set.
    pub fn get(&self, counter: Counter) -> T {
        match busy_index(counter) {
            Some(index) => self.busy[index],
            None => self.others.as_ref().map_or_else(T::default, |others| others[counter as usize]),
        }
    }

    pub fn set(&mut self, counter: Counter, value: T) {
        if let Some(index) = busy_index(counter) {
            self.busy[index] = value;
        } else if value != self.get(counter) {
            self.others.get_or_insert_with(|| Box::new([T::default(); _]))[counter as usize] =
                value;
        }
    }
}

#[inline]
fn busy_index(counter: Counter) -> Option<usize> {
    (counter as usize).checked_sub(Counter::TransmitWait as usize).filter(|&index| index < BUSY)
}

impl<T: Copy + Default + PartialEq> PartialEq for Values<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.in_use() | other.in_use())
            .iter()
            .all(|counter| self.get(counter) == other.get(counter))
    }
}

impl<T: Copy + Default + Eq> Eq for Values<T> {}
