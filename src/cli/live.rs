//! The single scan that `link` and `path` make. It reads a few cables and saves no file.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};

use super::dialect::Native;
use super::flags::FabricFlags;
use super::settings::Fabric;
use super::signals;
use crate::import;
use crate::model::Scan;
use crate::pipeline::{Pipeline, Stored};
use crate::store::Location;
use crate::sweep::{Scope, Sweeper};
use crate::view::View;

pub struct Live<'a> {
    pub flags: &'a FabricFlags,
    /// The saved scan of `--since`, which is used as the memory in place of the store.
    pub since: Option<&'a Path>,
    pub scope: Scope,
}

impl Live<'_> {
    /// Has `read` make a scan, given the topology of `--load-cache`, and then judges it and adds it to the
    /// `store`. `store` is set to `None` if it is of another subnet.
    pub fn check<T>(
        self,
        pipeline: &mut Pipeline,
        store: &mut Option<Location>,
        read: impl FnOnce(&Pipeline, &mut Sweeper, Option<&Scan>) -> Result<(Scan, T)>,
    ) -> Result<(View, T)> {
        let (fabric, stop) =
            (Fabric::resolve(self.flags, self.scope, &Native)?, signals::stop_flag());
        let mut stored = store.clone().map(|it| Stored::new(it, self.flags.demo));
        if let Some(path) = self.since {
            let earlier = import::load(path)?;
            earlier.state.require_same_fabric(path.display(), self.flags.demo)?;
            pipeline.resume(earlier);
        } else if let Some(stored) = &mut stored {
            stored.resume(pipeline, || !stop.load(Ordering::Relaxed))?;
        }
        let without_span = pipeline.require_span(false);
        pipeline.inherit_policy();
        let mut sweeper = fabric.open(false, pipeline.state(), stop)?;
        let (scan, more) = read(pipeline, &mut sweeper, fabric.cache.as_ref())?;
        let is_elsewhere = pipeline.state().is_some_and(|state| !state.is_subnet_of(&scan));
        let view = match store.take_if(|it| is_elsewhere && it.is_default) {
            Some(_) => pipeline.check_alone(scan),
            None => pipeline.check(scan, false)?,
        };
        view.require_targets()?;
        if let Some(mut stored) = stored.filter(|_| store.is_some()) {
            stored.save_scan(&view.state)?;
        }
        if view.span.is_none() {
            without_span.map_err(|error| anyhow!("{error}\nAdd --since FILE."))?;
        }
        Ok((view, more))
    }
}
