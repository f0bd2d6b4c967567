//! Lists of known problems: `NODE[:PORT] [<-> NODE[:PORT]] [COUNTER,...] [until DATE] [# comment]`
//! on each line.

use std::path::Path;

use jiff::civil::Date;

use super::spelling;
use super::thresholds::parse_counter;
use crate::check::IgnoreRule;
use crate::files::{Error, Fault, input, quoted};
use crate::model::{CounterSet, PortSelector, Selector};

/// In bytes, without the comment.
const LONGEST_RULE: usize = 4096;

pub fn load(path: &Path) -> Result<Vec<IgnoreRule>, Error> {
    parse(&input::decode(&input::read(path, input::IGNORE)?)).map_err(|fault| fault.in_file(path))
}

pub fn parse(text: &str) -> Result<Vec<IgnoreRule>, Fault> {
    input::refuse_keys(text)?;
    let mut rules = Vec::new();
    input::each_line(text, |_, line| parse_rule(line).map(|rule| rules.push(rule)))?;
    Ok(rules)
}

fn parse_rule(text: &str) -> Result<IgnoreRule, String> {
    let (rule, comment) = input::split_outside_quotes(text, "#").unwrap_or((text, ""));
    if rule.len() > LONGEST_RULE {
        return Err(format!("the rule is longer than the limit of {LONGEST_RULE} bytes"));
    }
    input::require_decoded(rule)?;
    let (rule, until) = split_until(rule)?;
    let (port, peer, counters) = match input::split_outside_quotes(rule, "<->") {
        None => parse_end(rule).map(|(port, rest)| (port, None, rest))?,
        Some((near, far)) => match (parse_end(near)?, parse_end(far)?) {
            ((port, ""), (peer, rest)) => (port, Some(peer), rest),
            ((_, stray), _) => {
                return Err(format!("{} stands before '<->'; counters come last", quoted(stray)));
            }
        },
    };
    let counters: CounterSet = counters
        .split(|it: char| it == ',' || it.is_whitespace())
        .filter(|name| !name.is_empty())
        .map(parse_counter)
        .collect::<Result<_, _>>()?;
    let counters = (!counters.is_empty()).then_some(counters);
    Ok(IgnoreRule { port, peer, counters, until, comment: comment.trim().to_owned() })
}

/// Takes `until DATE` off the end of a rule.
fn split_until(rule: &str) -> Result<(&str, Option<Date>), String> {
    fn last_word(text: &str) -> Option<(&str, &str)> {
        text.trim_end().rsplit_once(char::is_whitespace)
    }
    let Some((start, date)) = last_word(rule) else { return Ok((rule, None)) };
    let is_keyword = |word: &str| word.eq_ignore_ascii_case("until");
    match last_word(start) {
        // A name in quotes may end in those words.
        Some((rule, word)) if is_keyword(word) && rule.matches('"').count() % 2 == 0 => {
            let wrong = |_| format!("{} is not a date; write it as 2026-01-31", quoted(date));
            Ok((rule, Some(date.parse().map_err(wrong)?)))
        }
        _ if is_keyword(date) => Err("no date follows 'until'".to_owned()),
        _ => Ok((rule, None)),
    }
}

/// Reads a node and perhaps a port, and returns what follows them.
fn parse_end(text: &str) -> Result<(Selector, &str), String> {
    let text = text.trim();
    let (name, rest) = match text.strip_prefix('"') {
        Some(inside) => inside.split_once('"').ok_or("the name has no closing quote")?,
        None => split_bare_name(text)?,
    };
    let (name, rest) = match port_mark(rest) {
        Some(after_mark) => match first_word(after_mark) {
            (port, rest) if PortSelector::has_form(port) => {
                (format!("{name}:{port}"), without_label(rest))
            }
            (port, _) => return Err(format!("{} is not a port number", quoted(port))),
        },
        None => (name.to_owned(), rest),
    };
    Ok((name.parse::<Selector>().map_err(|error| error.to_string())?, rest.trim()))
}

/// Strips `:`, or the `port` with which reports name one.
fn port_mark(text: &str) -> Option<&str> {
    let (word, rest) = first_word(text);
    text.trim_start()
        .strip_prefix(':')
        .or_else(|| word.eq_ignore_ascii_case("port").then_some(rest))
}

/// Descriptions have blanks, so a name with no quotes runs up to its port or the first counter.
fn split_bare_name(text: &str) -> Result<(&str, &str), String> {
    let (mut word, mut rest) = first_word(text);
    loop {
        let name = &text[..text.len() - rest.len()];
        if let Some(name) = name.strip_suffix(':') {
            return Ok((name, &text[name.len()..]));
        }
        let has_port = word.rsplit_once(':').is_some_and(|(_, port)| PortSelector::has_form(port));
        let (next, after) = first_word(rest);
        if has_port || next.is_empty() || port_mark(rest).is_some() || resembles_counters(next) {
            return Ok((name, rest));
        }
        if is_number(next) {
            return Err(format!(
                "{} could be a port or part of the name; write NODE:PORT, or put the name in quotes",
                quoted(next)
            ));
        }
        (word, rest) = (next, after);
    }
}

/// A misspelt counter must not pass as part of a name, where it would silently match nothing.
fn resembles_counters(word: &str) -> bool {
    word.contains(',') || spelling::resembles_a_counter(word)
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// Passes over the `(1/14/1)` that reports print after a port's number.
fn without_label(text: &str) -> &str {
    let (word, rest) = first_word(text);
    let label = word.strip_prefix('(').and_then(|word| word.strip_suffix(')'));
    if label.is_some_and(PortSelector::has_form) { rest } else { text }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
