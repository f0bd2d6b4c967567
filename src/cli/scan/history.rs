//! `--since` and `--save`, and the two together on one file, as cron runs them.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Result, bail};

use super::Args;
use crate::check::{Checked, Policy};
use crate::cli::personality::Personality;
use crate::cli::{console, paths, saved, signals};
use crate::files;
use crate::model::Scan;

/// The earlier scan that this run is judged against, and the place for its own.
pub struct History<'a> {
    pub baseline: Option<Scan>,
    /// Whether saving moves the baseline on, so that what this run found is never reported again.
    pub replaces_baseline: bool,
    save: Option<(&'a Path, Option<std::fs::File>)>,
}

impl<'a> History<'a> {
    /// Waits for any other run that saves to the same file, then loads the baseline.
    pub fn open(
        args: &'a Args,
        policy: &Policy,
        deadline: Option<Instant>,
        personality: Personality,
    ) -> Result<Self> {
        let (since, save) = (args.since.as_deref(), args.save.as_deref());
        let replaces_baseline = since.zip(save).is_some_and(|(a, b)| paths::is_same_file(a, b));
        let save =
            save.map(|path| take_turn(path, deadline).map(|lock| (path, lock))).transpose()?;
        let baseline = match since.map(|path| (path.display(), files::load_scan(path))) {
            None => None,
            Some((path, Ok(scan))) => {
                check_baseline(&scan, &path, args, policy)?;
                Some(scan)
            }
            Some((path, Err(error))) if error.is_not_found() && replaces_baseline => {
                if !personality.is_legacy() {
                    console::say(format_args!(
                        "{path} does not exist yet, so this run judges totals"
                    ));
                }
                None
            }
            Some((path, Err(error))) if error.is_not_found() => {
                bail!("{error}\nTo start it and keep it up to date, add --save {path}")
            }
            Some((_, Err(error))) => return Err(error.into()),
        };
        Ok(Self { baseline, replaces_baseline, save })
    }

    /// Does nothing without `--save`.
    pub fn save(&self, checked: &Checked) -> Result<()> {
        Ok(self.save.as_ref().map_or(Ok(()), |(path, _)| files::save(checked, path))?)
    }

    /// Saves once more, now with what was cleared. A pipe has had its one document already.
    pub fn record_clearing(&self, checked: &Checked) -> Result<()> {
        let is_file = self.save.as_ref().is_some_and(|(path, _)| path.is_file());
        if is_file { self.save(checked) } else { Ok(()) }
    }
}

fn take_turn(path: &Path, deadline: Option<Instant>) -> Result<Option<std::fs::File>> {
    let stop = signals::stop_flag();
    let mut told = false;
    let keep_waiting = || {
        if !std::mem::replace(&mut told, true) {
            console::say(format_args!("waiting for another run to finish with {}", path.display()));
        }
        !stop.load(Ordering::Relaxed) && deadline.is_none_or(|end| Instant::now() < end)
    };
    Ok(files::lock(path, keep_waiting)?)
}

fn check_baseline(
    scan: &Scan,
    path: &impl std::fmt::Display,
    args: &Args,
    policy: &Policy,
) -> Result<()> {
    match (saved::has_counters(scan), scan.simulated, args.fabric.demo) {
        (true, true, false) => bail!("{path} was saved from --demo, not from a real fabric"),
        (true, false, true) => bail!("{path} was saved from a real fabric, not from --demo"),
        // A scan that read nothing must not stop every later run from cron.
        (false, ..) if scan.problems.is_empty() => match policy.needs_span() {
            Some(counter) => bail!("the limit of {counter} is a rate, but {path} has no counters"),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}
