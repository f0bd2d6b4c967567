//! The Prometheus text format, for `serve` and for node_exporter's textfile collector.
//!
//! Every sample goes through [`Metrics`] and every label through [`Labels`], since names are free text.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::{CheckedPort, PHYSICAL_TEXTS, Severity};
use crate::view::{Incident, View};

use crate::model::text::printable;
use crate::model::{
    Counter, CounterSet, Gauge, Manager, NodeKind, PortId, Read, SupplyState, Unit,
};

/// The lean set gives the waiting ratio only of ports that wait at least this share of the time.
const NOTABLE_WAITING: f64 = 0.01;
const LEAN_COUNTERS: CounterSet =
    CounterSet::of(&[Counter::TransmitData, Counter::ReceiveData, Counter::TransmitWait]);

/// How much is said of each port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MetricSet {
    /// Every counter of every port
    #[default]
    Full,
    /// Of linked ports, the traffic, waiting, state and rate, and whatever is or was wrong
    Lean,
}

/// Writes the metrics of one scan.
pub fn render<'a>(checked: &'a View, set: MetricSet, out: &mut dyn Write) -> io::Result<()> {
    let mut metrics = Metrics(out);
    // A port whose link is missing keeps the labels of its last peer, so that its series carry on.
    let known = &checked.state.lost_peers();
    scan_metrics(checked, &mut metrics)?;
    finding_metrics(checked, known, &mut metrics)?;
    let is_lean = set == MetricSet::Lean;
    let with_findings: FxHashSet<_> =
        checked.standing().flat_map(|finding| &finding.ends).collect();
    let is_wanted = |port: &CheckedPort| {
        !is_lean
            || port.peer.is_some()
            || port.read == Read::Failed
            || with_findings.contains(&port.id())
    };
    let labelled = |port: CheckedPort<'a>| {
        // A counter keeps its lean series after it is cleared.
        let once = checked
            .state
            .baselines
            .get(&port.id())
            .map(|it| it.notes().once_counted)
            .unwrap_or_default();
        let counted = CounterSet::JUDGED.filter(|it| port.total(it) > Some(0)) | once;
        let counters = if is_lean { counted | LEAN_COUNTERS } else { CounterSet::ALL };
        Labelled { labels: Labels::of_link(checked, known, port.id()), port, is_lean, counters }
    };
    let ports: Vec<Labelled> = checked.ports().filter(is_wanted).map(labelled).collect();
    incident_metrics(checked, &mut metrics)?;
    accounted_metrics(checked, &ports, &mut metrics)?;
    link_metrics(&ports, &mut metrics)?;
    counter_metrics(&ports, &mut metrics)?;
    physical_metrics(&ports, &mut metrics)
}

struct Labelled<'a> {
    labels: Labels,
    port: CheckedPort<'a>,
    is_lean: bool,
    /// The counters that get a series, if the port has them.
    counters: CounterSet,
}

fn scan_metrics(checked: &View, metrics: &mut Metrics) -> io::Result<()> {
    let scan = &checked.scan;
    let started = scan.started.as_millisecond() as f64 / 1000.0;
    let (seconds, problems) = (scan.duration.as_secs_f64(), checked.problems.len());
    metrics.single("scan_timestamp_seconds", "When the scan started", started)?;
    metrics.single("scan_duration_seconds", "How long the scan took", seconds)?;
    metrics.single("scan_requests", "Datagrams that the scan sent", scan.requests)?;
    metrics.single("scan_problems", "Things that could not be discovered or read", problems)?;
    if scan.manager != Manager::NotAsked && !scan.source.is_foreign() {
        let manager = u8::from(scan.manager != Manager::Missing);
        metrics.single("subnet_manager_up", "Whether the subnet manager answered", manager)?;
    }
    let managers = scan.managers.iter().flatten().map(|it| {
        let labels = Labels::default()
            .with("guid", it.port.node)
            .with("port", it.port.port)
            .with("node", checked.node_label(it.port.node));
        (
            labels
                .with("state", it.state)
                .with("priority", it.priority.map(|it| it.to_string()).unwrap_or_default()),
            1,
        )
    });
    metrics.family(
        "subnet_manager_info",
        "A subnet manager, with its state and priority",
        managers,
    )?;
    let origins = scan.origins.iter().map(|it| {
        let labels = Labels::default().with("host", printable(&it.host));
        (labels.with("device", printable(&it.port.device)).with("port", it.port.number), 1)
    });
    metrics.family("origin_info", "A local port that the scan was made from", origins)?;
    let nodes = NodeKind::KNOWN.iter().map(|&kind| {
        let count = scan.nodes_in_scope().filter(|node| node.kind == kind).count();
        (Labels::default().with("type", kind), count)
    });
    metrics.family("nodes", "Nodes in scope", nodes)
}

