//! What the chassis of a switch says: its host name, and the labels on its front panel.

use std::sync::Arc;

use super::{Guid, Node, Port, PortNumber};

const QUANTUM: u16 = 0xD2F0;
const QUANTUM_2: u16 = 0xD2F2;
const QUANTUM_3: u16 = 0xD2F4;
const QUANTUM_3_CABLED_PORTS: u8 = 144;
const LONGEST_LABEL: usize = 32;

/// The host name in a managed switch's description: `leaf1` in `MF0;leaf1:MQM9700/U1`.
pub fn managed_host_name(description: &str) -> Option<&str> {
    let (host, _) = description.trim().strip_prefix("MF0;")?.split_once(':')?;
    Some(host).filter(|host| !host.is_empty())
}

/// Whether text has the form of a label that is more than a number: `17/2`, `1/17/2` or `sw9p1`.
pub fn is_label(text: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    match text.strip_prefix("sw").and_then(|rest| rest.split_once('p')) {
        Some((cage, port)) => is_number(cage) && is_number(port),
        None => text.contains('/') && text.split('/').all(is_number),
    }
}

/// Drops the leading chip number from a label: `1/17/2` becomes `17/2`. `1/2` stays, since its 1 is a cage.
fn without_chip(label: &str) -> &str {
    label.strip_prefix("1/").filter(|rest| rest.contains('/')).unwrap_or(label)
}

impl Node {
    /// The label of a port on the front panel, if a file gave it or the model's numbering is known.
    pub fn panel_label(&self, port: PortNumber) -> Option<String> {
        let stated = self.labels.as_ref().and_then(|labels| labels.get(&port).cloned());
        stated.or_else(|| self.label_by_model(port))
    }

