//! What a port says of itself. Its speed is spread over two attributes and four fields.

use super::bits::{Bits, sized};
use super::{FecLayout, Malformed, SmpData};
use crate::model::{
    Abilities, Guid, Lid, Link, PhysicalState, Port, PortState, Settings, Speed, Width,
};

const GID_PREFIX: Bits = Bits(64, 64);
const LID: Bits = Bits(128, 16);
const SM_LID: Bits = Bits(144, 16);
const MASK: Bits = Bits(160, 32);
const STATE: Bits = Bits(260, 4);
const PHYSICAL_STATE: Bits = Bits(264, 4);
const LMC: Bits = Bits(277, 3);
const MTU: Bits = Bits(288, 4);
const VIRTUAL_LANES: Bits = Bits(344, 4);
const SM_SL: Bits = Bits(292, 4);
const MASK2: Bits = Bits(480, 16);

/// Where the active, supported and enabled fields of one family of rates lie.
type RateFields = [Bits; 3];

const WIDTHS: RateFields = [Bits(248, 8), Bits(240, 8), Bits(232, 8)];
const FDR10: RateFields = [Bits(120, 8), Bits(56, 8), Bits(88, 8)];

/// The three generations of speed fields, oldest first, with the meaning of each bit from bit 0.
const SPEEDS: [(RateFields, &[Speed]); 3] = [
    ([Bits(280, 4), Bits(256, 4), Bits(284, 4)], &[Speed::Sdr, Speed::Ddr, Speed::Qdr]),
    ([Bits(496, 4), Bits(500, 4), Bits(507, 5)], &[Speed::Fdr, Speed::Edr, Speed::Hdr, Speed::Ndr]),
    ([Bits(449, 2), Bits(451, 2), Bits(453, 3)], &[Speed::Xdr]),
];

/// This value of LinkSpeedExtEnabled is not a set of bits. It turns the extended speeds off.
const EXTENDED_DISABLED: u8 = 30;

const FEC_VALID: Bits = Bits(31, 1);
const FEC_MODE: Bits = Bits(32, 16);

/// One family of rates as on the wire: a single active bit, and two sets of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates {
    pub active: u8,
    pub supported: u8,
    pub enabled: u8,
}

impl Rates {
    fn parse(places: RateFields, data: &[u8]) -> Self {
        let [active, supported, enabled] = places.map(|place| place.get(data) as u8);
        Self { active, supported, enabled }
    }

    fn emit(self, places: RateFields, data: &mut [u8]) {
        for (place, value) in places.into_iter().zip([self.active, self.supported, self.enabled]) {
            place.set(data, value);
        }
    }

    fn of_speeds(link: &Link, active: Option<Speed>, speeds: &[Speed]) -> Self {
        let bit = |speed| speeds.iter().position(|&it| it == speed).map_or(0, |index| 1 << index);
        Self {
            active: active.map_or(0, bit),
            supported: link.supported.speeds().map(bit).sum(),
            enabled: link.enabled.speeds().map(bit).sum(),
        }
    }
}

/// The two capability masks of PortInfo. Those of a switch's port 0 hold for all its ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortCapabilities {
    pub mask: u32,
    pub mask2: u16,
}

impl PortCapabilities {
    pub const IS_MANAGER: u32 = 0x2;
    const EXTENDED_SPEEDS: u32 = 0x4000;
    const HAS_MASK2: u32 = 0x8000;
    const PORT_INFO_EXTENDED: u16 = 0x0002;
    const EXTENDED_SPEEDS_2: u16 = 0x0800;

    /// The masks of a port that has every field that this module reads.
    pub const MODERN: Self = Self {
        mask: Self::EXTENDED_SPEEDS | Self::HAS_MASK2,
        mask2: Self::PORT_INFO_EXTENDED | Self::EXTENDED_SPEEDS_2,
    };

    pub fn is_manager(self) -> bool {
        self.mask & Self::IS_MANAGER != 0
    }

    pub fn has_extended_speeds(self) -> bool {
        self.mask & Self::EXTENDED_SPEEDS != 0
    }

    pub fn has_port_info_extended(self) -> bool {
        self.has_in_mask2(Self::PORT_INFO_EXTENDED)
    }

    fn has_in_mask2(self, bit: u16) -> bool {
        self.mask & Self::HAS_MASK2 != 0 && self.mask2 & bit != 0
    }

    /// How many of LinkSpeed, LinkSpeedExt and LinkSpeedExt2 are valid on this port.
    fn speed_generations(self) -> usize {
        match (self.has_extended_speeds(), self.has_in_mask2(Self::EXTENDED_SPEEDS_2)) {
            (false, _) => 1,
            (true, false) => 2,
            (true, true) => 3,
        }
    }
}

