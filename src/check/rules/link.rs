//! Rules about the link itself: going down, running slowly, never becoming active.

use super::{
    BURST_PER_LINK_DOWN, BURSTS_IN_A_LIFETIME, Cable, Context, DAY_IN_SECONDS, Diagnosis, End,
    Evidence, FALLS_IN_A_RESTART, Kind, LIFETIME_LINK_DOWNS, LINE_ERRORS, REPEATED_LINK_DOWNS,
    SECONDS_PER_RESTART, Severity, counted, most, packets,
};
use crate::check::evidence::link_text;
use crate::model::Counter::{BufferOverruns, ExcessiveOverruns, LinkDowned, SymbolErrors};
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{
    Abilities, CounterSet, DownReason, Link, Manager, Node, PhysicalState, PortState, Read,
    RecentFalls, Speed, Width,
};

const DOWNED: CounterSet = CounterSet::of(&[LinkDowned]);
const OVERRUNS: CounterSet = CounterSet::of(&[ExcessiveOverruns, BufferOverruns]);
/// ConnectX-6 and ConnectX-7, each of which is also sold for half its rate.
const HALF_RATE_MODELS: [(u16, Speed, &str); 2] =
    [(0x101b, Speed::Edr, "HDR100"), (0x1021, Speed::Hdr, "NDR200")];

/// Why a link went down.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// The cable was plugged in, pulled or moved, which the topology's findings tell of.
    Recabled,
    /// The far end lost its counters, or never saw the link fall.
    Restart,
    /// The switch at the far end has counted for less time than its neighbours.
    SwitchRestart,
    /// The firmware says that a command or a person took it down.
    Intended,
    /// The far end was not read, or the event is too old and too rare to tell.
    Unknown,
    /// The link is down now, and has been for a while or is already reported as missing.
    Unplugged,
    /// The link is down now, and was up after the baseline.
    StillDown,
    Flapping,
}

/// `end` saw the link fall.
fn reason(cable: &Cable, end: &End, context: &Context) -> Reason {
    let is_missing = context.checked.lost_peer(end.id()).is_some();
    let is_proven_restart =
        cable.ends().any(|end| end.restarted()) && end.count(LinkDowned) <= FALLS_IN_A_RESTART;
    if too_many_falls(end).is_some() && !is_proven_restart {
        return Reason::Flapping;
    }
    if end.is_fresh() && cable.ends().any(|end| context.recabled.contains(&end.id())) {
        return Reason::Recabled;
    }
    let Some(far) = cable.opposite(end) else {
        return match (end.port.link.state, end.is_fresh() && !is_missing) {
            (PortState::Down, true) => Reason::StillDown,
            (PortState::Down, false) => Reason::Unplugged,
            _ => Reason::Unknown,
        };
    };
    let (here, there) = (end.count(LinkDowned), far.count(LinkDowned));
    // Loading a driver or booting a switch can itself take the link down once.
    let came_up_once = |end: &End| end.restarted() && end.count(LinkDowned) <= 1;
    let faces_host = end.node.is_switch() && !far.node.is_switch();
    // A host may reboot many times between two scans. A switch does not.
    let is_many = end.is_fresh() && here > FALLS_IN_A_RESTART;
    let joins_switches = end.node.is_switch() && far.node.is_switch();
    let restarts = end.span(LinkDowned).map(|span| 1 + span.as_secs() / SECONDS_PER_RESTART);
    if restarts.is_some_and(|restarts| here > restarts.saturating_mul(FALLS_IN_A_RESTART)) {
        return Reason::Flapping;
    }
    if let Some(reason) = told_by_firmware(cable, end, context) {
        return reason;
    }
    // A cable that fell far more often than the switch's others is bad all the same.
    let usual = context.checked.restarted.get(&far.node.guid).filter(|_| !end.is_fresh());
    if usual.is_some_and(|it| {
        there <= 1 && here <= it.saturating_mul(2).saturating_add(FALLS_IN_A_RESTART)
    }) {
        return Reason::SwitchRestart;
    }
    if (came_up_once(end) || came_up_once(&far)) && !(is_many && joins_switches) {
        return Reason::Restart;
    }
    if there == 0 && (faces_host || !(end.node.is_switch() || far.node.is_switch())) {
        return match far.port.reading() {
            Some(_) => Reason::Restart,
            None if is_many => Reason::Flapping,
            None => Reason::Unknown,
        };
    }
    let is_suspect = match there {
        _ if end.is_fresh() => true,
        0 => here > LIFETIME_LINK_DOWNS,
        _ => here.min(there) >= REPEATED_LINK_DOWNS || (!faces_host && here > LIFETIME_LINK_DOWNS),
    };
    if is_suspect { Reason::Flapping } else { Reason::Unknown }
}

