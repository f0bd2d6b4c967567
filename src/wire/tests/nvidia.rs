//! NVIDIA's class: requests as mstlink was seen to send them, and registers from the field tables.

use super::bytes;
use crate::model::{DownReason, Fec, Medium, ModuleMonitor, Phy, Speed};
use crate::wire::nvidia::*;
use crate::wire::{Keys, Query, TransactionId};

#[test]
fn requests_are_those_of_mstlink() {
    let port = |page, index| VendorQuery::Port(page, index);
    for (query, rest) in [
        (VendorQuery::GeneralInfo, "00170000 00000000"),
        (
            port(Page::Statistics, PortIndex::Ib(3)),
            "00510000 00005008 00000000 00000000 00000000 00034016 00000000",
        ),
        (
            port(Page::Module, PortIndex::Ib(3)),
            "00510000 00005031 00000000 00000000 00000000 00034000 20000003",
        ),
        (
            port(Page::Operation, PortIndex::Local(1)),
            "00510000 00005031 00000000 00000000 00000000 00010000 00000000",
        ),
    ] {
        let keys = Keys { m_key: 7, ..Keys::default() };
        let captured = bytes(&[(0, "010a0101 00000000 00000000 00000009"), (16, rest)]);
        assert_eq!(Query::Vendor(query).emit(TransactionId(9), keys), captured, "{query:?}");
    }
}

#[test]
fn general_info() {
    let mut data = bytes(&[
        (0, "0000d2f2 00002000"),
        (0x1C, "000f4240 00010203"),
        (0x30, "4d545f3037"),
        (0x44, "0000001f 000007dc 00000400"),
        (0x80, "0d1d01f6 00000286"),
    ]);
    let info = GeneralInfo::parse(&data);
    assert_eq!(
        (info.device_id, info.has_registers, info.has_effective_errors),
        (0xD2F2, true, true)
    );
    let firmware = &info.firmware;
    assert_eq!((&*firmware.version, &*firmware.psid), ("31.2012.1024", "MT_07"));
    assert_eq!((firmware.uptime.unwrap().as_secs(), firmware.nanometres), (1_000_000, Some(7)));
    data[0x44..0x88].fill(0);
    let old = GeneralInfo::parse(&data);
    assert_eq!((&*old.firmware.version, old.has_registers), ("1.2.0003", false));
}

#[test]
fn state_statistics_and_reasons() {
    let data = bytes(&[(0x0C, "03000700"), (0x1C, "00040080"), (0x24, "000e0000")]);
    let operation = Operation { is_up: true, speed: Some(Speed::Ndr), lanes: 4, fec: Fec(14) };
    assert_eq!(Operation::parse(&data), operation);

    let data = bytes(&[
        (0x08, "00000000000003e8 0000000000000100 0000000000000005"),
        (0x28, "0000000000000001 0000000000000002 0000000000000003"),
        (0x68, "00000af5 0000ff0f 00000d00"),
        (0x84, "0000000000000009"),
    ]);
    let mut phy = Phy::default();
    parse_statistics(&data, 2, true, &mut phy);
    let errors = &phy.errors;
    assert_eq!((errors.window.as_secs(), errors.bits, &errors.raw[..]), (1, 256, &[1, 2][..]));
    assert_eq!((errors.effective, errors.symbol), (Some(9), Some(5)));
    assert_eq!(phy.rates, [Some(5e-10), Some(0.0), None]);

    assert_eq!(parse_bins(&bytes(&[(4, "00020000"), (0x10, "00010000 00030002")])), [0, 2]);
    assert_eq!(parse_down_reason(&bytes(&[(0x14, "0000007b")])), Some(DownReason(123)));
    assert_eq!(parse_status(&bytes(&[(0x0C, "00000406"), (0x14, "486f7400ff")])).advice, "Hot");
    assert_eq!(parse_lanes(&bytes(&[(0, "80000002 07040000 06050000")])), [[4, 7], [5, 6]]);
    let mut firmware = crate::model::Firmware::default();
    parse_temperature(&bytes(&[(4, "0000ffec"), (0x0C, "00000348")]), &mut firmware);
    assert_eq!((firmware.celsius, firmware.celsius_limit), (Some(-2.5), Some(105.0)));
}

#[test]
fn modules() {
    let lanes = [[4, 4], [5, 5]];
    let optical = |rx, limits| {
        let fields = [
            (0x0C, "20000800"),
            (0x44, "534e3120"),
            (0x54, "53007f58"),
            (0x60, rx),
            (0x80, "0e740e74"),
        ];
        let limits = [(0x88, "5000fb00"), (0x90, limits), (0x98, "196405dc"), (0xA0, "00000400")];
        parse_module(&bytes(&[&fields[..], &limits].concat()), &lanes).unwrap()
    };
    let module = optical("03e8007e", "09d000fb");
    assert_eq!(
        (module.medium, module.is_separable, &*module.serial_number),
        (Medium::Optical, true, "SN1")
    );
    let sensor = |monitor| (module.sensor(monitor).values.clone(), module.sensor(monitor).limits);
    assert_eq!(sensor(ModuleMonitor::Temperature), (vec![83.0], Some([-5.0, 80.0])));
    assert_eq!(sensor(ModuleMonitor::RxPower), (vec![0.0, -9.0], Some([-6.0, 4.0])));
    assert_eq!(sensor(ModuleMonitor::Bias), (vec![14.8, 14.8], Some([6.0, 26.0])));
    assert_eq!(sensor(ModuleMonitor::TxPower), (vec![], None));
    assert_eq!(optical("0000fff7", "0004fffa"), module, "old firmware answers in dBm");

    let copper = parse_module(&bytes(&[(0x08, "0a000000 300f0800")]), &lanes).unwrap();
    assert_eq!(
        (copper.medium, copper.metres, copper.sensors),
        (Medium::Copper, Some(1.5), Default::default())
    );
    let medium = |hex| parse_module(&bytes(&[(0x08, hex)]), &lanes).map(|it| it.medium);
    let kinds =
        ["00000000 10000000", "c0000000 10000000", "0c000000 10000800", "00000000 40000000", "00"];
    let [optical, copper, unplugged] =
        [Medium::Optical, Medium::Copper, Medium::Unplugged].map(Some);
    assert_eq!(kinds.map(medium), [optical, copper, copper, unplugged, None]);
}
