//! Work that was done on a cable.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CableId, PortId};

/// What was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Its plugs were pulled and put back
    Reseat,
    /// Its optics were cleaned
    Clean,
    /// It changed places with the cable at --with, at both ends
    Swap,
    /// The module at this port changed places with the one at --with
    SwapModule,
    /// It was replaced, with its modules
    ReplaceCable,
    /// The module at this port was replaced
    ReplaceModule,
    /// The adapter or the switch of this port was replaced
    ReplaceDevice,
}

/// One piece of work. Its note is untrusted.
#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub at: Timestamp,
    pub did: Work,
    /// The port that was named, and then the far end of its cable if it has one.
    pub ends: Vec<PortId>,
    /// The same for the other cable of a swap.
    pub with: Vec<PortId>,
    pub note: String,
    /// Whether ibsweep inferred the repair from a changed serial number, instead of an operator recording it.
    pub is_noticed: bool,
    /// Whether each of the two cables had a fault before it.
    pub had_faults: [bool; 2],
    /// The highest error rate among the findings that the repair closed.
    pub errors_per_hour: u64,
    /// The ports whose links it may have taken down, each with how many more link-downs it explains.
    pub link_downs_left: Vec<(PortId, u64)>,
    /// Whether the next reading of the bit errors will include some from before it.
    pub has_old_bit_errors: bool,
}

impl Work {
    pub fn is_swap(self) -> bool {
        matches!(self, Self::Swap | Self::SwapModule)
    }

    /// Whether a new cable or module was used up.
    pub fn is_replacement(self) -> bool {
        matches!(self, Self::ReplaceCable | Self::ReplaceModule)
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Repair {
    pub fn new(at: Timestamp, did: Work, ends: Vec<PortId>) -> Self {
        let (with, note, had_faults, link_downs_left) = Default::default();
        Self {
            at,
            did,
            ends,
            with,
            note,
            is_noticed: false,
            had_faults,
            errors_per_hour: 0,
            link_downs_left,
            has_old_bit_errors: false,
        }
    }

    /// The ends of both its cables.
    pub fn ports(&self) -> impl Iterator<Item = PortId> + Clone {
        self.ends.iter().chain(&self.with).copied()
    }

    /// The one or two cables that were worked on.
    pub fn cables(&self) -> impl Iterator<Item = CableId> {
        [&self.ends, &self.with].into_iter().filter_map(|ends| CableId::of(ends))
    }

    /// Whether it was done at one of these ports. A cable is known by either end, since a device
    /// that is replaced gives the other end a new GUID.
    pub fn touches(&self, ends: &[PortId]) -> bool {
        self.ports().any(|port| ends.contains(&port))
    }

    /// Such as `the cable was replaced (ticket 12)`. `label` names a port.
    pub fn text(&self, label: impl Fn(PortId) -> String) -> String {
        let [here, there] = [&self.ends, &self.with]
            .map(|ends| ends.first().copied().map(&label).unwrap_or_default());
        let what = match self.did {
            Work::Reseat => "the cable was reseated".to_owned(),
            Work::Clean => "the optics were cleaned".to_owned(),
            Work::Swap => format!("the cables at {here} and {there} were swapped"),
            Work::SwapModule => format!("the modules at {here} and {there} were swapped"),
            Work::ReplaceCable => "the cable was replaced".to_owned(),
            Work::ReplaceModule => format!("the module at {here} was replaced"),
            Work::ReplaceDevice => format!("the device at {here} was replaced"),
        };
        if self.note.is_empty() { what } else { format!("{what} ({})", self.note) }
    }
}
