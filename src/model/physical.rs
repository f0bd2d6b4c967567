//! The physical layer, as NVIDIA's devices tell of it: firmware, bit errors and modules.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Chassis, DownReason, Fec, LinkStatus};

/// What a node says of itself. Its texts are untrusted, and the store keeps its fields by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Firmware {
    /// Such as `31.2012.1024`.
    pub version: String,
    /// Names the board and its configuration. Only devices with one PSID take the same firmware.
    pub psid: String,
    pub uptime: Option<Duration>,
    pub read_at: Timestamp,
    /// The chip's temperature, and the one above which it raises its own alarm.
    pub celsius: Option<f32>,
    pub celsius_limit: Option<f32>,
    pub chassis: Option<Chassis>,
    /// The chip's manufacturing process, on which the published limits depend.
    pub nanometres: Option<u8>,
}

/// All that was read of one port's physical layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Physical {
    /// Of a port with a link.
    pub phy: Option<Phy>,
    pub module: Option<Module>,
    /// Why a port that has a module has no link, or what is wrong with the link that it has.
    pub status: Option<LinkStatus>,
}

/// The receiving side of a link.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phy {
    pub fec: Option<Fec>,
    /// Since the device's counters were last cleared.
    pub errors: BitErrors,
    /// The device's own bit error rates for the same time, by [`ErrorStage`]. They have one significant
    /// digit.
    pub rates: [Option<f32>; 3],
    /// The fewest corrected symbols that each bin of the histogram stands for. Empty if bin n is for n.
    pub bins: Vec<u8>,
    pub down_reason: Option<DownReason>,
    /// The lanes of the module that the port sends and receives on, if the device had to be asked
    /// for them. They stay the same while the link is up.
    pub module_lanes: Option<Vec<[u8; 2]>>,
}

/// Where in the receiver errors are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorStage {
    /// Before error correction. These errors lose no data, but show how much margin the link has.
    Raw,
    /// After error correction, and before retransmission.
    Effective,
    /// After both. These lose packets.
    Symbol,
}

/// What a receiver counted in some time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BitErrors {
    pub window: Duration,
    /// 0 if it is not known.
    pub bits: u64,
    /// By lane.
    pub raw: Vec<u64>,
    pub effective: Option<u64>,
    pub symbol: Option<u64>,
    /// Codewords, by how many of their symbols were corrected.
    pub histogram: Vec<u64>,
}

impl BitErrors {
    pub fn count(&self, stage: ErrorStage) -> Option<u64> {
        match stage {
            ErrorStage::Raw => self.raw.iter().copied().reduce(u64::saturating_add),
            ErrorStage::Effective => self.effective,
            ErrorStage::Symbol => self.symbol,
        }
    }

    /// What was counted after `earlier`, which is all of it if the counters were cleared meanwhile.
    pub fn since(&self, earlier: &Self) -> Self {
        let each = |now: &[u64], before: &[u64]| -> Option<Vec<u64>> {
            let before = before.iter().copied().chain(std::iter::repeat(0));
            now.iter().zip(before).map(|(now, before)| now.checked_sub(before)).collect()
        };
        let one = |now: Option<u64>, before: Option<u64>| match now {
            Some(now) => now.checked_sub(before.unwrap_or(0)).map(Some),
            None => Some(None),
        };
        let rise = || {
            Some(Self {
                window: self.window.checked_sub(earlier.window)?,
                bits: self.bits.checked_sub(earlier.bits)?,
                raw: each(&self.raw, &earlier.raw)?,
                effective: one(self.effective, earlier.effective)?,
                symbol: one(self.symbol, earlier.symbol)?,
                histogram: each(&self.histogram, &earlier.histogram)?,
            })
        };
        rise().unwrap_or_else(|| self.clone())
    }
}

/// What carries the signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Medium {
    /// Optical modules, or an active optical cable.
    Optical,
    /// A passive or an active copper cable.
    Copper,
    /// The cage is empty.
    #[default]
    Unplugged,
}

impl std::fmt::Display for Medium {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A transceiver, or one end of a cable. Its texts are untrusted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub medium: Medium,
    /// Whether the fibre can be taken out of it.
    pub is_separable: bool,
    pub vendor: String,
    pub part_number: String,
    pub serial_number: String,
    pub metres: Option<f32>,
    /// By [`ModuleMonitor`].
    pub sensors: [Sensor; 5],
}

/// What a module measures of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleMonitor {
    /// In °C.
    Temperature,
    /// In volts.
    Supply,
    /// In dBm, where -40 is dark.
    RxPower,
    TxPower,
    /// In mA.
    Bias,
}

/// The readings of one [`ModuleMonitor`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sensor {
    /// One for the module, or one for each lane of this port. Empty if it is not measured.
    pub values: Vec<f32>,
    /// The module's own alarm limits, low and high.
    pub limits: Option<[f32; 2]>,
}

impl Module {
    pub fn sensor(&self, monitor: ModuleMonitor) -> &Sensor {
        &self.sensors[monitor as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_start_anew_after_a_clear() {
        let errors = |seconds, symbol| BitErrors {
            window: Duration::from_secs(seconds),
            symbol: Some(symbol),
            ..BitErrors::default()
        };
        assert_eq!(errors(70, 9).since(&errors(60, 5)), errors(10, 4));
        assert_eq!(errors(50, 9).since(&errors(60, 5)), errors(50, 9));
        assert_eq!(errors(70, 4).since(&errors(60, 5)), errors(70, 4));
    }
}
