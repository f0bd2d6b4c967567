//! `ibsweep repair` and `ibsweep cables`, and the next step that follows from them.

use serde_json::{Value, json};

use super::{Site, assert_has};
use crate::support::registers::End;
use crate::support::{Lab, items, json_node, topology};

impl Site {
    /// Both ends of the cable at this port of `leaf0` count link-downs.
    fn pull(&self, port: u8, times: u64) {
        self.0.inject("leaf0", port, "LinkDownedCounter", times);
        self.0.inject(&format!("node0{port} mlx5_0"), 1, "LinkDownedCounter", times);
    }

    /// The findings and open ones of a scan that are a warning or worse.
    fn faults(&self, minute: i64, flags: &str) -> Vec<Value> {
        let report = self.at(minute, &format!("--format json {flags}")).run().json();
        let all = items(&report["findings"]).iter().chain(items(&report["open"]));
        all.filter(|it| it["severity"] != "info").cloned().collect()
    }

    /// The one fault that a scan finds after errors at this port of `leaf0`.
    fn fault_after_errors(&self, minute: i64, port: u8) -> Value {
        self.0.inject("leaf0", port, "PortRcvErrors", 50_000);
        let [fault] = &self.faults(minute, "")[..] else { panic!("not one fault") };
        fault.clone()
    }

    /// Does and records some work on the cable at a port of `leaf0`, and sees a clean scan after it.
    fn repair(&self, minute: i64, port: u8, work: &str) {
        self.pull(port, 2);
        self.at(minute, &format!("repair leaf0:{port} --did {work}")).run().exits(0);
        assert_eq!(self.faults(minute + 5, ""), [Value::Null; 0]);
    }
}

fn text<'a>(finding: &'a Value, key: &str) -> &'a str {
    finding[key].as_str().unwrap()
}

#[test]
fn the_next_step_moves_on_until_the_errors_follow_the_cable() {
    let site = Site::new().with_store();
    let first = site.fault_after_errors(60, 2);
    assert_eq!((first.get("suspect"), first.get("episode")), (None, None));
    let check = |minute| {
        site.at(minute, "show --save shared.json").run();
        site.at(minute, "check --sysfs sys --host node02 --scan shared.json").run()
    };
    check(61).exits(1);

    // The fault goes on until the repair, and the next scan reads those errors too.
    site.0.inject("leaf0", 2, "PortRcvErrors", 4000);
    site.pull(2, 3);
    let run = site.at(65, "repair node02:1 --did reseat").run();
    assert_has(&run.exits(2).stderr, &["names more than one port"]);
    let run = site.at(65, "repair leaf0:2 --did reseat --note T-17").run().exits(0);
    assert_has(&run.stdout, &["leaf0 port 2 <-> node02", "Closed: 1 finding"]);
    assert!(run.requests.is_empty());
    check(66).exits(3);
    site.at(70, "").run().exits(0);
    check(71).exits(0);

    let relapse = site.fault_after_errors(120, 2);
    assert_eq!((relapse.get("suspect"), &relapse["episode"]), (None, &json!(2)));
    assert_has(text(&relapse, "cause"), &["came back after the cable was reseated (T-17)"]);
    assert_has(text(&relapse, "action"), &["Swap this cable with a neighbour or a spare"]);
    assert_has(&site.at(121, "show").run().stdout, &["a relapse, episode 2"]);

    site.pull(3, 2);
    site.repair(130, 2, "swap --with leaf0:3");
    let moved = site.fault_after_errors(200, 3);
    assert_eq!((text(&moved, "suspect"), text(&moved, "action")), ("cable", "Replace the cable."));
    assert_has(text(&moved, "cause"), &["followed the cable here"]);
    site.repair(210, 3, "replace-cable");

    let order = site.at(220, "link leaf0:2").run().exits(0).stdout;
    assert_has(&order, &["tried", "reseated (T-17)", "were swapped"]);
    let cables = site.at(221, "cables --format json").run().exits(0).json();
    let [worst, other] = items(&cables["cables"]) else { panic!("{cables}") };
    let row = |it: &Value| {
        json!([it["errors"], it["falls"], it["episodes"], items(&it["repairs"]).len()])
    };
    assert_eq!([row(worst), row(other)], [json!([104_000, 5, 2, 2]), json!([50_000, 4, 1, 2])]);
    assert_eq!((&cables["replaced"], text(other, "trend")), (&json!(1), "quiet"));
    assert_has(
        &site.at(3000, "cables").run().stdout,
        &["2 cables had errors", "104,000", "replace-cable"],
    );
    assert_eq!(site.at(3000, "cables --format csv").run().stdout.lines().count(), 3);
    assert_has(&site.at(222, "history").run().stdout, &["repair: the cable was replaced"]);
}

#[test]
fn errors_that_stay_blame_a_port_and_not_the_cable() {
    let site = Site::new().with_store();
    site.fault_after_errors(60, 2);
    site.pull(3, 2);
    site.repair(70, 2, "swap --with leaf0:3");
    let stayed = site.fault_after_errors(120, 2);
    assert_eq!((text(&stayed, "suspect"), &stayed["suspect_at"]), ("port", &stayed["ends"][0]));
    assert_has(
        text(&stayed, "action"),
        &["Leave the cable alone", "node02 mlx5_0 port 1 is at fault"],
    );

    site.repair(130, 2, "replace-device");
    let again = site.fault_after_errors(200, 2);
    assert_eq!((&again["suspect_at"], &again["episode"]), (&again["ends"][1], &json!(3)));
    assert_has(text(&again, "action"), &["Replace the adapter of node02"]);
}

