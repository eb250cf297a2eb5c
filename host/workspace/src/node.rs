//! A workspace as one node of a PostgreSQL store.
//!
//! It records which store that is. Opened without it, the workspace would have the default policy,
//! or tokens that were revoked after it moved.

use neuron_core::{Context, Error, Result};

use crate::{Workspace, disk};

const NODE_ID: &str = "node.id";
const STORE_ID: &str = "store.id";
/// In `state/`: what holds tokens, grants, spending and secrets in the embedded store.
const EMBEDDED_STATE: [&str; 4] = ["approvals.sqlite", "tokens.sqlite", "usage.sqlite", "secrets"];

impl Workspace {
    /// What tells this node from the others. It is made on first use.
    pub fn node_id(&self) -> Result<String> {
        if let Some(id) = self.read_id(NODE_ID)? {
            return Ok(id);
        }
        let mut id = [0; 8];
        getrandom::fill(&mut id).host_context(|| "cannot get random bytes")?;
        disk::create_once(&self.state().join(NODE_ID), hex::encode(id).as_bytes())?;
        self.read_id(NODE_ID)?.ok_or_else(|| Error::host("the node's id was deleted meanwhile"))
    }

    /// The id of the store that it is a node of, if any.
    pub fn store_id(&self) -> Result<Option<String>> {
        self.read_id(STORE_ID)
    }

    /// Makes it a node of the store with this id, for good.
    pub fn join_store(&self, id: &str) -> Result<()> {
        disk::create_once(&self.state().join(STORE_ID), id.as_bytes())
    }

    /// Whether it has been used with the embedded store, and so has state that a store would lack.
    pub fn has_embedded_state(&self) -> Result<bool> {
        Ok(EMBEDDED_STATE.iter().any(|name| self.state().join(name).exists())
            || !disk::names_in(self.neurons())?.is_empty())
    }

    fn read_id(&self, name: &str) -> Result<Option<String>> {
        let id = disk::read(&self.state().join(name))?;
        Ok(id.map(|id| String::from_utf8_lossy(&id).trim().to_owned()))
    }
}
