//! Adds to the record, within the transaction that saves a state.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, named_params};
use rustc_hash::FxHashMap;

use super::prune::{HOUR, prune};
use crate::model::{CableId, Counts, Event, EventKind, Measure, Node, Repair, Severity};
use crate::state::{ChangeKind, State};
use crate::view::events::{self, Rise};

/// Larger counts are cut to this, so that their sums stay within SQLite's integers.
const MOST_COUNTED: u64 = 1 << 50;

/// The record, open for writing.
pub struct Record<'a> {
    connection: &'a Connection,
    cables: FxHashMap<CableId, i64>,
}

/// What the table has of an event that goes on.
struct Standing {
    id: i64,
    severity: String,
    is_known_problem: bool,
    counters: String,
}

impl<'a> Record<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self { connection, cables: FxHashMap::default() }
    }

    /// Adds all that the state's last scan has shown.
    pub fn add_scan(&mut self, state: &State) -> Result<()> {
        let now = state.now().as_second();
        for change in &state.changes {
            let (cable, is_new) = (CableId::new(change.ends), change.kind == ChangeKind::New);
            if is_new || change.kind == ChangeKind::Gone {
                let id = self.cable(state, cable, is_new.then_some(now))?;
                let mut update =
                    self.connection.prepare_cached("UPDATE cables SET gone = ? WHERE id = ?")?;
                update.execute(((!is_new).then_some(now), id))?;
                self.name_nodes(state, cable)?;
            }
        }
        events::rises(state).iter().try_for_each(|rise| self.add_rise(state, rise))?;
        events::passed(state).iter().try_for_each(|event| self.add(state, event))?;
        self.follow_standing(state)?;
        self.add_samples(state)?;
        if !state.scan.is_partial() && !state.scan.was_stopped() && state.scan.has_counters() {
            self.note_scan(now)?;
        }
        prune(self.connection, state.clock.settled.as_second())
    }

    /// Adds the findings of a memory that was kept elsewhere until now.
    pub fn add_imported(&mut self, state: &State) -> Result<()> {
        state.closed_cases().try_for_each(|case| self.add(state, &events::of_case(case)))?;
        for (&cable, periods) in state.periods.iter() {
            for period in periods {
                for (port, tally) in period.tallies(cable) {
                    let (start, end, severity) = (period.start, period.end, Severity::Info);
                    for (counter, count) in tally.counts.iter() {
                        self.add_rise(
                            state,
                            &Rise { cable, port, counter, count, start, end, severity },
                        )?;
                    }
                }
            }
        }
        self.follow_standing(state)
    }

    /// Adds a repair that the state has just taken in, and ends the findings that it has closed.
    pub fn add_repair(&mut self, state: &State, repair: &Repair) -> Result<()> {
        events::of_repair(state, repair).iter().try_for_each(|event| self.add(state, event))?;
        self.follow_standing(state)
    }

    fn add_samples(&self, state: &State) -> Result<()> {
        let insert = "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let mut insert = self.connection.prepare_cached(insert)?;
        for (id, sample) in state.new_samples() {
            let (day, guid) = (sample.time().as_second(), id.node.to_string());
            let [_, raw, effective, symbol, rx, tx, celsius] =
                Measure::ALL.map(|it| sample.get(it));
            insert.execute((day, guid, id.port.0, raw, effective, symbol, rx, tx, celsius))?;
        }
        Ok(())
    }

    /// Notes that nothing could be seen at this time. The next scan ends that event.
    pub fn add_failure(&mut self, time: Timestamp, why: &str) -> Result<()> {
        let subject = EventKind::NoScan.name();
        if self.standing()?.contains_key(&(None, subject.to_owned())) {
            return Ok(());
        }
        let event = Event::at(time, EventKind::NoScan, Vec::new(), why.replace('\n', ". "));
        self.insert(&State::default(), &Event { end: None, ..event }, Some(subject))
    }

    pub fn add(&mut self, state: &State, event: &Event) -> Result<()> {
        self.insert(state, event, None)
    }

    fn insert(&mut self, state: &State, event: &Event, subject: Option<&str>) -> Result<()> {
        let cable = event.cable().map(|cable| self.cable(state, cable, None)).transpose()?;
        let side = event.cable().is_some_and(|cable| cable.pair()[0] != event.ends[0]);
        let insert = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.connection.prepare_cached(insert)?.execute((
            event.start.as_second(),
            event.end.map(Timestamp::as_second),
            event.severity.name(),
            event.kind.name(),
            cable,
            side,
            &event.summary,
            as_json(&event.counters),
            event.is_known_problem,
            event.closed.map(|why| why.to_string()),
            subject,
        ))?;
        Ok(())
    }

    fn standing(&self) -> Result<FxHashMap<(Option<i64>, String), Standing>> {
        let select = "SELECT cable, subject, id, severity, known_problem, counters FROM events WHERE end IS NULL";
        let mut select = self.connection.prepare_cached(select)?;
        let rows = select.query_map([], |row| {
            let (cable, subject, id, severity, is_known_problem, counters) = row.try_into()?;
            Ok(((cable, subject), Standing { id, severity, is_known_problem, counters }))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Begins an event for whatever is new, and ends those whose cause is gone. The table is
    /// compared with the state, and not one state with the next, so that no event stays open for ever.
    fn follow_standing(&mut self, state: &State) -> Result<()> {
        let (mut earlier, now) = (self.standing()?, state.now().as_second());
        // The summary stays that of the worst time.
        let update = "UPDATE events SET end = ?1, closed = ?2, known_problem = ?3, counters = ?4,
            summary = iif(severity = ?5, summary, ?6), severity = ?5 WHERE id = ?7";
        for (subject, event) in events::standing(state) {
            let cable = event.cable().map(|cable| self.cable(state, cable, None)).transpose()?;
            let Some(row) = earlier.remove(&(cable, subject.clone())) else {
                // A run with other limits may have ended it for a while.
                let reopen = "UPDATE events SET end = NULL, closed = NULL
                    WHERE end >= ?1 AND start = ?1 AND cable IS ?2 AND subject = ?3 AND closed = 'superseded'";
                let key = (event.start.as_second(), cable, &subject);
                if event.end.is_none() && self.connection.prepare_cached(reopen)?.execute(key)? == 0
                {
                    self.insert(state, &event, Some(&subject))?;
                }
                continue;
            };
            let (severity, counters) = (event.severity.name(), as_json(&event.counters));
            let is_same = (&*row.severity, row.is_known_problem, &row.counters)
                == (severity, event.is_known_problem, &counters);
            if event.end.is_some() || !is_same {
                let (end, closed) =
                    (event.end.map(Timestamp::as_second), event.closed.map(|it| it.to_string()));
                let values = (
                    end,
                    closed,
                    event.is_known_problem,
                    counters,
                    severity,
                    event.summary,
                    row.id,
                );
                self.connection.prepare_cached(update)?.execute(values)?;
            }
        }
        let mut end =
            self.connection.prepare_cached("UPDATE events SET end = max(start, ?) WHERE id = ?")?;
        for row in earlier.values().filter(|_| !state.scan.was_stopped()) {
            end.execute((now, row.id))?;
        }
        Ok(())
    }

    pub(super) fn add_rise(&mut self, state: &State, rise: &Rise) -> Result<()> {
        // A round that begins where the one before it ended needs no start of its own.
        let upsert = "INSERT INTO increases VALUES (:since, :cable, :side, :counter, :start, :end,
                :count, :count, :severity, json_array(json_array(:end - :since, :count, :end - :start)))
            ON CONFLICT DO UPDATE SET first = min(first, :start), last = max(last, :end),
                count = count + :count, peak = max(peak, :count), severity = max(severity, :severity),
                rounds = substr(rounds, 1, length(rounds) - 1) || ',[' || (:end - :since) || ',' || :count
                    || iif(:start = last, '', ',' || (:end - :start)) || ']]'";
        let (cable, end) = (self.cable(state, rise.cable, None)?, rise.end.as_second());
        self.connection.prepare_cached(upsert)?.execute(named_params! {
            ":since": end.div_euclid(HOUR) * HOUR,
            ":cable": cable,
            ":side": rise.port != rise.cable.pair()[0],
            ":counter": rise.counter.name(),
            ":start": rise.start.as_second(),
            ":end": end,
            ":count": rise.count.min(MOST_COUNTED) as i64,
            ":severity": rise.severity as u8,
        })?;
        Ok(())
    }

    pub(super) fn note_scan(&self, time: i64) -> Result<()> {
        let upsert = "INSERT INTO scans VALUES (?1, ?2, ?2, 1, 0) ON CONFLICT DO UPDATE SET
            longest_gap = max(longest_gap, ?2 - last), first = min(first, ?2), last = max(last, ?2), count = count + 1";
        self.connection.prepare_cached(upsert)?.execute((time.div_euclid(HOUR) * HOUR, time))?;
        Ok(())
    }

    /// The number of a cable's row, which is added if there is none, as one that has `appeared` then.
    fn cable(&mut self, state: &State, cable: CableId, appeared: Option<i64>) -> Result<i64> {
        if let Some(&id) = self.cables.get(&cable) {
            return Ok(id);
        }
        let [(guid_a, port_a), (guid_b, port_b)] =
            cable.pair().map(|it| (it.node.to_string(), it.port.0));
        let select =
            "SELECT id FROM cables WHERE guid_a = ? AND port_a = ? AND guid_b = ? AND port_b = ?";
        let mut select = self.connection.prepare_cached(select)?;
        let id = match select
            .query_row((&guid_a, port_a, &guid_b, port_b), |row| row.get(0))
            .optional()?
        {
            Some(id) => id,
            None => {
                self.name_nodes(state, cable)?;
                let mut insert = self
                    .connection
                    .prepare_cached("INSERT INTO cables VALUES (NULL, ?, ?, ?, ?, ?, NULL)")?;
                insert.insert((guid_a, port_a, guid_b, port_b, appeared))?
            }
        };
        self.cables.insert(cable, id);
        Ok(id)
    }

    /// Keeps what is needed to name a cable's ends once the state has forgotten them.
    fn name_nodes(&self, state: &State, cable: CableId) -> Result<()> {
        let mut upsert = self
            .connection
            .prepare_cached("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?)")?;
        for node in cable.ends().iter().filter_map(|end| state.node(end.node)) {
            let Node { guid, kind, device_id, port_count, .. } = node;
            let (name, description) = (node.name(), node.own_name());
            upsert.execute((
                guid.to_string(),
                kind.to_string(),
                &*name,
                &*description,
                device_id,
                port_count,
            ))?;
        }
        Ok(())
    }
}

fn as_json(counts: &Counts) -> String {
    let members = counts.iter().map(|(counter, count)| format!("\"{counter}\":{count}"));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
