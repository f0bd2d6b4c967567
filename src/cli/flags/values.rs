//! Reads the values of flags.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::model::Guid;

/// The longest span that a flag takes: 30 days.
const MAX_SECONDS: f64 = 30.0 * 86_400.0;
const MIN_SECONDS: f64 = 0.001;

/// A span in seconds, fractions too, from a millisecond to 30 days.
pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.trim().parse() {
        Ok(seconds @ MIN_SECONDS..=MAX_SECONDS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give a number of seconds from {MIN_SECONDS} to {MAX_SECONDS}")),
    }
}

pub fn parse_seconds_or_zero(text: &str) -> Result<Duration, String> {
    if text.trim().parse() == Ok(0.0) { Ok(Duration::ZERO) } else { parse_seconds(text) }
}

/// A length of time with its unit, such as `90s`, `2h` or `1d`.
pub fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let day_of_24_hours = SpanRelativeTo::days_are_24_hours();
    let age = text.trim().parse::<Span>().and_then(|span| span.to_duration(day_of_24_hours));
    let age = age.ok().filter(|age| age.is_positive()).map(|age| age.unsigned_abs());
    age.ok_or("give a length of time with its unit, such as 90s, 30min, 2h or 1d")
}

/// A whole number as C reads it: decimal, `0x` hex, or octal after a leading zero.
pub fn parse_integer(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}

/// A whole number from `LOW` to `HIGH`.
pub fn within<T: TryFrom<u64>, const LOW: u64, const HIGH: u64>(text: &str) -> Result<T, String> {
    let number = parse_integer(text).filter(|number| (LOW..=HIGH).contains(number));
    let number = number.and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("give a whole number from {LOW} to {HIGH}"))
}

pub fn parse_guid(text: &str) -> Result<Guid, &'static str> {
    Guid::parse(text.trim())
        .ok_or("give a GUID such as 0x0002c90300000001; to pick a node by name, use --only")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_positive_and_finite() {
        assert_eq!(parse_seconds("0.25"), Ok(Duration::from_millis(250)));
        assert_eq!(parse_seconds("2592000"), Ok(Duration::from_hours(720)));
        for text in ["", "0", "-1", "1e-9", "1e30", "inf", "NaN", "5s", "2592001"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ages_have_a_unit() {
        let seconds =
            ["90s", "30m", "30min", "1.5h", "1d"].map(|it| parse_age(it).unwrap().as_secs());
        assert_eq!(seconds, [90, 1800, 1800, 5400, 86_400]);
        for text in ["", "90", "0s", "-1h", "1y", "soon"] {
            assert!(parse_age(text).is_err(), "{text}");
        }
    }

    #[test]
    fn integers_come_in_three_bases() {
        let numbers = ["16", "0x10", "0X10", "020", "0"].map(parse_integer);
        assert_eq!(numbers, [16, 16, 16, 16, 0].map(Some));
        for text in ["", "0x", "09", "-1", "1.5", "18446744073709551616", "é"] {
            assert_eq!(parse_integer(text), None, "{text}");
        }
    }
}
