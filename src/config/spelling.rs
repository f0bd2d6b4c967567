//! How much a word is like each counter's name.

use crate::model::{Counter, CounterSet};

/// The most characters of a word that are compared. It is twice the length of the longest counter name.
const LONGEST_WORD: usize = 64;
/// From this likeness on, a word is more likely a misspelt counter than part of a node's name.
const RESEMBLANCE: f64 = 0.45;
/// A shorter word has too few letter pairs to reach that likeness, and comparing it is slow.
const SHORTEST_LIKENESS: usize = 4;

/// The counter among `choices` whose name is most like a misspelt one.
pub fn nearest(word: &str, choices: CounterSet) -> Option<Counter> {
    Counter::from_name(nearest_name(word, choices.iter().map(Counter::name))?)
}

pub fn nearest_name<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.max_by(|a, b| likeness(word, a).total_cmp(&likeness(word, b)))
}

pub fn resembles_a_counter(word: &str) -> bool {
    word.len() >= SHORTEST_LIKENESS
        && Counter::ALL.iter().any(|&counter| likeness(word, counter.name()) >= RESEMBLANCE)
}

/// From 0 to 1, in any letter case.
fn likeness(word: &str, name: &str) -> f64 {
    let word: String = word.chars().take(LONGEST_WORD).collect();
    strsim::sorensen_dice(&word.to_ascii_lowercase(), &name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_misspelt_names_find_their_counter() {
        for (typed, meant) in [
            ("SymbolErrors", Counter::SymbolErrors),
            ("XmtWait", Counter::TransmitWait),
            ("LinkDowned", Counter::LinkDowned),
            ("PortRcvErors", Counter::ReceiveErrors),
        ] {
            assert_eq!(nearest(typed, CounterSet::JUDGED), Some(meant), "{typed}");
        }
    }
}
