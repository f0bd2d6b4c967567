//! Asks the nodes of a finished discovery by directed route, which works whatever the LIDs and the
//! forwarding tables are.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::PortKeys;
use super::driver::{Driver, Halt, Job, Response, attribute};
use super::origin::Origin;
use crate::engine::{Engine, Finished, NodeKey, Request, RetryPolicy};
use crate::model::{Guid, PortId, ReadTime, Scan};
use crate::transport::Address;
use crate::wire::{Query, Route, SmpAttribute};

/// The directed routes from one local port to every node of its subnet.
pub struct Directed<'a> {
    pub scan: &'a Scan,
    pub driver: &'a mut Driver,
    keys: &'a PortKeys,
    local: PortId,
    /// The routes to the switches and to the local node.
    routes: FxHashMap<Guid, Route>,
}

impl<'a> Directed<'a> {
    pub fn new(
        scan: &'a Scan,
        origin: &Origin,
        driver: &'a mut Driver,
        keys: &'a PortKeys,
    ) -> Self {
        let local = PortId { node: origin.node.guid, port: origin.node.local_port };
        let mut routes = FxHashMap::from_iter([(local.node, Route::LOCAL)]);
        let mut queue = VecDeque::from_iter(scan.node(local.node).map(|node| (node, Route::LOCAL)));
        while let Some((node, route)) = queue.pop_front() {
            for port in node.ports.iter().filter(|it| node.is_switch() || it.number == local.port) {
                let far = port.peer.filter(|far| !routes.contains_key(&far.node));
                let far = far.and_then(|far| scan.node(far.node)).filter(|far| far.is_switch());
                if let Some((far, route)) = far.zip(route.then(port.number)) {
                    routes.insert(far.guid, route);
                    queue.push_back((far, route));
                }
            }
        }
        Self { scan, driver, keys, local, routes }
    }

    /// The route to a port. An adapter does not forward packets, so its route ends at the port that is asked
    /// about.
    fn route(&self, id: PortId) -> Option<Route> {
        if self.scan.node(id.node)?.is_switch() || id == self.local {
            return self.routes.get(&id.node).copied();
        }
        let far = self.scan.peer_of(id)?;
        let forwards = far == self.local || self.scan.node(far.node)?.is_switch();
        self.routes.get(&far.node).filter(|_| forwards)?.then(far.port)
    }

    pub fn reaches(&self, id: PortId) -> bool {
        self.route(id).is_some()
    }

    /// Sends all the `questions` concurrently, and calls `take` with the index and the answer of each.
    pub fn ask(
        &mut self,
        questions: &[(PortId, SmpAttribute)],
        mut take: impl FnMut(usize, Result<&[u8], String>),
    ) -> Result<(), Halt> {
        let mut requests = Vec::new();
        for (tag, &(id, attribute)) in questions.iter().enumerate() {
            let Some(route) = self.route(id) else {
                take(tag, Err("no directed route reaches it".to_owned()));
                continue;
            };
            requests.push(Request {
                query: Query::Directed(route, attribute),
                address: Address::DIRECTED,
                node: self.scan.node_index(id.node).map(NodeKey),
                retry: RetryPolicy::Full,
                key: self.scan.addressed(id).and_then(|port| self.keys.of(port.guid)),
                tag,
            });
        }
        self.driver.run(&mut Batch { requests: requests.into_iter(), take })
    }

    /// The answers in the order of the questions, each as `parse` reads it.
    pub fn answers<T, E: Into<String>>(
        &mut self,
        questions: &[(PortId, SmpAttribute)],
        parse: impl Fn(&[u8]) -> Result<T, E>,
    ) -> Result<Vec<Result<T, String>>, Halt> {
        let mut answers = Vec::from_iter(questions.iter().map(|_| Err(String::new())));
        self.ask(questions, |index, data| {
            answers[index] = data.and_then(|it| parse(it).map_err(Into::into))
        })?;
        Ok(answers)
    }

    /// Waits one second, so that the subnet manager can finish a handover or a rerouting that is under way.
    pub fn let_manager_finish(&mut self) -> Result<(), Halt> {
        let end = self.driver.transport.now().checked_add(std::time::Duration::from_secs(1));
        self.driver.wait_until(end)
    }
}

struct Batch<F> {
    requests: std::vec::IntoIter<Request<usize>>,
    take: F,
}

impl<F: FnMut(usize, Result<&[u8], String>)> Job for Batch<F> {
    type Tag = usize;

    fn feed(&mut self, engine: &mut Engine<usize>) {
        while engine.wants_smp()
            && let Some(request) = self.requests.next()
        {
            engine.submit(request);
        }
    }

    fn handle(
        &mut self,
        _: &mut Engine<usize>,
        _: ReadTime,
        finished: Finished<usize>,
        response: Response,
    ) {
        (self.take)(finished.tag, attribute(&response));
    }
}
