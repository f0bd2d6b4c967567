//! Discovery, the path records and the counter reads of one subnet, side by side on one engine.

use std::time::Instant;

use super::agents::{self, AgentQueue};
use super::discovery::{self, Discovery, Found};
use super::driver::{Job, Response, attribute};
use super::hints::Hints;
use super::origin::Origin;
use super::paths::Paths;
use super::read::PortRead;
use super::{Options, Progress};
use crate::engine::{Engine, Failure, Finished, NodeKey};
use crate::model::{Port, ReadTime};
use crate::wire::PortInfo;

pub enum Tag {
    Discovery(discovery::DiscoveryTag),
    Agent(agents::AgentTag),
    Paths,
    LocalPort,
}

impl From<discovery::DiscoveryTag> for Tag {
    fn from(tag: discovery::DiscoveryTag) -> Self {
        Self::Discovery(tag)
    }
}

impl From<agents::AgentTag> for Tag {
    fn from(tag: agents::AgentTag) -> Self {
        Self::Agent(tag)
    }
}

/// When a request fails, the local port is asked whether it is still up. If its link has gone down, every
/// other node would wrongly seem dead.
#[derive(Default)]
pub struct LocalCheck {
    node: Option<NodeKey>,
    is_due: bool,
    is_out: bool,
    failure: Option<String>,
}

impl LocalCheck {
    /// The question counts towards the limit of the local `node`.
    pub fn new(node: Option<NodeKey>) -> Self {
        Self { node, ..Self::default() }
    }
}

pub struct ScanJob<'a> {
    pub options: &'a Options,
    pub hints: &'a Hints<'a>,
    pub discovery: Option<Discovery<'a>>,
    pub queue: AgentQueue<PortRead>,
    pub origin: &'a Origin,
    pub paths: &'a mut Paths,
    pub local_check: LocalCheck,
    pub known_nodes: usize,
    pub on_progress: &'a dyn Fn(Progress),
}

impl Job for ScanJob<'_> {
    type Tag = Tag;

    fn feed(&mut self, engine: &mut Engine<Tag>) {
        if let Some(request) = self.paths.poll_request(self.origin, self.options, Tag::Paths) {
            engine.submit(request);
        }
        if self.local_check.is_due && !self.local_check.is_out {
            (self.local_check.is_due, self.local_check.is_out) = (false, true);
            engine.submit(self.origin.check_request(self.local_check.node, Tag::LocalPort));
        }
        if let Some(discovery) = &mut self.discovery {
            discovery.feed(engine, self.paths.is_asking());
            while let Some(Found { key, node, port: only }) = discovery.poll_found() {
                if discovery::is_open_to_probes(node) {
                    engine.serialise(key);
                }
                if self.options.scope.surely_includes(node) {
                    let is_found = |port: &Port| only.is_none_or(|only| only == port.number);
                    let agents = self.hints.agents((key, node), is_found, self.options);
                    agents.for_each(|agent| self.queue.add(agent));
                }
            }
        }
        if !self.paths.is_asking() {
            self.queue.feed(engine, self.paths);
        }
    }

    fn handle(
        &mut self,
        engine: &mut Engine<Tag>,
        time: ReadTime,
        finished: Finished<Tag>,
        response: Response,
    ) {
        self.local_check.is_due |= response.is_err() && !matches!(finished.tag, Tag::LocalPort);
        match (finished.tag, &mut self.discovery) {
            (Tag::Discovery(tag), Some(discovery)) => {
                discovery.handle(engine, tag, finished.round_trip, response);
            }
            (Tag::Discovery(_), None) => {}
            (Tag::Agent(tag), _) => self.queue.handle(engine, time, tag, response),
            (Tag::Paths, _) => {
                self.paths.handle(
                    &response,
                    self.options,
                    time.monotonic.unwrap_or_else(Instant::now),
                );
            }
            (Tag::LocalPort, _) => {
                let info = attribute(&response).ok().and_then(|data| PortInfo::parse(data).ok());
                self.local_check.is_out = false;
                self.local_check.failure = match response {
                    Err(failure @ Failure::Unsent(_)) => Some(failure.to_string()),
                    _ => (info.filter(|info| self.origin.has_gone_down(info)))
                        .map(|_| format!("{} went down", self.origin.endpoint.name)),
                };
            }
        }
    }

    fn port_failure(&mut self) -> Option<String> {
        self.local_check.failure.take()
    }

    fn tell_progress(&self) {
        (self.on_progress)(Progress {
            nodes: self.discovery.as_ref().map_or(self.known_nodes, Discovery::node_count),
            ports: self.queue.ports,
            ports_read: self.queue.ports_done,
        });
    }
}
