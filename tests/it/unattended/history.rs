//! `ibsweep history`.

use super::{Site, assert_has};
use crate::support::items;

/// Scans at these minutes.
fn scans(site: &Site, minutes: impl IntoIterator<Item = i64>) {
    minutes.into_iter().for_each(|minute| assert!(site.at(minute, "").run().status < 2));
}

#[test]
fn the_morning_after_it_tells_what_the_job_met() {
    let site = Site::new().with_store();
    scans(&site, [60, 120, 130]);
    site.0.inject("leaf0", 2, "PortRcvErrors", 110);
    site.0.inject("leaf0", 2, "LinkErrorRecoveryCounter", 1);
    scans(&site, [135, 180, 240]);
    site.change(&["Unlink \"leaf1\"[9]"]);
    scans(&site, [245]);
    site.change(&["ReLink \"leaf1\"[9]"]);
    scans(&site, [255, 300, 360, 420]);
    site.at(421, "").run().exits(0);

    let history = |flags: &str| site.at(422, &format!("history {flags}")).run();
    let run = history("--hosts node[01-02] --from 300min --to 280min").exits(1);
    assert_has(
        &run.stdout,
        &["TROUBLE from", "1 link took errors", "leaf0 port 2 <-> node02", "PortRcvErrors +110"],
    );
    assert!(run.requests.is_empty());
    let report = history("--only node02 --from 300min --format json").exits(1).json();
    let [event] = items(&report["events"]) else { panic!("{report}") };
    assert_eq!(
        (&report["covered"], &event["kind"], &event["severity"]),
        (&true.into(), &"link-errors".into(), &"info".into())
    );
    assert_eq!(
        event["counters"],
        serde_json::json!({"LinkErrorRecoveryCounter": 1, "PortRcvErrors": 110})
    );

    assert_has(
        &history("--hosts node03 --from 6h").exits(0).stdout,
        &["QUIET", "at most 60 min apart"],
    );
    history("--hosts node02 --from 280min").exits(0);
    let run = history("--hosts node[03-04] --from 174min --to 170min").exits(1);
    assert_has(&run.stdout, &["1 link was missing", "for 10 min", "leaf1 port 9"]);
    assert_has(
        &history("--from 1d --hosts node03").exits(3).stdout,
        &["UNKNOWN", "the record begins later"],
    );
    assert_has(&history("--from 6h --hosts node[03,77]").exits(3).stdout, &["no node for 1 host"]);
    assert_has(&history("--only node77").exits(2).stderr, &["nothing that matches 'node77'"]);
    assert_eq!(
        history("--from 6h --format csv").stdout.lines().count(),
        1 + items(&history("--from 6h --format json").json()["events"]).len()
    );
    assert_has(
        &site.at(423, "link leaf0:2").run().stdout,
        &["history", "info link-errors: LinkErrorRecoveryCounter +1"],
    );
    assert_has(
        &site.at(600, "history --from 1h").run().exits(3).stdout,
        &["no scan has run since"],
    );
}

#[test]
fn links_between_hosts_are_those_of_that_time() {
    let site = Site::new().with_store();
    site.0.inject("leaf0", 7, "PortXmitDiscards", 3);
    site.0.inject("leaf0", 4, "PortRcvErrors", 4);
    scans(&site, [5, 10]);
    site.change(&["Unlink \"leaf0\"[4]", "Unlink \"leaf1\"[4]"]);
    scans(&site, [60]);
    site.at(65, "--accept node04").run();
    let run = site.at(70, "history --hosts node00,node04 --from 69min --to 62min").run().exits(1);
    assert_has(&run.stdout, &["leaf0 port 7 <-> spine0", "leaf0 port 4 <-> node04 mlx5_0"]);
    assert!(!run.stdout.contains("link-missing"), "{run}");
    site.at(70, "history --hosts node01 --from 69min --to 62min").run().exits(0);
}

#[test]
fn a_port_that_was_not_read_and_a_long_pause_are_not_covered() {
    let site = Site::new().with_store();
    site.at(5, "-t 100").wire("MUTE", site.0.lid("node03 mlx5_1", 1)).run().exits(3);
    scans(&site, [10, 15, 200, 205]);
    let history = |flags: &str| site.at(206, &format!("history {flags}")).run();
    assert_has(
        &history("--hosts node03 --from 200min --to 192min").exits(3).stdout,
        &["1 port could not be read"],
    );
    history("--hosts node04 --from 200min --to 192min").exits(0);
    assert_has(
        &history("--from 2h --to 1h").exits(3).stdout,
        &["No scan covers 60 min", "no scan ran"],
    );
    history("--from 5min").exits(0);
}
