//! Short stories of requests, on a clock that the test moves.

use super::*;
use crate::model::{CounterSet, Lid, PortNumber};
use crate::transport::Address;
use crate::wire::{CounterAttribute, Query, Route, SmpAttribute, emit_reply};

const TIMEOUT: Duration = Duration::from_millis(500);
const SMP: Query = Query::Directed(Route::LOCAL, SmpAttribute::NodeInfo);
const READ: Query = Query::Get(CounterAttribute::Narrow, PortNumber(1));

struct Bench {
    engine: Engine<usize>,
    now: Instant,
}

impl Bench {
    /// An engine that has seen one quick round trip.
    fn new() -> Self {
        let config = Config { timeout: TIMEOUT, smp_window: 8, keys: Keys::default() };
        let mut bench =
            Self { engine: Engine::new(config, EngineState::default()), now: Instant::now() };
        bench.submit(SMP, 999, RetryPolicy::Full);
        let datagram = bench.send_one();
        bench.now += Duration::from_micros(200);
        assert_eq!(bench.answer(&datagram, Status::Ok), Some(999));
        bench
    }

    /// The request's tag is its node.
    fn submit(&mut self, query: Query, node: usize, retry: RetryPolicy) {
        let address = Address::general_agent(Lid(1), 0);
        self.engine.submit(Request {
            query,
            address,
            node: Some(NodeKey(node)),
            retry,
            key: None,
            tag: node,
        });
    }

    fn send(&mut self) -> Vec<Datagram> {
        std::iter::from_fn(|| self.engine.poll_transmit(self.now)).collect()
    }

    fn send_one(&mut self) -> Datagram {
        let [datagram] = self.send().try_into().unwrap();
        datagram
    }

    fn answer(&mut self, datagram: &Datagram, status: Status) -> Option<usize> {
        let reply = emit_reply(&datagram.mad, status, &[]);
        self.engine.handle_reply(self.now, &reply).map(|(finished, _)| finished.tag)
    }

    fn lose(&mut self, datagram: &Datagram) {
        self.now += datagram.timeout * (u32::from(datagram.resends) + 1);
        self.engine.handle_timed_out(self.now, &datagram.mad[..24]);
    }

    fn wake(&mut self) {
        self.now = self.engine.poll_timeout().unwrap();
        self.engine.handle_timeout(self.now);
    }

    fn failure(&mut self) -> Option<Failure> {
        self.engine.poll_failure().map(|(_, failure)| failure)
    }
}

#[test]
fn the_windows_hold_8_smps_and_128_requests() {
    let mut bench = Bench::new();
    for node in 0..300 {
        bench.submit(READ, node, RetryPolicy::Full);
        bench.submit(SMP, node, RetryPolicy::Full);
    }
    let sent = bench.send();
    assert_eq!((sent.iter().filter(|it| it.class.is_smp()).count(), sent.len()), (8, 128));
    bench.answer(&sent[0], Status::Ok);
    assert!(bench.send_one().class.is_smp());
}

#[test]
fn one_node_gets_four_requests_at_most() {
    let mut bench = Bench::new();
    for query in [READ, SMP].repeat(10) {
        bench.submit(query, 7, RetryPolicy::Full);
    }
    let sent = bench.send();
    assert_eq!(sent.len(), 4);
    bench.answer(&sent[3], Status::Ok);
    assert_eq!(bench.send().len(), 1);
}

#[test]
fn a_lost_try_is_repeated_early_and_its_late_reply_ignored() {
    let mut bench = Bench::new();
    bench.submit(READ, 1, RetryPolicy::Full);
    let first = bench.send_one();
    assert_eq!(first.timeout, Duration::from_millis(20));
    bench.lose(&first);
    let second = bench.send_one();
    assert_eq!(second.timeout, Duration::from_millis(80));
    assert_eq!(bench.answer(&first, Status::Ok), None);
    assert_eq!(bench.answer(&second, Status::Ok), Some(1));
    assert_eq!(bench.answer(&second, Status::Ok), None);
    assert!(bench.engine.is_idle());
}

#[test]
fn a_silent_node_is_given_up_after_three_timeouts_in_all() {
    let mut bench = Bench::new();
    let since = bench.now;
    bench.submit(READ, 1, RetryPolicy::Full);
    for _ in 0..3 {
        let datagram = bench.send_one();
        bench.lose(&datagram);
    }
    assert_eq!(bench.failure(), Some(Failure::Silent { tries: 5, since }));
    assert!((bench.now - since).abs_diff(TIMEOUT * 3) < Duration::from_millis(1));
}

#[test]
fn a_try_that_the_kernel_never_reports_still_ends() {
    let mut bench = Bench::new();
    bench.submit(READ, 1, RetryPolicy::Brief);
    bench.send_one();
    while bench.engine.poll_failure().is_none() {
        bench.wake();
    }
    assert!(bench.engine.is_idle());
}

#[test]
fn busy_is_asked_again_after_a_rest_but_not_for_ever() {
    let mut bench = Bench::new();
    let since = bench.now;
    bench.submit(READ, 1, RetryPolicy::Full);
    let mut tries = 0;
    let failure = loop {
        for datagram in bench.send() {
            tries += 1;
            assert_eq!(bench.answer(&datagram, Status::Busy), None);
            assert!(bench.send().is_empty());
        }
        match bench.failure() {
            Some(failure) => break failure,
            None => bench.wake(),
        }
    };
    assert_eq!(failure, Failure::Busy);
    assert!((10..40).contains(&tries) && bench.now - since <= TIMEOUT * 3, "{tries} tries");
}

#[test]
fn a_set_without_an_answer_is_never_repeated() {
    let mut bench = Bench::new();
    let set = Query::Clear(CounterAttribute::Narrow, PortNumber(1), CounterSet::ERRORS);
    bench.submit(set, 1, RetryPolicy::Once);
    let datagram = bench.send_one();
    assert_eq!((datagram.timeout, datagram.resends), (TIMEOUT, 0));
    bench.lose(&datagram);
    assert!(bench.send().is_empty());
    assert!(matches!(bench.failure(), Some(Failure::Silent { tries: 1, .. })));
}

#[test]
fn a_lost_smp_halves_the_window() {
    let mut bench = Bench::new();
    bench.submit(SMP, 1, RetryPolicy::Full);
    let lost = bench.send_one();
    bench.lose(&lost);
    let retry = bench.send_one();
    bench.answer(&retry, Status::Ok);
    (0..20).for_each(|node| bench.submit(SMP, node, RetryPolicy::Full));
    assert_eq!(bench.send().len(), 4);
}

#[test]
fn dead_nodes_leave_half_the_window_to_the_living() {
    let mut bench = Bench::new();
    let since = bench.now;
    (0..20).for_each(|node| bench.submit(SMP, node, RetryPolicy::Remaining { since, tries: 2 }));
    (20..40).for_each(|node| bench.submit(SMP, node, RetryPolicy::Full));
    let sent = bench.send();
    assert_eq!((sent.len(), sent.iter().filter(|it| it.resends == 0).count()), (8, 4));
}
