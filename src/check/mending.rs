//! Tells the loss of a link from the removal of one that was in the wrong place.
//!
//! Whoever mends a miscabling takes a link away, and that must not be the next fault.

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::history::{Cabling, FindingLog};
use crate::model::{Kind, PortId, Severity};

#[derive(Clone, Debug)]
pub struct Mending {
    /// The links that an open finding says should not be there.
    unwanted: FxHashSet<[Option<PortId>; 2]>,
    /// The ports whose missing link is back, each with the time when that was first missed.
    restored: FxHashMap<PortId, Timestamp>,
}

impl Mending {
    /// `now` is the cabling of the scan that follows these findings.
    pub fn new(earlier: &FindingLog, now: &Cabling) -> Self {
        let (mut unwanted, mut restored) = (FxHashSet::default(), FxHashMap::default());
        for finding in &earlier.open {
            let is_fault = finding.severity > Severity::Info && finding.ignored_because.is_none();
            match (finding.kind, &finding.ends[..]) {
                (Kind::LinkUnexpected, _) if is_fault => _ = unwanted.insert(finding.cable()),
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
