//! Plays the little language of `fixtures/diagnosis`, which its README describes.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::config::{ignore, thresholds};
use crate::view::{Alert, View};

use crate::import;
use crate::model::*;
use crate::pipeline::{Pipeline, Show};
use crate::schema::{self, Layout, SavedScan};
use crate::sweep::Scope;

/// A fabric, what happened to it so far, and how it is to be judged.
pub struct Story {
    pub scan: Scan,
    pub policy: Policy,
    baseline: Option<SavedScan>,
    /// The file that the scan was saved to, once it is that file alone which is judged.
    shown: Option<SavedScan>,
    alert: Alert,
    accept: Vec<Selector>,
    measures: bool,
    scope: Scope,
    cleared: Vec<PortId>,
    reports_cables: bool,
    has_memory: bool,
    /// The node from which every other must be reached, if that matters.
    scanner: Option<Guid>,
}

const CABLES: &str = "leaf1:1 node1:1, leaf1:2 node2:1, leaf2:1 node3:1, leaf2:2 node4:1, \
    leaf1:5 spine1:1, leaf1:6 spine2:1, leaf2:5 spine1:2, leaf2:6 spine2:2, leaf1:8 sharp1:1";

fn guid(name: &str) -> Guid {
    let (family, number) = name.split_at(name.len() - 1);
    let families = ["node", "sharp", "leaf", "spine"];
    let family = families.iter().position(|it| *it == family).expect(name) as u64;
    Guid((family + 1) * 0x100 + number.parse::<u64>().expect(name))
}

/// Reads `leaf1:3`.
pub fn port_id(text: &str) -> PortId {
    let (name, port) = text.split_once(':').expect(text);
    PortId { node: guid(name), port: PortNumber(port.parse().expect(text)) }
}

fn abilities(width: &str, speed: &str) -> Abilities {
    let (width, speed) = (Width::from_name(width).unwrap(), Speed::from_name(speed).unwrap());
    Abilities::new(
        Width::KNOWN.iter().copied().filter(|it| *it <= width),
        Speed::KNOWN.iter().copied().filter(|it| *it <= speed),
    )
}

impl Story {
    /// The healthy fabric, after the steps in `text`.
    pub fn of(text: &str) -> Self {
        let (policy, baseline, shown, alert, accept, measures, scope, cleared) = Default::default();
        let scan = Scan { asked_for: CounterSet::OPTIONAL, ..Scan::default() };
        let mut story = Self {
            scan,
            policy,
            baseline,
            shown,
            alert,
            accept,
            measures,
            scope,
            cleared,
            reports_cables: true,
            has_memory: true,
            scanner: None,
        };
        CABLES.split(", ").for_each(|cable| story.step(&format!("plug {cable}")));
        text.lines().for_each(|line| story.step(line));
        story
    }

    pub fn check(&self) -> View {
        let mut pipeline = Pipeline::new(self.policy.clone(), Default::default());
        (pipeline.alert, pipeline.accept) = (self.alert, self.accept.clone());
        if !self.reports_cables {
            (pipeline.lists_only_ports, pipeline.alert) = (true, Alert::Open);
        }
        if let Some(shown) = &self.shown {
            pipeline.resume(shown.clone());
            pipeline.unstated.expected = self.policy.expected.is_none();
            pipeline.inherit_policy();
            return pipeline.show(Show { scope: self.scope.clone(), ..Show::default() }).unwrap();
        }
        if self.has_memory {
            pipeline.resume(self.baseline.clone().unwrap_or_default());
        }
        let mut scan = self.scan.clone();
        pipeline.select(&mut scan, &self.scope).unwrap();
        pipeline.check(scan, self.measures).unwrap()
    }

    /// The checked scan, written to a file and read back.
    pub fn saved(&self) -> SavedScan {
        let (mut checked, mut file) = (self.check(), Vec::new());
        for &id in &self.cleared {
            let counters = [CounterSet::ERRORS, CounterSet::EMPTY];
            checked.state.note_clearing(id, counters);
        }
        if checked.alert == Alert::Changes {
            checked.told().acknowledge(&mut checked.state);
        }
        schema::render(&checked, Layout::Lines, &mut file).unwrap();
        import::parse(&file).unwrap()
    }

    /// Makes the links of `scan` the expected ones.
    pub fn expect(&mut self, scan: &Scan) {
        self.policy.expected = Some(Expected::of_scan(scan));
    }

