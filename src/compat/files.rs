//! The files that `ibqueryerrors` reads, with the meaning that they have there.
//!
//! Each parser adds to `remarks` whatever deserves a notice. Only input that crashes the original is an
//! error.

use std::collections::HashMap;

use super::{ERRORS, number};
use crate::check::{Limit, Threshold};
use crate::config::ibdiag::{Config, KEYS, objection};
use crate::config::names::{Entries, parse_guid, split_entry};
use crate::config::thresholds::{no_equals_sign, no_value, parse_counter};
use crate::files::{Fault, input, quoted};
use crate::model::Guid;

fn ignored(line: usize, cause: String) -> Fault {
    Fault::at(line, format!("line ignored: {cause}"))
}

pub fn thresholds(text: &str, remarks: &mut Vec<Fault>) -> Result<Vec<Threshold>, Fault> {
    // The original takes the CR of a Windows line ending for a value.
    let (mut limits, has_crlf) = (Vec::new(), text.contains('\r'));
    input::each_line(text, |line, text| {
        let halves = text.trim_start_matches('=').split_once('=');
        let (name, value) = halves.ok_or_else(|| no_equals_sign(text))?;
        if value.is_empty() && !has_crlf {
            return Err(no_value(&quoted(name.trim())));
        }
        let why_ignored = match parse_counter(name.trim()) {
            Ok(counter) if !ERRORS.contains(counter) => {
                format!("ibqueryerrors has no limit for {counter}")
            }
            Ok(counter) if counter.name() != name => {
                format!("ibqueryerrors needs exactly '{counter}=', in that case and with no blanks")
            }
            Ok(counter) => {
                let (count, remark) = number::lenient(value);
                limits.push(Threshold::for_all_links(counter, Limit::Count(count)));
                remarks.extend(remark.map(|remark| Fault::at(line, remark)));
                return Ok(());
            }
            Err(why) => why,
        };
        remarks.push(ignored(line, why_ignored));
        Ok(())
    })?;
    Ok(limits)
}

pub fn names(text: &str, remarks: &mut Vec<Fault>) -> Result<HashMap<Guid, String>, Fault> {
    let mut entries = Entries::default();
    input::each_line(text, |line, text| {
        let (guid, rest) = split_entry(text);
        // The original accepts a GUID that has a sign or too many digits, and reads on.
        let as_in_c = number::is_c_number(guid).then(|| Guid(number::lenient(guid).0));
        let guid = parse_guid(guid).or_else(|cause| as_in_c.ok_or(cause))?;
        let name = rest.split(['"', '#']).find(|part| !part.is_empty()).unwrap_or_default();
        remarks.extend(entries.add(line, guid, name).err().map(|cause| ignored(line, cause)));
        Ok(())
    })?;
    Ok(entries.into_names())
}

pub fn ibdiag(text: &str, remarks: &mut Vec<Fault>) -> Result<Config, Fault> {
    let mut config = Config::default();
    input::each_line(text, |line, text| {
        let Some(key) = KEYS.into_iter().find(|key| text.starts_with(key)) else {
            remarks.push(ignored(line, objection(text)));
            return Ok(());
        };
        let (_, value) = text.split_once('=').ok_or_else(|| objection(text))?;
        let value = input::unquoted(input::without_comment(value));
        match key {
            "CA" | "nd_format" => config.set(key, value),
            "MLX_EPI" => config
                .set(key, &(value.starts_with("true") || value.starts_with("TRUE")).to_string()),
            _ => {
                let (number, remark) = number::lenient(value);
                let is_set = config.set(key, &number.to_string());
                if remark.is_some() || is_set.is_err() {
                    let remark = format!("the value of {key} is not a plain whole number in range");
                    remarks.push(Fault::at(line, remark));
                }
                // A timeout that is out of range is ignored. Any other such value is an error.
                is_set.or_else(|cause| if key == "timeout" { Ok(()) } else { Err(cause) })
            }
        }
    })?;
    Ok(config)
}
