//! Slurm's host lists, such as `gpu[01-18,20],login1`.

use std::collections::{BTreeMap, BTreeSet};

/// The most hosts that one list may name.
pub const MOST_HOSTS: u64 = 100_000;

/// The list names more than [`MOST_HOSTS`].
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyHosts;

/// The names in a list. Text that is no list has none.
pub fn expand(text: &str) -> Result<Vec<String>, TooManyHosts> {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.,[]".contains(it));
    match size(text).filter(|_| is_plain && text.contains(['[', ','])) {
        Some(..=MOST_HOSTS) => Ok(parse(text).unwrap_or_default()),
        Some(_) => Err(TooManyHosts),
        None => Ok(Vec::new()),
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

/// The crate knows no underscore, and stops silently at what it cannot read. So a letter that is
/// not ASCII stands in for the underscore, and another is added as a last host that must be reached.
fn parse(text: &str) -> Option<Vec<String>> {
    let mut hosts = hostlist_parser::parse(&(text.replace('_', "ä") + ",ö")).ok()?;
    hosts.pop_if(|last| last == "ö")?;
    Some(hosts.iter().map(|host| host.replace('ä', "_")).collect())
}

/// Counts the names without making them, since a slip of the finger can ask for billions.
fn size(text: &str) -> Option<u64> {
    let range_size = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let [first, last] = [first, last].map(|end| end.trim().parse::<u32>().ok());
        Some(u64::from(first?.abs_diff(last?)) + 1)
    };
    let (mut earlier, mut current) = (0_u64, 1_u64);
    for (index, part) in text.split(['[', ']']).enumerate() {
        if index % 2 == 1 {
            current = current.saturating_mul(part.split(',').map(range_size).sum::<Option<_>>()?);
        } else if part.contains(',') {
            (earlier, current) = (earlier.saturating_add(current), 1);
        }
    }
    Some(earlier.saturating_add(current))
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
