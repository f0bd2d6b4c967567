//! Subnets whose ports are protected by M_Keys.

use super::*;
use crate::wire::{Keys, MKey};

fn key_of(port: Guid) -> u64 {
    port.0.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Gives every port a key of its own, and returns what a subnet manager would have noted.
fn protect_each_port(lab: &Lab) -> PortKeys {
    lab.with(|fabric| {
        fabric.protect(key_of);
        let mut noted = PortKeys::default();
        for end in fabric.all_readable_ports() {
            let guid = fabric.port_guid(end);
            noted.keys.insert(guid, MKey(key_of(guid)));
            if let Some(far) = fabric.port(end).peer {
                noted.neighbours.insert((guid, PortNumber(end.port)), fabric.port_guid(far));
            }
        }
        noted
    })
}

fn with_keys(keys: PortKeys) -> Options {
    Options { port_keys: Arc::new(keys), ..thorough() }
}

#[test]
fn a_subnet_with_one_key_needs_it() {
    let Tree { lab, .. } = filled_tree();
    lab.with(|fabric| fabric.protect(|_| 77));
    let error = sweeper(&lab, Options::default()).scan().unwrap_err();
    assert!(error.to_string().contains("-y"), "{error}");
    let keys = Keys { m_key: 77, ..Keys::default() };
    assert_exact(&lab, &scan_with(&lab, Options { keys, ..thorough() }));
}

#[test]
fn with_a_key_for_each_port_any_subnet_is_scanned_read_again_and_cleared() {
    for_each_seed(25, |seed| {
        let lab = Lab::random(seed);
        let mut sweeper = sweeper(&lab, with_keys(protect_each_port(&lab)));
        let first = sweeper.scan().unwrap();
        assert_exact(&lab, &first);
        let again = sweeper.reread(&first).unwrap();
        assert_exact(&lab, &again);
        assert_eq!(clear(&mut sweeper, &again, ERRORS).failed, []);
    });
}

#[test]
fn a_port_whose_key_is_not_noted_gets_the_common_one_or_is_a_gap() {
    let Tree { lab, hosts, .. } = filled_tree();
    let (mut noted, guid) =
        (protect_each_port(&lab), lab.with(|it| it.port_guid(hosts[4].port(1))));
    noted.keys.remove(&guid);
    assert_eq!(problem_ports(&scan_with(&lab, with_keys(noted.clone()))), ["leaf1 port 2"]);
    let keys = Keys { m_key: key_of(guid), ..Keys::default() };
    assert_exact(&lab, &scan_with(&lab, Options { keys, ..with_keys(noted) }));
}

#[test]
fn a_directed_route_is_followed_with_the_key_of_its_end() {
    let Tree { lab, .. } = filled_tree();
    let scope = Scope { route: Some("0,1,4,2".parse().unwrap()), ..Scope::default() };
    let scan = scan_with(&lab, Options { scope, ..with_keys(protect_each_port(&lab)) });
    assert_eq!(Vec::from_iter(scan.nodes_in_scope().map(Node::label)), ["leaf1"]);
    assert_eq!(problems(&scan), [""; 0]);
}

#[test]
fn a_key_does_not_show_in_a_log() {
    let noted = protect_each_port(&Tree::small().lab);
    let text = format!("{noted:?} {noted:x?}");
    assert_eq!(noted.keys.len(), 14);
    for MKey(key) in noted.keys.into_values() {
        assert!(!text.contains(&format!("{key}")) && !text.contains(&format!("{key:x}")));
    }
}
