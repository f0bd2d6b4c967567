//! Which cause a finding shares with others.

use std::mem::discriminant;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Guid, Kind, Manager, Node, PortId, PortNumber, Topic};
use crate::state::Case;
use crate::view::View;

/// From this many hosts on, what they all did at one time is one incident.
const MANY_HOSTS: usize = 3;

/// From this many hot modules on, the fault is their switch's. Two may be the ports of one module.
const MANY_HOT_MODULES: usize = 3;

/// What happened to a switch or a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeEvent {
    /// With the time at which that was first seen.
    Gone(Timestamp),
    Restarted,
    /// Lifetime totals show restarts, at times that nobody knows.
    RestartedOnce,
    Appeared,
}

/// Where findings of several causes are joined, the earliest of these names the incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// The scanning host has lost its links to most of the subnet.
    CutOff,
    NoManager,
    /// With the GUID of its chassis.
    Switch(NodeEvent, Guid),
    /// A switch or its modules are too hot, or a fan of it has failed. With its chassis, as is the next.
    Cooling(Guid),
    /// Every chip of a switch tells of the same power supplies.
    Supply(Guid),
    ManyHosts(NodeEvent),
    /// With the lowest GUID among the host's adapters that it happened to.
    Host(NodeEvent, Guid),
    /// Two cables are each in the other's place, and these two plugs are to be exchanged.
    Swapped([PortId; 2]),
    /// The planes of one XDR cable, whose ends are known by chassis or adapter.
    Planes(Kind, [(Guid, PortNumber); 2]),
    CountersCleared,
    /// Several ports have an address that is wrong in the same way.
    Addresses(Topic),
}

/// What the findings of a scan show when they are taken together.
pub struct Causes<'a> {
    view: &'a View,

    /// The ports whose links are missing, and those whose links are new.
    recabled: [FxHashSet<PortId>; 2],
    /// The adapters of the hosts to which something happened as a whole.
    hosts: FxHashMap<(NodeEvent, Guid), Cause>,
    /// The switches that have too little cooling, by their chassis.
    hot: FxHashSet<Guid>,
}

impl<'a> Causes<'a> {
    pub fn new(view: &'a View) -> Self {
        let ends = |kinds: &[Kind]| {
            let findings = view.standing().filter(|finding| kinds.contains(&finding.kind));
            findings.flat_map(|finding| finding.ends.iter().copied()).collect()
        };
        let mut causes = Self {
            view,

            recabled: [
                ends(&[Kind::LinkMissing]),
                ends(&[Kind::LinkUnexpected, Kind::AdapterReplaced]),
            ],
            hosts: FxHashMap::default(),
            hot: hot_switches(view),
        };
        causes.hosts = causes.find_hosts();
        causes
    }

    pub fn of(&self, finding: &Case) -> Option<Cause> {
        let lacks_manager = self.view.scan.manager == Manager::Missing;
        let of_host = || self.hosts.get(&self.event(finding, false)?).copied();
        match finding.kind {
            Kind::LinkMissing if finding.ends.iter().any(|end| self.view.is_cut_off(end.node)) => {
                Some(Cause::CutOff)
            }
            _ if let Some(chassis) =
                lacks_cooling(self.view, finding).filter(|it| self.hot.contains(it)) =>
            {
                Some(Cause::Cooling(chassis))
            }
            Kind::Chassis if finding.topic == Some(Topic::Supply) => {
                Some(Cause::Supply(self.view.node(finding.ends.first()?.node)?.chassis()))
            }
            Kind::SubnetManager => (finding.topic.is_none()
                || lacks_manager && finding.topic == Some(Topic::Hung))
            .then_some(Cause::NoManager),
            Kind::Configuration
                if let Some(topic @ (Topic::Lid | Topic::Prefix | Topic::OtherMaster)) =
                    finding.topic =>
            {
                Some(Cause::Addresses(topic))
            }
            Kind::LinkNotActive if lacks_manager => Some(Cause::NoManager),
            kind => (self.of_switch(finding).or_else(of_host))
                .or((kind == Kind::CountersReset).then_some(Cause::CountersCleared))
                .or_else(|| self.of_planes(finding)),
        }
    }

