//! What nodes, ports and agents say of themselves.

use super::bytes;
use crate::model::Speed::*;
use crate::model::Width::*;
use crate::model::*;
use crate::wire::*;

const NODE_INFO: &str =
    "01 01 02 29 0a0b0c0d0e0f1011 2122232425262728 3132333435363738 0000 d2f0 00000000 11 0002c9";

/// An active 4x NDR port. Bytes 29 to 36 hold the widths, speeds, states, LMC and the manager's SL.
const PORT_INFO: [(usize, &str); 3] = [
    (8, "fe80000000000001 1234 0102 0000c000"),
    (29, "03 13 02 74 50 02 45 09"),
    (60, "0802 8f 0d"),
];

fn link(changes: &[(usize, &str)]) -> Link {
    let info = PortInfo::parse(&bytes::<64>(&[&PORT_INFO, changes].concat())).unwrap();
    info.link(info.capabilities)
}

#[test]
fn node_info() {
    let literal = bytes(&[(0, NODE_INFO)]);
    let info = NodeInfo {
        kind: NodeKind::Switch,
        port_count: 41,
        system_guid: Guid(0x0A0B_0C0D_0E0F_1011),
        guid: Guid(0x2122_2324_2526_2728),
        port_guid: Guid(0x3132_3334_3536_3738),
        device_id: 0xD2F0,
        vendor_id: 0x02C9,
        local_port: PortNumber(17),
    };
    assert_eq!(info.emit(), literal);
    assert_eq!(NodeInfo::parse(&literal), Ok(info));
    assert_eq!(NodeInfo::parse(&literal[..39]), Err(Malformed::Short { length: 39, needed: 40 }));

    let changed = |change| NodeInfo::parse(&bytes::<64>(&[(0, NODE_INFO), change]));
    assert_eq!(changed((28, "ffff d2f0 ffffffff")), Ok(info));
    for (code, kind) in
        [("01", NodeKind::Adapter), ("03", NodeKind::Router), ("09", NodeKind::Other(9))]
    {
        assert_eq!(changed((2, code)).unwrap().kind, kind);
    }
    assert!(changed((3, "ff")).is_err() && changed((36, "ff")).is_err());
}

#[test]
fn switch_info() {
    let enhanced = SwitchInfo { enhanced_port0: true, highest_lid: Lid(0) };
    assert_eq!(enhanced.emit(), bytes(&[(16, "08")]));
    assert_eq!(SwitchInfo::parse(&bytes::<64>(&[(16, "08")])), Ok(enhanced));
    assert!(!SwitchInfo::parse(&bytes::<64>(&[(15, "ff f7 ff")])).unwrap().enhanced_port0);
}

#[test]
fn port_info() {
    let literal = bytes(&PORT_INFO);
    let info = PortInfo::parse(&literal).unwrap();
    assert_eq!(info.emit(), literal);
    assert_eq!(
        (info.gid_prefix, info.lid, info.lmc, info.sm_lid, info.sm_sl),
        (0xFE80_0000_0000_0001, Lid(0x1234), 2, Lid(0x0102), 9)
    );
    assert_eq!(info.capabilities, PortCapabilities { mask: 0xC000, mask2: 0x0802 });
    let expected = Link {
        supported: Abilities::new([X1, X2, X4], [Sdr, Ddr, Qdr, Fdr, Edr, Hdr, Ndr]),
        enabled: Abilities::new([X1, X4], [Sdr, Qdr, Fdr, Hdr, Ndr]),
        ..Link::active(Some(X4), Some(Ndr))
    };
    assert_eq!(link(&[]), expected);
    assert_eq!(PortInfo::parse(&literal[..63]), Err(Malformed::Short { length: 63, needed: 64 }));
}

#[test]
fn the_key_and_other_neighbours_stay_out_of_port_info() {
    let neighbours =
        [(0, "ffffffffffffffff"), (24, "ffffffff ff"), (33, "5f fa 45 09 ff"), (63, "ed")];
    let crowded = bytes::<64>(&[&PORT_INFO[..], &neighbours].concat());
    assert_eq!(PortInfo::parse(&crowded), PortInfo::parse(&bytes::<64>(&PORT_INFO)));
}

#[test]
fn the_newest_speed_field_that_the_masks_allow_wins() {
    let plain = (62, "0f");
    let xdr = (56, "29");
    for (changes, speed) in [
        (&[plain, (35, "15")][..], Sdr),
        (&[plain, (35, "25")], Ddr),
        (&[plain], Qdr),
        (&[(62, "1f")], Fdr),
        (&[(62, "2f")], Edr),
        (&[(62, "4f"), (35, "05")], Hdr),
        (&[xdr], Xdr),
        (&[xdr, (60, "0002")], Ndr),
        (&[xdr, (20, "00004000")], Ndr),
        (&[xdr, (20, "00008000")], Qdr),
        (&[(62, "3f")], Speed::Other(3)),
    ] {
        assert_eq!(link(changes).speed, Some(speed), "{changes:?}");
    }
    assert_eq!(link(&[xdr]).supported.best_speed(), Some(Xdr));
    assert_eq!(link(&[xdr]).enabled.best_speed(), Some(Xdr));
    assert_eq!(link(&[(63, "1e")]).enabled.best_speed(), Some(Qdr));
}

