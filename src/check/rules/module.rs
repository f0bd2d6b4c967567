//! The rule about modules. It uses both ends to tell which of the two modules and the fibre is at fault.

use super::{Cable, Context, Diagnosis, End, Evidence, Kind, Severity};
use crate::check::gauges::rounded;
use crate::model::{Bound, CounterSet, Gauge, GaugeSource, ModuleMonitor, Suspect, Topic};

/// A weak sender explains weak light at the far end, so the sender's gauges come first.
const GAUGES: [Gauge; 5] =
    [Gauge::ModuleTemperature, Gauge::ModuleVoltage, Gauge::TxPower, Gauge::TxBias, Gauge::RxPower];

/// A value that is outside its limits.
struct Excess {
    gauge: Gauge,
    lane: usize,
    value: f64,
    limit: f64,
    /// Whether the limit is the user's, and not the module's own.
    is_set: bool,
}

/// The worst value of a gauge, if that is outside the user's limit or the module's own.
fn excess(end: &End, gauge: Gauge) -> Option<Excess> {
    let GaugeSource::Module(monitor) = gauge.spec().source else { return None };
    // A port without a link sends and receives no light.
    let is_measured = end.port.is_judged() && (end.port.link.is_up() || !gauge.is_by_lane());
    let own = end.port.module().filter(|_| is_measured)?.sensor(monitor).limits;
    let mut limits = [0, 1].map(|side| own.map(|it| (rounded(it[side]), false)));
    if let Some(limit) = end.port.limits.of_gauge(gauge) {
        limits[usize::from(gauge.spec().bound == Some(Bound::AtMost))] = Some((limit, true));
    }
    let beyond = |(lane, value): (usize, f64)| {
        let (limit, is_set) =
            limits[0].filter(|it| value < it.0).or(limits[1].filter(|it| value > it.0))?;
        Some(Excess { gauge, lane, value, limit, is_set })
    };
    let lanes = end.port.gauge(gauge).into_iter().enumerate().filter_map(beyond);
    lanes.max_by(|a, b| (a.value - a.limit).abs().total_cmp(&(b.value - b.limit).abs()))
}

impl Excess {
    fn text(&self) -> String {
        let Self { gauge, lane, value, limit, is_set } = *self;
        let lane = if gauge.is_by_lane() { format!(" on lane {lane}") } else { String::new() };
        let side = if value < limit { "below" } else { "above" };
        let source = if is_set { "the limit that was set" } else { "the module's limit" };
        format!(
            "{gauge}{lane} is {}, {side} {source} of {}",
            gauge.text(&[value]),
            gauge.text(&[limit])
        )
    }
}

/// Such as `the module at leaf1 port 3 (serial number X1)`, or the cable if the two cannot be parted.
pub fn part(end: &End) -> String {
    let module = end.port.module();
    let serial = module.map(|it| &it.serial_number).filter(|serial| !serial.is_empty());
    let serial = serial.map(|serial| format!(" (serial number {serial})")).unwrap_or_default();
    match module.is_some_and(|module| module.is_separable) {
        true => format!("the module at {}{serial}", end.label()),
        false => format!("the cable{serial}"),
    }
}

/// The part that [`part`] names.
pub fn suspect(end: &End) -> Suspect {
    let is_separable = end.port.module().is_some_and(|module| module.is_separable);
    if is_separable { Suspect::Module(end.id()) } else { Suspect::Cable }
}

