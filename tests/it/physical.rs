//! `--phy`, over the real libibumad.

use serde_json::{Value, json};

use crate::support::registers::{Chassis, End};
use crate::support::{Lab, Run, ibsweep, items, json_node, json_port, topology, words};

const HOST: &str = "node02 mlx5_0";
const VENDOR_CLASS: u8 = 0x0A;

/// `leaf0` port 2 leads to [`HOST`], and port 7 to `spine0` port 2.
fn lab() -> Lab {
    let lab = Lab::wide(&topology::rails());
    lab.add_registers();
    lab
}

fn run(lab: &Lab, flags: &str) -> Run {
    lab.ibsweep(&words(flags)).arg("--format=json").run()
}

/// Each finding as one line.
fn findings(run: &Run) -> Vec<String> {
    let line = |it: &Value| {
        ["severity", "kind", "summary", "action"].map(|key| it[key].as_str().unwrap()).join(" ")
    };
    // One host of this subnet has a single adapter, which is no matter of the physical layer.
    let report = run.json();
    items(&report["findings"]).iter().filter(|it| it["kind"] != "asymmetry").map(line).collect()
}

#[track_caller]
fn assert_found(run: &Run, expected: &[&str]) {
    let found = findings(run);
    let fits = |(line, parts): (&String, &&str)| parts.split('|').all(|part| line.contains(part));
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(fits),
        "{expected:?}: {found:#?}"
    );
}

#[test]
fn every_kind_of_device_gives_the_same_values_and_only_when_asked() {
    let lab = lab();
    assert!(
        run(&lab, "--details --fec").exits(0).requests.iter().all(|it| it.class != VENDOR_CLASS)
    );
    lab.set_quirk("leaf1", "local-ports-only", b"");
    lab.set_quirk("spine1", "dbm-only", b"");
    let end = End {
        rx_dbm: [1.0, -3.0, 0.0, 2.0],
        effective_errors: 900,
        serial: "X7",
        ..End::default()
    };
    let places = [("leaf0", 1), ("leaf0", 2), ("leaf1", 3), ("leaf1", 4), ("spine1", 2), (HOST, 1)];
    places.iter().for_each(|&(node, port)| lab.set_end(node, port, end.clone()));
    lab.set_end("spine0", 2, End { is_copper: true, ..End::default() });

    let run = run(&lab, "--phy --save s.json").exits(0);
    assert_eq!((findings(&run), &*run.stderr), (vec![], ""));
    assert!(
        run.requests
            .iter()
            .filter(|it| it.class == VENDOR_CLASS)
            .all(|it| it.method == 1 && it.at_node == 1)
    );
    let report = run.json();
    for (node, port) in places {
        let (phy, module) =
            ["phy", "module"].map(|key| &json_port(&report, node, port)[key]).into();
        assert_eq!(
            (&module["rx_dbm"], &module["serial_number"]),
            (&json!([1.0, -3.0, 0.0, 2.0]), &json!("X7")),
            "{node}"
        );
        assert_eq!(
            (&phy["raw_ber"], &phy["effective_errors"], &phy["symbol_ber"]),
            (&json!(1e-9), &json!(900), &json!(0.0))
        );
    }
    let copper = &json_port(&report, "spine0", 2)["module"];
    assert_eq!(
        (&copper["medium"], &copper["metres"], copper.get("celsius")),
        (&json!("copper"), &json!(1.5), None)
    );
    let node = json_node(&report, HOST);
    assert_eq!(
        (&node["firmware"], &node["uptime_seconds"]),
        (&json!("28.40.1024"), &json!(1_000_000))
    );
    assert_eq!(self::run(&lab, "show s.json").exits(0).json()["nodes"], report["nodes"]);
}

