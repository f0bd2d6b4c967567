//! One self-contained page. It makes no request, except that a served page asks for the next round.
//!
//! The verdict and the findings are plain HTML, so they survive a viewer that runs no scripts. The
//! picture, the heat maps and the table are drawn by the scripts from [`data`], a screenful at a
//! time. Names reach the page only through the template's escaping or as DOM text.

mod data;

use std::io::{self, Write};

use askama::Template;

use crate::check::Severity;
use crate::model::text::{count, printable};
use crate::model::units::{grouped, span, utc};
use crate::state::Case;
use crate::view::{Incident, Verdict, View};

/// The incidents that are unfolded at first.
const UNFOLDED: usize = 5;
/// The length at which a list is cut, which bounds the page when every link has a finding.
const LISTED: usize = 1000;
/// The length at which the findings of one incident are cut. All of its ports are still named.
const LISTED_MEMBERS: usize = 100;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("dom.js"),
    include_str!("model.js"),
    include_str!("search.js"),
    include_str!("address.js"),
    include_str!("detail.js"),
    include_str!("heat.js"),
    include_str!("layout.js"),
    include_str!("fabric.js"),
    include_str!("table.js"),
    include_str!("live.js"),
    include_str!("page.js"),
);

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    checked: &'a View,
    /// Such as `2026-01-31 08:00:00 UTC`. A topology file has none.
    started: Option<String>,
    problems: Vec<String>,
    data: String,
    round: Option<&'a str>,
}

pub fn render(checked: &View, out: &mut dyn Write) -> io::Result<()> {
    render_round(checked, None, out)
}

/// With the name of a `round`, the page asks its server for later ones.
pub fn render_round(checked: &View, round: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
    let (started, problems) = (checked.time(), checked.problem_lines());
    Page { checked, started, problems, round, data: data::script_safe_json(checked)? }
        .write_into(out)
}

/// The part of a list from `start` up to `end`, as far as it goes.
fn part<T>(list: &[T], start: usize, end: usize) -> &[T] {
    &list[start.min(list.len())..end.min(list.len())]
}

impl Page<'_> {
    /// Colours the verdict. An incomplete scan has a colour of its own.
    fn tone(&self) -> &'static str {
        match (self.checked.verdict, self.checked.worst_severity()) {
            (Verdict::Findings, Some(worst)) => worst.name(),
            (Verdict::Clean, Some(worst)) if worst > Severity::Info => worst.name(),
            (Verdict::Clean, _) if !self.checked.scan.has_counters() => "unchecked",
            // With `--alert changes`, a run whose only news is that findings were resolved.
            (Verdict::Findings, None) => Verdict::Clean.name(),
            (verdict, _) => verdict.name(),
        }
    }

    fn unfolded(&self) -> &[Incident] {
        part(&self.checked.incidents, 0, UNFOLDED)
    }

    fn folded(&self) -> &[Incident] {
        part(&self.checked.incidents, UNFOLDED, LISTED)
    }

    /// An incident's findings, as far as they are listed.
    fn members<'a>(&'a self, incident: &'a Incident) -> impl Iterator<Item = &'a Case> {
        incident.members(self.checked).take(LISTED_MEMBERS)
    }

    fn resolved(&self) -> &[Case] {
        part(&self.checked.resolved, 0, LISTED)
    }

    fn ignored(&self) -> &[Case] {
        part(&self.checked.ignored, 0, LISTED)
    }

    /// How many of a list's items are not listed, if any.
    fn cut<T>(list: &[T]) -> Option<String> {
        (list.len() > LISTED).then(|| grouped((list.len() - LISTED) as u64))
    }
}
