//! A single run on a live subnet: its baseline, and its one or two scans.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{Pipeline, Reporter};
use crate::check::Checked;
use crate::files::{self, paths};
use crate::import;
use crate::model::{Closure, Problem, ProblemKind, Scan};
use crate::schema::SavedScan;
use crate::sweep::Sweeper;

/// `--since` and `--save`.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub since: Option<&'a Path>,
    pub save: Option<&'a Path>,
}

impl Files<'_> {
    /// Whether saving replaces the baseline, so that what this run finds is never reported again.
    pub fn move_baseline(self) -> bool {
        self.since.zip(self.save).is_some_and(|(since, save)| paths::is_same_file(since, save))
    }
}

/// Call [`Run::start`], [`Run::scan`] and [`Run::commit`], in that order.
pub struct Run<'a> {
    pub(super) pipeline: Pipeline,
    pub(super) files: Files<'a>,
    pub(super) reporter: &'a dyn Reporter,
    _lock: Option<File>,
}

impl<'a> Run<'a> {
    /// Waits for any other run that saves to the same file, while `keep_waiting`, and loads the baseline.
    pub fn start(
        mut pipeline: Pipeline,
        files: Files<'a>,
        is_simulated: bool,
        reporter: &'a dyn Reporter,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<Self> {
        let lock = files.save.map(|path| files::lock(path, keep_waiting)).transpose()?.flatten();
        match files.since.map(|path| (path, import::load(path))) {
            None => {}
            Some((path, Ok(earlier))) => {
                earlier.require_same_fabric(path, is_simulated)?;
                let (has_counters, path) = (earlier.has_baselines(), path.display());
                // A scan that read nothing must not stop every later run from cron.
                (pipeline.require_span(has_counters || !earlier.scan.problems.is_empty()))
                    .map_err(|error| anyhow!("{error}, but {path} has no counters"))?;
                pipeline.resume(&earlier);
            }
            Some((path, Err(error))) if error.is_not_found() => {
                let path = path.display();
                if !files.move_baseline() {
                    bail!("{error}\nTo start it and keep it up to date, add --save {path}");
                }
                reporter.remark(&format!("{path} does not exist yet, so this run judges totals"));
                pipeline.resume(&SavedScan::default());
            }
            Some((_, Err(error))) => return Err(error.into()),
        }
        Ok(Self { pipeline, files, reporter, _lock: lock })
    }

    /// Scans and checks. With an `interval` it scans twice, and calls `on_pause` in between.
    pub fn scan(
        &mut self,
        sweeper: &mut Sweeper,
        mut cache: Option<&Scan>,
        interval: Option<Duration>,
        on_pause: impl FnOnce(Duration),
    ) -> Result<Checked> {
        if cache.take_if(|_| self.pipeline.compares_links()).is_some() {
            self.reporter.warn(
                "--load-cache is not used, since links can be compared only by discovering them",
            );
        }
        // A saved scan may come to be compared with another.
        sweeper.options.ticks |= self.files.save.is_some();
        let mut saved = SavedScan::from(self.pipeline.scan(sweeper, cache)?);
        if let Some(interval) = interval.filter(|_| !saved.scan.was_stopped()) {
            on_pause(interval);
            self.pipeline.resume(&saved);
            let second = match sweeper.pause(interval) {
                true => self
                    .pipeline
                    .scan(sweeper, cache)
                    .map_err(|error| error.to_string().replace('\n', ". ")),
                false => Err("stopped while waiting".to_owned()),
            };
            match second {
                Ok(second) => saved.scan = second,
                Err(why) => {
                    let message = format!("no second reading, so these are totals: {why}");
                    saved.scan.problems.insert(0, Problem::of_scan(ProblemKind::Stopped, message));
                    self.pipeline.history = None;
                }
            }
        }
        let mut checked = self.pipeline.check(saved);
        for selector in &checked.policy.accept {
            let accepted = Some((Closure::Accepted, checked.scan.started));
            let mut closed =
                checked.history.findings.past.iter().filter(|it| it.closed == accepted);
            if !checked.known_nodes().any(|node| selector.matches_node(node)) {
                bail!("--accept: no node matches '{selector}', so nothing was saved");
            } else if !closed.any(|it| checked.picks(selector, it)) {
                self.reporter.warn(&format!("--accept: '{selector}' has no open finding"));
            }
        }
        checked.verdict = self.reporter.verdict(&checked);
        Ok(checked)
    }
}
