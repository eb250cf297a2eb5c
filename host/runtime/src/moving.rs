//! Moving a workspace's state from the embedded store into PostgreSQL.

use std::sync::Arc;

use neuron_core::{Actor, Context, Error, ErrorClass, Result};
use neuron_postgres::{Database, Moved, Source};
use neuron_registry::Registry;
use neuron_store::AuditEvent;
use neuron_workspace::{Workspace, disk};
use serde_json::json;

use crate::{Host, HostOptions};

/// Copies a workspace's state into the empty database `options.store`, and makes it a node of that.
///
/// No other host may have it open. The copy is one transaction, and each count is checked. After an
/// interruption the workspace opens for nothing but this function, which then finishes the move.
pub async fn move_workspace(options: HostOptions, by: Actor) -> Result<Vec<Moved>> {
    let Some(address) = options.store.clone() else {
        let error = Error::usage("there is no database to move the workspace into");
        return Err(error.hint("give its address with `--store` or NEURON_STORE"));
    };
    let workspace = Workspace::open(options.locations.clone())?;
    if workspace.moving_to()?.is_none() {
        if workspace.store_id()?.is_some() {
            return Err(Error::usage("the workspace keeps its state in PostgreSQL already"));
        }
        // Open the embedded store first, to finish there whatever a crash left half done.
        let host = Host::open(HostOptions { store: None, ..options.clone() })?;
        host.upkeep().await;
        host.close().await;
    }
    let moving = move || {
        let _alone = workspace.use_alone()?;
        let node = workspace.node_id()?;
        let entry = AuditEvent::new("store.moved", options.clock.now())
            .by(&by)
            .detail(json!({ "node": node }));
        let registry = Arc::new(Registry::new(workspace.clone(), options.clock));
        let source = Source { workspace, registry, node, entry };
        copy_and_join(source, &Database::connect(&address)?)
    };
    tokio::task::spawn_blocking(moving).await.host_context(|| "the move failed")?
}

fn copy_and_join(source: Source, database: &Database) -> Result<Vec<Moved>> {
    let workspace = source.workspace.clone();
    if workspace.moving_to()?.is_some_and(|id| id != database.id()) {
        let error =
            Error::usage("an interrupted move was taking the workspace to another database");
        return Err(
            error.hint("finish that move; if that database is gone, delete `state/moving.id`")
        );
    }
    workspace.set_moving_to(Some(database.id()))?;
    let moved = match database.import(source) {
        Ok(moved) => moved,
        // The database may have committed the move, so the workspace stays closed until that is
        // known.
        Err(error) if error.class == ErrorClass::Unavailable => {
            return Err(error.hint("run `neuron store move` again"));
        }
        Err(error) => return workspace.set_moving_to(None).and(Err(error)),
    };
    let policy = workspace.policy_file();
    if policy.symlink_metadata().is_ok() {
        disk::rename(policy, &policy.with_extension("yaml.moved"))?;
    }
    workspace.join_store(database.id())?;
    Ok(moved)
}
