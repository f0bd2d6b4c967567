//! Follows the entries for one LID through all switches at once, so that the work grows with
//! switches times LIDs and not with pairs of hosts.

use rustc_hash::FxHashMap;

use crate::graph::hops_from;
use crate::model::{Break, Guid, Lid, Node, NodeKind, PortId, PortNumber, PortState, Scan};
use crate::wire::NO_ROUTE;

/// The switch whose entry is wrong, in what way, and the port that it names.
pub type Fault = (Guid, Break, PortNumber);

/// Where a packet gets to in one step.
#[derive(Clone, Copy)]
pub enum Hop {
    Arrives,
    /// Another switch, which the packet enters by this port.
    Switch(PortId),
    Breaks(Break),
    /// Discovery did not find out where the port leads.
    Unknown,
}

/// Where a packet for `destination` gets to when `node` sends it out of `exit`.
pub fn hop(scan: &Scan, node: &Node, exit: PortNumber, destination: PortId) -> Hop {
    let port = node.port(exit).filter(|port| port.link.state == PortState::Active);
    match (exit, port.map(|port| scan.peer(port))) {
        (PortNumber(NO_ROUTE), _) => Hop::Breaks(Break::NoEntry),
        (PortNumber::MANAGEMENT, _) if node.guid == destination.node => Hop::Arrives,
        (PortNumber::MANAGEMENT, _) => Hop::Breaks(Break::WrongNode),
        (_, None) => Hop::Breaks(Break::DeadPort),
        (_, Some(None)) => Hop::Unknown,
        (_, Some(Some((far, port)))) if far.is_switch() => Hop::Switch(far.port_id(port)),
        (_, Some(Some((far, port)))) if far.port_id(port) == destination => Hop::Arrives,
        _ => Hop::Breaks(Break::WrongNode),
    }
}

/// Picks the exit port to blame for a routing loop: one that leads no nearer to the destination.
pub fn culprit(scan: &Scan, mut ring: Vec<PortId>, destination: PortId) -> PortId {
    let hops = scan.node(destination.node).map(|it| hops_from(scan, it)).unwrap_or_default();
    let gain = |exit: &PortId| {
        let [here, there] =
            [Some(*exit), scan.peer_of(*exit)].map(|it| hops.get(&it?.node).map(|&it| it as isize));
        here.zip(there).map(|(here, there)| here - there)
    };
    ring.sort_by_key(|exit| (gain(exit), *exit));
    ring.first().copied().unwrap_or(destination)
}

/// What is known of a switch while one LID is followed.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unvisited,
    OnThisWalk,
    Ends(Option<Fault>),
}

/// The switches of one subnet. The other fields refer to them by their index in `nodes`.
pub struct Switches<'a> {
    scan: &'a Scan,
    subnet: u8,
    pub nodes: Vec<&'a Node>,
    /// The switches that have a host attached.
    leaves: Vec<usize>,
    /// For each switch and port number, the switch that an active link leads to, and the routes that use it.
    ports: Vec<Vec<(Option<usize>, u16)>>,
    /// The culprit of each loop that was met, by the exits of the loop and the destination's switch.
    culprits: FxHashMap<(Vec<PortId>, Option<Guid>), PortId>,
}

fn is_host(node: &Node) -> bool {
    node.kind == NodeKind::Adapter && !node.is_aggregation_node()
}

impl<'a> Switches<'a> {
    pub fn new(scan: &'a Scan, subnet: u8) -> Self {
        let is_ours =
            |node: &&Node| node.is_switch() && node.ports.iter().any(|it| it.subnet == subnet);
        let nodes = Vec::from_iter(scan.nodes.iter().filter(is_ours));
        let far = |node: &Node, number| {
            let port =
                node.port(PortNumber(number)).filter(|it| it.link.state == PortState::Active)?;
            scan.node(port.peer?.node)
        };
        let index = |far: &Node| nodes.binary_search_by_key(&far.guid, |it| it.guid).ok();
        let ports = |node: &&Node| {
            (0..=node.port_count).map(|it| (far(node, it).and_then(index), 0)).collect()
        };
        let has_host = |&index: &usize| {
            (1..=nodes[index].port_count).any(|it| far(nodes[index], it).is_some_and(is_host))
        };
        let (leaves, ports) =
            ((0..nodes.len()).filter(has_host).collect(), nodes.iter().map(ports).collect());
        Self { scan, subnet, nodes, leaves, ports, culprits: FxHashMap::default() }
    }

