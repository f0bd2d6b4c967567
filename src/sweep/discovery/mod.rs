//! Finds every node and link by directed route, which needs no subnet manager.
//!
//! Each node is described by a chain of requests, one at a time. A *probe* is a NodeInfo request that is sent
//! out of a port to learn what is at the far end, and each link is probed from one end only. This file sends
//! the requests and handles timeouts; `describe` and `probe` handle the replies. With hints from an earlier
//! scan, `known` takes most of the answers from that scan instead.

mod describe;
mod known;
mod map;
mod probe;
mod queue;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::driver::{Response, attribute};
use super::hints::Hints;
use super::origin::Origin;
use super::{Options, PortKeys};
use crate::engine::{Engine, Failure, NodeKey, Request, RetryPolicy};
use crate::model::{Guid, Node, NodeKind, PortNumber, PortState, Problem, ProblemKind, Speed};
use crate::transport::Address;
use crate::wire::{PortInfo, Query, Route, SmpAttribute};
use map::{Map, PortRef};
use queue::{Step, Task, WorkQueue};

/// What discovery attaches to a request, so that it can handle the reply.
#[derive(Clone, Copy, Debug)]
pub struct DiscoveryTag {
    task: Task,
    generation: u32,
    attempt: Attempt,
    /// Whether it asked PortInfo for the extended speeds.
    with_speeds: bool,
}

#[derive(Clone, Copy, Debug)]
enum Attempt {
    Brief,
    /// The task got no answer, so a port on its route is asked whether it is still up.
    Trace {
        exit: PortRef,
        since: Instant,
        tries: u8,
    },
    Last,
}

/// How far the description of a node has come.
#[derive(Default)]
struct NodeProgress {
    /// A switch's PortInfo for port 0, whose LID and capabilities hold for all its ports.
    management: Option<PortInfo>,
    /// Whether the node's details were copied from the hints instead of being read.
    is_known: bool,
    named: bool,
    described: bool,
    handed_over: bool,
    ignores_fdr10: bool,
    advertises_extended_speeds: bool,
    silences_in_a_row: u8,
}

/// A performance agent whose ports are known: a switch, or one port of another node.
pub struct Found<'a> {
    pub key: NodeKey,
    pub node: &'a Node,
    pub port: Option<PortNumber>,
}

/// Whether a switch has a cable whose far end is unknown, so that a probe could still come in by it.
pub fn is_open_to_probes(node: &Node) -> bool {
    let mut external = node.ports.iter().filter(|port| port.number != PortNumber::MANAGEMENT);
    node.is_switch()
        && external.any(|port| port.peer.is_none() && port.link.state != PortState::Down)
}

pub struct Discovery<'a> {
    hints: &'a Hints<'a>,
    /// Ports that are up, and whose far ends the hints may know.
    exits: VecDeque<PortRef>,
    /// For each switch that is being confirmed, the other ports that should lead to it.
    confirming: FxHashMap<Guid, Vec<PortRef>>,
    map: Map,
    progress: Vec<NodeProgress>,
    queue: WorkQueue,
    outstanding: usize,
    /// How many of the outstanding requests are the last attempt of a probe.
    last_probes: usize,
    keys: Arc<PortKeys>,
    asks_fdr10: bool,
    manager_may_be_switch: bool,
    /// The GUID of the only node or port that the user wants, and that node once it is found.
    target: Option<Guid>,
    focus: Option<usize>,
    /// Ports whose neighbour did not answer or gave an impossible answer. Reading their switch does not wait
    /// for them.
    dead_ends: FxHashSet<PortRef>,
    /// Ports by which a probe arrived although their PortInfo had said that they were down.
    came_up: FxHashSet<PortRef>,
    found: VecDeque<PortRef>,
    problems: Vec<Problem>,
    is_over: bool,
}

impl<'a> Discovery<'a> {
    pub fn new(origin: &Origin, options: &Options, hints: &'a Hints, target: Option<Guid>) -> Self {
        let mut discovery = Self {
            hints,
            exits: VecDeque::new(),
            confirming: FxHashMap::default(),
            map: Map::new(&origin.node),
            progress: vec![NodeProgress::default()],
            queue: WorkQueue::new(options.smp_window),
            outstanding: 0,
            last_probes: 0,
            keys: Arc::clone(&options.port_keys),
            asks_fdr10: options.mellanox_port_info,
            manager_may_be_switch: origin.node.kind == NodeKind::Switch
                || origin.manager() != Some(origin.port.lid),
            target,
            focus: None,
            dead_ends: FxHashSet::default(),
            came_up: FxHashSet::default(),
            found: VecDeque::new(),
            problems: Vec::new(),
            is_over: false,
        };
        discovery.progress[0].advertises_extended_speeds =
            origin.port.capabilities.has_extended_speeds();
        discovery.begin_description(discovery.map.origin(), &origin.node);
        discovery
    }

    pub fn node_count(&self) -> usize {
        self.map.nodes.len()
    }

