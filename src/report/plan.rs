//! The cabling as it was built, as a plan that `--expect` reads back.

use std::io::{self, Write};

use super::csv::{inert, io_error, writer};
use crate::check::Lookup;
use crate::model::{Node, PortId, managed_host_name};
use crate::view::View;

/// The port columns hold numbers and not panel labels, since a spreadsheet would turn a label such as 1/17/2
/// into a date.
const COLUMNS: [&str; 10] = [
    "from",
    "from_port",
    "to",
    "to_port",
    "cable",
    "from_rack",
    "to_rack",
    "rate",
    "from_panel",
    "to_panel",
];

pub fn render(checked: &View, out: &mut dyn Write) -> io::Result<()> {
    let (scan, lookup) = (&checked.scan, Lookup::new(checked.scan.nodes.iter()));
    let mut rows = Vec::new();
    for (node, port) in scan.links() {
        let Some((far_node, far)) = scan.peer(port) else { continue };
        let mut ends = [(node, node.port_id(port)), (far_node, far_node.port_id(far))];
        // Neither a link inside a chassis nor a loopback plug is a cable.
        if node.is_joined_inside(far_node) || ends[0].1 == ends[1].1 {
            continue;
        }
        ends.sort_by_cached_key(|(node, id)| (!node.is_switch(), node.label(), *id));
        let [from, to] = ends.map(|(node, _)| name(node, &lookup));
        let [from_port, to_port] = ends.map(|(_, id)| id.port);
        let [from_panel, to_panel] = ends.map(|(node, id)| {
            node.panel_label(id.port).map(|label| format!("label {label}")).unwrap_or_default()
        });
        let [cable, from_rack, to_rack] = planned(checked, ends.map(|it| it.1)).unwrap_or_default();
        let is_known = port.link.data_bits_per_second().is_some();
        let rate = port.link.rate_name().filter(|_| is_known).unwrap_or_default();
        rows.push((
            from,
            from_port,
            [to, to_port.to_string(), cable, from_rack, to_rack, rate, from_panel, to_panel],
        ));
    }
    rows.sort();
    let mut writer = writer(out);
    writer.write_record(COLUMNS).map_err(io_error)?;
    for (from, from_port, rest) in rows {
        writer
            .write_record([from, from_port.to_string()].into_iter().chain(rest))
            .map_err(io_error)?;
    }
    writer.flush()
}

/// The shortest name that leads back to this node alone, else its GUID.
fn name(node: &Node, lookup: &Lookup) -> String {
    let whole = node.name();
    let mut cells = managed_host_name(&whole).into_iter().chain([whole.trim()]).map(inert);
    let leads_back = |cell: &String| {
        let read = crate::config::plan::cell_text(cell);
        // A row that starts with `#` is a comment.
        !read.is_empty()
            && !cell.starts_with('#')
            && lookup.node(read).is_ok_and(|found| found.is_some_and(|it| it.guid == node.guid))
    };
    cells.find(leads_back).unwrap_or_else(|| node.guid.to_string())
}

/// The label and the racks, if the run has a plan and the cable is where that says.
fn planned(checked: &View, [a, b]: [PortId; 2]) -> Option<[String; 3]> {
    let plan = checked.plan.as_ref()?;
    let (cable, _) = plan.cable_at(a).filter(|(_, far)| *far == b)?;
    Some([&*cable.label, plan.rack_of(a)?, plan.rack_of(b)?].map(inert))
}
