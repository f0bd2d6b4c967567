//! The ranked list of incidents: what needs doing in full, and the rest folded into counts.

use std::io;

use anstyle::{AnsiColor, Style};

use super::page::{BOLD, FAINT, Page};
use super::{Report, address_and_link, traffic};
use crate::check::{CheckedPort, Kind, Severity};
use crate::model::units::{grouped, utc};
use crate::model::{Closure, Status, hostlist};
use crate::state::Case;
use crate::view::Incident;

/// How many incidents of one severity and kind are shown before the rest are counted.
const WORST_FEW: usize = 3;

/// Renders the incidents. Within a severity, those on many cables come first, and those still open from
/// earlier scans come last.
pub fn render<'a>(
    report: &Report<'a>,
    incidents: impl Iterator<Item = &'a Incident>,
    page: &mut Page,
) -> io::Result<()> {
    let checked = report.checked;
    let class = |it: &'a Incident| {
        let worst = it.worst(checked);
        (
            std::cmp::Reverse(it.severity),
            !it.is_group(),
            it.is_open(checked),
            worst.kind,
            // Asymmetries with different causes are unrelated, so they are not counted together.
            (worst.kind == Kind::Asymmetry).then_some(&worst.cause),
        )
    };
    let mut incidents: Vec<_> = incidents.collect();
    incidents.sort_by_key(|incident| class(incident));
    let (mut is_folded, mut is_brief) = (false, false);
    for alike in incidents.chunk_by(|a, b| !a.is_group() && class(a) == class(b)) {
        let first = alike[0].worst(checked);
        if !report.options.all && first.severity < checked.policy.least_notable() {
            if !is_brief {
                page.gap();
            }
            brief(report, alike, page)?;
            is_brief = true;
            continue;
        }
        // Counting a single incident would take as much room as naming it.
        let folds = !report.options.all && alike.len() > WORST_FEW + 1;
        let (shown, rest) = alike.split_at(if folds { WORST_FEW } else { alike.len() });
        for incident in shown {
            match incident.is_group() {
                true => group(report, incident, page)?,
                false => cable(report, incident, page)?,
            }
            is_folded |= incident.is_group() && !report.options.all;
        }
        if !rest.is_empty() {
            page.gap();
            let text = format!("and {} more of kind {}", grouped(rest.len() as u64), first.kind);
            page.entry(badge(first), BOLD, &text)?;
            one_line_each(report, rest, page)?;
            is_folded = true;
        }
    }
    if is_folded || is_brief {
        page.entry((FAINT, ""), FAINT, "--all lists every finding in full.")?;
    }
    Ok(())
}

/// Known problems, each in full.
pub fn render_ignored(report: &Report, page: &mut Page) -> io::Result<()> {
    report.checked.ignored.iter().try_for_each(|finding| full(report, finding, &[], page))
}

/// The findings that this run closed. They are never shown again, so each is named.
pub fn render_resolved(report: &Report, page: &mut Page) -> io::Result<()> {
    page.gap();
    let checked = report.checked;
    let class = |it: &Case| (it.closed.map(|it| it.0), it.kind, it.first_seen);
    let mut findings = Vec::from_iter(&checked.resolved);
    findings.sort_by_key(|finding| (finding.first_seen, finding.kind));
    for alike in findings.chunk_by(|a, b| class(a) == class(b)) {
        let (first, good) = (alike[0], AnsiColor::Green.on_default());
        let label = first.closed.map_or(Closure::Resolved, |it| it.0).to_string();
        let what = format!("{}, first seen {}", first.kind, utc(first.first_seen));
        if alike.len() <= WORST_FEW || report.options.all {
            let line = |finding: &&Case| {
                format!("{}: {what}: {}", checked.place(finding), finding.summary)
            };
            alike.iter().try_for_each(|it| page.entry((good, &label), Style::new(), &line(it)))?;
        } else {
            let size = grouped(alike.len() as u64);
            page.entry((good, &label), Style::new(), &format!("{size} of kind {what}"))?;
            places(report, alike.iter().copied(), page)?;
        }
    }
    Ok(())
}

/// Gives one line to each folded incident that is still open from an earlier scan, or that no later report
/// will name.
fn one_line_each(report: &Report, incidents: &[&Incident], page: &mut Page) -> io::Result<()> {
    let checked = report.checked;
    let mut named =
        incidents.iter().filter(|it| report.options.names_every_cable || it.is_open(checked));
    named.try_for_each(|incident| {
        let is_news =
            incident.severity > Severity::Info && incident.status(checked) != Status::Ongoing;
        let age = incident.age(checked).filter(|_| is_news).map(|age| format!(" ({age})"));
        let text = incident.summary(checked) + &age.unwrap_or_default();
        page.row("", &text)
    })
}

fn badge(finding: &Case) -> (Style, &'static str) {
    if finding.ignored_because.is_some() {
        (FAINT, "ignored")
    } else {
        severity_badge(finding.severity)
    }
}

