//! A pipeline's memory in the store.

use std::fs::File;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::Pipeline;
use crate::schema::compact::Need;
use crate::state::State;
use crate::store::{Location, Record, Store};

/// Takes turns with other runs at a store, and knows whether they have changed it meanwhile.
pub struct Stored {
    pub location: Location,
    is_simulated: bool,
    store: Option<Store>,
    /// The store's revision when this run last read or wrote it. `None` if its own state is ahead.
    revision: Option<i64>,
    lock: Option<File>,
}

impl Stored {
    pub fn new(location: Location, is_simulated: bool) -> Self {
        Self { location, is_simulated, store: None, revision: None, lock: None }
    }

    /// Waits for its turn, while `keep_waiting`. Returns the store's state, unless the caller has it.
    pub fn lock(
        &mut self,
        need: Need,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<Option<State>> {
        if self.lock.is_none() {
            self.lock = self.location.lock(keep_waiting)?;
        }
        let loaded = self.load_if_changed(need);
        if loaded.is_err() {
            (self.store, self.lock) = (None, None);
        }
        loaded
    }

    fn load_if_changed(&mut self, need: Need) -> Result<Option<State>> {
        self.store.take_if(|store| store.is_replaced());
        let store = match &mut self.store {
            Some(store) => store,
            closed => {
                self.revision = None;
                closed.insert(Store::open(&self.location)?)
            }
        };
        let revision = Some(store.revision()?);
        if revision == self.revision {
            return Ok(None);
        }
        let state = store.load(need)?.unwrap_or_default();
        state.require_same_fabric(&self.location, self.is_simulated)?;
        self.revision = revision;
        Ok(Some(State { is_kept: true, ..state }))
    }

    /// Waits for its turn, and has the pipeline go on from what the store holds.
    pub fn resume(
        &mut self,
        pipeline: &mut Pipeline,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<()> {
        if let Some(state) = self.lock(Need::ForScan, keep_waiting)? {
            pipeline.resume(state);
        }
        Ok(())
    }

    pub fn unlock(&mut self) {
        self.lock = None;
    }

    pub fn store(&self) -> Result<&Store> {
        self.store.as_ref().ok_or_else(|| anyhow::anyhow!("{} is not open", self.location))
    }

    /// If this fails, the next turn starts again from what was last saved. So the record gets the
    /// errors of the time between from a later scan.
    pub fn save(
        &mut self,
        state: Option<&State>,
        add: impl FnOnce(&mut Record) -> Result<()>,
    ) -> Result<()> {
        let Some(store) = &mut self.store else { bail!("{} is not open", self.location) };
        store.save(state, add).inspect_err(|_| self.revision = None)
    }

    /// Saves a state that has just taken in a scan.
    pub fn save_scan(&mut self, state: &State) -> Result<()> {
        self.save(Some(state), |record| record.add_scan(state))
    }

    /// Starts an empty store with the memory of a saved scan.
    pub fn import(&mut self, pipeline: &mut Pipeline, state: State) -> Result<()> {
        let state = State { is_kept: true, ..state };
        self.save(Some(&state), |record| record.add_imported(&state))?;
        pipeline.resume(state);
        Ok(())
    }

    /// Records that a scan could not be made. That failure is the one to tell of, and not one of this.
    pub fn note_failure(&mut self, why: &str) {
        let _ = self.save(None, |record| record.add_failure(Timestamp::now(), why));
    }
}
