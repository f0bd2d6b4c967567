//! The tables of `ibdiagnet2.db_csv`, each between `START_NAME` and `END_NAME`.
//!
//! One of them holds M_Keys, so no message quotes anything from a row.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::files::{Fault, input, quoted};
use crate::model::text::count;

/// What `ibdiagnet` writes for a number that it could not read, beside `N/A` and `-1`.
const NO_VALUE: u64 = u64::MAX - 1;

/// The lines of a table with their numbers, the headings first.
type Table<'a> = Vec<(usize, &'a str)>;

#[derive(Default)]
pub struct Sections<'a> {
    /// The tables by name. A name may occur more than once, which is an error only if that table is read.
    tables: BTreeMap<&'a str, Vec<Table<'a>>>,
    /// A sentence on each table that was asked for and could not be read in full.
    unread: RefCell<Vec<String>>,
}

/// One row, whose cells are found by their headings.
pub struct Row<'a> {
    headings: &'a FxHashMap<String, usize>,
    cells: Vec<&'a str>,
    /// Whether a cell that was asked for says that `ibdiagnet` failed to read it.
    has_error: Cell<bool>,
}

impl<'a> Sections<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        let (mut sections, mut open) = (Self::default(), None);
        input::each_line(text, |number, line| {
            // A dump that was saved from a spreadsheet has empty cells after `START_NAME` and `END_NAME`.
            let mark = line.trim().trim_end_matches(',');
            match (&mut open, mark.strip_prefix("START_")) {
                (None, name) => open = name.map(|name| (name, Vec::new())),
                (Some((name, _)), Some(_)) => {
                    return Err(format!("the table {} has no end", quoted(name)));
                }
                (Some((name, lines)), None) if mark.strip_prefix("END_") == Some(name) => {
                    sections.tables.entry(*name).or_default().push(std::mem::take(lines));
                    open = None;
                }
                (Some((_, lines)), None) => lines.push((number, line.trim())),
            }
            Ok(())
        })?;
        match open {
            Some((name, _)) => Err(Fault::whole(format!(
                "the dump is truncated: it ends in the table {}",
                quoted(name)
            ))),
            None => Ok(sections),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.tables.contains_key(name)
    }

    /// The names of the tables that have rows.
    pub fn filled(&self) -> impl Iterator<Item = &'a str> {
        let has_rows = |tables: &[Table]| tables.iter().any(|table| table.len() > 1);
        self.tables.iter().filter(move |(_, tables)| has_rows(tables)).map(|(name, _)| *name)
    }

    pub fn into_unread(self) -> Vec<String> {
        self.unread.into_inner()
    }

    /// As [`Self::each_row`], for a table that the rest of the dump can do without.
    pub fn each_optional_row(&self, name: &str, take: impl FnMut(&Row) -> Result<(), String>) {
        if let Err(Fault { line, cause }) = self.each_row(name, take) {
            let place = line.map(|line| format!(" from line {line}")).unwrap_or_default();
            self.unread
                .borrow_mut()
                .push(format!("a table of the dump was not read{place}: {cause}"));
        }
    }

    /// Hands `take` each row of a table. One that is absent has none.
    pub fn each_row(
        &self,
        name: &str,
        mut take: impl FnMut(&Row) -> Result<(), String>,
    ) -> Result<(), Fault> {
        let (header, rows) = match self.tables.get(name).map(Vec::as_slice) {
            Some([_, _, ..]) => {
                return Err(Fault::whole(format!("the table {} is there twice", quoted(name))));
            }
            Some([table]) if let [(_, header), rows @ ..] = &table[..] => (header, rows),
            _ => return Ok(()),
        };
        let names =
            Vec::from_iter(header.split(',').map(|it| input::unquoted(it.trim()).to_lowercase()));
        let (width, free_text) = (names.len(), names.iter().position(|it| it == "nodedesc"));
        let headings = &names.into_iter().zip(0..).collect();
        let mut failed = Vec::new();
        for &(number, line) in rows {
            let cells = match free_text {
                Some(column) => cells_round_text(line, column, width),
                None => quoted_cells(line),
            };
            let row = Row { headings, cells, has_error: Cell::new(false) };
            let taken = match row.cells.len() {
                cells if cells < width => {
                    Err(format!("a row has {cells} cells, and the header {width}"))
                }
                _ => take(&row),
            };
            taken.map_err(|cause| Fault::at(number, format!("in the table {name}, {cause}")))?;
            failed.extend(row.has_error.get().then_some(number));
        }
        self.unread.borrow_mut().extend(failed.first().map(|first| {
            let rows = count(failed.len(), "row");
            format!("the table {name} of the dump has ERR in place of a value in {rows}, first on line {first}")
        }));
        Ok(())
    }
}

/// Splits a row at the commas that are not between double quotes.
fn quoted_cells(mut line: &str) -> Vec<&str> {
    let mut cells = Vec::new();
    while let Some((cell, rest)) = input::split_outside_quotes(line, ",") {
        cells.push(cell);
        line = rest;
    }
    cells.push(line);
    cells
}

/// Splits a row that has a node description in `column`. Commas and quotes in it are not escaped, so the
/// other cells are split off from both ends, and the description is what remains.
fn cells_round_text(line: &str, column: usize, width: usize) -> Vec<&str> {
    let mut cells = Vec::from_iter(line.splitn(column + 1, ','));
    let rest = cells.pop().unwrap_or_default();
    cells.extend(Vec::from_iter(rest.rsplitn(width - column, ',')).into_iter().rev());
    cells
}

impl Row<'_> {
    /// The first of these columns that the table has. Headings are given in lower case.
    pub fn text(&self, headings: &[&str]) -> Option<&str> {
        let column = headings.iter().find_map(|heading| self.headings.get(*heading))?;
        let text = input::unquoted(self.cells[*column].trim());
        let is_error = text == "ERR" && headings != ["nodedesc"];
        self.has_error.set(self.has_error.get() || is_error);
        (!is_error).then_some(text)
    }

    /// `None` if the column is absent, or the cell says that there is no value.
    pub fn number<T: TryFrom<u64>>(&self, headings: &[&str]) -> Result<Option<T>, String> {
        let value = match self.text(headings) {
            None | Some("" | "N/A" | "NA" | "-1") => return Ok(None),
            Some(text) => text
                .strip_prefix("0x")
                .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)),
        };
        match value {
            Ok(NO_VALUE) => Ok(None),
            value => (value.ok().and_then(|it| it.try_into().ok()).map(Some))
                .ok_or_else(|| format!("the column {} holds no number that fits it", headings[0])),
        }
    }

    pub fn required<T: TryFrom<u64>>(&self, headings: &[&str]) -> Result<T, String> {
        self.number(headings)?.ok_or_else(|| format!("a row has no {}", headings[0]))
    }
}
