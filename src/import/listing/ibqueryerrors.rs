//! The output of `ibqueryerrors`, with or without `-r`. A counter that it leaves out is not known to be 0.

use jiff::Timestamp;

use super::{CUT_SHORT, LinkLine, Listing, first_guid, name_in_quotes, port_id};
use crate::files::{Fault, input, quoted};
use crate::import::reading_of;
use crate::model::{Counter, CounterSet, Counters, Group, Read, Scan};

const GAP: &str = "ibqueryerrors prints only the totals that are above its limits, so nothing is known of other counters and ports; scan with ibsweep for the rest";
const HEADERS: [&str; 2] = ["Errors for ", "Data Counters for "];

pub fn is_own_line(line: &str) -> bool {
    HEADERS.iter().any(|start| line.starts_with(start) && line.contains('"'))
        || line.starts_with("GUID 0x") && line.contains(" == ")
        || line.starts_with("## Summary: ") && line.contains(" nodes checked")
}

pub fn parse(text: &str) -> Result<Scan, Fault> {
    let text = &super::with_plain_spaces(text);
    let (mut listing, mut name, mut is_switch, mut node) = (Listing::default(), "", false, None);
    input::each_line(text, |_, text| {
        let text = text.trim();
        if let Some(rest) = HEADERS.iter().find_map(|start| text.strip_prefix(start)) {
            name = name_in_quotes(rest).unwrap_or_default();
            // Only the header of a switch's errors has a GUID.
            is_switch = text.starts_with(HEADERS[0]) && first_guid(rest).is_some();
        } else if let Some(rest) = text.strip_prefix("GUID ") {
            let (place, values) = rest.split_once(':').ok_or("the line names no port")?;
            let place = first_guid(place).zip(place.split_once(" port "));
            let (guid, (_, port)) = place.ok_or("the line names no port")?;
            if port.trim() != "ALL" {
                let id = port_id(guid, port)
                    .ok_or_else(|| format!("{} is not a port number", quoted(port)))?;
                let reading = reading_of(counters(values)?, Timestamp::default());
                listing.port(id, name, is_switch)?.read = Read::Ok(reading.into());
                node = Some(guid);
            }
        } else if let (Some(rest), Some(guid)) = (text.strip_prefix("Link info:"), node) {
            listing.add_link(guid, name, is_switch, LinkLine::parse(rest).ok_or(CUT_SHORT)?)?;
        } else if text.contains(" == ") {
            return Err(
                "the line has counters and no port, as when a terminal has wrapped it".to_owned()
            );
        }
        Ok(())
    })?;
    listing.finish(GAP).map_err(Fault::whole)
}

/// Reads `[PortRcvErrors == 70] [PortXmitWait == 2048 (2.000K)]`. Only 64-bit values have the rounded figure.
fn counters(text: &str) -> Result<Counters, String> {
    let (mut counters, mut parent) = (Counters::default(), None);
    for item in text.split_terminator(']').map(str::trim) {
        let wrong = || format!("{} is not of the form [COUNTER == VALUE]", quoted(item));
        let (name, value) =
            item.strip_prefix('[').and_then(|it| it.split_once("==")).ok_or_else(wrong)?;
        let number = value.split_whitespace().next().and_then(|it| it.parse().ok());
        // A line that is cut short may have lost the last digits of its number.
        let number: u64 = number.filter(|_| text.ends_with(']')).ok_or_else(wrong)?;
        let counter = Counter::from_name(name.trim())
            .ok_or_else(|| format!("{} is not a counter", quoted(name.trim())))?;
        let counter = true_detail(counter, parent);
        parent = if CounterSet::DETAILS.contains(counter) { parent } else { Some(counter) };
        match counter.spec().narrow {
            Some(field)
                if number <= field.maximum()
                    && (!value.contains('(') || counter.spec().wide.is_none()) =>
            {
                counters.set_narrow(counter, number)
            }
            _ => counters.set_wide(counter, number),
        }
    }
    Ok(counters)
}

/// Corrects the name of a detail counter. With `--details`, `ibqueryerrors` prints the details of discards
/// under the names of the details of receive errors, and the reverse. The counter that they follow shows
/// which they are.
fn true_detail(named: Counter, follows: Option<Counter>) -> Counter {
    let details_of = |parent| {
        CounterSet::DETAILS.iter().filter(move |it: &Counter| {
            (it.group() == Group::DiscardDetail) == (parent == Counter::TransmitDiscards)
        })
    };
    let own = if named.group() == Group::DiscardDetail {
        Counter::TransmitDiscards
    } else {
        Counter::ReceiveErrors
    };
    let place = details_of(own).position(|it| it == named);
    follows.zip(place).and_then(|(follows, place)| details_of(follows).nth(place)).unwrap_or(named)
}
