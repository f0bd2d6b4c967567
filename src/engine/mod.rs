//! Keeps many requests in flight: windows, transaction IDs, retries and deadlines.
//!
//! The engine does no I/O and reads no clock. Its driver calls, over and over:
//!
//! 1. [`Engine::handle_timeout`], then [`Engine::poll_failure`] until it returns `None`;
//! 2. [`Engine::poll_transmit`] until it returns `None`, sending each datagram;
//! 3. the transport, waiting until [`Engine::poll_timeout`] at most, and hands what came to
//!    [`Engine::handle_reply`] or [`Engine::handle_timed_out`].
//!
//! A request gets up to two *prompt* tries, timed by the round trips seen so far, which recover a lost
//! packet quickly. It then gets one *patient* try, which lasts until three timeouts have passed in all.
//! The kernel resends that one under the same transaction ID, so that even a slow reply counts.
//!
//! After NodeInfo requests to several nodes in a row have timed out, the retries of such requests move from
//! the SMP window to a separate, larger window for silent nodes. The timeouts of many dead nodes then run
//! concurrently, and do not hold up discovery.

mod nodes;
mod request;
mod round_trip;
#[cfg(test)]
mod tests;
mod window;

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tracing::{debug, trace};

use crate::transport::Datagram;
use crate::wire::{self, Keys, Reply, Status, TransactionId};
use nodes::Nodes;
pub use request::{Failure, Finished, NodeKey, Request, RetryPolicy};
use request::{Pending, TrafficClass};
use round_trip::RttEstimator;
use window::Window;

/// The most requests in flight, of all kinds. The kernel's send queue holds as many.
pub const MAX_IN_FLIGHT: usize = 128;
/// A silent node is given up after this many timeouts in all.
const TIMEOUTS_IN_ALL: u32 = 3;
/// The number of prompt tries. It is low because a slow agent has to work through each of them before it
/// reaches the patient try.
const PROMPT_TRIES: u8 = 2;
/// How long after a try's timeout the engine still waits for the kernel's timeout notice.
const KERNEL_GRACE: Duration = Duration::from_millis(250);

/// After this many NodeInfo requests in a row have used up their prompt tries, the nodes are assumed to be
/// dead. A retry that is answered points to packet loss instead, and resets the count.
const SILENCES_FOR_DEAD_NODES: u8 = 3;
/// The size of the window for silent nodes. It leaves the rest of [`MAX_IN_FLIGHT`] to the nodes that answer.
pub const MAX_SILENT: usize = 112;

/// What the user chose.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub timeout: Duration,
    pub smp_window: usize,
    pub keys: Keys,
}

/// The last transaction ID and the round-trip estimates, which the next engine on the port takes over.
#[derive(Clone, Copy, Debug, Default)]
pub struct EngineState {
    last_id: u32,
    round_trips: [RttEstimator; 2],
}

struct InFlight<T> {
    pending: Pending<T>,
    sent: Instant,
    /// When the engine gives up on this try by itself. The kernel reports timeouts, but not a send that it
    /// accepted and that failed later for another reason.
    deadline: Instant,
}

/// See the [module](self). `T` is the caller's note on each request, handed back when it is finished.
pub struct Engine<T> {
    config: Config,
    state: EngineState,
    /// The windows for SMPs, for other requests and for silent nodes, indexed by [`Pending::window`].
    windows: [Window<T>; 3],
    silences_in_a_row: u8,
    silent_probes: usize,
    nodes: Nodes<T>,
    in_flight: FxHashMap<u32, InFlight<T>>,
    /// Requests that wait out a Busy or malformed reply, with the time to try again.
    backing_off: Vec<(Instant, Pending<T>)>,
    failures: VecDeque<(Finished<T>, Failure)>,
    /// No deadline passes and no back-off ends before this time.
    next_wake: Option<Instant>,
}

impl<T> Engine<T> {
    pub fn new(config: Config, state: EngineState) -> Self {
        let smp_window = config.smp_window.clamp(1, MAX_IN_FLIGHT);
        // Counter reads leave room for a full SMP window, because discovery is the bottleneck.
        let general_window = (MAX_IN_FLIGHT - smp_window).max(MAX_IN_FLIGHT / 4);
        Self {
            config,
            state,
            windows: [smp_window, general_window, MAX_SILENT].map(Window::new),
            silences_in_a_row: 0,
            silent_probes: 0,
            nodes: Nodes::new(config.timeout / 4),
            in_flight: FxHashMap::with_capacity_and_hasher(2 * MAX_IN_FLIGHT, Default::default()),
            backing_off: Vec::new(),
            failures: VecDeque::new(),
            next_wake: None,
        }
    }

