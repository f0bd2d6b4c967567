//! Faults of the local port, each of which must be named once and blamed on nobody else.

use super::*;
use crate::transport::{OtherPort, PKey};

#[test]
fn there_is_no_scan_from_a_port_without_a_link() {
    let Tree { lab, .. } = Tree::small();
    let local = lab.local();
    lab.with(|fabric| fabric.unplug(local));
    let error = sweeper(&lab, Options::default()).scan().unwrap_err();
    assert!(error.to_string().starts_with("sim0 port 1 is down (polling)\n"), "{error}");
}

#[test]
fn a_link_that_goes_down_at_any_moment_is_the_only_cause() {
    let mut incomplete = 0;
    for number in (2..150).step_by(3) {
        let Tree { lab, hosts, .. } = filled_tree();
        let lab = lab.seen_from(hosts[5].port(1));
        let local = lab.local();
        lab.before(nth_try(number), move |fabric| fabric.unplug(local));
        let scan = scan(&lab);
        assert_right_or_reported(&lab, &scan);
        assert_one_cause(&scan, "the local port failed: sim0 port 1 went down");
        assert_eq!(
            (scan.manager, &scan.warnings[..]),
            (Manager::Answers, &[][..]),
            "at try {number}"
        );
        let unread = scan.ports().filter(|(_, port)| port.read == Read::Failed).count();
        assert_eq!(causes(&scan)[0].starts_with(&format!("{unread} port")), unread > 0);
        incomplete += usize::from(unread > 0);
    }
    assert!(incomplete > 30, "{incomplete}");
}

#[test]
fn a_port_in_init_gives_the_topology_and_one_cause() {
    let Tree { lab, hosts, .. } = filled_tree();
    let lab = lab.seen_from(hosts[5].port(1));
    lab.with(|fabric| fabric.leave_in_init(hosts[5].port(1)));
    let scan = scan(&lab);
    assert_eq!(scan.nodes.len(), 14);
    assert_one_cause(&scan, "no subnet manager has made it active (init)");
}

#[test]
fn a_p_key_that_gets_no_answers_is_the_only_cause() {
    let empty: fn(&mut _) =
        |it: &mut crate::transport::Endpoint| it.p_key = PKey { index: 5, value: 0 };
    for (edit, cause) in [
        (empty, "has no P_Key at index 5"),
        (|it| it.p_key.value = 0x7FFF, "uses P_Key 0x7fff, at index 0"),
    ] {
        let mut lab = filled_tree().lab;
        lab.edit_endpoint = edit;
        lab.lose(|seen| !seen.query.class().is_smp());
        let scan = scan(&lab);
        assert_right_or_reported(&lab, &scan);
        assert_one_cause(&scan, cause);
        assert_eq!((scan.manager, scan.warnings), (Manager::Answers, vec![]));
    }
}

#[test]
fn a_limited_member_that_every_node_answers_is_no_fault() {
    let mut lab = filled_tree().lab;
    lab.edit_endpoint = |it| it.p_key.value = 0x7FFF;
    assert_exact(&lab, &scan(&lab));
}

#[test]
fn a_silent_virtual_function_gets_no_advice_on_keys() {
    let mut lab = Tree::small().lab;
    lab.edit_endpoint = |it| it.is_virtual_function = true;
    lab.lose(|_| true);
    let error = sweeper(&lab, Options::default()).scan().unwrap_err().to_string();
    assert!(error.contains("virtual function") && !error.contains("M_Key"), "{error}");
}

#[test]
fn a_route_that_leaves_by_another_port_is_refused_with_the_right_start() {
    let scope = Scope { route: Some("0,2".parse().unwrap()), ..Scope::default() };
    let error = sweeper(&Tree::small().lab, Options { scope, ..Options::default() }).scan();
    assert!(error.unwrap_err().to_string().ends_with("start with 0,1."));
}

#[test]
fn a_scan_names_its_origin_and_the_local_ports_that_it_did_not_come_across() {
    fn other(device: &str, guid: Guid, needs_smi_device: bool) -> OtherPort {
        OtherPort { name: PortName { device: device.into(), number: 1 }, guid, needs_smi_device }
    }
    let mut lab = filled_tree().lab;
    lab.edit_endpoint = |it| {
        it.others = vec![
            other("same", it.guid, true),
            other("storage", Guid(1), false),
            other("xdr", Guid(2), true),
        ];
    };
    let (scan, local) = (scan(&lab), lab.local());
    let lid = lab.with(|fabric| fabric.lid(local));
    let port = PortName { device: "sim0".into(), number: 1 };
    assert_eq!(scan.origins, [ScanOrigin { host: "demo".into(), port, lid, sm_lid: lid }]);
    assert_eq!(Vec::from_iter(scan.unscanned.iter().map(|it| &it.device)), ["storage", "xdr"]);
    assert_eq!(scan.warnings.len(), 1);
    assert_mentions(&scan.warnings, "rdma dev add smi0 type SMI parent xdr");
}