    /// Submits the requests that there is room for. `awaits_paths` says that a request to the subnet
    /// administrator is due or outstanding. If the manager may run on a switch, one probe fewer is sent
    /// meanwhile.
    pub fn feed<T: From<DiscoveryTag>>(&mut self, engine: &mut Engine<T>, awaits_paths: bool) {
        self.queue.places_taken = usize::from(awaits_paths && self.manager_may_be_switch);
        while let Some(exit) = self.exits.pop_front() {
            self.follow(exit);
        }
        while engine.wants_smp()
            && let Some(task) = self.queue.pop(engine.silent_probes())
        {
            self.send(engine, task, Attempt::Brief, RetryPolicy::Brief);
        }
        while self.outstanding == self.last_probes
            && let Some((task, retry)) = self.queue.pop_unanswered()
        {
            self.send(engine, task, Attempt::Last, retry);
        }
        if !self.is_over && self.outstanding == 0 && self.queue.is_empty() {
            self.end_search();
        }
    }

    /// The next agent whose counters can be read.
    pub fn poll_found(&mut self) -> Option<Found<'_>> {
        let PortRef { node: index, port } = self.found.pop_front()?;
        let node = &self.map.nodes[index];
        Some(Found { key: NodeKey(index), node, port: (!node.is_switch()).then_some(port) })
    }

    pub fn handle<T: From<DiscoveryTag>>(
        &mut self,
        engine: &mut Engine<T>,
        DiscoveryTag { task, generation, attempt, with_speeds }: DiscoveryTag,
        round_trip: std::time::Duration,
        response: Response,
    ) {
        self.outstanding -= 1;
        if task.step.is_beyond() && !matches!(attempt, Attempt::Trace { .. }) {
            self.queue.probes_out -= 1;
        }
        if task.step == Step::Probe && matches!(attempt, Attempt::Last) {
            self.last_probes -= 1;
            self.queue.silences_in_a_row =
                if response.is_err() { self.queue.silences_in_a_row + 1 } else { 0 };
        }
        let rerouted = generation != self.map.generation;
        match (attempt, &response) {
            _ if task.step == Step::Confirm => self.take_confirmation(task.at, Some(&response)),
            (Attempt::Trace { .. }, _) | (_, Err(Failure::Silent { .. })) if rerouted => {
                self.schedule(task, true);
            }
            (Attempt::Trace { exit, since, tries }, _) => {
                match attribute(&response).and_then(|data| Ok(PortInfo::parse(data)?)) {
                    Ok(info) if !info.link(info.capabilities).is_up() => {
                        self.record_link(exit, &info);
                        self.schedule(task, true);
                    }
                    Ok(_) => self.trace(engine, task, None, since, tries),
                    Err(_) => self.trace(engine, task, self.map.last_exit(exit), since, tries),
                }
            }
            (Attempt::Brief, &Err(Failure::Silent { since, tries }))
                if task.step == Step::Probe =>
            {
                self.give_up_waiting(task.at);
                self.trace(engine, task, Some(task.at), since, tries);
            }
            (Attempt::Brief, &Err(Failure::Silent { since, tries }))
                if self.progress[task.at.node].silences_in_a_row == 0 =>
            {
                self.trace(engine, task, self.map.last_exit(task.at), since, tries);
            }
            (Attempt::Brief, Err(Failure::Busy | Failure::Malformed)) => {
                self.send(engine, task, Attempt::Last, RetryPolicy::Full);
            }
            _ if task.step == Step::Probe => {
                let is_slow = engine.is_slow(round_trip);
                if let Some(node) = self.take_probe(task.at, &response, is_slow) {
                    engine.note_round_trip(NodeKey(node), round_trip);
                }
            }
            _ => self.take_description((task, with_speeds), &response, engine.is_slow(round_trip)),
        }
    }

    /// The nodes in the order in which they were found, and what went wrong.
    pub fn finish(mut self) -> (Vec<Node>, Vec<Problem>) {
        self.keep_known_gaps();
        (self.map.nodes, self.problems)
    }

    fn schedule(&mut self, task: Task, urgent: bool) {
        let (is_switch, progress) =
            (self.map.is_switch(task.at.node), &self.progress[task.at.node]);
        self.queue.push(task, is_switch, urgent);
        // The speeds of a switch's ports cannot be read without the masks of its port 0.
        if task.step == Step::PortInfo
            && is_switch
            && progress.is_known
            && progress.management.is_none()
        {
            let at = PortRef { port: PortNumber::MANAGEMENT, ..task.at };
            self.queue.push(Task { at, chained: false, ..task }, true, true);
        }
    }

    fn unpark(&mut self) {
        for task in std::mem::take(&mut self.queue.parked) {
            self.schedule(task, false);
        }
    }

    /// Once the user's target is found, only it and its neighbours' descriptions are needed.
    fn is_needed(&self, task: Task) -> bool {
        self.focus.is_none_or(|focus| {
            let guid = self.map.nodes[task.at.node].guid;
            let mut peers = self.map.nodes[focus].ports.iter().filter_map(|port| port.peer);
            task.at.node == focus || task.step != Step::Probe && peers.any(|peer| peer.node == guid)
        })
    }

    fn send<T: From<DiscoveryTag>>(
        &mut self,
        engine: &mut Engine<T>,
        task: Task,
        attempt: Attempt,
        retry: RetryPolicy,
    ) {
        let route = match task.step {
            Step::Probe if !self.map.is_unexplored(task.at) => return,
            Step::Probe | Step::Confirm => self.map.route_beyond(task.at),
            _ => self.map.route(task.at),
        };
        let Some(route) = route.filter(|_| self.is_needed(task)) else {
            if task.step == Step::Confirm {
                return self.take_confirmation(task.at, None);
            }
            self.queue.slow_switches.remove(&task.at.node);
            return self.queue.parked.push(task);
        };
        if task.step.is_beyond() {
            self.queue.probes_out += 1;
            self.last_probes += usize::from(matches!(attempt, Attempt::Last));
        }
        self.submit(engine, (route, self.attribute(task), task.at), retry, task, attempt);
    }

    fn attribute(&self, task: Task) -> SmpAttribute {
        match task.attribute() {
            SmpAttribute::PortInfo(port)
                if task.step == Step::PortInfo && self.has_extended_speeds(task.at) =>
            {
                SmpAttribute::PortInfoWithSpeeds(port)
            }
            attribute => attribute,
        }
    }

    /// Whether a port is known to have the extended speeds. For an adapter, it is enough that the far end of
    /// its link runs at FDR or faster, which saves a second PortInfo request.
    fn has_extended_speeds(&self, at: PortRef) -> bool {
        let far = || self.map.port(self.map.peer(at)?)?.link.speed;
        self.progress[at.node].advertises_extended_speeds
            || !self.map.is_switch(at.node) && far() >= Some(Speed::Fdr)
    }

    /// After a timeout, walks back along the task's route and reads PortInfo at each hop, to find a link that
    /// has gone down. If there is none, the task gets its last try.
    fn trace<T: From<DiscoveryTag>>(
        &mut self,
        engine: &mut Engine<T>,
        task: Task,
        exit: Option<PortRef>,
        since: Instant,
        tries: u8,
    ) {
        match exit.and_then(|exit| Some((exit, self.map.route(exit)?))) {
            Some((exit, route)) => {
                let question =
                    (route, self.attribute(Task { at: exit, step: Step::PortInfo, ..task }), exit);
                let attempt = Attempt::Trace { exit, since, tries };
                self.submit(engine, question, RetryPolicy::Brief, task, attempt);
            }
            None if task.step == Step::Probe => {
                self.queue.unanswered.push_back((task, RetryPolicy::Remaining { since, tries }))
            }
            None => self.send(engine, task, Attempt::Last, RetryPolicy::Remaining { since, tries }),
        }
    }

    fn submit<T: From<DiscoveryTag>>(
        &mut self,
        engine: &mut Engine<T>,
        (route, attribute, at): (Route, SmpAttribute, PortRef),
        retry: RetryPolicy,
        task: Task,
        attempt: Attempt,
    ) {
        self.outstanding += 1;
        let is_probe = task.step.is_beyond() && !matches!(attempt, Attempt::Trace { .. });
        let with_speeds = matches!(attribute, SmpAttribute::PortInfoWithSpeeds(_));
        let port = self.map.port_guid(at);
        engine.submit(Request {
            query: Query::Directed(route, attribute),
            address: Address::DIRECTED,
            node: (!is_probe).then_some(NodeKey(at.node)),
            retry,
            key: if is_probe { self.keys.behind(port, at.port) } else { self.keys.of(port) },
            tag: DiscoveryTag { task, generation: self.map.generation, attempt, with_speeds }
                .into(),
        });
    }

    /// Ends discovery: reports the tasks that never got a route, and releases the remaining switches for
    /// reading.
    fn end_search(&mut self) {
        self.is_over = true;
        for task in std::mem::take(&mut self.queue.parked) {
            if !self.is_needed(task) {
                continue;
            }
            if task.step != Step::Probe {
                self.report(task.at, "it was cut off when a link went down during the scan");
                if task.chained {
                    self.end_description(task.at);
                }
            } else if self.map.is_unexplored(task.at) {
                self.report(task.at, "the link is up, but no directed route reaches the neighbour");
            }
        }
        for node in 0..self.map.nodes.len() {
            if self.map.is_switch(node) {
                self.hand_over_switch(node);
            }
        }
    }

    /// Records a discovery problem at a port. A problem at port 0 of a switch is recorded for the whole
    /// switch.
    fn report(&mut self, end: PortRef, message: impl Into<String>) {
        let mut problem = Problem::at_port(self.map.id(end), ProblemKind::Discovery, message);
        tracing::debug!(port = ?self.map.id(end), cause = problem.message, "gap in discovery");
        problem.port = problem.port.filter(|&port| port != PortNumber::MANAGEMENT);
        self.problems.push(problem);
    }
}
