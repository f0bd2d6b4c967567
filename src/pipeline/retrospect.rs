//! Asks the store for the past that the HTML page shows.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::history::{self, Subject};
use crate::model::CableId;
use crate::state::DAY;
use crate::store::past::{Detail, Past};
use crate::store::{Location, Store};
use crate::view::View;
use crate::view::chart::{Charts, Scale};
use crate::view::history::Window;
use crate::view::retrospect::{Retrospect, featured};

/// The last month of the cables that a report is about.
pub fn of(view: &View, location: &Location) -> Result<Retrospect> {
    Store::read_record(location)?.ask(|past| look_back(view, past))
}

fn look_back(view: &View, past: &Past) -> Result<Retrospect> {
    let state = &view.state;
    // The demo has a clock of its own.
    let now = if view.scan.simulated { state.now() } else { Timestamp::now().max(state.now()) };
    let last = |days: i32| Ok::<Window, anyhow::Error>([now.checked_sub(days * DAY)?, now]);
    let history = |window| {
        let window = history::window(past, state, window)?;
        let mut history = history::history(past, state, &Subject::default(), window)?;
        history.events.retain(|event| view.tells_of(&event.ends));
        Ok::<_, anyhow::Error>(history)
    };
    let (day, month) = (history(last(1)?)?, history(last(30)?)?);
    let mut cables = history::cables(past, state, last(30)?)?;
    cables.cables.retain(|cable| view.tells_of(&cable.ends));

    let worst = cables.cables.iter().map(|cable| &cable.ends[..]);
    let featured = featured(view, worst.chain(month.events.iter().rev().map(|it| &it.ends[..])));
    let ports = FxHashSet::from_iter(featured.iter().flatten().copied());
    let is_wanted = |cable: CableId| cable.ends().iter().any(|end| ports.contains(end));
    // The last scan has read its ports a little after it began.
    let end = now.max(state.now().checked_add(view.scan.duration)?);
    let mut charts = Charts::until(end);
    let ([day_ago, _], [month_ago, _]) = (last(1)?, last(30)?);
    past.rises([day_ago, end], Detail::Rounds, is_wanted, |it| {
        charts.add(it, Scale::needs_rounds)
    })?;
    past.rises([month_ago, end], Detail::Sums, is_wanted, |rise| {
        charts.add(rise, |scale| !scale.needs_rounds());
    })?;
    let mut samples = BTreeMap::new();
    for &port in &ports {
        let of_port = past.samples(port, [month_ago, end])?;
        samples.extend((!of_port.is_empty()).then_some((port, of_port)));
    }
    Ok(Retrospect { day, month, cables, featured, charts, samples })
}
