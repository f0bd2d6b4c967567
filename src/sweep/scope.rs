//! Which ports the user wants read, judged and cleared.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Error;
use crate::graph::links_between;
use crate::model::text::{count, first_few, printable};
use crate::model::{
    Coverage, Guid, Node, NodeKind, Port, PortId, PortScope, PortSelector, PortState, Problem,
    ProblemKind, Scan, Selection, Selector,
};
use crate::wire::Route;

/// The ports to scan: those that any of the targets picks, on nodes of the given `kinds`. With nothing set,
/// every port is in scope.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub kinds: Vec<NodeKind>,
    /// The node that has this port. It takes precedence over `route`, as in `ibqueryerrors`.
    pub port_guid: Option<Guid>,
    /// The node at the end of this route.
    pub route: Option<Route>,
    pub only: Vec<Selector>,
    /// These hosts' cables, and the switch links on the shortest paths between them.
    pub hosts: Vec<Selector>,
    /// Whether a name that matches nothing is recorded instead of being an error. The caller may remember a
    /// node of that name that has since disappeared.
    pub may_lack_names: bool,
    /// Whether the far ends of the cables of a node in `only` are read and judged too.
    pub far_ends: bool,
    /// Whether it is no error if `kinds` rules out the node of `port_guid` or `route`.
    pub may_be_empty: bool,
}

impl Scope {
    /// Restricts a scan to this scope.
    pub fn apply(&self, scan: &mut Scan) -> Result<(), Error> {
        match self.route_to_follow() {
            Some(_) => Err(Error::RouteWithoutFabric),
            None => self.apply_with(scan, None, false),
        }
    }

    /// Adds to the scope of `scan` the paths that ran between its hosts in the `known` topology. When a host
    /// or its link is down, this scan has no path to it, but the open findings on that path must stay in
    /// scope.
    pub fn add_known_paths(&self, scan: &mut Scan, known: impl FnOnce() -> Scan) {
        let Coverage::Selected(selection) = &mut scan.coverage else { return };
        if !self.hosts.is_empty() {
            let known = known();
            let ports = paths_of(&known, &self.adapters_of_hosts(&known));
            selection.path_switches.extend(switches_on_paths(&known, &ports));
            selection.path_ports.extend(ports);
        }
    }

