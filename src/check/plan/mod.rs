//! A cabling plan held against one scan: its cables by port, the count, and what to move where.

mod adapters;
mod bind;
mod lookup;
mod misread;

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use bind::bind;
pub use lookup::Lookup;

use super::{Checked, Finding, Kind};

use crate::model::text::printable;
use crate::model::units::grouped;
use crate::model::{Node, PlannedCable, Port, PortId, Scan};
use crate::state::ChangeKind;

/// A plan whose names have been turned into ports.
#[derive(Clone, Debug)]
pub struct BoundPlan {
    cables: Vec<([PortId; 2], PlannedCable)>,
    by_port: FxHashMap<PortId, usize>,
    /// Why some rows could not be checked, a message for each.
    pub faults: Vec<String>,
    /// How many rows name an adapter by its network interface, so that only its host was checked.
    pub by_host: usize,
    /// How many rows could not be checked.
    unchecked: usize,
}

/// How many of the cables in scope are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanCount {
    pub as_planned: usize,
    /// In another port, or too slow.
    pub wrong: usize,
    pub missing: usize,
    pub not_in_plan: usize,
    pub not_checked: usize,
}

impl BoundPlan {
    /// The cable that should be in this port, and the port at its far end.
    pub fn cable_at(&self, port: PortId) -> Option<(&PlannedCable, PortId)> {
        let ([a, b], cable) = &self.cables[*self.by_port.get(&port)?];
        Some((cable, if *a == port { *b } else { *a }))
    }

    /// The rack that the plan gives for this port.
    pub fn rack_of(&self, port: PortId) -> Option<&str> {
        let (ends, cable) = &self.cables[*self.by_port.get(&port)?];
        Some(&cable.ends[usize::from(ends[1] == port)].rack)
    }

    /// The cables at these ports that touch no port of the plan, each once.
    fn unplanned<'a>(
        &self,
        scan: &'a Scan,
        ports: impl Iterator<Item = (&'a Node, &'a Port)>,
    ) -> impl Iterator<Item = [PortId; 2]> {
        let cables = ports.filter_map(|(node, port)| {
            let (far_node, far) = scan.peer(port)?;
            let ends = [node.port_id(port), far_node.port_id(far)];
            (!node.is_joined_inside(far_node) && (ends[0] <= ends[1] || far.scope < port.scope))
                .then_some(ends)
        });
        cables.filter(|ends| ends.iter().all(|end| !self.by_port.contains_key(end)))
    }
}

impl fmt::Display for PlanCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [good, wrong, missing, extra] =
            [self.as_planned, self.wrong, self.missing, self.not_in_plan]
                .map(|it| grouped(it as u64));
        write!(f, "{good} as planned, {wrong} wrong, {missing} missing, {extra} not in the plan")?;
        match self.not_checked {
            0 => Ok(()),
            unchecked => write!(f, ", {} not checked", grouped(unchecked as u64)),
        }
    }
}

impl Checked {
    pub fn plan_count(&self) -> Option<PlanCount> {
        let (plan, scan) = (self.plan.as_ref()?, &*self.scan);
        let changes = self.expected.as_ref()?.comparison.changes.iter();
        let changes: FxHashMap<_, _> = (changes
            .filter(|it| it.is_loss() || it.kind == ChangeKind::Unreached))
        .flat_map(|change| change.ends.map(|end| (end, change.kind)))
        .collect();
        let mut count = PlanCount { not_checked: plan.unchecked, ..PlanCount::default() };
        count.not_in_plan = plan.unplanned(scan, scan.ports()).count();
        for (ends, _) in &plan.cables {
            let tally = match changes.get(&ends[0]) {
                _ if !self.covers(ends) => continue,
                // The memory has it, and this scan did not get there.
                None if scan.link(*ends).is_none() => &mut count.not_checked,
                None => &mut count.as_planned,
                Some(ChangeKind::Unreached) => &mut count.not_checked,
                Some(_) if ends.iter().any(|&end| self.leads_to(end).is_some()) => &mut count.wrong,
                Some(_) => &mut count.missing,
            };
            *tally += 1;
        }
        Some(count)
    }

