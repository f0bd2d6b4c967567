//! The registers of a port: its state, its bit errors, and why its link went down or stays down.

use std::time::Duration;

use super::{Register, counter, field, text};
use crate::model::{BitErrors, DownReason, Fec, Link, LinkStatus, Phy, Speed};
use crate::wire::bits::Bits;

const PORT_MANAGER: Bits = field(0x0C, 31, 24);
/// The port manager's states with a link: active, and physically up.
const LINKED: [u64; 2] = [3, 5];
const LANES: Bits = field(0x1C, 31, 16);
/// One bit, in the order of [`Speed::KNOWN`].
const SPEED: Bits = field(0x1C, 15, 0);
const FEC: Bits = field(0x24, 31, 16);

const MILLISECONDS: Bits = counter(0x08);
const BITS: Bits = counter(0x10);
const SYMBOL_ERRORS: Bits = counter(0x18);
const LANE_ERRORS: Bits = counter(0x28);
const EFFECTIVE_ERRORS: Bits = counter(0x84);
const MOST_LANES: usize = 8;
/// The raw, the effective and the symbol rate. Each is a digit times 10^-magnitude.
const RATES: [(Bits, Bits); 3] = [rate(0x68), rate(0x6C), rate(0x70)];
/// The digit and the magnitude that stand for no errors.
const NO_ERRORS: (u64, u64) = (15, 255);

const BIN_COUNT: Bits = field(0x04, 23, 16);
const BINS: Bits = counter(0x08);
const MOST_BINS: usize = 19;

const DOWN_REASON: Bits = field(0x14, 7, 0);
const STATUS_CODE: Bits = field(0x0C, 15, 0);
const STATUS_ADVICE: usize = 0x14;
const IB_PORT: Bits = field(0x00, 9, 0);
const LANE_COUNT: Bits = field(0x00, 7, 0);
const RX_LANES_DIFFER: Bits = field(0x00, 31, 31);

/// The digit and the magnitude of the rate in this word.
const fn rate(word: usize) -> (Bits, Bits) {
    (field(word, 3, 0), field(word, 15, 8))
}

/// The link as the firmware sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operation {
    pub is_up: bool,
    pub speed: Option<Speed>,
    pub lanes: u16,
    pub fec: Fec,
}

impl Operation {
    pub fn parse(data: &Register) -> Self {
        let speed = SPEED.get(data).checked_ilog2().and_then(|bit| Speed::KNOWN.get(bit as usize));
        Self {
            is_up: LINKED.contains(&PORT_MANAGER.get(data)),
            speed: speed.copied(),
            lanes: LANES.get(data) as u16,
            fec: Fec(FEC.get(data) as u16),
        }
    }

    pub fn of_link(link: &Link, fec: Fec) -> Self {
        let lanes = link.width.and_then(|width| width.lanes()).unwrap_or(0).into();
        Self { is_up: link.is_up(), speed: link.speed, lanes, fec }
    }

    pub fn emit(&self) -> Register {
        let mut data = [0; _];
        PORT_MANAGER.set(&mut data, if self.is_up { LINKED[0] } else { 0 });
        let bit = Speed::KNOWN.iter().position(|&speed| Some(speed) == self.speed);
        SPEED.set(&mut data, bit.map_or(0_u64, |bit| 1 << bit));
        LANES.set(&mut data, self.lanes);
        FEC.set(&mut data, self.fec.0);
        data
    }

    /// Whether PortInfo describes the same link. If not, this may be the answer for another port.
    pub fn agrees_with(&self, link: &Link) -> bool {
        let expected = Self::of_link(link, self.fec);
        // PortInfo shows FDR10 as QDR. On an XDR port it shows the lanes of one plane, and this register
        // those of all.
        let plain = |speed| if speed == Some(Speed::Fdr10) { Some(Speed::Qdr) } else { speed };
        self.is_up == expected.is_up
            && plain(self.speed) == plain(expected.speed)
            && (self.lanes == expected.lanes || self.speed == Some(Speed::Xdr))
    }
}

