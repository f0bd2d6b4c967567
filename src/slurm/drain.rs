//! Which nodes to drain and to resume.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{Node, update};
use crate::model::short_host_name;
use crate::model::text::shell_inert;
use crate::view::fitness::{Fitness, Hosts, Witness};

/// A reason that begins so marks a node as drained by ibsweep.
const MARK: &str = "ibsweep: ";

#[derive(Debug, PartialEq)]
pub enum Step {
    /// With the reason.
    Drain(String),
    Resume,
}

/// What is to be done, and why other nodes are left as they are.
#[derive(Debug, Default)]
pub struct Plan<'a> {
    pub steps: Vec<(&'a Node, Step)>,
    /// The unfit nodes that are not drained, since too many would then be.
    pub held_back: Vec<(&'a Node, Step)>,
    /// How many nodes that ibsweep has drained earlier stay drained.
    pub still_drained: usize,
    /// How many nodes have an adapter in the scan.
    pub found: usize,
    /// The nodes that cannot be judged, each with the cause.
    pub unknown: Vec<(&'a Node, String)>,
    /// The hosts or adapters that have a fault and are no node of Slurm.
    pub strangers: Vec<String>,
}

/// A tenth of the nodes, and at least two.
pub fn usual_limit(nodes: &[Node]) -> usize {
    (nodes.len() / 10).max(2)
}

impl<'a> Plan<'a> {
    pub fn new(nodes: &'a [Node], hosts: &Hosts, limit: usize, age: (Duration, Timestamp)) -> Self {
        let (mut plan, mut by_name) = (Self::default(), hosts.by_name());
        let mut sharing = FxHashMap::<_, usize>::default();
        for name in nodes.iter().flat_map(names) {
            *sharing.entry(name).or_default() += 1;
        }
        let mut drains = Vec::new();
        for node in nodes {
            let since = node.reason.as_ref().filter(|it| it.0.starts_with(MARK)).map(|it| it.1);
            let is_ours = node.is("DRAIN") && since.is_some();
            let is_out = ["DRAIN", "DOWN", "FAIL"].iter().any(|state| node.is(state));
            let own =
                names(node).filter(|name| sharing[name] == 1).find_map(|it| by_name.remove(&it));
            plan.found += usize::from(own.is_some());
            // It is someone else's to bring back, or it has no InfiniBand.
            if !is_ours && (is_out || own.is_none()) {
                continue;
            }
            let (own, witness) =
                (own.unwrap_or_default(), Witness { booted: node.booted, ..Witness::default() });
            let is_fresh = own.iter().all(|host| host.read_at >= since.flatten());
            match hosts.judge((&node.name, &own), &witness, age) {
                Fitness::Fit(_) if is_ours && is_fresh => {
                    plan.steps.push((node, Step::Resume));
                    continue;
                }
                Fitness::Unfit(why) if !is_ours => {
                    drains.push((node, Step::Drain(shell_inert(&format!("{MARK}{why}")))));
                }
                Fitness::Unknown(why) => plan.unknown.push((node, why)),
                Fitness::Fit(_) | Fitness::Unfit(_) => {}
            }
            plan.still_drained += usize::from(is_ours);
        }
        match plan.still_drained + drains.len() > limit {
            true => plan.held_back = drains,
            false => plan.steps.extend(drains),
        }
        for host in hosts.hosts.iter().filter(|host| !host.faults.is_empty()) {
            if host.names.iter().all(|name| by_name.contains_key(&short_host_name(name))) {
                let adapter = || format!("the adapter {}", host.faults[0].adapter);
                plan.strangers.push(host.names.first().cloned().unwrap_or_else(adapter));
            }
        }
        plan
    }
}

/// What a node's adapters may be called.
fn names(node: &Node) -> impl Iterator<Item = String> {
    let (name, host) = (short_host_name(&node.name), short_host_name(&node.host_name));
    let host = (host != name).then_some(host);
    [name].into_iter().chain(host)
}

impl Step {
    pub fn carry_out(&self, node: &Node) -> Result<()> {
        match self {
            Self::Drain(reason) => update(node, &["State=DRAIN", &format!("Reason={reason}")]),
            // A node that has gone down meanwhile must stay down.
            Self::Resume if node.is("DOWN") => update(node, &["State=UNDRAIN"]),
            Self::Resume => update(node, &["State=RESUME"]),
        }
    }
}
