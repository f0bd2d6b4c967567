//! What the local ports did between two readings. These types are also the JSON line.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::{Timestamp, Unit};
use serde::Serialize;

use super::Error;
use super::groups::{Choice, Group};
pub use super::movement::Movement;
use super::snapshot::{self, Snapshot};
use super::sysfs::{Sysfs, SysfsPort};
pub use super::traffic::Rates;
use crate::model::text::printable;

#[derive(Clone, Debug, Serialize)]
pub struct Sample {
    pub host: String,
    pub time: Timestamp,
    /// The measured length of the interval. Each port's rates use the time between its own two readings.
    pub seconds: f64,
    pub ports: Vec<PortSample>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PortSample {
    pub device: String,
    pub port: u32,
    #[serde(flatten)]
    pub link: LocalLink,
    #[serde(flatten)]
    pub rates: Rates,
    pub counters: BTreeMap<String, Movement>,
    /// The counters that were hidden for being zero, so that a merge can tell them from absent ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub zeros: Vec<String>,
}

/// What sysfs says of a port's link.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LocalLink {
    #[serde(skip)]
    pub state: Option<String>,
    #[serde(rename = "link_gbps", skip_serializing_if = "Option::is_none")]
    pub gbps: Option<f64>,
    #[serde(skip)]
    pub interface: Option<String>,
}

/// Takes samples, each from the reading that ended the one before.
pub struct Sampler {
    sysfs: Sysfs,
    host: String,
    /// Empty for all ports.
    names: Vec<String>,
    last_at: Instant,
    last: BTreeMap<String, Snapshot>,
}

impl Sampler {
    /// Takes the first reading of the ports that answer to `names`, or of all.
    pub fn start(sysfs: Sysfs, names: Vec<String>) -> Result<Self, Error> {
        let ports = sysfs.require_ports()?;
        if let Some(name) = names.iter().find(|name| !ports.iter().any(|it| it.answers_to(name))) {
            let known: Vec<_> = ports.iter().map(with_interface).collect();
            return Err(Error::UnknownName { name: name.clone(), known: known.join(", ") });
        }
        let host = hostname::get().ok().filter(|name| !name.is_empty());
        let host =
            host.map_or("localhost".into(), |name| printable(&name.to_string_lossy()).into());
        let mut sampler =
            Self { sysfs, host, names, last_at: Instant::now(), last: BTreeMap::new() };
        sampler.sample();
        Ok(sampler)
    }

    fn ports(&self) -> Vec<SysfsPort> {
        let mut ports = self.sysfs.ports();
        ports.retain(|port| {
            self.names.is_empty() || self.names.iter().any(|it| port.answers_to(it))
        });
        ports
    }

    /// The longest that the kernel caches any port's `hw_counters`.
    pub fn lifespan(&self) -> Option<Duration> {
        self.ports().iter().filter_map(snapshot::lifespan).max()
    }

    /// Reads again. A port that the last reading lacked is left out this once.
    pub fn sample(&mut self) -> Sample {
        let (at, now) = (Instant::now(), Timestamp::now());
        let earlier = std::mem::take(&mut self.last);
        let mut ports = Vec::new();
        for port in self.ports() {
            let snapshot = Snapshot::read(&port);
            if let Some(before) = earlier.get(&port.label()) {
                ports.push(PortSample::between(&port, before, &snapshot));
            }
            self.last.insert(port.label(), snapshot);
        }
        let seconds = (at - std::mem::replace(&mut self.last_at, at)).as_secs_f64();
        let time = now.round(Unit::Millisecond).unwrap_or(now);
        Sample { host: self.host.clone(), time, seconds, ports }
    }
}

fn with_interface(port: &SysfsPort) -> String {
    match port.interfaces().first() {
        Some(interface) => format!("{} ({interface})", port.label()),
        None => port.label(),
    }
}

impl PortSample {
    pub(super) fn between(port: &SysfsPort, before: &Snapshot, now: &Snapshot) -> Self {
        let seconds = now.at.duration_since(before.at).as_secs_f64();
        let movement = |(name, &value): (&String, &u64)| {
            // A counter decreases when the driver is reloaded or someone clears it, so a decrease is never
            // taken for a wrap.
            let delta = before.values.get(name).map(|&old| value.saturating_sub(old));
            let rate = delta.filter(|_| seconds > 0.0).map(|delta| delta as f64 / seconds);
            let saturated = snapshot::is_saturated(name, value);
            (name.clone(), Movement { value, delta, rate, saturated })
        };
        let counters = now.values.iter().map(movement).collect();
        let interface = port.interfaces().into_iter().next();
        Self {
            device: port.device.clone(),
            port: port.number,
            link: LocalLink { state: port.state(), gbps: port.link_gbps(), interface },
            rates: Rates::of(&counters, port.is_hfi1()),
            counters,
            zeros: Vec::new(),
        }
    }

    /// Such as `mlx5_0:1`.
    pub fn label(&self) -> String {
        format!("{}:{}", self.device, self.port)
    }

    /// The error counters that rose, each with its rise.
    pub fn new_errors(&self) -> impl Iterator<Item = (&str, u64)> {
        let moved = self.counters.iter().filter(|(_, counter)| counter.moved());
        moved
            .filter(|(name, _)| Group::Errors.holds(name))
            .filter_map(|(name, counter)| Some((name.as_str(), counter.delta?)))
    }
}

impl Sample {
    /// Whether a counter is chosen, and either is not zero on some port or zeros are wanted.
    pub fn shows(&self, name: &str, choice: &Choice) -> bool {
        let counts = |port: &PortSample| port.counters.get(name).is_some_and(|it| it.value > 0);
        choice.holds(name) && (choice.zeros || self.ports.iter().any(counts))
    }

    /// The same sample with only the counters that it [shows](Self::shows).
    pub fn selected(&self, choice: &Choice) -> Self {
        let mut selected = self.clone();
        for port in &mut selected.ports {
            let hidden = port.counters.extract_if(.., |name, _| !self.shows(name, choice));
            port.zeros = hidden.map(|(name, _)| name).filter(|name| choice.holds(name)).collect();
        }
        selected
    }
}