fn finding_metrics(
    checked: &View,
    known: &FxHashMap<PortId, PortId>,
    metrics: &mut Metrics,
) -> io::Result<()> {
    let counts = Severity::ALL
        .map(|severity| (Labels::default().with("severity", severity), checked.count(severity)));
    metrics.family("findings", "Findings of each severity", counts)?;
    let open = Severity::ALL.map(|severity| {
        let count = checked.open.iter().filter(|finding| finding.severity == severity).count();
        (Labels::default().with("severity", severity), count)
    });
    metrics.family("open_findings", "Findings of earlier scans that still stand", open)?;
    metrics.single(
        "ignored_findings",
        "Findings listed as known problems",
        checked.ignored.len(),
    )?;

    let mut places = BTreeMap::<Labels, usize>::new();
    for finding in &checked.findings {
        // A finding lists the worse end first. That can change between scans, and labels must not.
        let labels = match finding.ends[..] {
            [a, b, ..] => {
                let [near, far] = checked.switch_first([a, b]);
                Labels::of_ends(checked, near, Some((far, checked.node_label(far.node))))
            }
            [end] => Labels::of_link(checked, known, end),
            [] => Labels::default(),
        };
        let labels = labels.with("severity", finding.severity).with("kind", finding.kind);
        *places.entry(labels).or_default() += 1;
    }
    metrics.family("link_findings", "Findings on this link", places)
}

/// Writes only the incidents. Unlike the other metrics, they are kept through failed rounds until a later
/// scan ends them.
pub fn incident_metrics(checked: &View, metrics: &mut Metrics) -> io::Result<()> {
    let mut sizes = BTreeMap::<Labels, usize>::new();
    for incident in notable_incidents(checked) {
        let labels = (Labels::default().with("severity", incident.severity))
            .with("kind", incident.kind(checked))
            .with("title", printable(&incident.title(checked)))
            .with("hosts", incident.host_list(checked))
            .with("action", printable(&incident.advice(checked).action))
            .with("lifetime", incident.is_lifetime(checked));
        *sizes.entry(labels).or_default() += incident.members(checked).len();
    }
    metrics.family("incident", "Findings, open ones included, that have this one cause", sizes)
}

fn notable_incidents(checked: &View) -> impl Iterator<Item = &Incident> {
    checked.incidents.iter().filter(|it| it.severity > Severity::Info)
}

fn accounted_metrics(checked: &View, ports: &[Labelled], metrics: &mut Metrics) -> io::Result<()> {
    let recent = notable_incidents(checked).filter(|incident| !incident.is_lifetime(checked));
    let in_incidents: FxHashSet<_> =
        recent.flat_map(|it| it.members(checked)).flat_map(|it| &it.ends).collect();
    let accounted = ports.iter().filter_map(|Labelled { labels, port, .. }| {
        // The alerts on link-downs and on saturated counters skip a port that has this series.
        let stuck = port.reading().map(|it| it.counters.saturated()).unwrap_or_default();
        let alerting = CounterSet::ERROR_EVENTS.filter(|it| {
            stuck.contains(it) || it == Counter::LinkDowned && port.total(it) > Some(0)
        });
        let known = checked.ignored_counters(*port);
        let is_known = !known.is_empty() && (alerting - known).is_empty();
        let by = if is_known {
            Some("ignore")
        } else {
            in_incidents.contains(&port.id()).then_some("incident")
        };
        Some((labels.clone().with("by", by?), 1))
    });
    metrics.family(
        "port_accounted",
        "A port whose cable is a known problem or in an incident",
        accounted,
    )
}

