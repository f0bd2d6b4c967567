//! Saved scans.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{Layout, SavedScan, render, save};
use crate::check::tests::story::{Story, port_id};

use crate::files::tests::{assert_refused, fixture, fixture_text, saved_elsewhere, seeded};
use crate::import::{load, parse as parse_scan};
use crate::model::Counter::{self, *};
use crate::model::text::is_unsafe;
use crate::model::*;
use crate::pipeline::{Pipeline, Show};
use crate::state::{Baseline, Notes, State};
use crate::view::View;

fn id(node: u64, port: u8) -> PortId {
    PortId { node: Guid(node), port: PortNumber(port) }
}

fn reading(at: &str, copies: &[(Counter, Option<u64>, Option<u64>)]) -> Reading {
    let capabilities = Capabilities { mask: 0x1200, mask2: Capabilities::WIDE_ERRORS };
    let mut reading = Reading::new(at.parse::<Timestamp>().unwrap(), capabilities);
    for &(counter, narrow, wide) in copies {
        reading.counters.set_copies(counter, [narrow, wide]);
    }
    reading
}

/// What `scan-v1.json` holds: one of everything that version 1 can say.
fn version_1_scan() -> Contents {
    let mut leaf = Node::new(Guid(0x20), NodeKind::Switch, 3);
    (leaf.description, leaf.alias) = (Description::new(b"MF0;sw"), Some("leaf".to_owned()));
    (leaf.system_guid, leaf.vendor_id, leaf.device_id) = (Guid(0x2f), 0x2c9, 0xd2f0);
    let mut host = Node::new(Guid(0x10), NodeKind::Adapter, 2);
    host.description = Description::new(b"caf\xe9 \"7\"\n\x1b[2J\xc2\x9b");
    let mut router = Node::new(Guid(u64::MAX), NodeKind::Router, 1);
    let link = Link {
        supported: Abilities::new([Width::X1, Width::X4], [Speed::Edr, Speed::Hdr]),
        enabled: Abilities::new([Width::X4], [Speed::Edr]),
        ..Link::active(Some(Width::X4), Some(Speed::Edr))
    };
    let counters = [
        (SymbolErrors, Some(65535), Some(70_000)),
        (LinkDowned, Some(255), Some(0)),
        (ReceiveErrors, Some(4), Some(4)),
        (TransmitData, None, Some((1 << 53) + 1)),
        (InactiveDiscards, Some(2), None),
    ];
    let mut read = reading("2026-01-31T08:00:00.200001Z", &counters);
    read.tick = Some(7);
    let mut increase = Increase::new(Duration::from_millis(2500));
    increase.set(SymbolErrors, 12);
    increase.set(TransmitData, 781_250_000);
    increase.reset.insert(SymbolErrors);
    let port = |number, guid, lid, peer| Port {
        guid: Guid(guid),
        lid: Lid(lid),
        link,
        peer,
        ..Port::new(PortNumber(number))
    };
    let read = Arc::new(read);
    let cleared = Baseline::with_notes(
        read.clone(),
        Notes { cleared: CounterSet::of(&[SymbolErrors]), ..Notes::NONE },
    );
    leaf.ports = vec![
        Port { read: Read::Ok(read), ..port(1, 0x20, 7, Some(id(0x10, 2))) },
        Port { scope: PortScope::Out, ..port(2, 0x20, 7, Some(id(u64::MAX, 1))) },
        Port { link: Link::DOWN, subnet: 1, ..port(3, 0x20, 7, None) },
    ];
    host.ports = vec![Port { scope: PortScope::Out, ..port(2, 0x12, 8, Some(id(0x20, 1))) }];
    router.ports = vec![Port { read: Read::Failed, ..port(1, 0x31, 9, Some(id(0x20, 2))) }];
    let earlier = reading("2026-01-30T08:00:00Z", &[(TransmitWait, None, Some(u64::MAX))]);
    let scan = Scan {
        started: "2026-01-31T08:00:00.120Z".parse().unwrap(),
        duration: Duration::from_millis(210),
        nodes: vec![host, leaf, router],
        problems: vec![
            Problem { node: None, port: None, kind: ProblemKind::Stopped, message: "late".into() },
            Problem::at_port(id(u64::MAX, 1), ProblemKind::Counters, "no reply after 3 tries"),
        ],
        warnings: vec!["no subnet manager answers".to_owned()],
        coverage: Coverage::Partial,
        simulated: true,
        manager: Manager::Missing,
        requests: 17,
        ..Scan::default()
    };
    let baselines = [(id(0x20, 1), cleared), (id(u64::MAX, 1), Baseline::new(earlier.into()))];
    let increases = Increases::from_iter([(id(0x20, 1), increase.into())]);
    Contents { scan, increases, baselines: baselines.into_iter().collect() }
}

