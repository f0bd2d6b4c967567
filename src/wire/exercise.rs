//! Feeds any bytes to every decoder, for the property tests and the fuzzer.

use super::*;
use crate::model::{Capabilities, Counters, Guid, PortNumber};

/// Runs every decoder over the bytes, both as a datagram and as an attribute.
///
/// # Panics
///
/// If a decoder does, or if what it accepts does not survive being encoded and decoded again.
pub fn exercise(bytes: &[u8]) {
    let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
    let mut queries = vec![
        Query::Directed(Route::LOCAL, SmpAttribute::NodeInfo),
        Query::LidRouted(SmpAttribute::PortInfo(PortNumber(byte(23)))),
        Query::PathTable { prefix: 0, port: Guid(0) },
        Query::ClassPortInfo,
        Query::SamplesControl(PortNumber(byte(65))),
    ];
    queries.extend(CounterAttribute::ALL.map(|it| Query::Get(it, PortNumber(byte(65)))));
    queries.extend(bytes.first_chunk().and_then(parse_request).map(|(query, ..)| query));
    for query in queries {
        if let Ok(reply) = query.parse_reply(bytes) {
            assert_eq!(identify(bytes).map(|(class, _)| class), Some(query.class()));
            assert!(!reply.status.to_string().is_empty());
            exercise_attributes(reply.data);
        }
    }
    exercise_attributes(bytes);
    if let Ok(route) = String::from_utf8_lossy(bytes).parse::<Route>() {
        assert_eq!(route.to_string().parse(), Ok(route));
    }
}

fn exercise_attributes(data: &[u8]) {
    macro_rules! round_trip {
        ($($attribute:ident),*) => {$(
            if let Ok(value) = $attribute::parse(data) {
                assert_eq!($attribute::parse(&value.emit()), Ok(value));
            }
        )*};
    }
    round_trip!(NodeInfo, SwitchInfo, PortInfo, MellanoxPortInfo, PortInfoExtended, ClassPortInfo);
    if let Ok(control) = SamplesControl::parse(data) {
        assert_eq!(SamplesControl::parse(&control.emit(PortNumber(1))), Ok(control));
    }
    if let (Ok(info), Ok(vendor)) = (PortInfo::parse(data), MellanoxPortInfo::parse(data)) {
        let mut link = info.link(info.capabilities);
        vendor.apply(&mut link);
        assert!(link.data_bits_per_second().is_none_or(|rate| rate >= 2e9));
    }
    if let Ok(mut paths) = path_service_levels(data) {
        assert!(paths.all(|(lid, level)| lid.is_unicast() && level < 16));
    }
    if let Some(data) = data.first_chunk() {
        exercise_registers(data);
    }
    let capabilities = ClassPortInfo::parse(data).map(|info| info.capabilities).unwrap_or_default();
    for attribute in CounterAttribute::ALL {
        exercise_counters(attribute, capabilities, FecLayout::Plain, data);
    }
    exercise_counters(CounterAttribute::Fec, capabilities, FecLayout::ReedSolomon, data);
}

fn exercise_registers(data: &nvidia::Register) {
    let operation = nvidia::Operation::parse(data);
    assert_eq!(nvidia::Operation::parse(&operation.emit()), operation);
    let mut phy = crate::model::Phy::default();
    nvidia::parse_statistics(data, operation.lanes.into(), true, &mut phy);
    assert!(phy.rates.iter().flatten().all(|rate| (0.0..=15.0).contains(rate)));
    let mut chassis = crate::model::Chassis::default();
    nvidia::ChassisPage::FIXED.iter().for_each(|page| page.parse(data, &mut chassis));
    assert!(chassis.fans.len() < 16 && chassis.supplies.len() <= 2);
    let bins = nvidia::parse_bins(data);
    assert_eq!(nvidia::parse_histogram(data, bins.len()).len(), bins.len());
    assert!(nvidia::GeneralInfo::parse(data).firmware.psid.chars().count() <= 16);
    assert!(!nvidia::parse_status(data).meaning().is_empty());
    for sensor in
        nvidia::parse_module(data, &nvidia::parse_lanes(data)).iter().flat_map(|it| &it.sensors)
    {
        assert!(
            sensor.values.iter().chain(sensor.limits.iter().flatten()).all(|it| it.is_finite())
        );
    }
}

fn exercise_counters(
    attribute: CounterAttribute,
    capabilities: Capabilities,
    layout: FecLayout,
    data: &[u8],
) {
    let port = PortNumber(data.get(1).copied().unwrap_or(0));
    let parse = |data: &[u8]| {
        let mut counters = Counters::default();
        let filled = parse_counters(attribute, port, capabilities, layout, data, &mut counters);
        assert!(filled == Ok(true) || counters.present().is_empty());
        counters
    };
    let counters = parse(data);
    assert!((counters.present() - attribute.counters(capabilities)).is_empty());
    if !counters.present().is_empty() {
        let value = |counter| counters.get(counter).unwrap_or(0);
        assert_eq!(parse(&emit_counters(attribute, port, capabilities, layout, value)), counters);
    }
}
