//! Turns a plan into the expected cabling of one scan, so that it is compared as any other is.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::{self, Lookup};
use super::misread::misread;
use super::{BoundPlan, adapters};

use crate::model::{
    Coverage, Description, Guid, Link, Node, NodeKind, Plan, PlannedCable, PlannedEnd, PlannedRate,
    PortId, PortNumber, PortSelector, Scan, Width,
};

/// A plan that lists this share of all cables is meant to list every one.
const SHARE_OF_SUBNET: f64 = 0.9;
/// The same, for the cables of one switch to hosts, or for those to other switches.
const SHARE_OF_SWITCH: f64 = 2.0 / 3.0;
/// An adapter has no more ports than this.
const ADAPTER_PORTS: u8 = 2;

struct Binder<'a> {
    scan: &'a Scan,
    /// The nodes of the scan, and then those of earlier ones.
    lookups: [Lookup<'a>; 2],
    /// The nodes that the plan names, with the ports that it gives them.
    nodes: BTreeMap<Guid, Node>,
    /// The port that each label stands for on some switch of the scan.
    labels: FxHashMap<String, Option<PortNumber>>,
}

/// `earlier` are the nodes that earlier scans found, which gives those that are gone their GUIDs.
pub fn bind<'a>(
    plan: &Plan,
    scan: &'a Scan,
    earlier: impl Iterator<Item = &'a Node>,
) -> (BoundPlan, Scan) {
    let gone = earlier.filter(|node| !node.guid.is_stand_in() && scan.node(node.guid).is_none());
    let gone = BTreeMap::from_iter(gone.map(|node| (node.guid, node)));
    let lookups = [Lookup::new(scan.nodes.iter()), Lookup::new(gone.into_values())];
    let mut binder = Binder { scan, lookups, nodes: BTreeMap::new(), labels: FxHashMap::default() };
    let (mut rows, mut faults) = (Vec::new(), Vec::from_iter(misread(plan, scan, &binder.lookups)));
    let mut by_host = 0;
    for cable in if faults.is_empty() { &plan.cables[..] } else { &[] } {
        let (ends, is_by_host) = adapters::named(cable, &binder.lookups);
        by_host += usize::from(is_by_host);
        match ends.each_ref().map(|end| binder.place(end)) {
            [Ok(a), Ok(b)] => rows.push(([a, b], cable.clone())),
            [Err(cause), _] | [_, Err(cause)] => faults.push(format!("row {}: {cause}", cable.row)),
        }
    }
    let (cables, clashes) = PlannedCable::merge(rows, |_, _| false);
    faults.extend(clashes);
    let unchecked = if cables.is_empty() { plan.cables.len() } else { faults.len() };
    for &([a, b], ref cable) in &cables {
        let link = binder.link([a, b], cable.rate);
        binder.set(a, Some(b), link);
        binder.set(b, Some(a), link);
    }
    let ports = (0..).zip(&cables).flat_map(|(index, (ends, _))| ends.map(|end| (end, index)));
    let bound = BoundPlan { by_port: ports.collect(), cables, faults, by_host, unchecked };
    // The cables of rows that could not be read would all seem to be extra.
    if bound.faults.is_empty() {
        binder.rule_out_extra_cables(&bound);
    }
    let nodes = Vec::from_iter(binder.nodes.into_values());
    (bound, Scan { nodes, coverage: Coverage::Partial, ..Scan::default() })
}

/// Of a node that was never seen, only what the plan says is known.
fn stand_in(end: &PlannedEnd) -> Node {
    let guid = lookup::guid_in(&end.node);
    let guid = guid.unwrap_or_else(|| Guid::stand_in(&lookup::folded(&end.node)));
    let description = Description::new(end.node.as_bytes());
    Node { description, ..Node::new(guid, NodeKind::Adapter, 0) }
}

