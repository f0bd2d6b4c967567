//! Findings: what is wrong with a cable, and how badly.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CableId, CounterSet, PortId};

/// How soon someone should act.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Harmless, or explained by something harmless.
    Info,
    /// Needs a look.
    #[default]
    Warning,
    /// Is losing packets or capacity.
    Critical,
}

impl Severity {
    /// Worst first.
    pub const ALL: [Self; 3] = [Self::Critical, Self::Warning, Self::Info];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|severity| severity.name() == name)
    }

    /// As reports and `--fail-on` spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

macro_rules! kinds {
    ($($id:ident $name:literal $meaning:literal;)*) => {
        /// What a finding is about. Among findings of one severity, earlier kinds rank first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Kind { $(#[doc = $meaning] $id),* }

        impl Kind {
            /// Every kind that this release knows.
            pub const ALL: &[Self] = &[$(Self::$id),*];

            /// As reports spell it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$id => $name),* }
            }
        }
    };
}

kinds! {
    SubnetManager "subnet-manager" "No subnet manager answers, two are master, or one has changed, gone or hung.";
    Routing "routing" "A forwarding table has a dead end or a loop.";
    LinkMissing "link-missing" "A link or a switch is gone, or a cable has moved.";
    LinkErrors "link-errors" "A cable, a transceiver or a port corrupts data.";
    LinkFlapping "link-flapping" "A link goes down and comes back.";
    LinkBer "link-ber" "A link's bit error rate is too high, or its error correction has little margin left.";
    Module "module" "A module's temperature, supply, light or bias is outside its limits.";
        Chassis "chassis" "A node's chip is too hot, or a switch has a stopped fan or a dead power supply.";
    LinkDegraded "link-degraded" "A link is slower or has fewer lanes than it could, or than it had before.";
    LinkNotActive "link-not-active" "A link is up but carries no data.";
    Discards "discards" "A port dropped packets.";
    Configuration "configuration" "Partitions, routes, MTUs or enabled rates are set wrongly.";
    LinkUnexpected "link-unexpected" "A link is there that was not before.";
            Renamed "renamed" "An adapter's description now names another host.";
    AdapterReplaced "adapter-replaced" "A new adapter has the name and the switch port of an earlier one.";
    UpstreamErrors "upstream-errors" "Packets that were damaged elsewhere passed through.";
    Congestion "congestion" "A port waits for the far end to take its data.";
    ImpossibleValue "impossible-value" "A device reports a value that it cannot have counted.";
    Saturated "saturated" "A counter is stuck at its maximum.";
    FirmwareMix "firmware-mix" "A device has other firmware than most of its kind.";
    Asymmetry "asymmetry" "A switch, a host or a link differs from the others of its kind.";
    LinkDowned "link-downed" "A link went down for a known reason, such as a reboot.";
        PortDisabled "port-disabled" "A switch port is disabled.";
    CountersReset "counters-reset" "Counters were reset after the baseline.";
}

impl Kind {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// Whether such a finding is about a whole node. Its only end then identifies the node, not a port.
    pub(crate) fn is_of_node(self) -> bool {
        matches!(self, Self::Chassis | Self::Routing | Self::SubnetManager)
    }
}

/// One thing that is wrong with one cable, or worth knowing about it.
///
/// Its texts may hold node names, which are untrusted: each format must escape them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// How soon someone should act.
    pub severity: Severity,
    /// What it is about.
    pub kind: Kind,
    /// The port that shows it best, then the far end of its cable if there is one. Empty for a
    /// finding about the whole subnet.
    pub ends: Vec<PortId>,
    /// What was seen, in one line. It does not repeat the ends.
    pub summary: String,
    /// The values behind it, a line for each end.
    pub evidence: Vec<String>,
    /// The likely cause.
    pub cause: String,
    /// The next step.
    pub action: String,
    /// The counters that it rests on. Empty if it rests on the link's state.
    pub counters: CounterSet,
    /// The comment of the rule that lists it as a known problem, if one does.
    pub ignored_because: Option<String>,
    /// The part that the evidence points at, if it does.
    pub suspect: Option<Suspect>,
    pub topic: Option<Topic>,
    pub basis: Basis,

    /// Whether it rests on lifetime totals, whose age nobody knows.
    pub is_lifetime: bool,
    /// Ranks it among findings of its severity and kind. Larger is worse.
    pub weight: f64,
    /// For a link that slowed down, the data rate that it had before. The finding ends when it has that rate
    /// again.
    pub former_bits_per_second: Option<f64>,
}

