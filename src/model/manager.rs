//! A subnet manager, as it describes itself in SMInfo.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Guid, Lid, PortId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ManagerState {
    Inactive,
    Discovering,
    Standby,
    Master,
    /// Its port says that a manager runs there, and that manager does not answer.
    Silent,
}

impl ManagerState {
    /// From SMInfo.SMState. A reserved code counts as inactive.
    pub fn from_code(code: u8) -> Self {
        let states = [Self::Inactive, Self::Discovering, Self::Standby, Self::Master];
        states.get(usize::from(code)).copied().unwrap_or(Self::Inactive)
    }
}

impl fmt::Display for ManagerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One subnet manager. The SM_Key of its SMInfo is a secret, and is deliberately not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubnetManager {
    /// On a switch it is port 0.
    pub port: PortId,
    /// The GUID of that port.
    pub guid: Guid,
    pub lid: Lid,
    pub subnet: u8,
    pub state: ManagerState,
    /// The higher one becomes master. `None` if it did not answer.
    pub priority: Option<u8>,
}

impl SubnetManager {
    pub fn is_master(&self) -> bool {
        self.state == ManagerState::Master
    }

    /// Such as `master, priority 9`.
    pub fn role(&self) -> String {
        let priority = self.priority.map(|it| format!(", priority {it}")).unwrap_or_default();
        format!("{}{priority}", self.state)
    }
}
