//! Gives a store a long, noisy past, for the benchmark.

use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::prune::{DAY, HOUR, prune};
use super::{Location, Store};
use crate::model::{CableId, Counter, Severity};
use crate::view::events::Rise;

/// Adds so many days before the last scan, in which every hundredth port counts errors in every
/// 30-second round. Where the record keeps only sums, a round stands for a whole hour.
pub fn add_noisy_days(directory: &Path, days: i64) -> Result<()> {
    let location = Location { directory: directory.to_owned(), is_default: false };
    let (_, state) = Store::read(&location)?;
    let (mut store, mut random) = (Store::open(&location)?, fastrand::Rng::with_seed(1));
    let ports =
        state.fabric.all_ports().filter_map(|(node, it)| Some([node.port_id(it), it.peer?]));
    let noisy = Vec::from_iter(ports.step_by(100));
    let now = state.now().as_second();
    // The first scan has noted that there was nothing to prune.
    store.connection.execute("DELETE FROM pruned", [])?;
    for hour in (now - days * DAY..now).step_by(HOUR as usize) {
        let step = if now - hour <= 10 * DAY { 30 } else { HOUR };
        store.save(None, |record| {
            for second in (hour..hour + HOUR).step_by(step as usize) {
                let end = Timestamp::from_second(second)?;
                let start = end - SignedDuration::from_secs(step);
                for &ends in &noisy {
                    let (cable, port, counter) =
                        (CableId::new(ends), ends[0], Counter::SymbolErrors);
                    let (count, severity) =
                        (random.u64(1..200) * step as u64 / 30, Severity::Warning);
                    record.add_rise(
                        &state,
                        &Rise { cable, port, counter, count, start, end, severity },
                    )?;
                }
                record.note_scan(second)?;
            }
            Ok(())
        })?;
        let transaction = store.begin()?;
        prune(&transaction, hour - 2 * DAY)?;
        transaction.commit()?;
    }
    Ok(())
}
