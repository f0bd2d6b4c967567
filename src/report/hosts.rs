//! The hosts to drain, as one host list.

use std::io::{self, Write};

use crate::model::hostlist;
use crate::model::text::first_few;
use crate::view::View;
use crate::view::fitness::{self, Host};

/// The line is empty if every host is fit.
pub fn render(view: &View, out: &mut dyn Write) -> io::Result<()> {
    let names = Vec::from_iter(unfit(view).filter_map(|host| host.name));
    writeln!(out, "{}", hostlist::fold(&names))
}

/// A warning about the adapters that have a finding, but are missing from the list because their
/// names give no host.
pub fn unnamed(view: &View) -> Option<String> {
    let adapters = unfit(view).filter(|host| host.name.is_none()).flat_map(|host| host.adapters);
    let names = Vec::from_iter(adapters.map(|guid| view.node_name(guid)));
    (!names.is_empty()).then(|| {
        format!("these adapters have findings, but their names give no host: {}", first_few(&names))
    })
}

fn unfit(view: &View) -> impl Iterator<Item = Host<'_>> {
    let hosts = fitness::hosts(
        &view.state,
        |guid| view.node(guid),
        view.standing(),
        view.policy.fail_on,
        !view.state.is_kept,
    );
    hosts.into_iter().filter(|host| !host.faults.is_empty())
}
