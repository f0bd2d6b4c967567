//! Rules about the counters themselves: impossible, stuck or reset.

use super::{Cable, Context, Diagnosis, End, Evidence, Kind, LINE_ERRORS, Severity};
use crate::check::Limit;
use crate::model::Counter::{self, FecUncorrectableBlocks, LinkDowned, TransmitWait};
use crate::model::CounterSet;

/// The counters for which `holds` at either end, and the first such end.
fn find<'a>(
    cable: &Cable<'a>,
    among: CounterSet,
    holds: impl Fn(&End, Counter) -> bool,
) -> Option<(End<'a>, CounterSet)> {
    (cable.ends().map(|end| (end, (end.watched & among).filter(|counter| holds(&end, counter)))))
        .filter(|(_, counters)| !counters.is_empty())
        .reduce(|(first, some), (_, more)| (first, some | more))
}

/// Whether the user's limit allows even the total, and so whatever part of it is new.
fn is_allowed(end: &End, counter: Counter) -> bool {
    matches!(
        end.port.limits.own_limit(counter),
        Some(Limit::Count(limit)) if end.port.total(counter) <= Some(limit)
    )
}

/// A value such as 2^64-40.
pub fn impossible<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let (at, counters) = find(cable, CounterSet::ERRORS, |end, counter| {
        end.port.reading().is_some_and(|reading| reading.counters.is_impossible(counter))
            && !is_allowed(end, counter)
    })?;
    let is_only_waiting = counters == CounterSet::of(&[TransmitWait]);
    Some(Diagnosis {
        severity: if is_only_waiting { Severity::Info } else { Severity::Warning },
        kind: Kind::ImpossibleValue,
        at,
        counters,
        evidence: Evidence::Counters(CounterSet::EMPTY),
        summary: format!("reports an impossible value for {}", counters.names(", ")),
        cause: "A fault in the device's firmware. No port can have counted that high.".into(),
        action: "Clear the counters with -k. If it comes back, update the firmware.".into(),
        weight: 0.0,
        topic: None,
        suspect: None,
    })
}

/// A counter at its maximum, which can show no increase.
pub fn saturated<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let among = CounterSet::ERRORS | CounterSet::of(&[FecUncorrectableBlocks]);
    let (at, counters) = find(cable, among, |end, counter| {
        // PortXmitWait fills within seconds, and its total is not looked at.
        end.is_saturated(counter)
            && (counter != TransmitWait || end.is_fresh())
            && !is_allowed(end, counter)
    })?;
    // A total is judged by another rule. An increase cannot be, unless the 64-bit copy runs on.
    let mut vital = counters & (LINE_ERRORS | cable.limits().own);
    // Reboots fill this one at a switch, and the far end then still shows a flap.
    if cable.ends().filter(|end| end.is_saturated(LinkDowned)).count() == 2 {
        vital = vital | (counters & CounterSet::of(&[LinkDowned]));
    }
    let blind = find(cable, vital, |end, counter| {
        let wide = end.port.reading().and_then(|reading| reading.counters.wide(counter));
        end.is_fresh() && end.is_saturated(counter) && wide.unwrap_or(0) == 0
    });
    Some(Diagnosis {
        severity: if blind.is_some() { Severity::Warning } else { Severity::Info },
        kind: Kind::Saturated,
        at: blind.map_or(at, |(end, _)| end),
        counters,
        evidence: Evidence::Counters(CounterSet::EMPTY),
        summary: format!("no increase can show in {}, stuck at the maximum", counters.names(", ")),
        cause: "A counter stops at its maximum until it is cleared.".into(),
        action: "Clear this port with -k and --only, then measure again.".into(),
        weight: 0.0,
        topic: None,
        suspect: None,
    })
}

/// Counters that decreased. A restart that took the link down is reported with the link.
pub fn reset<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let (at, counters) = find(cable, CounterSet::ERRORS | CounterSet::TRAFFIC, |end, counter| {
        end.port.increase.is_some_and(|increase| increase.reset.contains(counter))
    })?;
    let went_down = cable.ends().any(|end| end.port.exceeded().contains(LinkDowned));
    if at.restarted() && went_down {
        return None;
    }
    let cause = if at.restarted() {
        "The node restarted, or someone cleared its traffic counters."
    } else {
        "Someone cleared them: another tool, or the subnet manager."
    };
    Some(Diagnosis {
        severity: Severity::Info,
        kind: Kind::CountersReset,
        at,
        counters,
        evidence: Evidence::Counters(CounterSet::EMPTY),
        summary: "counters were reset after the baseline, and count from zero".into(),
        cause: cause.into(),
        action: "Nothing. What was counted just before the reset is lost.".into(),
        weight: 0.0,
        topic: None,
        suspect: None,
    })
}
