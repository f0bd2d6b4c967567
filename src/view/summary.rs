//! The last line of a report: the verdict, the findings by severity, and what was looked at and when.

use super::{Verdict, View};
use crate::model::text::count;
use crate::model::units::{grouped, span, utc};
use crate::model::{Read, Severity, Source};

impl View {
    /// The whole line.
    pub fn summary(&self) -> String {
        let origin = self.scan.origin_label().map(|it| format!(" from {it}")).unwrap_or_default();
        let verb = if self.scan.is_undated { "The input dates from" } else { "Scanned" };
        let time = self.time().map(|time| format!(" {verb} {time}{origin}.")).unwrap_or_default();
        format!("{}: {}{time}", self.headline().to_uppercase(), self.overview())
    }

    /// The verdict for people. It is `clean` only if counters were read and nothing needs a look.
    pub fn headline(&self) -> &'static str {
        let worst = self.worst_severity();
        let is_failing_now = self.findings.iter().any(|it| it.severity >= self.policy.fail_on);
        match self.verdict {
            Verdict::Incomplete if self.status != Verdict::Incomplete => "still incomplete",
            Verdict::Findings if self.status == Verdict::Clean || !is_failing_now => "still open",
            Verdict::Clean if self.status == Verdict::Findings => "resolved",
            Verdict::Clean if worst >= Some(Severity::Warning) => "nothing critical",
            Verdict::Clean if !self.scan.has_counters() => "no counters checked",
            verdict => verdict.name(),
        }
    }

    /// Of the findings of this run and the open ones.
    pub fn worst_severity(&self) -> Option<Severity> {
        self.incidents.first().map(|incident| incident.severity)
    }

    /// The findings by severity and what was looked at, as sentences.
    pub fn overview(&self) -> String {
        let plan = self.plan_count().map(|count| format!(" Cables: {count}.")).unwrap_or_default();
        format!("{}. {}.{plan}", self.tally(), self.coverage())
    }

    /// Such as `2026-01-31 08:00:00 UTC`. A topology that came through a pipe may have none.
    pub fn time(&self) -> Option<String> {
        let started = Some(self.scan.started).filter(|time| time.as_second() != 0)?;
        Some(utc(started))
    }

    /// A sentence on the active ports of the same host whose subnets were not scanned, if any.
    pub fn unscanned_note(&self) -> Option<String> {
        let names: Vec<_> = self.scan.unscanned.iter().map(ToString::to_string).collect();
        let start = "This host has other subnets, which were not scanned";
        (!names.is_empty())
            .then(|| format!("{start}: {}. --all-ports scans them too.", names.join(", ")))
    }

    /// Such as `1 critical` and `5 warnings`, worst first. These count incidents, as reports show them.
    pub fn counts_in_words(&self) -> impl Iterator<Item = (Severity, String)> {
        let number = |severity| self.incidents.iter().filter(|it| it.severity == severity).count();
        Severity::ALL.into_iter().filter_map(move |severity| match (severity, number(severity)) {
            (_, 0) => None,
            (Severity::Warning, number) => Some((severity, count(number, "warning"))),
            (_, number) => Some((severity, format!("{} {severity}", grouped(number as u64)))),
        })
    }

    fn tally(&self) -> String {
        let mut parts = Vec::new();
        let failed = self.judged_ports().filter(|port| port.read == Read::Failed).count();
        if failed > 0 {
            parts.push(format!("{} not read", count(failed, "port")));
        } else if !self.problems.is_empty() {
            parts.push(count(self.problem_lines().len(), "gap"));
        }
        parts.extend(self.counts_in_words().map(|(_, words)| words));
        let open = self.incidents.iter().filter(|it| it.is_open(self)).count();
        if let Some(last) = parts.last_mut().filter(|_| open > 0) {
            *last += &format!(" ({} open from before)", grouped(open as u64));
        }
        if self.standing().next().is_none() {
            parts.push("no findings".to_owned());
        }
        let lists = [(self.resolved.len(), "resolved"), (self.ignored.len(), "ignored")];
        let lists = lists.into_iter().filter(|&(number, _)| number > 0);
        parts.extend(lists.map(|(number, name)| format!("{} {name}", grouped(number as u64))));
        parts.join(", ")
    }

    fn coverage(&self) -> String {
        let scan = &self.scan;
        let nodes = count(scan.nodes_in_scope().count(), "node");
        let looked_at = if scan.ports().all(|(_, port)| port.read == Read::None) {
            format!("{nodes}, {}, no counters", count(scan.links().count(), "link"))
        } else {
            let read = self.judged_ports().filter(|port| port.reading().is_some()).count();
            let judged =
                self.span.map_or("totals".into(), |time| format!("change in {}", span(time)));
            let age =
                scan.discovered.and_then(|then| scan.started.duration_since(then).try_into().ok());
            let links = match (scan.source, age) {
                (Source::Confirmed, Some(age)) => {
                    format!(", links confirmed {} after discovery", span(age))
                }
                (Source::Confirmed, None) => ", links confirmed".to_owned(),
                _ => String::new(),
            };
            format!("{nodes}, {} read, {judged}{links}", count(read, "port"))
        };
        if scan.simulated { looked_at + " (simulated)" } else { looked_at }
    }
}
