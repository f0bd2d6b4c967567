//! Finds values that change steadily and will soon cross their limit.

use jiff::{SignedDuration, Timestamp};

use super::rules::{ALLOWED_BIT_ERROR_RATE, bit_error_limit};
use super::{Checked, CheckedPort, Finding, Kind, Severity};
use crate::model::{Gauge, GaugeSource, Measure, PortId, Sample, Topic};
use crate::state::{Found, Series, State};

const FEWEST_SAMPLES: usize = 7;
/// A crossing that is further away than this is not reported.
const HORIZON_DAYS: f64 = 14.0;
/// With fewer errors in a day, a rate is mostly chance.
const FEWEST_ERRORS_A_DAY: f64 = 10.0;
/// Each half of the samples must have this share of the whole slope. A single step has none in either.
const LEAST_SHARE_OF_SLOPE: f64 = 0.25;
/// Errors that have grown by this factor deserve a word, even while they are within the limit.
const NOTABLE_GROWTH: f64 = 4.0;

/// A straight line through levels, by day.
#[derive(Clone, Copy, Debug)]
struct Line {
    slope: f64,
    /// Its level on the last day.
    last: f64,
    /// The slope in units of its own standard error.
    certainty: f64,
}

impl Line {
    /// By least squares.
    fn through(points: &[[f64; 2]]) -> Option<Self> {
        let number = points.len() as f64;
        let [day, level] =
            [0, 1].map(|it| points.iter().map(|point| point[it]).sum::<f64>() / number);
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|point| term(point[0] - day, point[1] - level)).sum::<f64>()
        };
        let spread = sum(&|x, _| x * x);
        let slope = sum(&|x, y| x * y) / spread;
        let variance = sum(&|x, y| (y - slope * x).powi(2)) / (number - 2.0);
        let last = level + slope * (points.last()?[0] - day);
        Some(Self { slope, last, certainty: slope / (variance / spread).sqrt() })
    }
}

/// In how many days after the last of these points their line will reach `limit`, if they lie on one.
fn days_on_line(points: &[[f64; 2]], limit: f64) -> Option<f64> {
    let line = Line::through(points)?;
    let halves = [&points[..points.len().div_ceil(2)], &points[points.len() / 2..]];
    let rises =
        |half| Line::through(half).is_some_and(|it| it.slope >= LEAST_SHARE_OF_SLOPE * line.slope);
    // Few points lie on a line by chance more often than many.
    let is_steady =
        line.certainty >= 5.0 + 150.0 / (points.len() - 2) as f64 && halves.into_iter().all(rises);
    is_steady.then(|| ((limit - line.last) / line.slope).max(1.0))
}

/// In how many days after the last of these levels they will reach that of `limit`, if they rise
/// steadily and that is soon. The tests in this file measure its false alarms.
fn days_until(measure: Measure, levels: &[[f64; 2]], limit: f64) -> Option<f64> {
    let (first, last) = (levels.first()?[1], levels.last()?[1]);
    if levels.len() < FEWEST_SAMPLES || last - first < least_change(measure) || last >= limit {
        return None;
    }
    // A rate may grow by a steady factor, or by a steady amount.
    let by_amount = || {
        let values = Vec::from_iter(levels.iter().map(|&[day, level]| [day, measure.value(level)]));
        days_on_line(&values, measure.value(limit))
    };
    days_on_line(levels, limit).or_else(by_amount).filter(|&days| days <= HORIZON_DAYS)
}

/// The least change of a measure's level that is more than a healthy link shows in two weeks.
fn least_change(measure: Measure) -> f64 {
    match measure {
        Measure::Gauge(Gauge::ModuleTemperature) => 6.0,
        _ if measure.is_rate() => 0.8,
        _ => 1.5,
    }
}