pub fn out_of_limits<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    cable.ends().find(|end| end.port.physical.is_some())?;
    let of_gauge = |gauge| cable.ends().filter_map(move |end| Some((end, excess(&end, gauge)?)));
    let found = Vec::from_iter(GAUGES.into_iter().flat_map(of_gauge));
    let &(at, ref first) = found.first()?;
    let elsewhere = |end: &End| {
        if end.id() == at.id() { String::new() } else { format!("at {}, ", end.label()) }
    };
    let texts = Vec::from_iter(found.iter().map(|(end, it)| elsewhere(end) + &it.text()));
    let (mut cause, mut action, suspect) = advice(cable, &at, first);
    // Heat is no cause of weak light, so both need their own step.
    let of_light = found.iter().find(|it| it.1.gauge.is_by_lane());
    if let Some((end, excess)) = of_light.filter(|_| !first.gauge.is_by_lane()) {
        let more = advice(cable, end, excess);
        (cause, action) = (format!("{cause} {}", more.0), format!("{action} {}", more.1));
    }
    let is_hot = first.gauge == Gauge::ModuleTemperature && first.value > first.limit;
    Some(Diagnosis {
        severity: Severity::Warning,
        kind: Kind::Module,
        at,
        counters: CounterSet::EMPTY,
        evidence: Evidence::Lines(|end| gauges_text(end, &GAUGES)),
        summary: texts.join("; "),
        cause,
        action,
        weight: found.len() as f64,
        topic: is_hot.then_some(Topic::Heat),
        suspect,
    })
}

/// The cause, the next step, and the part to replace if the values leave no doubt.
fn advice(cable: &Cable, at: &End, excess: &Excess) -> (String, String, Option<Suspect>) {
    let far = cable.opposite(at);
    let sent = far.as_ref().and_then(|far| {
        far.port.module()?.sensor(ModuleMonitor::TxPower).values.get(excess.lane).copied()
    });
    let is_separable = at.port.module().is_some_and(|module| module.is_separable);
    let (cause, action) = match (excess.gauge, far) {
        (Gauge::ModuleTemperature, _) if excess.value < excess.limit => (
            "The module is too cold, or its sensor is failing.".to_owned(),
            format!("If its neighbours are warmer, swap {}.", part(at)),
        ),
        (Gauge::ModuleTemperature, _) => (
            "The module gets too little cooling, or is failing.".to_owned(),
            format!(
                "Check the fans and the airflow. If its neighbours are cool, swap {}.",
                part(at)
            ),
        ),
        (Gauge::ModuleVoltage, _) => (
            "The module's contacts, or the port's supply.".to_owned(),
            format!("Reseat {}, then swap it.", part(at)),
        ),
        (Gauge::RxPower, Some(far)) if excess.value > excess.limit => (
            "The far end sends more light than this receiver takes.".to_owned(),
            format!("Check the type of {}.", part(&far)),
        ),
        (Gauge::RxPower, _) if !is_separable => (
            "The light is lost within the cable.".to_owned(),
            format!("Look for a sharp bend, then swap {}.", part(at)),
        ),
        (Gauge::RxPower, _) if sent.is_some() => (
            "The light leaves well and arrives weak: a dirty or bent fibre.".to_owned(),
            "Clean both ends of the fibre and look for a sharp bend, then swap the fibre."
                .to_owned(),
        ),
        (Gauge::RxPower, _) => (
            "The fibre is dirty or bent, or the far module is weak; that one was not read."
                .to_owned(),
            "Clean both ends of the fibre, then swap the fibre, then the far module.".to_owned(),
        ),
        _ => ("The laser of this module is failing.".to_owned(), format!("Swap {}.", part(at))),
    };
    let suspect = match excess.gauge {
        Gauge::TxPower | Gauge::TxBias => Some(suspect(at)),
        Gauge::RxPower if excess.value < excess.limit && (sent.is_some() || !is_separable) => {
            Some(Suspect::Cable)
        }
        _ => None,
    };
    (cause, action, suspect)
}

/// Those of these gauges that an end gives.
pub fn gauges_text(end: &End, gauges: &[Gauge]) -> String {
    let values =
        gauges.iter().map(|&gauge| (gauge, end.port.gauge(gauge))).filter(|it| !it.1.is_empty());
    let texts =
        Vec::from_iter(values.map(|(gauge, values)| format!("{gauge} {}", gauge.text(&values))));
    if texts.is_empty() { "not read".to_owned() } else { texts.join("; ") }
}
