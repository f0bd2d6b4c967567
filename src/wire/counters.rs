//! The attributes that hold counters. Their fields come from the table in [`crate::model`].

use super::bits::{Bits, sized};
use super::{Malformed, PerformanceData};
use crate::model::{Capabilities, Counter, CounterSet, Counters, Field, Group, PortNumber};

pub const PORT_SELECT: Bits = Bits(8, 8);
const SELECT: Bits = Bits(16, 16);
const NARROW_SELECT2: Bits = Bits(144, 8);
const WIDE_SELECT2: Bits = Bits(32, 32);
const FEC_SELECT: Bits = Bits(64, 64);

/// The length of PortCounters in bytes.
const NARROW_END: usize = 44;

const LANES: usize = 12;
/// Lane 0's block counters in the plain layout.
const PLAIN_BLOCKS: [(Counter, Bits); 2] = [
    (Counter::FecCorrectedBlocks, Bits(352, 32)),
    (Counter::FecUncorrectableBlocks, Bits(736, 32)),
];
/// The counters that have the same offset in both FEC layouts.
const FEC_SHARED: CounterSet = CounterSet::of(&[Counter::SyncHeaderErrors, Counter::UnknownBlocks]);

/// An attribute that holds counters of one port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CounterAttribute {
    Narrow,
    Extended,
    ReceiveDetails,
    DiscardDetails,
    Fec,
}

/// The two layouts of PortExtendedSpeedsCounters. A reply does not say which it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FecLayout {
    #[default]
    Plain,
    ReedSolomon,
}

impl CounterAttribute {
    pub const ALL: [Self; 5] =
        [Self::Narrow, Self::Extended, Self::ReceiveDetails, Self::DiscardDetails, Self::Fec];

    pub fn name(self) -> &'static str {
        match self {
            Self::Narrow => "PortCounters",
            Self::Extended => "PortCountersExtended",
            Self::ReceiveDetails => "PortRcvErrorDetails",
            Self::DiscardDetails => "PortXmitDiscardDetails",
            Self::Fec => "PortExtendedSpeedsCounters",
        }
    }

    /// Whether a device may lack it without saying so in its capability masks.
    pub fn is_optional(self) -> bool {
        !matches!(self, Self::Narrow | Self::Extended)
    }

    /// The counters that it holds on a device with these capabilities.
    pub fn counters(self, capabilities: Capabilities) -> CounterSet {
        match self {
            Self::Narrow => capabilities.narrow(),
            Self::Extended => capabilities.wide(),
            Self::ReceiveDetails => Group::ReceiveDetail.counters(),
            Self::DiscardDetails => Group::DiscardDetail.counters(),
            Self::Fec => CounterSet::FEC,
        }
    }

    pub(super) fn id(self) -> u16 {
        match self {
            Self::Narrow => 0x12,
            Self::Extended => 0x1D,
            Self::ReceiveDetails => 0x15,
            Self::DiscardDetails => 0x16,
            Self::Fec => 0x1F,
        }
    }

    /// The field of each of these counters, leaving out those that the attribute does not hold.
    fn fields(self, counters: CounterSet) -> impl Iterator<Item = (Counter, Field)> {
        let held = match self {
            Self::Narrow | Self::Extended => CounterSet::ERRORS | CounterSet::TRAFFIC,
            _ => self.counters(Capabilities::default()),
        };
        (counters & held).iter().filter_map(move |counter| {
            let spec = counter.spec();
            Some((counter, if self == Self::Extended { spec.wide } else { spec.narrow }?))
        })
    }

    fn select2(self) -> Option<Bits> {
        match self {
            Self::Narrow => Some(NARROW_SELECT2),
            Self::Extended => Some(WIDE_SELECT2),
            _ => None,
        }
    }

    /// Sets the CounterSelect bits that clear these counters. The FEC counters are cleared all together,
    /// because their individual bits are not published.
    pub(super) fn emit_selection(self, counters: CounterSet, data: &mut [u8]) {
        let bits = self.fields(counters).fold(0_u64, |bits, (_, field)| bits | 1 << field.select);
        if self == Self::Fec {
            return FEC_SELECT.set(data, if bits == 0 { 0 } else { u64::MAX });
        }
        SELECT.set(data, bits);
        if let Some(select2) = self.select2() {
            select2.set(data, bits >> 16);
        }
    }

    pub(super) fn parse_selection(self, data: &[u8]) -> CounterSet {
        let bits = match self {
            Self::Fec => FEC_SELECT.get(data),
            _ => SELECT.get(data) | self.select2().map_or(0, |select2| select2.get(data) << 16),
        };
        let selected = self.fields(CounterSet::ALL).filter(|(_, at)| bits >> at.select & 1 != 0);
        selected.map(|(counter, _)| counter).collect()
    }

    /// Whether an answer for an optional attribute is really PortCounters.
    ///
    /// Linux's mlx5 driver answers any attribute that it does not know that way, with status 0 and
    /// PortSelect unfilled. If a device does fill it in, the reply is recognised by non-zero bytes
    /// where the attribute that was asked for has no fields.
    fn is_port_counters(self, port: PortNumber, data: &PerformanceData) -> bool {
        let used = |bytes: &[u8]| bytes.iter().any(|&byte| byte != 0);
        let misplaced = match self {
            Self::Narrow | Self::Extended => return false,
            Self::ReceiveDetails => used(&data[16..NARROW_END]),
            Self::DiscardDetails => used(&data[12..NARROW_END]),
            // Bytes 4 to 15 are reserved or echo our empty CounterSelect. A port without errors leaves
            // them zero in PortCounters too, but then has four traffic counters and nothing after them.
            Self::Fec => {
                used(&data[4..16]) || data[24..40].chunks(4).all(used) && !used(&data[NARROW_END..])
            }
        };
        misplaced || PORT_SELECT.get(data) != u64::from(port.0)
    }
}

