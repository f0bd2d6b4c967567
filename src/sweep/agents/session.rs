//! The requests to one performance agent.

use std::collections::VecDeque;

use super::{Agent, AgentTag, Context, PortJob, Purpose};
use crate::engine::{Engine, Failure, Request, RetryPolicy};
use crate::model::{Capabilities, Guid, Manager, ProblemKind, ReadTime};
use crate::sweep::driver::{Response, attribute};
use crate::sweep::paths::Paths;
use crate::transport::{Address, GENERAL_Q_KEY};
use crate::wire::{ClassPortInfo, MKey, NodeInfo, Query, Reply, SmpAttribute, Status};

/// An agent serves one request at a time. Keeping a second one queued there stops it from going idle.
const PORTS_AT_ONCE: u8 = 2;
/// After this many ports in a row have stayed silent through all their tries, the agent's other silent ports
/// get only the short tries of [`RetryPolicy::Brief`].
const MOST_SILENCES: u8 = 4;
const MOST_REDIRECTS: u8 = 8;

pub struct Session<E: PortJob> {
    agent: Agent<E>,
    number: usize,
    address: Address,
    m_key: Option<MKey>,
    shared: E::Shared,
    /// The first job that has not been started.
    next: usize,
    /// Jobs whose brief try failed, and which wait for their last one.
    deferred: VecDeque<(usize, Failure)>,
    requests_out: u8,
    /// The most requests that may be outstanding. It is 1 until the agent has answered, since the agent may
    /// be slow.
    most_out: u8,
    silences_in_a_row: u8,
    redirects: u8,
    is_dead: bool,
    is_identified: bool,
}

impl<E: PortJob> Session<E> {
    pub fn new(number: usize, agent: Agent<E>, m_key: Option<MKey>) -> Self {
        Self {
            address: Address::general_agent(agent.lid, 0),
            agent,
            number,
            m_key,
            shared: E::Shared::default(),
            next: 0,
            deferred: VecDeque::new(),
            requests_out: 0,
            most_out: 1,
            silences_in_a_row: 0,
            redirects: 0,
            is_dead: false,
            is_identified: false,
        }
    }

    pub fn ports_if_done(&self) -> usize {
        if self.requests_out == 0 { self.agent.jobs.len() } else { 0 }
    }

    pub fn start<T: From<AgentTag>>(&mut self, engine: &mut Engine<T>, paths: &Paths) {
        let lid = self.agent.lid;
        self.address.service_level = paths.service_level(lid);
        if !lid.is_unicast() {
            let cause = match paths.manager {
                Manager::Missing => "no subnet manager is running to give it one",
                _ => "the subnet manager has not given it one",
            };
            self.fail(ProblemKind::Address, &format!("the port has no LID: {cause}"));
        } else if E::CHANGES_COUNTERS {
            self.ask(engine, Purpose::Identity, RetryPolicy::Full);
        } else if self.agent.capabilities.is_none() {
            self.ask(engine, Purpose::Capabilities, RetryPolicy::Full);
        } else {
            self.start_jobs(engine);
        }
    }

    /// Ends the session. If it was cut short before the GUID at the LID was confirmed, its counters may
    /// belong to another node, so each port that has a result gets a problem.
    pub fn end(mut self) -> Agent<E> {
        let jobs = self.agent.jobs.iter_mut();
        for job in jobs.filter(|job| !self.is_identified && job.has_result()) {
            let message =
                "the scan stopped before it could confirm that its LID still belongs to it";
            job.add_problem(ProblemKind::Stopped, message);
        }
        self.agent
    }

    pub fn fail(&mut self, kind: ProblemKind, message: &str) {
        self.agent.jobs.iter_mut().for_each(|job| job.fail(kind, message));
    }

    pub fn handle<T: From<AgentTag>>(
        &mut self,
        engine: &mut Engine<T>,
        time: ReadTime,
        purpose: Purpose,
        response: Response,
    ) {
        self.requests_out -= 1;
        if let Ok(Reply { status: Status::Redirect, data }) = response
            && self.query(purpose).is_some_and(|query| !query.class().is_smp())
            && self.follow_redirect(data)
        {
            self.ask(engine, purpose, RetryPolicy::Full);
        } else {
            self.take(engine, time, purpose, response);
        }
        self.start_jobs(engine);
        self.retry_jobs(engine, time);
        if self.requests_out == 0
            && !self.is_identified
            && self.agent.jobs.iter().any(E::has_result)
        {
            let retry = if self.is_dead { RetryPolicy::Brief } else { RetryPolicy::Full };
            self.ask(engine, Purpose::Identity, retry);
        }
    }

    fn take<T: From<AgentTag>>(
        &mut self,
        engine: &mut Engine<T>,
        time: ReadTime,
        purpose: Purpose,
        response: Response,
    ) {
        match (purpose, response) {
            (Purpose::Identity, response) => self.take_identity(&response),
            (Purpose::Capabilities, response) => self.take_capabilities(&response),
            (Purpose::Ping, Err(failure @ Failure::Silent { .. })) => {
                self.is_dead = true;
                for index in 0..self.agent.jobs.len() {
                    while self.agent.jobs[index].query().is_some() {
                        self.pass_on(index, time, &Err(failure.clone()));
                    }
                }
            }
            (Purpose::Ping, _) => {}
            (Purpose::Port { .. }, _) if self.is_dead => {}
            (Purpose::Port { index, is_last_try: false }, Err(failure)) => {
                if let Failure::Silent { since, tries } = failure {
                    self.ask(engine, Purpose::Ping, RetryPolicy::Remaining { since, tries });
                }
                self.deferred.push_back((index, failure));
            }
            (Purpose::Port { index, is_last_try }, response) => {
                match response {
                    Ok(_) if is_last_try => self.silences_in_a_row = 0,
                    Ok(_) => self.most_out = PORTS_AT_ONCE,
                    Err(_) => self.silences_in_a_row = self.silences_in_a_row.saturating_add(1),
                }
                self.pass_on(index, time, &response);
                self.ask_for_job(engine, index, RetryPolicy::Brief);
            }
        }
    }

