//! A port of a node, with what was read from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Counter, Guid, Lid, Link, Module, Phy, Physical, PortId, PortNumber, PortState, Reading,
};

/// Whether a port's counters were read.
#[derive(Clone, Debug, PartialEq)]
pub enum Read {
    /// Not tried: the port is out of scope, or comes from a topology file.
    None,
    /// The scan has a [`Problem`](super::Problem) that says why.
    Failed,
    Ok(Arc<Reading>),
}

impl Read {
    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Failed => "failed",
            Self::Ok(_) => "ok",
        }
    }
}

/// What a run does with a port, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PortScope {
    /// It is kept only so that the far ends of cables have names.
    Out,
    /// It is read and judged, because its cable leads to a node that the user named.
    FarEnd,
    /// It is read, judged, listed in reports and, on request, cleared.
    In,
}

/// What the subnet manager has set at a port, as far as this scan has read it. Zero is for unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// In bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub virtual_lanes: u8,
    /// The LMC: the port has 2^LMC LIDs. A switch has this field and the next three only on its first port.
    #[serde(skip_serializing_if = "is_default")]
    pub lmc: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub sm_lid: Lid,
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Guid,
    /// Whether a subnet manager runs there. `None` if the address was not read.
    #[serde(skip_serializing_if = "is_default")]
    pub is_manager: Option<bool>,
    /// With `--routes`, how many of the adapters' LIDs are routed out of it.
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Option<u16>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Settings {
    /// Takes the codes of PortInfo's NeighborMTU and OperationalVLs.
    pub fn set_link_codes(&mut self, mtu: u8, virtual_lanes: u8) {
        let by_code = |values: [u16; 5], code: u8| {
            values.get(usize::from(code).wrapping_sub(1)).copied().unwrap_or(0)
        };
        self.mtu = by_code([256, 512, 1024, 2048, 4096], mtu);
        self.virtual_lanes = by_code([1, 2, 4, 8, 15], virtual_lanes) as u8;
    }

    /// The settings that a later scan may reuse without reading PortInfo again, which is only the LMC.
    pub fn lasting(self) -> Self {
        Self { lmc: self.lmc, ..Self::default() }
    }
}

/// One port of a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub number: PortNumber,
    /// The port GUID. All ports of a switch share port 0's, and its LID.
    pub guid: Guid,
    pub lid: Lid,
    pub link: Link,
    pub settings: Settings,
    pub peer: Option<PortId>,
    /// Which of the subnets that were scanned together it is on, counted from 0.
    pub subnet: u8,
    pub scope: PortScope,
    pub read: Read,
    pub physical: Option<Arc<Physical>>,
}

impl Port {
    pub fn new(number: PortNumber) -> Self {
        Self {
            number,
            guid: Guid(0),
            lid: Lid(0),
            link: Link::UNKNOWN,
            settings: Settings::default(),
            peer: None,
            subnet: 0,
            scope: PortScope::In,
            read: Read::None,
            physical: None,
        }
    }

    pub fn without_counters(&self) -> Self {
        Self { read: Read::None, physical: None, ..*self }
    }

    /// Every LID that it answers to.
    pub fn lids(&self) -> impl Iterator<Item = Lid> + use<> {
        let all = (self.lid.0..=u16::MAX).take(1 << self.settings.lmc.min(7));
        all.map(Lid).take_while(|lid| lid.is_unicast())
    }

    pub fn phy(&self) -> Option<&Phy> {
        self.physical.as_ref()?.phy.as_ref()
    }

    pub fn module(&self) -> Option<&Module> {
        self.physical.as_ref()?.module.as_ref()
    }

    pub fn in_scope(&self) -> bool {
        self.scope == PortScope::In
    }

    pub fn is_judged(&self) -> bool {
        self.scope > PortScope::Out
    }

    /// True if discovery found where this port leads, or found that it has no link.
    pub fn has_known_peer(&self) -> bool {
        self.peer.is_some() || self.link.state == PortState::Down
    }

    /// True if its link is up, and whatever is at the far end has not said who it is.
    pub fn is_dead_end(&self) -> bool {
        self.link.is_up() && self.peer.is_none() && self.number != PortNumber::MANAGEMENT
    }

    pub fn reading(&self) -> Option<&Arc<Reading>> {
        match &self.read {
            Read::Ok(reading) => Some(reading),
            Read::None | Read::Failed => None,
        }
    }

    pub fn total(&self, counter: Counter) -> Option<u64> {
        self.reading()?.counters.get(counter)
    }
}
