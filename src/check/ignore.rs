//! Known problems, which are counted but do not affect the verdict.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Checked, CheckedPort};
use crate::model::text::{count, first_few};
use crate::model::{CounterSet, Finding, IgnoreRule, Key, Node, PortNumber, Selector};

/// One end of a cable. `None` if there is no such end, or its node is unknown.
pub(super) type Place<'a> = Option<(&'a Node, PortNumber)>;

/// What all the rules together say about one cable.
pub(super) struct KnownProblem {
    /// `None` for everything.
    pub counters: Option<CounterSet>,
    pub comment: String,
}

/// The rules that hold for one scan, indexed so that thousands of them stay quick.
#[derive(Clone, Debug)]
pub(super) struct KnownProblems {
    rules: Vec<IgnoreRule>,
    expired: Vec<String>,
    /// The lengths of the texts in `keyed`. Only the parts of a name that are so long need to be looked up.
    text_lengths: BTreeSet<usize>,
    /// The selectors that may match a node with this key, each as its rule and which end of it.
    keyed: FxHashMap<Key, Vec<(usize, usize)>>,
    /// The selectors that must be tried on every node.
    others: Vec<(usize, usize)>,
}

impl IgnoreRule {
    fn ends(&self) -> impl Iterator<Item = &Selector> {
        [&self.port].into_iter().chain(&self.peer)
    }

    fn covers(&self, [a, b]: [Place; 2]) -> bool {
        let picks = |selector: &Selector, place: Place| {
            place.is_some_and(|(node, port)| selector.matches_port(node, port))
        };
        [(a, b), (b, a)].into_iter().any(|(near, far)| {
            picks(&self.port, near) && self.peer.as_ref().is_none_or(|peer| picks(peer, far))
        })
    }
}

fn text_length(key: &Key) -> Option<usize> {
    if let Key::Text(text) = key { Some(text.len()) } else { None }
}

impl KnownProblems {
    /// `time` is that of the scan.
    pub fn new(rules: &[IgnoreRule], time: Timestamp) -> Self {
        let today = TimeZone::UTC.to_datetime(time).date();
        let (rules, expired): (Vec<_>, Vec<_>) =
            rules.iter().cloned().partition(|rule| rule.until.is_none_or(|last| today <= last));
        let places = rules.iter().enumerate().flat_map(|(index, rule)| {
            rule.ends().enumerate().map(move |(end, selector)| ((index, end), selector.keys()))
        });
        let places = Vec::from_iter(places);
        let mut uses = FxHashMap::<&Key, usize>::default();
        places
            .iter()
            .flat_map(|it| &it.1)
            .flatten()
            .for_each(|key| *uses.entry(key).or_default() += 1);
        let (mut keyed, mut others) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for (place, lists) in &places {
            // A text that many rules share, such as `node`, would make them all candidates.

            let rank = |keys: &&Vec<Key>| {
                keys.iter().map(|key| (uses[key], Reverse(text_length(key)))).max()
            };
            match lists.iter().min_by_key(rank) {
                Some(keys) => {
                    keys.iter().for_each(|key| keyed.entry(key.clone()).or_default().push(*place))
                }
                None => others.push(*place),
            }
        }
        let text_lengths = keyed.keys().filter_map(text_length).collect();
        let expired = expired.iter().map(|rule| format!("'{}'", rule.port)).collect();
        Self { rules, expired, text_lengths, keyed, others }
    }

    /// The selectors that may match a node, some of them more than once.
    fn candidates(&self, node: &Node) -> Vec<(usize, usize)> {
        let mut found = self.others.clone();
        if self.keyed.is_empty() {
            return found;
        }
        let mut add = |key: &Key| found.extend(self.keyed.get(key).into_iter().flatten());
        for name in node.alias.iter().map(String::as_str).chain([&*node.own_name()]) {
            for &length in self.text_lengths.range(..=name.len()) {
                let parts =
                    (0..=name.len() - length).filter_map(|start| name.get(start..start + length));
                parts.for_each(|part| add(&Key::Text(part.to_owned())));
            }
        }
        add(&Key::Guid(node.guid));
        for port in node.ports.iter().take(if node.is_switch() { 1 } else { usize::MAX }) {
            port.lids().map(Key::Lid).chain([Key::Guid(port.guid)]).for_each(|key| add(&key));
        }
        found
    }

