//! A handle by which a test watches and changes a fabric while something else owns the transport.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::agents::Attachment;
use super::super::kernel::{Arrival, Clock, Kernel, Network};
use super::{Fabric, NodeRef, SimPort};
use crate::model::PortNumber;
use crate::transport::{Address, Datagram, Endpoint, PortError, Received, Transport};
use crate::wire::{
    Query, SmpAttribute, Status, TransactionId, emit_reply, identify, parse_request,
};

/// These limits turn an endless scan into a failure. No test comes near them.
const MOST_TRIES: usize = 1_000_000;
const LONGEST_RUN: Duration = Duration::from_secs(100_000);

/// One try on the wire. The kernel's resends are tries too.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub at: Duration,
    pub query: Query,
    pub address: Address,
    /// The port at which it would arrive.
    pub target: Option<SimPort>,
}

impl Seen {
    pub fn goes_to(&self, node: NodeRef) -> bool {
        self.target.is_some_and(|end| end.node == node)
    }

    pub fn smp_attribute(&self) -> Option<SmpAttribute> {
        match self.query {
            Query::Directed(_, attribute) | Query::LidRouted(attribute) => Some(attribute),
            _ => None,
        }
    }

    /// The port whose PortInfo it asks for.
    pub fn describes(&self) -> Option<PortNumber> {
        match self.smp_attribute()? {
            SmpAttribute::PortInfo(port) | SmpAttribute::PortInfoWithSpeeds(port) => Some(port),
            _ => None,
        }
    }

    /// The port whose counters it reads.
    pub fn reads(&self) -> Option<SimPort> {
        let Query::Get(_, port) = self.query else { return None };
        Some(self.target?.node.port(port.0))
    }

    /// The port whose counters it clears.
    pub fn clears(&self) -> Option<SimPort> {
        let Query::Clear(_, port, _) = self.query else { return None };
        Some(self.target?.node.port(port.0))
    }
}

type Alteration = Box<dyn FnOnce(&mut Vec<u8>)>;

/// What goes wrong with a try.
pub enum Fate {
    Lost,
    /// It is carried out, but its reply never arrives.
    ReplyLost,
    /// It is not carried out, and gets this status.
    Status(Status),
    Delayed(Duration),
    /// A second copy of the reply follows after this time.
    Doubled(Duration),
    Altered(Alteration),
}

type Rule = Box<dyn FnMut(&mut Fabric, &Seen) -> Option<Fate> + Send>;

/// The most requests that the kernel held at one time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peaks {
    pub all: usize,
    pub smps: usize,
    pub at_one_node: usize,
}

#[derive(Default)]
struct State {
    fabric: Fabric,
    rules: Vec<Rule>,
    log: Vec<Seen>,
    peaks: Peaks,
    elapsed: Duration,
    fails_at: Option<Duration>,
    sloppy: bool,
    clock_offset: SignedDuration,
}

/// A fabric on the virtual clock, seen from one of its ports.
#[derive(Clone)]
pub struct Lab {
    state: Arc<Mutex<State>>,
    local: SimPort,
    /// Changes what the machine says of the local port.
    pub edit_endpoint: fn(&mut Endpoint),
}

impl Lab {
    pub fn new(fabric: Fabric, local: SimPort) -> Self {
        Self {
            state: Arc::new(Mutex::new(State { fabric, ..State::default() })),
            local,
            edit_endpoint: |_| {},
        }
    }

    /// The same fabric from another port.
    pub fn seen_from(&self, local: SimPort) -> Self {
        Self { local, ..self.clone() }
    }

    pub fn local(&self) -> SimPort {
        self.local
    }

