//! Rules about damaged bits: on this cable, or on one further back.

use super::{
    ALLOWED_BIT_ERROR_RATE, ALLOWED_RECOVERIES_PER_SECOND, CRITICAL_TOTAL, Cable, Context,
    DAMAGE_PER_ERROR, Diagnosis, ERRORS_FOR_A_RATE, End, Evidence, Kind, LINE_ERRORS, Severity,
    counted, link_downs, most,
};
use crate::model::Counter::{self, *};
use crate::model::units::span;
use crate::model::{CounterSet, PortState};

/// Shown as evidence, and open only above a limit that the user set.
const DETAILS: CounterSet = CounterSet::of(&[
    LocalPhysicalErrors,
    MalformedPackets,
    BufferOverruns,
    SyncHeaderErrors,
    UnknownBlocks,
    FecCorrectedBlocks,
    FecCorrectedSymbols,
]);

/// A bad cable, transceiver or port.
pub fn bad_link<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let counters = cable.open() & (LINE_ERRORS | DETAILS);
    let (severity, _, count, at, counter) = (cable.showing(counters))
        .flat_map(|end| (end.open & counters).iter().map(move |counter| (end, counter)))
        .map(|(end, counter)| {
            let is_burst = counter == SymbolErrors && link_downs::is_burst(cable, &end, context);
            let severity = if is_burst { Severity::Info } else { severity(&end, counter) };
            (severity, LINE_ERRORS.contains(counter), end.count(counter), end, counter)
        })
        .min_by_key(|&(severity, is_fault, count, ..)| {
            std::cmp::Reverse((severity, is_fault, count))
        })?;

    let rate = bit_error_rate(&at, counter).filter(|_| CounterSet::BIT_ERRORS.contains(counter));
    let (cause, action) = advice(cable, &at, severity > Severity::Info || is_limited(&at));
    Some(Diagnosis {
        severity,
        kind: Kind::LinkErrors,
        at,
        counters,
        evidence: Evidence::Counters(LINE_ERRORS | DETAILS | CounterSet::of(&[LinkDowned])),
        summary: counted(&at, counter, count, noun(counter)) + &rate_text(&at, counter, rate),
        cause,
        action: action.into(),
        weight: if at.is_fresh() { rate.unwrap_or(0.0) } else { count as f64 },
        topic: None,
        suspect: None,
    })
}

fn is_limited(end: &End) -> bool {
    !(end.open & (LINE_ERRORS | DETAILS) & end.port.limits.own).is_empty()
}

fn severity(end: &End, counter: Counter) -> Severity {
    let count = end.count(counter);
    match counter {
        // No traffic is at risk on a port without a link.
        _ if DETAILS.contains(counter)
            || end.port.link.state == PortState::Down && !end.is_fresh() =>
        {
            Severity::Warning
        }
        _ if end.is_saturated(counter) => Severity::Critical,
        IntegrityErrors if end.is_fresh() => Severity::Critical,
        LinkRecoveries => {
            match end.port.rate_span(counter).map(|it| count as f64 / it.as_secs_f64()) {
                Some(rate)
                    if rate <= ALLOWED_RECOVERIES_PER_SECOND && end.count_today(counter) == 1 =>
                {
                    Severity::Info
                }
                Some(rate) if rate > ALLOWED_RECOVERIES_PER_SECOND && count > 5 => {
                    Severity::Critical
                }
                _ => Severity::Warning,
            }
        }
        _ if !CounterSet::BIT_ERRORS.contains(counter) => Severity::Warning,
        _ => match bit_error_rate(end, counter) {
            Some(rate) if rate <= ALLOWED_BIT_ERROR_RATE => Severity::Info,
            Some(_) if count >= ERRORS_FOR_A_RATE => Severity::Critical,
            None if count >= CRITICAL_TOTAL => Severity::Critical,
            _ => Severity::Warning,
        },
    }
}

/// Takes each count for one wrong bit.
fn bit_error_rate(end: &End, counter: Counter) -> Option<f64> {
    let bits = end.port.link.data_bits_per_second()? * end.port.rate_span(counter)?.as_secs_f64();
    Some(end.count(counter) as f64 / bits)
}

fn rate_text(end: &End, counter: Counter, rate: Option<f64>) -> String {
    let Some(rate) = rate else { return String::new() };
    let bound = match end.count(counter) {
        _ if end.is_saturated(counter) => "at least ",
        ..ERRORS_FOR_A_RATE => "roughly ",
        _ => "",
    };
    let window = end.port.rate_span(counter).filter(|&it| Some(it) != end.span(counter));
    let over = window.map(|it| format!(" over {}", span(it))).unwrap_or_default();
    format!(": bit error rate {bound}{rate:.1e}{over} ({ALLOWED_BIT_ERROR_RATE:.0e} is allowed)")
}

