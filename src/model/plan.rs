//! A cabling plan: which ports should be joined, by the names that people use for them.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{PortSelector, Speed, Width};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub cables: Vec<PlannedCable>,
}

/// One row of a plan. Its texts are untrusted, and are empty where the plan has none.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedCable {
    /// As a spreadsheet counts them.
    pub row: usize,
    pub ends: [PlannedEnd; 2],
    pub label: String,
    pub rate: Option<PlannedRate>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlannedEnd {
    /// A node's name or GUID. A host and its adapter are joined by a blank.
    pub node: String,
    /// `None` for an adapter's only port.
    pub port: Option<PortSelector>,
    pub rack: String,
    /// Whether the port of a host is the number of its adapter, so that port 1 is `mlx5_0`.
    pub counts_adapters: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlannedRate {
    pub width: Width,
    pub speed: Speed,
    /// Whether the plan gives only Gb/s, which other widths and speeds may reach too.
    pub is_number: bool,
}

impl PlannedEnd {
    /// Such as `'leaf1' port 17/2`, as the plan has it.
    pub fn text(&self) -> String {
        match &self.port {
            None => format!("'{}'", self.node),
            Some(port) => format!("'{}' port {port}", self.node),
        }
    }
}

impl PlannedCable {
    /// Keeps one of the rows for each cable, which may be listed from both ends. `K` stands for a
    /// port. Rows that contradict an earlier one are left out, each with a message. A row is kept
    /// if it differs only in a port that `may_be_same` as the earlier row's.
    pub fn merge<K: Clone + Eq + Hash>(
        rows: Vec<([K; 2], Self)>,
        may_be_same: impl Fn(&K, &K) -> bool,
    ) -> (Vec<([K; 2], Self)>, Vec<String>) {
        let (mut kept, mut faults) = (Vec::<([K; 2], Self)>::new(), Vec::new());
        let mut users = FxHashMap::<K, usize>::default();
        for (ports, mut cable) in rows {
            let used = (0..2).find_map(|end| Some((end, *users.get(&ports[end])?)));
            let outcome = match used {
                _ if ports[0] == ports[1] => {
                    Err(format!("{} is joined to itself", cable.ends[0].text()))
                }
                None => {
                    users.extend(ports.clone().map(|port| (port, kept.len())));
                    kept.push((ports, cable));
                    continue;
                }
                Some((end, index)) => match &mut kept[index] {
                    (first, earlier) if first.iter().all(|port| ports.contains(port)) => {
                        cable.ends.rotate_left(usize::from(*first != ports));
                        earlier.complete(&cable)
                    }
                    (first, _) if first.iter().any(|port| may_be_same(port, &ports[1 - end])) => {
                        kept.push((ports, cable));
                        continue;
                    }
                    (_, earlier) => Err(format!(
                        "{} is used twice, here and in row {}",
                        cable.ends[end].text(),
                        earlier.row
                    )),
                },
            };
            faults.extend(outcome.err().map(|cause| format!("row {}: {cause}", cable.row)));
        }
        (kept, faults)
    }

    /// Adds what another row says of the same cable.
    fn complete(&mut self, other: &Self) -> Result<(), String> {
        if self.rate.zip(other.rate).is_some_and(|(a, b)| (a.width, a.speed) != (b.width, b.speed))
        {
            return Err(format!("the same cable has another rate in row {}", self.row));
        }
        self.rate = self.rate.or(other.rate);
        // Some sites label each end of a cable differently, so the first label is kept.
        let [near, far] = &mut self.ends;
        let texts = [&mut self.label, &mut near.rack, &mut far.rack].into_iter();
        for (own, other) in texts.zip([&other.label, &other.ends[0].rack, &other.ends[1].rack]) {
            if own.is_empty() {
                own.clone_from(other);
            }
        }
        Ok(())
    }
}