    /// Opens the local port. Its clock starts at the latest time that an earlier transport reached.
    pub fn transport(&self) -> Box<dyn Transport> {
        let mut clock = Clock::new_virtual();
        clock.wait_until(self.elapsed());
        let kernel = Kernel::new((self.clone(), Attachment::new(self.local)), clock);
        let (targets, repeated_probes, message, repeats) = Default::default();
        Box::new(RecordingKernel {
            lab: self.clone(),
            kernel,
            targets,
            repeated_probes,
            message,
            repeats,
        })
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut Fabric) -> T) -> T {
        act(&mut self.state().fabric)
    }

    /// Calls `rule` for every later try, before it is delivered. If several rules return a fate, the first
    /// applies.
    pub fn intercept(&self, rule: impl FnMut(&mut Fabric, &Seen) -> Option<Fate> + Send + 'static) {
        self.state().rules.push(Box::new(rule));
    }

    /// Loses every try that `picks` accepts.
    pub fn lose(&self, picks: impl Fn(&Seen) -> bool + Send + 'static) {
        self.intercept(move |_, seen| picks(seen).then_some(Fate::Lost));
    }

    /// Changes the fabric just before the first try that `picks` accepts.
    pub fn before(
        &self,
        picks: impl Fn(&Seen) -> bool + Send + 'static,
        change: impl FnOnce(&mut Fabric) + Send + 'static,
    ) {
        let mut change = Some(change);
        self.intercept(move |fabric, seen| {
            change.take_if(|_| picks(seen))?(fabric);
            None
        });
    }

    /// Makes the kernel behave as ibsim does: it repeats old replies, and fails to report some timeouts.
    pub fn make_kernel_sloppy(&self) {
        self.state().sloppy = true;
    }

    /// From this time on every call fails, as when the adapter is removed.
    pub fn fail_port_at(&self, time: Duration) {
        self.state().fails_at = Some(time);
    }

    /// Sets the wall clock this far ahead of the virtual clock.
    pub fn set_clock(&self, offset: SignedDuration) {
        self.state().clock_offset = offset;
    }

    pub fn log(&self) -> Vec<Seen> {
        self.state().log.clone()
    }

    pub fn count(&self, picks: impl Fn(&Seen) -> bool) -> usize {
        self.state().log.iter().filter(|seen| picks(seen)).count()
    }

    pub fn forget_log(&self) {
        self.state().log.clear();
    }

    pub fn peaks(&self) -> Peaks {
        self.state().peaks
    }

    pub fn elapsed(&self) -> Duration {
        self.state().elapsed
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a rule has panicked")
    }

    fn see(&self, at: Duration, Datagram { mad, address, .. }: &Datagram) -> Seen {
        let (query, ..) = parse_request(mad).expect("a request that no agent understands");
        let target = self.state().fabric.destination(self.local, &query, *address);
        Seen { at, query, address: *address, target }
    }
}

impl Network for (Lab, Attachment) {
    fn accepts(&self, datagram: &Datagram) -> bool {
        self.1.accepts(&self.0.state().fabric, datagram)
    }

    fn endpoint(&self) -> Endpoint {
        let mut endpoint = self.1.endpoint(&self.0.state().fabric);
        (self.0.edit_endpoint)(&mut endpoint);
        endpoint
    }

    fn carry(&mut self, now: Duration, datagram: &Datagram) -> Vec<Arrival> {
        let (lab, attachment) = self;
        let mut seen = lab.see(now, datagram);
        let State { fabric, rules, log, .. } = &mut *lab.state();
        let fates: Vec<Fate> = rules.iter_mut().filter_map(|rule| rule(fabric, &seen)).collect();
        // A rule may have changed where it goes.
        seen.target = fabric.destination(lab.local, &seen.query, seen.address);
        log.push(seen);
        assert!(log.len() < MOST_TRIES, "the requests never end: {seen:?}");

        let mut exchange = || attachment.exchange(fabric, now, datagram).into_iter();
        match fates.into_iter().next() {
            None => exchange().collect(),
            Some(Fate::Lost) => Vec::new(),
            Some(Fate::ReplyLost) => {
                exchange();
                Vec::new()
            }
            Some(Fate::Status(status)) => {
                let reply = emit_reply(&datagram.mad, status, &[]).to_vec();
                seen.target.map(|_| (now + Duration::from_micros(50), reply)).into_iter().collect()
            }
            Some(Fate::Delayed(delay)) => exchange().map(|(at, it)| (at + delay, it)).collect(),
            Some(Fate::Doubled(gap)) => {
                exchange().flat_map(|(at, it)| [(at, it.clone()), (at + gap, it)]).collect()
            }
            Some(Fate::Altered(alter)) => {
                let mut arrivals: Vec<Arrival> = exchange().collect();
                if let Some((_, bytes)) = arrivals.first_mut() {
                    alter(bytes);
                }
                arrivals
            }
        }
    }
}

