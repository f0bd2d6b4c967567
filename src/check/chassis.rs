//! Findings about a node's chassis: a chip that is too hot, a stopped fan, a dead power supply.

use std::collections::BTreeMap;

use super::{Checked, Finding, Kind, Severity};
use crate::model::{
    Chassis, Fan, FanState, Firmware, Gauge, Node, PortId, PortNumber, Scan, Supply, SupplyState,
    Topic,
};

/// What one check concludes.
struct Fault {
    severity: Severity,
    topic: Topic,
    summary: String,
    cause: &'static str,
    action: &'static str,
}

pub fn findings(checked: &Checked) -> Vec<Finding> {
    let mut findings = Vec::new();
    let usual_fans = usual_fans(&checked.scan);
    for node in &checked.scan.nodes {
        let Some(firmware) = node.firmware.as_deref() else { continue };
        let Some(port) = node.ports.iter().find(|port| port.is_judged()) else { continue };
        let limit = checked.view((node, port)).limits.of_gauge(Gauge::ChipTemperature);
        let chassis = firmware.chassis.as_ref();
        let missing = chassis.and_then(|it| missing_fans(it, usual_fans.get(&*it.part_number)?));
        let faults =
            [chip(firmware, limit), chassis.and_then(fans), missing, chassis.and_then(supplies)];
        findings.extend(faults.into_iter().flatten().map(|fault| {
            let finding = Finding {
                topic: Some(fault.topic),
                summary: fault.summary,
                evidence: chassis.and_then(identity).into_iter().collect(),
                cause: fault.cause.into(),
                action: fault.action.into(),
                ..Finding::new(fault.severity, Kind::Chassis, vec![own_port(node)])
            };
            Finding { ignored_because: checked.reason_to_ignore(&finding), ..finding }
        }));
    }
    findings
}

/// The port that stands for a whole node. It stays the same as the links of a switch come and go.
fn own_port(node: &Node) -> PortId {
    let first = node.ports.first().filter(|_| !node.is_switch());
    PortId { node: node.guid, port: first.map_or(PortNumber::MANAGEMENT, |port| port.number) }
}

/// Whether a node has given the values that a finding on this topic rests on.
pub fn is_read(firmware: &Firmware, topic: Option<Topic>) -> bool {
    match (topic, &firmware.chassis) {
        (Some(Topic::Fan | Topic::MissingFan), Some(chassis)) => !chassis.fans.is_empty(),
        (Some(Topic::Supply), Some(chassis)) => !chassis.supplies.is_empty(),
        (topic, _) => topic == Some(Topic::Heat) && firmware.celsius.is_some(),
    }
}

/// Such as `part number MQM9790, serial number MT2301`.
pub fn identity(chassis: &Chassis) -> Option<String> {
    let numbers = [("part", &chassis.part_number), ("serial", &chassis.serial_number)];
    let numbers = numbers.into_iter().filter(|(_, number)| !number.is_empty());
    numbers.map(|(what, number)| format!("{what} number {number}")).reduce(|a, b| a + ", " + &b)
}

/// `set_limit` is the user's. The chip's own limit holds beside it.
fn chip(firmware: &Firmware, set_limit: Option<f64>) -> Option<Fault> {
    let celsius = f64::from(firmware.celsius?);
    let limits = [
        (firmware.celsius_limit.map(f64::from), "its own limit", Severity::Critical),
        (set_limit, "the limit", Severity::Warning),
    ];
    let mut exceeded = limits.into_iter().filter(|it| it.0.is_some_and(|limit| celsius > limit));
    let (limit, source, severity) = exceeded.next()?;
    let [celsius, limit] = [celsius, limit?].map(|it| Gauge::ChipTemperature.text(&[it]));
    Some(Fault {
        severity,
        topic: Topic::Heat,
        summary: format!("the node's chip is at {celsius}, above {source} of {limit}"),
        cause: "Too little cooling reaches it.",
        action: "Check the node's fans and the air that it draws in.",
    })
}