    pub fn step(&mut self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        match words[..] {
            [] => {}
            ["later", seconds] => self.later(SignedDuration::from_secs(seconds.parse().unwrap())),
            ["expect"] => self.expect(&self.scan.clone()),
            ["plan", ref rows @ ..] => {
                let rows = rows.join(" ").replace("; ", "\n");
                let text =
                    format!("from,from_port,to,to_port,cable,from_rack,to_rack,rate\n{rows}");
                let plan = crate::config::plan::parse(&text).unwrap();
                self.policy.expected = Some(Expected::Plan(plan.into()));
            }
            ["device", name, id] => {
                let index = self.scan.node_index(guid(name)).unwrap();
                self.scan.nodes[index].device_id = u16::from_str_radix(id, 16).unwrap();
            }
            ["chassis", ref names @ ..] => {
                let is_named = |node: &&mut Node| names.iter().any(|it| guid(it) == node.guid);
                self.scan.nodes.iter_mut().filter(is_named).for_each(|it| it.system_guid = Guid(1));
            }
            ["limit", text] => self.policy.limits.push(thresholds::parse_assignment(text).unwrap()),
            ["suppress", name] => self.policy.suppressed.insert(Counter::from_name(name).unwrap()),
            ["ignore", ref rule @ ..] => {
                self.policy.ignore.extend(ignore::parse(&rule.join(" ")).unwrap());
            }
            ["fail-on", name] => {
                self.policy.fail_on = Severity::from_name(name).unwrap();
            }
            ["alert", "changes"] => self.alert = Alert::Changes,
            ["alert", "open"] => self.alert = Alert::Open,
            ["accept", cable] => self.accept.push(cable.parse().unwrap()),
            ["defaults"] => self.policy = Policy::default(),
            ["seen-from", name] => self.scanner = Some(guid(name)),
            ["no-expect"] => self.policy.expected = None,
            ["manager"] => self.scan.manager = Manager::Answers,
            ["reports", what] => self.reports_cables = what == "everything",
            ["scope", word] => match NodeKind::from_name(word) {
                Some(kind) => self.scope.kinds.push(kind),
                None => self.scope.only.push(word.parse().unwrap()),
            },
            ["hosts", list] => self.scope.hosts.push(list.parse().unwrap()),
            ["alone"] => self.has_memory = false,
            ["show"] => {
                self.shown = Some(self.saved());
                (self.policy.expected, self.scope, self.alert) = Default::default();
            }
            ["measure"] => self.measures = true,
            ["no-manager"] => self.scan.manager = Manager::Missing,
            ["plug", a, b] => {
                self.plug(a, b);
                self.plug(b, a);
            }
            ["unplug", port] => self.unplug(port_id(port), Link::DOWN),
            ["silent", port] => {
                let link = self.port(port).link;
                self.unplug(port_id(port), link);
                self.problem(port, ProblemKind::Discovery);
            }
            ["unread", port] => {
                self.port(port).read = Read::Failed;
                self.problem(port, ProblemKind::Counters);
            }
            ["only", name] => self.only(guid(name)),
            ["rename", name, ref text @ ..] => {
                let index = self.scan.node_index(guid(name)).unwrap();
                self.scan.nodes[index].description = Description::new(text.join(" ").as_bytes());
            }
            ["cleared", port] => self.cleared.push(port_id(port)),
            ["rate", port, width, speed] => self.both_ends(port, |link| {
                (link.width, link.speed) = (Width::from_name(width), Speed::from_name(speed));
            }),
            ["state", port, state] => {
                self.both_ends(port, |link| link.state = PortState::from_name(state).unwrap());
            }
            ["training", port] => self.port(port).link.physical = PhysicalState::Training,
            ["supports", port, width, speed] => {
                self.port(port).link.supported = abilities(width, speed);
            }
            ["enables", port, width, speed] => {
                self.port(port).link.enabled = abilities(width, speed)
            }
            [port, ref values @ ..] => values.iter().for_each(|value| self.set(port, value)),
        }
    }

    fn port(&mut self, text: &str) -> &mut Port {
        self.scan.port_mut(port_id(text)).expect(text)
    }

    fn reading(&mut self, port: &str) -> &mut Reading {
        let now = self.scan.started;
        let port = self.port(port);
        if port.reading().is_none() {
            port.read = fresh_reading(now);
        }
        port.reading_mut()
    }

    /// `Name=5` sets both copies, `Name=5/7` each, and `Name=5/` the narrow one alone.
    fn set(&mut self, port: &str, assignment: &str) {
        let (name, values) = assignment.split_once('=').expect(assignment);
        let counter = Counter::from_name(name).expect(name);
        let (narrow, wide) = values.split_once('/').unwrap_or((values, values));
        let counters = &mut self.reading(port).counters;
        counters.set_narrow(counter, narrow.parse().expect(assignment));
        if !wide.is_empty() {
            counters.set_wide(counter, wide.parse().expect(assignment));
        }
    }

