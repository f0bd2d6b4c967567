//! The stderr lines for what could not be read, worded as the original words them. An existing Prometheus
//! exporter turns these lines into metrics, and fails its scrape on any other line.

use std::process;

use super::{Options, name};
use crate::model::text::printable;
use crate::model::{
    Counter, Lid, Manager, Node, Port, PortId, PortNumber, Problem, ProblemKind, Read, Scan,
};
use crate::view::View;

/// One entry in the footer's count of failures.
enum Failure<'a> {
    Query { kind: ProblemKind, node: &'a Node, port: &'a Port },
    Discovery(&'a Problem),
    Other(&'a Problem),
}

/// The lines for stderr. There are none if nothing went wrong.
pub fn warnings(checked: &View, options: &Options) -> Vec<String> {
    let scan = &checked.scan;
    let origin =
        if scan.manager >= Manager::IgnoresPaths { "_do_madrpc: recv failed" } else { "ibsweep" };
    // `--router` on a subnet without one is a healthy run, and the footer says that none was checked.
    let remarks = scan.warnings.iter().filter(|_| scan.ports().next().is_some() || options.explain);
    let mut lines: Vec<_> = remarks.map(|it| ibwarn(origin, &printable(it))).collect();
    for failure in failures(scan) {
        match failure {
            Failure::Query { kind, node, port } => {
                let dport = format!("_do_madrpc failed; dport (Lid {})", port.lid);
                lines.extend((kind != ProblemKind::Address).then(|| ibwarn("mad_rpc", &dport)));
                lines.push(query_line(kind, node, port, options));
            }
            Failure::Discovery(problem) => lines.push(discovery_line(scan, problem)),
            Failure::Other(problem) => lines.push(ibwarn("ibsweep", &scan.problem_line(problem))),
        }
    }
    if options.explain {
        let queries = scan.problems.iter().filter(|problem| is_query(problem.kind));
        lines.extend(queries.map(|problem| ibwarn("ibsweep", &scan.problem_line(problem))));
    }
    lines
}

/// The line for a port whose error counters, or else whose data counters, could not be cleared.
pub fn clear_warning(scan: &Scan, id: PortId, errors: bool) -> String {
    let (name, lid) = match scan.port(id) {
        Some((node, port)) => (name(node), port.lid),
        None => (id.node.to_string().into(), Lid(0)),
    };
    if errors {
        format!("Failed to reset errors {name} port {}", id.port)
    } else {
        format!("Failed to reset extended data counters {name}, Lid {lid} port {}", id.port)
    }
}

pub fn count_failures(scan: &Scan) -> usize {
    failures(scan).len()
}

fn is_query(kind: ProblemKind) -> bool {
    !matches!(kind, ProblemKind::Stopped | ProblemKind::Discovery)
}

/// Turns every problem of the scan into failures. As in the original, a silent agent gives one failure for
/// its ClassPortInfo and one for each port that was not read.
fn failures(scan: &Scan) -> Vec<Failure<'_>> {
    let mut failures = Vec::new();
    let mut silent_agent = None;
    for problem in &scan.problems {
        let node = problem.node.and_then(|guid| scan.node(guid)).filter(|_| is_query(problem.kind));
        let concerns = |port: &&Port| {
            problem.port.map_or(port.read == Read::Failed, |number| number == port.number)
        };
        if let Some(node) = node {
            for port in node.ports.iter().filter(concerns) {
                let query = |kind| Failure::Query { kind, node, port };
                if problem.kind != ProblemKind::Capabilities {
                    failures.push(query(problem.kind));
                    continue;
                }
                let agent = (node.guid, port.lid);
                if silent_agent.replace(agent) != Some(agent) {
                    failures.push(query(ProblemKind::Capabilities));
                }
                failures.extend(port.reading().is_none().then(|| query(ProblemKind::Counters)));
            }
        }
        if problem.kind == ProblemKind::Discovery {
            failures.push(Failure::Discovery(problem));
        } else if node.is_none_or(|node| !node.ports.iter().any(|port| concerns(&port))) {
            failures.push(Failure::Other(problem));
        }
    }
    failures
}

fn query_line(kind: ProblemKind, node: &Node, port: &Port, options: &Options) -> String {
    let reader = if options.counters { "print_data_cnts" } else { "print_errors" };
    let (origin, attribute) = match kind {
        ProblemKind::Capabilities => ("query_cap_mask", "classportinfo"),
        ProblemKind::ExtendedCounters => (reader, "IB_GSI_PORT_COUNTERS_EXT"),
        ProblemKind::Details => ("query_and_dump", missing_details(port)),
        _ => (reader, "IB_GSI_PORT_COUNTERS"),
    };
    let of_switch = kind == ProblemKind::Capabilities && node.is_switch();
    let number = if of_switch { PortNumber::MANAGEMENT } else { port.number };
    let place = format!("{}, Lid {} port {number}", name(node), port.lid);
    ibwarn(origin, &format!("{attribute} query failed on {place}"))
}

fn missing_details(port: &Port) -> &'static str {
    let has_discards = port.total(Counter::TransmitDiscards) > Some(0);
    if has_discards && port.total(Counter::InactiveDiscards).is_none() {
        "PortXmitDiscardDetails"
    } else {
        "PortRcvErrorDetails"
    }
}

/// The line for a discovery problem. The exporter recognises it only by the source file name that older
/// versions of the original print, and needs an attribute and a status. Those are always the values of a
/// NodeInfo that timed out; the place and the last field say what really happened.
fn discovery_line(scan: &Scan, problem: &Problem) -> String {
    let node = problem.node.and_then(|guid| scan.node(guid));
    let mut place = node.map_or("the subnet".into(), name).into_owned();
    place.extend(problem.port.map(|port| format!(" port {port}")));
    let message = printable(&problem.message);
    format!("src/query_smp.c:0; umad (DR path to {place} Attr 0x11:0) bad status 110; {message}")
}

fn ibwarn(origin: &str, message: &str) -> String {
    format!("ibwarn: [{}] {origin}: {message}", process::id())
}
