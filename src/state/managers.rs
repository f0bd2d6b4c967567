//! What is remembered of the subnet managers: who was master, and who stood by.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DAY, RETENTION, State};
use crate::model::{Finding, ManagerState, Port, PortId, Scan, SubnetManager, Topic};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Managers {
    /// The master of each subnet. While a subnet has two, it is the earlier one.
    pub masters: Vec<PortId>,
    /// The last change of master, for a day.
    pub change: Option<MasterChange>,
    /// Every manager that has been seen as a standby, and is one still or is missed.
    pub standbys: Vec<Standby>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MasterChange {
    pub at: Timestamp,
    pub from: Vec<PortId>,
    pub to: Vec<PortId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standby {
    pub port: PortId,
    pub missed_since: Option<Timestamp>,
}

/// A scan that did not ask the managers still knows whom its local ports follow.
fn masters_of(scan: &Scan) -> Vec<PortId> {
    match &scan.managers {
        Some(managers) => managers.iter().filter(|it| it.is_master()).map(|it| it.port).collect(),
        None => (0..=u8::MAX)
            .zip(&scan.origins)
            .filter_map(|(subnet, origin)| {
                let mut ports = scan.addressed_ports().filter(|_| origin.sm_lid.is_unicast());
                Some(ports.find(|(_, port)| (port.subnet, port.lid) == (subnet, origin.sm_lid))?.0)
            })
            .collect(),
    }
}

impl State {
    pub(super) fn observe_managers(&mut self, last_scan: &Scan) {
        let (scan, now, settled) = (&*self.scan, self.now(), self.clock.settled);
        let Managers { masters, change, standbys } = &mut self.managers;
        if masters.is_empty() {
            *masters = masters_of(last_scan);
        }
        // The planes of an adapter share one manager, so masters go by their node.
        let but = |all: &[PortId], others: &[PortId]| {
            Vec::from_iter(
                all.iter().copied().filter(|it| !others.iter().any(|other| other.node == it.node)),
            )
        };
        let present = masters_of(scan);
        let (from, to) = (but(masters, &present), but(&present, masters));
        if scan.rival_masters().is_empty() && !to.is_empty() {
            *masters = [but(masters, &from), to.clone()].concat();
            *change =
                (!from.is_empty()).then_some(MasterChange { at: now, from, to }).or(change.take());
        }
        change.take_if(|it| now.duration_since(it.at).abs() >= DAY);

        let Some(listed) = &scan.managers else { return };
        let find = |port: PortId| listed.iter().find(|it| it.port == port);
        standbys.retain(|it| {
            !find(it.port).is_some_and(SubnetManager::is_master)
                && it.missed_since.is_none_or(|since| settled.duration_since(since) < RETENTION)
        });
        let may_tell = |port: PortId| {
            let is_elsewhere = self.cut_off.contains(&port.node)
                || self.fabric.node(port.node).is_some() && scan.node(port.node).is_none();
            scan.addressed(port).is_some() || scan.found_all_nodes() && !is_elsewhere
        };
        for Standby { port, missed_since } in standbys.iter_mut() {
            *missed_since = match find(*port) {
                Some(_) => None,
                None => missed_since.or(may_tell(*port).then_some(now)),
            };
        }
        for new in listed.iter().filter(|it| it.state == ManagerState::Standby) {
            if !standbys.iter().any(|it| it.port == new.port) {
                standbys.push(Standby { port: new.port, missed_since: None });
            }
        }
    }

    /// Takes the change of master, or the loss of a standby, that a finding tells of as meant.
    pub(super) fn accept_managers(&mut self, finding: &Finding) {
        self.managers.change.take_if(|_| finding.topic == Some(Topic::NewMaster));
        let is_meant =
            |it: &Standby| finding.topic == Some(Topic::Standby) && finding.ends == [it.port];
        self.managers.standbys.retain(|it| !is_meant(it));
    }
}

impl Managers {
    /// What the managers of `fabric` would say if nothing had changed. `None` if none is known.
    pub(super) fn as_listed(&self, fabric: &Scan) -> Option<Vec<SubnetManager>> {
        let standbys = self.standbys.iter().filter(|it| it.missed_since.is_none());
        let masters = self.masters.iter().map(|&port| (port, ManagerState::Master));
        let all = masters.chain(standbys.map(|it| (it.port, ManagerState::Standby)));
        let mut all = Vec::from_iter(all.filter_map(|(port, state)| {
            let Port { guid, lid, subnet, .. } = *fabric.addressed(port)?;
            Some(SubnetManager { port, guid, lid, subnet, state, priority: None })
        }));
        all.sort_by_key(|it| (it.subnet, it.port));
        Some(all).filter(|all| !all.is_empty())
    }
}
