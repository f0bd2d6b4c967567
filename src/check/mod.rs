//! The rules: what the facts of a state say is wrong, under one policy. Nothing here changes the state.
//!
//! `rules` diagnoses each cable, `topology` the links that are missing or unexpected, and
//! `judgement` turns all that into evidence for or against each case.

mod asymmetry;
mod cable;
pub mod chassis;
mod checked;
mod counted;
mod evidence;
mod firmware;
mod gauges;
mod ignore;
mod judgement;
mod late;
mod limits;
mod managers;
mod names;
mod plan;
mod port;
mod renamed;
mod restarts;
mod routes;
mod rules;
mod settings;
mod suspect;
#[cfg(test)]
pub mod tests;
mod topology;
mod trend;

pub use checked::Checked;
pub use evidence::{link_text, value_text};
pub use gauges::TEXTS as PHYSICAL_TEXTS;
pub use judgement::{Judgement, worst_first};
pub use names::Nodes;
pub use plan::{Lookup, PlanCount};
pub use port::CheckedPort;
pub use routes::text as route_fault_text;

pub use crate::model::{
    Expected, Finding, IgnoreRule, Kind, Limit, Limited, LinkClass, Policy, Severity, Threshold,
};
