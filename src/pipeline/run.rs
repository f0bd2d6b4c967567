//! A single run on a live subnet: its baseline, and its one or two scans.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{OtherSubnet, Pipeline, Reporter, Stored};
use crate::files::{self, paths};
use crate::import;
use crate::model::{Closure, Kind, Problem, ProblemKind, Scan};
use crate::schema::SavedScan;
use crate::state::{Case, State};
use crate::store::Location;
use crate::sweep::Sweeper;
use crate::view::{Alert, View};

/// `--since` and `--save`.
#[derive(Clone, Copy, Default)]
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

/// Where a run's memory is kept.
#[derive(Clone, Default)]
pub struct Memories<'a> {
    pub files: Files<'a>,
    pub store: Option<Location>,
    /// Whether the store only takes note of the run, whose report goes by the files alone.
    pub is_store_aside: bool,
    pub is_simulated: bool,
}

/// Call [`Run::start`], [`Run::scan`] and [`Run::commit`], in that order.
pub struct Run<'a> {
    /// The one that makes the report.
    pub(super) pipeline: Pipeline,
    pub(super) files: Files<'a>,
    pub(super) reporter: &'a dyn Reporter,
    /// The view of the file's memory, if the report is not made from that.
    pub(super) to_save: Option<View>,
    pub(super) store: Option<Stored>,
    /// The store's own pipeline, while the report is made from another memory.
    pub(super) aside: Option<Pipeline>,
    /// Whether the store is the memory that the report goes by.
    pub(super) is_stored: bool,
    pub(super) keep_waiting: Box<dyn FnMut() -> bool + 'a>,
    _lock: Option<File>,
}

/// The memory in a file that a run will replace. `None` if there is none yet, or it is no file.
pub fn load_memory(path: &Path, is_simulated: bool) -> Result<Option<SavedScan>> {
    if !path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) {
        return Ok(None);
    }
    let saved = import::load(path).map_err(|error| {
        let previous = Some(files::previous(path)).filter(|it| it.exists());
        let copy = previous
            .map(|it| format!(" To go on from the run before, put {} in its place.", it.display()));
        anyhow!(
            "{error}\nIt is left as it is.{} To start a new memory, move it away.",
            copy.unwrap_or_default()
        )
    })?;
    saved.state.require_same_fabric(path.display(), is_simulated)?;
    Ok(Some(saved))
}

/// Has the store take over the memory of a file, if it has none of its own. `pipeline` has its state.
///
/// From then on the file of `--save` is only a copy, so it must hold nothing that the store lacks.
pub fn take_over(
    store: &mut Stored,
    pipeline: &mut Pipeline,
    files: Files,
    is_simulated: bool,
) -> Result<()> {
    let own = pipeline.state().filter(|state| !state.is_empty());
    if let Some(path) = files.since {
        if own.is_some() {
            bail!(
                "{} has a memory already, so {} is not imported\nDrop --since to use the store, or --state to use the file.",
                store.location,
                path.display()
            );
        }
        let saved = import::load(path)?;
        saved.state.require_same_fabric(path.display(), is_simulated)?;
        return store.import(pipeline, saved.state);
    }
    match (files.save, own) {
        (Some(path), Some(own)) => require_replaceable(path, own),
        (Some(path), None) => load_memory(path, is_simulated)?
            .map_or(Ok(()), |saved| store.import(pipeline, saved.state)),
        (None, _) => Ok(()),
    }
}

/// Refuses to put a copy of a state in the place of a memory that holds more than that state does.
pub fn require_replaceable(path: &Path, own: &State) -> Result<()> {
    let saved = (!import::is_copy_of_store(path)).then(|| load_memory(path, own.scan.simulated));
    let Some(SavedScan { state, .. }) = saved.transpose()?.flatten() else { return Ok(()) };
    let is_known = |case: &Case| {
        own.book.cases.contains_key(&case.key()) || own.past.iter().any(|it| it.key() == case.key())
    };
    if !state.is_subnet_of(&own.fabric) {
        bail!("{} is of another subnet, and is left as it is", path.display());
    } else if state.is_kept && state.book.cases.values().any(|it| is_open(it) && !is_known(it)) {
        bail!(
            "{} has open findings of its own, and is left as it is\nSave to another file, or go on from that one with --since.",
            path.display()
        );
    }
    Ok(())
}

fn is_open(case: &Case) -> bool {
    case.closed.is_none() && !case.is_harmless() && !case.is_lifetime
}

