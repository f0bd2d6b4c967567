//! Random fabrics under random faults. A failure prints its seed, which replays it.

use std::sync::atomic::AtomicU64;

use fastrand::Rng;

use super::*;

fn any_options(random: &mut Rng) -> Options {
    let base = if random.bool() { thorough() } else { Options::default() };
    Options { smp_window: [1, 2, 8, 8, 8, 32][random.usize(..6)], ..base }
}

fn any_noise(random: &mut Rng) -> Noise {
    let mut chance = || [0.0, 0.0, 0.01, 0.05, 0.13][random.usize(..5)];
    Noise {
        loss: chance(),
        busy: chance(),
        delay: chance(),
        duplicate: chance(),
        truncation: chance(),
        garbage: chance(),
        bad_status: chance() / 4.0,
        corrupt_data: 0.0,
    }
}

/// A few cables fail while the scan runs, and a few nodes fall silent.
fn break_things(lab: &Lab, random: &mut Rng) {
    let (ends, local) = (lab.with(|fabric| fabric.all_readable_ports()), lab.local());
    for _ in 0..random.u8(..4) {
        let (end, from) = (ends[random.usize(..ends.len())], random.usize(4..200));
        if end.port != 0 && random.u8(..4) != 0 {
            lab.before(nth_try(from), move |fabric| fabric.unplug(end));
        } else if end.node != local.node {
            let (starts, mut is_dead) = (nth_try(from), false);
            lab.intercept(move |_, seen| {
                is_dead |= starts(seen);
                (is_dead && seen.goes_to(end.node)).then_some(Fate::Lost)
            });
        }
    }
}

/// Runs a test that needs a scan of a faulty fabric.
///
/// A fault at the local port may prevent that scan, but only for a few of the seeds.
fn for_most_seeds(usual: u64, test: impl Fn(u64) -> Result<(), Error> + std::panic::RefUnwindSafe) {
    let prevented = AtomicU64::new(0);
    let seeds = for_each_seed(usual, |seed| {
        if let Err(error) = test(seed) {
            assert!(matches!(error, Error::LocalPort(_)), "{error}");
            prevented.fetch_add(1, Ordering::Relaxed);
        }
    });
    let prevented = prevented.into_inner();
    assert!(prevented <= seeds.div_ceil(5), "{prevented} of {seeds} scans did not start");
}

#[test]
fn any_healthy_fabric_is_read_exactly() {
    for_each_seed(60, |seed| {
        let lab = Lab::random(seed);
        assert_exact(&lab, &scan_with(&lab, any_options(&mut Rng::with_seed(seed))));
    });
}

#[test]
fn a_little_loss_or_frequent_busy_replies_change_no_counter() {
    for_each_seed(40, |seed| {
        let counters = |scan: Scan| {
            Vec::from_iter(scan.ports().map(|(_, port)| port.reading().unwrap().counters.clone()))
        };
        let calm = counters(scan_with(&Lab::random(seed), thorough()));
        for noise in
            [Noise { loss: 0.01, ..Noise::default() }, Noise { busy: 0.2, ..Noise::default() }]
        {
            let lab = Lab::random(seed);
            lab.add_noise(noise, seed);
            let scan = scan_with(&lab, thorough());
            assert_exact(&lab, &scan);
            assert_eq!(counters(scan), calm);
        }
    });
}