impl Binder<'_> {
    fn place(&mut self, end: &PlannedEnd) -> Result<PortId, String> {
        let Some(node) = lookup::node(&self.lookups, &end.node)? else {
            self.refuse_unknown_port(end)?;
            return self.place_on_absent_node(end);
        };
        self.nodes.entry(node.guid).or_insert_with(|| node.with_ports(Vec::new()));
        Ok(PortId { node: node.guid, port: lookup::port(node, end)? })
    }

    /// A port such as `swp1` has been read as an adapter's name, but a switch has no adapters.
    fn refuse_unknown_port(&self, end: &PlannedEnd) -> Result<(), String> {
        let Some((name, port)) = end.node.rsplit_once(' ') else { return Ok(()) };
        let is_switch = self.lookups[0].node(name).ok().flatten().is_some_and(Node::is_switch);
        if is_switch && port.starts_with(char::is_alphabetic) {
            return Err(format!(
                "'{port}' is not a port of the switch {name}; give its number or label"
            ));
        }
        Ok(())
    }

    fn place_on_absent_node(&mut self, end: &PlannedEnd) -> Result<PortId, String> {
        let absent = stand_in(end);
        let guid = absent.guid;
        let node = self.nodes.entry(guid).or_insert(absent);
        let port = match &end.port {
            None => PortNumber(1),
            Some(PortSelector::Number(number)) => *number,
            Some(PortSelector::Label(label)) => {
                let switches = self.scan.nodes.iter().filter(|it| it.is_switch());
                let mut models = FxHashSet::default();
                let mut switches =
                    switches.filter(|it| models.insert((it.device_id, it.port_count)));
                let number = (self.labels.entry(label.clone()))
                    .or_insert_with(|| switches.find_map(|it| lookup::port(it, end).ok()))
                    .ok_or_else(|| {
                        format!("{} was not found, and no other switch has that label", end.text())
                    })?;
                node.kind = NodeKind::Switch;
                node.set_label(number, label);
                number
            }
        };
        node.port_count = node.port_count.max(port.0);
        if node.port_count > ADAPTER_PORTS {
            node.kind = NodeKind::Switch;
        }
        Ok(PortId { node: guid, port })
    }

    /// The link as it is, unless the plan asks for a faster one.
    fn link(&self, [a, b]: [PortId; 2], rate: Option<PlannedRate>) -> Link {
        // Should the ends disagree, the comparison goes by the lower one.
        let actual = self.scan.port(a.min(b)).filter(|(_, port)| port.peer == Some(a.max(b)));
        let actual = actual.map_or(Link::UP, |(_, port)| port.link);
        let Some(PlannedRate { width, speed, is_number }) = rate else { return actual };
        let planned = Link::active(Some(width), Some(speed));
        let wider =
            [Width::X2, Width::X4].into_iter().map(|width| Link::active(Some(width), actual.speed));
        let mut alike = wider
            .filter(|it| is_number && it.data_bits_per_second() == planned.data_bits_per_second());
        match actual.data_bits_per_second() >= planned.data_bits_per_second() {
            true => actual,
            false => alike.next().unwrap_or(planned),
        }
    }

    fn set(&mut self, id: PortId, peer: Option<PortId>, link: Link) {
        let Some(node) = self.nodes.get_mut(&id.node) else { return };
        let port = node.port_or_insert(id.port);
        (port.peer, port.link) = (peer, link);
        if let Some((_, seen)) = self.scan.port(id) {
            (port.guid, port.lid) = (seen.guid, seen.lid);
        }
    }

    /// Expects no link at the unplanned ports in those parts of the subnet that the plan covers.
    fn rule_out_extra_cables(&mut self, plan: &BoundPlan) {
        let scan = self.scan;
        let extra = Vec::from_iter(plan.unplanned(scan, scan.all_ports()));
        let is_switch = |id: PortId| {
            self.nodes.get(&id.node).or(scan.node(id.node)).is_some_and(Node::is_switch)
        };
        // For each node and sort of cable, how many the plan lists and how many it does not.
        let mut counts = FxHashMap::<(Guid, bool), [f64; 2]>::default();
        let planned = plan.cables.iter().map(|(ends, _)| (*ends, 0));
        for ([a, b], list) in planned.chain(extra.iter().map(|ends| (*ends, 1))) {
            for (near, far) in [(a, b), (b, a)] {
                counts.entry((near.node, is_switch(far))).or_default()[list] += 1.0;
            }
        }
        let has_share = |[listed, others]: [f64; 2], share| listed >= share * (listed + others);
        let covers_all = has_share([plan.cables.len() as f64, extra.len() as f64], SHARE_OF_SUBNET);
        let covers = |near: PortId, far: PortId| {
            !is_switch(near) || has_share(counts[&(near.node, is_switch(far))], SHARE_OF_SWITCH)
        };
        let is_covered = |&&[a, b]: &&[PortId; 2]| covers_all || covers(a, b) && covers(b, a);
        for id in Vec::from_iter(extra.iter().filter(is_covered)).into_iter().flatten() {
            if let Some(node) = scan.node(id.node) {
                self.nodes.entry(id.node).or_insert_with(|| node.with_ports(Vec::new()));
            }
            self.set(*id, None, Link::ABSENT);
        }
    }
}
