//! The errors that prevent a scan altogether. Any lesser failure is a [`Problem`](crate::model::Problem) in
//! the scan.

use crate::model::PortNumber;
use crate::transport::PortError;
use crate::wire::Route;

/// Why there is no scan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is no local port to scan from")]
    NoLocalPort,
    /// The cause, and on a second line the remedy.
    #[error("{0}")]
    LocalPort(String),
    #[error(
        "the directed route {0} does not leave by the local port\nRoutes from here start with 0,{1}."
    )]
    WrongExit(Route, PortNumber),
    #[error("no node answers at the directed route {0}: {1}")]
    DeadRoute(Route, String),
    #[error("a directed route can be followed only on a live subnet; use --only")]
    RouteWithoutFabric,
    /// What was asked for, and a hint.
    #[error("{0}")]
    UnknownTarget(String),
}

impl From<PortError> for Error {
    fn from(error: PortError) -> Self {
        Self::LocalPort(error.to_string())
    }
}
