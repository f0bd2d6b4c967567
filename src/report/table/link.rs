//! Everything about one cable: the work order, the evidence for the vendor, and its history.

use std::io::{self, Write};

use anstyle::Style;

use super::history::length;
use super::page::{BOLD, FAINT, Page};
use super::{Options, Report, findings, summary, traffic};
use crate::check::{link_text, value_text};

use crate::model::text::count;
use crate::model::units::{grouped, utc};
use crate::model::{
    CounterSet, Coverage, Event, EventKind, Node, Port, PortId, PortState, Routing,
};
use crate::report::commands::{self, Distances};
use crate::state::Case;
use crate::view::history::History;
use crate::view::{Incident, View};

type NodePort<'a> = (&'a Node, &'a Port);

/// A work order: a cable, and what a report says about it.
pub struct Order<'a> {
    /// The port that was asked about, and its far end if it has or had one.
    pub ends: &'a [PortId],
    pub incidents: &'a [Incident],
    pub ignored: Vec<&'a Case>,
    /// Oldest first. `None` without a store.
    pub events: Option<Vec<&'a Event>>,
}

/// The work order, from a report that is about this cable alone.
pub fn render(
    checked: &View,
    ends: &[PortId],
    timeline: Option<&History>,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (incidents, ignored) = (&checked.incidents, checked.ignored.iter().collect());
    let events = timeline.map(|timeline| timeline.events.iter().collect());
    let order = Order { ends, incidents, ignored, events };
    render_body(checked, &order, &mut Distances::default(), options, out)?;
    writeln!(out)?;
    summary(checked, &mut Page::new(out, options))
}

/// The work order without its last line, which sums up the whole report.
pub fn render_body(
    checked: &View,
    order: &Order,
    distances: &mut Distances,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (report, mut page, ends) =
        (Report { checked, options }, Page::new(out, options), order.ends);
    let names = Vec::from_iter(ends.iter().map(|&end| checked.label(end)));
    page.line(BOLD, &names.join(" <-> "))?;
    let known = Vec::from_iter(ends.iter().filter_map(|&end| checked.last_known(end)));
    for &end in &known {
        page.gap();
        describe(checked, end, &mut page)?;
    }
    page.gap();
    notes(checked, ends).iter().try_for_each(|(label, lines)| page.rows(label, lines))?;

    findings::render(&report, order.incidents.iter(), &mut page)?;
    order.ignored.iter().try_for_each(|it| findings::full(&report, it, &[], &mut page))?;
    page.gap();
    page.rows("tried", &repairs(checked, ends))?;
    page.rows(
        "history",
        &order.events.as_deref().map_or_else(|| history(checked, ends), latest_events),
    )?;
    for (purpose, lines) in commands::for_cable(checked, &known, distances) {
        page.gap();
        page.line(FAINT, &format!("# {purpose}"))?;
        lines.iter().try_for_each(|line| page.line(Style::new(), line))?;
    }
    Ok(())
}