#[test]
fn a_run_that_does_not_read_a_module_or_firmware_does_not_end_a_finding_on_it() {
    let lab = lab();
    let cron = |flags: &str| {
        let flags = format!("--since s.json --save s.json --fail-on info {flags}");
        let report = run(&lab, &flags).json();
        let kinds =
            |list| Vec::from_iter(items(&report[list]).iter().map(|it| it["kind"].to_string()));
        [kinds("findings"), kinds("open")].concat().join(" ")
    };
    lab.set_end("leaf0", 2, End { celsius: 90, ..End::default() });
    lab.set_device("node03 mlx5_0", 1_000_000, 1000);
    let raised = cron("--phy");
    assert!(raised.contains("module") && raised.contains("firmware-mix"), "{raised}");
    for change in ["Unlink", "ReLink"] {
        lab.console(&format!("{change} \"leaf0\"[2]"));
        let open = cron("");
        assert!(open.contains("module") && open.contains("firmware-mix"), "{change}: {open}");
    }
}

#[test]
fn each_fault_gets_its_finding_and_names_the_part() {
    let (lab, good) = (lab(), End::default);
    let weak = [1.0, -9.0, 0.5, 2.0];
    for (near, far, flags, expected) in [
        (End { effective_errors: 40_000, ..good() }, good(), "", &[][..]),
        (
            End { symbol_errors: 1530, ..good() },
            good(),
            "",
            &[
                "critical link-ber symbol bit error rate 1.0e-13 (1,530 errors in 10.0 h; the limit is 1e-14)",
            ],
        ),
        (
            End { effective_errors: 3_000_000, ..good() },
            good(),
            "",
            &["warning link-ber effective"],
        ),
        (
            End { raw_errors: [1, 2, 3, 400_000_000_000], ..good() },
            good(),
            "",
            &["warning link-ber raw|on lane 3|serial number SN0000"],
        ),
        (End { raw_errors: [8_000_000_000; 4], ..good() }, good(), "", &[]),
        (
            End { raw_errors: [8_000_000_000; 4], is_copper: true, ..good() },
            End { is_copper: true, ..good() },
            "",
            &["limit is 1e-6)|swap the cable"],
        ),
        (End { histogram: [9; 8], effective_errors: 900, ..good() }, good(), "", &[]),
        (
            End { histogram: [9; 8], ..good() },
            good(),
            "--threshold FECMargin=1",
            &["warning link-ber|needed 7 of the 7"],
        ),
        (
            End { status: 15, ..good() },
            good(),
            "",
            &["warning link-ber the firmware warns: the signal is too poor"],
        ),
        (
            End { effective_errors: 16_000_000, ..good() },
            good(),
            "",
            &["critical link-ber effective bit error rate 1.0e-9"],
        ),
        (
            End { raw_errors: [50_000_000_000; 4], ..good() },
            End { effective_errors: 8_000_000, ..good() },
            "",
            &["warning link-ber effective bit error rate 5.2e-10"],
        ),
        (
            End { histogram: [9, 9, 9, 9, 9, 9, 2, 0], fec: 9, ..good() },
            good(),
            "",
            &["warning link-ber|needed 6 of the 7"],
        ),
        (
            End { celsius: 83, ..good() },
            good(),
            "",
            &["warning module ModuleTemperature is 83 C, above the module's limit of 80 C"],
        ),
        (
            End { celsius: -10, ..good() },
            good(),
            "",
            &["below the module's limit|neighbours are warmer"],
        ),
        (
            End { rx_dbm: weak, ..good() },
            good(),
            "",
            &["module RxPower on lane 1 is -9 dBm|swap the fibre"],
        ),
        (
            End { rx_dbm: weak, ..good() },
            End { tx_dbm: weak, serial: "FAR", ..good() },
            "",
            &["Swap the module at node02 mlx5_0 port 1 (serial number FAR)"],
        ),
        (
            End { rx_dbm: weak, symbol_errors: 1530, ..good() },
            good(),
            "",
            &["link-ber|swap the fibre", "module|swap the fibre"],
        ),
        (
            End { celsius: 76, ..good() },
            good(),
            "--threshold ModuleTemperature=75",
            &["the limit that was set of 75 C"],
        ),
        (End { celsius: 76, ..good() }, good(), "--threshold ModuleTemperature[switch]=75", &[]),
        (
            End { celsius: 76, ..good() },
            good(),
            "--threshold ModuleTemperature[host,NDR,optical]=75",
            &["module"],
        ),
        (End { symbol_errors: 1530, ..good() }, good(), "--threshold SymbolBER=1e-12", &[]),
        (
            End { symbol_errors: 20, ..good() },
            good(),
            "--threshold SymbolBER=1e-15",
            &["warning link-ber"],
        ),
        (
            good(),
            good(),
            "--only leaf0:2 --threshold ChipTemperature=50",
            &["chip is at 52 C", "chip"],
        ),
    ] {
        lab.set_end("leaf0", 2, near);
        lab.set_end(HOST, 1, far);
        let run = run(&lab, if flags.is_empty() { "--phy" } else { flags })
            .exits((!expected.is_empty()).into());
        assert_found(&run, expected);
        // The findings on one cable make one incident. A hot chip is no matter of the cable.
        if !flags.contains("Chip") {
            let report = run.json();
            let incidents =
                items(&report["incidents"]).iter().filter(|it| it["kind"] != "asymmetry");
            assert_eq!(incidents.count(), expected.len().min(1), "{run}");
        }
    }
}