/// The counters that have one field each, rather than one for each lane.
fn port_level_counters(
    attribute: CounterAttribute,
    capabilities: Capabilities,
    layout: FecLayout,
) -> CounterSet {
    match (attribute, layout) {
        (CounterAttribute::Fec, FecLayout::Plain) => FEC_SHARED,
        _ => attribute.counters(capabilities),
    }
}

/// Fills in the counters that the device offers in this attribute.
///
/// Returns `false`, and fills in nothing, if the data is not that of the optional attribute asked for.
pub fn parse_counters(
    attribute: CounterAttribute,
    port: PortNumber,
    capabilities: Capabilities,
    layout: FecLayout,
    data: &[u8],
    counters: &mut Counters,
) -> Result<bool, Malformed> {
    let data: &PerformanceData = sized(data)?;
    if attribute.is_port_counters(port, data) {
        return Ok(false);
    }
    for (counter, field) in attribute.fields(port_level_counters(attribute, capabilities, layout)) {
        let value = Bits::from(field).get(data);
        match attribute {
            CounterAttribute::Extended => counters.set_wide(counter, value),
            _ => counters.set_narrow(counter, value),
        }
    }
    if (attribute, layout) == (CounterAttribute::Fec, FecLayout::Plain) {
        for (counter, first) in PLAIN_BLOCKS {
            counters.set_narrow(counter, (0..LANES).map(|lane| first.nth(lane).get(data)).sum());
        }
    }
    Ok(true)
}

/// An agent's answer. Each value stops at its field's maximum; lane counters are spread over four lanes.
pub fn emit_counters(
    attribute: CounterAttribute,
    port: PortNumber,
    capabilities: Capabilities,
    layout: FecLayout,
    value: impl Fn(Counter) -> u64,
) -> PerformanceData {
    let mut data = [0; _];
    PORT_SELECT.set(&mut data, port.0);
    for (counter, field) in attribute.fields(port_level_counters(attribute, capabilities, layout)) {
        Bits::from(field).set(&mut data, value(counter).min(field.maximum()));
    }
    if (attribute, layout) == (CounterAttribute::Fec, FecLayout::Plain) {
        for (counter, first) in PLAIN_BLOCKS {
            let total = value(counter).min(u32::MAX.into());
            (0..4).for_each(|lane| first.nth(lane).set(&mut data, (total + lane as u64) / 4));
        }
    }
    data
}
