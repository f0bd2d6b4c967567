//! Findings about what the subnet manager has set at each port: addresses, the MTU and virtual lanes.

use std::collections::BTreeMap;

use super::{Checked, Finding, Kind, Severity};
use crate::model::{Guid, Lid, Node, Port, PortId, PortState, Scan, Settings, Topic};

const AT_MANAGER: &str =
    "Have the subnet manager sweep the subnet, and look for this port in its log.";

/// The ports that have an address of their own, and whose PortInfo this scan has read.
fn addressed(scan: &Scan) -> impl Iterator<Item = (PortId, &Port)> + Clone {
    let is_active =
        |id: PortId, port: &Port| id.port.0 == 0 || port.link.state == PortState::Active;
    scan.addressed_ports().filter(move |&(id, port)| is_active(id, port) && port.lid.is_unicast())
}

/// Whether a scan has read all that a finding of this module rests on.
pub fn is_read(scan: &Scan, finding: &Finding) -> bool {
    let is_read = |&end: &PortId| match finding.topic {
        Some(Topic::LinkSettings) => scan.port(end).is_some_and(|(_, port)| port.settings.mtu > 0),
        _ => scan.addressed(end).is_some_and(|port| port.settings.is_manager.is_some()),
    };
    let is_gone = |end: &PortId| scan.found_all_nodes() && scan.addressed(*end).is_none();
    finding.ends.iter().all(is_read) || finding.ends.iter().any(is_gone)
}

/// `scan` is the last one, since only it has settings that were all read at one time.
pub fn findings(scan: &Scan, checked: &Checked) -> Vec<Finding> {
    let mut findings =
        [overlaps(scan, checked), prefixes(scan), followers(scan, checked), links(scan, checked)]
            .concat();
    findings.iter_mut().for_each(|it| it.ignored_because = checked.reason_to_ignore(it));
    findings
}

fn finding(
    severity: Severity,
    topic: Topic,
    ends: Vec<PortId>,
    summary: String,
    [cause, action]: [&str; 2],
) -> Finding {
    let (cause, action) = (cause.into(), action.into());
    Finding {
        topic: Some(topic),
        summary,
        cause,
        action,
        ..Finding::new(severity, Kind::Configuration, ends)
    }
}

fn overlaps(scan: &Scan, checked: &Checked) -> Vec<Finding> {
    let mut ports =
        Vec::from_iter(addressed(scan).filter(|(_, port)| port.settings.is_manager.is_some()));
    ports.sort_unstable_by_key(|&(id, port)| (port.subnet, port.lid, id));
    let (mut findings, mut widest) = (Vec::new(), None::<(u8, Lid, PortId)>);
    for (id, port) in ports {
        // The planes of one adapter may share an address.
        let other = widest.filter(|&(subnet, last, other)| {
            subnet == port.subnet && last >= port.lid && other.node != id.node
        });
        findings.extend(other.map(|(.., other)| {
            let summary = format!("its LID {} is also one of {}", port.lid, checked.label(other));
            let cause = "Two managers have given out LIDs, two subnets were joined, or one was set by hand. Packets for one port reach the other.";
            finding(Severity::Critical, Topic::Lid, vec![id], summary, [cause, AT_MANAGER])
        }));
        widest = widest.max(port.lids().last().map(|last| (port.subnet, last, id)));
    }
    findings
}

fn prefixes(scan: &Scan) -> Vec<Finding> {
    let ports = addressed(scan).filter(|(_, port)| port.settings.prefix != Guid(0));
    let mut counts = BTreeMap::<_, usize>::new();
    ports
        .clone()
        .for_each(|(_, port)| *counts.entry((port.subnet, port.settings.prefix)).or_default() += 1);
    let differs = |(id, port): (PortId, &Port)| {
        let (&(_, usual), _) = counts
            .range((port.subnet, Guid(0))..=(port.subnet, Guid(u64::MAX)))
            .max_by_key(|it| it.1)?;
        let own = Some(port.settings.prefix).filter(|&own| own != usual)?;
        let summary = format!("its subnet prefix is {own}, and that of most ports {usual}");
        let cause = "A manager with other settings has set it up, or the prefix was changed and this port was missed.";
        Some(finding(Severity::Warning, Topic::Prefix, vec![id], summary, [cause, AT_MANAGER]))
    };
    ports.filter_map(differs).collect()
}

/// While a subnet has no master or two, its ports cannot be expected to agree on one.
fn followers(scan: &Scan, checked: &Checked) -> Vec<Finding> {
    let masters = Vec::from_iter(scan.managers.iter().flatten().filter(|it| it.is_master()));
    let differs = |(id, port): (PortId, &Port)| {
        let mut own = masters.iter().filter(|it| it.subnet == port.subnet);
        let master =
            own.next().filter(|_| own.next().is_none() && port.settings.is_manager.is_some())?;
        let followed = Some(port.settings.sm_lid).filter(|&lid| lid != master.lid)?;
        let summary = format!(
            "it follows a manager at LID {followed}, and the master is {} at LID {}",
            checked.node_name(master.port.node),
            master.lid
        );
        let cause = "The master has not set it up since it took over, so its requests for paths and its traps go elsewhere.";
        Some(finding(Severity::Warning, Topic::OtherMaster, vec![id], summary, [cause, AT_MANAGER]))
    };
    addressed(scan).filter_map(differs).collect()
}

fn links(scan: &Scan, checked: &Checked) -> Vec<Finding> {
    let is_set = |port: &Port| port.link.state == PortState::Active && port.settings.mtu > 0;
    let values = |it: &Settings| (it.mtu, it.virtual_lanes);
    let differs = |(node, port): (&Node, &Port)| {
        let (far_node, far) =
            scan.peer(Some(port).filter(|it| is_set(it))?).filter(|(_, far)| is_set(far))?;
        let ends = [node.port_id(port), far_node.port_id(far)];
        let (near, far) = (port.settings, far.settings);
        if ends[0] > ends[1] || values(&near) == values(&far) {
            return None;
        }
        let what = [
            (near.mtu != far.mtu, "the MTU"),
            (near.virtual_lanes != far.virtual_lanes, "the number of virtual lanes"),
        ];
        let what = Vec::from_iter(what.iter().filter(|it| it.0).map(|it| it.1)).join(" and ");
        let line = |(end, it): (PortId, Settings)| {
            format!("{}: MTU {}, {} virtual lanes", checked.label(end), it.mtu, it.virtual_lanes)
        };
        let cause = "One end was set by hand, or the manager did not finish. Packets that only one end takes are dropped.";
        Some(Finding {
            evidence: ends.into_iter().zip([near, far]).map(line).collect(),
            ..finding(
                Severity::Warning,
                Topic::LinkSettings,
                ends.into(),
                format!("the two ends disagree on {what}"),
                [cause, "Reset the port, so that the subnet manager sets up both ends again."],
            )
        })
    };
    scan.all_ports().filter_map(differs).collect()
}
