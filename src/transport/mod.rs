//! How datagrams reach a subnet: through libibumad, or through a simulated fabric in this process.

mod endpoint;
mod error;
pub mod simulated;
mod trace;
pub mod umad;

use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use endpoint::{Endpoint, OtherPort, PKey};
pub use error::PortError;
pub use trace::Trace;

use crate::model::Lid;
use crate::wire::{Class, Mad};

/// The Q_Key of queue pair 1. The kernel always sends with this one, whichever Q_Key it is given.
pub const GENERAL_Q_KEY: u32 = 0x8001_0000;

/// Where a datagram goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// [`Lid::PERMISSIVE`] for a directed route.
    pub lid: Lid,
    pub queue_pair: u32,
    pub service_level: u8,
}

impl Address {
    /// For a directed route, which is in the packet itself.
    pub const DIRECTED: Self = Self::subnet_agent(Lid::PERMISSIVE);

    pub const fn subnet_agent(lid: Lid) -> Self {
        Self { lid, queue_pair: Class::LidRouted.queue_pair(), service_level: 0 }
    }

    /// A performance agent or the subnet administrator.
    pub const fn general_agent(lid: Lid, service_level: u8) -> Self {
        Self { lid, queue_pair: Class::Performance.queue_pair(), service_level }
    }
}

/// One request, with the timeout and the resends that the kernel is to use for it.
#[derive(Clone, Debug)]
pub struct Datagram {
    pub class: Class,
    pub address: Address,
    pub mad: Mad,
    /// The timeout of each try. It is never zero, which would make the kernel drop the reply.
    pub timeout: Duration,
    /// How often the kernel sends it again, under the same transaction ID, before it gives up.
    pub resends: u8,
    /// How often the same request has been sent before.
    pub earlier_tries: u8,
}

/// What comes back for a datagram.
#[derive(Debug, PartialEq, Eq)]
pub enum Received<'a> {
    /// Bytes from the fabric, not yet checked in any way.
    Reply(&'a [u8]),
    /// The kernel gave up. This is the start of the request, at least its 24-byte header.
    TimedOut(&'a [u8]),
}

/// One local port, and the clock that its timeouts run on.
pub trait Transport: Send {
    /// Describes the port as it is now, and opens it again if it was closed.
    fn endpoint(&mut self) -> Result<Endpoint, PortError>;

    /// Lets go of the device until the next call of [`Transport::endpoint`], so that its driver can
    /// be unloaded meanwhile.
    fn close(&mut self) {}

    /// Queues a datagram without blocking.
    fn send(&mut self, datagram: &Datagram) -> io::Result<()>;

    /// Returns the next message, waiting at most about `wait` for one. May return `None` early.
    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>>;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn wall_time(&self) -> Timestamp {
        Timestamp::now()
    }

    /// Whether reports must say that no real subnet was scanned.
    fn is_simulated(&self) -> bool {
        false
    }
}
