//! The local port, where every route starts.

use super::Error;
use super::driver::{Driver, Halt};
use crate::model::{Guid, Lid, NodeKind, PortNumber};
use crate::transport::Address;
use crate::wire::{NodeInfo, PortInfo, Query, Route, SmpAttribute};

/// Why the local port could not be described.
pub enum LocateError {
    Halted(Halt),
    Failed(Error),
}

impl From<Halt> for LocateError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Port(cause) => Self::Failed(Error::LocalPortSilent(cause)),
            Halt::Interrupted | Halt::Deadline => Self::Halted(halt),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub node: NodeInfo,
    pub port: PortInfo,
}

impl Origin {
    pub fn locate(driver: &mut Driver) -> Result<Self, LocateError> {
        let silent = |cause| LocateError::Failed(Error::LocalPortSilent(cause));
        let mut node = node_at(driver, Route::LOCAL)?.map_err(silent)?;
        if node.kind == NodeKind::Switch {
            node.local_port = PortNumber::MANAGEMENT;
        }
        let query = Query::Directed(Route::LOCAL, SmpAttribute::PortInfo(node.local_port));
        let answer = driver.ask(query, Address::DIRECTED)?;
        let port = answer.and_then(|data| Ok(PortInfo::parse(&data)?)).map_err(silent)?;
        if node.kind != NodeKind::Switch && !port.link(port.capabilities).is_up() {
            return Err(LocateError::Failed(Error::LocalPortDown));
        }
        Ok(Self { node, port })
    }

    pub fn manager(&self) -> Option<Lid> {
        Some(self.port.sm_lid).filter(|lid| lid.is_unicast() && self.port.lid.is_unicast())
    }

    /// True if the subnet manager ignores ClassPortInfo, which costs it no work to answer.
    pub fn manager_is_silent(&self, driver: &mut Driver) -> bool {
        self.manager().is_none_or(|lid| {
            let address = Address::general_agent(lid, self.port.sm_sl);
            driver.ask(Query::SaClassPortInfo, address).is_ok_and(|answer| answer.is_err())
        })
    }

    /// The GUID of the subnet manager's port, which tells subnets apart. Their prefixes are often alike.
    pub fn manager_guid(&self, driver: &mut Driver) -> Option<Guid> {
        let query = Query::LidRouted(SmpAttribute::NodeInfo);
        let answer = driver.ask(query, Address::subnet_agent(self.manager()?)).ok()?;
        Some(NodeInfo::parse(&answer.ok()?).ok()?.port_guid)
    }
}

/// The node at the end of a route, or why it does not say.
pub fn node_at(driver: &mut Driver, route: Route) -> Result<Result<NodeInfo, String>, Halt> {
    let answer = driver.ask(Query::Directed(route, SmpAttribute::NodeInfo), Address::DIRECTED)?;
    Ok(answer.and_then(|data| Ok(NodeInfo::parse(&data)?)))
}
