//! What the shape of a subnet shows: tiers of switches, and shortest paths.

mod paths;
mod tiers;

pub use paths::{hops_from, links_between, shortest_links};
pub use tiers::tiers;
