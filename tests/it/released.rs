//! What users of earlier releases depend on, as `fixtures/released` records it.
//!
//! These tests allow additions, and pin no wording that is meant for people.

mod flags;
mod formats;
mod scans;
mod statuses;

use std::fs;

use crate::support::{Program, fixture, ibsweep};

fn read(file: &str) -> String {
    fs::read_to_string(fixture(&format!("released/{file}"))).unwrap()
}

/// Each `[heading]` of a list, with the lines under it.
fn sections(file: &str) -> Vec<(String, Vec<String>)> {
    let text = read(file);
    let sections = text.split("\n\n").map(|section| {
        let mut lines = section.lines();
        let heading = lines.next().unwrap().trim_matches(['[', ']']).to_owned();
        (heading, lines.map(str::to_owned).collect())
    });
    sections.collect()
}

/// The lines under these headings.
fn listed(file: &str, headings: &[&str]) -> Vec<String> {
    let sections = sections(file);
    let under = |heading: &&str| &sections.iter().find(|it| it.0 == *heading).expect(heading).1;
    headings.iter().flat_map(under).cloned().collect()
}

/// The names of the saved scans.
fn saved_scans() -> Vec<String> {
    let entries = fs::read_dir(fixture("released/scans")).unwrap();
    let names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(names.len(), 12, "{names:?}");
    names
}

/// Keeps this machine's own limits and names from changing a result.
fn unconfigured(program: Program) -> Program {
    program.env("IBSWEEP_SYSCONFDIR", fixture("released"))
}

/// The binary under test, in the directory of the saved scans.
fn command(line: &str) -> Program {
    let args: Vec<_> = line.split_whitespace().collect();
    unconfigured(ibsweep(&args)).dir(fixture("released/scans"))
}