    /// Every LID of every active port of a host.
    pub fn destinations(&self) -> Vec<(Lid, PortId)> {
        let ports = self.scan.all_ports().filter(|(node, port)| {
            is_host(node)
                && port.subnet == self.subnet
                && port.link.state == PortState::Active
                && port.peer.is_some()
        });
        ports.flat_map(|(node, port)| port.lids().map(|lid| (lid, node.port_id(port)))).collect()
    }

    /// Returns the leaves from which `destination` cannot be reached, each with the entry that is to blame.
    /// `exit` gives a switch's entry, if that was read. If `counts` is set, the route is added to the load of
    /// each port that it uses.
    pub fn follow_all(
        &mut self,
        destination: PortId,
        exit: impl Fn(usize) -> Option<u8>,
        counts: bool,
    ) -> Vec<(Guid, Fault)> {
        let (mut marks, mut walk, mut broken) =
            (vec![Mark::Unvisited; self.nodes.len()], Vec::new(), Vec::new());
        for place in 0..self.leaves.len() {
            let (leaf, mut here) = (self.leaves[place], self.leaves[place]);
            let fault = loop {
                match marks[here] {
                    Mark::Ends(fault) => break fault,
                    Mark::OnThisWalk => break Some(self.blame_loop(&walk, here, destination)),
                    Mark::Unvisited => marks[here] = Mark::OnThisWalk,
                }
                let number = exit(here);
                walk.push((here, PortNumber(number.unwrap_or(NO_ROUTE))));
                let Some(number) = number else { break None };
                let port = self.ports[here].get_mut(usize::from(number)).map(|(far, load)| {
                    *load = load.saturating_add(counts.into());
                    *far
                });
                match port.flatten() {
                    Some(next) => here = next,
                    None => match hop(self.scan, self.nodes[here], PortNumber(number), destination)
                    {
                        Hop::Breaks(kind) => {
                            break Some((self.nodes[here].guid, kind, PortNumber(number)));
                        }
                        _ => break None,
                    },
                }
            };
            walk.drain(..).for_each(|(passed, _)| marks[passed] = Mark::Ends(fault));
            broken.extend(fault.map(|fault| (self.nodes[leaf].guid, fault)));
        }
        broken
    }

    fn blame_loop(
        &mut self,
        walk: &[(usize, PortNumber)],
        again: usize,
        destination: PortId,
    ) -> Fault {
        let ring = walk.iter().skip_while(|(switch, _)| *switch != again);
        let mut ring = Vec::from_iter(
            ring.map(|&(switch, port)| PortId { node: self.nodes[switch].guid, port }),
        );
        ring.sort();
        let (scan, leaf) = (self.scan, self.scan.peer_of(destination).map(|far| far.node));
        let known = self.culprits.entry((ring, leaf));
        let exit = *known.or_insert_with_key(|(ring, _)| culprit(scan, ring.clone(), destination));
        (exit.node, Break::Loop, exit.port)
    }

    pub fn loads(&self) -> Vec<(PortId, u16)> {
        let of_switch = |(node, ports): (&&'a Node, &Vec<(_, u16)>)| {
            let loads = ports.iter().zip(0..=u8::MAX).skip(1);
            Vec::from_iter(loads.map(|(&(_, load), number)| {
                (PortId { node: node.guid, port: PortNumber(number) }, load)
            }))
        };
        self.nodes.iter().zip(&self.ports).flat_map(of_switch).collect()
    }
}
