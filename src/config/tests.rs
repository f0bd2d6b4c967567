//! The files that people write.

use std::collections::HashMap;
use std::time::Duration;

use proptest::collection::{btree_map, hash_map};
use proptest::prelude::*;
use proptest::sample::select;

use super::ibdiag::{self, Config};
use super::{ignore, keys, names, thresholds};
use crate::check::{IgnoreRule, Limit, Policy, Threshold};
use crate::files::input::decode;
use crate::files::tests::{assert_refused, fixture_text, saved_elsewhere, seeded};
use crate::model::Counter::{self, LinkDowned, ReceiveErrors, SymbolErrors, TransmitWait};
use crate::model::{CounterSet, Guid, PortNumber};
use crate::sweep::PortKeys;
use crate::wire::MKey;

/// As [`saved_elsewhere`], and with a comment after each line.
fn variants(name: &str) -> Vec<Vec<u8>> {
    let text = fixture_text(name);
    [saved_elsewhere(&text), vec![text.replace('\n', " # a \"note\n").into_bytes()]].concat()
}

#[test]
fn thresholds_read_the_same_however_they_were_saved() {
    let hourly = Limit::Rate { count: 120, per: Duration::from_secs(3600) };
    let limits = [
        (SymbolErrors, hourly),
        (LinkDowned, Limit::Count(2)),
        (TransmitWait, Limit::Count(65536)),
    ];
    let limits = Vec::from(limits.map(|(counter, limit)| Threshold::for_all_links(counter, limit)));
    let in_quotes = fixture_text("thresholds").replace("120/h", "\"120/h\"").into_bytes();
    for bytes in variants("thresholds").into_iter().chain([in_quotes]) {
        assert_eq!(thresholds::parse(&decode(&bytes)), Ok(limits.clone()), "{bytes:?}");
    }
}

#[test]
fn a_managers_key_files_read_the_same_however_they_were_saved() {
    let (host, switch) = (Guid(0x0002_c903_00a1_b2c3), Guid(0x0002_c903_00d4_e5f0));
    for (noted, cabling) in variants("guid2mkey").iter().zip(variants("neighbors")) {
        let mut keys = PortKeys::default();
        assert_eq!(keys::parse_keys(&decode(noted), &mut keys), Ok(()));
        assert_eq!(keys::parse_neighbours(&decode(&cabling), &mut keys), Ok(()));
        assert_eq!(keys.behind(host, PortNumber(1)), Some(MKey(0xfedc_ba98_7654_3210)));
        assert_eq!(keys.behind(switch, PortNumber(17)), Some(MKey(0xdead_beef)));
    }
}

#[test]
fn a_wrong_line_of_keys_is_named_and_not_repeated() {
    for (line, cause) in [
        ("0x2 0xsecret", "GUID and its key"),
        ("0xsecret", "GUID and its key"),
        ("0x2 0x5ec 0x5ec", "GUID and its key"),
        ("0x1 0x5ec", "two keys"),
    ] {
        let result = keys::parse_keys(&format!("0x1 0x7\n{line}"), &mut PortKeys::default());
        assert!(!format!("{result:?}").contains("sec") && !format!("{result:?}").contains("5ec"));
        assert_refused(result, Some(2), cause);
    }
    for (line, cause) in [
        ("0x2 0x3:1", "GUID:PORT"),
        ("0x2:256 0x3:1", "GUID:PORT"),
        ("0x1:1 0x3:1", "two neighbours"),
    ] {
        let result =
            keys::parse_neighbours(&format!("0x1:1 0x2:1\n{line}"), &mut PortKeys::default());
        assert_refused(result, Some(2), cause);
    }
}

