//! The rules, tested from the cases in `fixtures/diagnosis`.

mod properties;
pub mod story;

use super::{Finding, value_text};
use crate::model::{Counter, CounterSet, Node};
use crate::state::Case;
use crate::view::{Verdict, View};
use story::{Story, port_id};

/// Such as `critical link-errors leaf1:1 node1:1`.
fn heading(checked: &View, finding: &Finding) -> String {
    let ends = finding.place(|end| checked.label(end)).replace(" port ", ":").replace(" <-> ", " ");
    let ignored = if finding.ignored_because.is_some() { "ignored " } else { "" };
    format!("{ignored}{} {} {ends}", finding.severity, finding.kind)
}

fn words(finding: &Finding) -> String {
    let Finding { summary, evidence, cause, action, ignored_because, .. } = finding;
    let comment = ignored_because.as_deref().unwrap_or_default();
    format!("{summary} | {} | {cause} | {action} | {comment}", evidence.join(" | "))
}

/// Whether `line` holds: `HEADING | text that it has | !text that it lacks`.
fn fits(line: &str, heading: &str, words: &str) -> bool {
    let mut parts = line.split(" | ");
    parts.next() == Some(heading)
        && parts.all(|part| match part.strip_prefix('!') {
            Some(absent) => !words.contains(absent),
            None => words.contains(part),
        })
}

/// The heading and the words of each thing that a view lists.
fn lines_of(checked: &View, view: &str) -> Vec<(String, String)> {
    let line = |start: String, it: &Case| (start + &heading(checked, it), words(it));
    match view {
        "findings" => {
            checked.findings.iter().chain(&checked.ignored).map(|it| line("".into(), it)).collect()
        }
        "history" => (checked.findings.iter().map(|it| line(format!("{} ", it.status()), it)))
            .chain(checked.open.iter().map(|it| line("open ".into(), it)))
            .chain(checked.resolved.iter().map(|it| line(format!("{} ", it.closed.unwrap().0), it)))
            .collect(),
        "incidents" => Vec::from_iter(checked.incidents.iter().map(|it| {
            let (kind, size) = (it.kind(checked), it.members(checked).len());
            let words = [it.summary(checked), it.advice(checked).action, it.host_list(checked)];
            (format!("{} {kind} {size}", it.severity), words.join(" | ") + " | ")
        })),
        _ => panic!("there is no view called {view}"),
    }
}

/// Compares a check with `=> VERDICT` and the indented lines under it.
fn compare(checked: &View, verdict: &str, lines: &[&str]) -> Result<(), String> {
    let (values, findings): (Vec<&str>, Vec<&str>) =
        lines.iter().map(|line| line.trim()).partition(|line| line.starts_with("value "));
    let (verdict, view) = verdict.split_once(", ").unwrap_or((verdict, "findings"));
    let found = lines_of(checked, view);
    if checked.status.name() != verdict
        || found.len() != findings.len()
        || !findings.iter().zip(&found).all(|(line, (heading, words))| fits(line, heading, words))
    {
        let found: Vec<_> = found.iter().map(|(a, b)| format!("\n   {a} | {b}")).collect();
        return Err(format!(
            "where it says\n=> {verdict}\n{}\nit got\n=> {}{}",
            lines.join("\n"),
            checked.status,
            found.concat()
        ));
    }
    for line in values {
        let [_, port, counter, text] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(format!("cannot read {line:?}"));
        };
        let port = checked.port(port_id(port)).unwrap();
        let value = value_text(port, Counter::from_name(counter).unwrap());
        if value.as_deref() != Some(text) {
            return Err(format!("{line}: got {value:?}"));
        }
    }
    Ok(())
}

