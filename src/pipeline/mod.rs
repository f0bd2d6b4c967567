//! The only way through a run, for the command line, `watch`, `serve` and the library alike.
//!
//! [`Pipeline`] derives from the policy what must be read, scans, has the state take the scan in,
//! and moves the cases on. [`Run`] adds the memory's file and the clearing of a single run, and
//! [`monitor`] the loop of rounds.

mod commit;
pub mod history;
pub mod monitor;
mod path;
mod repair;
mod reporter;
pub mod retrospect;
mod run;
mod show;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use reporter::{Delivery, Reporter};
pub use run::{Files, Memories, Run, require_replaceable};
pub use show::Show;
pub use stored::Stored;

use crate::check::Judgement;
use crate::model::{Counter, Expected, Guid, Kind, Policy, Scan, Selector};
use crate::schema::SavedScan;
use crate::state::{Book, Case, Mail, PolicySource, State};
use crate::sweep::{self, Scope, Sweeper, Topology};
use crate::view::{Alert, Query, View};

/// A limit is a rate, and there are only totals to judge.
#[derive(Debug, thiserror::Error)]
#[error("the limit of {0} is a rate, which needs a time span")]
pub struct NoSpan(Counter);

/// The scan shares no port with the memory.
#[derive(Debug, thiserror::Error)]
#[error(
    "the earlier scan is of another subnet: it has no port in common with this one\nKeep one memory for each subnet, and choose the local port with -C and -P."
)]
pub struct OtherSubnet;

/// The parts of a policy that no flag gave, and that the memory's own may therefore replace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unstated {
    /// Unless a threshold file was named: how many limits, at the end, were given one by one.
    pub limits: Option<usize>,
    pub suppressed: bool,
    pub ignore: bool,
    pub expected: bool,
}

/// How scans are read and judged, and what is remembered of the earlier ones.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub policy: Arc<Policy>,
    pub unstated: Unstated,
    pub names: HashMap<Guid, String>,
    /// The longest that the remembered links are confirmed rather than discovered.
    pub rediscovery: Duration,
    pub alert: Alert,
    /// The cables whose open findings are closed.
    pub accept: Vec<Selector>,
    /// Whether the report is that of `ibqueryerrors`, which tells of single ports and their last
    /// increase, and of no link.
    pub lists_only_ports: bool,
    /// Whether the limits are the site's. They apply to every run, so a rate among them is no reason to
    /// refuse one that has only totals.
    pub has_site_limits: bool,
    /// `None` if scans are judged on their own.
    state: Option<State>,
    /// The warning about the file that the state came from, which the next report gives.
    passed_over: Option<String>,
}

impl Pipeline {
    /// `names` is the node-name map, which applies to every scan and topology that is used.
    pub fn new(mut policy: Policy, names: HashMap<Guid, String>) -> Self {
        if let Some(Expected::Topology(links)) = &mut policy.expected {
            Arc::make_mut(links).rename(&names);
        }
        Self {
            policy: policy.into(),
            names,
            rediscovery: Duration::from_hours(1),
            ..Self::default()
        }
    }

    /// Has the next scan taken into this memory.
    pub fn resume(&mut self, memory: impl Into<SavedScan>) {
        let SavedScan { mut state, passed_over } = memory.into();
        state.rename(&self.names);
        (self.state, self.passed_over) = (Some(state), passed_over);
    }

    fn without_memory(&self) -> Self {
        let (policy, names) = (Arc::clone(&self.policy), self.names.clone());
        Self { policy, names, accept: Vec::new(), state: None, passed_over: None, ..*self }
    }

    /// Takes the settings of another pipeline, and keeps its own memory.
    pub fn reconfigure(&mut self, other: Self) {
        let state = std::mem::replace(self, other).state;
        state.into_iter().for_each(|state| self.resume(state));
    }

    pub fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    /// Takes from the memory's policy whatever no flag has given.
    pub fn inherit_policy(&mut self) {
        let known = self.state.as_ref().filter(|it| it.policy_source != PolicySource::Unknown);
        let Some(stored) = known.map(|state| &state.book.policy) else { return };
        let (policy, unstated) = (Arc::make_mut(&mut self.policy), self.unstated);
        if let Some(own) = unstated.limits {
            policy.limits.splice(..policy.limits.len() - own, stored.limits.iter().copied());
        }
        if unstated.suppressed {
            policy.suppressed = stored.suppressed;
        }
        if unstated.ignore {
            policy.ignore.clone_from(&stored.ignore);
        }
        if unstated.expected {
            policy.expected.clone_from(&stored.expected);
        }
    }

