//! Whole datagrams: every request that ibsweep can send, and the checks on its reply.

use std::fmt;

use super::bits::{Bits, sized};
use super::counters::PORT_SELECT;
use super::header::field;
use super::nvidia::{self, VendorQuery};
use super::{
    Class, CounterAttribute, Mad, Malformed, Route, Status, TransactionId, identify, path,
};
use crate::model::{CounterSet, Guid, Lid, PortNumber};

const GET: u8 = 0x01;
const SET: u8 = 0x02;
const GET_TABLE: u8 = 0x12;
const RESPONSE: u8 = 0x80;

const CLASS_PORT_INFO: u16 = 0x01;
const SAMPLES_CONTROL: u16 = 0x10;
const PATH_RECORD: u16 = 0x35;
const PORT_INFO: u16 = 0x15;
const SM_INFO: u16 = 0x20;
/// In the attribute modifier of PortInfo (OpenSM's `osm_port_info_rcv.c`).
const EXTENDED_SPEEDS: u32 = 1 << 31;

const HOP_COUNT: Bits = Bits(7 * 8, 8);
const M_KEY: Bits = Bits(24 * 8, 64);
const ROUTE_SOURCE: Bits = Bits(32 * 8, 16);
const ROUTE_DESTINATION: Bits = Bits(34 * 8, 16);
/// In bytes: where the attribute starts, and where an SMP's ends.
const DATA: usize = 64;
const SMP_DATA_END: usize = 128;
/// In bytes. The first byte of InitialPath is unused.
const FIRST_EXIT: usize = 129;

/// The key that one port demands of subnet management packets, or of vendor requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MKey(pub u64);

impl fmt::Debug for MKey {
    /// Keeps the key out of logs.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MKey").finish_non_exhaustive()
    }
}

/// The keys that a protected subnet demands. 0 is the usual "none".
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Keys {
    pub m_key: u64,
    pub sa_key: u64,
    /// The VS_Key, which lies where an SMP has its M_Key.
    pub vendor_key: u64,
}

impl fmt::Debug for Keys {
    /// Keeps the keys out of logs.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").finish_non_exhaustive()
    }
}

/// What a subnet management packet asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmpAttribute {
    NodeDescription,
    NodeInfo,
    SwitchInfo,
    PortInfo(PortNumber),
    /// PortInfo with SMSupportsExtendedSpeeds set, without which a port may hide those speeds.
    PortInfoWithSpeeds(PortNumber),
    PortInfoExtended(PortNumber),
    MellanoxPortInfo(PortNumber),
    SmInfo,
    /// With the number of a block of the LinearForwardingTable.
    ForwardingTable(u16),
    /// This and the next are NVIDIA's.
    AdaptiveRoutingInfo,
    PrivateTableInfo,
}

impl SmpAttribute {
    pub fn name(self) -> &'static str {
        match self {
            Self::NodeDescription => "NodeDescription",
            Self::NodeInfo => "NodeInfo",
            Self::SwitchInfo => "SwitchInfo",
            Self::PortInfo(_) | Self::PortInfoWithSpeeds(_) => "PortInfo",
            Self::PortInfoExtended(_) => "PortInfoExtended",
            Self::MellanoxPortInfo(_) => "ExtendedPortInfo",
            Self::SmInfo => "SMInfo",
            Self::ForwardingTable(_) => "LinearForwardingTable",
            Self::AdaptiveRoutingInfo => "AdaptiveRoutingInfo",
            Self::PrivateTableInfo => "PrivateLFTInfo",
        }
    }

    fn id_and_modifier(self) -> (u16, u32) {
        match self {
            Self::NodeDescription => (0x10, 0),
            Self::NodeInfo => (0x11, 0),
            Self::SwitchInfo => (0x12, 0),
            Self::PortInfo(port) => (PORT_INFO, port.0.into()),
            Self::PortInfoWithSpeeds(port) => (PORT_INFO, EXTENDED_SPEEDS | u32::from(port.0)),
            Self::PortInfoExtended(port) => (0x33, port.0.into()),
            Self::MellanoxPortInfo(port) => (0xFF90, port.0.into()),
            Self::SmInfo => (SM_INFO, 0),
            Self::ForwardingTable(block) => (0x19, block.into()),
            Self::AdaptiveRoutingInfo => (0xFF20, 0),
            Self::PrivateTableInfo => (0xFF10, 0),
        }
    }

    fn from_id(id: u16, modifier: u32) -> Option<Self> {
        let port = PortNumber(modifier as u8);
        let of_node = [
            Self::NodeDescription,
            Self::NodeInfo,
            Self::SwitchInfo,
            Self::SmInfo,
            Self::ForwardingTable(modifier as u16),
            Self::AdaptiveRoutingInfo,
            Self::PrivateTableInfo,
        ];
        let of_port = [
            Self::PortInfo,
            Self::PortInfoWithSpeeds,
            Self::PortInfoExtended,
            Self::MellanoxPortInfo,
        ];
        let mut all = of_node.into_iter().chain(of_port.map(|attribute| attribute(port)));
        all.find(|attribute| attribute.id_and_modifier() == (id, modifier))
    }
}

