//! Finds the nodes and ports that the names in a plan stand for.

use rustc_hash::FxHashMap;

use crate::model::text::first_few;
use crate::model::{Guid, Node, PlannedEnd, PortNumber, PortSelector, managed_host_name, words_of};

/// Nodes by every name that a plan may call them, in any letter case.
pub struct Lookup<'a> {
    /// By whole names, and then by the host names in them. The first that knows a name decides.
    names: [FxHashMap<String, Vec<&'a Node>>; 2],
    guids: FxHashMap<Guid, &'a Node>,
}

impl<'a> Lookup<'a> {
    pub fn new(nodes: impl Iterator<Item = &'a Node>) -> Self {
        let mut lookup = Self { names: Default::default(), guids: FxHashMap::default() };
        for node in nodes {
            let guids = node.ports.iter().take(if node.is_switch() { 1 } else { usize::MAX });
            lookup
                .guids
                .extend(guids.map(|port| port.guid).chain([node.guid]).map(|it| (it, node)));
            for name in [node.name(), node.own_name()] {
                let chip = chip_name(&name);
                for (index, word) in words_of(name.trim()).chain(chip.as_deref()).enumerate() {
                    let known = lookup.names[index.min(1)].entry(folded(word)).or_default();
                    if known.last().is_none_or(|last| last.guid != node.guid) {
                        known.push(node);
                    }
                }
            }
        }
        lookup
    }

    /// The adapters of a host.
    pub fn adapters_of(&self, host: &str) -> impl Iterator<Item = &'a Node> + Clone {
        self.names[1].get(&folded(host)).into_iter().flatten().copied().filter(|it| !it.is_switch())
    }

    /// An error if the name fits several nodes.
    pub fn node(&self, name: &str) -> Result<Option<&'a Node>, String> {
        let folded = folded(name);
        match self.names.iter().find_map(|names| names.get(&folded)).map(Vec::as_slice) {
            None => Ok(guid_in(name).and_then(|guid| self.guids.get(&guid).copied())),
            Some(&[node]) => Ok(Some(node)),
            Some(nodes) => {
                let first = nodes.iter().take(3).map(|it| format!("{} ({})", it.label(), it.guid));
                Err(format!(
                    "the name '{name}' is ambiguous: {} nodes have it, such as {}; name the adapter too, or give a GUID",
                    nodes.len(),
                    first_few(&Vec::from_iter(first))
                ))
            }
        }
    }
}

/// Such as `core1/L03/U2` for the chip `MF0;core1:MCS8500/L3/U2` of a director switch.
fn chip_name(name: &str) -> Option<String> {
    let (blade, chip) = name.trim().split_once("/L")?.1.split_once('/')?;
    Some(format!("{}/L{:02}/{chip}", managed_host_name(name)?, blade.parse::<u8>().ok()?))
}

pub fn folded(name: &str) -> String {
    Vec::from_iter(name.split_whitespace()).join(" ").to_lowercase()
}

/// A short name such as `a1` is no GUID, although it is hex.
pub fn guid_in(name: &str) -> Option<Guid> {
    Guid::parse(name).filter(|_| name.len() >= 16 || name.starts_with("0x"))
}

pub fn port(node: &Node, end: &PlannedEnd) -> Result<PortNumber, String> {
    let mut numbers = (1..=node.port_count).map(PortNumber);
    match (&end.port, &node.ports[..]) {
        (None, _) if node.is_switch() => Err(format!("the switch {} needs a port", end.text())),
        (None, [only]) => Ok(only.number),
        (None, _) => Ok(PortNumber(1)),
        // A file that gives no system GUID does not say how many ports a node has either.
        (Some(PortSelector::Number(number)), _)
            if number.0 <= node.port_count || node.system_guid == Guid(0) =>
        {
            Ok(*number)
        }
        (Some(PortSelector::Number(_)), _) => {
            Err(format!("there is no {}; its last port is {}", end.text(), node.port_count))
        }
        (Some(PortSelector::Label(label)), _) => {
            (numbers.find(|&it| node.has_panel_label(it, label))).ok_or_else(|| {
                format!(
                    "the label of {} is not known on that device; give the port's number",
                    end.text()
                )
            })
        }
    }
}

/// A node of the scan, or else of an earlier one, by the `lookups` of those two.
pub fn node<'a>([now, earlier]: &[Lookup<'a>; 2], name: &str) -> Result<Option<&'a Node>, String> {
    Ok(now.node(name)?.or_else(|| earlier.node(name).ok()?))
}
