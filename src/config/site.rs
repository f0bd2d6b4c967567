//! The site file, `/etc/ibsweep.toml`. Its keys are long flags, and a table is for one command.

use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::files::input::{self, SystemFile};
use crate::files::{Error, Fault, quoted};

pub const FILE: SystemFile = SystemFile("ibsweep.toml", input::CONFIG);

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub path: PathBuf,
    /// Those for all commands come first.
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// `None` if it is for every command that has such a flag.
    pub command: Option<String>,
    pub key: String,
    pub value: Value,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Switch(bool),
    /// As they would be typed, one for each use of the flag.
    Texts(Vec<String>),
}

pub fn load(asked: Option<&Path>) -> Result<Site, Error> {
    Ok(Site { settings: FILE.load(asked, parse)?, path: FILE.path(asked) })
}

/// No message repeats a value, which may be a key.
pub fn parse(text: &str) -> Result<Vec<Setting>, Fault> {
    let breaks = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
    let line_at = |offset: usize| 1 + breaks.partition_point(|&it| it < offset);
    let table = DeTable::parse(text).map_err(|error| Fault {
        line: error.span().map(|span| line_at(span.start)),
        cause: format!("not valid TOML: {}", error.message()),
    })?;
    let setting = |command: Option<&str>, key: &Spanned<toml::de::DeString>, value: &DeValue| {
        let (line, key) = (line_at(key.span().start), key.get_ref().to_string());
        let value = match value {
            DeValue::Boolean(is_on) => Some(Value::Switch(*is_on)),
            DeValue::Array(items) => items
                .iter()
                .map(|it| as_typed(it.get_ref()))
                .collect::<Option<_>>()
                .map(Value::Texts),
            single => as_typed(single).map(|text| Value::Texts(vec![text])),
        };
        let why = || {
            format!("{} takes a text, a number, true or false, or a list of texts", quoted(&key))
        };
        let value = value.ok_or_else(|| Fault::at(line, why()))?;
        Ok(Setting { command: command.map(str::to_owned), key, value, line })
    };
    let mut settings = Vec::new();
    for (name, value) in table.get_ref() {
        match value.get_ref() {
            DeValue::Table(own) => {
                for (key, value) in own {
                    settings.push(setting(Some(name.get_ref()), key, value.get_ref())?);
                }
            }
            value => settings.push(setting(None, name, value)?),
        }
    }
    settings.sort_by_key(|it| (it.command.is_some(), it.line));
    Ok(settings)
}

fn as_typed(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(it) => {
            Some(i128::from_str_radix(it.as_str(), it.radix()).ok()?.to_string())
        }
        DeValue::Float(number) => Some(number.as_str().to_owned()),
        _ => None,
    }
}
