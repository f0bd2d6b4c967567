//! The rounded figure that follows a counter, such as `68.359K`.

use std::fmt;

use crate::model::Unit;

const PREFIXES: [&str; 7] = ["", "K", "M", "G", "T", "P", "E"];

/// A value in powers of 1024. It passes through a 32-bit float, because the original's digits do.
pub struct Human(pub u64, pub Unit);

impl fmt::Display for Human {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Self(value, unit) = self;
        let power = |step: usize| (1_u128 << (10 * step)) as f64;
        let mut step = value.checked_ilog2().unwrap_or(0) as usize / 10;
        let mut amount = f64::from(value as f32);
        if unit == Unit::Words {
            amount *= 4.0;
            step += usize::from(amount > power(step + 1));
        }
        // Exact in 64 bits, and several times faster than printing a float.
        let thousandths = (amount / power(step) * 1000.0).round_ties_even() as u32;
        let bytes = if unit == Unit::Words { "B" } else { "" };
        write!(f, "{}.{:03}{}{bytes}", thousandths / 1000, thousandths % 1000, PREFIXES[step])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_the_digits_of_the_original() {
        for (value, unit, text) in [
            (0, Unit::Events, "0.000"),
            (1023, Unit::Events, "1023.000"),
            (1024, Unit::Events, "1.000K"),
            (12_096, Unit::Packets, "11.812K"),
            (12_224, Unit::Packets, "11.938K"),
            (1_048_575, Unit::Ticks, "1023.999K"),
            ((1 << 30) - 1, Unit::Ticks, "1024.000M"),
            (u64::MAX, Unit::Events, "16.000E"),
            (0, Unit::Words, "0.000B"),
            (256, Unit::Words, "1024.000B"),
            (257, Unit::Words, "1.004KB"),
            (262_144, Unit::Words, "1024.000KB"),
            (262_145, Unit::Words, "1.000MB"),
            (1 << 62, Unit::Words, "16.000EB"),
            (u64::MAX, Unit::Words, "64.000EB"),
        ] {
            assert_eq!(Human(value, unit).to_string(), text, "{value}");
        }
    }
}
