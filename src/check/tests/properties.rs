//! What must hold for any counters, limits and baselines.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::story::Story;
use crate::check::Severity;
use crate::model::{Counter, CounterSet};

fn value() -> impl Strategy<Value = u64> {
    select(&[0, 1, 2, 5, 255, 2000, 65_535, 1 << 32, (1 << 63) - 1, u64::MAX - 39, u64::MAX][..])
}

fn step() -> impl Strategy<Value = String> {
    let port = select(&["leaf1:1", "node1:1", "leaf1:5", "spine1:1", "leaf1:3", "sharp1:1"][..]);
    let judged: Vec<_> = CounterSet::JUDGED.iter().collect();
    prop_oneof![
        16 => (port.clone(), select(Counter::ALL), value(), value())
            .prop_map(|(port, counter, narrow, wide)| format!("{port} {counter}={narrow}/{wide}")),
        4 => (select(judged.clone()), value(), select(&["", "/s", "/d"][..]))
            .prop_map(|(counter, limit, per)| format!("limit {counter}={limit}{per}")),
        1 => select(judged).prop_map(|counter| format!("suppress {counter}")),
        1 => select(&[0, 1, 1_000_000][..]).prop_map(|seconds| format!("later {seconds}")),
        1 => port.prop_map(|port| format!("unread {port}")),
    ]
}

fn story() -> impl Strategy<Value = String> {
    prop::collection::vec(step(), 0..60).prop_map(|steps| steps.join("\n"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn every_exceeded_counter_has_a_finding_and_a_users_limit_a_warning(steps in story()) {
        let checked = Story::of(&steps).check();
        for port in checked.ports() {
            for counter in port.exceeded().iter() {
                let worst = (checked.findings.iter())
                    .filter(|it| it.ends.contains(&port.id()) && it.counters.contains(counter))
                    .map(|it| it.severity)
                    .max();
                let is_own = checked.policy.limited().contains(counter);
                let least = if is_own { Severity::Warning } else { Severity::Info };
                prop_assert!(worst >= Some(least), "{counter} at {:?}", port.id());
            }
        }
    }

    #[test]
    fn suppressed_counters_raise_nothing(steps in story()) {
        let checked = Story::of(&steps).check();
        for finding in &checked.findings {
            prop_assert_eq!(finding.counters & checked.policy.suppressed, CounterSet::EMPTY);
        }
    }

    #[test]
    fn a_checked_scan_gives_the_same_findings_without_its_baseline(steps in story()) {
        let (first, again) = (Story::of(&steps).check(), Story::of(&format!("{steps}\nshow")).check());
        prop_assert_eq!((again.findings, again.span), (first.findings, first.span));
    }
}
