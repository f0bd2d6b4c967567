//! Whether this host is fit for jobs, going by what sysfs says of its own cards and ports.

mod counters;
mod pci;

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::Error;
use super::inventory::read_port;
use super::sysfs::{Sysfs, SysfsPort, attribute};
use crate::model::text::count;
use crate::model::{Guid, PortState, short_host_name};
use crate::transport::umad::{LocalPort, mark_bridges};
use crate::view::fitness::{Fitness, Hosts, Witness};

/// What the host's ports must offer.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// How many ports must be fit. `None` means every port that the host has.
    pub ports: Option<usize>,
    pub gbps: Option<f64>,
    /// Whether the ports' own error counters are judged, since no scan has done that.
    pub counters: bool,
}

/// Judges the host's own ports. Also returns which adapters it has and which are active, for [`of_cables`].
pub fn of_ports(sysfs: &Path, wanted: Wanted) -> (Fitness, Witness) {
    let unknown = |why| (Fitness::Unknown(why), Witness::default());
    let listed = match Sysfs::new(sysfs).require_ports() {
        Ok(listed) => listed,
        Err(Error::Unreadable { path, source }) => {
            return unknown(format!("cannot read {}: {source}", path.display()));
        }
        Err(_) => Vec::new(),
    };
    let mut ports = Vec::new();
    for files in &listed {
        let Some(port) = read_port(files) else {
            return unknown(format!("cannot read the state of {}", files.label()));
        };
        ports.push(port.with_device_facts(sysfs));
    }
    mark_bridges(sysfs, &mut ports);
    let ports = fabric_ports(ports.iter().zip(&listed));
    let mut of_counters =
        if wanted.counters { counters::faults(sysfs, &ports) } else { Vec::new() };
    of_counters.resize(ports.len(), None);
    let faults = ports.iter().zip(of_counters).filter_map(|(&(port, files), of_counters)| {
        let what = fault(port, files, wanted)
            .or_else(|| behind_siblings((port, files), &ports).filter(|_| wanted.gbps.is_none()))
            .or_else(|| pci::degraded_link(&files.device_dir.join("device")))
            .or(of_counters)?;
        Some(format!("{} {what}", port.name))
    });
    let mut faults = Vec::from_iter(faults);
    let (present, fit) = (ports.len(), ports.len() - faults.len());
    if wanted.ports.is_none_or(|least| fit < least) {
        faults.extend(pci::lost_cards(sysfs, &listed));
    }
    let faulty = faults.join(", ");
    let fitness = match wanted.ports {
        None if !faults.is_empty() => Fitness::Unfit(faulty),
        None if present == 0 => Fitness::Unfit("no adapter was found".into()),
        Some(least) if present < least => {
            let found = format!("only {present} of {} found", count(least, "adapter"));
            Fitness::Unfit(if faults.is_empty() { found } else { format!("{found}, {faulty}") })
        }
        Some(least) if fit < least => Fitness::Unfit(faulty),
        _ => Fitness::Fit(format!("{} active", count(fit, "port"))),
    };
    let guid = |files: &SysfsPort| Guid::parse(&attribute(&files.device_dir.join("node_guid"))?);
    let active = ports.iter().filter(|(port, _)| port.is_active());
    let witness = Witness {
        adapters: listed.iter().filter_map(guid).collect(),
        active: active.clone().filter_map(|(_, files)| guid(files)).collect(),
        active_ports: active.count(),
        booted: None,
    };
    (fitness, witness)
}

/// Judges a host's cables by what a scan says of them. The host is the one with this `name`, or else this
/// host, which is also looked up by the GUIDs of its adapters.
pub fn of_cables(hosts: &Hosts, name: Option<&str>, own: &Witness, max_age: Duration) -> Fitness {
    let this_host = || hostname::get().unwrap_or_default().to_string_lossy().into_owned();
    let (is_this_host, name) = (name.is_none(), name.map_or_else(this_host, str::to_owned));
    let short = short_host_name(&name);
    let entries = hosts.hosts.iter().filter(|host| {
        host.names.iter().any(|it| short_host_name(it) == short)
            || is_this_host && own.adapters.iter().any(|guid| host.adapters.contains(guid))
    });
    hosts.judge((&name, &Vec::from_iter(entries)), own, (max_age, Timestamp::now()))
}

type ListedPort<'a> = (&'a LocalPort, &'a SysfsPort);

/// The ports that stand for the host's InfiniBand cables, each cable once.
fn fabric_ports<'a>(ports: impl Iterator<Item = ListedPort<'a>>) -> Vec<ListedPort<'a>> {
    let all = Vec::from_iter(ports.filter(|(port, _)| port.is_infiniband() && !port.is_bridge));
    // Virtual functions count only in a virtual machine, which has nothing else.
    let has_physical = all.iter().any(|(port, _)| !port.is_virtual_function);
    // The planes of an XDR adapter are ports of a second device on the same PCI function.
    let function = |files: &SysfsPort| files.device_dir.join("device").canonicalize().ok();
    let is_plane = |(port, files): ListedPort| {
        let mut ordinary =
            all.iter().filter(|(it, _)| !it.has_smi() && it.name.device != port.name.device);
        port.has_smi()
            && function(files)
                .is_some_and(|own| ordinary.any(|it| function(it.1).as_ref() == Some(&own)))
    };
    let is_duplicate = |it: ListedPort| has_physical && it.0.is_virtual_function || is_plane(it);
    all.iter().copied().filter(|&it| !is_duplicate(it)).collect()
}

fn fault(port: &LocalPort, files: &SysfsPort, wanted: Wanted) -> Option<String> {
    let what = match (port.state, wanted.gbps) {
        (PortState::Down, _) => format!("is down ({})", port.physical),
        _ if !port.lid.is_unicast() && attribute(&files.dir.join("lid")).is_some() => {
            "has no LID".to_owned()
        }
        (state, _) if !port.is_active() => format!("is in state {state}"),
        (_, Some(least)) if port.gbps < Some(least) => {
            format!("runs at {}, below {least}", rate(files))
        }
        (_, None) if rate(files).contains("(1X") => format!("runs at {}", rate(files)),
        _ => return None,
    };
    Some(what)
}

fn rate(files: &SysfsPort) -> String {
    attribute(&files.dir.join("rate")).unwrap_or_else(|| "an unknown rate".into())
}

/// Reports a port that is slower than its siblings, which are the cards of the same model on the same subnet.
/// If most siblings are no faster than it, the speed is taken to be intended.
fn behind_siblings((port, files): ListedPort, all: &[ListedPort]) -> Option<String> {
    let model = |files: &SysfsPort| {
        ["board_id", "hca_type"].map(|name| attribute(&files.device_dir.join(name)))
    };
    let (own, gbps) = (model(files), port.gbps?);
    let siblings = all.iter().filter(|(other, files)| {
        other.is_active() && other.sm_lid == port.sm_lid && model(files) == own
    });
    let (faster, rest): (Vec<ListedPort>, Vec<_>) = siblings.partition(|it| it.0.gbps > Some(gbps));
    let (sibling, its_files) = faster.first().filter(|_| faster.len() >= rest.len())?;
    Some(format!("runs at {}, but {} at {}", rate(files), sibling.name.device, rate(its_files)))
}
