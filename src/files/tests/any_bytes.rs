//! The fuzzer's checks, on noise and on damaged samples.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{fixture, seeded};
use crate::fuzzing;

type Check = fn(&[u8]);

const PARSERS: [(Check, &str); 17] = [
    (fuzzing::thresholds, "thresholds"),
    (fuzzing::names, "node-name-map"),
    (fuzzing::config, "ibdiag.conf"),
    (fuzzing::ignore, "known-problems"),
    (fuzzing::keys, "guid2mkey"),
    (fuzzing::keys, "neighbors"),
    (fuzzing::cache, "tiny.cache"),
    (fuzzing::topology, "tiny.ibnet"),
    (fuzzing::ports, "tiny.ports"),
    (fuzzing::ibdiagnet, "tiny.db_csv"),
    (fuzzing::iblinkinfo, "tiny.iblinkinfo"),
    (fuzzing::ibqueryerrors, "tiny.ibqueryerrors"),
    (fuzzing::site, "../../contrib/ibsweep.toml"),
    (fuzzing::workbook, "plan.xlsx"),
    (fuzzing::plan, "plan.csv"),
    (fuzzing::saved, "scan-v1.json"),
    (fuzzing::wire, "tiny.cache"),
];

const SPLINTERS: &[&str] = &[
    "",
    "0",
    "9",
    "255",
    "18446744073709551615",
    "-",
    "\"",
    "#",
    "=",
    ":",
    "\n",
    "\r",
    " ",
    "é",
    "\u{1b}",
    "[",
    "0x",
];

fn splinter() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![3 => select(SPLINTERS).prop_map(Vec::from), 1 => vec(any::<u8>(), 1)]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn noise_breaks_no_parser(bytes in vec(any::<u8>(), 0..300)) {
        PARSERS.iter().for_each(|(check, _)| check(&bytes));
    }

    #[test]
    fn damage_breaks_no_parser(edits in vec((any::<Index>(), splinter()), 0..4)) {
        for (check, sample) in PARSERS {
            let mut bytes = fixture(sample);
            for (place, splinter) in &edits {
                let at = place.index(bytes.len());
                bytes.splice(at..=at, splinter.iter().copied());
            }
            check(&bytes);
        }
    }
}
