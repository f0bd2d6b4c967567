//! Decides whether an earlier finding that this run did not raise again has ended.

use jiff::SignedDuration;

use super::{Checked, CheckedPort, Earlier, topology};
use crate::history::{Cabling, Reference};
use crate::model::{Finding, Kind, Manager, PortId, PortState, Read, Severity, Source};

/// How long a cable must go without errors for a finding on them to end.
const QUIET_TIME: SignedDuration = SignedDuration::from_hours(24);

/// What a scan shows of an earlier finding that it did not raise again.
pub enum Recheck {
    /// Its state is still there.
    Confirmed,
    /// Its errors are too recent, or the scan could not tell.
    Stands,
    Ended,
}

impl Checked {
    pub(super) fn recheck(&self, finding: &Finding, earlier: &Earlier, now: &Cabling) -> Recheck {
        let link = match finding.ends[..] {
            [a, b] => Some(([a, b], now.link([a, b]))),
            _ => None,
        };
        let is_slow = |rate: Option<f64>| rate.is_some() && rate < finding.former_bits_per_second;
        match (finding.kind, link) {
            (Kind::SubnetManager, _)
                if self.scan.source.is_foreign() || self.scan.manager == Manager::NotAsked =>
            {
                Recheck::Stands
            }
            // The links of such a scan are those of a file.
            _ if self.scan.source == Source::Cache && !finding.is_on_errors() => Recheck::Stands,
            (Kind::LinkMissing, Some((ends, None))) => {
                self.recheck_missing(finding, ends, earlier, now)
            }
            (Kind::LinkMissing, Some(_)) | (Kind::SubnetManager, _) => Recheck::Ended,
            (Kind::LinkMissing, None) => match finding.ends.first().and_then(|&it| self.port(it)) {
                Some(port) if port.link.state == PortState::Down => Recheck::Confirmed,
                Some(port) if port.link.is_up() => Recheck::Ended,
                _ => Recheck::Stands,
            },
            // Only a run that has the expected topology can tell that the link is now in it.
            (Kind::LinkUnexpected, Some((_, Some(_))))
                if self.policy.expected.is_none() && finding.severity > Severity::Info =>
            {
                Recheck::Confirmed
            }
            (Kind::LinkDegraded, Some((_, Some(link)))) if is_slow(link.data_bits_per_second()) => {
                Recheck::Confirmed
            }
            _ if !self.was_read(finding, now) => Recheck::Stands,
            _ if finding.is_on_errors()
                && !finding.is_lifetime
                && self.scan.started.duration_since(finding.last_seen) < QUIET_TIME =>
            {
                Recheck::Stands
            }
            _ => Recheck::Ended,
        }
    }

    fn recheck_missing(
        &self,
        finding: &Finding,
        ends: [PortId; 2],
        earlier: &Earlier,
        now: &Cabling,
    ) -> Recheck {
        let is_linked = |end: &PortId| now.peer(*end).is_some();
        let is_newly_linked = |end: &PortId| {
            is_linked(end) && !earlier.is_own() && now.peer(*end) != earlier.cabling.peer(*end)
        };
        // A node that only the plan knew may have come, under its own GUID.
        let has_come = ends.iter().any(|end| end.node.is_stand_in())
            && match self.plan {
                Some(_) => now.is_whole || ends.iter().any(is_linked),
                None => ends.iter().any(is_newly_linked),
            };
        // A row of the plan that could not be checked may still ask for it.
        let expected = (self.nodes.references.iter())
            .find(|it| it.reference == Reference::Expected)
            .filter(|_| self.plan.as_ref().is_none_or(|plan| plan.faults.is_empty()));
        let is_given_up = expected.is_some_and(|expected| {
            let is_as_expected =
                |end: &PortId| is_linked(end) && now.peer(*end) == expected.peer(*end);
            // A plan may cover only a part, so its silence on a link that was seen means nothing.
            expected.link(ends).is_none()
                && (finding.is_only_expected || ends.iter().any(is_as_expected))
        });
        if has_come || is_given_up || self.mending.explains(ends, finding.first_seen) {
            Recheck::Ended
        } else if !now.lacks(ends) {
            Recheck::Stands
        } else if topology::successor(self, now, ends).is_some() {
            Recheck::Ended
        } else {
            Recheck::Confirmed
        }
    }

    /// Whether this scan would have raised the finding again if its cause had gone on.
    fn was_read(&self, finding: &Finding, now: &Cabling) -> bool {
        let read = |end: &PortId| self.port(*end).filter(|port| port.is_judged());
        let has_values = |port: CheckedPort| match finding.kind {
            Kind::LinkBer => port.phy().is_some(),
            // The light is judged only on a link that is up.
            Kind::Module => {
                port.physical.is_some() && (port.link.is_up() || finding.ends.len() == 1)
            }
            Kind::FirmwareMix => port.node.firmware.is_some(),
            _ => port.reading().is_some_and(|reading| {
                finding.counters.is_empty()
                    || reading.counters.present().intersects(finding.counters)
            }),
        };
        // A module stays in its port while the link is down, and brings its fault back with it.
        let has_other_cable = finding.ends.iter().any(|&end| now.peer(end).is_some());
        let is_gone = matches!(finding.ends[..], [a, b] if now.lacks([a, b]))
            && (finding.kind != Kind::Module || has_other_cable);
        let has_failed = finding.ends.iter().filter_map(read).any(|port| port.read == Read::Failed);
        is_gone || !has_failed && finding.ends.first().and_then(read).is_some_and(has_values)
    }
}
