//! JSON-RPC batches, which only the revision 2025-03-26 has.

use axum::body::Bytes;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorCode, JsonRpcMessage, ProtocolVersion,
    RequestId, ServerJsonRpcMessage,
};
use serde_json::value::RawValue;

use crate::message::{MAX_ENVELOPE_BYTES, Refusal};

pub(crate) const REVISION: ProtocolVersion = ProtocolVersion::V_2025_03_26;
const MAX_MESSAGES: usize = 100;
/// Each holds the answers that came early.
const MAX_OPEN_BATCHES: usize = 16;

/// The messages of a batch. None if `bytes` are no batch, or one past the limits.
pub(crate) fn split(bytes: &Bytes) -> Option<Vec<Bytes>> {
    if bytes.len() > MAX_ENVELOPE_BYTES || !bytes.trim_ascii_start().starts_with(b"[") {
        return None;
    }
    let messages: Vec<&RawValue> = serde_json::from_slice(bytes).ok()?;
    (1..=MAX_MESSAGES).contains(&messages.len()).then(|| {
        messages.into_iter().map(|message| bytes.slice_ref(message.get().as_bytes())).collect()
    })
}

/// Says what [`split`] takes.
pub(crate) fn limits() -> String {
    format!(
        "only {REVISION} has batches, of 1 to {MAX_MESSAGES} messages and at most {} MiB",
        MAX_ENVELOPE_BYTES >> 20
    )
}

/// Gathers the answers of each batch on one connection into an array.
#[derive(Default)]
pub(crate) struct Batches(Vec<Batch>);

struct Batch {
    awaited: Vec<RequestId>,
    answers: Vec<Vec<u8>>,
}

impl Batches {
    pub fn check_capacity(&self) -> Result<(), Refusal> {
        if self.0.len() < MAX_OPEN_BATCHES {
            return Ok(());
        }
        let error = neuron_http::overloaded("too many batches are waiting for an answer");
        Err(Refusal::new(None, ErrorCode::INTERNAL_ERROR, error))
    }

    /// Awaits the requests among `messages`. `answers` are those of the ones that were refused.
    pub fn open(&mut self, messages: &[ClientJsonRpcMessage], answers: Vec<Vec<u8>>) {
        let ids = messages.iter().filter_map(|message| match message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        });
        self.0.push(Batch { awaited: ids.collect(), answers });
    }

    /// Keeps `line` if `message` answers a request in a batch, and otherwise gives it back.
    pub fn hold(&mut self, message: &ServerJsonRpcMessage, line: Vec<u8>) -> Option<Vec<u8>> {
        let id = match message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let Some(batch) = id.and_then(|id| self.settle(id)) else { return Some(line) };
        batch.answers.push(line);
        None
    }

    /// A request that `message` cancels will get no answer.
    pub fn notice(&mut self, message: &ClientJsonRpcMessage) {
        if let JsonRpcMessage::Notification(sent) = message
            && let ClientNotification::CancelledNotification(cancelled) = &sent.notification
            && let Some(id) = &cancelled.params.request_id
        {
            self.settle(id);
        }
    }

    /// The replies of the batches that await nothing more.
    pub fn take_finished(&mut self) -> Vec<Vec<u8>> {
        (self.0.extract_if(.., |batch| batch.awaited.is_empty()))
            .filter(|batch| !batch.answers.is_empty())
            .map(|batch| [b"[".to_vec(), batch.answers.join(&b','), b"]".to_vec()].concat())
            .collect()
    }

    fn settle(&mut self, id: &RequestId) -> Option<&mut Batch> {
        let batch = self.0.iter_mut().find(|batch| batch.awaited.contains(id))?;
        batch.awaited.retain(|awaited| awaited != id);
        Some(batch)
    }
}
