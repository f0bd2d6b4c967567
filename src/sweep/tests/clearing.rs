//! Clearing never discards errors that were not reported, and clears only what was asked for.

use super::*;

/// Every counter of every port, in both copies.
fn snapshot(lab: &Lab) -> Vec<(SimPort, Counter, (u64, u64))> {
    lab.with(|fabric| {
        let ends = fabric.all_readable_ports().into_iter();
        let all = ends.flat_map(|end| Counter::ALL.iter().map(move |&counter| (end, counter)));
        all.map(|(end, counter)| (end, counter, fabric.copies(end, counter))).collect()
    })
}

fn is_set_of(attribute: CounterAttribute, end: SimPort) -> impl Fn(&Seen) -> bool + Send + Copy {
    move |seen| {
        seen.clears() == Some(end)
            && matches!(seen.query, Query::Clear(set, ..) if set == attribute)
    }
}

fn scanned(lab: &Lab) -> (Sweeper, Scan) {
    let mut sweeper = sweeper(lab, Options::default());
    let scan = sweeper.scan().unwrap();
    (sweeper, scan)
}

fn sets_at(lab: &Lab, end: SimPort) -> usize {
    lab.count(|seen| seen.clears() == Some(end))
}

#[test]
fn each_flag_clears_its_own_counters_and_no_others() {
    let with_details = Options { details: Details::WithErrors, ..Options::default() };
    let with_fec = Options { fec: true, ..Options::default() };
    let traffic = Clearing { errors: false, traffic: true };
    for (what, options, chosen) in [
        (ERRORS, Options::default(), CounterSet::ERRORS),
        (ERRORS, with_details, CounterSet::ERRORS | CounterSet::DETAILS),
        (ERRORS, with_fec, CounterSet::ERRORS | CounterSet::FEC),
        (traffic, thorough(), CounterSet::TRAFFIC),
        (EVERYTHING, thorough(), CounterSet::ALL),
    ] {
        for device in [Device::INFINIHOST, Device::CONNECTX_3, Device::CONNECTX_5] {
            let tree = Tree::new(1, 1, 1);
            let lab = &tree.lab;
            tree.attach(device);
            lab.with(|fabric| fabric.fill_counters(1));
            let (before, mut sweeper) = (snapshot(lab), sweeper(lab, options.clone()));
            let scan = sweeper.scan().unwrap();
            let (cleared, each) = clear_each(&mut sweeper, &scan, what);
            assert_eq!(cleared, Cleared { ports: 8, ..Cleared::default() });

            let again = sweeper.reread(&scan).unwrap();
            for ((end, counter, old), (.., new)) in before.into_iter().zip(snapshot(lab)) {
                let reading = port(lab, &scan, end).reading().unwrap();
                let was_reported = reading.counters.get(counter).is_some();
                assert_eq!(
                    each[&id(lab, end)].cleared.contains(counter),
                    was_reported && chosen.contains(counter)
                );
                if each[&id(lab, end)].cleared.contains(counter) {
                    assert_eq!(port(lab, &again, end).total(counter).unwrap_or(0), 0);
                    // The simulator keeps two copies even where the device offers only one.
                    assert!(new.0 == 0 || new.1 == 0, "{counter} of {end:?}");
                } else if !chosen.contains(counter) {
                    assert_eq!(new, old, "{counter} of {end:?}");
                }
            }
        }
    }
}

#[test]
fn a_dry_run_lists_what_a_real_one_clears() {
    let Tree { lab, leaves, .. } = filled_tree();
    lab.lose(move |seen| seen.reads() == Some(leaves[1].port(2)));
    let (mut sweeper, scan) = scanned(&lab);
    let listed = Vec::from_iter(ERRORS.ports(&scan).map(|(node, port)| node.port_id(port)));
    assert_eq!(Clearing::default().ports(&scan).count(), 0);
    clear(&mut sweeper, &scan, ERRORS);
    let mut cleared =
        Vec::from_iter(lab.log().iter().filter_map(Seen::clears).map(|end| id(&lab, end)));
    cleared.sort();
    cleared.dedup();
    assert_eq!((listed.len(), listed), (37, cleared));
}

