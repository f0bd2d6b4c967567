//! The page in windows of three widths, and by keyboard.

use super::browser::Browser;
use super::{IS_OPEN, ROWS, opened};
use crate::support::{ibsweep, words};

/// The words that print over another word, leave the window, or break in the middle. Text that
/// scrolls sideways by design, and the picture with its own zoom, are left out.
const MISPLACED_WORDS: &str = r#"{
    const root = document.querySelector("dialog[open] #cable") ?? document.body;
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    const [words, faults] = [[], []];
    while (walker.nextNode()) {
        const node = walker.currentNode;
        if (!node.parentElement.checkVisibility() || node.parentElement.closest("pre, #picture, title, option")) continue;
        for (const { 0: text, index } of node.data.matchAll(/[\w,.+]+/g)) {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + text.length);
            const [box, ...more] = [...range.getClientRects()].filter((it) => it.width > 0);
            if (!box) continue;
            // A capitalised first letter has a box of its own, on the same line.
            if (more.some((it) => it.top > box.top + 4) && text.length < 20) faults.push(`${text} is broken`);
            if (box.left < 0 || box.right > document.documentElement.clientWidth) faults.push(`${text} is outside`);
            words.push({ text, left: box.left, right: box.right, top: box.top, bottom: box.bottom });
        }
    }
    for (const [index, a] of words.entries()) {
        const covers = (b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
        faults.push(...words.slice(index + 1).filter(covers).map((b) => `${a.text} is under ${b.text}`));
    }
    const scrollers = [document.documentElement, ...root.querySelectorAll(".scroll"), ...document.querySelectorAll("dialog[open]")];
    faults.push(...scrollers.filter((it) => it.scrollWidth > it.clientWidth).map((it) => `${it.tagName} scrolls sideways`));
    words.length > 20 ? faults : ["there is no text"]
}"#;

#[track_caller]
pub fn assert_fits_every_width(browser: &mut Browser) {
    for width in [390, 800, 1280] {
        browser.resize(width);
        browser.eval("scrollTo(0, 0)");
        assert_eq!(browser.eval(MISPLACED_WORDS), serde_json::json!([]), "at {width} px");
    }
}

fn demo(flags: &str) -> Browser {
    let mut browser =
        opened(&ibsweep(&words(flags)).arg("--demo").arg("--format=html").run().stdout);
    // One of the widest fonts that a system may choose.
    browser.eval("document.body.style.fontFamily = 'DejaVu Sans'");
    browser
}

#[test]
fn no_text_overlaps_breaks_or_leaves_the_window() {
    for flags in ["--details", "--interval 60 --phy --fec --details"] {
        let mut browser = demo(flags);
        assert_fits_every_width(&mut browser);
        browser.follow("link=leaf01:3");
        assert_eq!(browser.texts("dialog[open] table").len(), 2);
        assert_fits_every_width(&mut browser);
    }
}

#[test]
fn every_column_can_be_seen_and_sorted_in_a_narrow_window() {
    let mut browser = demo("--interval 60");
    for width in [390, 800] {
        browser.resize(width);
        browser.follow("sort=node");
        browser.click("th button", "TX Gb/s");
        for column in 1..=10 {
            assert!(browser.sees(&format!("#table th:nth-child({column}) button")), "{column}");
            assert!(browser.sees(&format!("{ROWS} td:nth-child({column})")), "{column}");
        }
        let sent = browser.texts(&format!("{ROWS} [data-label='TX Gb/s']"));
        let sent = Vec::from_iter(sent.iter().map(|it| it.parse::<f64>().unwrap()));
        assert!(sent[0] > 0.0 && sent.is_sorted_by(|a, b| a >= b), "{sent:?}");
    }
}

#[test]
fn the_focus_returns_from_the_dialog_follows_the_navigation_and_is_never_covered() {
    let mut browser = demo("--interval 60");
    for opener in
        ["#findings li:nth-child(3) .link", "#maps .map:nth-child(2) button", "#table .port a"]
    {
        browser.eval(&format!("(window.from_ = document.querySelector({opener:?})).focus()"));
        browser.press("Enter");
        browser.wait_for(IS_OPEN);
        browser.press("Escape");
        browser.wait_for(&format!("!{IS_OPEN} && !location.hash.includes('link')"));
        assert_eq!(browser.eval("document.activeElement == from_"), true, "{opener}");
    }
    for width in [390, 1280] {
        browser.resize(width);
        for section in ["Ports", "Incidents", "Switches", "Fabric"] {
            browser.click("nav a", section);
            assert!(browser.text("h2:focus").starts_with(section) && browser.sees("h2:focus"));
        }
        // The link starts just under the bar, where the browser by itself would leave it.
        let link = "document.querySelector('#findings li:nth-child(2) .locate')";
        browser
            .eval(&format!("scrollBy(0, {link}.getBoundingClientRect().top - 10); {link}.focus()"));
        assert!(browser.sees(":focus"));
    }
    browser.click("nav a", "Fabric");
    (0..4).for_each(|_| browser.press("Tab"));
    ["ArrowRight", " "].into_iter().for_each(|key| browser.press(key));
    assert_eq!(browser.texts("#picture :focus .name, #picked h3 > :first-child"), ["spine02"; 2]);
}
