//! The files that ibsweep reads and writes.
//!
//! Each kind has a size limit, a `parse` that touches nothing outside, and a `load` around it.

mod atomic;
pub mod cache;
pub mod config;
mod error;
pub mod ignore;
mod input;
mod lock;
pub mod names;
mod number;
pub mod saved;
mod spelling;
#[cfg(test)]
mod tests;
pub mod thresholds;
pub mod topology;

use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;

pub use atomic::{check_writable, write_atomically};
pub use error::Error;
pub use lock::lock;

use crate::check::Checked;
use crate::model::Scan;
use error::Fault;
use saved::Layout;

/// In a topology, where a line of a few bytes stands for all the ports of a switch.
const MOST_PORTS: usize = 2_000_000;

/// How strictly to read the files that ibsweep shares with `ibqueryerrors`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Whatever is ambiguous or wrong is an error.
    Native,
    /// A file that `ibqueryerrors` accepts keeps the meaning it has there, with warnings.
    Legacy,
}

/// Saves a scan atomically, with gzip if the name ends in `.gz`.
pub fn save(checked: &Checked, path: &Path) -> Result<(), Error> {
    write_atomically(path, |out| {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            return saved::emit(checked, Layout::Lines, out);
        }
        let mut packed = GzEncoder::new(out, Compression::fast());
        saved::emit(checked, Layout::Lines, &mut packed)?;
        packed.finish().map(drop)
    })
}

/// Loads a saved scan, or the text or cache of `ibnetdiscover`, gzipped or not.
pub fn load_scan(path: &Path) -> Result<Scan, Error> {
    let scan = parse_scan(&input::read_unpacked(path, input::SCAN)?);
    Ok(dated(scan.map_err(|fault| fault.in_file(path))?, path))
}

/// Tells the kinds of scan file apart by their content.
pub fn parse_scan(bytes: &[u8]) -> Result<Scan, Fault> {
    if bytes.starts_with(&cache::MAGIC) {
        return cache::parse(bytes);
    }
    let text = input::decode(bytes)?;
    match text.trim_start().chars().next() {
        None => Err(Fault::whole("the file is empty")),
        Some('{') => saved::parse(&text),
        Some(_) => topology::parse(&text),
    }
}

/// Gives a topology that does not say when it was taken the time of its file.
fn dated(mut scan: Scan, path: &Path) -> Scan {
    if scan.started == Timestamp::default() && scan.ports().all(|(_, it)| it.reading().is_none()) {
        let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
        scan.started = modified.and_then(|time| time.try_into().ok()).unwrap_or_default();
    }
    scan
}

fn too_many_ports() -> Fault {
    let limit = crate::model::units::grouped(MOST_PORTS as u64);
    Fault::whole(format!("too large: the limit for a topology is {limit} ports"))
}
