//! The links between two nodes, there and back, and then the findings on them.

use std::io::{self, Write};

use anstyle::Style;

use super::page::{BOLD, FAINT, Page};
use super::{Options, Report, findings};
use crate::check::{link_text, route_fault_text};
use crate::model::text::count;
use crate::model::{CableId, Outcome, Routing, Trace};
use crate::view::path::Path;

pub fn render(path: &Path, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let (view, mut page) = (&path.view, Page::new(out, options));
    for [there, back] in &path.traced.rails {
        page.gap();
        let [from, to] = there
            .ends
            .map(|end| if end.port.0 == 0 { view.node_name(end.node) } else { view.label(end) });
        page.line(BOLD, &format!("{from} to {to}"))?;
        page.rows("there", &lines(path, there))?;
        page.rows("back", &lines(path, back))?;
    }
    page.gap();
    page.row("routing", &routing(path))?;
    let report = Report { checked: view, options };
    let in_full = |case, page: &mut Page| findings::full(&report, case, &[], page);
    path.findings().try_for_each(|case| in_full(case, &mut page))?;
    if path.other_findings().next().is_some() {
        page.gap();
        page.line(FAINT, "On the other shortest paths, which packets may have taken:")?;
        path.other_findings().try_for_each(|case| in_full(case, &mut page))?;
    }
    page.gap();
    path.problems
        .iter()
        .try_for_each(|problem| page.entry((FAINT, "unknown"), Style::new(), problem))?;
    page.gap();
    let (route, others) = (path.findings().count(), path.other_findings().count());
    let on_others = match path.traced.others.len() {
        0 => String::new(),
        links => format!(", and {others} on {} of other shortest paths", count(links, "link")),
    };
    let (verdict, links) =
        (path.verdict().name().to_uppercase(), count(path.traced.cables().len(), "link"));
    page.line(BOLD, &format!("{verdict}: {} on {links}{on_others}.", count(route, "finding")))
}

fn lines(path: &Path, trace: &Trace) -> Vec<String> {
    let view = &path.view;
    let line = |&ends @ [from, to]: &[_; 2]| {
        let link =
            view.scan.link(ends).map(|link| link.rate_name().unwrap_or_else(|| link_text(&link)));
        let cases = view.standing().filter(|case| case.cable() == Some(CableId::new(ends)));
        let parts =
            link.into_iter().chain(cases.map(|case| format!("{} {}", case.severity, case.kind)));
        format!("{} -> {}: {}", view.label(from), view.label(to), Vec::from_iter(parts).join(", "))
    };
    let end = match &trace.outcome {
        Outcome::Arrives => None,
        Outcome::Breaks(fault) => Some(format!(
            "BROKEN: {} {}",
            view.node_name(fault.switch),
            route_fault_text(fault, view)
        )),
        Outcome::Unknown(why) => Some(format!("and then unknown: {why}")),
    };
    trace.links.iter().map(line).chain(end).collect()
}

fn routing(path: &Path) -> String {
    let others = "This is the static route. Only the two ends' own cables are certain, and packets may take any shortest path between them.";
    match path.traced.routing {
        Routing::Static => {
            "Static: packets take these links now. An earlier transfer may have had another route."
                .to_owned()
        }
        Routing::Adaptive => format!("Adaptive routing is on. {others}"),
        Routing::Unknown => format!("It is not known whether adaptive routing is on. {others}"),
    }
}
