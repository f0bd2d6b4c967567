//! Works out from a cable's repairs which part is at fault, and moves the next step on.

use rustc_hash::FxHashSet;

use super::{Checked, Finding};
use crate::model::{CableId, PortId, Repair, Suspect, Topic, Work};
use crate::state::{Found, State};

const SWAP: &str = "Swap this cable with a neighbour or a spare, and record that with 'ibsweep repair'. If the errors follow the cable, replace it. If they stay, a port is at fault.";

/// What the repairs of a cable that is faulty again have shown. Ends count as in its finding.
#[derive(Default)]
struct Tried {
    /// The part that the errors followed here.
    followed: Option<Suspect>,
    is_cable_good: bool,
    good_modules: [bool; 2],
    good_ports: [bool; 2],
    /// Whether both cables of the last swap have errors, which proves nothing.
    is_undecided: bool,
    /// What the last repair that tells anything has shown, as the start of a sentence.
    evidence: String,
}

/// Rewrites the advice of every hardware fault that has outlived a repair.
pub fn advise(state: &State, checked: &Checked, all: &mut [Found]) {
    if state.repairs.is_empty() {
        return;
    }
    let is_fault = |it: &Finding| it.blames_hardware() && it.ends.len() == 2;
    let faulty = all.iter().map(|found| &found.finding).filter(|it| is_fault(it));
    let faulty = FxHashSet::from_iter(faulty.filter_map(Finding::cable));
    // A module's own values name the part better than any repair.
    let open = all.iter_mut().filter(|it| is_fault(&it.finding) && it.finding.suspect.is_none());
    for Found { finding, last_seen, .. } in open.filter(|it| it.finding.topic != Some(Topic::Heat))
    {
        let (ends, mut tried) = ([finding.ends[0], finding.ends[1]], Tried::default());
        for repair in state.repairs_at(&ends).filter(|it| Some(it.at) < *last_seen) {
            tried.add(repair, ends, &faulty, checked);
        }
        if !tried.evidence.is_empty() {
            (finding.suspect, finding.cause, finding.action) = tried.conclude(ends, checked);
        }
    }
}

impl Tried {
    fn add(
        &mut self,
        repair: &Repair,
        ends: [PortId; 2],
        faulty: &FxHashSet<CableId>,
        checked: &Checked,
    ) {
        let is_named = repair.ends.iter().any(|end| ends.contains(end));
        let [own, other] =
            if is_named { [&repair.ends, &repair.with] } else { [&repair.with, &repair.ends] };
        // A device that was replaced has a new GUID, so its end is known by the other one.
        let end = usize::from(own.first() == Some(&ends[1]) || own.get(1) == Some(&ends[0]));
        let (date, text) = (repair.at.strftime("%Y-%m-%d"), repair.text(|it| checked.label(it)));
        let mut evidence = format!("The fault came back after {text} on {date}");
        match repair.did {
            Work::Reseat | Work::Clean if self.knows_anything() => return,
            Work::Reseat | Work::Clean => {}
            Work::ReplaceCable => self.clear(Suspect::Cable, end),
            Work::ReplaceModule => self.clear(Suspect::Module(ends[end]), end),
            Work::ReplaceDevice => self.clear(Suspect::Port(ends[end]), end),
            Work::Swap | Work::SwapModule => {
                let part = if repair.did == Work::Swap {
                    Suspect::Cable
                } else {
                    Suspect::Module(ends[end])
                };
                // Without a known fault, the cable that was named is the one that was tested.
                let had_faults =
                    if repair.had_faults == [false; 2] { [true, false] } else { repair.had_faults };
                let is_other_faulty = CableId::of(other).is_some_and(|it| faulty.contains(&it));
                if had_faults == [true; 2] || is_other_faulty {
                    self.is_undecided = true;
                    evidence = format!("Both links had errors before or after {text} on {date}");
                } else if had_faults[usize::from(!is_named)] {
                    self.clear(part, end);
                    evidence = format!("The errors stayed here when {text} on {date}");
                } else {
                    *self = Self { followed: Some(part), ..Self::default() };
                    evidence = format!(
                        "The errors followed the {} here when {text} on {date}",
                        part.name()
                    );
                }
            }
        }
        self.evidence = evidence;
    }

    fn knows_anything(&self) -> bool {
        let good = self.good_modules.into_iter().chain(self.good_ports);
        self.followed.is_some() || self.is_cable_good || good.into_iter().any(|it| it)
    }

    /// Notes that the fault outlived this part, which is at this end.
    fn clear(&mut self, part: Suspect, end: usize) {
        (self.followed, self.is_undecided) = (None, false);
        match part {
            Suspect::Cable => self.is_cable_good = true,
            Suspect::Module(_) => self.good_modules[end] = true,
            Suspect::Port(_) => self.good_ports[end] = true,
        }
    }

    /// The part at fault if the evidence decides, the cause, and the next step.
    fn conclude(self, ends: [PortId; 2], checked: &Checked) -> (Option<Suspect>, String, String) {
        let [near, far] = ends.map(|end| checked.label(end));
        let of_port = |end: usize, name: &str| {
            let action = match checked.is_switch(ends[end]) {
                true => format!(
                    "Move the cable from {name} to a spare port, and report that port to the switch's vendor."
                ),
                false => format!("Replace the adapter of {name}."),
            };
            (Some(Suspect::Port(ends[end])), format!("so {name} is at fault"), action)
        };
        let (suspect, conclusion, action) = match (self.followed, self.is_cable_good, self.good_ports) {
            _ if self.is_undecided => (
                None,
                "so that swap proves nothing".to_owned(),
                "Put a spare cable that is known to be good into this link. If the errors stay, a port is at fault.".to_owned(),
            ),
            (Some(Suspect::Module(end)), ..) => {
                (self.followed, "so the module is at fault".into(), format!("Replace the module at {}.", checked.label(end)))
            }
            (Some(_), ..) | (None, false, [true, true]) => {
                (Some(Suspect::Cable), "so the cable is at fault".into(), "Replace the cable.".into())
            }
            (None, true, [false, false]) => (
                Some(Suspect::Port(ends[0])),
                format!("so the cable is good and a port is at fault, most likely {near}, which shows the errors"),
                format!("Leave the cable alone. Try it with another port in the place of {near}. If the errors go on, {far} is at fault."),
            ),
            (None, true, [false, true]) => of_port(0, &near),
            (None, true, [true, false]) => of_port(1, &far),
            (None, true, [true, true]) => (
                None,
                "and the cable and both devices have been ruled out".into(),
                "Compare the firmware and the settings of both ends, and send the vendor the output of 'ibsweep link --phy'.".into(),
            ),
            (None, false, _) if self.good_modules == [true; 2] => (
                Some(Suspect::Cable),
                "and both modules have been ruled out, which leaves the fibre".into(),
                "Replace the fibre. If the errors stay, a port is at fault.".into(),
            ),
            (None, false, _) => (None, "which does not tell the cable from a port".into(), SWAP.into()),
        };
        (suspect, format!("{}, {conclusion}.", self.evidence), action)
    }
}
