//! The diagnosis: which rules there are, their order, and every figure that they decide by.
//!
//! `docs/diagnosis.md` gives the sources, and `fixtures/diagnosis` the cases.

mod ber;
mod counters;
mod link;
mod link_downs;
mod module;
mod packets;
mod physical;
mod trace;
mod verdict;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub use ber::limit as bit_error_limit;
pub use link_downs::LinkDowns;

use super::cable::{Cable, End};
use super::evidence::counter_line;
use super::{Checked, Finding, Kind, Severity};

use crate::model::units::{grouped, span};
use crate::model::{Basis, Counter, CounterSet, Node, Suspect, Topic};

type Rule = for<'a> fn(&Cable<'a>, &Context) -> Option<Diagnosis<'a>>;

/// The rules for totals and increases. Each sees only the counters that those before it left open.
const COUNTER_RULES: &[Rule] = &[
    link_downs::went_down,
    physical::bad_link,
    physical::damaged_upstream,
    packets::too_large,
    packets::discarded,
    packets::not_forwarded,
    packets::filtered,
    packets::management_dropped,
    packets::waiting,
];

/// The rules for what only the last reading shows.
const READING_RULES: &[Rule] = &[
    ber::too_high,
    module::out_of_limits,
    verdict::of_firmware,
    link::degraded,
    link::not_active,
    link::disabled,
    counters::impossible,
    counters::saturated,
    counters::reset,
];

pub const LINE_ERRORS: CounterSet = CounterSet::LINE_ERRORS;

/// The bit error rate that the InfiniBand specification allows.
pub const ALLOWED_BIT_ERROR_RATE: f64 = 1e-12;
/// Fewer errors than this give only a rough rate, which is not enough to call a link critical.
const ERRORS_FOR_A_RATE: u64 = 10;
/// A lifetime total of errors from which a link is critical although nobody knows their age.
const CRITICAL_TOTAL: u64 = 1000;
/// NVSentinel warns above five link error recoveries a minute.
const ALLOWED_RECOVERIES_PER_SECOND: f64 = 5.0 / 60.0;
/// Link-downs that one restart accounts for: power, firmware and driver.
const LINK_DOWNS_IN_A_RESTART: u64 = 3;
/// A host is taken to restart once in this time at most, beyond the first restart.
const SECONDS_PER_RESTART: u64 = 30 * 60;
/// Damaged packets that one error upstream accounts for, since other origins may add to them.
const DAMAGE_PER_ERROR: u64 = 100;
/// Symbol errors that one link-down in the same interval accounts for.
const BURST_PER_LINK_DOWN: u64 = 1000;
/// Symbol errors that link-downs of unknown age account for, in all.
const BURSTS_IN_A_LIFETIME: u64 = 100;
/// NVIDIA asks for a look at a link that goes down twice in a day.
const REPEATED_LINK_DOWNS: u64 = 2;
const DAY_IN_SECONDS: u64 = 86_400;
/// Cornelis flags more link-downs than this in a lifetime.
const LIFETIME_LINK_DOWNS: u64 = 3;
/// UFM's default limit for PortXmitDiscards. UFM names no time for it, so the hour is our choice.
const DISCARDS_PER_HOUR: u64 = 200;
/// The share of time spent waiting from which congestion is mentioned.
const NOTABLE_WAITING: f64 = 0.01;

/// The cause and the next step for a faulty link that is no cable.
pub const INSIDE_A_SWITCH: [&str; 2] = [
    "This link lies inside the switch.",
    "Look at the switch's log, firmware and SHARP settings. In a director, reseat the boards at both ends.",
];

/// What a rule may need to know beyond its own cable.
pub struct Context<'a> {
    pub checked: &'a Checked,
    traces: trace::Traces<'a>,
    /// For each family of hosts and model of adapter, by how many those at half rate outnumber the rest.
    half_rate_lead: OnceLock<FxHashMap<(String, u16), isize>>,
}

impl<'a> Context<'a> {
    pub fn new(checked: &'a Checked) -> Self {
        Self { checked, traces: trace::Traces::new(checked), half_rate_lead: OnceLock::new() }
    }

    /// Whether most adapters like this one run at half rate, as they do if they are built for it.
    fn is_usually_at_half_rate(&self, adapter: &Node) -> bool {
        let leads = self.half_rate_lead.get_or_init(|| {
            let mut leads = FxHashMap::default();
            for (node, port) in self.checked.scan.all_ports().filter(|(node, _)| !node.is_switch())
            {
                let vote = if link::half_rate_model(node, &port.link).is_some() { 1 } else { -1 };
                *leads.entry((node.family(), node.device_id)).or_default() += vote;
            }
            leads
        });
        // A lone adapter, as in a scan of one cable, is no evidence.
        leads.get(&(adapter.family(), adapter.device_id)).is_some_and(|&lead| lead > 1)
    }
}

/// What one rule concludes.
struct Diagnosis<'a> {
    severity: Severity,
    kind: Kind,
    /// The end that shows it best.
    at: End<'a>,
    /// The counters that it accounts for.
    counters: CounterSet,
    evidence: Evidence,
    summary: String,
    cause: String,
    action: String,
    weight: f64,
    topic: Option<Topic>,
    suspect: Option<Suspect>,
}

enum Evidence {
    /// These counters at each end, beside those accounted for.
    Counters(CounterSet),
    /// A line that describes each end.
    Lines(fn(&End) -> String),
}

