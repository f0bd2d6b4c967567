//! What was asked for is checked, or the run says that it was not.

use serde_json::json;

use super::{
    DROPS, HOST, SYMBOLS, findings, findings_named_by, live, offline, record_topology, saved,
    small_lab,
};
use crate::monitor::http::Server;
use crate::support::{assert_says, ibsweep, items, json_node, json_port, words};

const PHYSICAL_LIMITS: &str =
    "--threshold PortRcvErrors=1000 --threshold PortLocalPhysicalErrors=10";

#[test]
fn a_named_host_is_judged_by_both_ends_of_its_cable() {
    let lab = small_lab();
    lab.inject("leaf001", 3, SYMBOLS, 60_000);
    lab.inject("leaf001", 4, SYMBOLS, 60_000);
    let whole = live(&lab, "--format json").run().exits(1).json();
    let report = live(&lab, "--only node00010 --format json").run().exits(1).json();
    assert_eq!(findings_named_by(&report, &whole), ["critical link-errors leaf001:3 node00010:1"]);

    let ([near], [far]) = (items(&report["nodes"]), items(&report["far_ends"])) else {
        panic!("{report}")
    };
    assert_eq!([&near["name"], &far["name"]], [HOST, "leaf001"]);
    let [port] = items(&far["ports"]) else { panic!("{far}") };
    assert_eq!((&port["port"], &port["judged"]), (&json!(3), &json!(true)));
    assert_eq!(port["counters"][SYMBOLS], 60_000);
}

#[test]
fn a_far_end_is_neither_cleared_nor_read_for_the_legacy_format() {
    let lab = small_lab();
    lab.inject("leaf001", 3, SYMBOLS, 60_000);
    let legacy = live(&lab, "--only node00010 --format legacy").run().exits(0);
    let mut read: Vec<_> =
        legacy.requests.iter().filter(|it| it.is_performance()).map(|it| it.lid).collect();
    read.dedup();
    assert_eq!(read, [lab.lid(HOST, 1)]);

    lab.inject(HOST, 1, SYMBOLS, 7);
    live(&lab, "--only node00010 -k").run().exits(1);
    assert_eq!(lab.perfquery(&[], HOST, 1)[SYMBOLS], 0);
    assert_eq!(lab.perfquery(&[], "leaf001", 3)[SYMBOLS], 60_000);
}

#[test]
fn a_named_target_that_another_flag_excludes_is_an_error() {
    let lab = small_lab();
    lab.inject("leaf001", 3, SYMBOLS, 60_000);
    let whole = live(&lab, "--save s.json --format json").run().exits(1).json();
    let guid = json_port(&whole, HOST, 1)["guid"].as_str().unwrap();
    for flags in [
        "--only leaf001:3 --ca",
        "--only leaf001 --router",
        "--only node00010 --switch",
        "--only leaf001 --only node00000 --ca",
        &format!("-G {guid} --switch"),
    ] {
        assert_eq!(live(&lab, flags).run().exits(2).stdout, "");
        offline(&lab, &format!("show s.json {flags}")).run().exits(2);
    }
    // A pattern keeps those of its nodes that the flag allows.
    live(&lab, "--only *001* --switch").run().exits(1);
}

#[test]
fn a_limit_on_a_detail_counter_has_it_read() {
    let lab = small_lab();
    lab.inject("leaf001", 3, "PortRcvErrors", 500);
    lab.inject("leaf001", 3, "PortRcvErrorDetails.PortLocalPhysicalErrors", 500);
    let report = live(&lab, PHYSICAL_LIMITS).arg("--format=json").run().exits(1).json();
    let port = json_port(&report, "leaf001", 3);
    assert_eq!(port["counters"]["PortLocalPhysicalErrors"], 500);
    assert_eq!(port["exceeded"], json!(["PortLocalPhysicalErrors"]));
}

#[test]
fn a_limit_on_an_fec_counter_has_it_read() {
    let demo = || ibsweep(&words("--demo --only leaf01:1 --format json"));
    demo().run().exits(0);
    let report = demo().arg("--threshold=PortFECCorrectableBlockCtr=1").run().exits(1).json();
    assert_eq!(json_port(&report, "leaf01", 1)["exceeded"], json!(["PortFECCorrectableBlockCtr"]));
}

