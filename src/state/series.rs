//! Takes a daily sample of each port's error rates, light and temperature.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::{State, Tally};
use crate::model::{
    CounterSet, ErrorStage, GaugeSource, Measure, ModuleMonitor, Port, PortId, Sample,
};

/// The days that a trend is taken over. The store's record keeps older samples.
const DAYS: i32 = 14;
/// Rates over less time than this vary too much, so the sample waits for a later scan.
const SHORTEST_DAY: SignedDuration = SignedDuration::from_hours(12);

pub type AllSeries = FxHashMap<PortId, Series>;

/// The samples of one port, oldest first, and what the next one starts from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub samples: Vec<Sample>,
    pub since: Timestamp,
    /// For the standard counters, the errors since then. For the physical layer, what the device
    /// had counted by then: bits, and raw, effective and symbol errors.
    pub counts: [u64; 4],
}

impl Series {
    /// The seconds that the next sample is over, if it is due.
    fn due(&self, now: Timestamp) -> Option<f64> {
        let time = now.duration_since(self.since);
        let is_new_day = self.samples.last().is_none_or(|last| last.day < Sample::day_of(now));
        (is_new_day && time >= SHORTEST_DAY).then(|| time.as_secs_f64())
    }

    fn add(&mut self, now: Timestamp, sample: Sample, counts: [u64; 4]) {
        self.samples.retain(|it| (1..DAYS).contains(&sample.day.saturating_sub(it.day)));
        self.samples.reserve_exact(1);
        self.samples.push(sample);
        (self.since, self.counts) = (now, counts);
    }
}

impl State {
    /// The samples of the physical layer that the last scan has taken.
    pub fn new_samples(&self) -> impl Iterator<Item = (PortId, &Sample)> {
        let new = self.phy_series.iter().filter(|(_, series)| series.since == self.now());
        new.filter_map(|(&id, series)| Some((id, series.samples.last()?)))
    }

    /// Only ports that count errors have such a series.
    pub(super) fn sample_errors<'a>(&mut self, tallies: impl Iterator<Item = (PortId, &'a Tally)>) {
        let now = self.now();
        let mut all = Arc::unwrap_or_clone(std::mem::take(&mut self.error_series));
        for (id, tally) in tallies {
            // One wrong bit may show in several counters.
            let errors = tally.counts.only(CounterSet::BIT_ERRORS).iter().map(|it| it.1).max();
            let Some(errors) = errors else { continue };
            let since = now.checked_sub(tally.span).unwrap_or(now);
            let series = all.entry(id).or_insert_with(|| Series { since, ..Series::default() });
            series.counts[0] = series.counts[0].saturating_add(errors);
        }
        all.retain(|&id, series| {
            let rate = self.fabric.port(id).and_then(|(_, port)| port.link.data_bits_per_second());
            let due = series.due(now).zip(rate).filter(|_| self.read_at(id) >= Some(now));
            if let Some((seconds, rate)) = due {
                let value = series.counts[0] as f64 / (seconds * rate);
                let sample = Sample::new(now, |it| (it == Measure::CountedBer).then_some(value));
                series.add(now, sample, [0; 4]);
            }
            let has_errors = |it: &Sample| it.get(Measure::CountedBer) > Some(0.0);
            is_current(series, now)
                && (series.counts[0] > 0 || series.samples.iter().any(has_errors))
        });
        self.error_series = all.into();
    }

    pub(super) fn sample_physical(&mut self) {
        let (now, scan) = (self.now(), Arc::clone(&self.scan));
        for (node, port) in scan.all_ports().filter(|(_, port)| port.phy().is_some()) {
            let id = node.port_id(port);
            let series = self.phy_series.get(&id).filter(|series| is_current(series, now));
            let earlier = series.map(|series| series.due(now).map(|time| (time, series.counts)));
            if earlier == Some(None) {
                continue;
            }
            let Some((sample, counts)) = physical_sample(port, now, earlier.flatten()) else {
                continue;
            };
            Arc::make_mut(&mut self.phy_series).entry(id).or_default().add(now, sample, counts);
        }
        if self.phy_series.values().any(|series| !is_current(series, now)) {
            Arc::make_mut(&mut self.phy_series).retain(|_, series| is_current(series, now));
        }
    }
}

/// A series from the future was made with a wrong clock.
fn is_current(series: &Series, now: Timestamp) -> bool {
    (0..=DAYS).contains(&(Sample::day_of(now) - Sample::day_of(series.since)))
}

/// `earlier` has the seconds since the last sample, and the counts of that time.
fn physical_sample(
    port: &Port,
    now: Timestamp,
    earlier: Option<(f64, [u64; 4])>,
) -> Option<(Sample, [u64; 4])> {
    let (phy, stages) = (port.phy()?, [ErrorStage::Raw, ErrorStage::Effective, ErrorStage::Symbol]);
    let [raw, effective, symbol] = stages.map(|stage| phy.errors.count(stage).unwrap_or(0));
    let counts = [phy.errors.bits, raw, effective, symbol];
    // A device counts from zero again after a clear.
    let earlier = earlier.filter(|(_, old)| old.iter().zip(counts).all(|(old, new)| *old <= new));
    let (seconds, old) = earlier.unwrap_or((phy.errors.window.as_secs_f64(), [0; 4]));
    let bits = match counts[0] - old[0] {
        0 => seconds * port.link.data_bits_per_second()?,
        bits => bits as f64,
    };
    let value = |measure| match measure {
        Measure::CountedBer => None,
        Measure::Gauge(gauge) => match gauge.spec().source {
            GaugeSource::Rate(stage) => {
                let count = phy.errors.count(stage).filter(|_| bits > 0.0)?;
                Some((count - old[1 + stage as usize]) as f64 / bits)
            }
            GaugeSource::Module(
                monitor @ (ModuleMonitor::Temperature
                | ModuleMonitor::RxPower
                | ModuleMonitor::TxPower),
            ) => port
                .module()?
                .sensor(monitor)
                .values
                .iter()
                .copied()
                .reduce(f32::min)
                .map(f64::from),
            _ => None,
        },
    };
    Some((Sample::new(now, value), counts))
}
