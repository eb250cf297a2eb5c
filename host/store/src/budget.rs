//! Money spent and reserved, in micro-euros, and the operator's raise of the caps.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use neuron_core::Result;
use rusqlite::{OptionalExtension, Transaction, params};

use crate::db::Durability;
use crate::lazy::{At, WatchedDb};

/// Longer than any local day.
const KEPT: SignedDuration = SignedDuration::from_hours(48);

// One row a second keeps a sum cheap however many calls there are.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE spending (second INTEGER PRIMARY KEY, amount INTEGER NOT NULL) STRICT;
    CREATE TABLE raised (
        only INTEGER PRIMARY KEY CHECK (only = 1),
        soft INTEGER, hard INTEGER, hourly INTEGER, until INTEGER NOT NULL
    ) STRICT;
"];

/// The most that one second holds, about 46 million euros: two days of it add up without overflow.
const MAX_AMOUNT: i64 = i64::MAX / 200_000;

/// The two periods that caps apply to.
#[derive(Clone, Copy, Debug)]
pub struct Periods {
    /// The present, which ends the last hour.
    pub now: Timestamp,
    /// The last local midnight.
    pub midnight: Timestamp,
}

/// What is spent or reserved.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Since local midnight.
    pub today: u64,
    /// In the last hour.
    pub last_hour: u64,
    /// The latest raise, which may have ended.
    pub raise: Option<RaisedCaps>,
}

/// Caps that replace the policy's for a time.
#[derive(Clone, Copy, Debug)]
pub struct RaisedCaps {
    /// The soft daily cap.
    pub soft: Option<u64>,
    /// The hard daily cap.
    pub hard: Option<u64>,
    /// The hourly cap.
    pub hourly: Option<u64>,
    /// When the policy's return.
    pub until: Timestamp,
}

/// A workspace's spending, exact across processes.
pub struct Budget(WatchedDb);

impl Budget {
    /// Names the database, which is created at the first cost.
    pub fn new(path: PathBuf) -> Self {
        Self(WatchedDb::new(path, MIGRATIONS, Durability::Crash))
    }

    /// Changes with the totals or the raise, in any process. It is 0 until the first change.
    pub fn generation(&self) -> Result<u64> {
        self.0.generation()
    }

    /// What is spent or reserved.
    pub fn totals(&self, periods: Periods) -> Result<Totals> {
        self.0.load(|transaction| totals(transaction, periods))
    }

    /// Adds `amount` if `permit` agrees, with no other spending in between.
    pub fn spend(
        &self,
        amount: u64,
        periods: Periods,
        permit: impl FnOnce(Totals) -> Result<()>,
    ) -> Result<Result<()>> {
        self.write(|transaction| {
            let permitted = permit(totals(transaction, periods)?);
            if permitted.is_ok() {
                add(transaction, periods.now, signed(amount))?;
                transaction
                    .prepare_cached("DELETE FROM spending WHERE second < ?")?
                    .execute([(periods.now - KEPT).as_second()])?;
            }
            Ok(permitted)
        })
    }

    /// Replaces an amount that was spent at `at`.
    pub fn correct(&self, at: Timestamp, spent: u64, actual: u64) -> Result<()> {
        self.write(|transaction| add(transaction, at, signed(actual) - signed(spent)))
    }

    /// Replaces the raise, or ends it.
    pub fn set_raise(&self, raise: Option<RaisedCaps>) -> Result<()> {
        self.write(|transaction| {
            transaction.execute("DELETE FROM raised", [])?;
            if let Some(raise) = raise {
                let [soft, hard, hourly] = [raise.soft, raise.hard, raise.hourly]
                    .map(|cap| cap.map(|cap| i64::try_from(cap).unwrap_or(i64::MAX)));
                transaction.execute(
                    "INSERT INTO raised VALUES (1, ?, ?, ?, ?)",
                    params![soft, hard, hourly, At(raise.until)],
                )?;
            }
            Ok(())
        })
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>) -> Result<T> {
        self.0.db.write(|transaction| self.0.announce().and_then(|()| change(transaction)))
    }
}

fn signed(amount: u64) -> i64 {
    i64::try_from(amount).map_or(MAX_AMOUNT, |amount| amount.min(MAX_AMOUNT))
}

fn add(transaction: &Transaction<'_>, at: Timestamp, amount: i64) -> rusqlite::Result<()> {
    transaction
        .prepare_cached(
            "INSERT INTO spending VALUES (?1, max(?2, 0))
             ON CONFLICT DO UPDATE SET amount = min(max(amount + ?2, 0), ?3)",
        )?
        .execute([at.as_second(), amount, MAX_AMOUNT])
        .map(drop)
}

fn totals(transaction: &Transaction<'_>, periods: Periods) -> rusqlite::Result<Totals> {
    let mut sum = transaction
        .prepare_cached("SELECT coalesce(sum(amount), 0) FROM spending WHERE second >= ?")?;
    let mut since = |start: Timestamp| {
        sum.query_row([start.as_second()], |row| row.get(0).map(i64::unsigned_abs))
    };
    let raise = transaction
        .prepare_cached("SELECT soft, hard, hourly, until FROM raised")?
        .query_row([], |row| {
            let cap = |column| row.get(column).map(|cap: Option<i64>| cap.map(i64::unsigned_abs));
            Ok(RaisedCaps {
                soft: cap(0)?,
                hard: cap(1)?,
                hourly: cap(2)?,
                until: row.get::<_, At>(3)?.0,
            })
        });
    Ok(Totals {
        today: since(periods.midnight)?,
        last_hour: since(periods.now - SignedDuration::from_hours(1))?,
        raise: raise.optional()?,
    })
}