impl<'a> Run<'a> {
    /// Waits for any other run that uses the same memory, while `keep_waiting`, and loads it.
    pub fn start(
        pipeline: Pipeline,
        memories: Memories<'a>,
        reporter: &'a dyn Reporter,
        keep_waiting: impl FnMut() -> bool + 'a,
    ) -> Result<Self> {
        let Memories { files, store, is_store_aside, is_simulated } = memories;
        let is_stored = store.is_some() && !is_store_aside;
        let (store, keep_waiting) =
            (store.map(|it| Stored::new(it, is_simulated)), Box::new(keep_waiting));
        let (to_save, aside, _lock) = Default::default();
        let mut run = Self {
            pipeline,
            files,
            reporter,
            to_save,
            store,
            aside,
            is_stored,
            keep_waiting,
            _lock,
        };
        if !is_stored {
            run.load_files(is_simulated)?;
        }
        if let Some(store) = run.store.as_mut().filter(|_| is_stored) {
            store.resume(&mut run.pipeline, &mut run.keep_waiting)?;
            take_over(store, &mut run.pipeline, files, is_simulated)?;
        } else if let Some(store) = &mut run.store {
            // Such a run's limits are not the site's, and its findings are no mail.
            let mut aside = Pipeline {
                lists_only_ports: true,
                alert: Alert::Open,
                ..run.pipeline.without_memory()
            };
            match store.resume(&mut aside, &mut run.keep_waiting) {
                Ok(()) => run.aside = Some(aside),
                Err(error) => run.go_without_store(&error),
            }
        }
        if !run.pipeline.accept.is_empty() {
            run.pipeline.inherit_policy();
        }
        Ok(run)
    }

    fn load_files(&mut self, is_simulated: bool) -> Result<()> {
        let files = self.files;
        self._lock =
            files.save.map(|path| files::lock(path, &mut self.keep_waiting)).transpose()?.flatten();
        let replaced =
            files.save.map(|path| load_memory(path, is_simulated)).transpose()?.flatten();
        let memory = match files.since {
            Some(path) if !files.keep_memory() => {
                Some(load_baseline(path, files, replaced, is_simulated)?)
            }
            Some(path) if replaced.is_none() => {
                let why = if path.exists() { "holds no scan yet" } else { "does not exist yet" };
                self.reporter
                    .remark(&format!("{} {why}, so this run judges totals", path.display()));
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
                (self.pipeline.require_span(!baselines.is_empty()))
                    .map_err(|error| anyhow!("{error}, but {} has no counters", path.display()))?;
            }
            memory.state.is_kept = files.keep_memory();
            self.pipeline.resume(memory);
        }
        Ok(())
    }

    pub(super) fn go_without_store(&mut self, why: &anyhow::Error) {
        self.reporter.warn(&format!("the store does not take note of this run: {why:#}"));
        (self.store, self.aside, self.is_stored) = (None, None, false);
    }

    pub fn state(&self) -> Option<&State> {
        self.pipeline.state()
    }

