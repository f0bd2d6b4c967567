//! The library, as another crate uses it.

use ibsweep::{
    Counter, ErrorKind, Kind, Limits, Report, Scan, Scanner, Settings, Severity, Verdict,
};

fn demo(settings: Settings, limits: &Limits) -> Report {
    Scanner::demo(settings).scan().unwrap().check(limits).unwrap()
}

#[test]
fn a_bad_cable_comes_with_both_ends_and_their_counters() {
    let report = demo(Settings::default(), &Limits::default());
    assert_eq!((report.verdict(), report.problems().len()), (Verdict::Findings, 0));
    assert!(report.findings().is_sorted_by(|a, b| a.severity() >= b.severity()));

    let finding = report.findings().find(|finding| finding.kind() == Kind::LinkErrors).unwrap();
    let [near, far] = finding.ends().collect::<Vec<_>>()[..] else { panic!("{finding:?}") };
    assert!(near.total(Counter::SymbolErrors).unwrap() > 0);
    assert_eq!(near.rise(Counter::SymbolErrors), None);
    let peer = near.peer().unwrap();
    assert_eq!(peer.id(), far.id());
    assert_eq!(near.to_string(), format!("{} port {}", near.node_name(), near.id().port));
    assert!(finding.to_string().contains(&format!("{near} <-> {far}: {}", finding.summary())));

    let cable = Settings::default().only(&format!("{}:{}", near.id().node, near.id().port));
    assert_eq!(demo(cable.unwrap(), &Limits::default()).ports().count(), 2);
}

#[test]
fn limits_change_the_verdict() {
    let report = demo(Settings::default(), &Limits::default());
    let quiet = report.ports().find(|port| {
        let is_named = |end: ibsweep::Port| end.to_string() == port.to_string();
        port.total(Counter::TransmitWait) > Some(0)
            && !report.findings().flat_map(|it| it.ends()).any(is_named)
    });
    let quiet = quiet.map(|port| format!("{}:{}", port.id().node, port.id().port)).unwrap();
    let verdict =
        |limits: &Limits| demo(Settings::default().only(&quiet).unwrap(), limits).verdict();

    let strict = Limits::default().threshold("PortXmitWait=0").unwrap();
    assert_eq!(verdict(&Limits::default()), Verdict::Clean);
    assert_eq!(verdict(&strict), Verdict::Findings);
    assert_eq!(verdict(&strict.clone().fail_on(Severity::Critical)), Verdict::Clean);
    assert_eq!(verdict(&strict.suppress("PortXmitWait").unwrap()), Verdict::Clean);
}

#[test]
fn a_saved_report_loads_as_the_same_scan() {
    let (dir, report) =
        (tempfile::tempdir().unwrap(), demo(Settings::default(), &Limits::default()));
    let path = dir.path().join("scan.json.gz");
    report.save(&path).unwrap();
    let loaded = Scan::load(&path).unwrap().check(&Limits::default()).unwrap();
    let [before, after] = [report, loaded].map(|report| {
        let mut json = Vec::new();
        report.write_json(&mut json).unwrap();
        String::from_utf8(json).unwrap()
    });
    assert!(before == after && before.contains("link-errors"));
}