    /// The ports through which a finding is joined to others that tell of the same change of cabling.
    pub fn ports_of(&self, finding: &'a Case) -> impl Iterator<Item = PortId> {
        use Kind::*;
        let joins =
            matches!(finding.kind, LinkMissing | LinkUnexpected | AdapterReplaced | LinkDowned);
        let ends = finding.ends.iter().copied().filter(move |_| joins);
        // Two swapped cables stay one incident after the findings on their new places have ended.
        let now = ends.clone().filter_map(|end| self.view.port(end)?.peer);
        // Whatever lies behind a switch that is gone is one incident with it.
        let behind = ends.clone().filter(|end| self.view.is_switch(*end) && self.is_gone(end.node));
        ends.chain(now).chain(behind.map(|end| PortId { port: PortNumber::MANAGEMENT, ..end }))
    }

    fn of_switch(&self, finding: &Case) -> Option<Cause> {
        let (event, guid) = self.event(finding, true)?;
        let event =
            if let NodeEvent::Gone(_) = event { NodeEvent::Gone(Timestamp::MIN) } else { event };
        Some(Cause::Switch(event, self.view.node(guid)?.chassis()))
    }

    fn of_planes(&self, finding: &Case) -> Option<Cause> {
        let [a, b] = finding.ends[..] else { return None };
        let (a, b) = ((self.view.node(a.node)?, a.port), (self.view.node(b.node)?, b.port));
        // An adapter has a port for each plane, and a switch a chip.
        let mut ends = [a, b].map(|(node, port)| match node.is_switch() {
            true => (node.chassis(), port),
            false => (node.guid, PortNumber::MANAGEMENT),
        });
        ends.sort();
        (a.0.is_plane() || b.0.is_plane()).then_some(Cause::Planes(finding.kind, ends))
    }

    /// What a finding shows to have happened to a switch at one of its ends, or else to an adapter.
    fn event(&self, finding: &Case, of_switch: bool) -> Option<(NodeEvent, Guid)> {
        let touches = |ports: &FxHashSet<_>| finding.ends.iter().any(|end| ports.contains(end));
        let [lost, gained] = self.recabled.each_ref().map(touches);
        let nodes = finding.ends.iter().filter_map(|end| self.view.node(end.node));
        let mut nodes = nodes.filter(|it| it.is_switch() == of_switch && !it.is_aggregation_node());
        let (event, node) = match finding.kind {
            // A port that leads elsewhere now was recabled, and its old host may well be up.
            Kind::LinkMissing if of_switch || !gained => {
                (NodeEvent::Gone(finding.first_seen), nodes.find(|it| self.is_gone(it.guid)))
            }
            Kind::LinkUnexpected if !lost => {
                (NodeEvent::Appeared, nodes.find(|it| self.view.state.new_nodes.contains(&it.guid)))
            }
            Kind::LinkDowned if of_switch && !finding.is_lifetime && !finding.is_harmless() => {
                (NodeEvent::Restarted, nodes.find(|it| self.has_restarted_in(finding, it)))
            }
            _ if lost || gained => return None,
            Kind::LinkDowned if !of_switch && finding.is_lifetime => {
                (NodeEvent::RestartedOnce, nodes.next())
            }
            Kind::LinkDowned if !of_switch => (NodeEvent::Restarted, nodes.next()),
            Kind::LinkDowned if finding.is_lifetime => {
                let is_far = |node: &&Node| node.guid != finding.ends[0].node;
                (
                    NodeEvent::RestartedOnce,
                    nodes.filter(is_far).find(|it| self.view.restarted.contains_key(&it.guid)),
                )
            }
            Kind::CountersReset => (NodeEvent::Restarted, nodes.find(|it| self.has_restarted(it))),
            _ => return None,
        };
        Some((event, node?.guid))
    }

    fn is_gone(&self, guid: Guid) -> bool {
        self.view.nodes.is_gone(guid)
    }

    /// Whether the periods of a case show that this node, at one end of its cable, has restarted.
    fn has_restarted_in(&self, case: &Case, node: &Node) -> bool {
        let periods = case.cable().into_iter().flat_map(|cable| {
            self.view.state.recent_periods(cable).flat_map(move |period| period.tallies(cable))
        });
        periods.filter(|(end, _)| end.node == node.guid).any(|(_, tally)| tally.restarts > 0)
    }

    /// Whether most of the linked ports that were read have lost their traffic counters.
    fn has_restarted(&self, node: &Node) -> bool {
        let linked = node.ports.iter().filter(|port| port.peer.is_some());
        let increases = linked.filter_map(|port| self.view.increases.get(&node.port_id(port)));
        2 * increases.clone().filter(|it| it.restarted()).count() > increases.count()
    }

