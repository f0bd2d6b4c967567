//! The line on one link, which `iblinkinfo` and `ibqueryerrors -r` print alike.

use crate::model::diags;
use crate::model::{
    Abilities, Guid, Lid, Link, PhysicalState, PortNumber, PortState, Speed, Width,
};

/// `17    1[  ] ==( 2X  53.125 Gbps Active/  LinkUp)==>  6    3[  ] "leaf2" (Could be 4X )`
pub struct LinkLine<'a> {
    /// What stands before the LID, which differs by program and form.
    pub start: &'a str,
    pub lid: Lid,
    pub port: PortNumber,
    pub link: Link,
    pub far: Option<FarEnd<'a>>,
}

pub struct FarEnd<'a> {
    pub guid: Option<Guid>,
    pub lid: Lid,
    pub port: PortNumber,
    pub name: &'a str,
}

pub fn is_link_line(line: &str) -> bool {
    line.contains("] ==(") && line.contains("==>")
}

impl<'a> LinkLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        // A name may hold anything, and one may stand at either end of the line.
        let mut candidates = line.match_indices("] ==(").take(8);
        candidates.find_map(|(at, mark)| Self::from_parts(&line[..at], &line[at + mark.len()..]))
    }

    fn from_parts(near: &'a str, rest: &'a str) -> Option<Self> {
        let (start, lid, port) = address(near)?;
        let (middle, far) = rest.split_once("==>")?;
        let (address_of_far, rest) = far.split_once(']').unwrap_or_default();
        let (name, hints) = rest.split_once('"').and_then(|it| it.1.rsplit_once('"')).unzip();
        let far = match address(address_of_far) {
            Some((guid, lid, port)) => {
                Some(FarEnd { guid: Guid::parse(guid), lid, port, name: name?.trim() })
            }
            // Even a port without a far end has its quotes, unless the line is cut short.
            None => far.contains('"').then_some(None)?,
        };
        Some(Self { start, lid, port, link: link(middle, hints.unwrap_or_default())?, far })
    }
}

/// Splits `START LID PORT[LABEL` into the first three.
fn address(text: &str) -> Option<(&str, Lid, PortNumber)> {
    let (rest, port) = text.rsplit_once('[')?.0.trim_end().rsplit_once(char::is_whitespace)?;
    let (start, lid) =
        rest.trim_end().rsplit_once(char::is_whitespace).unwrap_or(("", rest.trim()));
    let port = Some(PortNumber(port.parse().ok()?)).filter(|&port| port <= PortNumber::MAX)?;
    Some((start.trim(), Lid(lid.parse().ok()?), port))
}

fn link(text: &str, hints: &str) -> Option<Link> {
    let (before, after) = text.split_once('/')?;
    let (state, physical) = (before.split_whitespace().last()?, after.split_once(')')?.0.trim());
    let state = PortState::KNOWN.iter().copied().find(|&it| diags::state(it) == state);
    let physical =
        PhysicalState::KNOWN.iter().copied().find(|&it| diags::physical_state(it) == physical);
    let (width, speed) = rate(before);
    // The hints name the best that both ends support, where that is more than the link has.
    let (best_width, best_speed) = rate(hints);
    let best_speed = best_speed.or(hints.contains("FDR10").then_some(Speed::Fdr10));
    let supported =
        Abilities::new(width.into_iter().chain(best_width), speed.into_iter().chain(best_speed));
    let unknown = Link::UNKNOWN;
    let (state, physical) = (state.unwrap_or(unknown.state), physical.unwrap_or(unknown.physical));
    Some(Link { state, physical, width, speed, supported, ..unknown })
}

fn rate(text: &str) -> (Option<Width>, Option<Speed>) {
    let words = Vec::from_iter(text.split([' ', '\t', '(', ')']).filter(|it| !it.is_empty()));
    let text = format!(" {} ", words.join(" "));
    let has = |name: diags::Text| text.contains(&format!(" {} ", name.replace(['(', ')'], "")));
    // The name of FDR10 begins with that of QDR, so the faster speeds are tried first.
    let speed = Speed::KNOWN.iter().rev().copied().find(|&it| has(diags::speed(Some(it))));
    (Width::KNOWN.iter().copied().find(|&it| has(diags::width(Some(it)))), speed)
}
