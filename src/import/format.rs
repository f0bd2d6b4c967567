//! Tells what a file is from its content, since names say little.

use super::listing::{self, ibqueryerrors};
use super::{cache, ports, topology};
use crate::config::plan;
use crate::files::input;

/// Every format shows itself within this many lines, even after a terminal's banners.
const FIRST_LINES: usize = 200;

/// The first words of the output of programs that show too little of a subnet to be loaded, with each
/// program's name.
const ONE_PORT: [(&str, &str); 5] = [
    ("# Port counters: Lid", "perfquery"),
    ("# Port extended counters: Lid", "perfquery"),
    ("CA '", "ibstat"),
    ("Unicast lids [", "ibroute or dump_fts"),
    ("Operational Info", "mlxlink"),
];

/// Binary files that people have at hand: the place of each one's signature, the signature, and what to say.
const PACKED: [(usize, &[u8], &str); 7] = [
    (0, b"\xD0\xCF\x11\xE0", "an old or encrypted Excel file; save a cabling plan as .xlsx or CSV"),
    (257, b"ustar", "a tar archive; unpack it, and name the dump's folder"),
    (0, b"\xFD7zXZ\0", "packed with xz; unpack it first"),
    (0, b"\x28\xB5\x2F\xFD", "packed with zstd; unpack it first"),
    (0, b"BZh91AY", "packed with bzip2; unpack it first"),
    (0, b"SQLite format 3", "an SQLite database; name the folder of a store with --state"),
    (0, b"\x0A\x0D\x0D\x0A", "a packet trace, which Wireshark reads"),
];

pub enum Format {
    Json,
    Cache,
    Topology,
    /// The output of `ibnetdiscover -p`.
    Ports,
    Ibdiagnet,
    Iblinkinfo,
    Ibqueryerrors,
    Plan,
    /// A zip archive, which may be an `.xlsx` file.
    Workbook,

    /// A known kind of file that cannot be loaded. The message says what it is, and what to give instead.
    Refused(String),
    Unknown,
}

impl Format {
    pub fn of(bytes: &[u8], text: &str) -> Self {
        if bytes.starts_with(&cache::MAGIC) {
            return Self::Cache;
        }
        if bytes.starts_with(b"PK\x03\x04") {
            return Self::Workbook;
        }
        let packed = PACKED
            .iter()
            .find(|(at, magic, _)| bytes.get(*at..).is_some_and(|it| it.starts_with(magic)));
        if let Some((.., what)) = packed {
            return Self::Refused(format!("this is {what}"));
        }
        if let Err(fault) = input::refuse_keys(text) {
            return Self::Refused(fault.cause);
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
                "this is ibdiagnet's {ending} file, which is not read on its own; {instead}"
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
            () if starts("-I- ") || starts("-W- ") => of_ibdiagnet(".log"),
            () if ibqueryerrors::is_own_line(line) => Self::Ibqueryerrors,
            () if listing::is_link_line(line) => Self::Iblinkinfo,
            () if let Some((_, program)) = ONE_PORT.iter().find(|it| starts(it.0)) => {
                Self::Refused(format!(
                    "this is the output of {program}, which is not read; give that of ibnetdiscover, iblinkinfo or ibqueryerrors"
                ))
            }
            () => return None,
        })
    }
}