    pub fn require_span(&self, has_span: bool) -> Result<(), NoSpan> {
        self.policy
            .needs_span()
            .filter(|_| !has_span && !self.has_site_limits)
            .map_or(Ok(()), |it| Err(NoSpan(it)))
    }

    /// Reads all that the policy needs, on the topology of `cache`, else on the remembered one if
    /// that is recent and fits the scope, else on one that is discovered.
    pub fn scan(&self, sweeper: &mut Sweeper, cache: Option<&Scan>) -> Result<Scan, sweep::Error> {
        sweeper.options.scope = self.fitted(&sweeper.options.scope);
        if sweeper.options.scope.only.iter().any(Selector::needs_modules) {
            // Only the modules themselves can say where that serial number is.
            let scope = std::mem::take(&mut sweeper.options.scope);
            sweeper.options.phy = true;
            let scan = self.scan(sweeper, cache);
            sweeper.options.scope = scope.clone();
            let mut scan = scan?;
            return self.select(&mut scan, &scope).map(|()| scan);
        }
        let now = sweeper.time()?;
        let known =
            self.state.as_ref().filter(|it| self.may_confirm(it, &sweeper.options.scope, now));
        match (cache, known) {
            (Some(cache), _) => self.scan_on(sweeper, Topology::Given(cache)),
            (None, Some(state)) => self.scan_on(sweeper, Topology::Confirm(&state.as_expected())),
            (None, None) => self.scan_on(sweeper, Topology::Discover),
        }
    }

    fn may_confirm(&self, state: &State, scope: &Scope, now: Timestamp) -> bool {
        let age =
            state.discovered.and_then(|then| Duration::try_from(now.duration_since(then)).ok());
        // A cable that is missing may be anywhere, and may be one of those that were named.
        let is_named = |guid| {
            state.node(guid).is_none_or(|node| scope.only.iter().any(|it| it.matches_node(node)))
        };
        let mut missing = state.lost_links().flat_map(|(cable, _)| cable.pair());
        let has_all_cables = state.is_whole()
            && self.policy.expected.is_none()
            && !missing.any(|end| is_named(end.node));
        // A repeated scan does not read the settings that such a finding rests on.
        let mut cases = state
            .book
            .cases
            .values()
            .filter(|it| it.closed.is_none() && it.ignored_because.is_none());
        age.is_some_and(|age| age < self.rediscovery)
            && !cases.any(|case| case.kind == Kind::Configuration && case.topic.is_some())
            && (!scope.is_limited() || scope.names_cables() && has_all_cables)
    }

    /// Reads all that the policy needs.
    pub fn scan_on(&self, sweeper: &mut Sweeper, topology: Topology) -> Result<Scan, sweep::Error> {
        let options = &mut sweeper.options;
        options.limited = self.policy.limited();
        options.phy |= self.policy.needs_phy().is_some();
        options.ticks |= self.state.is_some();
        options.managers = !self.lists_only_ports;
        options.names.clone_from(&self.names);
        options.kept_names = self.state.iter().flat_map(State::kept_names).collect();
        options.scope = self.fitted(&options.scope);
        let mut scan = sweeper.scan_on(topology)?;
        self.add_known_paths(&mut scan, &sweeper.options.scope);
        Ok(scan)
    }

    /// Gives a scan from a file the names and the scope that [`Pipeline::scan`] gives a new one.
    pub fn select(&self, scan: &mut Scan, scope: &Scope) -> Result<(), sweep::Error> {
        scan.rename(&self.names);
        self.fitted(scope).apply(scan)?;
        self.add_known_paths(scan, scope);
        Ok(())
    }

    /// Widens a scope to whole cables, those that are gone included, if the report can tell of them.
    fn fitted(&self, scope: &Scope) -> Scope {
        let knows_more =
            self.policy.expected.is_some() || self.state.as_ref().is_some_and(|it| !it.is_empty());
        let far_ends = !self.lists_only_ports;
        let only = scope
            .only
            .iter()
            .map(|it| self.state.as_ref().map_or(it.clone(), |state| state.bind(it)));
        Scope {
            far_ends,
            may_lack_names: far_ends && knows_more,
            only: only.collect(),
            ..scope.clone()
        }
    }

    fn add_known_paths(&self, scan: &mut Scan, scope: &Scope) {
        if let Some(state) = &self.state {
            scope.add_known_paths(scan, || state.with_lost_links());
        }
    }

