//! The output of `iblinkinfo`: by node, or with `-l` a whole line for each port.

use super::{CUT_SHORT, LinkLine, Listing, first_guid, name_in_quotes};
use crate::files::{Fault, input};
use crate::model::{Guid, Scan};

const GAP: &str = "iblinkinfo prints no counters, and does not say whether it shows the whole subnet; scan with ibsweep for the rest";

/// A switch's header has its GUID, whereas an adapter's ports have their own.
fn header(line: &str) -> Option<(Option<Guid>, &str)> {
    let (kind, rest) = line.trim().split_once(' ').filter(|_| line.trim_end().ends_with(':'))?;
    let rest = rest.strip_suffix(':')?.trim();
    match kind.trim_end_matches(':') {
        "Switch" => Some((Some(first_guid(rest)?), rest.split_once(' ').map_or("", |it| it.1))),
        "CA" | "Router" => Some((None, rest)),
        _ => None,
    }
}

pub fn parse(text: &str) -> Result<Scan, Fault> {
    let text = &super::with_plain_spaces(text);
    let (mut listing, mut node) = (Listing::default(), None);
    input::each_line(text, |_, text| {
        if let Some(header) = header(text) {
            node = Some(header);
        } else if text.contains("==(") {
            let line = LinkLine::parse(text).ok_or(CUT_SHORT)?;
            let (switch, name) =
                name_in_quotes(line.start).map(|name| (None, name)).or(node).unwrap_or_default();
            let guid = first_guid(line.start).or(switch);
            let guid = guid.ok_or("no line above says which switch this port belongs to; include the one that begins with 'Switch:'")?;
            listing.add_link(guid, name, switch == Some(guid), line)?;
        }
        Ok(())
    })?;
    listing.finish(GAP).map_err(Fault::whole)
}
