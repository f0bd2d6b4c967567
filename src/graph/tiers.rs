//! Sorts switches into tiers, and orders each tier so that a pod's switches stand together.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Node, Scan};

/// A switch with at least this many links to switches for each host may be a spine with a stray host, not a
/// leaf.
const LINKS_PER_STRAY_HOST: usize = 4;

/// A tier is taken for a side branch if the tier below it has more than this many times as many downlinks.
const BRANCH_RATIO: usize = 20;

struct Switch<'a> {
    node: &'a Node,
    hosts: usize,
    /// To other switches.
    links: usize,
    /// Ascending, and each once.
    neighbours: Vec<usize>,
}

/// Every switch once: the leaves first, then each tier of switches one hop further from them.
pub fn tiers(scan: &Scan) -> Vec<Vec<&Node>> {
    let switches = switches_by_name(scan);
    let mut levels = levels(&switches);
    fold_branches(&switches, &mut levels);
    let mut tiers = vec![Vec::new(); levels.iter().max().map_or(0, |top| top + 1)];
    levels.iter().enumerate().for_each(|(switch, &level)| tiers[level].push(switch));

    let mut places = vec![0; switches.len()];
    for (level, tier) in tiers.iter_mut().enumerate() {
        // Leaves are grouped by the first switch above them. Any other switch is placed at the mean position
        // of its neighbours below.
        tier.sort_by_cached_key(|&switch| {
            let neighbours = switches[switch].neighbours.iter().copied();
            if level == 0 {
                return neighbours.filter(|&other| levels[other] > 0).min().unwrap_or(usize::MAX);
            }
            let below: Vec<_> = neighbours.filter(|&other| levels[other] < level).collect();
            below.iter().map(|&other| places[other]).sum::<usize>() / below.len().max(1)
        });
        tier.iter().enumerate().for_each(|(place, &switch)| places[switch] = place);
    }
    tiers.into_iter().map(|tier| tier.into_iter().map(|it| switches[it].node).collect()).collect()
}

fn switches_by_name(scan: &Scan) -> Vec<Switch<'_>> {
    let mut nodes: Vec<_> = scan.nodes.iter().filter(|node| node.is_switch()).collect();
    nodes.sort_by_cached_key(|node| node.label());
    let numbers: FxHashMap<_, _> = nodes.iter().map(|node| node.guid).zip(0..).collect();
    let switch = |node| {
        let Node { guid, ports, .. }: &Node = node;
        let far = ports.iter().filter_map(|port| scan.node(port.peer?.node));
        let far = far.filter(|far| far.guid != *guid && !far.is_aggregation_node());
        let hosts = far.clone().filter(|far| !far.is_switch()).count();
        let mut neighbours: Vec<usize> =
            far.filter_map(|far| numbers.get(&far.guid).copied()).collect();
        let links = neighbours.len();
        neighbours.sort_unstable();
        neighbours.dedup();
        Switch { node, hosts, links, neighbours }
    };
    nodes.iter().copied().map(switch).collect()
}

/// Each switch's distance from the nearest leaf.
fn levels(switches: &[Switch]) -> Vec<usize> {
    // A management host is often plugged into a spine.
    let is_leaf = |switch: &Switch| {
        let few = switch.hosts * LINKS_PER_STRAY_HOST <= switch.links;
        let outdone =
            || switch.neighbours.iter().any(|&other| switches[other].hosts > switch.hosts);
        switch.hosts > 0 && !(few && outdone())
    };
    // A leaf whose hosts are all off is still cabled like its siblings.
    let leaves = switches.iter().filter(|switch| is_leaf(switch));
    let cablings: FxHashSet<_> = leaves.map(|leaf| &leaf.neighbours).collect();
    let mut levels: Vec<_> =
        switches.iter().map(|switch| cablings.contains(&switch.neighbours).then_some(0)).collect();

    let mut queue: VecDeque<_> = (0..switches.len()).filter(|&it| levels[it].is_some()).collect();
    // A part of the fabric that has no leaf starts from any of its switches.
    let mut unreached = 0..switches.len();
    while let Some(switch) =
        queue.pop_front().or_else(|| unreached.find(|&it| levels[it].is_none()))
    {
        let level = *levels[switch].get_or_insert(0);
        for &other in &switches[switch].neighbours {
            if levels[other].is_none() {
                levels[other] = Some(level + 1);
                queue.push_back(other);
            }
        }
    }
    levels.into_iter().flatten().collect()
}

