//! The view of one port of a report.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::Report;
use crate::check;
use crate::model::text::printable;
use crate::model::{Counter, Gauge, Guid, Lid, Medium, NodeKind, PortId, PortState, Speed, Width};

/// One port of a node. It prints as `leaf001 port 3`.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub(super) report: &'a Report,
    pub(super) id: PortId,
}

impl Port<'_> {
    /// Its node and its number, which stay the same from scan to scan.
    pub fn id(&self) -> PortId {
        self.id
    }

    /// Whether its node is a switch, an adapter or a router. `None` if nothing is known of the node.
    pub fn node_kind(&self) -> Option<NodeKind> {
        Some(self.report.0.node(self.id.node)?.kind)
    }

    /// Its label on the front panel, such as `1/14/1`, if that is known.
    pub fn label(&self) -> Option<String> {
        self.report.0.node(self.id.node)?.panel_label(self.id.port)
    }

    /// Its own GUID. This and the values below are `None` for a port that is gone.
    pub fn guid(&self) -> Option<Guid> {
        Some(self.scanned()?.guid)
    }

    /// Its address, if the subnet manager has given it one.
    pub fn lid(&self) -> Option<Lid> {
        Some(self.scanned()?.lid).filter(|lid| lid.is_unicast())
    }

    /// The state of its link.
    pub fn state(&self) -> Option<PortState> {
        Some(self.scanned()?.link.state)
    }

    /// The number of lanes, while it has a link.
    pub fn width(&self) -> Option<Width> {
        self.scanned()?.link.width
    }

    /// The speed of one lane, while it has a link.
    pub fn speed(&self) -> Option<Speed> {
        self.scanned()?.link.speed
    }

    /// Whether its counters were read.
    pub fn was_read(&self) -> bool {
        self.scanned().is_some_and(|port| port.reading().is_some())
    }

    /// A counter's total, in the device's own unit. `None` if it was not read.
    pub fn total(&self, counter: Counter) -> Option<u64> {
        self.scanned()?.total(counter)
    }

    /// A counter's increase since the earlier scan. `None` if either scan lacks it.
    pub fn rise(&self, counter: Counter) -> Option<u64> {
        self.scanned()?.rise(counter)
    }

    /// Whether a counter is stuck at its maximum, so that its values are lower bounds.
    pub fn is_saturated(&self, counter: Counter) -> bool {
        self.scanned()
            .is_some_and(|port| port.reading().is_some_and(|it| it.counters.is_saturated(counter)))
    }

    /// The version of its node's firmware, if the physical layer was read.
    pub fn firmware(&self) -> Option<String> {
        Some(printable(&self.scanned()?.node.firmware.as_ref()?.version).into_owned())
    }

    /// What is plugged into it, if the physical layer was read.
    pub fn module(&self) -> Option<Module> {
        let port = self.scanned()?;
        let module = port.module().filter(|module| module.medium != Medium::Unplugged)?;
        let [vendor, part_number, serial_number] =
            [&module.vendor, &module.part_number, &module.serial_number]
                .map(|it| printable(it).into_owned());
        Some(Module {
            is_optical: module.medium == Medium::Optical,
            vendor,
            part_number,
            serial_number,
        })
    }

    /// The name of its node, or the GUID if that is blank.
    pub fn node_name(&self) -> String {
        self.report.0.node_label(self.id.node)
    }

    /// The far end of its cable.
    pub fn peer(&self) -> Option<Self> {
        Some(Self { id: self.scanned()?.peer?, ..*self })
    }

    /// A value of the physical layer, or one for each lane. Empty if it was not read.
    pub fn gauge(&self, gauge: Gauge) -> Vec<f64> {
        self.scanned().map(|port| port.gauge(gauge)).unwrap_or_default()
    }

    fn scanned(&self) -> Option<check::CheckedPort<'_>> {
        self.report.0.port(self.id)
    }
}

impl fmt::Display for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.report.0.label(self.id))
    }
}

impl fmt::Debug for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Port({self})")
    }
}

/// Ports are equal if they are the same port of the same node, even in two reports.
impl PartialEq for Port<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Port<'_> {}

impl Hash for Port<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// What a transceiver or a cable's plug says that it is. [`Port::gauge`] gives what it measures.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Module {
    /// False for copper.
    pub is_optical: bool,
    /// Its maker.
    pub vendor: String,
    /// The maker's number for the model.
    pub part_number: String,
    /// The maker's number for this one.
    pub serial_number: String,
}
