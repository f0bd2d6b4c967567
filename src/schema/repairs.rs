//! Repairs and daily samples, as the memory keeps them.

use serde::{Deserialize, Serialize};

use super::values::{Name, Time};
use crate::model::{Guid, PortId, PortNumber, Repair, Sample, Work};
use crate::state::Series;

#[derive(Serialize, Deserialize)]
pub struct RepairRecord {
    at: Time<3>,
    did: Name<Work>,
    ends: Vec<PortId>,
    with: Vec<PortId>,
    note: String,
    noticed: bool,
    had_faults: [bool; 2],
    errors_per_hour: u64,
    link_downs_left: Vec<(PortId, u64)>,
    old_bit_errors: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SeriesRecord {
    guid: Guid,
    port: PortNumber,
    since: Time<3>,
    counts: [u64; 4],
    samples: Vec<(i32, [i16; 7])>,
}

impl RepairRecord {
    pub fn new(it: &Repair) -> Self {
        let (ends, with) = (it.ends.clone(), it.with.clone());
        Self {
            at: Time(it.at),
            did: it.did.into(),
            ends,
            with,
            note: it.note.clone(),
            noticed: it.is_noticed,
            had_faults: it.had_faults,
            errors_per_hour: it.errors_per_hour,
            link_downs_left: it.link_downs_left.clone(),
            old_bit_errors: it.has_old_bit_errors,
        }
    }

    /// `None` if its kind of work is from a later release.
    pub fn repair(self) -> Option<Repair> {
        let [ends, with] = [self.ends, self.with].map(|ends| ends.into_iter().take(2).collect());
        Some(Repair {
            at: self.at.0,
            did: self.did.0?,
            ends,
            with,
            note: self.note,
            is_noticed: self.noticed,
            had_faults: self.had_faults,
            errors_per_hour: self.errors_per_hour,
            link_downs_left: self.link_downs_left,
            has_old_bit_errors: self.old_bit_errors,
        })
    }
}

impl SeriesRecord {
    pub fn new((id, it): (&PortId, &Series)) -> Self {
        let samples = it.samples.iter().map(|sample| (sample.day, sample.levels)).collect();
        Self { guid: id.node, port: id.port, since: Time(it.since), counts: it.counts, samples }
    }

    pub fn series(self) -> (PortId, Series) {
        let samples =
            self.samples.into_iter().map(|(day, levels)| Sample { day, levels }).collect();
        (
            PortId { node: self.guid, port: self.port },
            Series { samples, since: self.since.0, counts: self.counts },
        )
    }
}
