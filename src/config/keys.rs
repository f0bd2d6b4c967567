//! The files `guid2mkey`, `neighbors` and `guid2vskey` in a subnet manager's cache folder.
//!
//! The formats are those of OpenSM's `osm_db_pack.c`. No message repeats a line, which may hold a key.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::number;
use crate::files::{Error, Fault, input};
use crate::model::{Guid, PortNumber};
use crate::sweep::PortKeys;
use crate::wire::MKey;

pub const FILES: [&str; 3] = ["guid2mkey", "neighbors", "guid2vskey"];

type Parser = fn(&str, &mut PortKeys) -> Result<(), Fault>;

/// A folder may have the M_Keys, the VS_Keys, or both.
pub fn load(directory: &Path) -> Result<PortKeys, Error> {
    let m_keys: [(_, Parser); 2] = [(FILES[0], parse_keys), (FILES[1], parse_neighbours)];
    let vendor_keys: (_, Parser) =
        (FILES[2], |text, keys| parse_pairs(text, &mut keys.vendor_keys));
    let has = |name| directory.join(name).symlink_metadata().is_ok();
    let m_keys = m_keys.into_iter().filter(|_| has(FILES[0]) || !has(vendor_keys.0));
    let mut keys = PortKeys::default();
    for (name, parse) in m_keys.chain(has(vendor_keys.0).then_some(vendor_keys)) {
        let path = directory.join(name);
        let bytes = input::read(&path, input::KEYS)?;
        parse(&input::decode(&bytes), &mut keys).map_err(|fault| fault.in_file(&path))?;
    }
    Ok(keys)
}

pub fn parse_keys(text: &str, keys: &mut PortKeys) -> Result<(), Fault> {
    parse_pairs(text, &mut keys.keys)
}

/// `PORT_GUID KEY` on each line.
fn parse_pairs(text: &str, keys: &mut FxHashMap<Guid, MKey>) -> Result<(), Fault> {
    input::each_line(text, |_, line| {
        let entry = two_words(line)
            .and_then(|[guid, key]| Some((Guid::parse(guid)?, MKey(number::strict(key).ok()?))));
        let (guid, key) =
            entry.ok_or("a line must be a port GUID and its key, both as 0x and hex")?;
        match keys.insert(guid, key) {
            Some(other) if other != key => Err("a GUID is given two keys".to_owned()),
            _ => Ok(()),
        }
    })
}

/// `PORT_GUID:PORT PORT_GUID:PORT` on each line: a port, and the far end of its cable.
pub fn parse_neighbours(text: &str, keys: &mut PortKeys) -> Result<(), Fault> {
    let end = |word: &str| {
        let (guid, port) = word.rsplit_once(':')?;
        Some((Guid::parse(guid)?, PortNumber(port.parse().ok()?)))
    };
    input::each_line(text, |_, line| {
        let ends = two_words(line).and_then(|[near, far]| end(near).zip(end(far)));
        let (near, far) = ends.ok_or("a line must be two cable ends, each as GUID:PORT")?;
        match keys.neighbours.insert(near, far.0) {
            Some(other) if other != far.0 => Err("a port is given two neighbours".to_owned()),
            _ => Ok(()),
        }
    })
}

fn two_words(line: &str) -> Option<[&str; 2]> {
    input::without_comment(line).split_whitespace().collect::<Vec<_>>().try_into().ok()
}
