//! The increase rule. `fixtures/diagnosis` has the cases on links, and `pipeline` the long runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::{Baseline, Notes};
use crate::model::Counter::{self, *};
use crate::model::{Capabilities, CounterSet, ReadTime, Reading};

/// A reading at this second, with the narrow and the 64-bit copy of each counter.
fn reading(second: i64, values: &[(Counter, u64, u64)]) -> Arc<Reading> {
    let mut reading =
        Reading::new(Timestamp::from_second(second).unwrap(), Capabilities::default());
    for &(counter, narrow, wide) in values {
        reading.counters.set_copies(counter, [Some(narrow), Some(wide)]);
    }
    reading.into()
}

#[test]
fn each_copy_rises_apart() {
    for (old, new, rise, reset) in [
        ((65535, 100), (65535, 112), 12, false),
        ((10, 5000), (17, 5000), 7, false),
        ((500, 500), (3, 503), 3, true),
        ((4, 0), (6, u64::MAX - 39), 2, false),
        ((0, u64::MAX - 39), (0, 5), 5, true),
        // A burst came between the two reads of the old reading, which has shown it already.
        ((0, 500), (500, 500), 0, false),
        ((0, 500), (507, 507), 7, false),
    ] {
        let baseline = Baseline::new(reading(0, &[(SymbolErrors, old.0, old.1)]));
        let increase = baseline.increase(&reading(1, &[(SymbolErrors, new.0, new.1)]), false);
        assert_eq!(increase.get(SymbolErrors), Some(rise), "{old:?} to {new:?}");
        assert_eq!(increase.reset.contains(SymbolErrors), reset, "{old:?} to {new:?}");
    }
}

#[test]
fn a_recorded_or_intended_clear_counts_from_zero_even_at_the_old_value() {
    let noted = |notes| Baseline::with_notes(reading(0, &[(SymbolErrors, 5000, 5000)]), notes);
    let cleared = noted(Notes { cleared: CounterSet::ERRORS, ..Notes::NONE });
    let intended = noted(Notes { maybe_cleared: CounterSet::ERRORS, ..Notes::NONE });
    for (baseline, is_uncertain) in [(cleared, false), (intended, true)] {
        assert_eq!(baseline.increase(&baseline.reading, false).get(SymbolErrors), Some(0));
        let increase = baseline.increase(&reading(1, &[(SymbolErrors, 5000, 5000)]), false);
        assert_eq!((increase.get(SymbolErrors), increase.reset), (Some(5000), CounterSet::EMPTY));
        assert_eq!(increase.uncertain.contains(SymbolErrors), is_uncertain);
    }
}

#[test]
fn after_a_restart_every_counter_counts_from_zero() {
    let baseline = Baseline::new(reading(0, &[(SymbolErrors, 5000, 5000), (TransmitData, 0, 900)]));
    for (errors, words, far_end_went_down, rise) in [
        (5200, 10, false, 5200),
        (5000, 10, true, 5000),
        // Only the traffic was cleared.
        (5000, 10, false, 0),
        (5200, 901, true, 200),
    ] {
        let new = reading(1, &[(SymbolErrors, errors, errors), (TransmitData, 0, words)]);
        assert_eq!(baseline.increase(&new, far_end_went_down).get(SymbolErrors), Some(rise));
    }
}

#[test]
fn traffic_that_decreased_after_an_unfinished_clear_may_be_a_restart() {
    let old = reading(0, &[(SymbolErrors, 885, 885), (TransmitData, 0, 3026)]);
    let baseline =
        Baseline::with_notes(old, Notes { maybe_cleared: CounterSet::TRAFFIC, ..Notes::NONE });
    for (errors, words, rise) in [(1166, 1583, 1166), (1166, 4000, 281), (885, 1583, 0)] {
        let new = reading(1, &[(SymbolErrors, errors, errors), (TransmitData, 0, words)]);
        assert_eq!(baseline.increase(&new, false).get(SymbolErrors), Some(rise));
    }
}

#[test]
fn one_error_counter_that_decreased_casts_doubt_on_those_that_rose() {
    let values = |symbols, received| {
        [(SymbolErrors, symbols, symbols), (ReceiveErrors, received, received), (LinkDowned, 4, 4)]
    };
    let increase =
        Baseline::new(reading(0, &values(900, 10))).increase(&reading(1, &values(0, 17)), false);
    assert_eq!(Vec::from_iter(increase.risen(CounterSet::ALL)), [(ReceiveErrors, 17)]);
    assert_eq!(increase.uncertain, CounterSet::of(&[ReceiveErrors]));
}

#[test]
fn a_counter_that_one_run_did_not_read_keeps_its_baseline() {
    let first = Baseline::new(reading(0, &[(SymbolErrors, 0, 0), (HeadOfQueueDiscards, 9000, 0)]));
    let without = reading(1, &[(SymbolErrors, 0, 0)]);
    let second = first.followed_by(&without, &first.increase(&without, false));
    let increase = second.increase(&reading(2, &[(HeadOfQueueDiscards, 9002, 0)]), false);
    assert_eq!(increase.get(HeadOfQueueDiscards), Some(2));
}

#[test]
fn a_step_of_the_wall_clock_does_not_change_a_span() {
    let (wall, now) = (Timestamp::UNIX_EPOCH, Instant::now());
    let at = |wall, monotonic| {
        Reading::new(ReadTime { wall, monotonic: Some(monotonic) }, Capabilities::default())
    };
    let later = at(wall + SignedDuration::from_mins(15), now + Duration::from_secs(2));
    assert_eq!(
        Baseline::new(at(wall, now).into()).increase(&later, false).span,
        Duration::from_secs(2)
    );
}
