use unicode_width::UnicodeWidthStr;

use super::{Options, link, render};
use crate::check::tests::story::{Story, port_id};
use crate::model::{Description, Lid, PortName, ScanOrigin};
use crate::view::View;

const TOTALS: &str = "
    limit PortRcvErrors=10
    ignore leaf2:6 # new cable ordered
    node1:1 SymbolErrorCounter=65535/0 PortRcvErrors=31 PortLocalPhysicalErrors=31
    node1:1 PortXmitData=1152 PortRcvData=18446744073709551615 PortXmitPkts=16
    leaf1:1 LinkDownedCounter=4 PortXmitDiscards=40 PortInactiveDiscards=40 PortXmitWait=900
    leaf1:1 PortXmitData=4294967295/
    leaf1:2 LinkDownedCounter=23
    leaf2:6 SymbolErrorCounter=8
    rate leaf1:5 1x HDR";

const CHANGES: &str = "
    limit SymbolErrorCounter=120/h
    leaf1:1 PortFECCorrectableBlockCtr=5 PortFECUncorrectableBlockCtr=0
    leaf1:5 PortXmitData=0
    later 10
    leaf1:1 SymbolErrorCounter=1200 PortFECCorrectableBlockCtr=90005 PortFECUncorrectableBlockCtr=3
    leaf1:5 PortXmitData=31250000000 PortXmitPkts=30000000 PortXmitWait=3125000000
    unplug leaf2:1
    unread node4:1";

const TERMINAL: Options = Options {
    all: false,
    ports: false,
    data: false,
    counters: false,
    report_port: false,
    clears_errors: false,
    names_every_cable: false,
    colour: false,
    width: Some(80),
};

