//! The links between two nodes, as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::{PortId, Routing};
use crate::schema::{self, FindingRecord, Layout};
use crate::view::path::Path;

#[derive(Serialize)]
struct Document<'a> {
    verdict: &'static str,
    routing: Routing,
    there: Vec<LinkRecord>,
    back: Vec<LinkRecord>,
    findings: Vec<PathFinding>,
    problems: &'a [String],
}

#[derive(Serialize)]
struct LinkRecord {
    from: PortId,
    to: PortId,
    rail: usize,
    place: String,
    rate: Option<String>,
}

#[derive(Serialize)]
struct PathFinding {
    /// False for a finding on one of the other shortest paths.
    on_route: bool,
    #[serde(flatten)]
    finding: FindingRecord,
}

pub fn json(path: &Path, out: &mut dyn Write) -> io::Result<()> {
    let view = &path.view;
    let [there, back] = [0, 1].map(|way| {
        let rails = path.traced.rails.iter().enumerate();
        let links = rails
            .flat_map(|(rail, traces)| traces[way].links.iter().map(move |&ends| (rail, ends)));
        Vec::from_iter(links.map(|(rail, ends @ [from, to])| {
            let rate = view.scan.link(ends).and_then(|link| link.rate_name());
            LinkRecord { from, to, rail, place: view.nodes.cable_name(&ends), rate }
        }))
    });
    let cases =
        path.findings().map(|it| (true, it)).chain(path.other_findings().map(|it| (false, it)));
    let findings = cases.map(|(on_route, case)| PathFinding {
        on_route,
        finding: schema::finding(&view.state, case),
    });
    let (verdict, routing, problems) =
        (path.verdict().name(), path.traced.routing, &*path.problems);
    let document =
        Document { verdict, routing, there, back, findings: findings.collect(), problems };
    schema::write_json(&document, Layout::Lines, out)
}
