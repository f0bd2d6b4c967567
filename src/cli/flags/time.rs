//! `--from` and `--to`.

use anyhow::{Result, ensure};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::parse_age;
use crate::model::units::utc;
use crate::view::history::Window;

/// A time as it was typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Exact(Timestamp),
    Local(DateTime),
    TimeOfDay(Time),
    Ago(std::time::Duration),
}

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct WindowFlags {
    /// The start, as 02:14, '2026-01-31 02:14', 2h or RFC 3339
    ///
    /// A time without a zone is local. A time of day is the last such time.
    #[arg(long, value_name = "TIME", value_parser = parse_when)]
    pub from: Option<When>,
    /// The end [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_when)]
    pub to: Option<When>,
}

fn parse_when(text: &str) -> Result<When, &'static str> {
    let text = text.trim();
    let time_of_day =
        || ["%H:%M", "%H:%M:%S"].into_iter().find_map(|form| Time::strptime(form, text).ok());
    (text.parse().ok().map(When::Exact))
        .or_else(|| text.parse().ok().map(When::Local))
        .or_else(|| time_of_day().map(When::TimeOfDay))
        .or_else(|| parse_age(text).ok().map(When::Ago))
        .ok_or("give a time such as 02:14, '2026-01-31 02:14' or 2026-01-31T02:14:00Z, or an age such as 2h")
}

impl When {
    /// A time of day is the first one after `start`, or else the last one before `now`.
    fn resolve(self, start: Option<Timestamp>, now: &ZonedDateTime) -> Result<Timestamp> {
        let zone = now.time_zone();
        Ok(match (self, start) {
            (Self::Exact(time), _) => time,
            (Self::Local(time), _) => zone.to_timestamp(time)?,
            (Self::Ago(age), _) => now.timestamp().checked_sub(age)?,
            (Self::TimeOfDay(time), Some(start)) => {
                let that_day = start.to_zoned_datetime(zone.clone()).with().time(time).build()?;
                if that_day.timestamp() >= start { that_day } else { that_day.tomorrow()? }
                    .timestamp()
            }
            (Self::TimeOfDay(time), None) => {
                let today = now.with().time(time).build()?;
                if today <= *now { today } else { today.yesterday()? }.timestamp()
            }
        })
    }
}

impl WindowFlags {
    /// Takes these times where no flag gave any.
    pub fn default_to(&mut self, from: Timestamp, to: Option<Timestamp>) {
        (self.from, self.to) =
            (self.from.or(Some(When::Exact(from))), self.to.or(to.map(When::Exact)));
    }

    /// Without `--from`, the window is of the `usual` length.
    pub fn window(&self, usual: SignedDuration, now: Timestamp, zone: &TimeZone) -> Result<Window> {
        let here = now.to_zoned_datetime(zone.clone());
        let from = self.from.map(|when| when.resolve(None, &here)).transpose()?;
        let to = self.to.map(|when| when.resolve(from, &here)).transpose()?;
        let from = from.map_or_else(|| to.unwrap_or(now).checked_sub(usual), Ok)?;
        let to = to.unwrap_or(now);
        ensure!(from <= to, "the start, {}, is after the end, {}", utc(from), utc(to));
        Ok([from, to])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_local_and_a_time_of_day_is_the_last_one() {
        let (now, zone) =
            ("2026-01-31T01:15:00Z".parse().unwrap(), TimeZone::fixed(jiff::tz::offset(1)));
        for (from, to, expected) in [
            ("", "", "30 01:15 31 01:15"),
            ("02:00", "02:30", "31 01:00 31 01:30"),
            ("23:50", "0:10", "30 22:50 30 23:10"),
            ("", "09:00", "29 08:00 30 08:00"),
            ("2h", "90min", "30 23:15 30 23:45"),
            ("2026-01-29 02:14", "2026-01-30", "29 01:14 29 23:00"),
            ("2026-01-29T02:14:00-05:00", "", "29 07:14 31 01:15"),
        ] {
            let [from, to] = [from, to].map(|text| parse_when(text).ok());
            let window = WindowFlags { from, to }
                .window(SignedDuration::from_hours(24), now, &zone)
                .unwrap();
            assert_eq!(window.map(|it| it.strftime("%d %H:%M").to_string()).join(" "), expected);
        }
        assert!(["yesterday", "25:00", "2", "-1h"].iter().all(|text| parse_when(text).is_err()));
    }
}
