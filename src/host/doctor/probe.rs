//! Tries the chosen port with a real scan of its nearest switch, so that the doctor and a scan
//! cannot disagree.

use super::Obstacle;
use crate::model::{PortName, PortNumber};
use crate::sweep::{Options, Scope, Sweeper, Topology};
use crate::transport::Transport;
use crate::wire::Route;

/// Returns the notices that a scan would print, or the obstacle that keeps it from reading any counter.
pub fn run(
    transport: Box<dyn Transport>,
    name: &PortName,
    options: &Options,
) -> Result<Vec<Obstacle>, Obstacle> {
    // A local port 0 means that this machine is a switch, so the route has no hop.
    let route = Route::LOCAL.then(PortNumber(name.number)).filter(|_| name.number > 0);
    let scope = Scope { route: route.or(Some(Route::LOCAL)), ..Scope::default() };
    let mut sweeper =
        Sweeper::new(vec![transport], Options { scope, ..options.clone() }, Default::default());
    let scan = sweeper
        .scan_on(Topology::Discover)
        .map_err(|error| Obstacle::from_text(&error.to_string()))?;
    match scan.problems.first().filter(|_| !scan.has_counters()) {
        Some(problem) => Err(Obstacle::from_text(&scan.problem_line(problem))),
        None => Ok(scan.warnings.iter().map(|warning| Obstacle::from_text(warning)).collect()),
    }
}