    fn adapters_of_hosts<'a>(&self, scan: &'a Scan) -> Vec<&'a Node> {
        let is_named = |node: &&Node| self.hosts.iter().any(|host| host.matches_node(node));
        scan.nodes.iter().filter(|it| !it.is_switch()).filter(is_named).collect()
    }

    pub fn is_limited(&self) -> bool {
        self.has_targets() || !self.kinds.is_empty()
    }

    /// Whether the scope is only the cables, with both their ends, of nodes that are named without a glob or
    /// a host list. An earlier scan is enough to find such cables.
    pub fn names_cables(&self) -> bool {
        let others = Self { only: Vec::new(), ..self.clone() };
        self.far_ends && !others.is_limited() && !self.only.iter().any(Selector::is_open_ended)
    }

    pub(super) fn route_to_follow(&self) -> Option<Route> {
        self.route.filter(|_| self.port_guid.is_none())
    }

    pub fn has_targets(&self) -> bool {
        self.port_guid.is_some() || self.route.is_some() || self.has_names()
    }

    /// Whether any target goes by name, so that it takes a whole discovery to find them all.
    pub(super) fn has_names(&self) -> bool {
        !self.only.is_empty() || !self.hosts.is_empty()
    }

    /// Whether a node is certain to be in scope, so that it can be read while discovery is still running.
    /// With any target this is never certain, since the target may turn out not to exist.
    pub(super) fn surely_includes(&self, node: &Node) -> bool {
        !self.has_targets() && self.allows(node)
    }

    /// `routed` is the node that the route leads to. In a scan that was `cut_short` a target may be missing.
    pub(super) fn apply_with(
        &self,
        scan: &mut Scan,
        routed: Option<Guid>,
        cut_short: bool,
    ) -> Result<(), Error> {
        if !self.is_limited() {
            return Ok(());
        }
        let guid = self.port_guid.or(routed);
        // Discovery ends as soon as it has found a lone target.
        let ended_early = cut_short || guid.is_some() && !self.has_names();
        // A scan that builds on a partial one inherits its ports with an unknown far end, but not the
        // problems that reported them.
        let has_dead_end = scan.all_ports().any(|(_, port)| port.is_dead_end());
        let found_all_nodes = !ended_early && !has_dead_end && scan.found_all_nodes();
        let mut unmatched = Vec::new();
        let mut targets = self.targets(scan, routed, cut_short, &mut unmatched)?;
        let on_paths = self.ports_on_paths(scan, cut_short, &mut unmatched);
        if let Some((_, why)) = unmatched.first().filter(|_| !self.may_lack_names) {
            return Err(Error::UnknownTarget(why.clone()));
        }
        targets.extend(on_paths.iter().map(|&id| (id, PortScope::In)));
        let path_switches = switches_on_paths(scan, &on_paths);
        let untargeted = if self.has_targets() { PortScope::Out } else { PortScope::In };
        let mut unread_ends = 0;
        for node in &mut scan.nodes {
            let (guid, allowed) = (node.guid, self.allows(node));
            for port in &mut node.ports {
                let target = targets.get(&PortId { node: guid, port: port.number });
                let wanted = if allowed { *target.unwrap_or(&untargeted) } else { PortScope::Out };
                unread_ends += usize::from(target.is_some() && allowed && !port.is_judged());
                // A saved partial scan has no counters for the ports that it left out, so the scope can only
                // shrink.
                port.scope = port.scope.min(wanted);
            }
        }
        if unread_ends > 0 {
            scan.warn(format!(
                "the saved scan did not read the far end of {}",
                count(unread_ends, "cable")
            ));
        }
        let Self { kinds, only, hosts, .. } = self.clone();
        scan.coverage = Coverage::Selected(Selection {
            kinds,
            guid,
            only,
            hosts,
            path_switches,
            path_ports: on_paths.into_iter().collect(),
            unmatched,
            found_all_nodes,
        });
        let found_targets = !self.has_targets() || !targets.is_empty();
        if scan.ports().next().is_none() && found_targets && !cut_short {
            scan.warn("no port is in scope: the nodes found are of other types".to_owned());
        }
        self.drop_problems_elsewhere(scan);
        Ok(())
    }

    fn allows(&self, node: &Node) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&node.kind)
    }

    fn targets(
        &self,
        scan: &mut Scan,
        routed: Option<Guid>,
        cut_short: bool,
        unmatched: &mut Vec<(Selector, String)>,
    ) -> Result<FxHashMap<PortId, PortScope>, Error> {
        let mut targets = FxHashMap::default();
        if let Some(guid) = self.port_guid.or(routed) {
            let owns = |node: &&Node| node.ports.iter().any(|port| port.guid == guid);
            let owner = scan.nodes_in_scope().find(owns).filter(|_| self.port_guid.is_some());
            match owner.or_else(|| scan.node(guid).filter(|node| node.in_scope())) {
                Some(node) if !self.allows(node) && !self.may_be_empty => {
                    return Err(excluded(&node.label(), node));
                }
                Some(node) => targets
                    .extend(node.ports.iter().map(|port| (node.port_id(port), PortScope::In))),
                None if cut_short => {}
                None => {
                    return Err(Error::UnknownTarget(with_hint(
                        scan,
                        format!("no port has the GUID {guid}"),
                    )));
                }
            }
        }
        for selector in &self.only {
            let (mut is_found, mut unlinked) = (cut_short, Vec::new());
            let named = || scan.nodes.iter().filter(|node| selector.matches_node(node));
            if let Some(node) =
                named().next().filter(|_| !cut_short && !named().any(|it| self.allows(it)))
            {
                return Err(excluded(&format!("'{selector}'"), node));
            }
            let far_scope = match selector.port {
                Some(_) => Some(PortScope::In),
                None => self.far_ends.then_some(PortScope::FarEnd),
            };
            for node in named() {
                let ports = node.ports_in_scope();
                for port in ports.filter(|port| selector.allows_port(node, port.number)) {
                    targets.insert(node.port_id(port), PortScope::In);
                    if let Some((far, scope)) =
                        port.peer.zip(far_scope).filter(|_| self.allows(node))
                    {
                        targets.entry(far).and_modify(|it| *it = scope.max(*it)).or_insert(scope);
                    }
                    is_found = true;
                    if selector.port.is_some() && port.link.state == PortState::Down {
                        unlinked.push(node.port_id(port));
                    }
                }
            }
            if is_found && !cut_short {
                report_absent_hosts(selector, scan);
            }
            match unlinked[..] {
                [] if is_found => {}
                [] => unmatched
                    .push((selector.clone(), with_hint(scan, why_unmatched(selector, scan)))),
                [id] => scan.warn(format!("{} has no link", scan.port_label(id))),
                _ => {
                    let ports = count(unlinked.len(), "port");
                    scan.warn(format!("'{selector}' names {ports} with no link"));
                }
            }
        }
        Ok(targets)
    }

    /// Both ends of the cables of `hosts`, and of the links between them.
    fn ports_on_paths(
        &self,
        scan: &mut Scan,
        cut_short: bool,
        unmatched: &mut Vec<(Selector, String)>,
    ) -> Vec<PortId> {
        let Some(first) = self.hosts.first() else { return Vec::new() };
        let adapters = self.adapters_of_hosts(scan);
        if adapters.is_empty() && !cut_short {
            unmatched.push((first.clone(), with_hint(scan, format!("no host matches '{first}'"))));
        }
        let ends = paths_of(scan, &adapters);
        let has_match = |host: &&Selector| adapters.iter().any(|node| host.matches_node(node));
        let (found, absent): (Vec<_>, Vec<_>) = self.hosts.iter().partition(has_match);
        if !cut_short {
            found.into_iter().for_each(|host| report_absent_hosts(host, scan));
            absent
                .into_iter()
                .for_each(|host| unchecked(scan, format!("no host matches '{host}'")));
        }
        if scan.coverage == Coverage::Partial {
            unchecked(
                scan,
                "the saved scan has only part of the subnet, so paths may be missing".into(),
            );
        }
        ends
    }

    /// Drops the problems outside the scope. Discovery problems are kept if an undiscovered node could be in
    /// scope, which is so unless the user named each target exactly.
    fn drop_problems_elsewhere(&self, scan: &mut Scan) {
        let is_open_ended = !self.has_targets()
            || !self.hosts.is_empty()
            || self.only.iter().any(Selector::is_open_ended);
        let (mut problems, mut gaps) = (std::mem::take(&mut scan.problems), 0);
        problems.retain(|&Problem { node, port, kind, .. }| {
            let in_scope = match (node.and_then(|guid| scan.node(guid)), port) {
                (Some(node), Some(port)) => node.port(port).is_none_or(Port::is_judged),
                (Some(node), None) => node.in_scope(),
                (None, _) => true,
            };
            let is_gap = !in_scope && kind == ProblemKind::Discovery;
            gaps += usize::from(is_gap && !is_open_ended);
            in_scope || is_gap && is_open_ended
        });
        scan.problems = problems;
        if gaps > 0 {
            let gaps = count(gaps, "gap");
            scan.warnings.push(format!(
                "discovery met {gaps} outside the scope; a scan of the whole subnet names them"
            ));
        }
    }
}

