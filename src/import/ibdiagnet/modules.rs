//! The modules of a dump, from its `.cables` file or its table CABLE_INFO.

use rustc_hash::FxHashMap;

use super::sections::Sections;
use super::{Beside, Dump, NODE, PORT};
use crate::files::input;
use crate::model::text::count;
use crate::model::{Guid, Medium, Module, ModuleMonitor, PortNumber, Sensor, Width};

const DARK_DBM: f32 = -40.0;

/// Gives a value of a module by its name, which is in lower case and has no blanks.
type Values<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

/// The lines of the file about one port.
struct Block<'a> {
    place: (Guid, PortNumber),
    values: FxHashMap<String, &'a str>,
}

/// How many ports have light levels that cannot be used.
#[derive(Default)]
struct LeftOut {
    of_neighbour: usize,
    without_unit: usize,
}

pub fn read(sections: &Sections, beside: &Beside, dump: &mut Dump) {
    let (mut blocks, mut left_out) = (Vec::new(), LeftOut::default());
    let mut outcome = add_blocks(beside.cables, &mut blocks);
    if !dump.is_same_run("cables", beside.cables, !blocks.is_empty(), beside) {
        (blocks, outcome) = (Vec::new(), Ok(()));
    }
    for Block { place, values } in &blocks {
        outcome = outcome.and(add(dump, *place, &|name| values.get(name).copied(), &mut left_out));
    }
    dump.problems
        .extend(outcome.err().map(|why| format!("the .cables file was not read in full: {why}")));
    if blocks.is_empty() {
        sections.each_optional_row("CABLE_INFO", |row| {
            let place = (Guid(row.required(NODE)?), PortNumber(row.required(PORT)?));
            add(dump, place, &|name| row.text(&[name]), &mut left_out)
        });
    }
    if left_out.of_neighbour > 0 {
        let ports = count(left_out.of_neighbour, "port");
        dump.warnings.push(format!(
            "the light of {ports} was not judged, since the dump shows the lanes of another port in the same cage"
        ));
    }
    if left_out.without_unit > 0 {
        let ports = count(left_out.without_unit, "port");
        dump.problems.push(format!(
            "the light of {ports} was not judged, since the dump gives it without a unit; a .cables file beside it would have one"
        ));
    }
}

/// Each block begins with a line such as `Port=7 Lid=0x0006 GUID=0x0000000000200002 Port Name=...`.
fn add_blocks<'a>(text: &'a str, blocks: &mut Vec<Block<'a>>) -> Result<(), String> {
    let outcome = input::each_line(text, |number, line| {
        if line.starts_with("Port=") {
            let value = |key| line.split_whitespace().find_map(|word| word.strip_prefix(key));
            let port = value("Port=").and_then(|it| it.parse().ok()).map(PortNumber);
            let place = value("GUID=").and_then(Guid::parse).zip(port);
            let place = place.ok_or_else(|| format!("line {number} names no port"))?;
            blocks.push(Block { place, values: FxHashMap::default() });
        } else if let (Some(block), Some((name, value))) = (blocks.last_mut(), line.split_once(':'))
        {
            block.values.insert(name.to_lowercase().replace(' ', ""), value.trim());
        }
        Ok(())
    });
    outcome.map_err(|fault| fault.cause)
}

