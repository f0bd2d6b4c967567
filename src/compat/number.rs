//! Whole numbers as `ibqueryerrors` reads them.

use crate::config::number::hex_digits;
use crate::files::quoted;

/// Whether C's `strtoull` would take all of the text, however large the number.
pub fn is_c_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = hex_digits(unsigned).map_or((unsigned, 10), |digits| (digits, 16));
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}

/// What C's `strtoull` makes of any text, with a remark if that is not what the text seems to say.
pub fn lenient(text: &str) -> (u64, Option<String>) {
    let text = text.trim_start();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = match hex_digits(unsigned) {
        Some(digits) => (digits, 16),
        None => (unsigned, if unsigned.starts_with('0') { 8 } else { 10 }),
    };
    let end = digits.find(|digit: char| !digit.is_digit(radix)).unwrap_or(digits.len());
    let (digits, rest) = digits.split_at(end);
    let negative = text.starts_with('-');
    let exact = u64::from_str_radix(digits, radix).ok();
    let value = match exact {
        Some(value) if negative => value.wrapping_neg(),
        Some(value) => value,
        None if digits.is_empty() => 0,
        None => u64::MAX,
    };
    let ends_cleanly = rest.chars().next().is_none_or(|next| next.is_whitespace() || next == '#');
    let odd = exact.is_none() || negative || !ends_cleanly;
    (value, odd.then(|| format!("{} is read as {value}", quoted(text.trim_end()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lenient_numbers_are_those_of_strtoull() {
        for (text, value, remarked) in [
            (" 12 errors", 12, false),
            ("0x1F#", 31, false),
            ("010", 8, false),
            ("09", 0, true),
            ("0x", 0, true),
            ("abc", 0, true),
            ("1.5", 1, true),
            ("120/h", 120, true),
            ("-1", u64::MAX, true),
            ("99999999999999999999", u64::MAX, true),
        ] {
            let (read, remark) = lenient(text);
            assert_eq!((read, remark.is_some()), (value, remarked), "{text}");
        }
    }
}
