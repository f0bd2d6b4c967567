//! Numbers as people read them.

use std::time::Duration;

use jiff::Timestamp;

/// `1,234,567`.
pub fn grouped(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), value % 1000),
    }
}

/// A data counter, which counts 4-byte words, in binary units: `4.500 KiB`.
pub fn data_size(words: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let bytes = u128::from(words) * 4;
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        step => {
            format!("{:.3} {}", bytes as f64 / 1024_f64.powi(step as i32), UNITS[step as usize])
        }
    }
}

/// Decimal, as link rates are: `12.50 Gb/s`.
pub fn gbps(bits_per_second: f64) -> String {
    format!("{:.2} Gb/s", bits_per_second / 1e9)
}

/// A share of 1 as `12.5%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A time span in the unit that suits it: `0.21 s`, `45 s`, `12 min`, `3.5 h`, `2.0 d`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ ..9.995 => format!("{seconds:.2} s"),
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        seconds => format!("{:.1} d", seconds / 86_400.0),
    }
}

/// `2026-01-31 08:00:00 UTC`.
pub fn utc(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_sizes_are_right_up_to_the_largest_counter() {
        for (words, text) in [
            (0, "0 B"),
            (255, "1020 B"),
            (256, "1.000 KiB"),
            (1152, "4.500 KiB"),
            (1 << 38, "1.000 TiB"),
            (u64::MAX, "64.000 EiB"),
        ] {
            assert_eq!(data_size(words), text);
        }
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, 70_005].map(grouped), ["0", "999", "1,000", "70,005"]);
        assert_eq!(grouped(u64::MAX), "18,446,744,073,709,551,615");
    }
}