#[test]
fn under_any_faults_every_port_is_right_or_reported_and_none_is_cleared_unread() {
    for_most_seeds(200, |seed| {
        let (lab, mut random) = (Lab::random(seed), Rng::with_seed(!seed));
        let (options, before) = (any_options(&mut random), lab.with(|fabric| fabric.clone()));
        let window = options.smp_window;
        lab.add_noise(any_noise(&mut random), seed);
        break_things(&lab, &mut random);
        if random.u8(..4) == 0 {
            lab.make_kernel_sloppy();
        }
        let mut sweeper = sweeper(&lab, options);
        let mut scan = sweeper.scan()?;
        assert_right_or_reported(&lab, &scan);
        let known = before.all_readable_ports();
        for (node, port) in scan.ports().filter(|(_, port)| port.peer.is_some()) {
            let end = known.iter().find(|&&end| before.id(end) == node.port_id(port)).unwrap();
            assert_eq!(port.peer, before.port(*end).peer.map(|far| before.id(far)));
        }
        if random.bool()
            && let Ok(again) = sweeper.reread(&scan)
        {
            assert_right_or_reported(&lab, &again);
            scan = again;
        }
        assert_eq!(lab.count(|seen| seen.clears().is_some()), 0);

        let due = EVERYTHING.ports(&scan).count();
        let (cleared, each) = clear_each(&mut sweeper, &scan, EVERYTHING);
        assert_eq!(cleared.ports + cleared.failed.len(), due);
        // No counter rises during the test, so the only errors that can be reported as late are those that a
        // lost Set failed to clear.
        for (id, counter, rise) in cleared.late {
            assert_eq!(scan.port(id).unwrap().1.total(counter), Some(rise));
        }
        assert_gentle(&lab, window);
        let after = lab.with(|fabric| fabric.clone());
        for end in known {
            let reading = scan.port(before.id(end)).and_then(|(_, port)| port.reading());
            for counter in (CounterSet::ERRORS | CounterSet::DETAILS).iter() {
                let (old, new) = (before.copies(end, counter), after.copies(end, counter));
                let reported = reading.and_then(|reading| reading.counters.get(counter));
                assert!(new == old || reported == Some(old.0), "{counter} of {end:?}");
                let said_cleared =
                    each.get(&before.id(end)).is_some_and(|it| it.cleared.contains(counter));
                assert!(!said_cleared || new.0 == 0, "{counter} of {end:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_switch_with_the_node_guid_of_another_is_reported_wherever_it_is() {
    for_each_seed(100, |seed| {
        let lab = Lab::random(seed);
        let has_twin = lab.with(|fabric| {
            let switches =
                Vec::from_iter(fabric.node_refs().filter(|&it| fabric.node(it).is_switch()));
            let ends = switches.iter().flat_map(|&switch| fabric.readable_ports(switch));
            let free = ends.filter(|&end| end.port != 0 && fabric.port(end).peer.is_none());
            let mut random = Rng::with_seed(!seed);
            let Some(near) = random.choice(Vec::from_iter(free)) else { return false };
            let model = fabric.node(switches[random.usize(..switches.len())]).clone();
            let twin = fabric.add(model.device, "twin");
            fabric.node_mut(twin).guid = model.guid;
            fabric.connect(near, twin.port(random.u8(1..=model.device.port_count)));
            true
        });
        let scan = sweeper(&lab, Options::default()).scan().unwrap();
        assert_eq!(problems(&scan).iter().any(|line| line.contains("duplicate GUID")), has_twin);
    });
}

#[test]
fn corrupt_data_cannot_crash_or_hang_a_scan() {
    for_most_seeds(100, |seed| {
        let (lab, mut random) = (Lab::random(seed), Rng::with_seed(!seed));
        let mut sweeper = sweeper(&lab, any_options(&mut random));
        lab.add_noise(
            Noise { corrupt_data: [0.02, 0.1, 0.3][random.usize(..3)], ..Noise::default() },
            seed,
        );
        let scan = sweeper.scan()?;
        assert!(scan.nodes.is_sorted_by(|one, other| one.guid < other.guid));
        for (node, port) in scan.ports().filter(|(_, port)| port.reading().is_none()) {
            let place = (Some(node.guid), Some(port.number));
            assert!(scan.problems.iter().any(|problem| (problem.node, problem.port) == place));
        }
        clear(&mut sweeper, &scan, EVERYTHING);
        assert!(lab.peaks().all <= 128);
        Ok(())
    });
}
