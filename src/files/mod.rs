//! Reading, writing and locking files, whatever they hold.

mod atomic;
mod error;
pub mod input;
mod lock;
pub mod paths;
#[cfg(test)]
pub mod tests;

pub use atomic::{check_writable, keep_previous, previous, write_atomically};
pub use error::{Error, Fault, quoted};
pub use lock::{lock, lock_privately};
