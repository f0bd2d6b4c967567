//! The library's public interface. It wraps the inner layers, so that they can change while it stays stable.

mod error;
mod finding;
mod history;
mod limits;
mod names;
mod port;
mod report;
mod scanner;

pub use error::{Error, ErrorKind};
pub use finding::{Finding, Incident};
pub use history::{Event, History};
pub use limits::Limits;
pub use names::NodeNames;
pub use port::{Module, Port};
pub use report::Report;
pub use scanner::{Scan, Scanner, Settings};
