//! For tests: a small subnet whose scans are written by hand, and the rounds that they make.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;

use crate::check::Policy;
use crate::model::*;
use crate::pipeline::Pipeline;
use crate::pipeline::monitor::{Monitor, Periods, Round};
use crate::schema::{self, Layout};
use crate::view::View;

pub const PERIODS: Periods =
    Periods { interval: Duration::from_secs(2), rediscovery: Duration::from_secs(60) };

/// Host `n`, from 1, has GUID `n` and hangs on port `n` of the switch.
pub struct Story {
    pub scan: Scan,
    monitor: Monitor,
}

pub fn pipeline() -> Pipeline {
    Pipeline::new(Policy::default(), Default::default())
}

pub fn switch(port: u8) -> PortId {
    PortId { node: Guid(0x100), port: PortNumber(port) }
}

pub fn host(number: u8) -> PortId {
    PortId { node: Guid(number.into()), port: PortNumber(1) }
}

impl Story {
    pub fn new(hosts: &[&str]) -> Self {
        let started = "2026-01-31T08:00:00Z".parse().unwrap();
        let open = Box::new(|_: &crate::state::State| Err(anyhow!("a story has no local port")));
        let monitor = Monitor::new(open, pipeline(), PERIODS, Arc::default());
        let mut story = Self { scan: Scan { started, ..Scan::default() }, monitor };
        story.add_node(switch(1), NodeKind::Switch, "leaf01");
        (1..).zip(hosts).for_each(|(number, name)| story.plug(number, name));
        story
    }

    fn add_node(&mut self, id: PortId, kind: NodeKind, name: &str) {
        let description = Description::new(name.as_bytes());
        self.scan.nodes.push(Node { description, ..Node::new(id.node, kind, 40) });
        self.scan.sort();
    }

    pub fn plug(&mut self, number: u8, name: &str) {
        self.add_node(host(number), NodeKind::Adapter, name);
        for (near, far) in [(switch(number), host(number)), (host(number), switch(number))] {
            let mut reading = Reading::new(self.scan.started, Capabilities::default());
            CounterSet::ALL.iter().for_each(|counter| reading.counters.set_wide(counter, 0));
            let index = self.scan.node_index(near.node).unwrap();
            let port = self.scan.nodes[index].port_or_insert(near.port);
            port.link = Link::active(Some(Width::X4), Some(Speed::Hdr));
            (port.peer, port.lid) = (Some(far), Lid(near.node.0 as u16));
            if port.reading().is_none() {
                port.read = Read::Ok(reading.into());
            }
        }
    }

    pub fn unplug(&mut self, number: u8) {
        self.scan.nodes.retain(|node| node.guid != host(number).node);
        let port = self.port(switch(number));
        (port.peer, port.link) = (None, Link::DOWN);
    }

    pub fn port(&mut self, id: PortId) -> &mut Port {
        self.scan.port_mut(id).unwrap()
    }

    /// A negative amount resets the counter.
    pub fn add(&mut self, id: PortId, counter: Counter, amount: i64) {
        let counters = &mut self.port(id).reading_mut().counters;
        let value = counters.get(counter).unwrap_or(0).saturating_add_signed(amount);
        match counter.spec().wide {
            Some(_) => counters.set_wide(counter, value),
            None => counters.set_narrow(counter, value),
        }
    }

    pub fn silence(&mut self, id: PortId) {
        self.port(id).read = Read::Failed;
        let problem = Problem::at_port(id, ProblemKind::Counters, "no reply after 3 tries");
        self.scan.problems.push(problem);
    }

    /// The scan as it stands, checked against the last round. Then one interval passes.
    fn next_check(&mut self) -> View {
        let checked = self.monitor.pipeline.clone().check(self.scan.clone(), false).unwrap();
        self.scan.started += PERIODS.interval;
        for port in self.scan.nodes.iter_mut().flat_map(|node| &mut node.ports) {
            if let Read::Ok(reading) = &mut port.read {
                Arc::make_mut(reading).at = self.scan.started.into();
            }
        }
        checked
    }

    pub fn round(&mut self) -> Round {
        let checked = self.next_check();
        self.monitor.pipeline.resume(checked.state.clone());
        self.monitor.conclude(Ok(checked))
    }

    /// Saves a round, and goes on from that file as a new process would.
    pub fn restart(&mut self) {
        let mut file = Vec::new();
        schema::render(&self.round().checked, Layout::Lines, &mut file).unwrap();
        self.monitor = Self::new(&[]).monitor;
        self.monitor.pipeline.resume(crate::import::parse(&file).unwrap());
    }

    pub fn failed_round(&mut self, cause: &'static str) -> Round {
        self.next_check();
        self.monitor.conclude(Err(anyhow!(cause)))
    }
}
