//! What the page's scripts draw from. Rows are tuples, since keys would double the file's size.
//!
//! `model.js` unpacks them in the same order.

use std::io;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use crate::check::{Checked, CheckedPort, Finding};
use crate::model::text::printable;
use crate::model::{Counter, CounterSet, Guid, Link, Node, PortId, PortState};

/// Shown even at zero. Other counters are left out unless they have counted.
const LOAD: CounterSet =
    CounterSet::of(&[Counter::TransmitWait, Counter::TransmitData, Counter::ReceiveData]);

/// A number that JavaScript would round becomes a string.
struct Exact(u64);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            small @ ..0x20_0000_0000_0000 => serializer.serialize_u64(small),
            large => serializer.collect_str(&large),
        }
    }
}

/// Name, GUID, type, and the description where it is not the name.
#[derive(Serialize)]
struct NodeRow(String, String, String, String);

/// A node's row and a port number.
type PortRef = (usize, u8);

/// Counter, total, increase, and flags: 1 for exceeded, 2 for saturated, 4 for impossible.
#[derive(Serialize)]
struct Value(usize, Exact, Option<Exact>, u8);

/// Gb/s sent and received, and the percentages of the link in use and of the time spent waiting.
type Load = [Option<f64>; 4];

/// The port, its far end, LID, link (a text), read, values, load, and the physical layer as
/// pairs of texts.
#[derive(Serialize)]
struct PortRow(
    PortRef,
    Option<PortRef>,
    u16,
    usize,
    &'static str,
    Vec<Value>,
    Option<Load>,
    Vec<usize>,
);

/// Severity, kind and summary (all texts), and the ends.
#[derive(Serialize)]
struct FindingRow(usize, usize, usize, Vec<PortRef>);

#[derive(Serialize)]
struct Data {
    /// Name, meaning, and whether it adds to a port's errors.
    counters: Vec<(&'static str, &'static str, bool)>,
    nodes: Vec<NodeRow>,
    ports: Vec<PortRow>,
    findings: Vec<FindingRow>,
    /// The switches, from the hosts' side up and from left to right.
    tiers: Vec<Vec<usize>>,
    /// Strings that many rows share.
    texts: Vec<String>,
}

/// JSON that can stand inside a script element.
pub fn script_safe_json(checked: &Checked) -> io::Result<String> {
    let mut builder = Builder { checked, nodes: Pool::default(), texts: Pool::default() };
    let ports = checked.judged_ports().map(|port| builder.port(port)).collect();
    let findings = checked.standing().map(|finding| builder.finding(finding)).collect();
    let row_of = |node: &Node| builder.nodes.places.get(&node.guid).copied();
    let tiers = crate::graph::tiers(&checked.scan).into_iter();
    let tiers = tiers.map(|tier| tier.into_iter().filter_map(row_of).collect()).collect();
    let errors = checked.policy.summed_errors();
    let counter = |&it: &Counter| (it.name(), it.spec().meaning, errors.contains(it));
    let data = Data {
        counters: Counter::ALL.iter().map(counter).collect(),
        nodes: builder.nodes.items.iter().map(|&guid| builder.node(guid)).collect(),
        ports,
        findings,
        tiers,
        texts: builder.texts.items,
    };
    // Only `</script` and `<!--` mean anything there, and JSON has `<` only inside strings.
    Ok(serde_json::to_string(&data)?.replace('<', "\\u003c"))
}

/// Numbers things in the order in which they are first seen.
#[derive(Default)]
struct Pool<T> {
    items: Vec<T>,
    places: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + std::hash::Hash> Pool<T> {
    fn place(&mut self, item: T) -> usize {
        *self.places.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

struct Builder<'a> {
    checked: &'a Checked,
    /// Only those that a port or a finding names.
    nodes: Pool<Guid>,
    texts: Pool<String>,
}

impl Builder<'_> {
    fn end(&mut self, id: PortId) -> PortRef {
        (self.nodes.place(id.node), id.port.0)
    }

    fn text(&mut self, text: &str) -> usize {
        self.texts.place(printable(text).into_owned())
    }

    fn node(&self, guid: Guid) -> NodeRow {
        let Some(node) = self.checked.node(guid) else {
            return NodeRow(guid.to_string(), guid.to_string(), "unknown".into(), String::new());
        };
        let kind = if node.is_aggregation_node() { "sharp".into() } else { node.kind.to_string() };
        let (name, description) = (self.checked.node_name(guid), node.description.text());
        let description = printable(description.trim_matches(' '));
        let description = (!name.starts_with(&*description)).then(|| description.into_owned());
        NodeRow(name, guid.to_string(), kind, description.unwrap_or_default())
    }

    fn port(&mut self, port: CheckedPort) -> PortRow {
        let (own, peer) = (self.end(port.id()), port.peer.map(|peer| self.end(peer)));
        let link = self.text(&link_text(&port.link));
        let physical = port.physical_rows().into_iter().flat_map(<[String; 2]>::from);
        let physical = physical.map(|text| self.text(&text)).collect();
        PortRow(own, peer, port.lid.0, link, port.read.name(), values(port), load(port), physical)
    }

    fn finding(&mut self, finding: &Finding) -> FindingRow {
        let texts = [finding.severity.name(), finding.kind.name(), &finding.summary];
        let [severity, kind, summary] = texts.map(|text| self.text(text));
        FindingRow(severity, kind, summary, finding.ends.iter().map(|&end| self.end(end)).collect())
    }
}

fn link_text(link: &Link) -> String {
    match (link.rate_name(), link.state) {
        (Some(rate), PortState::Active) => rate,
        (Some(rate), state) => format!("{rate}, {state}"),
        (None, PortState::Other(_)) => "unknown".into(),
        (None, state) => state.to_string(),
    }
}

fn values(port: CheckedPort) -> Vec<Value> {
    let Some(reading) = port.reading() else { return Vec::new() };
    let exceeded = port.exceeded();
    let value = |(counter, total): (Counter, u64)| {
        let rise = port.rise(counter);
        let counted = CounterSet::JUDGED.contains(counter) && (total > 0 || rise > Some(0));
        let flags = u8::from(exceeded.contains(counter))
            | u8::from(reading.counters.is_saturated(counter)) << 1
            | u8::from(reading.counters.is_impossible(counter)) << 2;
        (counted || LOAD.contains(counter))
            .then(|| Value(counter as usize, Exact(total), rise.map(Exact), flags))
    };
    reading.counters.iter().filter_map(value).collect()
}

fn load(port: CheckedPort) -> Option<Load> {
    port.increase?;
    let gbps = |counter| port.bits_per_second(counter).map(|bits| bits / 1e9);
    let percent = |share: Option<f64>| share.map(|share| share * 100.0);
    let load = [
        gbps(Counter::TransmitData),
        gbps(Counter::ReceiveData),
        percent(port.utilisation(Counter::TransmitData)),
        percent(port.waiting_share()),
    ];
    Some(load.map(|figure| figure.map(|figure| (figure * 100.0).round() / 100.0)))
}