/// Such as `fan 3 has stopped`.
pub fn fan_text(fan: &Fan) -> String {
    let rpm = fan.rpm.map(|rpm| format!(" at {rpm} rpm")).unwrap_or_default();
    match (fan.rpm, fan.state) {
        (Some(0), _) => format!("fan {} has stopped", fan.number),
        (_, FanState::TooSlow) => format!("fan {} is too slow{rpm}", fan.number),
        (_, FanState::TooFast) => format!("fan {} is too fast{rpm}", fan.number),
        (_, FanState::Good) => format!("fan {} runs{rpm}", fan.number),
    }
}

fn fans(chassis: &Chassis) -> Option<Fault> {
    let bad = chassis.fans.iter().filter(|fan| !fan.is_good());
    Some(Fault {
        severity: Severity::Warning,
        topic: Topic::Fan,
        summary: bad.map(fan_text).reduce(|a, b| a + "; " + &b)?,
        cause: "A fan unit has failed, is blocked, or was pulled. The numbers count rotors, and a unit may have two.",
        action: "Replace the fan unit whose lamp shows the fault.",
    })
}

/// For each part number, the fans that at least half of its switches list. A pulled fan may leave the
/// switch's list instead of reading 0 rpm, and only other switches of the model can show that it is missing.
fn usual_fans(scan: &Scan) -> BTreeMap<&str, Vec<u8>> {
    let mut models = BTreeMap::<&str, (usize, BTreeMap<u8, usize>)>::new();
    let all = scan.nodes.iter().filter_map(|node| node.firmware.as_ref()?.chassis.as_ref());
    for chassis in all.filter(|it| !it.part_number.is_empty() && !it.fans.is_empty()) {
        let (switches, fans) = models.entry(&chassis.part_number).or_default();
        *switches += 1;
        chassis.fans.iter().for_each(|fan| *fans.entry(fan.number).or_default() += 1);
    }
    let usual = models.into_iter().map(|(model, (switches, fans))| {
        let usual = fans.into_iter().filter(|&(_, count)| 2 * count >= switches);
        (model, usual.map(|(number, _)| number).collect())
    });
    usual.collect()
}

fn missing_fans(chassis: &Chassis, usual: &[u8]) -> Option<Fault> {
    let is_listed = |number: u8| chassis.fans.iter().any(|fan| fan.number == number);
    // A switch that lists no fan at all does not report its fans.
    let missing = usual.iter().filter(|&&it| !chassis.fans.is_empty() && !is_listed(it));
    Some(Fault {
        severity: Severity::Warning,
        topic: Topic::MissingFan,
        summary: missing.map(|it| format!("fan {it} is missing")).reduce(|a, b| a + "; " + &b)?,
        cause: "Other switches of this model list the fan. Its unit was pulled, or has lost contact.",
        action: "Reseat the fan unit, or put one into the empty slot.",
    })
}

/// Such as `power supply 2 (serial number X1) gives no power`.
pub fn supply_text(supply: &Supply) -> String {
    let serial = supply.serial_number.as_ref().map(|it| format!(" (serial number {it})"));
    let state = match (supply.state, supply.watts) {
        (SupplyState::Good, Some(watts)) => format!("gives {watts} W"),
        (SupplyState::Good, None) => "is good".to_owned(),
        (SupplyState::Dead, _) => "gives no power".to_owned(),
        (SupplyState::Absent, _) => "is absent".to_owned(),
        (SupplyState::Alarm, _) => "reports a fault".to_owned(),
    };
    format!("power supply {}{} {state}", supply.number, serial.unwrap_or_default())
}

fn supplies(chassis: &Chassis) -> Option<Fault> {
    let bad = chassis.supplies.iter().filter(|supply| supply.state != SupplyState::Good);
    let text = |supply: &Supply| {
        let word = supply.word.map(|word| format!(", by its status word {word:#010x}"));
        supply_text(supply) + &word.unwrap_or_default()
    };
    Some(Fault {
        severity: Severity::Warning,
        topic: Topic::Supply,
        summary: bad.map(text).reduce(|a, b| a + "; " + &b)?,
        cause: "Its cord or its feed is dead, or the supply has failed or was pulled. The switch has no spare now.",
        action: "Check the supply's lamp, its cord and its feed, and then replace the supply.",
    })
}
