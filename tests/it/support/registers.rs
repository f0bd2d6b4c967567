//! Register images for `tests/lab/vendor.c`, written from NVIDIA's field tables and not with the
//! program's own encoder. NVIDIA's mstlink 4.31 decodes images of this layout to the same values.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Lab;

/// On 4x NDR.
const BITS_PER_SECOND: u64 = 425_000_000_000;

/// One end of a link. The default is a healthy NDR optical module.
#[derive(Clone)]
pub struct End {
    /// Since the counters were cleared.
    pub seconds: u64,
    /// By lane.
    pub raw_errors: [u64; 4],
    /// Left after error correction.
    pub effective_errors: u64,
    /// Left after retransmission too.
    pub symbol_errors: u64,
    /// Codewords by corrected symbols.
    pub histogram: [u64; 8],
    /// One bit for each speed, from SDR.
    pub speed: u64,
    /// The mode of error correction. The default retransmits, and 9 is the same without that.
    pub fec: u64,
    /// The troubleshooting page's opcode.
    pub status: u64,
    /// Why the link last went down.
    pub down_reason: u64,
    /// Whether it is a passive cable.
    pub is_copper: bool,
    /// The module's serial number.
    pub serial: &'static str,
    /// The module's temperature.
    pub celsius: i16,
    /// By lane.
    pub rx_dbm: [f64; 4],
    /// By lane.
    pub tx_dbm: [f64; 4],
}

impl Default for End {
    fn default() -> Self {
        Self {
            seconds: 36_000,
            raw_errors: [3_000_000, 4_000_000, 5_000_000, 3_300_000],
            effective_errors: 0,
            symbol_errors: 0,
            histogram: [1_000_000_000_000, 10_000_000, 8000, 170, 3, 0, 0, 0],
            speed: 0x80,
            fec: 14,
            status: 0,
            down_reason: 0,
            is_copper: false,
            serial: "SN0000",
            celsius: 55,
            rx_dbm: [1.0; 4],
            tx_dbm: [1.0; 4],
        }
    }
}

#[derive(Clone)]
struct Image([u8; 256]);

impl Image {
    const EMPTY: Self = Self([0; _]);

    /// Writes big-endian numbers of `size` bytes each.
    fn with(mut self, offset: usize, size: usize, values: &[u64]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_be_bytes().into_iter().skip(8 - size));
        self.0[offset..].iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
        self
    }

    fn text(self, offset: usize, text: &str) -> Self {
        self.with(offset, 1, &Vec::from_iter(format!("{text:16}").bytes().take(16).map(u64::from)))
    }

    fn rate(self, offset: usize, errors: u64, bits: u64) -> Self {
        let text = format!("{:.0e}", errors as f64 / bits as f64);
        let (digit, magnitude) = text.split_once("e-").unwrap_or(("15", "255"));
        self.with(offset, 1, &[magnitude, digit].map(|it| it.parse().unwrap()))
    }
}

/// The lanes of a twin-port module that belong to the other port are dark.
fn module(end: &End, first_lane: usize, in_dbm: bool) -> Image {
    let page =
        Image::EMPTY.text(0x1C, "Example Optics").text(0x2C, "EX-800-SR8").text(0x44, end.serial);
    if end.is_copper {
        return page.with(0x08, 4, &[0x0A00_0000, 0x300F_0800]);
    }
    let power = |dbm: f64| {
        if in_dbm {
            dbm.floor() as i64 as u64
        } else {
            (1000.0 * 10_f64.powf(dbm / 10.0)).round() as u64
        }
    };
    (page.with(0x0C, 4, &[0x2000_0800]).with(
        0x54,
        2,
        &[(end.celsius * 256).cast_unsigned().into(), 32_600],
    ))
    .with(0x58, 2, &[power(-40.0); 16])
    .with(0x58 + 2 * first_lane, 2, &end.rx_dbm.map(power))
    .with(0x68 + 2 * first_lane, 2, &end.tx_dbm.map(power))
    .with(0x78, 2, &[3700; 8])
    .with(0x88, 2, &[80 * 256, 0xFB00, 36_300, 29_700])
    .with(0x90, 2, &[power(4.0), power(-6.0), power(4.0), power(-4.0), 6500, 1500])
    .with(0xA4, 4, &[0x1F00])
}

fn write_port(folder: &Path, port: u8, is_switch: bool, end: &End) {
    let first_lane = 4 * u64::from(is_switch && port.is_multiple_of(2));
    let (bits, raw) = (end.seconds * BITS_PER_SECOND, end.raw_errors.iter().sum());
    let statistics =
        (Image::EMPTY.with(0x08, 8, &[end.seconds * 1000, bits, end.symbol_errors, raw]))
            .with(0x28, 8, &end.raw_errors)
            .with(0x84, 8, &[end.effective_errors])
            .rate(0x6A, raw, bits)
            .rate(0x6E, end.effective_errors, bits)
            .rate(0x72, end.symbol_errors, bits);
    let operation = Image::EMPTY
        .with(0x08, 4, &[0x10_0000, 0x0300_0700])
        .with(0x1C, 2, &[4, end.speed])
        .with(0x24, 2, &[end.fec]);
    let bins = Image::EMPTY.with(0, 4, &[0x2000_0000, 0x8_0000]).with(
        0x10,
        4,
        &Vec::from_iter((0..8).map(|it| it * 0x1_0001)),
    );
    for (name, image) in [
        (
            "5002-00",
            Image::EMPTY.with(0, 4, &[4]).with(
                4,
                4,
                &[0, 1, 2, 3].map(|it| (first_lane + it) << 16),
            ),
        ),
        ("5008-16", statistics),
        ("5008-23", Image::EMPTY.with(0x08, 8, &end.histogram)),
        ("500a-00", Image::EMPTY.with(0, 4, &[port.into()])),
        ("5031-00", operation),
        ("5031-01", Image::EMPTY.with(0x0C, 4, &[end.status])),
        ("5031-03", module(end, first_lane as usize, false)),
        ("5031-03-dbm", module(end, first_lane as usize, true)),
        ("5031-06", Image::EMPTY.with(0x14, 4, &[end.down_reason])),
        ("503e-00", bins),
    ] {
        fs::write(folder.join(format!("{port}-{name}")), image.0).unwrap();
    }
}

