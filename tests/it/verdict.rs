//! A verdict covers what was asked for, loses no error, and is the same through every entry point.

mod entry_points;
mod lost;
mod stale;
mod unchecked;
mod wording;

use std::fs;

use serde_json::Value;

use crate::support::{Lab, Program, ibsweep, items, json_port, topology, words};

const SYMBOLS: &str = "SymbolErrorCounter";
/// The host on port 3 of `leaf001`.
const HOST: &str = "node00010 mlx5_0";
/// What switches count when a request runs into a link that was just unplugged.
const DROPS: &str = "PortXmitDiscards,PortRcvSwitchRelayErrors";
const CRON: &str = "--since s.json --save s.json";

fn small_lab() -> Lab {
    Lab::narrow(&topology::small())
}

/// The binary on the lab's subnet.
fn live(lab: &Lab, line: &str) -> Program {
    lab.ibsweep(&words(line))
}

/// The binary among the lab's files, with no subnet.
fn offline(lab: &Lab, line: &str) -> Program {
    ibsweep(&words(line)).dir(lab.dir())
}

/// A run that moves its baseline and reports in JSON.
fn cron(lab: &Lab, flags: &str) -> Program {
    live(lab, &format!("{CRON} --format json {flags}"))
}

fn saved(lab: &Lab, name: &str) -> Value {
    serde_json::from_slice(&fs::read(lab.dir().join(name)).unwrap()).unwrap()
}

/// Writes the topology to `good.net`, and the same as a cache to `cache`.
fn record_topology(lab: &Lab) {
    let run = lab.program("ibnetdiscover", &["-t10000", "--cache", "cache"]).run().exits(0);
    lab.write("good.net", run.stdout);
}

#[track_caller]
fn new_symbol_errors(report: &Value, node: &str, port: u8) -> Value {
    json_port(report, node, port)["deltas"][SYMBOLS].clone()
}

/// The severity, kind and ends of each finding, as in `warning link-missing leaf001:3 spine000:1`.
///
/// The names come from `whole`, since a report need not list a node that is gone or out of scope.
fn findings_named_by(report: &Value, whole: &Value) -> Vec<String> {
    let end = |end: &Value| {
        let node = items(&whole["nodes"]).iter().find(|node| node["guid"] == end["guid"]);
        let name = node.map_or(&end["guid"], |node| &node["description"]);
        format!(" {}:{}", words(name.as_str().unwrap())[0], end["port"])
    };
    let line = |finding: &Value| {
        let [severity, kind] = ["severity", "kind"].map(|field| finding[field].as_str().unwrap());
        format!("{severity} {kind}{}", String::from_iter(items(&finding["ends"]).iter().map(end)))
    };
    items(&report["findings"]).iter().map(line).collect()
}

fn findings(report: &Value) -> Vec<String> {
    findings_named_by(report, report)
}
