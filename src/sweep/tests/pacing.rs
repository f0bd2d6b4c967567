//! How much is sent, and how long it takes on the virtual clock.

use std::sync::Mutex;

use super::*;

#[test]
fn the_smp_window_is_filled_and_never_exceeded() {
    for smp_window in [1, 2, 8, 16] {
        let Tree { lab, .. } = Tree::new(6, 12, 6);
        assert_exact(&lab, &scan_with(&lab, Options { smp_window, ..Options::default() }));
        assert_eq!(lab.peaks().smps, smp_window);
    }
}

#[test]
fn the_largest_window_keeps_to_the_limit_for_all_requests() {
    let Tree { lab, .. } = Tree::new(8, 30, 8);
    assert_exact(
        &lab,
        &scan_with(&lab, Options { smp_window: MAX_SMP_WINDOW, ..Options::default() }),
    );
}

#[test]
fn a_link_is_probed_from_one_end_and_nothing_is_asked_twice() {
    let Tree { lab, .. } = Tree::new(6, 12, 6);
    let links = scan(&lab).links().count();
    // Two probes can cross on one link.
    assert!(lab.count(is_probe) <= links + links / 20, "{} for {links}", lab.count(is_probe));
    let log = lab.log();
    let questions = log.iter().filter(|seen| !is_probe(seen) && !seen.goes_to(lab.local().node));
    let mut asked = std::collections::HashSet::new();
    for seen in questions {
        let what = seen.smp_attribute().map_or(format!("{:?}", seen.query), |it| format!("{it:?}"));
        assert!(asked.insert((seen.target.unwrap().node, what)), "{seen:?}");
    }
}

#[test]
fn counters_are_read_while_discovery_goes_on() {
    let Tree { lab, .. } = Tree::new(6, 12, 6);
    scan(&lab);
    let log = lab.log();
    let discovery_end = log.iter().rposition(is_probe).unwrap();
    assert!(log[..discovery_end].iter().any(|seen| seen.reads().is_some()));
}

#[test]
fn dead_agents_wait_side_by_side_and_are_not_asked_port_by_port() {
    let Tree { lab, hosts, spines, .. } = Tree::new(2, 20, 4);
    let dead = [&hosts[10..60], &spines].concat();
    let is_dead =
        move |seen: &Seen| is_performance(seen) && dead.iter().any(|&node| seen.goes_to(node));
    lab.lose(is_dead);
    let scan = scan(&lab);
    assert_right_or_reported(&lab, &scan);
    assert_eq!(scan.problems.len(), 50 + 2 * 21);
    assert!(scan.duration < Duration::from_millis(1700), "{:?}", scan.duration);
    assert!(lab.count(|seen| is_performance(seen) && seen.goes_to(spines[0])) < 10);
}

#[test]
fn an_agent_that_dies_in_mid_visit_is_not_asked_port_by_port() {
    let tree = Tree::small();
    let (lab, switch) = (&tree.lab, tree.attach(Device::QUANTUM).node);
    let mut is_dead = false;
    lab.intercept(move |_, seen| {
        is_dead |= seen.reads() == Some(switch.port(5));
        (is_dead && seen.goes_to(switch) && is_performance(seen)).then_some(Fate::Lost)
    });
    let scan = scan(lab);
    assert_right_or_reported(lab, &scan);
    assert!(scan.duration < Duration::from_millis(1700), "{:?}", scan.duration);
    assert_eq!(lab.count(|seen| seen.reads() == Some(switch.port(20))), 0);
}

#[test]
fn dead_neighbours_wait_side_by_side_and_hold_up_no_one() {
    let Tree { lab, hosts, .. } = Tree::new(2, 6, 4);
    let dead = [1, 2, 5, 9, 13, 17].map(|index| hosts[index]);
    lab.lose(move |seen| dead.iter().any(|&node| seen.goes_to(node)));
    let scan = scan(&lab);
    assert_eq!(scan.problems.len(), 6);
    // In turn they would take nine seconds.
    assert!(scan.duration < Duration::from_millis(2100), "{:?}", scan.duration);
    let last_read = lab.log().into_iter().rfind(|seen| seen.reads().is_some()).unwrap();
    assert!(last_read.at < Duration::from_millis(1000), "{last_read:?}");
}

