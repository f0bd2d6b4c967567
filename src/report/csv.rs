//! One row per port, as RFC 4180 has it. The columns are the same for every scan.
//!
//! A counter that the port does not offer, or that was not read, is an empty field and never 0.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::check::{CheckedPort, PHYSICAL_TEXTS};
use crate::model::text::printable;
use crate::model::{Counter, Gauge, PortId, Scan};
use crate::state::Case;
use crate::view::View;

/// The first columns. The counters follow, then their deltas, then [`LAST_COLUMNS`].
const COLUMNS: &str = "guid,type,name,description,port,port_guid,lid,state,width,speed,\
    peer_guid,peer_name,peer_port,read,severity,findings,exceeded,saturated,delta_seconds";

const LAST_COLUMNS: [&str; 4] = ["origin_host", "origin_device", "origin_port", "label"];

/// What makes a spreadsheet take a cell for a formula, in ASCII and in full width.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn render(checked: &View, out: &mut dyn Write) -> io::Result<()> {
    let mut findings: FxHashMap<PortId, Vec<&Case>> = FxHashMap::default();
    for finding in checked.standing() {
        finding.ends.iter().for_each(|&end| findings.entry(end).or_default().push(finding));
    }
    let mut writer = writer(out);
    let totals = Counter::ALL.iter().map(Counter::to_string);
    let deltas = Counter::ALL.iter().map(|counter| format!("{counter}_delta"));
    let header = COLUMNS.split(',').map(str::to_owned).chain(totals).chain(deltas);
    let physical =
        PHYSICAL_TEXTS.iter().map(|it| it.0).chain(Gauge::ALL.iter().map(|it| it.name()));
    writer
        .write_record(header.chain(LAST_COLUMNS.into_iter().chain(physical).map(str::to_owned)))
        .map_err(io_error)?;
    for port in checked.judged_ports() {
        let findings = findings.get(&port.id()).map_or(&[][..], Vec::as_slice);
        writer.write_record(row(&checked.scan, port, findings)).map_err(io_error)?;
    }
    writer.flush()
}

pub(super) fn writer(out: &mut dyn Write) -> csv::Writer<&mut dyn Write> {
    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out)
}

/// The csv crate's own conversion hides the error's kind, which is needed to detect a closed pipe.
pub(super) fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

fn row(scan: &Scan, port: CheckedPort, findings: &[&Case]) -> Vec<String> {
    let kinds: Vec<_> = findings.iter().map(|finding| finding.kind.name()).collect();
    let (node, increase, peer) = (port.node, port.increase, port.peer);
    let mut row = vec![
        node.guid.to_string(),
        node.kind.to_string(),
        inert(&node.name()),
        inert(&node.description.text()),
        port.number.to_string(),
        port.guid.to_string(),
        port.lid.to_string(),
        port.link.state.to_string(),
        field(port.link.width),
        field(port.link.speed),
        field(peer.map(|peer| peer.node)),
        field(peer.and_then(|peer| scan.node(peer.node)).map(|far| inert(&far.name()))),
        field(peer.map(|peer| peer.port)),
        port.read.name().to_owned(),
        field(findings.iter().map(|finding| finding.severity).max()),
        kinds.join(" "),
        port.exceeded().names(" "),
        field(port.reading().map(|reading| reading.counters.saturated().names(" "))),
        field(increase.map(|increase| format!("{:.3}", increase.span.as_secs_f64()))),
    ];
    row.extend(Counter::ALL.iter().map(|&counter| field(port.total(counter))));
    row.extend(Counter::ALL.iter().map(|&counter| field(port.rise(counter))));
    let origin = scan.origins.get(usize::from(port.subnet));
    let origin =
        origin.map(|it| [inert(&it.host), inert(&it.port.device), it.port.number.to_string()]);
    row.extend(origin.unwrap_or_default());
    // Without the apostrophe, a spreadsheet makes a date of a label such as 1/17/2.
    let as_text = |label: String| if label.contains('/') { format!("'{label}") } else { label };
    row.push(field(node.panel_label(port.number).map(as_text)));
    row.extend(PHYSICAL_TEXTS.iter().map(|(_, text)| field(text(&port).map(|it| inert(&it)))));
    row.extend(Gauge::ALL.iter().map(|&gauge| {
        let numbers = Vec::from_iter(port.gauge(gauge).into_iter().map(|it| gauge.number(it)));
        // A spreadsheet reads one negative number as a number, but several as a formula.
        if numbers.len() > 1 { inert(&numbers.join(" ")) } else { numbers.concat() }
    }));
    row
}

fn field(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Makes a name printable, and puts an apostrophe before whatever would start a formula.
///
/// Spreadsheets in many locales split at semicolons, so a cell may start after one of those too.
pub(super) fn inert(name: &str) -> String {
    let defuse = |cell: &str| {
        let start = cell.trim_start_matches(|first: char| first.is_whitespace() || first == '"');
        if start.starts_with(FORMULA_STARTS) { format!("'{cell}") } else { cell.to_owned() }
    };
    printable(name).split(';').map(defuse).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_starts_a_formula_and_ordinary_ones_are_kept() {
        for (name, cell) in [
            ("=cmd|' /C calc'!A0", "'=cmd|' /C calc'!A0"),
            ("+1", "'+1"),
            ("  -1", "'  -1"),
            ("@SUM(A1)", "'@SUM(A1)"),
            ("＝1", "'＝1"),
            ("\t=1", r"\t=1"),
            ("a;\"=1", "a;'\"=1"),
            ("MF0;leaf-01:MQM8700/U1", "MF0;leaf-01:MQM8700/U1"),
        ] {
            assert_eq!(inert(name), cell);
        }
    }
}
