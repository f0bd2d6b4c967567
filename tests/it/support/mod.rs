//! Runs the binary, alone or on a simulated subnet.
//!
//! ```ignore
//! ibsweep(&["--demo"]).run().exits(1);
//!
//! let lab = Lab::wide(&topology::small());
//! lab.inject("leaf001", 3, "SymbolErrorCounter", 70_000);
//! let run = lab.ibsweep(&["--format", "json"]).wire("LOSS_PCT", 1).run().exits(1);
//! assert_eq!(json_port(&run.json(), "leaf001", 3)["counters"]["SymbolErrorCounter"], 70_000);
//! ```

mod lab;
mod program;
pub mod registers;
mod request;
mod streams;
pub mod sysfs;
mod tmux;
pub mod topology;

pub use lab::{ERROR_COUNTERS, Lab, Setup, Store};
pub use program::{BINARY, Program, Run, Running, wait_until};
pub use request::Request;
pub use streams::{closed_pipe, fifo, full_disk};
pub use tmux::Tmux;

use serde_json::Value;
use std::path::{Path, PathBuf};

/// The binary under test, outside any lab.
pub fn ibsweep(args: &[&str]) -> Program {
    Program::new(BINARY, args)
}

/// Splits a command line at its blanks.
pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Asserts that a program wrote this text to stderr.
#[track_caller]
pub fn assert_says(run: &Run, text: &str) {
    assert!(run.stderr.contains(text), "expected {text:?} on stderr: {run}");
}

/// The absolute path of a file under `fixtures/`.
pub fn fixture(path: &str) -> String {
    format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Links the binary into `dir` under the name `ibqueryerrors`.
pub fn legacy_link(dir: &Path) -> PathBuf {
    let link = dir.join("ibqueryerrors");
    if !link.exists() {
        std::os::unix::fs::symlink(BINARY, &link).unwrap();
    }
    link
}

/// The items of a JSON array.
#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array}"))
}

/// The node of this name in a JSON report.
#[track_caller]
pub fn json_node<'a>(report: &'a Value, name: &str) -> &'a Value {
    let node = items(&report["nodes"]).iter().find(|node| node["name"] == name);
    node.unwrap_or_else(|| panic!("the report has no node {name:?}"))
}

/// One port of the node of this name in a JSON report.
#[track_caller]
pub fn json_port<'a>(report: &'a Value, name: &str, number: u8) -> &'a Value {
    let port = items(&json_node(report, name)["ports"]).iter().find(|port| port["port"] == number);
    port.unwrap_or_else(|| panic!("the report has no port {number} on {name:?}"))
}
