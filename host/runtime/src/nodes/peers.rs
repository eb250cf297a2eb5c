//! What an interface needs when the requests of one connection land on different nodes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use neuron_core::{Error, Json, Result};
use neuron_postgres::nodes::Connections;
use parking_lot::Mutex;

use super::{Act, Cluster, is_process_id};
use crate::Caller;

/// The most that is kept of one connection.
const MAX_STATE_BYTES: usize = 64 << 10;
/// How long a message to all waits for a node that has died, and is not known to be gone yet.
const BROADCAST_WAIT: Duration = Duration::from_secs(2);

/// Takes what the same interface sends from other nodes, for the same credential.
pub trait PeerHandler: Send + Sync {
    /// Gives the reply, if there is one. The future is dropped if the sender stops waiting.
    fn handle(self: Arc<Self>, message: Json) -> BoxFuture<'static, Option<Json>>;
}

/// By credential.
#[derive(Default)]
pub(super) struct PeerHandlers(Mutex<HashMap<[u8; 32], Weak<dyn PeerHandler>>>);

/// The other nodes, as the holder of one credential on one interface reaches them.
#[derive(Clone)]
pub struct Peers {
    caller: Caller,
    cluster: Arc<Cluster>,
    connections: Connections,
}

impl Caller {
    /// Anyone: the other nodes, or none if this caller has no token or the store is the embedded one.
    pub fn peers(&self) -> Option<Peers> {
        let cluster = self.cluster().filter(|_| self.shares_session())?.clone();
        let connections = Connections::new(cluster.database.clone(), self.credential());
        Some(Peers { caller: self.clone(), cluster, connections })
    }

    /// Hands a message from another node to this credential's handler, if it has one here.
    pub(crate) async fn hear_from_peer(&self, message: Json) -> Option<Json> {
        let handler = self.cluster()?.peer_handlers.0.lock().get(&self.credential())?.upgrade()?;
        handler.handle(message).await
    }

    fn credential(&self) -> [u8; 32] {
        self.seal(b"credential")
    }
}

impl Peers {
    /// What the others call this process. It consists of letters and digits.
    pub fn own_name(&self) -> &str {
        &self.cluster.process
    }

    /// Gives `handler` the messages for this credential, for as long as it lives.
    pub fn listen(&self, handler: Weak<dyn PeerHandler>) {
        let mut handlers = self.cluster.peer_handlers.0.lock();
        handlers.retain(|_, handler| handler.strong_count() > 0);
        handlers.insert(self.caller.credential(), handler);
    }

    /// Sends a message to the process of this name, and gives its reply.
    pub async fn ask(&self, name: &str, message: Json) -> Result<Option<Json>> {
        if !is_process_id(name) {
            return Err(Error::not_found("no node has that name"));
        }
        self.caller.forward(name, Act::Peer(message)).await
    }

    /// Sends a message to every other server, and waits briefly for them. Some may miss it.
    pub async fn tell_all(&self, message: Json) {
        let tell = async {
            let servers = self.cluster.processes.servers().await.unwrap_or_default();
            let others = servers.iter().filter(|name| *name != self.own_name());
            join_all(others.map(|name| self.ask(name, message.clone()))).await
        };
        let _ = tokio::time::timeout(BROADCAST_WAIT, tell).await;
    }

    /// Keeps what another node needs to take up a connection. A credential keeps 256 of them, each
    /// for a week from when it was last taken up.
    pub async fn add_connection(&self, id: &str, state: Vec<u8>) -> Result<()> {
        if state.len() > MAX_STATE_BYTES {
            let limit = MAX_STATE_BYTES >> 10;
            return Err(Error::usage(format!("a connection's state takes more than {limit} KiB")));
        }
        self.connections.add(self.key_of(id), state).await
    }

    /// What was kept of a connection, unless that has ended.
    pub async fn connection(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.connections.get(self.key_of(id)).await
    }

    /// Keeps any more nodes from taking up a connection.
    pub async fn remove_connection(&self, id: &str) -> Result<()> {
        self.connections.remove(self.key_of(id)).await
    }

    fn key_of(&self, id: &str) -> [u8; 32] {
        self.cluster.key.mac("connection", id.as_bytes())
    }
}
