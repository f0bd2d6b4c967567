//! The loop between an engine and a transport. It owns the clock, and ends when told to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Options;
use crate::engine::{Config, Engine, EngineState, Failure, Finished, Request, RetryPolicy};
use crate::model::ReadTime;
use crate::transport::{Address, Received, Transport};
use crate::wire::{MKey, Query, Reply, Status};

/// The stop flag is checked at least this often, and progress is reported at most this often.
const HEARTBEAT: Duration = Duration::from_millis(50);

/// The most replies that are handled before more requests are sent. Sending in batches costs fewer wake-ups.
const REPLIES_AT_ONCE: usize = 64;

/// How a request ended.
pub type Response<'a> = Result<Reply<'a>, Failure>;

/// The attribute that one request got, or the reason why it got none.
pub type Answer = Result<Vec<u8>, String>;

/// The attribute in a reply, or the reason why there is none.
pub fn attribute<'a>(response: &Response<'a>) -> Result<&'a [u8], String> {
    match response {
        Ok(Reply { status: Status::Ok, data }) => Ok(data),
        Ok(reply) => Err(reply.status.to_string()),
        Err(failure) => Err(failure.to_string()),
    }
}

/// Why work ended early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("it was interrupted")]
    Interrupted,
    #[error("the deadline passed")]
    Deadline,
    #[error("the local port failed: {0}")]
    Port(String),
}

/// Work that consists of requests. It is over when the engine has none of its requests and `feed` adds none.
pub trait Job {
    type Tag;

    /// Submits what there is room for.
    fn feed(&mut self, engine: &mut Engine<Self::Tag>);

    fn handle(
        &mut self,
        engine: &mut Engine<Self::Tag>,
        time: ReadTime,
        finished: Finished<Self::Tag>,
        response: Response<'_>,
    );

    fn tell_progress(&self) {}

    /// What is wrong with the local port, if the job has found that it cannot go on.
    fn port_failure(&mut self) -> Option<String> {
        None
    }
}

pub struct Driver {
    pub transport: Box<dyn Transport>,
    config: Config,
    engine_state: EngineState,
    stop: Arc<AtomicBool>,
    deadline: Option<Instant>,
    /// Datagrams sent since this was last taken.
    pub requests: u64,
}

impl Driver {
    pub fn new(transport: Box<dyn Transport>, options: &Options, stop: Arc<AtomicBool>) -> Self {
        let Options { timeout, smp_window, keys, deadline, .. } = *options;
        Self {
            deadline: deadline.and_then(|length| transport.now().checked_add(length)),
            transport,
            config: Config { timeout, smp_window, keys },
            engine_state: EngineState::default(),
            stop,
            requests: 0,
        }
    }

    pub fn run<J: Job>(&mut self, job: &mut J) -> Result<(), Halt> {
        let mut engine = Engine::new(self.config, self.engine_state);
        let result = self.drive(&mut engine, job);
        self.engine_state = engine.state();
        job.tell_progress();
        result.map_err(|halt| match halt {
            // The port's present state, such as "down" or "gone", explains a failure better than the errno
            // does.
            Halt::Port(cause) => {
                Halt::Port(self.transport.endpoint().err().map_or(cause, |it| it.line()))
            }
            halt => halt,
        })
    }

    /// Sends one request and waits for its attribute.
    pub fn ask(
        &mut self,
        query: Query,
        address: Address,
        m_key: Option<MKey>,
    ) -> Result<Answer, Halt> {
        // Use the patient try only: quick retries would queue up at a slow node and delay its next replies.
        let request = Request {
            query,
            address,
            node: None,
            retry: RetryPolicy::Patient,
            key: m_key,
            tag: (),
        };
        let mut job = Single { request: Some(request), answer: Err(String::new()), unsent: None };
        self.run(&mut job)?;
        Ok(job.answer)
    }

    /// Lets the transport's clock run until `end`.
    pub fn wait_until(&mut self, end: Option<Instant>) -> Result<(), Halt> {
        loop {
            let now = self.transport.now();
            self.check(now)?;
            if end.is_some_and(|end| now >= end) {
                return Ok(());
            }
            let wait = self.wait_time(now, end);
            self.transport.receive(wait).map_err(|error| Halt::Port(error.to_string()))?;
        }
    }