    /// Records in the store that this run could see nothing.
    pub fn note_failure(&mut self, why: &anyhow::Error) {
        if let Some(store) = self.store.as_mut().filter(|_| self.is_stored) {
            store.note_failure(&format!("{why:#}"));
        }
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
        let compares_links =
            policy.expected.is_some() || self.files.since.is_some() || self.is_stored;
        if cache.take_if(|_| compares_links && !lists_only_ports).is_some() {
            self.reporter.warn(
                "--load-cache is not used, since links can be compared only by discovering them",
            );
        }
        // `ibqueryerrors` prints totals, whatever is remembered, unless it is asked for increases.
        let is_apart = *lists_only_ports && self.files.since.is_none() && self.state().is_some();
        let mut alone = is_apart.then(|| self.pipeline.without_memory());
        let mut scan = Arc::new(alone.as_ref().unwrap_or(&self.pipeline).scan(sweeper, cache)?);
        self.leave_other_subnet(&scan)?;
        let mut measures = false;
        if let Some(interval) = interval.filter(|_| !scan.was_stopped()) {
            // Other runs use the store during the pause, so the measurement needs a memory of its own.
            self.aside =
                self.aside.take().or_else(|| self.is_stored.then(|| self.pipeline.clone()));
            self.note_aside(&scan, Alert::Open)?;
            on_pause(interval);
            let mut ahead = alone.as_ref().unwrap_or(&self.pipeline).clone();
            ahead.observe(Arc::clone(&scan), false)?;
            let has_waited = sweeper.pause(interval);
            if let Some((store, aside)) = self.store.as_mut().zip(self.aside.as_mut()) {
                store.resume(aside, &mut self.keep_waiting)?;
            }
            let second = match has_waited {
                true => ahead.scan(sweeper, cache).map_err(|it| it.to_string().replace('\n', ". ")),
                false => Err("stopped while waiting".to_owned()),
            };
            drop(ahead);
            match second {
                Ok(second) => {
                    for pipeline in alone.iter_mut().chain([&mut self.pipeline]) {
                        pipeline.observe(Arc::clone(&scan), false)?;
                    }
                    (scan, measures) = (second.into(), true);
                    self.note_aside(&scan, self.pipeline.alert)?;
                }
                Err(why) => {
                    let message = format!("no second reading, so no rate was measured: {why}");
                    Arc::make_mut(&mut scan)
                        .problems
                        .insert(0, Problem::of_scan(ProblemKind::Stopped, message));
                }
            }
        } else {
            self.note_aside(&scan, Alert::Open)?;
        }
        let again =
            alone.as_mut().map(|alone| alone.check(Arc::clone(&scan), measures)).transpose()?;
        let mut view = self.pipeline.check(scan, measures)?;
        self.to_save = again.map(|report| std::mem::replace(&mut view, report));
        view.require_targets()?;
        self.check_accepted(&view)?;
        if let Some(store) = &mut self.store {
            if self.aside.is_none() {
                store.save_scan(&view.state)?;
            }
            store.unlock();
        }
        view.status = self.reporter.verdict(&view);
        Ok(view)
    }

    /// A host on two subnets can scan the other one without saying that the site's store is not for it.
    fn leave_other_subnet(&mut self, scan: &Scan) -> Result<()> {
        let memory = self.aside.as_ref().unwrap_or(&self.pipeline).state();
        let Some(store) =
            self.store.as_ref().filter(|_| memory.is_some_and(|it| !it.is_subnet_of(scan)))
        else {
            return Ok(());
        };
        let needs_memory = self.pipeline.alert == Alert::Changes
            || !self.pipeline.accept.is_empty()
            || self.files.save.is_some();
        if self.is_stored && (needs_memory || !store.location.is_default) {
            bail!("{}: {OtherSubnet} --no-state scans without the store.", store.location);
        } else if self.is_stored {
            self.reporter.warn(&format!(
                "{} is of another subnet, so this run judges totals",
                store.location
            ));
            self.pipeline = self.pipeline.without_memory();
        }
        (self.store, self.aside, self.is_stored) = (None, None, false);
        Ok(())
    }

    /// Has the store take in a scan, if it has a pipeline of its own, and lets other runs have it.
    fn note_aside(&mut self, scan: &Arc<Scan>, alert: Alert) -> Result<()> {
        let Some((store, aside)) = self.store.as_mut().zip(self.aside.as_mut()) else {
            return Ok(());
        };
        aside.alert = if self.is_stored { alert } else { Alert::Open };
        let view = aside.check(Arc::clone(scan), false)?;
        let saved = store.save_scan(&view.state);
        store.unlock();
        aside.resume(view.state);
        match saved {
            Err(error) if !self.is_stored => self.go_without_store(&error),
            saved => saved?,
        }
        Ok(())
    }

    fn check_accepted(&self, view: &View) -> Result<()> {
        let accepted = Some((Closure::Accepted, view.state.now()));
        let closed = view.state.book.cases.values().filter(|case| case.closed == accepted);
        for selector in &self.pipeline.accept {
            if closed.clone().any(|case| view.picks(selector, case)) {
                continue;
            }
            let is_kind = Kind::from_name(selector.text()).is_some();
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
    baseline.state.require_same_fabric(path.display(), is_simulated)?;
    let Some((target, SavedScan { state, .. })) = files.save.zip(replaced) else {
        return Ok(baseline);
    };
    let (path, target) = (path.display(), target.display());
    if !state.is_subnet_of(&baseline.state.fabric) {
        bail!("{target} is of another subnet than {path}, and is left as it is");
    }
    if state.is_kept && state.now() > baseline.state.now() && state.book.cases.values().any(is_open)
    {
        bail!(
            "{target} has open findings that the older {path} would replace\nSave to another file, or drop --since."
        );
    }
    Ok(baseline)
}
