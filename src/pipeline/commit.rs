//! The end of a run: report, save and clear, in the order that loses nothing.
//!
//! News count as told only once the report is written. The memory notes which counters are about to
//! be cleared, so that a kill in mid-clear makes the next run report twice, not never.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{Delivery, Run};
use crate::model::{CounterSet, Counts, Event, PortId, Scan};
use crate::schema::compact::Need;
use crate::state::State;
use crate::sweep::{Clearing, PortCleared, Sweeper};
use crate::view::{Alert, Verdict, View, events};
use crate::{files, schema};

const STOPPED_EARLY: &str = "nothing was cleared, since the run was stopped early";

impl<'a> Run<'a> {
    /// Reports, saves and clears. Returns the verdict on the whole run, clearing included.
    pub fn commit(
        mut self,
        view: &mut View,
        sweeper: &mut Sweeper,
        what: Clearing,
    ) -> Result<Verdict> {
        let uncleared =
            |error| if what.any() { anyhow!("{error:#}\nNothing was cleared.") } else { error };
        let is_mail = self.pipeline.alert == Alert::Changes;
        if self.reporter.report(view).map_err(uncleared)? == Delivery::ReaderLeft {
            if what.any() {
                bail!("nothing was cleared, since the report was not read to its end");
            } else if is_mail && self.is_stored {
                bail!(
                    "the report was not read to its end, so the next run will report its changes again"
                );
            } else if !self.is_stored
                && self.files.keep_memory()
                && (self.files.since.is_some() || is_mail)
            {
                bail!("the saved scan is unchanged, since the report was not read to its end");
            }
        }
        let scan = Arc::clone(&view.scan);
        let clears = what.any() && !scan.was_stopped() && sweeper.pause(Duration::ZERO);
        let (save, counters) = (self.save_path(&scan), what.counters(&sweeper.options));
        let told = is_mail.then(|| view.told());
        let has_news = told.as_ref().is_some_and(|told| told.changes(&view.state));
        let note = |state: &mut State| {
            told.iter().for_each(|told| told.acknowledge(state));
            for (node, port) in what.ports(&scan).filter(|_| clears) {
                let intended = counters.filter(|counter| port.total(counter).is_some());
                state.note_clearing(node.port_id(port), [CounterSet::EMPTY, intended]);
            }
        };
        if clears || has_news && self.is_stored {
            let is_own = self.is_stored;
            let note = |state: &mut State| {
                let mail = state.mail.take_if(|_| !is_own);
                note(state);
                state.mail = mail.or(state.mail.take());
            };
            self.update_store(view, clears, note, &[]).map_err(uncleared)?;
        }
        if let Some(path) = save {
            let kept = self.to_save.as_mut().unwrap_or(view);
            note(&mut kept.state);
            if kept.state.is_kept && !self.is_stored {
                files::keep_previous(path);
            }
            schema::save(kept, path, self.is_stored).map_err(|error| uncleared(error.into()))?;
        }
        let verdict = if clears {
            // A pipe has had its one document already.
            self.clear(view, sweeper, what, save.filter(|path| path.is_file()))
        } else if what.any() {
            self.reporter.warn(STOPPED_EARLY);
            Verdict::Incomplete
        } else {
            view.status
        };
        if let Some(store) = self.store.as_mut().filter(|_| self.is_stored) {
            store.unlock();
            if let Err(error) = store.store().and_then(|store| store.renew_copy()) {
                self.reporter.warn(&format!("{error:#}"));
            }
        }
        Ok(verdict)
    }

