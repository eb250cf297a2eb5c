//! Messages and replies as the database holds them: a keyed hash, and then JSON.
//!
//! A message carries a caller's authority, so write access to the database must not be enough to
//! make one, to send it elsewhere, or to have it carried out again.

use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Context, Error, ErrorClass, Key, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::caller::Identity;

/// The most that a message or a reply holds.
const MAX_BYTES: usize = 128 << 20;

/// An act, and who asks for it.
#[derive(Serialize, Deserialize)]
pub(super) struct Request<A> {
    pub identity: Arc<Identity>,
    pub sent_at: Timestamp,
    pub act: A,
}

/// What came of an act.
#[derive(Serialize, Deserialize)]
pub(super) struct Reply<T> {
    pub result: Result<T>,
    /// Whether the act ended early because it was asked to stop.
    pub was_stopped: bool,
}

/// Seals and opens one message, or its reply.
pub(super) struct Envelope<'a> {
    key: &'a Key,
    /// What the keyed hash binds the content to.
    domain: String,
}

impl<'a> Envelope<'a> {
    pub fn of_request(key: &'a Key, id: &str, recipient: &str) -> Self {
        Self { key, domain: format!("node request {id:?} {recipient:?}") }
    }

    pub fn of_reply(key: &'a Key, id: &str) -> Self {
        Self { key, domain: format!("node reply {id:?}") }
    }

    pub fn seal(&self, content: &impl Serialize) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(content).host_context(|| "cannot write to another node")?;
        if json.len() > MAX_BYTES {
            let message = format!("more than {} MiB cannot pass between nodes", MAX_BYTES >> 20);
            return Err(Error::new(ErrorClass::Output, message).hint("put large data in a file"));
        }
        Ok([&self.key.mac(&self.domain, &json), json.as_slice()].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &[u8]) -> Result<T> {
        let is_genuine = |(hash, json): &(&[u8; 32], &[u8])| {
            bool::from(self.key.mac(&self.domain, json).ct_eq(hash.as_slice()))
        };
        let (_, json) = sealed.split_first_chunk().filter(is_genuine).ok_or_else(|| {
            Error::new(ErrorClass::Signature, "a message between nodes was not made with their key")
                .hint("find out who else writes to the database")
        })?;
        serde_json::from_slice(json).map_err(|cause| {
            Error::host(format!("one node cannot read another's message: {cause}"))
                .hint("run the same release on every node")
        })
    }
}