fn paths_of(scan: &Scan, adapters: &[&Node]) -> Vec<PortId> {
    let own = adapters.iter().flat_map(|node| node.ports.iter().map(|port| node.port_id(port)));
    let near = own.chain(links_between(scan, adapters));
    near.flat_map(|id| [Some(id), scan.peer_of(id)]).flatten().collect()
}

/// The switches that own these ports. Empty if there is only one host or only one switch, since no path then
/// runs between switches.
fn switches_on_paths(scan: &Scan, ports: &[PortId]) -> BTreeSet<Guid> {
    let nodes = ports.iter().filter_map(|id| scan.node(id.node));
    let (switches, adapters): (Vec<_>, Vec<_>) = nodes.partition(|node| node.is_switch());
    let hosts = BTreeSet::from_iter(adapters.iter().map(|it| it.host_name().ok_or(it.guid)));
    let switches = BTreeSet::from_iter(switches.iter().map(|switch| switch.guid));
    if hosts.len() > 1 && switches.len() > 1 { switches } else { BTreeSet::new() }
}

/// Records a problem for the hosts of a list that were not found. The other hosts are still worth reading,
/// but exit status 0 would suggest that the missing ones are healthy too.
fn report_absent_hosts(list: &Selector, scan: &mut Scan) {
    let absent = list.hosts_not_among(&scan.nodes);
    if !absent.is_empty() {
        let (hosts, names) = (count(absent.len(), "host"), first_few(&absent));
        unchecked(scan, format!("no node was found for {hosts} of '{list}': {names}"));
    }
}

fn unchecked(scan: &mut Scan, message: String) {
    scan.problems.push(Problem::of_scan(ProblemKind::Details, message));
}

fn excluded(target: &str, node: &Node) -> Error {
    let kind = node.kind;
    Error::UnknownTarget(format!(
        "{target} is of type {kind}, which the other flags leave out\nAdd --{kind}, or drop --switch, --ca and --router."
    ))
}

fn why_unmatched(selector: &Selector, scan: &Scan) -> String {
    if let Some(node) = scan.nodes.iter().find(|node| selector.matches_node(node)) {
        return match &selector.port {
            Some(PortSelector::Number(port)) if node.port(*port).is_none() => {
                match node.is_switch() {
                    true => format!(
                        "{} has no port {port}; its last is {}",
                        node.label(),
                        node.port_count
                    ),
                    false => format!("{} has no port {port} with a link", node.label()),
                }
            }
            Some(PortSelector::Label(label))
                if !node.ports.iter().any(|it| node.has_panel_label(it.number, label)) =>
            {
                format!(
                    "{} has no port that is known by the label {label}; give its number",
                    node.label()
                )
            }
            _ => format!("'{selector}' was not in the scope of the saved scan"),
        };
    }
    let typed = selector.to_string().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    let names = scan.nodes.iter().map(Node::name).filter(|_| typed.len() <= 128);
    let nearest = names.map(|name| (likeness(&name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let may_be_misspelt = !selector.is_address() && scan.coverage != Coverage::Partial;
    match nearest.filter(|(likeness, _)| *likeness > 0.8 && may_be_misspelt) {
        Some((_, name)) => {
            format!("no node matches '{selector}'; the nearest name is '{}'", printable(&name))
        }
        None => format!("no node matches '{selector}'"),
    }
}

fn with_hint(scan: &Scan, mut message: String) -> String {
    if let Some(gap) = scan.problems.iter().find(|problem| problem.kind == ProblemKind::Discovery) {
        message +=
            &format!("\nIt may lie behind a gap in discovery, such as {}", scan.problem_line(gap));
    } else if scan.coverage == Coverage::Partial {
        message += "\nThat scan covers only a part of the subnet.";
    }
    message
}
