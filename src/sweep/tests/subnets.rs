//! Several local ports in one scan.

use super::*;

fn sweeper_of(labs: &[&Lab]) -> Sweeper {
    let transports = labs.iter().map(|lab| lab.transport()).collect();
    Sweeper::new(transports, Options::default(), Arc::default())
}

/// Two switches with no cable between them. Two hosts have a port on each, and the LIDs of the two subnets are alike.
fn two_rails() -> [Lab; 2] {
    let mut fabric = Fabric::default();
    let hosts = ["host0", "host1"].map(|name| fabric.add(Device::CONNECTX_3, name));
    for rail in [1, 2] {
        let switch = fabric.add(Device::SWITCHX, format!("rail{rail}"));
        fabric.node_mut(switch).manages = true;
        fabric.port_mut(switch.port(0)).lid = Lid(9);
        for (port, host) in (1..).zip(hosts) {
            fabric.connect(switch.port(port), host.port(rail));
            fabric.port_mut(host.port(rail)).lid = Lid(port.into());
        }
    }
    fabric.fill_counters(1);
    let lab = Lab::new(fabric, hosts[0].port(1));
    [lab.clone(), lab.seen_from(hosts[0].port(2))]
}

#[test]
fn two_subnets_make_one_scan_that_can_be_read_again_and_cleared() {
    let [one, other] = two_rails();
    let mut sweeper = sweeper_of(&[&one, &other]);
    let first = sweeper.scan().unwrap();
    assert_exact(&one, &first);
    let again = sweeper.reread(&first).unwrap();
    assert_exact(&one, &again);
    assert_eq!(clear(&mut sweeper, &again, ERRORS), Cleared { ports: 28, ..Cleared::default() });
    let cleared = sweeper.scan().unwrap();
    assert!(cleared.ports().all(|(_, port)| port.total(SymbolErrors) == Some(0)));
}

#[test]
fn a_subnet_that_two_ports_share_is_scanned_once() {
    let Tree { lab, hosts, .. } = filled_tree();
    let mut sweeper = sweeper_of(&[&lab, &lab.seen_from(hosts[5].port(1))]);
    let scan = sweeper.scan().unwrap();
    assert_exact(&lab, &scan);
    assert_eq!(lab.count(|seen| matches!(seen.query, Query::Get(CounterAttribute::Narrow, _))), 38);
    assert_exact(&lab, &sweeper.reread(&scan).unwrap());
    assert_eq!(clear(&mut sweeper, &scan, ERRORS).ports, 38);
}

#[test]
fn a_shared_subnet_whose_manager_is_gone_is_reported_once() {
    let Tree { lab, hosts, leaves, .. } = filled_tree();
    let (manager, mute) = (hosts[0], leaves[1].port(2));
    lab.lose(move |seen| seen.reads() == Some(mute));
    lab.lose(move |seen| seen.goes_to(manager) && matches!(seen.query, Query::PathTable { .. }));
    lab.with(|fabric| fabric.node_mut(manager).manages = false);
    let labs = [3, 5].map(|host| lab.seen_from(hosts[host].port(1)));
    let scan = sweeper_of(&[&labs[0], &labs[1]]).scan().unwrap();
    assert_eq!((scan.ports().count(), scan.problems.len()), (38, 1), "{:#?}", problems(&scan));
}

#[test]
fn a_local_port_that_is_down_is_a_problem_and_the_other_is_scanned() {
    for down in [0, 1] {
        let labs = two_rails();
        let local = labs[down].local();
        labs[0].with(|fabric| fabric.unplug(local));
        let scan = sweeper_of(&[&labs[0], &labs[1]]).scan().unwrap();
        assert_eq!((scan.ports().count(), scan.problems.len()), (14, 1));
        assert_mentions(&problems(&scan), "was not scanned");
    }
}

/// Two planes under one manager, whose LID is the same on both.
fn two_planes() -> [Lab; 2] {
    let mut planes = two_rails();
    planes[0].with(|fabric| {
        let [host, _, switches @ ..] = &Vec::from_iter(fabric.node_refs())[..] else { panic!() };
        switches.iter().for_each(|&switch| fabric.node_mut(switch).manages = false);
        fabric.node_mut(*host).manages = true;
    });
    planes.iter_mut().for_each(|lab| lab.edit_endpoint = |it| it.is_plane = true);
    planes
}

#[test]
fn every_plane_is_entered_and_one_that_is_down_leaves_the_scan_incomplete() {
    let [one, other] = two_planes();
    let scan = sweeper_of(&[&one, &other]).scan().unwrap();
    assert_exact(&one, &scan);
    assert_eq!(Vec::from_iter(scan.origins.iter().map(|it| it.port.number)), [1, 2]);

    let local = other.local();
    one.with(|fabric| fabric.unplug(local));
    let scan = sweeper_of(&[&one, &other]).scan().unwrap();
    assert_one_cause(&scan, "plane 2 of 2 was not scanned: sim0 port 2 is down");
}

#[test]
fn planes_that_name_one_manager_are_not_taken_for_one_subnet() {
    let Tree { lab, leaves, .. } = filled_tree();
    let second = lab.with(|fabric| fabric.add(Device::CONNECTX_3, "extra")).port(2);
    lab.with(|fabric| fabric.connect(leaves[2].port(6), second));
    let mut planes = [lab.clone(), lab.seen_from(second)];
    planes.iter_mut().for_each(|lab| lab.edit_endpoint = |it| it.is_plane = true);
    let scan = sweeper_of(&[&planes[0], &planes[1]]).scan().unwrap();
    assert_eq!(problems(&scan), [""; 0]);
    let reads = lab.count(|seen| matches!(seen.query, Query::Get(CounterAttribute::Narrow, _)));
    assert_eq!(reads, 2 * scan.ports().count());
}

#[test]
fn a_target_is_found_on_either_subnet() {
    for name in ["rail1", "rail2"] {
        let transports = two_rails().iter().map(Lab::transport).collect();
        let scope = Scope { only: vec![format!("{name}:2").parse().unwrap()], ..Scope::default() };
        let options = Options { scope, ..Options::default() };
        let scan = Sweeper::new(transports, options, Arc::default()).scan().unwrap();
        assert_eq!(Vec::from_iter(scan.ports().map(|(node, _)| node.label())), ["host1", name]);
        assert_eq!(problems(&scan), [""; 0]);
    }
}
