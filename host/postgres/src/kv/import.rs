//! Moving the kv stores of a workspace.

use deadpool_postgres::Transaction;
use neuron_store::kv::{KvExport, KvRow};

use crate::bulk::Bulk;
use crate::store_directories::store_directories;
use crate::values::values;
use crate::{Fault, Moved, Source};

const TOTAL: &str = "
    INSERT INTO kv_totals SELECT sender, storage, kv_id, sum(octet_length(key) + octet_length(value))
    FROM kv GROUP BY 1, 2, 3";

pub(crate) async fn import(
    transaction: &Transaction<'_>,
    source: &Source,
) -> Result<Vec<Moved>, Fault> {
    let mut bulk = Bulk::begin(transaction, "kv", "storage, kv_id, sender, key, value").await?;
    let mut read = 0;
    for store in store_directories(&source.workspace)? {
        let mut export = KvExport::new(&store.dir);
        read += export.count()?;
        while let batch = export.next_batch()?
            && !batch.is_empty()
        {
            for KvRow { sender, key, value } in batch {
                let (storage, kv_id) = (store.storage.clone(), store.kv_id.clone());
                bulk.add(values![storage, kv_id, sender, key.into_bytes(), value]).await?;
            }
        }
    }
    let moved = bulk.finish("kv values", read).await?;
    transaction.batch_execute(TOTAL).await?;
    Ok(vec![moved])
}
