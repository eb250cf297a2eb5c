//! Reading and stalling a world's journals from outside, on either store.

use std::any::Any;
use std::cell::Cell;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use neuron_postgres::Database;
use rusqlite::Connection;
use rusqlite::types::FromSql;

use crate::harness::World;

const LAST_CHECKS: Duration = Duration::from_secs(1);

const TABLES: [(&str, &str); 4] = [
    (
        "invocations",
        "invocation_id, trace_id, started_at, duration_ms, outcome, error_class, input_hash, goal_hash, \
         gap_pre, gap_post, cost_cents, sender, version, digest, duration_us, cpu_us, fuel, \
         peak_memory_bytes, output_bytes, written_bytes, verdict, via, rule, depth, parent_id, \
         parent_neuron, effect_classes, touched, touched_omitted, position",
    ),
    ("co_activations", "trace_id, peer_name, direction, observed_at"),
    ("changes", "position, total, paths"),
    ("refusals", "hour, sender, error_class, calls"),
];

/// A lock on a journal, at which commits wait once they have begun. Dropping it lets them go on.
pub struct HeldCommits<'w> {
    world: &'w World,
    _lock: Box<dyn Any + Send>,
    ledger_locked_since: Cell<Option<Instant>>,
}

impl HeldCommits<'_> {
    /// Whether a commit waits here, past the point where it can stop. This never sleeps, because
    /// the call may need this thread to get that far.
    pub fn has_waiter(&self) -> bool {
        const WAITERS: &str = "SELECT FROM pg_stat_activity WHERE datname = current_database()
            AND wait_event = 'relation' AND query LIKE '%INSERT INTO invocations%'";
        if !self.world.is_ledger_locked() {
            self.ledger_locked_since.set(None);
            return false;
        }
        let since = self.ledger_locked_since.get().unwrap_or_else(Instant::now);
        self.ledger_locked_since.set(Some(since));
        match self.world.store_url() {
            Some(_) => self.world.execute(WAITERS) > 0,
            // SQLite does not show who waits, so the commit gets ample time for its last checks.
            None => since.elapsed() > LAST_CHECKS,
        }
    }
}

impl World {
    /// The first column of a query on a neuron's journal, read as any SQLite client would. On
    /// PostgreSQL it runs on a copy of the rows, so that one dialect serves both stores.
    pub fn journal<T: FromSql>(&self, name: &str, sql: &str) -> Vec<T> {
        let path = self.path(&format!("workspace/neurons/{name}/journal.sqlite"));
        let journal = match self.store_url() {
            Some(_) => self.copy_of_journal(name),
            None if path.exists() => Connection::open(path).unwrap(),
            None => return Vec::new(),
        };
        let mut query = journal.prepare(sql).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Stalls a neuron's commits once they have begun, until the result is dropped. On PostgreSQL
    /// it stalls the rows of all neurons.
    pub fn hold_commits(&self, name: &str) -> HeldCommits<'_> {
        let _lock: Box<dyn Any + Send> = if self.store_url().is_some() {
            Box::new(self.hold_in_database("LOCK invocations IN SHARE MODE"))
        } else {
            let path = self.path(&format!("workspace/neurons/{name}/journal.sqlite"));
            let journal = Connection::open(path).unwrap();
            journal.execute_batch("BEGIN IMMEDIATE").unwrap();
            Box::new(journal)
        };
        HeldCommits { world: self, _lock, ledger_locked_since: Cell::default() }
    }

    /// Runs `lock` in a transaction that stays open until the result is dropped.
    pub fn hold_in_database(&self, lock: &'static str) -> impl Send + use<> {
        let (held, is_held) = mpsc::channel();
        let (release, released) = tokio::sync::oneshot::channel::<()>();
        let database = self.other_client();
        std::thread::spawn(move || {
            database.wait_long(move |client| async move {
                client.batch_execute(&format!("BEGIN; {lock}")).await?;
                held.send(()).unwrap();
                let _ = released.await;
                Ok(client.batch_execute("COMMIT").await?)
            })
        });
        is_held.recv().unwrap();
        release
    }

    /// Runs a statement in its PostgreSQL database, and counts the rows that it found or changed.
    pub fn execute(&self, statement: &str) -> u64 {
        let statement = statement.to_owned();
        let run = |client: neuron_postgres::Client| async move {
            Ok(client.execute(&statement, &[]).await?)
        };
        self.other_client().wait(run).unwrap()
    }

    /// A connection to its PostgreSQL database, apart from the host's.
    pub fn other_client(&self) -> Database {
        Database::connect(&self.store_url().unwrap().parse().unwrap()).unwrap()
    }

    fn copy_of_journal(&self, name: &str) -> Connection {
        let (database, copy) = (self.other_client(), Connection::open_in_memory().unwrap());
        for (table, columns) in TABLES {
            let order = if table == "invocations" { "ORDER BY started_at, position" } else { "" };
            let select = format!(
                "SELECT coalesce(json_agg(own {order}), '[]')::text FROM {table} AS own
                 WHERE storage = $1 AND (storage, kv_id) NOT IN
                     (SELECT storage, kv_id FROM retired_stores WHERE state <> 'extinct')"
            );
            let name = name.to_owned();
            let read = |client: neuron_postgres::Client| async move {
                Ok(client.query_one(&select, &[&name]).await?.get(0))
            };
            let rows: String = database.wait(read).unwrap();
            let fields = Vec::from_iter(columns.split(", ").map(|column| match column {
                "gap_pre" | "gap_post" | "cost_cents" => {
                    format!("CAST(value ->> '{column}' AS REAL) AS {column}")
                }
                _ => format!("value ->> '{column}' AS {column}"),
            }));
            let create =
                format!("CREATE TABLE {table} AS SELECT {} FROM json_each(?)", fields.join(", "));
            copy.execute(&create, [rows]).unwrap();
        }
        copy
    }
}