/// What a document holds beside findings, which are worded by the release that writes them.
#[derive(Clone, Debug, PartialEq)]
struct Contents {
    scan: Scan,
    increases: Increases,
    /// Those that differ from the scan's own readings.
    baselines: BTreeMap<PortId, Baseline>,
}

fn without_findings(SavedScan { state, .. }: SavedScan) -> Contents {
    let baselines = state.baselines.iter().map(|(&id, it)| (id, it.clone()));
    let baselines =
        baselines.filter(|(id, it)| !it.is_in(&state.scan, *id) || *it.notes() != Notes::NONE);
    let (scan, increases) = (Scan::clone(&state.scan), Increases::clone(&state.increases));
    Contents { scan, increases, baselines: baselines.collect() }
}

impl From<Contents> for SavedScan {
    fn from(Contents { scan, increases, baselines }: Contents) -> Self {
        let mut state = State::from(scan);
        (state.increases, state.discovered) = (increases.into(), None);
        Arc::make_mut(&mut state.baselines).extend(baselines);
        state.record_increases(CounterSet::EMPTY);
        state.into()
    }
}

/// The same, with these two readings and with all that a state can note of them.
fn with_every_note(old: &Arc<Reading>, new: &Arc<Reading>) -> Contents {
    let notes = Notes {
        earlier: Some(old.counters.clone().into()),
        cleared: CounterSet::TRAFFIC,
        maybe_cleared: CounterSet::ERRORS,

        once_counted: CounterSet::DETAILS,
        late: [(Counter::SymbolErrors, 3)].into_iter().collect(),
    };
    let noted = |reading: &Arc<Reading>| Baseline::with_notes(Arc::clone(reading), notes.clone());
    let mut increase = noted(old).increase(new, false);
    increase.span = Duration::from_micros(increase.span.as_micros() as u64 >> 8);
    increase.uncertain.insert(LinkDowned);

    let mut saved = version_1_scan();
    saved.scan.nodes[1].ports[0].read = Read::Ok(Arc::clone(new));
    saved.scan.nodes[0].ports[0].scope = PortScope::FarEnd;
    saved.increases.insert(id(0x20, 1), increase.into());
    saved.baselines.extend([(id(0x20, 1), noted(new)), (id(u64::MAX, 1), noted(old))]);

    saved
}

fn check(saved: impl Into<SavedScan>) -> View {
    let mut pipeline = Pipeline::default();
    pipeline.resume(saved);
    pipeline.show(Show { lists_last_scan: true, ..Show::default() }).unwrap()
}

