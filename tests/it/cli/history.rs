//! `--save`, `--since`, `--interval`, `show` and `diff`.

use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{COUNTER, faulty_lab};
use crate::support::{
    Lab, Run, assert_says, closed_pipe, fifo, full_disk, ibsweep, items, json_port, topology, words,
};

const CRON: &str = "--since s.json --save ./s.json --format json";

fn delta(run: &Run) -> Value {
    json_port(&run.json(), "leaf001", 3)["deltas"][COUNTER].clone()
}

#[test]
fn the_cron_idiom_tells_of_each_error_once() {
    let lab = faulty_lab();
    let cron = || lab.ibsweep(&words(CRON));
    let first = cron().run().exits(1);
    assert_says(&first, "s.json does not exist yet");
    assert_eq!(delta(&first), Value::Null);

    let quiet = cron().run().exits(0);
    assert_eq!((delta(&quiet), quiet.stderr.as_str()), (0.into(), ""));

    lab.inject("leaf001", 3, COUNTER, 9500);
    cron().stdout(closed_pipe()).run().exits(2);
    cron().stdout(full_disk()).run().exits(2);
    assert_eq!(delta(&cron().run().exits(1)), 9000);
    assert_eq!(delta(&cron().run().exits(1)), 0);
}

#[test]
fn the_first_run_from_cron_takes_a_rate() {
    let lab = Lab::narrow(&topology::small());
    for _ in 0..2 {
        lab.ibsweep(&words(CRON)).arg("--threshold=SymbolErrorCounter=120/h").run().exits(0);
    }
}

#[test]
fn after_clearing_the_next_run_counts_from_zero() {
    let lab = faulty_lab();
    lab.ibsweep(&words(CRON)).arg("-k").run().exits(1);
    lab.inject("leaf001", 3, COUNTER, 800);
    assert_eq!(delta(&lab.ibsweep(&words(CRON)).run().exits(1)), 800);
}

#[test]
fn runs_that_overlap_take_turns() {
    let lab = faulty_lab();
    let fifo = fifo(lab.dir());
    let mut first = lab.ibsweep(&words(CRON)).arg("--output=fifo").spawn();
    first.wait_for("its turn", |run| run.stderr().contains("does not exist yet"));

    let impatient = lab.ibsweep(&words(CRON)).arg("--deadline=0.05").run().exits(2);
    assert_says(&impatient, "another run of ibsweep is still using it");
    let mut second = lab.ibsweep(&words(CRON)).spawn();
    second.wait_for("it to queue", |run| run.stderr().contains("waiting for another run"));
    assert_eq!(second.requests(), []);

    fs::read(fifo).unwrap();
    first.wait().exits(1);
    assert_eq!(delta(&second.wait().exits(0)), 0);
}

#[test]
fn a_damaged_or_foreign_baseline_is_left_alone() {
    let lab = faulty_lab();
    ibsweep(&words("--demo --save demo.json")).dir(lab.dir()).run().exits(1);
    let demo = fs::read(lab.dir().join("demo.json")).unwrap();
    for (content, cause) in [(&demo[..], "saved from --demo"), (&demo[..900], "s.json")] {
        lab.write("s.json", content);
        assert_says(&lab.ibsweep(&words(CRON)).run().exits(2), cause);
        assert_eq!(fs::read(lab.dir().join("s.json")).unwrap(), content);
    }
}

#[test]
fn an_interval_judges_the_increase_and_not_the_total() {
    let run = faulty_lab().ibsweep(&words("--interval 0.1 --format json")).run().exits(0);
    assert_eq!(delta(&run), 0);
    assert!(json_port(&run.json(), "leaf001", 3)["span_seconds"].as_f64().unwrap() >= 0.1, "{run}");

    let report = ibsweep(&words("--demo --interval 3600 --format json")).run().exits(1).json();
    let ports = items(&report["nodes"]).iter().flat_map(|node| items(&node["ports"]));
    assert!(ports.filter_map(|port| port["deltas"][COUNTER].as_u64()).any(|rise| rise > 0));
}

#[test]
fn show_repeats_the_report_of_the_scan() {
    let dir = tempdir().unwrap();
    let run = |line: String| ibsweep(&words(&line)).dir(dir.path()).run().exits(1).stdout;
    for span in ["", "--interval 60"] {
        for format in ["table", "json", "csv"] {
            let live = run(format!("--demo {span} --save s.json.gz --format {format}"));
            assert_eq!(run(format!("show s.json.gz --format {format}")), live, "{format} {span}");
        }
    }
}

#[test]
fn show_and_diff_take_limits_names_and_filters() {
    let lab = faulty_lab();
    let scan = lab.ibsweep(&words("--save old --format json")).run().exits(1).json();
    lab.inject("leaf001", 3, COUNTER, 9500);
    lab.ibsweep(&words("--save new")).run().exits(1);
    let guid = json_port(&scan, "leaf001", 3)["guid"].as_str().unwrap();
    lab.write("names", format!("{guid} \"rack7\"\n"));
    let offline = |line| ibsweep(&words(line)).dir(lab.dir()).run();

    offline("show old --threshold SymbolErrorCounter=500").exits(0);
    offline("show old --threshold SymbolErrorCounter=499").exits(1);
    offline("show old --only leaf002").exits(0);
    assert!(
        offline("show old --node-name-map names --only rack7").exits(1).stdout.contains("rack7")
    );
    assert_says(
        &offline("show old --threshold SymbolErrorCounter=1/h").exits(2),
        "needs a time span",
    );

    assert_eq!(delta(&offline("diff old new --format json").exits(1)), 9000);
    assert_eq!(delta(&offline("show new --since old --format json").exits(1)), 9000);
    offline("diff old new --threshold SymbolErrorCounter=9000").exits(0);
    assert_says(&offline("diff new old"), "swapped");
}

#[test]
fn the_list_of_traffic_hides_no_finding() {
    let run = ibsweep(&words("--demo --counters")).run().exits(1);
    assert!(run.stdout.contains("spine01 port 3: SymbolErrorCounter 184,302"), "{run}");
}

#[test]
fn a_reference_without_links_is_refused_and_one_with_gaps_gets_a_warning() {
    let dir = tempdir().unwrap();
    let demo = |line| ibsweep(&words(line)).arg("--demo").dir(dir.path()).run();
    demo("--save whole").exits(1);
    assert_eq!(demo("--expect whole").exits(1).stderr, "");

    demo("--only leaf02:33 --format json --output part").exits(1);
    assert_says(&demo("--expect part").exits(1), "from a partial or incomplete scan");

    let mut scan: Value =
        serde_json::from_slice(&fs::read(dir.path().join("whole")).unwrap()).unwrap();
    scan["problems"] =
        json!([{"guid": null, "port": null, "kind": "stopped", "message": "interrupted"}]);
    fs::write(dir.path().join("cut"), scan.to_string()).unwrap();
    assert_says(&demo("--expect cut").exits(1), "from a partial or incomplete scan");

    scan["nodes"] = Value::Array(Vec::new());
    fs::write(dir.path().join("empty"), scan.to_string()).unwrap();
    let run = demo("--expect empty").exits(2);
    assert_says(&run, "empty: it has no links");
    assert_eq!(run.stdout, "");
}
