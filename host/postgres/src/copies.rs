//! Keeps a copy of a node's directory, as in a cloned machine, from running beside the original.
//!
//! Both would take the answers meant for one, and each would erase what the other needs to recover
//! a commit.

use neuron_core::{Error, ErrorClass, Result};
use neuron_workspace::Workspace;

use crate::Database;
use crate::values::{fetch, values};

/// Gives the node `$1` to the place `$2`, unless it has just been opened or heard of in another.
/// Opening counts, since clones tend to start together, before any has a heartbeat. It also forgets
/// the nodes that are long gone. Every command does this, so it does not wait for the disk.
const CLAIM: &str = "
    WITH claimed AS (
        INSERT INTO node_places AS held VALUES ($1, $2, now())
        ON CONFLICT (node) DO UPDATE SET place = $2, opened_at = now()
        WHERE held.place = $2 OR greatest(held.opened_at, (
            SELECT max(last_seen_at) FROM processes WHERE node = $1 AND NOT has_left
        )) < now() - interval '10 s'
        RETURNING node
    ), forgotten AS (
        DELETE FROM node_places WHERE node = ANY (ARRAY(
            SELECT node FROM node_places
            WHERE node <> $1 AND opened_at < now() - interval '1 day'
              AND node NOT IN (SELECT node FROM processes)
            FOR UPDATE SKIP LOCKED))
    )
    SELECT set_config('synchronous_commit', 'off', true) FROM claimed";

impl Database {
    /// Fails if this node is in use in another directory, or on another machine.
    pub fn claim_node(&self, workspace: &Workspace) -> Result<()> {
        let node = workspace.node_id()?;
        if !fetch(self, CLAIM, values![node.clone(), workspace.place()?])?.is_empty() {
            return Ok(());
        }
        let root = workspace.root().display();
        let message =
            format!("the workspace `{root}` is a copy of the node `{node}`, which is in use");
        Err(Error::new(ErrorClass::Conflict, message).hint(
            "give each node a new directory with `--workspace`; if the node has only moved, stop \
             it in its old place and try again in ten seconds",
        ))
    }
}