    /// Changes the store's state, which other runs may have moved on since this one's scan. If the
    /// run `clears`, it keeps its turn, since no scan may come between a clear and the note of it.
    fn update_store(
        &mut self,
        view: &View,
        clears: bool,
        change: impl FnOnce(&mut State),
        events: &[Event],
    ) -> Result<()> {
        let Some(store) = &mut self.store else { return Ok(()) };
        let own = self.aside.get_or_insert_with(|| self.pipeline.without_memory());
        let updated = store.lock(Need::Whole, &mut self.keep_waiting).and_then(|changed| {
            let state = changed.or(own.state.take()).unwrap_or_else(|| view.state.clone());
            let state = own.state.insert(state);
            change(state);
            if clears {
                store.store()?.make_durable()?;
            }
            store.save(Some(state), |record| events.iter().try_for_each(|it| record.add(state, it)))
        });
        if !clears {
            store.unlock();
        }
        match updated {
            Err(error) if !self.is_stored => self.go_without_store(&error),
            updated => updated?,
        }
        Ok(())
    }

    /// A scan that was stopped must not replace a better one, unless it carries that one's readings on.
    fn save_path(&self, scan: &Scan) -> Option<&'a Path> {
        let path = self.files.save?;
        // A far end's reading counts too: it may be the only one that shows a restart.
        let has_readings = scan.all_ports().any(|(_, port)| port.reading().is_some());
        let has_memory = self.is_stored || self.files.keep_memory();
        if scan.was_stopped() && path.is_file() && !(has_memory && has_readings) {
            self.reporter.warn(&format!(
                "{} is left as it was, since the scan stopped early",
                path.display()
            ));
            return None;
        }
        Some(path)
    }

    fn clear(
        &mut self,
        view: &mut View,
        sweeper: &mut Sweeper,
        what: Clearing,
        save: Option<&Path>,
    ) -> Verdict {
        let (late, reporter) = (Mutex::new(BTreeMap::<PortId, Counts>::new()), self.reporter);
        let scan = Arc::clone(&view.scan);
        let results = sweeper.clear(&scan, what, &|id, rises| {
            let mut late = late.lock().unwrap_or_else(PoisonError::into_inner);
            late.entry(id).or_default().extend(rises.iter().copied());
            reporter.late_errors(view, id, rises)
        });
        let late = late.into_inner().unwrap_or_else(PoisonError::into_inner);
        // The signal may have come while the scan was being saved.
        let is_untouched =
            |it: &PortCleared| (it.cleared | it.maybe_cleared).is_empty() && it.failure.is_some();
        if !results.is_empty() && results.iter().all(is_untouched) && !sweeper.pause(Duration::ZERO)
        {
            reporter.warn(STOPPED_EARLY);
        } else {
            reporter.cleared(&scan, &results);
        }
        let note = |state: &mut State| {
            for result in &results {
                state.note_clearing(result.id, [result.cleared, result.maybe_cleared]);
                if let Some(late) = late.get(&result.id) {
                    let total =
                        |counter| scan.port(result.id).and_then(|(_, port)| port.total(counter));
                    let late = late.only(result.cleared & CounterSet::ERROR_EVENTS);
                    let totals = late
                        .iter()
                        .map(|(it, rise)| (it, rise.saturating_add(total(it).unwrap_or(0))));
                    state.note_late(result.id, &totals.collect());
                }
            }
        };
        let cleared = results.iter().map(|result| (result.id, result.cleared));
        let mut failures = Vec::from_iter(
            self.update_store(view, true, note, &events::of_clearing(&scan, cleared)).err(),
        );
        if let Some(path) = save {
            let kept = self.to_save.as_mut().unwrap_or(view);
            note(&mut kept.state);
            failures.extend(schema::save(kept, path, self.is_stored).err().map(Into::into));
        }
        for error in &failures {
            reporter.warn(&format!("the memory does not record the clearing: {error:#}"));
        }
        let mut late = late.iter().flat_map(|(&id, rises)| rises.iter().map(move |it| (id, it)));
        match view.status {
            _ if !failures.is_empty() || results.iter().any(|it| it.failure.is_some()) => {
                Verdict::Incomplete
            }
            Verdict::Clean
                if late.any(|(id, (counter, rise))| view.fails_late(id, counter, rise)) =>
            {
                reporter.warn("the status is 1 because of the late errors");
                Verdict::Findings
            }
            verdict => verdict,
        }
    }
}
