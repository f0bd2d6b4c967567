//! What counts as wrong: limits, suppressed counters, known problems and the expected topology.

use std::path::Path;

use anyhow::{Result, anyhow, bail};

use crate::check::{Expected, Policy, Threshold};
use crate::cli::dialect::{Dialect, Native};
use crate::cli::flags::PolicyFlags;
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

/// A link that the reference lacks can never be missed, so its gaps must not pass in silence.
pub fn expected(flags: &PolicyFlags) -> Result<Option<Expected>> {
    let Some(path) = &flags.expect else { return Ok(None) };
    let saved = match import::load_expectation(path)? {
        Expectation::Plan(plan) => return Ok(Some(Expected::Plan(plan.into()))),
        Expectation::Scan(saved) => saved,
    };
    let (scan, path) = (&saved.scan, path.display());
    if scan.links().next().is_none() {
        bail!("--expect: {path} has no links to compare with\nSave a whole scan, and use that.");
    }
    if !scan.found_all_nodes() {
        let gap = if scan.is_partial() {
            "covers only a part of the subnet"
        } else {
            "is an incomplete scan"
        };
        Native.warn(&format!("--expect: {path} {gap}, so a missing link may go unnoticed"));
    }
    saved.passed_over.iter().for_each(|warning| Native.warn(warning));
    Ok(Some(Expected::of_scan(scan)))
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