#[test]
fn a_port_that_was_not_read_whole_is_left_alone_even_if_it_answers_now() {
    for attribute in [CounterAttribute::Narrow, CounterAttribute::Extended] {
        for refuses in [false, true] {
            let Tree { lab, leaves, .. } = filled_tree();
            let (end, mended) = (leaves[1].port(2), Duration::from_secs(60));
            lab.intercept(move |_, seen| {
                let is_hit =
                    seen.goes_to(end.node) && seen.query == Query::Get(attribute, PortNumber(2));
                let fate = if refuses { Fate::Status(Status::UNSUPPORTED) } else { Fate::Lost };
                (is_hit && seen.at < mended).then_some(fate)
            });
            let (mut sweeper, scan) = scanned(&lab);
            sweeper.pause(mended);
            assert_eq!((clear(&mut sweeper, &scan, EVERYTHING).ports, sets_at(&lab, end)), (37, 0));
        }
    }
}

#[test]
fn errors_that_arrive_after_the_scan_are_told() {
    let Tree { lab, leaves, hosts, .. } = Tree::small();
    let (switch_port, adapter) = (leaves[1].port(2), hosts[8].port(1));
    add(&lab, switch_port, SymbolErrors, 70_000);
    let (mut sweeper, scan) = scanned(&lab);
    add(&lab, switch_port, SymbolErrors, 12);
    add(&lab, switch_port, TransmitData, 999);
    lab.with(|fabric| fabric.meter(adapter).narrow[LinkDowned as usize] = 2);
    let late = clear(&mut sweeper, &scan, EVERYTHING).late;
    assert_eq!(
        late,
        [(id(&lab, switch_port), SymbolErrors, 12), (id(&lab, adapter), LinkDowned, 2)]
    );
}

#[test]
fn a_port_that_cannot_be_read_again_is_named_and_not_cleared() {
    let Tree { lab, leaves, .. } = filled_tree();
    let end = leaves[1].port(2);
    let (mut sweeper, scan) = scanned(&lab);
    lab.lose(move |seen| seen.reads() == Some(end));
    let (cleared, each) = clear_each(&mut sweeper, &scan, ERRORS);
    assert_eq!((cleared.ports, cleared.failed.len(), cleared.failed[0].0), (37, 1, id(&lab, end)));
    assert_eq!(sets_at(&lab, end), 0);
    assert_eq!(
        each[&id(&lab, end)].cleared | each[&id(&lab, end)].maybe_cleared,
        CounterSet::EMPTY
    );
}

#[test]
fn a_set_that_is_refused_or_never_answered_is_named() {
    for refuses in [false, true] {
        let Tree { lab, leaves, .. } = filled_tree();
        let end = leaves[1].port(2);
        lab.intercept(move |_, seen| {
            let fate = if refuses { Fate::Status(Status::Refused(0x08)) } else { Fate::Lost };
            (seen.clears() == Some(end)).then_some(fate)
        });
        let (mut sweeper, scan) = scanned(&lab);
        let (cleared, each) = clear_each(&mut sweeper, &scan, ERRORS);
        assert_eq!(each[&id(&lab, end)].maybe_cleared.contains(SymbolErrors), !refuses);
        assert_eq!(
            (cleared.ports, cleared.failed.len(), cleared.failed[0].0),
            (37, 1, id(&lab, end))
        );
    }
}

#[test]
fn errors_between_a_failed_set_and_its_repeat_are_told() {
    let fates: [fn() -> Fate; 3] =
        [|| Fate::Lost, || Fate::ReplyLost, || Fate::Status(Status::Busy)];
    for (index, fate) in fates.into_iter().enumerate() {
        let tree = Tree::small();
        let (lab, end) = (&tree.lab, tree.attach(Device::CONNECTX_3));
        add(lab, end, SymbolErrors, 50);
        let (mut sweeper, scan) = scanned(lab);
        let (is_set, mut tries) = (is_set_of(CounterAttribute::Narrow, end), 0);
        lab.intercept(move |fabric, seen| {
            if tries == 1 && seen.goes_to(end.node) {
                fabric.meter(end).add(SymbolErrors, 3);
                tries += 1;
            }
            (tries == 0 && is_set(seen)).then(|| {
                tries += 1;
                fate()
            })
        });
        let cleared = clear(&mut sweeper, &scan, ERRORS);
        // If a Set was lost, ibsweep cannot tell whether the 53 errors are the old ones or new ones.
        assert_eq!(
            (cleared.ports, cleared.late),
            (39, vec![(id(lab, end), SymbolErrors, [53, 3, 3][index])]),
            "{index}"
        );
        assert_eq!(lab.with(|fabric| fabric.copies(end, SymbolErrors).0), 0);
    }
}

