//! The one place that decides whether a host is fit for jobs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::model::{Guid, Kind, Node, PortId, Severity};
use crate::state::{Case, State};

/// What a state knows of one host.
#[derive(Clone, Debug, Default)]
pub struct Host<'a> {
    /// `None` for an adapter whose name gives no host.
    pub name: Option<String>,
    pub adapters: BTreeSet<Guid>,
    /// The open cases that make it unfit, worst first.
    pub faults: Vec<&'a Case>,
    /// When the least recent of its cables' ends was read. `None` if one could not be.
    pub read_at: Option<Timestamp>,
}

/// Whether a case speaks against the host on its cable. Only what harms jobs does.
fn harms_jobs(case: &Case) -> bool {
    let is_of_link = !matches!(case.kind, Kind::Congestion | Kind::LinkDowned);
    is_of_link && case.closed.is_none() && case.ignored_because.is_none()
}

/// Every host that the state knows, with those of `cases` that count against it. Cases below
/// `least` do not, and totals do only if there is nothing else to go by.
pub fn hosts<'a>(
    state: &State,
    node: impl Fn(Guid) -> Option<&'a Node>,
    cases: impl Iterator<Item = &'a Case>,
    least: Severity,
    counts_totals: bool,
) -> Vec<Host<'a>> {
    let is_adapter = |node: &&Node| !node.is_switch() && !node.is_aggregation_node();
    let key = |node: &Node| node.host_name().ok_or(node.guid);
    let mut hosts = BTreeMap::<_, Host>::new();
    for node in state.fabric.nodes.iter().filter(is_adapter) {
        let ends = node.ports.iter().flat_map(|port| [Some(node.port_id(port)), port.peer]);
        let read_at = |id: PortId| state.read_at(id).filter(|_| !state.unread.contains(&id));
        let oldest = ends.flatten().map(read_at).min().flatten();
        let host = hosts.entry(key(node)).or_insert(Host { read_at: oldest, ..Host::default() });
        host.read_at = host.read_at.min(oldest);
        host.adapters.insert(node.guid);
    }
    let counts = |case: &&Case| {
        let is_unseen = case.ends.iter().any(|end| state.cut_off.contains(&end.node));
        harms_jobs(case)
            && case.severity >= least
            && (counts_totals || !case.is_lifetime)
            && !is_unseen
    };
    for case in cases.filter(counts) {
        for node in case.ends.iter().filter_map(|end| node(end.node)).filter(is_adapter) {
            let host = hosts.entry(key(node)).or_default();
            host.adapters.insert(node.guid);
            host.faults.push(case);
        }
    }
    let hosts = hosts.into_iter().map(|(key, mut host)| {
        host.faults.sort_by(|a, b| crate::check::worst_first(a, b));
        Host { name: key.ok(), ..host }
    });
    hosts.collect()
}