/// Every finding about one cable, known problems included.
pub fn diagnose(cable: Cable, context: &Context) -> Vec<Finding> {
    let mut findings = apply_rules(cable, context);
    // Matching names is slow, so it waits until there is something to ignore.
    let near = cable.ends().next().filter(|_| !findings.is_empty());
    let Some(known) = near.and_then(|end| context.checked.known_problem(end.port)) else {
        return findings;
    };
    // A known counter must not hide, or add weight to, another one in the same finding.
    if let Some(counters) = known.counters {
        findings = apply_rules(cable.only(counters), context);
        findings.retain(|finding| !finding.counters.is_empty());
    }
    findings.iter_mut().for_each(|it| it.ignored_because = Some(known.comment.clone()));
    if let Some(counters) = known.counters {
        findings.extend(apply_rules(cable.only(CounterSet::ALL - counters), context));
    }
    findings
}

fn apply_rules(mut cable: Cable, context: &Context) -> Vec<Finding> {
    let of_counters =
        COUNTER_RULES.iter().take(if cable.open().is_empty() { 0 } else { usize::MAX });
    let of_reading =
        READING_RULES.iter().take(if cable.counted.is_some() { 0 } else { usize::MAX });
    let mut findings = Vec::new();
    for rule in of_counters.chain(of_reading) {
        if let Some(diagnosis) = rule(&cable, context) {
            let settled = diagnosis.counters;
            findings.push(diagnosis.into_finding(&cable, context));
            cable = cable.settled(settled);
        }
    }
    findings
}

/// One cable gets one next step: that of the finding which knows most about the fault.
pub fn share_advice(findings: &mut [&mut Finding]) {
    use Kind::*;
    const BY_INSIGHT: [Kind; 5] = [Module, LinkBer, LinkFlapping, LinkErrors, LinkDegraded];
    let of_hardware = findings.iter().filter(|finding| finding.blames_hardware());
    let best = of_hardware.min_by_key(|it| BY_INSIGHT.iter().position(|&kind| kind == it.kind));
    let Some(action) = best.map(|finding| finding.action.clone()) else { return };
    // By themselves these would say to leave the cable alone.
    let would_contradict = |it: &Finding| match it.kind {
        UpstreamErrors | LinkDowned | CountersReset => true,
        LinkErrors | Configuration => it.severity == Severity::Info,
        _ => false,
    };
    for finding in findings.iter_mut().filter(|it| it.blames_hardware() || would_contradict(it)) {
        finding.action.clone_from(&action);
    }
}

impl Diagnosis<'_> {
    fn into_finding(mut self, cable: &Cable, context: &Context) -> Finding {
        let limits = cable.limits();
        let above_own_limit = cable.ends().any(|end| {
            let counters = self.counters & limits.own & end.port.exceeded() & end.watched;
            // A counter that is stuck, or was reset, is reported for its value by another rule.
            !counters.is_empty() && !matches!(self.kind, Kind::Saturated | Kind::CountersReset)
        });
        if above_own_limit {
            self.severity = self.severity.max(Severity::Warning);
            self.summary += "; above the limit that was set";
        }
        let blames_cable = matches!(
            self.kind,
            Kind::LinkErrors
                | Kind::LinkBer
                | Kind::LinkFlapping
                | Kind::LinkDegraded
                | Kind::LinkMissing
                | Kind::LinkNotActive
        );
        if blames_cable && cable.is_internal() {
            [self.cause, self.action] = INSIDE_A_SWITCH.map(String::from);
        }
        let ends = std::iter::once(self.at).chain(cable.opposite(&self.at));
        let describe = |end| match self.evidence {
            Evidence::Counters(others) => counter_line(&end, self.counters | others, limits),
            Evidence::Lines(line) => format!("{}: {}", end.label(), line(&end)),
        };
        let far = cable.opposite(&self.at).map(|far| far.id()).or(self.at.port.peer);
        // A fault that took its link down is still that cable's, and its host's, when the link returns.
        let lost =
            context.checked.lost_peer(self.at.id()).filter(|_| self.severity > Severity::Info);
        let ids = std::iter::once(self.at.id()).chain(far.or(lost)).collect();
        Finding {
            evidence: ends.map(describe).collect(),
            summary: self.summary,
            cause: self.cause,
            action: self.action,
            counters: self.counters,
            is_lifetime: match self.kind {
                _ if self.topic.is_some() => false,
                Kind::LinkBer => self.at.port.bit_error_rise().is_none(),
                _ => {
                    !self.counters.is_empty()
                        && self.counters.iter().all(|it| self.at.port.rise(it).is_none())
                }
            },
            basis: match self.kind {
                _ if self.topic.is_some() => Basis::Reading,
                Kind::LinkBer if self.at.port.bit_error_rise().is_some() => Basis::Sample,
                _ => Basis::Reading,
            },
            weight: self.weight,
            topic: self.topic,
            suspect: self.suspect,
            ..Finding::new(self.severity, self.kind, ids)
        }
    }
}

/// The end with the most of one of `counters` open, that counter, and its count.
fn most<'a>(cable: &Cable<'a>, counters: CounterSet) -> Option<(End<'a>, Counter, u64)> {
    (cable.showing(counters))
        .flat_map(|end| (end.open & counters).iter().map(move |it| (end, it, end.count(it))))
        .min_by_key(|(.., count)| std::cmp::Reverse(*count))
}

/// Such as `12 symbol errors in 10 s` or `at least 65,535 symbol errors in total`.
fn counted(end: &End, counter: Counter, number: u64, noun: &str) -> String {
    let bound = if end.is_saturated(counter) { "at least " } else { "" };
    let plural = if number == 1 { "" } else { "s" };
    let period = match end.span(counter) {
        Some(time) => format!("in {}", span(time)),
        None if end.is_fresh() => "since the baseline".to_owned(),
        None => "in total".to_owned(),
    };
    format!("{bound}{} {noun}{plural} {period}", grouped(number))
}
