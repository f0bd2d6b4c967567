//! Numbers that name things, each with a type of its own so that they cannot be mixed up.

use std::fmt;

/// The 64-bit identifier of a node or a port. Prints as `0x` and 16 hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl Guid {
    /// No vendor's GUIDs start with these bits.
    const STAND_IN: u64 = 0xFFFF << 48;

    /// Stands in for the GUID of a node that is known only by its name in a cabling plan.
    pub(crate) fn stand_in(name: &str) -> Self {
        // Saved scans hold these, so the hash must never change. This is FNV-1a.
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(name.bytes().fold(0xcbf2_9ce4_8422_2325, mix) | Self::STAND_IN)
    }

    pub(crate) fn is_stand_in(self) -> bool {
        self.0 & Self::STAND_IN == Self::STAND_IN
    }

    /// Reads a GUID as people write it: hex, with or without `0x`, leading zeros or colons.
    ///
    /// Digits alone are decimal, as in `ibqueryerrors`, unless there are exactly 16 of them.
    pub fn parse(text: &str) -> Option<Self> {
        let prefixed = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
        let digits = prefixed.unwrap_or(text).replace(':', "");
        if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        let decimal = text.len() != 16 && text.bytes().all(|byte| byte.is_ascii_digit());
        u64::from_str_radix(&digits, if decimal { 10 } else { 16 }).ok().map(Self)
    }
}

/// In a log too, a GUID must look as it does in every other tool.
impl fmt::Debug for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

/// The address that the subnet manager gave a port.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Lid(pub u16);

impl Lid {
    /// The address of a directed-route packet.
    pub const PERMISSIVE: Self = Self(0xFFFF);

    /// Whether a packet can be sent to one port at this address.
    pub fn is_unicast(self) -> bool {
        (0x0001..=0xBFFF).contains(&self.0)
    }
}

impl fmt::Display for Lid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A port's number on its node. Port 0 is a switch's management port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortNumber(pub u8);

impl PortNumber {
    /// A switch's management port, which has no cable.
    pub const MANAGEMENT: Self = Self(0);
    /// The highest number a port can have: 255 means "all ports" on the wire.
    pub const MAX: Self = Self(254);
}

impl fmt::Display for PortNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a port for good: LIDs and descriptions change, this does not.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct PortId {
    /// The node's GUID, not the port's.
    #[serde(rename = "guid")]
    pub node: Guid,
    /// Its number on that node.
    pub port: PortNumber,
}

/// Names a cable by its ends, in an order that does not depend on which end it was seen from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CableId([PortId; 2]);

impl CableId {
    pub fn new([a, b]: [PortId; 2]) -> Self {
        Self([a.min(b), a.max(b)])
    }

    pub fn of(ends: &[PortId]) -> Option<Self> {
        Some(Self::new([*ends.first()?, *ends.last()?]))
    }

    /// Its two ends, or the only one that is known.
    pub fn ends(&self) -> &[PortId] {
        &self.0[..if self.0[0] == self.0[1] { 1 } else { 2 }]
    }

    /// Its two ends. If only one is known, that one stands for both.
    pub fn pair(self) -> [PortId; 2] {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guids_are_read_as_people_write_them() {
        for text in
            ["0x200003", "0X0000000000200003", "0000000000200003", "0000:0000:0020:0003", "2097155"]
        {
            assert_eq!(Guid::parse(text), Some(Guid(0x20_0003)), "{text}");
        }
        assert_eq!(Guid::parse("b8599f0300f6a2c0"), Some(Guid(0xb859_9f03_00f6_a2c0)));
        for text in ["", "0x", ":", "+5", "-1", "leaf001", "0x1ffffffffffffffff"] {
            assert_eq!(Guid::parse(text), None, "{text}");
        }
    }
}
