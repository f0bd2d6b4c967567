//! Finding a cable or a switch: by sorting, by the search, by an address, and in the picture.

use serde_json::json;

use super::scans::Fabric;
use super::{IS_OPEN, assert_has, column, opened, sick_fabric};
use crate::support::ibsweep;

#[test]
fn a_sorted_column_is_in_order_whatever_the_search_names() {
    let mut fabric = sick_fabric();
    fabric.port("node9", 1)["counters"]["PortRcvErrors"] = 3451.into();
    let mut browser = opened(&fabric.show("html").stdout);
    browser.fill("search", "leaf1");
    assert_eq!(column(&mut browser, 2)[..10], ["leaf1"; 10]);
    browser.click("th button", "Errors");
    assert_eq!(column(&mut browser, 7)[..3], ["70,000", "3,451", "0"]);
}

#[test]
fn a_row_gives_the_state_of_its_port_and_its_number_opens_the_cable() {
    let mut browser = opened(&ibsweep(&["--demo", "--format=html"]).run().stdout);
    for (port, status) in [("leaf01:1", "active"), ("leaf01:30", "down")] {
        browser.fill("search", port);
        assert_eq!(column(&mut browser, 1), [status]);
    }
    browser.click("#table td:nth-child(3) a", "30");
    assert_eq!(browser.texts("dialog[open] h2"), ["leaf01 port 30"]);
}

#[test]
fn enter_shows_a_switch_and_opens_the_cable_of_anything_else() {
    let mut browser = opened(&ibsweep(&["--demo", "--format=html"]).run().stdout);
    browser.fill("search", "leaf02");
    browser.press("Enter");
    assert_eq!(browser.eval(IS_OPEN), false);
    assert_eq!(browser.texts("#picked h3 > :first-child, #picture :focus .name"), ["leaf02"; 2]);
    assert!(browser.sees("#picked .map") && browser.sees("#fabric h2"));
    browser.fill("search", "leaf02:33");
    browser.press("Enter");
    assert_eq!(browser.texts("dialog[open] h2"), ["leaf02 port 33 ↔ spine01 port 3"]);
}

#[test]
fn an_address_names_the_cable_that_ibsweep_link_does() {
    let mut fabric = sick_fabric();
    fabric.port("leaf3", 2)["label"] = "1/1/2".into();
    fabric.port("node1", 1)["guid"] = "0x0002c90300abcdef".into();
    fabric.rename("node2", "gpu07 mlx5_1");
    fabric.rename("spine1", "MF0;core1:MQM9700/U1");
    let mut browser = opened(&fabric.show("html").stdout);
    for name in [
        "leaf2:9",
        "leaf3:1/2",
        "node5",
        "gpu07",
        "gpu07 mlx5_1:1",
        "gpu07/mlx5_1/P1",
        "leaf2/U1/P3",
        "core1:2",
        "core1/U1/P3",
        "0x1014:9",
        "0002:c903:00ab:cdef",
        "fe80::2:c903:ab:cdef",
        "lid=4",
    ] {
        let order = fabric.run(&["link", name, "--scan"]);
        browser.follow(&format!("link={name}"));
        let title = browser.text("dialog[open] h2").replace('↔', "<->");
        assert_eq!(Some(&*title), order.stdout.lines().next(), "{name}: {order}");
    }
    let address = browser.copied_by("#copy-address");
    assert!(address.starts_with("file://") && address.ends_with(".html#link=0x0000000000001003:1"));
    for (name, title) in
        [("leaf2", "leaf2 names 10 ports"), ("leaf2:77", "This scan has no port leaf2:77")]
    {
        browser.follow(&format!("link={name}"));
        assert_eq!(browser.text("dialog[open] h2"), title);
    }
}

#[test]
fn an_address_scrolls_to_its_subject() {
    let mut browser = opened(&ibsweep(&["--demo", "--format=html"]).run().stdout);
    for (address, subject) in [
        ("switch=spine02", "#picked .map"),
        ("q=leaf03", "#ports h2"),
        ("switches", "#switches h2"),
    ] {
        browser.eval("scrollTo(0, 0)");
        assert_eq!(
            browser.eval(&format!(
                "document.querySelector('{subject}')?.getBoundingClientRect().top < innerHeight"
            )),
            false
        );
        browser.follow(address);
        assert!(browser.sees(subject), "{address}");
    }
    browser.follow("link=leaf01:1");
    browser.press("Escape");
    browser.wait_for(&format!("!{IS_OPEN} && !location.hash.includes('link')"));
    assert!(browser.sees(":focus"));
    assert_has(browser.eval("document.activeElement.title").as_str().unwrap(), &["Port 1,"]);
}

#[test]
fn the_picture_goes_to_a_finding_and_follows_the_search() {
    let mut fabric = Fabric::tree(0, 900, 1);
    fabric.port("leaf850", 1)["counters"]["PortRcvErrors"] = 900.into();
    let mut browser = opened(&fabric.show("html").stdout);
    assert!(browser.texts("#picture [data-named]").is_empty());
    let marked = "#picture .pointed[data-named]";
    browser.click(".finding .locate", "Show in picture");
    assert_eq!(browser.text(&format!("{marked} .name")), "leaf850");
    assert!(browser.sees(marked));
    browser.fill("search", "node17");
    assert_eq!(browser.text(&format!("{marked} .name")), "leaf17");
    assert!(browser.sees(marked));

    browser.open(&sick_fabric().show("html").stdout);
    browser.follow("link=leaf2:9");
    browser.click("#locate", "");
    assert_eq!(browser.texts("#picture .pointed .name"), ["spine0", "leaf2"]);
    let state = format!("[{IS_OPEN}, document.getElementById('shown-wire').getTotalLength() > 0]");
    assert_eq!(browser.eval(&state), json!([false, true]));
}

#[test]
fn a_large_page_has_the_work_orders_of_its_findings_and_names_the_command_for_others() {
    let mut fabric = Fabric::tree(2, 40, 24);
    fabric.port("leaf39", 24)["counters"]["PortRcvErrors"] = 900.into();
    let mut browser = opened(&fabric.show("html").stdout);
    browser.follow("link=leaf39:24");
    assert_has(&browser.copied_by("#copy-order"), &["PortRcvErrors 900", "ibportstate"]);
    browser.follow("link=leaf39:23");
    assert_eq!(browser.eval("document.getElementById('copy-order').hidden"), true);
    let command = browser.text("#no-order code");
    let port = command.strip_prefix("ibsweep link ").unwrap();
    assert!(fabric.run(&["link", port, "--scan"]).stdout.starts_with("leaf39 port 23 <->"));
}
