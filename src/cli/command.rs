//! The commands, their help, and the step from arguments to one of them.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::flags::{PolicyFlags, ReportFlags};
use super::rounds::RoundFlags;
use super::tips::with_tip;
use super::{
    cables, check, console, doctor, drain, history, host, link, path, repair, saved, scan, serve,
    site, watch,
};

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
    /// Report on the store or a saved scan; needs no fabric
    Show(Box<saved::ShowArgs>),
    /// List what happened, such as during last night's job
    History(history::Args),
    /// List the worst cables of the month, with their trends
    Cables(cables::Args),
    /// Report what changed between two saved scans
    Diff(Box<saved::DiffArgs>),
    /// Say whether this host is fit for jobs, for Slurm
    Check(check::Args),
    /// Drain the unfit hosts in Slurm, and resume them once they are fit
    Drain(drain::Args),
    /// Print the work order for one cable
    Link(Box<link::Args>),
    /// Show the links between two nodes, with their findings
    Path(Box<path::Args>),
    /// Record work on a cable, so that the advice gives the next step
    Repair(repair::Args),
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
const RARE_FLAGS: [&str; 20] = [
    "no-site",
    "no-state",
    "port-guid",
    "report-port",
    "debug",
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

/// Of a command that has many flags, `-h` shows only these, so that it fits one screen.
const FIRST_FLAGS: [&str; 10] =
    ["only", "hosts", "demo", "phy", "interval", "expect", "format", "listen", "scan", "all"];
const MANY_FLAGS: usize = 12;

/// The same command, with the help of `-h`.
fn for_newcomers(command: clap::Command) -> clap::Command {
    if command.get_arguments().count() <= MANY_FLAGS {
        return command;
    }
    let command = command.mut_args(|flag| {
        let is_shown = flag.get_long().is_none_or(|name| FIRST_FLAGS.contains(&name));
        flag.hide_short_help(!is_shown).help_heading(None)
    });
    let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let after = after.lines().filter(|line| !line.starts_with("Every flag"));
    command.after_help(Vec::from_iter(after.chain(["More flags: --help."])).join("\n"))
}

pub fn native_command() -> clap::Command {
    let unless_rare = |flag: Arg| {
        let is_rare = flag.get_long().is_some_and(|name| RARE_FLAGS.contains(&name));
        flag.hide_short_help(is_rare)
    };
    // So that `--interval -1` is a bad value, not an unknown flag.
    let adjust =
        |command: clap::Command| command.allow_negative_numbers(true).mut_args(unless_rare);
    with_short_help(adjust(Line::command()).mut_subcommands(adjust).args(site::flags()))
}

/// The arguments, with the site's settings added.
struct Resolved {
    command: Command,
    site: Option<PathBuf>,
    /// With `-d`, where each setting came from.
    origins: Vec<String>,
}

/// Reads the arguments, the program's name first. `Err` means that the user has been answered.
pub fn parse(arguments: &[OsString]) -> Result<Command, ExitCode> {
    let error = match resolve(arguments) {
        Ok(Resolved { command, origins, .. }) => {
            origins.iter().for_each(console::say);
            return Ok(command);
        }
        Err(error) => error.downcast().map(with_tip),
    };
    match error {
        Err(of_site) => console::say(format_args!("{of_site:#}")),
        Ok(error) if error.use_stderr() => console::say_bare(error.render()),
        Ok(help) => {
            match brief(arguments).unwrap_or(help).print().and_then(|()| io::stdout().flush()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {}
                _ => return Err(ExitCode::SUCCESS),
            }
        }
    }
    Err(BAD_FLAG.into())
}

/// The answer to `-h`, if that was given.
fn brief(arguments: &[OsString]) -> Option<clap::Error> {
    arguments.iter().find(|it| *it == "-h")?;
    let command = for_newcomers(native_command()).mut_subcommands(for_newcomers);
    command.try_get_matches_from(arguments).err().filter(|it| it.kind() == ErrorKind::DisplayHelp)
}

/// The flags of `watch` or `serve` as the site file has them now, and that file.
pub fn reread_rounds() -> anyhow::Result<(RoundFlags, Option<PathBuf>)> {
    let Resolved { command, site, .. } = resolve(&Vec::from_iter(std::env::args_os()))?;
    match command {
        Command::Watch(args) => Ok((args.rounds, site)),
        Command::Serve(args) => Ok((args.rounds, site)),
        _ => anyhow::bail!("this command has no rounds"),
    }
}

fn resolve(arguments: &[OsString]) -> anyhow::Result<Resolved> {
    let (arguments, outcome) = command_first(arguments);
    let is_lacking = |error: &clap::Error| error.kind() == ErrorKind::MissingRequiredArgument;
    // The site file may give what is lacking.
    let given = outcome.or_else(|error| match is_lacking(&error) {
        true => native_command().ignore_errors(true).try_get_matches_from(&arguments),
        false => Err(error),
    })?;
    let (name, own) = given.subcommand().unwrap_or(("scan", &given));
    if name == "check" {
        check::start_watchdog();
    }
    let applied = match name {
        "completions" | "man" => Vec::new(),
        _ => site::apply(&native_command(), name, own)?,
    };
    let (start, rest) =
        arguments.split_at(arguments.len().min(1 + usize::from(given.subcommand().is_some())));
    let matches_without = |left_out: Option<usize>| {
        let settings = applied.iter().enumerate().filter(|it| Some(it.0) != left_out);
        native_command().try_get_matches_from(
            start.iter().chain(settings.flat_map(|it| &it.1.flags)).chain(rest),
        )
    };
    // A setting that is of use only beside another flag is passed over where that is not given.
    let matches = matches_without(None).or_else(|error| {
        let others = (0..applied.len()).filter(|_| is_lacking(&error));
        others.map(|index| matches_without(Some(index))).find(Result::is_ok).unwrap_or(Err(error))
    })?;
    let is_debugging = own.try_get_one::<u8>("debug").is_ok_and(|count| count > Some(&0));
    let line = Line::from_arg_matches(&matches)?;
    Ok(Resolved {
        command: line.command.unwrap_or_else(|| Command::Scan(line.scan.into())),
        site: site::path(own),
        origins: applied.into_iter().filter(|_| is_debugging).map(|it| it.origin).collect(),
    })
}

/// Flags may stand before the command too, as in `ibsweep --demo watch`. This gives the arguments
/// with the command first, and what clap makes of them.
fn command_first(arguments: &[OsString]) -> (Vec<OsString>, Result<ArgMatches, clap::Error>) {
    let (mut arguments, parse) =
        (arguments.to_vec(), |it: &[OsString]| native_command().try_get_matches_from(it));
    let is_late = |error: &clap::Error| {
        error.kind() == ErrorKind::ArgumentConflict
            && error.get(ContextKind::InvalidSubcommand).is_some()
    };
    let outcome = parse(&arguments);
    // The same word may be a flag's value, so clap is asked where the command begins.
    let ends_with_command =
        |&place: &usize| parse(&arguments[..=place]).is_err_and(|it| is_late(&it));
    let mut places = (2..arguments.len()).filter(|_| outcome.as_ref().is_err_and(is_late));
    let Some(place) = places.find(ends_with_command) else { return (arguments, outcome) };
    arguments[1..=place].rotate_right(1);
    let outcome = parse(&arguments);
    (arguments, outcome)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_each_command_are_consistent() {
        native_command().debug_assert();
    }
}
