//! Clearing: the only code that sends a Set.
//!
//! Every attribute of a port is read again before the first is cleared, since on some devices one
//! Set clears both copies. A Set that gets no answer, or Busy, is never just repeated, since errors
//! may have arrived meanwhile: the port starts over with the reads.

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Options;
use super::agents::{AgentQueue, AgentTag, Context, PortJob};
use super::driver::{Job, Response, attribute};
use super::paths::Paths;
use crate::engine::{Engine, Failure, Finished};
use crate::model::{
    Counter, CounterSet, Group, Node, Port, PortId, ProblemKind, ReadTime, Reading, Scan,
};
use crate::state::Baseline;
use crate::wire::{CounterAttribute, FecLayout, Query, parse_counters};

const MOST_ROUNDS: u8 = 4;
/// How many rounds a port gets when its Sets are answered with Busy. The limit is high because a Busy reply
/// costs no timeout, and any of a round's up to five Sets can get one.
const MOST_ROUNDS_WHILE_BUSY: u8 = 48;

/// Which counters to clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clearing {
    pub errors: bool,
    pub traffic: bool,
}

impl Clearing {
    pub fn any(self) -> bool {
        self.errors || self.traffic
    }

    /// The ports that would be cleared: those in scope that were read whole, at a confirmed LID.
    pub fn ports(self, scan: &Scan) -> impl Iterator<Item = (&Node, &Port)> {
        let unconfirmed: FxHashSet<_> = (scan.problems.iter())
            .filter(|problem| {
                !matches!(problem.kind, ProblemKind::Discovery | ProblemKind::Details)
            })
            .filter_map(|problem| Some(PortId { node: problem.node?, port: problem.port? }))
            .collect();
        let clears = self.any() && !scan.was_stopped();
        scan.ports().filter(move |(node, port)| {
            clears && port.reading().is_some() && !unconfirmed.contains(&node.port_id(port))
        })
    }

    /// The counters that would be cleared, on a port that has them.
    pub fn counters(self, options: &Options) -> CounterSet {
        let errors = CounterSet::ERRORS | CounterSet::FEC | options.asked_for();
        CounterSet::ALL.filter(|it| {
            if errors.contains(it) {
                self.errors
            } else {
                self.traffic && it.group() == Group::Traffic
            }
        })
    }
}

/// A callback that receives the errors which a port has counted since the scan, just before they are cleared.
/// If it fails, the port is not cleared.
pub type ReportLate<'a> = &'a (dyn Fn(PortId, &[(Counter, u64)]) -> io::Result<()> + Sync);

/// What came of clearing one port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortCleared {
    pub id: PortId,
    pub cleared: CounterSet,
    /// After a failure, the counters that a Set may have reached all the same.
    pub maybe_cleared: CounterSet,
    pub failure: Option<String>,
}

pub struct PortClear<'a> {
    id: PortId,
    reported: &'a Arc<Reading>,
    report_late: ReportLate<'a>,
    /// The counters to clear. A counter that was not in the report is never cleared.
    counters: CounterSet,
    /// The next request, as an attribute and whether it is a Set. All attributes are read first, and then
    /// cleared.
    step: Option<(CounterAttribute, bool)>,
    rounds: u8,
    busy_rounds: u8,
    /// The reading of the previous round, and the one that this round is collecting.
    earlier: Option<Arc<Reading>>,
    fresh: Option<Box<Reading>>,
    /// Whether a Set has been carried out, or may have been.
    is_touched: bool,
    failure: Option<String>,
}

impl<'a> PortClear<'a> {
    pub fn new(
        id: PortId,
        reported: &'a Arc<Reading>,
        wanted: CounterSet,
        report_late: ReportLate<'a>,
    ) -> Self {
        Self {
            id,
            reported,
            report_late,
            counters: wanted & reported.counters.present(),
            step: Some((CounterAttribute::Narrow, false)),
            rounds: 1,
            busy_rounds: 1,
            earlier: None,
            fresh: None,
            is_touched: false,
            failure: None,
        }
    }

    /// `unfinished` is the cause to give if the job was cut short.
    pub fn finish(self, unfinished: &str) -> PortCleared {
        let is_touched = self.is_touched || self.step.is_some_and(|(_, is_set)| is_set);
        let failure = self.failure.or_else(|| self.step.map(|_| unfinished.to_owned()));
        let cleared = self.counters.filter(|_| failure.is_none());
        let maybe_cleared = (self.counters - cleared).filter(|_| is_touched);
        PortCleared { id: self.id, cleared, maybe_cleared, failure }
    }

    fn selected(&self, attribute: CounterAttribute) -> CounterSet {
        self.counters & attribute.counters(self.reported.capabilities)
    }

    fn step_after(&self, step: (CounterAttribute, bool)) -> Option<(CounterAttribute, bool)> {
        let steps = [false, true].into_iter().flat_map(|is_set| {
            CounterAttribute::ALL.into_iter().map(move |attribute| (attribute, is_set))
        });
        let mut later = steps.skip_while(|&earlier| earlier != step).skip(1);
        later.find(|&(attribute, _)| !self.selected(attribute).is_empty())
    }

