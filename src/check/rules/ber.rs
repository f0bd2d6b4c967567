//! The rule about bit error rates, which sees a link fail before it loses packets.

use std::time::Duration;

use super::{
    ALLOWED_BIT_ERROR_RATE, Cable, Context, Diagnosis, ERRORS_FOR_A_RATE, End, Evidence, Kind,
    Severity,
};
use crate::check::{Checked, CheckedPort, LinkClass};
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{CounterSet, ErrorStage, Fec, Gauge, Medium, Speed};

/// NVIDIA warns from half of the rate that it calls an error.
const WARNING_SHARE: f64 = 0.5;
/// The margin is nearly used up once a codeword needed this share of what can be corrected.
const MARGIN_SHARE: f64 = 0.8;
/// A rate that is this many times its limit is critical, although correction may still hide it.
const CRITICAL_FACTOR: f64 = 100.0;
/// A lane is named if it has this many times the raw errors of the next worst.
const BAD_LANE_FACTOR: u64 = 10;

const STAGES: [(ErrorStage, Gauge, &str); 3] = [
    (ErrorStage::Symbol, Gauge::SymbolBer, "symbol"),
    (ErrorStage::Effective, Gauge::EffectiveBer, "effective"),
    (ErrorStage::Raw, Gauge::RawBer, "raw"),
];

/// The rates that NVIDIA calls an error, by [`ErrorStage`] (UFM SDK, `Field_BER_Thresholds.csv`, V05).
/// Where the chip, the medium or the speed is not known, the laxer limit holds.
fn published(link: LinkClass, fec: Option<Fec>, nanometres: Option<u8>) -> [Option<f64>; 3] {
    let (is_copper, is_new_chip) =
        (link.medium == Some(Medium::Copper), nanometres.is_some_and(|it| it < 16));
    let retransmits = fec.is_none_or(Fec::has_retransmission);
    let limits = match link.speed {
        Some(Speed::Ndr) if retransmits => [if is_copper { 1e-6 } else { 1e-5 }, 1e-11, 1e-14],
        Some(Speed::Ndr) => [if is_copper { 1e-7 } else { 1e-5 }, 1e-13, 1e-13],
        Some(Speed::Hdr) if is_new_chip => [1e-7, 1e-13, if retransmits { 1e-14 } else { 1e-13 }],
        Some(Speed::Hdr) => [1e-5, 1e-13, 1e-13],
        Some(Speed::Edr) => match fec {
            Some(Fec(0)) => [1e-13; 3],
            Some(Fec(2)) | None if !is_new_chip => [1e-9, 1e-13, 1e-13],
            _ => [1e-12, 1e-13, 1e-13],
        },
        None => [1e-5, 1e-11, ALLOWED_BIT_ERROR_RATE],
        _ => return [None, None, Some(ALLOWED_BIT_ERROR_RATE)],
    };
    limits.map(Some)
}

/// One limit that is exceeded at one end.
struct Excess {
    severity: Severity,
    /// The rate as a multiple of its limit.
    factor: f64,
    loses_packets: bool,
    words: String,
}

impl Excess {
    fn is_worse_than(&self, other: &Self) -> bool {
        (self.severity, self.factor) > (other.severity, other.factor)
    }
}

/// The limit that holds for one of an end's error rates.
pub fn limit(port: &CheckedPort, stage: ErrorStage, checked: &Checked) -> Option<f64> {
    let own = STAGES.iter().find(|it| it.0 == stage).and_then(|it| port.limits.of_gauge(it.1));
    own.or_else(|| published_for(port, checked)[stage as usize])
}

fn published_for(port: &CheckedPort, checked: &Checked) -> [Option<f64>; 3] {
    let link = LinkClass::of((port.node, port), checked.scan.peer(port));
    let nanometres = port.node.firmware.as_ref().and_then(|it| it.nanometres);
    published(link, port.phy().and_then(|phy| phy.fec), nanometres)
}

