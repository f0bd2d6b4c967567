//! The one place that decides whether a host is fit for jobs.
//!
//! [`Hosts`] is what a state knows of every host. It is small, so that a saved scan can begin with
//! it. [`Hosts::judge`] gives the answer for `check`, `drain` and `--format hosts` alike.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::check::worst_first;
use crate::model::{
    Counter, CounterSet, Guid, Kind, Node, PortId, Scan, Severity, host_in, managed_host_name,
    short_host_name,
};
use crate::state::{Case, State};

/// The answer of a check, with its reason in one line.
#[derive(Clone, Debug, PartialEq)]
pub enum Fitness {
    Fit(String),
    Unfit(String),
    Unknown(String),
}

/// What a state knows of its hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hosts {
    /// When the last scan started.
    pub scanned: Timestamp,
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Host {
    /// Its name, and then the one in its adapters' descriptions if the node-name map gives another.
    /// Empty for an adapter whose name gives no host.
    pub names: Vec<String>,
    /// Ascending.
    pub adapters: Vec<Guid>,
    /// When the least recent of its cables' ends was read. `None` if one could not be.
    pub read_at: Option<Timestamp>,
    /// Worst first.
    pub faults: Vec<Fault>,
}

/// An open finding that harms a host's jobs.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub adapter: Guid,
    pub reason: String,
    /// When a scan last looked at its cable.
    pub checked_at: Timestamp,
    /// Whether it says only that the adapter is gone or not active, as it is while its host is down.
    pub is_outage: bool,
    /// Whether another adapter has the same name, so that this one may not be the host's.
    pub is_name_shared: bool,
}

/// What is known of a host apart from the scan.
#[derive(Clone, Debug, Default)]
pub struct Witness {
    /// The GUIDs of the adapters that it really has, and of those among them that are active now.
    pub adapters: Vec<Guid>,
    pub active: Vec<Guid>,
    pub active_ports: usize,
    pub booted: Option<Timestamp>,
}

impl Fitness {
    /// Combines two answers. `Unfit` outranks `Unknown`, which outranks `Fit`.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Fit(one), Self::Fit(other)) => Self::Fit(format!("{one}, {other}")),
            (unfit @ Self::Unfit(_), _) | (_, unfit @ Self::Unfit(_)) => unfit,
            (unknown @ Self::Unknown(_), _) | (_, unknown) => unknown,
        }
    }
}

/// Whether a case is a fault of the cable or the card that harms jobs. Congestion, damage from
/// upstream and partition filters are not the host's doing.
fn harms_jobs(case: &Case) -> bool {
    use Kind::*;
    let of_management = CounterSet::of(&[Counter::Vl15Dropped, Counter::Qp1Dropped]);
    let is_harmful = match case.kind {
        LinkMissing | LinkErrors | LinkFlapping | LinkBer | Module | Chassis | LinkDegraded
        | LinkNotActive => true,
        Discards => !case.counters.intersects(of_management),
        Configuration => case.counters.is_empty() && case.topic.is_none(),
        _ => false,
    };
    is_harmful && case.closed.is_none() && case.ignored_because.is_none()
}

fn is_adapter(node: &&Node) -> bool {
    !node.is_switch() && !node.is_aggregation_node()
}

impl Hosts {
    /// By the site's own limits and known problems. Lifetime totals do not count.
    pub fn of_site(state: &State) -> Self {
        let cases = state.book.cases.values();
        let cases = cases.filter(|case| case.severity >= Severity::Warning && !case.is_lifetime);
        Self::new(state, |guid| state.node(guid), cases)
    }