    fn record(
        &mut self,
        attribute: CounterAttribute,
        time: ReadTime,
        data: &[u8],
    ) -> Result<(), String> {
        let capabilities = self.reported.capabilities;
        let layout = match self.reported.counters.get(Counter::FecCorrectedSymbols) {
            Some(_) => FecLayout::ReedSolomon,
            None => FecLayout::Plain,
        };
        let fresh = self.fresh.get_or_insert_with(|| Box::new(Reading::new(time, capabilities)));
        match parse_counters(
            attribute,
            self.id.port,
            capabilities,
            layout,
            data,
            &mut fresh.counters,
        )? {
            true => Ok(()),
            false => Err("the reply was for another attribute".to_owned()),
        }
    }

    /// Counts one more round after this failure of a Set, and returns whether the port may still start over.
    fn take_round(&mut self, failure: &Failure) -> bool {
        let (rounds, most) = match failure {
            Failure::Busy => (&mut self.busy_rounds, MOST_ROUNDS_WHILE_BUSY),
            _ => (&mut self.rounds, MOST_ROUNDS),
        };
        *rounds += 1;
        *rounds <= most
    }

    /// Notes that a Set may have cleared this attribute, by zeroing its counters in the earlier reading. A
    /// further round then counts them from zero, even if they have passed their old values by then.
    fn note_set(&mut self, attribute: CounterAttribute) {
        self.is_touched = true;
        let selected = self.selected(attribute);
        let Some(earlier) = self.earlier.as_mut().map(Arc::make_mut) else { return };
        for counter in selected.iter() {
            match attribute {
                CounterAttribute::Extended => earlier.counters.set_wide(counter, 0),
                _ => earlier.counters.set_narrow(counter, 0),
            }
        }
    }

    /// Reports the errors since the last reading, once all attributes have been read again.
    fn report_late_errors(&mut self) {
        let Some(fresh) = self.fresh.take().map(Arc::<Reading>::from) else { return };
        let earlier = self.earlier.replace(Arc::clone(&fresh));
        let increase =
            Baseline::new(earlier.unwrap_or(Arc::clone(self.reported))).increase(&fresh, false);
        let late: Vec<_> = increase.risen(self.counters & CounterSet::JUDGED).collect();
        if !late.is_empty()
            && let Err(error) = (self.report_late)(self.id, &late)
        {
            self.fail(
                ProblemKind::Counters,
                &format!("its new errors could not be reported: {error}"),
            );
        }
    }
}

impl PortJob for PortClear<'_> {
    type Shared = ();
    const CHANGES_COUNTERS: bool = true;

    fn query(&self) -> Option<Query> {
        Some(match self.step? {
            (attribute, false) => Query::Get(attribute, self.id.port),
            (attribute, true) => Query::Clear(attribute, self.id.port, self.selected(attribute)),
        })
    }

    fn handle(&mut self, context: Context<()>, response: &Response) {
        let Some(step @ (asked, is_set)) = self.step else { return };
        let result = attribute(response)
            .and_then(|data| if is_set { Ok(()) } else { self.record(asked, context.time, data) });
        // A Set whose answer was lost may have been carried out.
        if is_set
            && (result.is_ok()
                || matches!(response, Err(Failure::Silent { .. } | Failure::Malformed)))
        {
            self.note_set(asked);
        }
        match result {
            Ok(()) => {
                self.step = self.step_after(step);
                match self.step {
                    Some((_, true)) => self.report_late_errors(),
                    Some((_, false)) => {}
                    None => (self.earlier, self.fresh) = (None, None),
                }
            }
            Err(_) if is_set && response.as_ref().is_err_and(|it| self.take_round(it)) => {
                self.step = Some((CounterAttribute::Narrow, false));
            }
            Err(cause) => {
                let action = if is_set { "clearing" } else { "rereading" };
                self.fail(ProblemKind::Counters, &format!("{action} {}: {cause}", asked.name()));
            }
        }
    }

    fn fail(&mut self, _: ProblemKind, message: &str) {
        (self.step, self.failure) = (None, Some(message.to_owned()));
    }

    fn add_problem(&mut self, kind: ProblemKind, message: &str) {
        self.fail(kind, message);
    }

    fn has_result(&self) -> bool {
        self.step.is_none() && self.failure.is_none()
    }
}

/// The clearing of one subnet.
pub struct ClearJob<'a> {
    pub queue: AgentQueue<PortClear<'a>>,
    pub paths: &'a Paths,
}

impl Job for ClearJob<'_> {
    type Tag = AgentTag;

    fn feed(&mut self, engine: &mut Engine<AgentTag>) {
        self.queue.feed(engine, self.paths);
    }

    fn handle(
        &mut self,
        engine: &mut Engine<AgentTag>,
        time: ReadTime,
        finished: Finished<AgentTag>,
        response: Response,
    ) {
        self.queue.handle(engine, time, finished.tag, response);
    }
}
