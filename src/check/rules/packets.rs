//! Rules about sound packets that were dropped or held up.

use super::{
    Cable, Context, DISCARDS_PER_HOUR, Diagnosis, ERRORS_FOR_A_RATE, End, Evidence, Kind,
    NOTABLE_WAITING, Severity, counted, most,
};
use crate::model::Counter::{self, *};
use crate::model::units::{percent, span};
use crate::model::{CounterSet, Group, PortState};

const DISCARD_DETAILS: CounterSet = Group::DiscardDetail.counters();
const RELAY_DETAILS: CounterSet =
    CounterSet::of(&[DlidMappingErrors, VlMappingErrors, LoopingErrors]);

/// Why a port discarded packets, from harmless to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Discards {
    Inactive,
    Unexplained,
    Stalled,
}

fn why_discarded(cable: &Cable, end: &End) -> Discards {
    let (count, inactive) = (end.count(TransmitDiscards), end.count(InactiveDiscards));
    let was_inactive = match cable.counted {
        Some(counted) => counted.period.was_inactive || counted.period.is_recabled(),
        None => matches!(end.port.link.state, PortState::Down | PortState::Init | PortState::Armed),
    };
    let went_down =
        was_inactive || cable.ends().any(|end| end.count(LinkDowned) > 0 || end.restarted());
    // The detail has 16 bits, and devices let it stick or wrap while the whole runs on.
    let all_inactive = end.share(TransmitDiscards, InactiveDiscards) >= count
        || (end.is_saturated(InactiveDiscards)
            && end.port.total(TransmitDiscards).is_none_or(|it| it >= 0xFFFF))
        || (inactive > 0 && inactive == count % (1 << 16));
    if stalled(end) > 0 {
        Discards::Stalled
    } else if went_down || all_inactive {
        Discards::Inactive
    } else {
        Discards::Unexplained
    }
}

/// Packets dropped for waiting too long.
fn stalled(end: &End) -> u64 {
    [LifetimeDiscards, HeadOfQueueDiscards]
        .map(|it| of_kind(end, TransmitDiscards, it))
        .iter()
        .sum()
}

/// The part of `whole` that `detail` accounts for, or all of `detail` if it broke a limit of its own.
fn of_kind(end: &End, whole: Counter, detail: Counter) -> u64 {
    end.share(whole, detail).max(end.open_count(detail)).min(u32::MAX.into())
}

fn is_misrouted(end: &End) -> bool {
    [VlMappingErrors, LoopingErrors].iter().any(|&detail| of_kind(end, RelayErrors, detail) > 0)
}

/// Whether a counter shows only what any link-down leaves behind.
pub fn follows_link_down(cable: &Cable, end: &End, counter: Counter) -> bool {
    match counter {
        TransmitDiscards => {
            why_discarded(cable, end) == Discards::Inactive
                && of_kind(end, TransmitDiscards, MtuDiscards) == 0
        }
        RelayErrors => !is_misrouted(end),
        _ => false,
    }
}

/// Packets larger than the next hop's MTU.
pub fn too_large<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let counters = CounterSet::of(&[TransmitDiscards, MtuDiscards]);
    let too_large = |end: &End| of_kind(end, TransmitDiscards, MtuDiscards);
    let at = cable.showing(counters).filter(|end| too_large(end) > 0).max_by_key(too_large)?;
    // Discards for other reasons are left open for a finding of their own.
    let has_others = cable.ends().any(|end| end.open_count(TransmitDiscards) > too_large(&end));
    let settled = if has_others { CounterSet::of(&[MtuDiscards]) } else { counters };
    Some(Diagnosis {
        severity: Severity::Warning,
        kind: Kind::Configuration,
        at,
        counters: cable.open() & settled,
        evidence: Evidence::Counters(counters),
        summary: format!(
            "dropped {} as larger than the MTU",
            counted(&at, MtuDiscards, too_large(&at), "packet")
        ),
        cause: "A sender uses a larger MTU than this link allows.".into(),
        action: "Compare the MTU in the partition configuration with that of both ports.".into(),
        weight: too_large(&at) as f64,
        topic: None,
        suspect: None,
    })
}

/// Tells discards toward an inactive port from discards under congestion.
pub fn discarded<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let counters = cable.open() & (CounterSet::of(&[TransmitDiscards]) | DISCARD_DETAILS);
    let (why, at) = (cable.showing(counters).map(|end| (why_discarded(cable, &end), end)))
        .max_by_key(|(why, end)| (*why, end.count(TransmitDiscards)))?;
    let count = match why {
        Discards::Stalled => stalled(&at),
        _ => at.count(TransmitDiscards).max(at.open_count(InactiveDiscards)),
    };
    let faces_host =
        cable.opposite(&at).is_some_and(|far| !far.node.is_switch()) && !cable.is_internal();
    let (remark, cause, action) = match why {
        Discards::Inactive => (
            " toward an inactive port",
            "Senders went on sending while the link was down.",
            "Nothing, if the link was meant to be down.",
        ),
        Discards::Stalled if faces_host => (
            " under congestion",
            "The host stopped taking data: it hung, or its PCIe link is too slow.",
            "Look at the host's kernel log and PCIe link.",
        ),
        Discards::Stalled => (
            " under congestion",
            "Severe congestion further on, or a credit loop in the routes.",
            "Follow the waiting ports downstream with --interval 10 --all, and check the routing.",
        ),
        Discards::Unexplained => (
            " on a link that stayed up",
            "Congestion or an MTU mismatch; the port's detail counters do not say which.",
            "See with --interval 60 whether they rise together with PortXmitWait.",
        ),
    };
    Some(Diagnosis {
        severity: match why {
            Discards::Inactive => Severity::Info,
            _ if is_rare(&at, count) => Severity::Info,
            Discards::Stalled if at.is_fresh() && count > DISCARDS_PER_HOUR => Severity::Critical,
            Discards::Stalled | Discards::Unexplained => Severity::Warning,
        },
        kind: Kind::Discards,
        at,
        counters,
        evidence: Evidence::Counters(
            DISCARD_DETAILS | CounterSet::of(&[TransmitDiscards, LinkDowned, TransmitWait]),
        ),
        summary: format!("dropped {}{remark}", counted(&at, TransmitDiscards, count, "packet")),
        cause: cause.into(),
        action: action.into(),
        weight: count as f64,
        topic: None,
        suspect: None,
    })
}

