//! Findings about the subnet managers.

use super::{Checked, Finding, Kind, Severity};
use crate::model::text::first_few;
use crate::model::units::utc;
use crate::model::{Basis, Manager, ManagerState, PortId, Topic};
use crate::state::State;

pub fn findings(state: &State, checked: &Checked) -> Vec<Finding> {
    let finding = |severity, topic, ends: &[PortId], summary, [cause, action]: [&str; 2]| Finding {
        topic,
        summary,
        cause: cause.into(),
        action: action.into(),
        ..Finding::new(severity, Kind::SubnetManager, ends.into())
    };
    let names = |ports: &[PortId]| {
        first_few(&Vec::from_iter(ports.iter().map(|it| checked.node_name(it.node))))
    };
    let (scan, mut findings) = (&state.scan, Vec::new());
    // A subnet goes on carrying data without its manager, but cannot route round the next fault.
    if scan.manager == Manager::Missing {
        let summary = "no subnet manager answers, so a link that goes down will not come back";
        let advice = [
            "The subnet manager has stopped or hung, or its host is cut off.",
            "Start the subnet manager; sminfo shows whether one runs.",
        ];
        findings.push(finding(Severity::Warning, None, &[], summary.into(), advice));
    }
    let rivals = scan.rival_masters();
    if !rivals.is_empty() {
        let ports = Vec::from_iter(rivals.iter().map(|it| it.port));
        let summary =
            format!("{} subnet managers are master at once: {}", ports.len(), names(&ports));
        let advice = [
            "They ignore each other, as managers with different SM keys do, and overwrite each other's routes.",
            "Stop the one that should not run, and then have the other sweep the subnet.",
        ];
        let evidence = rivals
            .iter()
            .map(|it| format!("{}: {}, LID {}", checked.label(it.port), it.role(), it.lid));
        findings.push(Finding {
            evidence: evidence.collect(),
            ..finding(Severity::Critical, Some(Topic::TwoMasters), &[], summary, advice)
        });
    }
    for silent in scan.managers.iter().flatten().filter(|it| it.state == ManagerState::Silent) {
        let summary = format!("the subnet manager on {} does not answer", names(&[silent.port]));
        let advice = [
            "Its port says that a manager runs there, so that manager most likely hangs.",
            "Read its log, and restart it.",
        ];
        findings.push(finding(
            Severity::Warning,
            Some(Topic::Hung),
            &[silent.port],
            summary,
            advice,
        ));
    }
    let mut remembered = Vec::new();
    if let Some(change) = &state.managers.change {
        let summary = format!(
            "the master subnet manager moved from {} to {} by {}",
            names(&change.from),
            names(&change.to),
            utc(change.at)
        );
        let advice = [
            "The old master stopped or was cut off, or a manager with a higher priority was started.",
            "If the new master is meant, use --accept subnet-manager. Otherwise stop it, and look at the old one.",
        ];
        remembered.push(finding(
            Severity::Warning,
            Some(Topic::NewMaster),
            &change.to[..change.to.len().min(1)],
            summary,
            advice,
        ));
    }
    for standby in state.managers.standbys.iter().filter(|it| it.missed_since.is_some()) {
        let summary = format!("the standby subnet manager on {} has gone", names(&[standby.port]));
        let advice = [
            "It has stopped, or its host is down. It can no longer take over.",
            "Start it again. If it was meant to go, use --accept subnet-manager.",
        ];
        remembered.push(finding(
            Severity::Warning,
            Some(Topic::Standby),
            &[standby.port],
            summary,
            advice,
        ));
    }
    findings.extend(remembered.into_iter().map(|it| Finding { basis: Basis::Identity, ..it }));
    findings
}
