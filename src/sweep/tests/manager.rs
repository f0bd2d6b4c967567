//! What is asked of the subnet manager, and what its silence is taken to mean.

use super::*;

fn asks_for_paths(seen: &Seen) -> bool {
    matches!(seen.query, Query::PathTable { .. })
}

#[test]
fn the_path_table_is_asked_for_once_and_discovery_does_not_wait_for_it() {
    let Tree { lab, hosts, .. } = filled_tree();
    lab.with(|fabric| fabric.port_mut(hosts[4].port(1)).service_level = 3);
    // Linux resends a lost segment after 2 s, and this table loses two.
    let delay = Duration::from_millis(4100);
    lab.intercept(move |_, seen| asks_for_paths(seen).then_some(Fate::Delayed(delay)));
    let scan = scan(&lab);
    assert_exact(&lab, &scan);
    assert_eq!((lab.count(asks_for_paths), scan.warnings), (1, vec![]));
    assert_eq!(lab.count(|seen| is_probe(seen) && seen.at > delay / 10), 0);
}

#[test]
fn a_manager_that_drops_table_queries_is_alive_and_is_asked_ever_more_seldom() {
    let Tree { lab, .. } = filled_tree();
    lab.lose(asks_for_paths);
    let mut sweeper = sweeper(&lab, Options::default());
    for _ in 0..60 {
        let scan = sweeper.scan().unwrap();
        assert_exact(&lab, &scan);
        assert_eq!(scan.manager, Manager::IgnoresPaths);
        assert_mentions(&scan.warnings, "is running but gave no path records");
        sweeper.pause(Duration::from_mins(1));
    }
    let minutes = lab.log().into_iter().filter(asks_for_paths).map(|seen| seen.at.as_secs() / 60);
    assert_eq!(Vec::from_iter(minutes), [0, 5, 15, 35]);
}

#[test]
fn a_manager_that_dies_and_returns_is_noticed_by_the_next_reread() {
    let Tree { lab, .. } = filled_tree();
    let is_dead = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_dead);
    lab.lose(move |seen| asks_the_manager(seen) && flag.load(Ordering::Relaxed));
    let mut sweeper = sweeper(&lab, Options::default());
    let known = sweeper.scan().unwrap();
    for manager in [Manager::Answers, Manager::Missing, Manager::Missing, Manager::Answers] {
        is_dead.store(manager == Manager::Missing, Ordering::Relaxed);
        let scan = sweeper.reread(&known).unwrap();
        assert_exact(&lab, &scan);
        assert_eq!(
            (scan.manager, scan.warnings.is_empty()),
            (manager, manager == Manager::Answers)
        );
    }
}

#[test]
fn a_refusal_by_the_host_of_a_dead_manager_is_no_sign_of_life() {
    let Tree { lab, .. } = filled_tree();
    lab.lose(asks_for_paths);
    lab.intercept(|_, seen| asks_the_manager(seen).then_some(Fate::Status(Status::UNSUPPORTED)));
    let scan = scan(&lab);
    assert_exact(&lab, &scan);
    assert_eq!(scan.manager, Manager::Missing);
    assert!(scan.duration < Duration::from_secs(1), "{:?}", scan.duration);
}
