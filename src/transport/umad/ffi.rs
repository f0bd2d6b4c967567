//! Every call into libibumad, under types that own what they point to.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::time::Duration;
use std::{io, mem, ptr, slice};

use super::LocalPort;
use crate::model::{Guid, Lid, PhysicalState, PortName, PortState};
use crate::transport::{Datagram, GENERAL_Q_KEY, Received};
use crate::wire::{Class, Mad};

#[allow(dead_code, non_camel_case_types, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/umad.rs"));
}

/// The most that `umad_size` can be. It is less until a port has been opened.
const HEADER_ROOM: usize = size_of::<sys::ib_user_mad>();

/// Every port of every device that libibumad can read.
///
/// This goes through the library, not sysfs, so that an adapter simulated by preloading shows too.
pub fn local_ports() -> Vec<LocalPort> {
    let mut ports = Vec::new();
    // SAFETY: neither call has preconditions. The list is null or ours until it is freed below.
    let list = unsafe {
        sys::umad_init();
        sys::umad_get_ca_device_list()
    };
    let mut next = list;
    // SAFETY: `next` is null or a node of that list.
    while let Some(node) = unsafe { next.as_ref() } {
        // SAFETY: each node holds a NUL-terminated name that lives as long as the list.
        add_ports(unsafe { CStr::from_ptr(node.ca_name) }, &mut ports);
        next = node.next;
    }
    // SAFETY: nothing refers to the list any more, and null is allowed.
    unsafe { sys::umad_free_ca_device_list(list) };
    ports
}

/// One port as it is now. `None` if it is gone.
pub fn local_port(name: &PortName) -> Option<LocalPort> {
    let mut ports = Vec::new();
    add_ports(&CString::new(name.device.as_str()).ok()?, &mut ports);
    ports.into_iter().find(|port| port.name == *name)
}

/// Whether `ib_umad` is loaded. libibumad checks this too, but caches a failure, and so would not
/// notice that the module was loaded later.
fn is_module_loaded() -> bool {
    // Use `libc::open`, because `std` opens files by a call that ibsim's preloaded library does not redirect.
    let path = c"/sys/class/infiniband_mad/abi_version";
    // SAFETY: the path is NUL-terminated, and a descriptor that is opened is closed at once.
    unsafe {
        let file = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        file >= 0 && libc::close(file) == 0
    }
}

fn add_ports(device: &CStr, ports: &mut Vec<LocalPort>) {
    // SAFETY: the struct holds only integers and pointers, for which zero is valid.
    let mut adapter: sys::umad_ca = unsafe { mem::zeroed() };
    // SAFETY: both pointers are valid for the call. On failure the library keeps nothing allocated.
    if unsafe { sys::umad_get_ca(device.as_ptr(), &mut adapter) } < 0 {
        return;
    }
    // SAFETY: each entry is null or a port that stays allocated until the release below.
    for port in adapter.ports.iter().filter_map(|port| unsafe { port.as_ref() }) {
        // SAFETY: where the table is not null it has `pkeys_size` entries, and lives as long as the port.
        let p_keys = (!port.pkeys.is_null())
            .then(|| unsafe { slice::from_raw_parts(port.pkeys, port.pkeys_size as usize) });
        ports.push(LocalPort {
            name: PortName { device: device.to_string_lossy().into(), number: port.portnum as u8 },
            guid: Guid(u64::from_be(port.port_guid)),
            link_layer: match c_text(&port.link_layer) {
                // libibumad's word where the kernel names no link layer.
                layer if layer == "IB" => "InfiniBand".into(),
                layer => layer,
            },
            state: PortState::from_code(port.state as u8),
            physical: PhysicalState::from_code(port.phys_state as u8),
            capabilities: u32::from_be(port.capmask),
            lid: Lid(port.base_lid as u16),
            sm_lid: Lid(port.sm_lid as u16),
            gbps: Some(port.rate.into()),
            firmware: Some(c_text(&adapter.fw_ver)),
            p_keys: p_keys.unwrap_or_default().to_vec(),
            is_virtual_function: false,
            is_bridge: false,
        });
    }
    // SAFETY: `umad_get_ca` filled it, and it is not used again.
    unsafe { sys::umad_release_ca(&mut adapter) };
}

/// A fixed-size string of a C struct, which may lack its NUL.
pub fn c_text(field: &[c_char]) -> String {
    let bytes = field.iter().map(|character| character.to_ne_bytes()[0]);
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into()
}

/// Rounds up, because to the kernel 0 means that no reply is wanted, and to `poll` not to wait.
fn milliseconds(duration: Duration) -> c_int {
    c_int::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(c_int::MAX).max(1)
}

/// libibumad's header followed by one message. It is reused, and grows only for a table from the SA.
pub struct Buffer {
    /// The storage, in 64-bit words so that the header is aligned.
    words: Vec<u64>,
    /// The length of the last message read. It is never above `capacity`.
    length: usize,
}

impl Buffer {
    pub fn new() -> Self {
        Self::with_capacity(size_of::<Mad>())
    }

    fn with_capacity(bytes: usize) -> Self {
        Self { words: vec![0; (HEADER_ROOM + bytes).div_ceil(8)], length: 0 }
    }

    fn capacity(&self) -> usize {
        self.words.len() * 8 - HEADER_ROOM
    }

