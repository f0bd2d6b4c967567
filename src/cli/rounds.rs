//! What `watch` and `serve` share on the command line.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::dialect::Native;
use super::flags::{
    FabricFlags, LOCAL_PORT, LocalSetting, PolicyFlags, ScopeFlags, StateFlags, parse_seconds,
    parse_seconds_or_zero,
};
use super::settings::{self, Fabric};
use super::{console, signals};
use crate::config::{ibdiag, keys, names, thresholds};
use crate::files::paths;
use crate::pipeline::Pipeline;
use crate::pipeline::monitor::{Keeper, Monitor, Open, Periods, Round};
use crate::state::State;
use crate::store::Location;

/// Gives the flags as the site file has them now, and that file.
pub type Reread = fn() -> Result<(RoundFlags, Option<PathBuf>)>;

pub const ROUNDS: &str = "Rounds";

#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub struct RoundFlags {
    /// Most seconds between discoveries
    ///
    /// Other rounds read only counters. A sign of change, such as a link that went down or a port that
    /// stopped answering, has the links confirmed at once. With 0, every round discovers.
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds_or_zero)]
    #[arg(help_heading = ROUNDS)]
    rediscover: Duration,
    /// With --phy, seconds between its readings
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds)]
    #[arg(help_heading = ROUNDS)]
    phy_interval: Duration,
    /// Keep a saved scan up to date, across restarts
    ///
    /// It is written when a finding changes, once a minute, and at the end. Without a store, it is
    /// the memory.
    #[arg(long, value_name = "FILE", help_heading = ROUNDS)]
    save: Option<PathBuf>,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    fabric: FabricFlags,
    #[command(flatten)]
    policy: PolicyFlags,
    /// With -dd, log timeouts and retries on stderr
    #[arg(short = 'd', long, action = clap::ArgAction::Count, help_heading = LOCAL_PORT)]
    debug: u8,
}

impl RoundFlags {
    /// Reads every file now, and again when one changes or `asked` is set. The local port is not
    /// opened until the first round.
    pub fn monitor(
        &self,
        interval: Duration,
        reread: Reread,
        asked: Arc<AtomicBool>,
    ) -> Result<Monitor> {
        ensure!(
            self.fabric.load_cache.is_none(),
            "--load-cache is for a single scan: watch and serve keep their own topology up to date"
        );
        let inputs = self.policy.files().into_iter().chain(self.fabric.files());
        let (mut others, save) = (Vec::from_iter(inputs), ("--save", self.save.as_deref()));
        let store = self.state.location(self.fabric.demo);
        let store_path = store.as_ref().map(Location::path);
        others.extend([self.scope.file(), ("the store", store_path.as_deref())]);
        paths::check_target(save, &others)?;
        others.push(save);
        paths::check_target(self.fabric.local.trace(), &others)?;
        console::start_logging(self.debug);
        let mut watched = self.files(reread()?.1);
        let (mut seen, (pipeline, open)) = (versions(&watched), self.settings()?);
        let periods = Periods { interval, rediscovery: self.rediscover };
        let mut monitor = Monitor::new(open, pipeline, periods, signals::stop_flag());
        monitor.keep_in(Keeper::new(store, self.save.clone(), self.fabric.demo))?;
        monitor.reload_with(Box::new(move || {
            let before = std::mem::replace(&mut seen, versions(&watched));
            (asked.swap(false, Ordering::Relaxed) || before != seen).then(|| {
                let (flags, site) = reread()?;
                watched = flags.files(site);
                seen = versions(&watched);
                flags.settings()
            })
        }));
        Ok(monitor)
    }

    fn settings(&self) -> Result<(Pipeline, Open)> {
        let pipeline =
            settings::pipeline(&self.policy, self.scope.node_name_map.as_deref(), &Native)?;
        let mut fabric = Fabric::resolve(&self.fabric, self.scope.scope(), &Native)?;
        fabric.options.phy_period = self.phy_interval;
        let open = move |memory: &State| fabric.open(true, Some(memory), signals::stop_flag());
        Ok((pipeline, Box::new(open)))
    }

    /// Every file that the settings come from, including default files that do not exist yet.
    fn files(&self, site: Option<PathBuf>) -> Vec<PathBuf> {
        let named =
            self.policy.files().into_iter().chain(self.fabric.files()).chain([self.scope.file()]);
        let usual = [thresholds::FILE, names::FILE, ibdiag::FILE].map(|file| file.path(None));
        let of_keys = self.fabric.local.0.iter().flat_map(|setting| match setting {
            LocalSetting::Keys(directory) => {
                Vec::from(keys::FILES.map(|name| directory.join(name)))
            }
            _ => Vec::new(),
        });
        named
            .filter_map(|(_, path)| Some(path?.to_owned()))
            .chain(usual)
            .chain(of_keys)
            .chain(site)
            .collect()
    }
}

/// A stamp for each file, which changes when the file does. Anything but a regular file gets `None`, since a
/// pipe cannot be read again.
fn versions(files: &[PathBuf]) -> Vec<Option<(u64, u64, i64, i64)>> {
    let version = |it: Metadata| (it.ino(), it.len(), it.ctime(), it.ctime_nsec());
    files.iter().map(|path| path.metadata().ok().filter(Metadata::is_file).map(version)).collect()
}

pub fn log_events(round: &Round) {
    round.events.iter().for_each(console::say);
}
