//! The commands, their help, and the step from arguments to one of them.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::flags::{PolicyFlags, ReportFlags};
use super::tips::with_tip;
use super::{check, console, doctor, host, link, saved, scan, serve, watch};

pub const BAD_FLAG: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  ibsweep --demo                         try it without InfiniBand
  ibsweep --interval 60                  which links are taking errors now?
  ibsweep --since s.json --save s.json   what is new since the last run?
  ibsweep --only leaf02:33 -k            recheck one cable, then clear it

Exit status: 0 clean, 1 findings, 2 no scan, 3 incomplete.
Every flag, in full: 'ibsweep help COMMAND', 'man ibsweep'.";

/// Scans a whole InfiniBand subnet for errors and says which cable is bad
///
/// ibsweep discovers the subnet, reads the counters of every port, and lists what is wrong, worst
/// first: both ends of the cable, the evidence, the likely cause and the next step. It changes
/// nothing unless -k or -K is given. Under the name ibqueryerrors it behaves like that program.
#[derive(Parser)]
#[command(name = "ibsweep", version, after_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(max_term_width = 100)]
struct Line {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    scan: scan::Args,
}

#[derive(Subcommand)]
pub enum Command {
    /// Scan the subnet once and report (the default)
    #[command(after_help = EXAMPLES)]
    Scan(Box<scan::Args>),
    /// Report on a saved scan; needs no fabric
    Show(Box<saved::ShowArgs>),
    /// Report what changed between two saved scans
    Diff(Box<saved::DiffArgs>),
    /// Say whether this host is fit for jobs, for Slurm
    Check(check::Args),
    /// Print the work order for one cable
    Link(Box<link::Args>),
    /// Watch the subnet live in the terminal
    Watch(Box<watch::Args>),
    /// Serve Prometheus metrics and the HTML report
    Serve(Box<serve::Args>),
    /// Show the rates of this machine's own RDMA ports
    Host(Box<host::Args>),
    /// List the local ports, and say why a scan cannot start
    Doctor(doctor::Args),
    /// Print the completions for a shell
    #[command(after_help = "Example:\n  source <(ibsweep completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a directory
    #[command(hide = true)]
    Man { directory: PathBuf },
}

impl Command {
    /// For a command that writes one report: its flags, those of its policy, and `--details`.
    pub fn report(&self) -> Option<(&ReportFlags, &PolicyFlags, bool)> {
        let view = match self {
            Self::Scan(args) => return Some((&args.report, &args.policy, args.fabric.details)),
            Self::Show(args) => &args.view,
            Self::Diff(args) => &args.view,
            _ => return None,
        };
        Some((&view.report, &view.policy, view.details))
    }
}

/// Keeps `--help` to one line for each flag. `ibsweep help` and the man pages have the rest.
pub fn with_short_help(command: clap::Command) -> clap::Command {
    let help = Arg::new("help").short('h').long("help").action(ArgAction::HelpShort).global(true);
    command.disable_help_flag(true).arg(help.help("Print help").help_heading(None))
}

/// `--help` leaves these out, so that it fits two screens. `ibsweep help` has them.
const RARE_FLAGS: [&str; 15] = [
    "rediscover",
    "metrics",
    "router",
    "Direct",
    "load-cache",
    "suppress-common",
    "data",
    "errors",
    "verbose",
    "m_key",
    "pkey-idx",
    "trace",
    "config",
    "outstanding_smps",
    "skip-sl",
];

pub fn native_command() -> clap::Command {
    let unless_rare = |flag: Arg| {
        let is_rare = flag.get_long().is_some_and(|name| RARE_FLAGS.contains(&name));
        flag.hide_short_help(is_rare)
    };
    // So that `--interval -1` is a bad value, not an unknown flag.
    let adjust =
        |command: clap::Command| command.allow_negative_numbers(true).mut_args(unless_rare);
    with_short_help(adjust(Line::command()).mut_subcommands(adjust))
}

/// Reads the arguments, the program's name first. `Err` means that the user has been answered.
pub fn parse(arguments: &[OsString]) -> Result<Command, ExitCode> {
    parse_native(arguments).map_err(with_tip).map_err(|error| {
        if error.use_stderr() {
            console::say_bare(error.render());
            return BAD_FLAG.into();
        }
        match error.print().and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => BAD_FLAG.into(),
            _ => ExitCode::SUCCESS,
        }
    })
}

fn parse_native(arguments: &[OsString]) -> Result<Command, clap::Error> {
    let matches = native_command().try_get_matches_from(arguments).or_else(|error| {
        // Flags may stand before the command too, as in `ibsweep --demo watch`.
        let is_late = |error: &clap::Error| {
            error.kind() == ErrorKind::ArgumentConflict
                && error.get(ContextKind::InvalidSubcommand).is_some()
        };
        // The same word may be a flag's value, so clap is asked where the command begins.
        let ends_with_command = |&place: &usize| {
            native_command()
                .try_get_matches_from(&arguments[..=place])
                .is_err_and(|it| is_late(&it))
        };
        let place = is_late(&error).then(|| (2..arguments.len()).find(ends_with_command));
        let mut arguments = arguments.to_vec();
        arguments[1..=place.flatten().ok_or(error)?].rotate_right(1);
        native_command().try_get_matches_from(arguments)
    })?;
    let line = Line::from_arg_matches(&matches)?;
    Ok(line.command.unwrap_or_else(|| Command::Scan(line.scan.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_each_command_are_consistent() {
        native_command().debug_assert();
    }
}
