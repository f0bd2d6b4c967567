//! The transport over a real adapter, through libibumad.
//!
//! `ffi` holds every call into C, `choice` picks a port without touching the machine, and `error`
//! words what stands in the way.

mod choice;
mod error;
mod ffi;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

pub use choice::{Choice, LocalPort, Pair, PortName};
pub use error::Error;
#[cfg(feature = "verbs")]
pub use ffi::c_text;

use super::{Datagram, Received, Transport};
use crate::wire::Class;
use ffi::{Agent, Buffer, Descriptor};

/// How long closing a port waits for requests that an interrupted scan left in flight.
const LONGEST_DRAIN: Duration = Duration::from_millis(200);

/// Opens the port that a scan should use.
pub fn open(choice: &Choice) -> Result<Umad, Error> {
    Umad::open(choice.best(&local_ports())?, choice.pkey_index)
}

/// Opens every active InfiniBand port that the choice allows.
pub fn open_all(choice: &Choice) -> Result<Vec<Umad>, Error> {
    let ports = local_ports();
    choice.all(&ports)?.into_iter().map(|pair| Umad::open(pair, choice.pkey_index)).collect()
}

/// Every port that libibumad can read.
pub fn local_ports() -> Vec<LocalPort> {
    let ports = ffi::local_ports().into_iter();
    ports.map(|port| port.with_true_link_layer(Path::new("/sys"))).collect()
}

impl LocalPort {
    /// The kernel calls Omni-Path's link layer InfiniBand, but its management packets are others.
    pub fn with_true_link_layer(self, sysfs: &Path) -> Self {
        let link = sysfs.join("class/infiniband").join(&self.name.device).join("device/driver");
        match fs::read_link(link) {
            Ok(driver) if driver.ends_with("hfi1") => {
                Self { link_layer: "Omni-Path".into(), ..self }
            }
            _ => self,
        }
    }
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

/// An open local port. It takes replies only, so it can share the port with a subnet manager.
pub struct Umad {
    general: Descriptor,
    /// The second device of a multi-plane adapter, which carries the SMPs.
    subnet: Option<Descriptor>,
    agents: Agents,
    pkey_index: u16,
    outgoing: Buffer,
    incoming: Buffer,
    /// Requests for which neither a reply nor a timeout has been read.
    in_flight: usize,
}

#[derive(Default)]
struct Agents {
    directed: Agent,
    lid_routed: Agent,
    administration: Agent,
    performance: Agent,
}

impl Umad {
    pub fn open(pair: Pair<'_>, pkey_index: u16) -> Result<Self, Error> {
        let (gsi, smi) = (&pair.gsi.name, &pair.smi.name);
        let open = |name| Descriptor::open(name).map_err(|cause| Error::opening(name, cause));
        let general = open(gsi)?;
        let subnet = (smi != gsi).then(|| open(smi)).transpose()?;
        let register = |class: Class| {
            let (descriptor, name) = match &subnet {
                Some(subnet) if class.is_smp() => (subnet, smi),
                _ => (&general, gsi),
            };
            descriptor.register(class).map_err(|cause| Error::registering(name, class, cause))
        };
        let agents = Agents {
            directed: register(Class::DirectedRoute)?,
            lid_routed: register(Class::LidRouted)?,
            administration: register(Class::Administration)?,
            performance: register(Class::Performance)?,
        };
        let (outgoing, incoming) = (Buffer::new(), Buffer::new());
        Ok(Self { general, subnet, agents, pkey_index, outgoing, incoming, in_flight: 0 })
    }

