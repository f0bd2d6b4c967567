//! Makes scans from files: our own JSON, and what the InfiniBand tools write.
//!
//! A file's gaps become the scan's problems, so that it is judged as a live scan would be.

pub mod cache;
mod format;
mod gaps;
pub mod ibdiagnet;
pub mod listing;
pub mod ports;
#[cfg(test)]
mod tests;
pub mod topology;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config;
use crate::files::{Error, Fault, input};
use crate::model::{Capabilities, CounterSet, Counters, Plan, Read, Reading, Scan};
use crate::schema::{self, SavedScan};
use crate::view::fitness::Hosts;
use format::Format;
use ibdiagnet::Beside;

/// The most ports in any file. A size limit is not enough, since one short line of a topology makes all the
/// ports of a switch.
const MOST_PORTS: usize = 2_000_000;

/// What a file for `--expect` can hold.
pub enum Expectation {
    Scan(Box<SavedScan>),
    Plan(Plan),
}

/// Loads a saved scan or another program's file, gzipped or not. A folder stands for the dump in
/// it, and `-` for the standard input.
pub fn load(named: &Path) -> Result<SavedScan, Error> {
    let path = &file_of(named);
    if let Some(saved) = stream(path) {
        return within_limit(saved).map_err(|fault| fault.in_file(path));
    }
    let bytes = input::read_unpacked(path, input::SCAN)?;
    let text = input::decode(&bytes);
    let format = Format::of(&bytes, &text);
    let beside = |ending| match format {
        Format::Ibdiagnet => match input::read(&path.with_extension(ending), input::SCAN) {
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            outcome => outcome,
        },
        _ => Ok(Vec::new()),
    };
    let (rates, cables) = (beside("net_dump_ext")?, beside("cables")?);
    let (net_dump_ext, cables) = (&*input::decode(&rates), &*input::decode(&cables));
    let beside = Beside { net_dump_ext, cables, is_asked_for: named.is_dir() };
    parse_as(format, (&bytes, &text), &beside, Some(path)).map_err(|fault| fault.in_file(path))
}

/// What a file says of each host. Of a saved scan, only the beginning is read.
pub fn load_hosts(path: &Path) -> Result<Hosts, Error> {
    match input::open_unpacked(path, input::SCAN).and_then(schema::read_beginning) {
        Some((hosts, _)) => Ok(hosts),
        None => Ok(Hosts::of_site(&load(path)?.state)),
    }
}

/// Whether a file is a saved scan that is only a copy, because the memory itself is kept in a store.
pub fn is_copy_of_store(path: &Path) -> bool {
    input::open_unpacked(path, input::SCAN).and_then(schema::read_beginning).is_some_and(|it| it.1)
}

/// Loads a cabling plan, or anything that [`load`] does and that has links.
pub fn load_expectation(path: &Path) -> Result<Expectation, Error> {
    let path = &file_of(path);
    if let Some(saved) = stream(path) {
        return within_limit(saved).and_then(with_links).map_err(|fault| fault.in_file(path));
    }
    let bytes = input::read_unpacked(path, input::SCAN)?;
    let text = input::decode(&bytes);
    let parsed = match Format::of(&bytes, &text) {
        Format::Plan | Format::Unknown => {
            input::PLAN.check(bytes.len() as u64, path)?;
            config::plan::parse(&text).map(Expectation::Plan)
        }
        Format::Workbook => {
            input::PLAN.check(bytes.len() as u64, path)?;
            config::plan::parse_workbook(&bytes).map(Expectation::Plan)
        }
        format => parse_as(format, (&bytes, &text), &Beside::default(), None).and_then(with_links),
    };
    parsed.map_err(|fault| fault.in_file(path))
}

fn stream(path: &Path) -> Option<SavedScan> {
    input::open_unpacked(path, input::SCAN).and_then(schema::stream)
}

fn with_links(saved: SavedScan) -> Result<Expectation, Fault> {
    if saved.state.fabric.all_links().next().is_none() {
        return Err(Fault::whole("it has no links to compare with; use a whole scan"));
    }
    Ok(Expectation::Scan(saved.into()))
}

/// Tells the kinds of scan file apart by their content.
#[cfg(any(test, fuzzing))]
pub fn parse(bytes: &[u8]) -> Result<SavedScan, Fault> {
    let text = input::decode(bytes);
    parse_as(Format::of(bytes, &text), (bytes, &text), &Beside::default(), None)
}

fn parse_as(
    format: Format,
    (bytes, text): (&[u8], &str),
    beside: &Beside,
    path: Option<&Path>,
) -> Result<SavedScan, Fault> {
    let scan = match format {
        Format::Json => return schema::parse(text).and_then(within_limit),
        Format::Cache => cache::parse(bytes),
        Format::Ibdiagnet => ibdiagnet::parse(text, beside),
        Format::Iblinkinfo => listing::iblinkinfo::parse(text),
        Format::Ibqueryerrors => listing::ibqueryerrors::parse(text),
        Format::Workbook => Err(Fault::whole(
            "this is a spreadsheet or a zip archive; give a cabling plan to --expect, or unpack the archive",
        )),
        Format::Ports => ports::parse(text),
        Format::Topology | Format::Unknown => topology::parse(text),
        Format::Plan => Err(Fault::whole("this is a cabling plan, which only --expect takes")),
        Format::Refused(why) => Err(Fault::whole(why)),
    };
    Ok(dated(scan?, path).into())
}

fn within_limit(saved: SavedScan) -> Result<SavedScan, Fault> {
    let is_within = saved.state.fabric.all_ports().count() <= MOST_PORTS;
    if is_within { Ok(saved) } else { Err(too_many_ports()) }
}

fn file_of(path: &Path) -> PathBuf {
    match path {
        _ if path == Path::new("-") => "/dev/stdin".into(),
        _ if path.is_dir() => path.join(ibdiagnet::FILE_NAME),
        _ => path.to_owned(),
    }
}

/// Another program's file lacks the capability masks, but the counters that it has show what they were.
fn reading_of(counters: Counters, at: Timestamp) -> Reading {
    let present = counters.present();
    let wide = present.filter(|counter| counters.wide(counter).is_some());
    let mut masks = Capabilities {
        mask: present.iter().fold(0, |mask, counter| mask | counter.spec().needs),
        mask2: if wide.intersects(CounterSet::ERRORS) { Capabilities::WIDE_ERRORS } else { 0 },
    };
    if !wide.is_empty() && !masks.has_extended() {
        masks.mask |= Capabilities::EXTENDED_NO_IETF;
    }
    Reading { counters, ..Reading::new(at, masks) }
}

/// Dates another program's file by its modification time, if the file does not say when it was made.
fn dated(mut scan: Scan, path: Option<&Path>) -> Scan {
    if let Some(path) =
        path.filter(|_| scan.started == Timestamp::default() && scan.source.is_foreign())
    {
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
    Fault::whole(format!("too large: the limit for a scan or a topology is {limit} ports"))
}
