//! Turns the gaps in another program's file, such as its failed requests, into problems of the scan.

use rustc_hash::FxHashSet;

use crate::model::{Guid, Link, Node, PortId, PortNumber, Problem, ProblemKind, Scan};

const NODE_INFO: u16 = 0x11;
const PORT_INFO: u16 = 0x15;
/// Devices that lack this vendor attribute refuse it, and nothing is lost.
const VENDOR_PORT_INFO: u16 = 0xff90;
const MOST_HOPS: usize = 64;
/// If the file does not say where its scan started, each failed route has to be followed from every node.
/// That is slow, so it is done for only this many failures.
const MOST_GUESSES: usize = 100;

/// A request that `ibnetdiscover` complained of, in a line among its output.
pub struct Failure {
    /// The port by which it left each node.
    route: Vec<PortNumber>,
    /// The attribute ID and its modifier.
    attribute: Option<(u16, u8)>,
}

impl Failure {
    /// Reads `... (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110`.
    pub fn parse(line: &str) -> Option<Self> {
        // With `-s` it also tells of each node that it finds, as `DR path ... -> new Switch`.
        let (_, rest) = line.split_once("DR path ").filter(|(_, rest)| !rest.contains(" -> "))?;
        let mut words = rest.split([' ', ')']).skip_while(|word| *word != "dlid").skip(2);
        let hops = words.next().unwrap_or_default().split(',').skip(1).take(MOST_HOPS);
        let route = hops.map_while(|hop| hop.parse().ok().map(PortNumber)).collect();
        let attribute = words.skip_while(|word| *word != "Attr").nth(1).and_then(|word| {
            let (id, modifier) = word.strip_prefix("0x")?.split_once(':')?;
            Some((u16::from_str_radix(id, 16).ok()?, modifier.parse().ok()?))
        });
        (attribute.is_none_or(|(id, _)| id != VENDOR_PORT_INFO))
            .then_some(Self { route, attribute })
    }

    /// The port whose state this failure leaves unknown, if the route started at `origin`. `None` if the file
    /// has no such route.
    fn port(&self, scan: &Scan, origin: &Node) -> Option<PortId> {
        let (route, port) = match self.attribute {
            Some((PORT_INFO, port)) => (&self.route[..], PortNumber(port)),
            _ => self.route.split_last().map(|(last, route)| (route, *last))?,
        };
        // Only switches pass a request on.
        let step = |node: &Node, hop: &PortNumber| {
            Some(scan.peer(node.port(*hop)?)?.0).filter(|far| far.is_switch())
        };
        let origin = scan.node(origin.guid)?;
        let node = route.iter().try_fold(origin, step)?;
        Some(node.port_id(node.port(port)?))
    }

    fn message(&self) -> String {
        let route = self.route.iter().fold("0".to_owned(), |route, hop| format!("{route},{hop}"));
        let what = match self.attribute {
            Some((NODE_INFO, _)) => "the neighbour did not answer",
            _ => "a request failed",
        };
        format!("the file says that {what}, at directed route {route}")
    }
}

/// Records each failure as a problem. A port that a failure may concern is not assumed to be down.
pub fn add_failures(scan: &mut Scan, failures: &[Failure], origin: Option<Guid>) {
    let mut is_anywhere = false;
    for (index, failure) in failures.iter().enumerate() {
        let is_open = |id: &PortId| scan.port(*id).is_some_and(|(_, port)| port.peer.is_none());
        let places: FxHashSet<_> = match origin.and_then(|guid| scan.node(guid)) {
            Some(origin) => failure.port(scan, origin).into_iter().collect(),
            None if index < MOST_GUESSES => {
                scan.nodes.iter().filter_map(|it| failure.port(scan, it)).filter(is_open).collect()
            }
            None => FxHashSet::default(),
        };
        let mut problem = Problem::of_scan(ProblemKind::Discovery, failure.message());
        match Vec::from_iter(places)[..] {
            [id] => {
                (problem.node, problem.port) = (Some(id.node), Some(id.port));
                let was_up = matches!(failure.attribute, Some((NODE_INFO, _)));
                if let Some(port) = scan.port_mut(id).filter(|port| port.peer.is_none()) {
                    port.link = if was_up { Link::UP } else { Link::UNKNOWN };
                }
            }
            _ => is_anywhere = true,
        }
        scan.problems.push(problem);
    }
    let ports = scan.nodes.iter_mut().flat_map(|node| &mut node.ports);
    for port in ports.filter(|port| is_anywhere && port.link == Link::ABSENT) {
        port.link = Link::UNKNOWN;
    }
}

/// Adds a problem for each link that is up but has no far end, and for each LID in the file that is not a
/// unicast LID. Then sorts the problems.
pub fn finish(scan: &mut Scan, states_lid: impl Fn(PortId) -> bool) {
    let told: FxHashSet<_> = scan.problems.iter().map(|it| (it.node, it.port)).collect();
    let mut problems = Vec::new();
    for node in &scan.nodes {
        for (index, port) in node.ports.iter().enumerate() {
            let id = node.port_id(port);
            let is_loose = port.link.is_up() && scan.peer(port).is_none();
            if is_loose
                && id.port != PortNumber::MANAGEMENT
                && !told.contains(&(Some(id.node), Some(id.port)))
            {
                let message = "the link is up, but the file lacks its far end";
                problems.push(Problem::at_port(id, ProblemKind::Discovery, message));
            }
            let needs_lid = if node.is_switch() { index == 0 } else { port.peer.is_some() };
            if needs_lid && !port.lid.is_unicast() && states_lid(id) {
                let message = format!(
                    "has no address, as the file gives LID {}; no subnet manager had set it up",
                    port.lid
                );
                let port = Some(id.port).filter(|_| !node.is_switch());
                problems
                    .push(Problem { port, ..Problem::at_port(id, ProblemKind::Address, message) });
            }
        }
    }
    scan.problems.extend(problems);
    scan.sort();
    scan.problems.dedup();
}