#[test]
fn a_second_round_counts_from_zero_what_the_first_has_cleared() {
    let tree = Tree::small();
    let (lab, end) = (&tree.lab, tree.attach(Device::CONNECTX_3));
    add(lab, end, SymbolErrors, 5);
    let (mut sweeper, scan) = scanned(lab);
    let (is_set, mut is_first) = (is_set_of(CounterAttribute::Extended, end), true);
    lab.intercept(move |fabric, seen| {
        (is_set(seen) && std::mem::take(&mut is_first)).then(|| {
            fabric.meter(end).add(SymbolErrors, 7);
            Fate::Lost
        })
    });
    assert_eq!(clear(&mut sweeper, &scan, EVERYTHING).late, [(id(lab, end), SymbolErrors, 7)]);
}

#[test]
fn frequent_busy_replies_fail_no_port() {
    let Tree { lab, .. } = filled_tree();
    lab.add_noise(Noise { busy: 0.2, ..Noise::default() }, 1);
    let mut sweeper = sweeper(&lab, thorough());
    let scan = sweeper.scan().unwrap();
    assert_eq!(clear(&mut sweeper, &scan, EVERYTHING), Cleared { ports: 38, ..Cleared::default() });
}

#[test]
fn a_node_that_took_over_a_lid_is_not_cleared() {
    let Tree { lab, hosts, leaves, .. } = filled_tree();
    let (mut sweeper, scan) = scanned(&lab);
    let newcomer = lab.with(|fabric| {
        let (old, new) = (hosts[4].port(1), fabric.add(Device::CONNECTX_6, "newcomer").port(1));
        fabric.unplug(old);
        fabric.connect(leaves[1].port(2), new);
        fabric.port_mut(new).lid = fabric.lid(old);
        new
    });
    let cleared = clear(&mut sweeper, &scan, EVERYTHING);
    assert_eq!((cleared.ports, cleared.failed.len(), sets_at(&lab, newcomer)), (37, 1, 0));
}

#[test]
fn only_ports_in_scope_are_cleared() {
    let Tree { lab, leaves, spines, .. } = filled_tree();
    let scope = Scope { only: vec!["leaf1:5".parse().unwrap()], ..Scope::default() };
    let mut sweeper = sweeper(&lab, Options { scope, ..Options::default() });
    let scan = sweeper.scan().unwrap();
    assert_eq!(clear(&mut sweeper, &scan, ERRORS).ports, 2);
    assert_eq!([leaves[1].port(5), spines[1].port(2)].map(|end| sets_at(&lab, end)), [2, 2]);
    assert_eq!(lab.count(|seen| seen.clears().is_some()), 4);
}

#[test]
fn an_interruption_ends_the_clearing_and_accounts_for_every_port() {
    let Tree { lab, .. } = filled_tree();
    let mut sweeper = interrupted_at(&lab, |seen| seen.clears().is_some());
    let scan = sweeper.scan().unwrap();
    let cleared = clear(&mut sweeper, &scan, ERRORS);
    assert_eq!(cleared.ports + cleared.failed.len(), 38);
    assert_eq!(lab.count(|seen| seen.clears().is_some()), 1);
}

#[test]
fn a_stopped_scan_clears_nothing() {
    let Tree { lab, .. } = filled_tree();
    let scan = interrupted_at(&lab, nth_try(150)).scan().unwrap();
    assert!(scan.ports().any(|(_, port)| port.reading().is_some()));
    assert_eq!(
        clear(&mut sweeper(&lab, Options::default()), &scan, EVERYTHING),
        Cleared::default()
    );
    assert_eq!(lab.count(|seen| seen.clears().is_some()), 0);
}

#[test]
fn late_errors_are_reported_before_their_set_and_stay_if_that_fails() {
    let Tree { lab, leaves, .. } = Tree::small();
    let (end, (mut sweeper, scan)) = (leaves[1].port(2), scanned(&lab));
    add(&lab, end, SymbolErrors, 12);
    let results = sweeper.clear(&scan, ERRORS, &|_, _| Err(std::io::ErrorKind::StorageFull.into()));
    let failed = Vec::from_iter(results.iter().filter(|it| it.failure.is_some()).map(|it| it.id));
    assert_eq!((failed, sets_at(&lab, end)), (vec![id(&lab, end)], 0));
}
