//! Reads the record.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Row;
use rustc_hash::FxHashMap;

use super::Store;
use super::prune::{DAY, HOUR};
use crate::model::{
    CableId, Counter, Description, Event, EventKind, Guid, Measure, Node, NodeKind, PortId,
    PortNumber, Sample, Severity,
};
use crate::view::events::Rise;
use crate::view::history::{Cabling, RecordedCable, Scans, Window};

/// By the number that `increases` has for them.
const SEVERITIES: [Severity; 3] = [Severity::Info, Severity::Warning, Severity::Critical];

/// How finely increases are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Each round, as far as the record still has them.
    Rounds,
    /// Rounds that follow one another without a pause are added up.
    Runs,
    Sums,
}

/// The record, open for reading.
pub struct Past<'a> {
    store: &'a Store,
    cables: FxHashMap<i64, RecordedCable>,
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}

fn guid(row: &Row, column: usize) -> rusqlite::Result<Guid> {
    Ok(Guid::parse(row.get_ref(column)?.as_str()?).unwrap_or_default())
}

impl Store {
    /// Puts questions to the record.
    pub fn ask<T>(&self, questions: impl FnOnce(&Past) -> Result<T>) -> Result<T> {
        let cable = |row: &Row| {
            let end = |at| {
                Ok::<_, rusqlite::Error>(PortId {
                    node: guid(row, at)?,
                    port: PortNumber(row.get(at + 1)?),
                })
            };
            let when = |at| row.get::<_, Option<i64>>(at).map(|it| it.map(time));
            let id = CableId::new([end(1)?, end(3)?]);
            Ok((row.get(0)?, RecordedCable { id, appeared: when(5)?, gone: when(6)? }))
        };
        let cables = self.rows("SELECT * FROM cables", [], cable);
        let answer = cables.and_then(|cables| questions(&Past { store: self, cables }));
        answer.map_err(|error| match error.is::<rusqlite::Error>() {
            true => self.location.explain(error, "read"),
            false => error,
        })
    }

    fn rows<T, C: FromIterator<T>>(
        &self,
        select: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        Ok(self
            .connection
            .prepare_cached(select)?
            .query_map(values, read)?
            .collect::<Result<_, _>>()?)
    }
}

