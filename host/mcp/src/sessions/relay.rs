//! What one node passes on to another that serves the same token.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use neuron_host::{Json, PeerHandler, Peers};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;

use super::{Sessions, tags};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Relayed {
    /// The client's answer to a question that the other node asked.
    Answer { session: String, answer: Box<ClientJsonRpcMessage> },
    /// The client has cancelled a request, which the other node may run.
    Cancel { session: String, cancellation: Box<ClientJsonRpcMessage> },
    /// The client has ended the session.
    Close { session: String },
    /// The client has lost a request's stream. The reply is the next event's id and message.
    NextEvent { session: String, after: String },
    /// The client has come back for a proposal, which the other node may hold to be unreported.
    Reported { proposal: String },
}

impl Relayed {
    pub fn to_json(&self) -> Json {
        json!(self).into()
    }
}

impl PeerHandler for Sessions {
    fn handle(self: Arc<Self>, message: Json) -> BoxFuture<'static, Option<Json>> {
        let handle = async move {
            // A session that does not run here gives an error, and needs nothing done.
            match serde_json::from_str(message.text()).ok()? {
                Relayed::Answer { session, answer } => {
                    self.accept_answer(&session.into(), *answer).await.ok()?;
                }
                Relayed::Cancel { session, cancellation } => {
                    self.local.accept_message(&session.into(), *cancellation).await.ok()?;
                }
                Relayed::Close { session } => self.close_session(&session.into()).await.ok()?,
                Relayed::NextEvent { session, after } => {
                    return self.next_event(&session.into(), &after).await;
                }
                Relayed::Reported { proposal } => {
                    self.unreported.remove(&proposal);
                }
            }
            None
        };
        handle.boxed()
    }
}

impl Sessions {
    async fn next_event(&self, id: &SessionId, after: &str) -> Option<Json> {
        let events = self.local.resume(id, self.tag_of(id)?.take_off(after)?).await.ok()?;
        let mut events = pin!(self.tagged(id, events));
        loop {
            let ServerSseMessage { event_id, message, .. } = events.next().await?;
            if let (Some(event_id), Some(message)) = (event_id, message) {
                return Some(json!([event_id, *message]).into());
            }
        }
    }
}

/// The rest of a request's stream on another node. It ends early if that node is gone.
pub(super) fn resume(
    peers: Peers,
    session: String,
    mut after: String,
) -> impl Stream<Item = ServerSseMessage> + Send + Sync {
    let (sender, mut events) = mpsc::channel(1);
    // In a task, since rmcp needs a stream that is `Sync`.
    tokio::spawn(async move {
        loop {
            let next = Relayed::NextEvent { session: session.clone(), after: after.clone() };
            let reply = tokio::select! {
                reply = peers.ask(tags::issuer_of(&after)?, next.to_json()) => reply.ok()??,
                () = sender.closed() => return None,
            };
            let message: ServerJsonRpcMessage;
            (after, message) = serde_json::from_str(reply.text()).ok()?;
            let is_last = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
            sender.send(ServerSseMessage::new(after.clone(), message)).await.ok()?;
            if is_last {
                return Some(());
            }
        }
    });
    stream::poll_fn(move |context| events.poll_recv(context))
}