#[test]
fn errors_say_what_they_are_about() {
    let rate = Limits::default().threshold("SymbolErrorCounter=120/h").unwrap();
    let nowhere = Settings::default().only("no-such-node").unwrap();
    for (error, kind, words) in [
        (
            Limits::default().threshold("SymbolErors=1").err(),
            ErrorKind::Invalid,
            "SymbolErrorCounter",
        ),
        (Settings::default().only("leaf:999").err(), ErrorKind::Invalid, "at most 254"),
        (
            Scanner::demo(Settings::default()).scan().unwrap().check(&rate).err(),
            ErrorKind::Invalid,
            "rate",
        ),
        (Scanner::demo(nowhere).scan().err(), ErrorKind::UnknownTarget, "no-such-node"),
        (
            Scanner::open(Settings::default().device("none_0")).err(),
            ErrorKind::LocalPort,
            "InfiniBand",
        ),
        (Scan::load("/no/such/scan.json").err(), ErrorKind::File, "No such file"),
    ] {
        let error = error.unwrap();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
}

#[test]
fn ports_and_findings_are_typed_and_agree_with_their_names() {
    use ibsweep::{Gauge, NodeKind, PortState, Speed, Width};
    let mut scanner = Scanner::demo(Settings::default().phy(true));
    let earlier = scanner.scan().unwrap();
    let later = scanner.confirm(&earlier).unwrap().check_since(&earlier, &Limits::default());
    let report = earlier.check(&Limits::default()).unwrap();
    assert!(later.summary().contains("links confirmed"), "{}", later.summary());
    let worst = report.incidents().next().unwrap().findings().next().unwrap();
    let port = worst.ends().next().unwrap();
    assert_eq!((worst.kind(), port.to_string()), (Kind::LinkErrors, "spine01 port 3".into()));
    assert_eq!(
        (port.node_kind(), port.state(), port.width(), port.speed()),
        (Some(NodeKind::Switch), Some(PortState::Active), Some(Width::X4), Some(Speed::Hdr))
    );
    assert!(port.total(Counter::SymbolErrors) > Some(0) && port.lid().is_some());
    assert!(port.total(Counter::SymbolErrors) > Some(0));
    assert_eq!((later.port(port.id()), port.peer().unwrap().peer()), (Some(port), Some(port)));
    assert!(port.module().unwrap().is_optical && port.gauge(Gauge::RxPower).len() == 4);
    assert!(report.ports().any(|port| Counter::ALL.iter().any(|&it| port.is_saturated(it))));
    assert!(
        report.warnings().any(|warning| warning.contains("registers"))
            && !report.is_manager_missing()
    );
}

#[test]
fn names_known_problems_limits_and_a_plan_apply_as_on_the_command_line() {
    use ibsweep::{Guid, NodeNames};
    let file = |name| crate::support::fixture(&format!("files/{name}"));
    let names = NodeNames::from_iter([(Guid(0xa00), "top".to_owned())]);
    let dump = Scan::load(file("tiny.db_csv")).unwrap().renamed(&names);
    let kinds = |limits: Limits| {
        let report = dump.clone().check(&limits).unwrap();
        (Vec::from_iter(report.findings().map(|it| it.kind())), report.ignored_findings().len())
    };
    assert_eq!(
        kinds(Limits::default()),
        (vec![Kind::LinkErrors, Kind::LinkDegraded, Kind::PortDisabled], 0)
    );
    assert_eq!(
        kinds(Limits::default().ignore("top:2 # ticket 7").unwrap()),
        (vec![Kind::LinkErrors, Kind::PortDisabled], 1)
    );
    let lax = [Counter::SymbolErrors, Counter::ReceiveErrors]
        .into_iter()
        .try_fold(Limits::default(), |it, counter| it.threshold(&format!("{counter}=70000")));
    assert_eq!(kinds(lax.unwrap().expect(&dump)).0, [Kind::LinkDegraded, Kind::PortDisabled]);
    let report =
        dump.clone().check(&Limits::default().expect_file(file("plan.csv")).unwrap()).unwrap();
    assert!(report.problems().any(|it| it.contains("5 of its 5 rows do not fit")), "{report:?}");
    let error = NodeNames::load("/no/such/map").unwrap_err();
    let source = std::error::Error::source(&error).unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(source.unwrap().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn an_expected_topology_with_gaps_or_without_links_does_not_pass_in_silence() {
    use std::sync::{Arc, atomic::AtomicBool};
    let scan = |settings| Scanner::demo(settings).scan().unwrap();
    let check = |expected: &Scan| {
        scan(Settings::default()).check(&Limits::default().expect(expected)).unwrap()
    };
    let warns = |report: &ibsweep::Report| report.warnings().any(|it| it.contains("go unnoticed"));
    let whole = check(&scan(Settings::default()));
    assert!(!warns(&whole) && whole.verdict() == Verdict::Findings);

    let dir = tempfile::tempdir().unwrap();
    let saved = |name, settings| {
        let path = dir.path().join(name);
        scan(settings).check(&Limits::default()).unwrap().save(&path).unwrap();
        path
    };
    let part = saved("part", Settings::default().only("leaf02:33").unwrap());
    assert!(warns(&check(&Scan::load(part).unwrap())));

    let empty = saved("empty", Settings::default().cancel_with(Arc::new(AtomicBool::new(true))));
    let report = check(&Scan::load(&empty).unwrap());
    assert_eq!(report.verdict(), Verdict::Incomplete);
    assert!(report.problems().any(|problem| problem.contains("has no links")));
    let error = Limits::default().expect_file(empty).unwrap_err();
    assert!(error.to_string().contains("has no links"), "{error}");
}

#[test]
fn a_scan_tells_its_progress_and_can_be_cancelled() {
    use std::sync::atomic::{AtomicBool, Ordering};
    let (flag, (sender, progress)) =
        (std::sync::Arc::<AtomicBool>::default(), std::sync::mpsc::channel());
    let mut scanner = Scanner::demo(Settings::default().cancel_with(flag.clone()));
    scanner.on_progress(move |now| sender.send(now).unwrap());
    let report = scanner.scan().unwrap().check(&Limits::default()).unwrap();
    assert_eq!(progress.try_iter().last().unwrap().ports_read, report.ports().count());
    flag.store(true, Ordering::Relaxed);
    let report = scanner.scan().unwrap().check(&Limits::default()).unwrap();
    assert_eq!((report.verdict(), report.ports().count()), (ibsweep::Verdict::Incomplete, 0));
}

#[test]
fn the_history_of_a_store_is_that_of_the_command() {
    let lab = crate::support::Lab::wide(&crate::support::topology::small());
    lab.ibsweep(&["--state", "store"]).wire("CLOCK_S", -600).run().exits(0);
    lab.inject("leaf001", 3, "PortRcvErrors", 110);
    lab.ibsweep(&["--state", "store"]).wire("CLOCK_S", -300).run();
    let now = ibsweep::Timestamp::now();
    let time = now - jiff::SignedDuration::from_secs(500)..now;
    let read = |only| ibsweep::History::read(lab.dir().join("store"), time.clone(), &[only]);
    let history = read("leaf001:3").unwrap();
    assert_eq!(
        (history.verdict, &*history.events[0].counters),
        (Verdict::Findings, &[(Counter::ReceiveErrors, 110)][..])
    );
    assert!(history.events[0].place.contains("node00010"), "{history:?}");
    assert_eq!(read("leaf001:4").unwrap().verdict, Verdict::Clean);
    assert!(read("nowhere").unwrap_err().to_string().contains("nowhere"));
}
