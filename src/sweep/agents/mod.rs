//! Runs a job for each port, to read it or to clear it, in one session with each performance agent.
//!
//! When a port does not answer, its retry is deferred while the other ports are read, and the agent is
//! pinged. That way one silent port does not hide the others, and a dead agent does not cost a timeout for
//! every port.
//!
//! A reply with counters does not say which node sent it, and the subnet manager may reassign a LID at any
//! time. Each agent's LID is therefore asked for its GUID. A read does this last, so that the check covers
//! the whole session, and a clear does it first, so that the wrong port is never cleared.

mod session;

use std::sync::Arc;

use super::driver::Response;
use super::origin::Origin;
use super::paths::Paths;
use super::{Options, PortKeys};
use crate::engine::{Engine, NodeKey};
use crate::model::{Capabilities, Guid, Lid, Node, Port, ProblemKind, ReadTime, Reading};
use crate::wire::Query;
use session::Session;

/// What a job may know of its agent.
pub struct Context<'a, N> {
    pub time: ReadTime,
    pub capabilities: Capabilities,
    pub shared: &'a mut N,
}

/// The requests for one port, one after the other.
pub trait PortJob {
    /// What the ports of one agent share.
    type Shared: Default;
    /// Whether the job changes counters, so that the GUID at the agent's LID must be checked before it
    /// starts.
    const CHANGES_COUNTERS: bool;

    /// The request that is due. `None` once the job is over.
    fn query(&self) -> Option<Query>;
    /// Takes the response to that request. A job must come to an end even if every request fails.
    fn handle(&mut self, context: Context<Self::Shared>, response: &Response);
    /// Ends the job, and discards what it has found.
    fn fail(&mut self, kind: ProblemKind, message: &str);
    /// Notes a problem with this port, and keeps what the job finds.
    fn add_problem(&mut self, kind: ProblemKind, message: &str);
    fn has_result(&self) -> bool;
}

/// A performance management agent and its jobs. A switch has one agent, and any other node has one per port.
pub struct Agent<E> {
    key: NodeKey,
    node: Guid,
    port_guid: Guid,
    lid: Lid,
    capabilities: Option<Capabilities>,
    jobs: Vec<E>,
}

impl<E> Agent<E> {
    /// Returns the agents of a node, for the ports that `job` has work for. If a port has an `earlier`
    /// reading, its agent's capabilities are taken from there, which saves the ClassPortInfo request.
    pub fn all_of<'a, 'r>(
        key: NodeKey,
        node: &'a Node,
        earlier: impl Fn(&'a Port) -> Option<&'r Reading>,
        mut job: impl FnMut(&'a Port) -> Option<E>,
    ) -> impl Iterator<Item = Self> {
        node.ports.chunk_by(|_, _| node.is_switch()).filter_map(move |ports| {
            let jobs: Vec<E> = ports.iter().filter_map(&mut job).collect();
            // Capability masks of zero may only mean that ClassPortInfo was refused, so they are not reused.
            let known = ports.iter().find_map(&earlier).map(|reading| reading.capabilities);
            let capabilities = known.filter(|&masks| masks != Capabilities::default());
            let (port_guid, lid) = (ports[0].guid, ports[0].lid);
            let agent = Self { key, node: node.guid, port_guid, lid, capabilities, jobs };
            (!agent.jobs.is_empty()).then_some(agent)
        })
    }
}

/// Says which session a request belongs to, and what it is for.
#[derive(Clone, Copy, Debug)]
pub struct AgentTag {
    session: usize,
    purpose: Purpose,
}

#[derive(Clone, Copy, Debug)]
enum Purpose {
    Identity,
    Capabilities,
    /// Asks whether the agent still answers at all.
    Ping,
    Port {
        index: usize,
        is_last_try: bool,
    },
}

pub struct AgentQueue<E: PortJob> {
    sessions: Vec<Session<E>>,
    started: usize,
    /// Why no agent can be reached, if that is so.
    obstacle: Option<String>,
    keys: Arc<PortKeys>,
    pub ports: usize,
    pub ports_done: usize,
}

impl<E: PortJob> AgentQueue<E> {
    pub fn new(origin: &Origin, options: &Options) -> Self {
        let (obstacle, keys) = (origin.obstacle().map(|it| it.line()), options.port_keys.clone());
        Self { sessions: Vec::new(), started: 0, obstacle, keys, ports: 0, ports_done: 0 }
    }

    pub fn add(&mut self, agent: Agent<E>) {
        self.ports += agent.jobs.len();
        let m_key = self.keys.of(agent.port_guid);
        self.sessions.push(Session::new(self.sessions.len(), agent, m_key));
    }

    pub fn feed<T: From<AgentTag>>(&mut self, engine: &mut Engine<T>, paths: &Paths) {
        // A clear starts with an SMP that confirms the LID, and its Sets must follow soon, before the LID can
        // be reassigned. So it starts only when both windows have room.
        while engine.wants_general()
            && (!E::CHANGES_COUNTERS || engine.wants_smp())
            && let Some(session) = self.sessions.get_mut(self.started)
        {
            self.started += 1;
            match &self.obstacle {
                Some(obstacle) => session.fail(ProblemKind::Address, obstacle),
                None => session.start(engine, paths),
            }
            self.ports_done += session.ports_if_done();
        }
    }

    pub fn handle<T: From<AgentTag>>(
        &mut self,
        engine: &mut Engine<T>,
        time: ReadTime,
        tag: AgentTag,
        response: Response,
    ) {
        let session = &mut self.sessions[tag.session];
        session.handle(engine, time, tag.purpose, response);
        self.ports_done += session.ports_if_done();
    }

    /// Every job with its node, finished or not.
    pub fn into_jobs(self) -> impl Iterator<Item = (Guid, E)> {
        self.sessions
            .into_iter()
            .map(Session::end)
            .flat_map(|agent| agent.jobs.into_iter().map(move |job| (agent.node, job)))
    }
}
