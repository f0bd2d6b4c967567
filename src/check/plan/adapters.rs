//! Finds the adapter that a plan names by a number, or by the name of its network interface.

use super::lookup::{self, Lookup};
use crate::model::{Node, PlannedCable, PlannedEnd, PortSelector};

/// The ends of a cable by names that the fabric has, and whether only the host of one could be
/// told, and not which of its adapters is meant.
pub fn named(cable: &PlannedCable, lookups: &[Lookup; 2]) -> ([PlannedEnd; 2], bool) {
    let (mut ends, mut is_by_host) = (cable.ends.clone(), false);
    for side in 0..2 {
        if let Some(node) = by_number(&ends[side], lookups) {
            (ends[side].node, ends[side].port) = (node, None);
        } else if let Some((node, has_others)) = by_interface(&ends[side], &ends[1 - side], lookups)
        {
            (ends[side].node, is_by_host) = (node.guid.to_string(), has_others);
        }
    }
    (ends, is_by_host)
}

fn by_number(end: &PlannedEnd, lookups: &[Lookup; 2]) -> Option<String> {
    let Some(PortSelector::Number(number)) = end.port.as_ref().filter(|_| end.counts_adapters)
    else {
        return None;
    };
    let mut adapters = lookups.iter().flat_map(|lookup| lookup.adapters_of(&end.node));
    Some(match adapters.next()?.name().contains(" HCA-") {
        true => format!("{} HCA-{number}", end.node),
        false => format!("{} mlx5_{}", end.node, number.0.checked_sub(1)?),
    })
}

/// The fabric does not know a host's interface names, such as `ib0` or `ibp9s0f0`. So the adapter
/// is the host's only one, or the one that the far end leads to. The flag says that it has others.
fn by_interface<'a>(
    end: &PlannedEnd,
    far: &PlannedEnd,
    lookups: &[Lookup<'a>; 2],
) -> Option<(&'a Node, bool)> {
    let (host, interface) = end.node.rsplit_once(' ')?;
    let mut adapters = lookups[0].adapters_of(host);
    let has_interface_name =
        |node: &Node| node.name().rsplit_once(' ').is_some_and(|it| it.1.starts_with("ib"));
    if !interface.starts_with("ib") || adapters.clone().any(has_interface_name) {
        return None;
    }
    if adapters.clone().count() == 1 {
        return Some((adapters.next()?, false));
    }
    let switch = lookup::node(lookups, &far.node).ok()??;
    let peer = switch.port(lookup::port(switch, far).ok()?)?.peer?;
    Some((adapters.find(|it| it.guid == peer.node)?, true))
}
