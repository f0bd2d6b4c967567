//! The exit statuses that scripts branch on.

use super::{command, unconfigured};
use crate::support::{Lab, topology};

#[test]
fn a_scan_exits_as_released_under_both_names() {
    let lab = Lab::wide(&topology::fat_tree(1, 1, 0, 2, 0));
    let statuses = |args: &[&str], mute: Option<u16>| {
        [lab.ibsweep(args), lab.ibsweep_as_legacy(args)].map(|mut program| {
            if let Some(lid) = mute {
                program = program.wire("MUTE", lid);
            }
            unconfigured(program).run().status
        })
    };
    let host = Some(lab.lid("node00001 mlx5_0", 1));

    // The long timeout keeps a busy machine from making these scans incomplete.
    assert_eq!(statuses(&["-t10000"], None), [0, 0], "a clean subnet");
    assert_eq!(statuses(&["-t100"], host), [3, 1], "a port that cannot be read");
    lab.inject("leaf000", 1, "SymbolErrorCounter", 70_000);
    assert_eq!(statuses(&["-t10000"], None), [1, 1], "errors");
    assert_eq!(statuses(&["-t100"], host), [3, 1], "errors, and a port that cannot be read");

    assert_eq!(statuses(&["--no-such-flag"], None), [2, 2], "a bad flag");
    assert_eq!(statuses(&["--threshold-file", "absent"], None), [2, 255], "a bad file");
    assert_eq!(statuses(&["-t10000", "-G", "0x1234"], None), [2, 255], "an unknown target");
    assert_eq!(statuses(&["-C", "none_0"], None), [2, 255], "no usable port");
}

#[test]
fn the_flags_that_say_what_is_wrong_move_the_status() {
    for (line, status) in [
        ("show rare.json", 1),
        ("show rare.json --fail-on critical", 0),
        ("diff copies.json cable.json --threshold SymbolErrorCounter=4999", 1),
        ("diff copies.json cable.json --threshold SymbolErrorCounter=5000", 0),
        ("show cable.json --since copies.json", 1),
        ("show cable.json --since copies.json -s SymbolErrorCounter", 0),
        ("show absent.json", 2),
        ("show clean.json --format legacy", 0),
        ("show copies.json --format legacy", 1),
        ("show problems.json --format legacy", 1),
        ("show absent.json --format legacy", 255),
    ] {
        command(line).run().exits(status);
    }
}
