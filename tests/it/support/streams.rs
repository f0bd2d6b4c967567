//! Places for a program's output where a write fails or blocks.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::path::{Path, PathBuf};

use super::{Program, wait_until};

/// A file on which every write fails for lack of space.
pub fn full_disk() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

/// A pipe whose reader has gone.
pub fn closed_pipe() -> PipeWriter {
    let (reader, mut writer) = io::pipe().unwrap();
    drop(reader);
    // Another test's child holds a copy of the reader between its fork and its exec.
    wait_until("the pipe to close", || writer.write(b".").is_err());
    writer
}

/// Makes a FIFO named `fifo`. A program that writes to it blocks until the test reads it.
pub fn fifo(dir: &Path) -> PathBuf {
    Program::new("mkfifo", &["fifo"]).dir(dir).run().exits(0);
    dir.join("fifo")
}
