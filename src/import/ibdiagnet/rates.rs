//! The bit error rates of a dump, from its `.net_dump_ext` file or its table PHY_DB16.

use super::sections::{Row, Sections};
use super::{Beside, Dump, NODE, PORT};
use crate::files::input;
use crate::model::text::first_few;
use crate::model::{BitErrors, Fec, Guid, Phy, PortNumber};

/// By stage, as [`Phy::rates`] has them.
const RATES: [&str; 3] = ["raw ber", "effective ber", "symbol ber"];
/// The coefficient and the magnitude of each.
const FIELDS: [[&str; 2]; 3] =
    [["field12", "field13"], ["field14", "field15"], ["field16", "field17"]];

/// What one line of the file says.
struct Line {
    guid: Guid,
    port: PortNumber,
    phy: Phy,
}

pub fn read(sections: &Sections, beside: &Beside, dump: &mut Dump) {
    let lines = lines(beside.net_dump_ext);
    let has_values = !lines.as_ref().is_ok_and(Vec::is_empty);
    if dump.is_same_run("net_dump_ext", beside.net_dump_ext, has_values, beside) {
        let added = lines.and_then(|lines| {
            let add = |it: Line| {
                dump.physical(it.guid, it.port).map(|physical| physical.phy = Some(it.phy))
            };
            // One port that the dump lacks must not keep the others from being judged.
            lines.into_iter().map(add).fold(Ok(()), Result::and)
        });
        dump.problems.extend(
            added.err().map(|why| format!("the .net_dump_ext file was not read in full: {why}")),
        );
    }
    if !has_rates(dump) {
        sections.each_optional_row("PHY_DB16", |row| add_row(row, dump));
    }
    let is_of_rates =
        |name: &&str| name.starts_with("PHY_DB") && *name != "PHY_DB16" || name.contains("_BER");
    let others = Vec::from_iter(sections.filled().filter(is_of_rates).map(String::from));
    if !others.is_empty() {
        let list = if has_rates(dump) { &mut dump.warnings } else { &mut dump.problems };
        list.push(format!(
            "the dump has data of the physical layer in {}, whose layout is not published, so that was not judged",
            first_few(&others)
        ));
    }
}

fn has_rates(dump: &Dump) -> bool {
    dump.nodes.values().flat_map(|node| &node.ports).any(|port| port.phy().is_some())
}

/// The lines that have rates. Empty cells mean that the rates were not read.
fn lines(text: &str) -> Result<Vec<Line>, String> {
    let (mut headings, mut lines) = (Vec::new(), Vec::new());
    let outcome = input::each_line(text, |_, line| {
        if line.trim_start().starts_with("Ty ") {
            headings = Vec::from_iter(line.split(':').map(|it| it.trim().to_lowercase()));
            return Ok(());
        }
        // The description comes last, and may hold colons.
        let cells = Vec::from_iter(line.splitn(headings.len(), ':').map(str::trim));
        if headings.is_empty() || cells.len() < headings.len() {
            return Err("the line is cut short, or has no header above it".to_owned());
        }
        let cell = |heading: &str| {
            let text = headings.iter().position(|it| it == heading).map(|column| cells[column]);
            text.filter(|text| !["", "N/A", "NA"].contains(text))
        };
        let mut rates = [None; 3];
        for (rate, heading) in rates.iter_mut().zip(RATES) {
            let parse =
                |text: &str| text.parse().ok().filter(|rate: &f32| (0.0..=1.0).contains(rate));
            *rate = cell(heading)
                .map(|it| parse(it).ok_or(format!("the {heading} is not a rate")))
                .transpose()?;
        }
        if rates != [None; 3] {
            let count = |heading| cell(heading).and_then(|text| text.parse().ok());
            let errors = BitErrors {
                effective: count("effective err"),
                symbol: count("symbol err"),
                ..BitErrors::default()
            };
            lines.push(Line {
                guid: cell("guid").and_then(Guid::parse).ok_or("the line has no GUID")?,
                port: cell("#ib")
                    .and_then(|it| it.parse().ok())
                    .map(PortNumber)
                    .ok_or("the line has no port number")?,
                phy: Phy { fec: cell("fec mode").and_then(fec), rates, errors, ..Phy::default() },
            });
        }
        Ok(())
    });
    let place =
        |line: Option<usize>| line.map(|line| format!("on line {line}, ")).unwrap_or_default();
    outcome.map(|()| lines).map_err(|fault| place(fault.line) + &fault.cause)
}

/// Reads such names as `MLNX_RS_271_257_PLR`.
fn fec(name: &str) -> Option<Fec> {
    let words = Vec::from_iter(name.split(['_', '-', ' ']));
    let retransmission = if words.contains(&"PLR") { " with PLR" } else { "" };
    match Vec::from_iter(words.iter().filter_map(|word| word.parse::<u16>().ok()))[..] {
        [length, data] => Fec::from_name(&format!("RS({length},{data}){retransmission}")),
        _ => (words == ["NO", "FEC"]).then_some(Fec(0)),
    }
}

/// Reads a row of PHY_DB16. Its columns are only numbered, and may shift between versions of `ibdiagnet`, so
/// a value that cannot be a rate stops the reading of the table.
fn add_row(row: &Row, dump: &mut Dump) -> Result<(), String> {
    let mut rates = [None; 3];
    for (rate, [coefficient, magnitude]) in rates.iter_mut().zip(FIELDS) {
        *rate = match (row.required::<u64>(&[coefficient])?, row.required::<u64>(&[magnitude])?) {
            (0, _) | (_, 1001..) => None,
            (coefficient @ ..=15, magnitude @ 2..=255) => {
                Some((coefficient as f64 / 10_f64.powi(magnitude as i32)) as f32)
            }
            _ => return Err("the fields for error rates hold other values".to_owned()),
        };
    }
    if rates != [None; 3] {
        let (guid, port) = (Guid(row.required(NODE)?), PortNumber(row.required(PORT)?));
        dump.physical(guid, port)?.phy = Some(Phy { rates, ..Phy::default() });
    }
    Ok(())
}