fn document(scan: &(impl Into<SavedScan> + Clone), layout: Layout) -> String {
    let mut bytes = Vec::new();
    render(&check(scan.clone()), layout, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Fails unless `new` holds everything that `old` does.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match old {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, it)| assert_kept(it, &new[key], &format!("{place}.{key}")));
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{place}");
            items.iter().enumerate().for_each(|(index, it)| assert_kept(it, &new[index], place));
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

/// Users keep such files for years. If this fails, mend the code and never the file.
#[test]
fn the_version_1_file_opens_whole() {
    for bytes in saved_elsewhere(&fixture_text("scan-v1.json")) {
        assert_eq!(parse_scan(&bytes).map(without_findings), Ok(version_1_scan()));
        let open = Vec::from_iter(parse_scan(&bytes).unwrap().state.book.cases.into_values());
        assert_eq!((open[0].ends[0], open[0].is_lifetime), (id(0x20, 1), false));
        assert_eq!(open[0].first_seen, version_1_scan().scan.started);
    }
}

#[test]
fn every_field_of_version_1_is_still_written() {
    let mut old: Value = serde_json::from_slice(&fixture("scan-v1.json")).unwrap();
    // What is found, and in what words, may change.
    let findings = old.as_object_mut().unwrap().remove("findings").unwrap();
    for layout in [Layout::Lines, Layout::OneLine] {
        let text = document(&version_1_scan(), layout);
        let new: Value = serde_json::from_str(&text).unwrap();
        assert_kept(&old, &new, "");
        for field in findings[0].as_object().unwrap().keys() {
            assert!(new["findings"][0].get(field).is_some(), "{field}");
        }
        assert_eq!(text.lines().count() == 1, layout == Layout::OneLine);
    }
}

/// Leaves findings that are present, open, carried, resolved and past, and a node that is gone.
const EVENTFUL: &str = "rate leaf1:5 1x HDR\nrate leaf1:6 1x HDR\nlater 60
    rate leaf1:5 4x HDR\nunplug leaf2:1\nunplug leaf2:2\nsupports node2:1 4x EDR\nlater 60
    rate leaf1:6 4x HDR\nrate leaf1:2 4x EDR\nleaf1:1 SymbolErrorCounter=5000\nignore node4";

#[test]
fn remembered_findings_come_back_whole() {
    let story = Story::of(EVENTFUL);
    let (checked, after) = (story.check(), story.saved().state);
    let before = &checked.state;
    assert_eq!((before.book.cases.len(), before.past.len(), checked.open.len()), (5, 1, 1));
    assert_eq!((&after.book, &after.past), (&before.book, &before.past));
    assert_eq!((&after.periods, &after.former_links), (&before.periods, &before.former_links));
    assert_eq!(after.node(port_id("node3:1").node).unwrap().label(), "node3");
}

#[test]
fn every_field_is_in_the_manual() {
    let read = Arc::new(reading("2026-01-30T08:00:00Z", &[(SymbolErrors, Some(1), Some(2))]));
    let manual = include_str!("../../docs/json.md");
    let documents = [
        document(&with_every_note(&read, &read), Layout::Lines),
        document(&Story::of(EVENTFUL).saved(), Layout::Lines),
    ];
    // The layout of the memory, which comes last, is not part of the public format.
    let text = documents.each_ref().map(|it| it.split_once("\"memory\":").unwrap().0).concat()
        + "\"memory\":";
    let keys = text.split("\":").filter_map(|before| Some(before.rsplit_once('"')?.1));
    for key in keys.filter(|key| key.starts_with(char::is_lowercase)) {
        assert!(manual.contains(&format!("`{key}`")), "docs/json.md lacks {key}");
    }
}

#[test]
fn the_example_in_the_manual_opens_with_none_of_the_optional_fields() {
    let manual = include_str!("../../docs/json.md");
    let example = manual.split("```").find_map(|block| block.strip_prefix("json")).unwrap();
    let checked = check(parse_scan(example.as_bytes()).unwrap());
    let (scan, port) = (&checked.scan, checked.port(id(0x20_0003, 3)).unwrap());
    let reading = port.reading().unwrap();
    assert_eq!((reading.at.wall, port.link.is_up()), (scan.started, true));
    assert_eq!((port.total(SymbolErrors), port.judged(SymbolErrors)), (Some(70_000), Some(12)));
    assert_eq!(reading.counters.saturated(), CounterSet::of(&[LinkDowned]));
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    let bytes = fixture("scan-v1.json");
    for length in 1..bytes.trim_ascii_end().len() {
        assert_refused(parse_scan(&bytes[..length]), None, "truncated");
    }
}

#[test]
fn foreign_and_newer_files_are_named_as_such() {
    for (document, cause) in [
        (json!({"name": "a package"}), "not a saved scan"),
        (json!({"format": 3, "version": "1.0"}), "not a saved scan"),
        (json!({"format": "ibsweep"}), "no valid \"version\""),
        (json!({"a": [], "format": "ibsweep", "nodes": 5, "version": 2}), "version 2"),
    ] {
        assert_refused(parse_scan(document.to_string().as_bytes()), None, cause);
    }
    let newer = fixture_text("scan-v1.json").replace("\"version\":1", "\"version\":2");
    assert_refused(parse_scan(newer.as_bytes()), None, "use a newer ibsweep");
}

#[test]
fn a_damaged_file_names_its_line_and_cause() {
    let text = fixture_text("scan-v1.json");
    for (from, to, line, cause) in [
        ("\"port\":1,", "\"port\":255,", Some(4), "at most 254"),
        ("\"PortRcvErrors\":4", "\"PortRcvErrors\":-4", Some(4), "expected u64"),
        ("\"PortRcvErrors\":4", "\"PortRcvErrors\":4.5", Some(4), "expected u64"),
        ("\"PortRcvErrors\":4", "\"LinkDownedCounter\":4", Some(4), "duplicate field"),
        ("\"wide\":70000", "\"wide\":7", Some(5), "not the larger of its copies"),
        ("Discards\":2", "Discards\":65536", Some(5), "more than it can hold"),
        ("\"seconds\":0.21", "\"seconds\":-1", Some(1), "a length of time"),
        ("\"read\":\"failed\",", "", None, "missing field `read` in port 1 of 0xffffffffffffffff"),
        ("\"nodes\":[", "\"nodes\":[,", Some(2), "not valid JSON"),
        ("\"port\":3,", "\"port\":1,", None, "port 1 of 0x0000000000000020 is listed twice"),
        ("0xffffffffffffffff\",\"type", "0x20\",\"type", None, "node 0x0000000000000020 is listed"),
    ] {
        assert_refused(parse_scan(text.replacen(from, to, 1).as_bytes()), line, cause);
    }
}

#[test]
fn what_a_later_release_adds_is_passed_over_with_a_warning() {
    for (from, to, named) in [
        ("{\"port\"", "{\"new\":[{}],\"port\"", "the field 'new'"),
        ("\"version\"", "\"new\":[],\"version\"", "the field 'new'"),
        ("\"PortRcvErrors\":4", "\"PortRcvErrors\":4,\"New\":1.5", "the counter 'New'"),
        ("\"reset\":[", "\"reset\":[\"New\",", "the counter 'New'"),
        ("\"speeds\":[", "\"speeds\":[\"GDR\",", "the speed 'GDR'"),
        ("\"kind\":\"counters\"", "\"kind\":\"new\"", "the kind of problem 'new'"),
        ("\"findings\":[", "\"findings\":[{\"kind\":\"new\"},", "the kind of finding 'new'"),
    ] {
        let mut saved =
            parse_scan(fixture_text("scan-v1.json").replace(from, to).as_bytes()).unwrap();
        let warning = saved.passed_over.take().expect(to);
        assert!(warning.ends_with(&format!("passed over: {named}")), "{warning}");
        assert_eq!(without_findings(saved), version_1_scan());
    }
}

#[test]
fn a_failed_port_stays_a_problem_when_the_list_is_emptied() {
    let mut document: Value = serde_json::from_slice(&fixture("scan-v1.json")).unwrap();
    document["problems"] = json!([]);
    let problems = parse_scan(document.to_string().as_bytes()).unwrap().state.scan.problems.clone();
    assert_eq!(problems.iter().map(|it| it.node).collect::<Vec<_>>(), [Some(Guid(u64::MAX))]);
}

#[test]
fn a_port_out_of_scope_is_saved_only_if_something_refers_to_it() {
    let mut saved = version_1_scan();
    saved.scan.nodes[1].ports[2].scope = PortScope::Out;
    let reload = |saved: &Contents| parse_scan(document(saved, Layout::Lines).as_bytes()).unwrap();
    assert_eq!(reload(&saved).state.scan.port(id(0x20, 3)), None);
    saved.scan.problems.insert(1, Problem::at_port(id(0x20, 3), ProblemKind::Discovery, "silent"));
    assert_eq!(without_findings(reload(&saved)), saved);
}

#[test]
fn the_name_decides_on_gzip() {
    let dir = tempfile::tempdir().unwrap();
    let checked = check(version_1_scan());
    for (name, first_byte) in [("scan.json", b'{'), ("scan.json.gz", 0x1f)] {
        let path = dir.path().join(name);
        save(&checked, &path, false).unwrap();
        assert_eq!(std::fs::read(&path).unwrap()[0], first_byte);
        assert_eq!(without_findings(load(&path).unwrap()), version_1_scan());
    }
}

#[test]
fn a_large_document_is_streamed_and_one_failed_write_fails_it() {
    struct Flaky(Vec<usize>, bool);
    impl Write for Flaky {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(bytes.len());
            if self.1 && self.0.len() == 2 {
                Err(io::ErrorKind::StorageFull.into())
            } else {
                Ok(bytes.len())
            }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let nodes = (0..5000).map(|guid| Node::new(Guid(guid), NodeKind::Adapter, 1)).collect();
    let checked = check(Scan { nodes, ..Scan::default() });
    let (mut sound, mut flaky) = (Flaky(vec![], false), Flaky(vec![], true));
    render(&checked, Layout::Lines, &mut sound).unwrap();
    assert!(sound.0.len() > 5 && sound.0.iter().all(|&size| size < 100_000), "{:?}", sound.0);
    let error = render(&checked, Layout::Lines, &mut flaky).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
}

fn any_reading() -> impl Strategy<Value = Reading> {
    let value =
        || option::of(prop_oneof![select(&[0, 15, 255, 65535, u64::MAX][..]), any::<u64>()]);
    let copies = vec((value(), value()), Counter::COUNT);
    (0..1_i64 << 52, any::<(u16, u32, Option<u8>)>(), copies).prop_map(|(at, masks, copies)| {
        let copies = Counter::ALL.iter().zip(copies).map(|(&counter, (narrow, wide))| {
            // A 64-bit traffic counter hides its narrow copy, which is therefore not saved.
            let hidden = counter.group() == Group::Traffic && wide.is_some();
            (counter, narrow.filter(|_| !hidden), wide)
        });
        Reading {
            at: Timestamp::from_microsecond(at).unwrap().into(),
            capabilities: Capabilities { mask: masks.0, mask2: masks.1 },
            tick: masks.2,
            ..reading("2026-01-01T00:00:00Z", &copies.collect::<Vec<_>>())
        }
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_reading_and_any_text_come_back_whole(
        (old, new) in (any_reading(), any_reading()),
        (description, text, code) in (vec(any::<u8>(), 0..=64), vec(any::<char>(), 1..20), any::<u8>()),
    ) {
        let text: String = text.into_iter().collect();
        let (old, new) = (Arc::new(old), Arc::new(new));
        let mut saved = with_every_note(&old, &new);
        let leaf = &mut saved.scan.nodes[1];
        (leaf.description, leaf.alias) = (Description::new(&description), Some(text.clone()));
        let link = &mut leaf.ports[0].link;
        (link.state, link.width) = (PortState::from_code(code), Some(Width::from_code(code)));
        saved.scan.problems[0].message = text;

        let json = document(&saved, Layout::OneLine);
        prop_assert!(!json.trim_end().contains(is_unsafe));
        prop_assert_eq!(parse_scan(json.as_bytes()).map(without_findings), Ok(saved));
    }
}