    /// An event is a host's only if it happened to every adapter that the host has in the scan.
    fn find_hosts(&self) -> FxHashMap<(NodeEvent, Guid), Cause> {
        let findings = self.view.standing().filter(|it| self.of_switch(it).is_none());
        let events: FxHashSet<_> = findings.filter_map(|it| self.event(it, false)).collect();
        let happened_to_all = |event, guid| {
            let is_gone = matches!(event, NodeEvent::Gone(_));
            let is_judged = |it| self.view.node(it).is_some_and(Node::has_judged_port);
            let beside = self.view.nodes.adapters_beside(guid).iter();
            beside.filter(|&&it| is_gone || is_judged(it)).all(|&it| events.contains(&(event, it)))
        };
        // Thousands of adapters may give one host name, so each host is looked through only once.
        let mut is_whole = FxHashMap::default();
        let mut hosts = FxHashMap::<_, Vec<_>>::default();
        for &(event, guid) in &events {
            let host = self.view.node(guid).and_then(Node::host_name).ok_or(guid);
            let known = is_whole.entry((host.clone(), event));
            if *known.or_insert_with(|| happened_to_all(event, guid)) {
                hosts.entry((host, discriminant(&event))).or_default().push((event, guid));
            }
        }
        // A host went down when the last of its adapters did.
        let event_of = |adapters: &[(NodeEvent, Guid)]| adapters.iter().map(|it| it.0).max();
        let mut counts = FxHashMap::<_, usize>::default();
        hosts.values().for_each(|adapters| *counts.entry(event_of(adapters)).or_default() += 1);
        let cause = |adapters: &[(NodeEvent, Guid)]| match counts[&event_of(adapters)] {
            MANY_HOSTS.. => Some(Cause::ManyHosts(event_of(adapters)?)),
            // The links of a lone adapter may be the planes of one cable, which tells nothing of the host.
            _ if adapters.len() == 1 => None,
            _ => Some(Cause::Host(event_of(adapters)?, adapters.iter().map(|it| it.1).min()?)),
        };
        let causes = hosts.values().filter_map(|adapters| Some((adapters, cause(adapters)?)));
        causes.flat_map(|(adapters, cause)| adapters.iter().map(move |&it| (it, cause))).collect()
    }
}

/// The chassis of the switch at which a finding shows heat or a failed fan.
fn lacks_cooling(view: &View, finding: &Case) -> Option<Guid> {
    let node = view.node(finding.ends.first()?.node).filter(|node| node.is_switch())?;
    matches!(finding.topic, Some(Topic::Heat | Topic::Fan | Topic::MissingFan))
        .then(|| node.chassis())
}

fn hot_switches(view: &View) -> FxHashSet<Guid> {
    let mut signs = FxHashMap::<_, usize>::default();
    for (chassis, kind) in
        view.standing().filter_map(|it| Some((lacks_cooling(view, it)?, it.kind)))
    {
        *signs.entry(chassis).or_default() +=
            if kind == Kind::Chassis { MANY_HOT_MODULES } else { 1 };
    }
    signs.into_iter().filter(|(_, signs)| *signs >= MANY_HOT_MODULES).map(|it| it.0).collect()
}

/// The cause of an incident with these members. `None` if they are all on one cable.
pub fn of_group(view: &View, named: Option<Cause>, members: &[&Case]) -> Option<Cause> {
    let mut cables = members.iter().filter(|it| it.ends.len() != 1).map(|it| it.cable());
    let first = cables.next();
    let has_many = cables.any(|cable| Some(cable) != first)
        || matches!(named, Some(Cause::Addresses(_))) && members.len() > 1;
    named.or_else(|| swapped(view, members)).filter(|&it| has_many || it == Cause::CutOff)
}

fn swapped(view: &View, members: &[&Case]) -> Option<Cause> {
    let missing = members.iter().filter(|finding| finding.kind == Kind::LinkMissing);
    let missing = Vec::from_iter(missing.map(|finding| &finding.ends[..]));
    let [&[a, b], &[c, d]] = missing[..] else { return None };
    let now = |end| view.port(end)?.peer.filter(|far| [c, d].contains(far));
    Some(Cause::Swapped(view.plugs_to_swap([[a, now(b)?], [b, now(a)?]])))
}