    /// Every host that the state knows, with those of the `cases` that count against it.
    pub fn new<'a>(
        state: &'a State,
        node: impl Fn(Guid) -> Option<&'a Node>,
        cases: impl Iterator<Item = &'a Case>,
    ) -> Self {
        let (mut hosts, mut namesakes) = (BTreeMap::new(), FxHashMap::<_, usize>::default());
        let key = |node: &Node| node.host_name().ok_or(node.guid);
        let repaired = state.repairs.iter().flat_map(|it| it.ports().map(|port| (port, it.at)));
        let repaired = FxHashMap::from_iter(repaired);
        for node in state.fabric.nodes.iter().filter(is_adapter) {
            let ends = node.ports.iter().flat_map(|port| [Some(node.port_id(port)), port.peer]);
            // A reading from before a repair does not show that the repair has helped.
            let is_valid =
                |id, time| !state.unread.contains(&id) && repaired.get(&id) < Some(&time);
            let read_at = |id: PortId| state.read_at(id).filter(|&time| is_valid(id, time));
            let oldest = ends.flatten().map(read_at).min().flatten();
            let host =
                hosts.entry(key(node)).or_insert(Host { read_at: oldest, ..Host::default() });
            host.read_at = host.read_at.min(oldest);
            host.add(node);
            *namesakes.entry(node.name()).or_default() += 1;
        }
        let is_seen = |case: &&Case| !case.ends.iter().any(|end| state.cut_off.contains(&end.node));
        let mut cases = Vec::from_iter(cases.filter(|case| harms_jobs(case)).filter(is_seen));
        cases.sort_by(|a, b| worst_first(a, b));
        for case in cases {
            let label = |end: PortId| {
                let name = node(end.node).map_or(end.node.to_string(), Node::label);
                format!("{} port {}", managed_host_name(&name).unwrap_or(&name), end.port)
            };
            let read_at = case.ends.iter().filter_map(|&end| state.read_at(end));
            for adapter in case.ends.iter().filter_map(|end| node(end.node)).filter(is_adapter) {
                let (name, is_gone) = (adapter.name(), state.fabric.node(adapter.guid).is_none());
                let host = hosts.entry(key(adapter)).or_default();
                host.add(adapter);
                host.faults.push(Fault {
                    adapter: adapter.guid,
                    reason: format!("{} on {}: {}", case.kind, case.place(label), case.summary),
                    checked_at: read_at.clone().fold(case.last_seen, Timestamp::max),
                    is_outage: case.kind == Kind::LinkNotActive
                        || case.kind == Kind::LinkMissing && is_gone,
                    // Some sites give all the adapters of a host its bare name.
                    is_name_shared: name.trim().contains(' ') && namesakes.get(&name) > Some(&1),
                });
            }
        }
        Self { scanned: state.now(), hosts: hosts.into_values().collect() }
    }

    /// The hosts by each of their names, as [`short_host_name`] gives it.
    pub fn by_name(&self) -> FxHashMap<String, Vec<&Host>> {
        let mut hosts = FxHashMap::<_, Vec<_>>::default();
        for host in &self.hosts {
            for name in &host.names {
                hosts.entry(short_host_name(name)).or_default().push(host);
            }
        }
        hosts
    }

    /// Whether the host called `name` is fit. `entries` are all those that may be it.
    pub fn judge(
        &self,
        (name, entries): (&str, &[&Host]),
        witness: &Witness,
        (max_age, now): (Duration, Timestamp),
    ) -> Fitness {
        if let Some(why) = Scan::staleness(self.scanned, max_age, now) {
            return Fitness::Unknown(why);
        }
        let adapters = || entries.iter().flat_map(|host| &host.adapters);
        let all = Vec::from_iter(entries.iter().flat_map(|host| &host.faults));
        let is_out = |adapter: &Guid| all.iter().any(|it| it.is_outage && it.adapter == *adapter);
        let is_back = adapters().all(is_out) && witness.active_ports >= adapters().count();
        let is_over =
            |it: &Fault| it.is_outage && (is_back || witness.active.contains(&it.adapter));
        // An adapter that the host does not have is another's, unless it has vanished altogether.
        let has_guids = adapters().any(|guid| witness.adapters.contains(guid));
        let is_own =
            |it: &Fault| !has_guids || it.is_outage || witness.adapters.contains(&it.adapter);
        let doubt = |fault: &Fault| {
            if fault.is_name_shared && !witness.adapters.contains(&fault.adapter) {
                Some(format!("two adapters have one name, and one has a fault: {}", fault.reason))
            } else if fault.is_outage && witness.booted > Some(fault.checked_at) {
                Some(format!("{name} has rebooted since the scan"))
            } else {
                let why = Scan::staleness(fault.checked_at, max_age, now)?;
                Some(format!("for {name}, {why}"))
            }
        };
        let standing = all.iter().filter(|it| is_own(it) && !is_over(it));
        let mut proven = standing.clone().filter(|it| doubt(it).is_none());
        if let Some(worst) = proven.next() {
            let more = match proven.count() {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            return Fitness::Unfit(format!("{}{more}", worst.reason));
        }
        if let Some(why) = standing.clone().find_map(|it| doubt(it)) {
            return Fitness::Unknown(why);
        }
        match entries.iter().map(|host| host.read_at).min() {
            None => Fitness::Unknown(format!("the scan has no adapter of {name}")),
            Some(_) if is_back => Fitness::Fit("back since the scan".into()),
            Some(None) => Fitness::Unknown(format!(
                "the scan could not read every cable of {name}, or came before a repair"
            )),
            Some(Some(oldest)) => match Scan::staleness(oldest, max_age, now) {
                Some(why) => Fitness::Unknown(format!("for {name}, {why}")),
                None => Fitness::Fit("no open finding".into()),
            },
        }
    }
}

impl Host {
    fn add(&mut self, adapter: &Node) {
        if let Err(index) = self.adapters.binary_search(&adapter.guid) {
            self.adapters.insert(index, adapter.guid);
        }
        let described = host_in(&adapter.own_name()).map(str::to_owned);
        for name in adapter.host_name().into_iter().flat_map(|it| [Some(it), described.clone()]) {
            self.names.extend(name.filter(|name| !self.names.contains(name)));
        }
    }
}
