//! Which local port a scan uses. Nothing here touches the machine.

use std::fmt;

use crate::model::text::printable;
use crate::model::{Guid, Lid, PhysicalState, PortName, PortState};
use crate::transport::{OtherPort, PortError};

/// In PortInfo.CapabilityMask. libibumad takes it to mean that the port has no queue pair 0.
const IS_SM_DISABLED: u32 = 0x400;

/// What the user asked for with `-C`, `-P` and `-Y`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub device: Option<String>,
    /// As in libibumad, 0 means any.
    pub port: Option<u8>,
    /// The index into the local P_Key table for path and counter requests. By default the best entry is
    /// chosen.
    pub pkey_index: Option<u16>,
    /// The port that earlier scans were made from. It is preferred to other ports that are equally good.
    pub usual: Option<PortName>,
}

/// One port of this machine, as its kernel describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalPort {
    pub name: PortName,
    pub guid: Guid,
    pub link_layer: String,
    pub state: PortState,
    pub physical: PhysicalState,
    /// PortInfo.CapabilityMask.
    pub capabilities: u32,
    pub lid: Lid,
    pub sm_lid: Lid,
    pub gbps: Option<f64>,
    pub firmware: Option<String>,
    pub p_keys: Vec<u16>,
    pub is_virtual_function: bool,
    /// Whether it leads only to the NVSwitches on the host's own GPU baseboard.
    pub is_bridge: bool,
}

impl LocalPort {
    pub fn is_infiniband(&self) -> bool {
        self.link_layer == "InfiniBand"
    }

    pub fn is_active(&self) -> bool {
        self.state == PortState::Active
    }

    /// Whether it can carry SMPs, going by its capability mask.
    pub fn has_smi(&self) -> bool {
        self.capabilities & IS_SM_DISABLED == 0
    }

    /// Whether a directed route can start here. Port 0 of a switch needs no cable for that.
    fn has_link(&self) -> bool {
        self.is_active() || self.physical == PhysicalState::LinkUp || self.name.number == 0
    }

    /// Why nothing at all can be sent from this port.
    pub fn obstacle(&self) -> Option<PortError> {
        let port = self.name.clone();
        if !self.is_infiniband() {
            Some(PortError::NotInfiniBand { port, link_layer: printable(&self.link_layer).into() })
        } else if !self.has_link() {
            Some(PortError::Down { port, physical: self.physical })
        } else {
            None
        }
    }
}

/// The devices that carry a port's general (GSI) and subnet management (SMI) traffic. They are the same
/// device, except on a multi-plane adapter.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    /// For path and counter requests.
    pub gsi: &'a LocalPort,
    /// For SMPs.
    pub smi: &'a LocalPort,
}

impl<'a> Pair<'a> {
    /// A multi-plane adapter is two devices with one port GUID: an ordinary one without SMI, and
    /// one with SMI alone and a port per plane.
    pub fn of(port: &'a LocalPort, ports: &'a [LocalPort]) -> Self {
        let other_sides = ports.iter().filter(|other| {
            other.guid == port.guid
                && port.guid != Guid(0)
                && other.name.device != port.name.device
                && other.has_smi() != port.has_smi()
                && other.is_infiniband()
        });
        match other_sides.min_by_key(|other| (!other.has_link(), &other.name)) {
            Some(gsi) if port.has_smi() => Self { gsi, smi: port },
            Some(smi) => Self { gsi: port, smi },
            None => Self { gsi: port, smi: port },
        }
    }

    fn obstacle(self) -> Option<PortError> {
        self.gsi.obstacle().or_else(|| self.smi.obstacle())
    }

    /// The other active ports of the machine that lead to a fabric, each adapter port once.
    pub fn others(self, ports: &[LocalPort]) -> Vec<OtherPort> {
        let others = ports.iter().filter(|port| {
            port.is_infiniband()
                && port.is_active()
                && !port.is_bridge
                && port.name != self.gsi.name
        });
        let pairs = others
            .map(|port| (port, Pair::of(port, ports)))
            .filter(|(port, pair)| pair.gsi == *port);
        let other = |(port, pair): (&LocalPort, Pair)| OtherPort {
            name: port.name.clone(),
            guid: port.guid,
            needs_smi_device: !pair.smi.has_smi() && !port.is_virtual_function,
        };
        pairs.map(other).collect()
    }
}

