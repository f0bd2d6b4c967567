//! The one comparison of links, which findings, events and the live view all read.

use std::sync::Arc;

use super::{Cabling, Reference};
use crate::model::{Coverage, Guid, Link, Node, Port, PortId, Scan};

/// What became of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is proven to be gone.
    Gone,
    /// It was not found, but it may lie behind a gap in discovery.
    Unreached,
    /// It is there, and was proven not to be before.
    New,
    /// It is there, and nothing was known of it in the scan before.
    Reached,
    /// Its width or its speed is another.
    Rate { before: Link, now: Link },
}

/// One way in which a scan differs from a cabling.
#[derive(Clone, Debug)]
pub struct LinkChange {
    pub kind: ChangeKind,
    pub ends: [PortId; 2],
    /// What the scan was compared with. It still has the nodes that are gone.
    pub before: Arc<Cabling>,
}

impl LinkChange {
    pub fn is_since_baseline(&self) -> bool {
        self.before.reference == Reference::Baseline
    }

    /// Whether it happened since the scan before. A link that stays unreached is listed every time.
    pub fn is_recent(&self) -> bool {
        let is_old = self.kind == ChangeKind::Unreached && self.before.is_unreached(self.ends);
        self.is_since_baseline() && !is_old
    }

    /// The data rate that a link which is still there has lost, if it has lost any.
    pub fn lost_bits_per_second(&self) -> Option<f64> {
        let ChangeKind::Rate { before, now } = self.kind else { return None };
        Some(before.data_bits_per_second()? - now.data_bits_per_second()?).filter(|&it| it > 0.0)
    }

    /// Whether the link is gone or slower.
    pub fn is_loss(&self) -> bool {
        self.kind == ChangeKind::Gone || self.lost_bits_per_second().is_some()
    }
}

/// Whether a cable is in the scope of `scan`, or would be if it were there. `node` knows its nodes.
///
/// `None` if the scan is a file that does not say what it was asked for.
pub fn is_wanted<'a>(
    scan: &Scan,
    ends: &[PortId],
    node: impl Fn(Guid) -> Option<&'a Node>,
) -> Option<bool> {
    let is_near = |&end: &PortId| {
        let far = |port| scan.peer(port).is_some_and(|(_, far)| far.in_scope());
        scan.port(end).is_some_and(|(_, port)| port.in_scope() || far(port))
    };
    let place = |end: Option<&PortId>| end.and_then(|end| Some((node(end.node)?, end.port)));
    match &scan.coverage {
        Coverage::Whole => Some(true),
        _ if ends.is_empty() || ends.iter().any(is_near) => Some(true),
        Coverage::Selected(selection) => {
            let places = place(ends.first()).zip(place(ends.last()));
            Some(places.is_some_and(|(a, b)| selection.includes([a, b])))
        }
        Coverage::Partial => None,
    }
}

/// How the links in the scope of `scan` differ from `before`, in the order of their ends.
///
/// `now` is the cabling of that scan.
pub fn compare_links(before: &Arc<Cabling>, scan: &Scan, now: &Cabling) -> Vec<LinkChange> {
    let is_recorded = before.reference == Reference::Recorded;
    let in_scope = |end| now.port(end).is_some_and(Port::in_scope);
    let is_wanted =
        |ends: [PortId; 2]| is_wanted(scan, &ends, |guid| before.node(guid)).unwrap_or(is_recorded);
    let mut changes = Vec::new();
    let mut add = |kind, ends| changes.push(LinkChange { kind, ends, before: Arc::clone(before) });
    for ends in before.links().filter(|&ends| now.link(ends).is_none() && is_wanted(ends)) {
        add(
            if is_recorded || now.lacks(ends) { ChangeKind::Gone } else { ChangeKind::Unreached },
            ends,
        );
    }
    for ends in now.links().filter(|ends| ends.iter().any(|&end| in_scope(end))) {
        match before.link(ends).zip(now.link(ends)) {
            None if is_recorded => {}
            None => {
                add(if before.lacks(ends) { ChangeKind::New } else { ChangeKind::Reached }, ends)
            }
            Some((old, new)) => {
                if before.is_unreached(ends) {
                    add(ChangeKind::Reached, ends);
                }
                if (old.width, old.speed) != (new.width, new.speed) {
                    add(ChangeKind::Rate { before: old, now: new }, ends);
                }
            }
        }
    }
    changes.sort_by_key(|change| change.ends);
    changes
}
