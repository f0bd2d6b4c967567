//! Makes a whole state from a document that has no `memory`, as earlier releases wrote them.
//!
//! Such a document has its findings, the increases of its last scan, and the links that this scan
//! found missing or slower. The facts behind its older findings are worked out from those findings.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{
    Basis, CableId, Counter, CounterSet, Counts, Finding, Kind, Link, PortId, Scan, Severity,
    Speed, Width,
};
use crate::state::{Case, CaseKey, ChangeKind, Clock, FormerLink, LinkChange, Mail, Period, State};

/// A port's link-downs in the last `seconds`, while they came faster than reboots explain.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecentLinkDowns {
    count: u32,
    seconds: f32,
}

/// What a port had counted beyond its last increase.
pub struct EarlierCounts {
    /// Errors that no report had shown.
    pub unreported: Counts,
    pub recent_falls: Option<RecentLinkDowns>,
}

pub fn basis(finding: &Finding, is_only_expected: bool) -> Basis {
    match finding.kind {
        Kind::LinkMissing if is_only_expected => Basis::Expected,
        Kind::LinkMissing => Basis::FormerLink,
        Kind::LinkUnexpected if finding.severity > Severity::Info => Basis::Expected,
        Kind::LinkUnexpected | Kind::AdapterReplaced => Basis::Event,
        _ if finding.is_on_errors()
            && !finding.is_lifetime
            && finding.severity > Severity::Info =>
        {
            Basis::Sample
        }
        _ => Basis::Reading,
    }
}

/// `cases` are the document's open and just closed findings, `unreported` those that its report had no
/// place for, and `changed` its `changed_links`.
pub fn complete(
    state: &mut State,
    cases: Vec<Case>,
    unreported: &[CaseKey],
    changed: &Scan,
    earlier: Vec<(PortId, EarlierCounts)>,
) {
    let now = state.now();
    let longest = state.increases.values().map(|it| it.span).max().unwrap_or_default();
    state.clock = Clock::starting_at(now.checked_sub(longest).unwrap_or(now));
    state.is_measurement = true;
    for case in cases {
        let is_worse = |old: &Case| {
            (case.closed.is_none(), case.severity) > (old.closed.is_none(), old.severity)
        };
        if state.book.cases.get(&case.key()).is_none_or(is_worse) {
            state.book.cases.insert(case.key(), case);
        }
    }

    let former =
        |link: Link, since| FormerLink { link: Link::active(link.width, link.speed), since };
    for ends in changed.all_links() {
        let link = changed.link(ends).unwrap_or(Link::UP);
        state.former_links.insert(CableId::new(ends), former(link, now));
        state.changes.extend(
            state
                .fabric
                .link(ends)
                .is_none()
                .then_some(LinkChange { kind: ChangeKind::Gone, ends }),
        );
    }
    for case in state.book.cases.values().filter(|case| case.closed.is_none()) {
        let Some(cable) = case.cable() else { continue };
        let known = state.former_links.get(&cable).map(|it| it.link);
        let link = match (case.kind, case.basis) {
            (Kind::LinkMissing, Basis::Expected) => {
                state.former_links.remove(&cable);
                None
            }
            (Kind::LinkMissing, _) => known.or(Some(Link::UP)),
            (Kind::LinkDegraded, _) => known.or(case.former_bits_per_second.and_then(link_of_rate)),
            (Kind::LinkUnexpected | Kind::AdapterReplaced, _) if case.first_seen == now => {
                state.changes.push(LinkChange { kind: ChangeKind::New, ends: cable.pair() });
                None
            }
            _ => None,
        };
        state.former_links.extend(link.map(|link| (cable, former(link, case.first_seen))));
    }

    for (id, counts) in earlier {
        add_earlier_period(state, id, &counts);
    }
    state.record_increases(CounterSet::EMPTY);
    state.changes.clear();
    // In those releases, every run counted as having reported its findings, so the mail must not repeat them.
    let mut mail = Mail { book: state.book.clone(), last_run: now, ..Mail::default() };
    mail.book.acknowledge(|case| !unreported.contains(&case.key()), now);
    state.mail = mail.book.cases.values().any(|case| !case.is_harmless()).then_some(mail);
}

fn link_of_rate(bits_per_second: f64) -> Option<Link> {
    let widths = [Width::X4, Width::X2, Width::X1, Width::X8, Width::X12];
    let mut links = widths.into_iter().flat_map(|width| {
        Speed::KNOWN.iter().map(move |&speed| Link::active(Some(width), Some(speed)))
    });
    links.find(|it| {
        it.data_bits_per_second().is_some_and(|rate| (rate / bits_per_second - 1.0).abs() < 1e-3)
    })
}

fn add_earlier_period(state: &mut State, id: PortId, earlier: &EarlierCounts) {
    let last: Counts = state.increases.get(&id).into_iter().flat_map(|it| it.iter()).collect();
    let link_downs = earlier.recent_falls.map(|it| (Counter::LinkDowned, u64::from(it.count)));
    let counts = Counts::from_iter(earlier.unreported.iter().chain(link_downs)).without(&last);
    let Some(end) = state.read_at(id).filter(|_| !counts.is_empty()).map(|it| it.min(state.now()))
    else {
        return;
    };
    let span = earlier
        .recent_falls
        .and_then(|it| Duration::try_from_secs_f32(it.seconds).ok())
        .unwrap_or_default();
    let link = state.fabric.port(id).map_or(Link::UNKNOWN, |(_, port)| port.link);
    let mut period = Period {
        start: end.checked_sub(span).unwrap_or(end),
        first_seen: end,
        end,
        width: link.width,
        speed: link.speed,
        // Those link-downs were judged when they were read. They count only toward a later series of
        // link-downs.
        has_come: earlier.recent_falls.is_some(),
        ..Period::default()
    };
    let cable = CableId::new([id, state.fabric.peer_of(id).unwrap_or(id)]);
    let tally = &mut period.ends[usize::from(cable.pair()[0] != id)];
    (tally.span, tally.counts) = (span, counts);
    Arc::make_mut(&mut state.periods).entry(cable).or_default().push(period);
}