    /// Queues a request. It comes back exactly once, with a reply or a failure.
    pub fn submit(&mut self, request: Request<T>) {
        if let Some(pending) = self.nodes.admit(Pending::new(request)) {
            self.enqueue(pending);
        }
    }

    /// Whether one more SMP would be sent at once. Lets a caller decide at the last moment whether it needs one.
    pub fn wants_smp(&self) -> bool {
        self.windows[TrafficClass::Smp as usize].has_room()
    }

    /// Whether one more counter request would be sent at once.
    pub fn wants_general(&self) -> bool {
        self.windows[TrafficClass::General as usize].has_room()
    }

    /// How many probes have been silent for so long that they have left the SMP window.
    pub fn silent_probes(&self) -> usize {
        self.silent_probes
    }

    /// Whether a reply that took this long marks its node as slow.
    pub fn is_slow(&self, round_trip: Duration) -> bool {
        round_trip >= self.nodes.slow_from
    }

    /// Records the round trip of a request that was sent before its node had a [`NodeKey`], such as a probe.
    pub fn note_round_trip(&mut self, node: NodeKey, round_trip: Duration) {
        self.nodes.note_round_trip(node, TrafficClass::Smp, round_trip);
    }

    /// Sends this node one request at a time, since up to three of discovery's probes may also
    /// arrive there, and their destination is unknown until they are answered.
    pub fn serialise(&mut self, node: NodeKey) {
        self.nodes.serialised.insert(node.0);
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
            && self.backing_off.is_empty()
            && self.failures.is_empty()
            && self.windows.iter().all(Window::is_empty)
    }

    /// Returns the next datagram to send, SMPs first, or `None` if the windows are full or nothing is queued.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Datagram> {
        if self.in_flight.len() >= MAX_IN_FLIGHT {
            return None;
        }
        let mut pending = self.windows.iter_mut().find_map(Window::pop)?;
        let since = *pending.since.get_or_insert(now);
        let (timeout, resends) = match pending.request.retry {
            RetryPolicy::Once if self.goes_to_slow_node(&pending) => {
                (self.config.timeout * TIMEOUTS_IN_ALL, 0)
            }
            RetryPolicy::Once => (self.config.timeout, 0),
            RetryPolicy::Wait(length) => (length, 0),
            _ if pending.patient => {
                self.patient_try(&pending, now.saturating_duration_since(since))
            }
            _ => (self.prompt_timeout(&pending), 0),
        };
        let earlier_tries = pending.tries;
        pending.tries = earlier_tries.saturating_add(1);
        pending.resends = resends;

        self.state.last_id = self.state.last_id.wrapping_add(1);
        let (id, &Request { query, address, key, .. }) = (self.state.last_id, &pending.request);
        trace!(id, ?query, lid = address.lid.0, ?timeout, resends, earlier_tries, "send");
        let keys = self.config.keys;
        let keys = key.map_or(keys, |key| Keys { m_key: key.0, vendor_key: key.0, ..keys });
        let mad = query.emit(TransactionId(id), keys);
        let datagram =
            Datagram { class: query.class(), address, mad, timeout, resends, earlier_tries };

