//! Merges the results of all subnets into one scan, and records a problem for every port that was not read.

use rustc_hash::FxHashMap;

use super::agents::AgentQueue;
use super::driver::Halt;
use super::subnet::SubnetScan;
use crate::model::{Node, PortId, PortNumber, Problem, ProblemKind, Read, Scan, Source};
use crate::transport::PortError;

/// A scan in the making.
#[derive(Clone, Default)]
pub struct ScanBuilder {
    pub scan: Scan,
    pub halt: Option<Halt>,
}

impl ScanBuilder {
    /// Adds the result of one subnet. `is_distinct` says that it is known to differ from the subnets added so
    /// far.
    pub fn add(&mut self, subnet: SubnetScan, is_distinct: bool) {
        let SubnetScan { scan: mut part, reads, halt, local_fault } = subnet;
        part.sort();
        let (is_discovery, earlier) = (!part.nodes.is_empty(), self.scan.problems.len());
        for (node, read) in reads.into_iter().flat_map(AgentQueue::into_jobs) {
            read.file(node, if is_discovery { &mut part } else { &mut self.scan });
        }
        self.scan.problems.append(&mut part.problems);
        let is_local = match (&halt, &local_fault) {
            (Some(halt @ Halt::Port(_)), _) => {
                self.blame(earlier, &stop_message(halt), |_| true);
                true
            }
            (_, Some((fault, kinds))) => {
                let is_to_blame = self.blame(earlier, &fault.line(), |kind| kinds.contains(&kind));
                if is_to_blame {
                    self.report(ProblemKind::Counters, fault.line());
                }
                is_to_blame && matches!(fault, PortError::Partition { .. })
            }
            _ => false,
        };
        // If the local port is at fault, the subnet manager's silence says nothing about the manager.
        if !is_local {
            self.scan.manager = self.scan.manager.max(part.manager);
            part.warnings.into_iter().for_each(|warning| self.scan.warn(warning));
        }
        self.halt = self.halt.take().or(halt);
        if self.scan.nodes.is_empty() {
            self.scan.nodes = part.nodes;
        } else if is_discovery {
            self.merge(part.nodes, is_distinct);
        }
    }

    /// Replaces the message of some problems with `cause`, so that the report names the root cause, such as a
    /// failed local port, instead of each timeout. It applies to the problems from index `start` on whose
    /// kind `follows` accepts. Returns whether there were any.
    fn blame(&mut self, start: usize, cause: &str, follows: impl Fn(ProblemKind) -> bool) -> bool {
        let problems = self.scan.problems[start..].iter_mut().filter(|it| follows(it.kind));
        problems.map(|problem| cause.clone_into(&mut problem.message)).count() > 0
    }

    /// Adds the nodes of a further subnet. An adapter can have a port on each of two subnets, so a node may
    /// be known already. No port can be on both, so a port that two distinct subnets have is a duplicate
    /// GUID.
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
                    let message = "duplicate GUID: a port of another subnet has the same GUID and number, and is left out";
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

    /// Completes the scan, so that every port in scope either has been read or is named in a problem.
    pub fn finish(mut self) -> Scan {
        let (kind, message) = match self.halt.take() {
            Some(halt) => {
                let message = stop_message(&halt);
                self.blame(0, &message, |kind| kind == ProblemKind::Stopped);
                self.report(ProblemKind::Stopped, message.clone());
                (ProblemKind::Stopped, message)
            }
            None => (ProblemKind::Address, "no local port reaches its subnet".to_owned()),
        };
        let Scan { nodes, problems, .. } = &mut self.scan;
        for node in nodes {
            for port in
                node.ports.iter_mut().filter(|port| port.is_judged() && port.read == Read::None)
            {
                port.read = Read::Failed;
                let id = PortId { node: node.guid, port: port.number };
                problems.push(Problem::at_port(id, kind, &message));
            }
        }
        self.explain_unknown_lids();
        self.scan.sort();
        self.scan.problems.dedup();
        self.scan
    }

    /// A port whose PortInfo could not be read has no known LID, so its counters cannot be read either. This
    /// drops that second problem. On the other ports of a switch, it gives it the message of port 0's
    /// problem.
    fn explain_unknown_lids(&mut self) {
        let problems = std::mem::take(&mut self.scan.problems);
        let place = |it: &Problem| Some(PortId { node: it.node?, port: it.port? });
        let losses = problems.iter().filter(|it| it.kind == ProblemKind::Discovery);
        let losses = FxHashMap::from_iter(losses.filter_map(|it| Some((place(it)?, &it.message))));
        let explained = |problem: &Problem| {
            let id = place(problem).filter(|_| problem.kind == ProblemKind::Address)?;
            let port = self
                .scan
                .addressed(id)
                .filter(|it| it.lid.0 == 0 && it.settings.is_manager.is_none());
            let owner = if self.scan.node(id.node)?.is_switch() {
                PortNumber::MANAGEMENT
            } else {
                port?.number
            };
            port.and(losses.get(&PortId { port: owner, ..id }))
                .map(|&message| (owner == id.port, message.clone()))
        };
        let kept = problems.iter().filter_map(|problem| match explained(problem) {
            Some((is_same_port, message)) => {
                (!is_same_port).then(|| Problem { message, ..problem.clone() })
            }
            None => Some(problem.clone()),
        });
        self.scan.problems = kept.collect();
    }
}

fn stop_message(halt: &Halt) -> String {
    format!("the scan stopped early because {halt}")
}

/// The nodes and links of a scan and what was wrong with their discovery, without any counters.
pub fn topology_of(known: &Scan) -> Scan {
    let problems = known.problems.iter().filter(|problem| problem.kind == ProblemKind::Discovery);
    let message = "the scan that found this topology was stopped, so nodes may be missing";
    let stopped = known.was_stopped().then(|| Problem::of_scan(ProblemKind::Discovery, message));
    Scan {
        nodes: known.nodes.iter().map(Node::without_counters).collect(),
        problems: problems.cloned().chain(stopped).collect(),
        source: Source::Cache,
        coverage: known.coverage.clone(),
        ..Scan::default()
    }
}
