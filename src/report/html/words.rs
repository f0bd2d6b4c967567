//! The wording that only the page has.

use crate::check::chassis::{fan_text, supply_text};
use crate::model::units::{span, utc};
use crate::model::{Gauge, Node, Status, SupplyState};
use crate::report::table::history::{troubles, unseen};
use crate::state::Case;
use crate::view::history::History;
use crate::view::{Verdict, View};

/// What the verdict says of the last day.
pub fn last_day(day: &History) -> String {
    let gaps = if day.is_covered() { String::new() } else { format!(" {}", unseen(day)) };
    match day.verdict() {
        Verdict::Findings => format!("Trouble in the last day: {}.{gaps}", troubles(day)),
        _ => format!("No trouble is recorded in the last day.{gaps}"),
    }
}

/// `counting now` or `quiet` for a finding on errors, as far as that is known.
pub fn activity(view: &View, case: &Case) -> &'static str {
    match view.quiet_since(case) {
        Some(_) => "quiet",
        None if view.is_counting(case) => "counting now",
        None => "",
    }
}

/// Such as `ongoing, first seen 2026-01-31 08:00:00 UTC; 224,056 errors in all`.
pub fn age(view: &View, case: &Case) -> String {
    let began = utc(case.first_seen);
    let age = match case.status() {
        Status::Ongoing if view.quiet_since(case).is_some() => format!("open since {began}"),
        status => format!("{status}, first seen {began}"),
    };
    let more = case.relapse_text().into_iter().chain(view.counted_since_start(case));
    more.fold(age, |all, more| format!("{all}; {more}"))
}

/// When these findings close, if all of them have gone quiet.
pub fn closing<'a>(view: &View, cases: impl IntoIterator<Item = &'a Case>) -> Option<String> {
    let times: Option<Vec<_>> = cases.into_iter().map(|case| view.closes_by(case)).collect();
    Some(format!("by {}, if it stays quiet", utc(times?.into_iter().max()?)))
}

/// Such as `chip at 52 C; 14 of 14 fans good; up 11.6 d`. It is empty unless `--phy` read it.
pub fn health(node: &Node) -> String {
    let Some(firmware) = node.firmware.as_ref().filter(|_| node.is_switch()) else {
        return String::new();
    };
    let celsius = firmware.celsius.map(|it| Gauge::ChipTemperature.text(&[it.into()]));
    let mut parts = Vec::from_iter(celsius.map(|it| format!("chip at {it}")));
    if let Some(chassis) = &firmware.chassis {
        let bad_fans = Vec::from_iter(chassis.fans.iter().filter(|it| !it.is_good()).map(fan_text));
        let bad_supplies = chassis.supplies.iter().filter(|it| it.state != SupplyState::Good);
        let bad_supplies = Vec::from_iter(bad_supplies.map(supply_text));
        for (name, all, bad) in [
            ("fans", chassis.fans.len(), bad_fans),
            ("power supplies", chassis.supplies.len(), bad_supplies),
        ] {
            parts.extend((all > 0).then(|| format!("{} of {all} {name} good", all - bad.len())));
            parts.extend(bad);
        }
    }
    parts.extend(firmware.uptime.map(|time| format!("up {}", span(time))));
    parts.extend((!firmware.version.is_empty()).then(|| format!("firmware {}", firmware.version)));
    parts.join("; ")
}
