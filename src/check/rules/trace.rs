//! Follows symptoms through switches: damage back to its origin, and waiting on to its cause.
//!
//! Each table is built once, on first use, so the work grows only with the number of ports.

use std::collections::VecDeque;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{End, NOTABLE_WAITING};
use crate::check::Checked;
use crate::model::Counter::{LinkDowned, ReceiveErrors, RemotePhysicalErrors, SymbolErrors};
use crate::model::{Guid, Node, Port, PortId};

/// More switches than any route crosses. Waiting can go round in a circle.
const LONGEST_ROUTE: usize = 8;

pub struct Traces<'a> {
    checked: &'a Checked,
    /// For each switch, the two ports most likely to have damaged what it sends.
    origins: OnceLock<FxHashMap<Guid, Vec<End<'a>>>>,
    /// For each switch, the port that waits most.
    slowest: OnceLock<FxHashMap<Guid, End<'a>>>,
}

impl<'a> Traces<'a> {
    pub fn new(checked: &'a Checked) -> Self {
        Self { checked, origins: OnceLock::new(), slowest: OnceLock::new() }
    }

    /// The nearest port with errors of its own from which damaged packets can have come to `port`.
    pub fn origin_of_damage(&self, port: &Port) -> Option<End<'a>> {
        origin_behind(self.origins.get_or_init(|| origins(self.checked)), port.peer?)
    }

    /// The last port downstream of `start` that waits too, or `start` itself.
    pub fn last_waiting<'e>(&self, start: End<'e>) -> End<'e>
    where
        'a: 'e,
    {
        let slowest = self.slowest.get_or_init(|| slowest_ports(self.checked));
        let next = |end: &End<'e>| {
            let peer = end.port.peer?;
            slowest.get(&peer.node).copied().filter(|next| next.id() != peer)
        };
        std::iter::successors(Some(start), next).take(LONGEST_ROUTE).last().unwrap_or(start)
    }
}

fn ends<'a>(checked: &'a Checked, node: &'a Node) -> impl Iterator<Item = End<'a>> {
    node.ports.iter().map(|port| End::unwatched(checked.view((node, port))))
}

fn switches(checked: &Checked) -> impl Iterator<Item = &Node> {
    checked.scan.nodes.iter().filter(|node| node.is_switch())
}

/// No packet leaves a switch by the port that it came in on.
fn origin_behind<'a>(origins: &FxHashMap<Guid, Vec<End<'a>>>, exit: PortId) -> Option<End<'a>> {
    origins.get(&exit.node)?.iter().copied().find(|origin| origin.id() != exit)
}

/// Spreads outward from the switches with errors of their own, along links that pass damage on.
fn origins(checked: &Checked) -> FxHashMap<Guid, Vec<End<'_>>> {
    let own_errors = |end: &End| {
        // Symbol errors beside a link-down may have hit no packet.
        let symbols =
            if end.count_today(LinkDowned) == 0 { end.count_today(SymbolErrors) } else { 0 };
        (end.count_today(ReceiveErrors), symbols)
    };
    let mut origins = FxHashMap::default();
    let mut queue = VecDeque::new();
    for switch in switches(checked) {
        let mut suspects: Vec<_> =
            ends(checked, switch).filter(|end| own_errors(end) > (0, 0)).collect();
        suspects.sort_by_key(|end| std::cmp::Reverse(own_errors(end)));
        suspects.truncate(2);
        if !suspects.is_empty() {
            origins.insert(switch.guid, suspects);
            queue.push_back(switch);
        }
    }
    while let Some(switch) = queue.pop_front() {
        for exit in ends(checked, switch) {
            let Some(entry) = exit.port.peer.and_then(|id| checked.port(id)) else { continue };
            let next = entry.node;
            let passes_on =
                next.is_switch() && End::unwatched(entry).count_today(RemotePhysicalErrors) > 0;
            if let Some(origin) = origin_behind(&origins, exit.id()).filter(|_| passes_on) {
                let known: &mut Vec<_> = origins.entry(next.guid).or_default();
                if known.len() < 2 && known.iter().all(|it: &End| it.id() != origin.id()) {
                    known.push(origin);
                    queue.push_back(next);
                }
            }
        }
    }
    origins
}

fn slowest_ports(checked: &Checked) -> FxHashMap<Guid, End<'_>> {
    let slowest = |switch| {
        (ends(checked, switch).filter_map(|end| Some((end, end.port.waiting_share()?))))
            .filter(|(_, share)| *share >= NOTABLE_WAITING)
            .max_by(|a, b| a.1.total_cmp(&b.1))
    };
    switches(checked).filter_map(|switch| Some((switch.guid, slowest(switch)?.0))).collect()
}
