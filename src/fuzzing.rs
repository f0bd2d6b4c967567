//! What must hold for any bytes at all. The fuzzer (`fuzz/`) and the property tests call these.
//!
//! Each function panics if its parser does, or if what the parser accepts breaks a promise.

use std::io::sink;

use crate::check::{Expected, Policy};
use crate::compat::{self, report as legacy};
use crate::files::{Fault, input};
use crate::model::text::is_unsafe;
use crate::model::{CounterSet, Plan, PortNumber, Read, Scan};
use crate::pipeline::{Pipeline, Show};
use crate::report::{csv, html, plan, prometheus, table};
use crate::schema::{self, Layout, SavedScan};
use crate::view::{Verdict, View};
use crate::{config, import};

/// What the strict and the lenient parser of one kind of file accept.
fn accepted<T>(
    bytes: &[u8],
    strict: fn(&str) -> Result<T, Fault>,
    lenient: fn(&str, &mut Vec<Fault>) -> Result<T, Fault>,
) -> [Option<T>; 2] {
    let text = input::decode(bytes);
    [strict(&text).ok(), lenient(&text, &mut Vec::new()).ok()]
}

/// Datagrams and attributes.
pub fn wire(bytes: &[u8]) {
    crate::wire::exercise(bytes);
}

/// Threshold files: what is accepted reads the same when written out plainly.
pub fn thresholds(bytes: &[u8]) {
    let parsed =
        |bytes: &[u8]| accepted(bytes, config::thresholds::parse, compat::files::thresholds);
    for (parser, limits) in parsed(bytes).into_iter().enumerate().filter(|it| it.1.is_some()) {
        let lines = limits.iter().flatten().map(|threshold| format!("{threshold}\n"));
        assert_eq!(parsed(lines.collect::<String>().replace(',', "").as_bytes())[parser], limits);
    }
}

/// Node-name maps: no name is empty or spans lines.
pub fn names(bytes: &[u8]) {
    for names in accepted(bytes, config::names::parse, compat::files::names).iter().flatten() {
        assert!(names.values().all(|name| !name.is_empty() && !name.contains(['\n', '\0'])));
    }
}

/// `ibdiag.conf`: nothing is accepted that could not be handed to libibumad.
pub fn config(bytes: &[u8]) {
    for config in
        accepted(bytes, config::ibdiag::parse, compat::files::ibdiag).into_iter().flatten()
    {
        assert!(config.device.is_none_or(|name| !name.is_empty() && !name.contains('\0')));
        assert!(config.port.is_none_or(|port| (1..=PortNumber::MAX.0).contains(&port)));
        assert!(config.timeout.is_none_or(|it| (1..=i32::MAX as u128).contains(&it.as_millis())));
    }
}

/// A subnet manager's files of keys and neighbours: each line gives one entry at most.
pub fn keys(bytes: &[u8]) {
    let (text, mut keys) = (input::decode(bytes), Default::default());
    let _ = config::keys::parse_keys(&text, &mut keys);
    let _ = config::keys::parse_neighbours(&text, &mut keys);
    assert!(keys.keys.len().max(keys.neighbours.len()) <= text.split(['\n', '\r']).count());
}

/// Ignore files: a rule names only counters that are judged.
pub fn ignore(bytes: &[u8]) {
    for counters in config::ignore::parse(&input::decode(bytes))
        .iter()
        .flatten()
        .filter_map(|rule| rule.counters)
    {
        assert!(!counters.is_empty() && (counters - CounterSet::JUDGED).is_empty());
    }
}

/// The cache of `ibnetdiscover`.
pub fn cache(bytes: &[u8]) {
    import::cache::parse(bytes).into_iter().map(SavedScan::from).for_each(use_scan);
}

/// The text of `ibnetdiscover`.
pub fn topology(bytes: &[u8]) {
    use_foreign(import::topology::parse(&input::decode(bytes)));
}

/// The report of `ibnetdiscover -p`.
pub fn ports(bytes: &[u8]) {
    use_foreign(import::ports::parse(&input::decode(bytes)));
}

/// The dump of `ibdiagnet`. Form feeds part it from its `.net_dump_ext` and `.cables` files.
pub fn ibdiagnet(bytes: &[u8]) {
    let text = input::decode(bytes);
    let mut files = text.split('\x0c');
    let [dump, net_dump_ext, cables] = [(); 3].map(|()| files.next().unwrap_or_default());
    let beside = import::ibdiagnet::Beside { net_dump_ext, cables, is_asked_for: true };
    use_foreign(import::ibdiagnet::parse(dump, &beside));
}

