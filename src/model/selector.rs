//! `NODE[:PORT]`: how users point at nodes and ports.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

use super::hostlist::{self, HostList};
use super::panel::{is_label, managed_host_name};
use super::{Guid, Lid, Module, Node, Port, PortId, PortNumber};

/// Picks nodes by name, glob, host list, GUID, GID, LID or serial number, and perhaps one port of each.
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
    Hosts(Arc<HostList>),
    /// As ibdiagnet names a node: its host or switch, and its device or chip.
    Part(Box<[String; 2]>),
    /// A module's serial number, with the ports at which the memory last saw that module.
    Serial(String, Arc<[PortId]>),
}

/// A search key for finding the nodes that a selector may match. See [`Selector::keys`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// As a part of its name or its description.
    Text(String),
    Guid(Guid),
    Lid(Lid),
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
    /// The one that picks this very port.
    pub fn of_port(PortId { node, port }: PortId) -> Self {
        let (text, pattern) = (format!("{node}:{port}"), WildMatch::new(&node.to_string()));
        Self {
            text,
            pattern,
            other_meaning: Some(Meaning::Guid(node)),
            port: Some(PortSelector::Number(port)),
        }
    }

    /// The same selector, knowing which of these ports have the serial number that it may name.
    pub fn bound_to<'a>(&self, modules: impl Iterator<Item = (PortId, &'a Module)>) -> Self {
        let Some(Meaning::Serial(serial, _)) = &self.other_meaning else { return self.clone() };
        let ports = modules.filter(|(_, it)| it.serial_number.eq_ignore_ascii_case(serial));
        let meaning = Meaning::Serial(serial.clone(), ports.map(|(id, _)| id).collect());
        Self { other_meaning: Some(meaning), ..self.clone() }
    }

    /// Whether it names a serial number that no memory knows.
    pub fn needs_modules(&self) -> bool {
        matches!(&self.other_meaning, Some(Meaning::Serial(_, ports)) if ports.is_empty())
    }

    /// Whether it names this port's own GUID or one of its LIDs.
    pub fn is_address_of(&self, port: &Port) -> bool {
        match self.other_meaning {
            Some(Meaning::Guid(guid)) => guid == port.guid,
            Some(Meaning::Lid(lid)) => port.lids().any(|own| own == lid),
            _ => false,
        }
    }

    pub fn matches_node(&self, node: &Node) -> bool {
        let is_named = |name: &str| {
            let has_meaning = match &self.other_meaning {
                Some(Meaning::Hosts(hosts)) => words_of(name).any(|word| hosts.contains(word)),
                Some(Meaning::Part(part)) => is_part(name, node, part),
                _ => false,
            };
            has_meaning || words_of(name).any(|word| self.pattern.matches(word))
        };
        let has_address = match self.other_meaning {
            Some(Meaning::Guid(guid)) if guid == node.guid => true,
            Some(Meaning::Guid(_) | Meaning::Lid(_)) => {
                node.ports.iter().any(|it| self.is_address_of(it))
            }
            Some(Meaning::Serial(..)) => {
                (0..=node.port_count).any(|it| self.allows_port(node, PortNumber(it)))
            }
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
        if let Some(Meaning::Serial(serial, known)) = &self.other_meaning {
            return match node.port(port).and_then(Port::module) {
                Some(module) => module.serial_number.eq_ignore_ascii_case(serial),
                None => known.contains(&PortId { node: node.guid, port }),
            };
        }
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
        matches!(self.other_meaning, Some(Meaning::Guid(_) | Meaning::Lid(_) | Meaning::Serial(..)))
    }

    /// Whether it is a glob or a host list, so that it could also match a node that was not discovered.
    pub fn is_open_ended(&self) -> bool {
        self.text.contains(['*', '?']) || matches!(self.other_meaning, Some(Meaning::Hosts(_)))
    }

    /// Search keys that rule out most nodes cheaply. A node can match only if it has at least one key from
    /// each list.
    pub fn keys(&self) -> Vec<Vec<Key>> {
        let pattern = self.pattern.pattern();
        let text = |text: &str| Key::Text(text.to_owned());
        let of_meaning = match &self.other_meaning {
            None => {
                return pattern
                    .split(['*', '?'])
                    .filter(|it| !it.is_empty())
                    .map(|it| vec![text(it)])
                    .collect();
            }
            Some(Meaning::Guid(guid)) => vec![Key::Guid(*guid)],
            Some(Meaning::Lid(lid)) => vec![Key::Lid(*lid)],
            Some(Meaning::Hosts(hosts)) if hosts.texts().all(|it| !it.is_empty()) => {
                hosts.texts().map(text).collect()
            }
            Some(Meaning::Part(part)) if !pattern.contains(['*', '?']) => {
                return vec![vec![text(&part[0])]];
            }
            _ => return Vec::new(),
        };
        vec![of_meaning.into_iter().chain([text(&pattern)]).collect()]
    }

    /// The hosts of its host list that none of the `nodes` belongs to, in order.
    pub fn hosts_not_among<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Vec<String> {
        let Some(Meaning::Hosts(hosts)) = &self.other_meaning else { return Vec::new() };
        let mut absent = FxHashSet::from_iter(hosts.names());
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

/// Whether `name` is the one that ibdiagnet writes as `owner/unit`. It has `U1` for a switch's
/// only chip and for `HCA-1`, and `L03/U2` for a chip of a director.
fn is_part(name: &str, node: &Node, [owner, unit]: &[String; 2]) -> bool {
    let number = unit.strip_prefix('U').unwrap_or_default();
    match (managed_host_name(name), name.split_once(' ')) {
        (Some(host), _) => host == owner && name.split_once('/').is_some_and(|it| it.1 == unit),
        (None, Some((host, device))) if !node.is_switch() => {
            host == owner && (device == unit || device.strip_prefix("HCA-") == Some(number))
        }
        (None, _) => name == owner && number == "1",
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
        let is_whole = matches!(text.split(':').count(), 4 | 8) && Guid::parse(text).is_some()
            || text.parse::<Ipv6Addr>().is_ok()
            || text.starts_with("serial=");
        // ibdiagnet writes `switch/U1/P3`, where the port may also be a label.
        let of_ibdiagnet = text.rsplit_once("/P").filter(|it| it.0.contains('/'));
        let splits = of_ibdiagnet.into_iter().chain(text.rsplit_once(':'));
        let (node, port) =
            match splits.filter(|_| !is_whole).find(|it| PortSelector::has_form(it.1)) {
                Some((node, port)) => (node.trim_end(), Some(PortSelector::parse(port)?)),
                None => (text, None),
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
        // A GID is a subnet prefix, followed by the GUID of the port. Eight pairs of digits are a GUID.
        if let Some(gid) =
            node.parse::<Ipv6Addr>().ok().filter(|_| node.split(':').any(|it| it.len() != 2))
        {
            return Ok(Some(Self::Guid(Guid(gid.to_bits() as u64))));
        }
        // Without this a host called `c01` or `db2` would also pick the node with that GUID.
        let looks_numeric = node.len() >= 12 || node.starts_with(|it: char| it.is_ascii_digit());
        if let Some(guid) = Guid::parse(node).filter(|_| looks_numeric) {
            return Ok(Some(Self::Guid(guid)));
        }
        if let Some(serial) = node.strip_prefix("serial=") {
            let serial =
                Some(serial.trim()).filter(|it| !it.is_empty()).ok_or(SelectorError::NoNode)?;
            return Ok(Some(Self::Serial(serial.to_owned(), [].into())));
        }
        if let Some((owner, unit)) =
            node.split_once('/').filter(|_| managed_host_name(node).is_none())
        {
            // ibdiagnet calls a node without a name `S<system GUID>/N<node GUID>`.
            let guid = |text: &str, mark| {
                Guid::parse(&format!("0x{}", text.strip_prefix(mark).filter(|it| it.len() >= 12)?))
            };
            let guid = guid(unit, 'N').or(guid(owner, 'S'));
            return Ok(Some(
                guid.map_or_else(|| Self::Part([owner, unit].map(String::from).into()), Self::Guid),
            ));
        }
        let hosts = HostList::parse(node).map_err(|_| SelectorError::TooManyHosts)?;
        Ok(hosts.map(|hosts| Self::Hosts(hosts.into())))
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
    fn the_names_of_ibdiagnet_pick_a_port() {
        for (kind, name, own, others) in [
            (NodeKind::Adapter, "gpu7 mlx5_1", "gpu7/mlx5_1/P1", ["gpu7/mlx5_10/P1", "gpu7/U1/P1"]),
            (NodeKind::Adapter, "gpu7 HCA-2", "gpu7/U2/P1", ["gpu7/U1/P1", "gpu7/U2/P2"]),
            (NodeKind::Switch, "leaf2", "leaf2/U1/P1", ["leaf2/U2/P1", "leaf/U1/P1"]),
            (
                NodeKind::Switch,
                "MF0;leaf2:MQM8700/U1",
                "leaf2/U1/P1",
                ["leaf2/U2/P1", "leaf2/U1/P2"],
            ),
            (
                NodeKind::Switch,
                "MF0;core:MCS8500/L03/U2",
                "core/L03/U2/P1",
                ["core/L04/U2/P1", "core/U2/P1"],
            ),
        ] {
            let node = Node {
                description: Description::new(name.as_bytes()),
                ..Node::new(Guid(1), kind, 2)
            };
            let picks =
                |text: &str| text.parse::<Selector>().unwrap().matches_port(&node, PortNumber(1));
            assert!(picks(own) && !others.into_iter().any(picks), "{name}");
        }
    }

    #[test]
    fn every_form_of_name_picks_a_port() {
        let mut node = Node::new(Guid(0x0002_c903_0000_0001), NodeKind::Switch, 65);
        node.device_id = 0xD2F2;
        node.port_or_insert(PortNumber(2)).lid = Lid(42);
        node.description = Description::new(b"MF0;node07:x mlx5_0 ");
        let module = Some(Module { serial_number: "MT2301".into(), ..Module::default() });
        node.ports[0].physical =
            Some(crate::model::Physical { module, ..Default::default() }.into());
        let picks =
            |text: &str| text.parse::<Selector>().unwrap().matches_port(&node, PortNumber(2));
        for text in [
            "MF0;node07:x mlx5_0",
            "MF0;node07:x",
            "*node0?*:2",
            "0x2c90300000001:2",
            "0002:c903:0000:0001",
            "00:02:c9:03:00:00:00:01",
            "node07",
            "node07:1/1/2",
            "node07:1/2",
            "node[05-08,11]:2",
            "a,node07",
            "lid=42",
            "lid=0x2a:2",
            "fe80::2:c903:0:1",
            "fe80:0000:0000:0000:0002:c903:0000:0001",
            "S0002c90300000001/U1/P2",
            "S0002c90300000009/N0002c90300000001/P1/1/2",
            "serial=mt2301",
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
            "fe80::2:c903:0:2",
            "S0002c90300000001/U1/P3",
            "serial=MT23",
        ] {
            assert!(!picks(text), "{text}");
        }
        assert_eq!("leaf:255".parse::<Selector>(), Err(SelectorError::PortTooHigh));
        assert_eq!("lid=0".parse::<Selector>(), Err(SelectorError::BadLid));
        assert_eq!(":3".parse::<Selector>(), Err(SelectorError::NoNode));
    }
}
