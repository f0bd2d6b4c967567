//! The subnet administrator's path records, which give the service level for each LID.

use super::bits::{Bits, sized};
use super::{Mad, Malformed};
use crate::model::{Guid, Lid};

/// The common, RMPP and SA headers. The kernel joins the segments of a table behind one copy.
pub const HEADERS: usize = 56;
const RECORD: usize = 64;

pub const SM_KEY: Bits = Bits(36 * 8, 64);
/// The distance between records, in units of 8 bytes.
const ATTRIBUTE_OFFSET: Bits = Bits(44 * 8, 16);
const COMPONENT_MASK: Bits = Bits(48 * 8, 64);
/// SGID, Reversible and NumbPath.
const FROM_ONE_SOURCE: u64 = 0x1808;

const SOURCE_PREFIX: Bits = Bits(192, 64);
const SOURCE_GUID: Bits = Bits(256, 64);
const DESTINATION_LID: Bits = Bits(320, 16);
const REVERSIBLE: Bits = Bits(392, 1);
const PATH_COUNT: Bits = Bits(393, 7);
const SERVICE_LEVEL: Bits = Bits(428, 4);

/// Asks for one reversible path from a port to every other.
pub fn emit_request(mad: &mut Mad, prefix: u64, port: Guid, key: u64) {
    SM_KEY.set(mad, key);
    COMPONENT_MASK.set(mad, FROM_ONE_SOURCE);
    let record = &mut mad[HEADERS..];
    SOURCE_PREFIX.set(record, prefix);
    SOURCE_GUID.set(record, port.0);
    REVERSIBLE.set(record, true);
    PATH_COUNT.set(record, 1_u8);
}

/// The source's GID prefix and GUID, and the key.
pub fn parse_request(mad: &Mad) -> (u64, Guid, u64) {
    let record = &mad[HEADERS..];
    (SOURCE_PREFIX.get(record), Guid(SOURCE_GUID.get(record)), SM_KEY.get(mad))
}

/// Each destination in a whole reply, with its service level. Padding is passed over.
pub fn path_service_levels(message: &[u8]) -> Result<impl Iterator<Item = (Lid, u8)>, Malformed> {
    let offset = ATTRIBUTE_OFFSET.get(sized::<HEADERS>(message)?);
    let stride = offset as usize * 8;
    Malformed::unless(stride == 0 || stride >= RECORD, "AttributeOffset", offset)?;
    let records = if stride == 0 { &[] } else { &message[HEADERS..] };
    Ok(records
        .chunks_exact(stride.max(RECORD))
        .map(|record| (Lid(DESTINATION_LID.get(record) as u16), SERVICE_LEVEL.get(record) as u8))
        .filter(|(lid, _)| lid.is_unicast()))
}

/// Puts a table behind the headers of a reply.
pub fn emit_path_table(reply: &Mad, paths: impl Iterator<Item = (Lid, u8)>) -> Vec<u8> {
    let mut message = reply[..HEADERS].to_vec();
    for (lid, service_level) in paths {
        let mut record = [0; RECORD];
        DESTINATION_LID.set(&mut record, lid.0);
        SERVICE_LEVEL.set(&mut record, service_level);
        message.extend(record);
        ATTRIBUTE_OFFSET.set(&mut message, RECORD as u64 / 8);
    }
    message
}
