//! The command line. Flags are resolved once, before any MAD is sent, and each command has a file.

mod command;
mod console;
mod doctor;
mod flags;
mod host;
mod manual;
mod output;
mod paths;
mod personality;
mod progress;
mod rounds;
mod saved;
mod scan;
mod serve;
mod settings;
mod signals;
mod tips;
mod watch;

use std::process::ExitCode;

use command::Command;
use personality::Personality;

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments.first().map_or(Personality::Native, |path| Personality::of_program(path));
    let command = match command::parse(arguments, name) {
        Ok(command) => command,
        Err(status) => return status,
    };
    let personality = command.report().map_or(name, |report| name.with_format(report.format));
    // These pass no verdict, so a reader that leaves early has had all that it wanted.
    let only_prints = matches!(command, Command::Host(_) | Command::Completions { .. });
    run(command, personality).unwrap_or_else(|error| {
        if !console::is_broken_pipe(&error) {
            console::say_bare(format_args!("{}: {error:#}", name.program()));
        } else if only_prints {
            return ExitCode::SUCCESS;
        }
        personality.failure().into()
    })
}

fn run(command: Command, personality: Personality) -> anyhow::Result<ExitCode> {
    match command {
        Command::Scan(args) => scan::run(&args, personality),
        Command::Show(args) => saved::show(&args, personality),
        Command::Diff(args) => saved::diff(&args, personality),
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