fn link_metrics(ports: &[Labelled], metrics: &mut Metrics) -> io::Result<()> {
    let info = ports.iter().filter(|it| !it.is_lean).map(|Labelled { labels, port, .. }| {
        let link = port.link;
        let labels = (labels.clone().with("type", port.node.kind))
            .with("port_guid", port.guid)
            .with("lid", port.lid)
            .with("width", link.width.map(|width| width.to_string()).unwrap_or_default())
            .with("speed", link.speed.map(|speed| speed.to_string()).unwrap_or_default());
        (labels, 1)
    });
    metrics.family("port_info", "What else is known of the port, as labels", info)?;

    let mut gauge = |name, help, value: fn(&Labelled) -> Option<f64>| {
        metrics.family(name, help, ports.iter().filter_map(|it| Some((&it.labels, value(it)?))))
    };
    gauge("port_read_success", "Whether the port's counters were read", |it| match it.port.read {
        Read::None => None,
        Read::Failed => Some(0.0),
        Read::Ok(_) => (!it.is_lean).then_some(1.0),
    })?;
    gauge("port_state", "0 unknown, 1 down, 2 init, 3 armed, 4 active", |it| {
        Some(it.port.link.state.code().into())
    })?;
    gauge("port_physical_state", "2 polling, 3 disabled, 4 training, 5 link up", |it| {
        (!it.is_lean || !it.port.link.is_up()).then(|| it.port.link.physical.code().into())
    })?;
    gauge("port_rate_bytes_per_second", "The link's data rate in each direction", |it| {
        Some(it.port.link.data_bits_per_second()? / 8.0)
    })?;
    gauge("port_transmit_wait_ratio", "Share of time spent waiting to send", |it| {
        it.port.waiting_share().filter(|&share| !it.is_lean || share >= NOTABLE_WAITING)
    })
}

fn counter_metrics(ports: &[Labelled], metrics: &mut Metrics) -> io::Result<()> {
    for &counter in Counter::ALL {
        let spec = counter.spec();
        let scale = if spec.unit == Unit::Words { 4 } else { 1 };
        let samples = ports
            .iter()
            .filter(|it| it.counters.contains(counter))
            .filter_map(|it| Some((&it.labels, u128::from(it.port.total(counter)?) * scale)));
        let help = format!("{} ({counter})", spec.meaning);
        metrics.family(&format!("port_{}_total", spec.metric), &help, samples)?;
    }
    let saturated = ports.iter().flat_map(|it| {
        let stuck = it.port.reading().map(|reading| reading.counters.saturated());
        let labelled = |counter| (it.labels.clone().with("counter", counter), 1);
        let wanted = if it.is_lean { CounterSet::ERROR_EVENTS } else { CounterSet::ALL };
        (stuck.unwrap_or_default() & wanted).iter().map(labelled)
    });
    metrics.family("port_saturated", "A counter that is stuck at its maximum", saturated)
}

fn physical_metrics(ports: &[Labelled], metrics: &mut Metrics) -> io::Result<()> {
    let ports = Vec::from_iter(
        ports.iter().filter(|it| it.port.physical.is_some() || it.port.node.firmware.is_some()),
    );
    let info = ports.iter().filter(|it| it.port.physical.is_some()).map(|it| {
        let texts = PHYSICAL_TEXTS.iter().filter_map(|(name, text)| Some((name, text(&it.port)?)));
        let with_text =
            |labels: Labels, (name, text): (&&str, String)| labels.with(name, printable(&text));
        (texts.fold(it.labels.clone(), with_text), 1)
    });
    let help = "The firmware, the FEC mode and the module, as labels";
    metrics.family("port_physical_info", help, info)?;
    chassis_metrics(&ports, metrics)?;
    Gauge::ALL.iter().try_for_each(|&gauge| match gauge.is_of_node() {
        true => node_gauge(gauge, &ports, metrics),
        false => port_gauge(gauge, &ports, metrics),
    })
}

/// One port of each node, with the node's labels.
fn nodes<'a>(ports: &[&Labelled<'a>]) -> impl Iterator<Item = (Labels, CheckedPort<'a>)> {
    ports.chunk_by(|a, b| a.port.node.guid == b.port.node.guid).map(|ports| {
        let node = ports[0].port.node;
        (Labels::default().with("guid", node.guid).with("node", node.label()), ports[0].port)
    })
}

fn node_gauge(gauge: Gauge, ports: &[&Labelled], metrics: &mut Metrics) -> io::Result<()> {
    let samples = nodes(ports).filter_map(|(labels, it)| Some((labels, *it.gauge(gauge).first()?)));
    metrics.family(&format!("node_{}", gauge.spec().metric), gauge.spec().meaning, samples)
}