#[test]
fn a_known_cable_does_not_hide_a_hot_chip_and_a_known_node_does() {
    let lab = lab();
    for (rule, is_found) in [("leaf0:1", true), ("leaf0", false)] {
        lab.write("known", rule);
        lab.set_chassis("leaf0", Chassis { celsius: 70, ..Chassis::default() });
        let run = run(&lab, "--only leaf0 --ignore known --threshold ChipTemperature=60");
        assert_eq!(findings(&run.exits(is_found.into())).len(), usize::from(is_found));
    }
}

#[test]
fn a_saved_scan_that_lacks_what_link_is_asked_for_is_incomplete() {
    let lab = lab();
    run(&lab, "--save plain.json").exits(0);
    run(&lab, "--phy --save phy.json").exits(0);
    for (flags, status) in [("plain.json --phy", 3), ("phy.json --phy", 0), ("phy.json --fec", 3)] {
        lab.ibsweep(&words(&format!("link leaf0:2 --scan {flags}"))).run().exits(status);
    }
}

#[test]
fn a_limit_for_a_medium_that_no_port_tells_is_named() {
    let run = run(&Lab::wide(&topology::rails()), "--threshold SymbolErrorCounter[optical]=10");
    assert!(run.stderr.contains("SymbolErrorCounter[optical]=10 checks nothing"), "{run}");
}

#[test]
fn with_a_baseline_the_rate_is_that_of_the_interval_even_after_a_run_without_phy() {
    let lab = lab();
    let cron = |flags| run(&lab, &format!("--since s.json --save s.json {flags}"));
    lab.set_end("leaf0", 2, End { symbol_errors: 1530, ..End::default() });
    cron("--phy").exits(1);
    lab.set_end("leaf0", 2, End { seconds: 36_060, symbol_errors: 1530, ..End::default() });
    cron("--phy --alert open").exits(0);
    cron("").exits(0);
    lab.set_end("leaf0", 2, End { seconds: 36_120, symbol_errors: 1581, ..End::default() });
    let interval = "4.3e-13 (51 errors in 5 min";
    assert_found(&cron("--phy").exits(1), &[interval]);
    assert_found(&run(&lab, "show s.json").exits(1), &[interval]);
    cron("--alert open").exits(1);
    let unchecked = run(&lab, "show s.json --threshold RawBER=1e-6").exits(3);
    assert!(unchecked.stderr.contains("scan with --phy"), "{unchecked}");
}

#[test]
fn uptime_and_the_last_reason_tell_a_flap_from_a_reboot() {
    let lab = lab();
    run(&lab, "--save s.json").exits(0);
    lab.inject("leaf0", 2, "LinkDownedCounter", 1);
    assert_found(&run(&lab, "--since s.json"), &["info link-downed"]);
    assert_found(&run(&lab, "--since s.json --phy"), &["warning link-flapping"]);
    lab.set_end("leaf0", 2, End { down_reason: 22, ..End::default() });
    assert_found(&run(&lab, "--since s.json --phy"), &["info link-downed|a management command"]);
    lab.set_end("leaf0", 2, End { down_reason: 2, ..End::default() });
    lab.inject(HOST, 1, "LinkDownedCounter", 1);
    assert_found(&run(&lab, "--since s.json --phy"), &["link-flapping|too many bit errors"]);
    lab.set_device(HOST, 0, 1000);
    let expected = ["info firmware-mix has firmware 28.40.1000; 12 of 13", "info link-downed"];
    assert_found(&run(&lab, "--since s.json --phy").exits(0), &expected);
}

