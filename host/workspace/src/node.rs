//! A workspace as one node of a PostgreSQL store.
//!
//! It records which store that is. Opened without it, the workspace would have the default policy,
//! or tokens that were revoked after it moved.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use neuron_core::{Context, Error, ErrorClass, Result};

use crate::{Workspace, disk};

const NODE_ID: &str = "node.id";
pub(crate) const STORE_ID: &str = "store.id";
/// Holds the store's id from the start of a move until it is known to stand or to have failed.
const MOVING_ID: &str = "moving.id";
/// How long a move waits for other hosts to end.
const HOSTS_WAIT: Duration = Duration::from_secs(2);
/// In `state/`: what holds tokens, grants, spending and secrets in the embedded store.
const EMBEDDED_STATE: [&str; 4] = ["approvals.sqlite", "tokens.sqlite", "usage.sqlite", "secrets"];

/// A lock that each host with the embedded store shares, and that a move takes alone.
pub struct InUse {
    _lock: File,
}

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

    /// What tells this directory from a copy of it, until the machine restarts. Containers that
    /// share the directory agree on it, which they would not on a host name.
    pub fn place(&self) -> Result<String> {
        // Only Linux has this. Elsewhere, a clone of the whole disk passes for the original.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let file = self.state().join(NODE_ID);
        let file = file.metadata().host_context(|| format!("cannot read `{}`", file.display()))?;
        Ok(format!("{} {} {}", boot.trim(), file.dev(), file.ino()))
    }

    /// The id of the store that it is a node of, if any.
    pub fn store_id(&self) -> Result<Option<String>> {
        self.read_id(STORE_ID)
    }

    /// Makes it a node of the store with this id, for good.
    pub fn join_store(&self, id: &str) -> Result<()> {
        disk::create_once(&self.state().join(STORE_ID), id.as_bytes())?;
        self.set_moving_to(None)
    }

    /// The id of the store that an unfinished move was taking it to.
    pub fn moving_to(&self) -> Result<Option<String>> {
        self.read_id(MOVING_ID)
    }

    /// Notes that a move begins, or that it has ended.
    pub fn set_moving_to(&self, store: Option<&str>) -> Result<()> {
        let path = self.state().join(MOVING_ID);
        match store {
            Some(id) => disk::replace(&path, id.as_bytes()),
            None if path.exists() => disk::remove_file(&path),
            None => Ok(()),
        }
    }

    /// Keeps a move from starting. It fails during one.
    pub fn use_shared(&self) -> Result<InUse> {
        self.lock_state(File::try_lock_shared, Duration::ZERO)?.ok_or_else(|| {
            Error::new(ErrorClass::Conflict, "the workspace is being moved into a database")
        })
    }

    /// Keeps every host from opening it. It fails while one has it open.
    pub fn use_alone(&self) -> Result<InUse> {
        self.lock_state(File::try_lock, HOSTS_WAIT)?.ok_or_else(|| {
            Error::new(ErrorClass::Conflict, "another process has the workspace open")
                .hint("stop `neuron serve`, `neuron mcp` and every program that embeds the host")
        })
    }

    fn lock_state(
        &self,
        try_lock: fn(&File) -> Result<(), TryLockError>,
        wait: Duration,
    ) -> Result<Option<InUse>> {
        // Not `state/` itself, which is locked whenever a database is created in it.
        let failed = || format!("cannot lock `{}`", self.root().display());
        let (lock, started) = (File::open(self.root()).host_context(failed)?, Instant::now());
        loop {
            match try_lock(&lock) {
                Ok(()) => return Ok(Some(InUse { _lock: lock })),
                Err(TryLockError::Error(cause)) => return Err(cause).host_context(failed),
                Err(TryLockError::WouldBlock) if started.elapsed() >= wait => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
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
