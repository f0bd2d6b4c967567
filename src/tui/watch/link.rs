//! One cable as the view remembers it: both ends, its finding and its trend.

use std::cell::OnceCell;
use std::sync::Arc;

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use crate::check::{CheckedPort, Severity};
use crate::model::{Counter, PortId, PortState, Read, Selector};
use crate::state::Case;
use crate::tui::widgets::Trend;
use crate::view::View;

/// What links can be ranked by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ranking {
    #[default]
    Errors,
    Throughput,
    Congestion,
}

impl Ranking {
    pub const ALL: [Self; 3] = [Self::Errors, Self::Throughput, Self::Congestion];

    pub fn name(self) -> &'static str {
        match self {
            Self::Errors => "new errors",
            Self::Throughput => "throughput",
            Self::Congestion => "congestion",
        }
    }
}

/// What stands out most about a link, least pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Fine,
    /// An earlier round had a finding, and the last had none.
    Earlier(Severity),
    Finding(Severity),
    Unread,
    /// Discovery no longer reaches it.
    Lost,
    Down,
}

/// One end of a cable.
#[derive(Clone)]
pub struct RowEnd {
    pub id: PortId,
    /// Safe for a terminal.
    pub name: String,
    /// The last round.
    checked: Option<Arc<View>>,
    /// The rise of each error counter since the view opened. Those that have not risen are left out.
    pub new_errors: Vec<(Counter, u64)>,
}

impl RowEnd {
    fn new(id: PortId) -> Self {
        Self { id, name: id.node.to_string(), checked: None, new_errors: Vec::new() }
    }

    /// The port as the last round saw it, if it did.
    pub fn port(&self) -> Option<CheckedPort<'_>> {
        self.checked.as_ref()?.port(self.id)
    }

    /// The columns that `name:port` takes.
    pub fn width(&self) -> usize {
        self.name.width() + ":0".len() + self.id.port.0.max(1).ilog10() as usize
    }

    /// Returns the errors of this round, or `None` if they are not known.
    fn update(&mut self, checked: &Arc<View>) -> Option<u64> {
        if checked.node(self.id.node).is_some() {
            self.name = checked.node_name(self.id.node);
        }
        self.checked = Some(Arc::clone(checked));
        let increase = checked.port(self.id)?.increase?;
        let mut sum = 0_u64;
        for (counter, rise) in increase.risen(checked.policy.summed_errors()) {
            match self.new_errors.iter_mut().find(|(known, _)| *known == counter) {
                Some((_, total)) => *total = total.saturating_add(rise),
                None => self.new_errors.push((counter, rise)),
            }
            sum = sum.saturating_add(rise);
        }
        Some(sum)
    }
}

/// The figures of the last round. Each rate is that of the busier direction.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// The errors of both ends together.
    pub errors: Option<u64>,
    pub bits_per_second: Option<f64>,
    pub packets_per_second: Option<f64>,
    pub utilisation: Option<f64>,
    pub waiting: Option<f64>,
}

/// A cable, or a port without one that is worth showing.
#[derive(Clone)]
pub struct Link {
    /// Its one or two ends, with a switch port first.
    pub ends: Vec<RowEnd>,
    pub figures: Figures,
    /// The errors that it has counted since the view opened.
    pub new_errors: u64,
    /// The findings of the last round that had any, worst first.
    pub findings: Vec<Case>,
    /// When `findings` were made, if that was before the last round.
    pub found_earlier: Option<Timestamp>,
    found_at: Timestamp,
    trends: [Trend; 3],
    /// What the filter looks at, kept so that typing stays quick.
    searched: OnceCell<String>,
}

impl Link {
    pub fn new(ends: &[PortId]) -> Self {
        Self {
            ends: ends.iter().copied().map(RowEnd::new).collect(),
            figures: Figures::default(),
            new_errors: 0,
            findings: Vec::new(),
            found_earlier: None,
            found_at: Timestamp::UNIX_EPOCH,
            trends: Default::default(),
            searched: OnceCell::new(),
        }
    }