    /// Moves a waiting message into `incoming`, if there is one.
    fn read(&mut self) -> io::Result<bool> {
        for descriptor in self.subnet.iter().chain([&self.general]) {
            if descriptor.read(&mut self.incoming)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Transport for Umad {
    fn send(&mut self, datagram: &Datagram) -> io::Result<()> {
        let subnet = self.subnet.as_ref().unwrap_or(&self.general);
        // SMPs are outside every partition.
        let (descriptor, agent, pkey_index) = match datagram.class {
            Class::DirectedRoute => (subnet, self.agents.directed, 0),
            Class::LidRouted => (subnet, self.agents.lid_routed, 0),
            Class::Administration => (&self.general, self.agents.administration, self.pkey_index),
            Class::Performance => (&self.general, self.agents.performance, self.pkey_index),
        };
        descriptor.send(agent, datagram, pkey_index, &mut self.outgoing)?;
        self.in_flight += 1;
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>> {
        // With a full window a reply is usually waiting, and reading first saves a system call.
        let arrived = self.read()?
            || (!wait.is_zero()
                && self.general.wait(self.subnet.as_ref(), wait)?
                && self.read()?);
        self.in_flight = self.in_flight.saturating_sub(arrived.into());
        Ok(arrived.then(|| self.incoming.message()))
    }
}

impl Drop for Umad {
    /// Takes in the replies that are still on their way, since ibsim's library crashes on a reply
    /// for a closed port. The kernel would only discard them.
    fn drop(&mut self) {
        let end = Instant::now() + LONGEST_DRAIN;
        while self.in_flight > 0
            && let Some(left) = end.checked_duration_since(Instant::now())
            && self.receive(left).is_ok()
        {}
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;
    use crate::model::Lid;
    use crate::transport::Address;

    /// libibumad only reads and writes its descriptor, so a socket can stand where the kernel does.
    fn descriptor() -> (Descriptor, UnixDatagram) {
        let (ours, kernel) = UnixDatagram::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        kernel.set_nonblocking(true).unwrap();
        (Descriptor::adopt(ours.into()), kernel)
    }

    fn multi_plane() -> (Umad, UnixDatagram, UnixDatagram) {
        let ((general, gsi), (subnet, smi)) = (descriptor(), descriptor());
        let (outgoing, incoming, agents) = (Buffer::new(), Buffer::new(), Agents::default());
        (
            Umad {
                general,
                subnet: Some(subnet),
                agents,
                pkey_index: 0,
                outgoing,
                incoming,
                in_flight: 0,
            },
            gsi,
            smi,
        )
    }

    fn request(class: Class) -> Datagram {
        Datagram {
            class,
            address: Address { lid: Lid(0x1234), queue_pair: class.queue_pair(), service_level: 5 },
            mad: [class.code(); 256],
            timeout: Duration::from_micros(1500),
            resends: 2,
        }
    }

    fn taken(kernel: &UnixDatagram) -> Vec<u8> {
        let mut bytes = [0; 512];
        let length = kernel.recv(&mut bytes).unwrap();
        bytes[..length].to_vec()
    }

    #[test]
    fn the_header_carries_the_address_and_a_timeout_rounded_up() {
        let (mut umad, gsi, _smi) = multi_plane();
        umad.send(&request(Class::Performance)).unwrap();
        let sent = taken(&gsi);
        assert_eq!(sent[8..16], [2_u32.to_ne_bytes(), 2_u32.to_ne_bytes()].concat());
        assert_eq!(sent[20..31], [0, 0, 0, 1, 0x80, 0x01, 0, 0, 0x12, 0x34, 5]);
        assert!(sent.ends_with(&[0x04; 256]));
    }

    #[test]
    fn a_multi_plane_adapter_uses_both_of_its_devices() {
        let (mut umad, gsi, smi) = multi_plane();
        for (class, kernel) in [
            (Class::DirectedRoute, &smi),
            (Class::LidRouted, &smi),
            (Class::Administration, &gsi),
            (Class::Performance, &gsi),
        ] {
            umad.send(&request(class)).unwrap();
            kernel.send(&taken(kernel)).unwrap();
            assert!(umad.general.wait(umad.subnet.as_ref(), Duration::from_secs(5)).unwrap());
            let reply = umad.receive(Duration::ZERO).unwrap();
            assert_eq!(reply, Some(Received::Reply(&[class.code(); 256])));
        }
        assert_eq!(umad.receive(Duration::from_millis(1)).unwrap(), None);
    }

    #[test]
    fn a_timeout_comes_back_as_the_start_of_the_request() {
        let (mut umad, gsi, _smi) = multi_plane();
        umad.send(&request(Class::Performance)).unwrap();
        let mut notice = taken(&gsi);
        notice[4..8].copy_from_slice(&libc::ETIMEDOUT.to_ne_bytes());
        gsi.send(&notice[..notice.len() - 256 + 24]).unwrap();
        assert_eq!(umad.receive(Duration::ZERO).unwrap(), Some(Received::TimedOut(&[0x04; 24])));
    }
}
