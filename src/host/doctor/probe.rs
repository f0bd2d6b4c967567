//! Sends the requests that a scan starts with.

use crate::sweep::{Driver, Halt, LocateError, Options, Origin};
use crate::transport::{Address, Transport};
use crate::wire::Query;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeResult {
    Fit,
    /// The port does not answer an SMP addressed to itself.
    Mute,
    /// The port is active, but its subnet manager gives no paths.
    ManagerSilent,
}

pub fn run(transport: Box<dyn Transport>, options: &Options) -> Result<ProbeResult, Halt> {
    let mut driver = Driver::new(transport, options, Default::default());
    let origin = match Origin::locate(&mut driver) {
        Ok(origin) => origin,
        Err(LocateError::Halted(halt)) => return Err(halt),
        Err(LocateError::Failed(_)) => return Ok(ProbeResult::Mute),
    };
    // A port without a manager is not active, which is reported as such.
    let Some(manager) = origin.manager() else { return Ok(ProbeResult::Fit) };
    let paths = Query::PathTable { prefix: origin.port.gid_prefix, port: origin.node.port_guid };
    let answer = driver.ask(paths, Address::general_agent(manager, origin.port.sm_sl))?;
    Ok(if answer.is_ok() { ProbeResult::Fit } else { ProbeResult::ManagerSilent })
}
