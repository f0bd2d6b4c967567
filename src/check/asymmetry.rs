//! Finds what differs from the pattern of the rest of the subnet, with no plan or baseline to go by.
//!
//! Nodes are alike if their names differ only in numbers. Where most of them do not agree, there
//! is no pattern, and nothing is said.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checked, Finding, Kind, Severity};
use crate::graph;
use crate::model::text::{count, first_few, port_list, printable};
use crate::model::{Coverage, Guid, Node, Port, PortId, Scan};

/// Fewer than this many that agree are no pattern.
const FEWEST_ALIKE: usize = 3;
/// An adapter is off its rail if it has this many times fewer namesakes on its leaf than is usual.
const RAIL_RATIO: usize = 4;

/// An adapter that names its host.
struct Adapter<'a> {
    node: &'a Node,
    host: String,
    family: String,
    /// What follows the host's name, such as `mlx5_0`.
    device: String,
}

/// What the nodes of a scan are compared by.
struct Patterns<'a> {
    checked: &'a Checked,
    scan: &'a Scan,
    /// Each switch's tier, counted from the leaves.
    tiers: FxHashMap<Guid, usize>,
    adapters: Vec<Adapter<'a>>,
    /// The nodes that another finding says have lost a link, and the ports that one calls slow.
    has_lost: FxHashSet<Guid>,
    is_slow: FxHashSet<PortId>,
}

/// `others` are the findings so far, which are not repeated.
pub fn findings<'a>(
    checked: &Checked,
    others: impl Iterator<Item = &'a Finding> + Clone,
) -> Vec<Finding> {
    let scan = &*checked.scan;
    if !scan.found_all_nodes() || scan.coverage == Coverage::Partial {
        return Vec::new();
    }
    let ends_of = |kind| {
        others.clone().filter(move |it| it.kind == kind).flat_map(|it| it.ends.iter().copied())
    };
    let tiers = (0..).zip(graph::tiers(scan));
    let adapters = scan.nodes.iter().filter_map(|node| {
        let device = node.name().split_whitespace().skip(1).collect::<Vec<_>>().join(" ");
        Some(Adapter { node, host: node.host_name()?, family: node.family(), device })
    });
    let patterns = Patterns {
        checked,
        scan,
        tiers: tiers
            .flat_map(|(tier, nodes)| nodes.into_iter().map(move |it| (it.guid, tier)))
            .collect(),
        adapters: adapters.collect(),
        has_lost: ends_of(Kind::LinkMissing).map(|end| end.node).collect(),
        is_slow: ends_of(Kind::LinkDegraded).collect(),
    };
    let mut findings =
        [patterns.uplinks(), patterns.adapter_counts(), patterns.rails(), patterns.rates()]
            .concat();
    findings.extend(patterns.factory_names());
    for finding in &mut findings {
        finding.ignored_because = checked.reason_to_ignore(finding);
    }
    findings
}

fn grouped_by<K: Ord, T>(items: impl Iterator<Item = (K, T)>) -> impl Iterator<Item = Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups.into_values()
}

/// The value that most of them have, and words such as `8 of 15` for how many do.
fn usual<T: Ord>(values: impl ExactSizeIterator<Item = T>) -> Option<(T, String)> {
    let (all, mut counts) = (values.len(), BTreeMap::<T, usize>::new());
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    let most = counts.into_iter().find(|&(_, count)| count >= FEWEST_ALIKE && 2 * count > all);
    most.map(|(value, count)| (value, format!("{count} of {all}")))
}

fn finding(ends: Vec<PortId>, weight: f64, summary: String, [cause, action]: [&str; 2]) -> Finding {
    let (cause, action) = (cause.into(), action.into());
    Finding {
        summary,
        cause,
        action,
        weight,
        ..Finding::new(Severity::Info, Kind::Asymmetry, ends)
    }
}

