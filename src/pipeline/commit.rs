//! The end of a run: report, save and clear, in the order that loses nothing.
//!
//! The report comes first, since saving notes its news as told. The saved scan notes which counters
//! are about to be cleared, so that a kill in mid-clear makes the next run report twice, not never.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{Delivery, Run};
use crate::model::{CounterSet, Scan};
use crate::schema;
use crate::sweep::{Clearing, PortCleared, Sweeper};
use crate::view::{Alert, Verdict, View};

const STOPPED_EARLY: &str = "nothing was cleared, since the run was stopped early";

impl Run<'_> {
    /// Reports, saves and clears. Returns the verdict on the whole run, clearing included.
    pub fn commit(
        mut self,
        checked: &mut View,
        sweeper: &mut Sweeper,
        what: Clearing,
    ) -> Result<Verdict> {
        let uncleared =
            |error| if what.any() { anyhow!("{error:#}\nNothing was cleared.") } else { error };
        if self.reporter.report(checked).map_err(uncleared)? == Delivery::ReaderLeft {
            if what.any() {
                bail!("nothing was cleared, since the report was not read to its end");
            } else if self.files.keep_memory()
                && (self.files.since.is_some() || self.pipeline.alert == Alert::Changes)
            {
                bail!("the saved scan is unchanged, since the report was not read to its end");
            }
        }
        let scan = Arc::clone(&checked.scan);
        let clears = what.any() && !scan.was_stopped() && sweeper.pause(Duration::ZERO);
        let mut to_save = self.to_save.take();
        let (save, counters) = (self.save_path(&scan), what.counters(&sweeper.options));
        if self.pipeline.alert == Alert::Changes {
            checked.acknowledge();
        }
        if let Some(path) = save {
            let kept = to_save.as_mut().unwrap_or(checked);
            for (node, port) in what.ports(&scan).filter(|_| clears) {
                let intended = counters.filter(|counter| port.total(counter).is_some());
                kept.state.note_clearing(node.port_id(port), [CounterSet::EMPTY, intended]);
            }
            schema::save(kept, path).map_err(|error| uncleared(error.into()))?;
        }
        if clears {
            // A pipe has had its one document already.
            Ok(self.clear(
                checked,
                to_save.as_mut(),
                sweeper,
                what,
                save.filter(|path| path.is_file()),
            ))
        } else if what.any() {
            self.reporter.warn(STOPPED_EARLY);
            Ok(Verdict::Incomplete)
        } else {
            Ok(checked.status)
        }
    }

    /// A scan that was stopped must not replace a better one, unless it carries that one's readings on.
    fn save_path(&self, scan: &Scan) -> Option<&Path> {
        let path = self.files.save?;
        // A far end's reading counts too: it may be the only one that shows a restart.
        let has_readings = scan.all_ports().any(|(_, port)| port.reading().is_some());
        if scan.was_stopped() && path.is_file() && !(self.files.keep_memory() && has_readings) {
            self.reporter.warn(&format!(
                "{} is left as it was, since the scan stopped early",
                path.display()
            ));
            return None;
        }
        Some(path)
    }

    fn clear(
        &self,
        checked: &mut View,
        to_save: Option<&mut View>,
        sweeper: &mut Sweeper,
        what: Clearing,
        save: Option<&Path>,
    ) -> Verdict {
        let late = Mutex::new(BTreeMap::<_, u64>::new());
        let results = sweeper.clear(&checked.scan, what, &|id, rises| {
            let mut late = late.lock().unwrap_or_else(PoisonError::into_inner);
            for &(counter, rise) in rises {
                let sum = late.entry((id, counter)).or_default();
                *sum = sum.saturating_add(rise);
            }
            self.reporter.late_errors(checked, id, rises)
        });
        // The signal may have come while the scan was being saved.
        let is_untouched =
            |it: &PortCleared| (it.cleared | it.maybe_cleared).is_empty() && it.failure.is_some();
        if !results.is_empty() && results.iter().all(is_untouched) && !sweeper.pause(Duration::ZERO)
        {
            self.reporter.warn(STOPPED_EARLY);
        } else {
            self.reporter.cleared(&checked.scan, &results);
        }
        let mut is_complete = results.iter().all(|result| result.failure.is_none());
        if let Some(path) = save {
            let kept = to_save.unwrap_or(checked);
            for result in &results {
                kept.state.note_clearing(result.id, [result.cleared, result.maybe_cleared]);
            }
            if let Err(error) = schema::save(kept, path) {
                self.reporter
                    .warn(&format!("the saved scan does not record the clearing: {error}"));
                is_complete = false;
            }
        }
        let mut late = late.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter();
        match checked.status {
            _ if !is_complete => Verdict::Incomplete,
            Verdict::Clean
                if late.any(|((id, counter), rise)| checked.fails_late(id, counter, rise)) =>
            {
                self.reporter.warn("the status is 1 because of the late errors");
                Verdict::Findings
            }
            verdict => verdict,
        }
    }
}
