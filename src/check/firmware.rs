//! Findings about nodes whose firmware differs from that of their kind.

use std::collections::BTreeMap;

use super::{Checked, Finding, Kind, Severity};

pub fn findings(checked: &Checked) -> Vec<Finding> {
    let mut by_psid = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    let mut findings = Vec::new();
    for node in &checked.scan.nodes {
        let Some(firmware) = node.firmware.as_deref() else { continue };
        // A finding needs a port. A known problem of one cable must not hide that of its node.
        let linked = node.ports_in_scope().filter(|port| port.peer.is_some());
        let mut linked = linked.map(|port| checked.view((node, port))).peekable();
        let Some(&first) = linked.peek() else { continue };
        let port = linked.find(|&port| checked.known_problem(port).is_none()).unwrap_or(first);

        by_psid.entry(&firmware.psid).or_default().entry(&firmware.version).or_default().push(port);
    }
    for (psid, versions) in by_psid.into_iter().filter(|(psid, _)| !psid.is_empty()) {
        let all: usize = versions.values().map(Vec::len).sum();
        // In the middle of an update, neither version is the odd one.
        let Some((usual, most)) = versions.iter().find(|(_, ports)| 3 * ports.len() >= 2 * all)
        else {
            continue;
        };
        for (version, ports) in versions.iter().filter(|(version, _)| *version != usual) {
            findings.extend(ports.iter().map(|port| Finding {
                summary: format!(
                    "has firmware {version}; {} of {all} devices with PSID {psid} have {usual}",
                    most.len()
                ),
                cause: "It missed an update, or was replaced since.".into(),
                action: "Bring it to the same firmware as the others.".into(),
                ..Finding::new(Severity::Info, Kind::FirmwareMix, vec![port.id()])
            }));
        }
    }
    findings.iter_mut().for_each(|it| it.ignored_because = checked.reason_to_ignore(it));
    findings
}
