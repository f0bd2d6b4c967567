//! Whole requests, and the checks on their replies.

use super::bytes;
use crate::model::{Counter, CounterSet, Guid, Lid, PortNumber};
use crate::wire::CounterAttribute::*;
use crate::wire::route::RouteError;
use crate::wire::*;

const ID: TransactionId = TransactionId(0xA1B2_C3D4);
const KEYS: Keys = Keys { m_key: 0x1122_3344_5566_7788, sa_key: 0, vendor_key: 0 };
const PORT: PortNumber = PortNumber(9);

#[track_caller]
fn assert_request(query: Query, parts: &[(usize, &str)]) {
    let literal = bytes(&[parts, &[(12, "a1b2c3d4")]].concat());
    assert_eq!(query.emit(ID, KEYS), literal, "{query:?}");
    let (parsed, id, keys) = parse_request(&literal).unwrap();
    assert_eq!((parsed.emit(id, keys), id), (literal, ID));
}

fn status(query: Query, parts: &[(usize, &str)]) -> Result<Status, Malformed> {
    query.parse_reply(&bytes::<256>(parts)).map(|reply| reply.status)
}

fn unexpected(field: &'static str, found: u64) -> Result<Status, Malformed> {
    Err(Malformed::Unexpected { field, found })
}

#[test]
fn a_directed_request_has_its_key_its_permissive_lids_and_its_path() {
    assert_request(
        Query::Directed("0,1,33,254".parse().unwrap(), SmpAttribute::PortInfo(PORT)),
        &[
            (0, "01 81 01 01 0000 00 03"),
            (16, "0015 0000 00000009 1122334455667788 ffff ffff"),
            (128, "00 01 21 fe"),
        ],
    );
}

#[test]
fn each_smp_attribute_has_its_id_and_modifier() {
    for (attribute, literal) in [
        (SmpAttribute::NodeDescription, "0010 0000 00000000"),
        (SmpAttribute::NodeInfo, "0011 0000 00000000"),
        (SmpAttribute::SwitchInfo, "0012 0000 00000000"),
        (SmpAttribute::PortInfo(PORT), "0015 0000 00000009"),
        (SmpAttribute::PortInfoWithSpeeds(PORT), "0015 0000 80000009"),
        (SmpAttribute::PortInfoExtended(PORT), "0033 0000 00000009"),
        (SmpAttribute::MellanoxPortInfo(PORT), "ff90 0000 00000009"),
    ] {
        let parts = [(0, "01 01 01 01"), (16, literal), (24, "1122334455667788")];
        assert_request(Query::LidRouted(attribute), &parts);
    }
}

#[test]
fn a_counter_request_names_its_port_in_the_data_and_carries_no_key() {
    assert_request(Query::ClassPortInfo, &[(0, "01 04 01 01"), (16, "0001")]);
    for (query, id) in [
        (Query::SamplesControl(PORT), "0010"),
        (Query::Get(Narrow, PORT), "0012"),
        (Query::Get(ReceiveDetails, PORT), "0015"),
        (Query::Get(DiscardDetails, PORT), "0016"),
        (Query::Get(Extended, PORT), "001d"),
        (Query::Get(Fec, PORT), "001f"),
    ] {
        assert_request(query, &[(0, "01 04 01 01"), (16, id), (64, "00 09")]);
    }
}

#[test]
fn a_clear_selects_just_the_counters_that_were_asked_for() {
    let only = |counter| CounterSet::of(&[counter]);
    let narrow = |select: &str, select2: &str| format!("{select} {} {select2}", "00".repeat(14));
    for (attribute, id, counters, selection) in [
        (Narrow, "0012", CounterSet::ERRORS, narrow("0fff", "03")),
        (Narrow, "0012", CounterSet::TRAFFIC, narrow("f000", "00")),
        (Narrow, "0012", only(Counter::TransmitWait), narrow("0000", "01")),
        (Narrow, "0012", only(Counter::Qp1Dropped), narrow("0000", "02")),
        (Narrow, "0012", CounterSet::DETAILS | CounterSet::FEC, narrow("0000", "00")),
        (Extended, "001d", CounterSet::ERRORS, "0000 00003fff".into()),
        (Extended, "001d", CounterSet::TRAFFIC, "00ff 00000000".into()),
        (Extended, "001d", only(Counter::TransmitWait), "0000 00001000".into()),
        (Extended, "001d", only(Counter::Qp1Dropped), "0000 00002000".into()),
        (ReceiveDetails, "0015", CounterSet::ALL, "003f".into()),
        (DiscardDetails, "0016", CounterSet::ALL, "000f".into()),
        (Fec, "001f", CounterSet::FEC, "0000 00000000 ffffffffffffffff".into()),
        (Fec, "001f", CounterSet::ERRORS, "0000".into()),
    ] {
        let parts = [(0, "01 04 01 02"), (16, id), (64, "00 09"), (66, &selection)];
        assert_request(Query::Clear(attribute, PORT, counters), &parts);
    }
}

