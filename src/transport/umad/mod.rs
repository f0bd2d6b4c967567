//! The transport over a real adapter, through libibumad.
//!
//! `ffi` holds every call into C, `sysfs` adds what libibumad does not say, and `choice` picks a port
//! without touching the machine.

mod choice;
mod ffi;
mod sysfs;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

pub use choice::{Choice, LocalPort, Pair};
#[cfg(feature = "verbs")]
pub use ffi::c_text;
pub use sysfs::{device_file, mark_bridges};

use super::{Datagram, Endpoint, PKey, PortError, Received, Transport};
use crate::model::PortName;
use crate::wire::Class;
use ffi::{Agent, Buffer, Descriptor};

const SYSFS: &str = "/sys";
/// How long closing a port waits for requests that an interrupted scan left in flight.
const LONGEST_DRAIN: Duration = Duration::from_millis(200);

/// Opens the port that a scan should use or, with `all_ports`, every active one that the choice
/// allows. A multi-plane adapter gives a transport for each plane.
pub fn open(choice: &Choice, all_ports: bool) -> Result<Vec<Box<dyn Transport>>, PortError> {
    let ports = local_ports();
    let pairs = if all_ports { choice.all(&ports)? } else { vec![choice.best(&ports)?] };
    let planes = pairs.into_iter().flat_map(|pair| choice.planes(pair, &ports));
    planes.map(|pair| Ok(Box::new(Umad::open(pair, choice, &ports)?) as _)).collect()
}

/// Every port that libibumad can read.
pub fn local_ports() -> Vec<LocalPort> {
    let ports = ffi::local_ports().into_iter();
    let mut ports: Vec<_> = ports.map(|port| port.with_device_facts(Path::new(SYSFS))).collect();
    mark_bridges(Path::new(SYSFS), &mut ports);
    ports
}

/// A local port. It registers for replies only, so it can share the port with a subnet manager.
pub struct Umad {
    endpoint: Endpoint,
    /// The port for path and counter requests, which on a multi-plane adapter is not the endpoint's.
    gsi: PortName,
    asked_pkey_index: Option<u16>,
    /// `None` while the port is closed.
    devices: Option<Devices>,
    outgoing: Buffer,
    incoming: Buffer,
    /// Requests for which neither a reply nor a timeout has been read.
    in_flight: usize,
}

struct Devices {
    general: Descriptor,
    /// The second device of a multi-plane adapter, which carries the SMPs.
    subnet: Option<Descriptor>,
    /// The registration for each class, in the order of [`Class::ALL`]. The vendor class is registered on
    /// first use.
    agents: [Option<Agent>; Class::ALL.len()],
}

impl Devices {
    fn open(gsi: &PortName, smi: &Endpoint) -> Result<Self, PortError> {
        let open = |name| Descriptor::open(name).map_err(|cause| open_error(name, cause));
        let (general, subnet) = (open(gsi)?, smi.is_plane.then(|| open(&smi.name)).transpose()?);
        let mut devices = Self { general, subnet, agents: Default::default() };
        for class in Class::ALL.into_iter().filter(|&class| class != Class::Vendor) {
            devices.agent(class).map_err(|cause| match class.is_smp() {
                true => smi_error(smi, cause),
                false => PortError::Other { port: gsi.clone(), cause },
            })?;
        }
        Ok(devices)
    }

    /// Registers for the class, unless that has been done already.
    fn agent(&mut self, class: Class) -> io::Result<Agent> {
        let agent =
            self.agents[class as usize].map_or_else(|| self.of(class).register(class), Ok)?;
        Ok(*self.agents[class as usize].insert(agent))
    }

    fn of(&self, class: Class) -> &Descriptor {
        self.subnet.as_ref().filter(|_| class.is_smp()).unwrap_or(&self.general)
    }

