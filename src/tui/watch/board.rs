//! All that the view knows of the subnet, built up round by round.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::link::{Link, RowEnd};
use crate::check::{CheckedPort, Kind};
use crate::model::{PortId, Read};
use crate::pipeline::monitor::{Event, Round};
use crate::state::Case;
use crate::state::ChangeKind;
use crate::view::View;

const MAX_EVENTS: usize = 1000;

#[derive(Clone, Default)]
pub struct Board {
    /// The links, keyed by their first end. A link that goes down stays until one of its ports gets another
    /// cable.
    pub links: BTreeMap<PortId, Link>,
    /// Newest first.
    pub events: VecDeque<Event>,
    pub latest: Option<Arc<View>>,
    pub failure: Option<String>,
    /// The width in columns of the longest name among the first ends, and among the second ends.
    pub end_widths: [usize; 2],
}

impl Board {
    pub fn handle_round(&mut self, round: &Round) {
        let checked = &round.checked;
        self.latest = Some(Arc::clone(checked));
        self.failure.clone_from(&round.failure);
        round.events.iter().rev().for_each(|event| self.events.push_front(event.clone()));
        self.events.truncate(MAX_EVENTS);

        self.add_cables(checked);
        let [mut findings, mut open] = self.place_findings(checked);
        for (key, link) in &mut self.links {
            link.take_open(open.remove(key).unwrap_or_default());
            link.update(checked, findings.remove(key).unwrap_or_default());
        }
        self.end_widths = [0, 1].map(|side| {
            let ends = self.links.values().filter_map(|link| link.ends.get(side));
            ends.map(RowEnd::width).max().unwrap_or(0)
        });
    }

    fn add_cables(&mut self, checked: &View) {
        let new = (checked.state.changes.iter())
            .filter(|change| matches!(change.kind, ChangeKind::New | ChangeKind::Reached));
        let cables: FxHashSet<_> = new.map(|change| checked.switch_first(change.ends)).collect();
        let taken: FxHashSet<_> = cables.iter().flatten().collect();
        // A cable that has come back keeps its row.
        self.links.retain(|_, link| match &link.ends[..] {
            [near, far] if cables.contains(&[near.id, far.id]) => true,
            ends => !ends.iter().any(|end| taken.contains(&end.id)),
        });
        for (node, port) in checked.scan.links() {
            let Some(peer) = port.peer else { continue };
            let ends = checked.switch_first([node.port_id(port), peer]);
            self.links.entry(ends[0]).or_insert_with(|| Link::new(&ends));
        }
    }

    /// Sorts the findings of the round, and the open ones, by link. A port without a cable gets a row once it has something to show.
    fn place_findings(&mut self, checked: &View) -> [FxHashMap<PortId, Vec<Case>>; 2] {
        let ends = self
            .links
            .iter()
            .flat_map(|(&key, link)| link.ends.iter().map(move |end| (end.id, key)));
        let mut keys: FxHashMap<PortId, PortId> = ends.collect();
        // A link that was lost before the view opened is known only from its finding.
        for finding in checked.open.iter().filter(|it| it.kind == Kind::LinkMissing) {
            if let [a, b] = finding.ends[..]
                && !keys.contains_key(&a)
                && !keys.contains_key(&b)
            {
                let ends = checked.switch_first([a, b]);
                keys.extend(ends.map(|end| (end, ends[0])));
                self.links.insert(ends[0], Link::new(&ends));
            }
        }
        let mut row_of = |id| {
            *keys.entry(id).or_insert_with(|| {
                self.links.insert(id, Link::new(&[id]));
                id
            })
        };
        for port in checked.ports().filter(|&port| has_news(checked, port)) {
            row_of(port.id());
        }
        [&checked.findings, &checked.open].map(|findings| {
            let mut placed = FxHashMap::<_, Vec<_>>::default();
            for finding in findings {
                if let Some(&end) = finding.ends.first() {
                    placed.entry(row_of(end)).or_default().push(finding.clone());
                }
            }
            placed
        })
    }
}

fn has_news(checked: &View, port: CheckedPort) -> bool {
    let errors = checked.policy.summed_errors();
    port.read == Read::Failed || port.increase.is_some_and(|it| it.risen(errors).next().is_some())
}
