//! This machine's own RDMA ports, read without privilege and without other programs.
//!
//! Names from sysfs and from merged lines are made printable as they are read, so every output
//! of this layer can show them as they are.

pub mod doctor;
mod ethtool;
pub mod fitness;
pub mod groups;
mod inventory;
pub mod lines;
pub mod merge;
mod movement;
pub mod roce;
pub mod sample;
mod snapshot;
pub mod sysfs;
#[cfg(test)]
mod tests;
mod traffic;
#[cfg(feature = "verbs")]
mod verbs;

use std::io;
use std::path::PathBuf;

/// Why nothing can be sampled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("no RDMA port in {}\nRun 'ibsweep doctor' to find out why.", .0.display())]
    NoPort(PathBuf),
    #[error("no RDMA device, port or interface is named '{name}'; this host has {known}")]
    UnknownName { name: String, known: String },
    #[error("no interface that is up belongs to an RDMA device; name one, or leave out --roce")]
    NoInterface,
}
