//! The library's one error type.

use std::fmt;

use crate::sweep;
use crate::transport::PortError;

/// Why there is no result. It prints the cause and, where there is one, the remedy.
///
/// A port that cannot be read is no error: it makes a [`Report`](crate::Report) incomplete.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No local port could be opened, or it has no link, or it does not answer.
    LocalPort,
    /// [`Settings::only`](crate::Settings::only) names nothing in the subnet.
    UnknownTarget,
    /// A setting or a limit makes no sense.
    Invalid,
    /// A file could not be read, understood or written.
    File,
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, message: cause.to_string() }
    }

    pub(super) fn opening(cause: PortError) -> Self {
        Self::new(ErrorKind::LocalPort, cause)
    }

    pub(super) fn scanning(cause: sweep::Error) -> Self {
        match cause {
            sweep::Error::UnknownTarget(_) => Self::new(ErrorKind::UnknownTarget, cause),
            _ => Self::new(ErrorKind::LocalPort, cause),
        }
    }

    pub(super) fn filing(cause: crate::files::Error) -> Self {
        Self::new(ErrorKind::File, format_args!("{:#}", anyhow::Error::from(cause)))
    }
}
