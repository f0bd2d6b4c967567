//! Keeps the record small: single rounds for a week, hours for a month, and days for 400.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// Each step's name, the days that it leaves alone, and its statements for the times from ?1 to ?2.
const STEPS: [(&str, i64, &[&str]); 3] = [
    ("rounds", 7, &["UPDATE increases SET rounds = NULL WHERE since >= ?1 AND since < ?2"]),
    (
        "hours",
        31,
        &[
            "INSERT OR REPLACE INTO increases
             SELECT since / 86400 * 86400, cable, side, counter, min(first), max(last),
                 CAST(min(total(count), 9e18) AS INTEGER), max(peak), max(severity), NULL
             FROM increases WHERE since >= ?1 AND since < ?2 GROUP BY 1, 2, 3, 4",
            "DELETE FROM increases WHERE since >= ?1 AND since < ?2 AND since % 86400 != 0",
            // Of each port's samples, the first in each week stays.
            "DELETE FROM samples AS later WHERE day >= ?1 AND day < ?2 AND EXISTS (
                 SELECT 1 FROM samples WHERE guid = later.guid AND port = later.port
                 AND day IN (SELECT later.day - value * 86400 FROM json_each('[1,2,3,4,5,6]')))",
        ],
    ),
    (
        "days",
        400,
        &[
            "DELETE FROM increases WHERE since >= ?1 AND since < ?2",
            "DELETE FROM events WHERE end >= ?1 AND end < ?2",
            "DELETE FROM samples WHERE day >= ?1 AND day < ?2",
            "DELETE FROM scans WHERE hour >= ?1 AND hour < ?2",
        ],
    ),
];

/// `settled` is a time that has surely passed, so that one run with a wrong clock loses nothing.
pub fn prune(connection: &Connection, settled: i64) -> Result<()> {
    for (what, days, statements) in STEPS {
        let until = (settled.div_euclid(DAY) - days) * DAY;
        let mut select = connection.prepare_cached("SELECT until FROM pruned WHERE what = ?")?;
        let done: Option<i64> = select.query_row([what], |row| row.get(0)).optional()?;
        if done >= Some(until) {
            continue;
        }
        for statement in statements {
            connection.execute(statement, [done.unwrap_or(i64::MIN), until])?;
        }
        connection.execute("INSERT OR REPLACE INTO pruned VALUES (?, ?)", (what, until))?;
    }
    Ok(())
}
