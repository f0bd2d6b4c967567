use serde_json::{Value, json};

use super::*;

/// A sample of one port, each counter's rate being a tenth of its value.
fn line(host: &str, counters: &[(&str, u64)]) -> String {
    let counter = |&(name, value): &(&str, u64)| {
        (name.to_owned(), json!({"value": value, "delta": 0, "rate": value as f64 / 10.0}))
    };
    let counters: Value = counters.iter().map(counter).collect();
    let port = json!({"device": "mlx5_0", "port": 1, "tx_gbps": 2.5, "counters": counters});
    json!({"host": host, "ports": [port]}).to_string()
}

fn merge(measure: Measure, input: &str) -> (Value, Vec<(u64, String)>) {
    let (mut merger, mut skipped) = (Merger::new(measure), Vec::new());
    merger.read(input.as_bytes(), |number, reason| skipped.push((number, reason))).unwrap();
    (json!(merger.summary(&Choice::default())), skipped)
}

fn totals(lines: &[String]) -> Value {
    let (summary, skipped) = merge(Measure::Totals, &lines.join("\n"));
    assert_eq!(skipped, []);
    summary
}

#[test]
fn a_host_without_a_counter_is_left_out_of_its_row() {
    let summary = totals(&[
        line("a", &[("x", 9), ("y", 4), ("idle", 0)]),
        line("b", &[("x", 1), ("idle", 0)]),
        line("c", &[("x", 9), ("y", 7)]),
    ]);
    let at = |value, host, ties| json!({"value": value, "host": host, "device": "mlx5_0", "port": 1, "ties": ties});
    let counters = json!({
        "x": {"ports": 3, "min": at(1, "b", 0), "median": 9, "max": at(9, "a", 1)},
        "y": {"ports": 2, "min": at(4, "a", 0), "median": 5.5, "max": at(7, "c", 0)},
    });
    assert_eq!(summary, json!({"of": "totals", "hosts": 3, "ports": 3, "counters": counters}));
}

#[test]
fn totals_stay_exact_at_the_top_of_their_range() {
    let summary = totals(&[line("a", &[("x", u64::MAX)]), line("b", &[("x", u64::MAX - 2)])]);
    let row = &summary["counters"]["x"];
    assert_eq!(row["median"], u64::MAX - 1);
    assert_eq!((&row["min"]["host"], &row["max"]["value"]), (&json!("b"), &json!(u64::MAX)));
}

#[test]
fn the_last_line_of_a_host_counts_once() {
    let lines =
        [format!("0: {}", line("a", &[("x", 1)])), format!("1: {}", line("a", &[("x", 2)]))];
    let summary = totals(&lines);
    assert_eq!((&summary["hosts"], &summary["counters"]["x"]["median"]), (&json!(1), &json!(2)));
}

#[test]
fn every_launchers_layout_reads_the_same() {
    let (a, b) = (line("a.lab", &[("x", 1)]), line("b.lab", &[("x", 3)]));
    let plain = totals(&[a.clone(), b.clone()]);
    let rule = "---------------";
    for input in [
        format!("a: {a}\nb: {b}\n"),
        format!(" 9: {a}\n10: {b}\n"),
        format!("\u{feff}{a}\r\n\r\n{b}\r\n"),
        format!("10.0.0.1: {a}\nfe80::2: {b}"),
        format!("{rule}\na\n{rule}\n{a}\n{rule}\nb\n{rule}\n{b}\n"),
    ] {
        assert_eq!(totals(std::slice::from_ref(&input)), plain, "{input}");
    }
}

#[test]
fn what_stands_under_a_heading_is_not_taken_for_part_of_it() {
    let (_, skipped) = merge(Measure::Totals, "----------\nn[1-2] (2)\n----------\nKilled\n");
    assert_eq!(skipped, [(4, "not a sample: Killed".into())]);
}

#[test]
fn a_heading_after_a_host_that_printed_nothing_is_still_a_heading() {
    let heading = |host| format!("----------\n{host}\n----------");
    let summary = totals(&[heading("a"), heading("b"), line("b", &[("x", 1)])]);
    assert_eq!(summary["hosts"], 1);
}

#[test]
fn hosts_of_one_name_are_told_apart_by_their_labels() {
    let lines = [("n1", 1), ("n2", 2)]
        .map(|(label, x)| format!("{label}: {}", line("localhost", &[("x", x)])));
    let row = &totals(&lines)["counters"]["x"];
    assert_eq!((&row["min"]["host"], &row["max"]["host"]), (&json!("n1"), &json!("n2")));
}

#[test]
fn a_damaged_line_is_reported_and_none_of_it_counts() {
    let (good, bad) = (line("a", &[("x", 10)]), line("b", &[("x", 70)]));
    let input = [
        format!("b: {}", &bad[..bad.len() - 1]),
        "c: ssh: \u{1b}[2J no route".into(),
        bad.replace("7.0", "-7.0"),
        bad.replace("70", "-70"),
        "{}".into(),
        " ".repeat(17 << 20) + &bad,
        good.clone(),
    ];
    let (summary, skipped) = merge(Measure::Totals, &input.join("\n"));
    assert_eq!(summary, totals(&[good]));
    let reasons = [
        "b: damaged sample: it is cut short",
        r"not a sample: c: ssh: \u{1b}[2J no route",
        "damaged sample: a rate is negative",
        "damaged sample: invalid value: integer `-70`",
        "damaged sample: missing field `host`",
        "longer than 16 MiB",
    ];
    assert_eq!(skipped.len(), reasons.len());
    for ((number, reason), expected) in skipped.iter().zip(1..) {
        assert_eq!(*number, expected);
        assert!(reason.starts_with(reasons[expected as usize - 1]), "{reason}");
    }
}

#[test]
fn rates_include_the_ports_own_and_leave_out_stopped_counters() {
    let stopped = line("c", &[("x", 0)]).replace(r#""value":0"#, r#""value":255,"saturated":true"#);
    let input = [line("a", &[("x", 10)]), line("b", &[("x", 30)]), stopped].join("\n");
    let counters = &merge(Measure::Rates, &input).0["counters"];
    assert_eq!((&counters["x"]["ports"], &counters["x"]["median"]), (&json!(2), &json!(2.0)));
    assert_eq!(counters["tx_gbps"]["median"], 2.5);
    assert_eq!(counters.get("rx_gbps"), None);
}

#[test]
fn hostile_names_stay_text() {
    let mut merger = Merger::new(Measure::Totals);
    let input = line("a\u{1b}[2J\nb", &[("x\u{9b}", 1)]).replace("mlx5_0", r"\u0007");
    merger.read(input.as_bytes(), |_, reason| panic!("{reason}")).unwrap();
    let mut out = Vec::new();
    merger.summary(&Choice::default()).unwrap().render(&mut out).unwrap();
    let text = String::from_utf8(out).unwrap();
    assert!(text.contains(r"a\u{1b}[2J\nb \u{7}:1") && text.contains(r"x\u{9b}"), "{text}");
    assert_eq!(text.matches(char::is_control).count(), 3, "{text}");
}
