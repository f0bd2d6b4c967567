//! What the page shows of the store's record: the timeline, the charts and the worst cables.

use super::browser::Browser;
use super::layout::assert_fits_every_width;
use super::{assert_has, opened};
use crate::support::registers::{Chassis, End};
use crate::support::{Lab, Run, items, topology, wait_until, words};

const ENTRIES: &str = "#events > li";

/// A command with the lab's store, so many minutes from now.
fn at(lab: &Lab, minutes: i64, line: &str) -> Run {
    let program = lab.ibsweep(&words(line)).arg("--state=store");
    let run = program.wire("CLOCK_S", minutes * 60).run();
    assert_ne!(run.status, 2, "{run}");
    run
}

/// Runs commands of ibsim's console, and waits until the subnet manager has caught up.
pub fn change(lab: &Lab, commands: &[&str]) {
    commands.iter().for_each(|command| _ = lab.console(command));
    wait_until("every link to be active", || {
        let run = lab.ibsweep(&["-t", "200"]).run();
        run.status != 3 && !run.stdout.contains("link-not-active")
    });
}

/// The place, the kind and the summary of each entry. The scanning host has fewer adapters than the others
/// all the time, and that entry is left out.
fn entries(browser: &mut Browser) -> Vec<String> {
    let all = browser.texts("#events > .event .what, #events summary .what");
    all.into_iter().filter(|it| !it.contains("asymmetry")).collect()
}

