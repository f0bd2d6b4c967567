//! The agents that answer for a node: subnet management, performance, and the administrator.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::fabric::{Fabric, NodeRef, SimPort};
use super::kernel::{Arrival, Network};
use crate::model::{Counter, Group, Guid, Lid, ManagerState, PortName, PortNumber};
use crate::transport::{Address, Datagram, Endpoint};
use crate::wire::{
    ClassPortInfo, CounterAttribute, FecLayout, Mad, MellanoxPortInfo, NodeInfo, PortCapabilities,
    PortInfo, PortInfoExtended, Query, SamplesControl, SmInfo, SmpAttribute, Status, SwitchInfo,
    emit_counters, emit_path_table, emit_reply, parse_request,
};

const GID_PREFIX: u64 = 0xFE80 << 48;
const INVALID_GID: Status = Status::Refused(5 << 8);
/// LinkSpeedActive, as real ports leave it while they run at an extended speed.
const QDR: u8 = 4;

/// An attribute, or why there is none.
type Answer<const N: usize> = Result<[u8; N], Status>;

/// A local port, and the queues that its requests have built up at the agents.
pub struct Attachment {
    pub local: SimPort,
    /// By node and by whether it is the subnet management agent, since each agent has its own queue.
    busy_until: FxHashMap<(NodeRef, bool), Duration>,
}

impl Network for (Fabric, Attachment) {
    fn accepts(&self, datagram: &Datagram) -> bool {
        self.1.accepts(&self.0, datagram)
    }

    fn endpoint(&self) -> Endpoint {
        self.1.endpoint(&self.0)
    }

    fn carry(&mut self, now: Duration, datagram: &Datagram) -> Vec<Arrival> {
        self.1.exchange(&mut self.0, now, datagram).into_iter().collect()
    }
}

impl Attachment {
    pub fn new(local: SimPort) -> Self {
        Self { local, busy_until: FxHashMap::default() }
    }

    pub fn endpoint(&self, fabric: &Fabric) -> Endpoint {
        Endpoint {
            host: "demo".into(),
            name: PortName { device: "sim0".into(), number: self.local.port },
            guid: fabric.port_guid(self.local),
            lid: fabric.port(self.local).lid,
            ..Endpoint::default()
        }
    }

    pub fn accepts(&self, fabric: &Fabric, datagram: &Datagram) -> bool {
        match parse_request(&datagram.mad) {
            Some((Query::Directed(route, _), ..)) => fabric.can_leave(self.local, &route),
            _ => true,
        }
    }

    /// Delivers a request to its agent, and returns the reply. `None` if there is none.
    pub fn exchange(
        &mut self,
        fabric: &mut Fabric,
        now: Duration,
        Datagram { class, address, mad, .. }: &Datagram,
    ) -> Option<Arrival> {
        let (query, _, keys) = parse_request(mad)?;
        let at = fabric.destination(self.local, &query, *address)?;
        let node = fabric.node(at.node);
        let service_time = node.service_time;
        let reply = match query {
            Query::Directed(_, attribute) | Query::LidRouted(attribute) => {
                let admitted =
                    fabric.port(fabric.lid_port(at)).m_key.is_none_or(|key| key == keys.m_key);
                (admitted && address.queue_pair == class.queue_pair())
                    .then(|| reply(mad, fabric.answer_smp(self.local, at, attribute)).to_vec())?
            }
            Query::PathTable { prefix, port } => {
                let heard = node.manages && fabric.listens(at, *address);
                heard.then(|| fabric.answer_path_query(self.local, mad, prefix, port))?
            }
            Query::SaClassPortInfo => {
                // Linux refuses a Get for which no program has registered, and drops a GetTable.
                let answer = if node.manages { Ok([]) } else { Err(Status::UNSUPPORTED) };
                fabric.listens(at, *address).then(|| reply(mad, answer).to_vec())?
            }
            Query::Vendor(query) => {
                let admitted = node.vendor_key.is_none_or(|key| key == keys.vendor_key);
                (admitted && fabric.listens(at, *address))
                    .then(|| reply(mad, fabric.read_register(now, at, query)).to_vec())?
            }
            _ => fabric.answer_performance(now, at, *address, mad, query)?.to_vec(),
        };
        let done = self.busy_until.entry((at.node, class.is_smp())).or_default();
        *done = now.max(*done) + service_time;
        Some((*done, reply))
    }
}

fn reply<const N: usize>(request: &Mad, answer: Answer<N>) -> Mad {
    match answer {
        Ok(attribute) => emit_reply(request, Status::Ok, &attribute),
        Err(status) => emit_reply(request, status, &[]),
    }
}