    /// Takes in the open findings from before the view opened, unless it has seen any itself.
    pub fn take_open(&mut self, open: Vec<Case>) {
        if let Some(worst) = open.first().filter(|_| self.findings.is_empty()) {
            self.found_at = worst.last_seen;
            self.findings = open;
        }
    }

    pub fn update(&mut self, checked: &Arc<View>, findings: Vec<Case>) {
        self.searched.take();
        let errors = self.ends.iter_mut().filter_map(|end| end.update(checked));
        let errors = errors.reduce(u64::saturating_add);
        self.new_errors = self.new_errors.saturating_add(errors.unwrap_or(0));
        let data = [Counter::TransmitData, Counter::ReceiveData];
        let packets = [Counter::TransmitPackets, Counter::ReceivePackets];
        self.figures = Figures {
            errors,
            bits_per_second: self.largest(data, |port, it| port.bits_per_second(it)),
            packets_per_second: self.largest(packets, |port, it| port.per_second(it)),
            utilisation: self.largest(data, |port, it| port.utilisation(it)),
            waiting: self.ports().filter_map(|port| port.waiting_share()).reduce(f64::max),
        };
        for ranking in Ranking::ALL {
            let latest = self.latest(ranking);
            self.trends[ranking as usize].push(latest);
        }
        if findings.is_empty() {
            self.found_earlier = Some(self.found_at);
        } else {
            (self.findings, self.found_earlier) = (findings, None);
            self.found_at = checked.scan.started;
        }
    }

    fn ports(&self) -> impl Iterator<Item = CheckedPort<'_>> + Clone {
        self.ends.iter().filter_map(RowEnd::port)
    }

    fn largest(
        &self,
        counters: [Counter; 2],
        of: fn(CheckedPort, Counter) -> Option<f64>,
    ) -> Option<f64> {
        let values = self.ports().flat_map(|port| counters.map(|counter| of(port, counter)));
        values.flatten().reduce(f64::max)
    }

    /// The figure of the last round alone.
    pub fn latest(&self, ranking: Ranking) -> Option<f64> {
        match ranking {
            Ranking::Errors => self.figures.errors.map(|errors| errors as f64),
            Ranking::Throughput => self.figures.bits_per_second,
            // Round to 0.1%. Every busy port waits a little, and the sparkline would scale that up to full
            // height.
            Ranking::Congestion => self.figures.waiting.map(|share| (share * 1e3).round() / 1e3),
        }
    }

    pub fn trend(&self, ranking: Ranking) -> &Trend {
        &self.trends[ranking as usize]
    }

    /// Such as `4x HDR`.
    pub fn rate_name(&self) -> Option<String> {
        self.ports().find_map(|port| port.link.rate_name())
    }

    pub fn condition(&self) -> Condition {
        let is_cable = self.ends.len() == 2;
        if is_cable && self.ports().any(|port| port.link.state == PortState::Down) {
            Condition::Down
        } else if self.ports().any(|port| port.read == Read::Failed) {
            Condition::Unread
        } else if self.ports().count() < self.ends.len() {
            Condition::Lost
        } else {
            match (self.findings.first(), self.found_earlier) {
                (None, _) => Condition::Fine,
                (Some(worst), None) => Condition::Finding(worst.severity),
                (Some(worst), Some(_)) => Condition::Earlier(worst.severity),
            }
        }
    }

    /// Whether the selector matches either end.
    pub fn is_picked_by(&self, selector: &Selector) -> bool {
        self.ends.iter().any(|end| {
            let node = end.checked.as_ref().and_then(|checked| checked.node(end.id.node));
            node.is_some_and(|node| selector.matches_port(node, end.id.port))
        })
    }

    /// Whether each word, in lower case, is part of an end's `name:port`, its GUID or a finding's kind.
    pub fn matches(&self, words: &[&str]) -> bool {
        let text = self.searched.get_or_init(|| {
            let named = |end: &RowEnd| format!("{}:{} {} ", end.name, end.id.port, end.id.node);
            let kinds = self.findings.iter().map(|finding| format!("{} ", finding.kind));
            self.ends.iter().map(named).chain(kinds).collect::<String>().to_lowercase()
        });
        words.iter().all(|word| text.contains(word))
    }
}
