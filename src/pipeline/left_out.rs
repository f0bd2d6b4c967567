//! What a saved scan's file says of the cables that its last run left out.
//!
//! Whoever asks what is open, or how old it is, asks about all in scope and not about the last run.

use std::time::Duration;

use jiff::Timestamp;

use crate::history::is_wanted;
use crate::model::text::count;
use crate::model::{PortId, Problem, ProblemKind, Read, Scan};
use crate::schema::SavedScan;

/// A problem if the last run that tried could not read some of them.
pub fn unread(saved: &SavedScan) -> Option<Problem> {
    let ports = saved.carried.unread.iter().filter(|&&id| is_left_out(saved, id)).count();
    let message =
        format!("the last run that tried could not read {}", count(ports, "further port"));
    (ports > 0).then(|| Problem::of_scan(ProblemKind::Details, message))
}

/// A problem if the scan, or the last reading of one of those cables, is too old.
pub fn stale(saved: &SavedScan, max_age: Duration, now: Timestamp) -> Option<Problem> {
    let SavedScan { scan, carried, .. } = saved;
    let baselines = carried.baselines.iter();
    let others =
        baselines.filter(|(id, _)| !carried.unread.contains(id) && is_left_out(saved, **id));
    let oldest = others.map(|(_, it)| it.reading.at.wall).min();
    let message = Scan::staleness(scan.started, max_age, now).or_else(|| {
        let why = Scan::staleness(oldest?, max_age, now)?;
        Some(format!("but for its last, narrowed run, {why}"))
    });
    Some(Problem::of_scan(ProblemKind::Details, message?))
}

/// Whether this is an end of a cable in scope that the scan did not try to read.
fn is_left_out(SavedScan { scan, carried, .. }: &SavedScan, id: PortId) -> bool {
    let own = scan.port(id).map(|(_, port)| port);
    let far = own.and_then(|port| port.peer).or(carried.cabling.peer(id));
    let node = |guid| scan.node(guid).or(carried.cabling.node(guid));
    own.is_none_or(|port| port.read == Read::None)
        && far.is_some_and(|far| is_wanted(scan, &[id, far], node) != Some(false))
}
