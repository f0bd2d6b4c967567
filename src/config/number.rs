//! Whole numbers, read strictly.

/// What follows `0x`, if that starts with a hex digit.
pub fn hex_digits(text: &str) -> Option<&str> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))?;
    digits.starts_with(|first: char| first.is_ascii_hexdigit()).then_some(digits)
}

/// Decimal, or hex after `0x`. The error is a clause to follow the number, such as `is negative`.
pub fn strict(text: &str) -> Result<u64, &'static str> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (digits, radix) = hex_digits(text).map_or((text, 10), |digits| (digits, 16));
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        let made_of = |others: &str| {
            text.contains(|it: char| it.is_ascii_digit())
                && text.chars().all(|it| it.is_ascii_digit() || others.contains(it))
        };
        return Err(match text {
            "" => "is missing",
            _ if text.starts_with('-') && made_of("-.") => "is negative",
            _ if made_of(".,") => "is fractional or has separators; write a plain whole number",
            _ => "is not a whole number",
        });
    }
    let value = u64::from_str_radix(digits, radix)
        .map_err(|_| "is too large; the most is 18446744073709551615")?;
    if radix == 10 && digits.starts_with('0') && value > 7 {
        return Err("is ambiguous: ibqueryerrors takes a leading 0 for octal, so leave it out");
    }
    Ok(value)
}
