//! The record in a store: what happened, and when.

use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;

use super::{Error, ErrorKind};
use crate::model::text::printable;
use crate::model::{Counter, PortId, Severity};
use crate::pipeline::history::{self, Subject};
use crate::store::{Location, Store};
use crate::view::Verdict;

/// What happened in a span of time, as `ibsweep history` reports it. Its texts are safe to print on a
/// terminal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct History {
    /// `Findings` if a link went down, lost packets, or was missing or slow. Otherwise it is
    /// `Incomplete` if scans do not cover the time.
    pub verdict: Verdict,
    /// The events in order of their start. Each stretch of time without scans is an event too.
    pub events: Vec<Event>,
    /// What was asked for and is not known, a line each.
    pub problems: Vec<String>,
}

/// Something that happened to a cable or to the subnet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// When it began.
    pub start: Timestamp,
    /// `None` while it goes on.
    pub end: Option<Timestamp>,
    /// How soon someone should have acted.
    pub severity: Severity,
    /// Its kind, as in the JSON: either a kind of finding, or another such as `restart`, `repair` or
    /// `no-scan`.
    pub kind: &'static str,
    /// The ends of its cable. An event of the whole subnet has none.
    pub ends: Vec<PortId>,
    /// Those ends by name, such as `leaf1 port 3 <-> node7 mlx5_0 port 1`.
    pub place: String,
    /// What was seen.
    pub summary: String,
    /// How much each counter increased.
    pub counters: Vec<(Counter, u64)>,
}

impl History {
    /// Reads the store in `directory`, such as `/var/lib/ibsweep`. Each of `only` names nodes or a cable, as
    /// in [`Settings::only`](crate::Settings::only). An empty `only` means the whole subnet.
    ///
    /// # Errors
    ///
    /// If the store cannot be read or has never known one of `only`, or if `time` ends before it starts.
    pub fn read(
        directory: impl AsRef<Path>,
        time: Range<Timestamp>,
        only: &[&str],
    ) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, cause);
        let window = Some([time.start, time.end]).filter(|[from, to]| from <= to);
        let window = window.ok_or_else(|| invalid(&"the time ends before it starts"))?;
        let only = only.iter().map(|text| text.parse().map_err(|error| invalid(&error)));
        let subject = Subject { only: only.collect::<Result<_, _>>()?, hosts: Vec::new() };
        let location = Location { directory: directory.as_ref().to_owned(), is_default: false };
        let found = Store::read(&location).and_then(|(store, state)| {
            store.ask(|past| {
                history::history(past, &state, &subject, history::window(past, &state, window)?)
            })
        });
        let found =
            found.map_err(|error| Error::new(ErrorKind::File, format_args!("{error:#}")))?;
        let events = found.events.iter().map(|it| Event {
            start: it.start,
            end: it.end,
            severity: it.severity,
            kind: it.kind.name(),
            ends: it.ends.clone(),
            place: found.place(it),
            summary: printable(&it.summary).into_owned(),
            counters: it.counters.iter().collect(),
        });
        let problems = found.problems.iter().map(|it| printable(it).into_owned());
        Ok(Self {
            verdict: found.verdict(),
            events: events.collect(),
            problems: problems.collect(),
        })
    }
}
