//! Deleting rows: a sender's oldest past its limit, and all that the operator prunes.

use jiff::Timestamp;
use neuron_core::Result;

use super::PostgresJournal;
use super::columns::integer;
use crate::values::{in_range, values};
use crate::{Client, Fault};

/// Rows deleted by one statement: few enough that it ends well within its time limit.
const BATCH: i64 = 20_000;

/// Deletes the oldest rows of the sender `$3` until `$4` bytes remain. Calls that arrive meanwhile
/// do not get the lock, and go on at once.
const TRIM: &str = "
    WITH excess AS MATERIALIZED (
        SELECT sum(bytes - allowance) - $4::bigint AS bytes FROM journal_totals
        WHERE (storage, kv_id, sender) = ($1, $2, $3)
        HAVING pg_try_advisory_xact_lock(hashtext('neuron_host.retention'), hashtext($1 || $3))
    ), oldest AS (
        SELECT ctid, sum(bytes) OVER (ORDER BY started_at, position) - bytes AS older_bytes
        FROM invocations
        WHERE (storage, kv_id, sender) = ($1, $2, $3) AND (SELECT bytes FROM excess) > 0
        ORDER BY started_at, position LIMIT $5
    ), deleted AS (
        DELETE FROM invocations
        WHERE ctid = ANY (ARRAY (SELECT ctid FROM oldest WHERE older_bytes < (SELECT bytes FROM excess)))
        RETURNING started_at, trace_id
    )
    DELETE FROM co_activations USING deleted
    WHERE (storage, kv_id, observed_at, co_activations.trace_id) = ($1, $2, started_at, deleted.trace_id)";

/// Trims the rows of a sender who holds `held` bytes. The margin makes that one call in thousands.
pub(super) async fn enforce(
    client: &Client,
    journal: &PostgresJournal,
    sender: &str,
    held: i64,
) -> Result<(), Fault> {
    let limit = integer(journal.all.bytes_per_sender);
    if held > limit.saturating_add(limit / 64) {
        let PostgresJournal { storage, kv_id, .. } = journal;
        let trim = client.prepare_cached(TRIM).await?;
        client.execute(&trim, &[storage, kv_id, &sender, &limit, &BATCH]).await?;
    }
    Ok(())
}

/// A statement that deletes one batch of the rows before `$3`, and counts them.
macro_rules! delete_before {
    ($table:literal, $time:literal) => {
        concat!(
            "WITH deleted AS (DELETE FROM ",
            $table,
            " WHERE ctid = ANY (ARRAY (SELECT ctid FROM ",
            $table,
            " WHERE storage = $1 AND kv_id = $2 AND ",
            $time,
            " < $3 LIMIT $4)) RETURNING 1)
             SELECT count(*) FROM deleted"
        )
    };
}

/// A sender keeps an allowance only as far as it is still over the limit, `$3`.
const REDUCE_ALLOWANCES: &str = "
    UPDATE journal_totals AS own SET allowance = greatest(0, least(allowance, (
        SELECT sum(bytes)::bigint - $3 FROM journal_totals WHERE (storage, kv_id, sender) = ($1, $2, own.sender)
    )))
    WHERE storage = $1 AND kv_id = $2 AND allowance > 0";

pub(super) fn prune(journal: &PostgresJournal, time: Timestamp) -> Result<u64> {
    let delete = |statement| -> Result<u64> {
        let mut total = 0;
        loop {
            let rows = journal.fetch(statement, values![in_range(time), BATCH])?;
            // A row that is amended meanwhile is left out of its batch, so a short one is not the last.
            match rows[0].try_get::<_, i64>(0).map_err(Fault::from)? {
                0 => return Ok(total),
                deleted => total += deleted.unsigned_abs(),
            }
        }
    };
    let pruned = delete(delete_before!("invocations", "started_at"))?;
    delete(delete_before!("co_activations", "observed_at"))?;
    let refusals = "DELETE FROM refusals WHERE storage = $1 AND kv_id = $2 AND hour < $3";
    journal.fetch(refusals, values![time.as_second()])?;
    journal.fetch(REDUCE_ALLOWANCES, values![integer(journal.all.bytes_per_sender)])?;
    Ok(pruned)
}
