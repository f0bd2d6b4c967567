//! Names ports so that no two can be confused.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use crate::check::{Checked, Finding, link_text};
use crate::model::{Port, PortId};

pub struct Names<'a> {
    checked: &'a Checked,
    /// Names that several nodes have, as those left at their factory description do.
    shared: FxHashSet<Cow<'a, str>>,
}

impl<'a> Names<'a> {
    pub fn new(checked: &'a Checked) -> Self {
        let mut seen = FxHashSet::default();
        let names = checked.scan.nodes.iter().map(|node| node.name());
        Self { checked, shared: names.filter_map(|name| seen.replace(name)).collect() }
    }

    /// Such as `leaf001 port 3`, with the node's GUID if the name alone does not find it.
    pub fn port(&self, id: PortId) -> String {
        match self.checked.node(id.node) {
            Some(node) if self.shared.contains(&node.name()) && !node.name().trim().is_empty() => {
                format!("{} ({}) port {}", node.label(), node.guid, id.port)
            }
            _ => self.checked.label(id),
        }
    }

    pub fn place(&self, finding: &Finding) -> String {
        finding.place(|end| self.port(end))
    }
}

/// What `--report-port` adds: `0x0000000000200003 LID 7, active, 4x HDR`.
pub fn address_and_link(port: &Port) -> String {
    format!("{} LID {}, {}", port.guid, port.lid, link_text(&port.link))
}
