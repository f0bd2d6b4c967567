//! What a report says of itself is true.

use serde_json::Value;

use super::{live, offline, record_topology, saved, small_lab};
use crate::support::{Run, ibsweep, items, words};

fn last_line(run: &Run) -> &str {
    run.stdout.lines().last().unwrap_or_default()
}

#[test]
fn a_warning_that_does_not_fail_the_run_is_not_called_clean() {
    let lab = small_lab();
    let run = live(&lab, "--fail-on critical").run().exits(0);
    assert!(last_line(&run).starts_with("CLEAN: no findings."), "{run}");
    lab.inject("leaf001", 3, "PortXmitConstraintErrors", 5);
    let run = live(&lab, "--fail-on critical").run().exits(0);
    assert!(last_line(&run).starts_with("NOTHING CRITICAL: 1 warning."), "{run}");
}

#[test]
fn a_file_without_counters_is_not_called_clean() {
    let lab = small_lab();
    record_topology(&lab);
    for line in ["show good.net", "show cache", "diff good.net good.net"] {
        let run = offline(&lab, line).run().exits(0);
        assert!(last_line(&run).starts_with("NO COUNTERS CHECKED: "), "{run}");
    }
}

#[test]
fn the_last_line_says_when_the_scan_was_made() {
    let lab = small_lab();
    let run = live(&lab, "--save s.json").run().exits(0);
    let mut scan = saved(&lab, "s.json");
    let started = scan["started"].as_str().unwrap()[..19].replace('T', " ");
    let origin = format!("from {} ibsim0 port 1.", scan["origins"][0]["host"].as_str().unwrap());
    assert!(last_line(&run).ends_with(&format!(". Scanned {started} UTC {origin}")), "{run}");

    scan["started"] = "2026-01-31T08:09:10.000Z".into();
    lab.write("old.json", scan.to_string());
    let run = offline(&lab, "show old.json").run().exits(0);
    assert!(
        last_line(&run).ends_with(&format!(". Scanned 2026-01-31 08:09:10 UTC {origin}")),
        "{run}"
    );
}

#[test]
fn the_heat_map_counts_uncorrectable_blocks_as_errors_and_corrected_ones_not() {
    let page = ibsweep(&words("--demo --fec --format html")).run().exits(1).stdout;
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    let data: Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    // A counter's row holds its name, its meaning, and whether it adds to a port's errors.
    let is_error = |name| &items(&data["counters"]).iter().find(|row| row[0] == name).unwrap()[2];
    assert_eq!(is_error("PortFECUncorrectableBlockCtr"), true);
    assert_eq!(is_error("PortFECCorrectableBlockCtr"), false);
}

#[test]
fn the_legacy_footer_counts_unread_ports_as_checked() {
    let lab = small_lab();
    let silent = format!("{},{}:3", lab.lid("leaf002", 1), lab.lid("leaf001", 3));
    let run = live(&lab, "--format legacy --counters").wire("MUTE", silent).run().exits(1);
    // Programs notice an incomplete run only by the gap between these two numbers.
    let listed = run.stdout.lines().filter(|line| line.trim_start().starts_with("GUID "));
    assert_eq!(listed.filter(|line| !line.contains("port ALL")).count(), 69, "{run}");
    assert!(run.stdout.contains(" 80 ports checked,"), "{run}");
    assert!(run.stdout.contains("## Summary: 38 nodes checked,"), "{run}");
}

#[test]
fn a_rule_for_other_counters_does_not_account_for_a_ports_link_downs() {
    let lab = small_lab();
    lab.inject("leaf001", 3, "LinkDownedCounter", 2);
    for (counter, is_known) in [("PortXmitDiscards", false), ("LinkDownedCounter", true)] {
        lab.write("known", format!("leaf001:3 {counter}"));
        let run = live(&lab, "--ignore known --format prometheus").run().exits(0);
        let is_accounted = |line: &str| {
            line.starts_with("ibsweep_port_accounted") && line.contains(r#"node="leaf001""#)
        };
        assert_eq!(run.stdout.lines().any(is_accounted), is_known, "{counter}");
    }
}
