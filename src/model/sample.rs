//! One day's values of a port, from which trends follow.

use jiff::Timestamp;

use super::Gauge;

const SECONDS_PER_DAY: i64 = 86_400;

/// What is sampled. Of several lanes, the one with the least light counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The bit error rate that the port's standard counters show.
    CountedBer,
    Gauge(Gauge),
}

impl Measure {
    /// In the order in which a [`Sample`] holds them. The rates come first.
    pub const ALL: [Self; 7] = [
        Self::CountedBer,
        Self::Gauge(Gauge::RawBer),
        Self::Gauge(Gauge::EffectiveBer),
        Self::Gauge(Gauge::SymbolBer),
        Self::Gauge(Gauge::RxPower),
        Self::Gauge(Gauge::TxPower),
        Self::Gauge(Gauge::ModuleTemperature),
    ];

    pub fn is_rate(self) -> bool {
        Self::ALL[..4].contains(&self)
    }

    /// A value on the scale on which it changes steadily, which for a rate is its logarithm.
    pub fn level(self, value: f64) -> f64 {
        if self.is_rate() { value.log10() } else { value }
    }

    /// The value that has this level.
    pub fn value(self, level: f64) -> f64 {
        if self.is_rate() { 10_f64.powf(level) } else { level }
    }
}

/// One day's values of a port. The memory holds weeks of these for every port, so each value takes only two
/// bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Days since 1970, in UTC.
    pub day: i32,
    /// The level of each [`Measure`], in hundredths.
    pub levels: [i16; 7],
}

impl Sample {
    const ABSENT: i16 = i16::MAX;
    /// The level of a rate of 0, whose logarithm is minus infinity.
    const ZERO: i16 = i16::MIN;

    pub fn day_of(time: Timestamp) -> i32 {
        time.as_second().div_euclid(SECONDS_PER_DAY) as i32
    }

    pub fn new(time: Timestamp, value: impl Fn(Measure) -> Option<f64>) -> Self {
        let level = |it| value(it).map(|value| (100.0 * it.level(value)).round() as i16);
        Self {
            day: Self::day_of(time),
            levels: Measure::ALL.map(|it| level(it).unwrap_or(Self::ABSENT)),
        }
    }

    /// The start of its day.
    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(i64::from(self.day) * SECONDS_PER_DAY).unwrap_or_default()
    }

    pub fn get(&self, measure: Measure) -> Option<f64> {
        match self.levels[Measure::ALL.iter().position(|&it| it == measure)?] {
            Self::ABSENT => None,
            Self::ZERO => Some(0.0),
            level => Some(measure.value(f64::from(level) / 100.0)),
        }
    }
}
