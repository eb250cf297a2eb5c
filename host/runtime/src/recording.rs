//! What a recorded call consists of, and whose it is.

use std::collections::BTreeMap;

use neuron_core::birth::Content;
use neuron_core::{Bundle, Context, Digest, Error, Json, QuotaSpec, Quotas, Result};
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::Tape;
use neuron_store::recordings::{Shelf, StoredRecording};
use serde::{Deserialize, Serialize};

use crate::{Host, recent_runs};

const FORMAT: u32 = 1;

/// All that a replay needs besides the tape of replies. It includes the neuron itself, so it still
/// works after an upgrade.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recording {
    format: u32,
    sender: String,
    digest: Digest,
    files: BTreeMap<String, Content>,
    pub quotas: QuotaSpec,
    /// The value as JSON text, or the error.
    pub ending: Result<String>,
    pub fuel: u64,
}

/// What every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Recording {
    pub fn new(
        neuron: &Neuron,
        sender: &str,
        quotas: Quotas,
        ending: &Result<Json>,
        fuel: u64,
    ) -> Self {
        Self {
            format: FORMAT,
            sender: sender.to_owned(),
            digest: neuron.digest(),
            files: files_of(neuron.bundle()),
            quotas: quotas.spec(),
            ending: ending.clone().map(Json::into_text),
            fuel,
        }
    }

    pub fn save(&self, host: &Host, id: InvocationId, tape: &Tape) -> Result<()> {
        if !tape.is_complete() {
            return Err(Error::host("the call read too much to be recorded"));
        }
        self.store(host, Shelf::Requested, id, tape)
            .map_err(|error| error.at("cannot save the recording"))
    }

    /// Keeps it among its sender's [recent runs](recent_runs), unless it was too large.
    pub fn save_as_recent(&self, host: &Host, id: InvocationId, tape: &Tape) -> Result<()> {
        if !tape.is_complete() {
            return Ok(());
        }
        let stored = self.store(host, recent_runs::shelf(host, &self.sender), id, tape);
        stored.map_err(|error| error.at("cannot keep the run"))
    }

    fn store(&self, host: &Host, shelf: Shelf, id: InvocationId, tape: &Tape) -> Result<()> {
        let description = serde_json::to_vec(self).host_context(|| "it is not JSON")?;
        host.0.recordings.save(shelf, id, StoredRecording { description, tape: tape.to_bytes() })
    }

    pub fn load(host: &Host, id: InvocationId, sender: &str) -> Result<(Self, Tape)> {
        let absent = || {
            Error::not_found(format!("`{sender}` has no recording of `{id}`"))
                .hint("record a call with `neuron invoke --record`")
        };
        let mut found = None;
        if !recent_runs::has_expired(host, id) {
            found = host.0.recordings.load(recent_runs::shelf(host, sender), id)?;
        }
        let StoredRecording { description: stored, tape } = match found {
            Some(recent) => recent,
            None => host.0.recordings.load(Shelf::Requested, id)?.ok_or_else(absent)?,
        };
        let damaged = || format!("the recording of `{id}` is damaged");
        let Versioned { format } = serde_json::from_slice(&stored).host_context(damaged)?;
        if format > FORMAT {
            return Err(Error::host(format!("the recording of `{id}` is from a newer release"))
                .hint("upgrade neuron-host"));
        }
        let recording: Self = serde_json::from_slice(&stored).host_context(damaged)?;
        if recording.sender != sender {
            return Err(absent());
        }
        Ok((recording, Tape::from_bytes(&tape)?))
    }

    /// The neuron that made the call.
    pub fn bundle(&self) -> Result<Bundle> {
        let bundle = bundle_from(&self.files)?;
        if bundle.digest() != self.digest {
            return Err(Error::host("the recorded neuron does not match its digest"));
        }
        Ok(bundle)
    }
}

/// A bundle in a form that JSON can hold.
pub(crate) fn files_of(bundle: &Bundle) -> BTreeMap<String, Content> {
    bundle.files().iter().map(|(name, bytes)| (name.clone(), Content::of(bytes.clone()))).collect()
}

pub(crate) fn bundle_from(files: &BTreeMap<String, Content>) -> Result<Bundle> {
    let files =
        files.iter().map(|(name, content)| Ok((name.clone(), content.bytes(None)?.into_owned())));
    Bundle::restore(files.collect::<Result<Vec<_>>>()?)
}
