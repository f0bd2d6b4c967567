//! One self-contained page. It makes no request, except that a served page asks for the next round.
//!
//! The verdict, the findings and the worst cables are plain HTML, so they survive a viewer that runs
//! no scripts. The rest is drawn by the scripts from [`data`], a screenful at a time. Names reach
//! the page only through the template's escaping or as DOM text.

mod data;
mod orders;
mod past;
mod words;

use std::io::{self, Write};

use askama::Template;

use crate::check::Severity;
use crate::model::text::{count, printable};
use crate::model::units::{grouped, span, utc};
use crate::report::table::cables;
use crate::state::Case;
use crate::view::retrospect::Retrospect;
use crate::view::{Incident, Verdict, View};

/// How many of the worst incidents are unfolded at first.
const UNFOLDED: usize = 5;
/// How many others are unfolded too because their counters are rising.
const UNFOLDED_COUNTING: usize = 10;
/// The length at which a list is cut, which bounds the page when every link has a finding.
const LISTED: usize = 1000;
/// The length at which the findings of one incident are cut. All of its ports are still named.
const LISTED_MEMBERS: usize = 100;

const STYLE: &str =
    concat!(include_str!("page.css"), include_str!("past.css"), include_str!("media.css"));
const SCRIPT: &str = concat!(
    include_str!("dom.js"),
    include_str!("patch.js"),
    include_str!("keyboard.js"),
    include_str!("past.js"),
    include_str!("model.js"),
    include_str!("search.js"),
    include_str!("address.js"),
    include_str!("chart.js"),
    include_str!("timeline.js"),
    include_str!("detail.js"),
    include_str!("heat.js"),
    include_str!("layout.js"),
    include_str!("fabric.js"),
    include_str!("zoom.js"),
    include_str!("table.js"),
    include_str!("live.js"),
    include_str!("page.js"),
);

/// What a served page knows of its server.
pub struct Live {
    /// The identifier of the round on the page. The page updates itself when the server reports another one.
    pub round: String,
    /// Why the page is behind the fabric, as a sentence.
    pub outdated: Option<String>,
    /// Whether any scan is known, even an old one.
    pub has_scan: bool,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    checked: &'a View,
    record: Option<&'a Retrospect>,
    /// Why the store's record is not shown.
    unread_record: Option<String>,
    live: Option<&'a Live>,
    /// Such as `2026-01-31 08:00:00 UTC`. A topology file has none.
    started: Option<String>,
    problems: Vec<String>,
    unfolded: Vec<&'a Incident>,
    folded: Vec<&'a Incident>,
    data: String,
}

/// Renders the page for a report that has no store.
#[cfg(any(test, fuzzing))]
pub fn render(checked: &View, out: &mut dyn Write) -> io::Result<()> {
    render_with(checked, None, None, out)
}

/// If the `past` could not be read, the page says so, and still has the present.
pub fn render_with(
    checked: &View,
    past: Option<&anyhow::Result<Retrospect>>,
    live: Option<&Live>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let record = past.and_then(|past| past.as_ref().ok());
    let (unfolded, folded) = fold(checked);
    let page = Page {
        unread_record: past.and_then(|past| Some(format!("{:#}", past.as_ref().err()?))),
        started: checked.time().filter(|_| live.is_none_or(|live| live.has_scan)),
        problems: checked.problem_lines(),
        data: data::script_safe_json(checked, record)?,
        checked,
        record,
        live,
        unfolded,
        folded,
    };
    page.write_into(out)
}

/// Splits the incidents into those that are unfolded at first and the others that are listed. A cable that is
/// counting errors is unfolded too, so that worse ones which have gone quiet do not hide it.
fn fold(checked: &View) -> (Vec<&Incident>, Vec<&Incident>) {
    let (mut unfolded, mut folded) = (Vec::new(), Vec::new());
    for incident in &checked.incidents {
        let is_urgent = || {
            let mut notable = incident.members(checked).filter(|case| !case.is_harmless());
            notable.any(|case| checked.is_counting(case))
        };
        match unfolded.len() {
            ..UNFOLDED => unfolded.push(incident),
            shown if shown < UNFOLDED + UNFOLDED_COUNTING && is_urgent() => unfolded.push(incident),
            _ => folded.push(incident),
        }
    }
    folded.truncate(LISTED - unfolded.len());
    (unfolded, folded)
}

/// The start of a list, as far as it is shown.
fn listed<T>(list: &[T]) -> &[T] {
    &list[..LISTED.min(list.len())]
}

/// How many of a list's items are not listed, if any.
fn cut<T>(list: &[T]) -> Option<String> {
    (list.len() > LISTED).then(|| grouped((list.len() - LISTED) as u64))
}

/// A key that identifies a finding from one round to the next.
fn key(case: &Case) -> String {
    let ends = case.cable().map(|cable| cable.pair().map(|it| format!("{}:{}", it.node, it.port)));
    format!("{} {}", ends.unwrap_or_default().join(" "), case.key().subject())
}

impl Page<'_> {
    fn has_scan(&self) -> bool {
        self.live.is_none_or(|live| live.has_scan)
    }

    fn outdated(&self) -> Option<&str> {
        self.live?.outdated.as_deref()
    }

    fn headline(&self) -> &'static str {
        if self.has_scan() { self.checked.headline() } else { "no scan yet" }
    }

    /// Colours the verdict. An incomplete scan has a colour of its own.
    fn tone(&self) -> &'static str {
        match (self.checked.verdict, self.checked.worst_severity()) {
            (Verdict::Findings, Some(worst)) => worst.name(),
            (Verdict::Clean, Some(worst)) if worst > Severity::Info => worst.name(),
            (Verdict::Clean, _) if !self.checked.scan.has_counters() => "unchecked",
            // This happens with `--alert changes`, when the only change is that findings were resolved.
            (Verdict::Findings, None) => Verdict::Clean.name(),
            (verdict, _) => verdict.name(),
        }
    }

    /// An incident's findings, as far as they are listed.
    fn members<'a>(&'a self, incident: &'a Incident) -> impl Iterator<Item = &'a Case> {
        incident.members(self.checked).take(LISTED_MEMBERS)
    }

    /// A key that identifies an incident across rounds. It is taken from the first cable, since the worst
    /// finding may change.
    fn incident_key(&self, incident: &Incident) -> String {
        incident.members(self.checked).min_by_key(|it| it.key()).map(key).unwrap_or_default()
    }

    fn closing_of(&self, case: &Case) -> Option<String> {
        words::closing(self.checked, [case])
    }

    /// An incident is counting if any of its findings is, and quiet only if all are.
    fn activity(&self, incident: &Incident) -> &'static str {
        let mut cases = incident.members(self.checked);
        match cases.clone().find(|case| self.checked.is_counting(case)) {
            Some(case) => words::activity(self.checked, case),
            None if cases.all(|case| self.checked.quiet_since(case).is_some()) => "quiet",
            None => "",
        }
    }
}
