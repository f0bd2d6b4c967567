//! Slurm's host lists, such as `gpu[01-18,20],login1`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashSet;

/// The most hosts that one list may name.
pub const MOST_HOSTS: u64 = 100_000;
/// The most brackets in one name. Slurm takes five.
const MOST_BRACKETS: usize = 8;

/// The list names more than [`MOST_HOSTS`].
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyHosts;

/// A list whose ranges stay ranges, since a short one can name a hundred thousand hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostList {
    names: FxHashSet<String>,
    patterns: Vec<Pattern>,
}

/// A name with brackets: the text before each and its ranges, and the text after the last.
#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    parts: Vec<(String, Vec<Range>)>,
    end: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Range {
    first: u32,
    last: u32,
    /// Numbers are padded with zeros to this many digits.
    width: usize,
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let range =
            Self { first: first.parse().ok()?, last: last.parse().ok()?, width: first.len() };
        Some(range).filter(|it| it.first <= it.last)
    }

    fn contains(&self, digits: &str) -> bool {
        let is_padded_alike =
            digits.len() == self.width || digits.len() > self.width && !digits.starts_with('0');
        is_padded_alike
            && digits.parse().is_ok_and(|number| (self.first..=self.last).contains(&number))
    }
}

impl Pattern {
    fn parse(mut text: &str) -> Option<Self> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once('[') {
            let ranges;
            (ranges, text) = rest.split_once(']').filter(|_| !before.contains(']'))?;
            parts.push((
                before.to_owned(),
                ranges.split(',').map(Range::parse).collect::<Option<_>>()?,
            ));
        }
        (!text.contains(']') && parts.len() <= MOST_BRACKETS)
            .then(|| Self { parts, end: text.to_owned() })
    }

    fn size(&self) -> u64 {
        let size =
            |ranges: &[Range]| ranges.iter().map(|it| u64::from(it.last - it.first) + 1).sum();
        self.parts.iter().map(|(_, ranges)| size(ranges)).fold(1, u64::saturating_mul)
    }

    /// Whether its parts from `index` on make `name`.
    fn matches(&self, index: usize, name: &str) -> bool {
        let Some((text, ranges)) = self.parts.get(index) else { return name == self.end };
        name.strip_prefix(text).is_some_and(|rest| {
            (1..=rest.bytes().take_while(u8::is_ascii_digit).count()).any(|length| {
                ranges.iter().any(|it| it.contains(&rest[..length]))
                    && self.matches(index + 1, &rest[length..])
            })
        })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let parts = self.parts.iter().map(|(text, ranges)| {
            ranges.iter().flat_map(move |&Range { first, last, width }| {
                (first..=last).map(move |it| format!("{text}{it:0width$}"))
            })
        });
        parts.multi_cartesian_product().map(|parts| parts.concat() + &self.end)
    }
}

impl HostList {
    /// `None` for text that is no list. A single plain name is none.
    pub fn parse(text: &str) -> Result<Option<Self>, TooManyHosts> {
        let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.,[]".contains(it));
        if !is_plain || !text.contains(['[', ',']) {
            return Ok(None);
        }
        let mut is_within = false;
        let items = text.split(|it| {
            is_within = it == '[' || is_within && it != ']';
            it == ',' && !is_within
        });
        let mut list = Self::default();
        for item in items {
            match Pattern::parse(item).filter(|_| !item.is_empty()) {
                Some(pattern) if pattern.parts.is_empty() => _ = list.names.insert(pattern.end),
                Some(pattern) => list.patterns.push(pattern),
                None => return Ok(None),
            }
        }
        let size = list
            .patterns
            .iter()
            .map(Pattern::size)
            .fold(list.names.len() as u64, u64::saturating_add);
        if size > MOST_HOSTS { Err(TooManyHosts) } else { Ok(Some(list)) }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names.contains(name) || self.patterns.iter().any(|pattern| pattern.matches(0, name))
    }

