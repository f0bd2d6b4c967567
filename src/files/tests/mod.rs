//! Tests of files of any kind, and what the tests of each kind share.

mod any_bytes;
mod disk;

use std::fmt::Debug;

use proptest::test_runner::{Config, RngSeed};

use super::Fault;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/files/{name}", env!("CARGO_MANIFEST_DIR"))).expect(name)
}

pub fn fixture_text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

/// The same text as other editors and systems save it.
pub fn saved_elsewhere(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let texts = [
        text.trim_end().to_owned(),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace('\n', " \t\n\n \n"),
        format!("\t{}", text.replace('\n', "\n   ")),
        windows.clone(),
    ];
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|order| windows.encode_utf16().flat_map(order).collect());
    texts.map(String::into_bytes).into_iter().chain(utf16).collect()
}

#[track_caller]
pub fn assert_refused<T: Debug>(outcome: Result<T, Fault>, line: Option<usize>, words: &str) {
    let fault = outcome.expect_err(words);
    assert!(fault.line == line && fault.cause.contains(words), "{words:?} at {line:?}: {fault:?}");
}
