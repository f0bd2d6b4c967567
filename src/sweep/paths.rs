//! The service level for each LID, from the subnet administrator.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::driver::{Response, attribute};
use super::origin::Origin;
use crate::engine::{Failure, Request, RetryPolicy};
use crate::model::{Lid, Manager};
use crate::transport::Address;
use crate::wire::{Query, path_service_levels};

#[derive(Debug, Default)]
pub struct Paths {
    /// Leaves out the usual level, 0.
    levels: FxHashMap<Lid, u8>,
    pub warning: Option<String>,
    pub manager: Manager,
}

impl Paths {
    /// The request for the whole table. `None` if there is no one to ask.
    pub fn request<T>(origin: &Origin, now: Instant, tag: T) -> Option<Request<T>> {
        Some(Request {
            query: Query::PathTable { prefix: origin.port.gid_prefix, port: origin.node.port_guid },
            address: Address::general_agent(origin.manager()?, origin.port.sm_sl),
            node: None,
            // A table takes far longer than a round trip, and an early retry would start it anew.
            retry: RetryPolicy::Remaining { since: now, tries: 0 },
            tag,
        })
    }

    /// Level 0 for every LID.
    pub fn unasked(origin: &Origin) -> Self {
        if origin.manager().is_some() {
            return Self::default();
        }
        let warning = "no subnet manager has set up the local port; start one, such as opensm";
        Self { manager: Manager::Missing, warning: Some(warning.into()), ..Self::default() }
    }

    pub fn from_response(response: &Response) -> Self {
        let levels = attribute(response).and_then(|message| {
            Ok(path_service_levels(message)?.filter(|&(_, level)| level != 0).collect())
        });
        match levels {
            Ok(levels) => Self { levels, ..Self::default() },
            Err(cause) => {
                let is_silent = matches!(response, Err(Failure::Silent { .. }));
                let hint = if is_silent { "; is the subnet manager running?" } else { "" };
                let warning = format!(
                    "the subnet administrator gave no path records ({cause}), so SL 0 is used{hint}"
                );
                let manager = if is_silent { Manager::IgnoresPaths } else { Manager::Answers };
                Self { warning: Some(warning), manager, ..Self::default() }
            }
        }
    }

    pub fn service_level(&self, lid: Lid) -> u8 {
        self.levels.get(&lid).copied().unwrap_or(0)
    }
}