/// The PortInfo attribute, without the M_Key that it may carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortInfo {
    pub gid_prefix: u64,
    pub lid: Lid,
    pub lmc: u8,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    /// The codes of NeighborMTU and OperationalVLs.
    pub mtu: u8,
    pub virtual_lanes: u8,
    pub capabilities: PortCapabilities,
    pub state: PortState,
    pub physical: PhysicalState,
    pub widths: Rates,
    /// LinkSpeed, LinkSpeedExt and LinkSpeedExt2.
    pub speeds: [Rates; 3],
}

impl PortInfo {
    pub fn parse(data: &[u8]) -> Result<Self, Malformed> {
        let data: &SmpData = sized(data)?;
        let mut speeds = SPEEDS.map(|(places, _)| Rates::parse(places, data));
        if speeds[1].enabled == EXTENDED_DISABLED {
            speeds[1].enabled = 0;
        }
        Ok(Self {
            gid_prefix: GID_PREFIX.get(data),
            lid: Lid(LID.get(data) as u16),
            lmc: LMC.get(data) as u8,
            sm_lid: Lid(SM_LID.get(data) as u16),
            sm_sl: SM_SL.get(data) as u8,
            mtu: MTU.get(data) as u8,
            virtual_lanes: VIRTUAL_LANES.get(data) as u8,
            capabilities: PortCapabilities {
                mask: MASK.get(data) as u32,
                mask2: MASK2.get(data) as u16,
            },
            state: PortState::from_code(STATE.get(data) as u8),
            physical: PhysicalState::from_code(PHYSICAL_STATE.get(data) as u8),
            widths: Rates::parse(WIDTHS, data),
            speeds,
        })
    }

    pub fn emit(&self) -> SmpData {
        let mut data = [0; _];
        GID_PREFIX.set(&mut data, self.gid_prefix);
        LID.set(&mut data, self.lid.0);
        LMC.set(&mut data, self.lmc);
        SM_LID.set(&mut data, self.sm_lid.0);
        SM_SL.set(&mut data, self.sm_sl);
        MTU.set(&mut data, self.mtu);
        VIRTUAL_LANES.set(&mut data, self.virtual_lanes);
        MASK.set(&mut data, self.capabilities.mask);
        MASK2.set(&mut data, self.capabilities.mask2);
        STATE.set(&mut data, self.state.code());
        PHYSICAL_STATE.set(&mut data, self.physical.code());
        self.widths.emit(WIDTHS, &mut data);
        for (rates, (places, _)) in self.speeds.iter().zip(SPEEDS) {
            rates.emit(places, &mut data);
        }
        data
    }

    /// The port's link, by the masks that hold for it. FDR10 shows as QDR here.
    pub fn link(&self, capabilities: PortCapabilities) -> Link {
        let states = Link { state: self.state, physical: self.physical, ..Link::UNKNOWN };
        if self.state == PortState::Down {
            return states;
        }
        let generations = self.speeds.iter().zip(SPEEDS).take(capabilities.speed_generations());
        let abilities = |bits: fn(&Rates) -> u8| {
            let widths = Width::KNOWN.iter().filter(|width| bits(&self.widths) & width.code() != 0);
            let speeds =
                generations.clone().flat_map(|(rates, (_, all))| members(bits(rates), all));
            Abilities::new(widths.copied(), speeds)
        };
        let newest = generations.clone().rfind(|(rates, _)| rates.active != 0);
        Link {
            width: (self.widths.active != 0).then(|| Width::from_code(self.widths.active)),
            speed: newest.map(|(rates, (_, all))| {
                let known = members(rates.active, all).find(|_| rates.active.is_power_of_two());
                known.unwrap_or(Speed::Other(rates.active))
            }),
            supported: abilities(|rates| rates.supported),
            enabled: abilities(|rates| rates.enabled),
            ..states
        }
    }

    /// Copies the MTU and the number of virtual lanes into `settings`.
    pub fn add_link_settings(&self, settings: &mut Settings) {
        settings.set_link_codes(self.mtu, self.virtual_lanes);
    }

    /// Copies the LID, LMC, SM LID, subnet prefix and IsSM bit into `port`. On a switch, only port 0 has
    /// these.
    pub fn add_address(&self, port: &mut Port) {
        let Settings { lmc, sm_lid, prefix, is_manager, .. } = &mut port.settings;
        (port.lid, *lmc, *sm_lid, *prefix) =
            (self.lid, self.lmc, self.sm_lid, Guid(self.gid_prefix));
        *is_manager = Some(self.capabilities.is_manager());
    }