/// A pod without hosts is reached only through the core, so its distance from the leaves puts it above the
/// core. This mirrors such tiers back down below the core.
fn fold_branches(switches: &[Switch], levels: &mut [usize]) {
    let mut downlinks = vec![0; levels.len()];
    for (switch, &level) in switches.iter().zip(&*levels) {
        downlinks[level] +=
            switch.neighbours.iter().filter(|&&other| levels[other] < level).count();
    }
    if let Some(top) =
        downlinks.array_windows().position(|&[own, above]| above * BRANCH_RATIO < own)
    {
        levels.iter_mut().for_each(|level| *level = (*level).min((2 * top).saturating_sub(*level)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Description, Guid, NodeKind, PortId, PortNumber};

    /// From cables such as `a-b`. A name that starts with `h` is a host's.
    fn tiers(cables: &str) -> Vec<String> {
        let mut scan = Scan::default();
        for cable in cables.split_whitespace() {
            let ends = <[&str; 2]>::from(cable.split_once('-').unwrap()).map(|name| {
                let index =
                    scan.nodes.iter().position(|node| node.name() == name).unwrap_or_else(|| {
                        let kind = if name.starts_with('h') {
                            NodeKind::Adapter
                        } else {
                            NodeKind::Switch
                        };
                        let node = Node::new(Guid(scan.nodes.len() as u64), kind, 36);
                        scan.nodes
                            .push(Node { description: Description::new(name.as_bytes()), ..node });
                        scan.nodes.len() - 1
                    });
                let port = PortNumber(scan.nodes[index].ports.len() as u8 + 1);
                scan.nodes[index].port_or_insert(port);
                PortId { node: Guid(index as u64), port }
            });
            scan.port_mut(ends[0]).unwrap().peer = Some(ends[1]);
            scan.port_mut(ends[1]).unwrap().peer = Some(ends[0]);
        }
        let names =
            |tier: Vec<&Node>| tier.into_iter().map(Node::label).collect::<Vec<_>>().join(" ");
        super::tiers(&scan).into_iter().map(names).collect()
    }

    #[test]
    fn pods_stand_together_whatever_their_names() {
        let cables = "h1-a h2-b h3-c h4-d a-s c-s b-t d-t s-top t-top";
        assert_eq!(tiers(cables), ["a c b d", "s t", "top"]);
    }

    #[test]
    fn a_host_on_a_spine_and_a_leaf_without_hosts_change_nothing() {
        let cables = "h1-a h2-a h3-b h4-c a-s b-s c-s d-s a-t b-t c-t d-t h5-s";
        assert_eq!(tiers(cables), ["a b c d", "s t"]);
    }

    #[test]
    fn a_spine_with_hosts_is_known_by_its_parallel_links() {
        let cables = "h1-a h2-a h3-b h4-b h5-s ".to_owned() + &"a-s b-s a-t b-t ".repeat(2);
        assert_eq!(tiers(&cables), ["a b", "s t"]);
    }

    #[test]
    fn a_branch_without_hosts_hangs_below_the_top() {
        let leaves = (0..11).map(|it| format!("h{it}-l{it} l{it}-s l{it}-t "));
        let tiers = tiers(&(leaves.collect::<String>() + "s-x"));
        assert!(tiers[0].ends_with(" x") && tiers[1..] == ["s t"], "{tiers:?}");
    }

    #[test]
    fn odd_fabrics_keep_every_switch() {
        assert_eq!(tiers("h1-h2"), [""; 0]);
        assert_eq!(tiers("a-a a-b h1-c"), ["a c", "b"]);
        assert_eq!(tiers("h1-a h2-b h3-c a-b b-c c-a"), ["a b c"]);
    }
}
