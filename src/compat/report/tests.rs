//! What the lab cannot show. `tests/it/differential` compares the rest with the original.

use jiff::Timestamp;

use super::*;
use crate::check::Policy;
use crate::check::tests::story::Story;
use crate::model::{
    Abilities, Capabilities, Description, Guid, Lid, Link, NodeKind, PhysicalState, PortId,
    PortNumber, PortState, Problem, ProblemKind, Read, Reading, Scan, Speed, Width,
};
use crate::pipeline::Pipeline;

const SWITCH: Guid = Guid(0x20);
const HOST: Guid = Guid(0x10);

fn at(node: Guid, port: u8) -> PortId {
    PortId { node, port: PortNumber(port) }
}

/// A switch of two ports with a host on the first, and one symbol error on every port.
fn scan() -> Scan {
    let node = |guid: Guid, kind, description: &str, ports: &[Option<PortId>]| {
        let mut node = Node::new(guid, kind, ports.len() as u8);
        node.description = Description::new(description.as_bytes());
        for (number, &peer) in (1..).zip(ports) {
            let mask = Capabilities::ALL_PORT_SELECT | Capabilities::QP1_DROPPED;
            let mut reading = Reading::new(Timestamp::UNIX_EPOCH, Capabilities { mask, mask2: 0 });
            reading.counters.set_narrow(Counter::SymbolErrors, 1);
            let port = node.port_or_insert(PortNumber(number));
            (port.guid, port.lid, port.peer) = (guid, Lid(guid.0 as u16), peer);
            port.link =
                peer.map_or(Link::DOWN, |_| Link::active(Some(Width::X4), Some(Speed::Hdr)));
            port.read = Read::Ok(reading.into());
        }
        node
    };
    let host = node(HOST, NodeKind::Adapter, "host", &[Some(at(SWITCH, 1))]);
    let switch = node(SWITCH, NodeKind::Switch, "leaf", &[Some(at(HOST, 1)), None]);
    Scan { nodes: vec![host, switch], ..Scan::default() }
}

/// Stdout, stderr without the process ID, and the exit status.
fn run(scan: Scan, options: &Options) -> (String, String, u8) {
    let policy = Policy { zero_by_default: ERRORS, ..Policy::default() };
    let checked = Pipeline::new(policy, Default::default()).check_alone(scan);
    let mut out = Vec::new();
    render(&checked, options, &mut out).unwrap();
    let id = format!("[{}]", std::process::id());
    let stderr = warnings(&checked, options).join("\n").replace(&id, "[]");
    (
        String::from_utf8(out).unwrap(),
        stderr,
        u8::from(verdict(&checked, options) != Verdict::Clean),
    )
}

fn with_links() -> Options {
    Options { report_port: true, ..Options::default() }
}

#[test]
fn no_name_breaks_a_line_or_reaches_the_terminal() {
    let full = [b'x'; 64];
    let cases: [(&[u8], Option<&str>, &str); 6] = [
        (b"", None, ""),
        (&full, None, str::from_utf8(&full).unwrap()),
        (b"a\xff\xc3\xa9b", None, "a   b"),
        (b"a\"\nErrors for \"b\r", None, "a\" Errors for \"b "),
        (b"\x1b]0;x\x07\x9b", None, " ]0;x  "),
        (b"host", Some("nœud\x1b[2J\n"), r"nœud\u{1b}[2J\n"),
    ];
    for (description, alias, shown) in cases {
        let mut scan = scan();
        scan.nodes[0].description = Description::new(description);
        scan.nodes[0].alias = alias.map(Into::into);
        scan.problems.push(Problem::at_port(at(HOST, 1), ProblemKind::Details, "no reply"));
        let (stdout, stderr, _) = run(scan, &with_links());
        assert!(stdout.starts_with(&format!("Errors for \"{shown}\"\n")), "{stdout}");
        assert!(stdout.contains(&format!("1[  ] \"{shown}\" ( )\n")), "{stdout}");
        assert!(stderr.ends_with(&format!("failed on {shown}, Lid 16 port 1")), "{stderr}");
        assert_eq!((stdout.lines().count(), stderr.lines().count()), (15, 2));
    }
}

