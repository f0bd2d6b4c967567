//! The problems as people read them, with each cause named once.

use std::collections::{BTreeMap, BTreeSet};

use super::View;
use crate::model::text::{count, port_list, printable};
use crate::model::{PortId, Read};
use crate::state::Gap;

impl View {
    /// What an earlier report could not read and this one could, safe for a terminal.
    pub fn read_again_lines(&self) -> Vec<String> {
        let line = |gap: &Gap| match *gap {
            Gap::Node(node, Some(port)) => self.label(PortId { node, port }),
            Gap::Node(node, None) => self.node_name(node),
            Gap::Scan(ref message) => format!("no longer so: {}", printable(message)),
        };
        self.read_again.iter().map(line).collect()
    }

    /// A line for each cause, safe for a terminal.
    ///
    /// A problem with the same message as one of the whole scan follows from that, and is only
    /// counted. The ports of a node that have the same problem share a line.
    pub fn problem_lines(&self) -> Vec<String> {
        let of_scan = self.problems.iter().filter(|problem| problem.node.is_none());
        let mut causes = BTreeMap::from_iter(of_scan.map(|it| (&*it.message, BTreeSet::new())));
        let mut of_nodes = BTreeMap::<_, Vec<u8>>::new();
        for problem in &self.problems {
            let Some(node) = problem.node else { continue };
            let port = problem.port.map(|port| port.0);
            match causes.get_mut(&*problem.message) {
                Some(unread) => {
                    let id = problem.port.map(|port| PortId { node, port });
                    unread.extend(
                        id.filter(|&id| self.port(id).is_some_and(|it| it.read == Read::Failed)),
                    );
                }
                None => of_nodes.entry((node, &problem.message)).or_default().extend(port),
            }
        }
        let causes = causes.into_iter().map(|(message, unread)| match unread.len() {
            0 => printable(message).into_owned(),
            ports => format!("{} affected: {}", count(ports, "port"), printable(message)),
        });
        let of_nodes = of_nodes.into_iter().map(|((node, message), mut ports)| {
            ports.dedup();
            let ports =
                if ports.is_empty() { String::new() } else { format!(" {}", port_list(&ports)) };
            format!("{}{ports} ({node}): {}", self.node_label(node), printable(message))
        });
        causes.chain(of_nodes).collect()
    }
}