/// The limit of a measure at this port, and -1 if it is a lower one.
fn limit_of(measure: Measure, port: &CheckedPort, checked: &Checked) -> Option<(f64, f64)> {
    let Measure::Gauge(gauge) = measure else { return Some((ALLOWED_BIT_ERROR_RATE, 1.0)) };
    match gauge.spec().source {
        GaugeSource::Rate(stage) => Some((bit_error_limit(port, stage, checked)?, 1.0)),
        GaugeSource::Module(monitor) => {
            let side = usize::from(gauge == Gauge::ModuleTemperature);
            let own = || Some(f64::from(port.module()?.sensor(monitor).limits?[side]));
            Some((port.limits.of_gauge(gauge).or_else(own)?, [-1.0, 1.0][side]))
        }
        _ => None,
    }
}

/// The samples that have a usable value of a measure, each with that value.
fn values<'a>(series: &'a Series, measure: Measure, port: &CheckedPort) -> Vec<(&'a Sample, f64)> {
    let bits = port.link.data_bits_per_second().unwrap_or(0.0) * 86_400.0;
    let is_usable = |value: f64| !measure.is_rate() || value * bits >= FEWEST_ERRORS_A_DAY;
    let usable =
        series.samples.iter().map(|it| Some((it, it.get(measure).filter(|&it| is_usable(it))?)));
    // A day without errors ends a rise, so only the samples after it count.
    let mut values = Vec::from_iter(usable.rev().map_while(|it| it));
    values.reverse();
    values
}

fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

fn of_measure(
    series: &Series,
    measure: Measure,
    port: CheckedPort,
    checked: &Checked,
) -> Option<Finding> {
    let (values, (limit, sign)) =
        (values(series, measure, &port), limit_of(measure, &port, checked)?);
    let point =
        |(sample, value): &(&Sample, f64)| [sample.day.into(), sign * measure.level(*value)];
    let points = Vec::from_iter(values.iter().map(point));
    let days = days_until(measure, &points, sign * measure.level(limit))?;
    let (first, last) = (values.first()?, values.last()?);
    let crossing =
        last.0.time().checked_add(SignedDuration::from_hours(24 * days.ceil() as i64)).ok()?;
    let (kind, name, gauge) = match measure {
        Measure::CountedBer => {
            (Kind::LinkErrors, "the bit error rate by its counters", Gauge::SymbolBer)
        }
        Measure::Gauge(gauge) if measure.is_rate() => (Kind::LinkBer, gauge.name(), gauge),
        Measure::Gauge(gauge) => (Kind::Module, gauge.name(), gauge),
    };
    let [from, to, limit] = [first.1, last.1, limit].map(|value| gauge.text(&[value]));
    let (cause, action) = match gauge {
        Gauge::ModuleTemperature => (
            "The module gets less and less cooling.",
            "Check the fans and the airflow before that day.",
        ),
        Gauge::TxPower => {
            ("The module's laser is wearing out.", "Plan to swap the module before that day.")
        }
        _ => (
            "The cable or a module is wearing out, or dirt is building up.",
            "Plan to clean and reseat it before that day, and have a spare at hand.",
        ),
    };
    let finding = Finding {
        topic: Some(Topic::Trend),
        summary: format!(
            "{name} has {} steadily from {from} on {} to {to}, and at that pace crosses its limit of {limit} on {}",
            if sign > 0.0 { "risen" } else { "dropped" },
            date(first.0.time()),
            date(crossing),
        ),
        cause: cause.into(),
        action: action.into(),
        weight: -days,
        ..Finding::new(Severity::Info, kind, [port.id()].into_iter().chain(port.peer).collect())
    };
    Some(Finding { ignored_because: checked.reason_to_ignore(&finding), ..finding })
}

/// Soonest first. The limits of the physical layer are known only where the last scan has read it.
pub fn findings(state: &State, checked: &Checked) -> Vec<Finding> {
    let of_series = |(&id, series): (&PortId, &Series), measures: &[Measure]| {
        let port =
            checked.port(id).filter(|it| series.samples.len() >= FEWEST_SAMPLES && it.link.is_up());
        let port = port.filter(|port| port.phy().is_some() || measures == [Measure::CountedBer]);
        Vec::from_iter(measures.iter().filter_map(|&it| of_measure(series, it, port?, checked)))
    };
    let (counted, physical) = Measure::ALL.split_at(1);
    let counted = state.error_series.iter().flat_map(|it| of_series(it, counted));
    let physical = state.phy_series.iter().flat_map(|it| of_series(it, physical));
    let mut findings = Vec::from_iter(counted.chain(physical));
    findings.sort_by(super::worst_first);
    findings
}

