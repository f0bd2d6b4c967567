//! Cabling plans, as a spreadsheet saves them.

mod cells;
mod columns;
mod row;
#[cfg(test)]
mod tests;
mod text;
mod workbook;

use std::cmp::Reverse;
use std::mem::discriminant;

use csv::StringRecord;

use crate::files::{Fault, quoted};
use crate::model::units::grouped;
use crate::model::{Plan, PlannedCable, PlannedEnd, PortSelector};
use columns::Columns;
pub use row::cell_text;
pub use text::{has_header, parse};
pub use workbook::parse as parse_workbook;

const MOST_CABLES: usize = 500_000;
/// Titles and notes above the header take no more rows than this.
const HEAD_ROWS: usize = 1000;

/// The cells of a row, with its number as a spreadsheet counts them.
type Row = (usize, StringRecord);

/// The header of a plan, and how to read what follows it.
struct Header {
    row: usize,
    cells: StringRecord,
    columns: Columns,
}

impl Header {
    /// The first row that is a header. Failing that, the one that comes nearest to it.
    fn best(rows: impl Iterator<Item = Row>) -> Option<Self> {
        let headers = rows.take(HEAD_ROWS).map(|(row, cells)| Self {
            row,
            columns: Columns::of(cells.iter()),
            cells,
        });
        headers.filter(|it| it.columns.recognised() > 0).min_by_key(Self::rank)
    }

    /// The lower, the better.
    fn rank(&self) -> Option<Reverse<usize>> {
        (!self.is_whole()).then(|| Reverse(self.columns.recognised()))
    }

    fn is_whole(&self) -> bool {
        self.columns.lack().is_none()
    }

    /// Adds the cables in the rows below it.
    fn read(
        &self,
        rows: impl Iterator<Item = Result<Row, String>>,
        cables: &mut Vec<PlannedCable>,
    ) -> Result<(), String> {
        if let Some(lack) = self.columns.lack() {
            let found =
                Vec::from_iter(self.cells.iter().filter(|it| !it.is_empty()).take(20).map(quoted));
            return Err(format!(
                "row {} has the headings {}, and none of them is {lack}",
                self.row,
                found.join(", ")
            ));
        }
        if let Some(pair) = self.columns.clash {
            let [a, b] = pair.map(|column| quoted(&self.cells[column]));
            return Err(format!(
                "row {}: the columns {a} and {b} mean the same; rename one",
                self.row
            ));
        }
        for row in rows {
            let (row, cells) = row?;
            if row > self.row && cells != self.cells {
                cables.extend(
                    row::cable(row, &cells, &self.columns)
                        .map_err(|cause| format!("row {row}: {cause}"))?,
                );
            }
            if cables.len() > MOST_CABLES {
                return Err(format!(
                    "too large: the limit for a cabling plan is {} rows",
                    grouped(MOST_CABLES as u64)
                ));
            }
        }
        Ok(())
    }
}

/// Keeps each cable once, and refuses rows that contradict each other.
fn plan(cables: Vec<PlannedCable>) -> Result<Plan, Fault> {
    let port = |end: &PlannedEnd| (end.node.to_lowercase(), end.port.clone());
    let rows = cables.into_iter().map(|cable| (cable.ends.each_ref().map(port), cable));
    // Without the fabric, it is unknown whether a port number and a panel label name the same port.
    let kind = |port: &Option<PortSelector>| port.as_ref().map(discriminant);
    let (cables, faults) =
        PlannedCable::merge(rows.collect(), |a, b| a.0 == b.0 && kind(&a.1) != kind(&b.1));
    match faults.into_iter().next() {
        Some(fault) => Err(Fault::whole(fault)),
        None if cables.is_empty() => Err(Fault::whole("the plan has a header and no cables")),
        None => Ok(Plan { cables: cables.into_iter().map(|(_, cable)| cable).collect() }),
    }
}
