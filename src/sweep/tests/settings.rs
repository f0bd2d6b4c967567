//! What a scan concludes of the managers, of what they have set at the ports, and of their routes.

use super::*;
use crate::pipeline::Show;
use crate::schema::SavedScan;

/// The findings of a scan that are a warning or worse.
fn faults(lab: &Lab) -> Vec<String> {
    let scan = sweeper(lab, Options { managers: true, routes: true, ..Options::default() })
        .scan()
        .unwrap();
    let mut pipeline = Pipeline::default();
    pipeline.resume(SavedScan::from(scan));
    let view = pipeline.show(Show::default()).unwrap();
    let faults = view.standing().filter(|it| it.severity > Severity::Info);
    faults.map(|it| format!("{} {}: {}", it.severity, it.kind, it.summary)).collect()
}

#[track_caller]
fn assert_one_fault(lab: &Lab, text: &str) {
    let faults = faults(lab);
    assert!(matches!(&faults[..], [fault] if fault.contains(text)), "{text}: {faults:#?}");
}

#[test]
fn each_wrong_setting_of_a_port_is_one_finding() {
    assert_eq!(faults(&Tree::small().lab), [""; 0]);
    type Change = fn(&mut Fabric, SimPort);
    let changes: [(Change, &str); 3] = [
        (|fabric, end| fabric.port_mut(end).mtu = 4, "the two ends disagree on the MTU"),
        (
            |fabric, end| fabric.port_mut(end).prefix = Some(7),
            "its subnet prefix is 0x0000000000000007",
        ),
        (
            |fabric, end| fabric.port_mut(end).follows = Some(Lid(999)),
            "follows a manager at LID 999",
        ),
    ];
    for (change, text) in changes {
        let Tree { lab, hosts, .. } = Tree::small();
        lab.with(|fabric| change(fabric, hosts[3].port(1)));
        assert_one_fault(&lab, text);
    }
}

#[test]
fn a_range_of_lids_that_reaches_into_another_is_critical() {
    let Tree { lab, hosts, .. } = Tree::small();
    lab.with(|fabric| {
        let even = hosts[2..].iter().find(|host| fabric.lid(host.port(1)).0 % 2 == 0).unwrap();
        fabric.port_mut(even.port(1)).lmc = 1;
    });
    assert_mentions(&faults(&lab), "critical configuration: its LID");
}

#[test]
fn a_manager_that_hangs_is_a_warning_and_a_handover_is_not_two_masters() {
    let with_second = |state| {
        let Tree { lab, hosts, .. } = Tree::small();
        lab.with(|fabric| {
            let node = fabric.node_mut(hosts[4]);
            (node.manages, node.manager_state) = (true, Some(state));
        });
        (lab, hosts[4])
    };
    assert_eq!(faults(&with_second(ManagerState::Standby).0), [""; 0]);
    let (lab, second) = with_second(ManagerState::Standby);
    lab.lose(move |seen| {
        seen.goes_to(second) && seen.smp_attribute() == Some(SmpAttribute::SmInfo)
    });
    assert_one_fault(&lab, "does not answer");
    assert_one_fault(&with_second(ManagerState::Master).0, "2 subnet managers are master");

    let (lab, second) = with_second(ManagerState::Master);
    let asked = std::sync::atomic::AtomicUsize::new(0);
    let is_asked_again = move |seen: &Seen| {
        seen.goes_to(second)
            && seen.smp_attribute() == Some(SmpAttribute::SmInfo)
            && asked.fetch_add(1, Ordering::Relaxed) > 0
    };
    lab.before(is_asked_again, move |fabric| {
        fabric.node_mut(second).manager_state = Some(ManagerState::Standby)
    });
    assert_eq!(faults(&lab), [""; 0]);
}

#[test]
fn a_route_that_the_manager_mends_meanwhile_is_no_finding() {
    let Tree { lab, hosts, leaves, .. } = Tree::small();
    let (leaf, lid) = (leaves[0], lab.with(|fabric| fabric.lid(hosts[hosts.len() - 1].port(1))));
    lab.with(|fabric| fabric.node_mut(leaf).wrong_routes = vec![(lid, 255)]);
    assert_one_fault(&lab, "critical routing: has no route to");

    let asked = std::sync::atomic::AtomicUsize::new(0);
    let is_asked_again = move |seen: &Seen| {
        let is_table = matches!(seen.smp_attribute(), Some(SmpAttribute::ForwardingTable(_)));
        seen.goes_to(leaf) && is_table && asked.fetch_add(1, Ordering::Relaxed) > 0
    };
    lab.before(is_asked_again, move |fabric| fabric.node_mut(leaf).wrong_routes.clear());
    assert_eq!(faults(&lab), [""; 0]);
}