impl Choice {
    /// The first active InfiniBand port by name. Failing that, one that only has a link, which can
    /// still map its subnet. A port that seems to lack SMI comes last, and the kernel may refuse it.
    pub fn best<'a>(&self, ports: &'a [LocalPort]) -> Result<Pair<'a>, PortError> {
        let best = self.ranked(ports)?[0];
        let bridge =
            self.passes_over(best.gsi).then(|| PortError::Bridge { port: best.gsi.name.clone() });
        bridge.or_else(|| best.obstacle()).map_or(Ok(best), Err)
    }

    /// A pair for each plane of a multi-plane adapter, linked or not, unless `-C` and `-P` name one.
    pub fn planes<'a>(&self, pair: Pair<'a>, ports: &'a [LocalPort]) -> Vec<Pair<'a>> {
        let names_plane =
            self.device.as_ref() == Some(&pair.smi.name.device) && self.port > Some(0);
        if pair.smi == pair.gsi || names_plane {
            return vec![pair];
        }
        let planes = ports
            .iter()
            .filter(|it| it.name.device == pair.smi.name.device && it.guid == pair.smi.guid);
        planes.map(|smi| Pair { smi, ..pair }).collect()
    }

    /// Whether the port is a bridge to NVSwitches that `-C` does not name. Such a bridge has a subnet
    /// of its own, which is rarely the one that the user wants to scan or clear.
    pub fn passes_over(&self, port: &LocalPort) -> bool {
        port.is_bridge && self.device.is_none()
    }

    /// Every active InfiniBand port that can carry a scan, each adapter port once; else the best.
    pub fn all<'a>(&self, ports: &'a [LocalPort]) -> Result<Vec<Pair<'a>>, PortError> {
        let mut pairs = self.ranked(ports)?;
        pairs
            .retain(|pair| pair.obstacle().is_none() && pair.gsi.is_active() && pair.smi.has_smi());
        pairs.retain(|pair| !self.passes_over(pair.gsi));
        pairs.dedup_by_key(|pair| &pair.gsi.name);
        if pairs.is_empty() {
            pairs.push(self.best(ports)?);
        }
        Ok(pairs)
    }

    /// Whether the user's `-C` and `-P` allow this port.
    pub fn allows(&self, name: &PortName) -> bool {
        self.device.as_ref().is_none_or(|device| *device == name.device)
            && self.port.is_none_or(|number| number == 0 || number == name.number)
    }

    /// The allowed ports, best first. Never empty.
    fn ranked<'a>(&self, ports: &'a [LocalPort]) -> Result<Vec<Pair<'a>>, PortError> {
        let allowed = ports.iter().filter(|port| self.allows(&port.name));
        let mut pairs: Vec<_> = allowed.map(|port| Pair::of(port, ports)).collect();
        pairs.sort_by_key(|&Pair { gsi, smi }| {
            let linked = gsi.has_link() && smi.has_link();
            let faults = [
                !gsi.is_infiniband(),
                self.passes_over(gsi),
                !linked,
                !smi.has_smi(),
                !gsi.is_active(),
            ];
            let is_usual = [gsi, smi].iter().any(|it| Some(&it.name) == self.usual.as_ref());
            (faults, !is_usual, &gsi.name, &smi.name)
        });
        if ports.is_empty() {
            Err(PortError::NoAdapter)
        } else if pairs.is_empty() {
            let mut present: Vec<_> = ports.iter().map(|port| port.name.clone()).collect();
            present.sort();
            Err(PortError::NoSuchPort { asked: self.to_string(), present })
        } else {
            Ok(pairs)
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.device.as_deref().map(printable), self.port.filter(|&number| number != 0)) {
            (Some(device), Some(number)) => write!(f, "{device} port {number}"),
            (Some(device), None) => write!(f, "device {device}"),
            (None, Some(number)) => write!(f, "port {number}"),
            (None, None) => f.write_str("any port"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ports written as `device:number:guid:traits`.
    fn machine(text: &str) -> Vec<LocalPort> {
        let port = |text: &str| {
            let fields: Vec<_> = text.split(':').collect();
            let is = |word| fields[3].contains(word);
            LocalPort {
                name: PortName { device: fields[0].into(), number: fields[1].parse().unwrap() },
                guid: Guid(fields[2].parse().unwrap()),
                link_layer: if is("eth") { "Ethernet" } else { "InfiniBand" }.into(),
                state: PortState::from_code(if is("down") {
                    1
                } else if is("init") {
                    2
                } else {
                    4
                }),
                physical: if is("down") { PhysicalState::Polling } else { PhysicalState::LinkUp },
                capabilities: if is("nosmi") { 0x2651_ec48 } else { 0x2651_e848 },
                lid: Lid(1),
                sm_lid: Lid(1),
                gbps: None,
                firmware: None,
                p_keys: Vec::new(),
                is_virtual_function: is("virtual"),
                is_bridge: is("bridge"),
            }
        };
        text.split_whitespace().map(port).collect()
    }

    fn choice(device: &str, port: u8) -> Choice {
        Choice {
            device: (!device.is_empty()).then(|| device.into()),
            port: Some(port),
            ..Choice::default()
        }
    }

    fn brief(Pair { gsi, smi }: Pair<'_>) -> String {
        format!("{}:{}+{}:{}", gsi.name.device, gsi.name.number, smi.name.device, smi.name.number)
    }

    const PLANES: &str = "smi0:1:7:down smi0:2:7: smi0:3:7: x:1:7:nosmi";

    #[test]
    fn the_best_port_is_chosen_or_its_obstacle_named() {
        for (ports, device, port, expected) in [
            ("b:1:2: a:1:1:", "", 0, "a:1+a:1"),
            ("a:1:1:eth b:1:2:down c:1:3:init d:1:4:nosmi e:1:5:", "", 0, "e:1+e:1"),
            ("a:1:1:eth b:1:2:down c:1:3:init", "", 0, "c:1+c:1"),
            ("a:1:1:nosmi", "", 0, "a:1+a:1"),
            ("a:1:1:down a:2:2:", "a", 0, "a:2+a:2"),
            ("a:1:1: b:1:2: b:2:3:", "", 2, "b:2+b:2"),
            ("switch:0:1:down", "", 0, "switch:0+switch:0"),
            ("a:1:0:nosmi b:1:0:", "a", 0, "a:1+a:1"),
            (PLANES, "", 0, "x:1+smi0:2"),
            (PLANES, "x", 1, "x:1+smi0:2"),
            (PLANES, "smi0", 3, "x:1+smi0:3"),
            (PLANES, "smi0", 1, "smi0 port 1 is down (polling)"),
            ("a:1:1:bridge b:1:2:", "", 0, "b:1+b:1"),
            ("a:1:1:bridge b:1:2:", "a", 0, "a:1+a:1"),
            ("a:1:1:bridge b:1:2:down", "", 1, "b port 1 is down (polling)"),
            (
                "a:1:1:bridge b:1:2:eth",
                "",
                0,
                "a port 1 is a bridge to this host's own NVSwitches, and no port leads to a fabric",
            ),
            ("", "a", 0, "no InfiniBand adapter found"),
            ("a:1:1:eth b:1:2:down", "", 0, "b port 1 is down (polling)"),
            (
                "a:1:1:eth b:1:2:",
                "a",
                0,
                "a port 1 is not an InfiniBand port: its link layer is Ethernet",
            ),
            ("a:1:1:down a:2:2:", "a", 1, "a port 1 is down (polling)"),
            ("a:1:1:", "b", 0, "this machine has no device b"),
            ("a:1:1:", "a", 2, "this machine has no a port 2"),
        ] {
            let chosen =
                choice(device, port).best(&machine(ports)).map_or_else(|it| it.cause(), brief);
            assert_eq!(chosen, expected, "-C {device:?} -P {port} on {ports}");
        }
    }

    #[test]
    fn every_plane_is_entered_unless_one_is_named() {
        let ports = machine(PLANES);
        let planes = |choice: Choice| {
            Vec::from_iter(
                choice.planes(choice.best(&ports).unwrap(), &ports).into_iter().map(brief),
            )
        };
        for all in [choice("", 0), choice("x", 1), choice("smi0", 0)] {
            assert_eq!(planes(all), ["x:1+smi0:1", "x:1+smi0:2", "x:1+smi0:3"]);
        }
        assert_eq!(planes(choice("smi0", 3)), ["x:1+smi0:3"]);
    }

    #[test]
    fn the_other_ports_are_those_that_lead_to_a_fabric() {
        let ports = machine(&format!(
            "a:1:1: b:1:2:bridge c:1:3:down d:1:4:eth e:1:5:nosmi f:1:6:nosmi,virtual {PLANES}"
        ));
        let others = Choice::default().best(&ports).unwrap().others(&ports);
        let others =
            Vec::from_iter(others.iter().map(|it| (&*it.name.device, it.needs_smi_device)));
        assert_eq!(others, [("e", true), ("f", false), ("x", false)]);
    }

    #[test]
    fn all_ports_are_the_active_ones_with_each_adapter_once() {
        let all = |ports: &str| -> Vec<String> {
            Choice::default().all(&machine(ports)).unwrap().into_iter().map(brief).collect()
        };
        let mixed =
            format!("{PLANES} a:1:1:eth b:1:2: b:2:3:down c:1:4:init vf:1:5:nosmi a0:1:6:bridge");
        assert_eq!(all(&mixed), ["b:1+b:1", "x:1+smi0:2"]);
        assert_eq!(all("a:1:1:init b:1:2:down"), ["a:1+a:1"]);
    }
}
