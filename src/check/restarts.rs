//! Recognises, from lifetime totals alone, a switch that restarted or was cleared.
//!
//! Its neighbours remember link-downs that it does not. On one cable that looks like flapping, but
//! on most of a switch's cables it only shows that the switch has counted for less time.

use rustc_hash::FxHashMap;

use crate::model::Counter::{LinkDowned, ReceiveData, TransmitData};
use crate::model::{Guid, Node, Port, Scan};

/// Each such switch, with the median of the link-downs that its neighbours show.
pub fn switches(scan: &Scan) -> FxHashMap<Guid, u64> {
    let switches = scan.nodes.iter().filter(|node| node.is_switch());
    switches.filter_map(|switch| Some((switch.guid, usual_link_downs(scan, switch)?))).collect()
}

fn usual_link_downs(scan: &Scan, switch: &Node) -> Option<u64> {
    let links = switch.ports.iter().filter_map(|near| {
        let (_, far) = scan.peer(near).filter(|(node, _)| !node.is_aggregation_node())?;
        Some((near, far, [near.total(LinkDowned)?, far.total(LinkDowned)?]))
    });
    // Booting can itself take a link down once.
    let forgot_link_downs = |[here, there]: [u64; 2]| here <= 1 && here < there;
    let forgot_data = |near: &Port, far: &Port| {
        let is_exact = far.reading().is_some_and(|it| !it.counters.is_impossible(TransmitData));
        let near = near.reading().filter(|it| !it.counters.is_saturated(ReceiveData));
        let received = near.and_then(|it| it.counters.get(ReceiveData));
        is_exact
            && received
                .zip(far.total(TransmitData))
                .is_some_and(|(received, sent)| received < sent / 2)
    };
    let all = links.clone().count();
    let younger = links.filter(|&(near, far, link_downs)| {
        forgot_data(near, far) || all > 1 && forgot_link_downs(link_downs)
    });
    let mut link_downs = Vec::from_iter(younger.map(|(.., [_, there])| there));
    link_downs.sort_unstable();
    (2 * link_downs.len() > all).then(|| link_downs[(link_downs.len() - 1) / 2])
}
