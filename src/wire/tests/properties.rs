//! What holds for any bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::model::{Counter, Guid, PortNumber};
use crate::wire::bits::Bits;
use crate::wire::nvidia::{ChassisPage, Page, PortIndex, VendorQuery};
use crate::wire::*;

/// Mostly zeros and ones, as in real datagrams, so that checks are passed as well as failed.
fn data(length: impl Into<proptest::sample::SizeRange>) -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![4 => Just(0), 1 => Just(0xFF), 2 => any::<u8>()], length)
}

fn query() -> impl Strategy<Value = Query> {
    let choices = (0..10, 0..7_usize, 0..=254_u8, vec(1..=254_u8, 0..=63), any::<u64>());
    choices.prop_map(|(kind, index, port, exits, bits)| {
        let port = PortNumber(port);
        let attribute = [
            SmpAttribute::NodeDescription,
            SmpAttribute::NodeInfo,
            SmpAttribute::SwitchInfo,
            SmpAttribute::PortInfo(port),
            SmpAttribute::PortInfoWithSpeeds(port),
            SmpAttribute::PortInfoExtended(port),
            SmpAttribute::MellanoxPortInfo(port),
        ][index];
        let counters = CounterAttribute::ALL[index % 5];
        let route = exits.iter().try_fold(Route::LOCAL, |route, &it| route.then(PortNumber(it)));
        let chosen = Counter::ALL.iter().copied().filter(|&it| bits >> it as u64 & 1 != 0);
        match kind {
            0 => Query::Directed(route.unwrap(), attribute),
            1 => Query::LidRouted(attribute),
            2 => Query::PathTable { prefix: !bits, port: Guid(bits) },
            3 => Query::ClassPortInfo,
            4 => Query::SamplesControl(port),
            5 => Query::Get(counters, port),
            6 => Query::SaClassPortInfo,
            7 | 8 => Query::Vendor(vendor_query(index, kind == 7, port.0, bits)),
            _ => Query::Clear(counters, port, chosen.collect()),
        }
    })
}

fn vendor_query(page: usize, is_local: bool, port: u8, bits: u64) -> VendorQuery {
    let index = if is_local { PortIndex::Local(port) } else { PortIndex::Ib(port) };
    let others = [
        VendorQuery::GeneralInfo,
        VendorQuery::ChipTemperature,
        VendorQuery::IbPort(port),
        VendorQuery::Lanes(port),
        VendorQuery::Chassis(ChassisPage::FanSpeed(port)),
        VendorQuery::Chassis(ChassisPage::FIXED[page % 4]),
    ];
    others.get(bits as usize % 12).copied().unwrap_or(VendorQuery::Port(Page::ALL[page], index))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_bytes_upset_a_decoder(bytes in data(0..400)) {
        exercise(&bytes);
    }

    #[test]
    fn no_attribute_under_a_good_header_upsets_a_decoder(query in query(), attribute in data(192)) {
        exercise(&emit_reply(&query.emit(TransactionId(1), Keys::default()), Status::Ok, &attribute));
    }

    #[test]
    fn every_request_reads_back(query in query(), id: u32, m_key: u64, sa_key: u64) {
        let mad = query.emit(TransactionId(id), Keys { m_key, sa_key, vendor_key: !m_key });
        let (parsed, ..) = parse_request(&mad).unwrap();
        prop_assert_eq!(identify(&mad), Some((query.class(), TransactionId(id))));
        prop_assert_eq!(mad[3] == 0x02, matches!(query, Query::Clear(..)));
        prop_assert!(parsed == query || matches!(query, Query::Clear(..)));
    }

    /// The list is written out here, apart from the code that makes the requests.
    #[test]
    fn a_vendor_request_is_a_listed_get_and_nothing_else(
        (page, is_local, port, bits) in (0..7_usize, any::<bool>(), any::<u8>(), any::<u64>()),
        (id, m_key, vendor_key) in any::<(u32, u64, u64)>(),
    ) {
        let query = Query::Vendor(vendor_query(page, is_local, port, bits));
        let mut mad = query.emit(TransactionId(id), Keys { m_key, sa_key: m_key, vendor_key });
        prop_assert_eq!(&mad[24..32], vendor_key.to_be_bytes());
        // The transaction, the key, the port and its numbering are all that may vary.
        mad[12..16].fill(0);
        mad[24..32].fill(0);
        (mad[37], mad[38]) = (0, mad[38] & !0x40);
                // So may the number of the fan whose speed is asked for.
        if mad[22..24] == [0x90, 0x03] { mad[36] = 0; }
        let listed = [
            ("0017 0000 0000 0000", ""),
            ("0051 0000 0000 900a", ""),
            ("0051 0000 0000 9001", ""),
            ("0051 0000 0000 9003", ""),
            ("0051 0000 0000 9007", ""),
            ("0051 0000 0000 900d", ""),
            ("0051 0000 0000 9021", ""),
            ("0051 0000 0000 500a", ""),
            ("0051 0000 0000 5002", ""),
            ("0051 0000 0000 503e", ""),
            ("0051 0000 0000 5008", "00000016"),
            ("0051 0000 0000 5008", "00000023"),
            ("0051 0000 0000 5031", ""),
            ("0051 0000 0000 5031", "00000000 00000001"),
            ("0051 0000 0000 5031", "00000000 20000003"),
            ("0051 0000 0000 5031", "00000000 00000006"),
        ];
        let request = |(attribute, register)| super::bytes(&[(0, "010a0101"), (16, attribute), (36, register)]);
        prop_assert!(listed.map(request).contains(&mad), "{mad:x?}");
    }

    #[test]
    fn an_echo_or_a_cut_reply_answers_nothing(query in query(), length in 0..256_usize) {
        let request = query.emit(TransactionId(1), Keys::default());
        let reply = emit_reply(&request, Status::Ok, &[]);
        prop_assert_eq!(query.parse_reply(&reply).map(|reply| reply.status), Ok(Status::Ok));
        prop_assert!(query.parse_reply(&request).is_err());
        let whole_table = query.class() == Class::Administration && length >= 56;
        prop_assert_eq!(query.parse_reply(&reply[..length]).is_ok(), whole_table);
    }

    #[test]
    fn a_field_is_its_bits_and_no_others(
        before: [u8; 16], offset in 0..64_usize, width in 1..=64_usize, value: u64,
    ) {
        let width = width.min(64 - offset % 8);
        let (shift, mask) = (128 - offset - width, u128::from(u64::MAX >> (64 - width)));
        let (whole, mut after) = (u128::from_be_bytes(before), before);
        prop_assert_eq!(u128::from(Bits(offset, width).get(&before)), whole >> shift & mask);
        Bits(offset, width).set(&mut after, value);
        let expected = whole & !(mask << shift) | (u128::from(value) & mask) << shift;
        prop_assert_eq!(u128::from_be_bytes(after), expected);
    }
}