/// Whether new discards are too few to act on. A total has no rate, and so is never rare.
fn is_rare(end: &End, count: u64) -> bool {
    end.port.rate_span(TransmitDiscards).is_some_and(|span| {
        let allowed = DISCARDS_PER_HOUR as f64 * span.as_secs_f64() / 3600.0;
        count < ERRORS_FOR_A_RATE || count as f64 <= allowed
    })
}

/// Packets that a switch had no way to forward.
pub fn not_forwarded<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let counters = cable.open() & (CounterSet::of(&[RelayErrors]) | RELAY_DETAILS);
    let count = |end: &End| (end.open & counters).iter().map(|it| end.count(it)).max();
    let at = cable.showing(counters).max_by_key(|end| (is_misrouted(end), count(end)))?;
    let (severity, cause, action) = if is_misrouted(&at) {
        (
            Severity::Warning,
            "A route leads back out of the port that it came in on, or has no usable virtual lane.",
            "Check the subnet manager's routing and QoS settings.",
        )
    } else {
        (
            Severity::Info,
            "Usually multicast, or packets for a host that was away.",
            "Nothing, unless they keep rising while all hosts are up.",
        )
    };
    Some(Diagnosis {
        severity,
        kind: Kind::Configuration,
        at,
        counters,
        evidence: Evidence::Counters(RELAY_DETAILS),
        summary: format!("had no route for {}", counted(&at, RelayErrors, count(&at)?, "packet")),
        cause: cause.into(),
        action: action.into(),
        weight: count(&at)? as f64,
        topic: None,
        suspect: None,
    })
}

/// Packets stopped by partition enforcement.
pub fn filtered<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let counters = CounterSet::of(&[TransmitConstraintErrors, ReceiveConstraintErrors]);
    let (at, counter, count) = most(cable, counters)?;
    let direction =
        if counter == TransmitConstraintErrors { "outbound packet" } else { "inbound packet" };
    Some(Diagnosis {
        severity: Severity::Warning,
        kind: Kind::Configuration,
        at,
        counters: cable.open() & counters,
        evidence: Evidence::Counters(counters),
        summary: format!("a partition filter stopped {}", counted(&at, counter, count, direction)),
        cause: "A sender uses a partition key that this port is not a member of.".into(),
        action: "Compare the partition configuration with the P_Keys that the jobs use.".into(),
        weight: count as f64,
        topic: None,
        suspect: None,
    })
}

/// Management packets, which senders repeat.
pub fn management_dropped<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let counters = CounterSet::of(&[Vl15Dropped, Qp1Dropped]);
    let (at, counter, count) = most(cable, counters)?;
    Some(Diagnosis {
        severity: Severity::Info,
        kind: Kind::Discards,
        at,
        counters: cable.open() & counters,
        evidence: Evidence::Counters(counters),
        summary: format!("dropped {}", counted(&at, counter, count, "management packet")),
        cause: "Management queries came faster than the node could take them.".into(),
        action: "If it rises with each scan, lower -o or run fewer tools at once.".into(),
        weight: count as f64,
        topic: None,
        suspect: None,
    })
}

/// PortXmitWait as a share of time. Every busy fabric has some, so it is never a fault by itself.
pub fn waiting<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let counters = CounterSet::of(&[TransmitWait]);
    let is_limited = cable.limits().own.contains(TransmitWait);
    let share = |end: &End| end.port.waiting_share().unwrap_or(0.0);
    let at = (cable.showing(counters).filter(|end| is_limited || share(end) >= NOTABLE_WAITING))
        .max_by(|a, b| {
            share(a).total_cmp(&share(b)).then(a.count(TransmitWait).cmp(&b.count(TransmitWait)))
        })?;
    let ticks = at.count(TransmitWait);
    let (summary, weight) = match at.port.waiting_share().zip(at.span(TransmitWait)) {
        Some((share, time)) => {
            (format!("waited to send for {} of {}", percent(share), span(time)), share)
        }
        None => {
            let weight = if at.is_fresh() { 0.0 } else { ticks as f64 };
            (format!("waited to send for {}", counted(&at, TransmitWait, ticks, "tick")), weight)
        }
    };
    let last = context.traces.last_waiting(at);
    let receiver =
        last.port.peer.map_or("the far end".into(), |it| context.checked.node_name(it.node));
    let cause = if last.id() == at.id() {
        format!("More data is sent than {receiver} takes.")
    } else {
        format!("The queue reaches on to {}, which waits for {receiver}.", last.label())
    };
    Some(Diagnosis {
        severity: Severity::Info,
        kind: Kind::Congestion,
        at,
        counters,
        evidence: Evidence::Counters(CounterSet::EMPTY),
        summary,
        cause,
        action: format!("If jobs are slow, look at the load and the link rates of {receiver}."),
        weight,
        topic: None,
        suspect: None,
    })
}
