//! The command line of `ibqueryerrors`, which is read as `getopt_long` reads it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, Args, Command, FromArgMatches};

use super::NO_SCAN;
use crate::cli::command::{self, BAD_FLAG, with_short_help};
use crate::cli::{console, scan, site};

const NAME: &str = "ibqueryerrors";
const VERSION: &str = env!("CARGO_PKG_VERSION");

const AFTER_HELP: &str = "\
This is ibsweep under the name ibqueryerrors. Long flags may be abbreviated.
Exit status: 0 clean, 1 errors or incomplete, 2 bad flag, 255 no scan.";

/// The long flags of rdma-core's `ibqueryerrors`, among which an abbreviation is looked up first.
const ORIGINAL_FLAGS: &str = "suppress suppress-common node-name-map port-guid Direct skip-sl \
    report-port threshold-file GNDN data switch ca router details counters clear-errors \
    clear-counts load-cache outstanding_smps config Ca Port timeout m_key pkey-idx errors verbose \
    debug help version";

/// `ibqueryerrors`, if the program was started under that name.
pub fn program_name(arguments: &[OsString]) -> Option<&'static str> {
    Path::new(arguments.first()?).file_name().filter(|name| *name == NAME).map(|_| NAME)
}

fn legacy_command() -> Command {
    let command = scan::Args::augment_args(Command::new(NAME))
        .about("Reports the error counters of every port in an InfiniBand subnet")
        .version(VERSION)
        .args_override_self(true)
        .after_help(AFTER_HELP);
    let mut command = with_short_help(command);
    command.build();
    command
}

/// Reads the arguments, the program's name first. `Err` is the exit status after the help, the
/// version or an error has been printed.
pub fn parse_arguments(arguments: &[OsString]) -> Result<command::Command, ExitCode> {
    let command = legacy_command();
    let args = spell_out(&command, arguments.iter().skip(1).cloned())
        .and_then(|flags| command.try_get_matches_from([NAME.into()].into_iter().chain(flags)))
        .and_then(|matches| scan::Args::from_arg_matches(&matches));
    let mut args = args.map_err(|error| ExitCode::from(answer(&error)))?;
    // The site file is ignored except for its store, which must be told when counters are cleared.
    if args.state.state.is_none() && !args.state.no_state && !args.fabric.demo {
        args.state.state = site::store_directory();
    }
    Ok(command::Command::Scan(args.into()))
}

/// The original prints its help and version on stderr, and treats a bad `-t` as a failed run.
fn answer(error: &clap::Error) -> u8 {
    if error.kind() == ErrorKind::DisplayVersion {
        console::say_bare(format_args!("{NAME} BUILD VERSION: {VERSION} (ibsweep)"));
        return 0;
    }
    console::say_bare(error.render());
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let bad_timeout = error.kind() == ErrorKind::ValueValidation && flag.starts_with("--timeout");
    if bad_timeout { NO_SCAN } else { BAD_FLAG }
}

/// Reads arguments as `getopt_long` does, and spells each flag out as `--name` or `--name=value`.
///
/// Stray arguments are dropped. What is no flag of `command` is passed on for clap to refuse.
fn spell_out(
    command: &Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<Vec<OsString>, clap::Error> {
    let mut arguments = arguments.into_iter();
    let mut spelled = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument.as_bytes() {
            b"--" => break,
            [b'-', b'-', rest @ ..] => {
                let mut parts = rest.splitn(2, |&byte| byte == b'=');
                let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
                spelled.push(match find_long(command, &name)? {
                    Some(flag) => spell(flag, parts.next(), &mut arguments),
                    None => argument,
                });
            }
            [b'-', letters @ ..] => {
                for (index, &letter) in letters.iter().enumerate() {
                    let Some(flag) = find_short(command, letter.into()) else {
                        spelled.push(OsStr::from_bytes(&[b"-", &letters[index..]].concat()).into());
                        break;
                    };
                    let rest = &letters[index + 1..];
                    let attached = (takes_value(flag) && !rest.is_empty()).then_some(rest);
                    spelled.push(spell(flag, attached, &mut arguments));
                    if attached.is_some() {
                        break;
                    }
                }
            }
            _ => {}
        }
    }
    Ok(spelled)
}

