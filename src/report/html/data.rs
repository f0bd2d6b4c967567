//! What the page's scripts draw from. Rows are tuples, since keys would double the file's size.
//!
//! `model.js` unpacks them in the same order.

use std::collections::BTreeSet;
use std::io;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::orders::{self, OrderRow};
use super::past::{self, PastData};
use super::words;
use crate::check::{CheckedPort, link_text};
use crate::graph;
use crate::model::text::printable;
use crate::model::{Counter, CounterSet, Guid, Node, NodeKind, Port, PortId};
use crate::report::table::link;
use crate::state::Case;
use crate::view::View;
use crate::view::retrospect::Retrospect;

/// These counters are shown even at zero. Others are left out unless they have counted something.
const LOAD: CounterSet =
    CounterSet::of(&[Counter::TransmitWait, Counter::TransmitData, Counter::ReceiveData]);
/// Only this many findings include their lines of evidence, which mostly repeat the counters.
const WITH_EVIDENCE: usize = 1000;

/// A number that JavaScript would round becomes a string.
pub struct Exact(pub u64);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            small @ ..0x20_0000_0000_0000 => serializer.serialize_u64(small),
            large => serializer.collect_str(&large),
        }
    }
}

/// An index into [`Data::texts`].
pub type Text = usize;

/// Name, GUID, type, the description where it is not the name, the device, the number of ports, a
/// number for its chassis, and a switch's health.
#[derive(Serialize)]
struct NodeRow(String, String, String, String, Text, u8, usize, Text);

/// A node's row and a port number.
pub type PortRef = (usize, u8);

/// Counter, total, increase, and flags: 1 for exceeded, 2 for saturated, 4 for impossible.
#[derive(Serialize)]
struct Value(usize, Exact, Option<Exact>, u8);

/// Gb/s sent and received, and the percentages of the link in use and of the time spent waiting.
type Load = [Option<f64>; 4];

/// The port, its far end, LID, link, read state, values, load, and the physical layer as alternating names
/// and values. Last come its label, its place in its cage, its own GUID and its row of the plan, as one list
/// whose trailing blanks are left out.
#[derive(Serialize)]
struct PortRow(
    PortRef,
    Option<PortRef>,
    u16,
    Text,
    Text,
    Vec<Value>,
    Option<Load>,
    Vec<Text>,
    Vec<Text>,
);

/// The severity or `known`, kind, summary, cause, next step, age or ticket, whether its counters
/// still rise, and when it closes; the ends; the evidence.
#[derive(Serialize)]
struct FindingRow([Text; 8], Vec<PortRef>, Vec<Text>);

#[derive(Serialize)]
struct Data {
    /// Name, meaning, and whether it adds to a port's errors.
    counters: Vec<(&'static str, &'static str, bool)>,
    nodes: Vec<NodeRow>,
    ports: Vec<PortRow>,
    findings: Vec<FindingRow>,
    orders: Vec<OrderRow>,
    /// The history from the store's record, if there is a store.
    past: Option<PastData>,
    /// If there is no store, the closed findings that the memory holds, newest first.
    history: Vec<(Vec<PortRef>, Text)>,
    /// The switches, from the hosts' side up.
    tiers: Vec<Vec<usize>>,
    /// Strings that many rows share.
    texts: Vec<String>,
}

/// JSON that can stand inside a script element.
pub fn script_safe_json(checked: &View, record: Option<&Retrospect>) -> io::Result<String> {
    let (nodes, chassis, texts) = Default::default();
    let mut builder = Builder { checked, record, nodes, chassis, texts };
    let mut ports = Vec::from_iter(checked.judged_ports().map(|port| builder.judged_port(port)));
    let mut findings = Vec::from_iter(checked.standing());
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings.extend(&checked.ignored);
    // Also include the far ends that were not read, and the ports that are gone, since their cables need
    // them.
    let named = findings.iter().flat_map(|finding| finding.ends.iter().copied());
    let named = named.chain(record.into_iter().flat_map(past::named_ports));
    let named =
        BTreeSet::from_iter(named.chain(checked.judged_ports().filter_map(|port| port.peer)));
    let others = named.into_iter().filter(|&id| checked.port(id).is_none_or(|it| !it.is_judged()));
    let present = BTreeSet::from_iter(findings.iter().flat_map(|it| &it.ends));
    ports.extend(others.filter_map(|id| builder.other_port(id, present.contains(&id))));
    let orders = orders::rows(&mut builder)?;
    let past = record.map(|record| past::data(record, &mut builder));
    let findings =
        findings.iter().enumerate().map(|(rank, it)| builder.finding(it, rank)).collect();
    let closed = checked.state.closed_cases().filter(|_| record.is_none());
    let history = closed
        .filter_map(|it| Some((builder.known_ends(it)?, builder.text(&link::history_line(it)?))))
        .collect();
    let row_of = |node: &Node| builder.nodes.places.get(&node.guid).copied();
    let tiers = graph::tiers(&checked.scan).into_iter();
    let tiers = tiers.map(|tier| tier.into_iter().filter_map(row_of).collect()).collect();
    let errors = checked.policy.summed_errors();
    let counter = |&it: &Counter| (it.name(), it.spec().meaning, errors.contains(it));
    let guids = builder.nodes.items.clone();
    let data = Data {
        counters: Counter::ALL.iter().map(counter).collect(),
        nodes: guids.into_iter().map(|guid| builder.node(guid)).collect(),
        ports,
        findings,
        orders,
        past,
        history,
        tiers,
        texts: builder.texts.items,
    };
    // Escape `<`, because only `</script` and `<!--` are special in a script element. That is safe, since
    // JSON has `<` only inside strings.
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

pub struct Builder<'a> {
    pub checked: &'a View,
    pub record: Option<&'a Retrospect>,
    /// Only the nodes that a port or a finding refers to.
    nodes: Pool<Guid>,
    chassis: Pool<Guid>,
    texts: Pool<String>,
}