fn noun(counter: Counter) -> &'static str {
    match counter {
        SymbolErrors => "symbol error",
        LinkRecoveries => "link retraining",
        IntegrityErrors => "link integrity error",
        ExcessiveOverruns | BufferOverruns => "buffer overrun",
        MalformedPackets => "malformed packet",
        SyncHeaderErrors | UnknownBlocks => "framing error",
        FecUncorrectableBlocks => "uncorrectable block",
        FecCorrectedBlocks => "corrected block",
        FecCorrectedSymbols => "corrected symbol",
        _ => "receive error",
    }
}

fn advice(cable: &Cable, at: &End, is_serious: bool) -> (String, &'static str) {
    let sender =
        cable.opposite(at).map_or("the far end".into(), |far| far.port.nodes.name(far.node));
    if !is_serious {
        return ("No more than a healthy link shows.".into(), "Nothing, unless it grows.");
    }
    if at.port.link.state == PortState::Down {
        return (
            "The cable that was last in this port, or the port itself.".into(),
            "Test that cable before it is used again, and clear the counters with -k.",
        );
    }
    if cable.ends().all(|end| has_clean_line(&end)) {
        return (
            format!("The line is clean, so {sender} sends bad packets or overruns the buffer."),
            "Check the firmware at both ends.",
        );
    }
    let cause = if cable.showing(LINE_ERRORS).count() == 2 {
        "A bad cable or transceiver: both directions are damaged.".into()
    } else {
        format!("A bad cable or transceiver: what {sender} sends arrives damaged.")
    };
    let action = if at.is_fresh() {
        "Reseat both plugs and clean the optics. If errors go on, swap the cable."
    } else {
        "See with --interval 60 whether they still rise. If so, reseat both plugs and clean the \
         optics, then swap the cable."
    };
    (cause, action)
}

/// Whether all of an end's faults are overruns, or receive errors that the details put down to the sender.
fn has_clean_line(end: &End) -> bool {
    let by_sender = [MalformedPackets, BufferOverruns].map(|it| end.share(ReceiveErrors, it));
    (LINE_ERRORS | DETAILS).iter().all(|counter| match counter {
        ExcessiveOverruns | BufferOverruns | MalformedPackets => true,
        FecCorrectedBlocks | FecCorrectedSymbols => !end.open.contains(counter),
        ReceiveErrors => by_sender[0].saturating_add(by_sender[1]) >= end.count(counter),
        _ => end.count(counter) == 0,
    })
}

/// Packets that an earlier switch had already marked bad, which clears this cable.
pub fn damaged_upstream<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let counters = CounterSet::of(&[RemotePhysicalErrors]);
    let origin = |end: &End| context.traces.origin_of_damage(&end.port);
    // Errors with no known origin matter more than those that another finding stands for.
    let unexplained = cable.showing(counters).find(|end| origin(end).is_none());
    let at = unexplained.or_else(|| Some(most(cable, counters)?.0))?;
    let count = at.count(RemotePhysicalErrors);
    let packets = counted(&at, RemotePhysicalErrors, count, "damaged packet");
    let is_rare = !at.is_saturated(RemotePhysicalErrors)
        && bit_error_rate(&at, RemotePhysicalErrors).is_some_and(|it| it <= ALLOWED_BIT_ERROR_RATE);
    let (severity, summary, cause, action) = match origin(&at) {
        Some(origin) => {
            let far = origin.port.peer.map(|peer| format!(" <-> {}", context.checked.label(peer)));
            let link = origin.label() + &far.unwrap_or_default();
            let accounts = |counter| {
                origin.is_saturated(counter)
                    || origin.count_today(counter).saturating_mul(DAMAGE_PER_ERROR) >= count
            };
            let is_explained = accounts(ReceiveErrors) || accounts(SymbolErrors);
            (
                if is_explained || is_rare { Severity::Info } else { Severity::Warning },
                format!("passed on {packets}, from {}", origin.label()),
                format!("They were damaged upstream, on {link}."),
                format!("Repair {link}, and leave this link alone."),
            )
        }
        None => (
            if is_rare { Severity::Info } else { Severity::Warning },
            format!("passed on {packets}; their origin was not found"),
            "They were damaged before they got here, at a port that shows no errors in this scan."
                .into(),
            "Scan the whole subnet with --interval 60 to catch the origin. Leave this link alone."
                .into(),
        ),
    };
    Some(Diagnosis {
        severity,
        kind: Kind::UpstreamErrors,
        at,
        counters,
        evidence: Evidence::Counters(CounterSet::EMPTY),
        summary,
        cause,
        action,
        weight: count as f64,
        topic: None,
        suspect: None,
    })
}
