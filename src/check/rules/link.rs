//! Rules about the link itself: running slowly, and never becoming active.

use super::{Cable, Context, Diagnosis, End, Evidence, Kind, Severity};
use crate::check::evidence::link_text;
use crate::model::{
    Abilities, CounterSet, Link, Manager, Node, PhysicalState, PortState, Speed, Width,
};

/// ConnectX-6 and ConnectX-7, each of which is also sold for half its rate.
const HALF_RATE_MODELS: [(u16, Speed, &str); 2] =
    [(0x101b, Speed::Edr, "HDR100"), (0x1021, Speed::Hdr, "NDR200")];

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
            "Reseat both plugs and reset the port. If it still has too few lanes, swap the cable.",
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
        topic: None,
        suspect: None,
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
        topic: None,
        suspect: None,
    })
}

/// A switch port that someone has taken out of service.
pub fn disabled<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let is_disabled =
        |end: &End| end.port.link.physical == PhysicalState::Disabled && end.node.is_switch();
    Some(Diagnosis {
        severity: Severity::Info,
        kind: Kind::PortDisabled,
        at: cable.ends().find(is_disabled).filter(|_| !cable.is_internal())?,
        counters: CounterSet::EMPTY,
        evidence: Evidence::Lines(|end| link_text(&end.port.link)),
        summary: "the port is disabled".into(),
        cause: "Someone, or the subnet manager, took it out of service.".into(),
        action: "Nothing, until its cable is repaired. 'ibsweep link' gives the command that enables it.".into(),
        weight: 0.0,
        topic: None,
        suspect: None,
    })
}
