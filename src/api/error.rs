//! The library's one error type.

use std::error::Error as StdError;
use std::fmt;
use std::panic::AssertUnwindSafe;

use crate::sweep;
use crate::transport::PortError;

/// Why there is no result. It prints the cause and, where there is one, the remedy.
///
/// A port that cannot be read is no error: it makes a [`Report`](crate::Report) incomplete.
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// Asserting unwind safety is sound, because the source is never changed after it is set.
    source: AssertUnwindSafe<Option<Box<dyn StdError + Send + Sync>>>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", &self.kind).field("message", &self.message).finish()
    }
}

impl StdError for Error {
    /// For a file that could not be read or written, this is the [`std::io::Error`].
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.source.as_deref()?)
    }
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
        Self { kind, message: cause.to_string(), source: AssertUnwindSafe(None) }
    }

    fn caused_by(self, source: impl StdError + Send + Sync + 'static) -> Self {
        Self { source: AssertUnwindSafe(Some(Box::new(source))), ..self }
    }

    pub(super) fn opening(cause: PortError) -> Self {
        Self::new(ErrorKind::LocalPort, &cause).caused_by(cause)
    }

    pub(super) fn scanning(cause: sweep::Error) -> Self {
        match cause {
            sweep::Error::UnknownTarget(_) => Self::new(ErrorKind::UnknownTarget, cause),
            _ => Self::new(ErrorKind::LocalPort, cause),
        }
    }

    pub(super) fn filing(cause: crate::files::Error) -> Self {
        use crate::files::Error::{Invalid, Read, Write};
        let error = Self::new(ErrorKind::File, &cause);
        match cause {
            Read { cause, .. } | Write { cause, .. } => error.caused_by(cause),
            Invalid { .. } => error,
        }
    }
}
