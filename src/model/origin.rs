//! The local ports that a scan was made from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Lid;
use super::text::printable;

/// A port of this machine, such as `mlx5_0 port 1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortName {
    pub device: String,
    #[serde(rename = "port")]
    pub number: u8,
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", printable(&self.device), self.number)
    }
}

/// Where a scan entered one subnet, or one plane of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScanOrigin {
    pub host: String,
    pub port: PortName,
    pub lid: Lid,
    pub sm_lid: Lid,
}
