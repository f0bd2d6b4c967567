//! Messages on stderr, and what the terminal can take. Nothing here panics on a closed stream.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use tracing::Level;
use tracing_subscriber::fmt::time::uptime;

use crate::files;
use crate::model::text::printable;
use crate::report::table;

/// How many lines of a list are shown before the rest are only counted.
const FOLD_AFTER: usize = 10;

/// Writes a message to stderr, after the program's name.
pub fn say(message: impl Display) {
    say_bare(format_args!("ibsweep: {message}"));
}

pub fn warn(message: &str) {
    say(format_args!("warning: {message}"));
}

/// Writes to stderr without the program's name. Only the line breaks of `message` reach the terminal as controls.
pub fn say_bare(message: impl Display) {
    let text: String = message.to_string().lines().map(|line| printable(line) + "\n").collect();
    // If stderr is gone there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a heading and its list. Unless `whole`, a long list is cut short.
pub fn say_list(heading: impl Display, mut lines: impl Iterator<Item = String>, whole: bool) {
    let mut text = heading.to_string();
    for line in lines.by_ref().take(if whole { usize::MAX } else { FOLD_AFTER }) {
        text.extend(["\n  ", &printable(&line)]);
    }
    if let hidden @ 1.. = lines.count() {
        text += &format!("\n  ... and {hidden} more (-e lists them all)");
    }
    say(text);
}

/// Logs what the engine and the sweep do on stderr, if `-d` was given at least twice.
pub fn start_logging(debug: u8) {
    let level = match debug {
        0 | 1 => return,
        2 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let log = tracing_subscriber::fmt().with_max_level(level).with_writer(io::stderr);
    // This fails only if there is a logger already.
    let _ = log.with_timer(uptime()).log_internal_errors(false).try_init();
}

/// Whether stdout is a terminal that takes colour, and the user has not set `NO_COLOR`.
pub fn wants_colour() -> bool {
    is_capable(&io::stdout()) && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether a stream is a terminal that understands escapes.
pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The columns of the terminal, if stdout is one.
pub fn width() -> Option<u16> {
    let size = io::stdout().is_terminal().then(ratatui::crossterm::terminal::size)?;
    size.ok().map(|(columns, _)| columns).filter(|&columns| columns > 0)
}

/// The options of a table on stdout.
pub fn table_options() -> table::Options {
    table::Options { colour: wants_colour(), width: width(), ..Default::default() }
}

/// Writes an answer to stdout. Its status holds even if the reader has left early.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the report"),
    }
}

/// Whether the cause is that the reader of our output has gone, as `head` does.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| match cause.downcast_ref() {
        Some(files::Error::Write { cause, .. }) => Some(cause),
        _ => cause.downcast_ref::<io::Error>(),
    });
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