#[test]
fn a_wrong_threshold_names_its_line_and_cause() {
    for (text, cause) in [
        ("SymbolErrors=1", "unknown counter 'SymbolErrors'; did you mean SymbolErrorCounter?"),
        ("PortXmitData=1", "counts traffic"),
        ("=1", "no counter is named"),
        ("PortRcvErrors 1", "no '='"),
        ("PortRcvErrors= # none", "no value"),
        ("PortRcvErrors=-1", "is negative"),
        ("PortRcvErrors=1.5", "is fractional"),
        ("PortRcvErrors=1,000", "separators"),
        ("PortRcvErrors=10 errors", "not a whole number"),
        ("PortRcvErrors=010", "octal"),
        ("PortRcvErrors=18446744073709551616", "too large"),
        ("PortRcvErrors=1/m", "unknown time unit 'm'"),
        ("vl15dropped=4", "two limits: 4 here and 3 on line 1"),
    ] {
        let file = format!("VL15Dropped=3\n\nVL15Dropped=0x3\n{text}\n");
        assert_refused(thresholds::parse(&file), Some(4), cause);
    }
    assert_refused(thresholds::parse(&decode(b"V\0L\0")), None, "not a text file");
}

#[test]
fn the_sample_thresholds_are_the_defaults_with_or_without_their_comment_marks() {
    let sample = include_str!("../../contrib/error_thresholds");
    assert_eq!(thresholds::parse(sample), Ok(vec![]));
    let enabled = sample.replace("\n# ", "\n## ").replace("\n#", "\n");
    let limits = thresholds::parse(&enabled).unwrap();
    let sampled = Policy { limits, ..Policy::default() };
    assert_eq!(sampled.limited(), Policy::default().zero_by_default);
    assert!(sampled.limits.iter().all(|it| it.counter().is_some_and(|it| it.1 == Limit::Count(0))));
}

#[test]
fn a_limit_can_be_for_a_gauge_and_for_a_class_of_link() {
    let limits = thresholds::parse(
        "symbolber [Switch, ndr] = 1E-14\nRxPower[optical]=-4.5\nSymbolBER=2e-13",
    );
    let written = Vec::from_iter(limits.unwrap().iter().map(ToString::to_string));
    assert_eq!(
        written,
        ["SymbolBER=2e-13", "RxPower[optical]=-4.5", "SymbolBER[switch NDR]=1e-14"]
    );
    for (text, cause) in [
        ("SymbolBER=5", "not a number such as 1e-14"),
        ("SymbolBER=NaN", "not a number"),
        ("ModuleTemperature=75/h", "not a number"),
        ("ModuleTemp=75", "did you mean ModuleTemperature?"),
        ("Uptime=5", "never judged"),
        ("ChipTemperature[switch]=90", "takes no class of link"),
        ("RawBER[fast]=1e-6", "'fast' is not a class of link"),
        ("RawBER[host,switch]=1e-6", "no link is all of"),
        ("RawBER[host]=1e-6\nRawBER[HOST]=1e-7", "two limits"),
    ] {
        assert_refused(thresholds::parse(text), Some(text.lines().count()), cause);
    }
}

#[test]
fn names_read_the_same_however_they_were_saved() {
    let entries = [(0x20_0000, "leaf #1"), (0x20_0001, "épine 東"), (0x10_0003, "store")];
    let map = HashMap::from(entries.map(|(guid, name)| (Guid(guid), name.to_owned())));
    for bytes in variants("node-name-map") {
        assert_eq!(names::parse(&decode(&bytes)), Ok(map.clone()), "{bytes:?}");
    }
}

#[test]
fn a_wrong_name_names_its_line_and_cause() {
    let long = format!("0x2 {}", "n".repeat(1025));
    for (text, cause) in [
        (&b"leaf 0x2"[..], "'leaf' is not a GUID"),
        (b"0x10000000000000000 a", "is not a GUID"),
        (b"0x2", "no name"),
        (b"0x2 \"\"", "no name"),
        (b"0x2 \"open", "no closing quote"),
        (b"0x2 \"a\" b", "'b' follows the name"),
        (b"0x2 \"caf\xe9\"", "not UTF-8"),
        (long.as_bytes(), "limit of 1024 bytes"),
        (b"1 other", "two names: 'other' here and 'first' on line 1"),
    ] {
        assert_refused(names::parse(&decode(&[b"0x1 first\n", text].concat())), Some(2), cause);
    }
}

