//! Reading one port: which attributes to ask for, and what to make of each answer.

use super::agents::{Context, PortJob};
use super::driver::{Response, attribute};
use super::{Details, Options};
use crate::engine::Failure;
use crate::model::{
    Capabilities, Counter, CounterSet, Guid, Node, Port, PortId, PortNumber, Problem, ProblemKind,
    Read, Reading, Scan, Speed,
};
use crate::wire::{
    CounterAttribute, FecLayout, Malformed, PortInfo, PortInfoExtended, Query, Reply,
    SamplesControl, SmpAttribute, Status, parse_counters,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Counters(CounterAttribute),
    /// The same attribute once more. The narrow and the 64-bit copy are read at different times, so they may
    /// disagree only because errors arrived in between.
    Again(CounterAttribute),
    /// PortInfo, whose capability masks say whether the device has PortInfoExtended.
    PortMasks,
    /// PortInfoExtended, which says which layout the FEC counters have.
    FecMode,
    Tick,
}

const STEPS: [Step; 10] = [
    Step::Counters(CounterAttribute::Narrow),
    Step::Counters(CounterAttribute::Extended),
    Step::Again(CounterAttribute::Narrow),
    Step::Again(CounterAttribute::Extended),
    Step::Counters(CounterAttribute::ReceiveDetails),
    Step::Counters(CounterAttribute::DiscardDetails),
    Step::PortMasks,
    Step::FecMode,
    Step::Counters(CounterAttribute::Fec),
    Step::Tick,
];

const UNKNOWN_FEC: &str =
    "the FEC counters of some ports were not read, since their FEC mode is not known";

/// What is asked once for all the ports of an agent.
#[derive(Default)]
pub struct Shared {
    tells_fec_mode: Option<bool>,
    tick_was_asked: bool,
    tick: Option<u8>,
}

pub struct PortRead {
    number: PortNumber,
    /// The port whose PortInfo holds the masks for this one.
    masks_port: PortNumber,
    details: Details,
    limited: CounterSet,
    /// Whether reading an attribute again changed any of the port's errors.
    errors_moved: bool,
    /// Set if the port has FEC counters in a layout that this release does not know.
    has_unknown_fec: bool,
    /// `None` if the FEC counters are not wanted, or could not be understood.
    fec: Option<FecLayout>,
    wants_tick: bool,
    tick: Option<u8>,
    /// The index of the current step in [`STEPS`].
    step: u8,
    reading: Option<Box<Reading>>,
    problem: Option<Box<(ProblemKind, String)>>,
}

impl PortRead {
    /// The `tick` is asked for only if it is not known.
    pub fn new(node: &Node, port: &Port, tick: Option<u8>, options: &Options) -> Self {
        let is_cabled = port.number != PortNumber::MANAGEMENT && port.link.is_up();
        let has_fec = is_cabled && port.link.speed >= Some(Speed::Fdr);
        let wants_fec = options.fec || options.limited.intersects(CounterSet::FEC);
        Self {
            number: port.number,
            masks_port: if node.is_switch() { PortNumber::MANAGEMENT } else { port.number },
            details: options.details,
            limited: options.limited,
            errors_moved: false,
            has_unknown_fec: false,
            fec: (wants_fec && has_fec).then_some(FecLayout::Plain),
            wants_tick: options.ticks && is_cabled,
            tick,
            step: 0,
            reading: None,
            problem: None,
        }
    }

    /// Puts what was found into the scan. A read that was cut short leaves its port unread.
    pub fn file(self, node: Guid, scan: &mut Scan) {
        let id = PortId { node, port: self.number };
        let is_over = self.query().is_none();
        if let Some(port) = scan.port_mut(id).filter(|_| is_over) {
            port.read = self.reading.map_or(Read::Failed, |reading| Read::Ok(reading.into()));
            let problem = self.problem.map(|problem| Problem::at_port(id, problem.0, problem.1));
            scan.problems.extend(problem);
            if self.has_unknown_fec {
                scan.warn(UNKNOWN_FEC.to_owned());
            }
        }
    }

    fn current(&self) -> Option<Step> {
        STEPS.get(usize::from(self.step)).copied()
    }

    fn is_limited(&self, attribute: CounterAttribute) -> bool {
        self.limited.intersects(attribute.counters(Capabilities::default()))
    }

    fn is_due(&self, step: Step, reading: &Reading, shared: &Shared) -> bool {
        let has = |counter| reading.counters.get(counter).is_some_and(|value| value > 0);
        let has_two_layouts = self.fec.is_some() && reading.capabilities.has(Capabilities::RS_FEC);
        match step {
            Step::Counters(CounterAttribute::Narrow) => true,
            Step::Counters(CounterAttribute::Extended) => reading.capabilities.has_extended(),
            Step::Again(CounterAttribute::Narrow) => CounterSet::ERROR_EVENTS.iter().any(|it| {
                let ([narrow, wide], field) = (reading.counters.copies(it), it.spec().narrow);
                narrow.is_some() && narrow < wide && narrow < field.map(|field| field.maximum())
            }),
            Step::Again(_) => self.errors_moved,
            Step::Counters(CounterAttribute::Fec) => self.fec.is_some(),
            Step::Counters(attribute) if self.is_limited(attribute) => true,
            Step::Counters(CounterAttribute::ReceiveDetails) => match self.details {
                Details::Never => false,
                Details::WhenDeciding => has(Counter::RelayErrors),
                Details::WithErrors => has(Counter::RelayErrors) || has(Counter::ReceiveErrors),
            },
            Step::Counters(CounterAttribute::DiscardDetails) => {
                self.details != Details::Never && has(Counter::TransmitDiscards)
            }
            Step::PortMasks => has_two_layouts && shared.tells_fec_mode.is_none(),
            Step::FecMode => has_two_layouts && shared.tells_fec_mode == Some(true),
            Step::Tick => {
                self.wants_tick
                    && self.tick.is_none()
                    && !shared.tick_was_asked
                    && has(Counter::TransmitWait)
            }
        }
    }

