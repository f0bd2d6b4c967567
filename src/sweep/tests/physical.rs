//! Reading the physical layer must not overload a device. `tests/it/physical.rs` tests the values and
//! findings.

use super::*;
use crate::wire::nvidia::{Page, VendorQuery};

fn with_phy() -> Options {
    Options { phy: true, ..Options::default() }
}

fn is_vendor(seen: &Seen) -> bool {
    matches!(seen.query, Query::Vendor(_))
}

fn reads_module(seen: &Seen) -> bool {
    matches!(seen.query, Query::Vendor(VendorQuery::Port(Page::Module, _)))
}

#[test]
fn a_node_gets_one_request_at_a_time_with_modules_last_and_a_slow_one_holds_up_no_other() {
    let Tree { lab, leaves, .. } = Tree::new(2, 4, 20);
    let (slow, delay) = (leaves[0], Duration::from_millis(50));
    lab.intercept(move |_, seen| {
        (reads_module(seen) && seen.goes_to(slow)).then_some(Fate::Delayed(delay))
    });
    let scan = scan_with(&lab, with_phy());
    assert_eq!(causes(&scan), [""; 0]);
    assert!(scan.links().all(|(node, port)| port.phy().is_some() && node.firmware.is_some()));

    let (own, others): (Vec<_>, Vec<_>) =
        lab.log().into_iter().filter(is_vendor).partition(|it| it.goes_to(slow));
    let reads_errors = |it: &Seen| {
        matches!(it.query, Query::Vendor(VendorQuery::Port(Page::Statistics | Page::Histogram, _)))
    };
    assert!(!own.iter().skip_while(|seen| !reads_module(seen)).any(reads_errors));
    let modules = Vec::from_iter(own.iter().filter(|seen| reads_module(seen)));
    assert_eq!(modules.len(), 23);
    assert!(modules.array_windows().all(|[a, b]| b.at - a.at >= delay));
    assert!(others.iter().all(|seen| seen.at < modules[2].at));
}

#[test]
fn a_node_that_wants_a_key_is_probed_once_and_one_that_falls_silent_is_given_up() {
    let Tree { lab, leaves, hosts, .. } = Tree::small();
    let (keyed, silent) = (hosts[2], leaves[1]);
    lab.with(|fabric| fabric.node_mut(keyed).vendor_key = Some(7));
    lab.lose(move |seen| reads_module(seen) && seen.goes_to(silent));
    let scan = scan_with(
        &lab,
        Options { keys: crate::wire::Keys { m_key: 7, ..Default::default() }, ..with_phy() },
    );
    assert_eq!(problem_ports(&scan), ["leaf1", "host2 mlx5_0"]);
    assert_eq!(lab.count(|seen| is_vendor(seen) && seen.goes_to(keyed)), 1);
    assert_eq!(lab.count(|seen| reads_module(seen) && seen.goes_to(silent)), 3);
    assert!(port(&lab, &scan, silent.port(1)).phy().is_some());
}

#[test]
fn lost_and_deferred_requests_are_repeated() {
    let Tree { lab, .. } = Tree::small();
    let mut random = fastrand::Rng::with_seed(1);
    lab.intercept(move |_, seen| {
        let is_probe = seen.query == Query::Vendor(VendorQuery::GeneralInfo);
        match random.u8(..20) {
            0 if is_vendor(seen) => Some(Fate::Status(Status::Busy)),
            3 if is_vendor(seen) && !is_probe => Some(Fate::Lost),
            _ => None,
        }
    });
    let scan = scan_with(&lab, with_phy());
    assert_eq!(causes(&scan), [""; 0]);
    assert!(scan.links().all(|(_, port)| port.module().is_some()));
}

#[test]
fn another_vendor_is_not_asked_and_a_device_without_registers_is_only_counted() {
    let tree = Tree::small();
    let old = tree.attach(Device::CONNECTX_3).node;
    tree.lab.with(|fabric| fabric.node_mut(tree.hosts[1]).device.vendor_id = 0x1175);
    let scan = scan_with(&tree.lab, with_phy());
    assert_eq!(causes(&scan), [""; 0]);
    assert_mentions(&scan.warnings, "the physical layer of 2 devices was not read");
    let asked = |node| tree.lab.count(|seen| is_vendor(seen) && seen.goes_to(node));
    assert_eq!([old, tree.hosts[1]].map(asked), [1, 0]);
}

#[test]
fn rounds_within_the_period_repeat_the_values_and_send_nothing() {
    let Tree { lab, .. } = Tree::small();
    let mut sweeper = sweeper(&lab, Options { phy_period: Duration::from_secs(300), ..with_phy() });
    let first = sweeper.scan().unwrap();
    let mut requests = |wait| {
        lab.forget_log();
        assert!(sweeper.pause(Duration::from_secs(wait)));
        assert!(sweeper.reread(&first).unwrap().links().all(|(_, port)| port.module().is_some()));
        lab.count(is_vendor)
    };
    assert_eq!(requests(200), 0);
    assert!(requests(200) > 100);
}
