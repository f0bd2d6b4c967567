//! Other programs' files. Those of `ibnetdiscover` all show one simulated subnet.

mod listings;
mod physical;

use proptest::prelude::*;

use super::{cache, ibdiagnet, ports, topology};
use crate::files::Fault;
use crate::files::tests::{assert_refused, fixture, fixture_text, saved_elsewhere, seeded};
use crate::model::{Counter, Guid, Link, PortId, PortNumber, PortState, ProblemKind, Scan, Speed};

const LEAF: Guid = Guid(0x20_0000);
const HEADER: usize = 28;
const PORT_RECORD: usize = 95;

fn parse_scan(bytes: &[u8]) -> Result<Scan, Fault> {
    super::parse(bytes).map(|saved| Scan::clone(&saved.state.scan))
}

/// A line for each port.
fn outline(scan: &Scan) -> Vec<String> {
    let ports = scan.ports().map(|(node, port)| {
        let (name, Link { state, .. }) = (scan.port_label(node.port_id(port)), port.link);
        let rate = port.link.rate_name().unwrap_or_default();
        let peer = port.peer.map(|far| scan.port_label(far)).unwrap_or_default();
        format!("{} {name} {:x} lid {} {state} {rate} > {peer}", node.kind, port.guid.0, port.lid)
    });
    ports.collect()
}

const OUTLINE: [&str; 11] = [
    "ca login mlx5_0 port 1 100001 lid 1 active 4x HDR > leaf port 1",
    "ca login mlx5_0 port 2 100002 lid 5 active 4x EDR > spine port 2",
    "ca store mlx5_0 port 2 100005 lid 6 active 1x QDR > leaf port 2",
    "switch leaf port 1 200000 lid 2 active 4x HDR > login mlx5_0 port 1",
    "switch leaf port 2 200000 lid 2 active 1x QDR > store mlx5_0 port 2",
    "switch leaf port 3 200000 lid 2 down  > ",
    "switch leaf port 4 200000 lid 2 active 4x HDR > spine port 1",
    "switch spine port 1 200001 lid 3 active 4x HDR > leaf port 4",
    "switch spine port 2 200001 lid 3 active 4x EDR > login mlx5_0 port 2",
    "switch spine port 3 200001 lid 3 active 4x DDR > gateway port 1",
    "router gateway port 1 300001 lid 4 active 4x DDR > spine port 3",
];

#[test]
fn text_and_cache_give_the_same_subnet() {
    for name in ["tiny.ibnet", "tiny.cache"] {
        let scan = parse_scan(&fixture(name)).unwrap();
        assert_eq!(outline(&scan), OUTLINE, "{name}");
        assert_eq!(scan.problems, [], "{name}");
        let leaf = scan.node(LEAF).unwrap();
        let identity = (leaf.vendor_id, leaf.device_id, leaf.system_guid, leaf.port_count);
        assert_eq!(identity, (0x2c9, 0xd2f0, LEAF, 4), "{name}");
    }
}

#[test]
fn text_reads_the_same_from_a_terminal_log_or_with_other_flags() {
    let text = fixture_text("tiny.ibnet");
    let expected = parse_scan(text.as_bytes()).unwrap();
    assert_eq!(expected.started.strftime("%Y-%m").to_string(), "2026-12");
    let log =
        format!("=~=~= PuTTY log =~=~=\n[root@login ~]# ibnetdiscover\n{text}\rlogin (config) # ");
    let others = [
        log.replace('\t', "").replace('\n', "\r\r\n"),
        text.replace("xHDR\n", "xHDR s=4 w=2 v=4\n").replace("[4]", "[4][ext 7]"),
        text.replace("(200001)", "(200001)\t# Spine 1 Chip 1\nChassis 1 (guid 0x1)"),
        text.replace("\n[2]", "\nibwarn: [7] mad_rpc: _do_madrpc failed\n[1]+ Done\n[2]"),
    ];
    for bytes in saved_elsewhere(&text).into_iter().chain(others.map(String::into_bytes)) {
        assert_eq!(parse_scan(&bytes).as_ref(), Ok(&expected), "{}", bytes.escape_ascii());
    }
}

#[test]
fn an_enhanced_port_0_is_kept_and_an_unknown_speed_is_no_error() {
    let text = fixture_text("tiny.ibnet").replace("base port", "enhanced port");
    let scan = topology::parse(&text.replace("4xHDR", "4x???").replace("QDR", "FDR10")).unwrap();
    let speeds: Vec<_> = scan.node(LEAF).unwrap().ports.iter().map(|it| it.link.speed).collect();
    assert_eq!(speeds, [None, None, Some(Speed::Fdr10), None, None]);
    assert_eq!(scan.links().count(), 5);
}