    /// Moves a waiting message into `buffer`, if there is one.
    fn read(&self, buffer: &mut Buffer) -> io::Result<bool> {
        for descriptor in self.subnet.iter().chain([&self.general]) {
            if descriptor.read(buffer)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Unregisters the agents. The kernel would do that when the descriptor is closed, but ibsim's library does
/// not, and runs out of agents after the port has been reopened a few times.
impl Drop for Devices {
    fn drop(&mut self) {
        for (class, agent) in Class::ALL.into_iter().zip(self.agents) {
            if let Some(agent) = agent {
                self.of(class).unregister(agent);
            }
        }
    }
}

/// Explains why a port's device could not be opened.
fn open_error(port: &PortName, cause: io::Error) -> PortError {
    let (file, port) = (device_file(Path::new(SYSFS), port), port.clone());
    match cause.raw_os_error() {
        Some(libc::EOPNOTSUPP) => PortError::NoModule,
        Some(libc::EINVAL | libc::ENOENT) => PortError::NoDeviceFile { port, file },
        Some(libc::EACCES) => PortError::Permission { port, file },
        Some(libc::EPERM) => PortError::Forbidden { port },
        _ => PortError::Other { port, cause },
    }
}

/// Explains why the kernel refused a registration for SMPs.
fn smi_error(smi: &Endpoint, cause: io::Error) -> PortError {
    let port = smi.name.clone();
    match cause.raw_os_error() {
        Some(libc::EPROTONOSUPPORT) if smi.is_virtual_function => {
            PortError::VirtualFunction { port }
        }
        Some(libc::EPROTONOSUPPORT) => PortError::NoSmi { port },
        _ => PortError::Other { port, cause },
    }
}

impl Umad {
    /// `ports` are all those of the machine.
    pub fn open(pair: Pair<'_>, choice: &Choice, ports: &[LocalPort]) -> Result<Self, PortError> {
        let mut others = pair.others(ports);
        // A user who named a device needs no advice on how to scan the others.
        others.iter_mut().for_each(|other| other.needs_smi_device &= choice.device.is_none());
        let endpoint = Endpoint {
            host: hostname::get().unwrap_or_default().to_string_lossy().into(),
            name: pair.smi.name.clone(),
            guid: pair.smi.guid,
            is_plane: pair.smi != pair.gsi,
            is_virtual_function: pair.smi.is_virtual_function,
            others,
            ..Endpoint::default()
        };
        let devices = Devices::open(&pair.gsi.name, &endpoint)?;
        let mut umad = Self::over(devices, endpoint, pair.gsi.name.clone());
        umad.asked_pkey_index = choice.pkey_index;
        Ok(umad)
    }

    fn over(devices: Devices, endpoint: Endpoint, gsi: PortName) -> Self {
        let (outgoing, incoming, devices) = (Buffer::new(), Buffer::new(), Some(devices));
        Self { endpoint, gsi, asked_pkey_index: None, devices, outgoing, incoming, in_flight: 0 }
    }
}

impl Transport for Umad {
    fn endpoint(&mut self) -> Result<Endpoint, PortError> {
        let usable = |name: &PortName| {
            let port = ffi::local_port(name).ok_or(PortError::Gone { port: name.clone() })?;
            port.obstacle().map_or(Ok(port), Err)
        };
        if self.endpoint.is_plane {
            usable(&self.endpoint.name)?;
        }
        // The subnet manager may change the table and the LID at any time.
        let LocalPort { p_keys, lid, .. } = usable(&self.gsi)?;
        self.endpoint.p_key = PKey::choose(&p_keys, self.asked_pkey_index);
        self.endpoint.lid = lid;
        if self.devices.is_none() {
            self.devices = Some(Devices::open(&self.gsi, &self.endpoint)?);
        }
        Ok(self.endpoint.clone())
    }

    /// Takes in the replies that are still on their way first, since ibsim's library crashes on a
    /// reply for a closed port. The kernel would only discard them.
    fn close(&mut self) {
        let end = Instant::now() + LONGEST_DRAIN;
        while self.in_flight > 0
            && let Some(left) = end.checked_duration_since(Instant::now())
            && self.receive(left).is_ok()
        {}
        (self.devices, self.in_flight) = (None, 0);
    }

    fn send(&mut self, datagram: &Datagram) -> io::Result<()> {
        let class = datagram.class;
        let devices = self.devices.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let agent = devices.agent(class)?;
        // SMPs are outside every partition.
        let pkey_index = if class.is_smp() { 0 } else { self.endpoint.p_key.index };
        devices.of(class).send(agent, datagram, pkey_index, &mut self.outgoing)?;
        self.in_flight += 1;
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>> {
        let Some(devices) = &self.devices else {
            thread::sleep(wait);
            return Ok(None);
        };
        // With a full window a reply is usually waiting, and reading first saves a system call.
        let arrived = devices.read(&mut self.incoming)?
            || (!wait.is_zero()
                && devices.general.wait(devices.subnet.as_ref(), wait)?
                && devices.read(&mut self.incoming)?);
        self.in_flight = self.in_flight.saturating_sub(arrived.into());
        Ok(arrived.then(|| self.incoming.message()))
    }
}

impl Drop for Umad {
    fn drop(&mut self) {
        self.close();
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
        let devices =
            Devices { general, subnet: Some(subnet), agents: [Some(Agent::default()); _] };
        (Umad::over(devices, Endpoint::default(), PortName::default()), gsi, smi)
    }

    fn request(class: Class) -> Datagram {
        Datagram {
            class,
            address: Address { lid: Lid(0x1234), queue_pair: class.queue_pair(), service_level: 5 },
            mad: [class.code(); 256],
            timeout: Duration::from_micros(1500),
            resends: 2,
            earlier_tries: 0,
        }
    }

    fn taken(kernel: &UnixDatagram) -> Vec<u8> {
        let mut bytes = [0; 512];
        let length = kernel.recv(&mut bytes).unwrap();
        bytes[..length].to_vec()
    }

    #[test]
    fn each_refusal_by_the_kernel_gets_its_own_advice() {
        let name = PortName { device: "test_0".into(), number: 1 };
        let opening = |code| open_error(&name, io::Error::from_raw_os_error(code));
        let without_smi = |is_virtual_function| {
            let smi = Endpoint { name: name.clone(), is_virtual_function, ..Endpoint::default() };
            smi_error(&smi, io::Error::from_raw_os_error(libc::EPROTONOSUPPORT))
        };
        for (error, cause, remedy) in [
            (opening(libc::EOPNOTSUPP), "module is not loaded", "modprobe ib_umad"),
            (opening(libc::EACCES), "test_0 port 1: permission denied", "as root"),
            (opening(libc::EPERM), "a device policy", "DeviceAllow"),
            (opening(libc::ENOENT), "is missing", "container"),
            (opening(libc::EMFILE), "Too many open files", "dmesg"),
            (without_smi(true), "virtual function", "owns the adapter"),
            (without_smi(false), "no SMI access", "parent test_0"),
        ] {
            assert!(error.cause().contains(cause) && error.remedy().contains(remedy), "{error}");
        }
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
            let Devices { general, subnet, .. } = umad.devices.as_ref().unwrap();
            assert!(general.wait(subnet.as_ref(), Duration::from_secs(5)).unwrap());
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
