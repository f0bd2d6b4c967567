//! Every layout as literal bytes, worked out from the field tables and not from the encoder.
//!
//! The simulated fabric shares this module's code, so only these tests can catch a wrong offset.

mod attributes;
mod counters;
mod datagrams;
mod nvidia;
mod properties;

/// `N` zero bytes, with the given hex written at the given byte offsets.
fn bytes<const N: usize>(parts: &[(usize, &str)]) -> [u8; N] {
    let mut bytes = [0; N];
    for (offset, hex) in parts {
        let part = hex::decode(hex.replace(' ', "")).unwrap();
        bytes[*offset..][..part.len()].copy_from_slice(&part);
    }
    bytes
}