#[test]
fn links_that_the_simulator_lacks_have_their_columns_and_hints() {
    use {Speed::*, Width::*};
    let qdr_hint = "( Could be FDR10 (Found link at QDR but expected speed is FDR10))";
    for (width, speed, best, middle, hints) in [
        (X2, Ndr, Xdr, " 2X        106.25 Gbps", "(Could be 4X Could be 212.5 Gbps)"),
        (X4, Xdr, Xdr, " 4X         212.5 Gbps", "( )"),
        (X12, Fdr10, Fdr10, "12X  10.0 Gbps (FDR10)", "( )"),
        (X4, Qdr, Fdr10, " 4X          10.0 Gbps", qdr_hint),
        (X8, Ddr, Fdr10, " 8X           5.0 Gbps", "( Could be FDR10)"),
        (Width::Other(32), Speed::Other(2), Xdr, "undefined (32)      undefined (2)", "( )"),
    ] {
        let mut scan = scan();
        let supported = Abilities::new([X1, X2, X4], [Sdr, best]);
        for id in [at(HOST, 1), at(SWITCH, 1)] {
            let link = Link::active(Some(width), Some(speed));
            scan.port_mut(id).unwrap().link = Link { supported, state: PortState::Armed, ..link };
        }
        scan.port_mut(at(SWITCH, 2)).unwrap().link.physical = PhysicalState::Training;
        let (stdout, ..) = run(scan, &with_links());
        let line = format!(
            "       Link info:     16   1[  ] ==({middle}  Armed/  LinkUp)==>  \
             0x0000000000000020     32    1[  ] \"leaf\" {hints}"
        );
        assert_eq!(stdout.lines().nth(2), Some(&*line));
        assert!(stdout.contains("==(                Down/PortConfigurationTraining)==>"));
    }
}

#[test]
fn a_sum_stops_where_its_field_does() {
    for (wide, sum) in [(None, "65535]"), (Some(u64::MAX / 2 + 1), "18446744073709551615]")] {
        let mut scan = scan();
        for port in &mut scan.nodes[1].ports {
            let reading = port.reading_mut();
            reading.counters.set_narrow(Counter::SymbolErrors, 40_000);
            wide.inspect(|&value| reading.counters.set_wide(Counter::SymbolErrors, value));
        }
        let (stdout, ..) = run(scan, &Options::default());
        assert!(stdout.contains(&format!("port ALL: [SymbolErrorCounter == {sum}\n")), "{stdout}");
    }
}

#[test]
fn ports_that_a_partial_scan_lacks_are_not_counted() {
    let mut scan = scan();
    scan.nodes.remove(0);
    scan.nodes[0].port_count = 36;
    for port in &mut scan.nodes[0].ports {
        let reading = port.reading_mut();
        reading.counters.set_narrow(Counter::SymbolErrors, 0);
    }
    assert!(run(scan, &Options::default()).0.contains(" 2 ports checked"));
}

#[test]
fn a_counter_that_the_original_lacks_is_neither_named_nor_counted() {
    let mut scan = scan();
    for port in scan.nodes.iter_mut().flat_map(|node| &mut node.ports) {
        let reading = port.reading_mut();
        reading.counters.set_narrow(Counter::SymbolErrors, 0);
        reading.counters.set_narrow(Counter::Qp1Dropped, 5);
    }
    let options = Options { suppressed: vec![Counter::LoopingErrors], ..Options::default() };
    let footer = "\n## Summary: 2 nodes checked, 0 bad nodes found\n\
        ##          3 ports checked, 0 ports have errors beyond threshold\n\
        ## Thresholds: \n## Suppressed:\n";
    assert_eq!(run(scan, &options), (footer.into(), String::new(), 0));
}

