//! Judges errors that arrived between a scan and the clearing of its counters.

use super::rules::LINE_ERRORS;
use super::{Checked, Severity};
use crate::model::{Counter, PortId};

impl Checked {
    /// Whether this rise after the scan deserves status 1. It counts as a warning.
    ///
    /// Nothing is read that could explain it, so only physical errors, link-downs and the user's
    /// own limits count.
    pub(crate) fn fails_late(&self, id: PortId, counter: Counter, rise: u64) -> bool {
        let Some(port) = self.port(id) else { return false };
        let is_vital = LINE_ERRORS.contains(counter) || counter == Counter::LinkDowned;
        let fails = match port.limits.own.contains(counter) {
            true => {
                port.is_above_limit(counter, port.judged(counter).unwrap_or(0).saturating_add(rise))
            }
            false => is_vital && !self.policy.suppressed.contains(counter),
        };
        fails
            && self.policy.fail_on <= Severity::Warning
            && !self.ignored_counters(port).contains(counter)
    }
}

#[cfg(test)]
mod tests {
    use crate::check::tests::story::{Story, port_id};
    use crate::model::Counter::*;

    #[test]
    fn late_errors_fail_if_they_are_physical_or_pass_a_limit_that_was_set() {
        for (steps, counter, fails) in [
            ("", SymbolErrors, true),
            ("", LinkDowned, true),
            ("", FecUncorrectableBlocks, true),
            ("", Vl15Dropped, false),
            ("", RelayErrors, false),
            ("", TransmitWait, false),
            ("limit VL15Dropped=4", Vl15Dropped, true),
            ("limit PortXmitWait=4", TransmitWait, true),
            ("limit SymbolErrorCounter=5", SymbolErrors, false),
            ("limit SymbolErrorCounter=5\nleaf1:1 SymbolErrorCounter=1", SymbolErrors, true),
            ("limit SymbolErrorCounter=1/s\nlater 5", SymbolErrors, false),
            ("measure\nlimit SymbolErrorCounter=1/s\nlater 4", SymbolErrors, true),
            ("suppress SymbolErrorCounter", SymbolErrors, false),
            ("ignore node1:1", SymbolErrors, false),
            ("ignore node2:1", SymbolErrors, true),
            ("fail-on critical", SymbolErrors, false),
        ] {
            let checked = Story::of(steps).check();
            assert_eq!(
                checked.fails_late(port_id("leaf1:1"), counter, 5),
                fails,
                "{counter} {steps}"
            );
        }
    }
}
