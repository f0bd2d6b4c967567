//! Every local RDMA port, from the three places that know of them.
//!
//! libibverbs misses devices without a provider or without permission, libibumad misses those that
//! are no InfiniBand node, and sysfs misses a simulated adapter.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::sysfs::{Sysfs, SysfsPort, attribute};
use crate::model::{Guid, Lid, PhysicalState, PortName, PortState};
use crate::transport::umad::{LocalPort, device_file};

/// One row of the table.
pub struct Entry {
    pub port: LocalPort,
    pub netdev: Option<String>,
    pub umad: Option<PathBuf>,
}

/// Sorted by name. `reachable` are the ports that libibumad lists.
pub fn take(sysfs: &Path, reachable: &[LocalPort]) -> Vec<Entry> {
    #[cfg(feature = "verbs")]
    let from_verbs = super::verbs::local_ports();
    #[cfg(not(feature = "verbs"))]
    let from_verbs = Vec::new();
    merge(sysfs, from_verbs, reachable)
}

/// The first source that knows a port describes it.
pub fn merge(sysfs: &Path, from_verbs: Vec<LocalPort>, reachable: &[LocalPort]) -> Vec<Entry> {
    let listed = Sysfs::new(sysfs).ports();
    let sources = [from_verbs, listed.iter().filter_map(read_port).collect(), reachable.to_vec()];
    let mut ports = BTreeMap::<PortName, LocalPort>::new();
    for port in sources.into_iter().flatten() {
        let known = ports.entry(port.name.clone()).or_insert_with(|| port.clone());
        known.gbps = known.gbps.or(port.gbps);
        known.is_bridge |= port.is_bridge;
    }
    let entry = |port: LocalPort| {
        let PortName { device, number } = &port.name;
        let files =
            listed.iter().find(|it| it.device == *device && it.number == u32::from(*number));
        Entry {
            netdev: files.and_then(|files| files.interfaces().into_iter().next()),
            umad: device_file(sysfs, &port.name),
            port: port.with_device_facts(sysfs),
        }
    };
    ports.into_values().map(entry).collect()
}

/// `None` if the port has vanished. Any file but `state` may be missing.
pub fn read_port(files: &SysfsPort) -> Option<LocalPort> {
    let text = |file| attribute(&files.dir.join(file));
    let code = |file| text(file)?.split(':').next()?.parse().ok();
    let hex = |file| u32::from_str_radix(text(file)?.strip_prefix("0x")?, 16).ok();
    let lid = |file| Lid(hex(file).and_then(|lid| lid.try_into().ok()).unwrap_or(0));
    Some(LocalPort {
        name: PortName { device: files.device.clone(), number: files.number.try_into().ok()? },
        guid: Guid(0),
        link_layer: text("link_layer").unwrap_or_else(|| "InfiniBand".into()),
        state: PortState::from_code(code("state")?),
        physical: PhysicalState::from_code(code("phys_state").unwrap_or(0)),
        capabilities: hex("cap_mask").unwrap_or(0),
        lid: lid("lid"),
        sm_lid: lid("sm_lid"),
        gbps: files.link_gbps(),
        firmware: attribute(&files.device_dir.join("fw_ver")),
        p_keys: Vec::new(),
        is_virtual_function: false,
        is_bridge: false,
    })
}
