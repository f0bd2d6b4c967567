//! Puts an incident into words.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Incident;
use super::cause::{Cause, NodeEvent};
use crate::check::CheckedPort;
use crate::model::text::{count, first_few};
use crate::model::units::utc;
use crate::model::{
    Basis, Counter, CounterSet, Guid, Kind, Node, Status, Topic, hostlist, managed_host_name,
};
use crate::state::{Case, DAY};
use crate::view::View;

const NO_MANAGER: &str = "no subnet manager answers";

/// The likely cause and the next step.
pub struct Advice {
    pub cause: String,
    pub action: String,
}

impl Incident {
    /// For programs. An incident about one cable has the kind of its worst finding.
    pub fn kind(&self, view: &View) -> &'static str {
        match self.cause {
            Some(Cause::Switch(NodeEvent::Gone(_), _)) => "switch-gone",
            Some(Cause::Switch(NodeEvent::Appeared, _)) => "switch-appeared",
            Some(Cause::Switch(..)) => "switch-restarted",
            Some(Cause::ManyHosts(event) | Cause::Host(event, _)) => match event {
                NodeEvent::Gone(_) => "host-down",
                NodeEvent::Appeared => "host-appeared",
                NodeEvent::Restarted | NodeEvent::RestartedOnce => "host-restarted",
            },
            Some(Cause::Cooling(_)) => "switch-hot",
            Some(Cause::Swapped(_)) => "cables-swapped",
            Some(Cause::CutOff) => "scanner-cut-off",
            Some(Cause::NoManager) => Kind::SubnetManager.name(),
            _ => self.worst(view).kind.name(),
        }
    }

    /// What it is, in words that stay the same from scan to scan, so that they can name an alert.
    pub fn title(&self, view: &View) -> String {
        match self.cause {
            None if self.worst(view).kind == Kind::SubnetManager => match self.worst(view).topic {
                None => NO_MANAGER.to_owned(),
                Some(Topic::NewMaster) => "the subnet has a new master subnet manager".to_owned(),
                _ => self.worst(view).summary.clone(),
            },
            Some(Cause::Addresses(topic)) => match topic {
                Topic::Lid => "several ports have LIDs that overlap",
                Topic::Prefix => "several ports have another subnet prefix",
                _ => "several ports follow another manager than the master",
            }
            .to_owned(),
            Some(Cause::Cooling(chassis)) => {
                let names = self.switches(view, chassis);
                format!("switch {} has too little cooling", first_few(&names))
            }
            None | Some(Cause::Planes(..) | Cause::Supply(_)) => {
                let kind = self.worst(view).kind;
                let cables = self.members(view).filter(|finding| finding.kind == kind);
                let place = match cables.min_by_key(|it| it.cable()).map(|it| &it.ends[..]) {
                    Some(&[a, b]) => {
                        view.switch_first([a, b]).map(|it| view.label(it)).join(" <-> ")
                    }
                    _ => view.place(self.worst(view)),
                };
                format!("{kind} on {place}")
            }
            Some(Cause::NoManager) => NO_MANAGER.to_owned(),
            Some(Cause::CutOff) => {
                "the scanning host is cut off from most of the subnet".to_owned()
            }
            Some(Cause::Switch(_, chassis)) if chassis.is_stand_in() => {
                let names = self.switches(view, chassis);
                format!("no switch is named {}, as the plan has it", first_few(&names))
            }
            Some(Cause::Switch(event, chassis)) => {
                let what = match event {
                    NodeEvent::Gone(_) => "is gone",
                    NodeEvent::Appeared => "has appeared",
                    NodeEvent::Restarted => "restarted",
                    NodeEvent::RestartedOnce => "has restarted or was cleared at some time",
                };
                match &self.switches(view, chassis)[..] {
                    [one] => format!("switch {one} {what}"),
                    many => format!("switches {} are gone", first_few(many)),
                }
            }
            Some(Cause::ManyHosts(event)) => match event {
                NodeEvent::Gone(_) => "several hosts went down together",
                NodeEvent::Appeared => "several hosts have appeared",
                NodeEvent::Restarted => "several hosts restarted together",
                NodeEvent::RestartedOnce => "several hosts have restarted at some time",
            }
            .to_owned(),
            Some(Cause::Host(event, adapter)) => {
                let host = view.node(adapter).and_then(Node::host_name);
                let what = match event {
                    NodeEvent::Gone(_) => "is down",
                    NodeEvent::Appeared => "has appeared",
                    NodeEvent::Restarted => "restarted",
                    NodeEvent::RestartedOnce => "has restarted at some time",
                };
                format!("host {} {what}", host.unwrap_or_else(|| view.node_name(adapter)))
            }
            Some(Cause::Swapped(plugs)) => {
                format!(
                    "the cables at {} are swapped",
                    plugs.map(|it| view.label(it)).join(" and ")
                )
            }
            Some(Cause::CountersCleared) => "counters were reset on several links".to_owned(),
        }
    }

    /// What was seen, and where, in one line.
    pub fn summary(&self, view: &View) -> String {
        let worst = self.worst(view);
        match self.cause {
            None | Some(Cause::Planes(..)) => {
                let planes = self.planes(view).map(|it| format!(", {it}")).unwrap_or_default();
                format!("{}: {}{planes}", view.place(worst), worst.summary)
            }
            Some(Cause::Swapped(_)) => self.title(view),
            Some(Cause::Addresses(_)) => {
                format!("{} ({})", self.title(view), count(self.members.len(), "port"))
            }
            Some(_) => {
                let hosts = match (self.cause, view.hosts(self.members(view)).len()) {
                    (Some(Cause::Host(..)), _) | (_, 0) => String::new(),
                    (_, hosts) => format!(", {}", count(hosts, "host")),
                };
                format!("{} ({}{hosts})", self.title(view), count(self.links(view), "link"))
            }
        }
    }

    /// Such as `on 4 planes of one cable`, if that is what it is about.
    pub fn planes(&self, view: &View) -> Option<String> {
        matches!(self.cause, Some(Cause::Planes(..)))
            .then(|| format!("on {} planes of one cable", self.links(view)))
    }

    pub fn advice(&self, view: &View) -> Advice {
        const NOTHING: &str = "Nothing, if that was expected.";
        let (cause, action) = match self.cause {
            Some(Cause::Switch(NodeEvent::Gone(_), chassis)) if !chassis.is_stand_in() => (
                "The switch is off or hung, or every link to it is down.",
                "Check the switch's power and console. If it was removed or replaced, use --accept.",
            ),
            Some(Cause::Cooling(_)) => {
                let of_fan = self
                    .members(view)
                    .find(|it| matches!(it.topic, Some(Topic::Fan | Topic::MissingFan)));
                let cause = "Many of its modules are too hot at once, so the fault is not in them.";
                let cause = of_fan.map_or(cause.into(), |it| {
                    format!("Its modules are too hot, and {}.", it.summary)
                });
                let action =
                    "Check the switch's fans and the air that it draws in. Swap no module.".into();
                return Advice { cause, action };
            }
            Some(Cause::CutOff) => (
                "These links are down, or the switches at their far ends are. What lies behind them may well be healthy.",
                "Check these links, or scan from a host on the other side.",
            ),
            Some(Cause::Switch(NodeEvent::Restarted, _)) => (
                "It lost its counters and all its links went down: a reboot, or a loss of power.",
                "If that was not planned, read the switch's log and check its power.",
            ),
            Some(Cause::ManyHosts(NodeEvent::Gone(_))) => (
                "They are off or rebooting. Hosts that go at one time often share a rack's power.",
                "Check their power and consoles.",
            ),
            Some(Cause::Switch(NodeEvent::RestartedOnce, _)) => {
                ("Its neighbours remember link-downs or traffic that it does not.", NOTHING)
            }
            Some(Cause::Host(NodeEvent::Gone(_), _)) => (
                "All its adapters are gone, so the host is off, hung or rebooting.",
                "Check its power and console before you touch its cables.",
            ),
            Some(Cause::ManyHosts(NodeEvent::Restarted | NodeEvent::RestartedOnce))
            | Some(Cause::Host(NodeEvent::Restarted | NodeEvent::RestartedOnce, _)) => {
                ("Every link of a host went down, as in a reboot.", NOTHING)
            }
            Some(Cause::Swapped(_)) if view.plan.is_none() => (
                "Each of the two cables is in the other's port.",
                "Exchange those two plugs. If the new cabling is meant, use --accept.",
            ),
            Some(Cause::NoManager) => {
                let mut members = self.members(view);
                let of_manager =
                    members.find(|it| it.kind == Kind::SubnetManager && it.topic.is_none());
                return Advice::of(of_manager.unwrap_or(self.worst(view)));
            }
            _ => return Advice::of(self.worst(view)),
        };
        Advice { cause: cause.into(), action: action.into() }
    }

    /// Its hosts as a host list, which may be empty.
    pub fn host_list(&self, view: &View) -> String {
        hostlist::fold(&view.hosts(self.members(view)))
    }

    /// Its title or its summary, followed by its hosts unless that names them already.
    pub fn headline(&self, view: &View, text: String) -> String {
        let is_named = !self.is_group() || matches!(self.cause, Some(Cause::Host(..)));
        match self.host_list(view) {
            hosts if is_named || hosts.is_empty() => text,
            hosts => format!("{text}: {hosts}"),
        }
    }

    /// `Worse` if only some of its findings are new. Those that are harmless have no say in it.
    pub fn status(&self, view: &View) -> Status {
        let least = self.severity.min(view.policy.least_notable());
        let members = self.members(view).filter(|finding| finding.severity >= least);
        let all_are = |status| members.clone().all(|finding| finding.status() == status);
        let status = [Status::New, Status::Ongoing].into_iter().find(|&status| all_are(status));
        status.unwrap_or(Status::Worse)
    }

    /// Such as `ongoing, first seen 2026-01-31 08:00:00 UTC`. `None` if no finding of the scan is
    /// other than new, as in a first run.
    pub fn age(&self, view: &View) -> Option<String> {
        let (worst, status) = (self.worst(view), self.status(view));
        let began = utc(self.members(view).map(|finding| finding.first_seen).min()?);
        let is_just_found = status == Status::New && worst.first_seen >= view.state.now();
        let relapse = worst.relapse_text().filter(|_| !self.is_group());
        let age = match status {
            _ if is_just_found && relapse.is_some() => return relapse,
            _ if is_just_found && view.has_only_news => return None,
            _ if is_just_found => status.to_string(),
            Status::Ongoing if self.is_open(view) => format!("open since {began}"),
            _ => format!("{status}, first seen {began}"),
        };
        let counted = if self.is_group() { None } else { view.counted_since_start(worst) };
        Some(Vec::from_iter([age].into_iter().chain(relapse).chain(counted)).join("; "))
    }

    /// Whether it rests on lifetime totals alone, and so may be long over.
    pub fn is_lifetime(&self, view: &View) -> bool {
        let mut members = self.members(view).filter(|it| it.severity == self.severity);
        members.all(|finding| finding.is_lifetime)
    }

    fn links(&self, view: &View) -> usize {
        let cables = self.members(view).filter(|finding| finding.ends.len() == 2);
        BTreeSet::from_iter(cables.map(|it| it.cable())).len()
    }

    /// The names of the switches that the event happened to. The chips of a chassis have one name.
    fn switches(&self, view: &View, chassis: Guid) -> Vec<String> {
        let ends = self.members(view).flat_map(|finding| &finding.ends);
        let nodes = ends.filter_map(|end| view.node(end.node)).filter(|node| node.is_switch());
        let mut chips = BTreeMap::<_, BTreeMap<_, _>>::new();
        for node in nodes.filter(|node| match self.cause {
            Some(Cause::Switch(NodeEvent::Gone(_), _)) => view.nodes.is_gone(node.guid),
            _ => node.chassis() == chassis,
        }) {
            chips.entry(node.chassis()).or_default().insert(node.guid, node);
        }
        let name = |chips: &BTreeMap<Guid, &Node>| {
            let (&guid, node) = chips.first_key_value()?;
            let host = managed_host_name(&node.label()).map(str::to_owned);
            Some(host.filter(|_| chips.len() > 1).unwrap_or_else(|| view.node_name(guid)))
        };
        BTreeSet::from_iter(chips.values().filter_map(name)).into_iter().collect()
    }
}

