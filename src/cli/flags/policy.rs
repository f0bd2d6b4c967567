//! What counts as wrong: limits, suppressed counters, known problems and the expected topology.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::PolicyFlags;
use crate::check::{Expected, Policy, Threshold};
use crate::cli::console;
use crate::config::ignore;
use crate::config::thresholds;
use crate::import::{self, Expectation};
use crate::model::{Counter, CounterSet};

/// The limits, the known problems and `--fail-on`. `limits` are those of the threshold file.
pub fn policy(flags: &PolicyFlags, mut limits: Vec<Threshold>) -> Result<Policy> {
    for text in &flags.threshold {
        limits.push(thresholds::parse_assignment(text).map_err(|why| bad_threshold(text, &why))?);
    }
    let ignore = flags.ignore.as_deref().map(ignore::load).transpose()?.unwrap_or_default();
    Ok(Policy { limits, ignore, fail_on: flags.fail_on, ..Policy::default() })
}

pub fn expected(flags: &PolicyFlags) -> Result<Option<Expected>> {
    let Some(path) = &flags.expect else { return Ok(None) };
    Ok(Some(match import::load_expectation(path)? {
        Expectation::Plan(plan) => Expected::Plan(plan.into()),
        Expectation::Scan(saved) => {
            if let Some(warning) = &saved.passed_over {
                console::warn(warning);
            }
            Expected::of_scan(&saved.state.fabric)
        }
    }))
}

fn bad_threshold(text: &str, why: &str) -> anyhow::Error {
    // `ibqueryerrors --threshold FILE` is a common abbreviation.
    let is_file = Path::new(text).is_file();
    anyhow!(
        "--threshold: {why}{}",
        if is_file { "\nFor a file, use --threshold-file." } else { "" }
    )
}

pub fn suppressed(flags: &PolicyFlags) -> Result<CounterSet> {
    let counters: Result<CounterSet, _> = flags.suppressed_names().map(suppressible).collect();
    Ok(counters.map_err(|why| anyhow!("-s: {why}"))? & CounterSet::JUDGED)
}

/// Traffic counters are accepted too, though suppressing them hides nothing.
pub fn suppressible(name: &str) -> Result<Counter, String> {
    Counter::from_name(name.trim()).map_or_else(|| thresholds::parse_counter(name.trim()), Ok)
}
