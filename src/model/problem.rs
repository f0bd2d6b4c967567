//! What a scan could not find out.

use serde::{Deserialize, Serialize};

use super::{Guid, PortId, PortNumber};

/// Which step of a scan a [`Problem`] belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    /// The scan ended early: a signal, the deadline, or the local port failed.
    Stopped,
    /// A node or a port did not describe itself, or did so in a way that cannot be right.
    Discovery,
    /// The port has no LID of its own, or another node answers at it.
    Address,
    /// ClassPortInfo could not be read.
    Capabilities,
    /// PortCounters could not be read.
    Counters,
    /// PortCountersExtended could not be read.
    ExtendedCounters,
    /// An optional attribute got no answer at all. A device that refuses one does not cause a problem.
    Details,
    /// The remembered readings are too old to be relied on.
    Stale,
}

/// Something in scope that could not be discovered or read. Any problem makes a scan incomplete.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// `None` if it concerns the whole scan.
    pub node: Option<Guid>,
    /// `None` if it concerns the whole node.
    pub port: Option<PortNumber>,
    pub kind: ProblemKind,
    pub message: String,
}

impl Problem {
    pub fn of_scan(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { node: None, port: None, kind, message: message.into() }
    }

    pub fn at_port(id: PortId, kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { node: Some(id.node), port: Some(id.port), kind, message: message.into() }
    }
}
