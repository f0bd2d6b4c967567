//! What stands between this machine and a scan.
//!
//! The port is chosen and opened by the same code as for a scan, and then tried with real requests.

mod inventory;
mod probe;
mod report;
#[cfg(test)]
mod tests;
#[cfg(feature = "verbs")]
mod verbs;

use std::io;
use std::path::Path;

use inventory::Entry;
use probe::ProbeResult;
pub use report::render;

use crate::sweep::Options;
use crate::transport::umad::{self, Choice, Error, LocalPort, Pair, PortName, Umad};

const START_MANAGER: &str = "Start one, such as `systemctl start opensm`, on a host or switch of \
    this fabric. If one runs, see its log.";

/// The local ports, what is wrong with them, and whether a scan can start.
pub struct Examination {
    entries: Vec<Entry>,
    /// Those of every port that the user's choice allows, even if another port is fit.
    obstacles: Vec<Obstacle>,
    /// The port that a scan would use and, if it is another one, the port for its SMPs.
    usable: Option<(PortName, Option<PortName>)>,
}

#[derive(Debug, PartialEq, Eq)]
struct Obstacle {
    cause: String,
    remedy: String,
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self { cause: error.cause(), remedy: error.remedy() }
    }
}

/// Looks at every local port. Only the one that a scan would use sends anything, and only Gets.
pub fn examine(choice: &Choice, options: &Options) -> Examination {
    let reachable = umad::local_ports();
    let entries = inventory::take(Path::new("/sys"), &reachable);
    Examination::new(entries, &reachable, choice, |pair, is_chosen| {
        let port = Umad::open(pair, choice.pkey_index)?;
        if !is_chosen {
            return Ok(ProbeResult::Fit);
        }
        let failed =
            |halt| Error::Other { port: pair.gsi.name.clone(), cause: io::Error::other(halt) };
        probe::run(Box::new(port), options).map_err(failed)
    })
}

impl Examination {
    pub fn can_scan(&self) -> bool {
        self.usable.is_some()
    }

    /// `reachable` is what a scan chooses from. `try_port` opens a port, and probes the chosen one.
    fn new(
        entries: Vec<Entry>,
        reachable: &[LocalPort],
        choice: &Choice,
        mut try_port: impl FnMut(Pair<'_>, bool) -> Result<ProbeResult, Error>,
    ) -> Self {
        let best = choice.best(reachable);
        let (mut obstacles, mut usable) = (Vec::new(), None);
        let allowed = entries.iter().filter(|entry| choice.allows(&entry.port.name));
        for entry in allowed {
            let name = &entry.port.name;
            let port = reachable.iter().find(|port| port.name == *name).unwrap_or(&entry.port);
            let pair = Pair::of(port, reachable);
            let is_chosen = usable.is_none()
                && best.as_ref().is_ok_and(|it| [it.gsi, it.smi] == [pair.gsi, pair.smi]);
            let mut found: Vec<Obstacle> = port.obstacle().into_iter().map(Into::into).collect();
            if !port.is_infiniband() {
                obstacles.extend(found);
                continue;
            }
            if found.is_empty() && !pair.gsi.is_active() {
                found.push(unmanaged(pair.gsi));
            }
            let outcome = try_port(pair, is_chosen);
            let answers = matches!(outcome, Ok(ProbeResult::Fit | ProbeResult::ManagerSilent));
            if is_chosen && answers && found.is_empty() {
                let smi = (pair.smi != pair.gsi).then(|| pair.smi.name.clone());
                usable = Some((pair.gsi.name.clone(), smi));
            }
            found.extend(explain(outcome, pair, entry.is_virtual_function));
            found.retain(|obstacle| !obstacles.contains(obstacle));
            obstacles.extend(found);
        }
        if obstacles.is_empty() {
            obstacles.extend(best.err().map(Obstacle::from));
        }
        Self { entries, obstacles, usable }
    }
}

fn unmanaged(port: &LocalPort) -> Obstacle {
    let LocalPort { name, state, .. } = port;
    let cause = format!("{name} has a link, but no subnet manager has made it active ({state})");
    Obstacle { cause, remedy: START_MANAGER.into() }
}

fn explain(
    outcome: Result<ProbeResult, Error>,
    pair: Pair<'_>,
    is_virtual: bool,
) -> Option<Obstacle> {
    let (name, manager) = (&pair.smi.name, pair.gsi.sm_lid);
    let (cause, remedy) = match outcome {
        Ok(ProbeResult::Fit) => return None,
        Ok(ProbeResult::Mute) | Err(Error::NoSmi { .. }) if is_virtual => (
            format!("{name} is a virtual function without SMI access"),
            "Scan from the host that owns the adapter.",
        ),
        Ok(ProbeResult::Mute) => (
            format!("{name} does not answer subnet management packets"),
            "If the subnet is protected by an M_Key, give it with -y or in ibdiag.conf.",
        ),
        Ok(ProbeResult::ManagerSilent) => (
            format!(
                "the subnet manager at LID {manager} gives no paths; a scan would warn, and go \
                 on with service level 0"
            ),
            START_MANAGER,
        ),
        Err(error) => return Some(error.into()),
    };
    Some(Obstacle { cause, remedy: remedy.into() })
}
