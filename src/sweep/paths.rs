//! Asks the subnet administrator (SA) for the service level to each LID, and checks that the SA is alive.
//!
//! Every sweep asks the SA for ClassPortInfo, which is cheap for it. The table of path records is expensive,
//! and a live SA may drop the query on purpose, so the table is fetched once and reused until the next
//! discovery.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tracing::debug;

use super::Options;
use super::driver::{Response, attribute};
use super::origin::Origin;
use crate::engine::{Failure, Request, RetryPolicy};
use crate::model::units::span;
use crate::model::{Lid, Manager};
use crate::transport::Address;
use crate::wire::{Query, Status, path_service_levels};

/// How long to wait for the path table, as a multiple of the timeout.
const TABLE_TIMEOUTS: u32 = 20;
/// Linux sends a lost segment of a table again only after 2 s, however short the timeout is.
const SHORTEST_TABLE_WAIT: Duration = Duration::from_secs(5);
/// How long to wait before asking again for a table that the SA did not give. The wait starts at the first
/// value and doubles up to the second.
const RESTS: [Duration; 2] = [Duration::from_mins(5), Duration::from_hours(1)];

/// The questions for the subnet administrator, in the order in which they are asked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    ClassPortInfo,
    Table,
}

/// What is known of one subnet's paths. It is kept from sweep to sweep.
#[derive(Default)]
pub struct Paths {
    /// The service level for each LID, except for the LIDs that have the usual level 0.
    levels: FxHashMap<Lid, u8>,
    pub manager: Manager,
    pub warning: Option<String>,
    has_table: bool,
    /// After a failed query for the table: when it may be sent again, and the length of that wait.
    rest: Option<(Instant, Duration)>,
    /// The request that is due or outstanding. `None` once there are no more.
    step: Option<Step>,
    is_asked: bool,
    wants_table: bool,
}

impl Paths {
    /// Begins a sweep. After a discovery there may be new LIDs, so the table is then fetched anew.
    pub fn begin(&mut self, origin: &Origin, options: &Options, is_discovery: bool, now: Instant) {
        let may_ask = origin.manager().is_some() && origin.obstacle().is_none() && !options.skip_sl;
        let is_resting = self.rest.is_some_and(|(until, _)| now < until);
        self.wants_table = may_ask && !is_resting && (is_discovery || !self.has_table);
        (self.step, self.is_asked) = (may_ask.then_some(Step::ClassPortInfo), false);
        if !may_ask {
            self.manager = match origin.manager() {
                None => Manager::Missing,
                Some(_) if options.skip_sl => Manager::NotAsked,
                Some(_) => Manager::Answers,
            };
            self.warning = None;
        }
    }

    /// Whether a request to the SA is due or outstanding, and so counts against the limit of the manager's
    /// node. Counter reads wait meanwhile, since the reply may change their service levels.
    pub fn is_asking(&self) -> bool {
        self.step.is_some()
    }

    /// The next request, if one is due.
    pub fn poll_request<T>(
        &mut self,
        origin: &Origin,
        options: &Options,
        tag: T,
    ) -> Option<Request<T>> {
        let step = self.step.filter(|_| !std::mem::replace(&mut self.is_asked, true))?;
        let table =
            Query::PathTable { prefix: origin.port.gid_prefix, port: origin.node.port_guid };
        let (query, retry) = match (step, self.manager) {
            (Step::ClassPortInfo, _) => (Query::SaClassPortInfo, RetryPolicy::Patient),
            // The SA did not answer ClassPortInfo, so it is probably dead, and the scan should not wait long
            // for it.
            (Step::Table, Manager::Missing) => (table, RetryPolicy::Wait(options.timeout)),
            (Step::Table, _) => (table, RetryPolicy::Wait(table_wait(options))),
        };
        let address = Address::general_agent(origin.manager()?, origin.port.sm_sl);
        Some(Request { query, address, node: None, retry, key: None, tag })
    }

    pub fn handle(&mut self, response: &Response, options: &Options, now: Instant) {
        let is_silent = matches!(response, Err(Failure::Silent { .. } | Failure::Unsent(_)));
        self.is_asked = false;
        if self.step.take() == Some(Step::Table) {
            return self.take_table(response, is_silent, options, now);
        }
        // If no manager runs at that LID, the kernel of that host answers the request with "unsupported".
        let is_silent =
            is_silent || matches!(response, Ok(reply) if reply.status == Status::UNSUPPORTED);
        debug!(is_silent, "asked the subnet administrator for a sign of life");
        if is_silent || self.manager == Manager::Missing {
            // The manager has stopped or come back, so the path table may have changed.
            self.manager = if is_silent { Manager::Missing } else { Manager::Answers };
            (self.rest, self.wants_table) = (None, true);
        }
        self.step = self.wants_table.then_some(Step::Table);
    }

    fn take_table(
        &mut self,
        response: &Response,
        is_silent: bool,
        options: &Options,
        now: Instant,
    ) {
        let levels: Result<_, String> = attribute(response).and_then(|message| {
            Ok(path_service_levels(message)?.filter(|&(_, level)| level != 0).collect())
        });
        (self.wants_table, self.has_table) = (false, levels.is_ok());
        debug!(
            cause = levels.as_ref().err(),
            has_table = self.has_table,
            "asked for the path table"
        );
        let used =
            if self.levels.is_empty() { "SL 0 is used" } else { "the last known SLs are used" };
        let cause = match levels {
            Ok(levels) => return *self = Self { levels, has_table: true, ..Self::default() },
            Err(_) if is_silent && self.manager == Manager::Missing => {
                return self.warning =
                    Some(format!("the subnet manager does not answer, so {used}"));
            }
            Err(_) if is_silent => format!("no reply in {}", span(table_wait(options))),
            Err(cause) => cause,
        };
        self.manager = if is_silent { Manager::IgnoresPaths } else { Manager::Answers };
        self.warning = Some(format!(
            "the subnet manager is running but gave no path records ({cause}), so {used}; check sa_key in ibdiag.conf, or give --skip-sl"
        ));
        let rest = self.rest.map_or(RESTS[0], |(_, last)| (last * 2).min(RESTS[1]));
        self.rest = Some((now + rest, rest));
    }

    pub fn has_levels(&self) -> bool {
        !self.levels.is_empty()
    }

    pub fn service_level(&self, lid: Lid) -> u8 {
        self.levels.get(&lid).copied().unwrap_or(0)
    }
}

fn table_wait(options: &Options) -> Duration {
    (options.timeout * TABLE_TIMEOUTS).max(SHORTEST_TABLE_WAIT)
}
