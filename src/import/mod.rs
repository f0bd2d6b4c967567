//! Makes scans from files: our own JSON, and the text and the cache of `ibnetdiscover`.

pub mod cache;
#[cfg(test)]
mod tests;
pub mod topology;

use std::path::Path;

use jiff::Timestamp;

use crate::files::{Error, Fault, input};
use crate::model::Scan;
use crate::schema::{self, SavedScan};

/// In a topology, where a line of a few bytes stands for all the ports of a switch.
const MOST_PORTS: usize = 2_000_000;

/// Loads a saved scan, or the text or cache of `ibnetdiscover`, gzipped or not.
pub fn load(path: &Path) -> Result<SavedScan, Error> {
    let saved = parse(&input::read_unpacked(path, input::SCAN)?);
    let saved = saved.map_err(|fault| fault.in_file(path))?;
    Ok(SavedScan { scan: dated(saved.scan, path), ..saved })
}

/// Tells the kinds of scan file apart by their content.
pub fn parse(bytes: &[u8]) -> Result<SavedScan, Fault> {
    if bytes.starts_with(&cache::MAGIC) {
        return cache::parse(bytes).map(SavedScan::from);
    }
    let text = input::decode(bytes);
    match text.trim_start().chars().next() {
        None => Err(Fault::whole("the file is empty")),
        Some('{') => schema::parse(&text),
        Some(_) => topology::parse(&text).map(SavedScan::from),
    }
}

/// Gives a topology that does not say when it was taken the time of its file.
fn dated(mut scan: Scan, path: &Path) -> Scan {
    if scan.started == Timestamp::default() && !scan.has_counters() {
        let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
        scan.started = modified.and_then(|time| time.try_into().ok()).unwrap_or_default();
    }
    scan
}

fn too_many_ports() -> Fault {
    let limit = crate::model::units::grouped(MOST_PORTS as u64);
    Fault::whole(format!("too large: the limit for a topology is {limit} ports"))
}