    pub fn of_cable(&self, ends: [Place; 2]) -> Option<KnownProblem> {
        let candidates = ends.iter().flatten().flat_map(|(node, _)| self.candidates(node));
        let mut indices = Vec::from_iter(candidates.map(|(index, _)| index));
        indices.sort_unstable();
        indices.dedup();
        let rules = indices.into_iter().map(|index| &self.rules[index]);
        let covering = Vec::from_iter(rules.filter(|rule| rule.covers(ends)));
        let counters =
            covering.iter().try_fold(CounterSet::EMPTY, |all, rule| Some(all | rule.counters?));
        let comments: Vec<_> =
            covering.iter().map(|rule| rule.comment.as_str()).filter(|it| !it.is_empty()).collect();
        (!covering.is_empty()).then(|| KnownProblem { counters, comment: comments.join("; ") })
    }

    /// The selectors that pick no port of these nodes, in the order of the rules.
    fn unmatched(&self, nodes: &[&Node]) -> Vec<String> {
        let selector = |(index, end): (usize, usize)| self.rules[index].ends().nth(end);
        let is_matched = Vec::from_iter(self.rules.iter().map(|_| [false; 2].map(AtomicBool::new)));
        nodes.par_iter().for_each(|node| {
            for place in self.candidates(node) {
                let flag = &is_matched[place.0][place.1];
                let mut ports = (0..=node.port_count).map(PortNumber);
                if !flag.load(Relaxed)
                    && let Some(selector) = selector(place).filter(|it| it.matches_node(node))
                    && ports.any(|port| selector.allows_port(node, port))
                {
                    flag.store(true, Relaxed);
                }
            }
        });
        let ends =
            self.rules.iter().zip(&is_matched).flat_map(|(rule, flags)| rule.ends().zip(flags));
        ends.filter(|(_, flag)| !flag.load(Relaxed)).map(|(end, _)| format!("'{end}'")).collect()
    }
}

impl Checked {
    pub(super) fn known_problem(&self, port: CheckedPort) -> Option<KnownProblem> {
        let far = port
            .peer
            .or(self.lost_peer(port.id()))
            .and_then(|peer| Some((self.node(peer.node)?, peer.port)));
        self.known_problems.of_cable([Some((port.node, port.number)), far])
    }

    /// The comment of the rules that cover all of a finding, which need not be of this scan.
    pub(super) fn reason_to_ignore(&self, finding: &Finding) -> Option<String> {
        let is_within = |counters: CounterSet| {
            !finding.counters.is_empty() && (finding.counters - counters).is_empty()
        };
        let place = |index: usize| {
            finding.ends.get(index).and_then(|end| Some((self.node(end.node)?, end.port)))
        };
        let known = self.known_problems.of_cable([place(0), place(1)]);
        let comment = known.filter(|it| it.counters.is_none_or(is_within)).map(|it| it.comment);
        comment.or_else(|| is_within(self.policy.suppressed).then(String::new))
    }

    /// The counters that the policy lists as known problems of this port's cable.
    pub fn ignored_counters(&self, port: CheckedPort) -> CounterSet {
        let known = self.known_problem(port);
        known.map_or(CounterSet::EMPTY, |known| known.counters.unwrap_or(CounterSet::ALL))
    }

    /// Warnings about the rules that do nothing, which their author would not notice otherwise.
    pub fn idle_rules(&self) -> impl Iterator<Item = String> {
        let known = &self.known_problems;
        let may_tell = !known.rules.is_empty() && self.scan.found_all_nodes();
        let unmatched = may_tell.then(|| known.unmatched(&Vec::from_iter(self.nodes.iter())));
        [
            (known.expired.clone(), "past the until date"),
            (unmatched.unwrap_or_default(), "matching no port"),
        ]
        .into_iter()
        .filter(|(rules, _)| !rules.is_empty())
        .map(|(rules, fault)| {
            format!("--ignore has {} {fault}: {}", count(rules.len(), "rule"), first_few(&rules))
        })
    }
}