fn text(checked: &View, options: Options) -> String {
    let mut out = Vec::new();
    render(checked, &options, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn report(steps: &str, options: Options) -> String {
    text(&Story::of(steps).check(), options)
}

fn every_view(options: Options) -> [Options; 4] {
    let options = Options { all: true, data: true, report_port: true, ..options };
    let clearing = Options { clears_errors: true, ..options };
    [options, Options { ports: true, ..options }, Options { counters: true, ..options }, clearing]
}

#[test]
fn a_healthy_fabric_is_one_line() {
    assert_eq!(report("", TERMINAL), "CLEAN: no findings. 9 nodes, 37 ports read, totals.\n");
}

#[test]
fn findings_of_totals() {
    insta::assert_snapshot!(report(TOTALS, TERMINAL));
}

#[test]
fn findings_of_changes() {
    insta::assert_snapshot!(report(CHANGES, TERMINAL));
}

#[test]
fn findings_in_full() {
    insta::assert_snapshot!(report(TOTALS, every_view(TERMINAL)[0]));
}

#[test]
fn ports_of_totals() {
    insta::assert_snapshot!(report(TOTALS, Options { ports: true, ..TERMINAL }));
}

#[test]
fn ports_of_changes() {
    let options = Options { ports: true, data: true, report_port: true, ..TERMINAL };
    insta::assert_snapshot!(report(CHANGES, options));
}

#[test]
fn traffic_of_one_switch() {
    let steps = format!("{CHANGES}\nonly leaf1");
    insta::assert_snapshot!(report(&steps, Options { counters: true, ..TERMINAL }));
}

#[test]
fn every_view_shows_the_findings_and_the_totals_before_errors_are_cleared() {
    let steps = "
        limit PortRcvErrors=10
        suppress VL15Dropped
        leaf1:1 SymbolErrorCounter=5000 VL15Dropped=65535/ PortXmitWait=900
        leaf1:2 SymbolErrorCounter=40
        later 10
        leaf1:2 SymbolErrorCounter=42 PortRcvErrors=3";
    let totals = "Error totals before clearing:
          leaf1 port 1: SymbolErrorCounter 5,000, VL15Dropped 65,535 (saturated)
          leaf1 port 2: SymbolErrorCounter 42, PortRcvErrors 3\n\n";
    for options in every_view(Options { width: None, ..TERMINAL }) {
        let clearing = report(steps, Options { clears_errors: true, ..options });
        assert!(clearing.contains(totals), "{clearing}");
        assert!(clearing.contains("link-errors: 2 symbol errors"), "{clearing}");
        assert!(!report(steps, Options { clears_errors: false, ..options }).contains("5,000"));
    }
    assert_eq!(report("", Options { clears_errors: true, ..TERMINAL }), report("", TERMINAL));
}

#[test]
fn many_findings_of_one_kind_fold_into_the_worst_few() {
    let ports = ["leaf1:1", "leaf1:2", "leaf1:5", "leaf1:6", "leaf2:1", "leaf2:2"];
    let steps: Vec<_> = (1..).zip(ports).map(|(n, it)| format!("{it} PortRcvErrors={n}")).collect();
    let counts = |report: &str| -> Vec<u8> {
        (1..=6).filter(|number| report.contains(&format!("PortRcvErrors {number}"))).collect()
    };
    let folded = report(&steps.join("\n"), TERMINAL);
    assert_eq!(counts(&folded), [4, 5, 6]);
    assert!(folded.contains("and 3 more") && folded.contains("--all"), "{folded}");
    let last = report(&steps.join("\n"), Options { names_every_cable: true, ..TERMINAL });
    assert!(last.contains("leaf1 port 1 <-> node1 port 1: 1 receive error in total"), "{last}");
    assert!(ports.iter().all(|port| last.contains(&port.replace(':', " port "))), "{last}");
    let all = report(&steps.join("\n"), Options { all: true, ..TERMINAL });
    assert_eq!(counts(&all), [1, 2, 3, 4, 5, 6]);
    assert!(!all.contains("more"), "{all}");
}

#[test]
fn a_long_report_on_a_terminal_names_the_worst_again_at_its_end() {
    let steps = "leaf1:1 PortRcvErrors=1\nleaf1:2 PortRcvErrors=9\nleaf2:1 PortRcvErrors=1";
    let reminder = "worst     link-errors on leaf1 port 2 <-> node2 port 1";
    assert!(report(steps, TERMINAL).contains(reminder));
    assert!(!report(steps, Options { width: None, ..TERMINAL }).contains(reminder));
}

#[test]
fn the_widest_values_leave_room_for_the_names() {
    let steps = "node1:1 PortRcvErrors=18446744073709551576 PortSwHOQLifetimeLimitDiscards=1";
    insta::assert_snapshot!(report(steps, Options { ports: true, ..TERMINAL }));
}

#[test]
fn info_is_shown_in_full_when_it_decides_the_status() {
    assert!(!report("leaf1:1 VL15Dropped=1", TERMINAL).contains("cause"));
    assert!(report("leaf1:1 VL15Dropped=1\nfail-on info", TERMINAL).contains("cause"));
}

#[test]
fn nodes_that_share_a_name_are_told_apart_by_guid() {
    let steps = "rename node1 ConnectX\nrename node2 ConnectX\nleaf1:2 PortRcvErrors=1";
    let report = report(steps, TERMINAL);
    assert!(report.contains("leaf1 port 2 <-> ConnectX (0x0000000000000102) port 1"), "{report}");
}

#[test]
fn the_commands_for_a_cable_go_through_the_local_port_on_its_subnet() {
    let mut story = Story::of("");
    // Both subnets use the same LIDs.
    for (subnet, ends) in [["node1:1", "leaf1:1", "leaf1:2"], ["node3:1", "leaf2:1", "leaf2:2"]]
        .into_iter()
        .enumerate()
    {
        for (end, lid) in ends.into_iter().zip([900, 901, 901]) {
            let port = story.scan.port_mut(port_id(end)).unwrap();
            (port.subnet, port.lid) = (subnet as u8, Lid(lid));
        }
        let port = PortName { device: format!("mlx5_{subnet}"), number: 1 };
        story.scan.origins.push(ScanOrigin {
            host: "a".into(),
            port,
            lid: Lid(900),
            sm_lid: Lid(1),
        });
    }
    let checked = story.check();
    for (end, expected) in [
        ("leaf1:1", "own cable"),
        ("leaf1:2", "\nibportstate -C mlx5_0 -P 1 "),
        ("leaf2:1", "own cable"),
        ("leaf2:2", "\nibportstate -C mlx5_1 -P 1 "),
    ] {
        let mut out = Vec::new();
        link::render(&checked, &[port_id(end)], None, &TERMINAL, &mut out).unwrap();
        let text = String::from_utf8(out).unwrap();
        assert!(text.contains(expected), "{end}: {text}");
    }
}

#[test]
fn a_simulated_scan_says_so_first_and_last() {
    let mut story = Story::of(TOTALS);
    story.scan.simulated = true;
    let report = text(&story.check(), TERMINAL);
    assert!(report.starts_with("Simulated") && report.ends_with("(simulated).\n"), "{report}");
}

#[test]
fn every_view_fits_the_terminal_with_long_and_wide_names() {
    let names = format!("rename node1 {}\nrename leaf1 {}", "n".repeat(64), "東".repeat(21));
    for steps in [TOTALS, CHANGES] {
        for options in every_view(TERMINAL) {
            let report = report(&format!("{steps}\n{names}"), options);
            let (body, _summary) = report.trim_end().rsplit_once('\n').unwrap();
            assert!(body.lines().all(|line| line.width() <= 80), "{report}");
        }
    }
}

#[test]
fn names_and_comments_stay_text_and_colour_comes_only_when_asked() {
    let mut story = Story::of(TOTALS);
    for node in &mut story.scan.nodes {
        node.description = Description::new(b"a\x1b[2J\nCLEAN\xff\r");
    }
    story.policy.ignore[0].port = "0x302:6".parse().unwrap();
    story.policy.ignore[0].comment = "\u{1b}[2J".into();
    let checked = story.check();
    assert_eq!(checked.ignored.len(), 1);
    for width in [None, Some(0), Some(u16::MAX)] {
        for options in every_view(Options { width, ..TERMINAL }) {
            let plain = text(&checked, options);
            assert!(!plain.contains(['\u{1b}', '\r']) && !plain.contains("\nCLEAN"), "{plain}");
            let coloured = text(&checked, Options { colour: true, ..options });
            assert!(coloured.contains('\u{1b}') && !coloured.contains("\u{1b}[2J"), "{coloured}");
        }
    }
}