/// The falls of this and of earlier intervals, if restarts or work on the cable cannot explain them.
fn too_many_falls(end: &End) -> Option<RecentFalls> {
    Some(end.port.increase?.recent_falls).filter(|falls| falls.are_too_many())
}

/// Uptimes and the reason for the last fall leave less to guess, if this very scan has read them.
fn told_by_firmware(cable: &Cable, end: &End, context: &Context) -> Option<Reason> {
    let uptime = |end: End| {
        end.node.firmware.as_ref().filter(|it| it.read_at >= context.checked.scan.started)?.uptime
    };
    let uptimes = Vec::from_iter(cable.ends().filter_map(uptime));
    let (shortest, reason) = (*uptimes.iter().min()?, down_reason(cable));
    let (falls, is_fault) = (end.count(LinkDowned), reason.is_some_and(DownReason::is_fault));
    match end.span(LinkDowned) {
        Some(span) if shortest <= span && falls <= FALLS_IN_A_RESTART => Some(Reason::Restart),
        _ if is_fault => {
            (end.is_fresh() || falls >= REPEATED_LINK_DOWNS).then_some(Reason::Flapping)
        }
        Some(span) if shortest <= span => None,
        _ if reason.is_some_and(DownReason::is_intended) => {
            (falls <= FALLS_IN_A_RESTART).then_some(Reason::Intended)
        }
        Some(_) => (uptimes.len() == 2).then_some(Reason::Flapping),
        // One end has counted for much longer than the other has been up.
        None => {
            (falls <= FALLS_IN_A_RESTART && uptime(*end)? > shortest * 2).then_some(Reason::Restart)
        }
    }
}

/// Of the two ends' reasons, the one that says more.
fn down_reason(cable: &Cable) -> Option<DownReason> {
    let reasons = cable.ends().filter_map(|end| end.port.phy()?.down_reason);
    reasons.max_by_key(|reason| (reason.is_intended(), reason.is_fault()))
}

/// Whether the symbol errors at `end` are no more than a link makes as it falls for a harmless reason.
pub fn is_burst(cable: &Cable, end: &End, context: &Context) -> bool {
    let downs = end.count(LinkDowned);
    let allowed = if end.is_fresh() {
        downs.min(FALLS_IN_A_RESTART) * BURST_PER_LINK_DOWN
    } else {
        BURSTS_IN_A_LIFETIME
    };
    downs > 0
        && end.count(SymbolErrors) <= allowed
        && !end.is_saturated(SymbolErrors)
        && (LINE_ERRORS.filter(|it| it != SymbolErrors && end.count(it) > 0)).is_empty()
        && match reason(cable, end, context) {
            Reason::Flapping => false,
            // A host that is still booting cannot be read, and the next run judges its own count.
            Reason::Unknown => {
                end.is_fresh()
                    && cable.opposite(end).is_some_and(|far| far.port.read == Read::Failed)
            }
            _ => true,
        }
}

