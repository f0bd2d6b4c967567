//! Datagrams as whole packets, with the headers that the adapter adds, for a trace.

use super::bits::Bits;
use super::query::blank_keys;
use super::{Mad, path};
use crate::model::Lid;

/// The local route header, the base transport header and the datagram header, in bytes.
const HEADERS: usize = 8 + 12 + 8;
/// The invariant and the variant CRC, which are left at zero.
const CRCS: [usize; 2] = [4, 2];
const LENGTH: usize = HEADERS + size_of::<Mad>() + CRCS[0] + CRCS[1];

const VIRTUAL_LANE: Bits = Bits(0, 4);
const SERVICE_LEVEL: Bits = Bits(8, 4);
const NEXT_HEADER: Bits = Bits(14, 2);
const DESTINATION_LID: Bits = Bits(16, 16);
/// In words of 4 bytes, up to and with the invariant CRC.
const PACKET_LENGTH: Bits = Bits(37, 11);
const SOURCE_LID: Bits = Bits(48, 16);
const OPCODE: Bits = Bits(64, 8);
const P_KEY: Bits = Bits(80, 16);
const DESTINATION_QUEUE_PAIR: Bits = Bits(104, 24);
const Q_KEY: Bits = Bits(160, 32);
const SOURCE_QUEUE_PAIR: Bits = Bits(200, 24);

/// The next header is the base transport header.
const LOCAL_TRANSPORT: u8 = 2;
const UNRELIABLE_DATAGRAM_SEND: u8 = 0x64;
const MANAGEMENT_LANE: u8 = 15;

/// What the headers of a packet say. Each pair is the source and then the destination.
#[derive(Clone, Copy)]
pub struct Framing {
    pub lids: [Lid; 2],
    pub queue_pairs: [u32; 2],
    pub service_level: u8,
    pub p_key: u16,
    pub q_key: u32,
}

/// The packets that carry a message, without its keys. A short message is padded, and a table that
/// the kernel has joined is cut up again.
pub fn packets(message: &[u8], framing: Framing) -> impl Iterator<Item = [u8; LENGTH]> {
    let (start, rest) = message.split_at(message.len().min(path::HEADERS));
    let parts = rest.chunks(size_of::<Mad>() - path::HEADERS);
    parts.chain(rest.is_empty().then_some(rest)).map(move |part| {
        let mut mad: Mad = [0; _];
        mad[..start.len()].copy_from_slice(start);
        mad[path::HEADERS..][..part.len()].copy_from_slice(part);
        blank_keys(&mut mad);
        frame(&mad, framing)
    })
}

fn frame(mad: &Mad, framing: Framing) -> [u8; LENGTH] {
    let Framing { lids, queue_pairs, service_level, p_key, q_key } = framing;
    let mut packet = [0; LENGTH];
    VIRTUAL_LANE.set(&mut packet, if queue_pairs[1] == 0 { MANAGEMENT_LANE } else { 0 });
    SERVICE_LEVEL.set(&mut packet, service_level);
    NEXT_HEADER.set(&mut packet, LOCAL_TRANSPORT);
    SOURCE_LID.set(&mut packet, lids[0].0);
    DESTINATION_LID.set(&mut packet, lids[1].0);
    PACKET_LENGTH.set(&mut packet, (LENGTH - CRCS[1]) as u64 / 4);
    OPCODE.set(&mut packet, UNRELIABLE_DATAGRAM_SEND);
    P_KEY.set(&mut packet, p_key);
    SOURCE_QUEUE_PAIR.set(&mut packet, queue_pairs[0]);
    DESTINATION_QUEUE_PAIR.set(&mut packet, queue_pairs[1]);
    Q_KEY.set(&mut packet, q_key);
    packet[HEADERS..][..mad.len()].copy_from_slice(mad);
    packet
}