impl Patterns<'_> {
    fn uplinks(&self) -> Vec<Finding> {
        let switches = self.scan.nodes.iter().filter_map(|node| {
            let tier = *self.tiers.get(&node.guid)?;
            let leads_up =
                |port: &&Port| port.peer.and_then(|far| self.tiers.get(&far.node)) > Some(&tier);
            let uplinks =
                Vec::from_iter(node.ports.iter().filter(leads_up).map(|port| port.number));
            Some(((tier, node.device_id, node.port_count, node.family()), (node, uplinks)))
        });
        let mut findings = Vec::new();
        for alike in grouped_by(switches) {
            let Some((most, share)) = usual(alike.iter().map(|it| it.1.len())) else { continue };
            let mut uses = [0; 256];
            alike.iter().flat_map(|it| &it.1).for_each(|port| uses[usize::from(port.0)] += 1);
            for (node, uplinks) in
                alike.iter().filter(|it| it.1.len() < most && !self.has_lost.contains(&it.0.guid))
            {
                let empty =
                    node.ports.iter().filter(|port| port.peer.is_none()).map(|port| port.number);
                let empty = Vec::from_iter(
                    empty.filter(|port| 2 * uses[usize::from(port.0)] > alike.len()),
                );
                let Some(&port) = empty.first().or(uplinks.first()) else { continue };
                let summary = format!(
                    "the switch has {}; {share} like it have {most}",
                    count(uplinks.len(), "uplink")
                );
                let advice = [
                    "Cables are missing, dead or disabled, so traffic through this switch has less room.",
                    "Check the ports that have no link.",
                ];
                let mut found = finding(
                    vec![PortId { node: node.guid, port }],
                    (most - uplinks.len()) as f64,
                    summary,
                    advice,
                );
                let empty = Vec::from_iter(empty.iter().map(|port| port.0));
                found.evidence.extend((!empty.is_empty()).then(|| {
                    format!("no link at {}, where the others have uplinks", port_list(&empty))
                }));
                findings.push(found);
            }
        }
        findings
    }

    fn adapter_counts(&self) -> Vec<Finding> {
        let hosts = grouped_by(self.adapters.iter().map(|it| (&it.host, it)));
        let has_lost: FxHashSet<_> =
            self.has_lost.iter().filter_map(|&guid| self.checked.node(guid)?.host_name()).collect();
        let mut findings = Vec::new();
        for alike in grouped_by(hosts.map(|host| ((&host[0].family, host[0].node.device_id), host)))
        {
            let Some((most, share)) = usual(alike.iter().map(Vec::len)) else { continue };
            for host in
                alike.iter().filter(|host| host.len() < most && !has_lost.contains(&host[0].host))
            {
                let mut devices = Vec::from_iter(host.iter().map(|it| it.device.clone()));
                devices.sort();
                let first = host.iter().min_by_key(|it| &it.device).map(|it| it.node);
                let Some(end) = first.and_then(|node| Some(node.port_id(node.ports.first()?)))
                else {
                    continue;
                };
                let summary = format!(
                    "the host has {}; {share} like it have {most}",
                    count(host.len(), "adapter")
                );
                let advice = [
                    "An adapter has no link, has failed, or does not carry its host's name.",
                    "Run ibsweep doctor on that host.",
                ];
                let evidence = vec![format!("on the fabric: {}", printable(&devices.join(", ")))];
                findings.push(Finding {
                    evidence,
                    ..finding(vec![end], (most - host.len()) as f64, summary, advice)
                });
            }
        }
        findings
    }

    /// In a rail-optimised subnet, a leaf has the same adapter of many hosts.
    fn rails(&self) -> Vec<Finding> {
        let cables = self.adapters.iter().filter_map(|it| {
            let port = it.node.ports.first()?;
            Some(((port.peer?.node, &it.family), (it, [it.node.port_id(port), port.peer?])))
        });
        let leaves = Vec::from_iter(grouped_by(cables));
        let rails = leaves.iter().map(|leaf| usual(leaf.iter().map(|(it, _)| &it.device)));
        let rails = Vec::from_iter(leaves.iter().zip(rails));
        let has_rail: FxHashSet<_> = rails
            .iter()
            .filter_map(|(leaf, rail)| Some((&leaf[0].0.family, rail.as_ref()?.0)))
            .collect();
        // Each adapter of a host, with the one that the other hosts have on its leaf.
        let places = rails.iter().filter_map(|(leaf, rail)| Some((leaf, rail.as_ref()?.0)));
        let places =
            places.flat_map(|(leaf, rail)| leaf.iter().map(move |(it, _)| (&it.host, (*it, rail))));
        let renumbered: FxHashSet<_> = grouped_by(places)
            .filter(|host| is_in_order(host))
            .map(|host| &host[0].0.host)
            .collect();
        let mut findings = Vec::new();
        for (leaf, (rail, share)) in
            rails.iter().filter_map(|(leaf, rail)| Some((leaf, rail.as_ref()?)))
        {
            let namesakes =
                |device: &String| leaf.iter().filter(|(it, _)| it.device == *device).count();
            for (adapter, ends) in leaf.iter() {
                if namesakes(&adapter.device) * RAIL_RATIO <= namesakes(rail) + 1
                    && has_rail.contains(&(&adapter.family, &adapter.device))
                    && !renumbered.contains(&adapter.host)
                {
                    let summary = format!(
                        "the adapter is on another rail: {share} like it on this switch are {}",
                        printable(rail)
                    );
                    let advice = [
                        "Two of the host's cables are swapped, or one is in the wrong switch.",
                        "Compare its cabling with that of the hosts beside it.",
                    ];
                    findings.push(finding(ends.to_vec(), 1.5, summary, advice));
                }
            }
        }
        findings
    }

    fn rates(&self) -> Vec<Finding> {
        let kinds: FxHashMap<_, _> = (self.adapters.iter())
            .map(|it| (it.node.guid, (Some((&it.family, &it.device)), None, it.node.device_id)))
            .chain(self.scan.nodes.iter().filter_map(|it| {
                Some((it.guid, (None, Some(*self.tiers.get(&it.guid)?), it.device_id)))
            }))
            .collect();
        let links = self.scan.all_ports().filter_map(|(node, port)| {
            let ends = [node.port_id(port), port.peer.filter(|&far| node.port_id(port) < far)?];
            let mut kind = [kinds.get(&ends[0].node)?, kinds.get(&ends[1].node)?];
            kind.sort();
            Some((kind, (ends, port.link, port.link.data_bits_per_second()? as u64)))
        });
        let mut findings = Vec::new();
        for alike in grouped_by(links) {
            let Some((most, share)) = usual(alike.iter().map(|it| it.2)) else { continue };
            let usual_name = alike
                .iter()
                .find(|it| it.2 == most)
                .and_then(|it| it.1.rate_name())
                .unwrap_or_default();
            for (ends, link, _) in
                alike.iter().filter(|it| it.2 < most && !self.is_slow.contains(&it.0[0]))
            {
                let summary = format!(
                    "runs at {}; {share} links like it run at {usual_name}",
                    link.rate_name().unwrap_or_default()
                );
                let advice = [
                    "The link trained at a lower rate, or one end is set or built for less.",
                    "Compare its settings and its cable with those of the others, and reset the port.",
                ];
                findings.push(finding(
                    self.checked.switch_first(*ends).to_vec(),
                    2.5,
                    summary,
                    advice,
                ));
            }
        }
        findings
    }

    /// One finding for them all, since they have one cause.
    fn factory_names(&self) -> Option<Finding> {
        let unnamed = Vec::from_iter(self.scan.nodes.iter().filter(|it| it.is_unnamed_adapter()));
        let cables = unnamed.iter().filter_map(|node| node.ports.first()?.peer);
        let first = cables
            .clone()
            .next()
            .filter(|_| self.adapters.len() > unnamed.len().max(FEWEST_ALIKE))?;
        let local = unnamed.iter().filter(|node| node.name().starts_with("localhost")).count();
        let names = [(unnamed.len() - local, "the factory name"), (local, "the name localhost")];
        let names = names
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(number, name)| format!("{name} on {}", count(*number, "adapter")));
        let summary = format!("some hosts are not known: {}", Vec::from_iter(names).join(", and "));
        let advice = [
            "The host has not booted, or does not set its node descriptions.",
            "Have rdma-ndd run on each host, once the host has its name.",
        ];
        let places = Vec::from_iter(cables.map(|end| self.checked.label(end)));
        Some(Finding {
            evidence: vec![format!("at {}", first_few(&places))],
            ..finding(vec![first], 0.5, summary, advice)
        })
    }
}

/// Whether a host's adapters are on the rails in their order, whatever their numbers. The kernel
/// numbers the adapters that it finds, so one more or one fewer shifts the numbers of the rest.
fn is_in_order(host: &[(&Adapter, &String)]) -> bool {
    let rank = |device: &String| (device.len(), device.clone());
    let mut places =
        Vec::from_iter(host.iter().map(|(adapter, rail)| (rank(&adapter.device), rank(rail))));
    places.sort();
    places.len() > 1 && places.is_sorted_by(|a, b| a.1 < b.1)
}
