//! Moving a workspace's embedded state into the database, in one transaction.

use std::sync::Arc;

use deadpool_postgres::Transaction;
use neuron_core::{Error, Result};
use neuron_registry::Registry;
use neuron_store::AuditEvent;
use neuron_workspace::Workspace;
use serde::Serialize;

use crate::{Auditor, Database, Fault};

const IS_IN_USE: &str =
    "SELECT moved_from, EXISTS (SELECT FROM revisions WHERE number > 0) FROM store";

/// The workspace that is moved. No host has it open, and nothing here may change it.
pub struct Source {
    /// Its directories and keys.
    pub workspace: Arc<Workspace>,
    /// Its neurons, as they are in its directories.
    pub registry: Arc<Registry>,
    /// The node that it becomes, which keeps its files, staged changes and undo history.
    pub node: String,
    /// The audit entry that records the move.
    pub entry: AuditEvent,
}

/// How much of one kind of data was moved.
#[derive(Debug, Serialize)]
pub struct Moved {
    /// The kind, in the plural.
    pub what: &'static str,
    /// How many the workspace has.
    pub read: u64,
    /// How many were then counted in the database.
    pub stored: u64,
}

impl Database {
    /// Copies all of `source`. Unless every count agrees, the database stays as it was.
    ///
    /// It gives no counts if this very workspace is there already.
    pub fn import(&self, source: Source) -> Result<Vec<Moved>> {
        let auditor = Auditor::new(self.clone(), source.workspace.audit_key()?);
        self.wait_long(|mut client| async move {
            let transaction = client.transaction().await?;
            // The locks keep nodes from using the store until the move has ended.
            transaction.batch_execute("LOCK store, revisions").await?;
            let store = transaction.query_one(IS_IN_USE, &[]).await?;
            match (store.try_get::<_, Option<&str>>(0)?, store.try_get(1)?) {
                (Some(node), _) if node == source.node => return Ok(Vec::new()),
                (None, false) => {}
                _ => {
                    let error = Error::usage("the database already holds a host's state");
                    return Err(error.hint("move the workspace into an empty database").into());
                }
            }
            transaction.execute("UPDATE store SET moved_from = $1", &[&source.node]).await?;
            let moved = import(&transaction, &source).await?;
            if let Some(Moved { what, read, stored }) = moved.iter().find(|it| it.read != it.stored)
            {
                let message =
                    format!("the workspace has {read} {what}, but the database got {stored}");
                return Err(Error::host(message).hint("nothing was moved").into());
            }
            auditor.append(&transaction, source.entry).await?;
            transaction.commit().await?;
            Ok(moved)
        })
    }
}

async fn import(transaction: &Transaction<'_>, source: &Source) -> Result<Vec<Moved>, Fault> {
    // The audit log comes first, since the others may append to it.
    let mut moved = crate::audit::import(transaction, source).await?;
    moved.extend(crate::state::import(transaction, source).await?);
    moved.extend(crate::documents::import(transaction, source).await?);
    moved.extend(crate::bot::import(transaction, source).await?);
    moved.extend(crate::catalogue::import(transaction, source).await?);
    moved.extend(crate::journal::import(transaction, source).await?);
    moved.extend(crate::kv::import(transaction, source).await?);
    moved.extend(crate::recordings::import(transaction, source).await?);
    Ok(moved)
}
