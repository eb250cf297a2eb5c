//! Recording all that a call learns from outside (its "tape"), and answering a later call from the
//! recording.

mod changes;
mod contents;
mod deck;
mod deduction;
mod exchange;
mod player;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use neuron_core::{Error, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::deck::{Begun, Deck, Slot};
use self::exchange::Exchange;
pub(crate) use self::exchange::{
    Answer, Called, PartialResponse, Random, Request, Taped, base64_bytes,
};
use crate::process::Environment;
use crate::{HttpRequest, HttpResponse, Reply};

/// The most that a recording holds, as stored. A call that needs more runs on, unrecorded.
pub const MAX_TAPE_BYTES: usize = 128 << 20;

/// Raised when an earlier release could misread a tape. Format 2 added WASI's files and variables.
const VERSION: u32 = 2;

/// What a call does with a tape.
#[derive(Clone, Debug, Default)]
pub enum Taping {
    /// Nothing.
    #[default]
    Off,
    /// It makes one.
    Record,
    /// It makes one, and gives that up past so many bytes.
    RecordUpTo(usize),
    /// It is answered from this one, and touches neither its files nor its services.
    ///
    /// Requests are matched by content, so the program need not be the one that was recorded.
    Replay(Arc<Tape>),
    /// The same, for the very neuron that was recorded, whose interpreter may have changed since.
    Rerun(Arc<Tape>),
}

/// The input of a call, its clock readings, and each request with its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tape {
    version: u32,
    /// Tells the recorded program from other versions of it.
    program: String,
    input: String,
    /// None in format 1.
    #[serde(default)]
    pub(crate) environment: Option<Environment>,
    complete: bool,
    /// Like `wall_clock`, in nanoseconds since the Unix epoch.
    started: u64,
    wall_clock: Vec<u64>,
    /// Readings of the monotonic clock, in nanoseconds since the call began.
    elapsed: Vec<u64>,
    exchanges: Vec<Exchange>,
    cut_short: Option<CutShort>,
}

/// An ending that came from outside the guest, which a replay finds again by the fuel burnt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CutShort {
    pub(crate) fuel: u64,
    /// Burnt by a callee that was still running.
    callee_fuel: u64,
    error: Error,
}

impl Tape {
    /// The stored form, which is JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a tape has only text for keys")
    }

    /// Reads the stored form, and refuses that of a later release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let damaged = |cause| Error::host(format!("the recording is damaged: {cause}"));
        let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version > VERSION {
            let message =
                format!("the recording has format {version}; this release reads up to {VERSION}");
            return Err(Error::host(message).hint("upgrade neuron-host"));
        }
        serde_json::from_slice(bytes).map_err(damaged)
    }

    /// The call's input.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The call's working directory, which a recording of format 1 does not hold.
    pub fn cwd(&self) -> Option<&str> {
        Some(&self.environment.as_ref()?.cwd)
    }

    pub(crate) fn time_zone(&self) -> Option<&str> {
        self.environment.as_ref()?.time_zone.as_deref()
    }

    /// False if the call outgrew [`MAX_TAPE_BYTES`]. Such a tape is empty, and cannot be replayed.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The files that the call found, by the guest's spelling of their paths.
    ///
    /// Bytes that it never read are zeros. Files that it made itself are left out.
    pub fn files_read(&self) -> BTreeMap<String, Vec<u8>> {
        contents::Tree::of(self).files()
    }

    /// Those of [`Self::files_read`] that the call did not read from start to end.
    pub fn files_read_in_part(&self) -> BTreeSet<String> {
        contents::Tree::of(self).incomplete_files()
    }

    /// The directories that the call found.
    pub fn directories(&self) -> BTreeSet<String> {
        contents::Tree::of(self).directories
    }

    /// Each nested call: name, input and reply.
    pub fn calls(&self) -> impl Iterator<Item = (&str, &str, &Reply<String>)> {
        self.exchanges.iter().filter_map(|exchange| match (&exchange.request, &exchange.answer) {
            (Request::Call { name, input }, Answer::Called(called)) => {
                Some((&**name, &**input, &called.reply))
            }
            _ => None,
        })
    }

    /// Each HTTP request that did not fail, with as much of its response as the call read.
    pub fn responses(&self) -> impl Iterator<Item = (&HttpRequest, &HttpResponse)> {
        self.exchanges.iter().filter_map(|exchange| match (&exchange.request, &exchange.answer) {
            (
                Request::Http(request),
                Answer::Http(Ok(response))
                | Answer::PartialHttp(PartialResponse { response, failure: None }),
            ) => Some((request, response)),
            _ => None,
        })
    }

    /// The JSON that the call found in kv, by key, before any write of its own to that key.
    pub fn kv_read(&self) -> BTreeMap<&str, &str> {
        let mut first_seen = BTreeMap::new();
        for exchange in &self.exchanges {
            let (key, value) = match (&exchange.request, &exchange.answer) {
                (Request::KvGet { key }, Answer::Stored(Ok(value))) => (key, value.as_deref()),
                (Request::KvSet { key, .. } | Request::KvDelete { key }, _) => (key, None),
                _ => continue,
            };
            first_seen.entry(key.as_str()).or_insert(value);
        }
        first_seen.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