    fn record(
        &mut self,
        step: Step,
        context: &mut Context<Shared>,
        data: &[u8],
    ) -> Result<(), Malformed> {
        let (time, capabilities) = (context.time, context.capabilities);
        let reading =
            self.reading.get_or_insert_with(|| Box::new(Reading::new(time, capabilities)));
        match step {
            Step::Counters(attribute) => {
                let (layout, counters) = (self.fec.unwrap_or_default(), &mut reading.counters);
                parse_counters(attribute, self.number, capabilities, layout, data, counters)?;
                // Rates are computed from the 64-bit copies, which are read after the narrow ones, so their
                // time is kept.
                if !attribute.is_optional() {
                    reading.at = time;
                }
            }
            Step::Again(attribute) => {
                let (mut counters, layout) = (reading.counters.clone(), FecLayout::default());
                parse_counters(attribute, self.number, capabilities, layout, data, &mut counters)?;
                let differs = |it| counters.copies(it) != reading.counters.copies(it);
                self.errors_moved = CounterSet::ERROR_EVENTS.iter().any(differs);
                if self.errors_moved {
                    (reading.counters, reading.at) = (counters, time);
                }
            }
            Step::PortMasks => {
                let masks = PortInfo::parse(data)?.capabilities;
                context.shared.tells_fec_mode = Some(masks.has_port_info_extended());
            }
            Step::FecMode => {
                self.fec = PortInfoExtended::parse(data)?.fec_layout();
                self.has_unknown_fec = self.fec.is_none();
                if self.has_unknown_fec && self.is_limited(CounterAttribute::Fec) {
                    self.add_problem(
                        ProblemKind::Details,
                        "its FEC mode is not one that this release knows",
                    );
                }
            }
            Step::Tick => context.shared.tick = Some(SamplesControl::parse(data)?.tick),
        }
        Ok(())
    }

    fn miss(&mut self, step: Step, mut was_refused: bool, cause: &str) {
        let (name, was_asked_for) = match step {
            Step::Counters(CounterAttribute::Narrow) => {
                return self.fail(ProblemKind::Counters, cause);
            }
            Step::Counters(CounterAttribute::Extended) => {
                let message = format!("PortCountersExtended: {cause}");
                // A device that refuses PortCountersExtended will do so on every scan. Failing the port would
                // then hide its narrow counters for ever, so they are kept.
                return match was_refused {
                    true => self.add_problem(ProblemKind::ExtendedCounters, &message),
                    false => self.fail(ProblemKind::ExtendedCounters, &message),
                };
            }
            Step::Counters(attribute @ CounterAttribute::Fec) => (attribute.name(), true),
            Step::Counters(attribute) => (
                attribute.name(),
                self.details == Details::WithErrors || self.is_limited(attribute),
            ),
            Step::PortMasks | Step::FecMode => {
                (self.fec, self.has_unknown_fec) = (None, was_refused);
                // Without the mode, the counters that the port does offer cannot be understood.
                was_refused &= !self.is_limited(CounterAttribute::Fec);
                ("the FEC mode", true)
            }
            Step::Again(_) | Step::Tick => return,
        };
        if was_asked_for && !was_refused {
            self.add_problem(ProblemKind::Details, &format!("{name}: {cause}"));
        }
    }
}

impl PortJob for PortRead {
    type Shared = Shared;
    const CHANGES_COUNTERS: bool = false;

    fn query(&self) -> Option<Query> {
        Some(match self.current()? {
            Step::Counters(attribute) | Step::Again(attribute) => {
                Query::Get(attribute, self.number)
            }
            Step::PortMasks => Query::LidRouted(SmpAttribute::PortInfo(self.masks_port)),
            Step::FecMode => Query::LidRouted(SmpAttribute::PortInfoExtended(self.number)),
            Step::Tick => Query::SamplesControl(self.number),
        })
    }

    fn handle(&mut self, mut context: Context<Shared>, response: &Response) {
        let Some(step) = self.current() else { return };
        context.shared.tick_was_asked |= step == Step::Tick;
        let result =
            attribute(response).and_then(|data| Ok(self.record(step, &mut context, data)?));
        if let Err(mut cause) = result {
            let may_want_key = context.capabilities.mask2 & Capabilities::PM_KEY != 0;
            if may_want_key && matches!(response, Err(Failure::Silent { .. })) {
                cause += "; it may be protected by a PM_Key, which ibsweep cannot send";
            }
            self.miss(
                step,
                matches!(response, Ok(Reply { status: Status::Refused(_), .. })),
                &cause,
            );
        }
        let Some(mut reading) = self.reading.take() else { return };
        self.step += 1;
        while self.current().is_some_and(|step| !self.is_due(step, &reading, context.shared)) {
            self.step += 1;
        }
        reading.tick = self.tick.or(context.shared.tick);
        self.reading = Some(reading);
    }

    fn fail(&mut self, kind: ProblemKind, message: &str) {
        (self.step, self.reading) = (STEPS.len() as u8, None);
        self.problem = Some(Box::new((kind, message.to_owned())));
    }

    /// A port keeps only its most serious problem. [`ProblemKind`] is ordered with the most serious first.
    fn add_problem(&mut self, kind: ProblemKind, message: &str) {
        if self.problem.as_ref().is_none_or(|problem| kind < problem.0) {
            self.problem = Some(Box::new((kind, message.to_owned())));
        }
    }

    fn has_result(&self) -> bool {
        self.reading.is_some()
    }
}
