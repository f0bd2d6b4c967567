//! A request on its way through the engine, and the ways in which it can end.

use std::time::{Duration, Instant};

use crate::transport::Address;
use crate::wire::{MKey, Query, SmpAttribute};

/// The caller's number for a node, small and dense. Requests with the same key share that node's limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeKey(pub usize);

/// SMPs travel on VL15, which has no flow control, so they have a small window of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrafficClass {
    Smp,
    General,
}

/// How hard to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryPolicy {
    /// The prompt tries, then the patient one.
    Full,
    /// The prompt tries only, for a caller that has something better to do than wait.
    Brief,
    /// The patient try only, for a node whose response time is unknown.
    Patient,
    /// The patient try only, for a request that was first sent at `since` and has had `tries` tries already.
    Remaining { since: Instant, tries: u8 },
    /// One try, for a Set, which may have been carried out although no reply came.
    Once,
    /// One try that lasts this long, for a slow request such as a table query, which a resend would start
    /// again.
    Wait(Duration),
}

#[derive(Debug)]
pub struct Request<T> {
    pub query: Query,
    pub address: Address,
    /// `None` if it is not yet known who will answer.
    pub node: Option<NodeKey>,
    pub retry: RetryPolicy,
    /// The destination port's own key for this management class, which overrides the key for the whole
    /// subnet.
    pub key: Option<MKey>,
    pub tag: T,
}

/// A request that has been answered or given up.
#[derive(Debug)]
pub struct Finished<T> {
    pub tag: T,
    /// The round trip of the try that was answered. Zero after a failure.
    pub round_trip: Duration,
}

/// Why a request was given up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("no reply after {}", if *tries == 1 { "1 try".to_owned() } else { format!("{tries} tries") })]
    Silent { tries: u8, since: Instant },
    #[error("the agent kept answering that it was busy")]
    Busy,
    #[error("the reply was malformed")]
    Malformed,
    #[error("the request could not be sent: {0}")]
    Unsent(String),
}

pub(super) struct Pending<T> {
    pub request: Request<T>,
    /// When it was first sent.
    pub since: Option<Instant>,
    pub tries: u8,
    /// How many times the kernel may resend the current datagram.
    pub resends: u8,
    pub prompt_timeouts: u8,
    pub backoffs: u8,
    /// Whether its current or next try is the patient one.
    pub patient: bool,
    /// Whether this NodeInfo request has been moved from the SMP window to the window for silent nodes,
    /// because its destination is probably dead and waiting for it would hold up other SMPs.
    pub is_silent: bool,
}

impl<T> Pending<T> {
    pub fn new(request: Request<T>) -> Self {
        let (since, tries) = match request.retry {
            RetryPolicy::Remaining { since, tries } => (Some(since), tries),
            _ => (None, 0),
        };
        Self {
            patient: since.is_some()
                || matches!(request.retry, RetryPolicy::Patient | RetryPolicy::Wait(_)),
            request,
            since,
            tries,
            resends: 0,
            prompt_timeouts: 0,
            backoffs: 0,
            is_silent: false,
        }
    }

    pub fn asks_identity(&self) -> bool {
        use SmpAttribute::NodeInfo;
        matches!(self.request.query, Query::Directed(_, NodeInfo) | Query::LidRouted(NodeInfo))
    }

    /// The index of the window that the request counts against: that of its traffic class, or 2 for silent
    /// nodes.
    pub fn window(&self) -> usize {
        if self.is_silent { 2 } else { self.class() as usize }
    }

    pub fn class(&self) -> TrafficClass {
        if self.request.query.class().is_smp() { TrafficClass::Smp } else { TrafficClass::General }
    }
}
