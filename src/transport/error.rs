//! What stands in the way of a scan, and what to do about it.

use std::path::PathBuf;
use std::{fmt, io};

use super::PKey;
use crate::model::{PhysicalState, PortName, PortState};

/// Why a local port cannot be used. Prints as two lines: the cause, then the remedy.
#[derive(Debug)]
pub enum PortError {
    /// The kernel knows no InfiniBand device.
    NoAdapter,
    /// `-C` or `-P` names something that is not there.
    NoSuchPort { asked: String, present: Vec<PortName> },
    /// The port runs Ethernet, or something else that has no subnet.
    NotInfiniBand { port: PortName, link_layer: String },
    /// The port has no link.
    Down { port: PortName, physical: PhysicalState },
    /// The `ib_umad` kernel module is not loaded.
    NoModule,
    /// The port's file under `/dev/infiniband` does not exist.
    NoDeviceFile { port: PortName, file: Option<PathBuf> },
    /// This user may not read and write that file.
    Permission { port: PortName, file: Option<PathBuf> },
    /// A rule for this process forbids the device, whoever the user is.
    Forbidden { port: PortName },
    /// The port has disappeared since it was opened.
    Gone { port: PortName },
    /// The best port that there is leads only to the host's own NVSwitches.
    Bridge { port: PortName },
    /// The port has a link, but is not active.
    Inactive { port: PortName, state: PortState },
    /// The port's P_Key is not one that every node answers.
    Partition { port: PortName, p_key: PKey },
    /// The port does not answer an SMP that is addressed to itself.
    Silent { port: PortName, cause: String },
    /// The port is a virtual function that may not send subnet management packets.
    VirtualFunction { port: PortName },
    /// The port may not send subnet management packets.
    NoSmi { port: PortName },
    /// Any other refusal by the kernel.
    Other { port: PortName, cause: io::Error },
}

impl PortError {
    /// The cause and the remedy in one line, for a problem or a notice.
    pub fn line(&self) -> String {
        format!("{}. {}", self.cause(), self.remedy())
    }

    /// What is wrong, in one line.
    pub fn cause(&self) -> String {
        match self {
            Self::NoAdapter => "no InfiniBand adapter found".into(),
            Self::NoSuchPort { asked, .. } => format!("this machine has no {asked}"),
            Self::NotInfiniBand { port, link_layer } => {
                format!("{port} is not an InfiniBand port: its link layer is {link_layer}")
            }
            Self::Down { port, physical } => format!("{port} is down ({physical})"),
            Self::NoModule => "the ib_umad kernel module is not loaded".into(),
            Self::NoDeviceFile { port, file } => {
                format!("cannot open {port}: {} is missing", file_name(file))
            }
            Self::Permission { port, .. } => format!("cannot open {port}: permission denied"),
            Self::Forbidden { port } => format!("cannot open {port}: a device policy forbids it"),
            Self::Gone { port } => format!("{port} is gone"),
            Self::Bridge { port } => format!(
                "{port} is a bridge to this host's own NVSwitches, and no port leads to a fabric"
            ),
            Self::Inactive { port, state } => {
                format!("{port} has a link, but no subnet manager has made it active ({state})")
            }
            Self::Partition { port, p_key: p_key @ PKey { index, value } } => {
                match p_key.is_empty() {
                    true => {
                        format!("{port} has no P_Key at index {index}, so no counters can be read")
                    }
                    false => format!(
                        "{port} uses P_Key {value:#06x}, at index {index}, and some nodes do not answer requests with that key"
                    ),
                }
            }
            Self::Silent { port, cause } => {
                format!("{port} does not answer subnet management packets: {cause}")
            }
            Self::VirtualFunction { port } => {
                format!("{port} is a virtual function without SMI access")
            }
            Self::NoSmi { port } => {
                format!("{port} has no SMI access, so it cannot discover the subnet")
            }
            Self::Other { port, cause } => format!("cannot open {port}: {cause}"),
        }
    }

    /// What to do about it, in one line.
    pub fn remedy(&self) -> String {
        match self {
            Self::NoAdapter => {
                "Run this on a machine of the fabric, with its adapter's driver loaded \
                (such as `modprobe mlx5_ib`). `ibsweep --demo` scans a simulated fabric instead."
                    .into()
            }
            Self::NoSuchPort { present, .. } => {
                let names: Vec<_> = present.iter().map(PortName::to_string).collect();
                format!("Choose with -C and -P among: {}.", names.join(", "))
            }
            Self::NotInfiniBand { .. } => {
                "Only InfiniBand has a subnet to scan. Use an InfiniBand \
                port, or `ibsweep host` for this port's own counters."
                    .into()
            }
            Self::Down { port, physical: PhysicalState::Disabled } => format!(
                "Enable it with `ibportstate -C {device} -P {number} -D 0 {number} enable`, or \
                 choose another port with -C and -P.",
                device = port.device.escape_debug(),
                number = port.number
            ),
            Self::Down { .. } => {
                "Check its cable and the port at the other end, or choose another \
                port with -C and -P."
                    .into()
            }
            Self::NoModule => "Load it with `modprobe ib_umad`, as root.".into(),
            Self::NoDeviceFile { .. } => {
                "In a container, pass /dev/infiniband in. Otherwise reload \
                the ib_umad module, and check that udev runs."
                    .into()
            }
            Self::Permission { file, .. } => {
                format!("Run as root, or let this user read and write {}.", file_name(file))
            }
            Self::Forbidden { .. } => {
                "Allow the InfiniBand devices in the service's DeviceAllow=, \
                or in the container's settings, and restart it."
                    .into()
            }
            Self::Gone { .. } => {
                "The adapter was removed, or its driver unloaded. `dmesg` may say why.".into()
            }
            Self::Bridge { port } => format!(
                "Run this on a host of the fabric. To scan the NVSwitches, use -C {}.",
                port.device.escape_debug()
            ),
            Self::Inactive { .. } => {
                "Start one, such as `systemctl start opensm`, on a host or switch of \
                this fabric. If one runs, see its log."
                    .into()
            }
            Self::Partition { .. } => {
                "Leave -Y out, or scan from a port that is a full member of the \
                default partition (0xffff)."
                    .into()
            }
            Self::Silent { .. } => {
                "If the subnet is protected by an M_Key, give it with -y, or the \
                keys of all ports with --keys."
                    .into()
            }
            Self::VirtualFunction { .. } => "Scan from the host that owns the adapter.".into(),
            Self::NoSmi { port } => format!(
                "On a multi-plane adapter, run `rdma dev add smi0 type SMI parent {}`.",
                port.device.escape_debug()
            ),
            Self::Other { .. } => "The kernel's log (`dmesg`) may say why.".into(),
        }
    }
}

fn file_name(file: &Option<PathBuf>) -> String {
    file.as_ref().map_or_else(|| "its umad device".into(), |file| file.display().to_string())
}

impl fmt::Display for PortError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.cause(), self.remedy())
    }
}

impl std::error::Error for PortError {}