/// What to know before the cable is pulled, as labels and their lines.
pub fn notes(checked: &View, ends: &[PortId]) -> [(&'static str, Vec<String>); 4] {
    let known = Vec::from_iter(ends.iter().filter_map(|&end| checked.last_known(end)));
    [
        ("plan", Vec::from_iter(ends.iter().find_map(|&end| checked.planned_cable(end)))),
        ("links", Vec::from_iter(parallel_links(checked, &known))),
        ("routes", Vec::from_iter(routes(checked, &known))),
        ("careful", known.iter().filter_map(|&end| shared_module(checked, end)).collect()),
    ]
}

pub fn device(node: &Node) -> String {
    format!("device {:#06x} of vendor {:#08x}", node.device_id, node.vendor_id)
}

/// `None` unless the finding is closed.
pub fn history_line(it: &Case) -> Option<String> {
    let ((why, at), began) = (it.closed?, utc(it.first_seen));
    let in_all = it.total_text().map(|text| format!("; {text}")).unwrap_or_default();
    Some(format!(
        "{began}: {} {}: {}{in_all}; {why} {}",
        it.peak.severity,
        it.kind,
        it.summary,
        utc(at)
    ))
}

fn describe(checked: &View, (node, port): NodePort, page: &mut Page) -> io::Result<()> {
    let id = node.port_id(port);
    page.entry((FAINT, "end"), BOLD, &checked.label(id))?;
    if node.guid.is_stand_in() {
        return page.rows("  node", &["known only from the plan".to_owned()]);
    }
    let device = device(node);
    let about = format!("{} \"{}\", {device}", node.kind, node.description.text().trim());
    let address = format!("node GUID {}, port GUID {}, LID {}", node.guid, port.guid, port.lid);
    page.rows("  node", &[about, address])?;
    let Some(port) = checked.port(id) else {
        return page
            .rows("  state", &["not in this scan; this is how it was last seen".to_owned()]);
    };
    page.rows("  state", &[link_text(&port.link)])?;
    let value = |counter| {
        let (total, judged) = (port.total(counter)?, value_text(port, counter)?);
        let total = port.rise(counter).map(|_| format!(", {} in all", grouped(total)));
        Some(format!("{counter} {judged}{}", total.unwrap_or_default()))
    };
    let counted =
        CounterSet::JUDGED.iter().filter(|&it| port.total(it).max(port.rise(it)) > Some(0));
    let mut lines = Vec::from_iter(counted.filter_map(value));
    if lines.is_empty() {
        lines.push(if port.reading().is_some() { "no errors" } else { "not read" }.to_owned());
    }
    page.rows("  counted", &lines)?;
    let rows = port.physical_rows().into_iter().map(|(name, value)| format!("{name}: {value}"));
    page.rows("  phy", &Vec::from_iter(rows))?;
    page.rows("  data", traffic::both_ways(port).as_slice())
}

/// Whether the two switches stay joined while this link is out.
fn parallel_links(checked: &View, ends: &[NodePort]) -> Option<String> {
    let &[(near, port), (far, _)] = ends else { return None };
    let leads_there = |it: &&Port| {
        it.number != port.number
            && it.link.state == PortState::Active
            && it.peer.is_some_and(|peer| peer.node == far.guid)
    };
    let others = checked.scan.node(near.guid)?.ports.iter().filter(leads_there).count();
    let names = [near, far].map(|node| checked.node_name(node.guid)).join(" and ");
    (near.is_switch() && far.is_switch()).then(|| match others {
        0 if checked.scan.coverage == Coverage::Partial => {
            format!(
                "this file shows no other link between {names}, but it has only part of the subnet"
            )
        }
        0 => format!("no other link joins {names}"),
        1 => format!("1 other link joins {names}"),
        _ => format!("{} join {names}", count(others, "other link")),
    })
}

/// How many destinations the forwarding tables send over the cable. `None` if adaptive routing is known to be
/// on.
fn routes(checked: &View, ends: &[NodePort]) -> Option<String> {
    let caveat = match checked.scan.routes.as_ref()?.routing {
        Routing::Static => "",
        Routing::Unknown => ", unless adaptive routing is on",
        Routing::Adaptive => return None,
    };
    let loads = ends.iter().filter_map(|(node, port)| {
        let routes = count(port.settings.routes?.into(), "route");
        Some(format!("{routes} out of {}", checked.node_name(node.guid)))
    });
    Some(format!("it carries {}{caveat}", loads.reduce(|a, b| format!("{a} and {b}"))?))
}

fn shared_module(checked: &View, (node, port): NodePort) -> Option<String> {
    let others = node.ports_in_cage_of(port.number).filter_map(|it| {
        Some(format!("{} to {}", checked.label(node.port_id(it)), checked.label(it.peer?)))
    });
    let others = Vec::from_iter(others);
    (!others.is_empty()).then(|| {
        format!(
            "The same module carries {}. Pulling it takes that down too.",
            others.join(", and ")
        )
    })
}

/// The work that was done at these ports, oldest first.
pub fn repairs(checked: &View, ends: &[PortId]) -> Vec<String> {
    let repairs = checked.state.repairs.iter().filter(|repair| repair.touches(ends));
    repairs.map(|it| format!("{}: {}", utc(it.at), it.text(|end| checked.label(end)))).collect()
}

/// The past findings of these ports, whichever cable they had then. The newest comes first.
fn history(checked: &View, ends: &[PortId]) -> Vec<String> {
    let past = checked.state.closed_cases();
    past.filter(|it| it.ends.iter().any(|end| ends.contains(end)))
        .filter_map(history_line)
        .collect()
}

/// The newest comes first.
fn latest_events(events: &[&Event]) -> Vec<String> {
    const MOST_EVENTS: usize = 20;
    let mut events = events
        .iter()
        .copied()
        .rev()
        .filter(|it| !it.ends.is_empty() && it.kind != EventKind::Repair);
    let line = |it: &Event| {
        format!("{}{}: {} {}: {}", utc(it.start), length(it), it.severity, it.kind, it.summary)
    };
    let mut lines = Vec::from_iter(events.by_ref().take(MOST_EVENTS).map(line));
    if let more @ 1.. = events.count() {
        lines.push(format!("and {more} earlier events; 'ibsweep history' lists them"));
    }
    lines
}