#[test]
fn the_path_query_asks_for_one_reversible_path_from_the_local_gid() {
    let query = Query::PathTable { prefix: 0xFE80 << 48, port: Guid(0x0002_C903_0000_0001) };
    let parts = [
        (0, "01 03 02 12"),
        (16, "0035"),
        (48, "0000000000001808"),
        (56 + 24, "fe80000000000000 0002c90300000001"),
        (56 + 49, "81"),
    ];
    assert_request(query, &parts);
    let keyed = query.emit(ID, Keys { sa_key: 0x0102_0304_0506_0708, ..KEYS });
    assert_eq!(keyed[36..44], [1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn the_administrator_is_asked_for_its_class_port_info_with_a_plain_get() {
    assert_request(Query::SaClassPortInfo, &[(0, "01 03 02 01"), (16, "0001")]);
}

#[test]
fn a_path_table_is_read_by_its_own_stride() {
    let levels = |message: &[u8]| path_service_levels(message).map(Vec::from_iter);
    let table = bytes::<{ 56 + 2 * 64 }>(&[
        (44, "0008"),
        (56 + 40, "0007"),
        (56 + 53, "03"),
        (120 + 40, "bfff"),
        (120 + 53, "0f"),
    ]);
    let paths = vec![(Lid(7), 3), (Lid(0xBFFF), 15)];
    assert_eq!(levels(&table), Ok(paths.clone()));
    assert_eq!(emit_path_table(&[0; 256], paths.into_iter()), table);

    let padded = [(44, "0009"), (56 + 40, "0007"), (128 + 40, "0008"), (128 + 52, "fff2")];
    assert_eq!(levels(&bytes::<300>(&padded)), Ok(vec![(Lid(7), 0), (Lid(8), 2)]));
    assert_eq!(levels(&bytes::<256>(&[(56 + 40, "0007")])), Ok(vec![]));
    assert!(levels(&bytes::<256>(&[(44, "0007")])).is_err());
    assert_eq!(levels(&table[..55]), Err(Malformed::Short { length: 55, needed: 56 }));
}

#[test]
fn a_transaction_is_known_by_its_low_half() {
    let header = bytes::<24>(&[(0, "01 04 01 81"), (8, "deadbeef a1b2c3d4")]);
    assert_eq!(identify(&header), Some((Class::Performance, ID)));
    assert_eq!(identify(&header[..23]), None);
    assert_eq!(identify(&bytes::<24>(&[(0, "01 07")])), None);
}

#[test]
fn a_directed_reply_must_be_on_its_way_back() {
    let query = Query::Directed(Route::LOCAL, SmpAttribute::NodeInfo);
    let with = |code| status(query, &[(0, "01 81 01 81"), (4, code), (16, "0011")]);
    assert_eq!(with("8000"), Ok(Status::Ok));
    assert_eq!(with("8001"), Ok(Status::Busy));
    assert_eq!(with("801c"), Ok(Status::BAD_FIELD));
    assert_eq!(with("0000"), unexpected("direction bit", 0));

    let reply = emit_reply(&query.emit(ID, Keys::default()), Status::Ok, &[0xAB]);
    let parts = [(0, "01 81 01 81 8000"), (12, "a1b2c3d4 0011"), (32, "ffffffff"), (64, "ab")];
    assert_eq!(reply, bytes(&parts));
    assert_eq!(query.parse_reply(&reply).unwrap().data, bytes::<64>(&[(0, "ab")]));
}

#[test]
fn a_status_is_a_code_and_not_flags() {
    for (code, text) in [
        ("0000", "ok"),
        ("0001", "busy"),
        ("0002", "redirected"),
        ("0004", "unsupported version (status 0x0004)"),
        ("0008", "unsupported method (status 0x0008)"),
        ("000c", "unsupported attribute (status 0x000c)"),
        ("001c", "invalid field (status 0x001c)"),
        ("8000", "refused (status 0x8000)"),
    ] {
        let found = status(Query::ClassPortInfo, &[(0, "01 04 01 81"), (4, code), (16, "0001")]);
        assert_eq!(found.unwrap().to_string(), text);
    }
}

#[test]
fn a_reply_must_answer_the_very_question() {
    let query = Query::Get(Narrow, PORT);
    let good = [(0, "01 04 01 81"), (16, "0012"), (64, "00 09")];
    for (change, expected) in [
        ((0, "01"), Ok(Status::Ok)),
        ((0, "80"), unexpected("BaseVersion", 0x80)),
        ((1, "03"), unexpected("MgmtClass", 3)),
        ((2, "02"), unexpected("ClassVersion", 2)),
        ((3, "01"), unexpected("Method", 1)),
        ((16, "001d"), unexpected("AttributeID", 0x1D)),
        ((20, "00000001"), unexpected("AttributeModifier", 1)),
        ((65, "08"), unexpected("PortSelect", 8)),
        // The mlx5 driver leaves it unfilled.
        ((65, "00"), Ok(Status::Ok)),
    ] {
        assert_eq!(status(query, &[&good[..], &[change]].concat()), expected, "{change:?}");
    }
    let cut = &bytes::<256>(&good)[..255];
    assert_eq!(query.parse_reply(cut), Err(Malformed::Short { length: 255, needed: 256 }));
    assert_eq!(status(Query::Clear(Narrow, PORT, CounterSet::ERRORS), &good), Ok(Status::Ok));
}

#[test]
fn a_redirection_may_name_either_attribute() {
    for id in ["0001", "0012"] {
        let found = status(Query::Get(Narrow, PORT), &[(0, "01 04 01 81 0002"), (16, id)]);
        assert_eq!(found, Ok(Status::Redirect));
    }
}

#[test]
fn port_counters_are_not_taken_for_samples_control() {
    let with =
        |data| status(Query::SamplesControl(PORT), &[(0, "01 04 01 81"), (16, "0010"), (64, data)]);
    assert_eq!(with("00 09 07"), Ok(Status::Ok));
    assert_eq!(with("00 00 00"), Ok(Status::UNSUPPORTED));
}

#[test]
fn a_route_has_at_most_63_hops_through_real_ports() {
    let longest = format!("0{}", ",254".repeat(63));
    let route: Route = longest.parse().unwrap();
    assert_eq!((route.to_string(), route.then(PORT)), (longest.clone(), None));
    let mad = Query::Directed(route, SmpAttribute::NodeInfo).emit(ID, KEYS);
    assert_eq!((mad[7], &mad[190..193]), (63, &[254, 254, 0][..]));
    assert_eq!("0, 1 ,9".parse::<Route>().unwrap().ports(), [1, 9]);
    for (text, error) in [
        ("", RouteError::NoOrigin),
        ("1,2", RouteError::NoOrigin),
        ("0,0", RouteError::BadPort),
        ("0,255", RouteError::BadPort),
        ("0,1,", RouteError::BadPort),
        (&format!("{longest},1"), RouteError::TooLong),
    ] {
        assert_eq!(text.parse::<Route>(), Err(error), "{text}");
    }
}

#[test]
fn keys_stay_out_of_logs() {
    assert_eq!(format!("{KEYS:?}"), "Keys { .. }");
    assert_eq!(format!("{:?}", MKey(7)), "MKey(..)");
}

#[test]
fn a_traced_packet_is_its_datagram_without_any_key() {
    let framing =
        Framing { lids: [Lid(1); 2], queue_pairs: [0; 2], service_level: 0, p_key: 0, q_key: 0 };
    // The datagram follows 28 bytes of headers.
    let traced = |mad: Mad| Vec::from_iter(packets(&mad, framing).map(|it| it[28..284].to_vec()));
    let keys = Keys { m_key: u64::MAX, sa_key: u64::MAX, vendor_key: u64::MAX };
    let port_info = Query::LidRouted(SmpAttribute::PortInfo(PORT));
    for query in [
        Query::Directed(Route::LOCAL, SmpAttribute::NodeInfo),
        port_info,
        Query::PathTable { prefix: 1, port: Guid(2) },
        Query::Vendor(crate::wire::nvidia::VendorQuery::GeneralInfo),
    ] {
        assert_eq!(traced(query.emit(ID, keys)), [query.emit(ID, Keys::default())], "{query:?}");
    }

    // PortInfo starts with the port's own M_Key.
    let reply = |data: &[u8]| emit_reply(&port_info.emit(ID, Keys::default()), Status::Ok, data);
    assert_eq!(traced(reply(&[0xFF; 9])), [reply(&[0, 0, 0, 0, 0, 0, 0, 0, 0xFF])]);
}
