//! Fabrics that are broken, or that break while they are scanned.

use super::truth::assert_topology;
use super::*;

/// More tries than a scan of the small tree makes.
const ALL_TRIES: usize = 190;
const SLOW: Duration = Duration::from_millis(400);

fn swap_lids(fabric: &mut Fabric, one: SimPort, other: SimPort) {
    (fabric.port_mut(one).lid, fabric.port_mut(other).lid) = (fabric.lid(other), fabric.lid(one));
}

fn slow_down(lab: &Lab, nodes: &[NodeRef]) {
    for &node in nodes {
        lab.with(|fabric| fabric.node_mut(node).service_time = SLOW);
    }
}

#[test]
fn a_mute_port_hides_no_other_port_of_its_switch() {
    for mute in [0..=0, 1..=1, 41..=41, 1..=2, 0..=11, 0..=40] {
        let tree = Tree::small();
        let (lab, switch, picked) = (&tree.lab, tree.attach(Device::QUANTUM).node, mute.clone());
        lab.with(|fabric| fabric.fill_counters(1));
        lab.lose(move |seen| {
            seen.reads().is_some_and(|it| it.node == switch && picked.contains(&it.port))
        });
        let scan = scan(lab);
        assert_right_or_reported(lab, &scan);
        assert_eq!(
            problem_ports(&scan),
            Vec::from_iter(mute.map(|port| format!("extra port {port}")))
        );
    }
}

#[test]
fn a_switch_with_a_silent_agent_takes_one_line_and_every_port_is_still_listed() {
    let Tree { lab, leaves, .. } = filled_tree();
    lab.lose(move |seen| seen.goes_to(leaves[1]) && is_performance(seen));
    let scan = scan(&lab);
    assert_right_or_reported(&lab, &scan);
    assert_eq!(problem_ports(&scan).len(), 7);
    assert_one_cause(&scan, "leaf1 ports 0-6 (");
}

#[test]
fn a_port_that_will_not_describe_itself_hides_no_other() {
    for number in [0, 1, 6] {
        let Tree { lab, leaves, .. } = filled_tree();
        let (leaf, port) = (leaves[1], PortNumber(number));
        lab.lose(move |seen| seen.goes_to(leaf) && seen.describes() == Some(port));
        let scan = scan(&lab);
        assert_right_or_reported(&lab, &scan);
        assert_mentions(&problems(&scan), "PortInfo: no reply");
        assert!(scan.nodes.len() >= 14 - usize::from(number == 1));
    }
}

#[track_caller]
fn assert_scanned_again_and_cleared(lab: &Lab) {
    let mut sweeper = sweeper(lab, Options::default());
    let first = sweeper.scan().unwrap();
    assert_exact(lab, &first);
    let again = sweeper.reread(&first).unwrap();
    assert_exact(lab, &again);
    assert_eq!(clear(&mut sweeper, &again, ERRORS).failed, []);
    assert_gentle(lab, 8);
}

#[test]
fn a_node_whose_replies_take_long_gets_its_time_wherever_it_is() {
    for node in Tree::small().lab.with(|fabric| fabric.node_refs()) {
        let Tree { lab, .. } = filled_tree();
        lab.intercept(move |_, seen| seen.goes_to(node).then_some(Fate::Delayed(SLOW)));
        assert_scanned_again_and_cleared(&lab);
    }
}

#[test]
fn a_slow_node_that_serves_every_copy_in_turn_gets_its_time() {
    for node in Tree::new(1, 2, 2).lab.with(|fabric| fabric.node_refs()) {
        let Tree { lab, .. } = Tree::new(1, 2, 2);
        slow_down(&lab, &[node]);
        assert_scanned_again_and_cleared(&lab);
    }
}

#[test]
fn a_slow_performance_agent_behind_a_quick_subnet_agent_gets_its_time() {
    let Tree { lab, leaves, .. } = filled_tree();
    let mut free_at = Duration::ZERO;
    lab.intercept(move |_, seen| {
        (is_performance(seen) && seen.goes_to(leaves[1])).then(|| {
            free_at = free_at.max(seen.at) + SLOW;
            Fate::Delayed(free_at - seen.at)
        })
    });
    assert_scanned_again_and_cleared(&lab);
}

