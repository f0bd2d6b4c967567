//! A number for each counter, kept small for the many ports that have counted no errors.

use super::Counter;

/// The number of counters that rise on a healthy port: PortXmitWait and the traffic counters, which are
/// adjacent in the table. The others are allocated only when one of them is not zero.
const BUSY: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Values<T> {
    busy: [T; BUSY],
    others: Option<Box<[T; Counter::COUNT]>>,
}

impl<T: Copy + Default + PartialEq> Values<T> {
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

fn busy_index(counter: Counter) -> Option<usize> {
    (counter as usize).checked_sub(Counter::TransmitWait as usize).filter(|&index| index < BUSY)
}

impl<T: Copy + Default + PartialEq> PartialEq for Values<T> {
    fn eq(&self, other: &Self) -> bool {
        Counter::ALL.iter().all(|&counter| self.get(counter) == other.get(counter))
    }
}

impl<T: Copy + Default + Eq> Eq for Values<T> {}
