//! What sysfs says of a device and libibumad does not.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::LocalPort;
use crate::model::PortName;

/// In the vital product data of the adapter that manages a GPU baseboard's NVSwitches.
const SWITCH_MANAGEMENT: &[u8] = b"SMDL=SW_MNG";
/// The boards of that adapter on B200 and B300 hosts. Only root can read the vital product data.
const BRIDGE_BOARDS: [&str; 2] = ["MT_0000001121", "NVD0000000079"];
/// Reading that data is slow, four bytes at a time, and the marker is near its start.
const MOST_VPD_BYTES: u64 = 1024;

impl LocalPort {
    /// Finds out whether the device is a virtual function, and whether it is really Omni-Path.
    pub fn with_device_facts(mut self, sysfs: &Path) -> Self {
        let device = pci_function(sysfs, &self.name);
        // The kernel calls Omni-Path's link layer InfiniBand, but its management packets differ.
        if fs::read_link(device.join("driver")).is_ok_and(|driver| driver.ends_with("hfi1")) {
            self.link_layer = "Omni-Path".into();
        }
        Self { is_virtual_function: device.join("physfn").is_symlink(), ..self }
    }
}

/// Marks the ports that are bridges to NVSwitches. Only some PCI functions of such a card carry the marker,
/// so all functions in the same slot are marked.
pub fn mark_bridges(sysfs: &Path, ports: &mut [LocalPort]) {
    let slot = |port: &LocalPort| {
        // A function is named such as `0000:05:00.2`, and its slot by what precedes the dot.
        Some(pci_function(sysfs, &port.name).canonicalize().ok()?.with_extension(""))
    };
    let candidates = ports.iter().filter(|port| port.is_infiniband() && !port.is_virtual_function);
    let marked = candidates.filter(|port| manages_switches(&pci_function(sysfs, &port.name)));
    let slots: Vec<_> = marked.filter_map(slot).collect();
    for port in ports.iter_mut() {
        let board = fs::read_to_string(pci_function(sysfs, &port.name).with_file_name("board_id"));
        port.is_bridge = board.is_ok_and(|board| BRIDGE_BOARDS.contains(&board.trim()))
            || !slots.is_empty() && slot(port).is_some_and(|slot| slots.contains(&slot));
    }
}

fn manages_switches(function: &Path) -> bool {
    let mut data = Vec::new();
    // What was read before an error is still worth searching.
    let _ = File::open(function.join("vpd"))
        .and_then(|it| it.take(MOST_VPD_BYTES).read_to_end(&mut data));
    data.windows(SWITCH_MANAGEMENT.len()).any(|bytes| bytes == SWITCH_MANAGEMENT)
}

fn pci_function(sysfs: &Path, name: &PortName) -> PathBuf {
    sysfs.join("class/infiniband").join(&name.device).join("device")
}

/// The file through which a port's datagrams pass, if the kernel has made one.
pub fn device_file(sysfs: &Path, name: &PortName) -> Option<PathBuf> {
    let holds =
        |file: PathBuf, text: &str| fs::read_to_string(file).is_ok_and(|it| it.trim() == text);
    let entry = fs::read_dir(sysfs.join("class/infiniband_mad")).ok()?.flatten().find(|entry| {
        entry.file_name().as_encoded_bytes().starts_with(b"umad")
            && holds(entry.path().join("ibdev"), &name.device)
            && holds(entry.path().join("port"), &name.number.to_string())
    })?;
    Some(Path::new("/dev/infiniband").join(entry.file_name()))
}
