//! The registers that tell of a switch's fans, power supplies and serial number.
//!
//! No open source defines a supply's record. Its layout here is inferred from healthy switches.

use std::ops::Range;

use super::{Register, emit_text, field, text};
use crate::model::{Chassis, Fan, FanState, Supply, SupplyState};
use crate::wire::bits::Bits;

/// Each of these three has a bit for every tachometer, from bit 1.
const TACHOMETERS: Bits = field(0x04, 31, 16);
const TOO_SLOW: Bits = field(0x00, 31, 16);
const TOO_FAST: Bits = field(0x04, 31, 16);
const RPM: Bits = field(0x04, 15, 0);

/// The bytes at which the two supplies' records start. The fields below count from there.
const SUPPLIES: [usize; 2] = [0x00, 0x50];
const SUPPLY_WORD: Bits = field(0x00, 31, 0);
const PRESENCE: Bits = field(0x00, 31, 28);
const OUTPUT: Bits = field(0x00, 7, 4);
const HAS_WATTS: Bits = field(0x08, 31, 31);
const WATTS: Bits = field(0x08, 15, 0);
const SUPPLY_SERIAL_NUMBER: Range<usize> = 0x10..0x28;
const PRESENT: u64 = 5;
const OUTPUT_GOOD: u64 = 1;

const SERIAL_NUMBER: Range<usize> = 0x00..0x18;
const PART_NUMBER: Range<usize> = 0x20..0x34;

/// What can be asked about a chassis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChassisPage {
    Identity,
    Supplies,
    Fans,
    FanAlarms,
    /// With the number of the tachometer.
    FanSpeed(u8),
}

impl ChassisPage {
    /// Those that take no number, in the order in which they build on each other.
    pub const FIXED: [Self; 4] = [Self::Identity, Self::Supplies, Self::Fans, Self::FanAlarms];

    /// MSGI, MSPS, MFCR, FORE and MFSM.
    pub(super) fn register(self) -> u32 {
        match self {
            Self::Identity => 0x9021,
            Self::Supplies => 0x900D,
            Self::Fans => 0x9001,
            Self::FanAlarms => 0x9007,
            Self::FanSpeed(_) => 0x9003,
        }
    }

    /// Adds what the page says to `chassis`.
    pub fn parse(self, data: &Register, chassis: &mut Chassis) {
        let has = |mask: Bits, number: u8| mask.get(data) >> number & 1 == 1;
        match self {
            Self::Identity => {
                chassis.serial_number = text(&data[SERIAL_NUMBER]);
                chassis.part_number = text(&data[PART_NUMBER]);
            }
            Self::Supplies => {
                let supplies = SUPPLIES.into_iter().zip(1..);
                chassis.set_supplies(supplies.map(|(at, it)| supply(&data[at..], it)).collect());
            }
            Self::Fans => {
                let numbers = (1..16).filter(|&number| has(TACHOMETERS, number));
                chassis.fans = numbers.map(|number| Fan { number, ..Fan::default() }).collect();
            }
            Self::FanAlarms => {
                for fan in &mut chassis.fans {
                    fan.state = match [TOO_SLOW, TOO_FAST].map(|mask| has(mask, fan.number)) {
                        [true, _] => FanState::TooSlow,
                        [_, true] => FanState::TooFast,
                        _ => FanState::Good,
                    };
                }
            }
            Self::FanSpeed(number) => {
                let fans = chassis.fans.iter_mut().filter(|fan| fan.number == number);
                fans.for_each(|fan| fan.rpm = Some(RPM.get(data) as u16));
            }
        }
    }

    pub fn emit(self, chassis: &Chassis) -> Register {
        let mut data = [0; _];
        let mask = |state: Option<FanState>| {
            let fans = chassis.fans.iter().filter(|fan| state.is_none_or(|it| it == fan.state));
            fans.fold(0_u64, |mask, fan| mask | 1 << fan.number)
        };
        match self {
            Self::Identity => {
                emit_text(&chassis.serial_number, &mut data[SERIAL_NUMBER]);
                emit_text(&chassis.part_number, &mut data[PART_NUMBER]);
            }
            Self::Supplies => {
                for (at, supply) in SUPPLIES.into_iter().zip(&chassis.supplies) {
                    let record = &mut data[at..];
                    PRESENCE.set(record, u64::from(supply.state != SupplyState::Absent) * PRESENT);
                    OUTPUT.set(record, supply.state == SupplyState::Good);
                    HAS_WATTS.set(record, supply.watts.is_some());
                    WATTS.set(record, supply.watts.unwrap_or(0));
                }
            }
            Self::Fans => TACHOMETERS.set(&mut data, mask(None)),
            Self::FanAlarms => {
                TOO_SLOW.set(&mut data, mask(Some(FanState::TooSlow)));
                TOO_FAST.set(&mut data, mask(Some(FanState::TooFast)));
            }
            Self::FanSpeed(number) => {
                let fan = chassis.fans.iter().find(|fan| fan.number == number);
                RPM.set(&mut data, fan.and_then(|fan| fan.rpm).unwrap_or(0));
            }
        }
        data
    }
}

fn supply(record: &[u8], number: u8) -> Supply {
    Supply {
        number,
        state: match (PRESENCE.get(record), OUTPUT.get(record)) {
            (PRESENT, OUTPUT_GOOD) => SupplyState::Good,
            (PRESENT, _) => SupplyState::Dead,
            _ => SupplyState::Absent,
        },
        watts: (HAS_WATTS.get(record) == 1).then(|| WATTS.get(record) as u16),
        serial_number: Some(text(&record[SUPPLY_SERIAL_NUMBER])).filter(|it| !it.is_empty()),
        word: Some(SUPPLY_WORD.get(record) as u32),
    }
}
