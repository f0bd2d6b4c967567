//! The saved scan of `watch` and `serve`, through which a restart forgets nothing.
//!
//! It is locked only during a round, and read again if it has changed. So a run from the command
//! line can clear counters or accept findings through the same file.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use crate::model::{Severity, Status};
use crate::pipeline::Pipeline;
use crate::pipeline::run::load_memory;
use crate::view::View;
use crate::{files, schema};

/// The longest that a round stays unsaved if no finding has changed. After a crash, the errors of
/// that time are reported again.
const SAVING_PERIOD: Duration = Duration::from_secs(60);

pub struct Store {
    path: PathBuf,
    is_simulated: bool,
    /// What the file was like when it was last read or written.
    version: Option<(u64, SystemTime)>,
    saved_at: Option<Instant>,
    is_behind: bool,
}

impl Store {
    pub fn new(path: PathBuf, is_simulated: bool) -> Self {
        Self { path, is_simulated, version: None, saved_at: None, is_behind: false }
    }

    /// Takes the lock, and hands the pipeline whatever someone else has saved.
    pub fn begin(
        &mut self,
        pipeline: &mut Pipeline,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<Option<File>> {
        let (lock, version) = (files::lock(&self.path, keep_waiting)?, self.version());
        if version.is_some() && version != self.version {
            if let Some(mut memory) = load_memory(&self.path, self.is_simulated)? {
                memory.state.is_kept = true;
                pipeline.resume(memory);
            }
            (self.version, self.is_behind) = (version, false);
        }
        Ok(lock)
    }

    /// Saves a round if that is due.
    pub fn handle_round(&mut self, checked: &View) -> Result<(), files::Error> {
        let mut notable = checked.standing().filter(|finding| finding.severity > Severity::Info);
        let has_news =
            !checked.resolved.is_empty() || notable.any(|it| it.status() != Status::Ongoing);
        self.is_behind = true;
        if has_news || self.saved_at.is_none_or(|time| time.elapsed() >= SAVING_PERIOD) {
            self.saved_at = None;
            schema::save(checked, &self.path)?;
            (self.version, self.saved_at, self.is_behind) =
                (self.version(), Some(Instant::now()), false);
        }
        Ok(())
    }

    /// Saves the last round, unless another run has the file or has written a later one.
    pub fn finish(&self, last: &View) -> Result<(), files::Error> {
        match files::lock(&self.path, || false) {
            Ok(_lock) if self.is_behind && self.version() == self.version => {
                schema::save(last, &self.path)
            }
            _ => Ok(()),
        }
    }

    fn version(&self) -> Option<(u64, SystemTime)> {
        let metadata = self.path.metadata().ok().filter(|it| it.is_file())?;
        Some((metadata.ino(), metadata.modified().ok()?))
    }
}