    fn drive<J: Job>(&mut self, engine: &mut Engine<J::Tag>, job: &mut J) -> Result<(), Halt> {
        let (started, started_at) = (self.transport.now(), self.transport.wall_time());
        let time = |now: Instant| {
            let wall = started_at.checked_add(now - started).unwrap_or(started_at);
            ReadTime { wall, monotonic: Some(now) }
        };
        let (mut now, mut told) = (started, started);
        let mut bytes = Vec::new();
        loop {
            self.check(now)?;
            engine.handle_timeout(now);
            while let Some((finished, failure)) = engine.poll_failure() {
                job.handle(engine, time(now), finished, Err(failure));
            }
            job.port_failure().map_or(Ok(()), |cause| Err(Halt::Port(cause)))?;
            job.feed(engine);
            let all_sent = self.transmit(engine, now);
            if engine.is_idle() {
                return Ok(());
            }
            if now - told >= HEARTBEAT {
                job.tell_progress();
                told = now;
            }
            let mut wait =
                if all_sent { self.wait_time(now, engine.poll_timeout()) } else { Duration::ZERO };
            for _ in 0..REPLIES_AT_ONCE {
                let received = self.receive(std::mem::take(&mut wait), &mut bytes)?;
                now = self.transport.now();
                match received {
                    Some(Received::TimedOut(header)) => engine.handle_timed_out(now, header),
                    Some(Received::Reply(message)) => {
                        if let Some((finished, reply)) = engine.handle_reply(now, message) {
                            job.handle(engine, time(now), finished, Ok(reply));
                        }
                    }
                    None => break,
                }
            }
        }
    }

    /// Receives a message into `copy`. The original borrows the transport, whose clock the caller needs next.
    fn receive<'a>(
        &mut self,
        wait: Duration,
        copy: &'a mut Vec<u8>,
    ) -> Result<Option<Received<'a>>, Halt> {
        let received = self.transport.receive(wait).map_err(|error| Halt::Port(error.to_string()));
        Ok(received?.map(|received| {
            let (Received::Reply(message) | Received::TimedOut(message)) = received;
            message.clone_into(copy);
            match received {
                Received::Reply(_) => Received::Reply(copy),
                Received::TimedOut(_) => Received::TimedOut(copy),
            }
        }))
    }

    /// Returns whether every datagram was accepted.
    fn transmit<T>(&mut self, engine: &mut Engine<T>, now: Instant) -> bool {
        let mut all_sent = true;
        while let Some(datagram) = engine.poll_transmit(now) {
            self.requests += 1;
            if let Err(error) = self.transport.send(&datagram) {
                engine.handle_send_error(&error);
                all_sent = false;
            }
        }
        all_sent
    }

    fn wait_time(&self, now: Instant, wake: Option<Instant>) -> Duration {
        let ends = wake.into_iter().chain(self.deadline);
        ends.map(|end| end.saturating_duration_since(now)).fold(HEARTBEAT, Duration::min)
    }

    fn check(&self, now: Instant) -> Result<(), Halt> {
        if self.stop.load(Ordering::Relaxed) {
            Err(Halt::Interrupted)
        } else if self.deadline.is_some_and(|deadline| now >= deadline) {
            Err(Halt::Deadline)
        } else {
            Ok(())
        }
    }
}

struct Single {
    request: Option<Request<()>>,
    answer: Answer,
    unsent: Option<String>,
}

impl Job for Single {
    type Tag = ();

    fn feed(&mut self, engine: &mut Engine<()>) {
        if let Some(request) = self.request.take() {
            engine.submit(request);
        }
    }

    fn handle(&mut self, _: &mut Engine<()>, _: ReadTime, _: Finished<()>, response: Response) {
        self.answer = attribute(&response).map(<[u8]>::to_vec);
        self.unsent =
            self.answer.clone().err().filter(|_| matches!(response, Err(Failure::Unsent(_))));
    }

    fn port_failure(&mut self) -> Option<String> {
        self.unsent.take()
    }
}
