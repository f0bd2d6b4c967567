//! The simulator must refuse and drop what a real kernel and fabric do, since other tests rely on it.

use std::time::Duration;

use super::testing::{Device, Fate, Flow, Lab, Tree};
use super::*;
use crate::model::{Counter, Lid, PortNumber};
use crate::transport::{Address, Datagram, Received};
use crate::wire::{CounterAttribute, Keys, Query, SmpAttribute, TransactionId};

const TIMEOUT: Duration = Duration::from_millis(100);

fn datagram(query: Query, lid: Lid, resends: u8) -> Datagram {
    let class = query.class();
    let address = Address { lid, queue_pair: class.queue_pair(), service_level: 0 };
    let mad = query.emit(TransactionId(7), Keys::default());
    Datagram { class, address, mad, timeout: TIMEOUT, resends, earlier_tries: 0 }
}

fn probe(route: &str, resends: u8) -> Datagram {
    let query = Query::Directed(route.parse().unwrap(), SmpAttribute::NodeInfo);
    datagram(query, Lid::PERMISSIVE, resends)
}

/// The reply, or `None` after a timeout notice.
fn ask(transport: &mut dyn Transport, datagram: &Datagram) -> Option<Vec<u8>> {
    transport.send(datagram).unwrap();
    match transport.receive(Duration::MAX).unwrap().expect("a reply or a notice") {
        Received::Reply(bytes) => Some(bytes.to_vec()),
        Received::TimedOut(header) => {
            assert_eq!((header.len(), &header[12..]), (24, &datagram.mad[12..24]));
            None
        }
    }
}

fn get(lab: &Lab, end: testing::SimPort, attribute: CounterAttribute) -> Option<Vec<u8>> {
    let query = Query::Get(attribute, PortNumber(end.port));
    ask(&mut *lab.transport(), &datagram(query, lab.with(|fabric| fabric.lid(end)), 0))
}

#[test]
fn the_kernel_resends_and_then_reports_the_timeout() {
    let Tree { lab, .. } = Tree::small();
    assert_eq!(ask(&mut *lab.transport(), &probe("0,1,6", 2)), None);
    assert_eq!((lab.log().len(), lab.elapsed().as_millis()), (3, 300));
}

#[test]
fn a_slow_reply_counts_only_while_the_kernel_still_waits() {
    let Tree { lab, .. } = Tree::small();
    lab.intercept(|_, _| Some(Fate::Delayed(TIMEOUT * 3 / 2)));
    let mut transport = lab.transport();
    assert_eq!(ask(&mut *transport, &probe("0,1", 0)), None);
    assert_eq!(transport.receive(TIMEOUT * 10).unwrap(), None);
    assert!(ask(&mut *transport, &probe("0,1", 1)).is_some());
    assert_eq!(transport.receive(TIMEOUT * 10).unwrap(), None);
}

#[test]
fn the_kernel_refuses_a_transaction_in_flight_and_an_impossible_first_hop() {
    let mut transport = Tree::small().lab.transport();
    assert!(transport.send(&probe("0,2", 0)).is_err());
    transport.send(&probe("0,1", 0)).unwrap();
    assert!(transport.send(&probe("0,1", 0)).is_err());
}

#[test]
fn only_switches_forward() {
    let mut transport = Tree::small().lab.transport();
    assert!(ask(&mut *transport, &probe("0,1,2", 0)).is_some());
    assert_eq!(ask(&mut *transport, &probe("0,1,2,1", 0)), None);
}

#[test]
fn a_link_in_init_carries_directed_routes_only() {
    let Tree { lab, leaves, .. } = Tree::new(1, 2, 1);
    assert!(get(&lab, leaves[1].port(1), CounterAttribute::Narrow).is_some());
    lab.with(|fabric| fabric.leave_in_init(leaves[1].port(2)));
    assert_eq!(get(&lab, leaves[1].port(1), CounterAttribute::Narrow), None);
    assert!(ask(&mut *lab.transport(), &probe("0,1,2,2", 0)).is_some());
}

#[test]
fn the_wrong_service_level_or_key_gets_no_answer() {
    let Tree { lab, hosts, .. } = Tree::small();
    lab.with(|fabric| {
        fabric.port_mut(hosts[1].port(1)).service_level = 3;
        fabric.port_mut(hosts[1].port(1)).m_key = Some(1);
    });
    assert_eq!(get(&lab, hosts[1].port(1), CounterAttribute::Narrow), None);
    assert_eq!(ask(&mut *lab.transport(), &probe("0,1,2", 0)), None);
}

#[test]
fn mlx5_passes_port_counters_off_as_any_attribute() {
    let tree = Tree::small();
    let end = tree.attach(Device::CONNECTX_5);
    tree.lab.with(|fabric| {
        fabric.meter(end).add(Counter::SymbolErrors, 0x1234);
    });
    let reply = get(&tree.lab, end, CounterAttribute::ReceiveDetails).unwrap();
    assert_eq!((&reply[4..6], &reply[64..70]), (&[0, 0][..], &[0, 0, 0, 0, 0x12, 0x34][..]));
}

#[test]
fn a_flow_counts_with_the_clock_and_stops_at_the_narrow_maximum() {
    let Tree { lab, hosts, .. } = Tree::small();
    let end = hosts[1].port(1);
    lab.with(|fabric| {
        fabric.meter(end).flow(Counter::LinkDowned, Flow::steady(10.0));
    });
    for (seconds, expected) in [(2, 20), (3, 50), (100, 255)] {
        lab.transport().receive(Duration::from_secs(seconds)).unwrap();
        assert_eq!(get(&lab, end, CounterAttribute::Narrow).unwrap()[64 + 7], expected);
    }
}

#[test]
fn both_demos_answer() {
    let mut fixed = demo(Duration::ZERO);
    assert_eq!(fixed.wall_time().to_string(), "2026-01-31T08:00:00Z");
    let reply = ask(&mut fixed, &probe("0,1", 0));
    assert!(reply.is_some());
    assert_eq!(ask(&mut live_demo(Duration::ZERO), &probe("0,1", 0)), reply);
}
