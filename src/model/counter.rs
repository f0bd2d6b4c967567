//! The one table of counters. Decoding, clearing, limits and every report are driven by it.
//!
//! Offsets and select bits follow rdma-core's `libibmad/fields.c` and OpenSM's `ib_types.h`.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use super::Capabilities;

/// What a counter is for. The last three groups each have an optional attribute of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Error,
    Traffic,
    ReceiveDetail,
    DiscardDetail,
    Fec,
}

/// What one count stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Events,
    /// Four bytes.
    Words,
    Packets,
    Ticks,
}

/// Where one copy of a counter lies in its attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// In bits from the start of the attribute.
    pub offset: u16,
    /// In bits.
    pub width: u8,
    /// The bit that selects it for clearing: 0 to 15 in CounterSelect, from 16 in CounterSelect2.
    pub select: u8,
}

impl Field {
    /// The value at which the field stops counting.
    pub const fn maximum(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

/// One row of the table.
#[derive(Debug)]
pub struct Spec {
    /// As `perfquery` prints it.
    pub name: &'static str,
    pub group: Group,
    pub unit: Unit,
    /// In PortCounters, or in the group's own attribute.
    pub narrow: Option<Field>,
    /// In PortCountersExtended.
    pub wide: Option<Field>,
    /// CapabilityMask bits without which the counter must be ignored.
    pub needs: u16,
    /// The stem of its Prometheus metric.
    pub metric: &'static str,
    pub meaning: &'static str,
}

const fn narrow(offset: u16, width: u8, select: u8) -> Option<Field> {
    Some(Field { offset, width, select })
}

const fn wide(offset: u16, select: u8) -> Option<Field> {
    narrow(offset, 64, select)
}

const ALWAYS: u16 = 0;
const WAIT: u16 = Capabilities::XMIT_WAIT;
const QP1: u16 = Capabilities::QP1_DROPPED;
const CASTS: u16 = Capabilities::EXTENDED;

macro_rules! counters {
    ($($id:ident $name:literal $group:ident $unit:ident $narrow:expr, $wide:expr, $needs:ident
        $metric:literal $meaning:literal;)*) => {
        /// A port counter, in the order in which reports list them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Counter { $(#[doc = $meaning] $id),* }

        impl Counter {
            /// Every counter that this release knows.
            pub const ALL: &[Self] = &[$(Self::$id),*];

            /// Finds a counter by its name, in any letter case.
            pub fn from_name(name: &str) -> Option<Self> {
                // A large saved scan has millions of names, all in the exact case.
                match name {
                    $($name => Some(Self::$id),)*
                    _ => Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(name)),
                }
            }
        }

        const TABLE: &[Spec] = &[$(Spec {
            name: $name, group: Group::$group, unit: Unit::$unit, narrow: $narrow, wide: $wide,
            needs: $needs, metric: $metric, meaning: $meaning,
        }),*];
    };
}

counters! {
    SymbolErrors "SymbolErrorCounter" Error Events narrow(32, 16, 0), wide(576, 16), ALWAYS
        "symbol_errors" "Line errors received on any lane";
    LinkRecoveries "LinkErrorRecoveryCounter" Error Events narrow(48, 8, 1), wide(640, 17), ALWAYS
        "link_error_recoveries" "Times the link retrained without going down";
    LinkDowned "LinkDownedCounter" Error Events narrow(56, 8, 2), wide(704, 18), ALWAYS
        "link_downed" "Times the link went down";
    ReceiveErrors "PortRcvErrors" Error Events narrow(64, 16, 3), wide(768, 19), ALWAYS
        "receive_errors" "Packets received with a bad CRC, a bad format or no buffer";
    RemotePhysicalErrors "PortRcvRemotePhysicalErrors" Error Events narrow(80, 16, 4), wide(832, 20), ALWAYS
        "receive_remote_physical_errors" "Packets received that an earlier switch had marked bad";
    RelayErrors "PortRcvSwitchRelayErrors" Error Events narrow(96, 16, 5), wide(896, 21), ALWAYS
        "receive_switch_relay_errors" "Packets received that the switch could not forward";
    TransmitDiscards "PortXmitDiscards" Error Events narrow(112, 16, 6), wide(960, 22), ALWAYS
        "transmit_discards" "Outbound packets dropped";
    TransmitConstraintErrors "PortXmitConstraintErrors" Error Events narrow(128, 8, 7), wide(1024, 23), ALWAYS
        "transmit_constraint_errors" "Outbound packets stopped by a partition or raw-packet filter";
    ReceiveConstraintErrors "PortRcvConstraintErrors" Error Events narrow(136, 8, 8), wide(1088, 24), ALWAYS
        "receive_constraint_errors" "Inbound packets stopped by a partition or raw-packet filter";
    IntegrityErrors "LocalLinkIntegrityErrors" Error Events narrow(152, 4, 9), wide(1152, 25), ALWAYS
        "local_link_integrity_errors" "Times physical errors passed the port's own limit";
    ExcessiveOverruns "ExcessiveBufferOverrunErrors" Error Events narrow(156, 4, 10), wide(1216, 26), ALWAYS
        "excessive_buffer_overrun_errors" "Times the receive buffer overran in successive periods";
    Vl15Dropped "VL15Dropped" Error Events narrow(176, 16, 11), wide(1280, 27), ALWAYS
        "vl15_dropped" "Subnet management packets dropped for lack of resources";
    TransmitWait "PortXmitWait" Error Ticks narrow(320, 32, 16), wide(1344, 28), WAIT
        "transmit_wait_ticks" "Ticks in which data was waiting and none was sent";
    Qp1Dropped "QP1Dropped" Error Events narrow(160, 16, 17), wide(1408, 29), QP1
        "qp1_dropped" "General management packets dropped for lack of resources";

    TransmitData "PortXmitData" Traffic Words narrow(192, 32, 12), wide(64, 0), ALWAYS
        "transmit_bytes" "Data sent";
    ReceiveData "PortRcvData" Traffic Words narrow(224, 32, 13), wide(128, 1), ALWAYS
        "receive_bytes" "Data received";
    TransmitPackets "PortXmitPkts" Traffic Packets narrow(256, 32, 14), wide(192, 2), ALWAYS
        "transmit_packets" "Packets sent";
    ReceivePackets "PortRcvPkts" Traffic Packets narrow(288, 32, 15), wide(256, 3), ALWAYS
        "receive_packets" "Packets received";
    UnicastTransmitPackets "PortUnicastXmitPkts" Traffic Packets None, wide(320, 4), CASTS
        "unicast_transmit_packets" "Unicast packets sent";
    UnicastReceivePackets "PortUnicastRcvPkts" Traffic Packets None, wide(384, 5), CASTS
        "unicast_receive_packets" "Unicast packets received";
    MulticastTransmitPackets "PortMulticastXmitPkts" Traffic Packets None, wide(448, 6), CASTS
        "multicast_transmit_packets" "Multicast packets sent";
    MulticastReceivePackets "PortMulticastRcvPkts" Traffic Packets None, wide(512, 7), CASTS
        "multicast_receive_packets" "Multicast packets received";

    LocalPhysicalErrors "PortLocalPhysicalErrors" ReceiveDetail Events narrow(32, 16, 0), None, ALWAYS
        "local_physical_errors" "Receive errors due to a CRC or line error";
    MalformedPackets "PortMalformedPktErrors" ReceiveDetail Events narrow(48, 16, 1), None, ALWAYS
        "malformed_packet_errors" "Receive errors due to a bad length, version or lane";
    BufferOverruns "PortBufferOverrunErrors" ReceiveDetail Events narrow(64, 16, 2), None, ALWAYS
        "buffer_overrun_errors" "Receive errors due to a full buffer";
    DlidMappingErrors "PortDLIDMappingErrors" ReceiveDetail Events narrow(80, 16, 3), None, ALWAYS
        "dlid_mapping_errors" "Relay errors with no route to the destination";
    VlMappingErrors "PortVLMappingErrors" ReceiveDetail Events narrow(96, 16, 4), None, ALWAYS
        "vl_mapping_errors" "Relay errors with no usable virtual lane";
    LoopingErrors "PortLoopingErrors" ReceiveDetail Events narrow(112, 16, 5), None, ALWAYS
        "looping_errors" "Relay errors whose route left by the port it came in on";

    InactiveDiscards "PortInactiveDiscards" DiscardDetail Events narrow(32, 16, 0), None, ALWAYS
        "inactive_discards" "Discards while the port was not active";
    MtuDiscards "PortNeighborMTUDiscards" DiscardDetail Events narrow(48, 16, 1), None, ALWAYS
        "neighbor_mtu_discards" "Discards of packets larger than the neighbour's MTU";
    LifetimeDiscards "PortSwLifetimeLimitDiscards" DiscardDetail Events narrow(64, 16, 2), None, ALWAYS
        "switch_lifetime_discards" "Discards of packets that waited too long in the switch";
    HeadOfQueueDiscards "PortSwHOQLifetimeLimitDiscards" DiscardDetail Events narrow(80, 16, 3), None, ALWAYS
        "head_of_queue_discards" "Discards of packets that waited too long at the head of the queue";

    // The RS-FEC layout. The plain one has the two block counters per lane, and they are summed.
    SyncHeaderErrors "SyncHeaderErrorCounter" Fec Events narrow(128, 16, 0), None, ALWAYS
        "sync_header_errors" "Blocks received with a bad sync header";
    UnknownBlocks "UnknownBlockCounter" Fec Events narrow(144, 16, 0), None, ALWAYS
        "unknown_blocks" "Blocks received of an unknown type";
    FecCorrectedBlocks "PortFECCorrectableBlockCtr" Fec Events narrow(1120, 32, 0), None, ALWAYS
        "fec_corrected_blocks" "Blocks that forward error correction repaired";
    FecUncorrectableBlocks "PortFECUncorrectableBlockCtr" Fec Events narrow(1152, 32, 0), None, ALWAYS
        "fec_uncorrectable_blocks" "Blocks that forward error correction could not repair";
    FecCorrectedSymbols "PortFECCorrectedSymbolCtr" Fec Events narrow(1184, 32, 0), None, ALWAYS
        "fec_corrected_symbols" "Symbols that forward error correction repaired";
}

impl Counter {
    pub(crate) const COUNT: usize = TABLE.len();

