//! Recorded calls, which any node can then replay or save.

use deadpool_postgres::Transaction;
use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::journal::InvocationId;
use neuron_store::recordings::{
    RECENT_LIFETIME, RecordingFiles, RecordingStore, Shelf, StoredRecording,
};

use crate::bulk::Bulk;
use crate::values::{Values, fetch, in_range, values};
use crate::{Database, Fault, Moved, Source};

/// Adds a recording and deletes what is then past the shelf's limits, `$6` recordings and `$7`
/// bytes, and the recent runs before `$8`. Rows that another node is deleting are left to it. A
/// recording is not worth a flush.
const SAVE: &str = "
    WITH held AS (
        SELECT invocation_id, count(*) OVER newer AS recordings, sum(bytes) OVER newer AS bytes
        FROM (
            SELECT invocation_id, octet_length(description)::bigint + octet_length(tape) AS bytes
            FROM recordings WHERE shelf = $1 AND invocation_id <> $2
            UNION ALL SELECT $2, octet_length($4::bytea)::bigint + octet_length($5::bytea)
        ) AS sizes
        WINDOW newer AS (ORDER BY invocation_id DESC)
    ), excess AS (
        SELECT invocation_id FROM held WHERE recordings > $6 OR bytes > $7::bigint
    ), deleted AS (
        DELETE FROM recordings WHERE shelf = $1 AND invocation_id IN (
            SELECT invocation_id FROM recordings WHERE shelf = $1 AND (
                invocation_id IN (TABLE excess) OR shelf <> '' AND started_at < $8 AND invocation_id <> $2
            )
            FOR UPDATE SKIP LOCKED
        )
    ), inserted AS (
        INSERT INTO recordings SELECT $1, $2, $3, $4, $5 WHERE $2 NOT IN (TABLE excess)
        ON CONFLICT (shelf, invocation_id)
        DO UPDATE SET description = excluded.description, tape = excluded.tape
    )
    SELECT set_config('synchronous_commit', 'off', true)";

/// The recordings of all nodes.
pub struct PostgresRecordings(pub Database);

impl RecordingStore for PostgresRecordings {
    fn save(&self, shelf: Shelf, id: InvocationId, recording: StoredRecording) -> Result<()> {
        let (mut values, (most, most_bytes)) = (row(shelf, id, recording), shelf.limits());
        values.extend(values![
            i64::from(most),
            i64::try_from(most_bytes).unwrap_or(i64::MAX),
            id.started_at() - RECENT_LIFETIME
        ]);
        fetch(&self.0, SAVE, values).map(drop)
    }

    fn load(&self, shelf: Shelf, id: InvocationId) -> Result<Option<StoredRecording>> {
        let select =
            "SELECT description, tape FROM recordings WHERE shelf = $1 AND invocation_id = $2";
        let read = |row: tokio_postgres::Row| -> Result<_, Fault> {
            Ok(StoredRecording { description: row.try_get(0)?, tape: row.try_get(1)? })
        };
        Ok(fetch(&self.0, select, values![name(shelf), id.to_string()])?
            .pop()
            .map(read)
            .transpose()?)
    }

    fn expire(&self, time: Timestamp) -> Result<()> {
        let delete = "DELETE FROM recordings WHERE shelf <> '' AND started_at < $1";
        fetch(&self.0, delete, values![in_range(time)]).map(drop)
    }
}

pub(crate) async fn import(
    transaction: &Transaction<'_>,
    source: &Source,
) -> Result<Vec<Moved>, Fault> {
    let files = RecordingFiles::new(source.workspace.state());
    let (listed, columns) = (files.list()?, "shelf, invocation_id, started_at, description, tape");
    let mut bulk = Bulk::begin(transaction, "recordings", columns).await?;
    for &(shelf, id) in &listed {
        if let Some(recording) = files.load(shelf, id)? {
            bulk.add(row(shelf, id, recording)).await?;
        }
    }
    Ok(vec![bulk.finish("recordings", listed.len() as u64).await?])
}

fn row(shelf: Shelf, id: InvocationId, recording: StoredRecording) -> Values {
    values![name(shelf), id.to_string(), id.started_at(), recording.description, recording.tape]
}

fn name(shelf: Shelf) -> String {
    match shelf {
        Shelf::Requested => String::new(),
        Shelf::Recent(owner) => format!("{owner:x}"),
    }
}
