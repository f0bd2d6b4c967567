//! The tables of `ibdiagnet2.db_csv`, each between `START_NAME` and `END_NAME`.
//!
//! One of them holds M_Keys, so no message quotes anything from a row.

use rustc_hash::FxHashMap;

use crate::files::{Fault, input, quoted};

/// What `ibdiagnet` writes for a number that it could not read, beside `N/A` and `-1`.
const NO_VALUE: u64 = u64::MAX - 1;

/// The lines of each table with their numbers, the headings first.
pub struct Sections<'a>(FxHashMap<&'a str, Vec<(usize, &'a str)>>);

/// One row, whose cells are found by their headings.
pub struct Row<'a> {
    headings: &'a FxHashMap<String, usize>,
    cells: Vec<&'a str>,
}

impl<'a> Sections<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        let (mut sections, mut open) = (FxHashMap::default(), None);
        input::each_line(text, |number, line| {
            // A spreadsheet pads the marks with empty cells.
            let mark = line.trim().trim_end_matches(',');
            match (&mut open, mark.strip_prefix("START_")) {
                (None, name) => open = name.map(|name| (name, Vec::new())),
                (Some((name, _)), Some(_)) => {
                    return Err(format!("the table {} has no end", quoted(name)));
                }
                (Some((name, lines)), None) if mark.strip_prefix("END_") == Some(name) => {
                    if sections.insert(*name, std::mem::take(lines)).is_some() {
                        return Err(format!("the table {} is there twice", quoted(name)));
                    }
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
            None => Ok(Self(sections)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Hands `take` each row of a table. One that is absent has none.
    pub fn each_row(
        &self,
        name: &str,
        mut take: impl FnMut(&Row) -> Result<(), String>,
    ) -> Result<(), Fault> {
        let Some([(_, header), rows @ ..]) = self.0.get(name).map(Vec::as_slice) else {
            return Ok(());
        };
        let names =
            Vec::from_iter(header.split(',').map(|it| input::unquoted(it.trim()).to_lowercase()));
        let (width, free_text) = (names.len(), names.iter().position(|it| it == "nodedesc"));
        let headings = &names.into_iter().zip(0..).collect();
        for &(number, line) in rows {
            let cells = match free_text {
                Some(column) => cells_round_text(line, column, width),
                None => quoted_cells(line),
            };
            let taken = match cells.len() < width {
                true => Err(format!("a row has {} cells, and the header {width}", cells.len())),
                false => take(&Row { headings, cells }),
            };
            taken.map_err(|cause| Fault::at(number, format!("in the table {name}, {cause}")))?;
        }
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

/// Nothing in a node's description is escaped, so it is whatever the other cells leave.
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
        Some(input::unquoted(self.cells[*column].trim()))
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
