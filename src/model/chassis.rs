//! What a switch tells of its chassis: its serial number, its fans and its power supplies.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// A managed or a liquid-cooled switch may list no fans and no supplies. Its texts are untrusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chassis {
    pub serial_number: String,
    pub part_number: String,
    pub fans: Vec<Fan>,
    pub supplies: Vec<Supply>,
}

/// One rotor. A fan unit may have two.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fan {
    /// The number of its tachometer, from 1.
    pub number: u8,
    pub state: FanState,
    pub rpm: Option<u16>,
}

/// How a fan's speed compares with the switch's own limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FanState {
    #[default]
    Good,
    TooSlow,
    TooFast,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Supply {
    /// From 1.
    pub number: u8,
    pub state: SupplyState,
    pub watts: Option<u16>,
    pub serial_number: Option<String>,
    /// The first 32-bit word of the supply's record. NVIDIA has not published the layout, so reports show it
    /// raw.
    pub word: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SupplyState {
    #[default]
    Good,
    /// It is there, and gives no power.
    Dead,
    Absent,
    /// It gives power, and reports a fault of its own, such as of its fan.
    Alarm,
}

impl Fan {
    pub fn is_good(&self) -> bool {
        self.state == FanState::Good && self.rpm != Some(0)
    }
}

impl Chassis {
    /// Takes the supplies that a switch lists. Some healthy switches call all of theirs absent,
    /// which means only that they do not report them.
    pub fn set_supplies(&mut self, mut supplies: Vec<Supply>) {
        if supplies.iter().all(|supply| supply.state == SupplyState::Absent) {
            supplies.clear();
        }
        self.supplies = supplies;
    }
}