#[test]
fn what_cannot_be_read_or_believed_is_reported_and_not_judged() {
    let lab = lab();
    lab.set_end("leaf0", 2, End { speed: 0x40, celsius: 99, ..End::default() });
    let implausible = run(&lab, "--phy").exits(3);
    assert!(
        implausible.stderr.contains("leaf0 port 2") && findings(&implausible).is_empty(),
        "{implausible}"
    );
    assert!(json_port(&implausible.json(), "leaf0", 1).get("phy").is_some());

    lab.set_end("leaf0", 2, End::default());
    lab.set_quirk("spine1", "key", &0x1234_u64.to_be_bytes());
    let silent = run(&lab, "--phy -t 100").exits(3);
    assert!(silent.stderr.contains("give --keys"), "{silent}");
    let guid = json_node(&silent.json(), "spine1")["guid"].clone();
    lab.write("guid2vskey", format!("{} 0x1234\n", guid.as_str().unwrap()));
    run(&lab, "--phy --keys .").exits(0);

    lab.set_end("leaf0", 7, End { status: 1030, ..End::default() });
    lab.console("Unlink \"leaf0\"[7]");
    assert_found(
        &run(&lab, "--phy --keys . --only leaf0:7"),
        &["module the port is down: the module has shut down from heat"],
    );
}

