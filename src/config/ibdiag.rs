//! `ibdiag.conf`, which all the InfiniBand diagnostic tools share.
//!
//! No message repeats a value, since that may be a secret.

use std::collections::HashMap;
use std::time::Duration;

use super::number;
use crate::files::input::{self, SystemFile};
use crate::files::{Fault, quoted};
use crate::model::PortNumber;

pub const FILE: SystemFile = SystemFile("infiniband-diags/ibdiag.conf", input::CONFIG);
pub const KEYS: [&str; 7] = ["CA", "Port", "timeout", "m_key", "sa_key", "MLX_EPI", "nd_format"];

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
}

pub fn parse(text: &str) -> Result<Config, Fault> {
    let (mut config, mut first_lines) = (Config::default(), HashMap::new());
    input::each_line(text, |line, text| {
        let (typed, value) = text.split_once('=').ok_or_else(|| objection(text))?;
        let key = KEYS.into_iter().find(|key| typed.trim().eq_ignore_ascii_case(key));
        let (key, before) = (key.ok_or_else(|| objection(text))?, config.clone());
        config.set(key, input::unquoted(input::without_comment(value)))?;
        match *first_lines.entry(key).or_insert(line) {
            first if first != line && config != before => {
                Err(format!("{key} is given two values, here and on line {first}"))
            }
            _ => Ok(()),
        }
    })?;
    Ok(config)
}

/// Why a line sets nothing.
pub fn objection(text: &str) -> String {
    let Some((typed, _)) = text.split_once('=') else {
        return "no '=' on the line; write KEY=VALUE, such as CA=mlx5_0".to_owned();
    };
    format!("unknown key {}; the keys are {}", quoted(typed.trim_end()), KEYS.join(", "))
}

impl Config {
    /// `key` is one of [`KEYS`]. A port or a timeout of 0 stands for the default.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let wrong = |why: &str| format!("the value of {key} {why}");
        let up_to = |most: u64| match number::strict(value).map_err(wrong)? {
            number if number > most => Err(wrong(&format!("is too large; the most is {most}"))),
            number => Ok(number),
        };
        match key {
            "CA" if value.is_empty() => return Err(wrong("is missing")),
            "CA" => self.device = Some(value.to_owned()),
            "Port" => self.port = Some(up_to(PortNumber::MAX.0.into())? as u8).filter(|&it| it > 0),
            "timeout" => {
                let timeout = Duration::from_millis(up_to(i32::MAX as u64)?);
                self.timeout = Some(timeout).filter(|it| !it.is_zero());
            }
            "m_key" => self.m_key = Some(up_to(u64::MAX)?),
            "sa_key" => self.sa_key = Some(up_to(u64::MAX)?),
            "MLX_EPI" => {
                let is_on = value.to_ascii_lowercase().parse();
                self.mellanox_port_info = Some(is_on.map_err(|_| wrong("must be true or false"))?);
            }
            // Only other tools use `nd_format`.
            _ => {}
        }
        Ok(())
    }
}
