//! What discovery still has to ask, and in which order.
//!
//! No node should have more than four requests outstanding. A probe's destination is unknown until it
//! answers, so a probe cannot be counted against that limit. Instead, only three probes are outstanding at
//! once (with the default SMP window), and a switch that a probe could still reach gets one other request at
//! a time.
//!
//! A probe that got no quick answer would occupy one of those three slots for a long time, so its last try
//! waits until there is nothing else to ask. Those last tries might all go to one slow switch, so they also
//! start three at a time. Each one that times out allows one more at once, and an answer resets the limit.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::map::PortRef;
use crate::engine::{MAX_SILENT, RetryPolicy};
use crate::model::PortNumber;
use crate::sweep::options::DEFAULT_SMP_WINDOW;
use crate::wire::SmpAttribute;

const PROBES_AT_ONCE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    PortInfo,
    Fdr10,
    Description,
    SwitchInfo,
    /// NodeInfo of whatever is at the far end.
    Probe,
    /// PortInfo of port 0 of the switch that the hints expect at the far end. If it reports the expected LID,
    /// it is that switch, and no probe is needed.
    Confirm,
}

impl Step {
    /// Whether the request goes out of the task's port to the far end, so that it is not certain who will
    /// answer.
    pub fn is_beyond(self) -> bool {
        matches!(self, Self::Probe | Self::Confirm)
    }
}

/// One question about one port, or about the node behind it.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub at: PortRef,
    pub step: Step,
    /// Whether the task is part of the chain that first describes its node, so that its end schedules the
    /// next one.
    pub chained: bool,
}

impl Task {
    pub fn attribute(self) -> SmpAttribute {
        match self.step {
            Step::PortInfo => SmpAttribute::PortInfo(self.at.port),
            Step::Fdr10 => SmpAttribute::MellanoxPortInfo(self.at.port),
            Step::Description => SmpAttribute::NodeDescription,
            Step::SwitchInfo => SmpAttribute::SwitchInfo,
            Step::Probe => SmpAttribute::NodeInfo,
            Step::Confirm => SmpAttribute::PortInfo(PortNumber::MANAGEMENT),
        }
    }
}

pub struct WorkQueue {
    probes: VecDeque<Task>,
    /// These go before adapters, because their answers lead to further probes.
    switches: VecDeque<Task>,
    adapters: VecDeque<Task>,
    /// Probes that got no prompt answer, and wait for their last try.
    pub unanswered: VecDeque<(Task, RetryPolicy)>,
    /// Tasks that are set aside because they have no route yet, or because the user's target does not seem to
    /// need them.
    pub parked: Vec<Task>,
    probe_limit: usize,
    pub probes_out: usize,
    /// Other requests whose destination is unknown. They count against the limit of probes.
    pub places_taken: usize,
    /// Switches that are answering slowly. A probe would push their answers past the timeout.
    pub slow_switches: FxHashSet<usize>,
    pub last_probe_was_slow: bool,
    /// How many last tries of probes have timed out since one was answered.
    pub silences_in_a_row: usize,
}

impl WorkQueue {
    pub fn new(smp_window: usize) -> Self {
        Self {
            probes: VecDeque::new(),
            switches: VecDeque::new(),
            adapters: VecDeque::new(),
            unanswered: VecDeque::new(),
            parked: Vec::new(),
            probe_limit: PROBES_AT_ONCE.max(smp_window * PROBES_AT_ONCE / DEFAULT_SMP_WINDOW),
            probes_out: 0,
            places_taken: 0,
            slow_switches: FxHashSet::default(),
            last_probe_was_slow: false,
            silences_in_a_row: 0,
        }
    }

    /// Adds a task. An `urgent` one goes to the front, which lets discovery finish one node before it starts
    /// another, so that the first node's counters can be read sooner.
    pub fn push(&mut self, task: Task, at_switch: bool, urgent: bool) {
        let queue = match task.step {
            Step::Probe | Step::Confirm => &mut self.probes,
            _ if at_switch => &mut self.switches,
            _ => &mut self.adapters,
        };
        if urgent { queue.push_front(task) } else { queue.push_back(task) }
    }

    /// Returns the next task to send. `silent` is the number of probes that have moved to the engine's window
    /// for silent nodes, and so do not count against the limit of probes.
    pub fn pop(&mut self, silent: usize) -> Option<Task> {
        let limit = if self.last_probe_was_slow { 1 } else { self.probe_limit - self.places_taken };
        let may_probe = self.probes_out < limit + silent && self.slow_switches.is_empty();
        let probe = if may_probe { self.probes.pop_front() } else { None };
        probe.or_else(|| self.switches.pop_front()).or_else(|| self.adapters.pop_front())
    }

    pub fn pop_unanswered(&mut self) -> Option<(Task, RetryPolicy)> {
        let limit = (self.probe_limit + self.silences_in_a_row).min(MAX_SILENT);
        let has_room = self.is_empty() && self.probes_out + self.places_taken < limit;
        self.unanswered.pop_front_if(|_| has_room)
    }

    /// Whether no task is ready to be sent. Parked tasks and unanswered probes do not count.
    pub fn is_empty(&self) -> bool {
        self.probes.is_empty() && self.switches.is_empty() && self.adapters.is_empty()
    }
}
