//! A single run on a live subnet: its baseline, and its one or two scans.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{Pipeline, Reporter};
use crate::files::{self, paths};
use crate::import;
use crate::model::{Closure, Kind, Problem, ProblemKind, Scan};
use crate::schema::SavedScan;
use crate::state::{Case, State};
use crate::sweep::Sweeper;
use crate::view::View;

/// `--since` and `--save`.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub since: Option<&'a Path>,
    pub save: Option<&'a Path>,
}

impl Files<'_> {
    /// Whether the run reads its memory from the file that it saves to.
    pub fn keep_memory(self) -> bool {
        self.save.is_some_and(|save| self.since.is_none_or(|it| paths::is_same_file(it, save)))
    }
}

/// Call [`Run::start`], [`Run::scan`] and [`Run::commit`], in that order.
pub struct Run<'a> {
    pub(super) pipeline: Pipeline,
    pub(super) files: Files<'a>,
    pub(super) reporter: &'a dyn Reporter,
    /// The view of the memory, if the report is not made from that.
    pub(super) to_save: Option<View>,
    _lock: Option<File>,
}

/// The memory in a file that a run will replace. `None` if there is none yet, or it is no file.
pub fn load_memory(path: &Path, is_simulated: bool) -> Result<Option<SavedScan>> {
    if !path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) {
        return Ok(None);
    }
    let saved = import::load(path).map_err(|error| {
        anyhow!("{error}\nIt is left as it is. To start a new memory, move it away.")
    })?;
    saved.require_same_fabric(path, is_simulated)?;
    Ok(Some(saved))
}

impl<'a> Run<'a> {
    /// Waits for any other run that saves to the same file, while `keep_waiting`, and loads the memory.
    pub fn start(
        mut pipeline: Pipeline,
        files: Files<'a>,
        is_simulated: bool,
        reporter: &'a dyn Reporter,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<Self> {
        let lock = files.save.map(|path| files::lock(path, keep_waiting)).transpose()?.flatten();
        let replaced =
            files.save.map(|path| load_memory(path, is_simulated)).transpose()?.flatten();
        let memory = match files.since {
            Some(path) if !files.keep_memory() => {
                Some(load_baseline(path, files, replaced, is_simulated)?)
            }
            Some(path) if replaced.is_none() => {
                let why = if path.exists() { "holds no scan yet" } else { "does not exist yet" };
                reporter.remark(&format!("{} {why}, so this run judges totals", path.display()));
                Some(SavedScan::default())
            }
            _ => files.save.map(|_| replaced.unwrap_or_default()),
        };
        if let Some(mut memory) = memory {
            let State { baselines, scan, .. } = &memory.state;
            // A scan that read nothing must not stop every later run from cron.
            if let Some(path) =
                files.since.filter(|_| !scan.nodes.is_empty() && scan.problems.is_empty())
            {
                (pipeline.require_span(!baselines.is_empty()))
                    .map_err(|error| anyhow!("{error}, but {} has no counters", path.display()))?;
            }
            memory.state.is_kept = files.keep_memory();
            pipeline.resume(memory);
        }
        if !pipeline.accept.is_empty() {
            pipeline.inherit_policy();
        }
        Ok(Self { pipeline, files, reporter, to_save: None, _lock: lock })
    }

    pub fn state(&self) -> Option<&State> {
        self.pipeline.state()
    }

