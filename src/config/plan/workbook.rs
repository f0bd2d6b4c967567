//! A plan in an `.xlsx` file. Every sheet that has the header of a plan is read.

use std::io::Cursor;

use calamine::{Data, DataRef, Reader, Xlsx, XlsxError};
use csv::StringRecord;

use super::{Header, Row};
use crate::files::{Fault, quoted};
use crate::model::Plan;

/// The limit for all that is packed in the file, and for the text of its cells.
const MOST_MEBIBYTES: usize = 256;
/// Cells further to the right are passed over.
const MOST_COLUMNS: u32 = 256;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn parse(bytes: &[u8]) -> Result<Plan, Fault> {
    let too_large = || {
        Fault::whole(format!(
            "too large: the limit for a workbook is {MOST_MEBIBYTES} MiB, unpacked"
        ))
    };
    let unreadable = |cause: XlsxError| {
        Fault::whole(format!(
            "this zip archive cannot be read as an .xlsx workbook ({cause}); save the plan as .xlsx or CSV"
        ))
    };
    let size = zip::ZipArchive::new(Cursor::new(bytes)).ok().and_then(|it| it.decompressed_size());
    if size > Some((MOST_MEBIBYTES as u128) << 20) {
        return Err(too_large());
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let (mut cables, mut nearest, mut room) = (Vec::new(), None, MOST_MEBIBYTES << 20);
    for name in workbook.sheet_names() {
        let rows = match rows(&mut workbook, &name, &mut room) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            rows => rows.map_err(unreadable)?.ok_or_else(too_large)?,
        };
        let Some(header) = Header::best(rows.iter().cloned()) else { continue };
        let outcome = header.read(rows.into_iter().map(Ok), &mut cables);
        match outcome
            .map_err(|cause| Fault::whole(format!("in the sheet {}, {cause}", quoted(&name))))
        {
            Err(fault) if !header.is_whole() => _ = nearest.get_or_insert(fault),
            outcome => outcome?,
        }
    }
    let no_header = || {
        Fault::whole(
            "no sheet has a cabling plan, which needs a header with the columns from, from_port, to and to_port",
        )
    };
    if cables.is_empty() { Err(nearest.unwrap_or_else(no_header)) } else { super::plan(cables) }
}

/// The rows that have cells. `None` if they take more bytes than there is `room` for.
fn rows(
    workbook: &mut Workbook,
    sheet: &str,
    room: &mut usize,
) -> Result<Option<Vec<Row>>, XlsxError> {
    let (mut reader, mut rows) = (workbook.worksheet_cells_reader(sheet)?, Vec::<Row>::new());
    while let Some(cell) = reader.next_cell()? {
        let (row, column) = cell.get_position();
        if column >= MOST_COLUMNS || *cell.get_value() == DataRef::Empty {
            continue;
        }
        // A date is read as a count of days. In a port's column, that number is later refused as a date.
        let text = Data::from(cell.get_value().clone()).to_string();
        let number = row as usize + 1;
        if rows.last().is_none_or(|last| last.0 != number) {
            rows.push((number, StringRecord::new()));
        }
        let Some((_, cells)) = rows.last_mut() else { continue };
        let gap = (column as usize).saturating_sub(cells.len());
        (0..gap).for_each(|_| cells.push_field(""));
        cells.push_field(text.trim());
        let Some(left) = room.checked_sub(text.len() + (gap + 1) * size_of::<usize>()) else {
            return Ok(None);
        };
        *room = left;
    }
    Ok(Some(rows))
}