    /// What a port with this link and no addresses would say.
    pub fn of_link(link: &Link) -> Self {
        let widths = |abilities: Abilities| abilities.widths().map(Width::code).sum();
        let speed = link.speed.map(|speed| if speed == Speed::Fdr10 { Speed::Qdr } else { speed });
        Self {
            gid_prefix: 0,
            lid: Lid(0),
            lmc: 0,
            sm_lid: Lid(0),
            sm_sl: 0,
            mtu: 0,
            virtual_lanes: 0,
            capabilities: PortCapabilities::default(),
            state: link.state,
            physical: link.physical,
            widths: Rates {
                active: link.width.map_or(0, Width::code),
                supported: widths(link.supported),
                enabled: widths(link.enabled),
            },
            speeds: SPEEDS.map(|(_, all)| Rates::of_speeds(link, speed, all)),
        }
    }
}

fn members(bits: u8, all: &[Speed]) -> impl Iterator<Item = Speed> {
    all.iter().enumerate().filter(move |(index, _)| bits >> index & 1 != 0).map(|(_, &speed)| speed)
}

/// Mellanox's ExtendedPortInfo attribute, the only place where FDR10 shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MellanoxPortInfo {
    pub fdr10: Rates,
}

impl MellanoxPortInfo {
    /// Whether a device is known to have the attribute. The IDs are those that libibnetdisc asks.
    pub fn is_offered(vendor_id: u32, device_id: u16) -> bool {
        const BULL: u32 = 0x119F;
        match device_id {
            0x1003..=0x101B | 0xA2D2 | 0xC738..=0xC73B | 0xC839 | 0xCB20 => true,
            0xCF08 | 0xCF09 | 0xD2F0 => true,
            0x1B02 | 0x1B33 | 0x1B40 | 0x1B41 | 0x1B50 | 0x1B60 | 0x1B61 | 0x1B73 | 0x1B83
            | 0x1B93 | 0x1B94 | 0x1BA0 | 0x1BB4 | 0x1BB5 | 0x1BF0 => vendor_id == BULL,
            0x1BC4..=0x1BC6 | 0x1BD0..=0x1BD5 => vendor_id == BULL,
            _ => false,
        }
    }

    pub fn parse(data: &[u8]) -> Result<Self, Malformed> {
        Ok(Self { fdr10: Rates::parse(FDR10, sized::<16>(data)?) })
    }

    pub fn emit(&self) -> SmpData {
        let mut data = [0; _];
        self.fdr10.emit(FDR10, &mut data);
        data
    }

    pub fn of_link(link: &Link) -> Self {
        Self { fdr10: Rates::of_speeds(link, link.speed, &[Speed::Fdr10]) }
    }

    /// Adds FDR10 to what PortInfo said. An active extended speed takes precedence.
    pub fn apply(&self, link: &mut Link) {
        if self.fdr10.active & 1 != 0 && link.speed == Some(Speed::Qdr) {
            link.speed = Some(Speed::Fdr10);
        }
        if self.fdr10.supported & 1 != 0 {
            link.supported.add_speed(Speed::Fdr10);
        }
        if self.fdr10.enabled & 1 != 0 {
            link.enabled.add_speed(Speed::Fdr10);
        }
    }
}

/// The PortInfoExtended attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortInfoExtended {
    /// FECModeActive, if the port says that it is valid.
    pub fec_mode: Option<u16>,
}

impl PortInfoExtended {
    pub fn parse(data: &[u8]) -> Result<Self, Malformed> {
        let data = sized::<6>(data)?;
        Ok(Self { fec_mode: (FEC_VALID.get(data) != 0).then(|| FEC_MODE.get(data) as u16) })
    }

    pub fn emit(&self) -> SmpData {
        let mut data = [0; _];
        FEC_VALID.set(&mut data, self.fec_mode.is_some());
        FEC_MODE.set(&mut data, self.fec_mode.unwrap_or(0));
        data
    }

    /// The layout of the FEC counters on an agent that offers RS-FEC. `None` if it is not known.
    pub fn fec_layout(&self) -> Option<FecLayout> {
        match self.fec_mode {
            // No FEC, or the Fire code.
            None | Some(0 | 1) => Some(FecLayout::Plain),
            // RS(528,514) and RS(544,514).
            Some(2 | 4) => Some(FecLayout::ReedSolomon),
            Some(_) => None,
        }
    }
}
