//! The local port, the timeout and the keys, from `ibdiag.conf` and from flags.

use std::io::{self, BufRead, IsTerminal, Read};

use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};

use crate::cli::dialect::Dialect;
use crate::cli::flags::{InOrder, LocalSetting, parse_integer};
use crate::config::ibdiag::Config;
use crate::config::keys;
use crate::sweep::Options;
use crate::transport::Trace;
use crate::transport::umad::Choice;

/// The trace and the prompted M_Key are kept for the whole process, so that reloading the settings neither
/// restarts the trace nor prompts again.
static TRACE: Mutex<Option<Trace>> = Mutex::new(None);
static ASKED_KEY: OnceLock<u64> = OnceLock::new();

/// The settings for the local port. Options that they do not concern keep their defaults.
#[derive(Default)]
pub struct Local {
    pub choice: Choice,
    pub options: Options,
    pub trace: Option<Trace>,
}

impl Local {
    /// Applies the system's `ibdiag.conf`, then the flags from left to right.
    pub fn resolve(flags: &InOrder<LocalSetting>, dialect: &dyn Dialect) -> Result<Self> {
        let mut local = Self::default();
        local.apply(dialect.config(None)?);
        for setting in &flags.0 {
            match setting {
                LocalSetting::Config(path) => local.apply(dialect.config(Some(path))?),
                LocalSetting::Device(name) => local.choice.device = Some(name.clone()),
                LocalSetting::Port(number) => local.choice.port = Some(*number),
                LocalSetting::Timeout(timeout) => local.options.timeout = *timeout,
                LocalSetting::PKeyIndex(index) => local.choice.pkey_index = Some(*index),
                LocalSetting::Keys(directory) => {
                    local.options.port_keys = keys::load(directory)?.into()
                }
                LocalSetting::Trace(_) => {}
                LocalSetting::MKey(text) => {
                    local.options.keys.m_key =
                        parse_integer(text).map_or_else(ask_for_m_key, Ok)?;
                }
            }
        }
        if let (_, Some(path)) = flags.trace() {
            let Options { keys, port_keys, .. } = &local.options;
            let of_ports = port_keys.keys.values().chain(port_keys.vendor_keys.values());
            let keys = of_ports.map(|key| key.0).chain([keys.m_key, keys.sa_key]);
            let mut earlier = TRACE.lock().unwrap_or_else(PoisonError::into_inner);
            let trace = earlier.take().map_or_else(|| Trace::create(path), Ok);
            let trace = trace.with_context(|| format!("cannot write {}", path.display()))?;
            local.trace = Some(earlier.insert(trace.hiding(keys)).clone());
        }
        Ok(local)
    }

    fn apply(&mut self, config: Config) {
        let Self { choice, options, .. } = self;
        choice.device = config.device.or(choice.device.take());
        choice.port = config.port.or(choice.port);
        options.timeout = config.timeout.unwrap_or(options.timeout);
        options.keys.m_key = config.m_key.unwrap_or(options.keys.m_key);
        options.keys.sa_key = config.sa_key.unwrap_or(options.keys.sa_key);
        options.mellanox_port_info =
            config.mellanox_port_info.unwrap_or(options.mellanox_port_info);
    }
}

/// Reads the key from stdin, so that it need not stand on a command line that every user can see.
fn ask_for_m_key() -> Result<u64> {
    /// Far longer than any way to write 64 bits.
    const MAX_BYTES: u64 = 256;
    if let Some(&key) = ASKED_KEY.get() {
        return Ok(key);
    }
    let line = match io::stdin().is_terminal() {
        true => rpassword::prompt_password("M_Key: "),
        false => io::stdin().lock().take(MAX_BYTES).lines().next().unwrap_or(Ok(String::new())),
    };
    let key = parse_integer(&line.context("cannot read the M_Key")?)
        .context("no M_Key: give a 64-bit number after -y, or -y - and the number on stdin")?;
    Ok(*ASKED_KEY.get_or_init(|| key))
}
