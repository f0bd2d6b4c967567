//! The page of a running server: what a round leaves alone, and what it says when no round comes.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::browser::Browser;
use super::past::change;
use super::{IS_OPEN, assert_has};
use crate::monitor::http::{Server, announced};
use crate::support::{Lab, ibsweep, topology, wait_until};

/// Returns the folder of downloads too.
fn visit(server: &Server) -> (Browser, PathBuf) {
    let mut browser = Browser::start();
    let downloads = browser.visit(&format!("http://{}/", server.address));
    browser.wait_for("/^\\d+ (s|min) old$/.test(document.getElementById('age')?.textContent)");
    (browser, downloads)
}

fn wait_for_round(browser: &mut Browser) {
    let round = browser.eval("document.body.dataset.round");
    browser.wait_for(&format!("document.body.dataset.round != {round}"));
}

#[test]
fn a_served_page_takes_in_each_round_and_says_everywhere_when_the_server_is_gone() {
    let lab = Lab::narrow(&topology::small());
    let server = Server::start(lab.ibsweep(&["serve", "--interval=0.3", "--state=store"]));
    let (mut browser, downloads) = visit(&server);
    browser.fill("search", "leaf001:1");
    browser.click("#table .link", "leaf001");
    lab.console(r#"Unlink "leaf001"[1]"#);
    browser.wait_for("document.querySelector('dialog[open]').textContent.includes('link-missing')");
    assert_has(&browser.text("#findings"), &["node00008"]);
    assert_has(&browser.text("#events"), &["node00008", "still open"]);
    assert_eq!(browser.eval("search.value"), "leaf001:1");
    assert_eq!(browser.eval("/^\\(\\d+ s old\\) ibsweep: /.test(document.title)"), true);

    browser.click("#save", "");
    let saved = || {
        let paths = fs::read_dir(&downloads).ok()?.flatten().map(|it| it.path());
        paths.into_iter().find(|it| it.extension().is_some_and(|it| it == "html"))
    };
    wait_until("the download", || saved().is_some());
    drop(server);
    browser.wait_for("stale.textContent == 'The server does not answer.'");
    assert_eq!(browser.eval("/^\\(Out of date, \\d+ s old\\)/.test(document.title)"), true);
    for width in [390, 1280] {
        browser.resize(width);
        assert!(browser.eval("detail.scrollTop = 9999; detail.scrollTop").as_f64() > Some(0.0));
        assert!(browser.sees("dialog .notice") && browser.sees("dialog .age"));
    }
    browser.press("Escape");
    browser.wait_for(&format!("!{IS_OPEN}"));
    browser.eval("scrollTo(0, 99999)");
    assert!(browser.sees("#stale") && browser.sees("#age"));

    browser.open(&fs::read_to_string(saved().unwrap()).unwrap());
    assert_has(&browser.text("#findings"), &["node00008"]);
    assert_eq!(
        browser.eval("[save.hidden, age.textContent, measure.length]"),
        json!([true, "", 3])
    );
}

#[test]
fn after_a_restart_that_cannot_scan_it_shows_the_last_known_state_at_its_true_age() {
    let lab = Lab::narrow(&topology::small());
    lab.ibsweep(&["--state=store"]).run().exits(0);
    change(&lab, &[r#"Unlink "leaf001"[1]"#]);
    let first = Server::start(lab.ibsweep(&["serve", "--interval=3600", "--state=store"]));
    let (mut browser, _) = visit(&first);
    let (address, overview) = (first.address, browser.text("#overview"));
    drop(first);
    let blind = ["serve", "-C", "absent0", &format!("--listen={address}")];
    let seconds = "parseInt(age.textContent)";

    // A server without a memory has no scan, and so no say in how old this one is.
    browser.wait_for(&format!("{seconds} >= 5"));
    let mut forgetful = lab.ibsweep(&blind).spawn();
    announced(&mut forgetful, "listening on http://");
    browser.wait_for("stale.textContent.includes('absent0')");
    assert!(browser.eval(seconds).as_u64() >= Some(5));
    assert_eq!(browser.text("#overview"), overview);
    drop(forgetful);

    let mut later = lab.ibsweep(&blind).arg("--state=store").wire("CLOCK_S", 600).spawn();
    announced(&mut later, "listening on http://");
    browser.reload();
    browser.wait_for("age.textContent == '10 min old'");
    assert_has(&browser.text("#stale"), &["The server cannot scan", "absent0"]);
    assert_has(&browser.text("#findings"), &["link-missing", "node00008"]);
    assert!(browser.sees("#last-known"));
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.reload();
    assert!(browser.sees("#last-known") && browser.sees("#stale"));
}

#[test]
fn a_server_that_knows_no_scan_claims_nothing() {
    let server = Server::start(ibsweep(&["serve", "-C", "absent0"]));
    let mut browser = Browser::start();
    browser.visit(&format!("http://{}/", server.address));
    browser.wait_for("document.title.startsWith('(Out of date) ibsweep: no scan yet')");
    assert_eq!(
        browser.texts("#overview, #no-incidents, #age"),
        ["", "Nothing is known of the fabric.", "Not known."]
    );
}

#[test]
fn a_round_keeps_the_focus_the_selection_what_was_unfolded_and_the_card_being_read() {
    let lab = Lab::narrow(&topology::rails());
    let server = Server::start(lab.ibsweep(&["serve", "--interval=0.3"]));
    (1..=5).for_each(|port| lab.inject("leaf0", port, "LinkErrorRecoveryCounter", 3));
    let (mut browser, _) = visit(&server);
    browser.wait_for("document.querySelectorAll('#first-incidents .activity.quiet').length == 5");
    browser.eval(
        "window.card = document.querySelector('#first-incidents > :last-child');
         card.scrollIntoView({block: 'center'});
         card.querySelector('.link').focus();
         getSelection().selectAllChildren(card.querySelector('[data-key=action] dd'));",
    );
    let view = "[Math.round(card.getBoundingClientRect().top), card.checkVisibility(),
        card.contains(document.activeElement), getSelection().toString()]";
    let before = browser.eval(view);
    assert!(before[2] == true && before[3] != "", "{before}");

    // Worse findings push that card down, and among the folded ones.
    (1..=3).for_each(|port| lab.inject("leaf1", port, "PortRcvErrors", 50_000));
    browser.wait_for("card.parentElement?.id == 'later-incidents'");
    wait_for_round(&mut browser);
    let after = browser.eval(view);
    assert!((after[0].as_i64().unwrap() - before[0].as_i64().unwrap()).abs() <= 1, "{after}");
    assert_eq!(after.as_array().unwrap()[1..], before.as_array().unwrap()[1..]);

    for control in [
        "#maps .map:nth-child(2) button:nth-child(3)",
        "#table th button",
        "#table .port a",
        "#boxes > :last-child",
    ] {
        browser.eval(&format!("(window.held = document.querySelector({control:?})).focus()"));
        wait_for_round(&mut browser);
        assert_eq!(
            browser.eval("document.activeElement == held && held.tabIndex == 0"),
            true,
            "{control}"
        );
    }
    assert_eq!(browser.eval("document.getElementById('more-incidents').open"), true);
}

#[test]
fn a_round_loses_no_click_and_leaves_a_list_where_it_was_scrolled_to() {
    let lab = Lab::narrow(&topology::small());
    let silent =
        Vec::from_iter((8..28).map(|it| lab.lid(&format!("node{it:05} mlx5_0"), 1).to_string()));
    let serve =
        lab.ibsweep(&["serve", "--interval=0.3", "-t", "50"]).wire("MUTE", silent.join(","));
    let server = Server::start(serve);
    let (mut browser, _) = visit(&server);
    let scrolled = "document.querySelector('#problems ul').scrollTop";
    assert_eq!(browser.eval(&format!("{scrolled} = 60; {scrolled}")), 60);
    wait_for_round(&mut browser);
    assert_eq!(browser.eval(scrolled), 60);

    let place = browser.eval(
        "{ const it = document.querySelector('#maps button'); it.scrollIntoView({block: 'center'});
           const { x, y } = it.getBoundingClientRect(); [x + 5, y + 5] }",
    );
    let mouse = |kind| json!({"type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": 1});
    browser.call("Input.dispatchMouseEvent", mouse("mousePressed"));
    let fetches = "performance.getEntriesByName(location.origin + '/').length";
    let so_far = browser.eval(fetches);
    browser.wait_for(&format!("{fetches} > {so_far} + 1"));
    browser.call("Input.dispatchMouseEvent", mouse("mouseReleased"));
    browser.wait_for(IS_OPEN);
}
