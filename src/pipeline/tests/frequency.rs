//! Three hours of faults, read every ten seconds, every five minutes and every hour.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::SignedDuration;

use crate::check::tests::story::{Story, port_id};
use crate::model::Counter::{self, *};
use crate::model::{CableId, Severity};
use crate::pipeline::Pipeline;

const HOUR: u32 = 3600;
const CABLES: [[&str; 2]; 6] = [
    ["leaf1:1", "node1:1"],
    ["leaf1:2", "node2:1"],
    ["leaf2:1", "node3:1"],
    ["leaf2:2", "node4:1"],
    ["leaf1:5", "spine1:1"],
    ["leaf2:6", "spine2:2"],
];

/// At this second, this port's counter rises by this much. A rise of 0 is a reboot.
type Event = (u32, &'static str, Counter, u64);

/// One kind of fault, and the severity that the manual gives it on 4x HDR, where 720 errors an
/// hour are allowed.
fn fault(random: &mut Rng, [near, far]: [&'static str; 2]) -> (Vec<Event>, Severity) {
    let at = random.u32(1..HOUR);
    let every = |step: u32, counter, count| {
        (at..at + 2 * HOUR).step_by(step as usize).map(move |it| (it, near, counter, count))
    };
    let both = |at| [(at, near, LinkDowned, 1), (at, far, LinkDowned, 1)];
    match random.u8(..if far.starts_with("node") { 10 } else { 8 }) {
        0 => (vec![(at, near, SymbolErrors, random.u64(1..700))], Severity::Info),
        1 => (vec![(at, near, ReceiveErrors, random.u64(800..60_000))], Severity::Critical),
        2 => (every(60, SymbolErrors, random.u64(1..11)).collect(), Severity::Info),
        3 => (every(300, ReceiveErrors, random.u64(70..2000)).collect(), Severity::Critical),
        4 => (vec![(at, near, LinkRecoveries, 1)], Severity::Info),
        5 => (every(random.u32(60..7000), LinkRecoveries, 1).collect(), Severity::Warning),
        6 => (both(at).into(), Severity::Warning),
        7 => ([both(at), both(at + random.u32(1..2 * HOUR))].concat(), Severity::Critical),
        8 => {
            let booted = at + random.u32(1..200);
            let burst = (at, near, SymbolErrors, random.u64(1..1000));
            (
                vec![
                    (at, near, LinkDowned, 1),
                    (at, far, TransmitData, 0),
                    burst,
                    (booted, near, LinkDowned, 1),
                    (booted, far, LinkDowned, 1),
                ],
                Severity::Info,
            )
        }
        _ => (every(150, LinkDowned, 1).collect(), Severity::Warning),
    }
}

fn severities(events: &[Event], interval: u32) -> BTreeMap<CableId, Severity> {
    let (mut story, mut pipeline) = (Story::of(""), Pipeline::default());
    CABLES.iter().for_each(|[_, far]| story.step(&format!("{far} PortXmitData=9000/")));
    pipeline.observe(story.scan.clone().into(), false).unwrap();
    let mut events = events.iter().peekable();
    for now in (interval..=3 * HOUR).step_by(interval as usize) {
        story.pass(SignedDuration::from_secs(interval.into()));
        while let Some(&(_, port, counter, count)) = events.next_if(|it| it.0 <= now) {
            let counters = &mut story.scan.port_mut(port_id(port)).unwrap().reading_mut().counters;
            counters.set_narrow(
                counter,
                if count == 0 { 0 } else { counters.get(counter).unwrap() + count },
            );
        }
        pipeline.observe(story.scan.clone().into(), false).unwrap();
    }
    let view = pipeline.check(story.scan, false).unwrap();
    let mut worst = BTreeMap::new();
    for case in view.standing().filter(|case| !case.is_harmless()) {
        let severity = worst.entry(case.cable().unwrap()).or_insert(case.severity);
        *severity = case.severity.max(*severity);
    }
    worst
}

pub fn play(seed: u64) {
    let (mut random, mut events, mut expected) =
        (Rng::with_seed(seed), Vec::new(), BTreeMap::new());
    for ends in CABLES {
        let (own, severity) = fault(&mut random, ends);
        events.extend(own);
        expected.extend(
            (severity > Severity::Info).then_some((CableId::new(ends.map(port_id)), severity)),
        );
    }
    events.sort_by_key(|event| event.0);
    for interval in [10, 300, HOUR] {
        let found = severities(&events, interval);
        for ends in CABLES {
            let (cable, own) =
                (CableId::new(ends.map(port_id)), events.iter().filter(|it| ends.contains(&it.1)));
            assert_eq!(
                found.get(&cable),
                expected.get(&cable),
                "every {interval} s: {:?}",
                Vec::from_iter(own.take(5))
            );
        }
    }
}
