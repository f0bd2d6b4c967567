//! Findings on adapters whose descriptions name another host than the one that they belong to.

use super::{Checked, Finding, Kind, Severity};
use crate::model::{Basis, Node};

pub fn findings(checked: &Checked) -> impl Iterator<Item = Finding> {
    checked.scan.nodes.iter().filter_map(|node| finding(checked, node))
}

fn finding(checked: &Checked, node: &Node) -> Option<Finding> {
    let host = node.claimed_host()?;
    let port = node.ports.iter().find(|port| port.peer.is_some())?;
    let ends = [node.port_id(port)].into_iter().chain(port.peer).collect();
    let description = node.description.text();
    let cause = match node.kept_name.as_deref() {
        Some("") => format!("Another node has that name. Nothing here counts against {host}."),
        _ => format!("Its host was renamed, or poses as {host}. It keeps its old name meanwhile."),
    };
    let finding = Finding {
        summary: format!("the adapter {} now describes itself as '{description}'", node.guid),
        cause,
        action: "If the new name is right, accept this finding. Otherwise look at the host.".into(),
        basis: Basis::Identity,
        ..Finding::new(Severity::Warning, Kind::Renamed, ends)
    };
    Some(Finding { ignored_because: checked.reason_to_ignore(&finding), ..finding })
}
