//! The past that the HTML page shows beside a report: the answers of `history` and `cables`, and charts.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::View;
use super::cables::Cables;
use super::chart::Charts;
use super::history::History;
use crate::model::{CableId, PortId, Sample};

/// How many cables get a chart and a work order, which bounds the page however large the fabric is.
pub const MOST_FEATURED: usize = 500;

/// All of it is about the cables in the report's scope.
pub struct Retrospect {
    pub day: History,
    pub month: History,
    pub cables: Cables,
    /// The cables that were looked up for the next two, as [`featured`] gives them.
    pub featured: Vec<Vec<PortId>>,
    pub charts: Charts,
    /// The month's daily samples of the physical layer.
    pub samples: BTreeMap<PortId, Vec<Sample>>,
}

/// The ends of the cables that a reader is most likely to open: those with a finding, those that the
/// `past` names, and then the others. Each port is given with the far end that `ibsweep link` names.
pub fn featured<'a>(view: &'a View, past: impl Iterator<Item = &'a [PortId]>) -> Vec<Vec<PortId>> {
    let found = view.incidents.iter().flat_map(|it| it.members(view)).chain(&view.ignored);
    let found = found.filter_map(|case| {
        Some((*case.ends.first()?, case.ends.get(1).copied().filter(|_| !case.kind.is_of_node())))
    });
    let past = past.flatten().filter(|&&end| view.port(end).is_some()).map(|&end| (end, None));
    let ports = |is_linked| {
        let ports = view.judged_ports().filter(move |port| port.peer.is_some() == is_linked);
        ports.map(|port| (port.id(), None))
    };
    let all = found.chain(past).chain(ports(true)).chain(ports(false));
    let cables = all.map(|(near, former): (PortId, Option<PortId>)| {
        Vec::from_iter([near].into_iter().chain(view.scan.peer_of(near).or(former)))
    });
    let mut seen = FxHashSet::default();
    cables.filter(|ends| seen.insert(CableId::of(ends))).take(MOST_FEATURED).collect()
}
