//! This host as one of several nodes that share a PostgreSQL store.
//!
//! Files, staged changes and undo history belong to a node. Waiting code, kept variables and long
//! results belong to one of its processes. An [`Act`] on any of them is sent to its owner as a
//! message in the database, and the owner carries it out with the caller's identity.

mod act;
mod envelope;
mod listening;
mod ownership;
mod peers;
mod sending;
mod wire;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use neuron_core::{Key, Result};
use neuron_postgres::Database;
use neuron_postgres::nodes::{Heartbeat, Mailbox, Processes};
use parking_lot::Mutex;

pub(crate) use self::act::Act;
use self::listening::Listener;
use self::peers::PeerHandlers;
pub use self::peers::{PeerHandler, Peers};
pub(crate) use self::sending::NotTaken;
pub(crate) use self::wire::{SentResult, SentStep};
use crate::Host;
use crate::storage::Storage;

/// What a host needs to work with the other nodes. A host on the embedded store has none.
pub(crate) struct Cluster {
    /// Names the workspace directory, which several processes may share.
    pub node: String,
    /// Names this host.
    pub process: String,
    pub processes: Processes,
    database: Database,
    mailbox: Mailbox,
    /// All nodes have it, and the database does not.
    key: Key,
    /// Where this process serves, if it does.
    address: Mutex<Option<String>>,
    is_draining: AtomicBool,
    /// Whether it ends after one act, and so must not take on another's.
    is_command: AtomicBool,
    listener: Listener,
    peer_handlers: PeerHandlers,
}

impl Cluster {
    pub fn of(storage: &Storage) -> Result<Option<Arc<Self>>> {
        let Some(database) = &storage.database else { return Ok(None) };
        Ok(Some(Arc::new(Self {
            node: storage.workspace.node_id()?,
            process: new_id(),
            processes: Processes::new(database.clone()),
            mailbox: Mailbox::new(database.clone()),
            database: database.clone(),
            key: storage.workspace.input_key()?,
            address: Mutex::default(),
            is_draining: AtomicBool::new(false),
            is_command: AtomicBool::new(false),
            listener: Listener::default(),
            peer_handlers: PeerHandlers::default(),
        })))
    }

    /// Notes that this process ends after one act.
    pub fn mark_as_command(&self) {
        self.is_command.store(true, Ordering::Relaxed);
    }

    fn heartbeat(&self, host: &Host) -> Heartbeat {
        Heartbeat {
            process: self.process.clone(),
            node: self.node.clone(),
            host_name: host_name().to_owned(),
            address: self.address.lock().clone(),
            acts_for_node: !self.is_command.load(Ordering::Relaxed),
            is_draining: self.is_draining.load(Ordering::Relaxed),
            running_calls: host.0.capacity.running_calls(),
        }
    }
}

impl Host {
    /// Lists this host as a node that serves at `address`, and carries out what other nodes forward
    /// to it. This and the next two methods do nothing on the embedded store.
    pub async fn start_serving(&self, address: String) -> Result<()> {
        let Some(cluster) = &self.0.cluster else { return Ok(()) };
        *cluster.address.lock() = Some(address);
        cluster.is_draining.store(false, Ordering::Relaxed);
        cluster.listen_anew(self).await
    }

    /// Lists this node as draining. It still carries out what other nodes forward to it.
    pub async fn start_draining(&self) {
        let Some(cluster) = &self.0.cluster else { return };
        cluster.is_draining.store(true, Ordering::Relaxed);
        // The next heartbeat says the same, so a database that is down must not hold up a shutdown.
        let beat = cluster.processes.beat(cluster.heartbeat(self));
        let _ = tokio::time::timeout(listening::HEARTBEAT, beat).await;
    }

    /// Takes no more from other nodes, waits for what it has taken, and lists this node as left.
    /// [`Host::close`] does the same, but first stops that work.
    pub async fn stop_serving(&self) {
        if let Some(cluster) = &self.0.cluster {
            cluster.leave().await;
        }
    }

    /// Deletes what nodes that never came back have left in the database.
    pub(crate) async fn prune_nodes(&self) {
        if let Some(cluster) = &self.0.cluster
            && let Err(error) = cluster.processes.prune().await
        {
            tracing::warn!(%error, "cannot delete what stopped nodes have left");
        }
    }

    /// Makes sure that other nodes can reach this process, which now holds something in memory.
    pub(crate) async fn listen(&self) {
        if let Some(cluster) = &self.0.cluster
            && let Err(error) = Box::pin(cluster.listen(self)).await
        {
            tracing::warn!(%error, "other nodes cannot reach this process yet");
        }
    }

    /// Makes sure that other nodes can reach this one, which now holds something on its disk.
    pub(crate) async fn listen_for_node(&self) {
        if self.0.cluster.as_ref().is_some_and(|it| !it.is_command.load(Ordering::Relaxed)) {
            self.listen().await;
        }
    }

    /// `node`, if that is another node than this one.
    pub(crate) fn other_node<'a>(&self, node: Option<&'a str>) -> Option<&'a str> {
        node.filter(|node| self.0.cluster.as_ref().is_some_and(|cluster| cluster.node != *node))
    }
}

fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Whether `text` could be the id of a process.
pub(crate) fn is_process_id(text: &str) -> bool {
    text.len() == uuid::fmt::Simple::LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn host_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        let name = std::fs::read("/proc/sys/kernel/hostname").or_else(|_| {
            std::process::Command::new("uname").arg("-n").output().map(|it| it.stdout)
        });
        String::from_utf8_lossy(name.unwrap_or_default().trim_ascii()).into_owned()
    })
}
