//! One reading of every counter of a local port.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::sysfs::{SysfsPort, attribute, entries};
use crate::model::Counter;

/// A setting among the `hw_counters`: for how many milliseconds the kernel reuses their values.
const LIFESPAN: &str = "lifespan";

/// The counters of a port at one moment. One that could not be read is absent.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub at: Instant,
    pub values: BTreeMap<String, u64>,
}

impl Snapshot {
    pub fn read(port: &SysfsPort) -> Self {
        let sources = [
            ("counters", port.dir.join("counters")),
            ("counters_ext", port.dir.join("counters_ext")),
            ("hw_counters", port.dir.join("hw_counters")),
            ("device", port.device_dir.join("hw_counters")),
        ];
        let start = Instant::now();
        let (mut taken, mut values) = (BTreeSet::new(), BTreeMap::new());
        for (source, dir) in sources {
            for (name, path) in entries(&dir).into_iter().filter(|(name, _)| name != LIFESPAN) {
                // Even an unreadable file reserves its name. Otherwise a counter of the same name in a later
                // directory would take its place in this reading.
                let name =
                    if taken.insert(name.clone()) { name } else { format!("{source}/{name}") };
                if let Some(value) = attribute(&path).and_then(|text| text.parse().ok()) {
                    values.insert(name, value);
                }
            }
        }
        // On mlx5, reading each file is a firmware command and takes a while, so the midpoint is used as the
        // time.
        Self { at: start + start.elapsed() / 2, values }
    }
}

/// For how long the kernel answers from its cache of the port's `hw_counters`.
pub fn lifespan(port: &SysfsPort) -> Option<Duration> {
    let text = attribute(&port.dir.join("hw_counters").join(LIFESPAN))?;
    text.parse().ok().map(Duration::from_millis)
}

/// Whether a standard counter stands at the maximum of its field, where it stops.
///
/// Sysfs does not tell a 32-bit traffic counter from a 64-bit one, but a 64-bit counter stays at
/// the 32-bit maximum for only an instant.
pub fn is_saturated(name: &str, value: u64) -> bool {
    let counter = match name {
        "symbol_error" => Counter::SymbolErrors,
        "link_error_recovery" => Counter::LinkRecoveries,
        "link_downed" => Counter::LinkDowned,
        "port_rcv_errors" => Counter::ReceiveErrors,
        "port_rcv_remote_physical_errors" => Counter::RemotePhysicalErrors,
        "port_rcv_switch_relay_errors" => Counter::RelayErrors,
        "port_xmit_discards" => Counter::TransmitDiscards,
        "port_xmit_constraint_errors" => Counter::TransmitConstraintErrors,
        "port_rcv_constraint_errors" => Counter::ReceiveConstraintErrors,
        "local_link_integrity_errors" => Counter::IntegrityErrors,
        "excessive_buffer_overrun_errors" => Counter::ExcessiveOverruns,
        "VL15_dropped" => Counter::Vl15Dropped,
        "port_xmit_wait" => Counter::TransmitWait,
        "port_xmit_data" => Counter::TransmitData,
        "port_rcv_data" => Counter::ReceiveData,
        "port_xmit_packets" => Counter::TransmitPackets,
        "port_rcv_packets" => Counter::ReceivePackets,
        _ => return false,
    };
    counter.spec().narrow.is_some_and(|field| field.maximum() == value)
}
