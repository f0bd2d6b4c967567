//! Keeps the memory of `watch` and `serve` in the store or in a saved scan, so that a restart forgets nothing.
//!
//! Either is locked only during a round, and read again if it has changed. So other runs can clear
//! counters or accept findings meanwhile.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use crate::model::{Severity, Status};
use crate::pipeline::run::{load_memory, take_over};
use crate::pipeline::{Files, Pipeline, Stored};
use crate::store::Location;
use crate::view::View;
use crate::{files, schema};

/// The longest that the file stays unwritten if no finding has changed. If it is the memory, the
/// errors of that time are reported again after a crash.
const SAVING_PERIOD: Duration = Duration::from_secs(60);

/// The longest that a copy of the store is put off after one has failed.
const COPYING_PERIOD: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Keeper {
    pub(super) store: Option<Stored>,
    /// With a store, this is only a copy.
    file: Option<PathBuf>,
    is_simulated: bool,
    lock: Option<File>,
    /// What the file was like when it was last read or written.
    version: Option<(u64, SystemTime)>,
    saved_at: Option<Instant>,
    copied_at: Option<Instant>,
    is_behind: bool,
}

impl Keeper {
    pub fn new(store: Option<Location>, file: Option<PathBuf>, is_simulated: bool) -> Self {
        let store = store.map(|location| Stored::new(location, is_simulated));
        Self { store, file, is_simulated, ..Self::default() }
    }

    /// Finds out at once whether the memory can be used, and hands it to the pipeline.
    pub(super) fn start(
        &mut self,
        pipeline: &mut Pipeline,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<()> {
        self.begin(pipeline, keep_waiting)?;
        if let Some(store) = &mut self.store {
            take_over(
                store,
                pipeline,
                Files { since: None, save: self.file.as_deref() },
                self.is_simulated,
            )?;
        }
        self.unlock();
        Ok(())
    }

    /// Takes the lock, and hands the pipeline whatever someone else has saved.
    pub(super) fn begin(
        &mut self,
        pipeline: &mut Pipeline,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<()> {
        if let Some(store) = &mut self.store {
            return store.resume(pipeline, keep_waiting);
        }
        let Some(path) = &self.file else { return Ok(()) };
        let (lock, version) = (files::lock(path, keep_waiting)?, self.version());
        if version.is_some() && version != self.version {
            if let Some(mut memory) = load_memory(path, self.is_simulated)? {
                memory.state.is_kept = true;
                pipeline.resume(memory);
            }
            (self.version, self.is_behind) = (version, false);
        }
        self.lock = lock;
        Ok(())
    }

    pub(super) fn unlock(&mut self) {
        self.lock = None;
        self.store.iter_mut().for_each(Stored::unlock);
    }

    /// Saves a round in the store, and in the file if that is due.
    pub(super) fn save(&mut self, view: &View) -> Result<()> {
        if let Some(store) = &mut self.store {
            store.save_scan(&view.state)?;
            store.unlock();
            if self.copied_at.is_none_or(|time| time.elapsed() >= COPYING_PERIOD) {
                self.copied_at = Some(Instant::now());
                store.store()?.renew_copy()?;
            }
        }
        let mut notable = view.standing().filter(|finding| finding.severity > Severity::Info);
        let has_news =
            !view.resolved.is_empty() || notable.any(|it| it.status() != Status::Ongoing);
        self.is_behind = true;
        if has_news || self.saved_at.is_none_or(|time| time.elapsed() >= SAVING_PERIOD) {
            self.saved_at = None;
            self.write_file(view)?;
            (self.version, self.saved_at, self.is_behind) =
                (self.version(), Some(Instant::now()), false);
        }
        Ok(())
    }

    fn write_file(&self, view: &View) -> Result<(), files::Error> {
        let Some(path) = &self.file else { return Ok(()) };
        if self.store.is_none() {
            files::keep_previous(path);
        }
        schema::save(view, path, self.store.is_some())
    }

    /// Writes the last round to the file, unless another run has it or has written a later one.
    pub(super) fn finish(&self, last: &View) -> Result<(), files::Error> {
        match self.file.as_ref().map(|path| files::lock(path, || false)) {
            Some(Ok(_lock)) if self.is_behind && self.version() == self.version => {
                self.write_file(last)
            }
            _ => Ok(()),
        }
    }

    fn version(&self) -> Option<(u64, SystemTime)> {
        let metadata = self.file.as_ref()?.metadata().ok().filter(|it| it.is_file())?;
        Some((metadata.ino(), metadata.modified().ok()?))
    }
}