/// Says so where errors that are within the limit have grown.
pub fn tell_growth(state: &State, checked: &Checked, all: &mut [Found]) {
    let findings = all.iter_mut().map(|found| &mut found.finding);
    for finding in
        findings.filter(|it| it.kind == Kind::LinkErrors && it.severity == Severity::Info)
    {
        let growth = finding.ends.first().filter(|_| finding.topic.is_none()).and_then(|&end| {
            let values =
                values(state.error_series.get(&end)?, Measure::CountedBer, &checked.port(end)?);
            Some((values.first()?.0.time(), values.last()?.1 / values.first()?.1))
        });
        if let Some((since, factor)) = growth.filter(|it| it.1 >= NOTABLE_GROWTH) {
            finding.cause = format!(
                "They are within the limit, but have grown {factor:.0}-fold since {}.",
                date(since)
            );
            finding.action =
                "Plan to clean and reseat the cable. 'ibsweep cables' shows how it goes on.".into();
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn normal(random: &mut Rng) -> f64 {
        (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
    }

    /// The days of a month on which a series would be reported. Half of each day's noise carries
    /// over to the next, and one day in thirty has a spike.
    fn alarms(
        random: &mut Rng,
        measure: Measure,
        noise: f64,
        margin: f64,
        slope: f64,
    ) -> Vec<usize> {
        let mut drift = noise * normal(random);
        let point = |day: usize| {
            drift = 0.5 * drift + 0.75_f64.sqrt() * noise * normal(random);
            let spike = if random.u8(..30) == 0 { 5.0 * noise } else { 0.0 };
            [day as f64, drift + spike + slope * day as f64]
        };
        let points = Vec::from_iter((0..30).map(point));
        let is_alarm = |&end: &usize| {
            days_until(measure, &points[end.saturating_sub(14)..end], margin).is_some()
        };
        (FEWEST_SAMPLES..=30).filter(is_alarm).collect()
    }

    /// `IBSWEEP_LINKS` sets the number of links, for a closer figure.
    #[test]
    fn fewer_than_one_healthy_link_in_ten_thousand_a_month_is_reported() {
        let links = std::env::var("IBSWEEP_LINKS").map_or(3000, |it| it.parse().unwrap());
        let mut random = Rng::with_seed(1);
        // Both ends have every measure, and each is close enough to its limit to be reported.
        let mut has_alarm = || {
            let mut measures = Measure::ALL.into_iter().chain(Measure::ALL);
            measures.any(|measure| {
                let (noise, margin) = match measure {
                    Measure::Gauge(Gauge::ModuleTemperature) => (2.0, 15.0),
                    _ if measure.is_rate() => (0.3, 1.5),
                    _ => (0.3, 3.0),
                };
                !alarms(&mut random, measure, noise, margin, 0.0).is_empty()
            })
        };
        let wrong = (0..links).filter(|_| has_alarm()).count();
        println!("{wrong} of {links} links");
        assert!(wrong * 10_000 < links, "{wrong} of {links}");
    }

    #[test]
    fn a_rate_that_doubles_in_two_days_is_reported_before_it_crosses_its_limit() {
        let (mut random, raw) = (Rng::with_seed(2), Measure::Gauge(Gauge::RawBer));
        let early = (0..200)
            .filter(|_| alarms(&mut random, raw, 0.05, 3.6, 0.15).iter().any(|&day| day <= 21));
        let early = early.count();
        println!("{early} of 200");
        assert!(early >= 190, "{early}");
    }

    #[test]
    fn a_single_step_is_no_trend() {
        let step = Vec::from_iter((0..14).map(|day| [day as f64, if day < 7 { 0.0 } else { 2.0 }]));
        assert_eq!(days_until(Measure::CountedBer, &step, 3.0), None);
        let line = Vec::from_iter((0..14).map(|day| [day as f64, day as f64 / 4.0]));
        assert_eq!(days_until(Measure::CountedBer, &line, 5.0), Some(7.0));
    }
}