    /// In no particular order.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.names.iter().cloned().chain(self.patterns.iter().flat_map(Pattern::names))
    }

    /// Texts of which every name in the list contains one.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let longest = self.patterns.iter().filter_map(|pattern| {
            pattern
                .parts
                .iter()
                .map(|(text, _)| text)
                .chain([&pattern.end])
                .max_by_key(|it| it.len())
        });
        self.names.iter().chain(longest).map(String::as_str)
    }
}

/// The shortest list that names these hosts by ranges of their final numbers.
pub fn fold(hosts: &[String]) -> String {
    let mut stems = BTreeMap::<_, BTreeSet<_>>::new();
    for host in hosts {
        let (stem, digits) =
            host.split_at(host.trim_end_matches(|it: char| it.is_ascii_digit()).len());
        match digits.parse::<u32>() {
            Ok(number) => stems.entry((stem, true)).or_default().insert((digits.len(), number)),
            Err(_) => stems.entry((host, false)).or_default().insert((0, 0)),
        };
    }
    let spelt = |&(width, number): &(usize, u32)| format!("{number:0width$}");
    // `9` is followed by `10`, and `09` by `10` too, but neither by `010`.
    let follows = |&(width, number): &(usize, u32), next: &(usize, u32)| {
        number.checked_add(1).is_some_and(|after| spelt(&(width, after)) == spelt(next))
    };
    let lists = stems.into_iter().map(|((stem, is_numbered), numbers)| {
        let numbers = Vec::from_iter(numbers);
        let ranges = numbers.chunk_by(follows).map(|run| match run {
            [first, .., last] => format!("{}-{}", spelt(first), spelt(last)),
            _ => spelt(&run[0]),
        });
        match (is_numbered, &numbers[..]) {
            (false, _) => stem.to_owned(),
            (true, [only]) => format!("{stem}{}", spelt(only)),
            (true, _) => format!("{stem}[{}]", ranges.collect::<Vec<_>>().join(",")),
        }
    });
    lists.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_folded_by_their_final_numbers() {
        for (hosts, list) in [
            ("", ""),
            ("gpu01 gpu02 gpu03 gpu20 login", "gpu[01-03,20],login"),
            ("n10 n8 n9 n009 n010", "n[8-10,009-010]"),
            ("r1n1 r1n2 r2n1 a1b x99999999999", "a1b,r1n[1-2],r2n1,x99999999999"),
        ] {
            assert_eq!(fold(&Vec::from_iter(hosts.split_whitespace().map(String::from))), list);
        }
    }

    /// The names of a list, each of which it must also be found to contain.
    fn expand(text: &str) -> Result<Vec<String>, TooManyHosts> {
        let list = HostList::parse(text)?.unwrap_or_default();
        assert!(list.names().all(|name| list.contains(&name)));
        Ok(list.names().sorted().collect())
    }

    #[test]
    fn a_number_must_be_padded_as_its_range_is() {
        let list = HostList::parse("n[8-10,099-101],r[1-2][1-20]x").unwrap().unwrap();
        assert!(["n8", "n10", "n099", "n100", "r11x", "r220x"].iter().all(|it| list.contains(it)));
        assert!(
            !["n08", "n99", "n0100", "n", "n8x", "r1x", "r221x"].iter().any(|it| list.contains(it))
        );
    }

    #[test]
    fn a_list_is_expanded_unless_it_is_huge_or_no_list() {
        assert_eq!(expand("gpu[09-10,20],login1").unwrap(), ["gpu09", "gpu10", "gpu20", "login1"]);
        assert_eq!(expand("a[1-500],b[1-500],c[1-500]").unwrap().len(), 1500);
        assert_eq!(expand("a_[1-2]_b").unwrap(), ["a_1_b", "a_2_b"]);
        for text in ["a[1-4000000000]", "r[1-999]n[1-999]"] {
            assert_eq!(expand(text), Err(TooManyHosts));
        }
        for text in [
            "gpu01",
            "a[b]",
            "a[1",
            "a[]",
            "a[1-99999999999999999999]",
            "a]1[",
            "a,b c",
            "a,,b",
            "a[1-2]]3",
        ] {
            assert_eq!(expand(text), Ok(vec![]), "{text}");
        }
    }
}
