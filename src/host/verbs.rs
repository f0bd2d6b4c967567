//! The local ports as libibverbs sees them: those that have a provider and that this user may open.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::{ptr, slice};

use ibverbs_sys as sys;

use crate::model::{Guid, Lid, PhysicalState, PortName, PortState};
use crate::transport::umad::{LocalPort, c_text};

pub fn local_ports() -> Vec<LocalPort> {
    let mut count = 0;
    // SAFETY: `count` is valid for the call. The list is null or ours until it is freed below.
    let list = unsafe { sys::ibv_get_device_list(&mut count) };
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: the list holds `count` pointers.
    let devices = unsafe { slice::from_raw_parts(list, count.try_into().unwrap_or(0)) };
    // SAFETY: each device is valid until the list is freed.
    let opened = devices.iter().filter_map(|&device| unsafe { Device::open(device) });
    let ports = opened.flat_map(|device| device.ports()).collect();
    // SAFETY: every device is closed again, and nothing refers to the list.
    unsafe { sys::ibv_free_device_list(list) };
    ports
}

struct Device {
    name: String,
    context: ptr::NonNull<sys::ibv_context>,
}

impl Device {
    /// # Safety
    /// `device` comes from a list that has not been freed.
    unsafe fn open(device: *mut sys::ibv_device) -> Option<Self> {
        // SAFETY: the device is valid, and its name is a NUL-terminated field of it.
        let (name, context) = unsafe {
            (CStr::from_ptr(sys::ibv_get_device_name(device)), sys::ibv_open_device(device))
        };
        Some(Self { name: name.to_string_lossy().into(), context: ptr::NonNull::new(context)? })
    }

    fn ports(&self) -> Vec<LocalPort> {
        let mut device = sys::ibv_device_attr::default();
        // SAFETY: the context is open, and the struct is the one that the call fills.
        if unsafe { sys::ibv_query_device(self.context.as_ptr(), &mut device) } != 0 {
            return Vec::new();
        }
        let firmware = c_text(&device.fw_ver);
        (1..=device.phys_port_cnt).filter_map(|number| self.port(number, &firmware)).collect()
    }

    fn port(&self, number: u8, firmware: &str) -> Option<LocalPort> {
        let mut port = sys::ibv_port_attr::default();
        // SAFETY: the context is open. The exported call fills an older, shorter form of the struct.
        if unsafe { sys::ibv_query_port(self.context.as_ptr(), number, (&raw mut port).cast()) }
            != 0
        {
            return None;
        }
        let link_layer = match u32::from(port.link_layer) {
            sys::IBV_LINK_LAYER_INFINIBAND => "InfiniBand",
            sys::IBV_LINK_LAYER_ETHERNET => "Ethernet",
            _ => "Unknown",
        };
        Some(LocalPort {
            name: PortName { device: self.name.clone(), number },
            guid: Guid(0),
            link_layer: link_layer.into(),
            state: PortState::from_code(port.state as u8),
            physical: PhysicalState::from_code(port.phys_state),
            capabilities: port.port_cap_flags,
            lid: Lid(port.lid),
            sm_lid: Lid(port.sm_lid),
            // That older form calls XDR "NDR", so the rate is left to sysfs.
            gbps: None,
            firmware: Some(firmware.into()),
            p_keys: Vec::new(),
            is_virtual_function: false,
            is_bridge: false,
        })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: the context came from a successful open, and only this drop closes it.
        unsafe { sys::ibv_close_device(self.context.as_ptr()) };
    }
}