/// The probes from its neighbours queue up at the slow switch before discovery can know that they all go
/// there.
#[test]
fn a_slow_switch_with_many_links_is_reported_and_a_longer_timeout_reads_it() {
    let mut fabric = Fabric::default();
    let [quick, slow] = ["quick", "slow"].map(|name| fabric.add(Device::SWITCHX, name));
    (1..=8).for_each(|port| fabric.connect(quick.port(port), slow.port(port)));
    fabric.node_mut(quick).manages = true;
    let lab = Lab::new(fabric, quick.port(0));
    slow_down(&lab, &[slow]);
    assert_right_or_reported(&lab, &scan(&lab));
    assert_exact(&lab, &scan_with(&lab, Options { timeout: SLOW * 20, ..Options::default() }));
}

#[test]
fn a_wholly_slow_fabric_is_read() {
    let Tree { lab, hosts, leaves, spines } = filled_tree();
    slow_down(&lab, &[hosts, leaves, spines].concat());
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn an_agent_that_is_busy_for_good_is_reported() {
    let Tree { lab, leaves, .. } = filled_tree();
    lab.intercept(move |_, seen| {
        (seen.reads() == Some(leaves[1].port(3))).then_some(Fate::Status(Status::Busy))
    });
    let scan = scan(&lab);
    assert_eq!(problem_ports(&scan), ["leaf1 port 3"]);
    assert_mentions(&problems(&scan), "busy");
}

#[test]
fn a_link_that_drops_at_any_moment_is_routed_around() {
    for number in 0..ALL_TRIES {
        for (leaf, uplink) in [(0, 4), (1, 4)] {
            let Tree { lab, leaves, .. } = filled_tree();
            let end = leaves[leaf].port(uplink);
            lab.before(nth_try(number), move |fabric| fabric.unplug(end));
            let scan = scan(&lab);
            assert_eq!(
                (problems(&scan), scan.ports().count()),
                (vec![], 38),
                "{end:?} at try {number}"
            );
            assert_right_or_reported(&lab, &scan);
        }
    }
}

#[test]
fn a_node_that_vanishes_at_any_moment_leaves_the_rest_right() {
    for number in (0..ALL_TRIES).step_by(3) {
        for is_spine in [false, true] {
            let Tree { lab, spines, leaves, .. } = filled_tree();
            let node = if is_spine { spines[0] } else { leaves[1] };
            lab.before(nth_try(number), move |fabric| fabric.power_off(node));
            let scan = scan(&lab);
            assert_right_or_reported(&lab, &scan);
            for end in lab.with(|fabric| fabric.readable_ports(leaves[2])) {
                assert!(port(&lab, &scan, end).reading().is_some(), "{node:?} at try {number}");
            }
        }
    }
}

#[test]
fn lids_that_swap_at_any_moment_never_mix_up_counters() {
    for number in (0..ALL_TRIES).step_by(3) {
        let Tree { lab, hosts, leaves, .. } = filled_tree();
        let pairs = [(hosts[2].port(1), hosts[7].port(1)), (leaves[1].port(0), leaves[2].port(0))];
        lab.before(nth_try(number), move |fabric| {
            pairs.into_iter().for_each(|(one, other)| swap_lids(fabric, one, other));
        });
        assert_right_or_reported(&lab, &scan(&lab));
    }
}

#[test]
fn reading_again_notices_that_a_lid_has_moved() {
    let tree = filled_tree();
    let (lab, first) = (&tree.lab, tree.attach(Device::CONNECTX_5));
    let second = tree.hosts[3].port(1);
    let mut sweeper = sweeper(lab, Options::default());
    let known = sweeper.scan().unwrap();
    lab.with(|fabric| swap_lids(fabric, first, second));
    assert_exact(lab, &sweeper.reread(&known).unwrap());
    let scan = sweeper.scan_on(Topology::Given(&known)).unwrap();
    assert_eq!(problem_ports(&scan), ["host3 mlx5_0 port 1", "extra port 1"]);
    assert_eq!([first, second].map(|end| port(lab, &scan, end).read.name()), ["failed"; 2]);
}

#[test]
fn of_two_ports_with_one_lid_the_unreachable_one_is_reported() {
    let Tree { lab, hosts, .. } = filled_tree();
    lab.with(|fabric| fabric.port_mut(hosts[7].port(1)).lid = fabric.lid(hosts[1].port(1)));
    let scan = scan(&lab);
    assert_right_or_reported(&lab, &scan);
    assert_eq!(problem_ports(&scan), ["host7 mlx5_0 port 1"]);
    assert_mentions(&problems(&scan), "duplicate LID");
}

#[test]
fn without_any_manager_there_is_the_topology_and_the_reason() {
    let Tree { lab, .. } = filled_tree();
    lab.with(Fabric::unmanage);
    let scan = scan(&lab);
    assert_topology(&lab, &scan);
    assert_eq!((scan.problems.len(), scan.manager), (38 + 1, Manager::Missing));
    assert_one_cause(&scan, "38 ports affected: sim0 port 1 has a link, but no subnet manager");
    assert_eq!(lab.count(is_performance), 0);
}

#[test]
fn after_the_manager_has_died_whatever_has_a_lid_is_read() {
    let Tree { lab, hosts, .. } = filled_tree();
    lab.lose(asks_the_manager);
    lab.with(|fabric| fabric.leave_in_init(hosts[4].port(1)));
    let scan = scan(&lab);
    assert_right_or_reported(&lab, &scan);
    assert_eq!(problem_ports(&scan), ["host4 mlx5_0 port 1"]);
    assert_mentions(&problems(&scan), "no subnet manager");
}

#[test]
fn an_interruption_at_any_moment_gives_what_was_read_as_incomplete() {
    for number in (0..160).step_by(3) {
        let Tree { lab, .. } = filled_tree();
        let scan = interrupted_at(&lab, nth_try(number)).scan().unwrap();
        assert!(scan.was_stopped(), "at try {number}");
        assert_right_or_reported(&lab, &scan);
        let log = lab.log();
        assert!(log[log.len() - 1].at - log[number].at < Duration::from_millis(1));
    }
}

#[test]
fn an_interrupted_scan_does_not_vouch_for_counters_from_a_lid_that_moved() {
    let Tree { lab, leaves, .. } = filled_tree();
    let (one, other) = (leaves[1].port(0), leaves[2].port(0));
    let mut sweeper = interrupted_at(&lab, |seen| {
        seen.at.as_secs() > 0 && seen.reads().is_some_and(|end| end.port == 5)
    });
    let known = sweeper.scan().unwrap();
    sweeper.pause(Duration::from_secs(1));
    lab.with(|fabric| swap_lids(fabric, one, other));
    assert_right_or_reported(&lab, &sweeper.reread(&known).unwrap());
}

#[test]
fn the_deadline_ends_a_scan_that_waits_and_a_pause() {
    let Tree { lab, hosts, .. } = filled_tree();
    lab.lose(move |seen| seen.goes_to(hosts[4]) && is_performance(seen));
    let deadline = Duration::from_secs(1);
    let options =
        Options { deadline: Some(deadline), timeout: deadline * 30, ..Options::default() };
    let mut sweeper = sweeper(&lab, options);
    let scan = sweeper.scan().unwrap();
    assert_right_or_reported(&lab, &scan);
    assert_eq!(scan.ports().filter(|(_, port)| port.reading().is_some()).count(), 37);
    assert_mentions(&problems(&scan), "deadline");
    assert!(!sweeper.pause(deadline * 60));
    assert_eq!(clear(&mut sweeper, &scan, EVERYTHING).ports, 0);
    assert_eq!(lab.elapsed().as_millis(), 1000);
}

#[test]
fn a_local_port_that_fails_gives_what_was_read_as_incomplete() {
    let Tree { lab, .. } = filled_tree();
    lab.fail_port_at(Duration::from_millis(2));
    let scan = scan(&lab);
    assert_right_or_reported(&lab, &scan);
    assert_mentions(&problems(&scan), "the local port failed");
    let error = sweeper(&lab, Options::default()).scan().unwrap_err();
    assert!(error.to_string().starts_with("sim0 port 1 is gone\n"), "{error}");
}
