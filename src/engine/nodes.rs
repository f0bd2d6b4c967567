//! The limit of four requests at any one node, and what is known of each node's speed.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::request::{NodeKey, Pending, TrafficClass};

/// An agent serves one request at a time, so a second SMP at one node would only waste a place in the window.
const SMPS_AT_A_NODE: u8 = 1;
const OTHERS_AT_A_NODE: u8 = 3;

#[derive(Clone, Copy, Default)]
struct Agent {
    /// Requests that are in flight, or queued in a window.
    admitted: u8,
    round_trip: Option<Duration>,
}

pub struct Nodes<T> {
    agents: Vec<[Agent; 2]>,
    /// Requests beyond a node's limit. Callers pace themselves, so few nodes have any.
    overflow: FxHashMap<(usize, u8), VecDeque<Pending<T>>>,
    /// Nodes that get one request at a time, of any kind.
    pub serialised: FxHashSet<usize>,
    pub slow_from: Duration,
}

impl<T> Nodes<T> {
    /// A node whose last reply took `slow_from` or longer gets one request at a time.
    pub fn new(slow_from: Duration) -> Self {
        let (agents, overflow, serialised) = Default::default();
        Self { agents, overflow, serialised, slow_from }
    }

    /// Returns the request if its node has room for it, and keeps it for later if not.
    pub fn admit(&mut self, pending: Pending<T>) -> Option<Pending<T>> {
        let (Some(node), class) = (pending.request.node, pending.class()) else {
            return Some(pending);
        };
        if !self.has_room(node, class) {
            self.overflow.entry((node.0, class as u8)).or_default().push_back(pending);
            return None;
        }
        self.agent(node, class).admitted += 1;
        Some(pending)
    }

    pub fn release(&mut self, node: NodeKey, class: TrafficClass) {
        self.agent(node, class).admitted -= 1;
    }

    /// Returns a request that was kept for later, if there is room for it now.
    pub fn admit_next(&mut self, node: NodeKey) -> Option<Pending<T>> {
        [TrafficClass::Smp, TrafficClass::General].into_iter().find_map(|class| {
            if !self.has_room(node, class) {
                return None;
            }
            let pending = self.overflow.get_mut(&(node.0, class as u8))?.pop_front()?;
            self.admit(pending)
        })
    }

    pub fn note_round_trip(&mut self, node: NodeKey, class: TrafficClass, round_trip: Duration) {
        self.agent(node, class).round_trip = Some(round_trip);
    }

    pub fn round_trip(&self, node: NodeKey, class: TrafficClass) -> Option<Duration> {
        self.agents.get(node.0)?[class as usize].round_trip
    }

    /// Whether either of a node's agents is slow. One processor often runs both, so the other is then slow
    /// too.
    pub fn is_slow(&self, node: NodeKey) -> bool {
        let agents = self.agents.get(node.0).into_iter().flatten();
        agents.filter_map(|agent| agent.round_trip).any(|round_trip| round_trip >= self.slow_from)
    }

    fn has_room(&mut self, node: NodeKey, class: TrafficClass) -> bool {
        let limit = match class {
            TrafficClass::Smp => SMPS_AT_A_NODE,
            TrafficClass::General if self.is_slow(node) => 1,
            TrafficClass::General => OTHERS_AT_A_NODE,
        };
        self.agent(node, class).admitted < limit
            && (!self.serialised.contains(&node.0)
                || self.agents[node.0].iter().all(|agent| agent.admitted == 0))
    }

    fn agent(&mut self, node: NodeKey, class: TrafficClass) -> &mut Agent {
        if self.agents.len() <= node.0 {
            self.agents.resize(node.0 + 1, Default::default());
        }
        &mut self.agents[node.0][class as usize]
    }
}