    fn take_capabilities(&mut self, response: &Response) {
        match attribute(response).and_then(|data| Ok(ClassPortInfo::parse(data)?)) {
            Ok(info) => {
                self.agent.capabilities = Some(info.capabilities);
                self.most_out = PORTS_AT_ONCE;
            }
            Err(cause) if matches!(response, Ok(Reply { status: Status::Refused(_), .. })) => {
                let message = format!("ClassPortInfo: {cause}; only the narrow counters were read");
                for job in &mut self.agent.jobs {
                    job.add_problem(ProblemKind::Capabilities, &message);
                }
                self.agent.capabilities = Some(Capabilities::default());
            }
            Err(cause) => self.fail(ProblemKind::Capabilities, &cause),
        }
    }

    fn take_identity(&mut self, response: &Response) {
        self.is_identified = true;
        let Agent { node, port_guid, lid, .. } = self.agent;
        match attribute(response).and_then(|data| Ok(NodeInfo::parse(data)?)) {
            Ok(info) if info.guid == node && [Guid(0), info.port_guid].contains(&port_guid) => {}
            Ok(NodeInfo { guid, local_port, .. }) => {
                let other =
                    if guid == node { format!("its port {local_port}") } else { guid.to_string() };
                let message = format!(
                    "{other} answers at its LID {lid}: this is a duplicate LID, or it was reassigned"
                );
                self.fail(ProblemKind::Address, &message);
            }
            Err(cause) => {
                let message =
                    format!("could not confirm that LID {lid} still belongs to it: {cause}");
                for job in &mut self.agent.jobs {
                    if E::CHANGES_COUNTERS || job.has_result() {
                        job.add_problem(ProblemKind::Address, &message);
                    }
                }
            }
        }
    }

    /// Follows a redirection, and returns whether it named an address that requests can be sent to.
    fn follow_redirect(&mut self, data: &[u8]) -> bool {
        let Ok(ClassPortInfo { redirect, .. }) = ClassPortInfo::parse(data) else { return false };
        let is_usable = redirect.lid.is_unicast()
            && redirect.queue_pair != 0
            && redirect.q_key == GENERAL_Q_KEY
            && self.redirects < MOST_REDIRECTS;
        if is_usable {
            self.redirects += 1;
            let (lid, queue_pair) = (redirect.lid, redirect.queue_pair);
            self.address = Address { lid, queue_pair, service_level: redirect.service_level };
        }
        is_usable
    }

    fn start_jobs<T: From<AgentTag>>(&mut self, engine: &mut Engine<T>) {
        while self.requests_out < self.most_out && self.next < self.agent.jobs.len() {
            self.next += 1;
            self.ask_for_job(engine, self.next - 1, RetryPolicy::Brief);
        }
    }

    fn retry_jobs<T: From<AgentTag>>(&mut self, engine: &mut Engine<T>, time: ReadTime) {
        while self.requests_out < self.most_out
            && !self.is_dead
            && let Some((index, failure)) = self.deferred.pop_front()
        {
            let retry = match failure {
                _ if self.silences_in_a_row >= MOST_SILENCES => {
                    self.pass_on(index, time, &Err(failure));
                    RetryPolicy::Brief
                }
                Failure::Silent { since, tries } => RetryPolicy::Remaining { since, tries },
                _ => RetryPolicy::Full,
            };
            self.ask_for_job(engine, index, retry);
        }
    }

    fn pass_on(&mut self, index: usize, time: ReadTime, response: &Response) {
        let capabilities = self.agent.capabilities.unwrap_or_default();
        let context = Context { time, capabilities, shared: &mut self.shared };
        self.agent.jobs[index].handle(context, response);
    }

    fn ask_for_job<T: From<AgentTag>>(
        &mut self,
        engine: &mut Engine<T>,
        index: usize,
        retry: RetryPolicy,
    ) {
        let is_set = matches!(self.agent.jobs[index].query(), Some(Query::Clear(..)));
        let is_last_try = is_set || retry != RetryPolicy::Brief;
        self.ask(engine, Purpose::Port { index, is_last_try }, retry);
    }

    fn query(&self, purpose: Purpose) -> Option<Query> {
        match purpose {
            Purpose::Identity => Some(Query::LidRouted(SmpAttribute::NodeInfo)),
            Purpose::Capabilities | Purpose::Ping => Some(Query::ClassPortInfo),
            Purpose::Port { index, .. } => self.agent.jobs[index].query(),
        }
    }

    fn ask<T: From<AgentTag>>(
        &mut self,
        engine: &mut Engine<T>,
        purpose: Purpose,
        retry: RetryPolicy,
    ) {
        let Some(query) = self.query(purpose) else { return };
        let is_smp = query.class().is_smp();
        self.requests_out += 1;
        engine.submit(Request {
            query,
            address: if is_smp { Address::subnet_agent(self.agent.lid) } else { self.address },
            node: Some(self.agent.key),
            retry: if matches!(query, Query::Clear(..)) { RetryPolicy::Once } else { retry },
            key: self.m_key,
            tag: AgentTag { session: self.number, purpose }.into(),
        });
    }
}
