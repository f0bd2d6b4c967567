//! Tells what a file is from its content, since names say little.

use super::{cache, ports, topology};
use crate::config::plan;

/// Every format shows itself within this many lines, even after a terminal's banners.
const FIRST_LINES: usize = 200;

pub enum Format {
    Json,
    Cache,
    Topology,
    /// The output of `ibnetdiscover -p`.
    Ports,
    Ibdiagnet,
    Plan,
    /// With what it is, and what to give instead.
    Refused(String),
    Unknown,
}

impl Format {
    pub fn of(bytes: &[u8], text: &str) -> Self {
        if bytes.starts_with(&cache::MAGIC) {
            return Self::Cache;
        }
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xD0\xCF\x11\xE0") {
            let why = "this is a spreadsheet or a zip archive; save a cabling plan as CSV, or unpack the archive";
            return Self::Refused(why.into());
        }
        let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
        if lines.clone().next().is_none() {
            return Self::Refused("the file is empty".into());
        }
        let is_json = text.trim_start().starts_with('{')
            && !text.trim_start().starts_with("{ CA ")
            && !text.trim_start().starts_with("{ SW ");
        if is_json {
            return Self::Json;
        }
        let mut first = lines.clone().take(FIRST_LINES);
        (first.find_map(Self::of_line))
            .or_else(|| plan::has_header(text).then_some(Self::Plan))
            .or_else(|| lines.clone().any(topology::is_node_line).then_some(Self::Topology))
            .unwrap_or(Self::Unknown)
    }

    fn of_line(line: &str) -> Option<Self> {
        let of_ibdiagnet = |ending| {
            let instead = "give ibdiagnet2.db_csv from the same folder, or that folder";
            Self::Refused(format!(
                "this is ibdiagnet's {ending} file, which is not read; {instead}"
            ))
        };
        let starts = |start| line.starts_with(start);
        Some(match () {
            () if starts("START_") && !line.contains([' ', '\t']) => Self::Ibdiagnet,
            () if topology::is_node_line(line) => Self::Topology,
            () if ports::is_port_line(line) => Self::Ports,
            () if starts("{ ") && line.contains(" Ports:") => of_ibdiagnet(".lst"),
            () if starts("Port=") && line.contains(" GUID=") => of_ibdiagnet(".pm or .cables"),
            () if starts("Ty ") && line.contains(" PhysSta") => of_ibdiagnet(".net_dump_ext"),
            () if starts("#") && line.contains(" PhysSta") => of_ibdiagnet(".net_dump"),
            () if line.contains(" ==(") && line.contains(")==>") => Self::Refused(
                "this is the output of iblinkinfo, which is not read; give that of ibnetdiscover"
                    .into(),
            ),
            () => return None,
        })
    }
}
