//! The interactive parts of the page: its address, the search, the picture and the dialog.

use std::fs;

use serde_json::json;

use super::browser::Browser;
use super::scans::Fabric;
use super::{IS_OPEN, assert_has, column, opened, sick_fabric};
use crate::support::{Lab, fixture, ibsweep, topology};

/// The node and the port of each row.
fn rows(browser: &mut Browser) -> Vec<String> {
    let (nodes, ports) = (column(browser, 2), column(browser, 3));
    nodes.into_iter().zip(ports).map(|(node, port)| format!("{node}:{port}")).collect()
}

#[test]
fn the_view_is_in_the_address_and_back_closes_the_dialog() {
    let mut browser = opened(&sick_fabric().show("html").stdout);
    browser.fill("search", "leaf1");
    browser.click("th button", "Errors");
    browser.click("#only-sick", "");
    browser.click("#picture g[tabindex]", "leaf2");
    browser.eval("{ const it = document.getElementById('measure'); it.value = 'waiting'; it.dispatchEvent(new Event('change')); }");
    browser.click("nav a", "Ports");
    browser.click(".finding .link", "leaf1 port 3");
    let view = |browser: &mut Browser| {
        let controls = "[location.hash, search.value, measure.value, document.getElementById('only-sick').checked]";
        (
            browser.eval(controls),
            browser.texts("dialog[open] h3, #picked h3, [aria-sort=descending], #scale"),
            rows(browser),
        )
    };
    let before = view(&mut browser);
    let address = "#q=leaf1&sort=-errors&only=sick&switch=0x0000000000001014&colour=waiting&link=0x000000000000100b:3";
    assert_eq!(
        (&before.0, &before.2[..]),
        (
            &json!([address, "leaf1", "waiting", true]),
            &["leaf1:3", "node10:1"].map(String::from)[..]
        )
    );
    browser.reload();
    assert_eq!(view(&mut browser), before);
    browser.eval("history.back()");
    browser.wait_for(&format!("!{IS_OPEN} && search.value == 'leaf1'"));
    browser.eval("location.hash = 'link=0x1014:9'");
    browser.wait_for(IS_OPEN);
    assert_eq!(browser.texts("dialog h2"), ["leaf2 port 9 ↔ spine0 port 3"]);
}

#[test]
fn the_search_takes_what_ibsweep_prints_and_an_exact_match_comes_first() {
    let mut fabric = sick_fabric();
    fabric.port("leaf3", 2)["label"] = "1/1/2".into();
    fabric.port("node1", 1)["guid"] = "0x0000000000abcdef".into();
    let mut browser = opened(&fabric.show("html").stdout);
    for (query, first) in [
        ("leaf2:4", &["leaf2:4"][..]),
        ("Leaf2 port 4", &["leaf2:4"]),
        ("leaf3 port 2 (1/1/2) <-> node25 port 1", &["leaf3:2 (1/1/2)", "node25:1"]),
        ("leaf3:1/2", &["leaf3:2 (1/1/2)"]),
        ("1/1/2", &["leaf3:2 (1/1/2)"]),
        ("0xabcdef", &["node1:1"]),
        ("node[3-4,12]", &["node3:1", "node4:1", "node12:1"]),
        ("node1", &["node1:1", "leaf1:3"]),
        ("spine?:4", &["spine0:4", "spine1:4"]),
        ("lid=4", &["node0:1"]),
        ("not read", &["node30:1"]),
    ] {
        browser.fill("search", query);
        assert_eq!(rows(&mut browser).get(..first.len()).unwrap_or_default(), first, "{query}");
    }
    browser.fill("search", "node30");
    assert_eq!(browser.texts("#picture .pointed .name"), ["leaf3"]);
    assert_eq!(browser.texts("#picture .near .name"), ["spine0", "spine1"]);
}

#[test]
fn the_dialog_has_the_work_order_and_closes_on_a_single_click_outside_it() {
    let mut fabric = sick_fabric();
    (fabric.port("leaf2", 9)["label"], fabric.port("leaf2", 10)["label"]) =
        ("1/5/1".into(), "1/5/2".into());
    let order = fabric.run(&["link", "leaf2:9", "--scan"]).stdout;
    let mut browser = opened(&fabric.show("html").stdout);
    browser.click(".finding .link", "leaf2 port 9");
    let copied = browser.copied_by("#copy-order");
    // The last line sums up the report, which for the page is the whole scan.
    let body = |text: &str| text.trim_end().rsplit_once('\n').unwrap().0.to_owned();
    assert_eq!(body(&copied), body(&order));
    assert_has(&copied, &["no other link joins leaf2 and spine0", "ibportstate", "\nINCOMPLETE: "]);
    assert_has(&browser.text("#cable > dl"), &["Careful", "Pulling it takes that down too."]);
    for (from, to, nth) in [([5, 5], [5, 5], 2), ([650, 400], [5, 5], 1)] {
        browser.drag(from, to, nth);
        assert_eq!(browser.eval("location.hash.includes('link=')"), true);
    }
    browser.drag([5, 5], [5, 5], 1);
    browser.wait_for(&format!("!{IS_OPEN}"));
}

