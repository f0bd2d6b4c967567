//! Kinds of hardware, loosely after the products whose names they bear.

use crate::model::{Abilities, Capabilities, NodeKind, Speed, Width};
use crate::wire::PortCapabilities;

/// PortInfoExtended.FECModeActive.
const FIRE_CODE: u16 = 1;
const RS_544_514: u16 = 4;

/// What a node is, and what its agents can do.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    pub kind: NodeKind,
    pub vendor_id: u32,
    pub device_id: u16,
    pub port_count: u8,
    /// Its highest speed. It runs at the slower speeds too.
    pub speed: Speed,
    pub enhanced_port0: bool,
    pub capabilities: Capabilities,
    /// Whether it has PortRcvErrorDetails and PortXmitDiscardDetails.
    pub details: bool,
    /// The FEC mode of its links. `None` if it has no FEC counters.
    pub fec_mode: Option<u16>,
    /// `None` if it has no PortSamplesControl.
    pub tick: Option<u8>,
    /// Whether it answers as Linux's mlx5 driver does: it leaves PortSelect and the narrow traffic
    /// counters unfilled, and passes PortCounters off as any attribute that it lacks.
    pub has_mlx5_quirks: bool,
}

impl Device {
    /// An adapter with PortCounters and nothing else.
    pub const INFINIHOST: Self = Self {
        kind: NodeKind::Adapter,
        vendor_id: 0x02C9,
        device_id: 0x6282,
        port_count: 2,
        speed: Speed::Ddr,
        enhanced_port0: false,
        capabilities: Capabilities { mask: 0, mask2: 0 },
        details: false,
        fec_mode: None,
        tick: None,
        has_mlx5_quirks: false,
    };

    /// An adapter with 64-bit data counters but narrow error counters, and FEC counters by lane.
    pub const CONNECTX_3: Self = Self {
        device_id: 0x1003,
        speed: Speed::Fdr,
        capabilities: Capabilities {
            mask: Capabilities::EXTENDED_NO_IETF | Capabilities::XMIT_WAIT,
            mask2: 0,
        },
        fec_mode: Some(FIRE_CODE),
        tick: Some(31),
        ..Self::INFINIHOST
    };

    /// An adapter for which the mlx5 driver answers.
    pub const CONNECTX_5: Self = Self {
        device_id: 0x1017,
        port_count: 1,
        speed: Speed::Edr,
        capabilities: Capabilities { mask: Capabilities::EXTENDED, mask2: 0 },
        has_mlx5_quirks: true,
        ..Self::INFINIHOST
    };

    /// An adapter with 64-bit error counters and every optional attribute.
    pub const CONNECTX_6: Self = Self {
        device_id: 0x101B,
        port_count: 1,
        speed: Speed::Hdr,
        capabilities: Capabilities {
            mask: Capabilities::EXTENDED
                | Capabilities::XMIT_WAIT
                | Capabilities::RS_FEC
                | Capabilities::QP1_DROPPED,
            mask2: Capabilities::WIDE_ERRORS,
        },
        details: true,
        fec_mode: Some(RS_544_514),
        tick: Some(7),
        ..Self::INFINIHOST
    };

    /// The SHARP engine inside a switch chip.
    pub const AGGREGATION_NODE: Self =
        Self { device_id: 0xCF09, details: false, fec_mode: None, ..Self::CONNECTX_6 };

    /// A switch with 64-bit data counters but narrow error counters.
    pub const SWITCHX: Self = Self {
        kind: NodeKind::Switch,
        device_id: 0xC738,
        port_count: 12,
        capabilities: Capabilities {
            mask: Capabilities::ALL_PORT_SELECT | Capabilities::EXTENDED | Capabilities::XMIT_WAIT,
            mask2: 0,
        },
        details: true,
        ..Self::CONNECTX_3
    };

    /// A switch with 64-bit error counters and every optional attribute.
    pub const QUANTUM: Self = Self {
        kind: NodeKind::Switch,
        device_id: 0xD2F0,
        port_count: 41,
        enhanced_port0: true,
        capabilities: Capabilities {
            mask: Self::CONNECTX_6.capabilities.mask | Capabilities::ALL_PORT_SELECT,
            mask2: Capabilities::WIDE_ERRORS,
        },
        ..Self::CONNECTX_6
    };

    pub(super) fn abilities(&self) -> Abilities {
        let two_lanes = (self.speed >= Speed::Hdr).then_some(Width::X2);
        let speeds = Speed::KNOWN.iter().copied().filter(|&speed| speed <= self.speed);
        Abilities::new([Width::X1, Width::X4].into_iter().chain(two_lanes), speeds)
    }

    pub(super) fn port_capabilities(&self) -> PortCapabilities {
        match self.speed {
            speed if speed < Speed::Fdr => PortCapabilities::default(),
            Speed::Fdr => PortCapabilities { mask2: 0, ..PortCapabilities::MODERN },
            _ => PortCapabilities::MODERN,
        }
    }
}
