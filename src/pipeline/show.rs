//! Reports on a memory as it is. Nothing is sent, and nothing is changed.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Pipeline;
use crate::check::Judgement;
use crate::model::{CounterSet, Coverage, Problem, ProblemKind, Scan};
use crate::schema::SavedScan;
use crate::state::{Mail, PolicySource};
use crate::sweep::{self, Scope};
use crate::view::{Alert, Query, View};

/// What is asked of a memory.
#[derive(Clone, Default)]
pub struct Show {
    pub scope: Scope,
    /// Without a scope, whether to list only the ports that the last scan read.
    pub lists_last_scan: bool,
    /// How old the last reading of any port in scope may be.
    pub max_age: Option<Duration>,
    /// What the user asked for and the memory cannot give.
    pub problems: Vec<Problem>,
}

impl Pipeline {
    /// Reports what the last scan of a `later` file has changed in the memory, as a measurement.
    pub fn compare(&mut self, later: SavedScan, show: Show) -> anyhow::Result<View> {
        let SavedScan { state: mut later, passed_over } = later;
        let mut scan = std::mem::take(&mut later.scan);
        let cleared = later.baselines.iter().filter(|(id, it)| it.is_in(&scan, **id));
        let cleared = cleared.map(|(&id, it)| (id, [it.notes().cleared, it.notes().maybe_cleared]));
        let cleared = Vec::from_iter(cleared.filter(|(_, sets)| *sets != [CounterSet::EMPTY; 2]));
        drop(later);
        self.select(Arc::make_mut(&mut scan), &show.scope)?;
        let stale = show.max_age.and_then(|max_age| staleness(&scan, max_age));
        Arc::make_mut(&mut scan).problems.extend(stale.into_iter().chain(show.problems));
        self.passed_over = self.passed_over.take().or(passed_over);
        // What differs between the two files is the news here, whatever any mail has told.
        if let Some(state) = &mut self.state {
            // What other limits or known problems would have found in the earlier file is no news either.
            if state.policy_source != PolicySource::Unknown && state.book.policy != self.policy {
                let judgement =
                    Judgement::new(state, Arc::clone(&self.policy), state.is_measurement);
                state.book = judgement.review(state, &state.book);
            }
            let mut told = state.book.clone();
            told.acknowledge(|_| true, state.now());
            (state.mail, state.is_kept) = (Some(Mail { book: told, ..Mail::default() }), false);
            state.mail.take_if(|_| self.alert == Alert::Open);
        }
        let mut view = self.check(scan, true)?;
        cleared.into_iter().for_each(|(id, counters)| view.state.note_clearing(id, counters));
        Ok(view)
    }

    /// The view has the state, and the pipeline none.
    pub fn show(&mut self, show: Show) -> Result<View, sweep::Error> {
        let Show { scope, lists_last_scan, max_age, mut problems } = show;
        let is_limited = scope.is_limited();
        let state = self.state.get_or_insert_default();
        let mut query = Query::of_last_scan(state);
        let (mut whole, increases) = state.whole();
        if is_limited {
            self.select(Arc::make_mut(&mut whole), &scope)?;
        }
        problems.extend(max_age.and_then(|max_age| staleness(&whole, max_age)));
        if is_limited || !lists_last_scan {
            (query.scan, query.increases) = (whole, increases);
        }
        let state = self.state.take().unwrap_or_default();
        let measures = state.is_measurement || self.lists_only_ports;
        let judgement = Judgement::new(&state, Arc::clone(&self.policy), measures);
        let cases = judgement.review(&state, &state.book);
        let query = Query {
            has_all_cases: !is_limited,
            is_excerpt: is_limited
                || matches!(state.scan.coverage, Coverage::Selected(_))
                    && state.increases.is_empty(),
            alert: self.alert,
            problems,
            warnings: Vec::from_iter(self.passed_over.take()),
            ..query
        };
        Ok(View::new(state, judgement, cases, query))
    }
}

/// A scan of one host does not refresh the others, so each port's last reading counts.
fn staleness(scan: &Scan, max_age: Duration) -> Option<Problem> {
    let now = Timestamp::now();
    let readings = scan.all_ports().filter(|(_, port)| port.is_judged() && port.peer.is_some());
    let oldest = readings.filter_map(|(_, port)| Some(port.reading()?.at.wall)).min();
    let message = Scan::staleness(scan.started, max_age, now).or_else(|| {
        let why = Scan::staleness(oldest?, max_age, now)?;
        Some(format!("for the ports that its last run left out, {why}"))
    });
    Some(Problem::of_scan(ProblemKind::Stale, message?))
}