    /// Scans and checks. With an `interval` it scans twice, and calls `on_pause` in between.
    pub fn scan(
        &mut self,
        sweeper: &mut Sweeper,
        mut cache: Option<&Scan>,
        interval: Option<Duration>,
        on_pause: impl FnOnce(Duration),
    ) -> Result<View> {
        let Pipeline { policy, lists_only_ports, .. } = &self.pipeline;
        let compares_links = policy.expected.is_some() || self.files.since.is_some();
        if cache.take_if(|_| compares_links && !lists_only_ports).is_some() {
            self.reporter.warn(
                "--load-cache is not used, since links can be compared only by discovering them",
            );
        }
        // `ibqueryerrors` prints totals, whatever is remembered, unless it is asked for increases.
        let is_apart = *lists_only_ports && self.files.since.is_none() && self.state().is_some();
        let mut alone = is_apart.then(|| self.pipeline.without_memory());
        let scanner = alone.as_ref().unwrap_or(&self.pipeline);
        let mut scan = scanner.scan(sweeper, cache)?;
        let mut measures = false;
        if let Some(interval) = interval.filter(|_| !scan.was_stopped()) {
            on_pause(interval);
            let mut ahead = scanner.clone();
            let first = Arc::new(scan);
            ahead.observe(Arc::clone(&first), false)?;
            let second = match sweeper.pause(interval) {
                true => ahead.scan(sweeper, cache).map_err(|it| it.to_string().replace('\n', ". ")),
                false => Err("stopped while waiting".to_owned()),
            };
            drop(ahead);
            scan = match second {
                Ok(second) => {
                    for pipeline in alone.iter_mut().chain([&mut self.pipeline]) {
                        pipeline.observe(Arc::clone(&first), false)?;
                    }
                    measures = true;
                    second
                }
                Err(why) => {
                    let mut scan = Arc::unwrap_or_clone(first);
                    let message = format!("no second reading, so no rate was measured: {why}");
                    scan.problems.insert(0, Problem::of_scan(ProblemKind::Stopped, message));
                    scan
                }
            };
        }
        let scan = Arc::new(scan);
        let mut view = self.pipeline.check(Arc::clone(&scan), measures)?;
        if let Some(alone) = &mut alone {
            self.to_save = Some(std::mem::replace(&mut view, alone.check(scan, measures)?));
        }
        view.require_targets()?;
        self.check_accepted(&view)?;
        view.status = self.reporter.verdict(&view);
        Ok(view)
    }

    fn check_accepted(&self, view: &View) -> Result<()> {
        let accepted = Some((Closure::Accepted, view.state.now()));
        let closed = view.state.book.cases.values().filter(|case| case.closed == accepted);
        for selector in &self.pipeline.accept {
            if closed.clone().any(|case| view.picks(selector, case)) {
                continue;
            }
            let is_kind = Kind::ALL.iter().any(|kind| kind.name() == selector.text());
            if !is_kind && !view.known_nodes().any(|node| selector.matches_node(node)) {
                bail!("--accept: no node matches '{selector}', so nothing was saved");
            }
            self.reporter.warn(&format!("--accept: '{selector}' has no open finding"));
        }
        Ok(())
    }
}

/// Loads the file of `--since`, whose memory is about to take the place of the `replaced` one.
fn load_baseline(
    path: &Path,
    files: Files,
    replaced: Option<SavedScan>,
    is_simulated: bool,
) -> Result<SavedScan> {
    let baseline = import::load(path).map_err(|error| match error.is_not_found() {
        true => {
            anyhow!("{error}\nTo start it and keep it up to date, add --save {}", path.display())
        }
        false => error.into(),
    })?;
    baseline.require_same_fabric(path, is_simulated)?;
    let Some((target, SavedScan { state, .. })) = files.save.zip(replaced) else {
        return Ok(baseline);
    };
    let (path, target) = (path.display(), target.display());
    if !state.is_subnet_of(&baseline.state.fabric) {
        bail!("{target} is of another subnet than {path}, and is left as it is");
    }
    let is_open = |case: &Case| case.closed.is_none() && !case.is_harmless() && !case.is_lifetime;
    if state.is_kept && state.now() > baseline.state.now() && state.book.cases.values().any(is_open)
    {
        bail!(
            "{target} has open findings that the older {path} would replace\nSave to another file, or drop --since."
        );
    }
    Ok(baseline)
}
