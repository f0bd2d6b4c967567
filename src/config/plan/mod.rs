//! Cabling plans, as a spreadsheet saves them.

mod cells;
mod columns;
#[cfg(test)]
mod tests;

use std::mem::discriminant;

use csv::StringRecord;

use crate::files::{Fault, input, quoted};
use crate::model::{Plan, PlannedCable, PlannedEnd, PortSelector};
use columns::{Columns, Field};

const SEPARATORS: [u8; 3] = *b",;\t";
/// Titles and notes above the header take no more than this.
const HEAD_BYTES: usize = 64 * 1024;

/// The header of a plan, and how to read what follows it.
struct Header {
    separator: u8,
    row: usize,
    cells: StringRecord,
    columns: Columns,
}

pub fn has_header(text: &str) -> bool {
    header(text).is_some()
}

pub fn parse(text: &str) -> Result<Plan, Fault> {
    let Header { separator, row: first, cells: headings, columns } = header(text).ok_or_else(|| {
        Fault::whole(
            "neither a saved scan, a topology nor a cabling plan; a plan needs a header with the columns from, from_port, to and to_port",
        )
    })?;
    let at = |row: usize, cause: String| Fault::whole(format!("row {row}: {cause}"));
    if let Some(pair) = columns.clash {
        let [a, b] = pair.map(|column| quoted(&headings[column]));
        return Err(at(first, format!("the columns {a} and {b} mean the same; rename one")));
    }
    let (text, mut cables) = (with_line_feeds(text), Vec::new());
    for (row, cells) in
        rows(&text, separator).filter(|(row, cells)| *row > first && *cells != headings)
    {
        // An open quote would swallow the rows after it, and their cables would go unchecked.
        if cells.iter().any(|cell| {
            cell.lines()
                .skip(1)
                .any(|line| line.matches(char::from(separator)).count() + 1 >= headings.len())
        }) {
            return Err(at(row, "a quote is not closed".into()));
        }
        cables.extend(cable(row, &cells, &columns).map_err(|cause| at(row, cause))?);
    }
    let port = |end: &PlannedEnd| (end.node.to_lowercase(), end.port.clone());
    let rows = cables.into_iter().map(|cable| (cable.ends.each_ref().map(port), cable));
    // Only the fabric can tell whether a number and a label stand for the same port.
    let kind = |port: &Option<PortSelector>| port.as_ref().map(discriminant);
    let (cables, faults) =
        PlannedCable::merge(rows.collect(), |a, b| a.0 == b.0 && kind(&a.1) != kind(&b.1));
    match faults.into_iter().next() {
        Some(fault) => Err(Fault::whole(fault)),
        None if cables.is_empty() => Err(Fault::whole("the plan has a header and no cables")),
        None => Ok(Plan { cables: cables.into_iter().map(|(_, cable)| cable).collect() }),
    }
}

fn header(text: &str) -> Option<Header> {
    let head = with_line_feeds(&text[..text.floor_char_boundary(HEAD_BYTES)]);
    SEPARATORS.into_iter().find_map(|separator| {
        rows(&head, separator).find_map(|(row, cells)| {
            Some(Header { separator, row, columns: Columns::of(cells.iter())?, cells })
        })
    })
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "")
}

/// Each with its number, which counts the empty rows that the reader passes over.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Reading text from memory cannot fail.
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    records.scan(0, |row, cells| {
        let start = cells.position().map_or(0, |position| position.byte() as usize);
        *row += 1 + text.bytes().skip(start).take_while(|&byte| byte == b'\n').count();
        Some((*row, cells))
    })
}

/// An apostrophe at the start only tells a spreadsheet that the cell is text.
pub fn cell_text(cell: &str) -> &str {
    input::unquoted(cell.strip_prefix('\'').unwrap_or(cell)).trim()
}

/// `None` for a comment, and for a row that says nothing of either end.
fn cable(
    row: usize,
    cells: &StringRecord,
    columns: &Columns,
) -> Result<Option<PlannedCable>, String> {
    let cell =
        |column: Option<usize>| cell_text(column.and_then(|it| cells.get(it)).unwrap_or_default());
    let fields = [Field::Host, Field::Device, Field::Adapter, Field::Port];
    let parts = [0, 1].map(|side| fields.map(|field| cell(columns.get(side, field))));
    if let Some(error) = parts.as_flattened().iter().find(|it| cells::is_formula_error(it)) {
        return Err(format!("{} is what a spreadsheet shows for a failed formula", quoted(error)));
    }
    // In a whole row, a first column of another sort may number the cables as `#12`.
    let starts_with_end =
        [0, 1].into_iter().any(|side| fields.iter().any(|&it| columns.get(side, it) == Some(0)));
    let is_comment = cells.get(0).is_some_and(|first| first.starts_with('#'))
        && (starts_with_end || parts.iter().any(|end| end.concat().is_empty()));
    if is_comment || parts.as_flattened().concat().is_empty() {
        return Ok(None);
    }
    let end = |side: usize| {
        let [host, device, adapter, port] = parts[side];
        if host.is_empty() && device.is_empty() {
            return Err(format!("the '{}' end names no device", ["from", "to"][side]));
        }
        let (named_as_port, port) = cells::port(port)?;
        let words =
            [host, device, adapter, named_as_port].into_iter().flat_map(str::split_whitespace);
        let (node, rack) = (Vec::from_iter(words).join(" "), cell(columns.get(side, Field::Rack)));
        Ok(PlannedEnd { node, port, rack: rack.to_owned() })
    };
    let (label, rate) = (cell(columns.label).to_owned(), cells::rate(cell(columns.rate))?);
    Ok(Some(PlannedCable { row, ends: [end(0)?, end(1)?], label, rate }))
}
