//! The rule that tells a flapping link from a reboot, and from work on the cable.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    BURST_PER_LINK_DOWN, BURSTS_IN_A_LIFETIME, Cable, Context, DAY_IN_SECONDS, Diagnosis, End,
    Evidence, Kind, LIFETIME_LINK_DOWNS, LINE_ERRORS, LINK_DOWNS_IN_A_RESTART, REPEATED_LINK_DOWNS,
    SECONDS_PER_RESTART, Severity, counted, most, packets,
};
use crate::check::counted::Counted;
use crate::model::Counter::{BufferOverruns, ExcessiveOverruns, LinkDowned, SymbolErrors};
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{CounterSet, DownReason, Finding, PortState};
use crate::state::Period;

const DOWNED: CounterSet = CounterSet::of(&[LinkDowned]);
const OVERRUNS: CounterSet = CounterSet::of(&[ExcessiveOverruns, BufferOverruns]);

/// Whoever reseats a cable pulls each of its two plugs once.
const LINK_DOWNS_IN_A_RESEAT: u64 = 2;

/// Why a link went down.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// The cable was plugged in, pulled or moved, which the topology's findings tell of.
    Recabled,
    /// This cable was repaired, or another that shares its module.
    Repair,
    /// An adapter lost its counters, or never saw the link go down.
    Restart,
    /// A switch lost its counters.
    SwitchRestart,
    /// The switch at the far end has counted for less time than its neighbours.
    OldSwitchRestart,
    /// The firmware says that a command or a person took it down.
    Intended,
    /// The far end was not read, or the event is too old and too rare to tell.
    Unknown,
    /// The link is down now, and has been for a while or is already reported as missing.
    Unplugged,
    Flapping,
}

/// A cable's link-downs in the periods up to the one that is being judged.
#[derive(Clone, Copy, Default)]
pub struct LinkDowns {
    /// By how many they exceed what reboots explain, and the time up to which that is worked out.
    excess: f64,
    excess_until: Option<Timestamp>,
    /// How many there have been since they began to exceed it.
    run: Run,
    /// Those of earlier periods that were flapping, and those of them that both ends saw.
    flaps: Run,
    shared_flaps: u64,
    /// How often the link was seen gone, beyond the restarts that explain it.
    outages: u64,
}

#[derive(Clone, Copy, Default)]
struct Run {
    count: u64,
    since: Option<Timestamp>,
}

impl Run {
    fn with(self, count: u64, period: &Period) -> Self {
        Self { count: self.count.saturating_add(count), since: self.since.or(Some(period.start)) }
    }

    fn span(self, period: &Period) -> Duration {
        period.end.duration_since(self.since.unwrap_or(period.start)).unsigned_abs()
    }
}

/// Those of the end that counted fewer, and of the end that counted more.
fn link_downs_in(period: &Period) -> [u64; 2] {
    let mut counts = period.ends.each_ref().map(|tally| tally.counts.get(LinkDowned));
    counts.sort_unstable();
    counts
}

impl LinkDowns {
    /// Takes in the next period, whose rates are taken over at least `window`.
    pub fn add(&mut self, period: &Period, window: Duration) {
        if period.is_repair {
            self.outages = 0;
            return;
        }
        let allowed =
            |seconds: f64| seconds * LINK_DOWNS_IN_A_RESTART as f64 / SECONDS_PER_RESTART as f64;
        let unproven =
            link_downs_in(period)[1].saturating_sub(period.restarts() * LINK_DOWNS_IN_A_RESTART);
        let until = period.start.checked_add(window).unwrap_or(period.end).max(period.end);
        let gap = period.start.duration_since(self.excess_until.unwrap_or(period.start));
        if self.excess <= allowed(gap.as_secs_f64()).max(0.0) {
            (self.excess, self.excess_until, self.run) = (0.0, Some(period.start), Run::default());
        }
        let elapsed = until.duration_since(self.excess_until.unwrap_or(period.start));
        self.excess += unproven as f64 - allowed(elapsed.as_secs_f64().max(0.0));
        (self.excess_until, self.run) = (Some(until), self.run.with(unproven, period));
        self.outages = (self.outages + u64::from(period.losses)).saturating_sub(period.restarts());
    }

    /// Notes what the rules have made of a period.
    pub fn note(&mut self, finding: &Finding, period: &Period) {
        if finding.kind == Kind::LinkFlapping {
            let [shared, all] = link_downs_in(period);
            self.flaps = self.flaps.with(all, period);
            self.shared_flaps = self.shared_flaps.saturating_add(shared);
        }
    }

    /// Two reboots in quick succession are taken to be harmless.
    fn are_too_many(&self) -> bool {
        self.excess > 2.0 * LINK_DOWNS_IN_A_RESTART as f64
    }
}

