//! Reading whole tables exactly as they are stored, for a move to another store.

use neuron_core::Result;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use tokio::sync::mpsc;

use super::SqliteStore;
use super::database::Database;

/// How many rows are read ahead. One may be as large as a call's input.
const READ_AHEAD: usize = 32;

/// A table of the state. Times are in microseconds, but those of windows and spending in seconds.
#[derive(Clone, Copy, Debug)]
pub enum StateTable {
    /// Id, hash and info.
    Tokens,
    /// Id, expiry and terms.
    Grants,
    /// Sender, effect, creation time and reason.
    NeverList,
    /// Scope.
    Escalations,
    /// Id, sender, trace, neuron, status, expiry, lifetime, closing time, staged name and size,
    /// binding, shown, outcome, review and payload.
    Proposals,
    /// Axis, name, sender, end, calls, and buckets of eight bytes each, little-endian.
    Windows,
    /// Id, span, start, reporter and amount.
    Spending,
    /// Soft, hard and hourly cap, and the end of the raise.
    Raise,
    /// Proposal, time and amount.
    Holds,
    /// Sender, key, request, time, size and result.
    Keys,
    /// Time, sender, number, whether it would block, the scope struck, and the record.
    Decisions,
    /// Time, sender, neuron, whether it ran, invocation, trace, outcome and the failure.
    Failures,
    /// Name.
    Packages,
}

/// One value of a row.
#[derive(Debug)]
pub enum Cell {
    /// No value.
    Null,
    /// A number, or a flag as 0 or 1.
    Integer(i64),
    /// Text.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
}

impl FromSql for Cell {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Text(_) => Self::Text(value.as_str()?.to_owned()),
            ValueRef::Blob(bytes) => Self::Bytes(bytes.to_vec()),
            ValueRef::Real(_) => return Err(FromSqlError::InvalidType),
        })
    }
}

impl SqliteStore {
    /// The rows of `table`, oldest first. An error is the last item.
    pub fn export(&self, table: StateTable) -> mpsc::Receiver<Result<Vec<Cell>>> {
        let (database, select) = self.source_of(table);
        let (database, (sender, receiver)) = (database.clone(), mpsc::channel(READ_AHEAD));
        tokio::spawn(async move {
            let row_sender = sender.clone();
            let read = database.read(move |connection| {
                let mut select = connection.prepare(select)?;
                let columns = select.column_count();
                for row in
                    select.query_map([], |row| (0..columns).map(|at| row.get(at)).collect())?
                {
                    if row_sender.blocking_send(Ok(row?)).is_err() {
                        break;
                    }
                }
                Ok(())
            });
            if let Err(error) = read.await {
                let _ = sender.send(Err(error)).await;
            }
        });
        receiver
    }

    fn source_of(&self, table: StateTable) -> (&Database, &'static str) {
        let Self { approvals, usage, .. } = self;
        match table {
            StateTable::Tokens => (approvals, "SELECT id, hash, info FROM tokens ORDER BY rowid"),
            StateTable::Grants => {
                (approvals, "SELECT id, expires_at, terms FROM grants ORDER BY rowid")
            }
            StateTable::NeverList => (
                approvals,
                "SELECT sender, effect, created_at, reason FROM never_list ORDER BY rowid",
            ),
            StateTable::Escalations => (approvals, "SELECT scope FROM escalations ORDER BY rowid"),
            // The proposals of the first release have no lifetime or size, and last ten minutes.
            StateTable::Proposals => (
                approvals,
                "SELECT id, sender, trace, neuron, status, expires_at, coalesce(micros, 600000000),
                        closed_at, staged, coalesce(staged_bytes, 0), binding, shown, outcome,
                        review, payload
                 FROM proposals LEFT JOIN lifetimes USING (id) LEFT JOIN staged_sizes USING (id)
                 ORDER BY proposals.rowid",
            ),
            StateTable::Windows => (
                usage,
                "SELECT axis, name, sender, ends_at, calls, buckets FROM windows ORDER BY id",
            ),
            StateTable::Spending => {
                (usage, "SELECT id, span, start, reporter, amount FROM spending ORDER BY id")
            }
            StateTable::Raise => (usage, "SELECT soft, hard, hourly, until FROM raised"),
            StateTable::Holds => (usage, "SELECT proposal, at, amount FROM holds ORDER BY rowid"),
            StateTable::Keys => {
                (&self.keys, "SELECT sender, key, request, at, bytes, result FROM keys ORDER BY id")
            }
            StateTable::Decisions => (
                &self.decisions,
                "SELECT at, sender, number, would_block, strike_against, record FROM decisions
                 ORDER BY id",
            ),
            StateTable::Failures => (
                &self.failures,
                "SELECT at, sender, neuron, has_run, failure ->> 'invocation_id',
                        failure ->> 'trace_id', failure ->> 'outcome', failure
                 FROM failures ORDER BY id",
            ),
            StateTable::Packages => (&self.packages, "SELECT name FROM packages"),
        }
    }
}
