//! The record over more than a year, and a state through the store and back.

use jiff::Timestamp;

use super::past::Detail;
use super::prune::{DAY, HOUR, prune};
use super::*;
use crate::check::tests::story::Story;
use crate::model::{CableId, Counter, Guid, PortId, PortNumber, Severity};
use crate::view::events::Rise;

fn empty_store() -> (tempfile::TempDir, Store) {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(&Location { directory: directory.path().into(), is_default: false });
    (directory, store.unwrap())
}

#[test]
fn a_state_comes_back_as_a_saved_scan_gives_it() {
    let story = "leaf1:1 SymbolErrorCounter=70000\nlater 1\nunplug leaf1:2\nleaf2:1 PortRcvErrors=5000\nlater 1\nrename node1 node9";
    let (state, (_directory, mut store)) = (Story::of(story).saved().state, empty_store());
    assert!(
        !state.periods.is_empty()
            && !state.former_links.is_empty()
            && state.kept_names().count() == 1
    );
    store.save(Some(&state), |_| Ok(())).unwrap();
    assert_eq!(store.load(Need::Whole).unwrap(), Some(state));
}

#[test]
fn old_increases_grow_coarser_and_keep_their_sum_and_their_peak() {
    let (_directory, mut store) = empty_store();
    let (port, now) = (PortId { node: Guid(1), port: PortNumber(1) }, 20_000 * DAY);
    let time = |seconds| Timestamp::from_second(seconds).unwrap();
    let ages = [1, 10, 100, 401];
    let add = |record: &mut Record| {
        for day in ages.map(|age| now - age * DAY) {
            for (end, count) in
                [(day + 30, 5), (day + 60, 900), (day + 600, 1), (day + 5 * HOUR, 7)]
            {
                let (cable, counter, severity) =
                    (CableId::new([port; 2]), Counter::SymbolErrors, Severity::Info);
                let rise = Rise {
                    cable,
                    port,
                    counter,
                    count,
                    start: time(end - 30),
                    end: time(end),
                    severity,
                };
                record.add_rise(&State::default(), &rise)?;
            }
        }
        Ok(())
    };
    store.save(None, add).unwrap();
    prune(&store.connection, now).unwrap();
    let rises = ages.map(|age| {
        let (day, mut found) = (now - age * DAY, Vec::new());
        let take =
            |it: Rise| found.push((it.start.as_second() - day, it.end.as_second() - day, it.count));
        store
            .ask(|past| past.rises([day, day + DAY].map(time), Detail::Rounds, |_| true, take))
            .unwrap();
        found
    });
    assert_eq!(rises[0], [(0, 30, 5), (30, 60, 900), (570, 600, 1), (17_970, 18_000, 7)]);
    assert_eq!(rises[1], [(0, 600, 906), (17_970, 18_000, 7)]);
    assert_eq!(rises[2..], [vec![(0, 18_000, 913)], vec![]]);
    let peak: u32 = store
        .connection
        .query_row("SELECT peak FROM increases LIMIT 1", [], |row| row.get(0))
        .unwrap();
    assert_eq!(peak, 900);
}

#[test]
fn a_full_disk_loses_nothing_that_was_saved() {
    let (state, (_directory, mut store)) = (Story::of("later 1").saved().state, empty_store());
    store.save(Some(&state), |_| Ok(())).unwrap();
    store.connection.pragma_update(None, "max_page_count", 1).unwrap();
    let error = store.save(Some(&State::default()), |record| {
        record.add_failure(state.now(), &"x".repeat(1 << 20))
    });
    assert!(error.unwrap_err().to_string().ends_with("database or disk is full"));
    assert_eq!(store.load(Need::Whole).unwrap(), Some(state));
}

#[test]
fn the_database_of_another_program_or_a_later_release_is_refused() {
    for (pragma, cause) in
        [("application_id", "another program"), ("user_version", "a later release")]
    {
        let (_directory, store) = empty_store();
        store.connection.pragma_update(None, pragma, 99).unwrap();
        assert!(Store::open(&store.location).is_err_and(|error| error.to_string().contains(cause)));
    }
}

#[test]
fn every_column_is_in_the_manual() {
    let ((_directory, store), manual) = (empty_store(), include_str!("../../docs/store.md"));
    let select = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
    let mut select = store.connection.prepare(select).unwrap();
    for row in select.query_map([], |row| <(String, String)>::try_from(row)).unwrap() {
        let (table, column) = row.unwrap();
        let line = manual.lines().find(|line| line.starts_with(&format!("| `{table}` |")));
        assert!(line.is_some_and(|line| line.contains(&format!("`{column}`"))), "{table}.{column}");
    }
    let query = manual.split("```sql").nth(1).and_then(|it| it.split("```").next()).unwrap();
    store.connection.prepare(query).unwrap();
}