fn add(
    dump: &mut Dump,
    (guid, port): (Guid, PortNumber),
    values: &Values,
    left_out: &mut LeftOut,
) -> Result<(), String> {
    let Some(mut module) = identity(values) else { return Ok(()) };
    let node = dump.nodes.get(dump.owners.get(&guid).unwrap_or(&guid));
    // Only the ports of a switch are listed when they have no link.
    let Some((node, link)) = node.and_then(|node| Some((node, node.port(port)?.link))) else {
        return node.map(drop).ok_or_else(|| format!("the dump lacks the node {guid}"));
    };
    let number = |name: &str, unit: &str| {
        values(name)?.trim_end_matches(unit).trim().parse().ok().filter(|it: &f32| it.is_finite())
    };
    let limits = |name: &str, read: &dyn Fn(&str) -> Option<f32>| {
        let [low, high] = ["low", "high"].map(|side| read(&format!("{name}{side}thresh")));
        low.zip(high).map(<[f32; 2]>::from).filter(|[low, high]| low < high)
    };
    for (monitor, name, limit, unit, scale) in [
        (ModuleMonitor::Temperature, "temperature", "alarmtemperature", "C", 1.0),
        (ModuleMonitor::Supply, "supplyvoltagereporting", "alarmvoltage", "uV", 1e6),
    ] {
        let read = |name: &str| Some(number(name, unit)? / scale);
        // Passive copper measures nothing, and shows zeros.
        if let Some(value) = read(name).filter(|&value| value != 0.0) {
            module.sensors[monitor as usize] =
                Sensor { values: vec![value], limits: limits(limit, &read) };
        }
    }
    if module.medium == Medium::Optical && link.is_up() && values("rx1power").is_some_and(is_given)
    {
        let width = usize::from(link.width.and_then(Width::lanes).unwrap_or(4));
        let lanes =
            node.first_module_lane(node.device_id, port).map(|first| first + 1..=first + width);
        let lanes = lanes.filter(|lanes| values(&format!("rx{}power", lanes.end())).is_some());
        let has_unit = values("rx1power").is_some_and(|text| text.ends_with("dBm"));
        let power = |name: &str| dbm(values(name)?.rsplit(',').next()?.trim_end_matches("dBm"));
        let bias = |name: &str| number(name, "mA");
        // The limits of the bias are in units of 2 µA.
        let bias_limit = |name: &str| Some(bias(name)? / 500.0);
        match lanes {
            _ if !has_unit => left_out.without_unit += 1,
            None => left_out.of_neighbour += 1,
            Some(lanes) => {
                let sensor = |way: &str,
                              what: &str,
                              read: &dyn Fn(&str) -> Option<f32>,
                              limit: &dyn Fn(&str) -> Option<f32>| {
                    let values = lanes.clone().map(|lane| read(&format!("{way}{lane}{what}")));
                    let values = Option::from_iter(values).unwrap_or_default();
                    Sensor { values, limits: limits(&format!("{way}{what}"), limit) }
                };
                module.sensors[ModuleMonitor::RxPower as usize] =
                    sensor("rx", "power", &power, &power);
                module.sensors[ModuleMonitor::TxPower as usize] =
                    sensor("tx", "power", &power, &power);
                module.sensors[ModuleMonitor::Bias as usize] =
                    sensor("tx", "bias", &bias, &bias_limit);
            }
        }
    }
    dump.physical(guid, port)?.module = Some(module);
    Ok(())
}

fn is_given(text: &str) -> bool {
    !["", "N/A", "NA"].contains(&text)
}

/// `None` for an empty cage.
fn identity(values: &Values) -> Option<Module> {
    let text = |name| values(name).filter(|it| is_given(it)).map(str::to_owned);
    let kind = text("typedesc").or(text("type"))?.to_lowercase();
    let metres = text("length").and_then(|it| it.trim_end_matches('m').trim().parse().ok());
    let metres = metres.filter(|metres: &f32| metres.is_finite() && *metres > 0.0);
    let medium = if kind.contains("copper") { Medium::Copper } else { Medium::Optical };
    let [vendor, part_number, serial_number] =
        ["vendor", "pn", "sn"].map(|it| text(it).unwrap_or_default());
    // A module knows the length only of a fibre that is fixed to it.
    let is_separable = medium == Medium::Optical && metres.is_none();
    Some(Module {
        medium,
        is_separable,
        vendor,
        part_number,
        serial_number,
        metres,
        ..Module::default()
    })
}

/// `ibdiagnet` prints a signed 16-bit value as if it had no sign, so 65496 is -40 dBm.
fn dbm(text: &str) -> Option<f32> {
    let value: f32 = text.trim().parse().ok()?;
    let value = if value >= 32_768.0 { value - 65_536.0 } else { value };
    (-1000.0..=40.0).contains(&value).then_some(value.max(DARK_DBM))
}