impl Past<'_> {
    /// The cables and the nodes that the record tells of.
    pub fn cabling(&self) -> Result<Cabling> {
        let node = |row: &Row| {
            let (_, kind, name, description, device_id, port_count): (
                String,
                String,
                String,
                String,
                _,
                _,
            ) = row.try_into()?;
            let kind = NodeKind::from_name(&kind).unwrap_or(NodeKind::Other(0));
            Ok(Node {
                alias: (name != description).then_some(name),
                description: Description::new(description.as_bytes()),
                device_id,
                ..Node::new(guid(row, 0)?, kind, port_count)
            })
        };
        let nodes = self.store.rows("SELECT * FROM nodes ORDER BY guid", [], node)?;
        Ok(Cabling { cables: self.cables.values().copied().collect(), nodes })
    }

    /// The ends of a cable, the one on this side first.
    fn ends(&self, cable: i64, side: bool) -> Vec<PortId> {
        let mut ends =
            Vec::from_iter(self.cables.get(&cable).iter().flat_map(|it| it.id.ends()).copied());
        if side {
            ends.reverse();
        }
        ends
    }

    /// The events that overlap a window.
    pub fn events(&self, window: Window) -> Result<Vec<Event>> {
        let select = "SELECT start, end, severity, kind, cable, side, summary, counters, known_problem, closed
            FROM events WHERE (end IS NULL OR end >= ?) AND start <= ?";
        let event = |row: &Row| {
            let text = |at| {
                Ok::<_, rusqlite::Error>(row.get_ref(at)?.as_str_or_null()?.unwrap_or_default())
            };
            let counters: BTreeMap<&str, u64> = serde_json::from_str(text(7)?).unwrap_or_default();
            let counters = counters
                .into_iter()
                .filter_map(|(name, count)| Some((Counter::from_name(name)?, count)));
            let (cable, side): (Option<i64>, _) = (row.get(4)?, row.get(5)?);
            let Some(kind) = EventKind::from_name(text(3)?) else { return Ok(None) };
            Ok(Some(Event {
                start: time(row.get(0)?),
                end: row.get::<_, Option<i64>>(1)?.map(time),
                severity: Severity::from_name(text(2)?).unwrap_or_default(),
                kind,
                ends: cable.map(|cable| self.ends(cable, side)).unwrap_or_default(),
                summary: row.get(6)?,
                counters: counters.collect(),
                is_known_problem: row.get(8)?,
                closed: serde_json::from_value(text(9)?.into()).ok(),
            }))
        };
        let events: Vec<_> = self.store.rows(select, window.map(Timestamp::as_second), event)?;
        Ok(events.into_iter().flatten().collect())
    }

    /// Hands `take` the increases of the `wanted` cables that overlap a window, hour by hour.
    pub fn rises(
        &self,
        window: Window,
        detail: Detail,
        wanted: impl Fn(CableId) -> bool,
        mut take: impl FnMut(Rise),
    ) -> Result<()> {
        let [from, to] = window.map(Timestamp::as_second);
        // What was counted up to the end of the window is known only from the next scan.
        let select = "SELECT since, cable, side, counter, first, last, count, severity, rounds FROM increases
            WHERE since >= ?1 / ?3 * ?3 AND last >= ?1 AND first <= ?2 AND since <= ?4
                + coalesce((SELECT hour FROM scans WHERE hour >= ?2 / ?4 * ?4 AND last > ?2 LIMIT 1), 1e18)";
        let cables = self.cables.iter().filter(|(_, cable)| wanted(cable.id));
        let cables = FxHashMap::from_iter(cables.map(|(&number, cable)| (number, cable.id)));
        let mut select = self.store.connection.prepare_cached(select)?;
        let mut rows = select.query([from, to, DAY, HOUR])?;
        while let Some(row) = rows.next()? {
            let Some(&cable) = cables.get(&row.get(1)?) else { continue };
            let Some(counter) = Counter::from_name(row.get_ref(3)?.as_str()?) else { continue };
            let port = cable.pair()[usize::from(row.get::<_, bool>(2)?)];
            let severity =
                SEVERITIES.get(usize::from(row.get::<_, u8>(7)?)).copied().unwrap_or_default();
            let mut take = |start, end, count: i64| {
                let (count, (start, end)) = (count.unsigned_abs(), (time(start), time(end)));
                take(Rise { cable, port, counter, count, start, end, severity });
            };
            let rounds = match detail {
                Detail::Rounds | Detail::Runs => row.get_ref(8)?.as_str_or_null()?,
                Detail::Sums => None,
            };
            let Some(rounds) = rounds.and_then(|it| serde_json::from_str::<Vec<Round>>(it).ok())
            else {
                take(row.get(4)?, row.get(5)?, row.get(6)?);
                continue;
            };
            let (since, mut last): (i64, i64) = (row.get(0)?, i64::MIN);
            let mut run: Option<(i64, i64, i64)> = None;
            for Round(offset, count, seconds) in rounds {
                let end = since.saturating_add(offset);
                let start = seconds.map_or(last, |seconds| end.saturating_sub(seconds));
                if end >= from && start <= to {
                    match &mut run {
                        Some((_, until, sum)) if detail == Detail::Runs && *until == start => {
                            (*until, *sum) = (end, sum.saturating_add(count));
                        }
                        _ => {
                            if let Some((start, end, count)) = run.replace((start, end, count)) {
                                take(start, end, count);
                            }
                        }
                    }
                }
                last = last.max(end);
            }
            if let Some((start, end, count)) = run {
                take(start, end, count);
            }
        }
        Ok(())
    }

    /// The daily samples of a port's physical layer in a window, oldest first.
    pub fn samples(&self, port: PortId, window: Window) -> Result<Vec<Sample>> {
        // The table is ordered by day, so naming each day spares reading every port's rows.
        let select = "WITH RECURSIVE days(day) AS (
                SELECT ?1 / ?5 * ?5 UNION ALL SELECT day + ?5 FROM days WHERE day + ?5 <= ?2)
            SELECT day, NULL, raw_ber, effective_ber, symbol_ber, rx_dbm, tx_dbm, celsius
            FROM days CROSS JOIN samples USING (day) WHERE guid = ?3 AND port = ?4";
        let [from, to] = window.map(Timestamp::as_second);
        self.store.rows(select, (from, to, port.node.to_string(), port.port.0, DAY), |row| {
            let column = |measure| Measure::ALL.iter().position(|&it| it == measure);
            let value = |measure| row.get(1 + column(measure)?).ok().flatten();
            Ok(Sample::new(time(row.get(0)?), value))
        })
    }

    /// The whole scans in a window, with the last before it and the first after it, hour by hour.
    pub fn scans(&self, window: Window) -> Result<Vec<Scans>> {
        let select = "SELECT first, last, longest_gap FROM scans
            WHERE hour >= coalesce((SELECT hour FROM scans WHERE hour <= ?1 AND first <= ?1 ORDER BY hour DESC LIMIT 1), -1e18)
            AND hour <= coalesce((SELECT hour FROM scans WHERE hour > ?2 - 3600 AND last >= ?2 LIMIT 1), 1e18)
            ORDER BY hour";
        self.store.rows(select, window.map(Timestamp::as_second), |row| {
            let (first, last, gap): (_, _, u32) = row.try_into()?;
            let longest_gap = std::time::Duration::from_secs(gap.into());
            Ok(Scans { first: time(first), last: time(last), longest_gap })
        })
    }
}

/// Its end in seconds after the hour, its count, and its length unless it follows the one before.
#[derive(serde::Deserialize)]
struct Round(i64, i64, #[serde(default)] Option<i64>);