#[test]
fn hundreds_of_dead_neighbours_wait_side_by_side() {
    let lab = Tree::new(2, 16, 16).lab;
    let local = lab.local().node;
    let hosts = lab.with(|fabric| {
        Vec::from_iter(fabric.node_refs().filter(|&it| !fabric.node(it).is_switch() && it != local))
    });
    let dead = hosts.len();
    lab.lose(move |seen| hosts.iter().any(|&host| seen.goes_to(host)));
    let scan = sweeper(&lab, Options { skip_sl: true, ..Options::default() }).scan().unwrap();
    assert_eq!(scan.problems.len(), dead);
    // This is the simulated clock. Three at a time would take 50 s.
    assert!(lab.elapsed() < Duration::from_secs(8), "{:?}", lab.elapsed());
    assert_gentle(&lab, 8);
}

#[test]
fn a_switch_that_ignores_probes_gets_no_more_than_four_requests() {
    let mut fabric = Fabric::default();
    let [near, far] = ["near", "far"].map(|name| fabric.add(Device::QUANTUM, name));
    (1..=8).for_each(|port| fabric.connect(near.port(port), far.port(port)));
    fabric.node_mut(near).manages = true;
    let lab = Lab::new(fabric, near.port(0));
    lab.lose(move |seen| is_probe(seen) && seen.target.is_some_and(|end| end.port > 1));
    lab.intercept(|_, seen| {
        is_performance(seen).then_some(Fate::Delayed(Duration::from_millis(15)))
    });
    assert_right_or_reported(&lab, &scan(&lab));
}

#[test]
fn a_switch_that_runs_the_manager_gets_no_more_than_four_requests() {
    let mut fabric = Fabric::default();
    let [near, far] = ["near", "far"].map(|name| fabric.add(Device::QUANTUM, name));
    (1..=8).for_each(|port| fabric.connect(near.port(port), far.port(port)));
    let manager = fabric.node_mut(far);
    (manager.manages, manager.service_time) = (true, Duration::from_millis(2));
    let lab = Lab::new(fabric, near.port(0));
    let delay = Duration::from_millis(300);
    lab.intercept(move |_, seen| {
        matches!(seen.query, Query::PathTable { .. }).then_some(Fate::Delayed(delay))
    });
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn a_silent_node_gets_three_timeouts_in_all() {
    for timeout in [100, 500, 2000].map(Duration::from_millis) {
        let Tree { lab, hosts, .. } = Tree::small();
        lab.lose(move |seen| seen.goes_to(hosts[4]));
        let duration = scan_with(&lab, Options { timeout, ..Options::default() }).duration;
        assert!(
            (timeout * 3..timeout * 3 + Duration::from_millis(30)).contains(&duration),
            "{duration:?}"
        );
    }
}

#[test]
fn any_one_lost_request_is_soon_made_up_for() {
    // The first requests come before any round trip was measured, and the path query is never resent
    // early, so the loss of those would take a whole timeout.
    for number in 4..170 {
        let Tree { lab, .. } = filled_tree();
        let picks = nth_try(number);
        lab.lose(move |seen| picks(seen) && !matches!(seen.query, Query::PathTable { .. }));
        let scan = scan(&lab);
        assert_exact(&lab, &scan);
        assert!(scan.duration < Duration::from_millis(50), "{number}: {:?}", scan.duration);
    }
}

#[test]
fn progress_ends_at_the_totals() {
    let Tree { lab, .. } = Tree::small();
    let (mut sweeper, told) = (sweeper(&lab, Options::default()), Arc::new(Mutex::new(None)));
    let last = Arc::clone(&told);
    sweeper.on_progress(move |progress| *last.lock().unwrap() = Some(progress));
    sweeper.scan().unwrap();
    assert_eq!(*told.lock().unwrap(), Some(Progress { nodes: 14, ports: 38, ports_read: 38 }));
}