fn chassis_metrics(ports: &[&Labelled], metrics: &mut Metrics) -> io::Result<()> {
    let firmware =
        || nodes(ports).filter_map(|(labels, it)| Some((labels, it.node.firmware.as_deref()?)));
    let limits = firmware().filter_map(|(labels, it)| Some((labels, it.celsius_limit?)));
    let help = "The temperature above which the node's chip raises its own alarm";
    metrics.family("node_chip_temperature_limit_celsius", help, limits)?;
    let all =
        Vec::from_iter(firmware().filter_map(|(labels, it)| Some((labels, it.chassis.as_ref()?))));
    let info = all.iter().map(|(labels, it)| {
        let labels = labels.clone().with("part_number", printable(&it.part_number));
        (labels.with("serial_number", printable(&it.serial_number)), 1)
    });
    metrics.family("node_chassis_info", "The switch's part and serial number, as labels", info)?;
    let fans = all.iter().flat_map(|(labels, chassis)| {
        chassis.fans.iter().map(|fan| (labels.clone().with("fan", fan.number), fan))
    });
    let good = fans.clone().map(|(labels, fan)| (labels, u8::from(fan.is_good())));
    metrics.family("node_fan_ok", "Whether the fan runs within the switch's own limits", good)?;
    let speeds = fans.filter_map(|(labels, fan)| Some((labels, fan.rpm?)));
    metrics.family("node_fan_speed_rpm", "The fan's revolutions per minute", speeds)?;
    let supplies = all.iter().flat_map(|(labels, chassis)| {
        chassis.supplies.iter().map(|it| (labels.clone().with("supply", it.number), it))
    });
    let good =
        supplies.clone().map(|(labels, it)| (labels, u8::from(it.state == SupplyState::Good)));
    metrics.family("node_power_supply_ok", "Whether the power supply gives power", good)?;
    let watts = supplies.filter_map(|(labels, supply)| Some((labels, supply.watts?)));
    metrics.family("node_power_supply_watts", "The power that the supply gives", watts)
}

fn port_gauge(gauge: Gauge, ports: &[&Labelled], metrics: &mut Metrics) -> io::Result<()> {
    // Modules give the bias in milliamperes, and metrics are in base units.
    let scale = if gauge == Gauge::TxBias { 1000.0 } else { 1.0 };
    let samples = ports.iter().flat_map(|it| {
        it.port.gauge(gauge).into_iter().enumerate().map(move |(lane, value)| {
            let labels = it.labels.clone();
            (if gauge.is_by_lane() { labels.with("lane", lane) } else { labels }, value / scale)
        })
    });
    metrics.family(&format!("port_{}", gauge.spec().metric), gauge.spec().meaning, samples)
}

/// Escaped labels, ready to stand between braces.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(String);

impl Labels {
    /// Both ends of a link. The far ones are empty on a port that has had no link.
    fn of_link(checked: &View, known: &FxHashMap<PortId, PortId>, near: PortId) -> Self {
        let far = checked.state.fabric.peer_of(near).or_else(|| known.get(&near).copied());
        Self::of_ends(checked, near, far.map(|id| (id, checked.node_label(id.node))))
    }

    fn of_ends(checked: &View, near: PortId, far: Option<(PortId, String)>) -> Self {
        let (guid, port, name) = far
            .map(|(id, name)| (id.node.to_string(), id.port.to_string(), name))
            .unwrap_or_default();
        (Self::default().with("guid", near.node).with("port", near.port))
            .with("node", checked.node_label(near.node))
            .with("peer_guid", guid)
            .with("peer_port", port)
            .with("peer", name)
    }

    fn with(mut self, name: &str, value: impl Display) -> Self {
        if !self.0.is_empty() {
            self.0.push(',');
        }
        self.0.extend([name, "=\""]);
        for character in value.to_string().chars() {
            match character {
                '\n' => self.0.push_str("\\n"),
                '\\' | '"' => self.0.extend(['\\', character]),
                _ => self.0.push(character),
            }
        }
        self.0.push('"');
        self
    }
}

impl AsRef<str> for Labels {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Writes metrics. A name that ends in `_total` is a counter, and any other a gauge.
pub struct Metrics<'a>(pub &'a mut dyn Write);

impl Metrics<'_> {
    /// Writes a metric that has no labels.
    pub fn single(&mut self, name: &str, help: &str, value: impl Display) -> io::Result<()> {
        self.family(name, help, [(Labels::default(), value)])
    }

    /// Writes nothing if there are no samples.
    fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) -> io::Result<()> {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        for (index, (labels, value)) in samples.into_iter().enumerate() {
            if index == 0 {
                writeln!(self.0, "# HELP ibsweep_{name} {help}.\n# TYPE ibsweep_{name} {kind}")?;
            }
            match labels.as_ref() {
                "" => writeln!(self.0, "ibsweep_{name} {value}")?,
                labels => writeln!(self.0, "ibsweep_{name}{{{labels}}} {value}")?,
            }
        }
        Ok(())
    }
}
