//! Makes text from the fabric and from files safe to print, and has helpers for wording messages.

use std::borrow::Cow;

/// Replaces whatever could steer a terminal, break a line or reorder it with a visible escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_unsafe(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// Controls, the Unicode line separators, and the marks that change the direction of text.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Whether text can stand in a shell command or a host list as it is, and cannot be taken for a flag.
pub fn is_plain_word(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

/// A line that is safe even for a program that passes it through a shell's `eval`, as NHC does with
/// the reason for a drain. It has only letters, digits, blanks and `.,:_/=+%@-`.
pub fn shell_inert(text: &str) -> String {
    /// `sinfo -R` shows the line in a column.
    const MOST_CHARACTERS: usize = 200;
    let text = text.replace(" <-> ", " to ").replace(" (", ", ").replace('\n', ". ");
    let inert = |it: char| match it {
        '\'' | ')' | '°' => None,
        ';' => Some(','),
        _ if it.is_ascii_alphanumeric() || " .,:_/=+%@-".contains(it) => Some(it),
        _ => Some('_'),
    };
    let mut line = String::from_iter(text.chars().filter_map(inert));
    if line.len() > MOST_CHARACTERS {
        line.replace_range(MOST_CHARACTERS - "...".len().., "...");
    }
    line
}

/// `1 port`, `2,048 ports`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match (number, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", super::units::grouped(number as u64))
}

/// `port 3`, or `ports 1-4,7`.
pub fn port_list(ascending: &[u8]) -> String {
    let runs = ascending.chunk_by(|one, next| one.checked_add(1) == Some(*next));
    let runs = runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let noun = if ascending.len() == 1 { "port" } else { "ports" };
    format!("{noun} {}", runs.collect::<Vec<_>>().join(","))
}

/// The start of a list, such as `a, b, c, d, e and 7 more`, safe for a terminal.
pub fn first_few(items: &[String]) -> String {
    let (first, rest) = items.split_at(items.len().min(5));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    format!("{}{more}", printable(&first.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_ports_are_written_as_a_range() {
        assert_eq!(port_list(&[0, 1, 2, 4, 6, 7, 254]), "ports 0-2,4,6-7,254");
    }

    #[test]
    fn a_line_for_a_shell_keeps_its_sense_and_loses_every_special_character() {
        let text = "a <-> b: 80 °C (the module's limit); $(x) `y` \"*\\&|\u{1b}";
        assert_eq!(shell_inert(text), "a to b: 80 C, the modules limit, __x _y_ ______");
        assert_eq!(shell_inert(&"é".repeat(300)).len(), 200);
    }

    #[test]
    fn escapes_become_visible_and_other_text_is_kept() {
        assert_eq!(printable("a\u{1b}[2J\nb\u{9b}\u{202e}"), r"a\u{1b}[2J\nb\u{9b}\u{202e}");
        assert_eq!(printable(r#"nœud "7" \ 東京"#), r#"nœud "7" \ 東京"#);
    }
}
