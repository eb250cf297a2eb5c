//! Money, in `usage.sqlite`.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use crate::lazy::At;
use crate::rules::spending::{self, KEPT, MAX_AMOUNT, ROWS_KEPT, SPANS};
use crate::{Periods, RaisedCaps, Totals};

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

pub(super) fn totals(connection: &Connection, periods: Periods) -> rusqlite::Result<Totals> {
    let mut select = connection.prepare_cached(
        "SELECT reporter, sum(amount) FROM spending
         WHERE span = ? AND start BETWEEN ? AND ? GROUP BY reporter",
    )?;
    let mut sums = Vec::new();
    for range @ [span, ..] in spending::ranges(periods) {
        let mut rows = select.query(range)?;
        while let Some(row) = rows.next()? {
            sums.push((span, row.get(0)?, row.get(1)?));
        }
    }
    Ok(spending::totals(sums, raise(connection)?))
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
