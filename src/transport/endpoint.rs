//! What the machine knows of the local port behind a transport.

use crate::model::{Guid, Lid, PortName};

/// A local port, and the other ports of the same machine.
#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    pub host: String,
    /// On a multi-plane adapter, the plane's port of the SMI device.
    pub name: PortName,
    pub guid: Guid,
    pub lid: Lid,
    /// Whether it is one plane of a multi-plane adapter.
    pub is_plane: bool,
    pub is_virtual_function: bool,
    pub p_key: PKey,
    /// The machine's other active InfiniBand ports.
    pub others: Vec<OtherPort>,
}

/// An active port that was not chosen.
#[derive(Clone, Debug)]
pub struct OtherPort {
    pub name: PortName,
    pub guid: Guid,
    /// True if it was passed over only because it has no SMI device, which its owner can add.
    pub needs_smi_device: bool,
}

/// The entry of the local P_Key table that path and counter requests are sent with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PKey {
    pub index: u16,
    /// 0 if the table has no such entry.
    pub value: u16,
}

impl PKey {
    /// The top bit of a P_Key, which full members of its partition have.
    const FULL_MEMBER: u16 = 0x8000;
    /// Full membership of the default partition, to which every port belongs.
    const DEFAULT: u16 = 0xFFFF;

    /// The entry that was `asked` for, or else the best one for the default partition.
    pub fn choose(table: &[u16], asked: Option<u16>) -> Self {
        let find =
            |wanted| (0..=u16::MAX).zip(table).find(|(_, key)| **key == wanted).map(|it| it.0);
        let limited = || find(Self::DEFAULT & !Self::FULL_MEMBER);
        let index = asked.or_else(|| find(Self::DEFAULT)).or_else(limited).unwrap_or(0);
        // If the machine shows no table at all, the default partition is assumed.
        let unlisted = if table.is_empty() { Self::DEFAULT } else { 0 };
        Self { index, value: table.get(usize::from(index)).copied().unwrap_or(unlisted) }
    }

    /// Whether the entry names no partition, so that every packet sent with it is dropped.
    pub fn is_empty(self) -> bool {
        self.value & !Self::FULL_MEMBER == 0
    }

    /// Whether every port accepts it. Two limited members of a partition cannot talk to each other.
    pub fn reaches_all(self) -> bool {
        self.value == Self::DEFAULT
    }
}

impl Default for PKey {
    fn default() -> Self {
        Self { index: 0, value: Self::DEFAULT }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_membership_of_the_default_partition_is_chosen_unless_an_index_is_given() {
        for (table, asked, index, value) in [
            (&[0x8001, 0x7FFF, 0xFFFF][..], None, 2, 0xFFFF),
            (&[0x8001, 0x7FFF, 0], None, 1, 0x7FFF),
            (&[0x8001, 0], None, 0, 0x8001),
            (&[0x8001, 0xFFFF], Some(0), 0, 0x8001),
            (&[0xFFFF], Some(9), 9, 0),
            (&[], None, 0, 0xFFFF),
        ] {
            assert_eq!(PKey::choose(table, asked), PKey { index, value }, "{table:x?}");
        }
    }
}
