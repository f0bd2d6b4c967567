//! Turns the site file into flags that stand before the user's own, so that those override them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

use crate::config::site::{self, Setting, Site, Value};
use crate::config::spelling::nearest_name;
use crate::files::{Fault, quoted};

/// The flags that the site file may not set. Whatever changes the fabric or the memory must be asked for each
/// time.
const NEVER: [&str; 12] = [
    SITE_LIMITS,
    "clear-errors",
    "clear-counts",
    "accept",
    "did",
    "with",
    "note",
    "site",
    "no-site",
    "help",
    "version",
    "GNDN",
];

/// A flag on the command line adds to these settings. It replaces any other setting.
const ADDING_UP: [&str; 2] = ["threshold", "suppress"];

/// At the top level of the site file, `interval` applies only to `watch` and `serve`. For `scan` it would
/// make every scan read twice.
const ONLY_FOR_ROUNDS: &str = "interval";

/// The hidden flag that tells a command that the site file has given it limits.
const SITE_LIMITS: &str = "site-limits";

const SECRET: &str = "m_key";

/// A setting as flags, with a line for `-d`.
pub struct Applied {
    pub flags: Vec<OsString>,
    pub origin: String,
}

pub fn flags() -> [Arg; 2] {
    let site =
        Arg::new("site").long("site").value_name("FILE").value_parser(value_parser!(PathBuf));
    let no_site =
        Arg::new("no-site").long("no-site").action(ArgAction::SetTrue).overrides_with("site");
    [
        site.help("The site's settings [default: /etc/ibsweep.toml]"),
        no_site.help("Do not read the site's settings"),
    ]
    .map(|flag| flag.global(true).help_heading(None))
}

/// The site file to use with these flags. `--demo` uses none, unless `--site` names one.
pub fn path(given: &ArgMatches) -> Option<PathBuf> {
    let asked = given.get_one::<PathBuf>("site").map(PathBuf::as_path);
    let is_unwanted = is_given(given, "no-site") || is_given(given, "demo") && asked.is_none();
    (!is_unwanted).then(|| site::FILE.path(asked))
}

/// The store that the usual site file names, if it can be read.
pub fn store_directory() -> Option<PathBuf> {
    let site = site::load(None).ok()?;
    let state = site
        .settings
        .iter()
        .rfind(|it| it.key == "state" && it.command.as_deref().is_none_or(|it| it == "scan"))?;
    let Value::Texts(texts) = &state.value else { return None };
    Some(beside(&site, texts.last()?))
}

fn beside(site: &Site, path: &str) -> PathBuf {
    site.path.parent().unwrap_or(Path::new("")).join(path)
}

fn is_given(given: &ArgMatches, id: &str) -> bool {
    given.ids().any(|it| it == id) && given.value_source(id) == Some(ValueSource::CommandLine)
}

fn find<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    let is_alias = |flag: &Arg| flag.get_all_aliases().is_some_and(|it| it.contains(&key));
    command.get_arguments().find(|flag| flag.get_long() == Some(key) || is_alias(flag))
}

/// The site's settings for the command `name`, except those that the `given` flags replace. Every setting is
/// checked, whichever command it is for.
pub fn apply(root: &Command, name: &str, given: &ArgMatches) -> Result<Vec<Applied>> {
    let (Some(_), Some(command)) = (path(given), root.find_subcommand(name)) else {
        return Ok(Vec::new());
    };
    let site = site::load(given.get_one::<PathBuf>("site").map(PathBuf::as_path))?;
    let in_file = |setting: &Setting, cause| Fault::at(setting.line, cause).in_file(&site.path);
    for setting in &site.settings {
        check(root, &site, setting).map_err(|cause| in_file(setting, cause))?;
    }
    let format = given.try_get_raw("format").ok().flatten().and_then(Iterator::last);
    let is_legacy = format.is_some_and(|it| it.eq_ignore_ascii_case("legacy"));
    let own =
        Vec::from_iter(command.get_arguments().filter(|it| is_given(given, it.get_id().as_str())));
    let is_replaced = |setting: &Setting, flag: &Arg| {
        let conflicts = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
        let of_command =
            |it: &Setting| it.key == setting.key && it.command.as_deref() == Some(name);
        let is_stated = own.contains(&flag)
            || setting.command.is_none() && site.settings.iter().any(of_command);
        is_stated && !ADDING_UP.contains(&&*setting.key)
            || own.iter().any(|it| conflicts(it, flag) || conflicts(flag, it))
            // With `--since`, that file is the memory, so the site's store is not used. The report of
            // ibqueryerrors takes no other setting from the site file.
            || if setting.key == "state" { is_given(given, "since") } else { is_legacy }
    };
    let mut applied = Vec::new();
    for setting in site.settings.iter().filter(|it| is_for(it, name)) {
        let Some(flag) = find(command, &setting.key).filter(|it| !is_replaced(setting, it)) else {
            continue;
        };
        let mut flags = spelled(&site, setting, flag).map_err(|cause| in_file(setting, cause))?;
        let shown = match flag.get_long() {
            Some(SECRET) => format!("--{SECRET}"),
            _ => flags.join(" ".as_ref()).display().to_string(),
        };
        let origin = format!("{shown}: from {}, line {}", site.path.display(), setting.line);
        if setting.key.starts_with("threshold") && !flags.is_empty() {
            flags.extend(find(command, SITE_LIMITS).map(|_| format!("--{SITE_LIMITS}").into()));
        }
        applied.extend((!flags.is_empty()).then_some(Applied { flags, origin }));
    }
    let origin = |flag: &Arg| Some(format!("--{}: from the command line", flag.get_long()?));
    applied.extend(
        own.into_iter().filter_map(origin).map(|origin| Applied { flags: Vec::new(), origin }),
    );
    Ok(applied)
}