#[test]
fn a_configuration_reads_the_same_however_it_was_saved() {
    let expected = Config {
        device: Some("mlx5_1".to_owned()),
        port: Some(2),
        timeout: Some(Duration::from_millis(250)),
        m_key: Some(0x1234),
        sa_key: Some(7),
        mellanox_port_info: Some(false),
    };
    for bytes in variants("ibdiag.conf") {
        assert_eq!(ibdiag::parse(&decode(&bytes)), Ok(expected.clone()), "{bytes:?}");
    }
}

#[test]
fn a_wrong_setting_names_its_line_and_cause_but_never_its_value() {
    for (text, cause) in [
        ("CA", "no '='"),
        ("m_key 0x5ec2e7", "no '='"),
        ("CA=", "is missing"),
        ("CAx=a", "unknown key 'CAx'"),
        ("Port=255", "too large"),
        ("timeout=-1", "is negative"),
        ("timeout=2147483648", "too large"),
        ("m_key=0x5ec2e7z", "not a whole number"),
        ("MLX_EPI=maybe", "true or false"),
        ("sa_key=0x5ec2e7", "two values, here and on line 1"),
    ] {
        let outcome = ibdiag::parse(&format!("sa_key=1\n{text}"));
        assert!(!format!("{outcome:?}").contains("5ec2e7"), "{outcome:?}");
        assert_refused(outcome, Some(2), cause);
    }
}

fn rule(port: &str, peer: Option<&str>, counters: &[Counter], comment: &str) -> IgnoreRule {
    IgnoreRule {
        port: port.parse().unwrap(),
        peer: peer.map(|peer| peer.parse().unwrap()),
        counters: (!counters.is_empty()).then(|| CounterSet::of(counters)),
        until: None,
        comment: comment.to_owned(),
    }
}

#[test]
fn known_problems_read_the_same_however_they_were_saved() {
    let rules = vec![
        rule("leaf:2", Some("store mlx5_0:2"), &[], "ticket 4711"),
        rule("spine*", None, &[SymbolErrors, ReceiveErrors], ""),
        rule("0x0000000000300000", None, &[], ""),
    ];
    for bytes in saved_elsewhere(&fixture_text("known-problems")) {
        assert_eq!(ignore::parse(&decode(&bytes)), Ok(rules.clone()), "{bytes:?}");
    }
}

#[test]
fn a_known_problem_may_name_a_node_as_the_fabric_does() {
    for (text, selector) in [
        ("MF0;leaf01:MQM8700/U1:3", "MF0;leaf01:MQM8700/U1:3"),
        ("MF0;leaf01:MQM8700/U1 port 3", "MF0;leaf01:MQM8700/U1:3"),
        ("leaf01 port 27 (1/14/1)", "leaf01:27"),
        ("leaf01 port 14/1", "leaf01:14/1"),
        ("leaf01:1/14/1", "leaf01:1/14/1"),
        ("gpu[01-04,07]:1", "gpu[01-04,07]:1"),
        ("\"wait until dark\"", "wait until dark"),
        ("node07 HCA-1 : 1", "node07 HCA-1:1"),
        ("Mellanox Technologies Aggregation Node", "Mellanox Technologies Aggregation Node"),
        ("\"rack 7 #2\":3", "rack 7 #2:3"),
        ("0002:c903:0000:0001:4", "0002:c903:0000:0001:4"),
    ] {
        assert_eq!(ignore::parse(text), Ok(vec![rule(selector, None, &[], "")]), "{text}");
    }
}