#[test]
fn a_swap_after_which_both_links_have_errors_proves_nothing() {
    let site = Site::new().with_store();
    site.fault_after_errors(60, 2);
    site.repair(70, 2, "swap --with leaf0:3");
    [2, 3].into_iter().for_each(|port| site.0.inject("leaf0", port, "PortRcvErrors", 50_000));
    let faults = site.faults(120, "");
    assert!(faults.len() == 2 && faults.iter().all(|it| it.get("suspect").is_none()), "{faults:?}");
    assert_has(text(&faults[0], "action"), &["spare cable that is known to be good"]);
}

#[test]
fn a_repair_explains_its_own_link_downs_and_those_of_the_twin_port_and_no_more() {
    let topology =
        topology::rails().replace("Switch 10 \"leaf0", "devid=0xd2f2\nSwitch 65 \"leaf0");
    let site = Site::on(Lab::wide(&topology)).with_store();
    assert_has(&site.stored("link leaf0:1").stdout, &["The same module carries"]);
    site.0.inject("leaf0", 1, "LinkDownedCounter", 2);
    site.0.inject("node01 mlx5_0", 1, "LinkDownedCounter", 2);
    site.pull(2, 2);
    assert_eq!(site.faults(60, "").len(), 2);
    site.at(62, "repair leaf0:1 --did clean").run().exits(0);
    site.at(63, "show").run().exits(0);
    site.pull(2, 1);
    site.at(65, "").run().exits(0);
    site.pull(2, 3);
    assert_eq!(text(&site.faults(90, "")[0], "kind"), "link-flapping");

    site.at(100, "repair leaf0:2 --did reseat").run().exits(0);
    site.pull(2, 60);
    assert_eq!(site.faults(101, "")[0]["episode"], 3);
}

#[test]
fn a_repair_that_cannot_be_right_is_refused() {
    let site = Site::new();
    assert_has(&site.stored("repair leaf0:2 --did reseat --state none").exits(2).stderr, &["none"]);
    assert!(!site.0.dir().join("none").exists());
    let site = site.with_store();
    for (flags, cause) in [
        ("leaf0:2 --did swap", "--with"),
        ("leaf0:2 --did reseat --with leaf0:3", "--with is only for"),
        ("leaf0:2 --did swap --with leaf0:2", "the same cable"),
        ("leaf7:2 --did reseat", "no port matches"),
        ("leaf0:2 --did kick", "replace-cable"),
    ] {
        assert_has(&site.stored(&format!("repair {flags}")).exits(2).stderr, &[cause]);
    }
}

#[test]
fn serial_numbers_record_a_swap_of_modules_and_a_replacement() {
    let site = Site::new();
    site.0.add_registers();
    let plug = |port, serial| site.0.set_end("leaf0", port, End { serial, ..End::default() });
    [(2, "A"), (3, "B")].into_iter().for_each(|(port, serial)| plug(port, serial));
    site.stored("--phy --state lib/ibsweep").exits(0);
    site.0.inject("leaf0", 2, "PortRcvErrors", 50_000);
    assert_eq!(site.faults(60, "--phy").len(), 1);

    [(2, "B"), (3, "A")].into_iter().for_each(|(port, serial)| plug(port, serial));
    [2, 3].into_iter().for_each(|port| site.pull(port, 1));
    site.at(70, "--phy").run().exits(0);
    site.0.inject("leaf0", 3, "PortRcvErrors", 50_000);
    let [moved] = &site.faults(120, "--phy")[..] else { panic!() };
    assert_eq!((text(moved, "suspect"), &moved["suspect_at"]["port"]), ("module", &json!(3)));

    plug(3, "C");
    site.at(130, "--phy").run().exits(0);
    site.at(135, "repair leaf0:3 --did replace-module").run().exits(0);
    assert_eq!(site.at(140, "cables --format json").run().json()["replaced"], 1);
    assert_has(&site.at(140, "history").run().stdout, &["serial number A is now C"]);
}

#[test]
fn a_steady_rise_is_told_with_the_day_on_which_it_will_cross_its_limit() {
    let site = Site::new();
    site.0.add_registers();
    site.stored("--phy --state lib/ibsweep").exits(0);
    let (mut raw, mut report) = (5_000_000, Value::Null);
    for day in 1..=10 {
        raw += 20_000_000 << day;
        let seconds = 36_000 + day * 86_400;
        let rx_dbm = [1.0, 1.0 - 0.4 * day as f64, 1.0, 1.0];
        site.0.set_end("leaf0", 2, End { seconds, raw_errors: [raw; 4], ..End::default() });
        site.0.set_end("leaf1", 2, End { rx_dbm, ..End::default() });
        site.0.inject("leaf0", 3, "SymbolErrorCounter", 1000 * (4 * day - 3) / 2);
        site.0.inject("leaf0", 4, "SymbolErrorCounter", 100 * day);
        report = site.at(day as i64 * 1440, "--phy --format json").run().exits(0).json();
    }
    assert_eq!(json_node(&report, "leaf0")["celsius_limit"], 105.0);
    let findings = items(&report["findings"]).iter();
    let trends = Vec::from_iter(
        findings.clone().filter(|it| it["topic"] == "trend").map(|it| text(it, "summary")),
    );
    assert_eq!(trends.len(), 3, "{trends:?}");
    assert_has(
        &trends.join("\n"),
        &[
            "RawBER has risen steadily",
            "by its counters has risen",
            "RxPower has dropped",
            "limit of -6 dBm on 20",
        ],
    );
    let slow =
        findings.clone().find(|it| it["kind"] == "link-errors" && it["ends"][0]["port"] == 4);
    assert_has(text(slow.unwrap(), "cause"), &["have grown 10-fold"]);
    let cables = site.at(14_401, "cables --format json").run().json();
    assert!(items(&cables["cables"]).iter().map(|it| &it["trend"]).eq(["worse"; 4]), "{cables}");
}
