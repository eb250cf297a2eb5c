//! The [`Store`](neuron_store::Store) in PostgreSQL.
//!
//! To avoid deadlocks, a transaction takes what it needs in this order: the turns of a sender, a
//! tool or the proposals; a proposal's row; the spending; the turn of the standing; the audit log.

mod failures;
mod import;
mod keys;
mod known_marks;
mod marks;
mod packages;
mod proposals;
mod records;
mod spending;
mod standing;
mod usage;
mod windows;

use std::sync::Arc;
use std::time::Instant;

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use neuron_core::{Context, Result};
use tokio::sync::Mutex;
use tokio_postgres::Row;

pub(crate) use self::import::import;
use self::known_marks::KnownMarks;
use crate::statements::{Values, execute, query, query_one};
use crate::{Auditor, Database, Fault};

/// The state that the nodes of one database share, as one of them uses it.
#[derive(Clone)]
pub struct PostgresStore {
    database: Database,
    auditor: Auditor,
    node: Arc<str>,
    caught_up: Arc<Mutex<Option<Asked>>>,
    known_marks: Arc<KnownMarks>,
}

/// When this process last began to ask for the revisions, and how that ended.
type Asked = (Instant, Result<()>);

impl PostgresStore {
    /// The store of the node with this id, which keeps the staged files of its own proposals.
    pub fn new(database: Database, auditor: Auditor, node: &str) -> Self {
        let (caught_up, known_marks) = Default::default();
        Self { database, auditor, node: node.into(), caught_up, known_marks }
    }
}

/// Waits until no other transaction has this turn, and keeps it until this one ends.
async fn take_turn(client: &impl GenericClient, kind: &str, name: &str) -> Result<(), Fault> {
    execute(client, "SELECT take_turn($1, $2)", &[&kind, &name]).await.map(drop)
}

/// Reads a stored time.
fn moment(micros: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(micros).host_context(|| "cannot read a time in the database")
}

/// A document as it is stored.
fn json_text(document: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(document).host_context(|| "cannot store a document")
}

/// Reads a column that holds a SHA-256 hash.
fn hash(row: &Row, column: usize) -> Result<[u8; 32], Fault> {
    let read = <[u8; 32]>::try_from(row.try_get::<_, &[u8]>(column)?);
    Ok(read.host_context(|| "cannot read a hash in the database")?)
}
