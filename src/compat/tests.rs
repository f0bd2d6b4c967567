//! The lenient files. `tests/it/differential` compares the rest with the original.

use std::collections::HashMap;
use std::time::Duration;

use super::files;
use crate::check::{Limit, Threshold};
use crate::config::ibdiag::{self, Config};
use crate::files::tests::{assert_refused, fixture, fixture_text};
use crate::files::{Fault, input};
use crate::model::Counter::{ReceiveErrors, SymbolErrors};
use crate::model::Guid;

type Parser<T> = fn(&str, &mut Vec<Fault>) -> Result<T, Fault>;

fn parsed<T>(parse: Parser<T>, bytes: &[u8]) -> Result<(T, Vec<Fault>), Fault> {
    let mut remarks = Vec::new();
    Ok((parse(&input::decode(bytes), &mut remarks)?, remarks))
}

fn lines(remarks: &[Fault]) -> Vec<usize> {
    remarks.iter().filter_map(|remark| remark.line).collect()
}

#[test]
fn well_formed_files_get_no_remark() {
    let sample = include_bytes!("../../contrib/error_thresholds");
    assert_eq!(parsed(files::thresholds, sample), Ok((vec![], vec![])));
    let strict = ibdiag::parse(&fixture_text("ibdiag.conf")).unwrap();
    assert_eq!(parsed(files::ibdiag, &fixture("ibdiag.conf")), Ok((strict, vec![])));
}

#[test]
fn legacy_thresholds_keep_their_old_meaning() {
    let text = "PortRcvErrors= 5 or so\nPortRcvErrors=010\nLinkDownedCounter =1\nportxmitwait=1\n\
                Nonsense=1\nQP1Dropped=1\nSymbolErrorCounter=120/h\n";
    let (limits, remarks) = parsed(files::thresholds, text.as_bytes()).unwrap();
    let expected = [(ReceiveErrors, 5), (ReceiveErrors, 8), (SymbolErrors, 120)];
    assert_eq!(
        limits,
        expected.map(|(counter, count)| Threshold::for_all_links(counter, Limit::Count(count)))
    );
    assert_eq!(lines(&remarks), [3, 4, 5, 6, 7]);
    let (limits, remarks) = parsed(files::thresholds, b"=PortRcvErrors=\r\n").unwrap();
    assert_eq!(
        (limits, lines(&remarks)),
        (vec![Threshold::for_all_links(ReceiveErrors, Limit::Count(0))], vec![1])
    );
    assert_refused(parsed(files::thresholds, b"PortRcvErrors=\n"), Some(1), "no value");
    assert_refused(parsed(files::thresholds, b"PortRcvErrors\n"), Some(1), "no '='");
}

#[test]
fn legacy_names_keep_their_old_meaning() {
    let text =
        b"0x1 \"first\" x\n0x1 second\n0x2 \"a#b\"\n16 bare # note\n0x3\n0x10000000000000000 long";
    let (map, remarks) = parsed(files::names, text).unwrap();
    let entries = [(1, "first"), (2, "a"), (16, "bare "), (u64::MAX, "long")];
    assert_eq!(map, HashMap::from(entries.map(|(guid, name)| (Guid(guid), name.to_owned()))));
    assert_eq!(lines(&remarks), [2, 5]);
}

#[test]
fn a_legacy_configuration_keeps_its_old_meaning() {
    let text = b"CA=a\nCAx=b\nport=2\nMLX_EPI=True\ntimeout=50ms\nother\ntimeout=-5";
    let (config, remarks) = parsed(files::ibdiag, text).unwrap();
    let expected = Config {
        device: Some("b".to_owned()),
        timeout: Some(Duration::from_millis(50)),
        mellanox_port_info: Some(false),
        ..Config::default()
    };
    assert_eq!((config, lines(&remarks)), (expected, vec![3, 5, 6, 7]));
}