/// The simulated kernel, which also records the peak numbers of requests in flight.
struct RecordingKernel {
    lab: Lab,
    kernel: Kernel<(Lab, Attachment)>,
    targets: FxHashMap<TransactionId, NodeRef>,
    repeated_probes: FxHashSet<TransactionId>,
    message: Vec<u8>,
    /// Old replies that a sloppy kernel will deliver again.
    repeats: Vec<Vec<u8>>,
}

impl RecordingKernel {
    fn check_port(&self) -> io::Result<()> {
        let (mut state, elapsed) = (self.lab.state(), self.kernel.clock.elapsed());
        state.elapsed = state.elapsed.max(elapsed);
        assert!(elapsed < LONGEST_RUN, "the waiting never ends");
        match state.fails_at {
            Some(time) if time <= elapsed => Err(io::Error::from_raw_os_error(libc::ENODEV)),
            _ => Ok(()),
        }
    }
}

impl Transport for RecordingKernel {
    fn endpoint(&mut self) -> Result<Endpoint, PortError> {
        let endpoint = self.kernel.endpoint()?;
        self.check_port().map_err(|_| PortError::Gone { port: endpoint.name.clone() })?;
        Ok(endpoint)
    }

    fn send(&mut self, datagram: &Datagram) -> io::Result<()> {
        self.check_port()?;
        assert!(!datagram.timeout.is_zero(), "the kernel would drop the reply");
        let seen = self.lab.see(self.kernel.clock.elapsed(), datagram);
        self.kernel.send(datagram)?;

        let target = seen.target.map(|end| end.node);
        let asks_identity = seen.smp_attribute() == Some(SmpAttribute::NodeInfo);
        self.targets.extend(identify(&datagram.mad).map(|(_, id)| id).zip(target));
        let held = &self.kernel.waiting;
        // The engine may repeat an unanswered NodeInfo probe outside its windows, so those do not count.
        if datagram.earlier_tries > 0 && asks_identity {
            self.repeated_probes.extend(identify(&datagram.mad).map(|(_, id)| id));
        }
        let counted = held.keys().filter(|(_, id)| !self.repeated_probes.contains(id));
        let at_target =
            |(_, id): &&(_, _)| target.is_some() && self.targets.get(id) == target.as_ref();
        let peaks = &mut self.lab.state().peaks;
        peaks.all = peaks.all.max(held.len());
        peaks.smps = peaks.smps.max(counted.clone().filter(|(class, _)| class.is_smp()).count());
        peaks.at_one_node = peaks.at_one_node.max(counted.filter(at_target).count());
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>> {
        self.check_port()?;
        if self.repeats.len() > 2 {
            self.message = self.repeats.remove(0);
            return Ok(Some(Received::Reply(&self.message)));
        }
        let (is_reply, bytes) = match self.kernel.receive(wait)? {
            Some(Received::Reply(bytes)) => (true, bytes.to_vec()),
            Some(Received::TimedOut(bytes)) => (false, bytes.to_vec()),
            None => return self.check_port().map(|()| None),
        };
        self.check_port()?;
        let picked =
            self.lab.state().sloppy && identify(&bytes).is_some_and(|(_, id)| id.0 % 3 == 0);
        if picked && is_reply {
            self.repeats.push(bytes.clone());
        }
        self.message = bytes;
        Ok(match is_reply {
            true => Some(Received::Reply(&self.message)),
            false => (!picked).then_some(Received::TimedOut(&self.message)),
        })
    }

    fn now(&self) -> Instant {
        self.kernel.now()
    }

    fn wall_time(&self) -> Timestamp {
        self.kernel.wall_time() + self.lab.state().clock_offset
    }

    fn is_simulated(&self) -> bool {
        true
    }
}
