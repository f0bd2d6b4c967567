//! Scans that the release saved open whole, and are judged as it judged them.

use std::fs::File;
use std::io;

use flate2::read::GzDecoder;
use serde_json::Value;

use super::{command, saved_scans, sections};
use crate::support::{fixture, items};

/// Findings of any other kind are additions.
const KINDS: &str = "link-missing link-errors link-flapping link-degraded link-not-active discards \
    configuration link-unexpected upstream-errors congestion impossible-value saturated \
    link-downed counters-reset";

const WORDING: [&str; 4] = ["summary", "evidence", "cause", "action"];

fn document(name: &str) -> Value {
    let file = File::open(fixture(&format!("released/scans/{name}"))).unwrap();
    let text: Box<dyn io::Read> =
        if name.ends_with(".gz") { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    serde_json::from_reader(io::BufReader::new(text)).unwrap()
}

/// Describes the first part of `old` that `new` does not hold.
fn first_loss(path: &str, old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => (old.iter())
            .filter(|(key, _)| !(path == ".findings" && WORDING.contains(&key.as_str())))
            .find_map(|(key, old)| match new.get(key) {
                Some(new) => first_loss(&format!("{path}.{key}"), old, new),
                None => Some(format!("{path}.{key} is gone")),
            }),
        // These two lists may gain entries at any place.
        (Value::Array(old), Value::Array(new)) if matches!(path, ".findings" | ".warnings") => {
            let is_kept = |old| new.iter().any(|new| first_loss(path, old, new).is_none());
            old.iter().find(|old| !is_kept(old)).map(|old| format!("{path} lacks {old}"))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (old.iter().zip(new))
            .enumerate()
            .find_map(|(index, (old, new))| first_loss(&format!("{path}[{index}]"), old, new)),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            // Rates are worked out anew from a span that was rounded, so their last digits differ.
            let is_rate = path.ends_with("_gbps") || path.ends_with("_share");
            let slack = if is_rate { 2e-6 + a * 1e-3 } else { 0.0 };
            ((a - b).abs() > slack).then(|| format!("{path} was {a}, and is {b}"))
        }
        _ => (old != new).then(|| format!("{path} was {old}, and is {new}")),
    }
}

#[test]
fn every_saved_scan_comes_back_whole() {
    for name in saved_scans() {
        let shown = command(&format!("show {name} --format json")).run().json();
        assert_eq!(first_loss("", &document(&name), &shown), None, "{name}");
    }
}

fn place(guid: &Value, port: &Value) -> String {
    format!("{}:{port}", guid.as_str().unwrap())
}

/// The findings of a report, as `results.txt` spells them.
fn findings(report: &Value) -> impl Iterator<Item = String> {
    let is_released = |finding: &&Value| KINDS.split(' ').any(|kind| finding["kind"] == kind);
    items(&report["findings"]).iter().filter(is_released).map(|finding| {
        let [severity, kind] = ["severity", "kind"].map(|key| finding[key].as_str().unwrap());
        let ends = items(&finding["ends"]).iter().map(|end| place(&end["guid"], &end["port"]));
        format!("finding {severity} {kind} {}", ends.collect::<Vec<_>>().join(" "))
    })
}

/// The increases above zero, as `results.txt` spells them.
fn deltas(report: &Value) -> impl Iterator<Item = String> {
    items(&report["nodes"]).iter().flat_map(|node| {
        items(&node["ports"]).iter().filter_map(|port| {
            let risen = port["deltas"].as_object()?.iter().filter(|(_, rise)| **rise != 0);
            let mut risen: Vec<_> = risen.map(|(name, rise)| format!("{name}={rise}")).collect();
            risen.sort();
            let place = place(&node["guid"], &port["port"]);
            (!risen.is_empty()).then(|| format!("deltas {place} {}", risen.join(" ")))
        })
    })
}

#[test]
fn show_and_diff_give_the_released_statuses_findings_and_deltas() {
    for (line, mut released) in sections("results.txt") {
        let run = command(&format!("{line} --format json")).run();
        let report = run.json();
        let mut now = vec![format!("status {}", run.status)];
        now.extend(findings(&report).chain(deltas(&report)));
        // The rank of findings within one severity is for people, and may change.
        now.sort();
        released.sort();
        assert_eq!(now, released, "{line}");

        let rank = |finding: &Value| {
            ["critical", "warning", "info"].iter().position(|&it| finding["severity"] == it)
        };
        assert!(items(&report["findings"]).is_sorted_by_key(rank), "{line}");
    }
}

/// Such as `critical link-missing 2026-12-30T04:24:28.000Z`, for every finding in these lists.
fn listed(document: &Value, lists: &[&str]) -> Vec<String> {
    let findings = lists.iter().filter_map(|list| document[list].as_array()).flatten();
    let line = |it: &Value| {
        ["severity", "kind", "ends", "first_seen"].map(|key| it[key].to_string()).join(" ")
    };
    let mut lines = Vec::from_iter(findings.filter(|it| it["severity"] != "info").map(line));
    lines.sort();
    lines
}

#[test]
fn the_memories_of_release_2ed3be3_keep_their_open_and_past_findings() {
    const STANDING: [&str; 4] = ["findings", "ignored", "open", "carried_findings"];
    for (name, standing) in [("cron", 4), ("one-cable", 3), ("unreported", 4)] {
        let name = format!("../2ed3be3/{name}.json.gz");
        let (old, new) =
            (document(&name), command(&format!("show {name} --format json")).run().exits(1).json());
        let (before, after) = (listed(&old, &STANDING), listed(&new, &STANDING));
        assert!(
            before.len() >= standing && before.iter().all(|it| after.contains(it)),
            "{name}: {before:#?} {after:#?}"
        );
        assert_eq!(listed(&new, &["past_findings"]), listed(&old, &["past_findings"]), "{name}");
        assert_eq!(listed(&new, &["past_findings"]).len(), 1, "{name}");
        for field in ["nodes", "carried"] {
            // These two notes have become increases of the last day.
            let mut kept = old[field].clone();
            remove_fields(&mut kept, &["unreported", "recent_falls"]);
            assert_eq!(first_loss(field, &kept, &new[field]), None, "{name}");
        }
    }
    let errors = command("show ../2ed3be3/unreported.json.gz").run().stdout;
    assert!(errors.contains("7,000 symbol errors"), "{errors}");
}

fn remove_fields(value: &mut Value, names: &[&str]) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !names.contains(&name.as_str()));
            fields.values_mut().for_each(|it| remove_fields(it, names));
        }
        Value::Array(items) => items.iter_mut().for_each(|it| remove_fields(it, names)),
        _ => {}
    }
}
