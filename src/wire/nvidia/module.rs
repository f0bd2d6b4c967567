//! The module page of the register PDDR.

use std::ops::Range;

use super::{Register, emit_text, field, text};
use crate::model::{Medium, Module, ModuleMonitor, Sensor};
use crate::wire::bits::Bits;

const TECHNOLOGY: Bits = field(0x08, 31, 24);
const TYPE: Bits = field(0x0C, 31, 28);
const LENGTH: Bits = field(0x0C, 23, 16);
const FORM: Bits = field(0x0C, 15, 8);
const VENDOR: Range<usize> = 0x1C..0x2C;
const PART_NUMBER: Range<usize> = 0x2C..0x3C;
const SERIAL_NUMBER: Range<usize> = 0x44..0x54;
/// The unit of the bias current is 2 µA times two to the power of this field.
const BIAS_SCALE: Bits = field(0xA0, 11, 10);
const MONITORS_PRESENT: Bits = field(0xA4, 12, 8);
const LANES: usize = 8;

const ACTIVE_CABLE: u64 = 1;
const SEPARABLE_OPTICS: u64 = 2;
const PASSIVE_COPPER: u64 = 3;
const UNPLUGGED: u64 = 4;
const FIRST_CO_PACKAGED: u64 = 6;
const LAST_CO_PACKAGED: u64 = 8;
/// The power that firmware reports for a dark lane. Anything lower is raised to it.
const DARK_DBM: f32 = -40.0;

/// Each monitor, its first value, the word with its high and its low limit, and its bit in [`MONITORS_PRESENT`].
const MONITORS: [(ModuleMonitor, Bits, usize, u8); 5] = [
    (ModuleMonitor::Temperature, field(0x54, 31, 16), 0x88, 0),
    (ModuleMonitor::Supply, field(0x54, 15, 0), 0x8C, 1),
    (ModuleMonitor::RxPower, field(0x58, 31, 16), 0x90, 3),
    (ModuleMonitor::TxPower, field(0x68, 31, 16), 0x94, 2),
    (ModuleMonitor::Bias, field(0x78, 31, 16), 0x98, 4),
];

/// The low and the high limit in this word.
fn limits(word: usize) -> [Bits; 2] {
    [field(word, 15, 0), field(word, 31, 16)]
}

/// `lanes` are the module's lanes that this port sends and receives on, since both ports of a
/// twin-port module answer for all of it. `None` if the firmware does not know what is there.
pub fn parse_module(data: &Register, lanes: &[[u8; 2]]) -> Option<Module> {
    // These form factors follow CMIS, which codes technology and length differently from SFF-8636.
    let is_cmis = matches!(FORM.get(data), 5..=8 | 10);
    let is_copper = match TECHNOLOGY.get(data) {
        technology if is_cmis => matches!(technology, 0x0A..=0x0F | 0x12..=0x14),
        technology => technology >> 4 >= 0x0A,
    };
    let medium = match TYPE.get(data) {
        UNPLUGGED => return Some(Module::default()),
        PASSIVE_COPPER => Medium::Copper,
        ACTIVE_CABLE if is_copper => Medium::Copper,
        ACTIVE_CABLE | SEPARABLE_OPTICS | FIRST_CO_PACKAGED..=LAST_CO_PACKAGED => Medium::Optical,
        _ => return None,
    };
    let metres = match LENGTH.get(data) {
        length if is_cmis => {
            (length & 0x3F) as f32 * [1.0, 10.0, 100.0, 1000.0][length as usize >> 6] / 10.0
        }
        length => length as f32,
    };
    Some(Module {
        medium,
        is_separable: medium == Medium::Optical && TYPE.get(data) != ACTIVE_CABLE,
        vendor: text(&data[VENDOR]),
        part_number: text(&data[PART_NUMBER]),
        serial_number: text(&data[SERIAL_NUMBER]),
        metres: Some(metres).filter(|&metres| metres > 0.0),
        sensors: MONITORS.map(|monitor| sensor(data, monitor, medium, lanes)),
    })
}

fn sensor(
    data: &Register,
    monitor: (ModuleMonitor, Bits, usize, u8),
    medium: Medium,
    lanes: &[[u8; 2]],
) -> Sensor {
    let (monitor, first, word, bit) = monitor;
    // Old firmware answers in whole dBm even when asked for microwatts. The receiver's limits show
    // that, since these values would be absurdly low or high in microwatts.
    let [low, high] =
        limits(MONITORS[ModuleMonitor::RxPower as usize].2).map(|it| it.get(data) as i16);
    let is_in_dbm = (1..=40).contains(&high) || (-255..0).contains(&low);
    let convert = |place: Bits| {
        let (signed, unsigned) = (f32::from(place.get(data) as i16), place.get(data) as f32);
        match monitor {
            ModuleMonitor::Temperature => signed / 256.0,
            ModuleMonitor::Supply => unsigned / 10_000.0,
            ModuleMonitor::Bias => unsigned * f32::from(2_u8 << BIAS_SCALE.get(data)) / 1000.0,
            _ if is_in_dbm => signed,
            _ => (((unsigned / 1000.0).log10() * 1000.0).round() / 100.0).max(DARK_DBM),
        }
    };
    let places = match monitor {
        ModuleMonitor::Temperature | ModuleMonitor::Supply => vec![0],
        _ if medium == Medium::Copper => Vec::new(),
        _ => lanes
            .iter()
            .map(|lane| usize::from(lane[usize::from(monitor == ModuleMonitor::RxPower)]))
            .collect(),
    };
    // Passive copper, and a module that lacks this monitor, give zeros for it and for its limits.
    let has_limits = limits(word).iter().any(|limit| limit.get(data) != 0);
    let is_present = match MONITORS_PRESENT.get(data) {
        0 => has_limits,
        present => present >> bit & 1 == 1,
    };
    if !is_present || places.is_empty() || places.iter().any(|&lane| lane >= LANES) {
        return Sensor::default();
    }
    let limits = Some(limits(word).map(convert)).filter(|[low, high]| has_limits && low < high);
    Sensor { values: places.into_iter().map(|lane| convert(first.nth(lane))).collect(), limits }
}

/// The page in microwatts, with the port's lanes first.
pub fn emit_module(module: &Module) -> Register {
    let mut data = [0; _];
    let kind = match module.medium {
        Medium::Unplugged => UNPLUGGED,
        Medium::Copper => PASSIVE_COPPER,
        Medium::Optical if module.is_separable => SEPARABLE_OPTICS,
        Medium::Optical => ACTIVE_CABLE,
    };
    TYPE.set(&mut data, kind);
    LENGTH.set(&mut data, module.metres.unwrap_or(0.0) as u8);
    emit_text(&module.vendor, &mut data[VENDOR]);
    emit_text(&module.part_number, &mut data[PART_NUMBER]);
    emit_text(&module.serial_number, &mut data[SERIAL_NUMBER]);
    for (monitor, first, word, _) in MONITORS {
        let Sensor { values, limits: bounds } = module.sensor(monitor);
        let values = (0..LANES).map(|lane| first.nth(lane)).zip(values);
        for (place, value) in values.chain(limits(word).into_iter().zip(bounds.iter().flatten())) {
            let units = match monitor {
                ModuleMonitor::Temperature => value * 256.0,
                ModuleMonitor::Supply => value * 10_000.0,
                ModuleMonitor::Bias => value * 500.0,
                ModuleMonitor::RxPower | ModuleMonitor::TxPower => {
                    10_f32.powf(value / 10.0) * 1000.0
                }
            };
            place.set(&mut data, units.round() as i32 as u16);
        }
    }
    data
}