#[test]
fn text_that_lost_any_node_or_link_is_refused() {
    let text = fixture_text("tiny.ibnet");
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    for (index, line) in lines.iter().enumerate() {
        let without = [&lines[..index], &lines[index + 1..]].concat().concat();
        assert_eq!(topology::parse(&without).is_err(), line.contains('"'), "without {line}");
        assert!(topology::parse(&lines[..index].concat()).is_err(), "cut before {line}");
    }
}

#[test]
fn wrong_text_names_its_line_and_cause() {
    let text = fixture_text("tiny.ibnet");
    for (from, to, line, cause) in [
        ("Switch\t3", "Switch\t255", 10, "254 ports"),
        ("Switch\t3", "Switch\t2", 13, "spine has no port 3"),
        ("[3]\t\"R", "[2]\t\"R", 13, "port 2 of spine is listed twice"),
        ("\"R-0000000000300000\"[1]", "\"gateway\"[1]", 13, "does not name a node"),
        ("\"[4]", "\"", 11, "no [PORT]"),
        ("\"[4]", "\"[3]", 11, "spine port 1 leads to leaf port 3, but"),
        ("devid=0x101b", "devid=0x1101b", 32, "not a hex number that fits"),
    ] {
        assert_refused(topology::parse(&text.replacen(from, to, 1)), Some(line), cause);
    }
    assert_refused(topology::parse(&text.repeat(2)), Some(79), "twice, here and on line 35");
    assert_refused(parse_scan(b"hello\n"), None, "neither a saved scan nor");
    assert_refused(parse_scan(b" \n"), None, "empty");
}

#[test]
fn a_few_bytes_of_text_cannot_ask_for_endless_ports() {
    let text = "Switch 254 \"S-1\"\n".repeat(8000);
    assert!(topology::parse(&text).unwrap_err().cause.contains("2,000,000 ports"));
}

#[test]
fn a_cache_cut_anywhere_is_called_truncated() {
    let bytes = fixture("tiny.cache");
    for length in 0..bytes.len() {
        assert_refused(cache::parse(&bytes[..length]), None, "truncated");
    }
}

#[test]
fn a_corrupt_cache_says_what_is_wrong() {
    let bytes = fixture("tiny.cache");
    let last_port = bytes.len() - PORT_RECORD;
    for (at, value, cause) in [
        (0, 0, "not a cache file"),
        (4, 2, "version 2"),
        (15, 0xff, "truncated"),
        (12, 1, "goes on after its last record"),
        (23, 0xff, "starting node"),
        (HEADER + 75, 0xff, "contradicts itself"),
        (last_port + 8, 200, "there is no port 200"),
        (last_port + 84, 0xff, "there is no port"),
    ] {
        let mut damaged = bytes.clone();
        damaged[at] = value;
        assert_refused(cache::parse(&damaged), None, cause);
    }
    let mut doubled = [&bytes[..], &bytes[last_port..]].concat();
    doubled[12] += 1;
    assert_refused(cache::parse(&doubled), None, "listed twice");
    assert_refused(cache::parse(&fixture("tiny.ibnet")), None, "ibnetdiscover --cache FILE");
}

#[test]
fn a_link_whose_far_end_the_cache_lacks_is_a_problem() {
    let mut bytes = fixture("tiny.cache");
    let gateway_port = [&0x30_0001_u64.to_le_bytes()[..], &[1]].concat();
    let mut records = (1..=usize::from(bytes[12])).map(|back| bytes.len() - back * PORT_RECORD);
    let at = records.find(|&at| bytes[at..].starts_with(&gateway_port)).unwrap();
    bytes.drain(at..at + PORT_RECORD);
    bytes[12] -= 1;

    let scan = cache::parse(&bytes).unwrap();
    let spine = PortId { node: Guid(0x20_0001), port: PortNumber(3) };
    let problems: Vec<_> = scan.problems.iter().map(|it| (it.node, it.port, it.kind)).collect();
    assert_eq!(problems, [(Some(spine.node), Some(spine.port), ProblemKind::Discovery)]);
    let (_, port) = scan.port(spine).unwrap();
    assert_eq!((port.peer, port.link.state), (None, PortState::Active));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_description_disturbs_the_text_round_it(
        description in r#"(lid 9|1xSDR|enhanced|\[1\]|\(7\)|[a-z "\#=é]){0,12}"#,
    ) {
        let text = fixture_text("tiny.ibnet");
        let mut expected = topology::parse(&text).unwrap();
        let mut renamed = text;
        for node in &mut expected.nodes {
            renamed = renamed.replace(&format!("\"{}\"", node.name()), &format!("\"{description}\""));
            node.description = crate::model::Description::new(description.as_bytes());
        }
        prop_assert_eq!(topology::parse(&renamed), Ok(expected));
    }
}