fn play(case: &str) -> Result<(), String> {
    let mut lines = case.lines().skip(1).filter(|line| !line.starts_with('#')).peekable();
    let mut story = Story::of("");
    let mut outcome = Err("the case expects nothing".to_owned());
    while let Some(line) = lines.next() {
        if let Some(verdict) = line.strip_prefix("=> ") {
            let under: Vec<_> =
                std::iter::from_fn(|| lines.next_if(|it| it.starts_with(' '))).collect();
            compare(&story.check(), verdict, &under)?;
            outcome = Ok(());
        } else {
            story.step(line);
        }
    }
    outcome
}

fn play_all(file: &str) {
    let cases: Vec<_> = file.split("== ").skip(1).collect();
    assert!(!cases.is_empty());
    let failures: Vec<_> = (cases.iter())
        .filter_map(|case| Some(format!("== {}\n{}\n", case.lines().next()?, play(case).err()?)))
        .collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

macro_rules! case_files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            play_all(include_str!(concat!("../../../fixtures/diagnosis/", stringify!($name), ".txt")));
        }
    )*};
}

case_files!(
    cables, links, packets, baselines, topology, scopes, policy, memory, incidents, plans, patterns
);

#[test]
fn a_wrong_expectation_fails_its_case() {
    let steps = "title\nleaf1:1 SymbolErrorCounter=5\n";
    let right = "=> findings\n warning link-errors leaf1:1 node1:1";
    assert_eq!(play(&format!("{steps}{right} | 5 symbol errors")), Ok(()));
    for wrong in [
        "",
        "=> findings",
        "=> clean\n warning link-errors leaf1:1 node1:1",
        "=> findings\n warning link-errors node1:1 leaf1:1",
        &format!("{right} | 6 symbol errors"),
        &format!("{right} | !5 symbol errors"),
        &format!("{right}\n value leaf1:1 SymbolErrorCounter 6"),
    ] {
        assert!(play(&format!("{steps}{wrong}")).is_err(), "{wrong}");
    }
}

#[test]
fn a_file_that_cannot_show_whether_a_link_is_gone_says_so() {
    let mut story = Story::of("alone\nunplug leaf2:1\nscope ca\nshow\nscope ca");
    story.expect(&Story::of("").scan);
    let warning = "this scan shows too little to tell what became of 1 link in scope";
    assert_eq!(story.check().warnings, [warning]);
}

#[test]
fn a_limit_on_a_counter_that_was_not_read_is_never_clean() {
    let verdict = |steps: &str| {
        let mut story = Story::of(steps);
        story.scan.asked_for = CounterSet::EMPTY;
        story.check().verdict
    };
    assert_eq!(verdict("limit PortFECUncorrectableBlockCtr=5"), Verdict::Incomplete);
    let details = "limit PortRcvErrors=1000\nlimit PortLocalPhysicalErrors=10";
    assert_eq!(verdict(&format!("{details}\nleaf1:1 PortRcvErrors=500")), Verdict::Incomplete);
    assert_eq!(verdict(details), Verdict::Clean);
}

#[test]
fn a_limit_on_a_counter_that_no_port_offers_gets_a_warning() {
    let warnings =
        |steps| Story::of(&format!("limit UnknownBlockCounter=5\n{steps}")).check().warnings;
    assert_eq!(
        warnings(""),
        ["no port in scope offers UnknownBlockCounter, so that limit checks nothing"]
    );
    assert_eq!(warnings("leaf1:1 UnknownBlockCounter=0"), [""; 0]);
}

#[test]
fn the_last_line_says_clean_only_if_counters_were_read_and_nothing_needs_a_look() {
    let mut story = Story::of("fail-on critical\nleaf1:1 SymbolErrorCounter=5");
    story.scan.started = "2026-01-31T08:00:00Z".parse().unwrap();
    let line = "NOTHING CRITICAL: 1 warning. 9 nodes, 37 ports read, totals. Scanned 2026-01-31 08:00:00 UTC.";
    assert_eq!((story.check().summary(), story.check().verdict), (line.into(), Verdict::Clean));
    story.scan.nodes = story.scan.nodes.iter().map(Node::without_counters).collect();
    assert!(story.check().summary().starts_with("NO COUNTERS CHECKED: no findings."));
}