/// Tells a flapping link from a reboot, and takes in what a link-down leaves behind.
pub fn went_down<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let (at, _, downs) = most(cable, DOWNED)?;
    let reason = reason(cable, &at, context);
    let all = too_many_falls(&at).filter(|_| reason == Reason::Flapping);
    let times = match all.filter(|it| u64::from(it.count) > downs) {
        Some(all) => format!("{} in {}", count(all.count as usize, "time"), span(all.span())),
        None => counted(&at, LinkDowned, downs, "time"),
    };
    let last = down_reason(cable).map(|it| format!("; the last reason: {it}")).unwrap_or_default();
    // A link that keeps falling loses its flow control, so overruns are a symptom.
    let symptoms =
        if reason == Reason::Flapping { cable.open() & OVERRUNS } else { CounterSet::EMPTY };
    let is_beyond_count = cable.ends().any(|end| symptoms.iter().any(|it| end.is_saturated(it)));
    let (severity, kind, remark, cause, action) = match reason {
        Reason::Flapping => (
            if is_repeated(cable, &at) || is_beyond_count {
                Severity::Critical
            } else {
                Severity::Warning
            },
            Kind::LinkFlapping,
            ", with no restart to explain it",
            "A loose or failing cable or transceiver, unless someone was working on it.",
            "Reseat both plugs. If it falls again, swap the cable.",
        ),
        Reason::StillDown => (
            Severity::Warning,
            Kind::LinkMissing,
            " and is down now",
            "The far end is off, or the cable is out or dead.",
            "Check the far end's power, then both plugs.",
        ),
        Reason::Restart => harmless(", as a reboot does", "The node at one end restarted."),
        Reason::SwitchRestart => harmless(
            ", before the far switch began to count",
            "The switch at the far end restarted, or its counters were cleared.",
        ),
        Reason::Intended => harmless(" on purpose", "A command, a reset or a person took it down."),
        Reason::Recabled => harmless(" as the cabling changed", "The cable was plugged or pulled."),
        Reason::Unplugged => harmless(" and is down now", "The far end is off or unplugged."),
        Reason::Unknown => harmless("", "Most likely a restart, or work on the cable."),
    };
    Some(Diagnosis {
        severity,
        kind,
        at,
        counters: DOWNED | symptoms | aftermath(cable, context),
        evidence: Evidence::Counters(CounterSet::EMPTY),
        summary: format!("went down {times}{remark}{last}"),
        cause: cause.into(),
        action: action.into(),
        weight: downs as f64,
    })
}

fn harmless<'t>(remark: &'t str, cause: &'t str) -> (Severity, Kind, &'t str, &'t str, &'t str) {
    (Severity::Info, Kind::LinkDowned, remark, cause, "Nothing, if that was expected.")
}

/// Whether the link fell at least twice, and at least twice a day.
fn is_repeated(cable: &Cable, end: &End) -> bool {
    // Only what both ends saw is sure to be the link's own doing.
    let downs =
        cable.opposite(end).map_or(0, |far| far.count(LinkDowned).min(end.count(LinkDowned)));
    end.span(LinkDowned).is_some_and(|span| {
        downs >= REPEATED_LINK_DOWNS.saturating_mul(span.as_secs().div_ceil(DAY_IN_SECONDS).max(1))
    })
}

/// The open counters that a link-down accounts for at every end that shows them.
fn aftermath(cable: &Cable, context: &Context) -> CounterSet {
    (cable.open() - cable.limits().own).filter(|counter| {
        cable.showing(CounterSet::of(&[counter])).all(|end| match counter {
            SymbolErrors => is_burst(cable, &end, context),
            _ => packets::follows_link_down(cable, &end, counter),
        })
    })
}

