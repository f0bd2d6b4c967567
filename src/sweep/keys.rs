//! The keys of each port, on a subnet whose ports do not share one.

use rustc_hash::FxHashMap;

use crate::model::{Guid, PortNumber};
use crate::wire::{MKey, Route};

/// What the subnet manager has noted. Ports go by their port GUID, which all of a switch's share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PortKeys {
    pub keys: FxHashMap<Guid, MKey>,
    /// The port at the far end of each cable, whose key is needed before it says who it is.
    pub neighbours: FxHashMap<(Guid, PortNumber), Guid>,
    /// The VS_Keys, which vendor requests need.
    pub vendor_keys: FxHashMap<Guid, MKey>,
}

impl PortKeys {
    pub fn of(&self, port: Guid) -> Option<MKey> {
        self.keys.get(&port).copied()
    }

    /// NVIDIA does not say whether its file goes by port or by node, so both are tried.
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