/// A part to replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspect {
    /// With its modules, unless they are known to be good.
    Cable,
    Module(PortId),
    Port(PortId),
}

impl Suspect {
    /// As reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cable => "cable",
            Self::Module(_) => "module",
            Self::Port(_) => "port",
        }
    }

    /// Where the module or the port is.
    pub fn at(self) -> Option<PortId> {
        match self {
            Self::Cable => None,
            Self::Module(end) | Self::Port(end) => Some(end),
        }
    }
}

/// Distinguishes findings of the same kind that can be open at the same port or node at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Heat,
    Fan,
    /// A switch does not list a fan that others of its model have.
    MissingFan,
    Supply,
    /// The firmware's own diagnosis of a port.
    Firmware,
    /// A value that is on its way to its limit.
    Trend,
    TwoMasters,
    NewMaster,
    Standby,
    Hung,
    /// The LIDs of two ports overlap.
    Lid,
    Prefix,
    /// A port follows another manager than the master.
    OtherMaster,
    /// The two ends of a link disagree on the MTU or the virtual lanes.
    LinkSettings,
    DeadEnd,
    Loop,
}

/// The facts that a finding rests on. They decide what a scan must show for the finding to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The last reading of its ports.
    #[default]
    Reading,
    /// The increases that its cable counted in the last day.
    Increases,
    /// Errors of which only the finding itself is remembered, such as a bit error rate.
    Sample,
    /// A link that is gone or slower, compared with how it was last seen.
    FormerLink,
    /// What is remembered of a node's role: the name that an adapter keeps, or who managed the subnet.
    Identity,
    /// A difference from the links of `--expect` alone.
    Expected,
    /// Something that happened between the last two scans, and is over.
    Event,
}

/// How a finding compares with the last time that it was reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It has not been reported before.
    #[default]
    New,
    /// It was less severe, or its errors came far more slowly.
    Worse,
    /// It is no worse than it was.
    Ongoing,
}

/// Why a finding is no longer open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Closure {
    /// The faulty state has ended, or the cable has had no errors for long enough.
    Resolved,
    /// `--accept` closed it.
    Accepted,
    /// A repair of its cable closed it.
    Repaired,

    /// Its hardware has been absent for so long that the memory has forgotten it.
    Expired,
    /// It no longer applies, although nothing was fixed: its link went missing, the limits changed, or it was
    /// based on lifetime totals and their increase is judged instead.
    Superseded,
}

impl Closure {
    /// Whether an operator closed it, by `--accept` or by a repair, so that the same evidence must not reopen
    /// it.
    pub fn is_by_hand(self) -> bool {
        matches!(self, Self::Accepted | Self::Repaired)
    }
}

impl Finding {
    /// A finding whose summary, evidence, cause and action are still empty.
    pub fn new(severity: Severity, kind: Kind, ends: Vec<PortId>) -> Self {
        let (summary, evidence, cause, action, basis) = Default::default();
        Self {
            severity,
            kind,
            ends,
            summary,
            evidence,
            cause,
            action,
            counters: CounterSet::EMPTY,
            ignored_because: None,
            suspect: None,
            topic: None,
            basis,
            is_lifetime: false,
            weight: 0.0,
            former_bits_per_second: None,
        }
    }

    /// `None` for a finding about the whole subnet.
    pub fn cable(&self) -> Option<CableId> {
        CableId::of(&self.ends)
    }

    /// Whether it tells of errors of unknown age, which are reported once and never stay open.
    pub fn is_on_totals(&self) -> bool {
        self.is_lifetime && self.is_on_errors()
    }

    /// Whether it blames the cable or its modules. Such findings on one cable share their advice.
    pub fn blames_hardware(&self) -> bool {
        use Kind::*;
        self.severity > Severity::Info
            && matches!(self.kind, LinkErrors | LinkFlapping | LinkBer | Module | LinkDegraded)
    }

    /// Whether it tells of errors that were counted, rather than of a state that can be seen to end.
    pub fn is_on_errors(&self) -> bool {
        let is_state = matches!(
            self.kind,
            Kind::LinkMissing | Kind::Saturated | Kind::ImpossibleValue | Kind::CountersReset
        );
        self.kind == Kind::LinkBer && self.topic.is_none() || !is_state && !self.counters.is_empty()
    }

    /// Its ends, each named by `label`, such as `leaf001 port 3 <-> node07 port 1`.
    pub fn place(&self, label: impl Fn(PortId) -> String) -> String {
        match &self.ends[..] {
            [] => "the subnet".to_owned(),
            ends => ends.iter().map(|&end| label(end)).collect::<Vec<_>>().join(" <-> "),
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
