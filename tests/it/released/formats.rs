//! What other programs parse: JSON fields, metrics, routes and CSV columns.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use serde_json::Value;

use super::{command, listed, read, saved_scans};
use crate::support::{Program, Running, fixture};

/// The demo fabric, with every counter read and one finding ignored, so that no field is left out.
fn demo(line: &str, dir: &tempfile::TempDir) -> Program {
    let known = dir.path().join("known");
    fs::write(&known, "spine01:3  # A known bad cable.\n").unwrap();
    command(&format!("{line} --demo --fec --details --ignore")).arg(known)
}

fn note_types(path: &str, value: &Value, seen: &mut BTreeMap<String, BTreeSet<&str>>) {
    let name = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| note_types(&format!("{path}[]"), item, seen));
            "array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| note_types(&format!("{path}.{key}"), it, seen));
            "object"
        }
    };
    seen.entry(path.to_owned()).or_default().insert(name);
}

/// Asserts that the documents between them have each listed field, and only with its listed types.
#[track_caller]
fn assert_fields(documents: &[Value], headings: &[&str]) {
    let mut seen = BTreeMap::new();
    documents.iter().for_each(|document| note_types("", document, &mut seen));
    for line in listed("json-fields.txt", headings) {
        let (path, types) = line.split_once(' ').unwrap();
        let now = seen.remove(path).unwrap_or_default();
        let fits = |now: &&str| {
            types.split('|').any(|old| old == *now || (old, *now) == ("number", "integer"))
        };
        let has_value = now.iter().any(|&it| it != "null");
        assert!(has_value && now.iter().all(fits), "{path} was {types}, and is {now:?}");
    }
}

#[test]
fn scans_have_every_released_json_field() {
    let dir = tempfile::tempdir().unwrap();
    let json = |line| demo(line, &dir).arg("--format=json").run().json();
    assert_fields(&[json("watch --count 1")], &["totals"]);
    let mut documents = vec![json("scan")];
    assert_fields(&documents, &["totals"]);

    documents.push(json("scan --interval 2"));
    let shows = saved_scans().into_iter().map(|name| format!("show {name}"));
    // Counters decrease in this pair, which fills `reset`.
    let lines = shows.chain(["diff after-clear.json.gz copies.json".to_owned()]);
    documents.extend(lines.map(|line| command(&line).arg("--format=json").run().json()));
    assert_fields(&documents, &["totals", "increases", "saved"]);
}

#[test]
fn host_has_every_released_json_field_and_merges_a_released_line() {
    let host = command("host -s -t 0.02 --stats errors --format json --sysfs");
    assert_fields(&[host.arg(fixture("host/sys")).run().exits(0).json()], &["host"]);
    let merged = command("host --merge --stats errors --format json ../host.json").run().exits(0);
    assert_fields(&[merged.json()], &["merge"]);
    assert_eq!(merged.json()["counters"]["symbol_error"]["max"]["value"], 12);
}

/// Asserts that each listed metric has its type, and exactly its labels on every sample.
///
/// A new label is no mere addition, since it starts new series and breaks joins.
#[track_caller]
fn assert_metrics(text: &str, headings: &[&str]) {
    let types: BTreeMap<_, _> =
        text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' ')).collect();
    let mut seen = BTreeMap::<_, BTreeSet<_>>::new();
    for sample in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (name, rest) = sample.split_once(['{', ' ']).unwrap();
        // No name in the demo fabric holds a quote, so every other piece is a label's name.
        let labels = rest.split('"').step_by(2).filter_map(|piece| piece.strip_suffix('='));
        let labels: BTreeSet<_> = labels.map(|label| label.trim_start_matches(',')).collect();
        let words = [name, types.get(name).unwrap_or(&"untyped")].into_iter().chain(labels);
        seen.entry(name).or_default().insert(words.collect::<Vec<_>>().join(" "));
    }
    for line in listed("metrics.txt", headings) {
        let now = seen.remove(line.split(' ').next().unwrap()).unwrap_or_default();
        assert_eq!(now, BTreeSet::from([line]));
    }
}

#[test]
fn a_scan_has_every_released_metric() {
    let run = command("--demo --fec --details --interval 2 --format prometheus").run().exits(1);
    assert_metrics(&run.stdout, &["scan"]);
}

/// Starts `serve` on a free port, and returns that port.
fn start(serve: Program) -> (Running, u16) {
    let port = |server: &Running| {
        let stderr = server.stderr();
        stderr.split_once("127.0.0.1:")?.1.split_once(|it: char| !it.is_numeric())?.0.parse().ok()
    };
    let mut server = serve.arg("--listen=127.0.0.1:0").spawn();
    server.wait_for("an address", |server| port(server).is_some());
    let port = port(&server).unwrap();
    (server, port)
}

/// The head of the reply in lower case, and its body.
fn get(port: u16, path: &str) -> (String, String) {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.to_lowercase(), body.to_owned())
}

fn wait_for_scans(server: &mut Running, port: u16, scans: f64) {
    server.wait_for("enough rounds", |_| {
        let (head, metrics) = get(port, "/metrics");
        let count = metrics.lines().find_map(|line| line.strip_prefix("ibsweep_scans_total "));
        // A lost metric or route must fail now, and not after the whole wait.
        assert!(count.is_some() || head.contains(" 503 "), "{head}\n{metrics:.2000}");
        count.is_some_and(|count| count.parse::<f64>().unwrap() >= scans)
    });
}

#[test]
fn serve_has_every_released_metric() {
    let (mut server, port) = start(command("serve --demo --fec --details --interval 0.2"));
    // The share of time spent waiting needs two readings.
    wait_for_scans(&mut server, port, 2.0);
    assert_metrics(&get(port, "/metrics").1, &["scan", "serve"]);
}

#[test]
fn serve_has_every_released_route() {
    let dir = tempfile::tempdir().unwrap();
    let (mut server, port) = start(demo("serve --interval 3600", &dir));
    wait_for_scans(&mut server, port, 1.0);
    for line in read("routes.txt").lines() {
        let (path, media_type) = line.split_once(' ').unwrap();
        let (head, _) = get(port, path);
        assert_eq!(head.split(' ').nth(1), Some("200"), "{path}");
        assert!(head.contains(&format!("content-type: {media_type}")), "{path}: {head}");
    }
    assert_fields(&[serde_json::from_str(&get(port, "/scan.json").1).unwrap()], &["totals"]);
}

#[test]
fn the_released_csv_columns_come_first_and_in_order() {
    let header = read("header.csv");
    let released: Vec<_> = header.trim_end().split(',').collect();
    for line in ["--demo", "show clean.json", "diff copies.json deltas.json.gz"] {
        let run = command(line).arg("--format=csv").run();
        let columns = run.stdout.lines().next().unwrap_or_default().split(',');
        assert_eq!(columns.take(released.len()).collect::<Vec<_>>(), released, "{line}");
    }
}