/// A request. [`Query::Clear`] is the only one that changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Directed(Route, SmpAttribute),
    LidRouted(SmpAttribute),
    /// One path from the port with this GID to every other port.
    PathTable {
        prefix: u64,
        port: Guid,
    },
    /// The subnet administrator's ClassPortInfo: the cheapest sign that it is alive.
    SaClassPortInfo,
    ClassPortInfo,
    SamplesControl(PortNumber),
    Get(CounterAttribute, PortNumber),
    /// Counters that the attribute does not hold are passed over.
    Clear(CounterAttribute, PortNumber, CounterSet),
    Vendor(VendorQuery),
}

/// A reply that answers its query.
#[derive(Debug, PartialEq, Eq)]
pub struct Reply<'a> {
    pub status: Status,
    /// The attribute. From the subnet administrator, the whole message.
    pub data: &'a [u8],
}

impl Query {
    pub fn class(&self) -> Class {
        match self {
            Self::Directed(..) => Class::DirectedRoute,
            Self::LidRouted(_) => Class::LidRouted,
            Self::PathTable { .. } | Self::SaClassPortInfo => Class::Administration,
            Self::ClassPortInfo | Self::SamplesControl(_) | Self::Get(..) | Self::Clear(..) => {
                Class::Performance
            }
            Self::Vendor(_) => Class::Vendor,
        }
    }

    fn method(&self) -> u8 {
        match self {
            Self::Clear(..) => SET,
            Self::PathTable { .. } => GET_TABLE,
            _ => GET,
        }
    }

    fn id_and_modifier(&self) -> (u16, u32) {
        match self {
            Self::Directed(_, attribute) | Self::LidRouted(attribute) => {
                attribute.id_and_modifier()
            }
            Self::PathTable { .. } => (PATH_RECORD, 0),
            Self::SaClassPortInfo | Self::ClassPortInfo => (CLASS_PORT_INFO, 0),
            Self::SamplesControl(_) => (SAMPLES_CONTROL, 0),
            Self::Get(attribute, _) | Self::Clear(attribute, ..) => (attribute.id(), 0),
            Self::Vendor(query) => query.id_and_modifier(),
        }
    }

    /// Where the attribute of a reply starts, in bytes.
    fn start(&self) -> usize {
        match self {
            Self::Vendor(query) => nvidia::DATA + query.start(),
            _ => DATA,
        }
    }

