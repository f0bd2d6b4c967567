//! Reads one row of a plan as a cable.

use csv::StringRecord;

use super::cells;
use super::columns::{Columns, Field};
use crate::files::{input, quoted};
use crate::model::{PlannedCable, PlannedEnd};

/// What a plan may call the links that are no InfiniBand cables.
const OTHER_NETWORKS: [&str; 8] =
    ["ethernet", "eth", "nvlink", "mgmt", "management", "serial", "console", "power"];

/// An apostrophe at the start only tells a spreadsheet that the cell is text.
pub fn cell_text(cell: &str) -> &str {
    input::unquoted(cell.strip_prefix('\'').unwrap_or(cell)).trim()
}

/// `None` for a comment, and for a row that has no InfiniBand cable.
pub fn cable(
    row: usize,
    cells: &StringRecord,
    columns: &Columns,
) -> Result<Option<PlannedCable>, String> {
    let cell =
        |column: Option<usize>| cell_text(column.and_then(|it| cells.get(it)).unwrap_or_default());
    let fields = [Field::Host, Field::Device, Field::Adapter, Field::Port];
    let parts = [0, 1].map(|side| fields.map(|field| cell(columns.get(side, field))));
    let is_alone = parts.as_flattened().iter().filter(|it| !it.is_empty()).count() == 1;
    if let Some(error) = parts.as_flattened().iter().find(|it| cells::is_error_value(it, is_alone))
    {
        return Err(format!(
            "{} is what a spreadsheet shows for a failed formula, or for a value that does not fit its column",
            quoted(error)
        ));
    }
    // A leading `#` need not start a comment: in a row with both ends, a first column that is not part of an
    // end may number the cables as `#12`.
    let starts_with_end =
        [0, 1].into_iter().any(|side| fields.iter().any(|&it| columns.get(side, it) == Some(0)));
    let is_comment = cells.get(0).is_some_and(|first| first.starts_with('#'))
        && (starts_with_end || parts.iter().any(|end| end.concat().is_empty()));
    let has_no_peer =
        columns.lists_every_port && parts[1].iter().all(|it| ["", "N/A", "-"].contains(it));
    let is_other = OTHER_NETWORKS.contains(&&*cell(columns.network).to_lowercase());
    if is_comment || has_no_peer || is_other || parts.as_flattened().concat().is_empty() {
        return Ok(None);
    }
    let racks = [0, 1].map(|side| cell(columns.get(side, Field::Rack)));
    let (label, rate) = (cell(columns.label), cell(columns.rate));
    let mut used = parts.as_flattened().iter().chain(&racks).chain([&label, &rate]);
    used.try_for_each(|text| input::require_decoded(text))?;
    let end = |side: usize| {
        let [host, device, adapter, port] = parts[side];
        if host.is_empty() && device.is_empty() {
            return Err(format!("the '{}' end names no device", ["from", "to"][side]));
        }
        let (chip, port) = cells::director_port(port).unwrap_or((String::new(), port));
        // An NDT file repeats the host in the port's cell, as in `gpu1 mlx5_0`.
        let repeated = port.split_once(' ').filter(|(first, _)| first.eq_ignore_ascii_case(device));
        let (named_as_port, port) = cells::port(repeated.map_or(port, |it| it.1.trim()))?;
        let words =
            [host, device, adapter, named_as_port].into_iter().flat_map(str::split_whitespace);
        let node = Vec::from_iter(words).join(" ") + &chip;
        let counts_adapters = columns.counts_adapters && side == 0;
        Ok(PlannedEnd { node, port, rack: racks[side].to_owned(), counts_adapters })
    };
    Ok(Some(PlannedCable {
        row,
        ends: [end(0)?, end(1)?],
        label: label.to_owned(),
        rate: cells::rate(rate)?,
    }))
}
