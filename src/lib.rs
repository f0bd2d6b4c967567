//! Scans a whole InfiniBand subnet for errors, and says which cable is bad and what to do.
//!
//! ```no_run
//! use ibsweep::{Limits, Scanner, Settings};
//!
//! let mut scanner = Scanner::open(Settings::default())?;
//! let limits = Limits::default().threshold("SymbolErrorCounter=10")?;
//! let report = scanner.scan()?.check(&limits)?;
//!
//! for finding in report.findings() {
//!     println!("{finding}\n  {}", finding.action());
//! }
//! for problem in report.problems() {
//!     eprintln!("not read: {problem}");
//! }
//! println!("{}", report.summary());
//! # Ok::<(), ibsweep::Error>(())
//! ```
//!
//! [`Scanner::demo`] stands in for [`Scanner::open`] on a machine without InfiniBand. To judge
//! change rather than totals, keep a scan and pass it to [`Scan::check_since`]:
//!
//! ```
//! use ibsweep::{Counter, Limits, Scanner, Settings};
//!
//! let mut scanner = Scanner::demo(Settings::default());
//! let earlier = scanner.scan()?;
//! let report = scanner.reread(&earlier)?.check_since(&earlier, &Limits::default());
//! assert!(report.ports().all(|port| port.rise(Counter::SymbolErrors).is_some()));
//! # Ok::<(), ibsweep::Error>(())
//! ```
//!
//! The library never clears a counter. What these pages show is held stable.

mod api;
mod check;
mod cli;
mod compat;
mod config;
mod engine;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod graph;

mod host;
mod import;
mod model;
mod pipeline;
#[doc(hidden)]
pub mod program;
mod report;
mod schema;
mod serve;
mod slurm;
mod state;
mod store;
mod sweep;
mod transport;
mod tui;
mod view;
mod wire;

pub use api::{
    Error, ErrorKind, Event, Finding, History, Incident, Limits, Module, NodeNames, Port, Report,
    Scan, Scanner, Settings,
};
pub use check::Severity;
pub use jiff::Timestamp;
pub use model::{
    Counter, Gauge, Guid, Kind, Lid, NodeKind, PortId, PortNumber, PortState, Speed, Status, Width,
};
#[doc(hidden)]
pub use store::simulation::add_noisy_days;
pub use sweep::Progress;
pub use view::Verdict;