impl Fabric {
    /// Whether a request with this address reaches the port's agents on queue pair 1.
    fn listens(&self, at: SimPort, address: Address) -> bool {
        address.queue_pair == 1 && address.service_level == self.port(at).service_level
    }

    /// The subnet management agent.
    fn answer_smp(&mut self, local: SimPort, at: SimPort, attribute: SmpAttribute) -> Answer<64> {
        let manager = self.subnet(local).manager;
        let node = self.node(at.node);
        let device = &node.device;
        let asked = |PortNumber(number)| match number {
            0 => Ok(self.lid_port(at)),
            _ if number <= device.port_count => Ok(at.node.port(number)),
            _ => Err(Status::BAD_FIELD),
        };
        match attribute {
            SmpAttribute::NodeDescription => {
                Ok(std::array::from_fn(|index| node.description.get(index).copied().unwrap_or(0)))
            }
            SmpAttribute::NodeInfo => Ok(self.node_info(at).emit()),
            SmpAttribute::SwitchInfo if node.is_switch() => Ok(SwitchInfo {
                enhanced_port0: device.enhanced_port0,
                highest_lid: Lid(self.last_lid),
            }
            .emit()),
            SmpAttribute::ForwardingTable(block) if node.is_switch() => {
                Ok(self.forwarding_table(at.node, block))
            }
            SmpAttribute::AdaptiveRoutingInfo if let Some(is_on) = node.routes_adaptively => {
                Ok(std::array::from_fn(|index| u8::from(is_on && index == 3)))
            }
            SmpAttribute::PrivateTableInfo if node.routes_adaptively.is_some() => Ok([0; _]),
            SmpAttribute::SmInfo if node.manages => {
                let state = if manager == Some(self.lid_port(at)) {
                    ManagerState::Master
                } else {
                    ManagerState::Standby
                };
                Ok(SmInfo {
                    guid: self.port_guid(at),
                    priority: 0,
                    state: node.manager_state.unwrap_or(state),
                }
                .emit())
            }
            // Some ports hide their extended speeds unless the request sets SMSupportsExtendedSpeeds.
            SmpAttribute::PortInfo(number) => {
                let mut info = self.port_info(asked(number)?, manager);
                info.speeds[1..].fill(Default::default());
                Ok(info.emit())
            }
            SmpAttribute::PortInfoWithSpeeds(number)
                if device.port_capabilities().has_extended_speeds() =>
            {
                Ok(self.port_info(asked(number)?, manager).emit())
            }
            SmpAttribute::PortInfoExtended(number)
                if device.port_capabilities().has_port_info_extended() =>
            {
                asked(number).map(|_| PortInfoExtended { fec_mode: device.fec_mode }.emit())
            }
            SmpAttribute::MellanoxPortInfo(number)
                if MellanoxPortInfo::is_offered(device.vendor_id, device.device_id) =>
            {
                Ok(MellanoxPortInfo::of_link(&self.port(asked(number)?).link).emit())
            }
            _ => Err(Status::UNSUPPORTED),
        }
    }

    fn node_info(&self, at: SimPort) -> NodeInfo {
        let node = self.node(at.node);
        NodeInfo {
            kind: node.device.kind,
            port_count: node.device.port_count,
            system_guid: node.system_guid,
            guid: node.guid,
            port_guid: self.port_guid(at),
            device_id: node.device.device_id,
            vendor_id: node.device.vendor_id,
            local_port: PortNumber(at.port),
        }
    }

    fn port_info(&self, end: SimPort, manager: Option<SimPort>) -> PortInfo {
        let port = self.port(end);
        let mut info =
            PortInfo { mtu: port.mtu, virtual_lanes: 3, ..PortInfo::of_link(&port.link) };
        if info.speeds[0].active == 0 {
            info.speeds[0].active = QDR;
        }
        if self.lid_port(end) != end {
            return info;
        }
        let (manager, node) = (manager.map(|manager| self.port(manager)), self.node(end.node));
        let mut capabilities = node.device.port_capabilities();
        capabilities.mask |= PortCapabilities::IS_MANAGER * u32::from(node.manages);
        PortInfo {
            gid_prefix: port.prefix.unwrap_or(GID_PREFIX),
            lid: port.lid,
            lmc: port.lmc,
            sm_lid: port.follows.or(manager.map(|manager| manager.lid)).unwrap_or_default(),
            sm_sl: manager.map_or(0, |manager| manager.service_level),
            capabilities,
            ..info
        }
    }

