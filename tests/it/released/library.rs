//! A program that uses the whole public library, as released.
//!
//! Each method is called through a pointer of its exact type, so a changed signature does not
//! compile. Where the type cannot be named, a bound in `bounds.rs` stands in for it.

use std::collections::HashSet;
use std::fmt::Debug;
use std::time::Duration;

use ibsweep::{
    Error, ErrorKind, Finding, Limits, Port, Report, Scan, Scanner, Settings, Severity, Verdict,
};

use super::bounds::{all, counted, ends, load, save, write_json};
use crate::support::fixture;

fn released(name: &str) -> Scan {
    load(fixture(&format!("released/scans/{name}"))).unwrap()
}

fn failure<T: Debug>(result: Result<T, Error>) -> ErrorKind {
    let kind: fn(&Error) -> ErrorKind = Error::kind;
    let error = result.unwrap_err();
    assert!(!error.to_string().is_empty());
    kind(&error)
}

#[test]
fn a_program_can_use_the_whole_released_api() {
    name_severities_and_verdicts();
    scan_a_subnet();
    judge_by_limits();
    read_findings_and_ports();
    write_and_load_a_report();
}

fn name_severities_and_verdicts() {
    const ALL: [Severity; 3] = Severity::ALL;
    let name: fn(Severity) -> &'static str = Severity::name;
    assert_eq!(ALL.map(name), ["critical", "warning", "info"]);
    assert!(ALL[0] > ALL[1] && ALL[1] > ALL[2] && HashSet::from(ALL).len() == 3);
    assert_eq!(Severity::default(), Severity::Warning);
    // Users may match these two enums without a wildcard, so neither can gain a variant.
    for severity in ALL {
        let expected = match severity {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Critical => "critical",
        };
        assert_eq!((name(severity), &*severity.to_string()), (expected, expected));
    }

    let name: fn(Verdict) -> &'static str = Verdict::name;
    let status: fn(Verdict) -> u8 = Verdict::status;
    for verdict in [Verdict::Clean, Verdict::Findings, Verdict::Incomplete] {
        let expected = match verdict {
            Verdict::Clean => ("clean", 0),
            Verdict::Findings => ("findings", 1),
            Verdict::Incomplete => ("incomplete", 3),
        };
        assert_eq!((name(verdict), status(verdict)), expected);
        assert_eq!(verdict.to_string(), expected.0);
    }
}

fn scan_a_subnet() {
    let device: fn(Settings, &str) -> Settings = Settings::device;
    let port: fn(Settings, u8) -> Settings = Settings::port;
    let timeout: fn(Settings, Duration) -> Settings = Settings::timeout;
    let m_key: fn(Settings, u64) -> Settings = Settings::m_key;
    let fec: fn(Settings, bool) -> Settings = Settings::fec;
    let only: fn(Settings, &str) -> Result<Settings, Error> = Settings::only;
    let open: fn(Settings) -> Result<Scanner, Error> = Scanner::open;
    let demo: fn(Settings) -> Scanner = Scanner::demo;
    let scan: fn(&mut Scanner) -> Result<Scan, Error> = Scanner::scan;
    let reread: fn(&mut Scanner, &Scan) -> Result<Scan, Error> = Scanner::reread;

    let settings = m_key(timeout(Settings::default(), Duration::from_secs(10)), 0);
    assert_eq!(failure(open(port(device(settings.clone(), "none_0"), 1))), ErrorKind::LocalPort);
    assert_eq!(failure(only(settings.clone(), "leaf:999")), ErrorKind::Invalid);
    let nowhere = only(settings.clone(), "no-such-node").unwrap();
    assert_eq!(failure(scan(&mut demo(nowhere))), ErrorKind::UnknownTarget);

    for with_fec in [false, true] {
        let mut scanner = demo(fec(only(settings.clone(), "spine01:3").unwrap(), with_fec));
        let earlier = scan(&mut scanner).unwrap();
        let later = reread(&mut scanner, &earlier).unwrap();
        let report = later.check_since(&earlier, &Limits::default());
        let ports = all(report.ports());
        assert_eq!(ports.len(), 2);
        for port in ports {
            assert!(port.increase("SymbolErrorCounter").is_some(), "{port:?}");
            assert_eq!(port.counter("PortFECCorrectableBlockCtr").is_some(), with_fec, "{port:?}");
        }
    }
}

