//! Moving a workspace's audit log, exactly as it is, so that its chains verify and go on.

use deadpool_postgres::Transaction;
use neuron_core::Error;
use neuron_store::SqliteStore;

use super::{insert, lock_head};
use crate::statements::count;
use crate::{Fault, Moved, Source};

const PAGE: u32 = 2000;

/// It must come before anything else that appends to the log.
pub(crate) async fn import(
    transaction: &Transaction<'_>,
    source: &Source,
) -> Result<Vec<Moved>, Fault> {
    lock_head(transaction).await?;
    if count(transaction, "audit").await? > 0 {
        let error = Error::usage("the database has an audit log already, and two cannot be joined");
        return Err(error.hint("move the workspace into a database that no host has used").into());
    }
    let audit = source.workspace.audit()?;
    SqliteStore::new(source.workspace.state(), audit.clone()).deliver_audit().await?;
    transaction.execute("UPDATE audit_head SET sealed = $1", &[&audit.head()?]).await?;
    let (mut after, mut read) = (i64::MIN, 0);
    loop {
        let links = audit.links(after, PAGE)?;
        let Some(last) = links.last() else { break };
        (after, read) = (last.id, read + links.len() as u64);
        insert(transaction, &links).await?;
    }
    Ok(vec![Moved { what: "audit entries", read, stored: count(transaction, "audit").await? }])
}
