//! What both `ibdiag.conf` and flags can set: the local port, the timeout and the keys.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result};

use crate::cli::flags::{InOrder, LocalSetting, parse_integer};
use crate::cli::personality::Personality;
use crate::files;
use crate::sweep::Options;
use crate::transport::umad::Choice;

/// The defaults, changed only in what these settings concern.
#[derive(Default)]
pub struct Local {
    pub choice: Choice,
    pub options: Options,
}

impl Local {
    /// Applies the system's `ibdiag.conf`, then the flags from left to right.
    pub fn resolve(flags: &InOrder<LocalSetting>, personality: Personality) -> Result<Self> {
        let mut local = Self::default();
        local.apply_config(None, personality)?;
        for setting in &flags.0 {
            match setting {
                LocalSetting::Config(path) => local.apply_config(Some(path), personality)?,
                LocalSetting::Device(name) => local.choice.device = Some(name.clone()),
                LocalSetting::Port(number) => local.choice.port = Some(*number),
                LocalSetting::Timeout(timeout) => local.options.timeout = *timeout,
                LocalSetting::MKey(text) => {
                    local.options.keys.m_key =
                        parse_integer(text).map_or_else(ask_for_m_key, Ok)?;
                }
            }
        }
        Ok(local)
    }

    fn apply_config(&mut self, path: Option<&Path>, personality: Personality) -> Result<()> {
        let config = files::config::load(path, personality.dialect())?;
        config.warnings.iter().for_each(|warning| personality.warn(warning));
        let Self { choice, options } = self;
        choice.device = config.device.or(choice.device.take());
        choice.port = config.port.or(choice.port);
        options.timeout = config.timeout.unwrap_or(options.timeout);
        options.keys.m_key = config.m_key.unwrap_or(options.keys.m_key);
        options.keys.sa_key = config.sa_key.unwrap_or(options.keys.sa_key);
        options.mellanox_port_info =
            config.mellanox_port_info.unwrap_or(options.mellanox_port_info);
        Ok(())
    }
}

/// Reads the key from stdin, so that it need not stand on a command line that every user can see.
fn ask_for_m_key() -> Result<u64> {
    /// Far longer than any way to write 64 bits.
    const MAX_BYTES: u64 = 256;
    let line = match io::stdin().is_terminal() {
        true => rpassword::prompt_password("M_Key: "),
        false => io::stdin().lock().take(MAX_BYTES).lines().next().unwrap_or(Ok(String::new())),
    };
    parse_integer(&line.context("cannot read the M_Key")?)
        .context("no M_Key: give a 64-bit number after -y, or -y - and the number on stdin")
}