    /// Takes a label from a file. Labels go into shell commands, so any odd one is dropped.
    pub fn set_label(&mut self, port: PortNumber, label: &str) {
        let is_plain = label.starts_with(|it: char| it.is_ascii_alphanumeric())
            && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'/');
        let known = self.label_by_model(port).unwrap_or_else(|| port.to_string());
        if is_plain && label.len() <= LONGEST_LABEL && label != known {
            Arc::make_mut(self.labels.get_or_insert_default()).insert(port, label.to_owned());
        }
    }

    fn label_by_model(&self, PortNumber(number): PortNumber) -> Option<String> {
        // Two consecutive port numbers share a cage or, with split cables, one port of a cage.
        let pair = |number: u8| (number.div_ceil(2), 2 - number % 2);
        let (outer, half) = pair(number);
        // The last port leads to the chip's own aggregation node.
        let is_cabled = (1..self.port_count).contains(&number);
        match (self.device_id, self.port_count) {
            (QUANTUM | QUANTUM_2, _) if !is_cabled || self.is_director_chip() => None,
            (QUANTUM, 41) => Some(number.to_string()),
            (QUANTUM, 81) => Some(format!("{outer}/{half}")),
            (QUANTUM_2, 65) => Some(format!("1/{outer}/{half}")),
            (QUANTUM_2, 129) => Some(format!("1/{}/{}/{half}", pair(outer).0, pair(outer).1)),
            (QUANTUM_3, QUANTUM_3_CABLED_PORTS..)
                if (1..=QUANTUM_3_CABLED_PORTS).contains(&number) && self.is_q3400() =>
            {
                Some(format!("sw{outer}p{half}"))
            }
            _ => None,
        }
    }

    /// Whether a port has this label. The `1/` that stands for the only chip is optional.
    pub fn has_panel_label(&self, port: PortNumber, text: &str) -> bool {
        self.panel_label(port).is_some_and(|label| {
            let is_longer = self.device_id == QUANTUM && text.strip_prefix("1/") == Some(&label);
            label == text || without_chip(&label) == text || is_longer
        })
    }

    /// The ports whose labels say that they share a cage, and so a module, with this one.
    pub fn ports_in_cage_of(&self, port: PortNumber) -> impl Iterator<Item = &Port> {
        let cage = |port| {
            let label = self.module_label(port)?;
            Some(label.split_once('/')?.0.to_owned())
        };
        let own = cage(port);
        self.ports
            .iter()
            .filter(move |it| it.number != port && own.is_some() && cage(it.number) == own)
    }

    /// A label as NVIDIA's `mlxlink` takes it. The first half of a port that can be split goes by
    /// the name of the whole port.
    pub fn mlxlink_label(&self, port: PortNumber) -> Option<String> {
        let label = self.module_label(port)?;
        let is_half = matches!((self.device_id, self.port_count), (QUANTUM, 81) | (QUANTUM_2, 129));
        Some(label.strip_suffix("/1").filter(|_| is_half).unwrap_or(&label).to_owned())
    }

    /// The cage, then the port within it.
    pub fn module_label(&self, port: PortNumber) -> Option<String> {
        let label = self.panel_label(port).filter(|_| self.is_switch())?;
        Some(without_chip(&label).trim_start_matches("sw").replace('p', "/"))
    }

    /// The first of its module's lanes that a port uses, on a chip of this kind. `None` if that is not known.
    pub fn first_module_lane(
        &self,
        device_id: u16,
        PortNumber(number): PortNumber,
    ) -> Option<usize> {
        let (ports_in_cage, lanes_each) = match (device_id, self.port_count) {
            _ if !self.is_switch() => (1, 0),
            (QUANTUM, 81) => (2, 2),
            (QUANTUM_2, 129) => (4, 2),
            (QUANTUM_2, _) => (2, 4),
            (QUANTUM_3, _) => return None,
            _ => (1, 0),
        };
        Some(usize::from(number.checked_sub(1)?) % ports_in_cage * lanes_each)
    }

    /// The GUID that all chips of one switch share: the system image GUID, or the node GUID if that is 0.
    pub fn chassis(&self) -> Guid {
        if self.system_guid == Guid(0) { self.guid } else { self.system_guid }
    }

    /// Whether this chip is one plane of a multi-plane (XDR) switch.
    pub fn is_plane(&self) -> bool {
        self.is_switch()
            && (self.device_id == QUANTUM_3 || self.port_count >= QUANTUM_3_CABLED_PORTS)
    }

    /// Other switches with the same chip, such as the Q3200 and the Q3450, have other labels.
    fn is_q3400(&self) -> bool {
        let description = self.description.text();
        description.starts_with("MF0;") && description.contains(":Q3400")
    }

    /// A chip of a director switch names its slot, as in `MF0;core:MCS8500/L03/U1`.
    fn is_director_chip(&self) -> bool {
        let description = self.description.text();
        managed_host_name(&description).is_some() && description.matches('/').count() > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Description, NodeKind};

    fn switch(device_id: u16, port_count: u8) -> Node {
        Node { device_id, ..Node::new(Guid(1), NodeKind::Switch, port_count) }
    }

    #[test]
    fn each_model_has_its_own_labels() {
        for (device, port_count, number, label) in [
            (QUANTUM, 41, 27, Some("27")),
            (QUANTUM, 41, 41, None),
            (QUANTUM, 81, 27, Some("14/1")),
            (QUANTUM_2, 65, 27, Some("1/14/1")),
            (QUANTUM_2, 65, 64, Some("1/32/2")),
            (QUANTUM_2, 65, 65, None),
            (QUANTUM_2, 65, 0, None),
            (QUANTUM_2, 129, 27, Some("1/7/2/1")),
            (QUANTUM_2, 129, 2, Some("1/1/1/2")),
            (QUANTUM_2, 36, 2, None),
            (QUANTUM_3, 146, 144, None),
            (0xC738, 36, 1, None),
        ] {
            assert_eq!(
                switch(device, port_count).panel_label(PortNumber(number)).as_deref(),
                label
            );
        }
    }

    #[test]
    fn a_quantum_3_chip_has_labels_only_in_a_q3400() {
        for (model, number, label) in [
            ("Q3400_RA", 144, Some("sw72p2")),
            ("Q3400_RA", 145, None),
            ("Q3200_RA", 3, None),
            ("Q3450_LD", 3, None),
        ] {
            let description = Description::new(format!("MF0;leaf1:{model}/U1").as_bytes());
            let chip = Node { description, ..switch(QUANTUM_3, 146) };
            assert_eq!(chip.panel_label(PortNumber(number)).as_deref(), label);
        }
    }

    #[test]
    fn mlxlink_takes_the_first_half_of_a_split_port_by_the_whole_port() {
        for (device, port_count, labels) in [
            (QUANTUM, 81, ["14", "14/2"]),
            (QUANTUM_2, 65, ["14/1", "14/2"]),
            (QUANTUM_2, 129, ["7/2", "7/2/2"]),
        ] {
            let label =
                |number| switch(device, port_count).mlxlink_label(PortNumber(number)).unwrap();
            assert_eq!([27, 28].map(label), labels);
        }
    }

    #[test]
    fn the_chips_of_a_director_have_no_labels() {
        let description = Description::new(b"MF0;core:MCS8500/L03/U1");
        assert_eq!(Node { description, ..switch(QUANTUM, 81) }.panel_label(PortNumber(3)), None);
    }
}