    pub fn emit(&self, transaction: TransactionId, keys: Keys) -> Mad {
        let mut mad = [0; _];
        let (class, (id, modifier)) = (self.class(), self.id_and_modifier());
        field::BASE_VERSION.set(&mut mad, 1_u8);
        field::CLASS.set(&mut mad, class.code());
        field::CLASS_VERSION.set(&mut mad, class.version());
        field::METHOD.set(&mut mad, self.method());
        field::TRANSACTION.set(&mut mad, transaction.0);
        field::ATTRIBUTE.set(&mut mad, id);
        field::MODIFIER.set(&mut mad, modifier);
        if class.is_smp() {
            M_KEY.set(&mut mad, keys.m_key);
        }
        match self {
            Self::Directed(route, _) => {
                let exits = route.ports();
                HOP_COUNT.set(&mut mad, exits.len() as u64);
                ROUTE_SOURCE.set(&mut mad, Lid::PERMISSIVE.0);
                ROUTE_DESTINATION.set(&mut mad, Lid::PERMISSIVE.0);
                mad[FIRST_EXIT..][..exits.len()].copy_from_slice(exits);
            }
            Self::LidRouted(_) | Self::SaClassPortInfo | Self::ClassPortInfo => {}
            Self::PathTable { prefix, port } => {
                path::emit_request(&mut mad, *prefix, *port, keys.sa_key);
            }
            Self::SamplesControl(port) | Self::Get(_, port) => {
                PORT_SELECT.set(&mut mad[DATA..], port.0);
            }
            Self::Clear(attribute, port, counters) => {
                PORT_SELECT.set(&mut mad[DATA..], port.0);
                attribute.emit_selection(*counters, &mut mad[DATA..]);
            }
            Self::Vendor(query) => {
                M_KEY.set(&mut mad, keys.vendor_key);
                query.emit(&mut mad[nvidia::DATA..]);
            }
        }
        mad
    }

    /// Checks that bytes answer this query, which the kernel does only by transaction and class.
    pub fn parse_reply<'a>(&self, bytes: &'a [u8]) -> Result<Reply<'a>, Malformed> {
        let class = self.class();
        let data = match class {
            Class::Administration => sized::<{ path::HEADERS }>(bytes).map(|_| bytes)?,
            Class::Performance | Class::Vendor => &sized::<256>(bytes)?[self.start()..],
            Class::DirectedRoute | Class::LidRouted => &sized::<256>(bytes)?[DATA..SMP_DATA_END],
        };
        let expect = |place: Bits, name, wanted: u16| {
            let found = place.get(bytes);
            Malformed::unless(found == u64::from(wanted), name, found)
        };
        expect(field::BASE_VERSION, "BaseVersion", 1)?;
        expect(field::CLASS, "MgmtClass", class.code().into())?;
        expect(field::CLASS_VERSION, "ClassVersion", class.version().into())?;
        expect(field::METHOD, "Method", response_to(self.method()).into())?;
        let mut code = field::STATUS.get(bytes) as u16;
        if class == Class::DirectedRoute {
            expect(field::RETURNING, "direction bit", 1)?;
            code &= 0x7FFF;
        }
        let status = Status::from_code(code);
        let (id, modifier) = self.id_and_modifier();
        // A redirection may name the attribute that it carries, not the one that was asked for.
        if status != Status::Redirect || field::ATTRIBUTE.get(bytes) != u64::from(CLASS_PORT_INFO) {
            expect(field::ATTRIBUTE, "AttributeID", id)?;
        }
        // Whether an agent echoes the flag for extended speeds does not matter.
        let echoed = field::MODIFIER.get(bytes);
        let is_echo = [modifier, modifier & !EXTENDED_SPEEDS].map(u64::from).contains(&echoed);
        Malformed::unless(is_echo, "AttributeModifier", echoed)?;
        let status = if status == Status::Ok { self.check_port(data)? } else { status };
        Ok(Reply { status, data })
    }

    /// Checks that a reply is about the port that was asked for. Linux's mlx5 driver leaves PortSelect
    /// at 0, and answers an attribute that it lacks with PortCounters.
    fn check_port(&self, data: &[u8]) -> Result<Status, Malformed> {
        let answered = PORT_SELECT.get(data);
        match *self {
            Self::Get(attribute, port) if !attribute.is_optional() => {
                let fits = answered == 0 || answered == u64::from(port.0);
                Malformed::unless(fits, "PortSelect", answered).map(|()| Status::Ok)
            }
            Self::SamplesControl(port) if answered != u64::from(port.0) => Ok(Status::UNSUPPORTED),
            _ => Ok(Status::Ok),
        }
    }
}

