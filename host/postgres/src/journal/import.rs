//! Moving the journals of a workspace, a batch of rows at a time.

use deadpool_postgres::Transaction;
use neuron_core::Result;
use neuron_store::journal::{Entry, JournalExport, JournalTable, MAX_BYTES_PER_SENDER};

use super::columns::{self, WRITTEN, integer};
use crate::bulk::Bulk;
use crate::store_directories::{StoreDirectory, store_directories};
use crate::values::{Values, in_range, storable, values};
use crate::{Fault, Moved, Source};

/// A sender who is over the limit, `$1`, loses no rows merely because they were moved.
const ALLOW_EXCESS: &str = "UPDATE journal_totals SET allowance = bytes - $1 WHERE bytes > $1";

pub(crate) async fn import(
    transaction: &Transaction<'_>,
    source: &Source,
) -> Result<Vec<Moved>, Fault> {
    let stores = store_directories(&source.workspace)?;
    let retire = "INSERT INTO retired_stores VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    for StoreDirectory { storage, kv_id, retired_as, .. } in &stores {
        if let Some(state) = retired_as {
            transaction.execute(retire, &[storage, kv_id, state]).await?;
        }
    }
    let mut moved = Vec::new();
    for (table, what, columns) in [
        (JournalTable::Invocations, "journal rows", WRITTEN),
        (
            JournalTable::CoActivations,
            "co-activations",
            "storage, kv_id, trace_id, peer_name, direction, observed_at",
        ),
        (
            JournalTable::Refusals,
            "counts of refusals",
            "storage, kv_id, hour, sender, error_class, calls",
        ),
    ] {
        let (mut bulk, mut read) = (Bulk::begin(transaction, table.name(), columns).await?, 0);
        for store in &stores {
            let Some(mut export) = JournalExport::open(&store.dir)? else { continue };
            read += export.count(table)?;
            while let batch = next_rows(&mut export, table, store, &source.node)?
                && !batch.is_empty()
            {
                for row in batch {
                    bulk.add(row).await?;
                }
            }
        }
        moved.push(bulk.finish(what, read).await?);
    }
    transaction.execute(ALLOW_EXCESS, &[&integer(MAX_BYTES_PER_SENDER)]).await?;
    Ok(moved)
}

fn next_rows(
    export: &mut JournalExport,
    table: JournalTable,
    store: &StoreDirectory,
    node: &str,
) -> Result<Vec<Values>> {
    let StoreDirectory { storage, kv_id, .. } = store;
    Ok(match table {
        JournalTable::Invocations => {
            Vec::from_iter(export.next_calls()?.into_iter().map(|(entry, change)| {
                let entry = Entry {
                    node: Some(node.to_owned()),
                    started_at: in_range(entry.started_at),
                    ..entry
                };
                columns::written((storage, kv_id), entry, change, &[])
            }))
        }
        JournalTable::CoActivations => {
            Vec::from_iter(export.next_co_activations()?.into_iter().map(|row| {
                let [trace, peer, direction] =
                    [row.trace_id, row.peer_name, row.direction].map(|text| storable(&text));
                values![
                    storage.clone(),
                    kv_id.clone(),
                    trace,
                    peer,
                    direction,
                    in_range(row.observed_at)
                ]
            }))
        }
        JournalTable::Refusals => Vec::from_iter(export.next_refusals()?.into_iter().map(|row| {
            let [sender, class] = [row.sender, row.error_class].map(|text| storable(&text));
            values![storage.clone(), kv_id.clone(), row.hour, sender, class, row.calls]
        })),
    })
}
