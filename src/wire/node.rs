//! What a node says of itself.

use super::bits::{Bits, sized};
use super::{Malformed, SmpData};
use crate::model::{Guid, Lid, NodeKind, PortNumber};

const VERSIONS: Bits = Bits(0, 16);
const NODE_TYPE: Bits = Bits(16, 8);
const PORT_COUNT: Bits = Bits(24, 8);
const SYSTEM_GUID: Bits = Bits(32, 64);
const NODE_GUID: Bits = Bits(96, 64);
const PORT_GUID: Bits = Bits(160, 64);
const DEVICE_ID: Bits = Bits(240, 16);
const LOCAL_PORT: Bits = Bits(288, 8);
const VENDOR_ID: Bits = Bits(296, 24);

const HIGHEST_LID: Bits = Bits(48, 16);
const ENHANCED_PORT0: Bits = Bits(132, 1);

/// The NodeInfo attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeInfo {
    pub kind: NodeKind,
    /// Leaves out port 0.
    pub port_count: u8,
    pub system_guid: Guid,
    pub guid: Guid,
    pub port_guid: Guid,
    pub device_id: u16,
    pub vendor_id: u32,
    /// The port by which the request came in.
    pub local_port: PortNumber,
}

impl NodeInfo {
    /// Parses NodeInfo. Port number 255 is refused, since in PortSelect it would read or clear all ports.
    pub fn parse(data: &[u8]) -> Result<Self, Malformed> {
        let data = sized::<40>(data)?;
        let (port_count, local_port) = (PORT_COUNT.get(data), LOCAL_PORT.get(data));
        let highest = u64::from(PortNumber::MAX.0);
        Malformed::unless(port_count <= highest, "NumPorts", port_count)?;
        Malformed::unless(local_port <= highest, "LocalPortNum", local_port)?;
        Ok(Self {
            kind: NodeKind::from_code(NODE_TYPE.get(data) as u8),
            port_count: port_count as u8,
            system_guid: Guid(SYSTEM_GUID.get(data)),
            guid: Guid(NODE_GUID.get(data)),
            port_guid: Guid(PORT_GUID.get(data)),
            device_id: DEVICE_ID.get(data) as u16,
            vendor_id: VENDOR_ID.get(data) as u32,
            local_port: PortNumber(local_port as u8),
        })
    }

    pub fn emit(&self) -> SmpData {
        let mut data = [0; _];
        VERSIONS.set(&mut data, 0x0101_u16);
        NODE_TYPE.set(&mut data, self.kind.code());
        PORT_COUNT.set(&mut data, self.port_count);
        SYSTEM_GUID.set(&mut data, self.system_guid.0);
        NODE_GUID.set(&mut data, self.guid.0);
        PORT_GUID.set(&mut data, self.port_guid.0);
        DEVICE_ID.set(&mut data, self.device_id);
        LOCAL_PORT.set(&mut data, self.local_port.0);
        VENDOR_ID.set(&mut data, self.vendor_id);
        data
    }
}

/// The SwitchInfo attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwitchInfo {
    /// Whether port 0 has counters of its own.
    pub enhanced_port0: bool,
    /// LinearFDBTop. No LID above it has a route.
    pub highest_lid: Lid,
}

impl SwitchInfo {
    pub fn parse(data: &[u8]) -> Result<Self, Malformed> {
        let data = sized::<17>(data)?;
        Ok(Self {
            enhanced_port0: ENHANCED_PORT0.get(data) != 0,
            highest_lid: Lid(HIGHEST_LID.get(data) as u16),
        })
    }

    pub fn emit(&self) -> SmpData {
        let mut data = [0; _];
        ENHANCED_PORT0.set(&mut data, self.enhanced_port0);
        HIGHEST_LID.set(&mut data, self.highest_lid.0);
        data
    }
}
