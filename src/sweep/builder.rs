//! Puts together what the subnets gave, and accounts for every port that was not read.

use super::driver::Halt;
use super::subnet::SubnetScan;
use crate::model::{Node, PortId, Problem, ProblemKind, Read, Scan, Source};

/// A scan in the making.
#[derive(Default)]
pub struct ScanBuilder {
    pub scan: Scan,
    pub halt: Option<Halt>,
}

impl ScanBuilder {
    /// `is_distinct` says that this subnet is known to be none of the earlier ones.
    pub fn add(&mut self, subnet: SubnetScan, is_distinct: bool) {
        let SubnetScan { scan: mut part, reads, halt } = subnet;
        part.sort();
        let is_discovery = !part.nodes.is_empty();
        for (node, read) in reads {
            read.file(node, if is_discovery { &mut part } else { &mut self.scan });
        }
        self.halt = self.halt.take().or(halt);
        self.scan.manager = self.scan.manager.max(part.manager);
        self.scan.problems.append(&mut part.problems);
        part.warnings.into_iter().for_each(|warning| self.scan.warn(warning));
        if self.scan.nodes.is_empty() {
            self.scan.nodes = part.nodes;
        } else if is_discovery {
            self.merge(part.nodes, is_distinct);
        }
    }

    /// An adapter can have a port on each of two subnets. No port can be on both.
    fn merge(&mut self, nodes: Vec<Node>, is_distinct: bool) {
        let mut new_nodes = Vec::new();
        for mut node in nodes {
            let Some(index) = self.scan.node_index(node.guid) else {
                new_nodes.push(node);
                continue;
            };
            for port in std::mem::take(&mut node.ports) {
                let id = node.port_id(&port);
                if self.scan.port(id).is_none() {
                    *self.scan.nodes[index].port_or_insert(id.port) = port;
                } else if is_distinct {
                    let message =
                        "duplicate GUID: another subnet has such a port too, which is left out";
                    self.scan.problems.push(Problem::at_port(id, ProblemKind::Discovery, message));
                }
            }
        }
        self.scan.nodes.append(&mut new_nodes);
        self.scan.sort();
    }

    pub fn report(&mut self, kind: ProblemKind, message: String) {
        self.scan.problems.push(Problem::of_scan(kind, message));
    }

    /// Leaves no port in scope that is neither read nor named in a problem.
    pub fn finish(mut self) -> Scan {
        let (kind, message) = match self.halt.take() {
            Some(halt) => {
                self.report(ProblemKind::Stopped, format!("the scan stopped early because {halt}"));
                (ProblemKind::Stopped, "not read before the scan stopped")
            }
            None => (ProblemKind::Address, "no local port reaches its subnet"),
        };
        let Scan { nodes, problems, .. } = &mut self.scan;
        for node in nodes {
            for port in
                node.ports.iter_mut().filter(|port| port.is_judged() && port.read == Read::None)
            {
                port.read = Read::Failed;
                let id = PortId { node: node.guid, port: port.number };
                problems.push(Problem::at_port(id, kind, message));
            }
        }
        self.scan.sort();
        self.scan.problems.dedup();
        self.scan
    }
}

/// The nodes and links of a scan and what was wrong with their discovery, without any counters.
pub fn topology_of(known: &Scan) -> Scan {
    let problems = known.problems.iter().filter(|problem| problem.kind == ProblemKind::Discovery);
    let is_from_file = matches!(known.source, Source::Cache | Source::Topology);
    Scan {
        nodes: known.nodes.iter().map(Node::without_counters).collect(),
        problems: problems.cloned().collect(),
        source: if is_from_file { Source::Cache } else { Source::Reread },
        coverage: known.coverage.clone(),
        ..Scan::default()
    }
}
