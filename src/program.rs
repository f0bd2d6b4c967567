//! The program: the command line under its own name, or under that of `ibqueryerrors`.

use std::process::ExitCode;

use crate::cli::command::{self, Command};
use crate::cli::dialect::{Dialect, Native};
use crate::cli::{self, console};
use crate::compat;

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let borrowed_name = compat::program_name(&arguments);
    let parse = if borrowed_name.is_some() { compat::parse_arguments } else { command::parse };
    let command = match parse(&arguments) {
        Ok(command) => command,
        Err(status) => return status,
    };
    let stand_in = compat::Ibqueryerrors::wanted_by(&command, borrowed_name.is_some());
    let dialect = stand_in.as_ref().map_or(&Native as &dyn Dialect, |it| it);
    // These pass no verdict, so a reader that leaves early has had all that it wanted.
    let only_prints = matches!(command, Command::Host(_) | Command::Completions { .. });
    cli::run(command, dialect).unwrap_or_else(|error| {
        if !console::is_broken_pipe(&error) {
            console::say_bare(format_args!("{}: {error:#}", borrowed_name.unwrap_or("ibsweep")));
        } else if only_prints {
            return ExitCode::SUCCESS;
        }
        dialect.status(None).into()
    })
}
