//! What a node says of itself: GeneralInfo, and the register MTMP.

use std::ops::Range;
use std::time::Duration;

use super::{Register, emit_text, field, text};
use crate::model::Firmware;
use crate::wire::bits::Bits;

const DEVICE_ID: Bits = field(0x00, 15, 0);
const PROCESS: Bits = field(0x04, 15, 11);
const UPTIME: Bits = field(0x1C, 31, 0);
/// The first of the three parts of each version. The old version counts only if the new one is all 0.
const OLD_VERSION: Bits = field(0x20, 23, 16);
const VERSION: Bits = field(0x44, 31, 0);
const PSID: Range<usize> = 0x30..0x40;
/// Capability bits 20 and 34.
const HAS_REGISTERS: Bits = field(0x80, 20, 20);
const HAS_EFFECTIVE_ERRORS: Bits = field(0x84, 2, 2);
/// The codes of [`PROCESS`], with their nanometres.
const PROCESSES: [(u64, u8); 3] = [(3, 16), (4, 7), (5, 5)];

/// In eighths of a degree.
const TEMPERATURE: Bits = field(0x04, 15, 0);
const ALARM_ABOVE: Bits = field(0x0C, 15, 0);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GeneralInfo {
    pub device_id: u16,
    pub firmware: Firmware,
    pub has_registers: bool,
    pub has_effective_errors: bool,
}

impl GeneralInfo {
    pub fn parse(data: &Register) -> Self {
        let [new, old] =
            [VERSION, OLD_VERSION].map(|first| [0, 1, 2].map(|it| first.nth(it).get(data)));
        let [major, minor, build] = if new == [0; 3] { old } else { new };
        let process = PROCESSES.iter().find(|(code, _)| *code == PROCESS.get(data));
        Self {
            device_id: DEVICE_ID.get(data) as u16,
            firmware: Firmware {
                version: format!("{major}.{minor}.{build:04}"),
                psid: text(&data[PSID]),
                uptime: Some(Duration::from_secs(UPTIME.get(data))),
                nanometres: process.map(|(_, nanometres)| *nanometres),
                ..Firmware::default()
            },
            has_registers: HAS_REGISTERS.get(data) == 1,
            has_effective_errors: HAS_EFFECTIVE_ERRORS.get(data) == 1,
        }
    }

    pub fn emit(&self) -> Register {
        let (mut data, firmware) = ([0; _], &self.firmware);
        DEVICE_ID.set(&mut data, self.device_id);
        let process = PROCESSES.iter().find(|(_, it)| Some(*it) == firmware.nanometres);
        PROCESS.set(&mut data, process.map_or(0, |(code, _)| *code));
        UPTIME.set(&mut data, firmware.uptime.unwrap_or_default().as_secs());
        for (index, part) in firmware.version.split('.').take(3).enumerate() {
            VERSION.nth(index).set(&mut data, part.parse::<u32>().unwrap_or(0));
        }
        emit_text(&firmware.psid, &mut data[PSID]);
        HAS_REGISTERS.set(&mut data, self.has_registers);
        HAS_EFFECTIVE_ERRORS.set(&mut data, self.has_effective_errors);
        data
    }
}

/// Fills in the chip's temperature and its limit. A chip that has no limit gives 0.
pub fn parse_temperature(data: &Register, firmware: &mut Firmware) {
    let [now, limit] = [TEMPERATURE, ALARM_ABOVE].map(|it| f32::from(it.get(data) as i16) / 8.0);
    (firmware.celsius, firmware.celsius_limit) = (Some(now), Some(limit).filter(|&it| it > 0.0));
}

pub fn emit_temperature(celsius: f32, limit: f32) -> Register {
    let mut data = [0; _];
    TEMPERATURE.set(&mut data, (celsius * 8.0) as i16 as u16);
    ALARM_ABOVE.set(&mut data, (limit * 8.0) as i16 as u16);
    data
}
