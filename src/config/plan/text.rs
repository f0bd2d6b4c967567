//! A plan in CSV, with commas, semicolons or tabs.

use super::{Header, Row};
use crate::files::Fault;
use crate::model::Plan;

const SEPARATORS: [u8; 3] = *b",;\t";
/// The header is within this many bytes of the start.
const HEAD_BYTES: usize = 64 * 1024;

pub fn has_header(text: &str) -> bool {
    header(text).is_some_and(|(_, header)| header.is_whole())
}

pub fn parse(text: &str) -> Result<Plan, Fault> {
    let (separator, header) = header(text).ok_or_else(|| {
        Fault::whole(
            "neither a saved scan, a topology nor a cabling plan; a plan needs a header with the columns from, from_port, to and to_port",
        )
    })?;
    // An open quote would swallow the rows after it, and their cables would go unchecked.
    let is_row = |line: &str| line.matches(char::from(separator)).count() + 1 >= header.cells.len();
    let checked = |(row, cells): Row| match row > header.row
        && cells.iter().any(|cell| cell.lines().skip(1).any(is_row))
    {
        true => Err(format!("row {row}: a quote is not closed")),
        false => Ok((row, cells)),
    };
    let (text, mut cables) = (with_line_feeds(text), Vec::new());
    header.read(rows(&text, separator).map(checked), &mut cables).map_err(Fault::whole)?;
    // Real NDT files use ports twice, and come from an installer. Such rows are named as gaps once the plan
    // is compared with a fabric, so that the other rows are still checked.
    if header.columns.is_ndt && !cables.is_empty() {
        return Ok(Plan { cables });
    }
    super::plan(cables)
}

fn header(text: &str) -> Option<(u8, Header)> {
    let head = with_line_feeds(&text[..text.floor_char_boundary(HEAD_BYTES)]);
    let headers =
        SEPARATORS.into_iter().filter_map(|it| Some((it, Header::best(rows(&head, it))?)));
    headers.min_by_key(|(_, header)| header.rank())
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "")
}

/// The numbers count the empty rows too, which the reader passes over.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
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
