//! Discovery, the path records and the counter reads of one subnet, side by side on one engine.

use super::agents::{self, Agent, AgentQueue};
use super::discovery::{self, Discovery, Found};
use super::driver::{Job, Response};
use super::paths::Paths;
use super::read::PortRead;
use super::{Options, Progress};
use crate::engine::{Engine, Finished, Request};
use crate::model::ReadTime;

pub enum Tag {
    Discovery(discovery::DiscoveryTag),
    Agent(agents::AgentTag),
    Paths,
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

pub struct ScanJob<'a> {
    pub options: &'a Options,
    pub discovery: Option<Discovery>,
    pub queue: AgentQueue<PortRead>,
    /// No counter is asked for until these are known.
    pub paths: &'a mut Option<Paths>,
    pub path_request: Option<Request<Tag>>,
    pub known_nodes: usize,
    pub on_progress: &'a dyn Fn(Progress),
}

impl Job for ScanJob<'_> {
    type Tag = Tag;

    fn feed(&mut self, engine: &mut Engine<Tag>) {
        if let Some(request) = self.path_request.take() {
            engine.submit(request);
        }
        if let Some(discovery) = &mut self.discovery {
            discovery.feed(engine, self.paths.is_none());
            while let Some(Found { key, node, port: only }) = discovery.poll_found() {
                if discovery::is_open_to_probes(node) {
                    engine.serialise(key);
                }
                if self.options.scope.surely_includes(node) {
                    let agents = Agent::all_of(key, node, |port| {
                        let is_found = only.is_none_or(|only| only == port.number);
                        is_found.then(|| PortRead::new(node, port, self.options))
                    });
                    agents.for_each(|agent| self.queue.add(agent));
                }
            }
        }
        if let Some(paths) = self.paths {
            self.queue.feed(engine, paths);
        }
    }

    fn handle(
        &mut self,
        engine: &mut Engine<Tag>,
        time: ReadTime,
        finished: Finished<Tag>,
        response: Response,
    ) {
        match (finished.tag, &mut self.discovery) {
            (Tag::Discovery(tag), Some(discovery)) => {
                discovery.handle(engine, tag, finished.round_trip, response);
            }
            (Tag::Discovery(_), None) => {}
            (Tag::Agent(tag), _) => self.queue.handle(engine, time, tag, response),
            (Tag::Paths, _) => *self.paths = Some(Paths::from_response(&response)),
        }
    }

    fn tell_progress(&self) {
        (self.on_progress)(Progress {
            nodes: self.discovery.as_ref().map_or(self.known_nodes, Discovery::node_count),
            ports: self.queue.ports,
            ports_read: self.queue.ports_done,
        });
    }
}
