//! Runs a job for each port, to read it or to clear it, in one session with each performance agent.
//!
//! A port that stays silent is put off while the others go on, and the agent is asked whether it is
//! still there. So a mute port hides no other, and a dead agent is not asked port by port.
//!
//! Counters carry no sign of whose they are. Each agent's LID is therefore asked for its GUID: after
//! reading, so that the check covers the whole session, and before clearing.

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
    /// Whether the agent must prove who it is before the first request.
    const CHANGES_COUNTERS: bool;

    /// The request that is due. `None` once the job is over.
    fn query(&self) -> Option<Query>;
    /// Takes the response of that request. A job that is given only failures comes to an end.
    fn handle(&mut self, context: Context<Self::Shared>, response: &Response);
    /// Ends the job, and discards what it has found.
    fn fail(&mut self, kind: ProblemKind, message: &str);
    /// Notes a problem with this port, and keeps what the job finds.
    fn add_problem(&mut self, kind: ProblemKind, message: &str);
    fn has_result(&self) -> bool;
}

/// A switch, or one port of another node.
pub struct Agent<E> {
    key: NodeKey,
    node: Guid,
    port_guid: Guid,
    lid: Lid,
    capabilities: Option<Capabilities>,
    jobs: Vec<E>,
}

impl<E> Agent<E> {
    /// The agents of a node, for those ports that `job` has work for. A port's `earlier`
    /// reading spares its agent the question for its capabilities.
    pub fn all_of<'a, 'r>(
        key: NodeKey,
        node: &'a Node,
        earlier: impl Fn(&'a Port) -> Option<&'r Reading>,
        mut job: impl FnMut(&'a Port) -> Option<E>,
    ) -> impl Iterator<Item = Self> {
        node.ports.chunk_by(|_, _| node.is_switch()).filter_map(move |ports| {
            let jobs: Vec<E> = ports.iter().filter_map(&mut job).collect();
            // Masks of zero may stand for a refusal, and so are asked for again.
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
        // A clearing starts with an SMP that confirms the LID, and its Sets must follow that closely.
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
