//! The command line. Flags are resolved once, before any MAD is sent, and each command has a file.

mod check;
pub(crate) mod clearing;
pub(crate) mod command;
pub(crate) mod console;
pub(crate) mod dialect;
mod doctor;
pub(crate) mod flags;
mod host;
mod link;
mod manual;
pub(crate) mod output;
mod progress;
mod rounds;
mod saved;
pub(crate) mod scan;
mod serve;
pub(crate) mod settings;
mod signals;
mod tips;
mod watch;

use std::process::ExitCode;

use crate::compat;
use command::Command;
use dialect::{Dialect, Native};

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
    run(command, dialect).unwrap_or_else(|error| {
        if !console::is_broken_pipe(&error) {
            console::say_bare(format_args!("{}: {error:#}", borrowed_name.unwrap_or("ibsweep")));
        } else if only_prints {
            return ExitCode::SUCCESS;
        }
        dialect.status(None).into()
    })
}

fn run(command: Command, dialect: &dyn Dialect) -> anyhow::Result<ExitCode> {
    match command {
        Command::Scan(args) => scan::run(&args, dialect),
        Command::Show(args) => saved::show(&args, dialect),
        Command::Diff(args) => saved::diff(&args, dialect),
        Command::Check(args) => Ok(check::run(&args)),
        Command::Link(args) => link::run(&args),
        Command::Watch(args) => watch::run(*args),
        Command::Serve(args) => serve::run(*args),
        Command::Host(args) => host::run(*args),
        Command::Doctor(args) => doctor::run(args),
        Command::Completions { shell } => {
            manual::print_completions(shell).map(|()| ExitCode::SUCCESS)
        }
        Command::Man { directory } => {
            manual::write_man_pages(&directory).map(|()| ExitCode::SUCCESS)
        }
    }
}
