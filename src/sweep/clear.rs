//! Clearing: the only code that sends a Set.
//!
//! Every attribute of a port is read again before the first is cleared, since on some devices one
//! Set clears both copies. A Set that gets no answer, or Busy, is never just repeated, since errors
//! may have arrived meanwhile: the port starts over with the reads.

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::agents::{AgentQueue, AgentTag, Context, PortJob};
use super::driver::{Job, Response, attribute};
use super::paths::Paths;
use super::{Details, Options};
use crate::engine::{Engine, Failure, Finished};
use crate::model::{
    Counter, CounterSet, Guid, Increase, Node, Port, PortId, PortNumber, ProblemKind, Read,
    Reading, Scan,
};
use crate::wire::{CounterAttribute, FecLayout, Query, parse_counters};

const MOST_ROUNDS: u8 = 4;
/// Busy costs no time, and a round has up to five Sets for it to hit.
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

    pub(super) fn counters(self, options: &Options) -> CounterSet {
        let groups = [
            (self.errors, CounterSet::ERRORS | CounterSet::FEC),
            (self.errors && options.details == Details::WithErrors, CounterSet::DETAILS),
            (self.traffic, CounterSet::TRAFFIC),
        ];
        groups
            .into_iter()
            .filter(|group| group.0)
            .fold(CounterSet::EMPTY, |all, group| all | group.1)
    }
}

/// What came of a clearing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cleared {
    pub ports: usize,
    pub failed: Vec<(PortId, String)>,
    /// What counters other than traffic gained between the scan and the clearing, unreported.
    pub late: Vec<(PortId, Counter, u64)>,
}

impl Cleared {
    pub(super) fn add(&mut self, scan: &mut Scan, result: PortCleared) {
        let PortCleared { id, late, response } = result;
        self.late.extend(late.into_iter().map(|(counter, rise)| (id, counter, rise)));
        match (response, scan.port_mut(id).map(|port| &mut port.read)) {
            (Ok(counters), Some(Read::Ok(reading))) => {
                reading.cleared = reading.cleared | counters;
                self.ports += 1;
            }
            (Ok(_), _) => {}
            (Err(cause), _) => self.failed.push((id, cause)),
        }
    }
}

/// What came of clearing one port.
pub struct PortCleared {
    pub id: PortId,
    pub late: Vec<(Counter, u64)>,
    pub response: Result<CounterSet, String>,
}

pub struct PortClear<'a> {
    number: PortNumber,
    reported: &'a Reading,
    /// Only counters that were in the report.
    counters: CounterSet,
    /// The request that is due: the reads of all attributes in order, then their Sets.
    step: Option<(CounterAttribute, bool)>,
    rounds: u8,
    busy_rounds: u8,
    /// The reading of the round before, and the one in the making.
    earlier: Option<Box<Reading>>,
    fresh: Option<Box<Reading>>,
    late: Vec<(Counter, u64)>,
    failure: Option<String>,
}

impl<'a> PortClear<'a> {
    pub fn new(port: &'a Port, wanted: CounterSet) -> Option<Self> {
        let reported = port.reading()?;
        Some(Self {
            number: port.number,
            reported,
            counters: wanted & reported.counters.present(),
            step: Some((CounterAttribute::Narrow, false)),
            rounds: 1,
            busy_rounds: 1,
            earlier: None,
            fresh: None,
            late: Vec::new(),
            failure: None,
        })
    }

    /// `unfinished` is the cause to give if the job was cut short.
    pub fn finish(self, node: Guid, unfinished: &str) -> PortCleared {
        let failure = self.failure.or_else(|| self.step.map(|_| unfinished.to_owned()));
        let response = failure.map_or(Ok(self.counters), Err);
        PortCleared { id: PortId { node, port: self.number }, late: self.late, response }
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
        time: Timestamp,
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
            self.number,
            capabilities,
            layout,
            data,
            &mut fresh.counters,
        )? {
            true => Ok(()),
            false => Err("the answer was another attribute".to_owned()),
        }
    }

    /// Returns whether the port may start over after this failure of a Set.
    fn take_round(&mut self, failure: &Failure) -> bool {
        let (rounds, most) = match failure {
            Failure::Busy => (&mut self.busy_rounds, MOST_ROUNDS_WHILE_BUSY),
            _ => (&mut self.rounds, MOST_ROUNDS),
        };
        *rounds += 1;
        *rounds <= most
    }

    /// Has a further round count these from zero, even if they have passed their old values by then.
    fn note_cleared(&mut self, attribute: CounterAttribute) {
        let selected = self.selected(attribute);
        let Some(earlier) = &mut self.earlier else { return };
        for counter in selected.iter() {
            match attribute {
                CounterAttribute::Extended => earlier.counters.set_wide(counter, 0),
                _ => earlier.counters.set_narrow(counter, 0),
            }
        }
    }

    /// Adds up the errors since the last reading.
    fn note_late_errors(&mut self) {
        let Some(fresh) = self.fresh.take() else { return };
        let watched = self.counters & CounterSet::JUDGED;
        let increase = Increase::between(self.earlier.as_deref().unwrap_or(self.reported), &fresh);
        for (counter, rise) in
            increase.iter().filter(|&(it, rise)| rise > 0 && watched.contains(it))
        {
            match self.late.iter_mut().find(|(known, _)| *known == counter) {
                Some((_, sum)) => *sum = sum.saturating_add(rise),
                None => self.late.push((counter, rise)),
            }
        }
        self.earlier = Some(fresh);
    }
}

impl PortJob for PortClear<'_> {
    type Shared = ();
    const CHANGES_COUNTERS: bool = true;

    fn query(&self) -> Option<Query> {
        Some(match self.step? {
            (attribute, false) => Query::Get(attribute, self.number),
            (attribute, true) => Query::Clear(attribute, self.number, self.selected(attribute)),
        })
    }

    fn handle(&mut self, context: Context<()>, response: &Response) {
        let Some(step @ (asked, is_set)) = self.step else { return };
        let result = attribute(response)
            .and_then(|data| if is_set { Ok(()) } else { self.record(asked, context.time, data) });
        match result {
            Ok(()) => {
                if is_set {
                    self.note_cleared(asked);
                }
                self.step = self.step_after(step);
                match self.step {
                    Some((_, true)) => self.note_late_errors(),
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
        time: Timestamp,
        finished: Finished<AgentTag>,
        response: Response,
    ) {
        self.queue.handle(engine, time, finished.tag, response);
    }
}
