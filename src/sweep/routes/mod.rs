//! Reads forwarding tables: all of them, or the entries along a few routes.

mod walk;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::directed::Directed;
use super::driver::Halt;
use super::physical::VENDORS;
use crate::model::{
    Break, Guid, Lid, Node, Outcome, PortId, PortNumber, Problem, ProblemKind, RouteFault, Routing,
    Trace,
};
use crate::wire::{
    LIDS_IN_A_BLOCK, Malformed, NO_ROUTE, SmpAttribute, SwitchInfo, has_private_tables, is_adaptive,
};
use walk::{Hop, Switches};

type Block = [u8; LIDS_IN_A_BLOCK as usize];

/// How many switches are asked whether they route adaptively. A few are enough, since the subnet manager
/// configures them all alike.
const ASKED_FOR_ROUTING: usize = 8;

/// What the tables of one subnet have shown.
#[derive(Default)]
pub struct Found {
    pub routing: Routing,
    pub faults: Vec<RouteFault>,
    /// For each port, how many adapters' LIDs are routed out of it.
    pub loads: Vec<(PortId, u16)>,
    pub problems: Vec<Problem>,
}

/// Reads blocks of forwarding tables.
struct Tables<'a, 'b> {
    directed: &'b mut Directed<'a>,
    /// For each switch that was asked, its LinearFDBTop, or the reason why its table cannot be read.
    tops: FxHashMap<Guid, Result<Lid, String>>,
}

fn own_port(switch: Guid) -> PortId {
    PortId { node: switch, port: PortNumber::MANAGEMENT }
}

impl Tables<'_, '_> {
    /// One block of each of these switches. It is `None` where the switch does not give it.
    fn read(&mut self, switches: &[Guid], block: u16) -> Result<Vec<Option<Block>>, Halt> {
        let new = switches.iter().filter(|it| !self.tops.contains_key(it));
        let new = Vec::from_iter(new.map(|&it| (own_port(it), SmpAttribute::SwitchInfo)));
        let tops =
            self.directed.answers(&new, |data| SwitchInfo::parse(data).map(|it| it.highest_lid))?;
        self.tops.extend(new.iter().map(|(id, _)| id.node).zip(tops));

        let (first, mut blocks) = (block * LIDS_IN_A_BLOCK, vec![None; switches.len()]);
        let (mut asked, mut questions) = (Vec::new(), Vec::new());
        for (index, switch) in switches.iter().enumerate() {
            let Ok(top) = self.tops[switch] else { continue };
            blocks[index] = Some([NO_ROUTE; _]);
            if first <= top.0 {
                asked.push((index, usize::from(top.0 - first) + 1));
                questions.push((own_port(*switch), SmpAttribute::ForwardingTable(block)));
            }
        }
        self.directed.ask(&questions, |place, answer| {
            let (index, valid) = asked[place];
            match answer {
                Ok(data) => blocks[index]
                    .iter_mut()
                    .flatten()
                    .zip(data)
                    .take(valid)
                    .for_each(|(to, from)| *to = *from),
                Err(cause) => {
                    blocks[index] = None;
                    self.tops.insert(switches[index], Err(cause));
                }
            }
        })?;
        Ok(blocks)
    }

    fn routing<'n>(&mut self, switches: impl Iterator<Item = &'n Node>) -> Result<Routing, Halt> {
        let (ours, others): (Vec<_>, Vec<_>) =
            switches.partition(|it| VENDORS.contains(&it.vendor_id));
        let mut ask = |attribute, parse: fn(&[u8]) -> Result<bool, Malformed>| {
            let asked = ours.iter().step_by(ours.len().div_ceil(ASKED_FOR_ROUTING).max(1));
            self.directed
                .answers(&Vec::from_iter(asked.map(|it| (own_port(it.guid), attribute))), parse)
        };
        let adaptive = ask(SmpAttribute::AdaptiveRoutingInfo, is_adaptive)?;
        let are_all_off =
            |answers: &[Result<bool, String>]| answers.iter().all(|it| *it == Ok(false));
        Ok(if adaptive.contains(&Ok(true)) {
            Routing::Adaptive
        } else if others.is_empty()
            && are_all_off(&adaptive)
            && are_all_off(&ask(SmpAttribute::PrivateTableInfo, has_private_tables)?)
        {
            Routing::Static
        } else {
            Routing::Unknown
        })
    }
}