impl Builder<'_> {
    pub fn ends(&mut self, ends: &[PortId]) -> Vec<PortRef> {
        ends.iter().map(|&end| self.end(end)).collect()
    }

    pub fn end(&mut self, id: PortId) -> PortRef {
        (self.nodes.place(id.node), id.port.0)
    }

    /// Those of a finding's ends whose nodes are on the page, if any are.
    fn known_ends(&self, finding: &Case) -> Option<Vec<PortRef>> {
        let ends = finding
            .ends
            .iter()
            .filter_map(|it| Some((*self.nodes.places.get(&it.node)?, it.port.0)));
        Some(Vec::from_iter(ends)).filter(|ends| !ends.is_empty())
    }

    pub fn text(&mut self, text: &str) -> Text {
        self.texts.place(printable(text).into_owned())
    }

    fn node(&mut self, guid: Guid) -> NodeRow {
        let unknown = Node::new(guid, NodeKind::Other(0), 0);
        // Only the record may still know a node that is long gone.
        let recorded = self.record.map(|it| &it.month.nodes);
        let names = recorded.filter(|_| self.checked.node(guid).is_none());
        let names = names.unwrap_or(&self.checked.nodes);
        let node = names.get(guid).unwrap_or(&unknown);
        let kind = if node.is_aggregation_node() { "sharp".into() } else { node.kind.to_string() };
        let name = names.get(guid).map_or_else(|| guid.to_string(), |node| names.name(node));
        let description = node.description.text();
        let description = printable(description.trim_matches(' '));
        let description =
            if name == description { String::new() } else { description.into_owned() };
        let (device, chassis) =
            (self.text(&link::device(node)), self.chassis.place(node.chassis()));
        NodeRow(
            name,
            guid.to_string(),
            kind,
            description,
            device,
            node.port_count,
            chassis,
            self.text(&words::health(node)),
        )
    }

    fn judged_port(&mut self, port: CheckedPort) -> PortRow {
        let mut row = self.port((port.node, &port), port.read.name());
        let physical = port.physical_rows().into_iter().flat_map(<[String; 2]>::from);
        (row.5, row.6, row.7) =
            (values(port), load(port), physical.map(|it| self.text(&it)).collect());
        row
    }

    /// The row of a port that was not judged. One that is gone is listed in the table only if it
    /// `has_finding`, and otherwise appears only in the history.
    fn other_port(&mut self, id: PortId, has_finding: bool) -> Option<PortRow> {
        if let Some(place) = self.checked.scan.port(id) {
            return Some(self.port(place, "outside"));
        }
        let read = if has_finding { "gone" } else { "former" };
        let Some(place) = self.checked.last_known(id) else {
            self.record?;
            let ([link, read], end) =
                (["not found", "former"].map(|it| self.text(it)), self.end(id));
            return Some(PortRow(
                end,
                None,
                0,
                link,
                read,
                Vec::new(),
                None,
                Vec::new(),
                Vec::new(),
            ));
        };
        let mut row = self.port(place, read);
        (row.1, row.3) = (None, self.text("not found"));
        Some(row)
    }

    fn port(&mut self, (node, port): (&Node, &Port), read: &str) -> PortRow {
        let id = node.port_id(port);
        let (own, peer) = (self.end(id), port.peer.map(|peer| self.end(peer)));
        let guid = (port.guid != node.guid).then(|| port.guid.to_string());
        let mut texts = vec![
            node.panel_label(id.port),
            node.module_label(id.port),
            guid,
            self.checked.planned_cable(id),
        ];
        while texts.pop_if(|text| text.is_none()).is_some() {}
        let texts =
            texts.iter().map(|text| self.text(text.as_deref().unwrap_or_default())).collect();
        let [link, read] = [&link_text(&port.link), read].map(|text| self.text(text));
        PortRow(own, peer, port.lid.0, link, read, Vec::new(), None, Vec::new(), texts)
    }

    fn finding(&mut self, it: &Case, rank: usize) -> FindingRow {
        let (age, activity) = (words::age(self.checked, it), words::activity(self.checked, it));
        let closing = words::closing(self.checked, [it]).unwrap_or_default();
        let (status, remark) = match &it.ignored_because {
            Some(ticket) => ("known", ticket),
            None => (it.severity.name(), &age),
        };
        let texts = [
            status,
            it.kind.name(),
            &it.summary,
            &it.cause,
            &it.action,
            remark,
            activity,
            &closing,
        ]
        .map(|text| self.text(text));
        let evidence = it
            .evidence
            .iter()
            .filter(|_| rank < WITH_EVIDENCE)
            .map(|line| self.text(line))
            .collect();
        FindingRow(texts, self.ends(&it.ends), evidence)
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
