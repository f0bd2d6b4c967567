//! The command line. Flags are resolved once, before any MAD is sent, and each command has a file.

mod cables;
mod check;
mod clearing;
pub(crate) mod command;
pub(crate) mod console;
pub(crate) mod dialect;
mod doctor;
mod drain;
pub(crate) mod flags;
mod history;
mod host;
mod link;
mod live;
mod manual;
mod output;
mod path;
mod progress;
mod repair;
mod rounds;
mod saved;
pub(crate) mod scan;
mod serve;
mod settings;
mod signals;
pub(crate) mod site;
mod tips;
mod watch;

use std::process::ExitCode;

use command::Command;
use dialect::Dialect;

pub fn run(command: Command, dialect: &dyn Dialect) -> anyhow::Result<ExitCode> {
    match command {
        Command::Scan(args) => scan::run(&args, dialect),
        Command::Show(args) => saved::show(&args, dialect),
        Command::Diff(args) => saved::diff(&args, dialect),
        Command::Check(args) => Ok(check::run(&args)),
        Command::History(args) => history::run(&args),
        Command::Cables(args) => cables::run(&args),
        Command::Repair(args) => repair::run(&args),
        Command::Path(args) => path::run(&args),
        Command::Drain(args) => drain::run(&args),
        Command::Link(args) => link::run(&args),
        Command::Watch(args) => watch::run(*args, command::reread_rounds),
        Command::Serve(args) => serve::run(*args, command::reread_rounds),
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