impl Advice {
    fn of(finding: &Case) -> Self {
        Self { cause: finding.cause.clone(), action: finding.action.clone() }
    }
}

impl Case {
    /// What it counts, and how many of those there have been since it began.
    fn counted(&self) -> (&'static str, u64) {
        match self.kind {
            Kind::LinkFlapping | Kind::LinkDowned => {
                ("link-down", self.totals.get(Counter::LinkDowned))
            }
            _ => ("error", self.totals.only(CounterSet::ALL - CounterSet::DETAILS).sum()),
        }
    }

    /// Such as `224,056 errors in all`, if more than one scan has added to them.
    pub fn total_text(&self) -> Option<String> {
        let (what, total) = self.counted();
        (total > 0 && self.first_seen < self.last_seen)
            .then(|| format!("{} in all", count(total as usize, what)))
    }
}

impl View {
    /// Such as `224,056 errors in all, and none since 2026-01-31 08:00:00 UTC`. `None` if that
    /// would add nothing to the finding's own words.
    pub fn counted_since_start(&self, case: &Case) -> Option<String> {
        let (in_all, what) = (case.total_text(), case.counted().0);
        let quiet = self.quiet_since(case).map(|time| format!("no {what}s since {}", utc(time)));
        in_all.into_iter().chain(quiet).reduce(|all, quiet| format!("{all}, and {quiet}"))
    }

    /// The time by which a case that has gone quiet will close, unless its counters rise again.
    pub fn closes_by(&self, case: &Case) -> Option<Timestamp> {
        self.quiet_since(case).filter(|_| case.basis == Basis::Increases)?;
        case.last_seen.checked_add(DAY).ok()
    }

    /// Whether the last scan found that a case's counters have risen.
    pub fn is_counting(&self, case: &Case) -> bool {
        let rose = |port: CheckedPort| case.counters.iter().any(|it| port.rise(it) > Some(0));
        case.is_on_errors() && case.ends.iter().filter_map(|&end| self.port(end)).any(rose)
    }

    /// When a case's counters last rose, if that was before the last scan.
    pub fn quiet_since(&self, case: &Case) -> Option<Timestamp> {
        let periods = case.cable().into_iter().flat_map(|cable| self.state.recent_periods(cable));
        let rises = periods.filter(|period| !period.counts().only(case.counters).is_empty());
        let last = rises.map(|period| period.end).fold(case.last_seen, Timestamp::max);
        let is_watched = self.state.watched_until(case.ends.iter().copied()) > last;
        (case.is_on_errors() && !case.is_lifetime && is_watched && last < self.state.now())
            .then_some(last)
    }
}
