//! The 24 bytes that every datagram starts with.

use std::fmt;

use super::bits::sized;

pub mod field {
    use crate::wire::bits::Bits;

    pub const BASE_VERSION: Bits = Bits(0, 8);
    pub const CLASS: Bits = Bits(8, 8);
    pub const CLASS_VERSION: Bits = Bits(16, 8);
    pub const METHOD: Bits = Bits(24, 8);
    pub const STATUS: Bits = Bits(32, 16);
    /// The top bit of the status, in a directed-route packet only: set on the way back.
    pub const RETURNING: Bits = Bits(32, 1);
    /// The low half of the TransactionID. The kernel overwrites the high half.
    pub const TRANSACTION: Bits = Bits(96, 32);
    pub const ATTRIBUTE: Bits = Bits(128, 16);
    pub const MODIFIER: Bits = Bits(160, 32);
}

/// The low 32 bits of a datagram's TransactionID, which a reply is matched by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TransactionId(pub u32);

/// The management classes that ibsweep speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    DirectedRoute,
    LidRouted,
    Administration,
    Performance,
    /// NVIDIA's vendor class, 0x0A. Other vendors use that number for other things.
    Vendor,
}

impl Class {
    /// In the order of their declaration.
    pub const ALL: [Self; 5] = [
        Self::DirectedRoute,
        Self::LidRouted,
        Self::Administration,
        Self::Performance,
        Self::Vendor,
    ];

    pub fn code(self) -> u8 {
        match self {
            Self::DirectedRoute => 0x81,
            Self::LidRouted => 0x01,
            Self::Administration => 0x03,
            Self::Performance => 0x04,
            Self::Vendor => 0x0A,
        }
    }

    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.code() == code)
    }

    pub fn version(self) -> u8 {
        if self == Self::Administration { 2 } else { 1 }
    }

    pub const fn queue_pair(self) -> u32 {
        if self.is_smp() { 0 } else { 1 }
    }

    /// Whether its packets travel on VL15, which has no flow control.
    pub const fn is_smp(self) -> bool {
        matches!(self, Self::DirectedRoute | Self::LidRouted)
    }
}

/// The class and transaction of any datagram or timeout notice.
pub fn identify(bytes: &[u8]) -> Option<(Class, TransactionId)> {
    let header = sized::<24>(bytes).ok()?;
    let class = Class::from_code(field::CLASS.get(header) as u8)?;
    Some((class, TransactionId(field::TRANSACTION.get(header) as u32)))
}

/// What an agent says of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    /// Not carried out. It may be sent again.
    Busy,
    /// The data is a ClassPortInfo that says where to ask instead.
    Redirect,
    Refused(u16),
}

impl Status {
    /// The usual answer for an attribute that a device lacks.
    pub const UNSUPPORTED: Self = Self::Refused(0x0C);
    /// The usual answer for a port that a device lacks.
    pub const BAD_FIELD: Self = Self::Refused(0x1C);

    pub(super) fn from_code(code: u16) -> Self {
        match code {
            0 => Self::Ok,
            _ if code & 1 != 0 => Self::Busy,
            2 => Self::Redirect,
            _ => Self::Refused(code),
        }
    }

    pub(super) fn code(self) -> u16 {
        match self {
            Self::Ok => 0,
            Self::Busy => 1,
            Self::Redirect => 2,
            Self::Refused(code) => code,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = match *self {
            Self::Ok => return f.write_str("ok"),
            Self::Busy => return f.write_str("busy"),
            Self::Redirect => return f.write_str("redirected"),
            Self::Refused(code) => code,
        };
        // These three bits are one number, not flags.
        let reason = match code & 0x1C {
            0x04 => "unsupported version",
            0x08 => "unsupported method",
            0x0C => "unsupported attribute",
            0x14 => "unsupported register",
            0x1C => "invalid field",
            _ => "refused",
        };
        write!(f, "{reason} (status {code:#06x})")
    }
}