/// A link below the best width or speed that both ends support.
pub fn degraded<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let at = cable.ends().next()?;
    let (near, far) = (at.port.link, cable.opposite(&at)?.port.link);
    let best = best_of(near.supported.shared_with(far.supported), &near);
    let leads_to_chip = cable.ends().any(|end| end.node.is_aggregation_node());
    if !near.is_up() || leads_to_chip || !is_below(&near, &best) {
        return None;
    }
    let (half_rate, mut severity) = (
        cable.ends().find_map(|end| Some((end.node, half_rate_model(end.node, &near)?))),
        Severity::Warning,
    );
    let (cause, action) = if !is_below(
        &near,
        &best_of(near.enabled.shared_with(far.enabled), &near),
    ) && near.enabled != Abilities::default()
        && far.enabled != Abilities::default()
    {
        (
            "The better rate is not enabled at both ends.",
            "Enable it with ibportstate or in the switch, and reset the port.",
        )
    } else if near.width < best.width {
        (
            "Some lanes did not train: a badly seated plug or a damaged cable.",
            "Reseat both plugs and reset the port. If it stays narrow, swap the cable.",
        )
    } else if let Some((adapter, model)) = half_rate {
        if context.is_usually_at_half_rate(adapter) {
            severity = Severity::Info;
        }
        (
            &*format!(
                "An {model} adapter can go no faster. A full-rate one is held back by its cable."
            ),
            &*format!(
                "Look up the adapter's model. An {model} has nothing to gain from a new cable."
            ),
        )
    } else {
        (
            "The cable is of an older generation, or too poor for the higher speed.",
            "Check the cable's rating and reset the port. If it stays slow, swap the cable.",
        )
    };
    Some(Diagnosis {
        severity,
        kind: Kind::LinkDegraded,
        at,
        counters: CounterSet::EMPTY,
        evidence: Evidence::Lines(abilities_text),
        summary: format!("runs at {}; both ends support {}", near.rate_name()?, best.rate_name()?),
        cause: cause.into(),
        action: action.into(),
        weight: best.data_bits_per_second()? - near.data_bits_per_second()?,
    })
}

/// The name of the half-rate model that would run at this link's rate. Its port claims the full rate.
pub fn half_rate_model(adapter: &Node, link: &Link) -> Option<&'static str> {
    let fits = |(device, speed, _): &(u16, Speed, &str)| {
        (adapter.device_id, link.width, link.speed) == (*device, Some(Width::X4), Some(*speed))
    };
    HALF_RATE_MODELS.into_iter().find(fits).map(|(.., name)| name)
}

/// The best link that `abilities` allow, and no worse than `active`.
fn best_of(abilities: Abilities, active: &Link) -> Link {
    Link::active(abilities.best_width().max(active.width), abilities.best_speed().max(active.speed))
}

fn is_below(link: &Link, best: &Link) -> bool {
    link.width < best.width || link.speed < best.speed
}

fn abilities_text(end: &End) -> String {
    let best = |abilities: Abilities| {
        let link = Link::active(abilities.best_width(), abilities.best_speed());
        link.rate_name().unwrap_or_else(|| "unknown".into())
    };
    let link = &end.port.link;
    format!("supports {}, enabled up to {}", best(link.supported), best(link.enabled))
}

/// A link that trained but was never activated, or that does not finish training.
pub fn not_active<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let is_waiting = |end: &End| matches!(end.port.link.state, PortState::Init | PortState::Armed);
    let is_training = |end: &End| {
        end.port.link.state == PortState::Down && end.port.link.physical == PhysicalState::Training
    };
    let at = cable.ends().find(|end| is_waiting(end) || is_training(end))?;
    let (severity, cause, action) = if is_training(&at) {
        (
            Severity::Warning,
            "The far end is starting, or the two ends cannot agree over this cable.",
            "Scan again. If it is still training, reseat both plugs, then swap the cable.",
        )
    } else if context.checked.scan.manager == Manager::Missing {
        (
            Severity::Critical,
            "No subnet manager answers, and only one can make a link active.",
            "Start the subnet manager; sminfo shows whether one runs.",
        )
    } else {
        (
            Severity::Warning,
            "The subnet manager has not set it up: it is new, or the manager refused it.",
            "Scan again. If it has not changed, look for this port in the subnet manager's log.",
        )
    };
    let summary = if is_training(&at) {
        "is training and carries no data".to_owned()
    } else {
        format!("is up but in state {}, so it carries no data", at.port.link.state)
    };
    Some(Diagnosis {
        severity,
        kind: Kind::LinkNotActive,
        at,
        counters: CounterSet::EMPTY,
        evidence: Evidence::Lines(|end| link_text(&end.port.link)),
        summary,
        cause: cause.into(),
        action: action.into(),
        weight: cable.ends().filter(|end| end.node.is_switch()).count() as f64,
    })
}
