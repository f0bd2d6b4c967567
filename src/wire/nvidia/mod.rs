//! NVIDIA's management class 0x0A: GeneralInfo, and registers by AccessRegisterGMP.
//!
//! A Get in this class can clear counters or switch a module's page, by one bit of its payload. So
//! [`VendorQuery`] lists every request that can be made, and holds nothing but the numbers of ports and fans. Layouts
//! follow mstflint's `register_access_table.adb`, and count from the start of the register.

mod chassis;
mod general;
mod module;
mod port;

pub use chassis::ChassisPage;
pub use general::{GeneralInfo, emit_temperature, parse_temperature};
pub use module::{emit_module, parse_module};
pub use port::*;

use super::bits::Bits;

/// In bytes: where the attribute starts, and where a register does within it.
pub(super) const DATA: usize = 32;
const REGISTER: usize = 4;

/// The first block of a register, which holds every field that is read here.
pub type Register = [u8; 220];

const GENERAL_INFO: u16 = 0x17;
const ACCESS_REGISTER: u16 = 0x51;

const PMLP: u32 = 0x5002;
const PPCNT: u32 = 0x5008;
const PLIB: u32 = 0x500A;
const PDDR: u32 = 0x5031;
const PPHCR: u32 = 0x503E;
const MTMP: u32 = 0x900A;

const TACHOMETER: Bits = field(0x00, 31, 24);
const PORT: Bits = field(0x00, 23, 16);
/// 1 if the port number in the request is the InfiniBand number, and 0 if it is the chip's local one.
const NUMBERING: Bits = field(0x00, 15, 14);
const COUNTER_GROUP: Bits = field(0x00, 5, 0);
const PAGE: Bits = field(0x04, 7, 0);
/// 1 for optical power in microwatts.
const POWER_UNIT: Bits = field(0x04, 30, 29);

/// Bits `high` to `low` of the 32-bit word at this byte, as NVIDIA writes its layouts.
const fn field(word: usize, high: usize, low: usize) -> Bits {
    Bits(word * 8 + 31 - high, high - low + 1)
}

/// Every vendor request that there is. All are Gets, and none changes the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VendorQuery {
    GeneralInfo,
    ChipTemperature,
    Chassis(ChassisPage),
    /// Which InfiniBand port this local port is.
    IbPort(u8),
    /// Which lanes of its module this local port uses.
    Lanes(u8),
    Port(Page, PortIndex),
}

/// What can be asked about a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Operation,
    Statistics,
    HistogramBins,
    Histogram,
    LinkDown,
    Module,
    Status,
}

/// How a request names a port: by the chip's own local number or, on chips that accept it, by the InfiniBand
/// number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortIndex {
    Local(u8),
    Ib(u8),
}

impl Page {
    pub const ALL: [Self; 7] = [
        Self::Operation,
        Self::Statistics,
        Self::HistogramBins,
        Self::Histogram,
        Self::LinkDown,
        Self::Module,
        Self::Status,
    ];

    /// The register, the field that picks the page, and its value.
    fn place(self) -> (u32, Bits, u8) {
        match self {
            Self::Operation => (PDDR, PAGE, 0),
            Self::Status => (PDDR, PAGE, 1),
            Self::Module => (PDDR, PAGE, 3),
            Self::LinkDown => (PDDR, PAGE, 6),
            Self::Statistics => (PPCNT, COUNTER_GROUP, 0x16),
            Self::Histogram => (PPCNT, COUNTER_GROUP, 0x23),
            Self::HistogramBins => (PPHCR, COUNTER_GROUP, 0),
        }
    }
}

impl VendorQuery {
    pub(super) fn id_and_modifier(self) -> (u16, u32) {
        match self {
            Self::GeneralInfo => (GENERAL_INFO, 0),
            Self::ChipTemperature => (ACCESS_REGISTER, MTMP),
            Self::Chassis(page) => (ACCESS_REGISTER, page.register()),
            Self::IbPort(_) => (ACCESS_REGISTER, PLIB),
            Self::Lanes(_) => (ACCESS_REGISTER, PMLP),
            Self::Port(page, _) => (ACCESS_REGISTER, page.place().0),
        }
    }

    /// Fills the index fields into an attribute that is all zeros.
    pub(super) fn emit(self, data: &mut [u8]) {
        let register = &mut data[REGISTER..];
        match self {
            Self::Chassis(ChassisPage::FanSpeed(number)) => TACHOMETER.set(register, number),
            Self::GeneralInfo | Self::ChipTemperature | Self::Chassis(_) => {}
            Self::IbPort(port) | Self::Lanes(port) => PORT.set(register, port),
            Self::Port(page, index @ (PortIndex::Local(port) | PortIndex::Ib(port))) => {
                let (_, picker, value) = page.place();
                PORT.set(register, port);
                NUMBERING.set(register, matches!(index, PortIndex::Ib(_)));
                picker.set(register, value);
                POWER_UNIT.set(register, page == Page::Module);
            }
        }
    }

    /// The queries that could have made a request with this attribute.
    pub(super) fn candidates(data: &[u8]) -> impl Iterator<Item = Self> {
        let port = PORT.get(&data[REGISTER..]) as u8;
        let fan = ChassisPage::FanSpeed(TACHOMETER.get(&data[REGISTER..]) as u8);
        let indices = [PortIndex::Local(port), PortIndex::Ib(port)];
        let pages =
            Page::ALL.into_iter().flat_map(move |page| indices.map(|it| Self::Port(page, it)));
        [Self::GeneralInfo, Self::ChipTemperature, Self::IbPort(port), Self::Lanes(port)]
            .into_iter()
            .chain(pages)
            .chain(ChassisPage::FIXED.into_iter().chain([fan]).map(Self::Chassis))
    }

    /// Where the answer starts within the attribute.
    pub(super) fn start(self) -> usize {
        if self == Self::GeneralInfo { 0 } else { REGISTER }
    }
}

/// Text that is padded with blanks or NULs.
fn text(bytes: &[u8]) -> String {
    let mut parts = bytes.split(|&byte| byte == 0).filter(|part| !part.is_empty());
    String::from_utf8_lossy(parts.next().unwrap_or_default()).trim().to_owned()
}

fn emit_text(text: &str, place: &mut [u8]) {
    place.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
}

/// A counter of 64 bits at this byte.
const fn counter(byte: usize) -> Bits {
    Bits(byte * 8, 64)
}
