//! Decides when the topology must be discovered anew. It is handed the time.

use std::mem;
use std::time::Duration;

use super::Periods;
use crate::check::{Checked, CheckedPort};
use crate::history::ChangeKind;
use crate::model::{Counter, Manager, Port, PortState, Scan};

/// After a discovery that a hint caused, an early one waits for this many times its length,
/// so that a flapping link cannot keep a large subnet busy with SMPs.
const REST_FACTOR: u32 = 4;

/// Discovery is due after the period, after a hint in the counters, and sooner than usual while
/// the subnet is unsettled: then the wait starts at one interval and doubles.
pub struct Schedule {
    periods: Periods,
    /// Since the last discovery.
    elapsed: Duration,
    wait: Duration,
    rest: Duration,
    hinted: bool,
}

impl Schedule {
    pub fn new(periods: Periods) -> Self {
        let zero = Duration::ZERO;
        Self { periods, elapsed: zero, wait: zero, rest: zero, hinted: false }
    }

    pub fn is_due(&self) -> bool {
        let wanted = self.hinted || self.elapsed >= self.wait;
        self.elapsed >= self.periods.rediscovery || (wanted && self.elapsed >= self.rest)
    }

    pub fn handle_time(&mut self, passed: Duration) {
        self.elapsed = self.elapsed.saturating_add(passed);
    }

    pub fn handle_reread(&mut self, known: &Scan, now: &Checked) {
        self.hinted |= known.manager != now.scan.manager
            || (now.judged_ports()).any(|port| {
                known.port(port.id()).is_none_or(|(_, old)| suggests_change(old, port))
            });
    }

    pub fn handle_discovery(&mut self, is_first: bool, now: &Checked) {
        let mut changes = now.link_changes.iter().filter(|change| change.is_recent());
        let changed = is_first || changes.clone().next().is_some();
        let lost_links =
            changes.any(|it| matches!(it.kind, ChangeKind::Gone | ChangeKind::Unreached));
        let backing_off = self.wait < self.periods.rediscovery;
        self.wait = match (lost_links || is_unsettled(&now.scan), changed) {
            (true, true) => self.periods.interval,
            (true, false) if !backing_off && self.hinted => self.periods.interval,
            (_, false) if backing_off => self.wait.saturating_mul(2),
            _ => self.periods.rediscovery,
        };
        self.rest = now.scan.duration.saturating_mul(if self.hinted { REST_FACTOR } else { 0 });
        (self.elapsed, self.hinted) = (Duration::ZERO, false);
    }
}

/// Whether something is likely to change soon, with no sign of it in the counters.
fn is_unsettled(scan: &Scan) -> bool {
    let starting = |port: &Port| port.link.is_up() && port.link.state != PortState::Active;
    scan.manager == Manager::Missing
        || !scan.problems.is_empty()
        || scan.ports().any(|(_, port)| starting(port))
}

/// A port that stays silent is no news, or one dead agent would cause a discovery in every round.
fn suggests_change(old: &Port, new: CheckedPort) -> bool {
    let Some(increase) = new.increase.filter(|_| old.reading().is_some()) else {
        return mem::discriminant(&old.read) != mem::discriminant(&new.read);
    };
    let rose = |counter| increase.get(counter) > Some(0);
    // Packets on a port that was down mean that its link has come up.
    let woke = new.link.state == PortState::Down && rose(Counter::ReceivePackets);
    rose(Counter::LinkDowned) || rose(Counter::LinkRecoveries) || increase.restarted() || woke
}