/// Checks that every adapter of a subnet can reach every other. Only one block of each table is
/// held at a time.
pub fn check_all(directed: &mut Directed, subnet: u8) -> Result<Found, Halt> {
    let scan = directed.scan;
    let (mut switches, mut tables) =
        (Switches::new(scan, subnet), Tables { directed, tops: FxHashMap::default() });
    let guids = Vec::from_iter(switches.nodes.iter().map(|node| node.guid));
    let mut blocks = BTreeMap::<_, Vec<_>>::new();
    for (lid, port) in switches.destinations() {
        blocks.entry(lid.0 / LIDS_IN_A_BLOCK).or_default().push((lid, port));
    }
    let mut faults = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
    for is_last_look in [false, true] {
        for (&block, destinations) in &mut blocks {
            let entries = tables.read(&guids, block)?;
            destinations.retain(|&(lid, port)| {
                let exit = |index: usize| {
                    entries[index].as_ref().map(|it| it[usize::from(lid.0 % LIDS_IN_A_BLOCK)])
                };
                let broken = switches.follow_all(port, exit, !is_last_look);
                for &(source, fault) in broken.iter().filter(|_| is_last_look) {
                    let (destinations, sources) = faults.entry(fault).or_default();
                    destinations.insert(port);
                    sources.insert(source);
                }
                !broken.is_empty()
            });
        }
        blocks.retain(|_, destinations| !destinations.is_empty());
        if !is_last_look && !blocks.is_empty() {
            // The manager may be in the middle of writing new routes.
            tables.directed.let_manager_finish()?;
            tables.tops.retain(|_, top| top.is_err());
        }
    }
    let fault = |((switch, kind, exit), (destinations, sources)): (
        (_, _, PortNumber),
        (BTreeSet<_>, BTreeSet<_>),
    )| {
        RouteFault {
            switch,
            kind,
            exit: exit.0,
            destinations: destinations.into_iter().collect(),
            sources: sources.into_iter().collect(),
        }
    };
    let problem = |(&node, top): (&Guid, &Result<Lid, String>)| {
        let message = format!("forwarding table: {}", top.as_ref().err()?);
        Some(Problem { node: Some(node), port: None, kind: ProblemKind::Details, message })
    };
    Ok(Found {
        problems: tables.tops.iter().filter_map(problem).collect(),
        routing: tables.routing(switches.nodes.iter().copied())?,
        faults: faults.into_iter().map(fault).collect(),
        loads: switches.loads(),
    })
}

/// Follows the route between each pair of ports, from the first to the second.
pub fn trace(
    directed: &mut Directed,
    pairs: &[[PortId; 2]],
) -> Result<(Vec<Trace>, Routing), Halt> {
    let scan = directed.scan;
    let mut tracer = Tracer {
        tables: Tables { directed, tops: FxHashMap::default() },
        blocks: FxHashMap::default(),
    };
    let mut traces: Vec<_> =
        pairs.iter().map(|&ends| tracer.follow(ends)).collect::<Result<_, _>>()?;
    let is_broken = |trace: &Trace| matches!(trace.outcome, Outcome::Breaks(_));
    if traces.iter().any(is_broken) {
        tracer.tables.directed.let_manager_finish()?;
        (tracer.tables.tops, tracer.blocks) = Default::default();
        for trace in traces.iter_mut().filter(|it| is_broken(it)) {
            *trace = tracer.follow(trace.ends)?;
        }
    }
    let passed = BTreeSet::from_iter(tracer.tables.tops.keys().copied());
    let routing = tracer.tables.routing(passed.into_iter().filter_map(|guid| scan.node(guid)))?;
    Ok((traces, routing))
}

struct Tracer<'a, 'b> {
    tables: Tables<'a, 'b>,
    blocks: FxHashMap<(Guid, u16), Option<Block>>,
}

impl Tracer<'_, '_> {
    fn exit(&mut self, switch: Guid, Lid(lid): Lid) -> Result<Option<u8>, Halt> {
        let key = (switch, lid / LIDS_IN_A_BLOCK);
        if !self.blocks.contains_key(&key) {
            self.blocks.insert(key, self.tables.read(&[switch], key.1)?[0]);
        }
        Ok(self.blocks[&key].map(|block| block[usize::from(lid % LIDS_IN_A_BLOCK)]))
    }

    fn follow(&mut self, ends @ [from, to]: [PortId; 2]) -> Result<Trace, Halt> {
        let scan = self.tables.directed.scan;
        let mut links = Vec::new();
        let lid = scan.addressed(to).map_or(Lid(0), |port| port.lid);
        let mut here = from;
        let outcome = loop {
            let (Some(node), true) = (scan.node(here.node), lid.is_unicast()) else {
                break Outcome::Unknown(format!("{} has no LID", scan.port_label(to)));
            };
            let exit =
                if node.is_switch() { self.exit(node.guid, lid)? } else { Some(here.port.0) };
            let Some(exit) = exit.map(PortNumber) else {
                break Outcome::Unknown(format!(
                    "{} does not give its forwarding table",
                    node.label()
                ));
            };
            let fault = |switch, kind, exit: PortNumber| {
                let first = links
                    .first()
                    .map_or(from, |link: &[PortId; 2]| link[usize::from(from.port.0 > 0)]);
                Outcome::Breaks(RouteFault {
                    switch,
                    kind,
                    exit: exit.0,
                    destinations: vec![to],
                    sources: vec![first.node],
                })
            };
            match walk::hop(scan, node, exit, to) {
                Hop::Arrives => {
                    links.extend(
                        scan.peer_of(PortId { port: exit, ..here })
                            .map(|far| [PortId { port: exit, ..here }, far]),
                    );
                    break Outcome::Arrives;
                }
                Hop::Breaks(_) | Hop::Unknown if !node.is_switch() => {
                    break Outcome::Unknown(format!(
                        "{} has no active link to the rest of the subnet",
                        scan.port_label(here)
                    ));
                }
                Hop::Unknown => {
                    break Outcome::Unknown(format!(
                        "nothing is known of what lies behind {}",
                        scan.port_label(PortId { port: exit, ..here })
                    ));
                }
                Hop::Breaks(kind) => break fault(node.guid, kind, exit),
                Hop::Switch(far) => {
                    let near = PortId { port: exit, ..here };
                    if let Some(start) = links.iter().position(|link| link[0].node == far.node) {
                        let ring = links[start..].iter().map(|link| link[0]).chain([near]);
                        let culprit = walk::culprit(scan, Vec::from_iter(ring), to);
                        let outcome = fault(culprit.node, Break::Loop, culprit.port);
                        links.push([near, far]);
                        break outcome;
                    }
                    links.push([near, far]);
                    here = far;
                }
            }
        };
        Ok(Trace { ends, links, outcome })
    }
}
