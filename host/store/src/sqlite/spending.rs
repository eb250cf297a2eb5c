//! Money, summed by the second, the minute and the quarter of an hour, so that a total reads few rows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use crate::lazy::At;
use crate::{Periods, RaisedCaps, Spent, Totals};

const MINUTE: i64 = 60;
const HOUR: i64 = 3600;
/// Midnight falls on a quarter of an hour in every zone.
const QUARTER: i64 = HOUR / 4;
/// The spans that each amount is summed over.
const SPANS: [i64; 3] = [1, MINUTE, QUARTER];
/// Longer than any local day.
const KEPT: i64 = 48 * HOUR;
/// This many of the latest rows stay whatever the clock says, so that a jump erases nothing.
const ROWS_KEPT: i64 = 20_000;
/// The most that one row holds, about 900 million euros: those of a total add up without overflow.
const MAX_AMOUNT: i64 = i64::MAX / 10_000;

pub(super) fn signed(amount: u64) -> i64 {
    i64::try_from(amount).map_or(MAX_AMOUNT, |amount| amount.min(MAX_AMOUNT))
}

pub(super) fn version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("SELECT number FROM version")?.query_row([], |row| row.get(0))
}

pub(super) fn add(
    connection: &Connection,
    at: Timestamp,
    reporter: Option<&str>,
    amount: i64,
) -> rusqlite::Result<()> {
    let mut add = connection.prepare_cached(
        "INSERT INTO spending VALUES (NULL, ?1, ?2 / ?1 * ?1, ?3, max(?4, 0))
         ON CONFLICT DO UPDATE SET amount = min(max(amount + ?4, 0), ?5)",
    )?;
    for span in SPANS {
        add.execute(params![
            span,
            at.as_second(),
            reporter.unwrap_or_default(),
            amount,
            MAX_AMOUNT
        ])?;
    }
    connection
        .prepare_cached(
            "DELETE FROM spending WHERE id IN (SELECT id FROM spending ORDER BY id LIMIT 4)
                 AND id <= (SELECT max(id) FROM spending) - ? AND abs(start - ?) > ?",
        )?
        .execute([ROWS_KEPT, at.as_second(), KEPT])?;
    announce(connection)
}

/// A cost dated a little ahead counts, since the clock may have been set back. One that is dated
/// far ahead would otherwise hold the caps down until then.
pub(super) fn totals(connection: &Connection, periods: Periods) -> rusqlite::Result<Totals> {
    let (now, midnight) = (periods.now.as_second(), periods.midnight.as_second());
    let mut select = connection.prepare_cached(
        "SELECT reporter, sum(amount) FROM spending
         WHERE span = ? AND start BETWEEN ? AND ? GROUP BY reporter",
    )?;
    let mut by_reporter = BTreeMap::<String, Spent>::new();
    let last_of_day = (midnight + 24 * HOUR - 1).max(now);
    let first_whole_minute = (now - HOUR) / MINUTE * MINUTE + MINUTE;
    for [span, first, last] in [
        [QUARTER, midnight, last_of_day],
        [1, now - HOUR, first_whole_minute - 1],
        [MINUTE, first_whole_minute, now + HOUR],
    ] {
        let mut rows = select.query([span, first, last])?;
        while let Some(row) = rows.next()? {
            let spent = by_reporter.entry(row.get(0)?).or_default();
            let period = if span == QUARTER { &mut spent.today } else { &mut spent.last_hour };
            *period += row.get(1).map(i64::unsigned_abs)?;
        }
    }
    let all = by_reporter.values().fold(Spent::default(), |sum, spent| Spent {
        today: sum.today.saturating_add(spent.today),
        last_hour: sum.last_hour.saturating_add(spent.last_hour),
    });
    by_reporter.remove("");
    Ok(Totals { all, reported: by_reporter.into_iter().collect(), raise: raise(connection)? })
}

pub(super) fn set_raise(
    connection: &Connection,
    raise: Option<RaisedCaps>,
) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM raised", [])?;
    if let Some(raise) = raise {
        let [soft, hard, hourly] = [raise.soft, raise.hard, raise.hourly]
            .map(|cap| cap.map(|cap| i64::try_from(cap).unwrap_or(i64::MAX)));
        let values = params![soft, hard, hourly, At(raise.until)];
        connection.execute("INSERT INTO raised VALUES (1, ?, ?, ?, ?)", values)?;
    }
    announce(connection)
}

pub(super) fn import(old: &Connection, new: &Connection) -> rusqlite::Result<()> {
    let mut select =
        old.prepare("SELECT second / ?1 * ?1 AS start, sum(amount) FROM spending GROUP BY start")?;
    let mut insert = new.prepare("INSERT OR IGNORE INTO spending VALUES (NULL, ?, ?, '', ?)")?;
    for span in SPANS {
        let mut rows = select.query([span])?;
        while let Some(row) = rows.next()? {
            insert.execute([span, row.get(0)?, MAX_AMOUNT.min(row.get(1)?)])?;
        }
    }
    set_raise(new, raise(new)?.or(raise(old)?))
}

fn raise(connection: &Connection) -> rusqlite::Result<Option<RaisedCaps>> {
    let mut select = connection.prepare_cached("SELECT soft, hard, hourly, until FROM raised")?;
    let raise = select.query_row([], |row| {
        let cap = |column| row.get(column).map(|cap: Option<i64>| cap.map(i64::unsigned_abs));
        let until = row.get::<_, At>(3)?.0;
        Ok(RaisedCaps { soft: cap(0)?, hard: cap(1)?, hourly: cap(2)?, until })
    });
    raise.optional()
}

/// Tells running hosts that their copies of the totals are out of date.
fn announce(connection: &Connection) -> rusqlite::Result<()> {
    connection.prepare_cached("UPDATE version SET number = number + 1")?.execute([]).map(drop)
}
