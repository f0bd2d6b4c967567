//! The two reports that other programs open: HTML in a real browser, and CSV.

mod browser;
mod finding;
mod layout;
mod live;
mod past;
mod scans;
mod working;

use crate::support::{ibsweep, items, json_port};
use browser::Browser;
use scans::Fabric;
use serde_json::json;
use std::collections::HashMap;

/// Each name, and the text that a reader should see for it.
const HOSTILE: [(&str, &str); 7] = [
    ("</script><img src=x onerror=alert(1)>", "</script><img src=x onerror=alert(1)>"),
    ("<!--<script>&amp;", "<!--<script>&amp;"),
    ("=cmd|' /C calc'!A0", "=cmd|' /C calc'!A0"),
    (r#"a"b\c, onclick="alert(2)"#, r#"a"b\c, onclick="alert(2)"#),
    ("two\r\nlines", r"two\r\nlines"),
    ("\u{1b}[2Jwiped", r"\u{1b}[2Jwiped"),
    ("\u{202e}desrever", r"\u{202e}desrever"),
];

/// A switch of each hostile name, with errors on its first port, and a message that is hostile too.
fn hostile_fabric() -> Fabric {
    let mut fabric = Fabric::tree(1, HOSTILE.len(), 1);
    fabric.fail("spine0", 1, HOSTILE[0].0);
    for (number, (name, _)) in HOSTILE.iter().enumerate() {
        fabric.rename(&format!("leaf{number}"), name);
        fabric.port(name, 1)["counters"]["SymbolErrorCounter"] = 500.into();
    }
    fabric
}

/// One bad cable to a host, one between switches, and a host that was not read.
fn sick_fabric() -> Fabric {
    let mut fabric = Fabric::tree(2, 4, 8);
    fabric.port("leaf1", 3)["counters"]["SymbolErrorCounter"] = 70_000.into();
    fabric.port("leaf1", 3)["counters"]["PortXmitWait"] = ((1_u64 << 53) + 1).into();
    fabric.port("leaf2", 9)["counters"]["PortRcvErrors"] = 900.into();
    fabric.fail("node30", 1, "no reply after 3 tries");
    fabric
}

const ROWS: &str = "#table tbody tr";

const IS_OPEN: &str = "document.querySelector('dialog').open";

fn opened(page: &str) -> Browser {
    let mut browser = Browser::start();
    browser.open(page);
    browser
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

fn column(browser: &mut Browser, number: usize) -> Vec<String> {
    browser.texts(&format!("{ROWS} td:nth-child({number})"))
}

#[test]
fn the_demo_page_agrees_with_the_json_in_light_and_dark() {
    let mut browser = Browser::start();
    for flags in [&["--demo"][..], &["--demo", "--interval", "10"]] {
        let report = ibsweep(flags).arg("--format=json").run().json();
        browser.open(&ibsweep(flags).arg("--format=html").run().stdout);
        assert_eq!(browser.texts("h1"), [report["verdict"].as_str().unwrap()]);
        let summaries =
            items(&report["findings"]).iter().map(|finding| finding["summary"].as_str().unwrap());
        assert_eq!(browser.texts(".finding > p"), summaries.collect::<Vec<_>>());
        let switches = items(&report["nodes"]).iter().filter(|node| node["type"] == "switch");
        assert_eq!(browser.texts("#picture .box").len(), switches.count());
    }
    let [light, dark] = ["light", "dark"].map(|scheme| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
        let red = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))";
        browser.eval(red).as_u64().unwrap()
    });
    assert!(light > 200 && dark < 50, "{light} {dark}");
}

#[test]
fn a_reader_can_find_the_bad_cable_in_every_part_of_the_page() {
    let mut browser = Browser::start();
    let page = sick_fabric().show("html").exits(3).stdout;
    browser.open(&page);
    assert_eq!(browser.texts("h1"), ["incomplete"]);
    assert!(browser.texts("#problems li")[0].starts_with("node30 port 1"));

    assert_eq!(browser.texts("#picture .name").join(" "), "spine0 spine1 leaf0 leaf1 leaf2 leaf3");
    assert!(browser.texts("#picture .sick path")[0].starts_with("leaf2 port 9 ↔ spine0 port 3"));
    let marked = browser.texts("#picture g:has(> .hosts:is(.critical, .warning, .unread)) > .name");
    assert_eq!(marked, ["leaf1", "leaf3"]);
    browser.click("#picture g[tabindex]", "leaf1");
    assert_eq!(browser.texts("#picked .marked"), ["3"]);

    assert_eq!(browser.texts("#rows-count"), ["50 of 80 ports"]);
    browser.click("#more-rows", "");
    assert_eq!(browser.texts(ROWS).len(), 80);
    browser.click("th button", "Errors");
    assert_eq!(column(&mut browser, 7)[..3], ["70,000", "900", "0"]);
    browser.click("th button", "Node");
    browser.fill("search", "LEAF2");
    assert_eq!(browser.texts("#maps .map:first-child .cells button").len(), 10);
    assert_eq!(browser.texts("#maps .map:first-child .marked"), ["9"]);
    browser.fill("search", "leaf1 port:1");
    assert_eq!(column(&mut browser, 2)[..4], ["leaf1", "node8", "node9", "node10"]);
    browser.click("th button", "Node");
    assert_eq!(column(&mut browser, 2)[0], "node15");
    browser.fill("search", "symbolerror port:3");
    assert_eq!(column(&mut browser, 6), ["node10 port 1"]);

    browser.click(".finding .link", "leaf1 port 3");
    assert_eq!(browser.texts("dialog[open] h3"), ["leaf1 port 3", "node10 port 1"]);
    assert!(browser.texts("dialog td").contains(&"9,007,199,254,740,993".into()));

    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.open(&page);
    assert!(browser.texts(ROWS).is_empty());
    assert!(browser.texts(".finding .ends").contains(&"leaf1 port 3 ↔ node10 port 1".into()));
}