        let ends = now + timeout * (u32::from(resends) + 1);
        let deadline = ends.max(now + self.config.timeout) + KERNEL_GRACE;
        self.wake_at(deadline);
        self.in_flight.insert(self.state.last_id, InFlight { pending, sent: now, deadline });
        Some(datagram)
    }

    /// Fails the request whose datagram [`Self::poll_transmit`] returned last.
    pub fn handle_send_error(&mut self, error: &io::Error) {
        if let Some(flight) = self.remove(self.state.last_id) {
            self.fail(flight.pending, Failure::Unsent(error.to_string()));
        }
    }

    /// Returns the request that these bytes finish. Late, duplicate and foreign replies finish none.
    pub fn handle_reply<'a>(
        &mut self,
        now: Instant,
        bytes: &'a [u8],
    ) -> Option<(Finished<T>, Reply<'a>)> {
        let InFlight { pending, sent, .. } = self.remove_matching(bytes)?;
        let round_trip = now.saturating_duration_since(sent);
        match pending.request.query.parse_reply(bytes) {
            Ok(reply) if reply.status == Status::Busy => self.back_off(now, pending, Failure::Busy),
            Ok(reply) => {
                trace!(query = ?pending.request.query, status = %reply.status, ?round_trip, "reply");
                self.learn(now, &pending, round_trip);
                return Some((self.finish(pending, round_trip), reply));
            }
            // The kernel has matched the reply and retired the try, so no better one can follow.
            Err(error) => {
                debug!(query = ?pending.request.query, %error, "malformed reply");
                self.back_off(now, pending, Failure::Malformed);
            }
        }
        None
    }

    /// Takes the kernel's notice that a try got no reply.
    pub fn handle_timed_out(&mut self, now: Instant, header: &[u8]) {
        if let Some(flight) = self.remove_matching(header) {
            self.retry_or_fail(now, flight.pending);
        }
    }

    /// Retries or fails each request whose time has come. An early call does nothing.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.next_wake.is_none_or(|wake| now < wake) {
            return;
        }
        while let Some((&id, _)) = self.in_flight.iter().find(|(_, flight)| flight.deadline <= now)
        {
            if let Some(flight) = self.remove(id) {
                self.retry_or_fail(now, flight.pending);
            }
        }
        for (_, pending) in self.backing_off.extract_if(.., |(until, _)| *until <= now) {
            self.windows[pending.window()].push(pending);
        }
        let deadlines = self.in_flight.values().map(|flight| flight.deadline);
        self.next_wake = deadlines.chain(self.backing_off.iter().map(|(until, _)| *until)).min();
    }

    /// When [`Self::handle_timeout`] should be called next.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.next_wake
    }

    pub fn poll_failure(&mut self) -> Option<(Finished<T>, Failure)> {
        self.failures.pop_front()
    }

    pub fn state(&self) -> EngineState {
        self.state
    }

    fn enqueue(&mut self, mut pending: Pending<T>) {
        let is_slow = self.goes_to_slow_node(&pending);
        pending.patient |= is_slow && pending.request.retry != RetryPolicy::Once;
        let is_dead = self.silences_in_a_row >= SILENCES_FOR_DEAD_NODES && pending.tries > 0;
        if is_dead && pending.asks_identity() && !std::mem::replace(&mut pending.is_silent, true) {
            self.silent_probes += usize::from(pending.request.node.is_none());
        }
        self.windows[pending.window()].push(pending);
    }

    fn prompt_timeout(&self, pending: &Pending<T>) -> Duration {
        let class = pending.class();
        let [smp, general] = self.state.round_trips.map(RttEstimator::timeout);
        let usual = if class == TrafficClass::Smp { smp.or(general) } else { general.or(smp) };
        let own = pending
            .request
            .node
            .and_then(|node| self.nodes.round_trip(node, class))
            .unwrap_or_default();
        let first = usual.unwrap_or(self.config.timeout).max(own * 4);
        (first * 4_u32.pow(pending.prompt_timeouts.into())).min(self.config.timeout)
    }

    /// Returns the timeout and the number of kernel resends for the patient try. The time that is left of the
    /// three timeouts, but at least one timeout, is divided among three sends.
    fn patient_try(&self, pending: &Pending<T>, spent: Duration) -> (Duration, u8) {
        let whole = self.config.timeout * TIMEOUTS_IN_ALL;
        // A slow node does answer, and resends only add to its queue. It gets one resend at most, and none if
        // its last reply took longer than the timeout.
        if self.goes_to_slow_node(pending) {
            let last =
                pending.request.node.and_then(|it| self.nodes.round_trip(it, pending.class()));
            return if last > Some(self.config.timeout) { (whole, 0) } else { (whole / 2, 1) };
        }
        (whole.saturating_sub(spent).max(self.config.timeout) / 3, 2)
    }

    fn goes_to_slow_node(&self, pending: &Pending<T>) -> bool {
        pending.request.node.is_some_and(|node| self.nodes.is_slow(node))
    }

    fn learn(&mut self, now: Instant, pending: &Pending<T>, round_trip: Duration) {
        let class = pending.class();
        if pending.asks_identity() && pending.tries > 1 {
            self.silences_in_a_row = 0;
        }
        if let Some(node) = pending.request.node {
            self.nodes.note_round_trip(node, class, round_trip);
        }
        // The reply to a patient try may answer any of the kernel's resends, so its round trip is not a valid
        // sample.
        if !pending.patient {
            self.state.round_trips[class as usize].add(round_trip);
        }
        // Only an answered retry proves a loss. A node that never answers must not shrink the window.
        if class == TrafficClass::Smp && pending.prompt_timeouts > 0 {
            self.windows[class as usize].shrink(now, pending.since.unwrap_or(now));
        } else {
            self.windows[class as usize].grow();
        }
    }

    fn retry_or_fail(&mut self, now: Instant, mut pending: Pending<T>) {
        let since = pending.since.unwrap_or(now);
        pending.tries = pending.tries.saturating_add(pending.resends);
        let Request { query, address, .. } = &pending.request;
        debug!(?query, lid = address.lid.0, tries = pending.tries, "timeout");
        let silent = Failure::Silent { tries: pending.tries, since };
        if pending.patient || pending.request.retry == RetryPolicy::Once {
            return self.fail(pending, silent);
        }
        pending.prompt_timeouts += 1;
        let next_ends = now.saturating_duration_since(since) + self.prompt_timeout(&pending);
        if pending.prompt_timeouts >= PROMPT_TRIES || next_ends > self.config.timeout {
            self.silences_in_a_row =
                self.silences_in_a_row.saturating_add(pending.asks_identity().into());
            if pending.request.retry == RetryPolicy::Brief {
                return self.fail(pending, silent);
            }
            pending.patient = true;
        }
        self.enqueue(pending);
    }

    /// Sends the request again after a pause that doubles each time, or fails it if its time is up.
    fn back_off(&mut self, now: Instant, mut pending: Pending<T>, cause: Failure) {
        let budget = match pending.request.retry {
            // A Set is never repeated here, because the caller must read the counters again first.
            RetryPolicy::Once => return self.fail(pending, cause),
            RetryPolicy::Brief => self.config.timeout / 2,
            _ => self.config.timeout * TIMEOUTS_IN_ALL,
        };
        let until = now + Duration::from_micros(500) * (1 << pending.backoffs.min(7));
        // Back off at least eight times, so that a short `-t` does not turn one Busy reply into a failure.
        if pending.backoffs >= 8 && pending.since.is_some_and(|since| until > since + budget) {
            return self.fail(pending, cause);
        }
        debug!(query = ?pending.request.query, %cause, pause = ?(until - now), "backing off");
        pending.backoffs = pending.backoffs.saturating_add(1);
        self.wake_at(until);
        self.backing_off.push((until, pending));
    }

    fn remove_matching(&mut self, bytes: &[u8]) -> Option<InFlight<T>> {
        let (class, TransactionId(id)) = wire::identify(bytes)?;
        self.in_flight.get(&id).filter(|flight| flight.pending.request.query.class() == class)?;
        self.remove(id)
    }

    fn remove(&mut self, id: u32) -> Option<InFlight<T>> {
        let flight = self.in_flight.remove(&id)?;
        self.windows[flight.pending.window()].release(&flight.pending);
        Some(flight)
    }

    fn fail(&mut self, pending: Pending<T>, failure: Failure) {
        let Request { query, address, .. } = &pending.request;
        debug!(?query, lid = address.lid.0, %failure, "given up");
        let finished = self.finish(pending, Duration::ZERO);
        self.failures.push_back((finished, failure));
    }

    fn finish(&mut self, pending: Pending<T>, round_trip: Duration) -> Finished<T> {
        self.silent_probes -= usize::from(pending.is_silent && pending.request.node.is_none());
        if let Some(node) = pending.request.node {
            self.nodes.release(node, pending.class());
            while let Some(next) = self.nodes.admit_next(node) {
                self.enqueue(next);
            }
        }
        Finished { tag: pending.request.tag, round_trip }
    }

    fn wake_at(&mut self, time: Instant) {
        self.next_wake = Some(self.next_wake.map_or(time, |wake| wake.min(time)));
    }
}