#[test]
fn ignored_missing_and_unchecked_ports_do_not_look_healthy() {
    let (mut fabric, dir) = (sick_fabric(), tempfile::tempdir().unwrap());
    let [known, before] =
        ["known", "before"].map(|name| dir.path().join(name).display().to_string());
    fs::write(&known, "leaf1:3 # ticket 4711").unwrap();
    fs::write(&before, fabric.show("json").stdout).unwrap();
    let port = fabric.port("leaf0", 2);
    (port["state"], port["physical_state"], port["peer"], port["width"]) =
        ("down".into(), "disabled".into(), json!(null), json!(null));
    fabric.remove("node1");
    let page =
        fabric.run(&["show", "--format=html", "--ignore", &known, "--expect", &before]).stdout;
    let mut browser = opened(&page);
    assert_eq!(browser.texts("#maps .disabled"), ["2"]);
    browser.fill("search", "leaf1:3");
    assert_eq!(column(&mut browser, 1), ["known ticket 4711"]);
    browser.fill("search", "node1");
    assert_eq!((&*rows(&mut browser)[0], &*column(&mut browser, 5)[0]), ("node1:1", "not found"));
    browser.press("Enter");
    assert_eq!(browser.texts("dialog[open] h3"), ["node1 port 1", "leaf0 port 2"]);

    browser.open(&ibsweep(&["--demo", "--format=html", "--only=leaf02:3"]).run().stdout);
    assert!(browser.texts("#maps h3")[0].contains("1 of its "), "{:?}", browser.texts("#maps h3"));
    browser.open(&ibsweep(&["show", &fixture("files/tiny.ibnet"), "--format=html"]).run().stdout);
    assert_eq!(browser.texts(".unchecked h1"), ["no counters checked"]);
}

#[test]
fn the_picture_names_its_switches_and_shows_every_sick_cable() {
    let mut fabric = Fabric::tree(2, 40, 1);
    fabric.cable(2, 0);
    fabric.port("leaf0", 2)["counters"]["PortRcvErrors"] = 900.into();
    fabric.port("leaf0", 4)["counters"]["PortRcvErrors"] = 9000.into();
    (0..40)
        .for_each(|it| fabric.rename(&format!("leaf{it}"), &format!("hall2-ib-leaf-{it}.example")));
    let mut browser = opened(&fabric.show("html").stdout);
    assert_eq!(browser.texts("#picture [data-named] .name")[1..4], ["spine1", "0", "1"]);
    assert_eq!(browser.texts("#picture [data-named]").len(), 42);
    assert_eq!(browser.eval("new Set([...document.querySelectorAll('.sick path')].map(it => it.getAttribute('d'))).size"), 2);
    assert!(browser.texts(".sick .worst")[0].contains("9,000 receive errors"));

    browser.open(&Fabric::tree(0, 900, 1).show("html").stdout);
    let named = |browser: &mut Browser| browser.texts("#picture [data-named]").len();
    assert!(named(&mut browser) < 900);
    (0..3).for_each(|_| browser.click("#zoom-in", ""));
    assert_eq!(named(&mut browser), 900);
    browser.eval("picture.scrollIntoView({block: 'center'})");
    let before = browser.eval("picture.getAttribute('viewBox')");
    browser.drag([600, 400], [500, 400], 1);
    assert_ne!(browser.eval("picture.getAttribute('viewBox')"), before);

    let lab = Lab::narrow(&topology::fat_tree(3, 4, 3, 2, 2));
    browser.open(&lab.ibsweep(&["--format=html"]).run().stdout);
    assert_eq!(browser.texts("#picture .group"), ["pod 1", "pod 2", "pod 3"].repeat(2));
}

#[test]
fn it_works_by_keyboard_and_on_paper() {
    let mut fabric = Fabric::tree(2, 60, 24);
    fabric.ports().for_each(|port| port["counters"]["SymbolErrorCounter"] = 5.into());
    let mut browser = opened(&fabric.show("html").stdout);
    assert_eq!(browser.texts("#maps [tabindex='0'], #picture [tabindex='0']").len(), 13);
    browser.eval("document.querySelector('#maps button').focus()");
    ["ArrowRight", "ArrowDown"].into_iter().for_each(|key| browser.press(key));
    assert_eq!(browser.texts(":focus[tabindex='0']"), ["15"]);

    browser.eval("dispatchEvent(new Event('beforeprint'))");
    assert_eq!(browser.texts("details:not([open])").len(), 0);
    assert_eq!(browser.texts("#report > section:last-child li").len(), 60 * 26);
}
