//! Makes scans from files: our own JSON, and what `ibnetdiscover` and `ibdiagnet` write.
//!
//! A file's gaps become the scan's problems, so that it is judged as a live scan would be.

pub mod cache;
mod gaps;
pub mod ibdiagnet;
mod kind;
pub mod ports;
mod sections;
#[cfg(test)]
mod tests;
pub mod topology;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config;
use crate::files::{Error, Fault, input};
use crate::model::{Plan, Read, Scan};
use crate::schema::{self, SavedScan};
use kind::Kind;

/// In a topology, where a line of a few bytes stands for all the ports of a switch.
const MOST_PORTS: usize = 2_000_000;

/// What a file for `--expect` can hold.
pub enum Expectation {
    Scan(Box<SavedScan>),
    Plan(Plan),
}

/// Loads a saved scan or another program's file, gzipped or not. A folder stands for the dump in it.
pub fn load(path: &Path) -> Result<SavedScan, Error> {
    let path = &file_of(path);
    if let Some(saved) = input::open_if_large(path, input::SCAN).and_then(schema::stream) {
        return Ok(saved);
    }
    let saved = parse(&input::read_unpacked(path, input::SCAN)?);
    let saved = saved.map_err(|fault| fault.in_file(path))?;
    Ok(SavedScan { scan: dated(saved.scan, path), ..saved })
}

/// Loads a cabling plan, or anything that [`load`] does.
pub fn load_expectation(path: &Path) -> Result<Expectation, Error> {
    let path = &file_of(path);
    let bytes = input::read_unpacked(path, input::SCAN)?;
    let text = input::decode(&bytes);
    let parsed = match Kind::of(&bytes, &text) {
        Kind::Plan | Kind::Unknown => {
            input::PLAN.check(bytes.len() as u64, path)?;
            config::plan::parse(&text).map(Expectation::Plan)
        }
        kind => parse_as(kind, &bytes, &text).map(|saved| Expectation::Scan(saved.into())),
    };
    parsed.map_err(|fault| fault.in_file(path))
}

/// Tells the kinds of scan file apart by their content.
pub fn parse(bytes: &[u8]) -> Result<SavedScan, Fault> {
    let text = input::decode(bytes);
    parse_as(Kind::of(bytes, &text), bytes, &text)
}

fn parse_as(kind: Kind, bytes: &[u8], text: &str) -> Result<SavedScan, Fault> {
    let scan = match kind {
        Kind::Json => return schema::parse(text),
        Kind::Cache => cache::parse(bytes),
        Kind::Ibdiagnet => ibdiagnet::parse(text),
        Kind::Ports => ports::parse(text),
        Kind::Topology | Kind::Unknown => topology::parse(text),
        Kind::Plan => Err(Fault::whole("this is a cabling plan, which only --expect takes")),
        Kind::Refused(why) => Err(Fault::whole(why)),
    };
    scan.map(SavedScan::from)
}

fn file_of(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(ibdiagnet::FILE_NAME) } else { path.to_owned() }
}

/// Gives another program's file that does not say when it was made the time of its last change.
fn dated(mut scan: Scan, path: &Path) -> Scan {
    if scan.started == Timestamp::default() && scan.source.is_foreign() {
        let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
        scan.started = modified.and_then(|time| time.try_into().ok()).unwrap_or_default();
        scan.is_undated = true;
        for port in scan.nodes.iter_mut().flat_map(|node| &mut node.ports) {
            if let Read::Ok(reading) = &mut port.read {
                Arc::make_mut(reading).at = scan.started.into();
            }
        }
    }
    scan
}

/// Reads `2026-01-02 03:04:05 UTC +0000`, as `ibdiagnet` writes it. The zone's name is of no use.
fn ibdiagnet_time(text: &str) -> Option<Timestamp> {
    let [date, time, .., offset] = Vec::from_iter(text.split_whitespace())[..] else { return None };
    Timestamp::strptime("%F %T %z", format!("{date} {time} {offset}")).ok()
}

fn too_many_ports() -> Fault {
    let limit = crate::model::units::grouped(MOST_PORTS as u64);
    Fault::whole(format!("too large: the limit for a topology is {limit} ports"))
}
