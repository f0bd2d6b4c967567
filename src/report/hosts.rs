//! The hosts to drain, as one host list.

use std::io::{self, Write};

use crate::check::{Checked, Finding};
use crate::model::hostlist;
use crate::model::text::first_few;

/// The line is empty if no host has a finding.
pub fn render(checked: &Checked, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", hostlist::fold(&checked.hosts(failing(checked))))
}

/// A warning about the adapters that have a finding, but are missing from the list because their
/// names give no host.
pub fn unnamed(checked: &Checked) -> Option<String> {
    let nodes = failing(checked).flat_map(|it| &it.ends).filter_map(|end| checked.node(end.node));
    let adapters = nodes.filter(|node| !node.is_switch() && !node.is_aggregation_node());
    let unnamed = adapters.filter(|node| node.host_name().is_none());
    let names = std::collections::BTreeSet::from_iter(unnamed.map(|it| checked.node_name(it.guid)));
    let names = Vec::from_iter(names);
    (!names.is_empty()).then(|| {
        format!("these adapters have findings, but their names give no host: {}", first_few(&names))
    })
}

fn failing(checked: &Checked) -> impl Iterator<Item = &Finding> {
    checked.standing().filter(|it| it.severity >= checked.policy.fail_on && it.closed.is_none())
}
