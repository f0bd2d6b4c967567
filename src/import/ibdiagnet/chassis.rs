//! The temperatures, fans and power supplies in a dump.

use std::sync::Arc;

use super::sections::{Row, Sections};
use super::{Dump, NODE};
use crate::model::{Chassis, Fan, FanState, Firmware, Supply, SupplyState};

pub fn read(sections: &Sections, dump: &mut Dump) {
    sections.each_optional_row("TEMP_SENSING", |row| {
        // A chip below freezing has a negative value, which is of no interest.
        let celsius = row.number::<u8>(&["currenttemperature"]).unwrap_or_default();
        if let Some(celsius) = celsius {
            firmware(dump, row)?.celsius = Some(celsius.into());
        }
        Ok(())
    });
    sections.each_optional_row("FANS_SPEED", |row| {
        let (number, rpm) = (row.required(&["sensorindex"])?, row.number(&["fanspeed"])?);
        chassis(dump, row)?.fans.push(Fan { number, state: FanState::Good, rpm });
        Ok(())
    });
    sections.each_optional_row("FANS_THRESHOLDS", |row| add_limits(row, chassis(dump, row)?));
    sections.each_optional_row("FANS_ALERT", |row| {
        let alerts = [row.number::<u64>(&["fansunderlimit"])?, row.number(&["fansoverlimit"])?];
        // It is not known whether these are counts or masks, so they cannot name a fan.
        if alerts.iter().any(|&it| it > Some(0))
            && chassis(dump, row)?.fans.iter().all(Fan::is_good)
        {
            let name = dump.node(row, NODE)?.label();
            dump.problems.push(format!(
                "the dump has a fan alert for {name}, and does not show which fan is at fault"
            ));
        }
        Ok(())
    });
    sections.each_optional_row("POWER_SUPPLIES", |row| {
        let supply = supply(row)?;
        chassis(dump, row)?.supplies.push(supply);
        Ok(())
    });
    let firmwares = dump.nodes.values_mut().filter_map(|node| node.firmware.as_mut());
    for chassis in firmwares.filter_map(|firmware| Arc::make_mut(firmware).chassis.as_mut()) {
        // The dump may count supplies from 0.
        let offset = u8::from(chassis.supplies.iter().any(|supply| supply.number == 0));
        let supplies = chassis.supplies.drain(..);
        let supplies =
            supplies.map(|it| Supply { number: it.number.saturating_add(offset), ..it }).collect();
        chassis.set_supplies(supplies);
    }
}

fn firmware<'a>(dump: &'a mut Dump, row: &Row) -> Result<&'a mut Firmware, String> {
    let blank = Firmware { read_at: dump.started, ..Firmware::default() };
    Ok(Arc::make_mut(dump.node(row, NODE)?.firmware.get_or_insert_with(|| blank.into())))
}

fn chassis<'a>(dump: &'a mut Dump, row: &Row) -> Result<&'a mut Chassis, String> {
    Ok(firmware(dump, row)?.chassis.get_or_insert_default())
}

fn add_limits(row: &Row, chassis: &mut Chassis) -> Result<(), String> {
    let number = row.number::<u8>(&["sensorindex"])?;
    let (least, most) = (row.number::<u16>(&["minspeed"])?, row.number::<u16>(&["maxspeed"])?);
    for fan in chassis.fans.iter_mut().filter(|fan| number.is_none_or(|it| it == fan.number)) {
        if fan.rpm.is_some() && fan.rpm < least {
            fan.state = FanState::TooSlow;
        } else if most > Some(0) && fan.rpm > most {
            fan.state = FanState::TooFast;
        }
    }
    Ok(())
}

fn supply(row: &Row) -> Result<Supply, String> {
    let word = |heading| row.text(&[heading]).unwrap_or_default().to_lowercase();
    let is_bad = |heading| !["", "ok", "n/a", "na"].contains(&&*word(heading));
    let state = match &*word("ispresent") {
        "no" => SupplyState::Absent,
        "yes" if is_bad("dcstate") => SupplyState::Dead,
        "yes" if ["alertstate", "fanstate", "temperaturestate"].into_iter().any(is_bad) => {
            SupplyState::Alarm
        }
        "yes" => SupplyState::Good,
        _ => return Err("the column ispresent says neither yes nor no".to_owned()),
    };
    Ok(Supply { number: row.required(&["psuindex"])?, state, ..Supply::default() })
}