/// The worst excess at one end. It loses packets if any of them does.
fn worst_excess(end: &End, context: &Context) -> Option<Excess> {
    let (port, errors) = (end.port, end.port.bit_errors().filter(|_| end.port.is_judged())?);
    let limits = published_for(&port, context.checked);
    // A dump does not say over what time its rates were measured.
    let window = Some(errors.window).filter(|it| !it.is_zero()).or(port.increase.map(|it| it.span));
    let during = |word, window: Option<_>| {
        window.map(|it| format!("{word} {}", span(it))).unwrap_or_default()
    };
    let of_stage = |&(stage, gauge, name): &(ErrorStage, Gauge, &str)| {
        let (rate, number, window) = match stage {
            ErrorStage::Symbol
                if let Some((rate, lost, period)) =
                    window.and_then(|it| lost_in_period(end, it)) =>
            {
                (rate, Some(lost), Some(period))
            }
            _ => (port.bit_error_rate(stage)?, errors.count(stage), window),
        };
        let own = port.limits.of_gauge(gauge);
        let limit = own.or(limits[stage as usize])?;
        let is_sure = number.is_none_or(|number| number >= ERRORS_FOR_A_RATE);
        // Up to EDR nothing is sent again, so what correction leaves is lost.
        let is_loss = stage == ErrorStage::Symbol
            || stage == ErrorStage::Effective && port.link.speed.is_some_and(|it| it <= Speed::Edr);
        let is_too_high = match own {
            Some(limit) => rate > limit,
            None => rate >= limit * WARNING_SHARE && (is_sure || is_loss),
        };
        // A strict limit of the user's asks for a warning, and makes no link critical.
        let factor = rate / limit.max(limits[stage as usize].unwrap_or(0.0));
        let is_critical = is_sure && factor >= if is_loss { 1.0 } else { CRITICAL_FACTOR };
        let counted = match number {
            Some(number) => count(number as usize, "error") + &during(" in", window),
            None => format!("by the device{}", during(", over", window)),
        };
        let source = if own.is_some() { "the limit that was set" } else { "the limit" };
        let words =
            format!("{name} bit error rate {rate:.1e} ({counted}; {source} is {limit:.0e})");
        is_too_high.then_some(Excess {
            severity: if is_critical { Severity::Critical } else { Severity::Warning },
            factor: (rate / limit).min(f64::MAX),
            loses_packets: is_loss,
            words,
        })
    };
    let margin = port.worst_codeword().filter(|&(worst, most)| {
        match port.limits.of_gauge(Gauge::FecMargin) {
            Some(least) => f64::from(most - worst) < least,
            // Half of the healthy ports of a fabric that retransmits use up the whole margin.
            None if port.phy().and_then(|phy| phy.fec).is_none_or(Fec::has_retransmission) => false,
            None => f64::from(worst) >= MARGIN_SHARE * f64::from(most),
        }
    });
    let margin = margin.map(|(worst, most)| {
        let words = format!(
            "error correction needed {worst} of the {most} symbols that it can correct{}",
            during(", in", window)
        );
        Excess { severity: Severity::Warning, factor: 0.0, loses_packets: false, words }
    });
    STAGES.iter().filter_map(of_stage).chain(margin).reduce(|one, other| {
        let loses_packets = one.loses_packets || other.loses_packets;
        Excess { loses_packets, ..if other.is_worse_than(&one) { other } else { one } }
    })
}

/// The rate, number and time of the symbol errors in the present period, if the last reading has
/// added to them. They are rare, so their rate in a short `window` would depend on its length.
fn lost_in_period(end: &End, window: Duration) -> Option<(f64, u64, Duration)> {
    let port = end.port;
    let new = port.bit_error_rise()?.symbol.filter(|&new| new > 0 && window < port.window)?;
    let lost =
        port.recent.and_then(|it| it.hour.as_ref()).map_or(new, |it| it.lost_symbols.max(new));
    let bits = port.link.data_bits_per_second()? * port.window.as_secs_f64();
    Some((lost as f64 / bits, lost, port.window))
}

/// The one lane that has nearly all the raw errors.
fn bad_lane(end: &End) -> Option<usize> {
    let mut lanes = Vec::from_iter(end.port.bit_errors()?.raw.iter().copied().zip(0..));
    lanes.sort_unstable();
    let [.., (next, _), (worst, lane)] = lanes[..] else { return None };
    (worst > next.saturating_mul(BAD_LANE_FACTOR)).then_some(lane)
}

pub fn too_high<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let found = cable.ends().filter_map(|end| Some((worst_excess(&end, context)?, end)));
    let (Excess { severity, factor, loses_packets, words }, at) =
        found.reduce(|one, other| if other.0.is_worse_than(&one.0) { other } else { one })?;
    let lane = bad_lane(&at).map(|lane| format!(", mostly on lane {lane}")).unwrap_or_default();
    let sender =
        cable.opposite(&at).map_or("the far end".into(), |far| far.port.nodes.name(far.node));
    let outlook = if loses_packets {
        "and packets are being lost"
    } else {
        "though correction still hides it"
    };
    let first_step = match at.port.module().is_some_and(|module| module.is_separable) {
        true => "Clean and reseat the fibre at both ends.",
        false => "Reseat both plugs.",
    };
    let action = format!("{first_step} If that does not help, swap {}.", super::module::part(&at));
    Some(Diagnosis {
        severity,
        kind: Kind::LinkBer,
        at,
        counters: CounterSet::EMPTY,
        evidence: Evidence::Lines(rates_text),
        summary: words + &lane,
        cause: format!("What {sender} sends arrives damaged, {outlook}."),
        action,
        weight: factor,
        topic: None,
        suspect: None,
    })
}

fn rates_text(end: &End) -> String {
    let gauges = [Gauge::RawBer, Gauge::EffectiveBer, Gauge::SymbolBer, Gauge::FecMargin];
    super::module::gauges_text(end, &gauges)
}
