//! The document's `hosts` array. It comes first, so that a compute node can check itself without parsing the
//! rest.

use std::fmt::{self, Write};
use std::io::Read;

use jiff::{SignedDuration, Timestamp};
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::values::Time;
use super::{FORMAT, VERSION};
use crate::model::Guid;
use crate::view::fitness::{Fault, Host, Hosts};

#[derive(Serialize, Deserialize)]
pub struct HostRecord {
    /// The host's names, separated by blanks.
    names: String,
    /// The adapters' GUIDs in hex, separated by blanks. Each after the first omits the leading digits that it
    /// shares with the one before: `0002c90300a1b2c0 d0` ends with 0x0002c90300a1b2d0.
    adapters: String,
    /// How many seconds before the start of the scan the host was last read whole.
    age: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    faults: Vec<FaultRecord>,
}

#[derive(Serialize, Deserialize)]
struct FaultRecord {
    guid: Guid,
    reason: String,
    age: i64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outage: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    name_shared: bool,
}

pub fn records(Hosts { scanned, hosts }: Hosts) -> impl Iterator<Item = HostRecord> {
    let age = move |time: Timestamp| scanned.duration_since(time).as_secs();
    let fault = move |it: Fault| FaultRecord {
        guid: it.adapter,
        reason: it.reason,
        age: age(it.checked_at),
        outage: it.is_outage,
        name_shared: it.is_name_shared,
    };
    hosts.into_iter().map(move |host| HostRecord {
        names: host.names.join(" "),
        adapters: packed(&host.adapters),
        age: host.read_at.map(age),
        faults: host.faults.into_iter().map(fault).collect(),
    })
}

fn packed(guids: &[Guid]) -> String {
    let mut text = guids.first().map(|first| format!("{:016x}", first.0)).unwrap_or_default();
    for [before, guid] in guids.array_windows() {
        let shared = ((before.0 ^ guid.0).leading_zeros() as usize / 4).min(15);
        let _ = write!(text, " {}", &format!("{:016x}", guid.0)[shared..]);
    }
    text
}

fn unpacked(text: &str) -> Option<Vec<Guid>> {
    let mut last = 0_u64;
    let guid = |digits: &str| {
        let shared = u64::MAX.checked_shl(4 * digits.len().min(16) as u32).unwrap_or(0);
        last = last & shared | u64::from_str_radix(digits, 16).ok()?;
        Some(Guid(last))
    };
    text.split_whitespace().map(guid).collect()
}

/// Reads a document only as far as its `hosts`, and also returns whether it is a copy of a store. `None` if
/// anything is wrong, or if the document does not begin with its hosts, as in earlier releases.
pub fn read_beginning(text: impl Read) -> Option<(Hosts, bool)> {
    let mut found = None;
    // The error is only that the rest of the document was left unread.
    let _ = serde_json::Deserializer::from_reader(text).deserialize_map(Beginning(&mut found));
    let (scanned, records, is_copy) = found?;
    let time = |age| scanned.checked_sub(SignedDuration::from_secs(age)).ok();
    let fault = |it: FaultRecord| {
        Some(Fault {
            adapter: it.guid,
            reason: it.reason,
            checked_at: time(it.age)?,
            is_outage: it.outage,
            is_name_shared: it.name_shared,
        })
    };
    let host = |it: HostRecord| {
        Some(Host {
            names: it.names.split_whitespace().map(String::from).collect(),
            adapters: unpacked(&it.adapters)?,
            read_at: it.age.and_then(time),
            faults: it.faults.into_iter().map(fault).collect::<Option<_>>()?,
        })
    };
    Some((Hosts { scanned, hosts: records.into_iter().map(host).collect::<Option<_>>()? }, is_copy))
}

struct Beginning<'a>(&'a mut Option<(Timestamp, Vec<HostRecord>, bool)>);

impl<'de> Visitor<'de> for Beginning<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved scan")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (mut is_ours, mut is_readable, mut is_copy, mut started) = (false, false, false, None);
        while let Some(key) = fields.next_key::<String>()? {
            match &*key {
                "format" => is_ours = fields.next_value::<String>()? == FORMAT,
                "version" => is_readable = fields.next_value::<u64>()? == VERSION,
                "copy_of_store" => is_copy = fields.next_value()?,
                "started" => started = Some(fields.next_value::<Time<3>>()?.0),
                "hosts" if is_ours && is_readable => {
                    let hosts = fields.next_value()?;
                    *self.0 = started.map(|started| (started, hosts, is_copy));
                    break;
                }
                "nodes" => break,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Err(Error::custom("the rest is not needed"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guids_are_written_without_the_digits_that_they_share() {
        let guids = [0xb859_9f03_00f6_a2c0, 0xb859_9f03_00f6_a2c1, 0xb859_9f03_0106_0000, u64::MAX];
        let text = "b8599f0300f6a2c0 1 1060000 ffffffffffffffff";
        assert_eq!(packed(&guids.map(Guid)), text);
        assert_eq!(unpacked(text), Some(guids.map(Guid).into()));
        assert_eq!(unpacked("12 xy"), None);
    }
}
