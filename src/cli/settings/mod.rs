//! Turns flags and the files that they name into what the library takes.

mod fabric;
mod local;

use std::path::Path;

use anyhow::{Result, ensure};

pub use fabric::Fabric;
pub use local::Local;

use super::dialect::Dialect;
use super::flags::{AlertFlag, PolicyFlags};
use crate::pipeline::{Pipeline, Unstated};

use crate::view::Alert;

pub fn pipeline(
    policy: &PolicyFlags,
    names: Option<&Path>,
    dialect: &dyn Dialect,
) -> Result<Pipeline> {
    let mut pipeline = Pipeline::new(dialect.policy(policy)?, dialect.names(names)?);
    pipeline.lists_only_ports = dialect.lists_only_ports();
    pipeline.has_site_limits = policy.site_limits;
    // The report of `ibqueryerrors` uses only its own files and flags, and inherits nothing from the memory.
    if !pipeline.lists_only_ports {
        pipeline.unstated = Unstated {
            limits: policy.threshold_file.is_none().then_some(policy.threshold.len()),
            suppressed: policy.suppressed.0.is_empty(),
            ignore: policy.ignore.is_none(),
            expected: policy.expect.is_none(),
        };
    }
    Ok(pipeline)
}

/// Resolves `--alert`, which needs a memory and cannot be used as `ibqueryerrors`.
pub fn alert(flag: &AlertFlag, has_earlier: bool, dialect: &dyn Dialect) -> Result<Alert> {
    ensure!(
        flag.alert.is_none() || !dialect.lists_only_ports(),
        "--alert cannot be used as ibqueryerrors, whose report has no open findings"
    );
    ensure!(
        flag.alert.is_none() || has_earlier,
        "this --alert needs a memory; add --since FILE or --state DIR"
    );
    Ok(flag.alert.unwrap_or_default())
}
