//! Traces the routes between two nodes, and reads the links that they cross.

use anyhow::Result;

use super::{Pipeline, Show};
use crate::model::{Outcome, PortId, Routes, Scan, Selector, Source};
use crate::sweep::{Scope, Sweeper, Topology};
use crate::view::View;
use crate::view::path::{Path, Traced, rails};

/// A scope of the cables at these ports.
fn scope_of(ports: impl Iterator<Item = PortId>) -> Scope {
    Scope {
        only: ports.filter(|it| it.port.0 > 0).map(Selector::of_port).collect(),
        ..Scope::default()
    }
}

fn trace(sweeper: &mut Sweeper, scan: &Scan, ends: &[Selector; 2]) -> Result<Traced> {
    let rails = rails(scan, ends.each_ref())?;
    let pairs = Vec::from_iter(rails.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]));
    let (traces, routing) = sweeper.trace(scan, &pairs)?;
    Ok(Traced::new(scan, traces, routing))
}

fn ports(traced: &Traced) -> impl Iterator<Item = PortId> {
    let ends = traced.traces().flat_map(|trace| trace.ends);
    ends.chain(traced.cables().into_iter().map(|cable| cable.pair()[0]))
}

impl Pipeline {
    /// With a memory of the topology, only the links of the tables' routes are read, and the other
    /// shortest paths are known from that memory. Otherwise they are read too.
    pub fn trace(&self, sweeper: &mut Sweeper, ends: [&Selector; 2]) -> Result<(Scan, Traced)> {
        let named =
            self.fitted(&Scope { only: ends.map(Selector::clone).into(), ..Scope::default() });
        let (ends, now) = ([0, 1].map(|index| named.only[index].clone()), sweeper.time()?);
        let known = self.state.as_ref().filter(|state| self.may_confirm(state, &named, now));
        let traced = known.and_then(|state| trace(sweeper, &state.fabric, &ends).ok());
        sweeper.options.scope = traced.as_ref().map_or(named, |traced| scope_of(ports(traced)));
        let mut scan = match traced.is_some() || ends.iter().any(Selector::needs_modules) {
            true => self.scan(sweeper, None)?,
            false => self.scan_on(sweeper, Topology::Discover)?,
        };
        let traced = match traced.filter(|_| scan.source == Source::Confirmed) {
            Some(traced) => traced,
            None => {
                let traced = trace(sweeper, &scan, &ends)?;
                let others = traced.others.iter().map(|cable| cable.pair()[0]);
                sweeper.options.scope = scope_of(ports(&traced).chain(others));
                scan = self.scan_on(sweeper, Topology::JustFound(&scan))?;
                traced
            }
        };
        let faults = traced.traces().filter_map(|trace| match &trace.outcome {
            Outcome::Breaks(fault) => Some(fault.clone()),
            _ => None,
        });
        scan.routes.get_or_insert(Routes {
            routing: traced.routing,
            complete: false,
            faults: faults.collect(),
        });
        Ok((scan, traced))
    }

    /// `checked` is the report on the scan that [`Pipeline::trace`] has made.
    pub fn path(&mut self, checked: View, traced: Traced) -> Result<Path> {
        let unknown = traced.traces().filter_map(|trace| match &trace.outcome {
            Outcome::Unknown(why) => Some(why.clone()),
            _ => None,
        });
        let unread = traced
            .others
            .iter()
            .flat_map(|cable| cable.pair())
            .filter(|it| checked.state.unread.contains(it));
        let unread = unread
            .map(|port| format!("the last run that tried could not read {}", checked.label(port)));
        let mut problems =
            Vec::from_iter(checked.problem_lines().into_iter().chain(unknown).chain(unread));
        problems.dedup();
        self.resume(checked.state);
        Ok(Path { traced, view: self.show(Show::default())?, problems })
    }
}
