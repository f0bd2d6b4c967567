//! Directed routes, which need neither LIDs nor a subnet manager.

use std::fmt;
use std::str::FromStr;

use crate::model::PortNumber;

const MAX_HOPS: usize = 63;

/// The ports by which a packet leaves each node, starting with the local one. Written `0,1,9`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    hops: u8,
    exits: [u8; MAX_HOPS],
}

/// Why text could not be parsed as a [`Route`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    #[error("a directed route starts with 0, the local node, as in 0,1,9")]
    NoOrigin,
    #[error("each step of a directed route is a port from 1 to 254, as in 0,1,9")]
    BadPort,
    #[error("a directed route has at most {MAX_HOPS} hops")]
    TooLong,
}

impl Route {
    /// The route to the local node.
    pub const LOCAL: Self = Self { hops: 0, exits: [0; MAX_HOPS] };

    /// This route and one hop more. `None` past the 63 hops that a packet has room for.
    pub fn then(mut self, exit: PortNumber) -> Option<Self> {
        *self.exits.get_mut(usize::from(self.hops))? = exit.0;
        self.hops += 1;
        Some(self)
    }

    /// The exit ports, one for each hop.
    pub fn ports(&self) -> &[u8] {
        &self.exits[..self.hops.into()]
    }
}

impl FromStr for Route {
    type Err = RouteError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut steps = text.split(',').map(|step| step.trim().parse::<u8>().ok());
        if steps.next() != Some(Some(0)) {
            return Err(RouteError::NoOrigin);
        }
        steps.try_fold(Self::LOCAL, |route, step| {
            let exit = step.filter(|exit| (1..=PortNumber::MAX.0).contains(exit));
            route.then(PortNumber(exit.ok_or(RouteError::BadPort)?)).ok_or(RouteError::TooLong)
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.ports().iter().try_for_each(|exit| write!(f, ",{exit}"))
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Route({self})")
    }
}
