//! Finds RDMA devices, their ports and their network interfaces in sysfs. Every file is optional.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Error;
use crate::model::text::printable;

/// A sysfs attribute never holds more than a page.
const MAX_ATTRIBUTE_BYTES: u64 = 4096;

/// `/sys`, or a directory that stands in for it.
#[derive(Clone, Debug)]
pub struct Sysfs(PathBuf);

/// One port of a local RDMA device.
#[derive(Clone, Debug)]
pub struct SysfsPort {
    pub device: String,
    pub number: u32,
    pub device_dir: PathBuf,
    pub dir: PathBuf,
}

impl Sysfs {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self(root.into())
    }

    fn devices_dir(&self) -> PathBuf {
        self.0.join("class/infiniband")
    }

    /// Every port there is now, with `mlx5_2` before `mlx5_10`.
    pub fn ports(&self) -> Vec<SysfsPort> {
        let mut ports = Vec::new();
        for (device, device_dir) in entries(&self.devices_dir()) {
            for (number, dir) in numbered(&device_dir.join("ports")) {
                let (device, device_dir) = (device.clone(), device_dir.clone());
                ports.push(SysfsPort { device, number, device_dir, dir });
            }
        }
        ports
    }

    /// Like [`Self::ports`], but fails with the reason if there is no port.
    pub fn require_ports(&self) -> Result<Vec<SysfsPort>, Error> {
        let ports = self.ports();
        if !ports.is_empty() {
            return Ok(ports);
        }
        let path = self.devices_dir();
        Err(match (fs::read_dir(&self.0), fs::read_dir(&path)) {
            (Err(source), _) => Error::Unreadable { path: self.0.clone(), source },
            (_, Err(source)) if source.kind() != io::ErrorKind::NotFound => {
                Error::Unreadable { path, source }
            }
            _ => Error::NoPort(path),
        })
    }

    /// An attribute of a network interface, such as `operstate`.
    pub fn interface_attribute(&self, interface: &str, name: &str) -> Option<String> {
        attribute(&self.0.join("class/net").join(interface).join(name))
    }
}

impl SysfsPort {
    /// Such as `mlx5_0:1`.
    pub fn label(&self) -> String {
        format!("{}:{}", self.device, self.number)
    }

    /// Whether the name is that of its device, of the port itself, or of its interface.
    pub fn answers_to(&self, name: &str) -> bool {
        name == self.device
            || name.replace('/', ":") == self.label()
            || self.interfaces().iter().any(|interface| interface == name)
    }

    /// The logical state in lower case, such as `active`.
    pub fn state(&self) -> Option<String> {
        let text = attribute(&self.dir.join("state"))?;
        Some(text.rsplit(':').next()?.trim().to_lowercase())
    }

    /// The link's nominal Gb/s, which is a placeholder while the port is down.
    pub fn link_gbps(&self) -> Option<f64> {
        let rate = attribute(&self.dir.join("rate"))?.split(' ').next()?.parse().ok()?;
        (0.1..1e6).contains(&rate).then_some(rate)
    }

    /// Whether it is Omni-Path. udev may have renamed the device, so its name is the last resort.
    pub fn is_hfi1(&self) -> bool {
        match fs::read_link(self.device_dir.join("device/driver")) {
            Ok(driver) => driver.ends_with("hfi1"),
            Err(_) => self.device.starts_with("hfi1") || self.device.starts_with("opa"),
        }
    }

    /// The network interfaces that belong to it, its own first.
    pub fn interfaces(&self) -> Vec<String> {
        // A software device names its parent. On RoCE, later GID slots may name VLANs.
        let named = attribute(&self.device_dir.join("parent")).or_else(|| {
            numbered(&self.dir.join("gid_attrs/ndevs")).iter().find_map(|(_, slot)| attribute(slot))
        });
        if let Some(name) = named {
            return vec![name];
        }
        let on_this_port = |dir: &Path| {
            let index = attribute(&dir.join("dev_port")).and_then(|text| text.parse().ok());
            Some(index.unwrap_or(0)) == self.number.checked_sub(1)
        };
        let siblings = entries(&self.device_dir.join("device/net")).into_iter();
        siblings.filter(|(_, dir)| on_this_port(dir)).map(|(name, _)| name).collect()
    }
}

/// The trimmed, printable text of a file. `None` if it is missing, unreadable or empty.
pub fn attribute(path: &Path) -> Option<String> {
    // In a tree that stands in for sysfs, opening a pipe would block.
    if !fs::metadata(path).ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_ATTRIBUTE_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(printable(text.trim()).into_owned()).filter(|text| !text.is_empty())
}

/// The printable names in a directory with their paths, in natural order. Empty if it is unreadable.
pub fn entries(dir: &Path) -> Vec<(String, PathBuf)> {
    let listing = fs::read_dir(dir).into_iter().flatten().map_while(Result::ok);
    let mut entries: Vec<_> = listing
        .map(|entry| (printable(&entry.file_name().to_string_lossy()).into_owned(), entry.path()))
        .collect();
    entries.sort_by(|(a, _), (b, _)| natural_key(a).cmp(&natural_key(b)));
    entries
}

fn natural_key(name: &str) -> (&str, usize, &str) {
    (name.trim_end_matches(|last: char| last.is_ascii_digit()), name.len(), name)
}

fn numbered(dir: &Path) -> Vec<(u32, PathBuf)> {
    let entries = entries(dir).into_iter();
    entries.filter_map(|(name, path)| Some((name.parse().ok()?, path))).collect()
}
