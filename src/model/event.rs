//! An entry of the record: something that happened to a cable or to the subnet, and when.

use std::fmt;

use jiff::Timestamp;

use super::{CableId, Closure, Counts, Kind, PortId, Severity};

/// What an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EventKind {
    /// A finding, or increases of the counters that such a finding rests on.
    Finding(Kind),
    /// A node lost its counters as its link went down.
    Restart,
    RateChanged,
    /// ibsweep cleared counters.
    Cleared,
    Repair,
    /// A port could not be read.
    Unread,
    /// No scan was made or it failed, so nothing is known about this time.
    NoScan,
}

/// Something that happened. Its summary may hold node names, which are untrusted: each format must escape
/// them.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub start: Timestamp,
    /// `None` while it goes on.
    pub end: Option<Timestamp>,
    pub severity: Severity,
    pub kind: EventKind,
    /// As in a finding.
    pub ends: Vec<PortId>,
    pub summary: String,
    pub counters: Counts,
    pub is_known_problem: bool,
    /// Why a finding has ended.
    pub closed: Option<Closure>,
}

impl EventKind {
    const OTHERS: [Self; 6] =
        [Self::Restart, Self::RateChanged, Self::Cleared, Self::Repair, Self::Unread, Self::NoScan];

    pub fn name(self) -> &'static str {
        match self {
            Self::Finding(kind) => kind.name(),
            Self::Restart => "restart",
            Self::RateChanged => "rate-changed",
            Self::Cleared => "cleared",
            Self::Repair => "repair",
            Self::Unread => "unread",
            Self::NoScan => "no-scan",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let other = || Self::OTHERS.into_iter().find(|kind| kind.name() == name);
        Kind::from_name(name).map(Self::Finding).or_else(other)
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Event {
    /// An event of severity `info` that has no duration.
    pub fn at(time: Timestamp, kind: EventKind, ends: Vec<PortId>, summary: String) -> Self {
        Self {
            start: time,
            end: Some(time),
            severity: Severity::Info,
            kind,
            ends,
            summary,
            counters: Counts::NONE,
            is_known_problem: false,
            closed: None,
        }
    }

    pub fn cable(&self) -> Option<CableId> {
        CableId::of(&self.ends)
    }
}
