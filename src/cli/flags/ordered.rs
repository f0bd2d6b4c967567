//! Flags whose order on the command line matters.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};

use super::values::within;
use super::{JUDGING, LOCAL_PORT};
use crate::files::paths::Named;

/// A value that several flags produce.
pub trait Sequence: Clone + Send + Sync + 'static {
    fn flags() -> Vec<Arg>;
}

/// Every use of a [`Sequence`]'s flags, from left to right.
#[derive(Clone, Debug)]
pub struct InOrder<T>(pub Vec<T>);

impl<T: Sequence> FromArgMatches for InOrder<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut uses = Vec::new();
        for flag in T::flags() {
            let id = flag.get_id().as_str();
            let places = matches.indices_of(id).into_iter().flatten();
            uses.extend(places.zip(matches.get_many::<T>(id).into_iter().flatten()));
        }
        uses.sort_by_key(|&(place, _)| place);
        Ok(Self(uses.into_iter().map(|(_, value)| value.clone()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}

impl<T: Sequence> Args for InOrder<T> {
    fn augment_args(command: Command) -> Command {
        command.args(T::flags().into_iter().map(|flag| flag.action(ArgAction::Append)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn flag(short: char, long: &'static str, help: &'static str) -> Arg {
    Arg::new(long).short(short).long(long).help(help)
}

/// How to use the local port. `-z` overrides the flags before it, and those after it override `-z`.
#[derive(Clone, Debug)]
pub enum LocalSetting {
    Config(PathBuf),
    Device(String),
    /// 0 is any port.
    Port(u8),
    Timeout(Duration),
    /// As typed: anything but a number asks for the key.
    MKey(String),
    Keys(PathBuf),
    PKeyIndex(u16),
    Trace(PathBuf),
}

impl InOrder<LocalSetting> {
    /// The file that `--trace` names.
    pub fn trace(&self) -> Named<'_> {
        let mut paths = self.0.iter().rev().filter_map(|setting| match setting {
            LocalSetting::Trace(path) => Some(path.as_path()),
            _ => None,
        });
        ("--trace", paths.next())
    }
}

impl Sequence for LocalSetting {
    fn flags() -> Vec<Arg> {
        let timeout = |millis| Self::Timeout(Duration::from_millis(millis));
        let flags = [
            flag('C', "Ca", "Device [default: the first that is active]")
                .value_name("DEVICE")
                .value_parser(StringValueParser::new().map(Self::Device)),
            flag('P', "Port", "Its port [default: the first that is active]")
                .value_name("N")
                .value_parser(within::<u8, 0, 254>.map(Self::Port)),
            flag('t', "timeout", "Milliseconds to wait for a reply [default: 500]")
                .value_name("MS")
                .value_parser(within::<u64, 1, 3_600_000>.map(timeout)),
            flag('y', "m_key", "M_Key; with -y - it is read from stdin")
                .alias("m-key")
                .value_name("KEY")
                .value_parser(StringValueParser::new().map(Self::MKey)),
            (Arg::new("keys").long("keys").value_name("DIR").value_hint(ValueHint::DirPath))
                .help("Keys by port, from the subnet manager's cache")
                .value_parser(PathBufValueParser::new().map(Self::Keys)),
            flag('Y', "pkey-idx", "P_Key table index [default: that of 0xffff]")
                .value_name("N")
                .value_parser(within::<u16, 0, 65535>.map(Self::PKeyIndex)),
            (Arg::new("trace").long("trace").value_name("FILE").value_hint(ValueHint::FilePath))
                .help("Record every datagram, for Wireshark")
                .value_parser(PathBufValueParser::new().map(Self::Trace)),
            flag('z', "config", "One more ibdiag.conf, applied at this place")
                .value_name("FILE")
                .value_hint(ValueHint::FilePath)
                .value_parser(PathBufValueParser::new().map(Self::Config)),
        ];
        flags.map(|flag| flag.help_heading(LOCAL_PORT)).into()
    }
}

/// Counter names with commas between them. The legacy footer echoes them in the order given.
#[derive(Clone, Debug)]
pub struct Suppressed(pub String);

impl Sequence for Suppressed {
    fn flags() -> Vec<Arg> {
        let flags = [
            flag('s', "suppress", "Raise no finding for these counters").value_name("A,B"),
            flag('c', "suppress-common", "The same as -s PortRcvSwitchRelayErrors")
                .num_args(0)
                .default_missing_value("PortRcvSwitchRelayErrors"),
        ];
        let names = StringValueParser::new().map(Self);
        flags.map(|flag| flag.help_heading(JUDGING).value_parser(names.clone())).into()
    }
}