    /// The subnet administrator.
    fn answer_path_query(
        &mut self,
        local: SimPort,
        request: &Mad,
        prefix: u64,
        source: Guid,
    ) -> Vec<u8> {
        let mut members = self.subnet(local).members.clone();
        let known = prefix == GID_PREFIX && members.iter().any(|&it| self.port_guid(it) == source);
        members.retain(|_| known);
        let status = if known { Status::Ok } else { INVALID_GID };
        let paths = members.iter().map(|&end| (self.port(end).lid, self.port(end).service_level));
        emit_path_table(&emit_reply(request, status, &[]), paths)
    }

    /// The performance agent.
    fn answer_performance(
        &mut self,
        now: Duration,
        at: SimPort,
        address: Address,
        request: &Mad,
        query: Query,
    ) -> Option<Mad> {
        let node = self.node(at.node);
        let (device, redirect) = (node.device, node.redirect);
        let info =
            ClassPortInfo { capabilities: device.capabilities, redirect: Default::default() };
        let Address { lid, queue_pair, service_level } = address;
        let redirected = redirect.is_some_and(|to| {
            (to.lid, to.queue_pair, to.service_level) == (lid, queue_pair, service_level)
        });
        if !redirected && !self.listens(at, address) {
            return None;
        }
        if let Some(redirect) = redirect.filter(|_| !redirected) {
            let info = ClassPortInfo { redirect, ..info };
            return Some(emit_reply(request, Status::Redirect, &info.emit()));
        }
        let answer = match query {
            Query::Get(attribute, port) => {
                self.select(now, at, port).and_then(|end| self.read(end, attribute))
            }
            Query::Clear(attribute, port, counters) => self.select(now, at, port).and_then(|end| {
                self.offers(end, attribute).then_some(()).ok_or(Status::UNSUPPORTED)?;
                self.meter(end).clear(counters, attribute == CounterAttribute::Extended);
                self.read(end, attribute)
            }),
            Query::SamplesControl(port) => {
                self.select(now, at, port).and_then(|end| match device.tick {
                    Some(tick) => Ok(SamplesControl { tick }.emit(port)),
                    None => self.answer_unsupported(end),
                })
            }
            _ => Ok(info.emit()),
        };
        Some(reply(request, answer))
    }

    /// The port that PortSelect picks, with its counters brought up to date.
    fn select(
        &mut self,
        now: Duration,
        at: SimPort,
        PortNumber(port): PortNumber,
    ) -> Result<SimPort, Status> {
        let node = self.node(at.node);
        let own_ports = u8::from(!node.device.enhanced_port0)..=node.device.port_count;
        let end = match node.is_switch() {
            true if own_ports.contains(&port) => at.node.port(port),
            false if port == at.port || node.device.has_mlx5_quirks => at,
            _ => return Err(Status::BAD_FIELD),
        };
        let stale = now.as_nanos().checked_rem(self.counter_refresh.as_nanos()).unwrap_or(0);
        self.meter(end).update(now - Duration::from_nanos(stale as u64));
        Ok(end)
    }

    pub fn offers(&self, end: SimPort, attribute: CounterAttribute) -> bool {
        let device = &self.node(end.node).device;
        match attribute {
            CounterAttribute::Narrow => true,
            CounterAttribute::Extended => device.capabilities.has_extended(),
            CounterAttribute::ReceiveDetails | CounterAttribute::DiscardDetails => device.details,
            CounterAttribute::Fec => device.fec_mode.is_some(),
        }
    }

    fn read(&self, end: SimPort, attribute: CounterAttribute) -> Answer<192> {
        if !self.offers(end, attribute) {
            return self.answer_unsupported(end);
        }
        let (device, meter) = (&self.node(end.node).device, &self.port(end).meter);
        let value = |counter: Counter| match attribute {
            CounterAttribute::Extended => meter.wide[counter as usize],
            _ if device.has_mlx5_quirks && counter.group() == Group::Traffic => 0,
            _ => meter.narrow[counter as usize],
        };
        let port = PortNumber(if device.has_mlx5_quirks { 0 } else { end.port });
        let layout = PortInfoExtended { fec_mode: device.fec_mode }.fec_layout();
        let layout = layout.unwrap_or(FecLayout::ReedSolomon);
        Ok(emit_counters(attribute, port, device.capabilities, layout, value))
    }

    /// The answer for an attribute that a device does not have.
    fn answer_unsupported(&self, end: SimPort) -> Answer<192> {
        match self.node(end.node).device.has_mlx5_quirks {
            true => self.read(end, CounterAttribute::Narrow),
            false => Err(Status::UNSUPPORTED),
        }
    }
}
