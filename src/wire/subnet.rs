//! The attributes that tell of a subnet as a whole: its managers, and how its switches forward.

use super::bits::{Bits, sized};
use super::{Malformed, SmpData};
use crate::model::{Guid, ManagerState};

const MANAGER_GUID: Bits = Bits(0, 64);
pub(super) const SM_KEY: Bits = Bits(64, 64);
const PRIORITY: Bits = Bits(160, 4);
const STATE: Bits = Bits(164, 4);

/// In NVIDIA's AdaptiveRoutingInfo: adaptive routing, and forwarding by hash with its service levels.
const IS_ADAPTIVE: Bits = Bits(31, 1);
const IS_HASHED: Bits = Bits(160, 1);
const HASHED_LEVELS: Bits = Bits(208, 16);
/// In NVIDIA's PrivateLFTInfo.
const PRIVATE_TABLES: Bits = Bits(24, 8);

/// How many LIDs a block of a forwarding table has. Each byte is the exit port for one.
pub const LIDS_IN_A_BLOCK: u16 = 64;
/// The exit port of a LID that has no route.
pub const NO_ROUTE: u8 = 255;

/// The SMInfo attribute, without the SM_Key that it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmInfo {
    pub guid: Guid,
    pub priority: u8,
    pub state: ManagerState,
}

impl SmInfo {
    pub fn parse(data: &[u8]) -> Result<Self, Malformed> {
        let data = sized::<21>(data)?;
        let state = ManagerState::from_code(STATE.get(data) as u8);
        Ok(Self { guid: Guid(MANAGER_GUID.get(data)), priority: PRIORITY.get(data) as u8, state })
    }

    pub fn emit(&self) -> SmpData {
        let mut data = [0; _];
        MANAGER_GUID.set(&mut data, self.guid.0);
        PRIORITY.set(&mut data, self.priority);
        STATE.set(&mut data, self.state as u8);
        data
    }
}

/// Whether AdaptiveRoutingInfo says that a switch may choose another exit than its table's.
pub fn is_adaptive(data: &[u8]) -> Result<bool, Malformed> {
    let data = sized::<28>(data)?;
    Ok(IS_ADAPTIVE.get(data) == 1 || IS_HASHED.get(data) == 1 && HASHED_LEVELS.get(data) != 0)
}

/// Whether PrivateLFTInfo says that a switch has other tables beside the usual one.
pub fn has_private_tables(data: &[u8]) -> Result<bool, Malformed> {
    Ok(PRIVATE_TABLES.get(sized::<4>(data)?) != 0)
}
