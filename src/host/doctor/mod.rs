//! Finds out whether this machine can scan, and if not, why.
//!
//! The port is chosen and opened by the same code as for a scan, and then tried with real requests.

mod probe;
mod report;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use report::render;

use super::inventory::{self, Entry};
use crate::model::PortName;
use crate::sweep::Options;
use crate::transport::umad::{self, Choice, LocalPort, Pair, Umad};
use crate::transport::{PortError, Trace, Transport};

/// The local ports, what is wrong with them, and whether a scan can start.
pub struct Examination {
    entries: Vec<Entry>,
    /// The faults of every port that `-C` and `-P` allow, even if another port can be used.
    obstacles: Vec<Obstacle>,
    /// The port that a scan would use and, on a multi-plane adapter, its SMI device.
    usable: Option<(PortName, Option<String>)>,
}

#[derive(Debug, PartialEq, Eq)]
struct Obstacle {
    cause: String,
    remedy: String,
}

impl Obstacle {
    /// From the message of a scan, whose second line, if it has one, is the remedy.
    fn from_text(text: &str) -> Self {
        let (cause, remedy) = text.split_once('\n').unwrap_or((text, ""));
        Self { cause: cause.into(), remedy: remedy.into() }
    }
}

impl From<PortError> for Obstacle {
    fn from(error: PortError) -> Self {
        Self { cause: error.cause(), remedy: error.remedy() }
    }
}

/// Looks at every local port. Only the one that a scan would use sends anything, and only Gets.
pub fn examine(choice: &Choice, options: &Options, trace: Option<&Trace>) -> Examination {
    let reachable = umad::local_ports();
    let entries = inventory::take(Path::new("/sys"), &reachable);
    Examination::new(entries, &reachable, choice, |pair, is_chosen| {
        let port: Box<dyn Transport> = Box::new(Umad::open(pair, choice, &reachable)?);
        if is_chosen {
            probe::run(Trace::wrap(trace, port), &pair.smi.name, options)
        } else {
            Ok(Vec::new())
        }
    })
}

impl Examination {
    pub fn can_scan(&self) -> bool {
        self.usable.is_some()
    }

    /// `reachable` are the ports that a scan chooses from. `try_port` opens a port, and probes it if it is
    /// the chosen one. It returns the notices that a scan would print, or the obstacle that would stop it.
    fn new(
        entries: Vec<Entry>,
        reachable: &[LocalPort],
        choice: &Choice,
        mut try_port: impl FnMut(Pair<'_>, bool) -> Result<Vec<Obstacle>, Obstacle>,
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
            if !port.is_infiniband() || choice.passes_over(port) {
                obstacles.extend(found);
                continue;
            }
            if found.is_empty() && !pair.gsi.is_active() {
                let (port, state) = (pair.gsi.name.clone(), pair.gsi.state);
                found.push(PortError::Inactive { port, state }.into());
            }
            let is_fit = is_chosen && found.is_empty();
            let outcome = try_port(pair, is_fit);
            if is_fit && outcome.is_ok() {
                let smi = (pair.smi != pair.gsi).then(|| pair.smi.name.device.clone());
                usable = Some((pair.gsi.name.clone(), smi));
            }
            found.extend(outcome.unwrap_or_else(|obstacle| vec![obstacle]));
            found.retain(|obstacle| !obstacles.contains(obstacle));
            obstacles.extend(found);
        }
        // The reason why no port was chosen usually repeats an obstacle that is already listed.
        let is_new =
            |error: &PortError| obstacles.is_empty() || matches!(error, PortError::Bridge { .. });
        obstacles.extend(best.err().filter(is_new).map(Obstacle::from));
        Self { entries, obstacles, usable }
    }
}