#[test]
fn widths_and_states() {
    for (code, width) in
        [("01", X1), ("02", X4), ("04", X8), ("08", X12), ("10", X2), ("20", Width::Other(32))]
    {
        assert_eq!(link(&[(31, code)]).width, Some(width));
    }
    assert_eq!(link(&[(32, "72")]).state, PortState::Init);
    assert_eq!(link(&[(32, "73")]).state, PortState::Armed);
    assert_eq!(link(&[(33, "60")]).physical, PhysicalState::ErrorRecovery);
}

#[test]
fn a_down_port_has_no_speed_whatever_its_fields_say() {
    assert_eq!(link(&[(32, "71 20")]), Link::DOWN);
}

#[test]
fn fdr10_shows_only_in_the_vendor_attribute() {
    let literal = bytes(&[(7, "01"), (11, "01"), (15, "01")]);
    let (vendor, mut qdr, mut ndr) =
        (MellanoxPortInfo::parse(&literal).unwrap(), link(&[(62, "00")]), link(&[]));
    assert_eq!(vendor.emit(), literal);
    MellanoxPortInfo::parse(&bytes::<64>(&[(3, "01"), (7, "01")])).unwrap().apply(&mut qdr);
    assert_eq!((qdr.speed, qdr.supported.best_speed()), (Some(Qdr), Some(Fdr10)));
    assert!(!qdr.enabled.speeds().any(|speed| speed == Fdr10));
    vendor.apply(&mut qdr);
    vendor.apply(&mut ndr);
    assert_eq!((qdr.speed, ndr.speed), (Some(Fdr10), Some(Ndr)));
}

#[test]
fn only_known_devices_are_asked_for_the_vendor_attribute() {
    for (vendor, device, offered) in [
        (0x02C9, 0x1002, false),
        (0x02C9, 0x1003, true),
        (0x0001, 0x101B, true),
        (0x02C9, 0x101C, false),
        (0x02C9, 0xC738, true),
        (0x119F, 0x1BC5, true),
        (0x02C9, 0x1BC5, false),
    ] {
        assert_eq!(MellanoxPortInfo::is_offered(vendor, device), offered, "{device:#x}");
    }
}

#[test]
fn the_fec_mode_decides_the_layout() {
    for (literal, layout) in [
        ("00000000 0004", Some(FecLayout::Plain)),
        ("00000001 0000", Some(FecLayout::Plain)),
        ("00000001 0001", Some(FecLayout::Plain)),
        ("00000001 0002", Some(FecLayout::ReedSolomon)),
        ("00000001 0003", None),
        ("00000001 0004", Some(FecLayout::ReedSolomon)),
        ("00000001 0104", None),
    ] {
        let info = PortInfoExtended::parse(&bytes::<64>(&[(0, literal)])).unwrap();
        assert_eq!(info.fec_layout(), layout, "{literal}");
    }
    let has = |mask, mask2| PortCapabilities { mask, mask2 }.has_port_info_extended();
    assert_eq!([has(0x8000, 2), has(0x4000, 2), has(0x8000, 1)], [true, false, false]);
}

#[test]
fn class_port_info() {
    let parts = [(0, "01 01 d300 00000040"), (24, "00 50 0000 0123 8001 00 0a0b0c 80010000")];
    let info = ClassPortInfo {
        capabilities: Capabilities { mask: 0xD300, mask2: 2 },
        redirect: Redirect {
            lid: Lid(0x0123),
            queue_pair: 0x0A_0B0C,
            service_level: 5,
            p_key: 0x8001,
            q_key: 0x8001_0000,
        },
    };
    assert_eq!(info.emit(), bytes(&parts));
    // RespTimeValue, the traffic class and the flow label.
    let crowded = bytes::<192>(&[parts[0], parts[1], (7, "5f"), (24, "ff 5f ffff")]);
    assert_eq!(ClassPortInfo::parse(&crowded), Ok(info));
}

#[test]
fn samples_control() {
    let literal = bytes(&[(0, "00 09 1f")]);
    assert_eq!(SamplesControl { tick: 31 }.emit(PortNumber(9)), literal);
    assert_eq!(SamplesControl::parse(&literal), Ok(SamplesControl { tick: 31 }));
}
