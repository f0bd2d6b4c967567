//! What a check concludes: findings, their kinds and severities, and the verdict.

use std::fmt;

use crate::model::{CounterSet, PortId};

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
            pub const ALL: &[Self] = &[$(Self::$id),*];

            /// As reports spell it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$id => $name),* }
            }
        }
    };
}

kinds! {
    SubnetManager "subnet-manager" "No subnet manager answers.";
    LinkMissing "link-missing" "A link or a switch is gone, or a cable has moved.";
    LinkErrors "link-errors" "A cable, a transceiver or a port corrupts data.";
    LinkFlapping "link-flapping" "A link goes down and comes back.";
    LinkDegraded "link-degraded" "A link is slower or narrower than it could be, or than it was.";
    LinkNotActive "link-not-active" "A link is up but carries no data.";
    Discards "discards" "A port dropped packets.";
    Configuration "configuration" "Partitions, routes, MTUs or enabled rates are set wrongly.";
    LinkUnexpected "link-unexpected" "A link is there that was not before.";
    UpstreamErrors "upstream-errors" "Packets that were damaged elsewhere passed through.";
    Congestion "congestion" "A port waits for the far end to take its data.";
    ImpossibleValue "impossible-value" "A device reports a value that it cannot have counted.";
    Saturated "saturated" "A counter is stuck at its maximum.";
    LinkDowned "link-downed" "A link went down for a harmless reason, such as a reboot.";
    CountersReset "counters-reset" "Counters fell since the baseline.";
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
    /// Whether it rests on an increase or on the present state, rather than on lifetime totals.
    pub(super) fresh: bool,
    /// Ranks it among findings of its severity and kind. Larger is worse.
    pub(super) weight: f64,
}

impl Finding {
    /// Its ends, each named by `label`, such as `leaf001 port 3 <-> node07 port 1`.
    pub fn place(&self, label: impl Fn(PortId) -> String) -> String {
        match &self.ends[..] {
            [] => "the subnet".to_owned(),
            ends => ends.iter().map(|&end| label(end)).collect::<Vec<_>>().join(" <-> "),
        }
    }
}

/// The outcome of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Everything in scope was read, and nothing is wrong.
    Clean,
    /// Everything was read, and a finding is at or above the severity to fail on.
    Findings,
    /// Something could not be discovered or read.
    Incomplete,
}

impl Verdict {
    /// As reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Findings => "findings",
            Self::Incomplete => "incomplete",
        }
    }

    /// The exit status that stands for it.
    pub fn status(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Findings => 1,
            Self::Incomplete => 3,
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

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
