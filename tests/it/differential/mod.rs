//! ibsweep under the name `ibqueryerrors`, against the installed original on the same subnet.

mod clients;
mod mended;
mod same;

use std::fs;

use crate::support::{ERROR_COUNTERS, Lab, Run, Setup, fixture, words};

/// These grow with each request, so two runs agree only in their leading digits.
const MOVING: [&str; 4] = ["PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts"];
const MOVEMENT: u64 = 10_000_000;

/// The original prints each of a pair under the other's name.
const SWAPPED: [[&str; 2]; 4] = [
    ["PortLocalPhysicalErrors", "PortInactiveDiscards"],
    ["PortMalformedPktErrors", "PortNeighborMTUDiscards"],
    ["PortBufferOverrunErrors", "PortSwLifetimeLimitDiscards"],
    ["PortDLIDMappingErrors", "PortSwHOQLifetimeLimitDiscards"],
];

fn healthy_lab(wide: bool) -> Lab {
    let topology = fs::read_to_string(fixture("legacy/mixed.net")).unwrap();
    Lab::start(&topology, Setup { wide, ..Setup::default() })
}

fn faulty_lab(wide: bool) -> Lab {
    let lab = healthy_lab(wide);
    add_faults(&lab, wide);
    // The first reads make the traffic counters non-zero, which decides whether `--data` shows them.
    original(&lab, "--counters").exits(0);
    lab
}

fn add_faults(lab: &Lab, wide: bool) {
    for (value, counter) in (1..).zip(&ERROR_COUNTERS[..13]) {
        lab.inject("edge", 2, counter, value);
    }
    for (node, port, counter, narrow_value, wide_value) in [
        ("edge", 3, "SymbolErrorCounter", 65_535, 70_000),
        ("edge", 4, "LinkDownedCounter", 1, 1023),
        ("edge", 12, "PortXmitWait", 4_000_000_000, (1 << 53) + 1),
        ("edge", 12, "PortRcvSwitchRelayErrors", 300, 12_096),
        ("managed", 2, "PortRcvErrors", 40, 1_048_575),
        ("managed", 3, "PortXmitDiscards", 7, (1 << 32) + 5),
        ("two up", 2, "PortRcvErrors", 5, 5),
        ("one up", 2, "VL15Dropped", 9, 1024),
        ("router", 1, "SymbolErrorCounter", 100, 100),
        ("sdr 1x", 1, "SymbolErrorCounter", 101, u64::MAX - 39),
        ("ddr", 1, "PortRcvSwitchRelayErrors", 2, 2),
    ] {
        lab.inject(node, port, counter, if wide { wide_value } else { narrow_value });
    }
    for (node, port, counter, value) in [
        ("edge", 2, "PortRcvErrorDetails.PortLocalPhysicalErrors", 3),
        ("edge", 2, "PortRcvErrorDetails.PortMalformedPacketErrors", 4),
        ("edge", 2, "PortRcvErrorDetails.PortLoopingErrors", 8),
        ("edge", 2, "PortXmitDiscardDetails.PortInactiveDiscards", 5),
        ("edge", 2, "PortXmitDiscardDetails.PortSwHOQLifetimeLimitDiscards", 2),
        ("two up", 2, "PortRcvErrorDetails.PortBufferOverrunErrors", 5),
        ("edge", 3, "PortCountersExtended.PortXmitData", 1_234_565_000_000),
        ("edge", 3, "PortCountersExtended.PortUnicastXmitPkts", 12_096),
        ("ddr", 1, "PortCountersExtended.PortRcvData", 1 << 62),
        ("ddr", 1, "PortCountersExtended.PortMultiCastRcvPkts", 1 << 20),
    ] {
        lab.inject(node, port, counter, value);
    }
}

fn original(lab: &Lab, flags: &str) -> Run {
    lab.program("ibqueryerrors", &words(flags)).run()
}

fn ours(lab: &Lab, flags: &str) -> Run {
    lab.ibsweep_as_legacy(&words(flags)).run()
}

/// Runs both, and returns our run once it is known to be the same.
#[track_caller]
fn assert_same(lab: &Lab, flags: &str) -> Run {
    let (theirs, ours) = (original(lab, flags), ours(lab, flags));
    assert_same_report(&theirs, &ours);
    assert_eq!(ours.status, theirs.status, "{ours}");
    assert_eq!((&*theirs.stderr, &*ours.stderr), ("", ""), "{ours}");
    ours
}

#[track_caller]
fn assert_same_report(theirs: &Run, ours: &Run) {
    assert!(theirs.stdout.contains("## Summary: "), "{theirs}");
    let (expected, found) = (comparable(&unswapped(&theirs.stdout)), comparable(&ours.stdout));
    let differing = expected.lines().zip(found.lines()).find(|(one, other)| one != other);
    assert!(expected == found, "{differing:#?}\n{theirs}\n{ours}");
}

fn unswapped(report: &str) -> String {
    SWAPPED.iter().fold(report.to_owned(), |text, [one, other]| {
        text.replace(one, "\0").replace(other, one).replace('\0', other)
    })
}

/// A report with its nodes in order, and without the digits that move between two runs.
fn comparable(report: &str) -> String {
    let steady: String = report.split_inclusive(['[', ']']).map(without_low_digits).collect();
    let (mut nodes, footer) = blocks(&steady);
    nodes.sort();
    nodes.concat() + footer
}

/// Drops the low digits from a piece such as `PortXmitData == 12 (12.000)]`. Other pieces are kept.
fn without_low_digits(piece: &str) -> String {
    match piece.split(' ').collect::<Vec<_>>()[..] {
        [name, "==", value, human] if MOVING.contains(&name) => {
            match value.parse::<u64>().unwrap() / MOVEMENT {
                0 => format!("{name} == little]"),
                leading => format!("{name} == {leading}... {human}"),
            }
        }
        _ => piece.to_owned(),
    }
}

/// The lines of each node, and the footer.
fn blocks(report: &str) -> (Vec<String>, &str) {
    let (body, footer) = report.split_at(report.find("\n## Summary: ").expect(report));
    let mut nodes: Vec<String> = Vec::new();
    for line in body.split_inclusive('\n') {
        match nodes.last_mut() {
            Some(node) if line.starts_with(' ') => node.push_str(line),
            _ => nodes.push(line.to_owned()),
        }
    }
    (nodes, footer)
}

/// The lines of stderr in order, each without its process ID.
fn warnings(run: &Run) -> Vec<String> {
    let without_id = |line: &str| match line.strip_prefix("ibwarn: [") {
        Some(rest) => {
            format!("ibwarn: [{}", rest.trim_start_matches(|it: char| it.is_ascii_digit()))
        }
        None => line.to_owned(),
    };
    let mut lines: Vec<_> = run.stderr.lines().map(without_id).collect();
    lines.sort();
    lines
}
