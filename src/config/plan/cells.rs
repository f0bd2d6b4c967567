//! Reads the cells of a plan that hold a port or a rate.

use crate::files::quoted;
use crate::model::{PlannedRate, PortNumber, PortSelector, Speed, Width, is_label};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// What four lanes of each speed are sold as.
const NOMINAL_GBPS: [(u32, Speed); 8] = [
    (10, Speed::Sdr),
    (20, Speed::Ddr),
    (40, Speed::Qdr),
    (56, Speed::Fdr),
    (100, Speed::Edr),
    (200, Speed::Hdr),
    (400, Speed::Ndr),
    (800, Speed::Xdr),
];

/// The adapter that a port's cell names, if any, and the port: `17`, `1/17/2`, `mlx5_0` or `mlx5_0:1`.
pub fn port(cell: &str) -> Result<(&str, Option<PortSelector>), String> {
    if cell.is_empty() {
        return Ok(("", None));
    }
    if is_date(cell) {
        return Err(format!(
            "the port {} looks like a date, which a spreadsheet makes of a label such as 17/2; format the column as text and enter the labels again",
            quoted(cell)
        ));
    }
    if let Some(port) = bare_port(cell) {
        return Ok(("", Some(port)));
    }
    if !cell.starts_with(char::is_alphabetic) {
        return Err(format!("{} is not a port number, port label or adapter", quoted(cell)));
    }
    let parts = cell
        .split_once([':', '/', ' '])
        .and_then(|(adapter, port)| Some((adapter, Some(bare_port(port)?))));
    Ok(parts.unwrap_or((cell, None)))
}

fn bare_port(text: &str) -> Option<PortSelector> {
    let text = text.trim().to_lowercase();
    // MLNX-OS writes `IB1/17/2`, whereas `ib0` is an adapter.
    let label = text.strip_prefix("ib").unwrap_or(&text);
    if is_label(label) {
        return Some(PortSelector::Label(label.to_owned()));
    }
    let text = text.strip_prefix("ib ").unwrap_or(&text);
    let digits = text.strip_prefix("port").or(text.strip_prefix('p')).unwrap_or(text).trim();
    let number = digits.strip_suffix(".0").unwrap_or(digits).parse().ok().map(PortNumber);
    number.filter(|it| (1..=PortNumber::MAX.0).contains(&it.0)).map(PortSelector::Number)
}

/// `17-Feb`, `2026-02-17`, `1/17/2002`, `17.02.`, `01/17/02`, or a spreadsheet's count of days.
fn is_date(cell: &str) -> bool {
    let cell = cell.to_lowercase();
    let parts = Vec::from_iter(cell.split(['/', '-', '.', ' ', ':']).filter(|it| !it.is_empty()));
    let is_number = |part: &&str| part.bytes().all(|it| it.is_ascii_digit());
    let is_month = |part: &&str| MONTHS.contains(part);
    let is_padded = |part: &&str| part.len() > 3 || part.len() > 1 && part.starts_with('0');
    match parts[..] {
        [days] => days.len() == 5 && is_number(&days),
        _ if parts.iter().all(is_number) => parts.iter().any(is_padded),
        _ => parts.iter().any(is_month) && parts.iter().all(|it| is_number(it) || is_month(it)),
    }
}

/// Reads `NDR`, `4x NDR`, `HDR100`, `400` or `400 Gb/s`.
pub fn rate(cell: &str) -> Result<Option<PlannedRate>, String> {
    let text = cell.to_lowercase().replace(char::is_whitespace, "");
    let named = |text: &str| {
        let (width, speed) = match text.split_once('x').filter(|(lanes, _)| !lanes.is_empty()) {
            Some((lanes, speed)) => (Width::from_name(&format!("{lanes}x"))?, speed),
            None => (Width::X4, text),
        };
        let speed = Speed::from_name(speed).filter(|it| Speed::KNOWN.contains(it))?;
        Some(PlannedRate { width, speed, is_number: false })
    };
    let of_number = |text: &str| {
        let units = ["gb/s", "gbps", "gbit/s", "gb", "g", ".0", ""];
        let number = units.iter().find_map(|unit| text.strip_suffix(unit)?.parse::<u32>().ok())?;
        // An NDT file gives Mb/s.
        let gbps = if number >= 10_000 && number % 1000 == 0 { number / 1000 } else { number };
        let (_, speed) = *NOMINAL_GBPS.iter().find(|(nominal, _)| *nominal == gbps)?;
        Some(PlannedRate { width: Width::X4, speed, is_number: true })
    };
    // HDR100 and NDR200 can be two lanes of that speed or four lanes of the previous one, so only the number
    // counts.
    let after_name = text.get(3..).filter(|_| text.get(..3).and_then(Speed::from_name).is_some());
    match named(&text).or_else(|| of_number(after_name.unwrap_or(&text))) {
        None if !text.is_empty() => {
            Err(format!("{} is not a rate; write NDR, 4x NDR or 400", quoted(cell)))
        }
        rate => Ok(rate),
    }
}

/// Whether a cell is a spreadsheet's error value, such as `#N/A`, `#BEZUG!` or `########`, which must not be
/// taken for a comment. Each language has its own words for these, so they are recognised by their form. A
/// cell that `is_alone` in its row may instead be a heading such as `#HOSTS`.
pub fn is_error_value(cell: &str, is_alone: bool) -> bool {
    let Some(word) = cell.strip_prefix('#') else { return cell.starts_with("Err:") };
    let is_capitals = !word.contains(|it: char| it.is_lowercase() || it.is_whitespace());
    let has_mark = word.ends_with(['!', '?']) || word.contains('/') && word.chars().count() == 3;
    // A row that is commented out begins with a device's name, which nearly always has a number.
    let is_word = !word.is_empty() && !word.contains(|it: char| it.is_ascii_digit());
    is_capitals && (has_mark || is_word && !is_alone)
}

/// Reads `Blade 3_Port 2/7`, which is port 7 of a director's second chip in its third leaf, as `/L03/U2` and `7`.
pub fn director_port(cell: &str) -> Option<(String, &str)> {
    let (blade, rest) = cell.split_once('_')?;
    let number =
        |text: &str, word| text.to_lowercase().strip_prefix(word)?.trim().parse::<u8>().ok();
    let (chip, port) = rest.split_once('/')?;
    Some((format!("/L{:02}/U{}", number(blade, "blade")?, number(chip, "port")?), port))
}