/// `end` saw the link go down.
fn reason(cable: &Cable, end: &End, context: &Context) -> Reason {
    match cable.counted {
        Some(counted) => reason_in_period(cable, end, counted),
        None => reason_in_lifetime(cable, end, context),
    }
}

fn reason_in_period(cable: &Cable, end: &End, counted: &Counted) -> Reason {
    let Counted { period, link_downs, is_lost } = counted;
    let (far, here) = (cable.opposite(end), end.count(LinkDowned));
    let there = far.map_or(0, |far| far.count(LinkDowned));
    let of_restarts = period.restarts() * LINK_DOWNS_IN_A_RESTART;
    // Loading a driver or booting a switch can itself take the link down once.
    let came_up = |end: &End| {
        end.tally.is_some_and(|it| it.restarts > 0 && end.count(LinkDowned) <= it.restarts.into())
    };
    let restarted = cable.ends().filter(came_up).max_by_key(|end| end.node.is_switch());
    let seconds = end.port.rate_span(LinkDowned).unwrap_or_default().as_secs();
    let of_reboots = (1 + seconds / SECONDS_PER_RESTART).saturating_mul(LINK_DOWNS_IN_A_RESTART);
    let down_reason = period.down_reason;
    let is_many = here > of_restarts.max(LINK_DOWNS_IN_A_RESTART);

    if period.is_repair {
        return Reason::Repair;
    }
    if link_downs.are_too_many() && here > of_restarts {
        return Reason::Flapping;
    }
    if restarted.is_some_and(|end| end.node.is_switch()) {
        return if is_many { Reason::Flapping } else { Reason::SwitchRestart };
    }
    if period.is_recabled() && link_downs.outages <= 1 && here.min(there) <= LINK_DOWNS_IN_A_RESEAT
    {
        return Reason::Recabled;
    }
    let Some(far) = far.filter(|far| far.is_read || !is_lost) else {
        return match end.port.link.state {
            PortState::Down => Reason::Unplugged,
            // An adapter that has kept its counters was not rebooted.
            _ if !end.node.is_switch() && period.restarts() == 0 => Reason::Flapping,
            _ => Reason::Unknown,
        };
    };
    let joins_switches = end.node.is_switch() && far.node.is_switch();
    if here > of_reboots.max(of_restarts) || is_many && joins_switches {
        return Reason::Flapping;
    }
    if restarted.is_some() {
        return Reason::Restart;
    }
    if down_reason.is_some_and(DownReason::is_intended) && !is_many {
        return Reason::Intended;
    }
    if down_reason.is_some_and(DownReason::is_fault) || period.both_stayed_up {
        return Reason::Flapping;
    }
    // An adapter loses its counters when its host restarts, and the switch port does not.
    match there == 0 && !far.node.is_switch() {
        true if far.is_read => Reason::Restart,
        true if !is_many => Reason::Unknown,
        _ => Reason::Flapping,
    }
}

fn reason_in_lifetime(cable: &Cable, end: &End, context: &Context) -> Reason {
    let Some(far) = cable.opposite(end) else {
        let is_down = end.port.link.state == PortState::Down;
        return if is_down { Reason::Unplugged } else { Reason::Unknown };
    };
    let (here, there) = (end.count(LinkDowned), far.count(LinkDowned));
    if let Some(reason) = told_by_firmware(cable, end, context) {
        return reason;
    }
    // A cable that went down far more often than the switch's others is bad all the same.
    let usual = context.checked.restarted.get(&far.node.guid);
    if usual.is_some_and(|it| {
        there <= 1 && here <= it.saturating_mul(2).saturating_add(LINK_DOWNS_IN_A_RESTART)
    }) {
        return Reason::OldSwitchRestart;
    }
    if there == 0 && !far.node.is_switch() {
        return if far.is_read { Reason::Restart } else { Reason::Unknown };
    }
    let faces_host = end.node.is_switch() && !far.node.is_switch();
    let is_suspect =
        here.min(there) >= REPEATED_LINK_DOWNS || !faces_host && here > LIFETIME_LINK_DOWNS;
    if is_suspect { Reason::Flapping } else { Reason::Unknown }
}

/// Uptimes and the reason for the last link-down leave less to guess, if this very scan has read them.
fn told_by_firmware(cable: &Cable, end: &End, context: &Context) -> Option<Reason> {
    let uptime = |end: End| {
        end.node.firmware.as_ref().filter(|it| it.read_at >= context.checked.scan.started)?.uptime
    };
    let (shortest, downs) = (cable.ends().filter_map(uptime).min()?, end.count(LinkDowned));
    match down_reason(cable) {
        Some(it) if it.is_fault() => (downs >= REPEATED_LINK_DOWNS).then_some(Reason::Flapping),
        Some(it) if it.is_intended() => {
            (downs <= LINK_DOWNS_IN_A_RESTART).then_some(Reason::Intended)
        }
        // One end has counted for much longer than the other has been up.
        _ => (downs <= LINK_DOWNS_IN_A_RESTART && uptime(*end)? > shortest * 2)
            .then_some(Reason::Restart),
    }
}

