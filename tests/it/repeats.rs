//! Scans that confirm the topology of a saved one.

use serde_json::Value;

use crate::support::{Lab, Run, items, topology};

const AGAIN: [&str; 3] = ["--since=last", "--save=last", "--format=json"];

fn again(lab: &Lab, more: &[&str]) -> Run {
    lab.ibsweep(&[&AGAIN, more].concat()).run()
}

fn links(report: &Value) -> Vec<String> {
    let ports = items(&report["nodes"])
        .iter()
        .flat_map(|node| items(&node["ports"]).iter().map(move |it| (node, it)));
    ports
        .map(|(node, it)| {
            format!("{} {} {} {} {}", node["name"], it["port"], it["state"], it["peer"], it["lid"])
        })
        .collect()
}

#[test]
fn a_repeat_confirms_until_the_period_has_passed_and_finds_what_a_discovery_does() {
    let lab = Lab::wide(&topology::small());
    lab.make_busy();
    let first = again(&lab, &[]).exits(0);
    for flags in [&[][..], &["-k"], &[]] {
        let run = again(&lab, flags).exits(0);
        assert_eq!(
            (&run.json()["source"], &run.json()["discovered"]),
            (&"confirmed".into(), &first.json()["started"])
        );
        assert!(flags == ["-k"] || run.requests.len() * 4 < first.requests.len() * 3, "{run}");
    }
    for period in ["--rediscover=0", "--rediscover=0.01"] {
        assert_eq!(again(&lab, &[period]).exits(0).json()["source"], "discovery");
    }
    // Neither change moves a counter here.
    for line in [
        r#"Unlink "leaf001"[2]"#,
        r#"Unlink "leaf002"[3]"#,
        r#"Link "leaf002"[3] "node00009 mlx5_0"[1]"#,
    ] {
        lab.console(line);
    }
    let whole = || lab.ibsweep(&["--format=json"]).run();
    crate::support::wait_until("the manager has set up the new link", || whole().status == 0);
    let (confirmed, whole) = (again(&lab, &[]).exits(1).json(), whole().json());
    assert_eq!((&confirmed["source"], links(&confirmed)), (&"confirmed".into(), links(&whole)));
}

#[test]
fn one_host_takes_a_few_requests_and_a_discovery_only_after_a_link_went_down() {
    let lab = Lab::wide(&topology::small());
    again(&lab, &[]).exits(0);
    let run = again(&lab, &["--only=node00020"]).exits(0);
    assert!(run.requests.len() < 20 && run.json()["source"] == "confirmed", "{run}");
    let run = lab.ibsweep(&["link", "node00020", "--since=last"]).run().exits(0);
    assert!(run.requests.len() < 20 && run.stdout.contains("links confirmed"), "{run}");
    lab.inject("leaf002", 5, "LinkDownedCounter", 1);
    assert_eq!(again(&lab, &["--only=node00020"]).json()["source"], "discovery");
    assert_eq!(again(&lab, &[]).json()["source"], "confirmed");
}

#[test]
fn hosts_that_go_deaf_are_gaps_in_every_scan_until_they_answer() {
    let lab = Lab::wide(&topology::small());
    again(&lab, &[]).exits(0);
    for _ in 0..2 {
        let run =
            lab.ibsweep(&[&AGAIN[..], &["-t50"]].concat()).wire("DEAF_EVERY", 4).run().exits(3);
        let report = run.json();
        assert_eq!(
            (items(&report["problems"]).len(), items(&report["nodes"]).len()),
            (8, 30),
            "{run}"
        );
    }
    let report = again(&lab, &[]).exits(0).json();
    assert_eq!((&report["source"], items(&report["nodes"]).len()), (&"confirmed".into(), 38));
}
