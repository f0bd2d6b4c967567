//! The command line: arguments, exit statuses, where output goes, clearing, and change over time.

mod arguments;
mod clearing;
mod history;
mod output;

use crate::support::{Lab, topology};

const COUNTER: &str = "SymbolErrorCounter";

fn faulty_lab() -> Lab {
    let lab = Lab::narrow(&topology::small());
    lab.inject("leaf001", 3, COUNTER, 500);
    lab
}
