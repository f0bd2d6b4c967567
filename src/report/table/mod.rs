//! The report for a terminal: ranked incidents, or a table of ports, and then one summary line.

pub mod cables;
mod findings;
pub mod history;
pub mod link;
mod page;
pub mod path;
mod ports;
#[cfg(test)]
mod tests;
mod totals;
mod traffic;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::check::{Kind, Severity, link_text};
use crate::model::Counter::{FecCorrectedBlocks, FecUncorrectableBlocks, TransmitData};
use crate::model::text::count;
use crate::model::units::grouped;
use crate::model::{Coverage, Port, Routing};
use crate::state::Case;
use crate::view::{Verdict, View};
use page::Page;

/// In bits a second. A port that sends less would be shown with 0.00 Gb/s.
const LEAST_BUSY: f64 = 1e7;

/// How many congested links lead the report on a job.
const CONGESTED_LINKS: usize = 5;

/// What to show, and on what kind of terminal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Lists every finding in full, known problems too. With `ports`, lists healthy ports too.
    pub all: bool,
    /// Shows the table of ports in place of the findings.
    pub ports: bool,
    /// Adds the traffic of each port that is shown.
    pub data: bool,
    /// Shows the traffic of every port ahead of the findings.
    pub counters: bool,
    /// Adds the address, state and rate of each port that is shown.
    pub report_port: bool,
    /// Errors are about to be cleared, so their totals are added, and the findings are shown even with
    /// `ports`.
    pub clears_errors: bool,
    /// No later report will repeat this one, so a finding that is not shown in full gets a line.
    pub names_every_cable: bool,
    pub colour: bool,
    /// In columns. `None` if the output is no terminal, and then no line is wrapped.
    pub width: Option<u16>,
}

/// What every part of the report is made from.
struct Report<'a> {
    checked: &'a View,
    options: &'a Options,
}

pub fn render(checked: &View, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let report = Report { checked, options };
    let mut page = Page::new(out, options);
    if checked.scan.simulated {
        page.line(page::FAINT, "Simulated fabric: none of this is real hardware.")?;
        page.gap();
    }
    if let Some(text) = congestion_on_paths(checked) {
        text.iter().try_for_each(|line| page.entry((page::BOLD, "waiting"), Style::new(), line))?;
        page.gap();
    }
    if options.counters {
        ports::render_traffic(&report, &mut page)?;
    } else if options.ports {
        ports::render_errors(&report, &mut page)?;
    }
    if options.ports && !options.counters && !options.clears_errors {
        // A missing or slow link has no row in the table of ports, but may decide the exit status, so it is
        // listed as a finding.
        let is_unlisted = |finding: &Case| {
            let matters = options.names_every_cable || finding.severity >= checked.policy.fail_on;
            matters && finding.counters.is_empty()
        };
        let incidents = checked.incidents.iter();
        let unlisted =
            incidents.filter(|it| it.is_open(checked) || it.members(checked).any(is_unlisted));
        findings::render(&report, unlisted, &mut page)?;
    } else {
        findings::render(&report, checked.incidents.iter(), &mut page)?;
        if options.all {
            findings::render_ignored(&report, &mut page)?;
        }
    }
    findings::render_resolved(&report, &mut page)?;
    if options.clears_errors {
        totals::render(&report, &mut page)?;
    }
    if !options.counters && !options.ports {
        page.gap();
        for (label, text) in [
            ("traffic", busiest_port(&report)),
            ("FEC", fec_totals(&report)),
            ("managers", managers(&report)),
            ("routes", routes(checked)),
            ("worst", scrolled_away(&report)),
        ] {
            text.map_or(Ok(()), |text| page.row(label, &text))?;
        }
    }
    if let Some(note) = checked.unscanned_note() {
        page.gap();
        page.row("note", &note)?;
    }
    summary(checked, &mut page)
}

fn summary(checked: &View, page: &mut Page) -> io::Result<()> {
    page.gap();
    let colour = match checked.verdict {
        Verdict::Clean if checked.headline() == Verdict::Clean.name() => AnsiColor::Green,
        Verdict::Findings => AnsiColor::Red,
        Verdict::Clean | Verdict::Incomplete => AnsiColor::Yellow,
    };
    page.line(colour.on_default().bold(), &checked.summary())
}

