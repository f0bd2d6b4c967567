//! What `watch` and `serve` share on the command line.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::dialect::Native;
use super::flags::{
    FabricFlags, LOCAL_PORT, PolicyFlags, ScopeFlags, parse_seconds, parse_seconds_or_zero,
};
use super::settings::{self, Fabric};
use super::{console, signals};
use crate::files::paths;
use crate::pipeline::monitor::{Monitor, Periods, Round, Store};
use crate::state::State;

pub const ROUNDS: &str = "Rounds";

#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub struct RoundFlags {
    /// Most seconds between discoveries
    ///
    /// Other rounds read only counters. A sign of change, such as a link that fell or a port that
    /// stopped answering, has the links confirmed at once. With 0, every round discovers.
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds_or_zero)]
    #[arg(help_heading = ROUNDS)]
    rediscover: Duration,
    /// With --phy, seconds between its readings
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds)]
    #[arg(help_heading = ROUNDS)]
    phy_interval: Duration,
    /// Keep the memory in this file, across restarts
    ///
    /// It is read at the start, and written when a finding changes, once a minute, and at the end.
    #[arg(long, value_name = "FILE", help_heading = ROUNDS)]
    save: Option<PathBuf>,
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
    /// Reads every file now. The local port is not opened until the first round.
    pub fn monitor(&self, interval: Duration) -> Result<Monitor> {
        ensure!(
            self.fabric.load_cache.is_none(),
            "--load-cache is for a single scan: watch and serve keep their own topology up to date"
        );
        let inputs = self.policy.files().into_iter().chain(self.fabric.files());
        let (mut others, save) = (Vec::from_iter(inputs), ("--save", self.save.as_deref()));
        others.push(self.scope.file());
        paths::check_target(save, &others)?;
        others.push(save);
        paths::check_target(self.fabric.local.trace(), &others)?;
        console::start_logging(self.debug);
        let pipeline =
            settings::pipeline(&self.policy, self.scope.node_name_map.as_deref(), &Native)?;
        let mut fabric = Fabric::resolve(&self.fabric, settings::scope(&self.scope), &Native)?;
        fabric.options.phy_period = self.phy_interval;
        let stop = signals::stop_flag();
        let flag = Arc::clone(&stop);
        let open = move |memory: &State| fabric.open(true, Some(memory), Arc::clone(&flag));
        let periods = Periods { interval, rediscovery: self.rediscover };
        let monitor = Monitor::new(Box::new(open), pipeline, periods, stop);
        match self.save.clone() {
            Some(path) => monitor.with_store(Store::new(path, self.fabric.demo)),
            None => Ok(monitor),
        }
    }
}

pub fn log_events(round: &Round) {
    round.events.iter().for_each(console::say);
}
