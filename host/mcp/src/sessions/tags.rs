//! Makes the ids that a session issues on one node differ from those that it issues on another.
//!
//! rmcp numbers events and questions from zero wherever it takes a session up. Without a tag, the
//! yes to one node's question could be taken for the answer to another's.

use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerNotification};
use rmcp::transport::streamable_http_server::session::ServerSseMessage;

/// `PROCESS.NUMBER.`, which goes before each id. It is new each time that a session is taken up.
#[derive(Clone)]
pub(super) struct Tag(Arc<str>);

impl Tag {
    pub fn new(process: &str, number: u64) -> Self {
        Self(format!("{process}.{number}.").into())
    }

    /// Tags an event's id, and the id of a question that it asks or withdraws.
    pub fn put_on(&self, mut event: ServerSseMessage) -> ServerSseMessage {
        event.event_id = event.event_id.map(|id| format!("{}{id}", self.0));
        let is_reply = |message: &Arc<_>| {
            matches!(**message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))
        };
        let question = match event.message.as_mut().filter(|it| !is_reply(it)).map(Arc::make_mut) {
            Some(JsonRpcMessage::Request(question)) => Some(&mut question.id),
            Some(JsonRpcMessage::Notification(it)) => match &mut it.notification {
                ServerNotification::CancelledNotification(it) => it.params.request_id.as_mut(),
                _ => None,
            },
            _ => None,
        };
        if let Some(id) = question {
            *id = RequestId::String(format!("{}{id}", self.0).into());
        }
        event
    }

    /// The id as rmcp issued it, if it has this tag.
    pub fn take_off(&self, id: &str) -> Option<String> {
        id.strip_prefix(&*self.0).map(str::to_owned)
    }

    /// An answer as rmcp expects it, if its question had this tag.
    pub fn take_off_answer(
        &self,
        mut answer: ClientJsonRpcMessage,
    ) -> Option<ClientJsonRpcMessage> {
        let id = match &mut answer {
            JsonRpcMessage::Response(response) => &mut response.id,
            JsonRpcMessage::Error(error) => error.id.as_mut()?,
            _ => return None,
        };
        *id = RequestId::Number(self.take_off(&id.to_string())?.parse().ok()?);
        Some(answer)
    }
}

/// The process that issued a tagged id.
pub(super) fn issuer_of(id: &str) -> Option<&str> {
    Some(id.split_once('.')?.0)
}

/// The process whose question a message answers.
pub(super) fn asker_of(answer: &ClientJsonRpcMessage) -> Option<String> {
    let id = match answer {
        JsonRpcMessage::Response(response) => &response.id,
        JsonRpcMessage::Error(error) => error.id.as_ref()?,
        _ => return None,
    };
    issuer_of(&id.to_string()).map(str::to_owned)
}

/// Whether an event was on the stream of a request. rmcp writes those ids as `INDEX/REQUEST`.
pub(super) fn is_of_request(event_id: &str) -> bool {
    event_id.contains('/')
}
