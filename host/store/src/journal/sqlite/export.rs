//! Reading a whole journal file, to move it to another store.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Connection, Row};

use super::FILE_NAME;
use super::file::{self, Fault};
use super::query::{entry, entry_columns, time, time_in};
use crate::journal::lists::parse_list;
use crate::journal::{Entry, NetChange};

const BATCH_ROWS: usize = 500;

/// A table that can be counted.
#[derive(Clone, Copy)]
pub enum JournalTable {
    /// One row for each call.
    Invocations,
    /// Two rows for each nested call.
    CoActivations,
    /// The counts of refused calls.
    Refusals,
}

/// A row of `co_activations`.
pub struct CoActivation {
    /// The trace.
    pub trace_id: String,
    /// The caller or callee.
    pub peer_name: String,
    /// `calls` or `called_by`.
    pub direction: String,
    /// When this journal's call started.
    pub observed_at: Timestamp,
}

/// A row of `refusals`.
pub struct Refusals {
    /// Its start, in seconds since the Unix epoch.
    pub hour: i64,
    /// Who was refused.
    pub sender: String,
    /// Why.
    pub error_class: String,
    /// How often.
    pub calls: i64,
}

impl JournalTable {
    /// Its name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Invocations => "invocations",
            Self::CoActivations => "co_activations",
            Self::Refusals => "refusals",
        }
    }
}

/// A reader of one table. Unlike a host, it leaves a damaged file where it is.
pub struct JournalExport {
    connection: Connection,
    path: PathBuf,
    /// The key of the next row; none at the end.
    next: Option<i64>,
}

impl JournalExport {
    /// None if `directory` has no journal.
    pub fn open(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        let connection = file::connect(&path).map_err(|fault| fault.into_error(&path))?;
        Ok(Some(Self { connection, path, next: Some(i64::MIN) }))
    }

    /// How many rows a table has.
    pub fn count(&self, table: JournalTable) -> Result<u64> {
        if !self.has_table(table.name())? {
            return Ok(0);
        }
        let count = format!("SELECT count(*) FROM {}", table.name());
        self.checked(self.connection.query_row(&count, [], |row| row.get(0).map(i64::unsigned_abs)))
    }

    /// The next calls, oldest first, and none at the end.
    pub fn next_calls(&mut self) -> Result<Vec<(Entry, Option<NetChange>)>> {
        let (change, source) = match self.has_table("changes")? {
            true => ("total, paths", "invocations AS own LEFT JOIN changes USING (position)"),
            false => ("NULL AS total, NULL AS paths", "invocations AS own"),
        };
        self.next_batch(&format!("{}, {change}", entry_columns()), source, |row| {
            let listed = parse_list(row.get_ref("paths")?.as_str().ok());
            let total = row.get::<_, Option<u32>>("total")?;
            Ok((entry(row)?, total.map(|total| NetChange { total: total as usize, listed })))
        })
    }

    /// The next co-activations, and none at the end.
    pub fn next_co_activations(&mut self) -> Result<Vec<CoActivation>> {
        let columns = format!("trace_id, peer_name, direction, {}", time_in("observed_at"));
        self.next_batch(&columns, "co_activations AS own", |row| {
            Ok(CoActivation {
                trace_id: row.get(0)?,
                peer_name: row.get(1)?,
                direction: row.get(2)?,
                observed_at: time(row, 3)?.unwrap_or_default(),
            })
        })
    }

    /// All counts of refusals at first, and then none. There are few, since they are by the hour.
    pub fn next_refusals(&mut self) -> Result<Vec<Refusals>> {
        if self.next.take().is_none() || !self.has_table("refusals")? {
            return Ok(Vec::new());
        }
        let read = |row: &Row<'_>| {
            Ok(Refusals {
                hour: row.get(0)?,
                sender: row.get(1)?,
                error_class: row.get(2)?,
                calls: row.get(3)?,
            })
        };
        let select =
            self.connection.prepare("SELECT hour, sender, error_class, calls FROM refusals");
        self.checked(select.and_then(|mut select| select.query_map([], read)?.collect()))
    }

    fn next_batch<T>(
        &mut self,
        columns: &str,
        source: &str,
        read: impl Fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let Some(first) = self.next.take() else { return Ok(Vec::new()) };
        let select = format!(
            "SELECT {columns}, own.rowid FROM {source} WHERE own.rowid >= ? ORDER BY own.rowid LIMIT {BATCH_ROWS}"
        );
        let batch = self.connection.prepare_cached(&select).and_then(|mut select| {
            let key = select.column_count() - 1;
            select.query_map([first], |row| Ok((row.get(key)?, read(row)?)))?.collect()
        });
        let batch: Vec<(i64, T)> = self.checked(batch)?;
        self.next = batch.last().and_then(|(key, _)| key.checked_add(1));
        Ok(batch.into_iter().map(|(_, row)| row).collect())
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        self.checked(self.connection.table_exists(None, name))
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|cause| Fault::from(cause).into_error(&self.path))
    }
}
