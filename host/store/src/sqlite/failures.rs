//! The latest failures, in a database of their own.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Connection, params};

use super::SqliteStore;
use super::formats::IDENTITY;
use super::handle::{Access, Layout};
use crate::db::{Durability, Format};
use crate::lazy::{AsJson, At};
use crate::{
    FAILURE_LIFETIME, Failure, FailureFilter, FailureStore, MAX_FAILURES_PER_NEURON,
    MAX_FAILURES_PER_SENDER,
};

pub(super) const LAYOUT: Layout = Layout {
    file: "failures.sqlite",
    format: Format::new(&[TABLES, IDENTITY], Durability::Crash),
    is_written_in_place: false,
    imports: &[],
    obsolete: &[],
};

const TABLES: &str = "
    CREATE TABLE failures (
        id INTEGER PRIMARY KEY,
        at INTEGER NOT NULL,
        sender TEXT NOT NULL,
        neuron TEXT NOT NULL,
        has_run INTEGER NOT NULL,
        failure TEXT NOT NULL
    ) STRICT;
    CREATE INDEX failures_by_sender ON failures (sender, neuron, has_run);
    CREATE INDEX failures_by_time ON failures (at);
";

#[async_trait]
impl FailureStore for SqliteStore {
    async fn keep_failure(&self, failure: Failure) -> Result<()> {
        self.failures.write(move |connection| add(connection, &failure)).await
    }

    async fn failures(&self, filter: FailureFilter, now: Timestamp) -> Result<Vec<Failure>> {
        self.failures.read(move |connection| list(connection, &filter, now)).await
    }

    async fn expire_failures(&self, now: Timestamp) -> Result<()> {
        let expire = move |connection: &Connection| expire(connection, now);
        self.failures.if_present(move |handle| handle.transact(Access::Write, expire)).await
    }
}

fn add(connection: &Connection, failure: &Failure) -> rusqlite::Result<()> {
    let Failure { started_at, sender, neuron, has_run, .. } = failure;
    expire(connection, *started_at)?;
    connection
        .prepare_cached("INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?)")?
        .execute(params![At(*started_at), sender, neuron, has_run, AsJson(failure)])?;
    connection
        .prepare_cached(
            "DELETE FROM failures WHERE id IN (
                SELECT id FROM failures WHERE sender = ? AND neuron = ? AND has_run = ?
                ORDER BY id DESC LIMIT -1 OFFSET ?)",
        )?
        .execute(params![sender, neuron, has_run, MAX_FAILURES_PER_NEURON])?;
    connection
        .prepare_cached(
            "DELETE FROM failures WHERE id IN (
                SELECT id FROM failures WHERE sender = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        )?
        .execute(params![sender, MAX_FAILURES_PER_SENDER])?;
    Ok(())
}

fn expire(connection: &Connection, now: Timestamp) -> rusqlite::Result<()> {
    let mut delete = connection.prepare_cached("DELETE FROM failures WHERE at <= ?")?;
    delete.execute([At(now - FAILURE_LIFETIME)]).map(drop)
}

fn list(
    connection: &Connection,
    filter: &FailureFilter,
    now: Timestamp,
) -> rusqlite::Result<Vec<Failure>> {
    let mut select = connection.prepare_cached(
        "SELECT failure FROM failures
         WHERE at > ?1 AND at >= coalesce(?2, at) AND (?3 IS NULL OR at < ?3)
           AND (?4 IS NULL OR sender = ?4) AND (?5 IS NULL OR neuron = ?5)
           AND (?6 IS NULL OR failure ->> 'invocation_id' = ?6)
           AND (?7 IS NULL OR failure ->> 'trace_id' = ?7)
           AND (?8 IS NULL OR failure ->> 'outcome' = ?8)
         ORDER BY id DESC LIMIT coalesce(?9, -1)",
    )?;
    let values = params![
        At(now - FAILURE_LIFETIME),
        filter.since.map(At),
        filter.until.map(At),
        filter.sender,
        filter.neuron,
        filter.invocation,
        filter.trace,
        filter.outcome.map(|outcome| outcome.as_str()),
        filter.limit,
    ];
    select.query_map(values, |row| row.get(0).map(|AsJson(failure)| failure))?.collect()
}
