//! Adds advice to clap's errors, for the slips that a new user makes.

use std::path::Path;

use clap::ValueEnum;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::flags::Format;

pub fn with_tip(mut error: clap::Error) -> clap::Error {
    if let Some(tip) = tip(&error) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn tip(error: &clap::Error) -> Option<String> {
    let context = |kind| error.get(kind).map(ToString::to_string);
    if error.kind() == ErrorKind::InvalidSubcommand {
        let word = context(ContextKind::InvalidSubcommand)?;
        return match context(ContextKind::SuggestedSubcommand) {
            _ if Path::new(&word).is_file() => {
                Some(format!("to report on a saved scan, use 'ibsweep show {word}'"))
            }
            Some(_) => None,
            None => Some(format!("to scan one node, use '--only {word}'")),
        };
    }
    let flag = context(ContextKind::InvalidArg)?;
    let name = flag.strip_prefix("--")?.split(' ').next()?;
    match (error.kind(), name) {
        (ErrorKind::UnknownArgument, "demo") => {
            Some("--demo is for scan, link, watch and serve".into())
        }
        (ErrorKind::UnknownArgument, _) if Format::from_str(name, false).is_ok() => {
            Some(format!("use '--format {name}'"))
        }
        (ErrorKind::ValueValidation, "outstanding_smps") => {
            Some("to write the report to a file, use '--output FILE'".into())
        }
        _ => None,
    }
}