    #[inline]
    pub(crate) fn spec(self) -> &'static Spec {
        &TABLE[self as usize]
    }

    /// As `perfquery` prints it.
    pub fn name(self) -> &'static str {
        self.spec().name
    }

    pub(crate) fn group(self) -> Group {
        self.spec().group
    }

    /// The counter that this one breaks down by cause, if it is a detail counter.
    pub fn parent(self) -> Option<Self> {
        match self.group() {
            Group::DiscardDetail => Some(Self::TransmitDiscards),
            Group::ReceiveDetail if self < Self::DlidMappingErrors => Some(Self::ReceiveErrors),
            Group::ReceiveDetail => Some(Self::RelayErrors),
            _ => None,
        }
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Group {
    pub const fn counters(self) -> CounterSet {
        let (mut bits, mut index) = (0, 0);
        while index < TABLE.len() {
            bits |= ((TABLE[index].group as u8 == self as u8) as u64) << index;
            index += 1;
        }
        CounterSet(bits)
    }
}

/// A set of counters. It iterates in table order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CounterSet(u64);

impl CounterSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self((1 << Counter::COUNT) - 1);
    pub const ERRORS: Self = Group::Error.counters();
    /// The errors without PortXmitWait, which measures congestion and rises on any busy port.
    pub const ERROR_EVENTS: Self = Self::ERRORS.without(Self::of(&[Counter::TransmitWait]));
    /// The errors that a port counts when the signal it receives is bad.
    pub(crate) const LINE_ERRORS: Self = Self::of(&[
        Counter::SymbolErrors,
        Counter::LinkRecoveries,
        Counter::ReceiveErrors,
        Counter::IntegrityErrors,
        Counter::ExcessiveOverruns,
        Counter::FecUncorrectableBlocks,
    ]);
    /// Each count of these stands for at least one wrong bit.
    pub(crate) const BIT_ERRORS: Self =
        Self::of(&[Counter::SymbolErrors, Counter::ReceiveErrors, Counter::FecUncorrectableBlocks]);
    pub const TRAFFIC: Self = Group::Traffic.counters();
    pub const DETAILS: Self =
        Self(Group::ReceiveDetail.counters().0 | Group::DiscardDetail.counters().0);
    pub const FEC: Self = Group::Fec.counters();
    /// The counters that a scan reads only when it has a reason to.
    pub const OPTIONAL: Self = Self(Self::DETAILS.0 | Self::FEC.0);
    /// The counters that rise on any busy link, and so are no errors unless they are given a limit.
    pub const ROUTINE: Self = Self::of(&[
        Counter::TransmitWait,
        Counter::FecCorrectedBlocks,
        Counter::FecCorrectedSymbols,
    ]);
    /// The counters that can be given a limit: all but traffic.
    pub const JUDGED: Self = Self::ALL.without(Self::TRAFFIC);

    pub const fn of(counters: &[Counter]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < counters.len() {
            bits |= 1 << counters[index] as u64;
            index += 1;
        }
        Self(bits)
    }

    /// The same as `self - other`, for constants.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn contains(self, counter: Counter) -> bool {
        self.0 >> counter as u64 & 1 == 1
    }

    pub fn insert(&mut self, counter: Counter) {
        self.0 |= 1 << counter as u64;
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> + Clone {
        let mut bits = self.0;
        std::iter::from_fn(move || {
            let counter = Counter::ALL.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(*counter)
        })
    }

    /// The members' names, with `separator` between them.
    pub fn names(self, separator: &str) -> String {
        self.iter().map(Counter::name).collect::<Vec<_>>().join(separator)
    }

    /// The members for which `keep` holds.
    pub fn filter(self, mut keep: impl FnMut(Counter) -> bool) -> Self {
        self.iter().filter(|&counter| keep(counter)).collect()
    }
}

impl FromIterator<Counter> for CounterSet {
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> Self {
        Self(counters.into_iter().fold(0, |bits, counter| bits | 1 << counter as u64))
    }
}

impl BitOr for CounterSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for CounterSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for CounterSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.without(other)
    }
}

impl fmt::Debug for CounterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