    /// Such as `cable C009, from rack A1 to rack B2 (row 12 of the plan)`, for the cable that
    /// should be in this port. It is safe for a terminal.
    pub fn planned_cable(&self, port: PortId) -> Option<String> {
        let plan = self.plan.as_ref()?;
        let (cable, far) = plan.cable_at(port)?;
        let racks = match [plan.rack_of(port)?, plan.rack_of(far)?] {
            ["", ""] => String::new(),
            [a, b] if a == b => format!(", in rack {a}"),
            [one, ""] | ["", one] => format!(", with one end in rack {one}"),
            [a, b] => format!(", from rack {a} to rack {b}"),
        };
        let text = match cable.label.as_str() {
            "" => format!("the cable in row {} of the plan{racks}", cable.row),
            label => format!("cable {label}{racks} (row {} of the plan)", cable.row),
        };
        Some(printable(&text).into_owned())
    }

    /// Adds the plan's word on its cable to a finding, and says how to mend a cable in the wrong port.
    pub(super) fn add_plan_to(&self, finding: &mut Finding) {
        let (Some(plan), &[a, b]) = (&self.plan, &finding.ends[..]) else { return };
        let planned = |port| Some([port, plan.cable_at(port)?.1]);
        let Some(ends) = planned(a).or(planned(b)) else { return };
        if ends == [a, b] {
            finding.evidence.extend(self.planned_cable(a));
        }
        if matches!(finding.kind, Kind::LinkMissing | Kind::LinkUnexpected)
            && let Some((cause, action)) = self.miscabling_advice(plan, ends)
        {
            (finding.cause, finding.action) = (cause.into(), action);
        }
    }

    /// The cause and the next step, if an end of this planned cable leads elsewhere.
    fn miscabling_advice(
        &self,
        plan: &BoundPlan,
        ends: [PortId; 2],
    ) -> Option<(&'static str, String)> {
        let [a, b] = self.switch_first(ends);
        // The plug at a host is taken to be right, since a host has few ports to choose from.
        let leads_elsewhere =
            |(end, goal)| Some((end, goal, self.leads_to(end).filter(|&now| now != goal)?));
        let (end, goal, now) = [(b, a), (a, b)].into_iter().find_map(leads_elsewhere)?;
        let label =
            |port| Some(printable(&plan.cable_at(port)?.0.label)).filter(|it| !it.is_empty());
        let other = plan.cable_at(now).map(|(_, far)| far);
        Some(if other.is_some() && self.leads_to(goal) == other {
            let plugs = self.plugs_to_swap([[now, goal], [end, other?]]);
            let cables = match plugs.map(label) {
                [Some(one), Some(other)] => {
                    format!("cables {} and {}", (&one).min(&other), (&one).max(&other))
                }
                _ => "the cables".to_owned(),
            };
            let plugs = plugs.map(|it| self.label(it)).join(" and ");
            ("Each of the two cables is in the other's port.", format!("Swap {cables} at {plugs}."))
        } else if self.scan.node(goal.node).is_none() {
            let (planned, found) = (self.node_name(goal.node), self.node_name(now.node));
            (
                "Another device is in the planned one's place, or the device has another name.",
                format!(
                    "If {found} is what the plan calls {planned}, correct the name. Otherwise move the cable."
                ),
            )
        } else {
            let cable = label(end).map_or("the cable".to_owned(), |it| format!("cable {it}"));
            (
                "The cable is in the wrong port.",
                format!("Move {cable} from {} to {}.", self.label(now), self.label(goal)),
            )
        })
    }

    fn leads_to(&self, port: PortId) -> Option<PortId> {
        self.scan.port(port)?.1.peer
    }
}
