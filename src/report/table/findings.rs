//! The ranked list: what needs doing in full, and the rest folded into counts.

use std::io;

use anstyle::{AnsiColor, Style};

use super::page::{BOLD, FAINT, Page};
use super::{Report, address_and_link, traffic};
use crate::check::{CheckedPort, Finding, Kind, Severity};
use crate::model::units::grouped;

/// How many findings of one severity and kind are shown before the rest are counted.
const WORST_FEW: usize = 3;

/// `findings` must be ranked, which puts those of one severity and kind side by side.
pub fn render<'a>(
    report: &Report,
    findings: impl Iterator<Item = &'a Finding>,
    page: &mut Page,
) -> io::Result<()> {
    let findings: Vec<_> = findings.collect();
    let in_full = report.checked.policy.fail_on.min(Severity::Warning);
    let (mut is_folded, mut is_brief) = (false, false);
    for group in findings.chunk_by(|a, b| (a.severity, a.kind) == (b.severity, b.kind)) {
        if !report.options.all && group[0].severity < in_full {
            if !is_brief {
                page.gap();
            }
            brief(report, group, page)?;
            // Congestion is load, not a fault, and a busy subnet has some on most ports.
            if group[0].kind != Kind::Congestion {
                one_line_each(report, &group[1..], page)?;
            }
            is_brief = true;
            continue;
        }
        // Counting a single finding would take as much room as naming it.
        let folds = !report.options.all && group.len() > WORST_FEW + 1;
        let (shown, rest) = group.split_at(if folds { WORST_FEW } else { group.len() });
        shown.iter().try_for_each(|finding| full(report, finding, page))?;
        if let [first, ..] = rest {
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

/// Names the findings that were only counted, if this is the last chance to do so.
fn one_line_each(report: &Report, findings: &[&Finding], page: &mut Page) -> io::Result<()> {
    findings.iter().filter(|_| report.options.names_every_cable).try_for_each(|finding| {
        let text = format!("{}: {}", report.checked.place(finding), finding.summary);
        page.entry((FAINT, ""), Style::new(), &text)
    })
}

fn badge(finding: &Finding) -> (Style, &'static str) {
    match finding.severity {
        _ if finding.ignored_because.is_some() => (FAINT, "ignored"),
        Severity::Critical => (AnsiColor::Red.on_default().bold(), "CRITICAL"),
        Severity::Warning => (AnsiColor::Yellow.on_default().bold(), "WARNING"),
        Severity::Info => (AnsiColor::Cyan.on_default(), "info"),
    }
}

fn full(report: &Report, finding: &Finding, page: &mut Page) -> io::Result<()> {
    page.gap();
    page.entry(badge(finding), BOLD, &report.checked.place(finding))?;
    page.entry((FAINT, ""), Style::new(), &format!("{}: {}", finding.kind, finding.summary))?;
    section("  seen", &finding.evidence, page)?;
    if report.options.report_port {
        section("  link", &per_end(report, finding, |it| Some(address_and_link(&it))), page)?;
    }
    if report.options.data {
        section("  data", &per_end(report, finding, traffic::both_ways), page)?;
    }
    page.entry((FAINT, "  cause"), Style::new(), &finding.cause)?;
    match finding.ignored_because.as_deref() {
        None => page.entry((FAINT, "  next"), BOLD, &finding.action),
        Some("") => Ok(()),
        Some(comment) => page.entry((FAINT, "  known"), Style::new(), comment),
    }
}

fn section(label: &str, lines: &[String], page: &mut Page) -> io::Result<()> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(lines).try_for_each(|(label, line)| page.entry((FAINT, label), Style::new(), line))
}

fn per_end(
    report: &Report,
    finding: &Finding,
    text: fn(CheckedPort) -> Option<String>,
) -> Vec<String> {
    let line = |&end| {
        let port = report.checked.port(end)?;
        Some(format!("{}: {}", report.checked.label(end), text(port)?))
    };
    finding.ends.iter().filter_map(line).collect()
}

/// A group of harmless findings as its size and its worst member.
fn brief(report: &Report, group: &[&Finding], page: &mut Page) -> io::Result<()> {
    let worst = group[0];
    let size = match group.len() {
        1 => String::new(),
        size => format!(" ({}), worst", grouped(size as u64)),
    };
    let place = worst
        .ends
        .first()
        .map_or_else(|| report.checked.place(worst), |&it| report.checked.label(it));
    let text = format!("{}{size} at {place}: {}", worst.kind, worst.summary);
    page.entry(badge(worst), Style::new(), &text)
}