#[test]
fn every_report_shows_the_values_and_a_module_s_text_stays_text() {
    let lab = lab();
    lab.set_end("leaf0", 2, End { serial: "=<b>\"\u{1b}[2J", celsius: 83, ..End::default() });
    run(&lab, "--phy --save s.json").exits(1);
    for (flags, text) in [
        ("show s.json", r#"serial number =<b>"\u{1b}[2J"#),
        ("link leaf0:2 --scan s.json", "ModuleTemperature: 83 C"),
        ("show s.json --format csv", r#","'=<b>""\u{1b}[2J","#),
        ("show s.json --format html", "83 C"),
        ("show s.json --format prometheus", r#"peer="node02 mlx5_0",lane="3"} 0.0074"#),
    ] {
        let run = lab.ibsweep(&words(flags)).run().exits(1);
        assert!(run.stdout.contains(text) && !run.stdout.contains('\u{1b}'), "{run}");
        assert!(!flags.ends_with("html") || !run.stdout.contains("=<b>"));
    }
}

#[test]
fn the_demo_has_a_cable_that_only_phy_finds() {
    let names_it = |flags: &[&str]| ibsweep(flags).run().exits(1).stdout.contains("leaf01 port 35");
    assert!(!names_it(&["--demo", "--all"]) && names_it(&["--demo", "--phy"]));
}

#[test]
fn a_fan_a_supply_and_a_hot_chip_are_found_and_a_switch_that_reports_none_is_healthy() {
    let (lab, good) = (lab(), Chassis::default);
    for (chassis, expected) in [
        (Chassis { rpm: Vec::new(), supplies: [0; 2], celsius: 101 }, &[][..]),
        (
            Chassis { celsius: 115, ..good() },
            &["critical chassis|115 C, above its own limit of 105 C"],
        ),
        (
            Chassis { rpm: [&[6000, 0, 900][..], &[6000; 11]].concat(), ..good() },
            &["warning chassis fan 2 has stopped; fan 3 is too slow at 900 rpm"],
        ),
        (
            Chassis { rpm: vec![6000; 12], ..good() },
            &["warning chassis fan 13 is missing; fan 14 is missing"],
        ),
        (
            Chassis { supplies: [0x5000_0010, 0x5000_0000], ..good() },
            &["supply 2 gives no power|0x50000000"],
        ),
        (Chassis { supplies: [0, 0x5000_0010], ..good() }, &["supply 1 is absent"]),
    ] {
        lab.set_chassis("leaf1", chassis);
        assert_found(&run(&lab, "--phy").exits((!expected.is_empty()).into()), expected);
    }
    let report = run(&lab, "--phy --save s.json").json();
    assert_eq!(
        report["findings"][0]["evidence"],
        json!(["part number EX-NDR-64, serial number SW1234"])
    );
    let metrics = lab.ibsweep(&words("show s.json --format prometheus")).run().stdout;
    for sample in [
        "node=\"leaf1\",supply=\"1\"} 0",
        "node=\"leaf0\",fan=\"2\"} 5950",
        "serial_number=\"SW1234\"",
    ] {
        assert!(metrics.contains(sample), "{sample}");
    }
    run(&lab, "--since s.json --save s.json").exits(1);
    lab.set_chassis("leaf1", good());
    run(&lab, "--since s.json --save s.json --phy").exits(0);
}

#[test]
fn a_missing_fan_stays_open_after_a_scan_of_its_switch_alone() {
    let lab = lab();
    lab.set_chassis("leaf1", Chassis { rpm: vec![6000; 12], ..Chassis::default() });
    run(&lab, "--phy --save s.json").exits(1);
    run(&lab, "--phy --save s.json --only leaf1").exits(1);
    lab.set_chassis("leaf1", Chassis::default());
    run(&lab, "--phy --save s.json").exits(0);
}

#[test]
fn the_hot_modules_of_one_switch_are_one_incident_with_its_fan() {
    let lab = lab();
    (1..=8).for_each(|port| lab.set_end("leaf0", port, End { celsius: 85, ..End::default() }));
    for rpm in [6000, 0] {
        lab.set_chassis(
            "leaf0",
            Chassis { rpm: [&[rpm][..], &[6000; 13]].concat(), ..Chassis::default() },
        );
        let report = run(&lab, "--phy").exits(1).json();
        let [incident, _asymmetry] = items(&report["incidents"]) else { panic!("{report}") };
        assert_eq!(incident["kind"], "switch-hot");
        assert_eq!(items(&incident["findings"]).len(), 8 + usize::from(rpm == 0));
    }
}

#[test]
fn the_firmware_is_heard_on_a_port_that_is_down() {
    let lab = lab();
    lab.console("Unlink \"leaf0\"[7]");
    for (status, expected) in [(57, &[][..]), (15, &["the port is down: the signal is too poor"])] {
        lab.set_end("leaf0", 7, End { status, ..End::default() });
        assert_found(&run(&lab, "--phy"), expected);
    }
}

#[test]
fn a_repeat_asks_only_for_what_can_have_changed() {
    let lab = lab();
    lab.set_quirk("leaf1", "local-ports-only", b"");
    let cron = || run(&lab, "--phy --since s.json --save s.json");
    let vendor = |run: &Run| {
        run.requests
            .iter()
            .filter(|it| it.class == VENDOR_CLASS && it.lid == lab.lid(HOST, 1))
            .count()
    };
    let first = cron();
    let later = End {
        seconds: 40_000,
        raw_errors: [6_000_000; 4],
        histogram: [1 << 41, 1 << 25, 9000, 200, 4, 0, 0, 0],
        celsius: 60,
        ..End::default()
    };
    [("leaf1", 2), ("leaf0", 2), (HOST, 1)]
        .into_iter()
        .for_each(|(node, port)| lab.set_end(node, port, later.clone()));
    let (repeat, whole) = (cron().exits(0), run(&lab, "--phy").json());
    assert_eq!([vendor(&first), vendor(&repeat)], [10, 6]);
    for (node, port) in [("leaf1", 2), ("leaf0", 2), ("leaf0", 3), (HOST, 1)] {
        let mut quick = json_port(&repeat.json(), node, port).clone();
        quick["phy"].as_object_mut().unwrap().remove("deltas");
        assert!(
            ["phy", "module"].iter().all(|&key| quick[key] == json_port(&whole, node, port)[key]),
            "{quick}"
        );
    }
    lab.inject(HOST, 1, "LinkDownedCounter", 1);
    lab.set_end(HOST, 1, End { down_reason: 23, ..later });
    assert_eq!(json_port(&cron().json(), HOST, 1)["phy"]["down_reason"], "the cable was pulled");
}
