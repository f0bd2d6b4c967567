//! The records of the physical layer, and the way to them and back.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::values::{Name, Seconds};
use crate::model::{BitErrors, DownReason, Fec, LinkStatus, Medium, Module, Phy, Sensor};

/// More lanes or bins than this are not read.
const MOST_ITEMS: usize = 32;

/// The record of a port's physical layer. When it is used for `deltas`, only the counts are filled in.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PhyRecord {
    fec: Option<String>,
    fec_code: Option<u16>,
    seconds: Seconds,
    bits: Option<u64>,
    raw_ber: Option<f32>,
    effective_ber: Option<f32>,
    symbol_ber: Option<f32>,
    raw_errors: Option<Vec<u64>>,
    effective_errors: Option<u64>,
    symbol_errors: Option<u64>,
    histogram: Option<Vec<u64>>,
    bins: Option<Vec<u8>>,
    down_reason: Option<String>,
    down_reason_code: Option<u8>,
    module_lanes: Option<Vec<[u8; 2]>>,
    deltas: Option<Box<PhyRecord>>,
}

impl PhyRecord {
    pub fn new(phy: &Phy, rise: Option<&BitErrors>) -> Self {
        let [raw_ber, effective_ber, symbol_ber] = phy.rates;
        Self {
            fec: phy.fec.map(|fec| fec.to_string()),
            fec_code: phy.fec.map(|fec| fec.0),
            raw_ber,
            effective_ber,
            symbol_ber,
            bins: unless_empty(&phy.bins),
            down_reason: phy.down_reason.map(|reason| reason.to_string()),
            down_reason_code: phy.down_reason.map(|reason| reason.0),
            module_lanes: phy.module_lanes.clone(),
            deltas: rise.map(|rise| Self::of_counts(rise).into()),
            ..Self::of_counts(&phy.errors)
        }
    }

    fn of_counts(errors: &BitErrors) -> Self {
        Self {
            seconds: Seconds(errors.window),
            bits: Some(errors.bits).filter(|&bits| bits > 0),
            raw_errors: unless_empty(&errors.raw),
            effective_errors: errors.effective,
            symbol_errors: errors.symbol,
            histogram: unless_empty(&errors.histogram),
            ..Self::default()
        }
    }

    pub fn phy(&self) -> Phy {
        Phy {
            fec: self.fec_code.map(Fec).or_else(|| Fec::from_name(self.fec.as_ref()?)),
            errors: self.counts(),
            rates: [self.raw_ber, self.effective_ber, self.symbol_ber],
            bins: bounded(&self.bins),
            down_reason: self.down_reason_code.map(DownReason),
            module_lanes: self.module_lanes.is_some().then(|| bounded(&self.module_lanes)),
        }
    }

    pub fn rise(&self) -> Option<BitErrors> {
        Some(self.deltas.as_ref()?.counts())
    }

    fn counts(&self) -> BitErrors {
        BitErrors {
            window: self.seconds.0,
            bits: self.bits.unwrap_or(0),
            raw: bounded(&self.raw_errors),
            effective: self.effective_errors,
            symbol: self.symbol_errors,
            histogram: bounded(&self.histogram),
        }
    }
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModuleRecord {
    medium: Option<Name<Medium>>,
    separable: Option<bool>,
    vendor: Option<String>,
    part_number: Option<String>,
    serial_number: Option<String>,
    metres: Option<f32>,
    celsius: Option<f32>,
    volts: Option<f32>,
    rx_dbm: Option<Vec<f32>>,
    tx_dbm: Option<Vec<f32>>,
    bias_ma: Option<Vec<f32>>,
    limits: Option<LimitsRecord>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct LimitsRecord {
    celsius: Option<[f32; 2]>,
    volts: Option<[f32; 2]>,
    rx_dbm: Option<[f32; 2]>,
    tx_dbm: Option<[f32; 2]>,
    bias_ma: Option<[f32; 2]>,
}

impl ModuleRecord {
    pub fn new(module: &Module) -> Self {
        let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let [celsius, volts, rx_dbm, tx_dbm, bias_ma] =
            module.sensors.each_ref().map(|it| it.limits);
        let limits = LimitsRecord { celsius, volts, rx_dbm, tx_dbm, bias_ma };
        let [celsius, volts, rx_dbm, tx_dbm, bias_ma] =
            module.sensors.each_ref().map(|it| unless_empty(&it.values));
        Self {
            medium: Some(module.medium.into()),
            separable: (module.medium == Medium::Optical).then_some(module.is_separable),
            vendor: text(&module.vendor),
            part_number: text(&module.part_number),
            serial_number: text(&module.serial_number),
            metres: module.metres,
            celsius: celsius.map(|values| values[0]),
            volts: volts.map(|values| values[0]),
            rx_dbm,
            tx_dbm,
            bias_ma,
            limits: Some(limits).filter(|limits| *limits != LimitsRecord::default()),
        }
    }

    /// `None` if its medium is from a later release.
    pub fn module(self) -> Option<Module> {
        let (medium, limits) = (self.medium?.0?, self.limits.unwrap_or_default());
        let sensors = [
            (self.celsius.map(|it| vec![it]), limits.celsius),
            (self.volts.map(|it| vec![it]), limits.volts),
            (self.rx_dbm, limits.rx_dbm),
            (self.tx_dbm, limits.tx_dbm),
            (self.bias_ma, limits.bias_ma),
        ];
        Some(Module {
            medium,
            is_separable: self.separable.unwrap_or(medium == Medium::Optical),
            vendor: self.vendor.unwrap_or_default(),
            part_number: self.part_number.unwrap_or_default(),
            serial_number: self.serial_number.unwrap_or_default(),
            metres: self.metres,
            sensors: sensors.map(|(values, limits)| Sensor { values: bounded(&values), limits }),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusRecord {
    code: u16,
    meaning: String,
    advice: String,
}

impl StatusRecord {
    pub fn new(status: &LinkStatus) -> Self {
        Self { code: status.code, meaning: status.meaning(), advice: status.advice.clone() }
    }

    pub fn status(self) -> LinkStatus {
        LinkStatus { code: self.code, advice: self.advice }
    }
}

fn unless_empty<T: Clone>(items: &[T]) -> Option<Vec<T>> {
    (!items.is_empty()).then(|| items.to_vec())
}

fn bounded<T: Clone>(items: &Option<Vec<T>>) -> Vec<T> {
    items.iter().flatten().take(MOST_ITEMS).cloned().collect()
}
