//! What `iblinkinfo` and `ibqueryerrors` print, as people paste it into tickets.
//!
//! Both have port GUIDs only, so each port of an adapter becomes a node with that GUID. Neither says
//! whether it shows the whole subnet, so the scan is always incomplete.

pub mod iblinkinfo;
pub mod ibqueryerrors;
mod link;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use self::link::is_link_line;
use self::link::{FarEnd, LinkLine};
use super::{MOST_PORTS, too_many_ports};
use crate::model::{
    Coverage, Description, Guid, Lid, Node, NodeKind, Port, PortId, PortNumber, PortScope, Problem,
    ProblemKind, Scan, Source,
};

/// An adapter has no more ports than this.
const ADAPTER_PORTS: u8 = 2;
const CUT_SHORT: &str = "the line on a link is cut short or wrapped; save the output to a file instead of copying it from a terminal";

/// The nodes of a listing, and the far ends that it names.
#[derive(Default)]
struct Listing<'a> {
    nodes: BTreeMap<Guid, Node>,
    links: Vec<(PortId, FarEnd<'a>)>,
    size: usize,
}

impl<'a> Listing<'a> {
    /// A port, which is added if it is new. `is_switch` is false where the text does not say.
    fn port(&mut self, id: PortId, name: &str, is_switch: bool) -> Result<&mut Port, String> {
        self.size += 1;
        if self.size > MOST_PORTS {
            return Err(too_many_ports().cause);
        }
        let node = self.nodes.entry(id.node).or_insert_with(|| Node {
            description: Description::new(name.as_bytes()),
            ..Node::new(id.node, NodeKind::Adapter, 0)
        });
        node.port_or_insert(id.port).guid = id.node;
        node.port_count = node.port_count.max(id.port.0);
        // Only the ports of a switch share a GUID.
        if is_switch || node.ports.len() > 1 || !(1..=ADAPTER_PORTS).contains(&id.port.0) {
            node.kind = NodeKind::Switch;
        }
        Ok(node.port_or_insert(id.port))
    }

    fn add_link(
        &mut self,
        node: Guid,
        name: &str,
        is_switch: bool,
        line: LinkLine<'a>,
    ) -> Result<(), String> {
        let id = PortId { node, port: line.port };
        let port = self.port(id, name, is_switch)?;
        (port.lid, port.link) = (line.lid, line.link);
        self.links.extend(line.far.map(|far| (id, far)));
        Ok(())
    }

    /// Joins the links' ends. A far end that has no line of its own is added, out of scope.
    fn join(&mut self) -> Result<(), String> {
        // Without a subnet manager all LIDs are 0, and then nodes of one name cannot be told apart.
        let mut by_address = FxHashMap::<(Lid, String), Option<Guid>>::default();
        for node in self.nodes.values() {
            let address = (node.ports[0].lid, node.name().trim().to_owned());
            by_address.entry(address).and_modify(|guid| *guid = None).or_insert(Some(node.guid));
        }
        for (near, far) in std::mem::take(&mut self.links) {
            let listed = by_address.get(&(far.lid, far.name.to_owned())).copied();
            let stand_in = || Some(Guid::stand_in(&format!("{} {}", far.lid, far.name)));
            let Some(node) = far.guid.or_else(|| listed.unwrap_or_else(stand_in)) else { continue };
            let id = PortId { node, port: far.port };
            let known = |id: PortId| self.nodes.get(&id.node)?.port(id.port);
            let is_taken = |id| known(id).is_some_and(|port| port.peer.is_some());
            if id == near || is_taken(id) || is_taken(near) {
                continue;
            }
            let (is_new, link) = (known(id).is_none(), known(near).map(|port| port.link));
            let port = self.port(id, far.name, false)?;
            port.peer = Some(near);
            if is_new {
                (port.lid, port.link, port.scope) =
                    (far.lid, link.unwrap_or(port.link), PortScope::Out);
            }
            if let Some(node) = self.nodes.get_mut(&near.node) {
                node.port_or_insert(near.port).peer = Some(id);
            }
        }
        Ok(())
    }

    /// `gap` says what the program leaves out.
    fn finish(mut self, gap: &str) -> Result<Scan, String> {
        self.join()?;
        Ok(Scan {
            source: Source::Listing,
            coverage: Coverage::Partial,
            nodes: self.nodes.into_values().collect(),
            problems: vec![Problem::of_scan(ProblemKind::Details, gap)],
            ..Scan::default()
        })
    }
}

/// Text that was copied from a web page or a ticket has no-break spaces.
fn with_plain_spaces(text: &str) -> String {
    text.replace('\u{a0}', " ")
}

/// The name in `"leaf1"`, which may itself hold quotes.
fn name_in_quotes(text: &str) -> Option<&str> {
    Some(text.split_once('"')?.1.rsplit_once('"')?.0.trim())
}

/// The GUID that a text begins with, such as `0x3000`.
fn first_guid(text: &str) -> Option<Guid> {
    text.split_whitespace().next().filter(|word| word.starts_with("0x")).and_then(Guid::parse)
}

fn port_id(node: Guid, port: &str) -> Option<PortId> {
    let port =
        Some(PortNumber(port.trim().parse().ok()?)).filter(|&port| port <= PortNumber::MAX)?;
    Some(PortId { node, port })
}
