//! A recent copy of the store, for the day that the disk damages it.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{Location, Store};
use crate::model::units::utc;

/// A store of up to this size is copied every hour, and a larger one every day.
const SMALL_BYTES: u64 = 64 << 20;

pub(super) fn path(location: &Location) -> PathBuf {
    location.directory.join("ibsweep-copy.db")
}

fn made_at(location: &Location) -> Option<Timestamp> {
    path(location).metadata().ok()?.modified().ok()?.try_into().ok()
}

pub(super) fn advice(location: &Location) -> String {
    let (store, copy) = (location.path(), path(location));
    let (store, copy) = (store.display(), copy.display());
    let start = format!("Stop every ibsweep that uses it, and move {store}* away.");
    match made_at(location).map(utc) {
        Some(time) => format!("{start} To go on from {time}, then copy {copy} to {store}."),
        None => format!("{start} The next scan then starts a new store."),
    }
}

impl Store {
    /// Makes a new copy if that is due. Nobody has to wait for it. A damaged store cannot be read
    /// whole, so it never replaces a good copy.
    pub fn renew_copy(&self) -> Result<()> {
        let copy = || {
            let (target, own) = (path(&self.location), self.location.path().metadata()?);
            let period = Duration::from_hours(if own.len() <= SMALL_BYTES { 1 } else { 24 });
            let age = made_at(&self.location).map(|time| Timestamp::now().duration_since(time));
            if age.is_some_and(|age| age.unsigned_abs() < period) {
                return Ok(());
            }
            // The name is fixed, so that a kill leaves no more than one draft behind.
            let (name, mut options) = (target.with_extension("tmp"), File::options());
            let draft = options.write(true).create(true).mode(own.mode() & 0o777).open(&name)?;
            if draft.try_lock().is_err() {
                return Ok(());
            }
            draft.set_len(0)?;
            let copied = self.connection.execute("VACUUM INTO ?", [name.to_string_lossy()]);
            copied.inspect_err(|_| _ = fs::remove_file(&name))?;
            draft.sync_all()?;
            Ok(fs::rename(&name, target)?)
        };
        copy().map_err(|error| self.location.explain(error, "copy"))
    }
}
