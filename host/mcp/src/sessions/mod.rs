//! The sessions of one token, for the revisions up to 2025-11-25, which have them.
//!
//! Behind a load balancer, a session's requests land on any node. Each node takes the session up
//! from the store and runs it by itself, so a session outlasts the node that opened it. What
//! concerns a request in progress is [relayed](relay) to the node that runs that request.

mod relay;
mod store;
mod tags;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use neuron_host::Peers;
use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, ServerJsonRpcMessage,
    ServerNotification,
};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{ServerSseMessage, SessionStore};
use rmcp::transport::streamable_http_server::{RestoreOutcome, SessionId, SessionManager};

pub(crate) use self::relay::Relayed;
use self::store::Store;
use self::tags::Tag;
use crate::unreported::Unreported;

/// A token's next session closes the one that it has left unused the longest.
const MAX_SESSIONS: usize = 256;
const IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an answer is kept for a client that lost its stream, which retries after 3 s.
const RESUME_WINDOW: Duration = Duration::from_secs(10);

type Result<T> = std::result::Result<T, <LocalSessionManager as SessionManager>::Error>;

/// rmcp's sessions, which on the embedded store it leaves as they are.
pub(crate) struct Sessions {
    local: LocalSessionManager,
    peers: Option<Peers>,
    /// When each session that runs here was last used, whether it was opened or taken up.
    used: Mutex<HashMap<SessionId, Instant>>,
    /// One for each session that runs here, if there are other nodes.
    tags: Mutex<HashMap<SessionId, Tag>>,
    begun: AtomicU64,
    unreported: Arc<Unreported>,
}

impl Sessions {
    pub fn new(peers: Option<Peers>, unreported: Arc<Unreported>) -> Arc<Self> {
        let mut local = LocalSessionManager::default();
        local.session_config.keep_alive = Some(IDLE_TIMEOUT);
        local.session_config.completed_cache_ttl = RESUME_WINDOW;
        let (used, tags, begun) = Default::default();
        let sessions = Arc::new(Self { local, peers, used, tags, begun, unreported });
        if let Some(peers) = &sessions.peers {
            let handler: Weak<Self> = Arc::downgrade(&sessions);
            peers.listen(handler);
        }
        sessions
    }

    /// Where other nodes find these sessions, if there are any such nodes.
    pub fn store(&self) -> Option<Arc<dyn SessionStore>> {
        Some(Arc::new(Store(self.peers.clone()?)))
    }

    pub fn note_use(&self, id: &SessionId) {
        self.used.lock().entry(id.clone()).and_modify(|at| *at = Instant::now());
    }

    /// Ends the sessions that were unused the longest, until there is room for another.
    async fn make_room(&self) {
        let unused = || {
            let used = self.used.lock();
            let all = Some(used.iter()).filter(|all| all.len() >= MAX_SESSIONS)?;
            all.min_by_key(|(_, at)| **at).map(|(id, _)| id.clone())
        };
        while let Some(id) = unused() {
            self.evict(&id).await;
        }
    }

    /// Ends a session here, and keeps any node from taking it up again.
    async fn evict(&self, id: &SessionId) {
        if let Some(peers) = &self.peers
            && let Err(error) = peers.remove_connection(id).await
        {
            tracing::warn!(%error, "cannot forget an unused MCP session");
        }
        if let Err(error) = self.close_session(id).await {
            tracing::warn!(%error, "cannot close an unused MCP session");
        }
    }

    fn begin(&self, id: &SessionId) {
        self.used.lock().insert(id.clone(), Instant::now());
        if let Some(peers) = &self.peers {
            let tag = Tag::new(peers.own_name(), self.begun.fetch_add(1, Ordering::Relaxed));
            self.tags.lock().insert(id.clone(), tag);
        }
    }

    fn tag_of(&self, id: &SessionId) -> Option<Tag> {
        self.tags.lock().get(id).cloned()
    }

    fn tagged<S: Stream<Item = ServerSseMessage>>(
        &self,
        id: &SessionId,
        events: S,
    ) -> impl Stream<Item = ServerSseMessage> + use<S> {
        let tag = self.tag_of(id);
        events.map(move |event| match &tag {
            Some(tag) => tag.put_on(event),
            None => event,
        })
    }

    /// Hands on the answer to a question that was asked here. Any other answer is dropped.
    async fn accept_answer(&self, id: &SessionId, answer: ClientJsonRpcMessage) -> Result<()> {
        match self.tag_of(id).and_then(|tag| tag.take_off_answer(answer)) {
            Some(answer) => self.local.accept_message(id, answer).await,
            None => Ok(()),
        }
    }
}

impl SessionManager for Sessions {
    type Error = <LocalSessionManager as SessionManager>::Error;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        self.make_room().await;
        self.local.create_session().await.inspect(|(id, _)| self.begin(id))
    }

    async fn restore_session(&self, id: SessionId) -> Result<RestoreOutcome<Self::Transport>> {
        self.make_room().await;
        let outcome = self.local.restore_session(id.clone()).await?;
        if matches!(outcome, RestoreOutcome::Restored(_)) {
            self.begin(&id);
        }
        Ok(outcome)
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage> {
        self.local.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.local.has_session(id).await
    }

    fn is_session_gone(&self, error: &Self::Error) -> bool {
        self.local.is_session_gone(error)
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        self.used.lock().remove(id);
        self.tags.lock().remove(id);
        self.local.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        Ok(self.tagged(id, self.local.create_stream(id, message).await?))
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        Ok(self.tagged(id, self.local.create_standalone_stream(id).await?))
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        let Some(peers) = &self.peers else { return self.local.accept_message(id, message).await };
        let session = id.to_string();
        match (&message, tags::asker_of(&message)) {
            (JsonRpcMessage::Notification(it), _) => {
                let is_cancellation =
                    matches!(it.notification, ClientNotification::CancelledNotification(_));
                // Tell this node first, since telling the others can mean waiting for a dead one.
                let accepted = self.local.accept_message(id, message.clone()).await;
                // The client's ids do not tell which node runs the request, so every node is told.
                if is_cancellation {
                    let cancellation = Box::new(message);
                    peers.tell_all(Relayed::Cancel { session, cancellation }.to_json()).await;
                }
                accepted
            }
            (_, Some(asker)) if asker != peers.own_name() => {
                let answer = Relayed::Answer { session, answer: Box::new(message) };
                if let Err(error) = peers.ask(&asker, answer.to_json()).await {
                    tracing::warn!(%error, "an answer did not reach the node that asked");
                }
                Ok(())
            }
            _ => self.accept_answer(id, message).await,
        }
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let own = match &self.peers {
            Some(_) => self.tag_of(id).and_then(|tag| tag.take_off(&last_event_id)),
            None => Some(last_event_id.clone()),
        };
        if let Some(own) = own {
            return Ok(self.tagged(id, self.local.resume(id, own).await?).left_stream());
        }
        let events = match self.peers.clone().filter(|_| tags::is_of_request(&last_event_id)) {
            Some(peers) => relay::resume(peers, id.to_string(), last_event_id).left_stream(),
            // The session's own stream moves here. The list may have changed while it was down.
            None => {
                let changed = ServerNotification::ToolListChangedNotification(Default::default());
                let changed = ServerSseMessage::from_message(JsonRpcMessage::notification(changed));
                let events = self.local.create_standalone_stream(id).await?;
                stream::iter([changed]).chain(self.tagged(id, events)).right_stream()
            }
        };
        Ok(events.right_stream())
    }
}
