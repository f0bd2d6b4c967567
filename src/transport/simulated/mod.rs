//! A subnet inside this process, for `--demo` and for the tests.
//!
//! It takes and returns real datagram bytes. A [`kernel::Kernel`] does what Linux does for a umad
//! device, a [`fabric::Fabric`] holds the nodes and cables, and the agents answer for the nodes.
//! On the virtual clock a wait costs no time, and the same requests always get the same replies.

mod agents;
mod cluster;
mod device;
mod fabric;
mod kernel;
mod meter;
mod registers;
mod routing;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use std::time::Duration;

use super::Transport;
use agents::Attachment;
use kernel::{Clock, Kernel};

/// A small cluster with one of each common fault, on the virtual clock. It has been running
/// for `age` already.
pub fn demo(age: Duration) -> impl Transport {
    let (mut fabric, local) = cluster::build();
    // With counters that change only in steps, what a scan reads does not depend on the order of its
    // requests.
    fabric.counter_refresh = Duration::from_millis(250);
    Kernel::new((fabric, Attachment::new(local)), Clock::new_virtual().aged(age))
}

/// The same cluster on the real clock.
pub fn live_demo(age: Duration) -> impl Transport {
    let (fabric, local) = cluster::build();
    Kernel::new((fabric, Attachment::new(local)), Clock::new_real().aged(age))
}
