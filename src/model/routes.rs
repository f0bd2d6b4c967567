//! What the switches' forwarding tables say.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Guid, PortId};

/// Whether packets follow the forwarding tables, from the most certain to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Routing {
    /// Every switch that was asked says that adaptive routing is off.
    Static,
    #[default]
    Unknown,
    Adaptive,
}

/// What is wrong with an entry of a forwarding table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Break {
    /// There is none for the LID.
    NoEntry,
    /// It names a port that has no active link.
    DeadPort,
    /// It leads to the switch itself, or to a node that does not have the LID.
    WrongNode,
    /// It leads back to a switch that the packet has passed.
    Loop,
}

/// Entries of one switch that are wrong in one way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RouteFault {
    pub switch: Guid,
    pub kind: Break,
    /// The port that the entries name, which is 255 where there is none.
    pub exit: u8,
    /// The adapter ports that they are for, and the switches whose hosts cannot reach those.
    pub destinations: Vec<PortId>,
    pub sources: Vec<Guid>,
}

/// What a scan has read of the routes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routes {
    pub routing: Routing,
    /// Whether every table was read, so that a fault which is not listed is not there.
    pub complete: bool,
    pub faults: Vec<RouteFault>,
}

/// The route from one port to another, as the tables have it.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub ends: [PortId; 2],
    /// The links that it crosses, each as the port that it leaves by and the one that it enters by.
    pub links: Vec<[PortId; 2]>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Arrives,
    Breaks(RouteFault),
    /// With the reason why it could not be followed to its end.
    Unknown(String),
}

impl fmt::Display for Routing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
