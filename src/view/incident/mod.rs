//! Groups findings by their cause, so that one fault is one thing to read and one alert.
//!
//! Each finding names what it may share with others: a [`Cause`], a faulty cable, and the ports whose links came or
//! went. Findings that share any of these are one incident.

mod cause;
mod words;

use rustc_hash::FxHashMap;

use super::View;
use crate::model::{CableId, Kind, PortId, Severity};
use crate::state::Case;
use cause::{Cause, Causes};

/// Findings that have one cause. Most incidents are a single finding.
#[derive(Clone, Debug)]
pub struct Incident {
    /// That of its worst finding.
    pub severity: Severity,
    /// Places in [`View::standing`], worst first.
    members: Vec<usize>,
    /// `None` if it is about one cable, so that its worst finding speaks for it.
    cause: Option<Cause>,
}

#[derive(PartialEq, Eq, Hash)]
enum Shared {
    Cause(Cause),
    Port(PortId),
    /// The faults of one cable's hardware.
    Cable(Option<CableId>),
}

/// Worst first, and among those of one severity the present ones before those that are only open.
pub fn group(view: &View) -> Vec<Incident> {
    let (causes, findings) = (Causes::new(view), Vec::from_iter(view.standing()));
    let own: Vec<_> = findings.iter().map(|finding| causes.of(finding)).collect();
    let (mut sets, mut first) = (DisjointSets((0..findings.len()).collect()), FxHashMap::default());
    for (index, finding) in findings.iter().enumerate() {
        let ports = causes.ports_of(finding).map(Shared::Port);
        let is_damage = finding.kind == Kind::UpstreamErrors && finding.severity > Severity::Info;
        let ports = ports.chain(
            (finding.blames_hardware() || is_damage).then(|| Shared::Cable(finding.cable())),
        );
        for shared in own[index].map(Shared::Cause).into_iter().chain(ports) {
            sets.join(index, *first.entry(shared).or_insert(index));
        }
    }
    let rank = |&index: &usize| (std::cmp::Reverse(findings[index].severity), index);
    let mut order = Vec::from_iter(0..findings.len());
    order.sort_by_key(rank);
    let (mut incidents, mut places) = (Vec::<Incident>::new(), FxHashMap::default());
    for index in order {
        let place = *places.entry(sets.root(index)).or_insert(incidents.len());
        if place == incidents.len() {
            let severity = findings[index].severity;
            incidents.push(Incident { severity, members: Vec::new(), cause: None });
        }
        let incident = &mut incidents[place];
        incident.members.push(index);
        incident.cause = incident.cause.into_iter().chain(own[index]).min();
    }
    for incident in &mut incidents {
        let members = Vec::from_iter(incident.members(view));
        incident.cause = cause::of_group(view, incident.cause, &members);
    }
    incidents
}

impl Incident {
    /// Its findings, worst first.
    pub fn members<'a>(
        &'a self,
        view: &'a View,
    ) -> impl ExactSizeIterator<Item = &'a Case> + Clone {
        self.members.iter().map(|&index| {
            let open = || &view.open[index - view.findings.len()];
            view.findings.get(index).unwrap_or_else(open)
        })
    }

    pub fn worst<'a>(&'a self, view: &'a View) -> &'a Case {
        self.members(view).next().expect("an incident has a finding")
    }

    /// The places of its findings in `findings`, and in `open`.
    pub fn indices(&self, view: &View) -> (Vec<usize>, Vec<usize>) {
        let mut members = self.members.clone();
        members.sort_unstable();
        let open = members.split_off(members.partition_point(|&it| it < view.findings.len()));
        (members, open.into_iter().map(|index| index - view.findings.len()).collect())
    }

    /// The incident as a report on only some of its findings has it. `None` if none is wanted.
    pub fn selected(&self, view: &View, is_wanted: impl Fn(&Case) -> bool) -> Option<Self> {
        let all = self.members.iter().copied().zip(self.members(view));
        let (members, cases): (Vec<_>, Vec<_>) = all.filter(|it| is_wanted(it.1)).unzip();
        let severity = cases.first()?.severity;
        Some(Self { severity, members, cause: cause::of_group(view, self.cause, &cases) })
    }

    /// Whether its worst finding is one of an earlier run.
    pub fn is_open(&self, view: &View) -> bool {
        self.members[0] >= view.findings.len()
    }

    /// Whether it is about several cables, and so has words of its own.
    pub fn is_group(&self) -> bool {
        self.cause.is_some_and(|cause| !matches!(cause, Cause::Planes(..)))
    }
}

/// Each item's parent. An item that is its own parent stands for its set.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn root(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}
