//! Tells the loss of a link from the removal of one that was in the wrong place.
//!
//! Whoever mends a miscabling takes a link away, and that must not be the next fault.

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::history::{Cabling, FindingLog};
use crate::model::{Closure, Kind, PortId, Severity};

#[derive(Clone, Debug)]
pub struct Mending {
    /// The links that an open finding says should not be there. One that took a node with it
    /// is not among them, since that node may have been in use.
    unwanted: FxHashSet<[Option<PortId>; 2]>,
    /// The ports whose missing link is back, each with the time when that was first missed.
    restored: FxHashMap<PortId, Timestamp>,
}

impl Mending {
    /// `now` is the cabling of the scan that started at `time`.
    pub fn new(earlier: &FindingLog, now: &Cabling, time: Timestamp) -> Self {
        // If that scan is only being looked at again, it has closed these findings already.
        let closed = earlier.past.iter().filter(|it| it.closed == Some((Closure::Resolved, time)));
        let (mut unwanted, mut restored) = (FxHashSet::default(), FxHashMap::default());
        for finding in earlier.open.iter().chain(closed) {
            let has_both_nodes = finding.ends.iter().all(|end| now.node(end.node).is_some());
            let is_fault = finding.severity > Severity::Info && finding.ignored_because.is_none();
            match (finding.kind, &finding.ends[..]) {
                (Kind::LinkUnexpected, _) if is_fault && has_both_nodes => {
                    _ = unwanted.insert(finding.cable())
                }
                (Kind::LinkMissing, &[a, b]) if now.link([a, b]).is_some() => {
                    restored.extend([a, b].map(|end| (end, finding.first_seen)));
                }
                _ => {}
            }
        }
        Self { unwanted, restored }
    }

    /// Whether a link that was first missed at `time` is rightly gone: it was a fault itself, or it
    /// stood in the place of an older one that is back.
    pub fn explains(&self, [a, b]: [PortId; 2], time: Timestamp) -> bool {
        let has_made_room = |end| self.restored.get(&end).is_some_and(|&missed| missed < time);
        self.unwanted.contains(&[Some(a.min(b)), Some(a.max(b))])
            || has_made_room(a)
            || has_made_room(b)
    }
}