fn takes_value(flag: &Arg) -> bool {
    flag.get_num_args().is_some_and(|range| range.takes_values())
}

fn spell(
    flag: &Arg,
    attached: Option<&[u8]>,
    rest: &mut impl Iterator<Item = OsString>,
) -> OsString {
    let mut text = OsString::from(format!("--{}", flag.get_long().unwrap_or_default()));
    let attached = attached.map(|bytes| OsStr::from_bytes(bytes).to_owned());
    if let Some(value) = attached.or_else(|| takes_value(flag).then(|| rest.next())?) {
        text.extend([OsStr::new("="), &value]);
    }
    text
}

fn find_short(command: &Command, letter: char) -> Option<&Arg> {
    command.get_arguments().find(|flag| {
        flag.get_short() == Some(letter)
            || flag.get_all_short_aliases().is_some_and(|aliases| aliases.contains(&letter))
    })
}

fn find_long<'a>(command: &'a Command, typed: &str) -> Result<Option<&'a Arg>, clap::Error> {
    let original = |name: &&str| ORIGINAL_FLAGS.split(' ').any(|flag| flag == *name);
    let names = command.get_arguments().filter_map(Arg::get_long);
    let (old, new): (Vec<_>, Vec<_>) =
        names.filter(|name| name.starts_with(typed)).partition(original);
    let candidates = if old.is_empty() { new } else { old };
    let name = match candidates[..] {
        [only] => only,
        _ if candidates.is_empty() || candidates.contains(&typed) => typed,
        _ => {
            let choices = candidates.join(", --");
            let message = format!("option '--{typed}' is ambiguous; it could be --{choices}");
            return Err(command.clone().error(ErrorKind::UnknownArgument, message));
        }
    };
    let is_alias = |flag: &Arg| flag.get_all_aliases().is_some_and(|it| it.contains(&name));
    Ok(command.get_arguments().find(|flag| flag.get_long() == Some(name) || is_alias(flag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(line: &str) -> Result<String, clap::Error> {
        let words = spell_out(&legacy_command(), line.split(' ').map(OsString::from))?;
        Ok(words.join(OsStr::new(" ")).into_string().unwrap())
    }

    #[test]
    fn arguments_are_read_as_getopt_reads_them() {
        for (typed, meant) in [
            ("--threshold limits --out 4", "--threshold-file=limits --outstanding_smps=4"),
            ("--rep --suppress A --ca --port=7", "--report-port --suppress=A --ca --port-guid=7"),
            (
                "-rcs A -kt50",
                "--report-port --suppress-common --suppress=A --clear-errors --timeout=50",
            ),
            ("--m-key 5 --outstanding-smps 4", "--m_key=5 --outstanding_smps=4"),
            ("-S 0x2 -C -k", "--port-guid=0x2 --Ca=-k"),
            ("watch - --data stray -- -k", "--data"),
            ("--form json --outp f --all", "--format=json --output=f --all"),
            ("-rxk --nope=1 -t", "--report-port -xk --nope=1 --timeout"),
        ] {
            assert_eq!(spelled(typed).unwrap(), meant);
        }
    }

    #[test]
    fn an_ambiguous_abbreviation_names_its_meanings() {
        let message = spelled("--clear").unwrap_err().to_string();
        assert!(message.contains("could be --clear-errors, --clear-counts"), "{message}");
    }

    #[test]
    fn every_flag_of_the_original_exists() {
        legacy_command().debug_assert();
        let command = legacy_command();
        for name in ORIGINAL_FLAGS.split(' ') {
            assert_eq!(find_long(&command, name).unwrap().and_then(Arg::get_long), Some(name));
        }
        for letter in "scGSDrRkKozCPtyYevdhV".chars() {
            assert!(find_short(&command, letter).is_some(), "-{letter}");
        }
    }
}
