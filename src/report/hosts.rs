//! The hosts to drain, as one host list.

use std::io::{self, Write};
use std::time::Duration;

use crate::model::hostlist;
use crate::model::text::first_few;
use crate::view::View;
use crate::view::fitness::{Fitness, Host, Hosts, Witness};

/// The line is empty if every host is fit.
pub fn render(view: &View, out: &mut dyn Write) -> io::Result<()> {
    let hosts = hosts(view);
    let names = Vec::from_iter(hosts.hosts.iter().filter_map(|host| name_if_unfit(&hosts, host)));
    writeln!(out, "{}", hostlist::fold(&names))
}

/// A notice about the adapters that have a finding but are missing from the list, because their names contain
/// no host name or are shared with another adapter.
pub fn unnamed(view: &View) -> Option<String> {
    let hosts = hosts(view);
    let unlisted = hosts.hosts.iter().filter(|host| name_if_unfit(&hosts, host).is_none());
    let faults = unlisted.flat_map(|host| &host.faults);
    let mut names = Vec::from_iter(faults.map(|fault| view.node_name(fault.adapter)));
    names.dedup();
    (!names.is_empty()).then(|| {
        format!("these adapters have findings, but their names give no host: {}", first_few(&names))
    })
}

fn name_if_unfit(hosts: &Hosts, host: &Host) -> Option<String> {
    let name = host.names.first().filter(|_| !host.faults.is_empty())?;
    let fitness = hosts.judge((name, &[host]), &Witness::default(), (Duration::MAX, hosts.scanned));
    matches!(fitness, Fitness::Unfit(_)).then(|| name.clone())
}

/// The hosts with their faults. Lifetime totals count only if the run has no memory.
fn hosts(view: &View) -> Hosts {
    let cases = view.standing().filter(|case| case.severity >= view.policy.fail_on);
    let cases = cases.filter(|case| !case.is_lifetime || !view.state.is_kept);
    Hosts::new(&view.state, |guid| view.node(guid), cases)
}
