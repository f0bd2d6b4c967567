//! All that the view knows of the subnet, built up round by round.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::link::{Link, RowEnd};
use crate::check::{Checked, Finding};
use crate::model::{CounterSet, Port, PortId, Read, Scan};
use crate::monitor::{Event, Round};

const MAX_EVENTS: usize = 1000;

#[derive(Clone, Default)]
pub struct Board {
    /// By their first end. A link that falls stays until one of its ports gets another.
    pub links: BTreeMap<PortId, Link>,
    /// Newest first.
    pub events: VecDeque<Event>,
    pub latest: Option<Arc<Checked>>,
    pub failure: Option<String>,
    /// The widest first end, and the widest second.
    pub end_widths: [usize; 2],
}

impl Board {
    pub fn handle_round(&mut self, round: &Round) {
        let checked = &round.checked;
        self.latest = Some(Arc::clone(checked));
        self.failure.clone_from(&round.failure);
        round.events.iter().rev().for_each(|event| self.events.push_front(event.clone()));
        self.events.truncate(MAX_EVENTS);

        self.add_cables(&checked.scan);
        let mut findings = self.place_findings(checked);
        for (key, link) in &mut self.links {
            link.update(checked, findings.remove(key).unwrap_or_default());
        }
        self.end_widths = [0, 1].map(|side| {
            let ends = self.links.values().filter_map(|link| link.ends.get(side));
            ends.map(RowEnd::width).max().unwrap_or(0)
        });
    }

    fn add_cables(&mut self, scan: &Scan) {
        self.links.retain(|_, link| {
            link.ends.iter().all(|end| {
                let peer = scan.port(end.id).and_then(|(_, port)| port.peer);
                peer.is_none_or(|peer| link.ends.iter().any(|other| other.id == peer))
            })
        });
        for (node, port) in scan.links() {
            let Some(peer) = port.peer else { continue };
            let ends = scan.switch_first([node.port_id(port), peer]);
            self.links.entry(ends[0]).or_insert_with(|| Link::new(&ends));
        }
    }

    /// Sorts the findings by link. A port without a cable gets a row once it has something to show.
    fn place_findings(&mut self, checked: &Checked) -> FxHashMap<PortId, Vec<Finding>> {
        let ends = self
            .links
            .iter()
            .flat_map(|(&key, link)| link.ends.iter().map(move |end| (end.id, key)));
        let mut keys: FxHashMap<PortId, PortId> = ends.collect();
        let mut row_of = |id| {
            *keys.entry(id).or_insert_with(|| {
                self.links.insert(id, Link::new(&[id]));
                id
            })
        };
        for (node, port) in checked.scan.ports().filter(|(_, port)| has_news(port)) {
            row_of(node.port_id(port));
        }
        let mut placed = FxHashMap::<_, Vec<_>>::default();
        for finding in &checked.findings {
            if let Some(&end) = finding.ends.first() {
                placed.entry(row_of(end)).or_default().push(finding.clone());
            }
        }
        placed
    }
}

fn has_news(port: &Port) -> bool {
    let mut rises = port.increase.iter().flat_map(|increase| increase.iter());
    port.read == Read::Failed
        || rises.any(|(counter, rise)| rise > 0 && CounterSet::ERROR_EVENTS.contains(counter))
}
