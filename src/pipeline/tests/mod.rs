//! Random months of faults and runs, held against a model that shares no code with the product.
//!
//! `site` plays the fabric and its operators, `model` says what must be known and told, and
//! `frequency` reads the same faults at different intervals.

mod frequency;
mod model;
mod site;

use crate::transport::simulated::testing::for_each_seed;

#[test]
fn no_flag_loses_a_fault_or_invents_one() {
    let checks = std::sync::Mutex::new(site::Checks::default());
    let seeds = for_each_seed(60, |seed| checks.lock().unwrap().add(site::play(seed)));
    let checks = checks.into_inner().unwrap();
    assert!(seeds < 50 || checks.has_all(), "the seeds tried too little: {checks:?}");
}

#[test]
fn the_same_faults_end_with_the_same_severity_however_often_they_are_read() {
    for_each_seed(6, frequency::play);
}