#[test]
fn the_report_of_ports_gives_the_same_links() {
    let text = fixture_text("tiny.ports");
    for bytes in saved_elsewhere(&text) {
        let mut lines = outline(&parse_scan(&bytes).unwrap());
        lines.sort_by_key(|line| OUTLINE.iter().position(|it| it == line));
        assert_eq!(lines, OUTLINE);
    }
    assert_refused(
        ports::parse(text.split_once('\n').unwrap().1),
        Some(4),
        "does not list the link",
    );
    assert_refused(ports::parse(&text[..text.len() - 40]), Some(11), "cut short");
}

fn problems(scan: &Scan) -> Vec<String> {
    scan.problems.iter().map(|it| scan.problem_line(it)).collect()
}

#[test]
fn a_timeout_in_the_text_is_a_gap_at_its_port() {
    let text = fixture_text("tiny.ibnet");
    let headless = text.replace("# Initiated", "#");
    let line = |rest| {
        format!("src/query_smp.c:195; umad (DR path slid 0; dlid 0; {rest}) bad status 110\n")
    };
    let link = |scan: &Scan| scan.node(LEAF).unwrap().ports[2].link;
    let scan = topology::parse(&(line("0,1,3 Attr 0x11:0") + &text)).unwrap();
    assert!(problems(&scan)[0].starts_with("leaf port 3 "), "{:?}", problems(&scan));
    assert_eq!((link(&scan), scan.found_all_nodes()), (Link::UP, false));
    for (failure, text) in [("0,1 Attr 0x15:3", &text), ("0,9,9 Attr 0x11:0", &headless)] {
        let scan = topology::parse(&(line(failure) + text)).unwrap();
        assert_eq!((link(&scan), scan.problems.len()), (Link::UNKNOWN, 1), "{failure}");
    }
    let success = "DR path slid 0; dlid 0; 0,1 -> new Switch {200} portnum 0 lid 3-3 \"\"\n";
    for harmless in [line("0,1 Attr 0xff90:3"), success.to_owned()] {
        let scan = topology::parse(&(harmless + &text)).unwrap();
        assert_eq!((link(&scan), scan.problems.len()), (Link::ABSENT, 0));
    }
}

#[test]
fn a_port_without_an_address_is_a_gap_and_is_not_called_active() {
    for (name, from, to) in [
        ("tiny.ibnet", "lid 6 ", "lid 65535 "),
        ("tiny.ibnet", "lid 6 ", "lid 0 "),
        ("tiny.ports", "CA     6 ", "CA 65535 "),
    ] {
        let scan = parse_scan(fixture_text(name).replace(from, to).as_bytes()).unwrap();
        let [problem] = &problems(&scan)[..] else { panic!("{:?}", scan.problems) };
        assert!(problem.starts_with("store mlx5_0 port 2") && problem.contains("has no address"));
        assert_eq!(scan.node(LEAF).unwrap().ports[1].link.state, Link::UP.state);
    }
}

#[test]
fn the_dialect_of_ibdiagnet_keeps_its_labels_guids_and_date() {
    let text = fixture_text("tiny.ibnet")
        .replace(
            "# Topology file: generated on",
            "# Running timestamp : 2026-05-06 09:08:09 CEST +0200\n#",
        )
        .replace("[4]\t", "[4](1/2/2)\t")
        .replace("[3]\t", "[3](3;reboot)\t")
        .replace("\n[1](100001)", "\n[1](B3D0F0/0/0/1)(100001)");
    let scan = topology::parse(&text).unwrap();
    assert_eq!(outline(&scan), OUTLINE);
    assert_eq!(scan.started.to_string(), "2026-05-06T07:08:09Z");
    let labels = scan.ports().filter_map(|(node, port)| node.panel_label(port.number));
    assert_eq!(Vec::from_iter(labels), ["B3D0F0/0/0/1", "1/2/2"]);
}

fn dump(text: &str) -> Result<Scan, Fault> {
    ibdiagnet::parse(text, &Default::default())
}