#[test]
fn a_clean_page_tells_what_happened_in_the_night() {
    let lab = Lab::wide(&topology::rails());
    at(&lab, 0, "");
    at(&lab, 30, "");
    change(&lab, &[r#"Unlink "leaf1""#]);
    at(&lab, 40, "");
    change(&lab, &[r#"ReLink "leaf1""#]);
    at(&lab, 50, "");
    at(&lab, 240, "");
    change(&lab, &[r#"Unlink "leaf0"[9]"#]);
    at(&lab, 250, "");
    change(&lab, &[r#"ReLink "leaf0"[9]"#]);
    at(&lab, 255, "");
    let page = at(&lab, 260, "--format html").stdout;
    let mut browser = opened(&page);
    assert_eq!(browser.text("h1"), "clean");
    assert_has(
        &browser.text("#last-day"),
        &["Trouble in the last day: 11 links were missing", "No scan covers"],
    );

    let history = at(&lab, 260, "history --from 7d --format json").json();
    assert_eq!(browser.texts("#events li.event").len(), items(&history["events"]).len());
    let all = browser.texts(ENTRIES);
    assert_has(
        &all.join("\n"),
        &["10 links, all at leaf1", "for 10 min", "no scan ran", "for 3.2 h"],
    );
    assert_has(&all[0], &["leaf0 port 9", "link-missing", "for 5 min"]);
    assert_fits_every_width(&mut browser);

    browser.click("#spans button", "Hour");
    assert_has(&entries(&mut browser).join("\n"), &["leaf0 port 9", "no scan ran"]);
    assert_eq!(entries(&mut browser).len(), 2);
    browser.follow("from=4h&to=3h");
    assert_eq!(
        entries(&mut browser),
        ["no-scan: no scan ran", "10 links, all at leaf1 link-missing"]
    );
    browser.follow("q=node04");
    let [gap, own, _before_the_record] = &entries(&mut browser)[..] else { panic!("{all:?}") };
    assert_has(&format!("{gap}\n{own}"), &["no scan ran\n", "node04 mlx5_1"]);
    browser.click("#events .link", "node04");
    assert_has(&browser.text("dialog[open] h2"), &["leaf1 port 4", "node04 mlx5_1"]);
    assert_has(&browser.text("#cable-events"), &["link-missing", "for 10 min"]);

    // A report on one cable has only that cable's past, and a week later nothing is left to tell.
    browser.open(&at(&lab, 261, "show --only leaf0:9 --format html").stdout);
    assert_has(&browser.text("#last-day"), &["1 link was missing"]);
    browser.open(&at(&lab, 8 * 24 * 60, "--format html").stdout);
    assert_has(
        &browser.text("#last-day"),
        &["No trouble is recorded in the last day. No scan covers"],
    );
    assert_eq!(entries(&mut browser), ["no-scan: no scan ran"]);
}

#[test]
fn a_cable_has_a_chart_says_when_it_went_quiet_and_ranks_among_the_worst() {
    let lab = Lab::wide(&topology::rails());
    at(&lab, 0, "");
    for (minute, errors) in [(5, 20), (10, 200_000), (15, 20)] {
        lab.inject("leaf0", 2, "PortRcvErrors", errors);
        at(&lab, minute, "");
    }
    lab.inject("leaf0", 3, "PortRcvErrors", 50_000);
    at(&lab, 20, "");
    at(&lab, 24, "repair leaf0:3 --did reseat --note <b>T-17");
    lab.inject("leaf0", 3, "LinkDownedCounter", 2);
    at(&lab, 25, "");
    at(&lab, 30, "");
    let page = at(&lab, 31, "show --format html").stdout;
    let mut browser = opened(&page);
    let cells = browser.texts("#cables tbody td");
    assert_has(&cells[0], &["leaf0 port 2", "node02"]);
    assert_eq!((&*cells[1], &*cells[7], &*cells[8]), ("200,040", "50,000", "2"));
    assert_has(&cells[11], &["reseat"]);
    assert_fits_every_width(&mut browser);

    browser.click("#cables .link", "leaf0 port 2");
    let bars = browser.texts("#errors g:has(> .bar) > title");
    let errors = Vec::from_iter(bars.iter().map(|it| it.split_once("UTC: ").unwrap().1));
    assert_eq!(errors, ["20 errors", "200,000 errors", "20 errors"]);
    let heights =
        browser.eval("[...document.querySelectorAll('.bar')].map(it => it.getBBox().height)");
    let heights = Vec::from_iter(items(&heights).iter().map(|it| it.as_f64().unwrap()));
    assert!(heights[0] > 5.0 && heights[1] > 2.0 * heights[0], "{heights:?}");
    browser.click("#errors button", "Month");
    assert_eq!(browser.text("#errors strong"), "200,040 errors and 0 link-downs");

    let finding = browser.text("dialog .found");
    assert_has(&finding, &["quiet", "no errors since", "if it stays quiet"]);
    assert!(!finding.contains("ongoing"), "{finding}");
    let time_after = |text: &str| {
        finding.split_once(text).unwrap().1[..19].parse::<jiff::civil::DateTime>().unwrap()
    };
    let (quiet, closes) = (time_after("no errors since "), time_after("Closesby "));
    assert_eq!(closes.duration_since(quiet).as_hours(), 24);
    let order = at(&lab, 31, "link leaf0:2").stdout;
    let history = |text: &str| {
        text.split_once("\nhistory").unwrap().1.split_once("\n\n").unwrap().0.to_owned()
    };
    assert_eq!(history(&browser.copied_by("#copy-order")), history(&order));

    browser.follow("link=leaf0:3");
    assert_has(&browser.text("#errors g:has(> .link-down) > title"), &["2 link-downs"]);
    assert_has(&browser.text("#errors .repair"), &["the cable was reseated (<b>T-17)"]);
    assert_fits_every_width(&mut browser);

    // The finding closes when the page said that it would.
    let is_open = |minute| at(&lab, minute, "").stdout.contains("open since");
    assert_eq!([is_open(24 * 60 + 10), is_open(24 * 60 + 20)], [true, false]);
}

#[test]
fn a_cable_that_counts_now_is_not_hidden_by_worse_ones_that_are_quiet() {
    let lab = Lab::wide(&topology::rails());
    at(&lab, 0, "");
    (1..=6).for_each(|port| lab.inject("leaf0", port, "PortRcvErrors", 500_000));
    at(&lab, 5, "");
    lab.inject("leaf1", 2, "LinkErrorRecoveryCounter", 3);
    let mut browser = opened(&at(&lab, 10, "--format html").stdout);
    assert_has(&browser.text("#overview"), &["6 critical, 1 warning", "6 open from before"]);
    assert_eq!(
        browser.texts("#first-incidents .activity"),
        [&["quiet"; 5][..], &["counting now"]].concat()
    );
    assert_has(&browser.text("#first-incidents > :last-child"), &["leaf1 port 2"]);
}

#[test]
fn with_phy_it_shows_the_light_over_the_days_and_the_health_of_each_switch() {
    let lab = Lab::wide(&topology::rails());
    lab.add_registers();
    lab.set_chassis(
        "leaf1",
        Chassis { rpm: [&[6000, 0][..], &[6000; 12]].concat(), ..Chassis::default() },
    );
    for (day, dbm) in [1.0, -1.0, -3.0].into_iter().enumerate() {
        lab.set_end("leaf0", 2, End { rx_dbm: [dbm, 2.0, 2.0, 2.0], ..End::default() });
        at(&lab, day as i64 * 24 * 60, "--phy");
    }
    let page = at(&lab, 2 * 24 * 60 + 1, "show --format html").stdout;
    let mut browser = opened(&page);
    assert_has(&browser.text("#managers"), &["master, priority"]);
    assert_has(
        &browser.text("#maps .health.warning"),
        &["chip at 52 C", "13 of 14 fans good; fan 2 has stopped", "2 of 2 power supplies good"],
    );
    assert_eq!(browser.texts("#maps .health").len(), browser.texts("#maps .map").len());
    browser.follow("link=leaf0:2");
    assert_has(&browser.texts("#samples figcaption").join("\n"), &["RawBER", "RxPower", "TxPower"]);
    let light = browser.texts("#samples [data-key=RxPower] .end-0 title");
    let light = Vec::from_iter(light.iter().map(|it| it.rsplit_once(": ").unwrap().1));
    assert_eq!(light, ["1 dBm", "-1 dBm", "-3 dBm"]);
    assert_fits_every_width(&mut browser);
}

#[test]
fn a_record_that_cannot_be_read_is_named_and_the_present_is_still_shown() {
    let lab = Lab::wide(&topology::rails());
    at(&lab, 0, "");
    let store = rusqlite::Connection::open(lab.dir().join("store/ibsweep.db")).unwrap();
    store.execute("DROP TABLE events", []).unwrap();
    let mut browser = opened(&at(&lab, 1, "show --format html").stdout);
    assert_has(
        &browser.text("#verdict"),
        &["clean", "the past is not shown: cannot read the store"],
    );
    assert!(browser.texts("#last-day, #timeline:not([hidden])").is_empty());
}
