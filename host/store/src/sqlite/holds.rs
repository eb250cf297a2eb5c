//! Money that a yes holds for its call, in `usage.sqlite`.
//!
//! Proposals live in another file, so a hold is written while that file's transaction is open. If a
//! crash comes between the two commits, the proposal is still pending, and its hold is replaced by
//! the next yes or released as any other.

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::database::Database;
use super::handle::Access;
use super::{SqliteStore, spending};
use crate::Hold;
use crate::lazy::At;
use crate::rules::proposals::HOLD_LIFETIME;
use crate::rules::spending::signed;

/// Sets the money aside, if the budget covers it.
pub(super) fn take(usage: &Database, proposal: &str, hold: &Hold) -> Result<()> {
    usage.write_here(|connection| {
        release(connection, proposal)?;
        let afforded = (hold.afford)(&spending::totals(connection, hold.periods)?);
        if afforded.is_ok() {
            let (now, amount) = (hold.periods.now, signed(hold.amount));
            connection.execute(
                "INSERT INTO holds VALUES (?, ?, ?)",
                params![proposal, At(now), amount],
            )?;
            spending::add(connection, now, None, amount)?;
        }
        Ok(afforded)
    })?
}

/// Gives back what is held for a proposal, if anything is.
pub(super) fn release(connection: &Connection, proposal: &str) -> rusqlite::Result<()> {
    let delete = "DELETE FROM holds WHERE proposal = ? RETURNING at, amount";
    let held: Option<(At, i64)> =
        connection.query_row(delete, [proposal], |row| row.try_into()).optional()?;
    held.map_or(Ok(()), |(At(at), amount)| spending::add(connection, at, None, -amount))
}

/// Proposals must stay usable when the other file is damaged.
fn log_failure(released: Result<()>) {
    if let Err(error) = released {
        tracing::warn!("money that a yes set aside may stay reserved for a while: {error:#}");
    }
}

impl SqliteStore {
    pub(super) async fn release_hold(&self, proposal: &str) {
        log_failure(self.release_where(|held, _| held == proposal).await);
    }

    pub(super) async fn release_old_holds(&self, now: Timestamp) {
        log_failure(
            self.release_where(|_, at| now.duration_since(at).abs() >= HOLD_LIFETIME).await,
        );
    }

    /// It reads first, since there is seldom any hold.
    async fn release_where(&self, is_over: impl Fn(&str, Timestamp) -> bool) -> Result<()> {
        let held = self.usage.in_place(Access::ReadOnce, |connection| {
            let mut select = connection.prepare_cached("SELECT proposal, at FROM holds")?;
            select.query_map([], |row| row.try_into())?.collect()
        });
        let held: Vec<(String, At)> = held.await?;
        for (proposal, At(at)) in held {
            if is_over(&proposal, at) {
                self.usage.write(move |connection| release(connection, &proposal)).await?;
            }
        }
        Ok(())
    }
}
