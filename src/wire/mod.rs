//! Management datagrams: bytes to values and back.
//!
//! Offsets and byte order stay in this module. Every decoder checks the length once and then cannot
//! panic, whatever the bytes. Layouts follow rdma-core's `libibmad/fields.c`, and OpenSM's
//! `ib_types.h` where the two differ.

mod bits;
mod counters;
#[cfg(any(test, fuzzing))]
mod exercise;
mod header;
mod node;
pub mod nvidia;
mod packet;
mod path;
mod performance;
mod port;
mod query;
mod route;
mod subnet;
#[cfg(test)]
mod tests;

pub use counters::{CounterAttribute, FecLayout, emit_counters, parse_counters};
#[cfg(any(test, fuzzing))]
pub use exercise::exercise;
pub use header::{Class, Status, TransactionId, identify};
pub use node::{NodeInfo, SwitchInfo};
pub use packet::{Framing, packets};
pub use path::{emit_path_table, path_service_levels};
pub use performance::{ClassPortInfo, Redirect, SamplesControl};
pub use port::{MellanoxPortInfo, PortCapabilities, PortInfo, PortInfoExtended};
pub use query::{Keys, MKey, Query, Reply, SmpAttribute, emit_reply, parse_request};
pub use route::Route;
pub use subnet::{LIDS_IN_A_BLOCK, NO_ROUTE, SmInfo, has_private_tables, is_adaptive};

/// A management datagram.
pub type Mad = [u8; 256];

/// The attribute of a subnet management packet (SMP).
type SmpData = [u8; 64];

/// The attribute of a performance management packet.
type PerformanceData = [u8; 192];

/// Why bytes are not the answer that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("{length} bytes where {needed} are needed")]
    Short { length: usize, needed: usize },
    #[error("unexpected {field} {found:#x}")]
    Unexpected { field: &'static str, found: u64 },
}

impl From<Malformed> for String {
    fn from(malformed: Malformed) -> Self {
        format!("the reply was malformed: {malformed}")
    }
}

impl Malformed {
    /// Fails unless a field holds what it must.
    fn unless(holds: bool, field: &'static str, found: u64) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Unexpected { field, found }) }
    }
}