fn judge_by_limits() {
    let threshold: fn(Limits, &str) -> Result<Limits, Error> = Limits::threshold;
    let suppress: fn(Limits, &str) -> Result<Limits, Error> = Limits::suppress;
    let fail_on: fn(Limits, Severity) -> Limits = Limits::fail_on;
    let check: fn(Scan, &Limits) -> Result<Report, Error> = Scan::check;
    let check_since: fn(Scan, &Scan, &Limits) -> Report = Scan::check_since;
    let verdict: fn(&Report) -> Verdict = Report::verdict;
    let summary: fn(&Report) -> String = Report::summary;

    // Between these two scans, the cable took 5,000 symbol errors.
    let (earlier, later) = (released("copies.json"), released("cable.json"));
    let since = |limits: Result<Limits, Error>| {
        verdict(&check_since(later.clone(), &earlier, &limits.unwrap()))
    };
    assert_eq!(since(threshold(Limits::default(), "SymbolErrorCounter=4999")), Verdict::Findings);
    assert_eq!(since(threshold(Limits::default(), "SymbolErrorCounter=5000")), Verdict::Clean);
    assert_eq!(since(suppress(Limits::default(), "SymbolErrorCounter")), Verdict::Clean);

    let slow_link = |severity| check(released("rare.json"), &fail_on(Limits::default(), severity));
    assert_eq!(verdict(&slow_link(Severity::Warning).unwrap()), Verdict::Findings);
    assert_eq!(verdict(&slow_link(Severity::Critical).unwrap()), Verdict::Clean);

    let incomplete = check(released("problems.json"), &Limits::default()).unwrap();
    let problems = counted::<String>(incomplete.problems());
    assert_eq!((verdict(&incomplete), problems.len()), (Verdict::Incomplete, 1));
    assert!(problems[0].contains("compute") && !summary(&incomplete).is_empty());

    assert_eq!(failure(threshold(Limits::default(), "NoSuchCounter=1")), ErrorKind::Invalid);
    assert_eq!(failure(suppress(Limits::default(), "NoSuchCounter")), ErrorKind::Invalid);
    let rate = threshold(Limits::default(), "SymbolErrorCounter=120/h").unwrap();
    assert_eq!(failure(check(earlier, &rate)), ErrorKind::Invalid);
}

fn read_findings_and_ports() {
    let report = released("deltas.json.gz").check(&Limits::default()).unwrap();
    assert_eq!(all::<Port<'_>>(report.ports()).len(), 13);
    read_a_finding(&report);
}

fn read_a_finding<'a>(report: &'a Report) {
    let severity: fn(&Finding<'a>) -> Severity = Finding::severity;
    let kind: fn(&Finding<'a>) -> &'static str = Finding::kind;
    let texts: [fn(&Finding<'a>) -> String; 3] =
        [Finding::summary, Finding::cause, Finding::action];
    let node_guid: fn(&Port<'a>) -> u64 = Port::node_guid;
    let node_name: fn(&Port<'a>) -> String = Port::node_name;
    let number: fn(&Port<'a>) -> u8 = Port::number;
    let peer: fn(&Port<'a>) -> Option<Port<'a>> = Port::peer;
    let counter: fn(&Port<'a>, &str) -> Option<u64> = Port::counter;
    let increase: fn(&Port<'a>, &str) -> Option<u64> = Port::increase;

    let findings = counted::<Finding<'a>>(report.findings());
    let is_on_left = |it: &&Finding| it.ends().next().is_some_and(|end| end.node_name() == "left");
    let finding = *findings.iter().find(is_on_left).unwrap();
    assert_eq!((severity(&finding), kind(&finding)), (Severity::Critical, "link-errors"));
    assert!(texts.iter().all(|text| !text(&finding).is_empty()));
    assert_eq!(finding.to_string().lines().count(), 1);

    let [near, far] = ends(finding)[..] else { panic!("{finding:?}") };
    let place = |port| (node_guid(&port), node_name(&port), number(&port));
    assert_eq!(place(near), (0x20_0000, "left".to_owned(), 2));
    assert_eq!(place(far), (0x20_0001, "right".to_owned(), 1));
    assert_eq!(peer(&near).map(place), Some(place(far)));
    assert_eq!(near.to_string(), "left port 2");
    let values = |name| (counter(&near, name), increase(&near, name));
    assert_eq!(values("SymbolErrorCounter"), (Some(75_000), Some(5_000)));
    assert_eq!(values("NoSuchCounter"), (None, None));
}

fn write_and_load_a_report() {
    let into_scan: fn(Report) -> Scan = Report::into_scan;
    let json = |scan: Scan| {
        let mut bytes = Vec::new();
        write_json(&scan.check(&Limits::default()).unwrap(), &mut bytes).unwrap();
        serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()
    };
    let report = released("changed.json").check(&Limits::default()).unwrap();
    let before = json(into_scan(report.clone()));
    assert!(before["format"] == "ibsweep" && before["version"] == 1);

    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("scan.json.gz");
    save(&report, &path).unwrap();
    assert!(std::fs::read(&path).unwrap().starts_with(b"\x1f\x8b"), "the file is not gzipped");
    assert_eq!(json(load(&path).unwrap()), before);

    assert_eq!(failure(load(dir.path().join("absent"))), ErrorKind::File);
    assert_eq!(failure(save(&report, dir.path().join("absent/scan.json"))), ErrorKind::File);
}
