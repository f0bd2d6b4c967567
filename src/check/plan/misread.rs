//! Tells a plan that was misread, or is of another fabric, from one whose cables are wrong.

use super::adapters;
use super::lookup::{self, Lookup};
use crate::files::quoted;
use crate::model::units::grouped;
use crate::model::{Plan, PlannedCable, PlannedEnd, PortId, Scan};

/// Fewer rows than this may well all be wrong.
const FEWEST_ROWS: usize = 5;

/// What to say if most rows do not fit the fabric. Nobody puts most cables into wrong ports, so
/// advice to move them would do harm. Cables that are only missing fit, since a rack may be off.
pub fn misread(plan: &Plan, scan: &Scan, lookups: &[Lookup; 2]) -> Option<String> {
    let found_all_nodes = scan.found_all_nodes();
    let outcomes = plan
        .cables
        .iter()
        .filter_map(|cable| Some((cable.row, misfit(cable, scan, lookups, found_all_nodes)?)));
    let (mut rows, mut misfits, mut first) = (0, 0, None);
    for (row, outcome) in outcomes {
        rows += 1;
        if let Err(why) = outcome {
            misfits += 1;
            first.get_or_insert((row, why));
        }
    }
    let (row, why) = first.filter(|_| misfits >= FEWEST_ROWS && 2 * misfits > rows)?;
    Some(format!(
        "{} of its {} rows do not fit the fabric, so it was misread or is of another fabric, and no cable was compared; in row {row}, {why}",
        grouped(misfits as u64),
        grouped(rows as u64)
    ))
}

/// `None` if the scan shows too little to tell.
fn misfit(
    cable: &PlannedCable,
    scan: &Scan,
    lookups: &[Lookup; 2],
    found_all_nodes: bool,
) -> Option<Result<(), String>> {
    let place = |end: &PlannedEnd| {
        let node = lookup::node(lookups, &end.node)?;
        node.map(|node| Ok(PortId { node: node.guid, port: lookup::port(node, end)? })).transpose()
    };
    let (ends, _) = adapters::named(cable, lookups);
    let places = match ends.each_ref().map(place) {
        [Err(why), _] | [_, Err(why)] => return Some(Err(why)),
        [Ok(None), Ok(None)] => {
            let [a, b] = ends.map(|end| quoted(&end.node));
            return found_all_nodes.then(|| Err(format!("no node is called {a} or {b}")));
        }
        [Ok(a), Ok(b)] => [a, b],
    };
    let elsewhere = (0..2).find_map(|side| {
        let found = scan.peer_of(places[side]?).filter(|&found| Some(found) != places[1 - side])?;
        let (near, far) = (ends[side].text(), ends[1 - side].text());
        Some(format!("{near} should lead to {far}, and leads to {}", scan.port_label(found)))
    });
    Some(elsewhere.map_or(Ok(()), Err))
}