/// Of the two ends' reasons, the one that says more.
fn down_reason(cable: &Cable) -> Option<DownReason> {
    if let Some(counted) = cable.counted {
        return counted.period.down_reason;
    }
    let reasons = cable.ends().filter_map(|end| end.port.phy()?.down_reason);
    reasons.max_by_key(|reason| (reason.is_intended(), reason.is_fault()))
}

/// Whether the symbol errors at `end` are no more than a link makes as it goes down for a known reason.
pub fn is_burst(cable: &Cable, end: &End, context: &Context) -> bool {
    let downs = end.count(LinkDowned);
    let allowed = match cable.counted {
        Some(counted) => {
            downs.min(LINK_DOWNS_IN_A_RESTART * counted.period.restarts().max(1))
                * BURST_PER_LINK_DOWN
        }
        None => BURSTS_IN_A_LIFETIME,
    };
    downs > 0
        && end.count(SymbolErrors) <= allowed
        && !end.is_saturated(SymbolErrors)
        && (LINE_ERRORS.filter(|it| it != SymbolErrors && end.count(it) > 0)).is_empty()
        && match reason(cable, end, context) {
            Reason::Flapping => false,
            // The period is judged again once the far end has been read.
            Reason::Unknown => cable.counted.is_some() && cable.opposite(end).is_some(),
            _ => true,
        }
}

/// Tells a flapping link from a reboot, and takes in what a link-down leaves behind.
pub fn went_down<'a>(cable: &Cable<'a>, context: &Context) -> Option<Diagnosis<'a>> {
    let (at, _, downs) = most(cable, DOWNED)?;
    let reason = reason(cable, &at, context);
    let all = cable.counted.filter(|_| reason == Reason::Flapping).map(|counted| {
        let LinkDowns { flaps, run, .. } = counted.link_downs;
        let flaps = flaps.with(downs, counted.period);
        let is_run_longer = counted.link_downs.are_too_many() && run.count > flaps.count;
        let all = if is_run_longer { run } else { flaps };
        (all.count, all.span(counted.period))
    });
    let times = match all.filter(|it| it.0 > downs) {
        Some((all, time)) => format!("{} in {}", count(all as usize, "time"), span(time)),
        None => counted(&at, LinkDowned, downs, "time"),
    };
    let last = down_reason(cable).map(|it| format!("; the last reason: {it}")).unwrap_or_default();
    // A link that keeps going down loses its flow control, so overruns are a symptom.
    let symptoms =
        if reason == Reason::Flapping { cable.open() & OVERRUNS } else { CounterSet::EMPTY };
    let is_beyond_count = cable.ends().any(|end| symptoms.iter().any(|it| end.is_saturated(it)));
    let (severity, kind, remark, cause, action) = match reason {
        Reason::Flapping => (
            if is_repeated(cable) || is_beyond_count {
                Severity::Critical
            } else {
                Severity::Warning
            },
            Kind::LinkFlapping,
            ", with no restart to explain it",
            "A loose or failing cable or transceiver, unless someone was working on it.",
            "Reseat both plugs. If it goes down again, swap the cable.",
        ),
        Reason::SwitchRestart => (
            Severity::Warning,
            Kind::LinkDowned,
            ", as its switch restarted",
            "The switch lost its counters: a reboot, or a loss of power.",
            "If that was not planned, read the switch's log and check its power.",
        ),
        Reason::Restart => harmless(", as a reboot does", "The node at one end restarted."),
        Reason::OldSwitchRestart => harmless(
            ", before the far switch began to count",
            "The switch at the far end restarted, or its counters were cleared.",
        ),
        Reason::Intended => harmless(" on purpose", "A command, a reset or a person took it down."),
        Reason::Recabled => harmless(" as the cabling changed", "The cable was plugged or pulled."),
        Reason::Repair => {
            harmless(" in a repair", "Someone worked on this cable, or on its module.")
        }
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
        weight: all.map_or(downs, |it| it.0) as f64,
        topic: None,
        suspect: None,
    })
}

fn harmless<'t>(remark: &'t str, cause: &'t str) -> (Severity, Kind, &'t str, &'t str, &'t str) {
    (Severity::Info, Kind::LinkDowned, remark, cause, "Nothing, if that was expected.")
}

/// Whether the link went down at least twice, and at least twice a day. Only what both ends saw is
/// sure to be the link's own doing.
fn is_repeated(cable: &Cable) -> bool {
    cable.counted.is_some_and(|Counted { period, link_downs, .. }| {
        let seconds = period.end.duration_since(period.start).unsigned_abs().as_secs();
        link_downs.shared_flaps.saturating_add(link_downs_in(period)[0])
            >= REPEATED_LINK_DOWNS.saturating_mul(seconds.div_ceil(DAY_IN_SECONDS).max(1))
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