/// The most congested links, for a report on a job's hosts over an interval. They come first, since
/// congestion is the likely question.
fn congestion_on_paths(checked: &View) -> Option<Vec<String>> {
    let is_job = matches!(&checked.scan.coverage, Coverage::Selected(it) if !it.hosts.is_empty());
    checked.span.filter(|_| is_job)?;
    let congested = checked.findings.iter().filter(|finding| finding.kind == Kind::Congestion);
    let line = |finding: &Case| format!("{}: {}", checked.place(finding), finding.summary);
    let mut lines = Vec::from_iter(congested.clone().take(CONGESTED_LINKS).map(line));
    if let Some(more @ 1..) = congested.count().checked_sub(CONGESTED_LINKS) {
        lines.push(format!("and {}, which --all lists", count(more, "more link")));
    } else if lines.is_empty() {
        let measured = checked.ports().filter(|port| port.waiting_share().is_some()).count();
        lines.push(match measured {
            0 => "no port on these paths gives PortXmitWait, so congestion is not known".to_owned(),
            _ => format!(
                "no congestion was found on the {} that measure it",
                count(measured, "port")
            ),
        });
    }
    Some(lines)
}

/// A reminder of the worst incident, which on a terminal has scrolled off the screen by the time a long
/// report ends.
fn scrolled_away(report: &Report) -> Option<String> {
    let (checked, incidents) = (report.checked, &report.checked.incidents);
    let [first, _, third, ..] = &incidents[..] else { return None };
    let worst = incidents.iter().find(|it| it.is_group() && it.severity == first.severity);
    (report.options.width.is_some() && third.severity > Severity::Info)
        .then(|| format!("{}, at the top", worst.unwrap_or(first).title(checked)))
}

fn busiest_port(report: &Report) -> Option<String> {
    let (port, _) = (report.checked.ports())
        .filter_map(|port| Some((port, port.bits_per_second(TransmitData)?)))
        .filter(|(_, rate)| *rate >= LEAST_BUSY)
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let name = report.checked.label(port.id());
    Some(format!("busiest is {name}, sending {}", traffic::rate(port, TransmitData)?))
}

/// Lists the subnet managers. A single master is the normal case, so it is listed only with `--all`.
fn managers(Report { checked, options }: &Report) -> Option<String> {
    let managers = checked.scan.managers.as_ref().filter(|all| options.all || all.len() > 1)?;
    let texts =
        managers.iter().map(|it| format!("{} ({})", checked.node_name(it.port.node), it.role()));
    texts.reduce(|a, b| format!("{a}; {b}"))
}

fn routes(checked: &View) -> Option<String> {
    let routes = checked.scan.routes.as_ref().filter(|it| it.complete && it.faults.is_empty())?;
    let caveat = if routes.routing == Routing::Static {
        ""
    } else {
        "; the groups of adaptive routing are not checked"
    };
    Some(format!("by the forwarding tables, every adapter reaches every other{caveat}"))
}

/// Sums up the FEC blocks. Corrected blocks are normal and raise no finding, so only this line shows them.
fn fec_totals(report: &Report) -> Option<String> {
    let ports =
        report.checked.judged_ports().filter(|port| port.total(FecCorrectedBlocks).is_some());
    let worst = ports.clone().max_by_key(|port| port.judged(FecCorrectedBlocks))?;
    let [corrected, uncorrectable] = [FecCorrectedBlocks, FecUncorrectableBlocks].map(|counter| {
        ports.clone().filter_map(|port| port.judged(counter)).fold(0, u64::saturating_add)
    });
    let mut text = format!(
        "{} corrected and {} uncorrectable blocks on {}",
        grouped(corrected),
        grouped(uncorrectable),
        count(ports.count(), "port")
    );
    if corrected > 0 {
        text += &format!("; {} corrected most", report.checked.label(worst.id()));
    }
    Some(text)
}

/// What `--report-port` adds: `0x0000000000200003 LID 7, active, 4x HDR`.
fn address_and_link(port: &Port) -> String {
    format!("{} LID {}, {}", port.guid, port.lid, link_text(&port.link))
}
