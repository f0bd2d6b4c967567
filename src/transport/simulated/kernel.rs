//! What Linux does between a program and the wire (`drivers/infiniband/core/{mad,user_mad}.c`).
//!
//! It matches replies by class and transaction, resends, and reports timeouts. A reply that nobody
//! waits for any more is dropped.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::transport::{Datagram, Endpoint, PortError, Received, Transport};
use crate::wire::{Class, TransactionId, identify};

/// A timeout notice holds this much of its request.
const HEADER: usize = 24;
/// The high half of a transaction ID, which the kernel overwrites with its own number for the client.
const REGISTRATION: std::ops::Range<usize> = 8..12;
/// What a call costs on the virtual clock, so that even a caller that never waits sees time pass.
const CALL: Duration = Duration::from_micros(2);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// 2026-01-31T08:00:00Z.
const VIRTUAL_START: Timestamp = Timestamp::constant(1_769_846_400, 0);

/// Bytes on their way back, with the time at which they arrive.
pub type Arrival = (Duration, Vec<u8>);

/// Everything beyond the local port. Times count from the start of the clock.
pub trait Network: Send {
    /// Whether the local port would send this at all.
    fn accepts(&self, datagram: &Datagram) -> bool;

    fn endpoint(&self) -> Endpoint;

    /// Carries one try, and returns whatever comes back for it.
    fn carry(&mut self, now: Duration, datagram: &Datagram) -> Vec<Arrival>;
}

pub struct Clock {
    origin: Instant,
    /// `None` on the real clock.
    simulated: Option<Duration>,
    /// The time that the real clock showed at `origin`.
    age: Duration,
}

impl Clock {
    pub fn new_virtual() -> Self {
        // All virtual clocks start at one instant, so that a simulated scan is the same each time.
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self { origin: *ORIGIN, simulated: Some(Duration::ZERO), age: Duration::ZERO }
    }

    pub fn new_real() -> Self {
        Self { origin: Instant::now(), simulated: None, age: Duration::ZERO }
    }

    pub fn aged(self, age: Duration) -> Self {
        match self.simulated {
            Some(_) => Self { simulated: Some(age), ..self },
            None => Self { age, ..self },
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.simulated.unwrap_or_else(|| self.age + self.origin.elapsed())
    }

    pub fn wait_until(&mut self, time: Duration) {
        match &mut self.simulated {
            Some(elapsed) => *elapsed = time.max(*elapsed + CALL),
            None => std::thread::sleep(time.saturating_sub(self.elapsed())),
        }
    }
}

type Key = (Class, TransactionId);

/// When an event is due, and a serial number that keeps simultaneous ones in order.
type Due = (Duration, u64);

enum Event {
    Arrives(Vec<u8>),
    Expires(Key),
}

pub struct Kernel<N> {
    network: N,
    pub(super) clock: Clock,
    /// The requests in flight, each with the event that ends its current try.
    pub(super) waiting: FxHashMap<Key, (Datagram, Due)>,
    events: BTreeMap<Due, Event>,
    serial: u64,
    message: Vec<u8>,
}

impl<N: Network> Kernel<N> {
    pub fn new(network: N, clock: Clock) -> Self {
        let (waiting, events, serial, message) = Default::default();
        Self { network, clock, waiting, events, serial, message }
    }

    fn schedule(&mut self, time: Duration, event: Event) -> Due {
        self.serial += 1;
        self.events.insert((time, self.serial), event);
        (time, self.serial)
    }

    fn deliver(&mut self, message: Vec<u8>) -> &[u8] {
        self.message = message;
        self.message[REGISTRATION].fill(0x5A);
        &self.message
    }

    fn transmit(&mut self, now: Duration, key: Key, datagram: Datagram) {
        for (time, bytes) in self.network.carry(now, &datagram) {
            self.schedule(time, Event::Arrives(bytes));
        }
        // Without a timeout no reply is expected, and so none is delivered.
        if !datagram.timeout.is_zero() {
            let expiry = self.schedule(now.saturating_add(datagram.timeout), Event::Expires(key));
            self.waiting.insert(key, (datagram, expiry));
        }
    }
}

impl<N: Network> Transport for Kernel<N> {
    fn endpoint(&mut self) -> Result<Endpoint, PortError> {
        Ok(self.network.endpoint())
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn send(&mut self, datagram: &Datagram) -> io::Result<()> {
        let key = identify(&datagram.mad)
            .filter(|key| key.0 == datagram.class && !self.waiting.contains_key(key))
            .filter(|_| self.network.accepts(datagram))
            .ok_or_else(|| io::Error::from_raw_os_error(libc::EINVAL))?;
        self.clock.wait_until(Duration::ZERO);
        self.transmit(self.clock.elapsed(), key, datagram.clone());
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>> {
        let deadline = self.clock.elapsed() + wait.min(LONGEST_WAIT);
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= deadline) {
            let ((time, _), event) = next.remove_entry();
            self.clock.wait_until(time);
            match event {
                Event::Arrives(bytes) => {
                    let awaited = identify(&bytes).and_then(|key| self.waiting.remove(&key));
                    if let Some((_, expiry)) = awaited {
                        self.events.remove(&expiry);
                        return Ok(Some(Received::Reply(self.deliver(bytes))));
                    }
                }
                Event::Expires(key) => {
                    let Some((datagram, _)) = self.waiting.remove(&key) else { continue };
                    let Some(resends) = datagram.resends.checked_sub(1) else {
                        let header = datagram.mad[..HEADER].to_vec();
                        return Ok(Some(Received::TimedOut(self.deliver(header))));
                    };
                    self.transmit(time, key, Datagram { resends, ..datagram });
                }
            }
        }
        self.clock.wait_until(deadline);
        Ok(None)
    }

    fn now(&self) -> Instant {
        self.clock.origin + self.clock.elapsed()
    }

    fn wall_time(&self) -> Timestamp {
        self.clock.simulated.map_or_else(Timestamp::now, |elapsed| {
            VIRTUAL_START.checked_add(elapsed).unwrap_or(Timestamp::MAX)
        })
    }
}
