//! The management keys of each port, for a subnet whose ports do not all have the same key.

use rustc_hash::FxHashMap;

use crate::model::{Guid, PortNumber};
use crate::wire::{MKey, Route};

/// The keys that the subnet manager has recorded, by port GUID. All ports of a switch share one port GUID.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PortKeys {
    pub keys: FxHashMap<Guid, MKey>,
    /// The port at the far end of each cable. A protected port ignores requests without its key, so ibsweep
    /// must know in advance which port is at the far end.
    pub neighbours: FxHashMap<(Guid, PortNumber), Guid>,
    /// The VS_Keys, which vendor requests need.
    pub vendor_keys: FxHashMap<Guid, MKey>,
}

impl PortKeys {
    pub fn of(&self, port: Guid) -> Option<MKey> {
        self.keys.get(&port).copied()
    }

    /// The VS_Key of a port. NVIDIA does not document whether its key file lists port GUIDs or node GUIDs, so
    /// both are tried.
    pub fn vendor_key(&self, port: Guid, node: Guid) -> Option<MKey> {
        self.vendor_keys.get(&port).or(self.vendor_keys.get(&node)).copied()
    }

    /// The key of whatever is cabled to this port.
    pub fn behind(&self, port: Guid, number: PortNumber) -> Option<MKey> {
        self.of(*self.neighbours.get(&(port, number))?)
    }

    /// The key at the end of a route that starts at the `local` port.
    pub fn along(&self, local: Guid, route: Route) -> Option<MKey> {
        let step = |port, &exit| self.neighbours.get(&(port, PortNumber(exit))).copied();
        self.of(route.ports().iter().try_fold(local, step)?)
    }
}
