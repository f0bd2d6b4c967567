//! Questions to the state, and their answers. Nothing here changes the state.
//!
//! Every report is made from a [`View`], so every command says the same about the same cable.

pub mod cables;
pub mod chart;
pub mod events;
pub mod fitness;
pub mod history;
mod incident;
pub mod path;
mod problems;
pub mod retrospect;
mod summary;
mod told;
mod unchecked;
mod verdict;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use incident::Incident;
pub use verdict::Verdict;

use crate::check::{Checked, Judgement, worst_first};
use crate::model::{
    Basis, Closure, Coverage, Increases, Kind, Node, PortId, Problem, Scan, Severity, Status,
};
use crate::state::{Book, Case, Gap, State};

/// What gives a status other than 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alert {
    /// Whatever is open or could not be read.
    #[default]
    Open,
    /// Only what differs from what was last told.
    Changes,
}

/// What a report is about.
pub struct Query {
    /// The ports to list. Their scope is that of the report.
    pub scan: Arc<Scan>,
    pub increases: Arc<Increases>,
    /// Whether it tells of every case, also of those outside that scope.
    pub has_all_cases: bool,
    /// Whether its JSON leaves out what the state knows beyond that scope.
    pub is_excerpt: bool,
    pub alert: Alert,
    /// Problems and warnings of the run itself.
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

/// The answer to a [`Query`]. It dereferences to the ports that were asked for.
#[derive(Clone, Debug)]
pub struct View {
    checked: Checked,
    pub state: State,
    /// The cases that the last scan has shown, or that are news. Worst first, as are the next three.
    pub findings: Vec<Case>,
    /// The other cases that still stand.
    pub open: Vec<Case>,
    /// The cases that the policy lists as known problems.
    pub ignored: Vec<Case>,
    /// The cases that have ended since the last report.
    pub resolved: Vec<Case>,
    /// `findings` and `open`, grouped by cause.
    pub incidents: Vec<Incident>,
    /// The scan's problems, and then what was asked for and cannot be told.
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
    /// Why some targets are known neither to the scan nor to the memory.
    pub unknown_targets: Vec<String>,
    /// With `--alert changes`, what an earlier report could not read and this one could.
    pub read_again: Vec<Gap>,
    /// How the fabric is, whatever was told of it before.
    pub verdict: Verdict,
    /// What the exit status follows. With `--alert changes` it is clean unless there is news.
    pub status: Verdict,
    pub alert: Alert,
    /// The time since the baseline, for most ports. `None` if totals were judged.
    pub span: Option<Duration>,
    /// Whether every finding that matters is new, so that saying so of each would be noise.
    has_only_news: bool,
    has_all_cases: bool,
    pub is_excerpt: bool,
}

impl Query {
    /// The question about the scan that the state has last taken in.
    pub fn of_last_scan(state: &State) -> Self {
        let (has_all_cases, is_excerpt, alert, problems, warnings) = Default::default();
        let (scan, increases) = (Arc::clone(&state.scan), Arc::clone(&state.increases));
        Self { scan, increases, has_all_cases, is_excerpt, alert, problems, warnings }
    }
}

impl Deref for View {
    type Target = Checked;

    fn deref(&self) -> &Checked {
        &self.checked
    }
}

impl View {
    /// `cases` are those of one of the state's books, as `judgement` has reviewed them.
    pub fn new(state: State, judgement: Judgement, cases: Book, query: Query) -> Self {
        let Query { scan, increases, has_all_cases, is_excerpt, alert, problems, warnings } = query;
        let checked = judgement.checked.with_ports(scan, increases);
        let mut view = Self {
            problems: [&checked.scan.problems[..], &problems].concat(),
            warnings: [&checked.scan.warnings[..], &warnings].concat(),
            span: checked.usual_span(),
            findings: Vec::new(),
            open: Vec::new(),
            ignored: Vec::new(),
            resolved: Vec::new(),
            incidents: Vec::new(),
            unknown_targets: Vec::new(),
            read_again: Vec::new(),
            verdict: Verdict::Clean,
            status: Verdict::Clean,
            has_only_news: true,
            alert,
            has_all_cases,
            is_excerpt,
            checked,
            state,
        };
        let now = view.state.now();
        let partly_known = judgement.partly_known.into_iter().map(|found| Case::open(found, now));
        cases.cases.into_values().chain(partly_known).for_each(|case| view.add(case));
        for list in [&mut view.findings, &mut view.open, &mut view.ignored, &mut view.resolved] {
            list.sort_by(|a, b| worst_first(a, b));
        }
        let has_only_news =
            view.standing().all(|it| it.is_harmless() || it.status() == Status::New);
        view.has_only_news = has_only_news;
        unchecked::add(&mut view);
        view.incidents = incident::group(&view);
        verdict::add(&mut view);
        view
    }

    fn add(&mut self, case: Case) {
        let is_notable = case.severity >= self.policy.least_notable();
        let is_fresh = case.last_seen >= self.state.now();
        let is_news =
            is_notable && case.ignored_because.is_none() && case.status() != Status::Ongoing;
        // Totals are reported once, since they may be years old. So is what harms nobody.
        let is_over = case.is_on_totals() || !is_notable && case.basis == Basis::Increases;
        let list = match case.closed {
            _ if !self.tells_of_case(&case) => return,
            Some((why, _)) if why.is_by_hand() && !case.is_harmless() => &mut self.resolved,
            Some(_) if !is_notable || case.ignored_because.is_some() => return,
            Some((Closure::Superseded, _)) if !(case.is_on_totals() && is_news) => return,
            Some(_) => &mut self.resolved,
            None if is_over && !is_fresh && !is_news => return,
            None if case.ignored_because.is_some() => &mut self.ignored,
            None if is_news || !is_notable || is_fresh && case.basis != Basis::FormerLink => {
                &mut self.findings
            }
            None => &mut self.open,
        };
        list.push(case);
    }

    /// A case about a whole node belongs to every report that has read a port of that node.
    fn tells_of_case(&self, case: &Case) -> bool {
        let is_judged = |end: &PortId| self.scan.node(end.node).is_some_and(Node::has_judged_port);
        let is_job = matches!(&self.scan.coverage, Coverage::Selected(it) if !it.hosts.is_empty());
        let is_of_node = case.kind.is_of_node()
            || case.kind == Kind::Asymmetry && case.ends.len() == 1 && is_job;
        self.tells_of(&case.ends)
            || is_of_node && case.ends.iter().any(is_judged)
            || case.kind == Kind::SubnetManager
            || case.kind == Kind::Routing && self.scan.routes.is_some()
    }

    /// Whether the report is about the cable with these ends.
    pub fn tells_of(&self, ends: &[PortId]) -> bool {
        self.has_all_cases || self.covers(ends)
    }

    /// A single run has no report on a target that nobody knows.
    pub fn require_targets(&self) -> anyhow::Result<()> {
        self.unknown_targets.first().map_or(Ok(()), |why| Err(anyhow::anyhow!("{why}")))
    }

    /// The findings, and then the open ones.
    pub fn standing(&self) -> impl Iterator<Item = &Case> + Clone {
        self.findings.iter().chain(&self.open)
    }

    /// How many of `findings` have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
