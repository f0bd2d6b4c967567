//! Decides how closely each round looks at the topology. It is handed the time.

use std::time::Duration;

use super::Periods;
use crate::model::{Manager, Port, PortState, Scan, Source};
use crate::state::ChangeKind;
use crate::sweep::Topology;
use crate::view::View;

/// A whole discovery is due after its period. While the subnet is unsettled its links are confirmed
/// sooner: the wait starts at one interval and doubles. Other rounds leave it to the counters.
pub struct Schedule {
    periods: Periods,
    since_discovery: Duration,
    /// Since the links were last asked about, and how long that may be.
    elapsed: Duration,
    wait: Duration,
}

impl Schedule {
    pub fn new(periods: Periods) -> Self {
        let zero = Duration::ZERO;
        Self { periods, since_discovery: zero, elapsed: zero, wait: zero }
    }

    /// `known` is the last scan, unless the local port has failed since.
    pub fn next<'a>(&self, known: Option<&'a Scan>) -> Topology<'a> {
        match known.filter(|_| self.since_discovery < self.periods.rediscovery) {
            Some(known) if self.elapsed < self.wait => Topology::Trust(known),
            Some(known) if known.discovered.is_some() && !known.is_partial() => {
                Topology::Confirm(known)
            }
            _ => Topology::Discover,
        }
    }

    pub fn handle_time(&mut self, passed: Duration) {
        self.since_discovery = self.since_discovery.saturating_add(passed);
        self.elapsed = self.elapsed.saturating_add(passed);
    }

    pub fn handle_round(&mut self, known: Option<&Scan>, now: &View) {
        if now.scan.source == Source::Reread {
            // A manager that has come or gone changes the states of links, which no counter shows.
            if known.is_some_and(|known| known.manager != now.scan.manager) {
                self.wait = self.periods.interval;
            }
            return;
        }
        let mut changes = now.state.changes.iter();
        let changed = known.is_none() || changes.clone().next().is_some();
        let lost_links =
            changes.any(|it| matches!(it.kind, ChangeKind::Gone | ChangeKind::Unreached));
        let backing_off = self.wait < self.periods.rediscovery;
        self.wait = match (lost_links || is_unsettled(&now.scan), changed) {
            (true, true) => self.periods.interval,
            (true, false) if !backing_off && now.scan.source == Source::Confirmed => {
                self.periods.interval
            }
            (_, false) if backing_off => self.wait.saturating_mul(2),
            _ => self.periods.rediscovery,
        };
        self.elapsed = Duration::ZERO;
        if now.scan.source == Source::Discovery {
            self.since_discovery = Duration::ZERO;
        }
    }
}

/// Whether something is likely to change soon, with no sign of it in the counters.
fn is_unsettled(scan: &Scan) -> bool {
    let starting = |port: &Port| port.link.is_up() && port.link.state != PortState::Active;
    scan.manager == Manager::Missing
        || !scan.problems.is_empty()
        || scan.ports().any(|(_, port)| starting(port))
}