    fn header(&mut self) -> *mut c_void {
        self.words.as_mut_ptr().cast()
    }

    /// What the last successful read left here.
    pub fn message(&mut self) -> Received<'_> {
        let header = self.header();
        // SAFETY: the message starts at most `HEADER_ROOM` bytes in and `length` is within the
        // capacity after that. All of it is initialised, and stays borrowed with `self`.
        let (status, bytes) = unsafe {
            let start = sys::umad_get_mad(header).cast::<u8>();
            (sys::umad_status(header), slice::from_raw_parts(start, self.length))
        };
        if status == 0 { Received::Reply(bytes) } else { Received::TimedOut(bytes) }
    }
}

/// A registration for one management class on one descriptor.
#[derive(Clone, Copy, Default)]
pub struct Agent(c_int);

/// An open, non-blocking umad device.
pub struct Descriptor(c_int);

impl Descriptor {
    /// Fails with `EOPNOTSUPP` if `ib_umad` is not loaded, and `EINVAL` if it does not serve the port.
    pub fn open(name: &PortName) -> io::Result<Self> {
        if !is_module_loaded() {
            return Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP));
        }
        let device = CString::new(name.device.as_str())?;
        // SAFETY: the name is NUL-terminated and outlives the call.
        match unsafe { sys::umad_open_port(device.as_ptr(), name.number.into()) } {
            descriptor @ 0.. => Ok(Self(descriptor)),
            // Any failure of open(2) is returned as EIO, with its cause left in errno.
            code if code == -libc::EIO => Err(io::Error::last_os_error()),
            code => Err(io::Error::from_raw_os_error(-code)),
        }
    }

    #[cfg(test)]
    pub fn adopt(descriptor: std::os::fd::OwnedFd) -> Self {
        Self(std::os::fd::IntoRawFd::into_raw_fd(descriptor))
    }

    pub fn register(&self, class: Class) -> io::Result<Agent> {
        // With RMPP version 1 the kernel joins the segments of a table from the SA.
        let rmpp = u8::from(class == Class::Administration);
        let (code, version) = (class.code().into(), class.version().into());
        // SAFETY: the descriptor is open, and a null method mask asks for replies only.
        match unsafe { sys::umad_register(self.0, code, version, rmpp, ptr::null_mut()) } {
            agent @ 0.. => Ok(Agent(agent)),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn unregister(&self, agent: Agent) {
        // SAFETY: the descriptor is open, and an agent that it does not have is only refused.
        unsafe { sys::umad_unregister(self.0, agent.0) };
    }

    pub fn send(
        &self,
        agent: Agent,
        datagram: &Datagram,
        pkey_index: u16,
        buffer: &mut Buffer,
    ) -> io::Result<()> {
        let Datagram { address, mad, .. } = datagram;
        let q_key = if datagram.class.is_smp() { 0 } else { GENERAL_Q_KEY };
        let (timeout, resends) = (milliseconds(datagram.timeout), datagram.resends.into());
        let header = buffer.header();
        // SAFETY: every buffer has room for the header and one MAD, and these calls stay within
        // that. The kernel copies the bytes before `umad_send` returns.
        let result = unsafe {
            sys::umad_set_addr(
                header,
                address.lid.0.into(),
                address.queue_pair.cast_signed(),
                address.service_level.into(),
                q_key.cast_signed(),
            );
            sys::umad_set_pkey(header, pkey_index.into());
            sys::umad_get_mad(header).cast::<Mad>().write(*mad);
            sys::umad_send(self.0, agent.0, header, mad.len() as c_int, timeout, resends)
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Takes one message without waiting. Returns whether there was one.
    pub fn read(&self, buffer: &mut Buffer) -> io::Result<bool> {
        loop {
            let capacity = buffer.capacity();
            let mut length = c_int::try_from(capacity).unwrap_or(c_int::MAX);
            // SAFETY: the buffer has room for the header and `length` more bytes.
            let result = unsafe { sys::umad_recv(self.0, buffer.header(), &mut length, 0) };
            let length = usize::try_from(length).unwrap_or(0);
            match -result {
                ..=0 => {
                    buffer.length = length.min(capacity);
                    return Ok(true);
                }
                libc::EAGAIN | libc::EINTR => return Ok(false),
                // The message stays first in the queue, and `length` is what it needs.
                libc::ENOSPC if length > capacity => *buffer = Buffer::with_capacity(length),
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    }

    /// Waits until this descriptor or the other may have a message. A signal ends the wait early.
    pub fn wait(&self, other: Option<&Self>, limit: Duration) -> io::Result<bool> {
        let watch = |it: &Self| libc::pollfd { fd: it.0, events: libc::POLLIN, revents: 0 };
        let mut watched = [watch(self), watch(other.unwrap_or(self))];
        // `umad_poll` is this same call, but for one descriptor only.
        let count = if other.is_some() { 2 } else { 1 };
        // SAFETY: `watched` has at least `count` entries.
        match unsafe { libc::poll(watched.as_mut_ptr(), count, milliseconds(limit)) } {
            ready @ 0.. => Ok(ready > 0),
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => Ok(false),
                error => Err(error),
            },
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is open, and only this drop closes it.
        unsafe { sys::umad_close_port(self.0) };
    }
}