pub fn severity_badge(severity: Severity) -> (Style, &'static str) {
    match severity {
        Severity::Critical => (AnsiColor::Red.on_default().bold(), "CRITICAL"),
        Severity::Warning => (AnsiColor::Yellow.on_default().bold(), "WARNING"),
        Severity::Info => (AnsiColor::Cyan.on_default(), "info"),
    }
}

/// An incident of many cables.
fn group(report: &Report, incident: &Incident, page: &mut Page) -> io::Result<()> {
    let (checked, advice) = (report.checked, incident.advice(report.checked));
    page.gap();
    page.entry(badge(incident.worst(checked)), BOLD, &incident.summary(checked))?;
    page.rows("  status", incident.age(checked).as_slice())?;
    places(report, incident.members(checked), page)?;
    page.row("  cause", &advice.cause)?;
    page.entry((FAINT, "  next"), BOLD, &advice.action)?;
    let mut members = incident.members(checked).filter(|_| report.options.all);
    members.try_for_each(|finding| full(report, finding, &[], page))
}

/// Names the cables of many findings in a few lines.
fn places<'a>(
    report: &Report,
    findings: impl Iterator<Item = &'a Case> + Clone,
    page: &mut Page,
) -> io::Result<()> {
    let hosts = hostlist::fold(&report.checked.hosts(findings.clone()));
    let ports = report.checked.ports_by_node(findings).join("; ");
    let mut rows =
        [("  hosts", hosts), ("  ports", ports)].into_iter().filter(|it| !it.1.is_empty());
    rows.try_for_each(|(label, text)| page.row(label, &text))
}

/// An incident of one cable: its worst finding, and a line for each of the others.
fn cable(report: &Report, incident: &Incident, page: &mut Page) -> io::Result<()> {
    let (checked, worst) = (report.checked, incident.worst(report.checked));
    let mut others = incident.members(checked).skip(1);
    let mut rows = Vec::from_iter(incident.age(checked).map(|age| ("  status", age)));
    rows.extend(incident.planes(checked).map(|planes| ("  planes", planes)));
    if report.options.all {
        full(report, worst, &rows, page)?;
        return others.try_for_each(|finding| full(report, finding, &[], page));
    }
    rows.extend(others.map(|it| {
        let place = (it.ends != worst.ends).then(|| format!(" on {}", checked.place(it)));
        // Each planned cable that is in the wrong port needs a move of its own.
        let has_own_step =
            checked.plan.is_some() && it.kind == Kind::LinkMissing && it.action != worst.action;
        let step = if has_own_step { format!(". {}", it.action) } else { String::new() };
        ("  also", format!("{}{}: {}{step}", it.kind, place.unwrap_or_default(), it.summary))
    }));
    full(report, worst, &rows, page)
}

pub(super) fn full(
    report: &Report,
    finding: &Case,
    more: &[(&str, String)],
    page: &mut Page,
) -> io::Result<()> {
    page.gap();
    page.entry(badge(finding), BOLD, &report.checked.place(finding))?;
    page.row("", &format!("{}: {}", finding.kind, finding.summary))?;
    page.rows("  seen", &finding.evidence)?;
    more.iter().try_for_each(|(label, text)| page.row(label, text))?;
    if report.options.report_port {
        page.rows("  link", &per_end(report, finding, |it| Some(address_and_link(&it))))?;
    }
    if report.options.data {
        page.rows("  data", &per_end(report, finding, traffic::both_ways))?;
    }
    page.row("  cause", &finding.cause)?;
    match finding.ignored_because.as_deref() {
        None => page.entry((FAINT, "  next"), BOLD, &finding.action),
        Some("") => Ok(()),
        Some(comment) => page.row("  known", comment),
    }
}

fn per_end(
    report: &Report,
    finding: &Case,
    text: fn(CheckedPort) -> Option<String>,
) -> Vec<String> {
    let line = |&end| {
        let port = report.checked.port(end)?;
        Some(format!("{}: {}", report.checked.label(end), text(port)?))
    };
    finding.ends.iter().filter_map(line).collect()
}

/// Harmless incidents of one kind, as their number and the worst of them.
fn brief(report: &Report, alike: &[&Incident], page: &mut Page) -> io::Result<()> {
    let (checked, worst) = (report.checked, alike[0].worst(report.checked));
    if alike[0].is_group() {
        page.entry(badge(worst), Style::new(), &alike[0].summary(checked))?;
        return places(report, alike[0].members(checked), page);
    }
    let size = match alike.len() {
        1 => String::new(),
        size => format!(" ({}), worst", grouped(size as u64)),
    };
    let place = worst.ends.first().map_or_else(|| checked.place(worst), |&it| checked.label(it));
    let text = format!("{}{size} at {place}: {}", worst.kind, worst.summary);
    page.entry(badge(worst), Style::new(), &text)?;
    // Congestion is load, not a fault, and a busy subnet has some on most ports.
    match worst.kind {
        Kind::Congestion => Ok(()),
        _ => one_line_each(report, &alike[1..], page),
    }
}