/// Overwrites every key in a request or a reply with zeros.
pub(super) fn blank_keys(mad: &mut Mad) {
    match Class::from_code(field::CLASS.get(mad) as u8) {
        Some(Class::Performance) => {}
        Some(Class::Administration) => path::SM_KEY.set(mad, 0_u8),
        Some(Class::Vendor) => M_KEY.set(mad, 0_u8),
        // A class that is not known is treated as an SMP, since its key may lie in the same place.
        Some(Class::DirectedRoute | Class::LidRouted) | None => {
            M_KEY.set(mad, 0_u8);
            // PortInfo starts with the port's own M_Key.
            if field::ATTRIBUTE.get(mad) == u64::from(PORT_INFO) {
                mad[DATA..][..size_of::<u64>()].fill(0);
            }
            if field::ATTRIBUTE.get(mad) == u64::from(SM_INFO) {
                super::subnet::SM_KEY.set(&mut mad[DATA..], 0_u8);
            }
        }
    }
}

fn response_to(method: u8) -> u8 {
    RESPONSE | if method == SET { GET } else { method }
}

/// The reverse of [`Query::emit`]. `None` for a datagram that no query would have made.
pub fn parse_request(mad: &Mad) -> Option<(Query, TransactionId, Keys)> {
    let (class, transaction) = identify(mad)?;
    let (id, data) = (field::ATTRIBUTE.get(mad) as u16, &mad[DATA..]);
    let mut keys = Keys::default();
    let query = match class {
        Class::DirectedRoute | Class::LidRouted => {
            keys.m_key = M_KEY.get(mad);
            let attribute = SmpAttribute::from_id(id, field::MODIFIER.get(mad) as u32)?;
            let mut exits = mad[FIRST_EXIT..].iter().take(HOP_COUNT.get(mad) as usize);
            let route =
                exits.try_fold(Route::LOCAL, |route, &exit| route.then(PortNumber(exit)))?;
            match class {
                Class::DirectedRoute => Query::Directed(route, attribute),
                _ => Query::LidRouted(attribute),
            }
        }
        Class::Administration if id == CLASS_PORT_INFO => Query::SaClassPortInfo,
        Class::Administration => {
            let (prefix, port, key) = path::parse_request(mad);
            keys.sa_key = key;
            Query::PathTable { prefix, port }
        }
        Class::Vendor => {
            keys.vendor_key = M_KEY.get(mad);
            let mut queries = VendorQuery::candidates(&mad[nvidia::DATA..]).map(Query::Vendor);
            queries.find(|query| query.emit(transaction, keys) == *mad)?
        }
        Class::Performance => {
            let port = PortNumber(PORT_SELECT.get(data) as u8);
            match CounterAttribute::ALL.into_iter().find(|attribute| attribute.id() == id) {
                Some(attribute) if field::METHOD.get(mad) == u64::from(SET) => {
                    Query::Clear(attribute, port, attribute.parse_selection(data))
                }
                Some(attribute) => Query::Get(attribute, port),
                None if id == SAMPLES_CONTROL => Query::SamplesControl(port),
                None => Query::ClassPortInfo,
            }
        }
    };
    (query.emit(transaction, keys) == *mad).then_some((query, transaction, keys))
}

/// An agent's reply to a request, with an attribute that fits its class.
pub fn emit_reply(request: &Mad, status: Status, attribute: &[u8]) -> Mad {
    let mut mad = *request;
    field::METHOD.set(&mut mad, response_to(field::METHOD.get(request) as u8));
    field::STATUS.set(&mut mad, status.code());
    if field::CLASS.get(request) == u64::from(Class::DirectedRoute.code()) {
        field::RETURNING.set(&mut mad, true);
    }
    let is_vendor = field::CLASS.get(request) == u64::from(Class::Vendor.code());
    let query = is_vendor.then(|| parse_request(request)).flatten();
    mad[query.map_or(DATA, |(query, ..)| query.start())..][..attribute.len()]
        .copy_from_slice(attribute);
    mad
}
