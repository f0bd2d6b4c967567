//! Which local port to open, and what to ask through it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::Local;
use crate::cli::dialect::Dialect;
use crate::cli::flags::FabricFlags;
use crate::import;
use crate::model::Scan;
use crate::state::State;
use crate::sweep::{Details, MAX_SMP_WINDOW, Options, Scope, Sweeper};
use crate::transport::umad::{self, Choice};
use crate::transport::{Trace, Transport, simulated};

/// Everything that is needed to start sweeping. Nothing is open yet.
#[derive(Clone)]
pub struct Fabric {
    pub options: Options,
    /// The topology from `--load-cache`.
    pub cache: Option<Scan>,
    choice: Choice,
    trace: Option<Trace>,
    demo: bool,
    all_ports: bool,
}

impl Fabric {
    pub fn resolve(flags: &FabricFlags, scope: Scope, dialect: &dyn Dialect) -> Result<Self> {
        if flags.load_cache.is_some() && flags.route.is_some() {
            bail!("-D cannot be used with --load-cache, which has no routes; use -G or --only");
        }
        if flags.routes && (flags.route.is_some() || scope.port_guid.is_some()) {
            bail!("--routes needs the whole subnet, and -D and -G stop at one node; use --only");
        }
        if (flags.phy || flags.routes) && dialect.lists_only_ports() {
            let flag = if flags.phy { "--phy" } else { "--routes" };
            bail!("{flag} cannot be used as ibqueryerrors, whose report has no place for it");
        }
        let Local { mut choice, mut options, trace } = Local::resolve(&flags.local, dialect)?;
        if flags.all_ports {
            // With `--all-ports`, a device or port can only have come from a configuration file, and the flag
            // overrides it.
            (choice.device, choice.port) = (None, None);
        }
        if let Some(window @ 1..) = flags.smp_window {
            if window > MAX_SMP_WINDOW && !dialect.is_quiet() {
                dialect.warn(&format!("-o {window} is lowered to {MAX_SMP_WINDOW}"));
            }
            options.smp_window = window.min(MAX_SMP_WINDOW);
        }
        let options = Options {
            skip_sl: flags.skip_sl,
            details: if flags.details { Details::WithErrors } else { dialect.usual_details() },
            fec: flags.fec,
            phy: flags.phy,
            routes: flags.routes,
            scope: Scope { route: flags.route, ..scope },
            ..options
        };
        let cache = flags.load_cache.as_deref().map(import::cache::load).transpose()?;
        Ok(Self { options, cache, choice, trace, demo: flags.demo, all_ports: flags.all_ports })
    }

    /// Opens the local ports, by preference the one that the `memory` was made from. With `live`, the
    /// built-in fabric runs on the real clock.
    pub fn open(
        &self,
        live: bool,
        memory: Option<&State>,
        stop: Arc<AtomicBool>,
    ) -> Result<Sweeper> {
        let memory = memory.filter(|state| !state.is_empty());
        // The built-in fabric goes on counting from where the memory has left it.
        let age = |now: Option<Timestamp>| {
            let age = memory.map(|it| now.unwrap_or(it.now()).duration_since(it.clock.began));
            age.and_then(|age| age.try_into().ok()).unwrap_or_default()
        };
        let transports: Vec<Box<dyn Transport>> = match self.demo {
            true if live => vec![Box::new(simulated::live_demo(age(Some(Timestamp::now()))))],
            true => vec![Box::new(simulated::demo(age(None)))],
            false => {
                let usual =
                    memory.and_then(|state| state.scan.origins.first()).map(|it| it.port.clone());
                umad::open(&Choice { usual, ..self.choice.clone() }, self.all_ports)?
            }
        };
        let transports = transports.into_iter().map(|it| Trace::wrap(self.trace.as_ref(), it));
        Ok(Sweeper::new(transports.collect(), self.options.clone(), stop))
    }

    /// Whether these settings are consistent with the local port that the `memory` was made from.
    pub fn is_port_of(&self, memory: Option<&State>) -> bool {
        let Some(origin) = memory.and_then(|state| state.scan.origins.first()) else {
            return false;
        };
        self.choice.device.as_ref().is_none_or(|it| *it == origin.port.device)
            && self.choice.port.is_none_or(|it| it == origin.port.number)
    }

    /// The settings that a file may have changed, for `-d`. Keys are not shown.
    pub fn describe(&self) -> String {
        let Self { choice, options, .. } = self;
        let is_set = |key| if key == 0 { "none" } else { "set" };
        format!(
            "device {}, port {}, timeout {} ms, SMP window {}, P_Key index {}, M_Key {}, M_Keys of {} ports, SA key {}",
            choice.device.as_deref().unwrap_or("any"),
            choice.port.filter(|&port| port > 0).map_or("any".into(), |port| port.to_string()),
            options.timeout.as_millis(),
            options.smp_window,
            choice.pkey_index.map_or("default".into(), |index| index.to_string()),
            is_set(options.keys.m_key),
            options.port_keys.keys.len(),
            is_set(options.keys.sa_key),
        )
    }
}
