//! Whether this host is fit for jobs, going by its own ports and by a saved scan of its cables.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::Error;
use super::inventory::read_port;
use super::sysfs::{Sysfs, SysfsPort, attribute};
use crate::check::worst_first;
use crate::model::text::count;
use crate::model::{Guid, Node, PortState, Scan, Severity, managed_host_name};
use crate::state::State;
use crate::transport::umad::{LocalPort, mark_bridges};
use crate::view::fitness::{self, Host};

/// The answer of a check, with its reason in one line.
#[derive(Debug, PartialEq)]
pub enum Fitness {
    Fit(String),
    Unfit(String),
    Unknown(String),
}

impl Fitness {
    /// Combines two answers. `Unfit` outranks `Unknown`, which outranks `Fit`.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Fit(one), Self::Fit(other)) => Self::Fit(format!("{one}; {other}")),
            (unfit @ Self::Unfit(_), _) | (_, unfit @ Self::Unfit(_)) => unfit,
            (unknown @ Self::Unknown(_), _) | (_, unknown) => unknown,
        }
    }
}

/// What the host's ports must offer.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// How many ports must be fit. `None` means every port that the host has.
    pub ports: Option<usize>,
    pub gbps: Option<f64>,
}

pub fn of_ports(sysfs: &Path, wanted: Wanted) -> Fitness {
    let listed = match Sysfs::new(sysfs).require_ports() {
        Ok(listed) => listed,
        Err(Error::Unreadable { path, source }) => {
            return Fitness::Unknown(format!("cannot read {}: {source}", path.display()));
        }
        Err(_) => Vec::new(),
    };
    let mut ports = Vec::new();
    for files in &listed {
        let Some(port) = read_port(files) else {
            return Fitness::Unknown(format!("cannot read the state of {}", files.label()));
        };
        ports.push(port.with_device_facts(sysfs));
    }
    mark_bridges(sysfs, &mut ports);
    let ports = fabric_ports(ports.iter().zip(&listed));
    let faults =
        Vec::from_iter(ports.iter().filter_map(|(port, files)| fault(port, files, wanted)));
    let (present, faulty) = (ports.len(), faults.join(", "));
    let fit = present - faults.len();
    match wanted.ports {
        None if present == 0 => Fitness::Unfit("no adapter was found".into()),
        None if fit < present => Fitness::Unfit(faulty),
        Some(least) if present < least => {
            let found = format!("only {present} of {} found", count(least, "adapter"));
            Fitness::Unfit(if faults.is_empty() { found } else { format!("{found}, {faulty}") })
        }
        Some(least) if fit < least => Fitness::Unfit(faulty),
        _ => Fitness::Fit(format!("{} active", count(fit, "port"))),
    }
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
    let rate = attribute(&files.dir.join("rate")).unwrap_or_else(|| "an unknown rate".into());
    let what = match (port.state, wanted.gbps) {
        (PortState::Down, _) => format!("is down ({})", port.physical),
        _ if !port.lid.is_unicast() && attribute(&files.dir.join("lid")).is_some() => {
            "has no LID".to_owned()
        }
        (state, _) if !port.is_active() => format!("is in state {state}"),
        (_, Some(least)) if port.gbps < Some(least) => format!("runs at {rate}, below {least}"),
        (_, None) if rate.contains("(1X") => format!("runs at {rate}"),
        _ => return None,
    };
    Some(format!("{} {what}", port.name))
}

/// How a host's adapters are found in a scan.
pub struct Identity {
    pub name: String,
    /// Node GUIDs, which also match an adapter whose description lacks the host name.
    pub guids: Vec<Guid>,
}

impl Identity {
    pub fn of_this_host(sysfs: &Path) -> Self {
        let guid = |port: &SysfsPort| Guid::parse(&attribute(&port.device_dir.join("node_guid"))?);
        let name = hostname::get().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, guids: Sysfs::new(sysfs).ports().iter().filter_map(guid).collect() }
    }

    fn is(&self, host: &Host, state: &State) -> bool {
        let short = |name: &str| name.split('.').next().unwrap_or_default().to_lowercase();
        let adapters = host.adapters.iter().filter_map(|&guid| state.node(guid));
        let described =
            adapters.filter_map(|it| Node { alias: None, ..it.with_ports(Vec::new()) }.host_name());
        self.guids.iter().any(|guid| host.adapters.contains(guid))
            || host
                .name
                .clone()
                .into_iter()
                .chain(described)
                .any(|it| short(&it) == short(&self.name))
    }
}

/// The cases are taken as they were saved, with the limits and known problems of the site.
pub fn of_cables(state: &State, host: &Identity, max_age: Duration, now: Timestamp) -> Fitness {
    if let Some(why) = Scan::staleness(state.scan.started, max_age, now) {
        return Fitness::Unknown(why);
    }
    let mut own = fitness::hosts(
        state,
        |guid| state.node(guid),
        state.book.cases.values(),
        Severity::Warning,
        false,
    );
    own.retain(|it| host.is(it, state));
    let faults = own.iter().flat_map(|it| &it.faults);
    if let Some(worst) = faults.clone().min_by(|a, b| worst_first(a, b)) {
        let name =
            |node: &Node| managed_host_name(&node.label()).map_or(node.label(), str::to_owned);
        let place = worst.place(|end| {
            format!("{} port {}", state.node(end.node).map_or(end.node.to_string(), name), end.port)
        });
        let more = match faults.count() - 1 {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        return Fitness::Unfit(format!("{} on {place}{more}: {}", worst.kind, worst.summary));
    }
    match own.iter().map(|it| it.read_at).min() {
        None => Fitness::Unknown(format!("the scan has no adapter of {}", host.name)),
        Some(None) => {
            Fitness::Unknown(format!("the scan could not read every cable of {}", host.name))
        }
        Some(Some(oldest)) => match Scan::staleness(oldest, max_age, now) {
            Some(why) => Fitness::Unknown(format!("for {}, {why}", host.name)),
            None => Fitness::Fit("no open finding".into()),
        },
    }
}