    fn both_ends(&mut self, port: &str, change: impl Fn(&mut Link)) {
        let peer = self.port(port).peer.unwrap();
        change(&mut self.port(port).link);
        change(&mut self.scan.port_mut(peer).unwrap().link);
    }

    fn problem(&mut self, port: &str, kind: ProblemKind) {
        self.scan.problems.push(Problem::at_port(port_id(port), kind, "no reply"));
    }

    fn plug(&mut self, near: &str, far: &str) {
        let (id, now) = (port_id(near), self.scan.started);
        if self.scan.node(id.node).is_none() {
            self.scan.nodes.push(new_node(near.split(':').next().unwrap(), now));
            self.scan.sort();
        }
        let index = self.scan.node_index(id.node).unwrap();
        let port = self.scan.nodes[index].port_or_insert(id.port);
        let all = abilities("4x", "HDR");
        let link = Link::active(Some(Width::X4), Some(Speed::Hdr));
        (port.link, port.peer) =
            (Link { supported: all, enabled: all, ..link }, Some(port_id(far)));
        (port.guid, port.lid) = (id.node, Lid(id.node.0 as u16));
        self.reading(near);
    }

    /// A node that loses its last link can no longer be found.
    fn unplug(&mut self, id: PortId, link: Link) {
        let peer = self.scan.port(id).and_then(|(_, port)| port.peer).unwrap();
        for end in [id, peer] {
            let port = self.scan.port_mut(end).unwrap();
            (port.link, port.peer) = (link, None);
        }
        self.scan.nodes.retain(|node| node.ports.iter().any(|port| port.peer.is_some()));
        if let Some(scanner) = self.scanner.and_then(|guid| self.scan.node(guid)) {
            let reached = crate::graph::hops_from(&self.scan, scanner);
            let is_reached =
                |port: &Port| port.peer.is_some_and(|far| reached.contains_key(&far.node));
            self.scan.nodes.retain(|node| {
                node.ports.iter().any(is_reached) || reached.contains_key(&node.guid)
            });
        }
    }

    /// Leaves what a saved scan of one node holds.
    fn only(&mut self, guid: Guid) {
        self.scan.coverage = Coverage::Partial;
        for node in self.scan.nodes.iter_mut().filter(|node| node.guid != guid) {
            for port in &mut node.ports {
                (port.scope, port.read) = (PortScope::Out, Read::None);
            }
        }
    }

    /// Does what `--since F --save F` does, and moves the clock on.
    fn later(&mut self, time: SignedDuration) {
        self.baseline = Some(self.saved());
        (self.scope, self.accept, self.shown) = Default::default();
        self.pass(time);
    }

    /// Moves the clock on, and reads every port again.
    pub fn pass(&mut self, time: SignedDuration) {
        self.scan.started += time;
        self.scan.problems.clear();
        self.scan.coverage = Coverage::Whole;
        self.cleared.clear();
        let now = self.scan.started;
        for port in self.scan.nodes.iter_mut().flat_map(|node| &mut node.ports) {
            port.scope = PortScope::In;
            match &mut port.read {
                Read::Ok(reading) => Arc::make_mut(reading).at = now.into(),
                unread => *unread = fresh_reading(now),
            }
        }
    }
}

impl Port {
    /// For tests, which write scans by hand.
    pub fn reading_mut(&mut self) -> &mut Reading {
        let Read::Ok(reading) = &mut self.read else { panic!("the port was not read") };
        Arc::make_mut(reading)
    }
}

fn new_node(name: &str, now: jiff::Timestamp) -> Node {
    let is_switch = name.starts_with("leaf") || name.starts_with("spine");
    let (kind, ports) = if is_switch { (NodeKind::Switch, 8) } else { (NodeKind::Adapter, 1) };
    let mut node = Node::new(guid(name), kind, ports);
    node.description = Description::new(name.as_bytes());
    node.device_id = if name.starts_with("sharp") { 0xCF09 } else { 0 };
    for number in 1..=ports {
        let port = node.port_or_insert(PortNumber(number));
        (port.link, port.read) = (Link::DOWN, fresh_reading(now));
    }
    node
}

fn fresh_reading(now: jiff::Timestamp) -> Read {
    let mut reading = Reading::new(now, Capabilities::default());
    for counter in (CounterSet::ERRORS | CounterSet::TRAFFIC).iter() {
        reading.counters.set_narrow(counter, 0);
    }
    Read::Ok(reading.into())
}
