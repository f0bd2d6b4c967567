//! The one table of physical-layer values, from which limits and every report follow.

use std::fmt;

use super::{ErrorStage, ModuleMonitor};

/// Where a gauge's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaugeSource {
    Rate(ErrorStage),
    Errors(ErrorStage),
    FecMargin,
    Module(ModuleMonitor),
    ChipTemperature,
    Uptime,
}

/// Which way a limit on a gauge holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    AtMost,
    AtLeast,
}

pub struct GaugeSpec {
    /// In thresholds and as a CSV column.
    pub name: &'static str,
    /// After `ibsweep_port_` or `ibsweep_node_`.
    pub metric: &'static str,
    pub unit: &'static str,
    pub meaning: &'static str,
    pub source: GaugeSource,
    /// `None` if it can have no limit.
    pub bound: Option<Bound>,
}

macro_rules! gauges {
    ($($id:ident $name:literal $metric:literal $unit:literal $bound:expr, $source:expr, $meaning:literal;)*) => {
        /// A value of the physical layer.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Gauge { $(#[doc = $meaning] $id),* }

        impl Gauge {
            /// In the order in which reports list them.
            pub const ALL: &[Self] = &[$(Self::$id),*];

            pub(crate) fn spec(self) -> GaugeSpec {
                use {Bound::*, ErrorStage::*, GaugeSource::*};
                match self {$(
                    Self::$id => GaugeSpec {
                        name: $name, metric: $metric, unit: $unit, meaning: $meaning, source: $source, bound: $bound,
                    },
                )*}
            }
        }
    };
}

gauges! {
    RawBer "RawBER" "raw_bit_error_ratio" "" Some(AtMost), Rate(Raw), "Bit error rate before error correction";
    EffectiveBer "EffectiveBER" "effective_bit_error_ratio" "" Some(AtMost), Rate(Effective), "Bit error rate after error correction";
    SymbolBer "SymbolBER" "symbol_bit_error_ratio" "" Some(AtMost), Rate(Symbol), "Bit error rate after error correction and retransmission";
    RawErrors "RawErrors" "phy_raw_errors_total" "" None, Errors(Raw), "Errors before error correction, by lane";
    EffectiveErrors "EffectiveErrors" "phy_effective_errors_total" "" None, Errors(Effective), "Errors after error correction";
    PhySymbolErrors "PhySymbolErrors" "phy_symbol_errors_total" "" None, Errors(Symbol), "Errors after error correction and retransmission";
    FecMargin "FECMargin" "fec_margin_symbols" " symbols" Some(AtLeast), FecMargin, "How many more symbols of the worst codeword could have been corrected";
    ModuleTemperature "ModuleTemperature" "module_temperature_celsius" " C" Some(AtMost), Module(ModuleMonitor::Temperature), "The temperature of the module";
    ModuleVoltage "ModuleVoltage" "module_supply_volts" " V" Some(AtLeast), Module(ModuleMonitor::Supply), "The supply voltage of the module";
    RxPower "RxPower" "module_receive_dbm" " dBm" Some(AtLeast), Module(ModuleMonitor::RxPower), "The received optical power, by lane";
    TxPower "TxPower" "module_transmit_dbm" " dBm" Some(AtLeast), Module(ModuleMonitor::TxPower), "The transmitted optical power, by lane";
    TxBias "TxBias" "module_bias_amperes" " mA" Some(AtMost), Module(ModuleMonitor::Bias), "The laser's bias current, by lane";
    ChipTemperature "ChipTemperature" "chip_temperature_celsius" " C" Some(AtMost), ChipTemperature, "The temperature of the node's chip";
    Uptime "Uptime" "uptime_seconds" " s" None, Uptime, "The time since the node's firmware started";
}

impl Gauge {
    /// As thresholds and reports spell it.
    pub fn name(self) -> &'static str {
        self.spec().name
    }

    /// In any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|gauge| gauge.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_by_lane(self) -> bool {
        matches!(self, Self::RawErrors | Self::RxPower | Self::TxPower | Self::TxBias)
    }

    pub(crate) fn is_of_node(self) -> bool {
        matches!(self, Self::ChipTemperature | Self::Uptime)
    }

    /// One value without its unit, with as many digits as mean something.
    pub(crate) fn number(self, value: f64) -> String {
        match self.spec().source {
            GaugeSource::Rate(_) if value > 0.0 => format!("{value:.1e}"),
            GaugeSource::Module(_) | GaugeSource::ChipTemperature => {
                ((value * 100.0).round() / 100.0).to_string()
            }
            _ => format!("{value:.0}"),
        }
    }

    /// Values with their unit, such as `1, -9, 0.5, 2 dBm`.
    pub(crate) fn text(self, values: &[f64]) -> String {
        let numbers = Vec::from_iter(values.iter().map(|&value| self.number(value)));
        numbers.join(", ") + self.spec().unit
    }
}

impl fmt::Display for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
