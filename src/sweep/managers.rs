//! Asks each subnet manager for its state and priority.

use std::collections::BTreeSet;

use super::directed::Directed;
use super::driver::Halt;
use crate::model::{Lid, ManagerState, PortId, SubnetManager};
use crate::wire::{PortInfo, SmInfo, SmpAttribute};

/// Reads SMInfo from every subnet manager of a subnet. `known` are the managers of the last scan, and
/// `followed` is the local port's MasterSMLID.
pub fn read(
    directed: &mut Directed,
    subnet: u8,
    (known, followed): (&[SubnetManager], Lid),
) -> Result<Vec<SubnetManager>, Halt> {
    let scan = directed.scan;
    let ports = || scan.addressed_ports().filter(|(_, port)| port.subnet == subnet);
    // A repeated scan reads no PortInfo from adapters, and so does not see their IsSM bit. A new master is
    // still found, because other ports name it in MasterSMLID.
    let followed =
        BTreeSet::from_iter(ports().map(|(_, port)| port.settings.sm_lid).chain([followed]));
    let candidates = ports().filter(|&(id, port)| match port.settings.is_manager {
        Some(is_manager) => is_manager,
        None => {
            port.lid.is_unicast() && followed.contains(&port.lid)
                || known.iter().any(|it| it.port == id)
        }
    });
    let candidates =
        Vec::from_iter(candidates.map(|(id, _)| id).filter(|&id| directed.reaches(id)));
    let mut managers = ask(directed, &candidates)?;
    if managers.iter().filter(|it| it.is_master()).count() > 1 {
        // In a handover, the new master may say so before the old one has stepped down.
        directed.let_manager_finish()?;
        managers = ask(directed, &candidates)?;
    }
    Ok(managers)
}

fn ask(directed: &mut Directed, ports: &[PortId]) -> Result<Vec<SubnetManager>, Halt> {
    let (scan, questions) =
        (directed.scan, Vec::from_iter(ports.iter().map(|&id| (id, SmpAttribute::SmInfo))));
    let answers =
        Vec::from_iter(ports.iter().copied().zip(directed.answers(&questions, SmInfo::parse)?));
    // Neither a stopped manager nor a hung one answers SMInfo. PortInfo tells them apart: the port of a
    // stopped manager no longer has the IsSM bit.
    let silent = answers.iter().filter(|(_, answer)| answer.is_err());
    let silent = Vec::from_iter(silent.map(|&(id, _)| (id, SmpAttribute::PortInfo(id.port))));
    let mut infos = directed.answers(&silent, PortInfo::parse)?.into_iter();
    let manager = |(id, answer): (PortId, Result<SmInfo, String>)| {
        let (state, priority) = match answer {
            Ok(info) => (info.state, Some(info.priority)),
            Err(_) if infos.next()?.is_ok_and(|it| !it.capabilities.is_manager()) => return None,
            Err(_) => (ManagerState::Silent, None),
        };
        let port = scan.addressed(id)?;
        Some(SubnetManager {
            port: id,
            guid: port.guid,
            lid: port.lid,
            subnet: port.subnet,
            state,
            priority,
        })
    };
    Ok(answers.into_iter().filter_map(manager).collect())
}
