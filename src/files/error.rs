//! What went wrong with a file, and where.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::text::printable;

/// A file could not be used. The message is complete, and safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not be opened or read.
    #[error("cannot read {}: {cause}", place(path, None))]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It could not be written. If it is a regular file, it is as it was.
    #[error("cannot write {}: {cause}", place(path, None))]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Its content is wrong, ambiguous or too large.
    #[error("{}: {}", place(path, *line), printable(cause))]
    Invalid {
        /// The file.
        path: PathBuf,
        /// Counted from 1. `None` if the fault is not on one line.
        line: Option<usize>,
        /// What is wrong.
        cause: String,
    },
}

impl Error {
    /// Whether a file that was to be read does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Read { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

fn place(path: &Path, line: Option<usize>) -> String {
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    format!("{}{line}", printable(&path.to_string_lossy()))
}

/// What a parser objects to, before it is known which file the bytes came from.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: Option<usize>,
    pub cause: String,
}

impl Fault {
    pub fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    pub fn whole(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    pub fn in_file(self, path: &Path) -> Error {
        Error::Invalid { path: path.to_owned(), line: self.line, cause: self.cause }
    }
}

/// A piece of a file in quotes, short enough for a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("'{}...'", printable(&text[..end])),
        None => format!("'{}'", printable(text)),
    }
}