#[test]
fn a_wrong_known_problem_names_its_line_and_cause() {
    for (text, cause) in [
        ("leaf:3 SymbolErrors", "did you mean SymbolErrorCounter?"),
        ("leaf SymbolErrors", "did you mean SymbolErrorCounter?"),
        ("leaf:3 SymbolBER", "not a counter; give it a limit instead"),
        ("leaf:3 bad cable", "unknown counter 'bad'"),
        ("leaf 3", "could be a port or part of the name"),
        ("leaf:255", "at most 254"),
        ("leaf:3 until 01/02/2026", "write it as 2026-01-31"),
        ("leaf:3 until 2026-02-30", "is not a date"),
        ("leaf:3 until", "no date follows"),
        ("gpu[1-999999]", "at most 100000 hosts"),
        ("leaf:", "is not a port number"),
        ("leaf:3 <->", "no node is named"),
        ("leaf:3 VL15Dropped <-> spine", "counters come last"),
        ("\"leaf:3", "no closing quote"),
    ] {
        assert_refused(ignore::parse(&format!("# known\n{text}")), Some(2), cause);
    }
}

fn judged_counter() -> impl Strategy<Value = Counter> {
    select(CounterSet::JUDGED.iter().collect::<Vec<_>>())
}

fn spell_guid(guid: u64, style: u8) -> String {
    match style {
        0 => format!("{guid:#x}"),
        1 => format!("0X{guid:016X}"),
        2 => format!("{guid:016x}"),
        3 => guid.to_be_bytes().map(|byte| format!("{byte:02x}")).join(":"),
        _ => [48, 32, 16, 0].map(|shift| format!("{:04x}", (guid >> shift) as u16)).join(":"),
    }
}

const BLANKS: &str = "[ \t]{0,2}";

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_limits_are_read_in_any_spelling(
        limits in btree_map(judged_counter(), any::<u64>(), 0..8),
        (gap, hex, capitals) in (BLANKS, any::<bool>(), any::<bool>()),
    ) {
        let text: String = limits.iter().map(|(counter, count)| {
            let count = if hex { format!("{count:#x}") } else { count.to_string() };
            format!("{gap}{counter}{gap}={gap}{count}{gap}\n")
        }).collect();
        let text = if capitals { text.to_uppercase() } else { text.to_lowercase() };
        let limits = limits.into_iter().map(|(counter, count)| Threshold::for_all_links(counter, Limit::Count(count)));
        prop_assert_eq!(thresholds::parse(&text), Ok(limits.collect()));
    }

    #[test]
    fn any_names_are_read_in_any_spelling(
        map in hash_map(any::<u64>().prop_map(Guid), "[a-z #=:;'é東]{1,20}", 0..8),
        (gap, style) in (BLANKS, 0..5_u8),
    ) {
        let text: String = map.iter()
            .map(|(guid, name)| format!("{gap}{}{gap}\"{name}\"{gap}\n", spell_guid(guid.0, style)))
            .collect();
        prop_assert_eq!(names::parse(&text), Ok(map));
    }

    #[test]
    fn any_settings_are_read_in_any_spelling(
        (device, port, key, gap) in ("[a-z0-9_]{1,12}", 1..=254_u8, any::<u64>(), BLANKS),
    ) {
        let text = format!("ca{gap}={gap}{device}\n{gap}PORT={port:#x}\nm_key{gap}={key}{gap}");
        let (device, port, m_key) = (Some(device), Some(port), Some(key));
        let expected = Config { device, port, m_key, ..Config::default() };
        prop_assert_eq!(ibdiag::parse(&text), Ok(expected));
    }

    #[test]
    fn any_quoted_name_can_be_ignored(
        (name, port, counter) in ("[a-z][a-z0-9 #,<>*-]{0,20}[a-z]", 0..=254_u8, judged_counter()),
        (gap, comment) in (BLANKS, "[a-z#\"]{0,8}"),
    ) {
        let text = format!("\"{name}\":{port}{gap}<->{gap}\"{name}\" {counter}{gap}#{comment}");
        let expected = rule(&format!("{name}:{port}"), Some(&name), &[counter], &comment);
        prop_assert_eq!(ignore::parse(&text), Ok(vec![expected]));
    }
}
