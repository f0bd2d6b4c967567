//! `ibdiag.conf`, which all the InfiniBand diagnostic tools share.

use std::path::Path;
use std::time::Duration;

use super::error::{quoted, warnings};
use super::{Dialect, Error, Fault, input, number};
use crate::model::PortNumber;

const DEFAULT: &str = "infiniband-diags/ibdiag.conf";

/// What a file sets. `None` leaves a setting as it was.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub device: Option<String>,
    pub port: Option<u8>,
    pub timeout: Option<Duration>,
    pub m_key: Option<u64>,
    pub sa_key: Option<u64>,
    /// `MLX_EPI`.
    pub mellanox_port_info: Option<bool>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Device,
    Port,
    Timeout,
    MKey,
    SaKey,
    MellanoxPortInfo,
    /// Other tools' business.
    DescriptionFormat,
}

const KEYS: [(&str, Key); 7] = [
    ("CA", Key::Device),
    ("Port", Key::Port),
    ("timeout", Key::Timeout),
    ("m_key", Key::MKey),
    ("sa_key", Key::SaKey),
    ("MLX_EPI", Key::MellanoxPortInfo),
    ("nd_format", Key::DescriptionFormat),
];

/// Loads the file that was asked for, or else the system's, if there is one.
pub fn load(asked: Option<&Path>, dialect: Dialect) -> Result<Config, Error> {
    let (path, bytes) = match input::read_or_default(asked, DEFAULT, input::CONFIG) {
        Err(error) if dialect == Dialect::Legacy && error.is_not_found() => {
            return Ok(Config { warnings: vec![error.to_string()], ..Config::default() });
        }
        outcome => outcome?,
    };
    let (config, remarks) = parse(&bytes, dialect).map_err(|fault| fault.in_file(&path))?;
    Ok(Config { warnings: warnings(remarks, &path), ..config })
}

/// Returns the settings, and what deserves a warning. No message repeats a value, which may be a secret.
pub fn parse(bytes: &[u8], dialect: Dialect) -> Result<(Config, Vec<Fault>), Fault> {
    let (mut config, mut remarks) = (Config::default(), Vec::new());
    let mut first_lines = [None; KEYS.len()];
    for (line, text) in input::lines(&input::decode(bytes)?) {
        let fault = |cause| Fault::at(line, cause);
        let (typed, value) = text.split_once('=').unwrap_or((text, ""));
        let known = KEYS.into_iter().find(|(name, _)| match dialect {
            Dialect::Native => typed.trim().eq_ignore_ascii_case(name),
            Dialect::Legacy => typed.starts_with(name),
        });
        let (name, key) = match known {
            Some(known) if text.contains('=') => known,
            None if dialect == Dialect::Legacy => {
                remarks.push(fault(format!("line ignored: {}", objection(text))));
                continue;
            }
            _ => return Err(fault(objection(text))),
        };
        let before = config.clone();
        let exact = config
            .set(key, input::without_comment(value), dialect)
            .map_err(|why| fault(format!("the value of {name} {why}")))?;
        if !exact {
            remarks
                .push(fault(format!("the value of {name} is not a plain whole number in range")));
        }
        let first_line = *first_lines[key as usize].get_or_insert(line);
        if dialect == Dialect::Native && first_line != line && config != before {
            return Err(fault(format!(
                "{name} is given two values, here and on line {first_line}"
            )));
        }
    }
    Ok((config, remarks))
}

fn objection(text: &str) -> String {
    let Some((typed, _)) = text.split_once('=') else {
        return "no '=' on the line; write KEY=VALUE, such as CA=mlx5_0".to_owned();
    };
    let keys = KEYS.map(|(name, _)| name).join(", ");
    format!("unknown key {}; the keys are {keys}", quoted(typed.trim_end()))
}

impl Config {
    /// Returns whether the value was taken as it stands, which in the legacy dialect it may not be.
    fn set(&mut self, key: Key, value: &str, dialect: Dialect) -> Result<bool, &'static str> {
        let value = input::unquoted(value);
        let mut exact = true;
        let mut number = || match dialect {
            Dialect::Native => number::strict(value),
            Dialect::Legacy => {
                let (number, remark) = number::lenient(value);
                exact = remark.is_none();
                Ok(number)
            }
        };
        // A port or a timeout of 0 stands for the default.
        match key {
            Key::Device if value.is_empty() => return Err("is missing"),
            Key::Device => self.device = Some(value.to_owned()),
            Key::Port => {
                let port = u8::try_from(number()?).ok().filter(|&port| port <= PortNumber::MAX.0);
                self.port = Some(port.ok_or("is too large; the most is 254")?).filter(|&it| it > 0);
            }
            Key::Timeout => {
                let milliseconds = number()?;
                match (i32::try_from(milliseconds), dialect) {
                    (Ok(0), _) => self.timeout = None,
                    (Ok(_), _) => self.timeout = Some(Duration::from_millis(milliseconds)),
                    (Err(_), Dialect::Legacy) => return Ok(false),
                    (Err(_), Dialect::Native) => {
                        return Err("is too large; the most is 2147483647");
                    }
                }
            }
            Key::MKey => self.m_key = Some(number()?),
            Key::SaKey => self.sa_key = Some(number()?),
            Key::MellanoxPortInfo => self.mellanox_port_info = Some(parse_switch(value, dialect)?),
            Key::DescriptionFormat => {}
        }
        Ok(exact)
    }
}

fn parse_switch(value: &str, dialect: Dialect) -> Result<bool, &'static str> {
    match dialect {
        Dialect::Legacy => Ok(value.starts_with("true") || value.starts_with("TRUE")),
        Dialect::Native => value.to_ascii_lowercase().parse().map_err(|_| "must be true or false"),
    }
}
