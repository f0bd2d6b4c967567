//! Known problems, which are counted but do not affect the verdict.

use super::{Checked, CheckedPort};
use crate::model::{CounterSet, Node, PortNumber, Selector};

/// One known problem.
#[derive(Clone, Debug, PartialEq)]
pub struct IgnoreRule {
    /// Either end of the cable.
    pub port: Selector,
    /// The other end, if the rule holds only while the cable leads there.
    pub peer: Option<Selector>,
    /// `None` for everything about the cable, its state and its absence included.
    pub counters: Option<CounterSet>,
    /// Why, or whose ticket it is.
    pub comment: String,
}

/// One end of a cable. `None` if there is no such end, or its node is unknown.
pub(super) type Place<'a> = Option<(&'a Node, PortNumber)>;

impl IgnoreRule {
    fn covers(&self, [a, b]: [Place; 2]) -> bool {
        let picks = |selector: &Selector, place: Place| {
            place.is_some_and(|(node, port)| selector.matches_port(node, port))
        };
        [(a, b), (b, a)].into_iter().any(|(near, far)| {
            picks(&self.port, near) && self.peer.as_ref().is_none_or(|peer| picks(peer, far))
        })
    }
}

/// What all the rules together say about one cable.
pub(super) struct KnownProblem {
    /// `None` for everything.
    pub counters: Option<CounterSet>,
    pub comment: String,
}

impl KnownProblem {
    pub fn of_cable(ends: [Place; 2], rules: &[IgnoreRule]) -> Option<Self> {
        let covering: Vec<_> = rules.iter().filter(|rule| rule.covers(ends)).collect();
        let counters =
            covering.iter().try_fold(CounterSet::EMPTY, |all, rule| Some(all | rule.counters?));
        let comments: Vec<_> =
            covering.iter().map(|rule| rule.comment.as_str()).filter(|it| !it.is_empty()).collect();
        (!covering.is_empty()).then(|| Self { counters, comment: comments.join("; ") })
    }
}

impl Checked {
    pub(super) fn known_problem(&self, port: CheckedPort) -> Option<KnownProblem> {
        let far = port.peer.and_then(|peer| Some((self.node(peer.node)?, peer.port)));
        KnownProblem::of_cable([Some((port.node, port.number)), far], &self.policy.ignore)
    }

    /// The counters that the policy lists as known problems of this port's cable.
    pub fn ignored_counters(&self, port: CheckedPort) -> CounterSet {
        let known = self.known_problem(port);
        known.map_or(CounterSet::EMPTY, |known| known.counters.unwrap_or(CounterSet::ALL))
    }
}
