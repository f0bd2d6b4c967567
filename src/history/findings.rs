//! The findings that are remembered: those that are open, and a bounded past.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::Cabling;
use crate::model::{Finding, Kind, PortId, Severity};

/// How long past findings, and anything about hardware that is gone, are remembered.
pub const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);
const MOST_PAST_OF_A_CABLE: usize = 20;
const MOST_PAST: usize = 20_000;

/// What earlier runs have found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FindingLog {
    /// All that still stand, whether or not the last run showed them. Harmless ones are here
    /// until the next run, which tells by them what is new.
    pub open: Vec<Finding>,
    /// Those that were closed, oldest first.
    pub past: Vec<Finding>,
    /// The ports that these name, as they were last seen, so that a node that is gone keeps its name.
    pub ends: Arc<Cabling>,
}

impl FindingLog {
    /// The ends of the links that are still missing.
    pub fn missing_links(&self) -> impl Iterator<Item = [PortId; 2]> {
        let missing = self.open.iter().filter(|finding| finding.kind == Kind::LinkMissing);
        missing.filter_map(|finding| finding.ends[..].try_into().ok())
    }

    /// The past after a run at `now` has closed these. The oldest go first when there are too many.
    pub fn past_with(&self, closed: Vec<Finding>, now: Timestamp) -> Vec<Finding> {
        let is_kept = |finding: &&Finding| {
            let is_recent = |(_, at)| now.duration_since(at) < RETENTION;
            finding.severity > Severity::Info && finding.closed.is_some_and(is_recent)
        };
        let mut counts = FxHashMap::<_, usize>::default();
        let mut has_room = |finding: &Finding| {
            let count = counts.entry(finding.cable()).or_default();
            *count += 1;
            *count <= MOST_PAST_OF_A_CABLE
        };
        // What has just been closed is still to be reported, so all of it is kept, and whole.
        closed.iter().for_each(|finding| _ = has_room(finding));
        let older = self.past.iter().rev().filter(is_kept).filter(|finding| has_room(finding));
        let older = older.take(MOST_PAST.saturating_sub(closed.len())).map(|finding| {
            let (evidence, cause, action) = Default::default();
            Finding { evidence, cause, action, ..finding.clone() }
        });
        let mut past = Vec::from_iter(older);
        past.reverse();
        past.extend(closed);
        past
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Closure, Guid, PortNumber};

    fn closed(node: u64, hour: i64) -> Finding {
        let ends = vec![PortId { node: Guid(node), port: PortNumber(1) }];
        let closed = Some((Closure::Resolved, at(hour)));
        Finding { closed, ..Finding::new(Severity::Warning, Kind::LinkErrors, ends) }
    }

    fn at(hour: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hour)
    }

    #[test]
    fn the_past_is_bounded_by_age_by_cable_and_in_all() {
        let log = |past| FindingLog { past, ..FindingLog::default() };
        let aged = log(vec![closed(1, 0), closed(1, 1)]).past_with(vec![], at(90 * 24));
        assert_eq!(aged, [closed(1, 1)]);

        let one_cable = log((0..30).map(|hour| closed(1, hour)).collect());
        let newest = Vec::from_iter((11..=30).map(|hour| closed(1, hour)));
        assert_eq!(one_cable.past_with(vec![closed(1, 30)], at(30)), newest);

        let all = log((0..25_000).map(|node| closed(node, 0)).collect()).past_with(vec![], at(1));
        assert_eq!((all.len(), &all[0]), (20_000, &closed(5000, 0)));
    }
}
