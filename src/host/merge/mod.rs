//! Folds the JSON lines of many hosts into the minimum, median and maximum of each counter.
//!
//! Each port of each host is one value in a row, taken from the last line that holds that port.

mod input;
mod summary;

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::groups::Choice;
use crate::model::text::printable;
use input::{Line, Lines};
pub use summary::Summary;
use summary::{Figure, Place, Row};

/// Which figure of each counter is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Totals,
    Rates,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct PortKey {
    host: String,
    /// The launcher's name for the host, if that is not the host's own. It tells apart hosts
    /// that report the same name.
    alias: Option<String>,
    device: String,
    port: u32,
}

pub struct Merger {
    measure: Measure,
    /// Each counter's name, with the number that stands for it in `ports`.
    counters: FxHashMap<String, usize>,
    ports: BTreeMap<PortKey, Vec<(usize, Figure)>>,
}

impl Merger {
    pub fn new(measure: Measure) -> Self {
        Self { measure, counters: FxHashMap::default(), ports: BTreeMap::new() }
    }

    /// Takes in every sample. `skip` is told the number of each other line, and what is wrong with it.
    pub fn read(
        &mut self,
        input: impl BufRead,
        mut skip: impl FnMut(u64, String),
    ) -> io::Result<()> {
        let mut lines = Lines::new(input);
        while let Some((number, line)) = lines.next_line()? {
            match line {
                Ok(line) => self.add(&line),
                Err(reason) => skip(number, reason),
            }
        }
        Ok(())
    }

    fn add(&mut self, line: &Line) {
        let measure = self.measure;
        for port in &line.ports {
            let mut figures = Vec::with_capacity(port.counters.len() + port.zeros.len());
            let mut add = |name: &str, figure: Option<Figure>| {
                figures.extend(figure.map(|figure| (self.number(name), figure)));
            };
            let hidden = port.zeros.iter().filter(|&name| !port.counters.contains_key(name));
            let hidden = hidden.map(|name| (name, input::Counter::ZERO));
            for (name, counter) in port.counters.iter().map(|(name, it)| (name, *it)).chain(hidden)
            {
                add(&name.0, counter.figure(measure));
            }
            if measure == Measure::Rates {
                for (name, rate) in port.rates().named() {
                    add(name, rate.map(Figure::Real));
                }
            }
            let key = PortKey {
                host: printable(&line.host).into_owned(),
                alias: line.alias.clone(),
                device: printable(&port.device).into_owned(),
                port: port.port,
            };
            self.ports.insert(key, figures);
        }
    }

    fn number(&mut self, counter: &str) -> usize {
        self.counters.get(counter).copied().unwrap_or_else(|| {
            let number = self.counters.len();
            self.counters.insert(counter.to_owned(), number);
            number
        })
    }

    /// `None` if no line held a port.
    pub fn summary(&self, choice: &Choice) -> Option<Summary> {
        let (places, hosts) = self.places();
        let mut columns = vec![Vec::new(); self.counters.len()];
        for (place, figures) in places.iter().zip(self.ports.values()) {
            figures.iter().for_each(|&(counter, figure)| columns[counter].push((figure, place)));
        }
        let chosen = self.counters.iter().filter(|(name, _)| choice.holds(name));
        let counters = chosen
            .filter_map(|(name, &number)| {
                Some((printable(name).into_owned(), Row::of(&mut columns[number])?))
            })
            .filter(|(_, row)| choice.zeros || !row.is_zero())
            .collect();
        (hosts > 0).then_some(Summary { of: self.measure, hosts, ports: places.len(), counters })
    }

    /// The place of each entry of `ports`, in the same order, and the number of hosts.
    fn places(&self) -> (Vec<Place>, usize) {
        let keys: Vec<_> = self.ports.keys().collect();
        let (mut places, mut hosts) = (Vec::new(), 0);
        for same_name in keys.chunk_by(|a, b| a.host == b.host) {
            let count = same_name.chunk_by(|a, b| a.alias == b.alias).count();
            hosts += count;
            places.extend(same_name.iter().map(|key| Place {
                host: key.alias.as_ref().filter(|_| count > 1).unwrap_or(&key.host).clone(),
                device: key.device.clone(),
                port: key.port,
            }));
        }
        (places, hosts)
    }
}

#[cfg(test)]
mod tests;
