pub mod story;

use story::{PERIODS, Story, host, pipeline, switch};

use super::*;
use crate::model::{BitErrors, Counter, Gauge, Phy, Physical, Width};
use crate::report::prometheus;
use crate::sweep::{Options, Topology};
use crate::transport::simulated;
use crate::view::Verdict;

fn log(round: &Round) -> Vec<String> {
    round.events.iter().map(Event::to_string).collect()
}

fn metrics(round: &Round) -> String {
    let mut out = Vec::new();
    prometheus::render(&round.checked, Default::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn each_change_is_logged_once() {
    let mut story = Story::new(&["a", "b", "c", "d", "e\n\u{1b}[2J"]);
    story.add(host(4), Counter::SymbolErrors, 9);
    let totals =
        "finding: new warning link-errors on d port 1 <-> leaf01 port 4: 9 symbol errors in total";
    assert_eq!(log(&story.round()), [totals]);

    story.unplug(1);
    story.add(switch(2), Counter::LinkDowned, 2);
    story.add(host(2), Counter::LinkDowned, 2);
    [switch(3), host(3)].into_iter().for_each(|end| story.port(end).link.width = Some(Width::X1));
    story.add(host(4), Counter::SymbolErrors, -9);
    story.silence(host(5));
    let expected = [
        "link down: leaf01 port 1 to a port 1",
        "link bounced: leaf01 port 2 to b port 1, 2 times",
        "rate changed: leaf01 port 3 to c port 1, from 4x HDR to 1x HDR",
        "counter reset: d port 1 (SymbolErrorCounter)",
        r"not read: e\n\u{1b}[2J port 1",
    ];
    let (findings, changes): (Vec<_>, Vec<_>) =
        log(&story.round()).into_iter().partition(|it| it.starts_with("finding"));
    assert_eq!(changes, expected);
    let kinds =
        ["critical link-flapping on b port 1", "warning link-missing", "warning link-degraded"];
    assert!(
        findings.len() == 3 && findings.iter().zip(kinds).all(|(line, kind)| line.contains(kind)),
        "{findings:?}"
    );
    assert_eq!(log(&story.round()), [""; 0]);

    story.plug(1, "a");
    assert_eq!(log(&story.round()), ["link up: leaf01 port 1 to a port 1, at 4x HDR"]);
}

#[test]
fn a_flood_of_events_is_counted() {
    let mut story = Story::new(&["host"; 40]);
    story.round();
    (1..=40).for_each(|number| story.unplug(number));
    let log = log(&story.round());
    assert_eq!(log[0], "incident: host host is down (40 links)");
    assert_eq!((log.len(), &*log[17]), (18, "link down: and 24 more"));
}

#[test]
fn errors_during_an_outage_show_when_it_ends() {
    let mut story = Story::new(&["a"]);
    story.round();
    let failed = story.failed_round("unplugged");
    assert_eq!(log(&failed), ["no scan: unplugged"]);
    assert_eq!(failed.checked.verdict, Verdict::Incomplete);
    story.add(host(1), Counter::SymbolErrors, 7);
    assert_eq!(log(&story.failed_round("unplugged")), [""; 0]);

    let back = story.round();
    assert_eq!(log(&back), ["scanning: the subnet answers"]);
    assert_eq!(back.checked.port(host(1)).unwrap().judged(Counter::SymbolErrors), Some(7));
    assert_eq!((back.failure, back.tally.scans, back.tally.failures), (None, 2, 2));
}

#[test]
fn metrics_are_in_base_units_and_keep_the_labels_of_a_link_that_is_down() {
    let labels = r#"{guid="0x0000000000000100",port="1",node="leaf01",peer_guid="0x0000000000000001",peer_port="1",peer="a"}"#;
    let mut story = Story::new(&["a"]);
    story.add(switch(1), Counter::TransmitData, 1 << 62);
    let linked = metrics(&story.round());
    assert!(linked.contains(&format!("_port_rate_bytes_per_second{labels} 25000000000\n")));
    story.unplug(1);
    story.round();
    for text in [linked, metrics(&story.round())] {
        assert!(text.contains(&format!("_transmit_bytes_total{labels} 18446744073709551616\n")));
    }
}

/// The rounds, of 40, that discover, and those that confirm. In round 5 the counters show a `change`.
fn closer_looks(change: fn(&mut Story)) -> [Vec<u32>; 2] {
    let (mut story, mut schedule) = (Story::new(&["a", "b"]), Schedule::new(PERIODS));
    let (mut known, mut rounds) = (None::<Arc<Scan>>, [Vec::new(), Vec::new()]);
    story.scan.discovered = Some(story.scan.started);
    for round in 0..40 {
        story.scan.source = match schedule.next(known.as_deref()) {
            Topology::Discover => Source::Discovery,
            Topology::Trust(_) if round != 5 => Source::Reread,
            _ => Source::Confirmed,
        };
        if round == 5 {
            change(&mut story);
        }
        let checked = story.round().checked;
        schedule.handle_round(known.as_deref(), &checked);
        schedule.handle_time(PERIODS.interval);
        if checked.scan.source != Source::Reread {
            rounds[usize::from(checked.scan.source == Source::Confirmed)].push(round);
        }
        known = Some(Arc::clone(&checked.scan));
    }
    rounds
}

#[test]
fn discovery_follows_the_period_and_an_unsettled_subnet_is_confirmed_sooner() {
    assert_eq!(
        closer_looks(|story| story.add(switch(1), Counter::LinkDowned, 1)),
        [vec![0, 30], vec![5]]
    );
    let backing_off = [vec![0, 30], vec![5, 6, 8, 12, 20]];
    assert_eq!(closer_looks(|story| story.silence(host(1))), backing_off);
    assert_eq!(closer_looks(|story| story.unplug(1)), backing_off);
}

#[test]
fn the_local_port_is_tried_until_it_opens_and_the_stop_flag_ends_the_rounds() {
    let (stop, mut tries) = (Arc::<AtomicBool>::default(), 0);
    let flag = Arc::clone(&stop);
    let open = move |_: &State| {
        tries += 1;
        anyhow::ensure!(tries == 3, "not yet");
        Ok(Sweeper::new(
            vec![Box::new(simulated::demo(Duration::ZERO))],
            Options::default(),
            Arc::clone(&flag),
        ))
    };
    let periods = Periods { interval: Duration::from_millis(1), ..PERIODS };
    let mut monitor = Monitor::new(Box::new(open), pipeline(), periods, Arc::clone(&stop));
    let scanned: Vec<_> = monitor.by_ref().take(5).map(|round| round.failure.is_none()).collect();
    assert_eq!(scanned, [false, false, true, true, true]);
    stop.store(true, Ordering::Relaxed);
    assert!(monitor.next().is_none());
}

#[test]
fn a_dead_link_keeps_the_labels_of_its_peer_through_a_restart() {
    let mut story = Story::new(&["a", "b"]);
    story.round();
    story.unplug(2);
    story.restart();
    let text = metrics(&story.round());
    let state = text.lines().find(|it| it.starts_with("ibsweep_port_state") && it.ends_with(" 1"));
    assert!(state.unwrap().contains(r#"peer="b""#), "{text}");
}

#[test]
fn bit_error_rates_stand_until_the_physical_layer_is_read_again() {
    let mut story = Story::new(&["a"]);
    let mut rates = Vec::new();
    for (bits, symbol) in [(1000, 1), (3000, 9), (4000, 9)] {
        let errors = BitErrors { bits, symbol: Some(symbol), ..BitErrors::default() };
        let phy = Some(Phy { errors, ..Phy::default() });
        story.port(host(1)).physical = Some(Physical { phy, ..Physical::default() }.into());
        for _ in 0..3 {
            let checked = story.round().checked;
            rates.extend(checked.port(host(1)).unwrap().gauge(Gauge::SymbolBer));
        }
    }
    assert_eq!(rates, [[0.001; 3], [0.004; 3], [0.0; 3]].concat());
}
