//! `NODE[:PORT]`: how users point at nodes and ports.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

use super::panel::{is_label, managed_host_name};
use super::{Guid, Lid, Node, PortNumber, hostlist};

/// Picks nodes by name, glob, host list, GUID or LID, and perhaps one port of each.
///
/// A name also matches by its first word, so `node07` picks `node07 mlx5_0` and `node07 mlx5_1`,
/// and a managed switch by its host name.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    text: String,
    /// The text that names the node is always tried as a name too, since a name may be anything.
    pattern: WildMatch,
    other_meaning: Option<Meaning>,
    pub port: Option<PortSelector>,
}

#[derive(Clone, Debug, PartialEq)]
enum Meaning {
    Guid(Guid),
    Lid(Lid),
    Hosts(Arc<FxHashSet<String>>),
}

/// A port, by its number or by its label on the front panel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PortSelector {
    Number(PortNumber),
    Label(String),
}

/// Why text is no [`Selector`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error("no node is named; write NODE or NODE:PORT")]
    NoNode,
    #[error("a port number is at most {}", PortNumber::MAX)]
    PortTooHigh,
    #[error("a LID is a number from 1 to 49151")]
    BadLid,
    #[error("a host list may name at most {} hosts", hostlist::MOST_HOSTS)]
    TooManyHosts,
}

impl Selector {
    pub fn matches_node(&self, node: &Node) -> bool {
        let is_named = |name: &str| {
            words_of(name).any(|word| {
                matches!(&self.other_meaning, Some(Meaning::Hosts(hosts)) if hosts.contains(word))
                    || self.pattern.matches(word)
            })
        };
        let has_address = match self.other_meaning {
            Some(Meaning::Guid(guid)) => {
                guid == node.guid || node.ports.iter().any(|it| it.guid == guid)
            }
            Some(Meaning::Lid(lid)) => node.ports.iter().any(|port| port.lid == lid),
            _ => false,
        };
        has_address
            || node.alias.as_deref().is_some_and(|alias| is_named(alias.trim()))
            || is_named(node.own_name().trim())
    }

    pub fn matches_port(&self, node: &Node, port: PortNumber) -> bool {
        self.allows_port(node, port) && self.matches_node(node)
    }

    /// Whether it picks this port of a node that it matches.
    pub fn allows_port(&self, node: &Node, port: PortNumber) -> bool {
        match &self.port {
            None => true,
            Some(PortSelector::Number(number)) => *number == port,
            Some(PortSelector::Label(label)) => node.has_panel_label(port, label),
        }
    }

    /// As it was written, which parses to the same selector. It is untrusted.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it picks by GUID or LID, and so a similar name is of no interest.
    pub fn is_address(&self) -> bool {
        matches!(self.other_meaning, Some(Meaning::Guid(_) | Meaning::Lid(_)))
    }

    /// Whether a node that stayed undiscovered could match, although others do.
    pub fn is_open_ended(&self) -> bool {
        self.text.contains(['*', '?']) || matches!(self.other_meaning, Some(Meaning::Hosts(_)))
    }

    /// Texts that are all part of the name or the description of every node that it matches.
    pub fn required_texts(&self) -> Vec<String> {
        let pattern = self.pattern.pattern();
        let parts = pattern.split(['*', '?']).filter(|part| !part.is_empty());
        parts.filter(|_| self.other_meaning.is_none()).map(str::to_owned).collect()
    }

    /// The hosts of its host list that none of the `nodes` belongs to, in order.
    pub fn hosts_not_among<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Vec<String> {
        let Some(Meaning::Hosts(hosts)) = &self.other_meaning else { return Vec::new() };
        let mut absent = FxHashSet::clone(hosts);
        for node in nodes {
            for name in [node.name(), node.own_name()] {
                if self.pattern.matches(name.trim()) {
                    return Vec::new();
                }
                words_of(name.trim()).for_each(|word| _ = absent.remove(word));
            }
        }
        let mut absent = Vec::from_iter(absent);
        absent.sort();
        absent
    }
}