fn write_device(folder: &Path, is_switch: bool, uptime: u64, build: u64) {
    let (device, psid, version, capabilities) = match is_switch {
        true => (0xD2F2, "EX_1", [31, 2012, build], [0x0D1D_01F6, 0x286]),
        false => (0x1021, "EX_2", [28, 40, build], [0x001D_00E0, 0x36]),
    };
    let general =
        Image::EMPTY.with(0, 4, &[device, 4 << 11]).with(0x1C, 4, &[uptime]).text(0x30, psid);
    fs::write(
        folder.join("general"),
        general.with(0x44, 4, &version).with(0x80, 4, &capabilities).0,
    )
    .unwrap();
}

/// The health of a switch. The default is a healthy one that is not managed.
pub struct Chassis {
    /// The chip's temperature. Its limit is 105.
    pub celsius: u64,
    /// By tachometer, from 1. A fan is too slow below 4,000.
    pub rpm: Vec<u64>,
    /// The first word of each supply's record.
    pub supplies: [u64; 2],
}

impl Default for Chassis {
    fn default() -> Self {
        Self { celsius: 52, rpm: [6750, 5950].repeat(7), supplies: [0x5000_0010, 0x5100_0010] }
    }
}

fn write_chassis(folder: &Path, is_switch: bool, it: &Chassis) {
    let write = |name: &str, image: Image| fs::write(folder.join(name), image.0).unwrap();
    write("900a", Image::EMPTY.with(0x06, 2, &[it.celsius * 8]).with(0x0E, 2, &[105 * 8]));
    if !is_switch {
        return;
    }
    let fans = || it.rpm.iter().zip(1..);
    let mask = |below| fans().filter(|(rpm, _)| **rpm < below).map(|(_, number)| 1 << number).sum();
    write("9001", Image::EMPTY.with(0x04, 2, &[mask(u64::MAX)]));
    write("9007", Image::EMPTY.with(0x00, 2, &[mask(4000)]));
    fans().for_each(|(&rpm, number)| {
        write(&format!("9003-{number}"), Image::EMPTY.with(0x06, 2, &[rpm]))
    });
    let record = |word| if word == 0 { [0; 3] } else { [word, 2, 0x8000_0124] };
    write(
        "900d",
        Image::EMPTY.with(0, 4, &record(it.supplies[0])).with(0x50, 4, &record(it.supplies[1])),
    );
    write("9021", Image::EMPTY.text(0, "SW1234").text(0x20, "EX-NDR-64"));
}

impl Lab {
    /// Lets every node answer NVIDIA's vendor class, as a healthy NDR device.
    pub fn add_registers(&self) {
        let root = self.dir().join("registers");
        for (model, is_switch) in [("switch", true), ("adapter", false)] {
            let folder = root.join(model);
            fs::create_dir_all(&folder).unwrap();
            write_device(&folder, is_switch, 1_000_000, 1024);
            write_chassis(&folder, is_switch, &Chassis::default());
        }
        self.set_all_ends(&End::default());
        fs::write(root.join("switch/switch"), "").unwrap();
        for lid in self.lids().values() {
            let folder = root.join(lid.to_string());
            if fs::create_dir(&folder).is_ok() {
                let model =
                    if self.switch_lids().contains(lid) { "../switch" } else { "../adapter" };
                symlink(model, folder.join("model")).unwrap();
            }
        }
    }

    /// Sets the registers of all ports that have none of their own.
    pub fn set_all_ends(&self, end: &End) {
        for (model, is_switch, ports) in [("switch", true, 64), ("adapter", false, 1)] {
            let folder = self.dir().join("registers").join(model);
            (1..=ports).for_each(|port| write_port(&folder, port, is_switch, end));
        }
    }

    /// Sets the registers of one port.
    pub fn set_end(&self, node: &str, port: u8, end: End) {
        let (folder, is_switch) = self.registers_of(node);
        write_port(&folder, port, is_switch, &end);
    }

    /// Sets a node's uptime in seconds, and the last part of its firmware version.
    pub fn set_device(&self, node: &str, uptime: u64, build: u64) {
        let (folder, is_switch) = self.registers_of(node);
        write_device(&folder, is_switch, uptime, build);
    }

    /// Sets a node's temperature, and a switch's fans and supplies.
    pub fn set_chassis(&self, node: &str, chassis: Chassis) {
        let (folder, is_switch) = self.registers_of(node);
        write_chassis(&folder, is_switch, &chassis);
    }

    /// Gives a node a `key`, or makes it `dbm-only` or `local-ports-only`.
    pub fn set_quirk(&self, node: &str, quirk: &str, bytes: &[u8]) {
        fs::write(self.registers_of(node).0.join(quirk), bytes).unwrap();
    }

    fn registers_of(&self, node: &str) -> (PathBuf, bool) {
        let lid = self.lid(node, 1);
        (self.dir().join(format!("registers/{lid}")), self.switch_lids().contains(&lid))
    }
}
