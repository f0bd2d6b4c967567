//! Rediscovery from hints: follows the links that an earlier scan found, and asks only about what is in
//! doubt.
//!
//! PortInfo is read at one end of a link. If that end is unchanged, the far end is assumed to be unchanged
//! too. Any other link is probed, and discovery goes on from there as if there were no hints.

use super::map::PortRef;
use super::queue::{Step, Task};
use super::{Discovery, NodeProgress};
use crate::model::{Link, Node, Port, PortId, PortNumber, ProblemKind, Speed};
use crate::sweep::driver::{Response, attribute};
use crate::wire::PortInfo;

impl<'a> Discovery<'a> {
    /// Finds out where a port leads: from the hints if nothing contradicts them, and otherwise by a probe.
    pub(super) fn follow(&mut self, exit: PortRef) {
        if !self.map.is_unexplored(exit) {
            return;
        }
        let id = self.map.id(exit);
        let Some((node, port)) = self.known_far_end(exit) else {
            let was_dead_end =
                self.hints.port(id).is_some_and(|it| it.link.is_up() && it.peer.is_none());
            return match was_dead_end && !self.hints.asks(id) {
                true => self.give_up_waiting(exit),
                false => self.schedule(Task { at: exit, step: Step::Probe, chained: false }, false),
            };
        };
        if self.map.index(node.guid).is_some() || !self.hints.asks_switch(node) {
            return self.join(exit, (node, port), None);
        }
        let waiting = self.confirming.entry(node.guid).or_default();
        waiting.push(exit);
        if waiting.len() == 1 {
            self.schedule(Task { at: exit, step: Step::Confirm, chained: false }, false);
        }
    }

    /// Handles the PortInfo of port 0 of the switch behind `exit`. The link is accepted if the LID is the
    /// expected one, and is probed otherwise. `response` is `None` if the request was not sent.
    pub(super) fn take_confirmation(&mut self, exit: PortRef, response: Option<&Response>) {
        let info = response.and_then(|it| PortInfo::parse(attribute(it).ok()?).ok());
        let is_there = |(_, port): &(&Node, &Port)| {
            port.lid.is_unicast() && info.is_some_and(|it| it.lid == port.lid)
        };
        match self.known_far_end(exit).filter(is_there) {
            Some(far) if self.map.is_unexplored(exit) => self.join(exit, far, info),
            _ => self.schedule(Task { at: exit, step: Step::Probe, chained: false }, true),
        }
        let far = self.hints.port(self.map.id(exit)).and_then(|port| port.peer);
        let waiting = far.and_then(|far| self.confirming.remove(&far.node));
        self.exits.extend(waiting.into_iter().flatten().filter(|&other| other != exit));
    }

    /// The PortInfo request for the next port of a known switch that the hints want read and that is still
    /// unread.
    pub(super) fn next_to_confirm(&self, after: PortRef) -> Option<Task> {
        let node = &self.map.nodes[after.node];
        let mut later = node.ports.iter().skip_while(|port| port.number <= after.port);
        let port =
            later.find(|it| it.link == Link::UNKNOWN && self.hints.asks(node.port_id(it)))?;
        Some(Task {
            at: PortRef { port: port.number, ..after },
            step: Step::PortInfo,
            chained: true,
        })
    }

    /// Copies the earlier scan's discovery problems, except for the nodes and ports that were asked again.
    pub(super) fn keep_known_gaps(&mut self) {
        let stands = |node, port: Option<PortNumber>| {
            let Some(index) = self.map.index(node) else { return false };
            match port {
                Some(port) if self.hints.asks(PortId { node, port }) => false,
                Some(port) if self.dead_ends.contains(&PortRef { node: index, port }) => true,
                _ => self.progress[index].is_known,
            }
        };
        let gaps = self.hints.scan.problems.iter().filter(|it| it.kind == ProblemKind::Discovery);
        let kept = Vec::from_iter(
            gaps.filter(|it| it.node.is_none_or(|node| stands(node, it.port))).cloned(),
        );
        self.problems.extend(kept);
    }