/// What a name may be called by: itself, its first word, and the host name of a managed switch.
pub fn words_of(name: &str) -> impl Iterator<Item = &str> {
    [Some(name), name.split_once(' ').map(|it| it.0), managed_host_name(name)].into_iter().flatten()
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        // `0002:c903:0000:0001` is a whole GUID, not port 1 of a shorter one.
        let whole_guid = matches!(text.split(':').count(), 4 | 8) && Guid::parse(text).is_some();
        let (node, port) = match text.rsplit_once(':') {
            Some((node, port)) if !whole_guid && PortSelector::has_form(port) => {
                (node.trim_end(), Some(PortSelector::parse(port)?))
            }
            _ => (text, None),
        };
        if node.is_empty() {
            return Err(SelectorError::NoNode);
        }
        let (pattern, other_meaning) = (WildMatch::new(node), Meaning::of(node)?);
        Ok(Self { text: text.to_owned(), pattern, other_meaning, port })
    }
}

impl Meaning {
    fn of(node: &str) -> Result<Option<Self>, SelectorError> {
        if let Some(number) = node.strip_prefix("lid=") {
            let lid = match number.strip_prefix("0x") {
                Some(digits) => u16::from_str_radix(digits, 16),
                None => number.parse(),
            };
            let lid = lid.ok().map(Lid).filter(|lid| lid.is_unicast());
            return Ok(Some(Self::Lid(lid.ok_or(SelectorError::BadLid)?)));
        }
        // Without this a host called `c01` or `db2` would also pick the node with that GUID.
        let looks_numeric = node.len() >= 12 || node.starts_with(|it: char| it.is_ascii_digit());
        if let Some(guid) = Guid::parse(node).filter(|_| looks_numeric) {
            return Ok(Some(Self::Guid(guid)));
        }
        let hosts = hostlist::expand(node).map_err(|_| SelectorError::TooManyHosts)?;
        Ok((!hosts.is_empty()).then(|| Self::Hosts(Arc::new(hosts.into_iter().collect()))))
    }
}

impl PortSelector {
    /// Whether text is a number or a label.
    pub fn has_form(text: &str) -> bool {
        is_label(text) || !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
    }

    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        if is_label(text) {
            return Ok(Self::Label(text.to_owned()));
        }
        let number = text.parse().ok().map(PortNumber).filter(|&port| port <= PortNumber::MAX);
        number.map(Self::Number).ok_or(SelectorError::PortTooHigh)
    }
}

impl fmt::Display for PortSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Label(label) => f.write_str(label),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&super::text::printable(&self.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Description, NodeKind};

    #[test]
    fn every_form_of_name_picks_a_port() {
        let mut node = Node::new(Guid(0x0002_c903_0000_0001), NodeKind::Switch, 65);
        node.device_id = 0xD2F2;
        node.port_or_insert(PortNumber(2)).lid = Lid(42);
        node.description = Description::new(b"MF0;node07:x mlx5_0 ");
        let picks =
            |text: &str| text.parse::<Selector>().unwrap().matches_port(&node, PortNumber(2));
        for text in [
            "MF0;node07:x mlx5_0",
            "MF0;node07:x",
            "*node0?*:2",
            "0x2c90300000001:2",
            "0002:c903:0000:0001",
            "node07",
            "node07:1/1/2",
            "node07:1/2",
            "node[05-08,11]:2",
            "a,node07",
            "lid=42",
            "lid=0x2a:2",
        ] {
            assert!(picks(text), "{text}");
        }
        for text in [
            "node7",
            "node[7-9]",
            "lid=43",
            "node07:1/1/1",
            "node07:2/1",
            "*:1",
            "0002:c903:0000:0001:1",
        ] {
            assert!(!picks(text), "{text}");
        }
        assert_eq!("leaf:255".parse::<Selector>(), Err(SelectorError::PortTooHigh));
        assert_eq!("lid=0".parse::<Selector>(), Err(SelectorError::BadLid));
        assert_eq!(":3".parse::<Selector>(), Err(SelectorError::NoNode));
    }
}