/// Fills in the counts and the rates, for a link with this many lanes.
pub fn parse_statistics(data: &Register, lanes: usize, has_effective_errors: bool, phy: &mut Phy) {
    phy.errors = BitErrors {
        window: Duration::from_millis(MILLISECONDS.get(data)),
        bits: BITS.get(data),
        raw: (0..lanes.min(MOST_LANES)).map(|lane| LANE_ERRORS.nth(lane).get(data)).collect(),
        effective: has_effective_errors.then(|| EFFECTIVE_ERRORS.get(data)),
        symbol: Some(SYMBOL_ERRORS.get(data)),
        histogram: Vec::new(),
    };
    phy.rates = RATES.map(|(digit, magnitude)| match (digit.get(data), magnitude.get(data)) {
        NO_ERRORS => Some(0.0),
        (0, _) => None,
        (digit, magnitude) => Some((digit as f64 * 10_f64.powi(-(magnitude as i32))) as f32),
    });
}

pub fn emit_statistics(errors: &BitErrors) -> Register {
    let mut data = [0; _];
    MILLISECONDS.set(&mut data, errors.window.as_millis() as u64);
    BITS.set(&mut data, errors.bits);
    (0..MOST_LANES)
        .zip(&errors.raw)
        .for_each(|(lane, &it)| LANE_ERRORS.nth(lane).set(&mut data, it));
    let counts =
        [errors.raw.iter().sum(), errors.effective.unwrap_or(0), errors.symbol.unwrap_or(0)];
    EFFECTIVE_ERRORS.set(&mut data, counts[1]);
    SYMBOL_ERRORS.set(&mut data, counts[2]);
    for ((digit_field, magnitude_field), count) in RATES.into_iter().zip(counts) {
        let rate = count as f64 / errors.bits as f64;
        let magnitude = -rate.log10().floor();
        let rounded = ((rate * 10_f64.powf(magnitude)).round() as u64, magnitude as u64);
        let (digit, magnitude) = if count == 0 { NO_ERRORS } else { rounded };
        digit_field.set(&mut data, digit);
        magnitude_field.set(&mut data, magnitude);
    }
    data
}

fn bin_start(bin: usize) -> Bits {
    field(0x10 + 4 * bin, 5, 0)
}

/// The fewest corrected symbols that each bin stands for.
pub fn parse_bins(data: &Register) -> Vec<u8> {
    (0..MOST_BINS.min(BIN_COUNT.get(data) as usize))
        .map(|bin| bin_start(bin).get(data) as u8)
        .collect()
}

/// Describes bins that each stand for one number of symbols.
pub fn emit_bins(count: usize) -> Register {
    let mut data = [0; _];
    BIN_COUNT.set(&mut data, count as u64);
    (0..count.min(MOST_BINS)).for_each(|bin| bin_start(bin).set(&mut data, bin as u64));
    data
}

pub fn parse_histogram(data: &Register, bins: usize) -> Vec<u64> {
    (0..bins.min(MOST_BINS)).map(|bin| BINS.nth(bin).get(data)).collect()
}

pub fn emit_histogram(bins: &[u64]) -> Register {
    let mut data = [0; _];
    (0..MOST_BINS).zip(bins).for_each(|(bin, &count)| BINS.nth(bin).set(&mut data, count));
    data
}

/// `None` if the link has never gone down.
pub fn parse_down_reason(data: &Register) -> Option<DownReason> {
    Some(DownReason(DOWN_REASON.get(data) as u8)).filter(|reason| reason.0 != 0)
}

pub fn emit_down_reason(reason: Option<DownReason>) -> Register {
    let mut data = [0; _];
    DOWN_REASON.set(&mut data, reason.map_or(0, |reason| reason.0));
    data
}

pub fn parse_status(data: &Register) -> LinkStatus {
    let advice = data[STATUS_ADVICE..].split(|&byte| byte == 0).next().unwrap_or_default();
    LinkStatus { code: STATUS_CODE.get(data) as u16, advice: text(advice) }
}

pub fn parse_ib_port(data: &Register) -> Option<u8> {
    IB_PORT.get(data).try_into().ok().filter(|&port| port != 0)
}

/// For each lane of a port, the module's lane that sends and the one that receives.
pub fn parse_lanes(data: &Register) -> Vec<[u8; 2]> {
    let lane = |lane: usize| {
        let [tx, rx] =
            [(19, 16), (27, 24)].map(|(high, low)| field(4 + 4 * lane, high, low).get(data) as u8);
        [tx, if RX_LANES_DIFFER.get(data) == 1 { rx } else { tx }]
    };
    (0..MOST_LANES.min(LANE_COUNT.get(data) as usize)).map(lane).collect()
}