    /// Where the hints say that a port leads. `None` if this scan contradicts them, or the link must be
    /// probed.
    fn known_far_end(&self, exit: PortRef) -> Option<(&'a Node, &'a Port)> {
        let (id, now) = (self.map.id(exit), self.map.port(exit)?);
        let before = self.hints.port(id).filter(|it| (it.lid, it.link) == (now.lid, now.link))?;
        let (node, far) = self.hints.scan.peer(before).filter(|(_, far)| far.peer == Some(id))?;
        let entry = self.map.index(node.guid).map(|node| PortRef { node, port: far.number });
        let fits = entry.is_none_or(|entry| {
            let met = &self.map.nodes[entry.node];
            let is_free =
                |port: &Port| port.peer.is_none() && [Link::UNKNOWN, far.link].contains(&port.link);
            (met.kind, met.port_count) == (node.kind, node.port_count)
                && met.port(entry.port).is_none_or(is_free)
        });
        (fits && !self.hints.must_probe(id) && !self.hints.must_probe(node.port_id(far)))
            .then_some((node, far))
    }

    /// Adds the link from `exit` to a known port. `management` is what its switch said of port 0.
    fn join(&mut self, exit: PortRef, (node, port): (&Node, &Port), management: Option<PortInfo>) {
        let met = self.map.index(node.guid);
        let entry = PortRef {
            node: met.unwrap_or_else(|| self.add_known(node, management)),
            port: port.number,
        };
        let was_cut_off = met.is_some() && node.is_switch() && self.map.route(entry).is_none();
        if self.map.port(entry).is_none() {
            let own = self.map.port_mut(entry);
            (own.guid, own.lid, own.settings) = (port.guid, port.lid, port.settings.lasting());
            self.found.push_back(entry);
        }
        self.map.port_mut(entry).link = port.link;
        self.map.link(exit, entry);
        if was_cut_off {
            self.unpark();
        }
        if met.is_none() && node.is_switch() {
            self.begin_known_switch(entry.node);
        }
        self.hand_over_if_explored(exit.node);
        self.hand_over_if_explored(entry.node);
    }

    fn add_known(&mut self, known: &Node, management: Option<PortInfo>) -> usize {
        let mut node = Node { alias: None, ..known.with_ports(Vec::new()) };
        if let Some(first) = known.ports.first().filter(|_| known.is_switch()) {
            let blank =
                |number| Port { guid: first.guid, lid: first.lid, ..Port::new(PortNumber(number)) };
            let own =
                known.port(PortNumber::MANAGEMENT).map(|it| Port { link: it.link, ..blank(0) });
            node.ports = own.into_iter().chain((1..=known.port_count).map(blank)).collect();
            node.ports.iter_mut().zip(management).for_each(|(first, info)| info.add_address(first));
        }
        let advertises_extended_speeds = match management {
            Some(info) => info.capabilities.has_extended_speeds(),
            None => known.ports.iter().any(|it| it.link.supported.best_speed() >= Some(Speed::Fdr)),
        };
        let (is_known, named) = (true, true);
        self.progress.push(NodeProgress {
            is_known,
            named,
            management,
            advertises_extended_speeds,
            ..NodeProgress::default()
        });
        self.map.add(node)
    }

    /// Starts on a switch that the hints know. The links of the ports that need no PortInfo are copied from
    /// the hints, and the first of the other ports is asked.
    fn begin_known_switch(&mut self, node: usize) {
        let first = PortRef { node, port: PortNumber::MANAGEMENT };
        for port in (1..=self.map.nodes[node].port_count).map(PortNumber) {
            let (at, id) = (PortRef { node, port }, PortId { port, ..self.map.id(first) });
            if let Some(known) = self.hints.port(id).filter(|_| !self.hints.asks(id)) {
                self.map.port_mut(at).link = known.link;
                self.exits.push_back(at);
            }
        }
        match self.next_to_confirm(first) {
            Some(task) => self.schedule(task, false),
            None => self.end_description(first),
        }
    }
}
