//! The local port, where every route starts.

use super::driver::{Answer, Driver, Halt};
use super::{Error, PortKeys};
use crate::engine::{NodeKey, Request, RetryPolicy};
use crate::model::{Guid, Lid, NodeKind, PortNumber, PortState, ScanOrigin};
use crate::transport::{Address, Endpoint, PortError};
use crate::wire::{MKey, NodeInfo, PortInfo, Query, Route, SmpAttribute};

/// Why the local port could not be described.
pub enum LocateError {
    Halted(Halt),
    Failed(Error),
}

impl From<Halt> for LocateError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Port(cause) => Self::Failed(Error::LocalPort(cause)),
            Halt::Interrupted | Halt::Deadline => Self::Halted(halt),
        }
    }
}

impl From<PortError> for LocateError {
    fn from(error: PortError) -> Self {
        Self::Failed(error.into())
    }
}

/// The local port, as the kernel describes it and as its own NodeInfo and PortInfo do.
#[derive(Clone, Debug)]
pub struct Origin {
    pub endpoint: Endpoint,
    pub node: NodeInfo,
    pub port: PortInfo,
    m_key: Option<MKey>,
}

impl Origin {
    pub fn locate(driver: &mut Driver, keys: &PortKeys) -> Result<Self, LocateError> {
        let endpoint = driver.transport.endpoint()?;
        let (name, m_key) = (|| endpoint.name.clone(), keys.of(endpoint.guid));
        let silent = |cause| match endpoint.is_virtual_function {
            true => PortError::VirtualFunction { port: name() },
            false => PortError::Silent { port: name(), cause },
        };
        let mut node = node_at(driver, Route::LOCAL, m_key)?.map_err(silent)?;
        if node.kind == NodeKind::Switch {
            node.local_port = PortNumber::MANAGEMENT;
        }
        let query = Query::Directed(Route::LOCAL, SmpAttribute::PortInfo(node.local_port));
        let answer = driver.ask(query, Address::DIRECTED, m_key)?;
        let port = answer.and_then(|data| Ok(PortInfo::parse(&data)?)).map_err(silent)?;
        if node.kind != NodeKind::Switch && !port.link(port.capabilities).is_up() {
            return Err(PortError::Down { port: name(), physical: port.physical }.into());
        }
        tracing::debug!(port = %endpoint.name, lid = port.lid.0, sm_lid = port.sm_lid.0, p_key = ?endpoint.p_key, "local port");
        Ok(Self { endpoint, node, port, m_key })
    }

    pub fn record(&self) -> ScanOrigin {
        let (host, port) = (self.endpoint.host.clone(), self.endpoint.name.clone());
        ScanOrigin { host, port, lid: self.port.lid, sm_lid: self.port.sm_lid }
    }

    /// The LID of the subnet manager that has made this port active.
    pub fn manager(&self) -> Option<Lid> {
        Some(self.port.sm_lid).filter(|lid| lid.is_unicast() && self.is_active())
    }

    /// Why nothing but directed routes can be sent from here, if that is so.
    pub fn obstacle(&self) -> Option<PortError> {
        let (port, p_key) = (self.endpoint.name.clone(), self.endpoint.p_key);
        if !self.is_active() {
            Some(PortError::Inactive { port, state: self.port.state })
        } else {
            p_key.is_empty().then_some(PortError::Partition { port, p_key })
        }
    }

    /// The request that finds out whether the port is still as it was.
    pub fn check_request<T>(&self, node: Option<NodeKey>, tag: T) -> Request<T> {
        let query = Query::Directed(Route::LOCAL, SmpAttribute::PortInfo(self.node.local_port));
        let (address, retry, m_key) = (Address::DIRECTED, RetryPolicy::Once, self.m_key);
        Request { query, address, node, retry, key: m_key, tag }
    }

    /// Whether the local link has gone down since the port was located, even if it is coming back up.
    pub fn has_gone_down(&self, now: &PortInfo) -> bool {
        self.node.kind != NodeKind::Switch && now.state < self.port.state
    }

    /// The GUID of the subnet manager's port, which identifies the subnet. The subnet prefix cannot do that,
    /// since many subnets have the same one.
    pub fn manager_guid(&self, driver: &mut Driver) -> Option<Guid> {
        let query = Query::LidRouted(SmpAttribute::NodeInfo);
        let answer = driver.ask(query, Address::subnet_agent(self.manager()?), None).ok()?;
        Some(NodeInfo::parse(&answer.ok()?).ok()?.port_guid)
    }

    /// The GUID of the node at the end of a route.
    pub fn follow(
        &self,
        driver: &mut Driver,
        route: Route,
        keys: &PortKeys,
    ) -> Result<Guid, LocateError> {
        let local = self.node.local_port;
        if self.node.kind != NodeKind::Switch
            && route.ports().first().is_some_and(|&it| it != local.0)
        {
            return Err(LocateError::Failed(Error::WrongExit(route, local)));
        }
        let node = node_at(driver, route, keys.along(self.node.port_guid, route))?;
        Ok(node.map_err(|cause| LocateError::Failed(Error::DeadRoute(route, cause)))?.guid)
    }

    /// Whether the port can send by LID. On a switch a LID is enough, since port 0 need not report a valid
    /// state.
    fn is_active(&self) -> bool {
        let is_switch = self.node.kind == NodeKind::Switch;
        self.port.lid.is_unicast() && (is_switch || self.port.state == PortState::Active)
    }
}

/// Reads NodeInfo at the end of a route. The inner error says why there was no usable answer.
fn node_at(
    driver: &mut Driver,
    route: Route,
    m_key: Option<MKey>,
) -> Result<Result<NodeInfo, String>, Halt> {
    let query = Query::Directed(route, SmpAttribute::NodeInfo);
    let answer: Answer = driver.ask(query, Address::DIRECTED, m_key)?;
    Ok(answer.and_then(|data| Ok(NodeInfo::parse(&data)?)))
}