    /// Has the memory take in a scan. If it `measures`, it is the second of two that were made to
    /// measure rates.
    pub fn observe(&mut self, scan: Arc<Scan>, measures: bool) -> Result<(), OtherSubnet> {
        let state = self.state.get_or_insert_default();
        if !state.is_subnet_of(&scan) {
            return Err(OtherSubnet);
        }
        let limited =
            state.books().fold(self.policy.limited(), |all, it| all | it.policy.limited());
        state.is_measurement = measures;
        state.observe(scan, limited);
        Ok(())
    }

    /// Takes in a scan, and reports on it. The view has the new state, and the pipeline none.
    pub fn check(
        &mut self,
        scan: impl Into<Arc<Scan>>,
        measures: bool,
    ) -> Result<View, OtherSubnet> {
        let is_excerpt = self.state.is_none();
        self.observe(scan.into(), measures)?;
        Ok(self.conclude(is_excerpt))
    }

    /// Reports on a scan by itself, whatever is remembered.
    pub fn check_alone(&self, scan: Scan) -> View {
        Self { state: Some(scan.into()), ..self.without_memory() }.conclude(true)
    }

    fn conclude(&mut self, is_excerpt: bool) -> View {
        let mut state = self.state.take().unwrap_or_default();
        let judgement = self.review(&mut state);
        let book = state.mail.as_ref().filter(|_| self.alert == Alert::Changes).map(|it| &it.book);
        let cases = judgement.review(&state, book.unwrap_or(&state.book));
        let warnings = Vec::from_iter(self.passed_over.take());
        let query =
            Query { alert: self.alert, is_excerpt, warnings, ..Query::of_last_scan(&state) };
        View::new(state, judgement, cases, query)
    }

    /// Moves the state's books on, each by its own policy, and returns the judgement by this run's.
    fn review(&self, state: &mut State) -> Judgement {
        let measures = state.is_measurement;
        let judge = |state: &State| {
            Judgement::new(state, Arc::clone(&self.policy), measures || self.lists_only_ports)
        };
        let mut own = judge(state);
        let review = |state: &State, book: &Book, takes_own: bool, measures: bool| {
            let policy = if takes_own { &self.policy } else { &book.policy };
            match *policy == self.policy && own.measures() == measures {
                true => own.review(state, book),
                false => Judgement::new(state, Arc::clone(policy), measures).review(state, book),
            }
        };
        let source = match state.scan.is_partial() {
            _ if self.lists_only_ports || !self.accept.is_empty() => PolicySource::Unknown,
            true => PolicySource::PartialScan,
            false => PolicySource::WholeScan,
        };
        let sets_policy = source >= state.policy_source.max(PolicySource::PartialScan);
        let book = review(state, &state.book, sets_policy, measures);
        let earlier = std::mem::replace(&mut state.book, book);
        state.policy_source = state.policy_source.max(source);

        let is_mail = self.alert == Alert::Changes;
        if let Some(mut mail) =
            state.mail.take().or_else(|| is_mail.then(|| Mail::starting_with(&state.book)))
        {
            mail.book = review(state, &mail.book, is_mail, false);
            mail.last_run = if is_mail { state.now() } else { mail.last_run };
            state.mail = Some(mail);
        }
        if !self.accept.is_empty() {
            self.accept(state, &own, &earlier);
            own = judge(state);
        }
        state.forget_unneeded(|id| own.checked.last_known(id));
        own
    }

    /// Whoever accepts a whole node cannot know of what has only now gone wrong on its cables.
    fn accept(&self, state: &mut State, judgement: &Judgement, earlier: &Book) {
        let cases = judgement.review(state, &state.book).cases;
        let is_meant = |case: &&Case| {
            let was_open = earlier.cases.get(&case.key()).is_some_and(|it| it.closed.is_none());
            let picks = |it: &Selector| {
                judgement.checked.picks(&state.bind(it), case) && (it.port.is_some() || was_open)
            };
            case.closed.is_none() && !case.is_harmless() && self.accept.iter().any(picks)
        };
        state.accept(&Vec::from_iter(cases.values().filter(is_meant)));
        state.forget_unreached(|node| {
            self.accept.iter().any(|it| it.port.is_none() && it.matches_node(node))
        });
        // A link that is no longer waited for is forgotten before the next judgement.
        state.forget_unneeded(|id| judgement.checked.last_known(id));
    }
}
