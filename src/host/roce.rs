//! RDMA throughput of network interfaces, from their driver's own byte counters.

use std::io::{self, Write};
use std::time::Instant;

use super::sysfs::{Sysfs, SysfsPort};
use super::{Error, ethtool};

const RECEIVED: &str = "rx_vport_rdma_unicast_bytes";
const SENT: &str = "tx_vport_rdma_unicast_bytes";
const MIB: f64 = 1_048_576.0;

/// Why an interface has no figures.
#[derive(Debug, thiserror::Error)]
pub enum Unmeasurable {
    #[error("no such interface")]
    Unknown,
    #[error("its driver has no RDMA byte counters ({RECEIVED}, {SENT}); try without --roce")]
    NoCounters,
    #[error("cannot read its statistics: {0}")]
    Unreadable(io::Error),
}

/// The interfaces to measure: those named, or else those that are up and belong to an RDMA port.
///
/// An RDMA device or port stands for its interface, and a bond for its members, which do the counting.
pub fn interfaces(sysfs: &Sysfs, names: &[String]) -> Result<Vec<String>, Error> {
    let own = |port: &SysfsPort| port.interfaces().into_iter().next();
    let members = |interface: String| {
        let members = sysfs.interface_attribute(&interface, "bonding/slaves");
        members.map_or(vec![interface], |members| members.split(' ').map(str::to_owned).collect())
    };
    let mut found = Vec::new();
    if names.is_empty() {
        for port in sysfs.require_ports()? {
            let is_up = |interface: &String| match sysfs
                .interface_attribute(interface, "operstate")
                .as_deref()
            {
                None | Some("unknown") => port.state().as_deref() == Some("active"),
                Some(state) => state == "up",
            };
            found.extend(own(&port).into_iter().flat_map(members).filter(is_up));
        }
    }
    for name in names {
        let mut ports = sysfs.ports();
        ports.retain(|port| port.answers_to(name) && !port.interfaces().contains(name));
        let mut meant: Vec<_> = ports.iter().filter_map(own).collect();
        if meant.is_empty() {
            meant.push(name.clone());
        }
        found.extend(meant.into_iter().flat_map(members));
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|interface| seen.insert(interface.clone()));
    if found.is_empty() { Err(Error::NoInterface) } else { Ok(found) }
}

#[derive(Clone, Copy)]
struct Totals {
    at: Instant,
    received: u64,
    sent: u64,
}

impl Totals {
    fn read(interface: &str) -> Result<Self, Unmeasurable> {
        match ethtool::statistics(interface) {
            Ok(statistics) => {
                Self::pick(&statistics, Instant::now()).ok_or(Unmeasurable::NoCounters)
            }
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => Err(Unmeasurable::Unknown),
            Err(error) => Err(Unmeasurable::Unreadable(error)),
        }
    }

    fn pick(statistics: &[(String, u64)], at: Instant) -> Option<Self> {
        let find = |wanted| statistics.iter().find(|(name, _)| name == wanted).map(|it| it.1);
        Some(Self { at, received: find(RECEIVED)?, sent: find(SENT)? })
    }

    fn since(self, before: Self) -> Throughput {
        let seconds = self.at.duration_since(before.at).as_secs_f64();
        let rate = |now: u64, then: u64| (now.saturating_sub(then) as f64 / MIB / seconds) as u64;
        Throughput { rx: rate(self.received, before.received), tx: rate(self.sent, before.sent) }
    }
}

/// In whole MiB/s, rounded down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Throughput {
    rx: u64,
    tx: u64,
}

impl Throughput {
    pub fn render(self, interface: &str, multiline: bool, out: &mut dyn Write) -> io::Result<()> {
        let Self { rx, tx } = self;
        if multiline {
            writeln!(out, "{interface} RX MiB/s: {rx}\n{interface} TX MiB/s: {tx}")
        } else {
            writeln!(out, "{interface:<8} | MiB/s | RX {rx:>6} | TX {tx:>6}")
        }
    }
}

/// Measures one interface, round after round.
pub struct Meter {
    pub interface: String,
    last: Option<Totals>,
}

impl Meter {
    pub fn start(interface: &str) -> Result<Self, Unmeasurable> {
        Ok(Self { interface: interface.to_owned(), last: Some(Totals::read(interface)?) })
    }

    /// The throughput since the last call. A failure is returned once, and then `None` until the
    /// interface has been back for a whole round.
    pub fn measure(&mut self) -> Result<Option<Throughput>, Unmeasurable> {
        match (self.last.take(), Totals::read(&self.interface)) {
            (before, Ok(now)) => {
                self.last = Some(now);
                Ok(before.map(|before| now.since(before)))
            }
            (Some(_), Err(error)) => Err(error),
            (None, Err(_)) => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn totals(at: Instant, received: u64, sent: u64) -> Totals {
        let statistics = [
            ("rx_vport_rdma_multicast_bytes", 7),
            (SENT, sent),
            ("rx_bytes", 9),
            (RECEIVED, received),
        ];
        Totals::pick(&statistics.map(|(name, value)| (name.to_owned(), value)), at).unwrap()
    }

    #[test]
    fn throughput_is_whole_mebibytes_over_the_measured_time() {
        let start = Instant::now();
        let before = totals(start, 1000, 1000);
        let later = start + Duration::from_millis(2500);
        let now = totals(later, 1000 + (3085 << 20), 1000 + (1419 << 20));
        assert_eq!(now.since(before), Throughput { rx: 1234, tx: 567 });
        assert_eq!(totals(later, 5, 5).since(before), Throughput { rx: 0, tx: 0 });
    }

    #[test]
    fn lines_have_the_shape_that_scripts_expect() {
        let mut out = Vec::new();
        for multiline in [false, true] {
            Throughput { rx: 1234, tx: 567 }.render("ens3f0", multiline, &mut out).unwrap();
        }
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "ens3f0   | MiB/s | RX   1234 | TX    567\nens3f0 RX MiB/s: 1234\nens3f0 TX MiB/s: 567\n"
        );
    }
}