#[test]
fn hostile_names_stay_text_in_the_page() {
    let page = hostile_fabric().show("html").exits(3).stdout;
    assert!(!page.contains(['\u{1b}', '\r', '\u{202e}']));
    let mut browser = Browser::start();
    browser.open(&page);
    for (_, shown) in HOSTILE {
        browser.click("#picture g[tabindex]", shown);
        browser.click(".finding .link", shown);
        for place in
            [".finding .ends", "#picture title", "#picked h3", "#maps h3", "#table td", "dialog h2"]
        {
            assert!(
                browser.texts(place).iter().any(|text| text.contains(shown)),
                "{shown} in {place}"
            );
        }
        assert_eq!(browser.texts("img, [onerror], [onclick], script").len(), 2);
        browser.click("dialog button", "Close");
        browser.wait_for("!document.querySelector('dialog').open");
    }
    assert!(browser.texts("#problems li")[0].ends_with(HOSTILE[0].1));
}

#[test]
fn five_thousand_nodes_fit_in_ten_megabytes_even_if_every_link_is_sick() {
    let mut fabric = Fabric::tree(40, 200, 24);
    for (number, port) in fabric.ports().enumerate() {
        for name in ["SymbolErrorCounter", "PortRcvErrors", "PortXmitDiscards", "PortXmitWait"] {
            port["counters"][name] = (1000 + number).into();
        }
    }
    let page = fabric.show("html").exits(1).stdout;
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    let mut browser = Browser::start();
    browser.open(&page);
    assert_eq!(
        browser.texts("#rows-count, #maps-count"),
        ["12 of 240 switches", "50 of 25,600 ports"]
    );
    browser.fill("search", "node4799");
    assert_eq!(column(&mut browser, 2), ["node4799", "leaf199"]);
}

#[test]
fn a_scan_of_nothing_still_makes_a_page() {
    let mut browser = Browser::start();
    browser.open(&Fabric::tree(1, 0, 0).show("html").stdout);
    assert_eq!(browser.texts("#rows-count"), ["0 ports"]);
}

/// The rows by column name. Fails on a ragged row, or a line that does not end in CRLF.
fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    let rows: Vec<_> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(text.matches("\r\n").count(), rows.len() + 1);
    assert_eq!(text.matches(char::is_control).count(), 2 * (rows.len() + 1));
    rows
}

#[test]
fn csv_has_a_row_for_each_port_of_the_json() {
    let demo = |format| ibsweep(&["--demo", "--interval", "10", "--format", format]).run();
    let (report, rows) = (demo("json").json(), csv_rows(&demo("csv").stdout));
    let ports = items(&report["nodes"]).iter().map(|node| items(&node["ports"]).len());
    assert_eq!(rows.len(), ports.sum::<usize>());
    let of_switches = Vec::from_iter(rows.iter().filter(|row| row["type"] == "switch"));
    assert!(!of_switches.is_empty());
    for row in of_switches {
        let port = json_port(&report, &row["name"], row["port"].parse().unwrap());
        assert_eq!(row["peer_guid"], port["peer"]["guid"].as_str().unwrap_or_default());
        for (key, suffix) in [("counters", ""), ("deltas", "_delta")] {
            for (name, value) in port[key].as_object().unwrap() {
                assert_eq!(row[&format!("{name}{suffix}")], value.to_string());
            }
        }
    }
}

#[test]
fn csv_leaves_what_was_not_read_empty() {
    let rows = csv_rows(&sick_fabric().show("csv").exits(3).stdout);
    let fields = |name: &str, port: &str| {
        let row = rows.iter().find(|row| row["name"] == name && row["port"] == port).unwrap();
        ["read", "findings", "exceeded", "SymbolErrorCounter", "peer_name"]
            .map(|it| row[it].as_str())
    };
    assert_eq!(fields("node30", "1"), ["failed", "", "", "", "leaf3"]);
    assert_eq!(fields("node0", "1"), ["ok", "", "", "0", "leaf0"]);
    assert_eq!(fields("leaf2", "9"), ["ok", "link-errors", "PortRcvErrors", "0", "spine0"]);
}

#[test]
fn hostile_names_stay_text_in_csv() {
    let rows = csv_rows(&hostile_fabric().show("csv").exits(3).stdout);
    for (_, shown) in HOSTILE {
        let cell = if shown.starts_with('=') { format!("'{shown}") } else { shown.to_owned() };
        for column in ["name", "description", "peer_name"] {
            assert!(rows.iter().any(|row| row[column] == cell), "{cell} in {column}");
        }
    }
    assert!(
        !rows.iter().flat_map(HashMap::values).any(|cell| cell.starts_with(['=', '+', '-', '@']))
    );
}
