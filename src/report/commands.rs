//! The shell commands that a work order suggests. They contain no name from the fabric, since names are
//! untrusted.

use rustc_hash::FxHashMap;

use crate::check::Checked;
use crate::graph::hops_from;
use crate::model::text::is_plain_word;
use crate::model::{Guid, Node, Port, PortName, PortNumber, Scan};

type NodePort<'a> = (&'a Node, &'a Port);

const EVIDENCE: &str =
    "The module and the bit error rates, for the vendor. Check -p against the front panel:";
const DISABLE: &str = "To take the link out of service, on the host that made this scan:";
const ENABLE: &str = "To bring it back:";
const OWN_CABLE: &str =
    "This is the scanning host's own cable. Take it out of service from another host.";
const PLANES: &str =
    "An XDR cable has a link in each plane. These are the planes that this scan shows.";
const KEYS: &str = "If the subnet has keys, ibportstate needs -y M_KEY, and mlxlink takes them from /etc/mft/mft.conf.";

/// For each subnet that has been asked about, how many hops its switches are from the scanning host.
pub type Distances = FxHashMap<u8, FxHashMap<Guid, usize>>;

/// The scanning host's own port on one of the scan's subnets.
fn local_port(scan: &Scan, subnet: u8) -> Option<NodePort<'_>> {
    if scan.origins.len() == 1 {
        return scan.local_port();
    }
    // A LID is unique only within its subnet.
    let origin = scan.origins.get(usize::from(subnet))?;
    scan.all_ports().find(|(_, port)| port.subnet == subnet && port.lid == origin.lid)
}

/// The arguments that send a command through the local port that a subnet was scanned from: flags for
/// `ibportstate`, and a suffix for the device of `mlxlink`. Without them a command may reach another subnet.
fn through(scan: &Scan, subnet: u8) -> [String; 2] {
    let port = scan.origins.get(usize::from(subnet)).map(|it| &it.port);
    let texts = |PortName { device, number }: &PortName| {
        [format!(" -C {device} -P {number}"), format!(",{device},{number}")]
    };
    port.filter(|it| is_plain_word(&it.device)).map(texts).unwrap_or_default()
}

/// Such as ` -p 14/2`. It is empty for an adapter, whose LID names its port.
fn mlxlink_port(node: &Node, port: PortNumber) -> String {
    match node.mlxlink_label(port) {
        _ if !node.is_switch() => String::new(),
        Some(label) => format!(" -p {label}"),
        // `mlxlink` would take the InfiniBand port number for a different cage, so the user must fill in the
        // label.
        None if node.is_plane() => " -p CAGE/PORT".to_owned(),
        None => format!(" -p {port}"),
    }
}

/// Comments and commands for the cable with these ends.
pub fn for_cable(
    checked: &Checked,
    ends: &[NodePort],
    distances: &mut Distances,
) -> Vec<(&'static str, Vec<String>)> {
    let scan = &checked.scan;
    let present = ends.iter().filter_map(|&(node, port)| scan.port(node.port_id(port)));
    let present = present
        .filter(|(node, port)| port.lid.is_unicast() && checked.has_cage(node.port_id(port)));
    let present = Vec::from_iter(present);
    let Some(subnet) = present.first().map(|(_, port)| port.subnet) else { return Vec::new() };
    let evidence = present.iter().map(|(node, port)| {
        let ([_, local], flag) = (through(scan, subnet), mlxlink_port(node, port.number));
        format!("mlxlink -d lid-{}{local}{flag} -m -c -e", port.lid)
    });
    let mut commands = vec![(EVIDENCE, evidence.collect())];

    // Use the end that is nearer to the scanning host, since it can still be reached once the link is down.
    let local = local_port(scan, subnet);
    let hops = distances
        .entry(subnet)
        .or_insert_with(|| local.map(|(node, _)| hops_from(scan, node)).unwrap_or_default());
    let switches = present.iter().filter(|(node, _)| node.is_switch());
    let near = switches.min_by_key(|(node, _)| hops.get(&node.guid).unwrap_or(&usize::MAX));
    if let Some(&(node, port)) = near {
        let is_plane = |chip: &&Node| {
            chip.guid == node.guid
                || node.is_plane() && chip.is_plane() && chip.chassis() == node.chassis()
        };
        let planes = checked.known_nodes().filter(is_plane).filter_map(|it| it.port(port.number));
        let planes = Vec::from_iter(planes);
        let line = |port: &Port, verb| {
            let [flags, _] = through(scan, port.subnet);
            format!("ibportstate{flags} -G {} {} {verb}", port.guid, port.number)
        };
        let lines = |verb| planes.iter().map(|port| line(port, verb)).collect();
        let leads_to = |(own, own_port): NodePort| {
            !own.is_switch() && planes.iter().any(|it| it.peer == Some(own.port_id(own_port)))
        };
        if local.is_some_and(leads_to) {
            commands.push((OWN_CABLE, Vec::new()));
        } else {
            commands.extend(node.is_plane().then(|| (PLANES, Vec::new())));
            commands.extend([(DISABLE, lines("disable")), (ENABLE, lines("enable"))]);
        }
    }
    commands.push((KEYS, Vec::new()));
    commands
}