#[test]
fn a_dump_gives_links_both_copies_details_labels_and_firmware() {
    let text = fixture_text("tiny.db_csv");
    let scan = dump(&text).unwrap();
    assert_eq!(
        outline(&scan)[..5],
        [
            "switch top, of \"rack\" 7 port 1 a00 lid 9 active 4x NDR > gpu7 mlx5_0 port 1",
            "switch top, of \"rack\" 7 port 2 a00 lid 9 active 2x NDR > gpu8 mlx5_0 port 1",
            "switch top, of \"rack\" 7 port 3 a00 lid 9 down  > ",
            "switch top, of \"rack\" 7 port 4 a00 lid 9 down  > ",
            "ca gpu7 mlx5_0 port 1 b01 lid 10 active 4x NDR > top, of \"rack\" 7 port 1",
        ]
    );
    assert_eq!(
        (scan.started.to_string(), &scan.problems[..]),
        ("2026-03-04T05:06:07Z".into(), &[][..])
    );
    let copies = |node: usize, counter| {
        scan.nodes[node].ports[0].reading().unwrap().counters.copies(counter)
    };
    assert_eq!(copies(1, Counter::SymbolErrors), [Some(1200), Some(0)]);
    assert_eq!(copies(1, Counter::ReceiveErrors), [Some(65535), Some(70000)]);
    assert_eq!(copies(1, Counter::TransmitData), [None, Some(900_000_000_000)]);
    assert_eq!(copies(1, Counter::UnicastTransmitPackets), [None, Some(70)]);
    assert_eq!(copies(1, Counter::MalformedPackets), [Some(3), None]);
    assert_eq!(copies(1, Counter::LoopingErrors), [None, None]);
    assert_eq!(copies(2, Counter::SymbolErrors), [Some(0), None]);
    assert_eq!(scan.nodes[0].panel_label(PortNumber(2)).unwrap(), "1/1/2");
    let firmware = scan.nodes[0].firmware.as_ref().unwrap();
    assert_eq!((&*firmware.version, firmware.uptime.unwrap().as_secs()), ("31.2012.1024", 86_400));
    assert_eq!((firmware.celsius, &scan.nodes[1].firmware), (Some(52.0), &None));
    for bytes in saved_elsewhere(&text) {
        assert_eq!(parse_scan(&bytes).as_ref(), Ok(&scan));
    }
}

#[test]
fn a_dump_that_is_cut_short_or_lacks_a_port_is_never_complete() {
    let text = fixture_text("tiny.db_csv");
    for (end, _) in text.trim_end().match_indices('\n') {
        assert!(
            !parse_scan(&text.as_bytes()[..end]).is_ok_and(|it| it.problems.is_empty()),
            "{end}"
        );
    }
    let uncounted = text.replace("0x0000000000000c00,1,0,0,", "#");
    let undescribed = uncounted.replace("0x0000000000000c00,0x0000000000000c01,1,", "#");
    let traffic_only = text.replace(
        "c00,1,0,0,4294967295,900000000000,70,0xfffffffffffffffe,0,0,",
        "c00,1,N/A,N/A,4294967295,900000000000,70,N/A,N/A,N/A,",
    );
    let excerpt = uncounted.replace("_PORTS", "_OTHER");
    for text in [&uncounted, &undescribed, &traffic_only, &excerpt] {
        assert_eq!(
            problems(&dump(text).unwrap()),
            ["gpu8 mlx5_0 port 1 (0x0000000000000c00): the dump has no error counters for it"]
        );
    }
}

#[test]
fn a_second_row_of_counters_does_not_replace_the_first() {
    let text = fixture_text("tiny.db_csv").replace("0x0000000000000c00,1,0,0,", "0xb00,1,0,0,");
    assert!(dump(&text).unwrap_err().cause.contains("gpu7 mlx5_0 is listed twice"));
}

#[test]
fn no_message_about_a_dump_holds_a_key() {
    let text = fixture_text("tiny.db_csv");
    for (from, to) in
        [("MKey,LID", "LID,MKey"), ("PortNum,MKey", "MKey,PortNum"), (",9,2,3,3,1,1,5,4,1", "")]
    {
        let fault = dump(&text.replace(from, to)).unwrap_err();
        assert!(fault.line == Some(17) && !fault.cause.contains("5ec2"), "{fault:?}");
        assert!(!fault.cause.contains(&0x5ec2_e75e_c2e7_5ec2_u64.to_string()), "{fault:?}");
    }
}

#[test]
fn a_known_format_that_is_not_read_is_named() {
    for (start, name) in [
        ("{ CA Ports:01 SystemGUID:1 } { SW Ports:41 }", ".lst"),
        ("# by IBDIAG\n{ SW Ports:41 SystemGUID:1 }", ".lst"),
        ("-----\nPort=1 Lid=0x0001 GUID=0x1 Device=4129", ".pm"),
        ("\"leaf\", Mellanox, 0x1, LID 2\n  #  : IB# : Sta : PhysSta : MTU", ".net_dump file"),
        ("CA 'mlx5_0'\n\tCA type: MT4129", "ibstat"),
        ("# Port counters: Lid 2 port 1\nPortSelect:...1", "perfquery"),
        ("0x0002c90300000001 0x5ec2e75ec2e75ec2", "holds keys"),
        ("PK\x03\x04", "give a cabling plan to --expect"),
        ("from,from_port,to,to_port", "only --expect"),
    ] {
        assert_refused(parse_scan(start.as_bytes()), None, name);
    }
}
