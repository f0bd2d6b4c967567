//! The work orders that the page offers for copying. Their text is that of `ibsweep link`.

use std::io;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::data::{Builder, PortRef, Text};
use crate::model::{Event, Guid, Kind, PortId};
use crate::report::commands::Distances;
use crate::report::table::Options;
use crate::report::table::link::{self, Order};
use crate::state::Case;
use crate::view::retrospect::featured;

/// The cable's ends, the lines of its work order, and the labelled notes that the page shows apart.
#[derive(Serialize)]
pub struct OrderRow(Vec<PortRef>, Vec<Text>, Vec<(Text, Vec<Text>)>);

/// A port, node or subnet whose findings and events belong in a work order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Port(PortId),
    Node(Guid),
    Subnet,
}

fn subjects_of(case: &Case) -> impl Iterator<Item = Subject> {
    let own = case.ends.iter().map(|&end| match case.kind.is_of_node() {
        true => Subject::Node(end.node),
        false => Subject::Port(end),
    });
    own.chain((case.ends.is_empty() || case.kind == Kind::SubnetManager).then_some(Subject::Subnet))
}

/// For each subject, the indices of the items in a list that concern it.
struct Index(FxHashMap<Subject, Vec<usize>>);

impl Index {
    fn of(list: impl Iterator<Item = impl Iterator<Item = Subject>>) -> Self {
        let mut places = FxHashMap::<_, Vec<_>>::default();
        for (place, subjects) in list.enumerate() {
            subjects.for_each(|subject| places.entry(subject).or_default().push(place));
        }
        Self(places)
    }

    /// The items of that list with any of these subjects, each once and in order.
    fn find<'a, T>(&self, list: &'a [T], subjects: &[Subject]) -> Vec<&'a T> {
        let mut places = Vec::from_iter(subjects.iter().filter_map(|it| self.0.get(it)).flatten());
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|&place| &list[place]).collect()
    }
}

pub fn rows(builder: &mut Builder) -> io::Result<Vec<OrderRow>> {
    let (view, record) = (builder.checked, builder.record);
    let cables = record.map_or_else(|| featured(view, [].into_iter()), |it| it.featured.clone());
    let events: &[Event] = record.map_or(&[], |it| &it.month.events);
    let of_incidents =
        Index::of(view.incidents.iter().map(|it| it.members(view).flat_map(subjects_of)));
    let of_ignored = Index::of(view.ignored.iter().map(subjects_of));
    let of_events = Index::of(events.iter().map(|it| it.ends.iter().copied().map(Subject::Port)));
    let (options, summary) = (Options { all: true, ..Options::default() }, view.summary());
    let (mut rows, mut distances) = (Vec::new(), Distances::default());
    for ends in &cables {
        let subjects = ends.iter().flat_map(|&end| [Subject::Port(end), Subject::Node(end.node)]);
        let subjects = Vec::from_iter(subjects.chain([Subject::Subnet]));
        let is_own = |case: &Case| subjects_of(case).any(|it| subjects.contains(&it));
        let incidents = of_incidents.find(&view.incidents, &subjects).into_iter();
        let order = Order {
            ends,
            incidents: &Vec::from_iter(incidents.filter_map(|it| it.selected(view, is_own))),
            ignored: of_ignored.find(&view.ignored, &subjects),
            events: record.map(|_| of_events.find(events, &subjects)),
        };
        let mut text = Vec::new();
        link::render_body(view, &order, &mut distances, &options, &mut text)?;
        let text = String::from_utf8_lossy(&text);
        let lines = text.lines().chain(["", &summary]).map(|line| builder.text(line)).collect();
        let notes =
            link::notes(view, ends).into_iter().chain([("tried", link::repairs(view, ends))]);
        let notes = notes.filter(|(_, lines)| !lines.is_empty()).map(|(label, lines)| {
            (builder.text(label), lines.iter().map(|line| builder.text(line)).collect())
        });
        let notes = notes.collect();
        rows.push(OrderRow(builder.ends(ends), lines, notes));
    }
    Ok(rows)
}
