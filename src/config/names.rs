//! Node-name maps: `GUID "name"` on each line.

use std::collections::HashMap;

use crate::files::input::{self, SystemFile};
use crate::files::{Fault, quoted};
use crate::model::Guid;

pub const FILE: SystemFile = SystemFile("rdma/ib-node-name-map", input::NAMES);
/// In bytes. A description has at most 64.
const LONGEST_NAME: usize = 1024;

/// The names by node GUID.
pub fn parse(text: &str) -> Result<HashMap<Guid, String>, Fault> {
    input::refuse_keys(text)?;
    let mut entries = Entries::default();
    input::each_line(text, |line, text| {
        let (guid, rest) = split_entry(text);
        entries.add(line, parse_guid(guid)?, parse_name(rest)?)
    })?;
    Ok(entries.into_names())
}

/// The GUID of a line as it is written, and what follows it.
pub fn split_entry(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let end = text.find(|it: char| it.is_whitespace() || it == '"' || it == '#');
    let (guid, rest) = text.split_at(end.unwrap_or(text.len()));
    (guid, rest.trim_start())
}

pub fn parse_guid(text: &str) -> Result<Guid, String> {
    let hint = r#"is not a GUID; a line looks like 0x0002c90300a1b2c0 "leaf01""#;
    Guid::parse(text).ok_or_else(|| format!("{} {hint}", quoted(text)))
}

fn parse_name(text: &str) -> Result<&str, String> {
    let (name, rest) = match text.strip_prefix('"') {
        None => (input::without_comment(text), ""),
        Some(inside) => inside.split_once('"').ok_or("the name has no closing quote")?,
    };
    match input::without_comment(rest) {
        "" => input::require_decoded(name).map(|()| name),
        rest => Err(format!("{} follows the name; a comment needs '#'", quoted(rest))),
    }
}

/// The names so far, each with its line.
#[derive(Default)]
pub struct Entries<'a>(HashMap<Guid, (usize, &'a str)>);

impl<'a> Entries<'a> {
    pub fn add(&mut self, line: usize, guid: Guid, name: &'a str) -> Result<(), String> {
        if name.is_empty() {
            return Err("no name follows the GUID".to_owned());
        } else if name.len() > LONGEST_NAME {
            return Err(format!("the name is longer than the limit of {LONGEST_NAME} bytes"));
        }
        let (first_line, first) = *self.0.entry(guid).or_insert((line, name));
        if name != first {
            let (name, first) = (quoted(name), quoted(first));
            return Err(format!(
                "{guid} is given two names: {name} here and {first} on line {first_line}"
            ));
        }
        Ok(())
    }

    pub fn into_names(self) -> HashMap<Guid, String> {
        self.0.into_iter().map(|(guid, (_, name))| (guid, name.to_owned())).collect()
    }
}