#[test]
fn a_silent_read_of_a_limited_counter_makes_the_scan_incomplete() {
    let lab = small_lab();
    lab.inject(HOST, 1, "PortXmitDiscards", 500);
    // The simulator drops only attribute 22, which is PortXmitDiscardDetails.
    lab.console(&format!(r#"Error "{HOST}"[1] 100 22"#));
    let scan = || live(&lab, "--threshold PortXmitDiscards=1000 --format json");
    scan().run().exits(0);
    let report = scan().arg("--threshold=PortInactiveDiscards=10").run().exits(3).json();
    assert_eq!(json_port(&report, HOST, 1)["counters"]["PortXmitDiscards"], 500);
    let [problem] = items(&report["problems"]) else { panic!("{}", report["problems"]) };
    assert_eq!(problem["guid"], json_node(&report, HOST)["guid"]);
}

#[test]
fn a_limit_on_a_counter_that_no_port_offers_gives_a_warning() {
    let run = live(&small_lab(), "--threshold PortFECUncorrectableBlockCtr=0").run().exits(0);
    assert_says(&run, "no port in scope offers PortFECUncorrectableBlockCtr");
}

#[test]
fn a_limit_on_a_counter_that_a_saved_scan_did_not_read_is_incomplete() {
    let lab = small_lab();
    lab.inject("leaf001", 3, "PortRcvErrors", 500);
    lab.inject("leaf001", 3, "PortRcvErrorDetails.PortLocalPhysicalErrors", 500);
    live(&lab, "--threshold PortRcvErrors=1000 --save without").run().exits(0);
    live(&lab, &format!("{PHYSICAL_LIMITS} --save with")).run().exits(1);

    offline(&lab, &format!("show with {PHYSICAL_LIMITS}")).run().exits(1);
    let run = offline(&lab, &format!("show without {PHYSICAL_LIMITS}")).run().exits(3);
    assert_says(&run, "PortLocalPhysicalErrors was not checked");
    let run = offline(&lab, "show with --threshold PortFECUncorrectableBlockCtr=0").run().exits(3);
    assert_says(&run, "PortFECUncorrectableBlockCtr was not checked");
}

#[test]
fn links_are_compared_with_the_fabric_and_not_with_a_cache() {
    let mut lab = small_lab();
    record_topology(&lab);
    live(&lab, "--save s.json").run().exits(0);
    lab.console(r#"Unlink "leaf001"[9]"#);
    // This waits for routes round the gap. Packets that met it before then count as dropped.
    lab.restart_subnet_manager();
    for flags in ["--expect good.net", "--since s.json"] {
        let line = format!("--load-cache cache {flags} -s {DROPS} --format json");
        let run = live(&lab, &line).run().exits(1);
        assert_says(&run, "--load-cache is not used");
        assert_eq!(findings(&run.json()), ["critical link-missing spine000:2 leaf001:9"]);
    }
}

#[test]
fn a_named_node_that_died_is_missing_in_scan_watch_and_serve() {
    let lab = small_lab();
    record_topology(&lab);
    let whole = live(&lab, "--format json").run().exits(0).json();
    lab.write(
        "names",
        format!("{} \"rack7\"\n", json_node(&whole, HOST)["guid"].as_str().unwrap()),
    );
    lab.console(r#"Unlink "leaf001"[3]"#);
    for target in ["--only node00010", "--only rack7 --node-name-map names"] {
        let program = |command| live(&lab, &format!("{command} {target} --expect good.net"));
        let scan = program("scan --format json").run().exits(1).json();
        let watch = program("watch --count 1 --format json").run().exits(1).json();
        let server = Server::start(program("serve --interval 3600"));
        let serve = serde_json::from_slice(&server.get("/scan.json").body).unwrap();
        for report in [scan, watch, serve] {
            let found = findings_named_by(&report, &whole);
            assert_eq!(found, ["warning link-missing leaf001:3 node00010:1"], "{target}");
        }
    }
}

#[test]
fn a_dead_subnet_manager_is_a_warning_but_one_that_ignores_the_path_table_is_not() {
    let mut lab = small_lab();
    let busy = live(&lab, "--format json").wire("MUTE_SA_TABLES", 1).run().exits(0);
    assert!(busy.requests.iter().any(|request| request.lost), "{busy}");
    assert_eq!(busy.json()["findings"], json!([]));

    lab.kill_subnet_manager();
    let report = live(&lab, "--save s.json --format json").run().exits(1).json();
    assert_eq!(findings(&report), ["warning subnet-manager"]);
    assert_eq!(offline(&lab, "show s.json --format json").run().exits(1).json(), report);

    // A run that does not ask the manager cannot tell that it is back.
    let unasked = live(&lab, "--skip-sl --since s.json --save s.json --alert open").run().exits(1);
    for run in [unasked, offline(&lab, "show s.json --alert open").run().exits(1)] {
        assert!(run.stdout.contains("subnet-manager") && !run.stdout.contains("resolved"), "{run}");
    }
}

#[test]
fn what_a_later_release_saved_is_passed_over_with_a_warning() {
    let lab = small_lab();
    lab.inject("leaf001", 3, SYMBOLS, 500);
    live(&lab, "--save s.json").run().exits(1);
    let mut scan = saved(&lab, "s.json");
    let expected = findings(&scan);
    scan["nodes"][0]["ports"][0]["counters"]["LaterCounter"] = 9.into();
    scan["nodes"][0]["ports"][0]["later_port_field"] = json!({"of": ["any", "shape"]});
    scan["findings"][0]["kind"] = "later-kind".into();
    scan["later_field"] = true.into();
    lab.write("later.json", scan.to_string());

    let shown = offline(&lab, "show later.json --format json").run().exits(1);
    assert_eq!(findings(&shown.json()), expected);
    let compared = offline(&lab, "diff later.json s.json").run().exits(0);
    let since = live(&lab, "--since later.json").run().exits(0);
    let link = lab.ibsweep(&["link", "leaf000:1", "--since", "later.json"]).run().exits(0);
    for run in [shown, compared, since, link] {
        for text in ["passed over", "LaterCounter", "later_port_field", "later-kind", "later_field"]
        {
            assert_says(&run, text);
        }
    }
}
