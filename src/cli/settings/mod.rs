//! Turns flags and the files that they name into what the library takes.

mod fabric;
mod local;
mod policy;

use anyhow::{Result, ensure};

pub use fabric::Fabric;
pub use local::Local;
pub use policy::{expected, policy, suppressed, suppressible};

use super::dialect::Dialect;
use super::flags::{AlertFlag, PolicyFlags, ScopeFlags};
use crate::check::Alert;
use crate::model::NodeKind;
use crate::pipeline::Pipeline;
use crate::sweep::Scope;

pub fn pipeline(
    policy: &PolicyFlags,
    scope: &ScopeFlags,
    dialect: &dyn Dialect,
) -> Result<Pipeline> {
    let (policy, names) = (dialect.policy(policy)?, dialect.names(scope.node_name_map.as_deref())?);
    Ok(Pipeline::new(policy, names, dialect.reported()))
}

/// `--alert`, which only ibsweep's own status can follow.
pub fn alert(flag: &AlertFlag, has_earlier: bool, dialect: &dyn Dialect) -> Result<Alert> {
    let alert = flag.alert.unwrap_or_default();
    ensure!(
        alert == Alert::Found || dialect.reported().cables,
        "--alert cannot be used as ibqueryerrors, whose report has no open findings"
    );
    ensure!(
        alert == Alert::Found || has_earlier,
        "this --alert needs an earlier scan; add --since FILE"
    );
    Ok(alert)
}

pub fn scope(flags: &ScopeFlags) -> Scope {
    let kinds = [
        (flags.switch, NodeKind::Switch),
        (flags.ca, NodeKind::Adapter),
        (flags.router, NodeKind::Router),
    ];
    Scope {
        kinds: kinds.into_iter().filter_map(|(wanted, kind)| wanted.then_some(kind)).collect(),
        port_guid: flags.port_guid,
        only: flags.only.clone(),
        hosts: flags.hosts.clone(),
        ..Scope::default()
    }
}
