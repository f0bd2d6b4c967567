//! What the user chose.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{PortKeys, Scope};
use crate::model::{CounterSet, Group, Guid};
use crate::wire::Keys;

/// The largest SMP window.
pub const MAX_SMP_WINDOW: usize = crate::engine::MAX_IN_FLIGHT;
/// ibdiagnet's default. SMPs have no flow control, and a switch drops those it has no room for.
pub(super) const DEFAULT_SMP_WINDOW: usize = 8;

/// When to read PortRcvErrorDetails and PortXmitDiscardDetails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Details {
    Never,
    /// Only on ports where they decide between the possible causes of discards or relay errors.
    #[default]
    WhenDeciding,
    /// On every port that has the errors which they break down. They are then cleared together with those
    /// errors.
    WithErrors,
}

/// How to scan.
#[derive(Clone, Debug)]
pub struct Options {
    /// The timeout of a request. A node that does not answer is given up after three times this.
    pub timeout: Duration,
    pub smp_window: usize,
    /// The keys for the whole subnet. Its M_Key is used for the ports that have no entry in `port_keys`.
    pub keys: Keys,
    pub port_keys: Arc<PortKeys>,
    /// Uses service level 0 without asking the subnet administrator.
    pub skip_sl: bool,
    /// Asks Mellanox devices whether a link that looks like QDR is FDR10.
    pub mellanox_port_info: bool,
    pub details: Details,
    pub fec: bool,
    /// Reads the physical layer. Without it, no vendor request is sent.
    pub phy: bool,
    /// Asks each subnet manager for its state.
    pub managers: bool,
    /// Reads every forwarding table, and checks the routes.
    pub routes: bool,
    /// How often the physical layer and the forwarding tables are read, at most. A scan that comes sooner
    /// repeats the last values of the physical layer.
    pub phy_period: Duration,
    /// The counters that have a limit. The optional ones among them are read on every port.
    pub limited: CounterSet,
    /// Asks for the unit of PortXmitWait, which matters only where a time span is known.
    pub ticks: bool,
    pub scope: Scope,
    pub names: HashMap<Guid, String>,
    /// The remembered names of adapters whose descriptions have changed. The scope matches them by these
    /// names.
    pub kept_names: HashMap<Guid, String>,
    /// The time limit for all work, counted from [`Sweeper::new`](super::Sweeper::new).
    pub deadline: Option<Duration>,
}

impl Options {
    /// The optional counters that the user wants, by a flag or by a limit.
    pub fn asked_for(&self) -> CounterSet {
        let flagged = |group| match group {
            Group::Fec => self.fec,
            _ => self.details == Details::WithErrors,
        };
        // An attribute gives all the counters of its group at once.
        CounterSet::OPTIONAL
            .filter(|it| flagged(it.group()) || self.limited.intersects(it.group().counters()))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_millis(500),
            smp_window: DEFAULT_SMP_WINDOW,
            keys: Keys::default(),
            port_keys: Arc::default(),
            skip_sl: false,
            mellanox_port_info: true,
            details: Details::default(),
            fec: false,
            phy: false,
            managers: false,
            routes: false,
            phy_period: Duration::ZERO,
            limited: CounterSet::EMPTY,
            ticks: false,
            scope: Scope::default(),
            names: HashMap::new(),
            kept_names: HashMap::new(),
            deadline: None,
        }
    }
}