fn is_for(setting: &Setting, command: &str) -> bool {
    match &setting.command {
        Some(name) => name == command,
        None => setting.key != ONLY_FOR_ROUNDS || matches!(command, "watch" | "serve"),
    }
}

fn spelled(site: &Site, setting: &Setting, flag: &Arg) -> Result<Vec<OsString>, String> {
    let (name, key) = (format!("--{}", flag.get_long().unwrap_or_default()), quoted(&setting.key));
    let takes_value =
        flag.get_action().takes_values() && flag.get_num_args().is_none_or(|it| it.takes_values());
    let is_path = matches!(
        flag.get_value_hint(),
        ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath
    );
    let with_value = |text: &String| {
        let value = if is_path { beside(site, text).into() } else { OsString::from(text) };
        OsString::from_iter([name.as_ref(), "=".as_ref(), &*value])
    };
    match (&setting.value, takes_value) {
        (Value::Switch(is_on), false) => Ok(Vec::from_iter(is_on.then(|| name.clone().into()))),
        (Value::Texts(texts), true)
            if texts.len() == 1 || matches!(flag.get_action(), ArgAction::Append) =>
        {
            Ok(texts.iter().map(with_value).collect())
        }
        (Value::Texts(_), false) => Err(format!("{key} is true or false")),
        (Value::Switch(_), true) => Err(format!("{key} takes a value, and not true or false")),
        (Value::Texts(_), true) => Err(format!("{key} takes one value, and not a list")),
    }
}

/// Whether some command that the setting is for has such a flag, and takes its value.
fn check(root: &Command, site: &Site, setting: &Setting) -> Result<(), String> {
    let key = quoted(&setting.key);
    if let Some(name) = setting.command.as_ref().filter(|name| root.find_subcommand(name).is_none())
    {
        let nearest =
            nearest_name(name, root.get_subcommands().map(Command::get_name)).unwrap_or_default();
        return Err(format!(
            "there is no command {}; the nearest name is '{nearest}'",
            quoted(name)
        ));
    }
    if NEVER.contains(&&*setting.key) {
        return Err(format!("{key} cannot be a setting; give it as a flag each time"));
    }
    let commands = root.get_subcommands().filter(|command| is_for(setting, command.get_name()));
    let commands = Vec::from_iter(commands);
    let mut outcomes = commands.iter().filter_map(|command| {
        let flags = spelled(site, setting, find(command, &setting.key)?);
        Some(flags.and_then(|flags| {
            match Command::clone(command).no_binary_name(true).try_get_matches_from(flags) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::ValueValidation | ErrorKind::InvalidValue
                    ) =>
                {
                    let text = error.render().to_string();
                    Err(text
                        .lines()
                        .next()
                        .unwrap_or_default()
                        .trim_start_matches("error: ")
                        .to_owned())
                }
                _ => Ok(()),
            }
        }))
    });
    match outcomes.next() {
        Some(first) => first.or_else(|why| outcomes.find(Result::is_ok).unwrap_or(Err(why))),
        None => {
            let names = commands.iter().flat_map(|it| it.get_arguments()).filter_map(Arg::get_long);
            let nearest = nearest_name(&setting.key, names.filter(|it| !NEVER.contains(it)))
                .unwrap_or_default();
            Err(format!("there is no setting {key}; the nearest name is '{nearest}'"))
        }
    }
}
