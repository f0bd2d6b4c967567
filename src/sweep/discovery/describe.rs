//! The chain of questions that describes one node, and what each answer means.

use super::Discovery;
use super::map::PortRef;
use super::queue::{Step, Task};
use crate::engine::Failure;
use crate::model::{Description, Link, NodeKind, PhysicalState, Port, PortNumber, Settings, Speed};
use crate::sweep::driver::{Response, attribute};
use crate::wire::{Malformed, MellanoxPortInfo, NodeInfo, PortInfo, SwitchInfo};

/// After this many unanswered requests in a row, discovery stops asking a switch about its remaining ports.
const MOST_SILENCES: u8 = 4;

impl Discovery<'_> {
    /// Starts the chain of requests that describes a new switch, or a new port of another node.
    pub(super) fn begin_description(&mut self, mut at: PortRef, info: &NodeInfo) {
        let is_switch = info.kind == NodeKind::Switch;
        if is_switch {
            at.port = PortNumber::MANAGEMENT;
        } else {
            self.map.port_mut(at).guid = info.port_guid;
        }
        // Discovery can stop once it finds the target, unless that is an adapter with several ports: its
        // other ports could be cabled anywhere.
        let is_target = self.target.is_some_and(|guid| guid == info.guid || guid == info.port_guid);
        if is_target && (is_switch || info.port_count == 1) {
            self.focus = Some(at.node);
        }
        self.schedule(Task { at, step: Step::PortInfo, chained: true }, false);
    }

    pub(super) fn take_description(
        &mut self,
        (task, asked_for_speeds): (Task, bool),
        response: &Response,
        is_slow: bool,
    ) {
        let at = task.at;
        let is_silent = matches!(response, Err(Failure::Silent { .. }));
        let result = attribute(response).and_then(|data| Ok(self.record(task, data)?));
        let progress = &mut self.progress[at.node];
        if task.step == Step::Fdr10 {
            progress.ignores_fdr10 |= is_silent;
        } else {
            progress.silences_in_a_row =
                if is_silent { progress.silences_in_a_row.saturating_add(1) } else { 0 };
            if let Err(cause) = &result {
                self.report(at, format!("{}: {cause}", task.attribute().name()));
            }
        }

        let has_shown_speeds = !asked_for_speeds && self.has_extended_speeds(at);
        let next = if has_shown_speeds && task.step == Step::PortInfo && result.is_ok() {
            // The request did not set SMSupportsExtendedSpeeds, so the port may have hidden those speeds. Ask
            // again.
            Some(task)
        } else if task.step == Step::PortInfo && result.is_ok() && self.may_be_fdr10(at) {
            Some(Task { step: Step::Fdr10, ..task })
        } else {
            self.next_in_chain(task)
        };
        let is_settled = next.is_none_or(|next| next.at != at || next.step == Step::Description);
        if self.map.is_unexplored(at)
            && matches!(task.step, Step::PortInfo | Step::Fdr10)
            && is_settled
        {
            match self.hints.port(self.map.id(at)) {
                Some(_) => self.exits.push_back(at),
                // A slow switch's probes go first. A link that is found from this end need not be probed from
                // the other, which saves the slow switch a request.
                None => self.schedule(Task { at, step: Step::Probe, chained: false }, is_slow),
            }
        }
        if is_slow && next.is_some() && self.map.is_switch(at.node) {
            self.queue.slow_switches.insert(at.node);
        } else {
            self.queue.slow_switches.remove(&at.node);
        }
        match next {
            Some(next) if self.progress[at.node].silences_in_a_row < MOST_SILENCES => {
                self.schedule(next, true);
            }
            Some(next) if task.chained => {
                let message =
                    "it stopped answering, so its further ports and their neighbours are unknown";
                self.report(next.at, message);
                self.end_description(at);
            }
            None if task.chained => self.end_description(at),
            _ => {}
        }
    }

    pub(super) fn end_description(&mut self, at: PortRef) {
        if self.map.is_switch(at.node) {
            self.progress[at.node].described = true;
            self.hand_over_if_explored(at.node);
        } else {
            self.found.push_back(at);
        }
    }

    /// Releases a switch for its counters to be read, once all its links are explored, so that no further
    /// probe can arrive there.
    pub(super) fn hand_over_if_explored(&mut self, node: usize) {
        let progress = &self.progress[node];
        let is_open = |port: PortNumber| {
            self.map.is_unexplored(PortRef { node, port })
                && !self.dead_ends.contains(&PortRef { node, port })
        };
        let mut loose = self.map.nodes[node].ports.iter().rev().filter(|port| port.peer.is_none());
        if progress.described && !progress.handed_over && !loose.any(|port| is_open(port.number)) {
            self.hand_over_switch(node);
        }
    }

    pub(super) fn hand_over_switch(&mut self, node: usize) {
        if !std::mem::replace(&mut self.progress[node].handed_over, true) {
            self.found.push_back(PortRef { node, port: PortNumber::MANAGEMENT });
        }
    }

    /// Records the link from a port's PortInfo. If the link has gone down, the routes that used it are
    /// replaced.
    pub(super) fn record_link(&mut self, at: PortRef, info: &PortInfo) {
        let link = match self.progress[at.node].management {
            Some(management) => info.link(management.capabilities),
            // Without the capability masks of port 0, it is unknown which of the speed fields are valid.
            None if self.map.is_switch(at.node) => {
                Link { state: info.state, physical: info.physical, ..Link::UNKNOWN }
            }
            None => {
                info.add_address(self.map.port_mut(at));
                self.progress[at.node].advertises_extended_speeds =
                    info.capabilities.has_extended_speeds();
                info.link(info.capabilities)
            }
        };
        self.map.port_mut(at).link = link;
        if link.is_up() {
            info.add_link_settings(&mut self.map.port_mut(at).settings);
        }
        // A link in error recovery is still there, and has just carried a probe.
        if !link.is_up()
            && link.physical != PhysicalState::ErrorRecovery
            && let Some(far) = self.map.unlink(at)
        {
            if self.map.is_switch(far.node) {
                self.schedule(Task { at: far, step: Step::PortInfo, chained: false }, true);
            } else {
                self.map.port_mut(far).link = Link::DOWN;
            }
        }
    }

    fn record(&mut self, Task { at, step, .. }: Task, data: &[u8]) -> Result<(), Malformed> {
        let (node, progress) = (&mut self.map.nodes[at.node], &mut self.progress[at.node]);
        match step {
            Step::PortInfo if node.is_switch() && at.port == PortNumber::MANAGEMENT => {
                let info = PortInfo::parse(data)?;
                let is_stale = progress.is_known && node.ports.iter().any(|it| it.lid != info.lid);
                node.ports.iter_mut().take(1).for_each(|port| info.add_address(port));
                node.ports.iter_mut().for_each(|port| port.lid = info.lid);
                progress.management = Some(info);
                progress.advertises_extended_speeds = info.capabilities.has_extended_speeds();
                if is_stale {
                    self.report(at, "its LID has changed since the last scan");
                }
            }
            Step::PortInfo => self.record_link(at, &PortInfo::parse(data)?),
            Step::Fdr10 => MellanoxPortInfo::parse(data)?.apply(&mut self.map.port_mut(at).link),
            Step::Description => {
                (node.description, progress.named) = (Description::new(data), true)
            }
            Step::SwitchInfo if SwitchInfo::parse(data)?.enhanced_port0 => {
                let guid = node.ports.first().map_or(node.guid, |port| port.guid);
                // A switch's LMC, prefix and SM LID are kept only on its first port, and port 0 is about to
                // become the first.
                if let Some(Port { settings, .. }) = node.ports.first_mut() {
                    *settings = Settings {
                        mtu: settings.mtu,
                        virtual_lanes: settings.virtual_lanes,
                        ..Settings::default()
                    };
                }
                let port = node.port_or_insert(PortNumber::MANAGEMENT);
                port.guid = guid;
                if let Some(info) = progress.management {
                    port.link = info.link(info.capabilities);
                    info.add_address(port);
                }
            }
            Step::SwitchInfo | Step::Probe | Step::Confirm => {}
        }
        Ok(())
    }

    fn may_be_fdr10(&self, at: PortRef) -> bool {
        let node = &self.map.nodes[at.node];
        self.asks_fdr10
            && !self.progress[at.node].ignores_fdr10
            && MellanoxPortInfo::is_offered(node.vendor_id, node.device_id)
            && node.port(at.port).is_some_and(|port| port.link.speed == Some(Speed::Qdr))
    }

    fn next_in_chain(&self, task: Task) -> Option<Task> {
        let node = &self.map.nodes[task.at.node];
        let (port, step) = match (task.step, node.is_switch()) {
            _ if !task.chained => return None,
            (Step::Description, false) => return None,
            (_, false) if self.progress[task.at.node].named => return None,
            (_, false) => (task.at.port, Step::Description),
            (_, true) if self.progress[task.at.node].is_known => {
                return self.next_to_confirm(task.at);
            }
            (Step::PortInfo, true) if task.at.port.0 == 0 => (task.at.port, Step::Description),
            (Step::Description, true) => (task.at.port, Step::SwitchInfo),
            (_, true) if task.at.port.0 >= node.port_count => return None,
            (_, true) => (PortNumber(task.at.port.0 + 1), Step::PortInfo),
        };
        Some(Task { at: PortRef { port, ..task.at }, step, chained: true })
    }
}