#[test]
fn every_kind_of_problem_leaves_a_warning_a_count_and_status_1() {
    let timeout = "ibwarn: [] mad_rpc: _do_madrpc failed; dport (Lid 32)\nibwarn: []";
    let query = "print_data_cnts: IB_GSI_PORT_COUNTERS";
    let place = "query failed on leaf, Lid 32 port";
    let lost = "src/query_smp.c:0; umad (DR path to leaf port 2 Attr 0x11:0) bad status 110; why";
    for (kind, failures, expected) in [
        (
            ProblemKind::Stopped,
            1,
            "ibwarn: [] ibsweep: leaf port 2 (0x0000000000000020): why".into(),
        ),
        (ProblemKind::Discovery, 1, lost.into()),
        (ProblemKind::Address, 1, format!("ibwarn: [] {query} {place} 2")),
        (ProblemKind::Counters, 1, format!("{timeout} {query} {place} 2")),
        (ProblemKind::ExtendedCounters, 1, format!("{timeout} {query}_EXT {place} 2")),
        (
            ProblemKind::Details,
            1,
            format!("{timeout} query_and_dump: PortRcvErrorDetails {place} 2"),
        ),
        (
            ProblemKind::Capabilities,
            2,
            format!(
                "{timeout} query_cap_mask: classportinfo {place} 0\n{timeout} {query} {place} 2"
            ),
        ),
    ] {
        let mut scan = scan();
        scan.port_mut(at(SWITCH, 2)).unwrap().read = Read::Failed;
        scan.problems.push(Problem::at_port(at(SWITCH, 2), kind, "why"));
        let options = Options { counters: true, ..Options::default() };
        let (stdout, stderr, status) = run(scan.clone(), &options);
        assert_eq!((stderr, status), (expected, 1));
        assert!(stdout.contains(&format!("\n##          {failures} PMA query failures\n")));
        let (_, explained, _) = run(scan, &Options { explain: true, ..options });
        assert_eq!(explained.matches("why").count(), 1, "{explained}");
    }
}

#[test]
fn a_failed_clear_is_worded_by_what_was_cleared() {
    assert_eq!(clear_warning(&scan(), at(SWITCH, 2), true), "Failed to reset errors leaf port 2");
    assert_eq!(
        clear_warning(&scan(), at(SWITCH, 2), false),
        "Failed to reset extended data counters leaf, Lid 32 port 2"
    );
}

fn verdict_of(steps: &str) -> Verdict {
    let mut story = Story::of(steps);
    story.policy.zero_by_default = ERRORS;
    verdict(&story.check(), &Options::default())
}

#[test]
fn any_exceeded_counter_fails_and_nothing_else_does() {
    assert_eq!(verdict_of("rate leaf1:1 1x HDR\nnode1:1 QP1Dropped=5"), Verdict::Clean);
    assert_eq!(verdict_of("leaf1:2 PortXmitWait=1"), Verdict::Findings);
    assert_eq!(verdict_of("leaf1:2 PortXmitWait=1\nignore leaf1:2 PortXmitWait"), Verdict::Clean);
}

#[test]
fn a_saturated_counter_is_above_any_limit() {
    let steps = "limit LinkDownedCounter=300\nleaf1:1 LinkDownedCounter=";
    assert_eq!(verdict_of(&format!("{steps}254/")), Verdict::Clean);
    assert_eq!(verdict_of(&format!("{steps}255/")), Verdict::Findings);
}

#[test]
fn ports_that_did_not_answer_count_as_checked() {
    let mut scan = scan();
    scan.port_mut(at(HOST, 1)).unwrap().read = Read::Failed;
    let (stdout, ..) = run(scan, &Options { counters: true, ..Options::default() });
    assert_eq!(stdout.matches("   GUID ").count(), 2);
    assert!(stdout.contains(" 2 nodes checked") && stdout.contains(" 3 ports checked"), "{stdout}");
}
