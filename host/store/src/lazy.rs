//! A database that opens on first use, and the column types that the state databases share.

use std::path::PathBuf;

use jiff::Timestamp;
use neuron_core::{Context, Result};
use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{ToSql, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::db::{self, Durability, Format, Watched};

/// One connection, shared by a process's threads.
pub(crate) struct LazyDb {
    path: PathBuf,
    migrations: &'static [&'static str],
    durability: Durability,
    connection: Mutex<Option<Watched>>,
}

impl LazyDb {
    pub(crate) fn new(
        path: PathBuf,
        migrations: &'static [&'static str],
        durability: Durability,
    ) -> Self {
        Self { path, migrations, durability, connection: Mutex::new(None) }
    }

    /// Whether nothing was ever stored, which is known without opening anything.
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self.path.try_exists(), Ok(false))
    }

    /// Reads one snapshot. A database that does not exist is empty, and is not created.
    pub(crate) fn read<T: Default>(
        &self,
        query: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        if self.is_absent() {
            return Ok(T::default());
        }
        self.transact(TransactionBehavior::Deferred, "read", query)
    }

    /// Runs `change` in one transaction, as the only writer among all processes.
    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, "write", change)
    }

    fn open(&self) -> Result<Watched> {
        let open = Watched::open(&self.path, Format::new(self.migrations, self.durability))?;
        open.connection
            .execute_batch("PRAGMA secure_delete = ON")
            .host_context(|| format!("cannot open `{}`", self.path.display()))?;
        Ok(open)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        verb: &str,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut slot = self.connection.lock();
        Watched::close_if_displaced(&mut slot)?;
        let Watched { connection, .. } = match &mut *slot {
            Some(open) => open,
            empty => empty.insert(self.open()?),
        };
        let run = || -> rusqlite::Result<T> {
            let transaction = Transaction::new_unchecked(connection, behavior)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        run().map_err(|cause| db::failure(verb, &self.path, &cause))
    }
}

/// Rolls a transaction back for a reason outside SQLite.
pub(crate) fn aborted(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(Box::new(error))
}

/// A moment, stored as microseconds since the Unix epoch.
#[derive(Clone, Copy)]
pub(crate) struct At(pub(crate) Timestamp);

impl ToSql for At {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.as_microsecond().into_sql(slot)
    }
}

impl FromSql for At {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let micros = value.as_i64()?;
        Timestamp::from_microsecond(micros).map(Self).map_err(|_| FromSqlError::OutOfRange(micros))
    }
}

/// A value stored as JSON text.
pub(crate) struct AsJson<T>(pub(crate) T);

impl<T: Serialize> ToSql for AsJson<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0).map_err(aborted)?.into_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for AsJson<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(|error| FromSqlError::Other(error.into()))
    }
}