/// What `iblinkinfo` prints.
pub fn iblinkinfo(bytes: &[u8]) {
    use_foreign(import::listing::iblinkinfo::parse(&input::decode(bytes)));
}

/// What `ibqueryerrors` prints.
pub fn ibqueryerrors(bytes: &[u8]) {
    use_foreign(import::listing::ibqueryerrors::parse(&input::decode(bytes)));
}

/// The site file.
pub fn site(bytes: &[u8]) {
    _ = config::site::parse(&input::decode(bytes));
}

/// Cabling plans in `.xlsx` files.
pub fn workbook(bytes: &[u8]) {
    config::plan::parse_workbook(bytes).into_iter().for_each(use_plan);
}

/// Cabling plans in CSV.
pub fn plan(bytes: &[u8]) {
    config::plan::parse(&input::decode(bytes)).into_iter().for_each(use_plan);
}

/// Held against a small subnet, no row goes uncounted unless it repeats another.
fn use_plan(plan: Plan) {
    let subnet =
        import::parse(include_bytes!("../fixtures/files/tiny.ibnet")).expect("it is sound");
    let (rows, checked) = (plan.cables.len(), held_against(plan, subnet));
    let count = checked.plan_count().expect("there is a plan");
    assert!(
        (1..=rows).contains(&(count.as_planned + count.wrong + count.missing + count.not_checked))
    );
    assert_eq!(count.not_checked > 0, checked.verdict == Verdict::Incomplete);
    render_all(&checked);
}

fn held_against(plan: Plan, saved: SavedScan) -> View {
    let policy = Policy { expected: Some(Expected::Plan(plan.into())), ..Policy::default() };
    show(policy, saved)
}

fn show(policy: Policy, saved: SavedScan) -> View {
    let mut pipeline = Pipeline::new(policy, Default::default());
    pipeline.resume(saved);
    pipeline.show(Show { lists_last_scan: true, ..Show::default() }).expect("no scope can fail")
}

/// Both ends of every link in another program's file agree.
fn use_foreign(scan: Result<Scan, Fault>) {
    let Ok(scan) = scan else { return };
    for (node, port) in scan.links() {
        assert_eq!(scan.peer(port).and_then(|(_, far)| far.peer), Some(node.port_id(port)));
    }
    use_scan(scan.into());
}

/// Saved scans, and whatever else `show` is given.
pub fn saved(bytes: &[u8]) {
    if let Ok(saved) = import::parse(bytes) {
        use_scan(saved);
    }
}

/// A scan that loads is in order, can be judged and reported, and survives being saved.
fn use_scan(saved: SavedScan) {
    let scan = &saved.state.scan;
    assert!(scan.nodes.is_sorted_by(|a, b| a.guid < b.guid));
    for node in &scan.nodes {
        assert!(node.ports.is_sorted_by(|a, b| a.number < b.number));
        assert!(node.ports.iter().all(|port| port.number <= PortNumber::MAX));
    }
    let mut since_itself = Pipeline::default();
    since_itself.resume(saved.clone());
    since_itself.compare(saved.clone(), Show::default()).iter().for_each(render_all);
    let checked = show(Policy::default(), saved);
    if checked.scan.ports().any(|(_, port)| port.read == Read::Failed) {
        assert_eq!(checked.verdict, Verdict::Incomplete);
    }
    render_all(&checked);

    let reload = |checked: &View| {
        let mut text = Vec::new();
        schema::render(checked, Layout::OneLine, &mut text).expect("a vector takes any write");
        assert!(!String::from_utf8_lossy(text.trim_ascii_end()).contains(is_unsafe));
        show(Policy::default(), import::parse(&text).expect("our own document loads"))
    };
    // The first save rounds times, and drops what is out of scope.
    let saved = reload(&checked);
    assert_eq!(saved.scan.ports().count(), checked.scan.ports().count());
    let again = reload(&saved);
    assert_eq!((&again.scan, &again.increases), (&saved.scan, &saved.increases));
}

fn render_all(checked: &View) {
    let out = &mut sink();
    let ports = table::Options { ports: true, data: true, report_port: true, ..Default::default() };
    let lines =
        legacy::Options { data: true, report_port: true, details: true, ..Default::default() };
    let outcomes = [
        csv::render(checked, out),
        html::render(checked, out),
        legacy::render(checked, &lines, out),
        plan::render(checked, out),
        prometheus::render(checked, prometheus::MetricSet::Full, out),
        prometheus::render(checked, prometheus::MetricSet::Lean, out),
        table::render(checked, &table::Options::default(), out),
        table::render(checked, &ports, out),
    ];
    assert!(outcomes.iter().all(Result::is_ok));
}
